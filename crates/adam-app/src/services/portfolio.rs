//! Loads and prices the portfolio that a command names, or else the default portfolio.

use std::path::PathBuf;

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics, SourceLocation},
    error::Error,
    read_options::ReadOptions,
};
use adam_import::{
    files::expand_home,
    tables::{Grid, HoldingsPurpose, HoldingsTable},
};
use adam_model::world::World;
use adam_portfolio::{Exposure, InstrumentMapping, Portfolio};
use adam_storage::store::Store;
use serde::{Deserialize, Serialize};

use crate::{
    context::CommandContext,
    engine::get_local_time,
    options::{InputFile, PortfolioOptions, PricingOptions},
    services::{lifecycle::delegation::suggest_mapping, option_check::check_sheet_option},
    store_keys,
};

const SAMPLE_CSV: &str = include_str!("../../portfolios/sample.csv");

pub(crate) const SAMPLE_NAME: &str = "Sample portfolio";

const FUNDS_CSV: &str = include_str!("../../portfolios/funds.csv");

/// A portfolio's files and read options. The default portfolio is stored in this form, not as
/// holdings, so that later edits to the file take effect.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct PortfolioSource {
    /// None for the sample.
    pub file: Option<PathBuf>,
    pub mapping: Option<PathBuf>,
    pub value: Option<f64>,
    #[serde(rename = "reading")]
    pub read_options: ReadOptions,
    #[serde(default, rename = "mapping_reading")]
    pub mapping_read_options: ReadOptions,
    /// Whether the current command named the portfolio.
    #[serde(skip)]
    pub is_named: bool,
    /// Whether `value` applies only to a file of weights, and does not rescale a file of amounts.
    #[serde(skip)]
    pub preserves_size: bool,
}

/// A portfolio, with its exposure to the variables of the world that it was loaded for.
pub(crate) struct PricedPortfolio {
    pub portfolio: Portfolio,
    pub exposure: Exposure,
}

impl PortfolioSource {
    pub fn new(
        name: Option<&InputFile>,
        pricing: &PricingOptions,
        read_options: &ReadOptions,
    ) -> Self {
        Self {
            file: name
                .filter(|name| !name.is_sample_portfolio())
                .map(|name| expand_home(&name.0)),
            mapping: pricing.mapping.as_ref().map(|name| expand_home(&name.0)),
            value: pricing.value,
            read_options: read_options.clone(),
            mapping_read_options: ReadOptions {
                sheet: pricing.mapping_sheet.clone(),
                ..read_options.clone()
            },
            is_named: name.is_some(),
            preserves_size: false,
        }
    }

    /// Sets `preserves_size`, for a batch whose portfolios must not all be scaled to one value.
    pub fn with_size_preserved(self) -> Self {
        Self {
            preserves_size: true,
            ..self
        }
    }

    /// Returns `None` if it adds an error to `diagnostics`. `suggested` is used if there is no
    /// mapping file.
    fn load_with_exposure(
        &self,
        context: &CommandContext,
        suggested: Option<Grid>,
        world: &World,
        diagnostics: &mut Diagnostics,
    ) -> Option<PricedPortfolio> {
        let mut local_diagnostics = Diagnostics::default();
        let portfolio = self
            .load_holdings(context, suggested, world, &mut local_diagnostics)
            .filter(|_| local_diagnostics.errors.is_empty());
        diagnostics.errors.append(&mut local_diagnostics.errors);
        diagnostics.warnings.append(&mut local_diagnostics.warnings);
        portfolio.map(|portfolio| PricedPortfolio {
            exposure: Exposure::new(&portfolio, world),
            portfolio,
        })
    }

    fn load_mapping(
        &self,
        context: &CommandContext,
        suggested: Option<Grid>,
        diagnostics: &mut Diagnostics,
    ) -> Option<InstrumentMapping> {
        match (&self.mapping, suggested) {
            (Some(path), _) => {
                let read_options = &self.mapping_read_options;
                let sheet = read_options.sheet.as_deref();
                let grid = check_sheet_option("--mapping-sheet", sheet, path)
                    .and_then(|()| Grid::from_file(path, sheet, context));
                parse_mapping(grid, read_options, diagnostics)
            }
            (None, Some(grid)) => parse_mapping(Ok(grid), &ReadOptions::default(), diagnostics),
            (None, None) => Some(InstrumentMapping::default()),
        }
    }

