//! Tests calibration on synthetic data from the documented equation, with known parameters.

use adam_core::{
    diagnostic::Diagnostics,
    progress::NoProgress,
    time_series::{TimeSeriesColumn, TimeSeriesTable},
};
use jiff::civil::{Date, date};
use rand_distr::{Distribution, StandardNormal};
use rand_xoshiro::{Xoshiro256PlusPlus, rand_core::SeedableRng};

use super::*;

const YEARS_PER_DAY: f64 = 1.0 / 365.0;

/// Simulates `row_count` rows from 1990. `generate_row` receives the previous rows and a standard
/// normal sampler.
fn simulate_table<const N: usize>(
    names: [&str; N],
    step: Period,
    row_count: u32,
    initial_row: [f64; N],
    generate_row: impl Fn(&[[f64; N]], &mut dyn FnMut() -> f64) -> [f64; N],
) -> TimeSeriesTable {
    let mut generator = Xoshiro256PlusPlus::seed_from_u64(7);
    let mut values = vec![initial_row; 8];
    while values.len() < row_count as usize {
        values.push(generate_row(&values, &mut || {
            StandardNormal.sample(&mut generator)
        }));
    }
    let build_column = |i: usize| TimeSeriesColumn {
        name: names[i].into(),
        aliases: Vec::new(),
        symbols: Default::default(),
        values: values.iter().map(|row| Some(row[i])).collect(),
    };
    let dates =
        (0..row_count).map(|row| step.add_to_datetime(date(1990, 3, 31).into(), row).unwrap());
    TimeSeriesTable {
        file: "made.csv".into(),
        dates: dates.collect(),
        columns: (0..N).map(build_column).collect(),
    }
}

fn calibrate_structure(
    structure: &str,
    tables: &[TimeSeriesTable],
    shrinkage: Shrinkage,
) -> Result<Calibration, Diagnostic> {
    let structure = World::from_turtle_structure(
        "s",
        &format!(
            ":m a acps:CausalModel . {}",
            structure.replace('~', "a acps:Variable")
        ),
    )
    .unwrap();
    let history = MarketHistory::from_tables(
        &structure,
        tables,
        &[],
        Date::MAX,
        &mut Diagnostics::default(),
    );
    let as_of = history.get_last_date().unwrap();
    Calibration::new(
        &structure,
        &history,
        &history.build_initial_state(&structure, as_of),
        CalibrationSettings {
            from: date(1990, 1, 1),
            as_of,
            shrinkage,
        },
    )
}

/// Returns each link's weight and standard error, ordered by effect and cause.
fn collect_weights(calibration: &Calibration) -> Vec<(f64, f64)> {
    let get_weight = |link: &Link| {
        (
            link.mechanism.get_weight().unwrap(),
            link.evidence.standard_error.unwrap_or(0.0),
        )
    };
    calibration.world.links.iter().map(get_weight).collect()
}

#[track_caller]
fn assert_within((actual, error): (f64, f64), expected: f64) {
    assert!(
        (actual - expected).abs() < 3.0 * error && error < 0.3 * expected.abs(),
        "{actual} ± {error} is not {expected}"
    );
}

