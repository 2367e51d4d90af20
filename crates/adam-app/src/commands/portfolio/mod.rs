//! `portfolio`: shows how each holding is priced, and sets the default portfolio.

mod view;

use std::{
    path::{Path, PathBuf},
    slice,
};

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics},
    error::Error,
    read_options::ReadOptions,
};
use adam_model::world::World;
use adam_portfolio::Instrument;
use adam_storage::{store::StoreChange, workspace::Workspace};
use clap::{Args, Subcommand, ValueHint};
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::view::describe_pricing;
pub use self::view::render;
use crate::{
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    options::{InputFile, PricingOptions},
    services::{
        inputs::load_world,
        option_check::TableInputs,
        portfolio::{PortfolioSource, PricedPortfolio, load_priced_portfolio, price_portfolio},
    },
    store_keys,
};

/// The `variable` of a holding that cannot be priced.
const UNMAPPED: &str = "unmapped";

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct PortfolioArgs {
    #[command(subcommand)]
    pub action: Option<PortfolioAction>,
}

#[derive(Clone, Debug, PartialEq, Subcommand, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum PortfolioAction {
    /// List the holdings and how each is priced
    Show {
        /// A portfolio other than the default
        #[arg(value_name = "FILE", value_hint = ValueHint::FilePath)]
        file: Option<InputFile>,
        /// The world's name or Turtle file
        #[arg(long, value_name = "WORLD", value_hint = ValueHint::FilePath)]
        world: Option<InputFile>,
        #[command(flatten)]
        #[serde(flatten)]
        pricing: PricingOptions,
        #[command(flatten)]
        #[serde(flatten)]
        read_options: ReadOptions,
    },
    /// Make a file the default portfolio; `sample` restores the shipped one
    Use {
        /// A fund's or broker's file, or a table of name, variable and value
        #[arg(value_name = "FILE", value_hint = ValueHint::FilePath)]
        file: InputFile,
        #[command(flatten)]
        #[serde(flatten)]
        pricing: PricingOptions,
        #[command(flatten)]
        #[serde(flatten)]
        read_options: ReadOptions,
    },
}

impl Default for PortfolioAction {
    fn default() -> Self {
        Self::Show {
            file: None,
            world: None,
            pricing: PricingOptions::default(),
            read_options: ReadOptions::default(),
        }
    }
}

impl CommandArgs for PortfolioArgs {
    fn get_effect(&self) -> CommandEffect {
        match self.action {
            None | Some(PortfolioAction::Show { .. }) => CommandEffect::Read,
            _ => CommandEffect::Change,
        }
    }

    fn get_read_options(&self) -> Option<&ReadOptions> {
        Some(match self.action.as_ref()? {
            PortfolioAction::Show { read_options, .. }
            | PortfolioAction::Use { read_options, .. } => read_options,
        })
    }

