//! Progress reporting and cancellation for long-running work.

/// The user cancelled the job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cancelled")]
pub struct Cancelled;

/// Receives progress for one stage of a job. Workers call it frequently, from any thread.
pub trait Progress: Sync {
    /// Records that a further `fraction` (0 to 1) of the stage is complete. Fails if the job was
    /// cancelled.
    fn report_progress(&self, fraction: f64) -> Result<(), Cancelled>;
}

/// Forwards progress multiplied by a weight, for a subtask that is that fraction of a stage.
pub struct ScaledProgress<'a>(pub &'a dyn Progress, pub f64);

impl Progress for ScaledProgress<'_> {
    fn report_progress(&self, fraction: f64) -> Result<(), Cancelled> {
        self.0.report_progress(fraction * self.1)
    }
}

/// Discards progress and never cancels.
pub struct NoProgress;

impl Progress for NoProgress {
    fn report_progress(&self, _: f64) -> Result<(), Cancelled> {
        Ok(())
    }
}
