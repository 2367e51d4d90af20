//! A fan chart: the mean over time, with 50% and 90% bands.

use adam_core::time::format_iso;
use adam_simulation::{risk::PercentileBand, wsm::BandSeries};
use jiff::civil::DateTime;
use maud::{Html, html};
use serde::{Deserialize, Serialize, Serializer};

use super::Chart;
use crate::{
    AxisUnits, FigureSize, MAX_CHART_POINTS, TextStyle,
    array_format::serialize_as_array,
    layout::{LayoutSize, StyledLine},
    plot::{
        braille::{DOTS_PER_CELL, get_dot_mask, to_braille},
        horizontal_axis::{HorizontalAxis, to_epoch_seconds},
        svg::{AreaPoint, LegendEntry, LinePoint, SvgCanvas},
        terminal::{Glyph, PlotFrame},
    },
    truncation::{MAX_NAME_CHARS, truncate_text},
};

const MEAN_LABEL: &str = "mean";
const INNER_BAND_LABEL: &str = "50%";
const OUTER_BAND_LABEL: &str = "90% of paths";
const BASELINE_LABEL: &str = "baseline";
const INNER_BAND_GLYPH: Glyph = Glyph::new(TextStyle::Band, '▒');
const OUTER_BAND_GLYPH: Glyph = Glyph::new(TextStyle::Band, '░');

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FanChart {
    title: String,
    units: AxisUnits,
    points: Vec<FanPoint>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    events: Vec<EventMarker>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct EventMarker {
    pub date: DateTime,
    pub name: String,
}

serialize_as_array!(EventMarker { date, name });

/// The levels at one date, stored as `[date, [p5, p25, p75, p95, mean, baseline]]`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
struct FanPoint {
    date: DateTime,
    levels: FanLevels<f32>,
}

impl Serialize for FanPoint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (format_iso(self.date), self.levels.to_array()).serialize(serializer)
    }
}

/// The value or dot height of each series at one date.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
struct FanLevels<T> {
    p5: T,
    p25: T,
    p75: T,
    p95: T,
    mean: T,
    baseline: T,
}

impl<T: Copy> FanLevels<T> {
    fn from_array([p5, p25, p75, p95, mean, baseline]: [T; 6]) -> Self {
        Self {
            p5,
            p25,
            p75,
            p95,
            mean,
            baseline,
        }
    }

    fn to_array(self) -> [T; 6] {
        [
            self.p5,
            self.p25,
            self.p75,
            self.p95,
            self.mean,
            self.baseline,
        ]
    }
}

impl FanChart {
    /// Charts `factor` times `series`.
    pub fn new(
        title: impl Into<String>,
        units: AxisUnits,
        dates: &[DateTime],
        series: &BandSeries,
        factor: f64,
    ) -> Self {
        let scale_value = |value: f64| (factor * value) as f32;
        let points = dates.iter().zip(&series.bands).zip(&series.baseline).map(
            |((&date, band), &baseline)| {
                // A negative factor reverses the order of the percentiles.
                let mut percentiles = [band.p5, band.p25, band.p75, band.p95].map(scale_value);
                percentiles.sort_by(f32::total_cmp);
                let [p5, p25, p75, p95] = percentiles;
                let levels = FanLevels {
                    p5,
                    p25,
                    p75,
                    p95,
                    mean: scale_value(band.mean),
                    baseline: scale_value(baseline),
                };
                FanPoint { date, levels }
            },
        );
        Self {
            title: title.into(),
            units,
            points: downsample_points(points.collect(), MAX_CHART_POINTS),
            events: Vec::new(),
        }
    }

    /// Charts the mean of `series` minus its baseline, in percent if `units` is `Change`.
    pub fn from_baseline_difference(
        title: String,
        units: AxisUnits,
        dates: &[DateTime],
        series: &BandSeries,
    ) -> Self {
        let compute_difference = |(band, &baseline): (&PercentileBand, &f64)| {
            if units == AxisUnits::Change {
                100.0 * (band.mean / baseline - 1.0)
            } else {
                band.mean - baseline
            }
        };
        let bands = series
            .bands
            .iter()
            .zip(&series.baseline)
            .map(|pair| PercentileBand::from_array([compute_difference(pair); 7]))
            .collect();
        Self::new(
            title,
            units,
            dates,
            &BandSeries {
                bands,
                baseline: vec![0.0; dates.len()],
            },
            1.0,
        )
    }

