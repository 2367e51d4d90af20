use super::*;

fn build_unit_step_event(variable: &str) -> [String; 1] {
    [format_event(
        "Up",
        JANUARY_3_TRIGGER,
        "99D",
        &format_fixed_shock(variable, "absolute_change", 1.0),
    )]
}

#[test]
fn matches_closed_form_drift_and_reversion() {
    let world = ":P ~ 100 ; wsm:scale wsm:Log ; wsm:drift 0.1 . :R ~ -0.39 ; wsm:longRunValue 3 ; wsm:reversion 2 .";
    for timestep in ["12H", "1D", "1B", "1W", "1M", "1Q", "1Y"] {
        let fixture = SimulationFixture::new(world, "2027-01-01", timestep, &[]);
        let final_values = ["P", "R"].map(|name| fixture.simulate_first_path(name).pop().unwrap());
        assert_close(
            &final_values,
            &[100.0 * 0.1_f64.exp(), 3.0 - 3.39 * (-2.0_f64).exp()],
            1e-9,
        );
    }
}

#[test]
fn matches_ornstein_uhlenbeck_variance() {
    let world = ":A ~ 0 ; wsm:volatility 2 . :B ~ 0 ; wsm:volatility 2 ; wsm:reversion 3 .";
    let final_values = SimulationFixture::new(world, "2027-01-01", "1Q", &[])
        .run_paths(40_000)
        .horizon_values;
    assert_close(
        &[final_values[0].sd, final_values[1].sd],
        &[2.0, 2.0 * ((1.0 - (-6.0_f64).exp()) / 6.0).sqrt()],
        0.02,
    );
    assert_close(
        &[final_values[0].p5, final_values[0].p50, final_values[0].p95],
        &[-3.29, 0.0, 3.29],
        0.06,
    );
}

#[test]
fn applies_impact_after_lag() {
    let world = ":Z ~ 0 . :A ~ 0 . << :A acps:promotes :Z >> wsm:impact 2 . << :A acps:promotes :Z >> wsm:impact 0.5 ; acps:temporalLag 'P3D' .";
    assert_eq!(
        SimulationFixture::with_ten_days(world, &build_unit_step_event("Z"))
            .simulate_first_path("A"),
        [0., 0., 2., 2., 2., 2.5, 2.5, 2.5, 2.5, 2.5, 2.5]
    );
}

#[test]
fn applies_pull_to_lagged_deviation() {
    let world =
        ":A ~ 5 . :B ~ 0 . << :B acps:promotes :A >> wsm:pull 365 ; acps:temporalLag 'P2D' .";
    assert_close(
        &SimulationFixture::with_ten_days(world, &build_unit_step_event("A"))
            .simulate_first_path("B"),
        &[0., 0., 0., 0., 0., 1., 2., 3., 4., 5., 6.],
        1e-12,
    );
}

#[test]
fn delays_feedback_by_one_step() {
    let world = ":A ~ 0 . << :A wsm:feedbackFrom :A >> wsm:impact 0.5 .";
    let impulse = [format_event(
        "Kick",
        JANUARY_3_TRIGGER,
        "1D",
        &format_fixed_shock("A", "absolute_value", 8.0),
    )];
    assert_eq!(
        SimulationFixture::with_ten_days(world, &impulse).simulate_first_path("A")[..6],
        [0., 0., 8., 12., 14., 15.]
    );
}

#[test]
fn clamps_states_to_floor_and_cap() {
    let fixture = SimulationFixture::with_ten_days(
        ":A ~ 2.5 ; wsm:drift -365 ; wsm:floor 0 . :P ~ 100 ; wsm:scale wsm:Log ; wsm:drift 365 ; wsm:cap 300 .",
        &[],
    );
    assert_close(
        &fixture.simulate_first_path("A")[..5],
        &[2.5, 1.5, 0.5, 0.0, 0.0],
        1e-12,
    );
    assert_close(
        &fixture.simulate_first_path("P")[..3],
        &[100.0, 100.0 * std::f64::consts::E, 300.0],
        1e-9,
    );
}

#[test]
fn applies_gates_to_links_but_not_drift() {
    let build_world = |gate| {
        format!(
            ":Clock ~ 0 ; wsm:drift 365 . :A ~ 0 ; wsm:drift 3650 .
            << :A acps:promotes :Clock >> wsm:impact 1 . << :A acps:{gate} :Clock >> wsm:threshold 1.5 ."
        )
    };
    assert_close(
        &SimulationFixture::with_ten_days(&build_world("enables"), &[]).simulate_first_path("A")
            [..5],
        &[0., 10., 20., 31., 42.],
        1e-9,
    );
    assert_close(
        &SimulationFixture::with_ten_days(&build_world("prevents"), &[]).simulate_first_path("A")
            [..5],
        &[0., 11., 22., 32., 42.],
        1e-9,
    );
}

