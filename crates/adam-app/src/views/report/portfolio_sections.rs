//! The portfolio sections of a report: position losses, unmapped holdings and pricing assumptions.

use adam_portfolio::Portfolio;
use adam_render::{
    Block, Table,
    format::{
        capitalize_first, format_count, format_frequency, format_list, format_money,
        format_percent, format_thousands,
    },
};
use adam_simulation::results::{PositionResult, RunResult};
use indexmap::IndexMap;

use crate::views::loss_explanation::{BarOrder, render_waterfall};

/// The maximum number of table rows before the remainder row.
const MAX_TABLE_ROWS: usize = 15;

/// Charts the mean peak loss, grouped by each holding's primary variable.
pub fn render_variable_waterfall(run: &RunResult) -> Block {
    let mut sums: IndexMap<&String, f64> = IndexMap::new();
    for position in &run.portfolio.positions {
        position
            .variable
            .iter()
            .for_each(|name| *sums.entry(name).or_default() += position.peak_loss);
    }
    let total = run.portfolio.peak_loss;
    let residual = total - sums.values().sum::<f64>();
    let bars = sums
        .into_iter()
        .map(|(name, loss)| (capitalize_first(&run.variables[name].label), loss));
    /// Residual, relative to the total, below which its percentage would be shown as 0.0%.
    const MIN_RESIDUAL_FRACTION: f64 = 5e-4;
    let residual = (residual.abs() > MIN_RESIDUAL_FRACTION * total.abs())
        .then(|| ("Idiosyncratic risk".to_owned(), residual));
    render_waterfall(
        "Mean loss at the peak, by pricing variable",
        bars.chain(residual),
        total,
        BarOrder::DescendingMagnitude,
    )
}

/// Renders positions in descending order of peak loss. The rows sum to the priced portfolio.
pub fn render_positions(run: &RunResult) -> Block {
    let mut holdings: Vec<&PositionResult> = run.portfolio.positions.iter().collect();
    holdings.sort_by(|a, b| b.peak_loss.total_cmp(&a.peak_loss));
    let build_row = |name: String, variable: String, group: &[&PositionResult]| {
        let sum_field = |get_amount: fn(&PositionResult) -> f64| {
            group
                .iter()
                .map(|position| get_amount(position))
                .sum::<f64>()
        };
        let value = sum_field(|position| position.value);
        let peak_loss = sum_field(|position| position.peak_loss);
        let fraction = if value == 0.0 {
            "-".to_owned()
        } else {
            format_percent(peak_loss / value.abs())
        };
        [
            name,
            variable,
            format_money(value),
            format_money(peak_loss),
            fraction,
            format_money(sum_field(|position| position.mean_loss)),
        ]
    };
    let (shown, others) = holdings.split_at(if holdings.len() > MAX_TABLE_ROWS + 1 {
        MAX_TABLE_ROWS
    } else {
        holdings.len()
    });
    let build_position_row = |position: &&PositionResult| {
        let label = position
            .variable
            .as_ref()
            .map_or("cash", |name| &run.variables[name].label);
        build_row(position.name.clone(), label.to_owned(), &[position])
    };
    let sums = [
        (format_count(others.len() as u64, "other"), others),
        ("All that is priced".to_owned(), &holdings),
    ];
    let sums = sums.into_iter().filter(|(_, group)| group.len() > 1);
    let table = Table::new(["Holding", "Priced on"])
        .with_numeric_columns(["Value", "Loss at peak", "Of value", "Loss at end"])
        .with_rows(shown.iter().map(build_position_row))
        .with_rows(sums.map(|(name, group)| build_row(name, String::new(), group)));
    Block::Table(table)
}