#[test]
fn recovers_known_parameters_within_standard_errors() {
    let persistence = (-3.0 * YEARS_PER_DAY).exp();
    let noise_scale = ((1.0 - (-6.0 * YEARS_PER_DAY).exp()) / 6.0).sqrt();
    let data = simulate_table(
        ["Rate", "Price"],
        Period::DAY,
        12_000,
        [2.0, 100.0],
        |history, sample_normal| {
            let get_lagged_rate = |lag: usize| history[history.len() - lag][0];
            let rate = 2.0
                + persistence * (get_lagged_rate(1) - 2.0)
                + 0.8 * noise_scale * sample_normal();
            let change = 0.3 * YEARS_PER_DAY - 0.1 * (rate - get_lagged_rate(1))
                + 0.05 * (get_lagged_rate(3) - get_lagged_rate(4))
                + 0.6 * (get_lagged_rate(1) - 2.0) * YEARS_PER_DAY
                + 0.1 * YEARS_PER_DAY.sqrt() * sample_normal();
            [rate, history[history.len() - 1][1] * change.exp()]
        },
    );
    let structure = ":Rate ~ . :Price ~ ; wsm:scale wsm:Log .
        :Price acps:hasDirectCause :Rate {| wsm:impact 0 |} {| wsm:pull 0 |} {| wsm:impact 0 ; acps:temporalLag 'P3D' |} .";
    let calibration = calibrate_structure(structure, &[data], Shrinkage::On).unwrap();
    for (weight, expected) in collect_weights(&calibration)
        .into_iter()
        .zip([-0.1, 0.6, 0.05])
    {
        assert_within(weight, expected);
    }
    let [price, rate] = &calibration.world.variables[..] else {
        panic!()
    };
    assert_within(
        (
            rate.reversion,
            calibration.fits[1]
                .as_ref()
                .unwrap()
                .quality
                .reversion_error
                .unwrap(),
        ),
        3.0,
    );
    // Over T years a mean is known to σ / κ√T, a drift to σ / √T, and a volatility to σ / √2n.
    assert_within((rate.long_run, 0.047), 2.0);
    assert_within((price.drift - 0.6 * (rate.long_run - 2.0), 0.018), 0.3);
    assert_within((rate.volatility, 0.0052), 0.8);
    assert_within((price.volatility, 0.00065), 0.1);
    assert_eq!(calibration.world.step, Some(Period::DAY));
}

#[test]
fn fits_cumulative_response_on_quarterly_data() {
    let data = simulate_table(
        ["Shares", "Spread"],
        Period::WEEKDAY,
        8_000,
        [0.0, 2.0],
        |history, sample_normal| {
            let last = history[history.len() - 1];
            let week_ago = history[history.len() - 7];
            let change = 0.01 * sample_normal();
            [
                last[0] + change,
                last[1] - 0.5 * (last[0] + change - week_ago[0]) + 0.01 * sample_normal(),
            ]
        },
    );
    let structure =
        ":Shares ~ ; wsm:reversion 0 . :Spread ~ ; wsm:reversion 0 ; acps:inhibits :Shares .";
    let [quarterly, daily] = [Shrinkage::On, Shrinkage::Off].map(|shrinkage| {
        calibrate_structure(structure, std::slice::from_ref(&data), shrinkage).unwrap()
    });
    assert!(
        (collect_weights(&quarterly)[0].0 + 3.35).abs() < 0.25
            && (collect_weights(&daily)[0].0 + 0.5).abs() < 0.05
    );
    assert_eq!(quarterly.world.step, Some(Period::WEEKDAY));
}

#[test]
fn recovers_anchor_from_quarterly_values() {
    let persistence = (-2.0 * YEARS_PER_DAY).exp();
    let mut daily = simulate_table(
        ["Base", "Loan"],
        Period::DAY,
        20_000,
        [3.0, 4.4],
        |history, sample_normal| {
            let [base, loan] = history[history.len() - 1];
            let next_base = base + YEARS_PER_DAY.sqrt() * sample_normal();
            [
                next_base,
                0.8 * next_base
                    + 2.0
                    + persistence * (loan - 0.8 * base - 2.0)
                    + 0.3 * YEARS_PER_DAY.sqrt() * sample_normal(),
            ]
        },
    );
    let mut quarterly = daily.clone();
    let is_quarter_end = |row: usize| {
        adam_core::time_series::Frequency::Quarterly.get_period_end(daily.dates[row].date())
            == daily.dates[row].date()
    };
    quarterly.columns.remove(0);
    quarterly.columns[0]
        .values
        .iter_mut()
        .enumerate()
        .for_each(|(row, value)| *value = value.filter(|_| is_quarter_end(row)));
    daily.columns.remove(1);
    let structure = ":Base ~ ; wsm:reversion 0 . :Loan ~ ; wsm:reversion 1 ; acps:promotes :Base {| wsm:anchor 1 |} .";
    let calibration = calibrate_structure(structure, &[daily, quarterly], Shrinkage::On).unwrap();
    assert_within(collect_weights(&calibration)[0], 0.8);
    let fit = calibration.fits[1].as_ref().unwrap();
    assert_within((fit.reversion, fit.quality.reversion_error.unwrap()), 2.0);
    assert_eq!(
        (fit.years, calibration.world.step),
        (0.25, Some(Period::DAY))
    );
}

