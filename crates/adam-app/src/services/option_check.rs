//! Rejects options that would have no effect, since ignoring one would give a result that the user
//! did not ask for.
//!
//! clap declares the conflicts that depend only on which arguments are present. These rules depend
//! on values or files. A rule that needs a stored record is next to the code that loads the record.

use std::{
    fs,
    path::{Path, PathBuf},
};

use adam_core::{diagnostic::Diagnostic, read_options::ReadOptions};
use adam_import::{
    files::expand_home,
    tables::{is_possible_workbook, is_table},
};
use adam_model::scenario::list_series_files;
use adam_storage::workspace::{ResourceKind, Workspace};

use crate::{
    dispatch::CommandArgs,
    options::{InputFile, PortfolioOptions, PricingOptions, ScenarioOptions},
    services::input_files::split_scenario_parts,
};

/// Returns the error for an inapplicable `option`. `reason` completes "… does not apply, because".
pub(crate) fn reject_option(option: &str, reason: &str) -> Diagnostic {
    Diagnostic::new(format!("{option} does not apply, because {reason}"))
        .with_hint(format!("Leave out {option}."))
}

/// Fails on the first of `options` that was given.
pub(crate) fn reject_given_options<const N: usize>(
    options: [(&str, bool); N],
    reason: &str,
) -> Result<(), Diagnostic> {
    match options.into_iter().find(|&(_, is_given)| is_given) {
        Some((option, _)) => Err(reject_option(option, reason)),
        None => Ok(()),
    }
}

/// The tables that a command's `--dates`, `--decimal` and `--sheet` are for.
#[derive(Default)]
pub struct TableInputs {
    paths: Vec<PathBuf>,
    /// Whether there is a mapping or a limits table. Each has its own option in place of `--sheet`.
    has_auxiliary_table: bool,
}

impl TableInputs {
    /// Collects the paths of `files`, expanding each directory to its tables.
    pub fn new<'a>(files: impl IntoIterator<Item = &'a InputFile>) -> Self {
        let expand_directory = |path: PathBuf| match fs::read_dir(&path) {
            Ok(entries) => (entries.flatten().map(|entry| entry.path()))
                .filter(|path| is_table(path))
                .collect(),
            Err(_) => vec![path],
        };
        let paths = files.into_iter().map(|file| expand_home(&file.0));
        Self {
            paths: paths.flat_map(expand_directory).collect(),
            has_auxiliary_table: false,
        }
    }

    pub fn with_portfolios(mut self, portfolios: &[InputFile], pricing: &PricingOptions) -> Self {
        let files = portfolios.iter().filter(|file| !file.is_sample_portfolio());
        self.paths.extend(Self::new(files).paths);
        self.with_auxiliary_table(pricing.mapping.as_ref())
    }

    pub fn with_auxiliary_table(mut self, file: Option<&InputFile>) -> Self {
        self.has_auxiliary_table |= file.is_some();
        self
    }

    pub fn with_holdings(self, holdings: &PortfolioOptions) -> Self {
        self.with_portfolios(holdings.portfolio.as_slice(), &holdings.pricing)
    }

    /// Returns the subset of `read_options` that applies to these tables.
    pub fn filter_read_options(&self, read_options: &ReadOptions) -> ReadOptions {
        let has_table = !self.paths.is_empty() || self.has_auxiliary_table;
        let has_workbook = || self.paths.iter().any(|path| is_possible_workbook(path));
        ReadOptions {
            dates: read_options.dates.filter(|_| has_table),
            decimal: read_options.decimal.filter(|_| has_table),
            sheet: read_options.sheet.clone().filter(|_| has_workbook()),
        }
    }

    pub fn check_read_options(&self, read_options: &ReadOptions) -> Result<(), Diagnostic> {
        let usable = self.filter_read_options(read_options);
        reject_given_options(
            [
                ("--dates", usable.dates != read_options.dates),
                ("--decimal", usable.decimal != read_options.decimal),
            ],
            "the command names no table",
        )?;
        reject_given_options(
            [("--sheet", usable.sheet != read_options.sheet)],
            if self.has_auxiliary_table {
                "the command names no workbook for it (--mapping-sheet and --limits-sheet name the sheets of those tables)"
            } else {
                "the command names no workbook"
            },
        )
    }
}

pub(crate) fn check_options(
    workspace: &Workspace,
    args: &dyn CommandArgs,
) -> Result<(), Diagnostic> {
    args.validate_options()?;
    match args.get_read_options() {
        Some(read_options) if !read_options.is_empty() => args
            .list_table_inputs(workspace)
            .check_read_options(read_options),
        _ => Ok(()),
    }
}

/// Lists the history files, the scenarios that are tables, and the series that the other
/// scenarios read.
pub(crate) fn list_scenario_tables(
    workspace: &Workspace,
    scenario_options: &ScenarioOptions,
) -> TableInputs {
    let mut tables = TableInputs::new(&scenario_options.history);
    for scenario in scenario_options
        .scenarios
        .iter()
        .flat_map(split_scenario_parts)
    {
        let source = (!is_table(&expand_home(&scenario.0)))
            .then(|| workspace.load_resource(ResourceKind::Scenarios, &scenario.0));
        match source {
            Some(Ok(source)) => {
                let series = list_series_files(&source.text);
                tables
                    .paths
                    .extend(series.iter().filter_map(|file| source.resolve_path(file)));
            }
            _ => tables.paths.extend(TableInputs::new([&scenario]).paths),
        }
    }
    tables
}

/// Fails if `sheet`, the value of `option`, is set and `path` is not a workbook.
pub(crate) fn check_sheet_option(
    option: &str,
    sheet: Option<&str>,
    path: &Path,
) -> Result<(), Diagnostic> {
    let is_unusable = sheet.is_some() && !is_possible_workbook(path);
    reject_given_options(
        [(option, is_unusable)],
        &format!("{} is not a workbook", path.display()),
    )
}
