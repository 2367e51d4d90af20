//! Renders a batch's summary, heat map and tables.

use adam_render::{
    Block, Heatmap, HeatmapRow, Table, TextStyle,
    format::{
        format_amount_and_share, format_count, format_date, format_list, format_money,
        format_percent, format_thousands,
    },
    stressed_labels,
};

use super::{BatchOutput, cells::BatchCell, portfolios::BatchPortfolioSummary};
use crate::services::limit_check::Breach;

const MAX_TERMINAL_ROWS: usize = 25;

const MAX_LISTED_UNMAPPED_PORTFOLIOS: usize = 5;

/// A batch's portfolios and breaches, each in descending order of severity.
pub(super) struct RankedBatch<'a> {
    output: &'a BatchOutput,
    portfolios: Vec<PortfolioRow<'a>>,
    breaches: Vec<CellBreach<'a>>,
}

/// One portfolio's cells, in scenario order.
struct PortfolioRow<'a> {
    cells: Vec<&'a BatchCell>,
    /// The cell with the largest peak loss.
    peak_cell: &'a BatchCell,
}

struct CellBreach<'a> {
    cell: &'a BatchCell,
    breach: &'a Breach,
}

/// Renders `output` for a terminal, limited to the rows with the largest losses.
pub fn render(output: &BatchOutput) -> Vec<Block> {
    let ranked = RankedBatch::new(output);
    let mut blocks = vec![Block::new_heading("Batch", ranked.format_subtitle())];
    blocks.extend(ranked.render_summary(MAX_TERMINAL_ROWS));
    blocks.extend(ranked.render_losses(MAX_TERMINAL_ROWS));
    if ranked.portfolios.len().max(ranked.breaches.len()) > MAX_TERMINAL_ROWS {
        blocks.push(Block::new_dim_text(format!(
            "These are the worst {MAX_TERMINAL_ROWS}. --out FILE and --json have them all."
        )));
    }
    for path in &output.written_paths {
        blocks.push(Block::new_dim_text(format!("Wrote {}.", path.display())));
    }
    blocks
}

impl<'a> RankedBatch<'a> {
    pub fn new(output: &'a BatchOutput) -> Self {
        Self {
            output,
            portfolios: rank_portfolios(output),
            breaches: rank_breaches(&output.cells),
        }
    }

    pub fn format_subtitle(&self) -> String {
        format!(
            "{} × {} · seed {}",
            format_count(self.output.scenarios.len() as u64, "scenario"),
            format_count(self.portfolios.len() as u64, "portfolio"),
            self.output.seed
        )
    }

    /// Renders the headline and at most `max_rows` breaches.
    pub fn render_summary(&self, max_rows: usize) -> Vec<Block> {
        let mut blocks = vec![self.render_headline()];
        blocks.extend(render_unmapped_warning(&self.portfolios));
        if !self.breaches.is_empty() {
            blocks.push(render_breach_table(
                &self.breaches[..max_rows.min(self.breaches.len())],
            ));
        }
        blocks
    }

    /// Renders the losses of at most `max_rows` portfolios.
    pub fn render_losses(&self, max_rows: usize) -> Vec<Block> {
        let shown = &self.portfolios[..max_rows.min(self.portfolios.len())];
        let table = match &self.portfolios[..] {
            [row] => render_loss_table(None, row.cells.iter().copied()),
            _ => render_loss_table(Some("Portfolio"), shown.iter().map(|row| row.peak_cell)),
        };
        let note = stressed_labels::render_table_note("each row's scenario");
        self.render_heat_map(shown)
            .into_iter()
            .chain([table, note])
            .collect()
    }

    /// Omits the portfolios whose losses cannot be expressed as percentages.
    fn render_heat_map(&self, rows: &[PortfolioRow]) -> Option<Block> {
        let build_row = |row: &PortfolioRow| {
            let percents = (row.cells.iter())
                .map(|cell| Some(100.0 * cell.get_peak_fraction()? as f32))
                .collect::<Option<_>>()?;
            Some(HeatmapRow {
                label: row.peak_cell.summary.portfolio.clone(),
                values: percents,
            })
        };
        let heat_map = Heatmap {
            title: "Mean peak loss, % of value".to_owned(),
            columns: self
                .output
                .scenarios
                .iter()
                .map(|scenario| scenario.name.clone())
                .collect(),
            rows: rows.iter().filter_map(build_row).collect(),
        };
        (!heat_map.rows.is_empty()).then_some(Block::from(heat_map))
    }

    fn render_headline(&self) -> Block {
        let peak_cell = self.portfolios[0].peak_cell;
        let text = match peak_cell.peak_loss > 0.0 {
            true => format!(
                "The largest loss is that of {} under {}: {} on average, on {}.",
                peak_cell.summary.portfolio,
                peak_cell.scenario,
                format_amount_and_share(peak_cell.peak_loss, peak_cell.summary.net_value),
                format_date(peak_cell.peak_date.0)
            ),
            false => "No portfolio has a loss on average under any scenario.".to_owned(),
        };
        match self.breaches.len() {
            0 if self.output.has_limits => {
                Block::new_prefixed_text(TextStyle::Strong, "Within limits.", text)
            }
            0 => Block::new_text(text),
            1 => Block::new_prefixed_text(TextStyle::Error, "1 limit is breached.", text),
            count => Block::new_prefixed_text(
                TextStyle::Error,
                format!("{} limits are breached.", format_thousands(count as u64)),
                text,
            ),
        }
    }
}