    fn load_holdings(
        &self,
        context: &CommandContext,
        suggested: Option<Grid>,
        world: &World,
        diagnostics: &mut Diagnostics,
    ) -> Option<Portfolio> {
        let funds = parse_mapping(
            Grid::parse("funds.csv", FUNDS_CSV),
            &ReadOptions::default(),
            diagnostics,
        )?;
        let mapping = self.load_mapping(context, suggested, diagnostics)?;
        let mut grid = diagnostics.record_result(match &self.file {
            Some(path) => Grid::from_file(path, self.read_options.sheet.as_deref(), context),
            None => Grid::parse(SAMPLE_NAME, SAMPLE_CSV),
        })?;
        // Another sheet or list may hold more of the portfolio.
        diagnostics.warnings.append(&mut grid.skipped);
        let mut table = HoldingsTable::from_grid(
            &grid,
            HoldingsPurpose::Holdings,
            &self.read_options,
            diagnostics,
        );
        let has_only_weights = table.has_only_weights();
        if has_only_weights {
            let build_missing_value_error = || {
                SourceLocation::from_file(&grid.file)
                    .build_diagnostic("the file gives weights and no values")
                    .with_hint("Give the total value, as in --value 10M.")
            };
            table.allocate_by_weight(
                diagnostics.record_result(self.value.ok_or_else(build_missing_value_error))?,
            );
        }
        let date = table
            .date
            .or(world.as_of)
            .unwrap_or_else(|| get_local_time().date());
        let mut portfolio = Portfolio::from_records(
            &grid.file,
            &table.positions,
            date,
            [&funds, &mapping],
            world,
            diagnostics,
        );
        portfolio.skipped_rows = table.skipped;
        if diagnostics.errors.is_empty()
            && portfolio
                .holdings
                .iter()
                .all(|holding| holding.get_size() == 0.0)
        {
            let diagnostic =
                SourceLocation::from_file(&grid.file).build_diagnostic("no holding has a value");
            diagnostics.add_error(
                diagnostic.with_hint("Add a `value` or `price` column. Adam looks up no prices."),
            );
        }
        if let Some(value) = self
            .value
            .filter(|_| !has_only_weights && !self.preserves_size && diagnostics.errors.is_empty())
        {
            diagnostics.record_result(portfolio.scale_to_value(value))?;
        }
        Some(portfolio)
    }
}

fn parse_mapping(
    grid: Result<Grid, Diagnostic>,
    read_options: &ReadOptions,
    diagnostics: &mut Diagnostics,
) -> Option<InstrumentMapping> {
    let grid = diagnostics.record_result(grid)?;
    let table =
        HoldingsTable::from_grid(&grid, HoldingsPurpose::Mapping, read_options, diagnostics);
    Some(InstrumentMapping::new(&grid.file, table.positions))
}

/// Returns the default portfolio's file, or `None` for the sample.
pub(crate) fn get_default_portfolio_path(store: &Store) -> Result<Option<PathBuf>, Error> {
    Ok(store
        .get(&store_keys::DEFAULT_PORTFOLIO)?
        .and_then(|source| source.file))
}

/// Returns the default portfolio's holdings file and mapping file.
pub(crate) fn list_default_portfolio_files(store: &Store) -> Result<Vec<PathBuf>, Error> {
    let source: PortfolioSource = store
        .get(&store_keys::DEFAULT_PORTFOLIO)?
        .unwrap_or_default();
    Ok(source.file.into_iter().chain(source.mapping).collect())
}

/// Loads the portfolio that `source` names, or else the default. Returns `None` if it adds an
/// error to `diagnostics`.
pub(crate) fn load_priced_portfolio(
    context: &CommandContext,
    mut source: PortfolioSource,
    world: &World,
    diagnostics: &mut Diagnostics,
) -> Result<Option<PricedPortfolio>, Error> {
    if !source.is_named {
        let default: PortfolioSource = context
            .engine
            .store
            .get(&store_keys::DEFAULT_PORTFOLIO)?
            .unwrap_or_default();
        if let Some(missing_file) = default.file.as_ref().filter(|file| !file.exists()) {
            let diagnostic = Diagnostic::new(format!(
                "the default portfolio, {}, does not exist",
                missing_file.display()
            ));
            return Err(diagnostic
                .with_hint("Choose another with `portfolio use FILE`, or `portfolio use sample`.")
                .into());
        }
        source = PortfolioSource {
            mapping_read_options: match source.mapping {
                Some(_) => source.mapping_read_options,
                None => default.mapping_read_options,
            },
            mapping: source.mapping.or(default.mapping),
            value: source.value.or(default.value),
            ..default
        };
    }
    Ok(price_portfolio(context, &source, world, diagnostics))
}

/// Like `load_priced_portfolio`, but reports `diagnostics` immediately and rejects a portfolio
/// with no exposure to any variable.
pub(crate) fn load_validated_portfolio(
    context: &CommandContext,
    holdings: &PortfolioOptions,
    read_options: &ReadOptions,
    world: &World,
    mut diagnostics: Diagnostics,
) -> Result<PricedPortfolio, Error> {
    let priced = load_priced_portfolio(
        context,
        PortfolioSource::new(holdings.portfolio.as_ref(), &holdings.pricing, read_options),
        world,
        &mut diagnostics,
    )?;
    let priced = context.report_diagnostics(diagnostics, priced)?.value;
    match priced.exposure.has_risk() {
        true => Ok(priced),
        false => Err(SourceLocation::from_file(&priced.portfolio.name)
            .build_diagnostic("no holding is exposed to a variable of the world")
            .with_hint("`portfolio show` says how each is priced.")
            .into()),
    }
}

pub(crate) fn price_portfolio(
    context: &CommandContext,
    source: &PortfolioSource,
    world: &World,
    diagnostics: &mut Diagnostics,
) -> Option<PricedPortfolio> {
    let mut priced = source.load_with_exposure(context, None, world, diagnostics)?;
    // The default portfolio may have been written for another world; it is then unpriced, which
    // is not an error.
    if source.file.is_some() && (source.is_named || priced.exposure.has_risk()) {
        if source.mapping.is_none()
            && let Some(suggested) = suggest_mapping(
                context,
                &priced.portfolio,
                &priced.exposure,
                world,
                diagnostics,
            )
        {
            priced = source.load_with_exposure(context, Some(suggested), world, diagnostics)?;
        }
        priced
            .portfolio
            .validate_variables(world, &priced.exposure, diagnostics);
    }
    Some(priced)
}
