//! Loads a batch's portfolios in parallel, and compiles them to one set of exposures.

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics, SourceLocation},
    error::Error,
    progress::Progress,
};
use adam_import::tables::is_table;
use adam_model::world::World;
use adam_portfolio::{Exposure, ExposureSet, NetValue};
use adam_render::format::format_count;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    BatchArgs,
    labels::{build_labels, get_file_stem},
    simulation::compute_fingerprint,
};
use crate::{
    context::CommandContext,
    options::InputFile,
    services::{
        input_files::expand_directory,
        limit_check::LimitBasis,
        option_check::reject_option,
        portfolio::{PortfolioSource, PricedPortfolio, load_priced_portfolio},
    },
};

/// Relative difference within which a portfolio's value equals `--value`; a round value above f64
/// rounding error.
const VALUE_TOLERANCE: f64 = 1e-9;

/// A batch's portfolios, priced from one initial state.
pub(super) struct BatchPortfolios {
    pub summaries: Vec<BatchPortfolioSummary>,
    pub exposures: ExposureSet,
    /// Changes whenever any holding does.
    pub fingerprint: String,
}

/// A portfolio, without its holdings.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct BatchPortfolioSummary {
    pub portfolio: String,
    pub value: f64,
    /// The denominator of percentages.
    #[serde(rename = "base")]
    #[schemars(with = "f64")]
    pub net_value: NetValue,
    #[serde(skip)]
    pub limit_basis: LimitBasis,
    #[serde(rename = "unmappedShare")]
    pub unmapped_fraction: f64,
}

pub(super) enum PortfolioFile {
    Default,
    Named { label: String, file: InputFile },
}

struct LoadedPortfolio {
    summary: BatchPortfolioSummary,
    fingerprint: String,
    exposure: Exposure,
}

pub(super) fn resolve_portfolio_files(
    names: &[InputFile],
) -> Result<Vec<PortfolioFile>, Diagnostic> {
    let paths = names
        .iter()
        .map(|name| expand_directory(name, "portfolios", is_table));
    let paths = paths.collect::<Result<Vec<_>, _>>()?.concat();
    let files: Vec<InputFile> = paths
        .iter()
        .map(|path| InputFile(path.display().to_string()))
        .collect();
    if files.is_empty() {
        return Ok(vec![PortfolioFile::Default]);
    }
    let labelled = build_labels(&files)?.into_iter().zip(files);
    Ok(labelled
        .map(|(label, file)| PortfolioFile::Named { label, file })
        .collect())
}

impl BatchPortfolios {
    /// Loads and prices `files`. A portfolio that cannot be loaded adds an error to `diagnostics`
    /// and is omitted.
    pub fn load_all(
        context: &CommandContext,
        files: &[PortfolioFile],
        args: &BatchArgs,
        world: &World,
        diagnostics: &mut Diagnostics,
    ) -> Result<Self, Error> {
        let stage = context.start_stage(format!(
            "Reading {}",
            format_count(files.len() as u64, "portfolio")
        ));
        let load_file = |file: &PortfolioFile| {
            stage.report_progress(1.0 / files.len() as f64)?;
            let mut local_diagnostics = Diagnostics::default();
            let loaded = load_portfolio(context, file, args, world, &mut local_diagnostics)?;
            Ok((loaded, local_diagnostics))
        };
        let results = files
            .par_iter()
            .map(load_file)
            .collect::<Result<Vec<_>, Error>>()?;
        let mut portfolios = Vec::new();
        for (loaded, mut local_diagnostics) in results {
            diagnostics.errors.append(&mut local_diagnostics.errors);
            diagnostics.warnings.append(&mut local_diagnostics.warnings);
            portfolios.extend(loaded);
        }
        let fingerprints: String = portfolios
            .iter()
            .map(|loaded| &*loaded.fingerprint)
            .collect();
        Ok(Self {
            exposures: portfolios.iter().map(|loaded| &loaded.exposure).collect(),
            summaries: portfolios
                .into_iter()
                .map(|loaded| loaded.summary)
                .collect(),
            fingerprint: compute_fingerprint(&fingerprints),
        })
    }

    /// Rejects `--value` if it had no effect. A file of weights is scaled to exactly `value`, while
    /// a named file of amounts keeps its own.
    pub fn check_value_option(&self, value: Option<f64>) -> Result<(), Diagnostic> {
        if let Some(value) = value
            && !(self.summaries.iter())
                .any(|summary| (summary.value / value - 1.0).abs() < VALUE_TOLERANCE)
        {
            return Err(reject_option(
                "--value",
                "no portfolio in the batch gives only weights",
            ));
        }
        Ok(())
    }

    pub fn list_names(&self) -> Vec<&str> {
        self.summaries
            .iter()
            .map(|summary| summary.portfolio.as_str())
            .collect()
    }
}

fn load_portfolio(
    context: &CommandContext,
    portfolio_file: &PortfolioFile,
    args: &BatchArgs,
    world: &World,
    diagnostics: &mut Diagnostics,
) -> Result<Option<LoadedPortfolio>, Error> {
    let file = match portfolio_file {
        PortfolioFile::Default => None,
        PortfolioFile::Named { file, .. } => Some(file),
    };
    let source = PortfolioSource::new(file, &args.pricing, &args.scenario_options.read_options)
        .with_size_preserved();
    let Some(PricedPortfolio {
        portfolio,
        exposure,
    }) = load_priced_portfolio(context, source, world, diagnostics)?
    else {
        return Ok(None);
    };
    // A portfolio with no priced holding would pass every limit.
    if exposure.get_positions().iter().all(Result::is_err) {
        diagnostics.add_error(
            SourceLocation::from_file(&portfolio.name)
                .build_diagnostic("no holding can be priced")
                .with_hint("`portfolio show` says why."),
        );
    }
    let unmapped = portfolio
        .iter_size_fractions()
        .zip(exposure.get_positions())
        .filter(|(_, position)| position.is_err());
    let summary = BatchPortfolioSummary {
        portfolio: match portfolio_file {
            PortfolioFile::Default => get_file_stem(&portfolio.name),
            PortfolioFile::Named { label, .. } => label.clone(),
        },
        value: portfolio.compute_total_value(),
        net_value: portfolio.get_net_value(),
        limit_basis: LimitBasis::new(&portfolio, &exposure),
        unmapped_fraction: unmapped.fold(0.0, |sum, (fraction, _)| sum + fraction),
    };
    Ok(Some(LoadedPortfolio {
        summary,
        fingerprint: compute_fingerprint(&portfolio),
        exposure,
    }))
}