pub fn render_unmapped(run: &RunResult) -> Vec<Block> {
    let mut holdings: Vec<_> = run.portfolio.unmapped.iter().collect();
    if holdings.is_empty() {
        return vec![Block::new_text(
            "Every holding is priced, so none is unmapped.",
        )];
    }
    holdings.sort_by(|a, b| b.fraction.total_cmp(&a.fraction));
    let (shown, others) = holdings.split_at(MAX_TABLE_ROWS.min(holdings.len()));
    let remainder_row = (!others.is_empty()).then(|| {
        let value = others.iter().map(|holding| holding.value).sum();
        let fraction = others.iter().map(|holding| holding.fraction).sum();
        [
            format_count(others.len() as u64, "other"),
            String::new(),
            format_money(value),
            format_frequency(fraction),
        ]
    });
    let table = Table::new(["Holding", "Why"])
        .with_numeric_columns(["Value", "Share"])
        .with_rows(shown.iter().map(|position| {
            [
                position.name.clone(),
                position.reason.clone(),
                format_money(position.value),
                format_frequency(position.fraction),
            ]
        }))
        .with_rows(remainder_row);
    let summary = format!(
        "Every loss in this report leaves out {}, with {} of the portfolio.",
        format_count(holdings.len() as u64, "holding"),
        format_frequency(run.portfolio.compute_unmapped_fraction())
    );
    vec![
        Block::new_heading("Unmapped holdings", summary),
        Block::Table(table),
    ]
}

/// The holdings that are priced on one assumption.
#[derive(Default)]
struct AssumptionGroup {
    holding_count: u64,
    portfolio_fraction: f64,
}

/// Renders the pricing assumptions in descending order of portfolio weight.
pub fn render_pricing_assumptions(portfolio: &Portfolio) -> Option<Block> {
    let mut groups: IndexMap<&str, AssumptionGroup> = IndexMap::new();
    for (holding, fraction) in portfolio
        .holdings
        .iter()
        .zip(portfolio.iter_size_fractions())
    {
        for assumed in &holding.assumptions {
            let group = groups.entry(assumed).or_default();
            group.holding_count += 1;
            group.portfolio_fraction += fraction;
        }
    }
    groups.sort_by(|_, a, _, b| b.portfolio_fraction.total_cmp(&a.portfolio_fraction));
    let rows = groups.iter().take(MAX_TABLE_ROWS).map(|(assumed, group)| {
        [
            capitalize_first(assumed),
            format_thousands(group.holding_count),
            format_frequency(group.portfolio_fraction),
        ]
    });
    let remainder_row = (groups.len() > MAX_TABLE_ROWS).then(|| {
        [
            format_count((groups.len() - MAX_TABLE_ROWS) as u64, "other"),
            String::new(),
            String::new(),
        ]
    });
    let table = Table::new(["Assumed in pricing"])
        .with_numeric_columns(["Holdings", "Share of the portfolio"])
        .with_rows(rows)
        .with_rows(remainder_row);
    (!groups.is_empty()).then_some(Block::Table(table))
}

/// Lists the skipped rows of the portfolio file by line number. They are not quoted, since most are
/// broker disclaimers.
pub fn render_omitted_rows(portfolio: &Portfolio) -> Option<Block> {
    const MAX_LISTED_ITEMS: usize = 5;
    let mut rows = IndexMap::<&str, Vec<String>>::new();
    let mut others = Vec::new();
    for diagnostic in &portfolio.skipped_rows {
        match (
            diagnostic.message.rsplit_once(" is left out: "),
            diagnostic.location.line,
        ) {
            (Some((_, reason)), Some(line)) => {
                rows.entry(reason).or_default().push(line.to_string())
            }
            _ => others.push(diagnostic.message.clone()),
        }
    }
    let rows = rows.iter().map(|(reason, lines)| match &lines[..] {
        [line] => format!("line {line} is left out ({reason})"),
        _ => format!(
            "lines {} are left out ({reason})",
            format_list(lines, MAX_LISTED_ITEMS)
        ),
    });
    let notes: Vec<String> = rows.chain(others).collect();
    (!notes.is_empty()).then(|| {
        Block::new_dim_text(format!(
            "In the portfolio's file, {}.",
            format_list(notes, MAX_LISTED_ITEMS)
        ))
    })
}