    /// Adds `events`, which must be in time order. Only the HTML renderer shows them.
    #[must_use]
    pub fn with_events(self, events: Vec<EventMarker>) -> Self {
        Self { events, ..self }
    }

    fn has_bands(&self) -> bool {
        self.points
            .iter()
            .any(|point| point.levels.p5 != point.levels.p95)
    }

    fn build_svg_legend(&self, size: FigureSize) -> Vec<LegendEntry<'_>> {
        let mut legend = vec![LegendEntry::new_line("line mean", MEAN_LABEL)];
        // Half-width charts share one legend, so it must describe the bands of any of them.
        if self.has_bands() || size == FigureSize::Half {
            legend.push(LegendEntry::new_area("inner", INNER_BAND_LABEL));
            legend.push(LegendEntry::new_area("outer", OUTER_BAND_LABEL));
        }
        legend.push(LegendEntry::new_line("line baseline", BASELINE_LABEL));
        legend.extend(
            (1..)
                .zip(&self.events)
                .map(|(number, event)| LegendEntry::new_marker(number, &event.name)),
        );
        legend
    }
}

impl Chart for FanChart {
    fn render_lines(&self, size: LayoutSize) -> Vec<StyledLine> {
        let mut legend = vec![Glyph::new(TextStyle::Strong, '⠶').with_description(MEAN_LABEL)];
        if self.has_bands() {
            legend.push(INNER_BAND_GLYPH.with_description(INNER_BAND_LABEL));
            legend.push(OUTER_BAND_GLYPH.with_description(OUTER_BAND_LABEL));
        }
        legend.push(Glyph::new(TextStyle::Plain, '⠂').with_description(BASELINE_LABEL));
        let frame = PlotFrame::new(iter_values(&self.points), self.units, size);
        let heights: Vec<FanLevels<usize>> = resample_points(&self.points, 2 * frame.width)
            .iter()
            .map(|point| {
                point
                    .levels
                    .to_array()
                    .map(|value| frame.to_dot_height(value))
            })
            .map(FanLevels::from_array)
            .collect();
        let dates: Vec<DateTime> = self.points.iter().map(|point| point.date).collect();
        frame.render_plot(
            &self.title,
            &legend,
            &frame.format_date_axis(&dates),
            |row, column| render_cell(row, column, &heights),
        )
    }

    fn render_html(&self, size: FigureSize) -> Html {
        let points = match size {
            FigureSize::Wide => self.points.clone(),
            FigureSize::Half => downsample_points(self.points.clone(), MAX_CHART_POINTS / 2),
        };
        let x_axis = HorizontalAxis::from_dates(points.iter().map(|point| point.date), size);
        let canvas = SvgCanvas::new(size, x_axis, iter_values(&points), self.units);
        type GetLevel = fn(FanLevels<f32>) -> f32;
        let build_line = |get_y: GetLevel| {
            canvas.build_line_path(points.iter().map(|point| LinePoint {
                x: to_epoch_seconds(point.date),
                y: get_y(point.levels),
            }))
        };
        let build_band = |get_low: GetLevel, get_high: GetLevel| {
            canvas.build_area_path(points.iter().map(|point| AreaPoint {
                x: to_epoch_seconds(point.date),
                low: get_low(point.levels),
                high: get_high(point.levels),
            }))
        };
        canvas.render_figure(
            &self.title,
            self.build_svg_legend(size),
            html! {
                path.outer d=(build_band(|levels| levels.p5, |levels| levels.p95)) {}
                path.inner d=(build_band(|levels| levels.p25, |levels| levels.p75)) {}
                (canvas.render_markers(self.events.iter().map(|event| to_epoch_seconds(event.date))))
                path.line.baseline d=(build_line(|levels| levels.baseline)) {}
                path.line.mean d=(build_line(|levels| levels.mean)) {}
            },
        )
    }

    fn get_title_mut(&mut self) -> Option<&mut String> {
        Some(&mut self.title)
    }

    fn supports_half_width(&self) -> bool {
        true
    }

    fn truncate_labels(&mut self) {
        truncate_text(&mut self.title, MAX_NAME_CHARS);
    }
}

fn iter_values(points: &[FanPoint]) -> impl Iterator<Item = f32> {
    points.iter().flat_map(|point| point.levels.to_array())
}

