use super::*;

fn format_observed_event(id: &str, date: &str, duration: &str, shocks: &str) -> String {
    format_event(id, &format!("onDate: {date}"), duration, shocks).replacen(
        '{',
        "{ mode: observe,",
        1,
    )
}

fn format_series_shock(variable: &str, points: &str) -> String {
    format!(
        "{{ variable: {variable}, shockFunction: {{ timeseries_override: {{ file: '{points}' }} }} }}"
    )
}

/// A cause with two effects. Over the year, Symptom = 2 Cause + noise of variance 4, and Other = −3
/// Cause.
const COMMON_CAUSE_WORLD: &str = ":Cause ~ 0 ; wsm:volatility 1 . :Symptom ~ 0 ; wsm:volatility 2 . :Other ~ 0 .
    << :Symptom acps:promotes :Cause >> wsm:impact 2 . << :Other acps:inhibits :Cause >> wsm:impact -3 .";

#[test]
fn matches_bayesian_posterior_of_causes() {
    let observation = format_observed_event(
        "Seen",
        "2027-01-01",
        "1D",
        &format_fixed_shock("Symptom", "absolute_value", 8.0),
    );
    let [cause, other, symptom] =
        SimulationFixture::new(COMMON_CAUSE_WORLD, "2027-01-01", "1Q", &[observation])
            .run_paths(20_000)
            .horizon_values[..]
    else {
        panic!()
    };
    // E = 8 · 2 / 8, and the variance is 1 − 4 / 8.
    assert_close(
        &[cause.mean, cause.sd, other.mean / -3.0],
        &[2.0, 0.5_f64.sqrt(), 2.0],
        0.015,
    );
    assert_eq!((symptom.mean, symptom.sd), (8.0, 0.0));
}

#[test]
fn preserves_cause_under_intervention() {
    let intervention = format_event(
        "Set",
        "onDate: 2027-01-01",
        "1D",
        &format_fixed_shock("Symptom", "absolute_value", 8.0),
    );
    let cause = SimulationFixture::new(COMMON_CAUSE_WORLD, "2027-01-01", "1Q", &[intervention])
        .run_paths(20_000)
        .horizon_values[0];
    assert_close(&[cause.mean, cause.sd], &[0.0, 1.0], 0.02);
}

#[test]
fn forms_brownian_bridge_between_observations() {
    let observation = format_observed_event(
        "Seen",
        "2026-01-01",
        "1Y",
        &format_series_shock("A", "2027-01-01=4"),
    );
    let bands = SimulationFixture::new(
        ":m wsm:step '1W' . :A ~ 0 ; wsm:volatility 2 .",
        "2027-01-01",
        "26W",
        &[observation],
    )
    .run_paths(2048)
    .variables
    .remove(0)
    .bands;
    assert_close(
        &[bands[1].mean, bands[1].sd, bands[3].mean, bands[3].sd],
        &[2.0, 1.0, 4.0, 0.0],
        0.06,
    );
}

/// Builds a world in which `Seen` has no noise and the unpinned `Twin` has the same equation. If
/// conditioning is correct, the corrected noise alone gives both the observed values.
fn build_duplicate_equation_world(extra_statements: &str) -> String {
    let format_equation = |name| {
        format!(
            ":{name} ~ 1 ; wsm:reversion 30 ; wsm:drift 2 . << :{name} acps:promotes :P >> wsm:impact 3 .
            << :{name} acps:promotes :V >> wsm:pull 40 ; acps:temporalLag 'P2D' . << :{name} acps:promotes :V >> wsm:impact 0.5 ; acps:temporalLag 'P3D' . {}",
            extra_statements.replace('$', name)
        )
    };
    format!(
        ":P ~ 100 ; wsm:scale wsm:Log ; wsm:volatility 1 ; wsm:tailShare 0.1 ; wsm:tailScale 3 ; wsm:volatilityDriver :V ; wsm:volatilityReference 20 ; wsm:volatilityCap 3 .
        :V ~ 20 ; wsm:scale wsm:Log ; wsm:volatility 2 ; wsm:reversion 9 . << :V acps:inhibits :P >> wsm:impact -2 . << :P wsm:feedbackFrom :V >> wsm:pull -9 . {} {}",
        format_equation("Seen"),
        format_equation("Twin")
    )
}