#[test]
fn identifies_feedback_with_fixed_reverse_link() {
    // Shares = −0.5·Yield + u and Yield = 0.5·Shares + v, so that the two are uncorrelated.
    let data = simulate_table(
        ["Shares", "Yield"],
        Period::DAY,
        20_000,
        [0.0, 0.0],
        |history, sample_normal| {
            let [shares, yield_] = history[history.len() - 1];
            let u = sample_normal();
            let v = sample_normal();
            [shares + (u - 0.5 * v) / 1.25, yield_ + (v + 0.5 * u) / 1.25]
        },
    );
    let structure = ":m wsm:horizon '1M' . :Shares ~ ; wsm:reversion 0 ; acps:inhibits :Yield {| wsm:impact -0.5 ; wsm:priorError 0 |} .
        :Yield ~ ; wsm:reversion 0 ; wsm:feedbackFrom :Shares {| wsm:impact 0 |} .";
    assert_within(
        collect_weights(&calibrate_structure(structure, &[data], Shrinkage::On).unwrap())[1],
        0.5,
    );
}

fn simulate_pair(row_count: u32, weight: f64) -> TimeSeriesTable {
    simulate_table(
        ["A", "B"],
        Period::QUARTER,
        row_count,
        [0.0, 0.0],
        |history, sample_normal| {
            let [a, b] = history[history.len() - 1];
            let change = sample_normal();
            [a + change, b + weight * change + sample_normal()]
        },
    )
}

const TIGHT_PRIOR_STRUCTURE: &str = ":A ~ ; wsm:reversion 0 . :B ~ ; wsm:reversion 0 ; acps:promotes :A {| wsm:impact 1 ; wsm:priorError 0.1 |} .";

#[test]
fn shrinks_only_short_samples_to_prior() {
    let fit_weight = |row_count| {
        collect_weights(
            &calibrate_structure(
                TIGHT_PRIOR_STRUCTURE,
                &[simulate_pair(row_count, 2.0)],
                Shrinkage::On,
            )
            .unwrap(),
        )[0]
        .0
    };
    // With n rows the data's weight is n / (n + 100).
    assert!((1.0..1.3).contains(&fit_weight(20)) && (1.9..2.05).contains(&fit_weight(4000)));
}

#[test]
fn zeroes_wrong_sign_link_and_warns() {
    let calibration = calibrate_structure(
        TIGHT_PRIOR_STRUCTURE,
        &[simulate_pair(2000, -1.0)],
        Shrinkage::On,
    )
    .unwrap();
    assert_eq!(collect_weights(&calibration)[0].0, 0.0);
    assert!(calibration.fits[1].as_ref().unwrap().warnings[0].contains("against its stated sign"));
}