#[test]
fn scales_volatility_by_driver_up_to_cap() {
    let world = ":V ~ 20 . :A ~ 0 ; wsm:volatility 1 ; wsm:volatilityDriver :V ; wsm:volatilityReference 20 ; wsm:volatilityCap 3 .";
    let compute_fifth_change = |level| {
        let path = SimulationFixture::with_ten_days(
            world,
            &[format_event(
                "Fear",
                JANUARY_3_TRIGGER,
                "9D",
                &format_fixed_shock("V", "absolute_value", level),
            )],
        )
        .simulate_first_path("A");
        path[5] - path[4]
    };
    assert_close(
        &[compute_fifth_change(40.0), compute_fifth_change(90.0)],
        &[
            2.0 * compute_fifth_change(20.0),
            3.0 * compute_fifth_change(20.0),
        ],
        1e-12,
    );
}

#[test]
fn preserves_quarterly_drift_at_daily_step() {
    let world = ":A ~ 0 ; wsm:reversion 6 ; wsm:drift 4 ; wsm:fittedPeriod 0.25 .";
    let final_values = ["1Q", "1D"].map(|timestep| {
        SimulationFixture::new(world, "2027-01-01", timestep, &[])
            .simulate_first_path("A")
            .pop()
            .unwrap()
    });
    let persistence = (-1.5_f64).exp();
    assert_close(
        &final_values,
        &[1.0 + persistence + persistence * persistence + persistence * persistence * persistence;
            2],
        1e-9,
    );
}

#[test]
fn subsamples_reports_at_coarser_timestep() {
    let world = ":m wsm:step '1D' . :A ~ 0 ; wsm:volatility 1 ; wsm:reversion 9 .";
    let [daily, monthly] = ["1D", "1M"].map(|timestep| {
        SimulationFixture::new(world, "2026-03-01", timestep, &[]).simulate_first_path("A")
    });
    assert_eq!(monthly, [daily[0], daily[31], daily[59]]);
}

#[test]
fn reports_divergent_variable() {
    let fixture = SimulationFixture::new(
        ":A ~ 1 ; wsm:volatility 1 . << :A wsm:feedbackFrom :A >> wsm:impact 9 .",
        "2027-01-01",
        "1D",
        &[],
    );
    let error = fixture
        .run_simulation(Simulation::new(&fixture.plan, 1), 10, &NoProgress)
        .err()
        .unwrap();
    assert!(
        error
            .to_string()
            .starts_with("A grows without bound by 2026-"),
        "{error}"
    );
}

#[test]
fn tracks_anchor_exactly_at_any_timestep() {
    let world = ":A ~ 1 . :B ~ 3 ; wsm:longRunValue 2 ; wsm:reversion 4 ; acps:promotes :A {| wsm:anchor 0.5 |} .";
    for timestep in ["1D", "1Q"] {
        let final_value =
            SimulationFixture::new(world, "2027-01-01", timestep, &build_unit_step_event("A"))
                .simulate_first_path("B")
                .pop();
        assert_close(&[final_value.unwrap()], &[2.5 + (-4.0_f64).exp()], 1e-9);
    }
}

#[test]
fn accrues_growth_from_step_of_change() {
    let world = format!("{PRICE_VARIABLE} :G ~ 3 . :P acps:promotes :G {{| wsm:accrual 0.01 |}} .");
    let final_value =
        SimulationFixture::new(&world, "2027-01-01", "1Q", &build_unit_step_event("G"))
            .simulate_first_path("P")
            .pop();
    assert_close(&[final_value.unwrap()], &[100.0 * 0.04_f64.exp()], 1e-9);
}

#[test]
fn skews_tails_preserving_mean_and_variance() {
    let world =
        ":A ~ 0 ; wsm:volatility 1 ; wsm:tailShare 0.05 ; wsm:tailScale 2 ; wsm:tailShift -2 .";
    let mut final_values: Vec<f64> = SimulationFixture::new(world, "2027-01-01", "1Y", &[])
        .simulate_paths("A", 0..100_000)
        .iter()
        .map(|path| path[1])
        .collect();
    final_values.sort_by(f64::total_cmp);
    let compute_moment = |power| final_values.iter().map(|x| x.powi(power)).sum::<f64>() / 1e5;
    assert_close(&[compute_moment(1), compute_moment(2)], &[0.0, 1.0], 0.03);
    // scipy's percentiles of 0.95·N(0.10526, 0.82855) + 0.05·N(−2, 1.6571).
    assert_close(
        &[final_values[1000], final_values[99_000]],
        &[-3.396, 2.029],
        0.1,
    );
}
