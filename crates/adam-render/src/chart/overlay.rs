//! A chart of several time series, each drawn with its own letter.

use jiff::civil::DateTime;
use maud::{Html, html};
use serde::{Deserialize, Serialize};

use super::Chart;
use crate::{
    AxisUnits, FigureSize, MAX_CHART_POINTS, TextStyle,
    array_format::serialize_as_array,
    layout::{LayoutSize, StyledLine},
    plot::{
        braille::DOTS_PER_CELL,
        horizontal_axis::{HorizontalAxis, to_epoch_seconds},
        svg::{LegendEntry, LinePoint, SvgCanvas},
        terminal::{Glyph, PlotFrame},
    },
};

const SERIES_STYLES: [TextStyle; 4] = [
    TextStyle::Strong,
    TextStyle::Accent,
    TextStyle::Band,
    TextStyle::Warning,
];
/// The number of `series` classes in the page's style sheet.
const SERIES_CLASS_COUNT: usize = 8;
const OVERLAP_GLYPH: Glyph = Glyph::new(TextStyle::Dim, '•');

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OverlayChart {
    title: String,
    units: AxisUnits,
    dates: Vec<DateTime>,
    lines: Vec<ResampledSeries>,
}

/// One input of an [`OverlayChart`].
#[derive(Clone, Debug, PartialEq)]
pub struct OverlaySeries {
    pub letter: char,
    /// At least one point, in date order.
    pub points: Vec<OverlayPoint>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OverlayPoint {
    pub date: DateTime,
    pub value: f64,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
struct ResampledSeries {
    letter: char,
    /// The value at each of the chart's dates, or `None` outside the range of the series.
    values: Vec<Option<f32>>,
}

serialize_as_array!(ResampledSeries { letter, values });

fn find_max_magnitude(values: impl Iterator<Item = f32>) -> Option<f32> {
    values.max_by(|a, b| a.abs().total_cmp(&b.abs()))
}

impl OverlaySeries {
    /// Returns the value of largest magnitude since the date before `dates[index]`, which preserves
    /// spikes. Interpolates linearly if that interval has no points.
    fn sample_value(&self, dates: &[DateTime], index: usize) -> Option<f32> {
        let points = &self.points;
        let count_points_until =
            |date: DateTime| points.partition_point(|point| point.date <= date);
        let start = count_points_until(dates[index.saturating_sub(1)]);
        let end = count_points_until(dates[index]);
        let last = end.checked_sub(1)?;
        if start == end
            && let Some([before, after]) = points.get(last..=end)
        {
            let fraction = before
                .date
                .duration_until(dates[index])
                .div_duration_f64(before.date.duration_until(after.date));
            return Some((before.value + fraction * (after.value - before.value)) as f32);
        }
        find_max_magnitude(
            points[start.min(last)..end]
                .iter()
                .map(|point| point.value as f32),
        )
        .filter(|_| start < points.len() || index == 0)
    }
}

impl OverlayChart {
    /// Resamples `series` to a common date grid.
    pub fn new(title: &str, units: AxisUnits, series: &[OverlaySeries]) -> Self {
        let iter_dates = || {
            series
                .iter()
                .flat_map(|series| &series.points)
                .map(|point| point.date)
        };
        let first = iter_dates().min().unwrap_or_default();
        let last = iter_dates().max().unwrap_or_default();
        let get_date = |index: usize| {
            let fraction = index as f64 / (MAX_CHART_POINTS - 1) as f64;
            first.saturating_add(first.duration_until(last).mul_f64(fraction))
        };
        let dates: Vec<DateTime> = (0..MAX_CHART_POINTS).map(get_date).collect();
        let lines = series.iter().map(|series| ResampledSeries {
            letter: series.letter,
            values: (0..dates.len())
                .map(|index| series.sample_value(&dates, index))
                .collect(),
        });
        Self {
            title: title.to_owned(),
            units,
            lines: lines.collect(),
            dates,
        }
    }

    fn iter_values(&self) -> impl Iterator<Item = f32> {
        self.lines
            .iter()
            .flat_map(|line| &line.values)
            .flatten()
            .copied()
    }
}

impl Chart for OverlayChart {
    fn render_lines(&self, size: LayoutSize) -> Vec<StyledLine> {
        let frame = PlotFrame::new(self.iter_values(), self.units, size);
        let get_row = |values: &[Option<f32>], column: usize| {
            let start = column * values.len() / frame.width;
            let end = ((column + 1) * values.len() / frame.width).max(start + 1);
            let value = find_max_magnitude(values[start..end].iter().flatten().copied())?;
            Some(frame.to_dot_height(value) / DOTS_PER_CELL)
        };
        let render_cell = |row: usize, column: usize| {
            let mut glyphs = self
                .lines
                .iter()
                .zip(SERIES_STYLES.into_iter().cycle())
                .filter(|(line, _)| get_row(&line.values, column) == Some(row))
                .map(|(line, style)| Glyph::new(style, line.letter));
            match (glyphs.next(), glyphs.next()) {
                (Some(glyph), None) => glyph,
                (Some(_), Some(_)) => OVERLAP_GLYPH,
                _ => Glyph::BLANK,
            }
        };
        frame.render_plot(
            &self.title,
            &[OVERLAP_GLYPH.with_description("more than one")],
            &frame.format_date_axis(&self.dates),
            render_cell,
        )
    }

    fn render_html(&self, size: FigureSize) -> Html {
        let x_axis = HorizontalAxis::from_dates(self.dates.iter().copied(), size);
        let canvas = SvgCanvas::new(size, x_axis, self.iter_values(), self.units);
        let classes: Vec<String> = (0..self.lines.len())
            .map(|index| format!("line series{}", index % SERIES_CLASS_COUNT))
            .collect();
        let letters: Vec<String> = self
            .lines
            .iter()
            .map(|line| line.letter.to_string())
            .collect();
        let build_path = |line: &ResampledSeries| {
            let points = self.dates.iter().zip(&line.values);
            canvas.build_line_path(points.filter_map(|(&date, &value)| {
                Some(LinePoint {
                    x: to_epoch_seconds(date),
                    y: value?,
                })
            }))
        };
        canvas.render_figure(
            &self.title,
            classes
                .iter()
                .zip(&letters)
                .map(|(class, letter)| LegendEntry::new_line(class, letter)),
            html! {
                @for (line, class) in self.lines.iter().zip(&classes) {
                    path class=(class) d=(build_path(line)) {}
                }
            },
        )
    }

    fn get_title_mut(&mut self) -> Option<&mut String> {
        Some(&mut self.title)
    }
}
