//! Keeps a default run under 10 MB. Omitted data is simulated again on demand. The paths are
//! dropped first, then dates of the summary, and then dates of the loss.

use std::num::NonZeroUsize;

use adam_simulation::{results::RunSeries, wsm::BandSeries};
use serde::{Deserialize, Serialize};

/// The size budget of a run's directory. A new workspace's store takes up to 3 MB more.
const RUN_BYTES: u64 = 7_000_000;
/// A larger `metadata.json` is compressed.
pub(super) const METADATA_BYTES: u64 = 5_000_000;
/// Reserved for the metadata and Parquet footers before their sizes are known.
const RESERVED_BYTES: u64 = 1_000_000;
/// The minimum budget of the summary and loss tables, regardless of the metadata's size.
const MIN_TABLE_BYTES: u64 = 1_500_000;
/// Eight doubles, and a timestamp with its dictionary index.
const ROW_BYTES: u64 = 76;

/// The downsampling stride of each table, which holds the last date and every nth date before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DateStrides {
    pub summary: NonZeroUsize,
    pub loss: NonZeroUsize,
}

impl DateStrides {
    pub const EVERY_DATE: Self = Self {
        summary: NonZeroUsize::MIN,
        loss: NonZeroUsize::MIN,
    };
}

/// The size of a run's tables.
#[derive(Clone, Copy, Debug)]
pub struct RunShape {
    pub date_count: u64,
    pub variable_count: u64,
}

impl RunShape {
    fn estimate_loss_bytes(self) -> u64 {
        self.date_count * ROW_BYTES
    }

    fn estimate_table_bytes(self) -> u64 {
        self.estimate_loss_bytes() * (self.variable_count + 1)
    }

    /// Returns how many paths fit in the budget in addition to the other files.
    pub fn count_affordable_paths(self) -> u64 {
        let path_bytes = 8 * self.date_count * (self.variable_count + 2);
        (RUN_BYTES - RESERVED_BYTES).saturating_sub(self.estimate_table_bytes()) / path_bytes
    }

    /// Returns whether the full tables plus `other_bytes` fit in `RUN_BYTES`.
    pub(super) fn is_within_budget(self, other_bytes: u64) -> bool {
        other_bytes + self.estimate_table_bytes() <= RUN_BYTES
    }

    /// Chooses strides that fit the budget. The loss table, which every chart needs, may use three
    /// quarters of the available bytes.
    pub(super) fn choose_strides(self, metadata_bytes: u64) -> DateStrides {
        let available_bytes = RUN_BYTES
            .saturating_sub(metadata_bytes)
            .max(MIN_TABLE_BYTES);
        let choose_stride = |needed_bytes: u64, allowed_bytes: u64| {
            NonZeroUsize::new(needed_bytes.div_ceil(allowed_bytes) as usize)
                .unwrap_or(NonZeroUsize::MIN)
        };
        let loss_bytes = self.estimate_loss_bytes();
        let loss = choose_stride(loss_bytes, available_bytes / 4 * 3);
        let summary = choose_stride(
            loss_bytes * self.variable_count,
            available_bytes - loss_bytes / loss.get() as u64,
        );
        DateStrides { summary, loss }
    }
}

/// Returns `traces` at the last date and every `stride`th date before it.
pub(super) fn downsample_traces(traces: &RunSeries, stride: NonZeroUsize) -> RunSeries {
    fn downsample_values<T: Copy>(values: &[T], stride: NonZeroUsize) -> Vec<T> {
        let first_index = values.len().saturating_sub(1) % stride;
        values
            .iter()
            .skip(first_index)
            .step_by(stride.get())
            .copied()
            .collect()
    }
    let downsample_trace = |trace: &BandSeries| BandSeries {
        bands: downsample_values(&trace.bands, stride),
        baseline: downsample_values(&trace.baseline, stride),
    };
    let variables = traces.variables.iter();
    RunSeries {
        dates: downsample_values(&traces.dates, stride),
        variables: variables
            .map(|(name, trace)| (name.clone(), downsample_trace(trace)))
            .collect(),
        loss: downsample_trace(&traces.loss),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_tables_within_budget_at_run_limits() {
        for [date_count, variable_count] in [[366, 51], [200_001, 1], [200_000, 50], [500, 20_000]]
        {
            let shape = RunShape {
                date_count,
                variable_count,
            };
            for metadata_bytes in [100_000, METADATA_BYTES] {
                let DateStrides { summary, loss } = shape.choose_strides(metadata_bytes);
                let row_count = date_count.div_ceil(loss.get() as u64)
                    + date_count.div_ceil(summary.get() as u64) * variable_count;
                assert!(metadata_bytes + 72 * row_count < 8_500_000, "{shape:?}");
            }
        }
    }
}