    fn list_table_inputs(&self, _workspace: &Workspace) -> TableInputs {
        match &self.action {
            Some(PortfolioAction::Show { file, pricing, .. }) => {
                TableInputs::default().with_portfolios(file.as_slice(), pricing)
            }
            Some(PortfolioAction::Use { file, pricing, .. }) => {
                TableInputs::default().with_portfolios(slice::from_ref(file), pricing)
            }
            None => TableInputs::default(),
        }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PortfolioOutput {
    name: String,
    value: f64,
    #[schemars(with = "String")]
    date: Date,
    holdings: Vec<PricedHolding>,
    #[serde(rename = "leftOut")]
    omitted_rows: Vec<Diagnostic>,
    /// Whether this command made the portfolio the default.
    #[serde(skip)]
    is_new_default: bool,
}

#[derive(Serialize, JsonSchema)]
struct PricedHolding {
    name: String,
    line: u64,
    value: f64,
    exposure: f64,
    /// The holding's fraction of the portfolio's size.
    #[serde(rename = "share")]
    fraction: f64,
    currency: Option<String>,
    /// The holding's primary risk variable, or `cash`, or `unmapped`.
    variable: String,
    /// A description of the pricing model, or the reason that the holding is unmapped.
    pricing: String,
    instrument: Instrument,
    #[serde(rename = "assumed")]
    assumptions: Vec<String>,
}

impl CommandOutput for PortfolioOutput {}

pub(crate) fn execute(
    context: &CommandContext,
    args: PortfolioArgs,
) -> Result<PortfolioOutput, Error> {
    match args.action.unwrap_or_default() {
        PortfolioAction::Show {
            file,
            world,
            pricing,
            read_options,
        } => {
            let source = PortfolioSource::new(file.as_ref(), &pricing, &read_options);
            show_portfolio(context, source, world.as_ref())
        }
        PortfolioAction::Use {
            file,
            pricing,
            read_options,
        } => set_default_portfolio(
            context,
            PortfolioSource::new(Some(&file), &pricing, &read_options),
        ),
    }
}

fn show_portfolio(
    context: &CommandContext,
    source: PortfolioSource,
    world_name: Option<&InputFile>,
) -> Result<PortfolioOutput, Error> {
    let world = load_world(&context.engine, world_name)?.world;
    let mut diagnostics = Diagnostics::default();
    let priced = load_priced_portfolio(context, source, &world, &mut diagnostics)?;
    let priced = context.report_diagnostics(diagnostics, priced)?.value;
    Ok(build_output(priced, &world))
}

fn set_default_portfolio(
    context: &CommandContext,
    source: PortfolioSource,
) -> Result<PortfolioOutput, Error> {
    let world = load_world(&context.engine, None)?.world;
    let source = PortfolioSource {
        file: to_absolute_path(source.file.as_deref())?,
        mapping: to_absolute_path(source.mapping.as_deref())?,
        is_named: false,
        ..source
    };
    let mut diagnostics = Diagnostics::default();
    let priced = price_portfolio(context, &source, &world, &mut diagnostics);
    let priced = context.report_diagnostics(diagnostics, priced)?.value;
    let change = StoreChange::put_record(&store_keys::DEFAULT_PORTFOLIO, &source)?;
    context.engine.store.commit_changes(vec![change])?;
    Ok(PortfolioOutput {
        is_new_default: true,
        ..build_output(priced, &world)
    })
}

fn build_output(priced: PricedPortfolio, world: &World) -> PortfolioOutput {
    let PricedPortfolio {
        portfolio,
        exposure,
    } = priced;
    let value = portfolio.compute_total_value();
    let fractions: Vec<f64> = portfolio.iter_size_fractions().collect();
    let rows = portfolio
        .holdings
        .into_iter()
        .zip(exposure.get_positions())
        .zip(fractions);
    let holdings = rows.map(|((holding, position), fraction)| {
        let variable = position.as_ref().map_or(UNMAPPED, |position| {
            position.variable.map_or("cash", |id| &world[id].name)
        });
        let pricing = match position {
            Ok(_) => describe_pricing(&holding, variable),
            Err(reason) => format!("{UNMAPPED}: {reason}"),
        };
        PricedHolding {
            name: holding.name,
            line: holding.line,
            value: holding.value,
            exposure: holding.exposure,
            fraction,
            currency: holding.currency,
            variable: variable.to_owned(),
            pricing,
            instrument: holding.instrument,
            assumptions: holding.assumptions,
        }
    });
    PortfolioOutput {
        name: portfolio.name,
        value,
        date: portfolio.date,
        holdings: holdings.collect(),
        omitted_rows: portfolio.skipped_rows,
        is_new_default: false,
    }
}

fn to_absolute_path(path: Option<&Path>) -> Result<Option<PathBuf>, Diagnostic> {
    path.map(std::path::absolute)
        .transpose()
        .map_err(|cause| Diagnostic::new(format!("the path cannot be used: {cause}")))
}
