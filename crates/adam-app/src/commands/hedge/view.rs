//! Renders a hedge: its trades, risk reduction and cost frontier.

use adam_render::{
    AxisUnits, Block, CurveChart, CurvePoint, CurveSeries, LossScale, Table,
    format::{
        add_plus_sign, format_amount_and_share, format_count, format_date, format_list,
        format_money,
    },
};
use adam_simulation::hedging::{HedgeEffect, trades::Trade};

use super::{HedgedRun, TradesOutput};

/// Fraction of the turnover limit above which it is reported as binding; a heuristic allowance for
/// solver tolerance.
const BINDING_LIMIT_FRACTION: f64 = 0.999;

const MAX_SHOWN_TRADES: usize = 12;

pub(super) fn render_trades(output: &TradesOutput) -> Vec<Block> {
    let mut blocks = vec![
        Block::new_heading(
            "Hedge",
            format!(
                "{} ({}) · fitted on {}, and evaluated out of sample",
                output.portfolio,
                format_money(output.net_value.0),
                format_count(output.paths, "path")
            ),
        ),
        render_headline(output),
    ];
    if !output.trades.is_empty() {
        blocks.extend(render_trade_table(&output.trades));
        blocks.push(render_run_table(&output.runs));
        blocks.extend((output.frontier.len() > 1).then(|| render_frontier(output)));
        blocks.extend(render_binding_limit_note(output));
    }
    if output.are_candidates_unused {
        blocks.push(Block::new_dim_text(
            "No instrument from --with or --hedges is used: within the limits, other trades lower \
             the expected shortfall more.",
        ));
    }
    for (HedgedRun { run_id, .. }, stored_id) in output.runs.iter().zip(&output.stored_run_ids) {
        blocks.push(Block::new_text(format!(
            "The hedged portfolio is run {stored_id}. `report {run_id} {stored_id}` compares it \
             with the original."
        )));
    }
    blocks
}

fn render_headline(output: &TradesOutput) -> Block {
    let format_amount = |amount: f64| format_amount_and_share(amount, output.net_value);
    let level = format!("{}%", (1e6 * output.level).round() / 1e4);
    let describe_run = |run: &HedgedRun| {
        let date = format_date(run.date.0);
        format!("stressed ES ({level}, at {date}) under {}", run.scenario)
    };
    let measure = match &output.runs[..] {
        [run] => describe_run(run),
        runs => format!(
            "worst of {}",
            format_list(runs.iter().map(describe_run), runs.len())
        ),
    };
    if output.trades.is_empty() {
        return Block::new_text(format!(
            "No trade within the limits lowers the {measure}, which is {}, by more than it \
             costs. This is not ordinary ES.",
            format_amount(output.es_before)
        ));
    }
    Block::new_text(format!(
        "These trades take the {measure} from {} to {}. This is not ordinary ES. They turn \
         over {} and cost {}. The mean baseline price gain is {}, against {} unhedged.",
        format_amount(output.es_before),
        format_amount(output.es),
        format_amount(output.turnover),
        format_money(output.cost),
        format_amount(output.baseline_gain),
        format_amount(output.baseline_gain_before)
    ))
}

fn render_trade_table(trades: &[Trade]) -> Vec<Block> {
    let rows = trades.iter().take(MAX_SHOWN_TRADES).map(|trade| {
        [
            trade.name.clone(),
            format_money(trade.before),
            add_plus_sign(format_money(trade.amount)),
            format_money(trade.after),
        ]
    });
    let table = Table::new(["Position"]).with_numeric_columns(["Before", "Trade", "After"]);
    let mut blocks = vec![Block::Table(table.with_rows(rows))];
    if trades.len() > MAX_SHOWN_TRADES {
        blocks.push(Block::new_dim_text(format!(
            "The largest {MAX_SHOWN_TRADES} of {}; --json lists all.",
            format_count(trades.len() as u64, "trade")
        )));
    }
    blocks
}

fn render_run_table(runs: &[HedgedRun]) -> Block {
    let format_change =
        |before: f64, after: f64| format!("{} → {}", format_money(before), format_money(after));
    let rows = runs.iter().map(|run| {
        let HedgeEffect {
            before,
            after,
            benefit_interval,
        } = run.effect;
        [
            format!("{}, {}", run.scenario, format_date(run.date.0)),
            format_change(before.mean_loss, after.mean_loss),
            format_change(before.es, after.es),
            benefit_interval.map(format_money).join(" to "),
        ]
    });
    Block::Table(
        Table::new(["At peak loss"])
            .with_numeric_columns(["Mean loss", "Stressed ES", "ES reduction (95% CI)"])
            .with_rows(rows),
    )
}

/// Renders the frontier, starting from the unhedged portfolio at the origin.
fn render_frontier(output: &TradesOutput) -> Block {
    let scale = LossScale::new(output.net_value);
    let costs = [0.0]
        .into_iter()
        .chain(output.frontier.iter().map(|point| point.cost));
    let reductions = [0.0]
        .into_iter()
        .chain(output.frontier.iter().map(|point| point.protection));
    Block::from(CurveChart {
        title: "Stressed ES reduction, by cost".to_owned(),
        units: scale.select_units(AxisUnits::Percent),
        markers: Vec::new(),
        points: costs
            .map(|cost| CurvePoint {
                x: cost as f32,
                label: format_money(cost),
            })
            .collect(),
        lines: vec![CurveSeries {
            name: String::new(),
            values: reductions
                .map(|reduction| scale.scale_amount(reduction) as f32)
                .collect(),
        }],
    })
}

fn render_binding_limit_note(output: &TradesOutput) -> Option<Block> {
    let max_turnover = output.limits.turnover * output.capital;
    (output.turnover > BINDING_LIMIT_FRACTION * max_turnover).then(|| {
        Block::new_dim_text(format!(
            "The limit of {} on turnover binds: --max-turnover changes it, and --with or \
             --hedges allows other instruments.",
            format_amount_and_share(max_turnover, output.net_value)
        ))
    })
}
