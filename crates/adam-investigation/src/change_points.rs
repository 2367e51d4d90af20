//! Detects change points and anomalies in one series.
//!
//! After seasonal adjustment and spike removal, a piecewise linear model is fitted by PELT
//! (Killick, Fearnhead and Eckley, 2012). The penalty per breakpoint is ln(n) * max(8 * sigma^2,
//! 0.5 * variance), so a break must be large relative to both the noise and the variation of the
//! entire series.

use std::ops::Range;

use adam_core::statistics::compute_mean;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    compute_median,
    cube::Cube,
    measure::{FittedPoint, Measure},
    seasonality::Seasonality,
};

/// The fewest points that leave a fitted line a residual.
const MIN_SEGMENT_LENGTH: usize = 3;
/// Periods on each side of a point that give its local median; a heuristic.
const MEDIAN_RADIUS: usize = 2;
/// Periods on each side of a point that give its local trend; a heuristic.
const TREND_RADIUS: usize = 5;
/// Periods on each side of a point that give its local noise; a heuristic.
const NOISE_RADIUS: usize = 15;
/// Non-empty periods per empty one, below which a series is sparse and has no gaps; a heuristic.
const MIN_PERIODS_PER_GAP: usize = 5;
/// The deviation that marks a spike, in robust standard deviations; a heuristic.
const SPIKE_THRESHOLD: f64 = 5.0;
/// Converts a median absolute deviation to a normal standard deviation: 1 / Phi^-1(0.75).
const MAD_TO_SIGMA: f64 = 1.4826;
/// Floor on the noise, as a fraction of the median magnitude; a heuristic for noiseless series.
const MIN_RELATIVE_SIGMA: f64 = 1e-3;
/// Weight of the noise variance in the PELT penalty; a heuristic against false breakpoints.
const NOISE_PENALTY: f64 = 8.0;
/// Weight of the series variance in the PELT penalty; a heuristic against negligible breakpoints.
const VARIANCE_PENALTY: f64 = 0.5;
/// The smallest level shift, in noise standard deviations; a heuristic.
const SHIFT_THRESHOLD: f64 = 2.5;
/// Distance from the previous level, as a fraction of the step, that counts as a return to it; a
/// heuristic.
const RETURN_TOLERANCE: f64 = 0.3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AnomalyKind {
    Spike,
    Dip,
    /// A persistent change of level.
    Shift,
    /// Periods without rows in a series that normally has them.
    Gap,
}

#[derive(Clone, Debug)]
pub struct Anomaly {
    pub kind: AnomalyKind,
    pub periods: Range<usize>,
    /// The mean per period.
    pub actual: f64,
    pub expected: f64,
}

pub struct ChangeDetection {
    /// The first period of each segment after the first.
    pub points: Vec<usize>,
    /// In chronological order.
    pub anomalies: Vec<Anomaly>,
    /// One point for each included period.
    pub fitted_series: Vec<FittedPoint>,
    pub is_last_period_excluded: bool,
}

#[derive(Clone, Copy, Default)]
struct PrefixSums {
    y: f64,
    xy: f64,
    yy: f64,
}

/// The least-squares line of a segment.
struct SegmentFit {
    /// The value at the segment's midpoint.
    level: f64,
    slope: f64,
    residual_sum_of_squares: f64,
}

/// The optimal segmentation of a prefix of the series.
#[derive(Clone, Copy, Default)]
struct Segmentation {
    cost: f64,
    last_segment_start: usize,
}

/// Prefix sums of y, xy and y^2, which give the least-squares line of any segment in O(1).
struct SegmentRegression(Vec<PrefixSums>);

impl SegmentRegression {
    fn new(values: &[f64]) -> Self {
        let sums = values
            .iter()
            .enumerate()
            .scan(PrefixSums::default(), |sums, (x, y)| {
                sums.y += y;
                sums.xy += x as f64 * y;
                sums.yy += y * y;
                Some(*sums)
            });
        Self([PrefixSums::default()].into_iter().chain(sums).collect())
    }

