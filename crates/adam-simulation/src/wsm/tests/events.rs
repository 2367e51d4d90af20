use super::*;

#[test]
fn pins_percentage_shock_without_compounding() {
    let fixture = SimulationFixture::with_ten_days(
        ":P ~ 100 ; wsm:scale wsm:Log ; wsm:drift 36.5 .",
        &[format_event(
            "Crash",
            JANUARY_3_TRIGGER,
            "5D",
            &format_fixed_shock("P", "percentage_change", -0.15),
        )],
    );
    let growth = 0.1_f64.exp();
    let pinned = 85.0 * 0.1_f64.exp();
    assert_close(
        &fixture.simulate_first_path("P")[..8],
        &[
            100.0,
            100.0 * growth,
            pinned,
            pinned,
            pinned,
            pinned,
            pinned,
            pinned * growth,
        ],
        1e-9,
    );
}

#[test]
fn applies_every_shift_on_both_scales() {
    for (function, size, expected) in [
        ("percentage_change", 0.5, 6.0),
        ("absolute_value", 9.0, 9.0),
        ("absolute_change", -1.0, 3.0),
    ] {
        let shocks = [
            format_fixed_shock("L", function, size),
            format_fixed_shock("P", function, size),
        ]
        .join(",");
        let fixture = SimulationFixture::with_ten_days(
            ":L ~ 4 . :P ~ 4 ; wsm:scale wsm:Log .",
            &[format_event("E", JANUARY_3_TRIGGER, "1H", &shocks)],
        );
        assert_close(
            &[
                fixture.simulate_first_path("L")[2],
                fixture.simulate_first_path("P")[2],
            ],
            &[expected; 2],
            1e-12,
        );
    }
}

#[test]
fn propagates_simultaneous_interventions() {
    let world = ":A ~ 0 . :B ~ 0 . :C ~ 0 .
        << :B acps:promotes :A >> wsm:impact 1 . << :C acps:promotes :B >> wsm:impact 10 . << :C acps:promotes :A >> wsm:impact 100 .";
    let shocks = [
        format_fixed_shock("A", "absolute_value", 2.0),
        format_fixed_shock("B", "absolute_value", 3.0),
    ]
    .join(",");
    let fixture = SimulationFixture::with_ten_days(
        world,
        &[format_event("E", JANUARY_3_TRIGGER, "2D", &shocks)],
    );
    assert_eq!(
        ["A", "B", "C"].map(|name| fixture.simulate_first_path(name)[10]),
        [2.0, 3.0, 230.0]
    );
}

#[test]
fn triggers_condition_once_from_previous_step() {
    let fixture = SimulationFixture::with_ten_days(
        ":Clock ~ 0 ; wsm:drift 365 . :A ~ 0 .",
        &[format_event(
            "E",
            "onCondition: 'Clock * 2 > 5'",
            "1D",
            &format_fixed_shock("A", "absolute_change", 1.0),
        )],
    );
    assert_eq!(
        fixture.simulate_first_path("A"),
        [0., 0., 0., 0., 1., 1., 1., 1., 1., 1., 1.]
    );
}

#[test]
fn compares_pinned_price_exactly() {
    for condition in [
        "P >= 80.1 and P <= 80.1",
        "80.1 == P",
        "not (P < 80.1 or 80.1 < P or P != 80.1)",
    ] {
        let events = [
            format_event(
                "Set",
                JANUARY_3_TRIGGER,
                "1D",
                &format_fixed_shock("P", "absolute_value", 80.1),
            ),
            format_event("Then", &format!("onCondition: '{condition}'"), "1D", ""),
        ];
        assert_eq!(
            SimulationFixture::with_ten_days(PRICE_VARIABLE, &events)
                .run_paths(1)
                .events[1]
                .median_date
                .map(format_iso)
                .unwrap(),
            "2026-01-04",
            "{condition}"
        );
    }
}

#[test]
fn schedules_delayed_events_in_any_timeline_order() {
    let events = [
        format_event("Last", "afterEvent: Second", "1D", ""),
        format_event("Second", "afterEvent: First, delay: 3D", "1D", ""),
        format_event("First", "onCondition: 'Clock > 1.5'", "1D", ""),
        format_event("Late", "afterEvent: First, delay: 9D", "1D", ""),
    ];
    let dates: Vec<_> = SimulationFixture::with_ten_days(":Clock ~ 0 ; wsm:drift 365 .", &events)
        .run_paths(1)
        .events
        .iter()
        .map(|event| event.median_date.map(|date| date.day()))
        .collect();
    assert_eq!(dates, [Some(7), Some(7), Some(4), None]);
}

#[test]
fn ramps_shock_linearly() {
    let shock = "{ variable: A, shockFunction: { absolute_change: 8 }, ramp: 4D }";
    assert_eq!(
        SimulationFixture::with_ten_days(
            ":A ~ 0 .",
            &[format_event("E", JANUARY_3_TRIGGER, "6D", shock)]
        )
        .simulate_first_path("A")[..8],
        [0., 0., 2., 4., 6., 8., 8., 8.]
    );
}

#[test]
fn matches_quarterly_series_at_daily_step() {
    let shock = "{ variable: A, shockFunction: { timeseries_override: { file: '2026-03-31=8.9 2026-06-30=18' } } }";
    let path = SimulationFixture::new(
        ":A ~ 0 ; wsm:volatility 5 .",
        "2026-07-10",
        "1D",
        &[format_event("E", "onDate: 2026-01-01", "1Y", shock)],
    )
    .simulate_first_path("A");
    assert_eq!([path[89], path[180], path[190]], [8.9, 18.0, 18.0]);
    assert_close(&[path[10], path[99]], &[1.0, 9.9], 1e-12);
}

