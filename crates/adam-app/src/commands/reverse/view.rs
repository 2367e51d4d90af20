//! Renders a reverse stress test.

use adam_portfolio::NetValue;
use adam_render::{
    Block, Table, TextStyle,
    format::{
        format_amount_and_share, format_date, format_frequency, format_money, format_percent,
        format_significant, format_thousands,
    },
};

use super::{LossScenario, ReverseOutput, ShockContribution};

const MAX_SHOWN_SHOCKS: usize = 6;

/// Minimum exceedances for a usable frequency; a heuristic, at which the relative error is about
/// 30%.
const MIN_EXCEEDANCE_COUNT: u64 = 10;

pub fn render(output: &ReverseOutput) -> Vec<Block> {
    let format_amount = |amount: f64| format_amount_and_share(amount, output.net_value);
    let mut blocks = vec![Block::new_heading(
        format!(
            "What would lose {} by {}",
            format_amount(output.loss),
            format_date(output.date.0)
        ),
        format!(
            "{} ({})",
            output.portfolio,
            format_money(output.net_value.0)
        ),
    )];
    blocks.extend(output.worst_plausible_loss.map(|max_loss| {
        Block::new_text(format!(
            "No plausible shock does. The worst within {} standard deviations loses {}. \
                 --max-sigma looks further.",
            output.max_sigma,
            format_amount(max_loss)
        ))
    }));
    blocks.push(Block::new_text(match output.exceedance_count {
        0 => format!(
            "Of {} simulated baseline paths, none lost as much.",
            format_thousands(output.paths)
        ),
        count => format!(
            "Of {} simulated baseline paths, {} lost as much.",
            format_thousands(output.paths),
            format_frequency(count as f64 / output.paths as f64)
        ),
    }));
    blocks.extend(
        (output.is_plausible && output.scenarios.is_empty())
            .then(|| Block::new_text("That needs no shock: the portfolio drifts there by itself.")),
    );
    let scale = compute_probability_scale(output);
    for (number, scenario) in (1..).zip(&output.scenarios) {
        blocks.push(Block::new_heading(
            format!("{number}. {}", scenario.title),
            format!(
                "{} standard deviations out, or odds of about {}",
                format_significant(scenario.distance, 3),
                format_odds(scale * scenario.probability)
            ),
        ));
        blocks.extend(render_scenario(scenario, output.net_value));
    }
    blocks.extend(output.scenarios.first().map(|first| {
        Block::new_dim_text(format!(
            "`show`, `why`, `hedge` and `redteam` take those runs. The first one's scenario \
                 is {}.",
            first.scenario_file
        ))
    }));
    blocks
}

/// The world has heavier tails than a normal distribution, so the probabilities are rescaled to the
/// simulated exceedance frequency when enough paths reach the loss.
fn compute_probability_scale(output: &ReverseOutput) -> f64 {
    match output.scenarios.first() {
        Some(first) if output.exceedance_count >= MIN_EXCEEDANCE_COUNT => {
            output.exceedance_count as f64 / output.paths as f64 / first.probability
        }
        _ => 1.0,
    }
}

fn render_scenario(scenario: &LossScenario, net_value: NetValue) -> Vec<Block> {
    let mut blocks = Vec::new();
    let build_row = |shock: &ShockContribution| {
        [
            shock.label.clone(),
            shock.move_text.clone(),
            format_percent(shock.fraction),
        ]
    };
    blocks.push(Block::Table(
        Table::new(["Variable"])
            .with_numeric_columns(["Move", "Contribution"])
            .with_rows(scenario.shocks.iter().take(MAX_SHOWN_SHOCKS).map(build_row)),
    ));
    blocks.extend(Block::new_truncation_note(
        MAX_SHOWN_SHOCKS,
        scenario.shocks.len(),
        "shocks",
    ));
    let causal_paths: Vec<String> = scenario
        .causal_paths
        .iter()
        .map(|labels| format!("\n  {}", labels.join(" → ")))
        .collect();
    blocks.extend((!causal_paths.is_empty()).then(|| {
        Block::new_prefixed_text(TextStyle::Strong, "Causal paths", causal_paths.concat())
    }));
    blocks.push(Block::new_dim_text(format!(
        "Simulated, it loses {} on average: run {}.",
        format_amount_and_share(scenario.simulated_loss, net_value),
        scenario.run_id
    )));
    blocks
}

fn format_odds(probability: f64) -> String {
    match format!("{:.1e}", 1.0 / probability).parse::<f64>() {
        Ok(rounded @ ..1e15) => format!("1 in {}", format_thousands(rounded.round() as u64)),
        _ => "next to none".to_owned(),
    }
}