    fn fit_segment(&self, from: usize, to: usize) -> SegmentFit {
        let y = self.0[to].y - self.0[from].y;
        let xy = self.0[to].xy - self.0[from].xy;
        let yy = self.0[to].yy - self.0[from].yy;
        let count = (to - from) as f64;
        let middle = (from + to - 1) as f64 / 2.0;
        let slope = (xy - middle * y) / (count * (count * count - 1.0) / 12.0).max(1e-9);
        SegmentFit {
            level: y / count,
            slope,
            residual_sum_of_squares: yy - y * y / count - slope * (xy - middle * y),
        }
    }

    fn predict_value(&self, segment: &[usize], x: usize) -> f64 {
        let SegmentFit { level, slope, .. } = self.fit_segment(segment[0], segment[1]);
        level + slope * (x as f64 - (segment[0] + segment[1] - 1) as f64 / 2.0)
    }

    /// Runs PELT, and returns the start of each segment followed by the series length.
    fn find_breakpoints(&self, penalty: f64) -> Vec<usize> {
        let count = self.0.len() - 1;
        let mut best = vec![Segmentation::default(); count + 1];
        let mut candidate_starts = vec![0];
        for end in MIN_SEGMENT_LENGTH..=count {
            candidate_starts
                .extend((end >= 2 * MIN_SEGMENT_LENGTH).then(|| end - MIN_SEGMENT_LENGTH));
            let costs: Vec<f64> = candidate_starts
                .iter()
                .map(|&start| {
                    best[start].cost + self.fit_segment(start, end).residual_sum_of_squares
                })
                .collect();
            best[end] = costs
                .iter()
                .zip(&candidate_starts)
                .map(|(cost, &start)| Segmentation {
                    cost: cost + penalty,
                    last_segment_start: start,
                })
                .min_by(|a, b| a.cost.total_cmp(&b.cost))
                .unwrap_or_default();
            let mut costs = costs.into_iter();
            candidate_starts.retain(|_| {
                costs
                    .next()
                    .is_some_and(|cost| cost <= best[end].cost + penalty)
            });
        }
        let mut breakpoints: Vec<usize> = std::iter::successors(Some(count), |&end| {
            (end > 0).then(|| best[end].last_segment_start)
        })
        .collect();
        breakpoints.reverse();
        breakpoints
    }
}

/// Estimates the standard deviation of the noise from the median absolute deviation of the first
/// differences.
fn estimate_noise(values: &[f64]) -> f64 {
    let iter_differences = || values.windows(2).map(|pair| pair[1] - pair[0]);
    let median_step = compute_median(iter_differences());
    MAD_TO_SIGMA * compute_median(iter_differences().map(|step| (step - median_step).abs()))
        / std::f64::consts::SQRT_2
}

/// Returns `values` with each outlier replaced by its local median. `min_sigma` is a floor on the
/// noise estimate.
fn remove_spikes(values: &[f64], min_sigma: f64) -> Vec<f64> {
    let get_neighbors = |index: usize, radius: usize| {
        &values[index
            .saturating_sub(radius)
            .min(values.len().saturating_sub(2 * radius + 1))..][..values.len().min(2 * radius + 1)]
    };
    let global_sigma = estimate_noise(values);
    let compute_local_median =
        |index: usize| compute_median(get_neighbors(index, MEDIAN_RADIUS).iter().copied());
    // At either end the neighbours are all on one side, so the median is extrapolated along the
    // local trend.
    let predict_value = |index: usize| {
        compute_local_median(index)
            + compute_median(
                get_neighbors(index, TREND_RADIUS)
                    .windows(2)
                    .map(|pair| pair[1] - pair[0]),
            ) * (index as f64
                - index.clamp(MEDIAN_RADIUS, values.len() - 1 - MEDIAN_RADIUS) as f64)
    };
    (0..values.len())
        .map(|index| {
            if (values[index] - predict_value(index)).abs()
                > SPIKE_THRESHOLD
                    * estimate_noise(get_neighbors(index, NOISE_RADIUS))
                        .max(global_sigma)
                        .max(min_sigma)
            {
                predict_value(index)
            } else {
                values[index]
            }
        })
        .collect()
}