#[test]
fn retains_prior_for_variable_without_series() {
    let structure = format!(
        "{TIGHT_PRIOR_STRUCTURE} :C ~ ; wsm:initialValue 5 ; wsm:volatility 0.7 ; acps:hasDataSource 'old.csv' ; acps:promotes :B {{| wsm:pull 3 ; wsm:standardError 1 |}} ."
    );
    let calibration =
        calibrate_structure(&structure, &[simulate_pair(50, 1.0)], Shrinkage::On).unwrap();
    let c = &calibration.world.variables[2];
    assert_eq!(
        (
            c.volatility,
            c.source.as_deref(),
            collect_weights(&calibration)[1]
        ),
        (0.7, Some("assumed: it has no series"), (3.0, 0.0))
    );
    let incomplete = calibrate_structure(
        &format!("{TIGHT_PRIOR_STRUCTURE} :C ~ ."),
        &[simulate_pair(50, 1.0)],
        Shrinkage::On,
    );
    assert!(incomplete.is_err_and(|diagnostic| diagnostic.message.starts_with("C has no series")));
}

#[test]
fn fits_finite_parameters_to_constant_series() {
    for (constant_column, shrinkage) in [
        (0, Shrinkage::On),
        (0, Shrinkage::Off),
        (1, Shrinkage::On),
        (1, Shrinkage::Off),
    ] {
        let mut data = simulate_pair(60, 1.0);
        data.columns[constant_column].values.fill(Some(3.0));
        let calibration =
            calibrate_structure(":A ~ . :B ~ ; acps:promotes :A .", &[data], shrinkage).unwrap();
        let world = World::from_turtle("w", &calibration.world.to_turtle()).unwrap();
        assert_eq!(world.variables[constant_column].volatility, 0.0);
    }
}

#[test]
fn reports_collinear_terms() {
    let duplicate_links = ":A ~ . :B ~ ; acps:promotes :A {| wsm:impact 1 |} {| wsm:impact 2 |} .";
    assert!(
        calibrate_structure(duplicate_links, &[simulate_pair(60, 1.0)], Shrinkage::Off).is_err_and(
            |diagnostic| diagnostic
                .message
                .ends_with("the regressors of B are collinear")
        )
    );
}

#[test]
fn damps_only_unstable_loops() {
    for (momentum, is_explosive) in [(1.2, true), (0.9, false)] {
        let data = simulate_table(
            ["A"],
            Period::QUARTER,
            60,
            [0.0],
            |history, sample_normal| {
                let last = history[history.len() - 1][0];
                let previous = history[history.len() - 2][0];
                [last + momentum * (last - previous) + sample_normal()]
            },
        );
        let mut calibration = calibrate_structure(
            ":A ~ ; wsm:reversion 0 ; wsm:feedbackFrom :A {| wsm:impact 0 |} .",
            &[data],
            Shrinkage::Off,
        )
        .unwrap();
        let fitted = collect_weights(&calibration)[0].0;
        assert_eq!(
            (
                fitted > 1.0,
                calibration.stabilize_loops(&NoProgress).unwrap().len()
            ),
            (is_explosive, is_explosive.into())
        );
        assert!((0.89 * fitted.min(1.0)..=1.0).contains(&collect_weights(&calibration)[0].0));
    }
}

#[test]
fn recovers_tail_mixture_parameters() {
    // One day in ten has a mean of −2 and twice the deviation.
    let data = simulate_table(
        ["A"],
        Period::DAY,
        15_000,
        [0.0],
        |history, sample_normal| {
            [history[history.len() - 1][0]
                + if sample_normal() > 1.2816 {
                    2.0 * sample_normal() - 2.0
                } else {
                    sample_normal()
                }]
        },
    );
    let calibration = calibrate_structure(
        ":A ~ ; wsm:reversion 0 ; wsm:tailShare 0.01 ; wsm:tailScale 5 .",
        &[data],
        Shrinkage::On,
    )
    .unwrap();
    let tails = calibration.world.variables[0].tails.unwrap();
    // The mixture has a variance of 1.3 + 0.36, and the tail component's mean is 1.8 below the
    // overall mean.
    assert!(
        (tails.probability - 0.1).abs() < 0.04
            && (tails.scale - 2.0).abs() < 0.25
            && (tails.shift + 1.4).abs() < 0.4,
        "{tails:?}"
    );
}
