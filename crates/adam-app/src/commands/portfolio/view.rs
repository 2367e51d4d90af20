//! Renders how each holding is priced, and on what assumptions.

use adam_portfolio::{Holding, Instrument};
use adam_render::{
    Block, Table,
    format::{
        format_count, format_date, format_fixed, format_frequency, format_money, format_percent,
        format_significant, format_thousands,
    },
};
use indexmap::IndexMap;

use super::{PortfolioOutput, PricedHolding, UNMAPPED};

/// The maximum number of holdings listed individually.
const MAX_SHOWN_HOLDINGS: usize = 40;

/// The totals of the holdings that have the same primary variable.
#[derive(Default)]
struct VariableTotals {
    holding_count: u64,
    value: f64,
    fraction: f64,
}

pub fn render(output: &PortfolioOutput) -> Vec<Block> {
    let holdings = &output.holdings;
    let subtitle = format!(
        "{} · {}",
        format_count(holdings.len() as u64, "holding"),
        format_money(output.value)
    );
    let mut blocks = vec![Block::new_heading(&output.name, subtitle)];
    blocks.extend(render_holdings(holdings));
    blocks.extend(render_unmapped_warning(holdings));
    let is_option =
        |holding: &PricedHolding| matches!(holding.instrument, Instrument::Option { .. });
    if holdings.iter().any(is_option) {
        blocks.push(Block::new_dim_text(format!(
            "Times to expiry are counted from {}.",
            format_date(output.date.into())
        )));
    }
    let omitted_rows = output.omitted_rows.iter().take(MAX_SHOWN_HOLDINGS);
    blocks.extend(omitted_rows.map(Block::new_dim_text));
    blocks.extend(Block::new_truncation_note(
        MAX_SHOWN_HOLDINGS,
        output.omitted_rows.len(),
        "omitted rows",
    ));
    if output.is_new_default {
        blocks.push(Block::new_text(
            "Runs now use this portfolio unless given --portfolio.",
        ));
    }
    blocks
}

/// Renders the table of holdings, preceded by totals if the table is truncated.
fn render_holdings(holdings: &[PricedHolding]) -> Vec<Block> {
    let mut blocks = Vec::new();
    let mut shown: Vec<&PricedHolding> = holdings.iter().collect();
    if holdings.len() > MAX_SHOWN_HOLDINGS {
        shown.sort_by(|a, b| {
            (b.variable == UNMAPPED)
                .cmp(&(a.variable == UNMAPPED))
                .then(b.fraction.total_cmp(&a.fraction))
        });
        shown.truncate(MAX_SHOWN_HOLDINGS);
        blocks.push(render_variable_totals(holdings));
        blocks.push(Block::new_dim_text(format!(
            "Showing {MAX_SHOWN_HOLDINGS} holdings: the unmapped first, then the largest. --json \
             lists all."
        )));
    }
    let rows = shown.into_iter().map(|holding| {
        [
            holding.name.clone(),
            format_fixed(holding.value, 2),
            holding.pricing.clone(),
            holding.assumptions.join("; "),
        ]
    });
    let table = Table::new(["Holding"])
        .with_numeric_columns(["Value"])
        .with_text_columns(["Priced as", "Assumed"]);
    blocks.push(Block::Table(table.with_rows(rows)));
    blocks
}

fn render_variable_totals(holdings: &[PricedHolding]) -> Block {
    let mut groups: IndexMap<&str, VariableTotals> = IndexMap::new();
    for holding in holdings {
        let totals = groups.entry(&holding.variable).or_default();
        totals.holding_count += 1;
        totals.value += holding.value;
        totals.fraction += holding.fraction;
    }
    groups.sort_by(|_, a, _, b| b.fraction.total_cmp(&a.fraction));
    let rows = groups.into_iter().map(|(variable, totals)| {
        [
            variable.to_owned(),
            format_thousands(totals.holding_count),
            format_money(totals.value),
            format_percent(totals.fraction),
        ]
    });
    Block::Table(
        Table::new(["Priced mainly on"])
            .with_numeric_columns(["Holdings", "Value", "Share"])
            .with_rows(rows),
    )
}

fn render_unmapped_warning(holdings: &[PricedHolding]) -> Option<Block> {
    let unmapped_fraction = holdings
        .iter()
        .filter(|holding| holding.variable == UNMAPPED)
        .map(|holding| holding.fraction)
        .reduce(|sum, fraction| sum + fraction)?;
    Some(Block::new_warning(format!(
        "{} of the portfolio is unmapped, and excluded from losses. Classify it with a --mapping \
         file.",
        format_frequency(unmapped_fraction)
    )))
}

/// Describes the pricing model of `holding`, whose primary risk variable is `variable`.
pub(super) fn describe_pricing(holding: &Holding, variable: &str) -> String {
    let mut parts = vec![describe_instrument(&holding.instrument, variable)];
    if holding.exposure != holding.value {
        parts.push(format!(
            "on a notional of {}",
            format_money(holding.exposure)
        ));
    }
    parts.extend(holding.currency.as_ref().map(|code| format!("in {code}")));
    parts.join(", ")
}

fn describe_instrument(instrument: &Instrument, variable: &str) -> String {
    let format_with_beta = |beta: Option<f64>| {
        beta.filter(|&beta| beta != 1.0)
            .map_or(variable.to_owned(), |beta| format!("{beta} × {variable}"))
    };
    match instrument {
        Instrument::Cash => "cash".to_owned(),
        Instrument::Linear { beta, .. } => format_with_beta(Some(*beta)),
        Instrument::Equity(equity) => format!(
            "{} on {}",
            if equity.issuer.is_some() {
                "share"
            } else {
                "index"
            },
            format_with_beta(equity.beta)
        ),
        Instrument::Bond {
            duration,
            convexity,
            credit,
        } => format!(
            "{} bond, duration {}, convexity {}",
            credit.get_label(),
            format_fixed(*duration, 1),
            format_fixed(*convexity, 0)
        ),
        Instrument::Option {
            contract,
            underlying,
        } => format!(
            "{} at {} on {} units at {}, {} days, volatility {}; {}",
            if contract.is_put { "put" } else { "call" },
            contract.strike,
            format_fixed(contract.units, 0),
            format_significant(contract.spot, 4),
            format_fixed(365.0 * contract.years, 0),
            format_percent(contract.volatility),
            describe_instrument(underlying, variable)
        ),
        Instrument::Unknown { reason, .. } => reason.clone(),
    }
}
