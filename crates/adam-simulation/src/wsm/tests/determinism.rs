use super::*;

const VARIABLES: [&str; 3] = [
    ":P ~ 100 ; wsm:scale wsm:Log ; wsm:volatility 0.3 ; wsm:tailShare 0.05 ; wsm:tailScale 3 ;
        wsm:volatilityDriver :V ; wsm:volatilityReference 20 ; wsm:volatilityCap 3 .",
    ":V ~ 20 ; wsm:scale wsm:Log ; wsm:volatility 1 ; wsm:reversion 8 ; wsm:floor 15 . << :V acps:inhibits :P >> wsm:impact -4 .",
    ":R ~ 1 ; wsm:volatility 1 . << :R acps:promotes :V >> wsm:pull 2 ; acps:temporalLag 'P2D' .
        << :R acps:promotes :P >> wsm:impact 0.3 . << :R acps:enables :V >> wsm:threshold 19 .",
];

fn build_timeline() -> [String; 2] {
    let shocks = format!(
        "{}, {{ correlationMatrix: [[P, R, 0.5]] }}",
        format_sampled_shock(
            "P",
            "percentage_change",
            "type: StudentT, df: 4, mean: -0.1, scale: 0.03"
        )
    );
    [
        format_event("Crash", JANUARY_3_TRIGGER, "3D", &shocks),
        format_event(
            "Panic",
            "onCondition: V / 2 > 15",
            "2D",
            &format_sampled_shock("R", "absolute_change", "type: Beta, alpha: 2, beta: 3"),
        ),
    ]
}

/// Builds a fixture that exercises every part of the kernel.
fn build_full_fixture() -> SimulationFixture {
    SimulationFixture::with_ten_days(&VARIABLES.concat(), &build_timeline())
}

/// Formats the statistics of `outcome` at full precision.
fn format_statistics(outcome: &SimulationOutcome) -> String {
    let event_results: Vec<_> = outcome
        .events
        .iter()
        .map(|event| (event.triggered_count, event.loss_if_triggered))
        .collect();
    format!(
        "{:?}",
        (
            outcome.digest,
            &outcome.variables,
            &outcome.horizon_values,
            outcome.peak.loss,
            outcome.horizon.loss,
            &outcome.peak.means,
            event_results
        )
    )
}

#[test]
fn is_independent_of_thread_count() {
    let fixture = build_full_fixture();
    let [one_thread, two_threads, seven_threads] = [1, 2, 7].map(|thread_count| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(thread_count)
            .build()
            .unwrap()
            .install(|| fixture.run_paths(5001))
    });
    assert!(
        format_statistics(&one_thread) == format_statistics(&two_threads)
            && format_statistics(&one_thread) == format_statistics(&seven_threads)
    );
    assert!(
        one_thread
            .horizon_values
            .iter()
            .all(|band| band.p5 < band.p50 && band.p50 < band.p95)
    );
}

#[test]
fn is_independent_of_simd_width() {
    let fixture = build_full_fixture();
    let widest = Level::new();
    let mut levels = vec![Level::baseline()];
    #[cfg(target_arch = "x86_64")]
    levels.extend(
        [
            widest.as_sse4_2().map(Level::Sse4_2),
            widest.as_avx2().map(Level::Avx2),
        ]
        .into_iter()
        .flatten(),
    );
    let run_at_level = |level| {
        format_statistics(
            &fixture
                .run_simulation(
                    Simulation {
                        simd_level: level,
                        ..Simulation::new(&fixture.plan, 1)
                    },
                    2100,
                    &NoProgress,
                )
                .unwrap(),
        )
    };
    assert!(
        levels
            .into_iter()
            .all(|level| run_at_level(level) == run_at_level(widest))
    );
}

#[test]
fn generates_same_path_for_any_path_range() {
    assert_eq!(
        build_full_fixture().simulate_paths("R", 45..47),
        build_full_fixture().simulate_paths("R", 0..100)[45..47]
    );
}

#[test]
fn is_independent_of_statement_order() {
    let reversed: String = VARIABLES.into_iter().rev().collect();
    assert_eq!(
        SimulationFixture::with_ten_days(&reversed, &build_timeline())
            .run_paths(64)
            .digest,
        build_full_fixture().run_paths(64).digest
    );
}

#[test]
fn preserves_samples_when_other_event_is_removed() {
    let format_sampled_event = |id, variable| {
        format_event(
            id,
            JANUARY_3_TRIGGER,
            "1D",
            &format_sampled_shock(
                variable,
                "absolute_value",
                "type: Normal, mean: 0, std_dev: 1",
            ),
        )
    };
    let two_events = SimulationFixture::with_ten_days(
        ":A ~ 0 . :B ~ 0 .",
        &[
            format_sampled_event("First", "A"),
            format_sampled_event("Second", "B"),
        ],
    );
    assert_eq!(
        SimulationFixture::with_ten_days(
            ":A ~ 0 . :B ~ 0 .",
            &[format_sampled_event("Second", "B")]
        )
        .simulate_paths("B", 0..40),
        two_events.simulate_paths("B", 0..40)
    );
    assert_ne!(
        two_events.simulate_first_path("A"),
        two_events.simulate_first_path("B")
    );
}

/// If this fails, stored runs no longer replay: fix the cause, or increment [`ALGORITHM_VERSION`].
#[test]
fn matches_recorded_digest() {
    let fixture = build_full_fixture();
    assert_eq!(
        (ALGORITHM_VERSION, fixture.run_paths(100).digest),
        (1, 12_815_761_350_955_592_086)
    );
    assert_ne!(
        fixture
            .run_simulation(Simulation::new(&fixture.plan, 2), 100, &NoProgress)
            .unwrap()
            .digest,
        fixture.run_paths(100).digest
    );
}