#[test]
fn satisfies_observations_with_lags_feedback_gates_and_interventions() {
    let ramped = "{ variable: Seen, shockFunction: absolute_change, distribution: { type: Uniform, min: 1, max: 2 }, ramp: 2D }";
    let events = [
        format_observed_event(
            "Dated",
            "2026-01-01",
            "5D",
            &format_series_shock("Seen", "2026-01-03=0.2 2026-01-05=-0.5"),
        ),
        format_event(
            "Imposed",
            "onDate: 2026-01-04",
            "2D",
            &format_fixed_shock("V", "percentage_change", 0.5),
        ),
        format_observed_event("Relative", "2026-01-08", "3D", ramped),
    ];
    for world in [
        build_duplicate_equation_world(""),
        build_duplicate_equation_world("<< :$ acps:enables :V >> wsm:threshold 1 ."),
    ] {
        let fixture = SimulationFixture::with_ten_days(&world, &events);
        for (observed_path, duplicate_path) in fixture
            .simulate_paths("Seen", 0..40)
            .iter()
            .zip(fixture.simulate_paths("Twin", 0..40))
        {
            assert_eq!(
                [observed_path[2], observed_path[4], observed_path[9]],
                [0.2, -0.5, observed_path[8]]
            );
            assert_close(&duplicate_path, observed_path, 1e-5);
        }
    }
}

#[test]
fn freezes_volatility_at_observed_level() {
    let world = ":V ~ 20 ; wsm:volatility 50 . :A ~ 0 ; wsm:volatility 1 ; wsm:volatilityDriver :V ; wsm:volatilityReference 20 ; wsm:volatilityCap 9 .";
    let [normal, crisis] = [20.0, 60.0].map(|level| {
        SimulationFixture::with_ten_days(
            world,
            &[format_observed_event(
                "E",
                "2026-01-03",
                "5D",
                &format_fixed_shock("V", "absolute_value", level),
            )],
        )
        .simulate_first_path("A")
    });
    assert_close(
        &[crisis[5] - crisis[4]],
        &[3.0 * (normal[5] - normal[4])],
        1e-6,
    );
}

#[test]
fn applies_floors_to_unobserved_values_only() {
    let world = ":A ~ 1 ; wsm:volatility 1 ; wsm:floor 0 . :B ~ 1 ; wsm:floor 0 . << :B acps:promotes :A >> wsm:impact 1 .";
    let fixture = SimulationFixture::with_ten_days(
        world,
        &[format_observed_event(
            "E",
            "2026-01-03",
            "1D",
            &format_fixed_shock("A", "absolute_value", -0.39),
        )],
    );
    assert_eq!(
        [
            fixture.simulate_first_path("A")[2],
            fixture.simulate_first_path("B")[2],
            fixture.simulate_first_path("A")[3]
        ],
        [-0.39, 0.0, 0.0]
    );
}

#[test]
fn rejects_only_contradictory_observations() {
    let build_events = |other| {
        [
            format_observed_event(
                "First",
                "2026-01-05",
                "1D",
                &format_fixed_shock("Cause", "absolute_value", 1.0),
            ),
            format_observed_event(
                "Second",
                "2026-01-05",
                "1D",
                &format_fixed_shock("Other", "absolute_value", other),
            ),
        ]
    };
    assert_eq!(
        SimulationFixture::with_ten_days(COMMON_CAUSE_WORLD, &build_events(-3.0))
            .simulate_first_path("Other")[4],
        -3.0
    );
    let diagnostics =
        SimulationFixture::try_new(COMMON_CAUSE_WORLD, "2026-01-11", "1D", &build_events(5.0))
            .err()
            .unwrap();
    assert_eq!(
        diagnostics[0].message,
        "the observation of Other on 2026-01-05 in `Second` contradicts that of Cause on 2026-01-05 in `First`"
    );
}

#[test]
fn rejects_observation_without_date_or_noise() {
    let get_error_message = |event: String| {
        SimulationFixture::try_new(":A ~ 0 .", "2026-01-11", "1D", &[event])
            .err()
            .unwrap()
            .remove(0)
            .message
    };
    let observation = format_observed_event(
        "E",
        "2026-01-05",
        "1D",
        &format_fixed_shock("A", "absolute_value", 1.0),
    );
    assert!(get_error_message(observation.clone()).contains("no noise affects the variable"));
    assert!(
        get_error_message(observation.replace("onDate: 2026-01-05", "onCondition: A > 0"))
            .contains("requires an onDate trigger")
    );
}

#[test]
fn conditions_paths_independently_of_range_and_simd_width() {
    let fixture = SimulationFixture::with_ten_days(
        &build_duplicate_equation_world(""),
        &[format_observed_event(
            "E",
            "2026-01-01",
            "9D",
            &format_series_shock("Seen", "2026-01-03=0.2 2026-01-08=2"),
        )],
    );
    assert_eq!(
        fixture.simulate_paths("P", 45..47),
        fixture.simulate_paths("P", 0..100)[45..47]
    );
    let baseline_simd = Simulation {
        simd_level: Level::baseline(),
        ..Simulation::new(&fixture.plan, 1)
    };
    assert_eq!(
        fixture
            .run_simulation(baseline_simd, 70, &NoProgress)
            .unwrap()
            .digest,
        fixture.run_paths(70).digest
    );
}