/// A seasonally adjusted series and its piecewise linear fit. Indexes refer to `periods`.
struct PiecewiseFit<'a> {
    /// The periods included in the fit.
    periods: &'a [usize],
    raw: &'a [f64],
    seasonality: &'a Seasonality,
    /// The mean, which is subtracted from `values` and `despiked`.
    centre: f64,
    values: Vec<f64>,
    despiked: Vec<f64>,
    sigma: f64,
    regression: SegmentRegression,
    breakpoints: Vec<usize>,
}

impl<'a> PiecewiseFit<'a> {
    fn new(periods: &'a [usize], raw: &'a [f64], seasonality: &'a Seasonality) -> Self {
        let values = Vec::from_iter(
            periods
                .iter()
                .map(|&period| raw[period] / seasonality.get_factor(period)),
        );
        let centre = compute_mean(&values);
        let min_sigma = MIN_RELATIVE_SIGMA * compute_median(values.iter().map(|value| value.abs()));
        let subtract_mean =
            |values: Vec<f64>| Vec::from_iter(values.into_iter().map(|value| value - centre));
        let despiked = subtract_mean(remove_spikes(&values, min_sigma));
        let regression = SegmentRegression::new(&despiked);
        let count = despiked.len() as f64;
        let sigma = estimate_noise(&despiked).max(min_sigma);
        let variance = despiked.iter().map(|value| value * value).sum::<f64>() / count
            - compute_mean(&despiked).powi(2);
        let penalty =
            libm::log(count) * (NOISE_PENALTY * sigma * sigma).max(VARIANCE_PENALTY * variance);
        Self {
            breakpoints: regression.find_breakpoints(penalty + f64::MIN_POSITIVE),
            values: subtract_mean(values),
            periods,
            raw,
            seasonality,
            centre,
            despiked,
            sigma,
            regression,
        }
    }

    /// Converts a centred, seasonally adjusted `value` at `index` back to the metric's units.
    fn restore_level(&self, index: usize, value: f64) -> f64 {
        (self.centre + value) * self.seasonality.get_factor(self.periods[index])
    }

    fn iter_fitted_values(&self) -> impl Iterator<Item = f64> {
        self.breakpoints.windows(2).flat_map(move |segment| {
            (segment[0]..segment[1]).map(move |index| {
                self.restore_level(index, self.regression.predict_value(segment, index))
            })
        })
    }

    fn build_anomaly(
        &self,
        kind: AnomalyKind,
        range: Range<usize>,
        predict_value: impl Fn(usize) -> f64,
    ) -> Anomaly {
        let compute_mean =
            |value: &dyn Fn(usize) -> f64| compute_mean(&Vec::from_iter(range.clone().map(value)));
        Anomaly {
            kind,
            periods: self.periods[range.start]..self.periods[range.end - 1] + 1,
            actual: compute_mean(&|index| self.raw[self.periods[index]]),
            expected: compute_mean(&|index| self.restore_level(index, predict_value(index))),
        }
    }

    fn find_spikes(&self) -> Vec<Anomaly> {
        let outlier_indexes = Vec::from_iter(
            (0..self.values.len()).filter(|&index| self.values[index] != self.despiked[index]),
        );
        let build_spike = |run: &[usize]| {
            let kind = if self.values[run[0]] > self.despiked[run[0]] {
                AnomalyKind::Spike
            } else {
                AnomalyKind::Dip
            };
            self.build_anomaly(kind, run[0]..run[0] + run.len(), |index| {
                self.despiked[index]
            })
        };
        outlier_indexes
            .chunk_by(|a, b| a + 1 == *b)
            .map(build_spike)
            .collect()
    }

