//! Portfolio holdings, and their valuation as a function of the world's variables.
//!
//! A [`PositionRecord`] is one row of a holdings file. It is classified as a [`Holding`], and all
//! holdings are compiled against a world into an [`Exposure`]: weights on shared pricing terms.

mod classifier;
mod exposure;
mod exposure_set;
mod instruments;
mod market;
mod net_value;
mod portfolio;
mod position_record;
mod symbol;
mod unpriced;
mod validation;
mod valuation;

pub use self::{
    exposure::{Exposure, TermWeights},
    exposure_set::ExposureSet,
    instruments::{
        CreditClass, EquitySpec, Instrument, OptionContract, PricedPosition, WeightedTerm,
    },
    net_value::NetValue,
    portfolio::{Holding, Portfolio},
    position_record::{HeaderMatch, InstrumentMapping, PositionField, PositionRecord},
    valuation::BlockValuator,
};
