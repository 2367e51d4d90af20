use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::*;

#[test]
fn reports_peak_loss_despite_final_gain() {
    let events = [
        format_event(
            "Fall",
            JANUARY_3_TRIGGER,
            "1D",
            &format_fixed_shock("P", "absolute_value", 70.0),
        ),
        format_event(
            "Rally",
            "onDate: 2026-01-04",
            "1D",
            &format_fixed_shock("P", "absolute_value", 110.0),
        ),
    ];
    let outcome = SimulationFixture::with_ten_days(PRICE_VARIABLE, &events).run_paths(3000);
    assert_eq!(format_iso(outcome.dates[outcome.peak.report]), "2026-01-03");
    assert_close(
        &[
            outcome.peak.loss.at99.var,
            outcome.horizon.loss.mean,
            outcome.path_peak_loss.mean,
            outcome.peak.baseline_loss.mean,
        ],
        &[30.0, -10.0, 30.0, 0.0],
        1e-9,
    );
}

#[test]
fn reports_last_step_without_loss() {
    assert_eq!(
        SimulationFixture::with_ten_days(":P ~ 100 ; wsm:drift 1 .", &[])
            .run_paths(5)
            .peak
            .report,
        10
    );
}

#[test]
fn matches_lognormal_var_and_es_within_standard_errors() {
    let tail = SimulationFixture::new(
        ":P ~ 1 ; wsm:scale wsm:Log ; wsm:volatility 0.2 .",
        "2027-01-01",
        "1Y",
        &[],
    )
    .run_paths(200_000)
    .horizon
    .loss
    .at99;
    // 100 · (1 − e^(−0.2 z)) and 100 · (1 − e^0.02 · Φ(−z − 0.2) / 0.01), where z = 2.32635.
    assert_close(&[tail.var], &[37.2034], 3.0 * tail.var_error);
    assert_close(&[tail.es], &[41.2053], 3.0 * tail.es_error);
    assert!(tail.var_error < 0.2 && tail.es_error < 0.2);
}

#[test]
fn uses_common_random_numbers_for_baseline() {
    let fixture = SimulationFixture::with_ten_days(
        ":P ~ 100 ; wsm:scale wsm:Log ; wsm:volatility 1 .",
        &[format_event(
            "E",
            "onDate: 2026-01-09",
            "1D",
            &format_fixed_shock("P", "percentage_change", -0.5),
        )],
    );
    let BandSeries { bands, baseline } = &fixture.run_paths(100).variables[0];
    assert_eq!(
        bands[..8].iter().map(|band| band.mean).collect::<Vec<_>>(),
        baseline[..8]
    );
    assert_close(&[bands[8].mean], &[baseline[7] / 2.0], 1e-9);
}

/// Sums the reported fractions in millionths, and cancels above `cancel_threshold`.
struct CancellingProgress {
    millionths: AtomicU64,
    cancel_threshold: u64,
}

impl Progress for CancellingProgress {
    fn report_progress(&self, fraction: f64) -> Result<(), Cancelled> {
        if self
            .millionths
            .fetch_add((fraction * 1e6).round() as u64, Relaxed)
            > self.cancel_threshold
        {
            Err(Cancelled)
        } else {
            Ok(())
        }
    }
}

#[test]
fn reports_full_progress_and_supports_cancellation() {
    let fixture = SimulationFixture::with_ten_days(PRICE_VARIABLE, &[]);
    let run_with_threshold = |cancel_threshold| {
        let progress = CancellingProgress {
            millionths: AtomicU64::new(0),
            cancel_threshold,
        };
        (
            fixture
                .run_simulation(Simulation::new(&fixture.plan, 1), 3904, &progress)
                .is_ok(),
            progress.millionths.into_inner(),
        )
    };
    assert_eq!(run_with_threshold(u64::MAX), (true, 1_000_000));
    assert!(matches!(run_with_threshold(600_000), (false, ..900_000)));
}