/// Renders one cell. `heights` holds the dot height of every series in every dot column.
fn render_cell(row: usize, column: usize, heights: &[FanLevels<usize>]) -> Glyph {
    let get_mask = |side: usize, height: usize| get_dot_mask(row, side, height);
    let get_line_mask = |side: usize| {
        let current = heights[2 * column + side].mean;
        let previous = heights[(2 * column + side).saturating_sub(1)].mean;
        (current.min(previous)..=current.max(previous))
            .fold(0, |bits, height| bits | get_mask(side, height))
    };

    let FanLevels {
        p5,
        p25,
        p75,
        p95,
        baseline,
        ..
    } = heights[2 * column + 1];
    let covers =
        |low: usize, high: usize| low <= DOTS_PER_CELL * row + 1 && DOTS_PER_CELL * row + 2 <= high;
    match get_line_mask(0) | get_line_mask(1) {
        0 if baseline / DOTS_PER_CELL == row && column.is_multiple_of(2) => {
            Glyph::new(TextStyle::Plain, to_braille(get_mask(0, baseline)))
        }
        0 if covers(p25, p75) => INNER_BAND_GLYPH,
        0 if covers(p5, p95) => OUTER_BAND_GLYPH,
        0 => Glyph::BLANK,
        bits => Glyph::new(TextStyle::Strong, to_braille(bits)),
    }
}

fn downsample_points(points: Vec<FanPoint>, max_points: usize) -> Vec<FanPoint> {
    if points.len() > max_points {
        resample_points(&points, max_points)
    } else {
        points
    }
}

/// Resamples to `count` points, including both ends. Downsampling keeps the point furthest from the
/// baseline in each bucket, which preserves spikes; upsampling interpolates.
fn resample_points(points: &[FanPoint], count: usize) -> Vec<FanPoint> {
    /// Keeps a position that should be an integer from truncating to the one before.
    const POSITION_EPSILON: f64 = 1e-9;
    let stride = (points.len() - 1) as f64 / (count - 1) as f64;
    let compute_difference = |point: &&FanPoint| (point.levels.mean - point.levels.baseline).abs();
    let select_point = |index: usize| {
        let position = index as f64 * stride;
        if stride <= 1.0 || index == 0 || index == count - 1 {
            let previous = ((position + POSITION_EPSILON) as usize).min(points.len() - 1);
            let from = points[previous].levels.to_array();
            let to = points[(previous + 1).min(points.len() - 1)]
                .levels
                .to_array();
            let fraction = (position - previous as f64) as f32;
            let levels = std::array::from_fn(|i| from[i] + (to[i] - from[i]) * fraction);
            return FanPoint {
                date: points[previous].date,
                levels: FanLevels::from_array(levels),
            };
        }
        let end = if index == count - 2 {
            points.len() - 1
        } else {
            position as usize + 1
        };
        let bucket = &points[(position - stride) as usize + 1..end];
        *bucket
            .iter()
            .max_by(|a, b| compute_difference(a).total_cmp(&compute_difference(b)))
            .unwrap_or(&points[position as usize])
    };
    (0..count).map(select_point).collect()
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn build_fan_chart(means: &[f32]) -> FanChart {
        let start = jiff::civil::date(2026, 1, 1).at(0, 0, 0, 0);
        let dates = start.series(jiff::Span::new().days(1));
        let build_point = |(date, &mean)| FanPoint {
            date,
            levels: FanLevels::from_array([
                mean - 2.0,
                mean - 1.0,
                mean + 1.0,
                mean + 2.0,
                mean,
                0.0,
            ]),
        };
        FanChart {
            title: "Loss".into(),
            units: AxisUnits::Change,
            points: dates.zip(means).map(build_point).collect(),
            events: Vec::new(),
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn preserves_single_step_spike_when_resampling(length in 3_usize..500, at in any::<prop::sample::Index>(), count in 3_usize..150) {
            let mut means = vec![0.0; length];
            means[at.index(length)] = -30.0;
            prop_assume!(count <= length);
            prop_assert!(resample_points(&build_fan_chart(&means).points, count).iter().any(|point| point.levels.mean == -30.0));
        }

        #[test]
        fn fits_within_layout_size(means in prop::collection::vec(-1e4_f32..1e4, 2..40), width in 50_usize..200, chart_height in 3_usize..30) {
            let lines = build_fan_chart(&means).render_lines(LayoutSize { width, chart_height });
            prop_assert!(lines.len() <= chart_height + 3);
            prop_assert!(lines.iter().all(|line| line.to_plain_text().chars().count() <= width));
        }
    }
}
