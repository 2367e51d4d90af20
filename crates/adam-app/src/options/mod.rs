//! Options and value types that several commands share.

mod analysis;
mod calibration;
mod compute;
mod decision;
mod file;
mod json;
mod metric;
mod page;
mod portfolio;
mod role;
mod scenario;
mod shock_size;
mod sparql;
mod what_if;

pub use self::{
    analysis::{AmountOrFraction, SweepRange},
    calibration::CalibrationOptions,
    compute::{ClusterScheduler, ComputeOptions},
    decision::DecisionArgs,
    file::{InputFile, OutputFile},
    json::JsonArgument,
    metric::{MetricOptions, RootCauseOptions},
    page::{CountOrAll, PageOptions},
    portfolio::{PortfolioOptions, PricingOptions},
    role::TokenRole,
    scenario::ScenarioOptions,
    shock_size::{Shift, ShockSize},
    sparql::{SparqlProtocolOptions, SparqlResultFormat},
    what_if::{ShockSpec, WhatIfOptions},
};
pub(crate) use self::{
    analysis::{MIN_BARE_AMOUNT, parse_fraction, parse_spread},
    calibration::{DEFAULT_CALIBRATION_START, parse_date},
};