/// Returns the portfolios in descending order of their largest peak loss, as a fraction of net
/// value.
fn rank_portfolios(output: &BatchOutput) -> Vec<PortfolioRow<'_>> {
    let portfolio_count = output.cells.len() / output.scenarios.len();
    let build_row = |index: usize| {
        let cells: Vec<&BatchCell> = output.cells[index..]
            .iter()
            .step_by(portfolio_count)
            .collect();
        let peak_cell = cells.iter().fold(cells[0], |peak_cell, &cell| {
            if cell.peak_loss > peak_cell.peak_loss {
                cell
            } else {
                peak_cell
            }
        });
        PortfolioRow { cells, peak_cell }
    };
    let mut rows: Vec<_> = (0..portfolio_count).map(build_row).collect();
    // With no net value to absorb it, any loss ranks above every percentage.
    let get_rank = |cell: &BatchCell| match cell.get_peak_fraction() {
        Some(fraction) => fraction,
        None if cell.peak_loss > 0.0 => f64::INFINITY,
        None => 0.0,
    };
    rows.sort_by(|a, b| get_rank(b.peak_cell).total_cmp(&get_rank(a.peak_cell)));
    rows
}

/// Returns the breaches in descending order of value / limit.
fn rank_breaches(cells: &[BatchCell]) -> Vec<CellBreach<'_>> {
    let mut breaches: Vec<CellBreach> = cells
        .iter()
        .flat_map(|cell| {
            cell.breaches
                .iter()
                .map(move |breach| CellBreach { cell, breach })
        })
        .collect();
    let compute_ratio = |breach: &Breach| breach.value / breach.limit;
    breaches.sort_by(|a, b| compute_ratio(b.breach).total_cmp(&compute_ratio(a.breach)));
    breaches
}

fn render_unmapped_warning(portfolios: &[PortfolioRow]) -> Option<Block> {
    let mut partly_mapped: Vec<&BatchPortfolioSummary> = portfolios
        .iter()
        .map(|row| &row.peak_cell.summary)
        .filter(|summary| summary.unmapped_fraction > 0.0)
        .collect();
    partly_mapped.sort_by(|a, b| b.unmapped_fraction.total_cmp(&a.unmapped_fraction));
    let descriptions = partly_mapped.iter().map(|summary| {
        format!(
            "{} of {}",
            format_percent(summary.unmapped_fraction),
            summary.portfolio
        )
    });
    (!partly_mapped.is_empty()).then(|| {
        Block::new_warning(format!(
            "Unmapped holdings are excluded from losses, and a limit counts them as lost entirely: \
             {}.",
            format_list(descriptions, MAX_LISTED_UNMAPPED_PORTFOLIOS)
        ))
    })
}

fn render_breach_table(breaches: &[CellBreach]) -> Block {
    let format_row = |CellBreach { cell, breach }: &CellBreach| {
        [
            cell.summary.portfolio.clone(),
            cell.scenario.clone(),
            breach.statistic.format_stressed_label(),
            format_date(breach.date.0),
            format_amount_and_share(breach.value, cell.summary.net_value),
            format_amount_and_share(breach.limit, cell.summary.net_value),
        ]
    };
    Block::Table(
        Table::new(["Portfolio", "Scenario", "Breach"])
            .with_numeric_columns(["Date", "Value", "Limit"])
            .with_rows(breaches.iter().map(format_row)),
    )
}

/// Renders a row per cell, with a portfolio column if `portfolio_title` is set.
fn render_loss_table<'a>(
    portfolio_title: Option<&str>,
    cells: impl Iterator<Item = &'a BatchCell>,
) -> Block {
    let format_row = |cell: &BatchCell| {
        let figures = [
            cell.scenario.clone(),
            if cell.peak_loss > 0.0 {
                format_date(cell.peak_date.0)
            } else {
                "no loss".to_owned()
            },
            format_amount_and_share(cell.peak_loss, cell.summary.net_value),
            format_money(cell.peak_var99),
            format_money(cell.peak_es99),
        ];
        portfolio_title
            .map(|_| cell.summary.portfolio.clone())
            .into_iter()
            .chain(figures)
            .collect::<Vec<_>>()
    };
    let table = Table::new(portfolio_title)
        .with_text_columns([portfolio_title.map_or("Scenario", |_| "Worst scenario")]);
    Block::Table(
        table
            .with_numeric_columns([
                "Peak date",
                "Mean loss",
                stressed_labels::VAR_99_TITLE,
                stressed_labels::ES_99_TITLE,
            ])
            .with_rows(cells.map(format_row)),
    )
}
