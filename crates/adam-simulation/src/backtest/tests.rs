//! Compares one-step forecasts with the simulator, on histories that the simulator generates.

use adam_core::{
    diagnostic::Diagnostics,
    progress::NoProgress,
    time::Period,
    time_series::{TimeSeriesColumn, TimeSeriesTable},
};
use adam_model::scenario::{Scenario, ScenarioSpan};
use jiff::civil::{DateTime, date};

use super::*;
use crate::wsm::{Simulation, SimulationPlan};

/// A Saturday, so that even two rows are inferred to be calendar days and not weekdays.
const START: DateTime = date(2026, 1, 3).at(0, 0, 0, 0);

/// Parses `statements`, in which `:A ~ 1` declares a variable with its initial value.
fn parse_world(statements: &str) -> World {
    let statements = statements.replace('~', "a acps:Variable ; wsm:initialValue");
    World::from_turtle("w.ttl", &format!(":m a acps:CausalModel . {statements}")).unwrap()
}

/// Returns each variable's daily values from `START`, ordered by path and then by day.
fn simulate_days(world: &World, day_count: u32, path_count: u64) -> Vec<Vec<f64>> {
    let scenario = Scenario::build_baseline(ScenarioSpan {
        start: START,
        end: Period::DAY.add_to_datetime(START, day_count).unwrap(),
        timestep: Period::DAY,
    });
    let plan =
        SimulationPlan::compile_scenario(world, &scenario, &mut Diagnostics::default()).unwrap();
    let ids: Vec<VariableId> = world.iter_ids().collect();
    let mut columns = vec![Vec::new(); ids.len()];
    for batch in Simulation::new(&plan, 1).iter_path_batches(0..path_count, &ids, &NoProgress) {
        for (column, values) in columns.iter_mut().zip(batch.unwrap().1) {
            column.extend(values);
        }
    }
    columns
}

/// Builds a history from the first `row_count` values of each of `columns`.
fn build_history(world: &World, columns: &[Vec<f64>], row_count: u32) -> MarketHistory {
    let build_column = |id: VariableId| TimeSeriesColumn {
        name: world[id].name.clone(),
        values: columns[id.0][..row_count as usize]
            .iter()
            .copied()
            .map(Some)
            .collect(),
        ..TimeSeriesColumn::default()
    };
    let table = TimeSeriesTable {
        file: "history.csv".into(),
        dates: (0..row_count)
            .flat_map(|day| Period::DAY.add_to_datetime(START, day))
            .collect(),
        columns: world.iter_ids().map(build_column).collect(),
    };
    MarketHistory::from_tables(world, &[table], &[], Date::MAX, &mut Diagnostics::default())
}

#[test]
fn forecasts_every_step_of_simulation_without_noise() {
    const DAY_COUNT: u32 = 40;
    // `A` falls from 5 towards 1, and crosses both thresholds.
    let world = parse_world(
        ":A ~ 5 ; wsm:longRunValue 1 ; wsm:reversion 30 ; wsm:drift 2 .
        :B ~ 100 ; wsm:scale wsm:Log ; wsm:longRunValue 80 ; wsm:reversion 12 ; wsm:drift 0.3 ;
            wsm:fittedPeriod 0.25 .
        :C ~ 2 ; wsm:reversion 20 . :D ~ 10 . :E ~ 3 ; wsm:floor 2.5 .
        << :B acps:promotes :A >> wsm:impact 0.2 .
        << :C acps:promotes :B >> wsm:anchor 1.5 .
        << :C acps:promotes :A >> wsm:pull 9 ; acps:temporalLag 'P2D' .
        << :C acps:enables :A >> wsm:threshold 2.5 .
        << :D acps:promotes :B >> wsm:accrual 4 .
        << :D acps:inhibits :C >> wsm:impact -0.7 ; acps:temporalLag 'P3D' .
        << :E acps:promotes :A >> wsm:impact 0.5 .
        << :E acps:prevents :A >> wsm:threshold 4 ; acps:temporalLag 'P1D' .
        << :A wsm:feedbackFrom :D >> wsm:impact 0.1 .",
    );
    let columns = simulate_days(&world, DAY_COUNT, 1);
    let history = build_history(&world, &columns, DAY_COUNT + 1);
    for id in world.iter_ids() {
        let forecaster =
            OneStepForecaster::new(&world, &history, id, history.get_series(id).unwrap());
        for (row, expected) in columns[id.0].iter().enumerate().skip(1) {
            let actual = forecaster.forecast_quantile(row, TAIL_PROBABILITY);
            assert!(
                (actual - expected).abs() < 1e-10,
                "{} at row {row}: forecast {actual}, simulated {expected}",
                world[id].name
            );
        }
    }
}

#[test]
fn forecasts_quantiles_of_first_simulated_step() {
    const PATH_COUNT: u64 = 50_000;
    let world = parse_world(
        ":Driver ~ 30 ; wsm:volatility 20 .
        :Rate ~ 4 ; wsm:longRunValue 2 ; wsm:reversion 50 ; wsm:volatility 1 .
        :Market ~ 100 ; wsm:scale wsm:Log ; wsm:volatility 0.2 ;
            wsm:tailShare 0.05 ; wsm:tailScale 3 ; wsm:tailShift -1 ;
            wsm:volatilityDriver :Driver ; wsm:volatilityReference 20 ; wsm:volatilityCap 5 .
        :Stock ~ 50 ; wsm:scale wsm:Log ; wsm:volatility 0.15 .
        << :Market acps:inhibits :Rate >> wsm:impact -0.1 .
        << :Stock acps:promotes :Market >> wsm:anchor 1.3 .
        << :Stock acps:promotes :Rate >> wsm:impact 0.3 .",
    );
    let columns = simulate_days(&world, 1, PATH_COUNT);
    let history = build_history(&world, &columns, 2);
    let id = world.resolve_variable("Stock").unwrap();
    let forecaster = OneStepForecaster::new(&world, &history, id, history.get_series(id).unwrap());
    for probability in [TAIL_PROBABILITY, 0.1, 0.5, 0.9, 0.99] {
        let quantile = forecaster.forecast_quantile(1, probability);
        let breach_count = columns[id.0]
            .chunks(2)
            .filter(|path| path[1] < quantile)
            .count();
        let actual = breach_count as f64 / PATH_COUNT as f64;
        let standard_error = (probability * (1.0 - probability) / PATH_COUNT as f64).sqrt();
        assert!(
            (actual - probability).abs() < 4.0 * standard_error,
            "{actual} of the paths are below the {probability} quantile"
        );
    }
}