    /// Returns the level shifts. A change of slope alone, or a return to the previous level, is not
    /// a shift.
    fn find_level_shifts(&self) -> Vec<Anomaly> {
        let mut shifts = Vec::new();
        let mut previous_level = None;
        for bounds in self.breakpoints.windows(3) {
            let [before, after] = [&bounds[..2], &bounds[1..]]
                .map(|segment| self.regression.predict_value(segment, bounds[1]));
            let step = (after - before).abs();
            let is_new = |level: f64| (after - level).abs() > RETURN_TOLERANCE * step;
            if step > SHIFT_THRESHOLD * self.sigma && previous_level.take().is_none_or(is_new) {
                previous_level = Some(before);
                shifts
                    .push(self.build_anomaly(AnomalyKind::Shift, bounds[1]..bounds[2], |_| before));
            }
        }
        shifts
    }
}

pub fn detect_changes(cube: &Cube, measure: &Measure) -> ChangeDetection {
    let seasonality = Seasonality::from_cube(cube, measure, cube.periods.len());
    let raw = measure.compute_series(cube, &Vec::from_iter(cube.get_leaf_range()));
    let is_last_period_excluded =
        measure.denominator.is_none() && seasonality.is_last_period_partial(cube);
    let active_periods = (0..raw.len() - usize::from(is_last_period_excluded))
        .filter(|&period| seasonality.get_factor(period) > 0.0);
    let (periods, empty_periods): (Vec<usize>, Vec<usize>) =
        active_periods.partition(|&period| seasonality.has_rows(period) && raw[period].is_finite());
    let mut fitted_series = Vec::from_iter(periods.iter().map(|&period| FittedPoint {
        period,
        actual: raw[period],
        expected: raw[period],
    }));
    if periods.len() < 2 * MIN_SEGMENT_LENGTH {
        return ChangeDetection {
            points: Vec::new(),
            anomalies: Vec::new(),
            fitted_series,
            is_last_period_excluded,
        };
    }

    let fit = PiecewiseFit::new(&periods, &raw, &seasonality);
    for (point, fitted) in fitted_series.iter_mut().zip(fit.iter_fitted_values()) {
        point.expected = fitted;
    }
    let mut anomalies = fit.find_spikes();
    let shifts = fit.find_level_shifts();
    // The first periods of a level shift are also detected as spikes, so those are dropped.
    let is_shift_onset = |spike: &Anomaly, shift: &Anomaly| {
        (shift.periods.start..shift.periods.start + MIN_SEGMENT_LENGTH)
            .contains(&spike.periods.start)
            && (spike.actual > spike.expected) == (shift.actual > shift.expected)
    };
    anomalies.retain(|spike| !shifts.iter().any(|shift| is_shift_onset(spike, shift)));
    anomalies.extend(shifts);
    if measure.denominator.is_none() && empty_periods.len() < periods.len() / MIN_PERIODS_PER_GAP {
        let find_next_index = |gap: &usize| periods.partition_point(|period| period < gap);
        anomalies.extend(
            empty_periods
                .chunk_by(|a, b| find_next_index(a) == find_next_index(b))
                .map(|run| Anomaly {
                    kind: AnomalyKind::Gap,
                    periods: run[0]..run[run.len() - 1] + 1,
                    actual: 0.0,
                    expected: fitted_series[find_next_index(&run[0]).min(periods.len() - 1)]
                        .expected,
                }),
        );
    }
    anomalies.sort_by_key(|anomaly| anomaly.periods.start);
    let interior_breakpoints = &fit.breakpoints[1..fit.breakpoints.len() - 1];
    ChangeDetection {
        points: interior_breakpoints
            .iter()
            .map(|&index| periods[index])
            .collect(),
        anomalies,
        fitted_series,
        is_last_period_excluded,
    }
}
