//! A batch's loss limits: global ones, and a table of per-portfolio ones.

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics, SourceLocation, quote_text},
    names::{normalize_name, suggest_name},
};
use adam_import::{
    files::expand_home,
    tables::{Grid, GridRow, LimitReader},
};
use adam_simulation::risk::loss_limit::{LossLimit, LossStatistic};

use super::{BatchArgs, labels::get_file_stem};
use crate::{context::CommandContext, services::option_check::check_sheet_option};

/// The singular titles of the columns that a limits table may have besides statistics.
const NON_LIMIT_COLUMNS: [&str; 5] = ["portfolio", "scenario", "note", "remark", "comment"];

pub(super) struct BatchLimits {
    global: Vec<LossLimit>,
    per_portfolio: Vec<Vec<PortfolioLimit>>,
}

#[derive(Clone, Copy)]
struct PortfolioLimit {
    /// The scenario that the limit is restricted to, if any.
    scenario_index: Option<usize>,
    limit: LossLimit,
}

/// The position of a limits table's header row, and of its key columns.
struct LimitsHeader {
    row_index: usize,
    portfolio_column: usize,
    scenario_column: Option<usize>,
}

impl BatchLimits {
    /// Reads `--limit` and the `--limits` table. An unknown name is an error, since a typo would
    /// otherwise disable a limit.
    pub fn from_args(
        context: &CommandContext,
        args: &BatchArgs,
        scenario_names: &[&str],
        portfolio_names: &[&str],
    ) -> Result<Self, Vec<Diagnostic>> {
        let mut limits = Self {
            global: args.limit.clone(),
            per_portfolio: vec![Vec::new(); portfolio_names.len()],
        };
        let Some(file) = &args.limits else {
            return Ok(limits);
        };
        let sheet = args.limits_sheet.as_deref();
        let path = expand_home(&file.0);
        let grid = check_sheet_option("--limits-sheet", sheet, &path)
            .and_then(|()| Grid::from_file(&path, sheet, context))
            .map_err(|diagnostic| vec![diagnostic])?;
        let header = find_header(&grid).map_err(|diagnostic| vec![diagnostic])?;
        let header_row = &grid.rows[header.row_index];
        let rows = &grid.rows[header.row_index + 1..];
        let mut diagnostics = Diagnostics::default();
        check_column_titles(&grid, header_row, &mut diagnostics);
        let reader = LimitReader::new(&grid, header_row, rows, &args.scenario_options.read_options);
        for row in rows {
            let location = grid.locate_row(row);
            let mut find_index = |kind, name, names| {
                diagnostics.record_result(
                    find_name_index(kind, name, names)
                        .map_err(|diagnostic| diagnostic.with_location(&location)),
                )
            };
            let scenario_index = header
                .scenario_column
                .map(|column| row.get_cell(column))
                .filter(|name| !name.is_empty())
                .and_then(|name| find_index("scenario", name, scenario_names));
            let portfolio_index = find_index(
                "portfolio",
                row.get_cell(header.portfolio_column),
                portfolio_names,
            );
            for result in reader.read_row(row) {
                if let Some(limit) = diagnostics
                    .record_result(result.map_err(|diagnostic| diagnostic.with_location(&location)))
                    && let Some(portfolio_index) = portfolio_index
                {
                    limits.per_portfolio[portfolio_index].push(PortfolioLimit {
                        scenario_index,
                        limit,
                    });
                }
            }
        }
        if diagnostics.errors.is_empty() && limits.per_portfolio.iter().all(Vec::is_empty) {
            let diagnostic = SourceLocation::from_file(&grid.file)
                .build_diagnostic("the table sets no limit, so nothing could breach it");
            diagnostics.add_error(diagnostic.with_hint("Fill it in, or leave out --limits."));
        }
        diagnostics.into_result().map(|_| limits)
    }

    pub fn has_limits(&self) -> bool {
        !self.global.is_empty() || self.per_portfolio.iter().any(|limits| !limits.is_empty())
    }

    /// Returns the limits for one cell. For each statistic, the portfolio's limits for this
    /// scenario override its limits for all scenarios, which override the global ones. Limits of
    /// equal specificity all apply, so the strictest decides whether the cell is in breach.
    pub fn select_limits(&self, scenario_index: usize, portfolio_index: usize) -> Vec<LossLimit> {
        let collect_limits = |scope: Option<usize>| {
            self.per_portfolio[portfolio_index]
                .iter()
                .filter(|row| row.scenario_index == scope)
                .map(|row| row.limit)
                .collect()
        };
        let mut selected: Vec<LossLimit> = Vec::new();
        for mut level in [
            collect_limits(Some(scenario_index)),
            collect_limits(None),
            self.global.clone(),
        ] {
            level.retain(|limit| {
                selected
                    .iter()
                    .all(|more_specific| more_specific.statistic != limit.statistic)
            });
            selected.append(&mut level);
        }
        selected
    }
}

/// Finds the first row that names a `portfolio` column and a loss statistic.
fn find_header(grid: &Grid) -> Result<LimitsHeader, Diagnostic> {
    let parse_header = |(row_index, row): (usize, &GridRow)| {
        let find_column = |title: &str| {
            row.cells
                .iter()
                .position(|cell| normalize_name(cell) == title)
        };
        let header = LimitsHeader {
            row_index,
            portfolio_column: find_column("portfolio")?,
            scenario_column: find_column("scenario"),
        };
        row.iter_non_empty()
            .any(|cell| LossStatistic::from_name(cell).is_some())
            .then_some(header)
    };
    grid.rows
        .iter()
        .enumerate()
        .find_map(parse_header)
        .ok_or_else(|| {
            SourceLocation::from_file(&grid.file)
                .build_diagnostic("the limits table has no header row")
                .with_hint(
                    "Title the columns `portfolio`, and any of loss, var95, var99, es95 and es99.",
                )
        })
}

fn check_column_titles(grid: &Grid, header_row: &GridRow, diagnostics: &mut Diagnostics) {
    for title in header_row.iter_non_empty() {
        if LossStatistic::from_name(title).is_none()
            && !NON_LIMIT_COLUMNS.contains(&normalize_name(title).trim_end_matches('s'))
        {
            diagnostics.add_error(
                grid.locate_row(header_row)
                    .build_diagnostic(format!(
                        "the column {} is not a loss statistic",
                        quote_text(title)
                    ))
                    .with_hint("Use loss, var95, var99, es95 or es99, or title it `notes`."),
            );
        }
    }
}

/// Returns the index in `names` that matches `name` exactly, after normalization, or by file stem.
fn find_name_index(kind: &str, name: &str, names: &[&str]) -> Result<usize, Diagnostic> {
    let find_normalized = |name: &str| {
        names
            .iter()
            .position(|label| normalize_name(label) == normalize_name(name))
    };
    let index = names
        .iter()
        .position(|label| *label == name)
        .or_else(|| find_normalized(name))
        .or_else(|| find_normalized(&get_file_stem(name)));
    index.ok_or_else(|| {
        Diagnostic::new(format!("the batch has no {kind} {}", quote_text(name)))
            .with_hint(suggest_name(name, names.iter().copied()))
    })
}