#[test]
fn prefers_later_overlapping_event_and_warns() {
    let events = [
        format_event(
            "Early",
            "onDate: 2026-01-04",
            "4D",
            &format_fixed_shock("A", "absolute_value", 1.0),
        ),
        format_event(
            "Late",
            JANUARY_3_TRIGGER,
            "3D",
            &format_fixed_shock("A", "absolute_value", 2.0),
        ),
    ];
    let fixture = SimulationFixture::with_ten_days(":A ~ 0 .", &events);
    assert_eq!(
        fixture.simulate_first_path("A")[..7],
        [0., 0., 2., 2., 2., 1., 1.]
    );
    assert!(fixture.warnings[0].to_string().ends_with(
        "`Early` and `Late` overlap on A. While they overlap, the later timeline entry, `Late`, takes precedence."
    ));
}

#[test]
fn clamps_and_counts_infeasible_shock_sizes() {
    let fixture = SimulationFixture::with_ten_days(
        PRICE_VARIABLE,
        &[format_event(
            "E",
            JANUARY_3_TRIGGER,
            "1D",
            &format_sampled_shock(
                "P",
                "percentage_change",
                "type: Uniform, min: -1.25, max: -0.25",
            ),
        )],
    );
    let outcome = fixture.run_paths(2000);
    assert_close(&[outcome.events[0].clamped_count as f64], &[500.0], 70.0);
    assert_close(&[outcome.horizon_values[0].p5], &[0.1], 1e-12);
}

#[test]
fn triggers_contagion_at_exceedance_probability() {
    let events = [
        format_event(
            "Attack",
            JANUARY_3_TRIGGER,
            "2D",
            &format_sampled_shock("Spread", "absolute_value", "type: Exponential, lambda: 0.5"),
        ),
        format_event(
            "Contagion",
            "onCondition: Spread > 1.0",
            "5D",
            &format_fixed_shock("P", "percentage_change", -0.15),
        ),
    ];
    let outcome = SimulationFixture::with_ten_days(
        &format!("{PRICE_VARIABLE} :Spread ~ 0.1 ; wsm:reversion 5 ."),
        &events,
    )
    .run_paths(50_000);
    assert_close(
        &[outcome.events[1].triggered_count as f64 / 50_000.0],
        &[(-0.5_f64).exp()],
        0.007,
    );
    assert_close(
        &outcome.events[1].loss_if_triggered.unwrap(),
        &[15.0; 2],
        1e-6,
    );
}

#[test]
fn correlates_sizes_for_every_matrix_syntax() {
    let format_normal_shock =
        |name| format_sampled_shock(name, "absolute_value", "type: Normal, mean: 0, std_dev: 1");
    for matrix in [
        "[[B, A, -0.6]]",
        "[[1, -0.6], [-0.6, 1]]",
        "[[A, B], [1, -0.6], [-0.6, 1]]",
        "[[A, 1, -0.6], [B, -0.6, 1]]",
        "{ variables: [A, B], matrix: [[1, -0.6], [-0.6, 1]] }",
    ] {
        let fixture = SimulationFixture::with_ten_days(
            ":A ~ 0 . :B ~ 0 .",
            &[format_event(
                "E",
                JANUARY_3_TRIGGER,
                "1D",
                &format!(
                    "{}, {}, {{ correlationMatrix: {matrix} }}",
                    format_normal_shock("B"),
                    format_normal_shock("A")
                ),
            )],
        );
        let pairs: Vec<_> = fixture
            .simulate_paths("A", 0..5000)
            .iter()
            .zip(fixture.simulate_paths("B", 0..5000))
            .map(|(a, b)| (a[2], b[2]))
            .collect();
        assert_close(&[compute_correlation(&pairs)], &[-0.6], 0.03);
    }
}

#[test]
fn correlates_unshocked_noise_preserving_variance() {
    let shocks = format!(
        "{}, {{ correlationMatrix: [[A, B, 0.8]] }}",
        format_sampled_shock("A", "absolute_value", "type: Normal, mean: 0, std_dev: 1")
    );
    let world = format!(
        ":A ~ 0 . :B ~ 0 ; wsm:volatility {} ; wsm:tailShare 0.1 ; wsm:tailScale 2 .",
        365_f64.sqrt()
    );
    let fixture = SimulationFixture::with_ten_days(
        &world,
        &[format_event("E", JANUARY_3_TRIGGER, "4D", &shocks)],
    );
    let a = fixture.simulate_paths("A", 0..20_000);
    let b = fixture.simulate_paths("B", 0..20_000);
    assert_close(
        &[compute_correlation(
            &a.iter()
                .zip(&b)
                .map(|(a, b)| (a[2], b[5] - b[1]))
                .collect::<Vec<_>>(),
        )],
        &[0.8],
        0.01,
    );
    let compute_variance = |step: usize| {
        b.iter()
            .map(|b| (b[step] - b[step - 1]).powi(2))
            .sum::<f64>()
            / 20_000.0
    };
    assert_close(&[2, 3, 4, 5].map(compute_variance), &[1.0; 4], 0.05);
}

#[test]
fn warns_on_correlation_with_zero_variance() {
    let shocks = format!(
        "{}, {{ correlationMatrix: [[P, B, 0.5]] }}",
        format_fixed_shock("P", "percentage_change", -0.1)
    );
    let fixture = SimulationFixture::with_ten_days(
        &format!("{PRICE_VARIABLE} :B ~ 1 ."),
        &[format_event("E", JANUARY_3_TRIGGER, "2D", &shocks)],
    );
    assert_close(
        &[
            fixture.run_paths(100).horizon.loss.at99.es,
            fixture.simulate_first_path("B")[10],
        ],
        &[10.0, 1.0],
        1e-12,
    );
    assert_eq!(fixture.warnings.len(), 2);
}
