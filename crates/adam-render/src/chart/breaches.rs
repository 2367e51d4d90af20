//! A chart of a forecast's lower bound, the minimum changes and the breaches over time.

use adam_core::time::format_iso;
use jiff::civil::DateTime;
use maud::{Html, html};
use serde::{Deserialize, Serialize, Serializer};

use super::Chart;
use crate::{
    AxisUnits, FigureSize, MAX_CHART_POINTS, TextStyle,
    layout::{LayoutSize, StyledLine},
    plot::{
        braille::{DOTS_PER_CELL, get_dot_mask, to_braille},
        horizontal_axis::{HorizontalAxis, to_epoch_seconds},
        svg::{AreaPoint, LegendEntry, LinePoint, SvgCanvas},
        terminal::{Glyph, PlotFrame},
    },
};

const CHANGE_LABEL: &str = "min change";
const BOUND_LABEL: &str = "1st percentile";
const BREACH_LABEL: &str = "breach";
const CHANGE_GLYPH: Glyph = Glyph::new(TextStyle::Band, '░');
const BREACH_GLYPH: Glyph = Glyph::new(TextStyle::Error, '×');

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BreachChart {
    title: String,
    units: AxisUnits,
    #[serde(rename = "stretches")]
    buckets: Vec<BreachBucket>,
}

/// The forecast lower bound of one period's change, and the actual change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BreachObservation {
    pub date: DateTime,
    pub bound: f64,
    pub change: f64,
}

/// An aggregate of consecutive observations. It is stored as an array of its fields.
#[derive(Clone, Debug, PartialEq, Deserialize)]
struct BreachBucket {
    date: DateTime,
    min_bound: f32,
    min_change: f32,
    /// The changes that are below their bound.
    breaches: Vec<f32>,
}

impl Serialize for BreachBucket {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let date = format_iso(self.date);
        (date, self.min_bound, self.min_change, &self.breaches).serialize(serializer)
    }
}

/// Returns partition `index` of `count` nearly equal, non-empty partitions of `items`.
fn get_partition<T>(items: &[T], index: usize, count: usize) -> &[T] {
    let start = index * items.len() / count;
    &items[start..((index + 1) * items.len() / count).max(start + 1)]
}

impl BreachChart {
    /// `observations` must be in date order and not empty.
    pub fn new(title: &str, units: AxisUnits, observations: &[BreachObservation]) -> Self {
        let count = observations.len().min(MAX_CHART_POINTS);
        let build_bucket = |index: usize| {
            let rows = get_partition(observations, index, count);
            let find_min = |get_value: fn(&BreachObservation) -> f64| {
                rows.iter().map(get_value).fold(f64::MAX, f64::min) as f32
            };
            let breaches = rows.iter().filter(|row| row.change < row.bound);
            BreachBucket {
                date: rows[if index == 0 { 0 } else { rows.len() - 1 }].date,
                min_bound: find_min(|row| row.bound),
                min_change: find_min(|row| row.change),
                breaches: breaches.map(|row| row.change as f32).collect(),
            }
        };
        Self {
            title: title.to_owned(),
            units,
            buckets: (0..count).map(build_bucket).collect(),
        }
    }

    /// Yields the values that the vertical axis must cover.
    fn iter_values(&self) -> impl Iterator<Item = f32> {
        self.buckets
            .iter()
            .flat_map(|bucket| [bucket.min_bound, bucket.min_change.min(0.0), 0.0])
    }

    fn render_cell(&self, frame: &PlotFrame, row: usize, column: usize) -> Glyph {
        let halves =
            [0, 1].map(|side| get_partition(&self.buckets, 2 * column + side, 2 * frame.width));
        let iter_buckets = || halves.into_iter().flatten();
        let get_row = |value: f32| frame.to_dot_height(value) / DOTS_PER_CELL;
        if iter_buckets()
            .flat_map(|bucket| &bucket.breaches)
            .any(|&breach| get_row(breach) == row)
        {
            return BREACH_GLYPH;
        }
        let get_bound_mask = |side: usize| {
            let bounds = halves[side].iter().map(|bucket| bucket.min_bound);
            get_dot_mask(
                row,
                side,
                frame.to_dot_height(bounds.fold(f32::MAX, f32::min)),
            )
        };
        let covers_row =
            |bucket: &BreachBucket| (get_row(bucket.min_change)..=get_row(0.0)).contains(&row);
        match get_bound_mask(0) | get_bound_mask(1) {
            0 if iter_buckets().any(covers_row) => CHANGE_GLYPH,
            0 => Glyph::BLANK,
            bits => Glyph::new(TextStyle::Strong, to_braille(bits)),
        }
    }
}

impl Chart for BreachChart {
    fn render_lines(&self, size: LayoutSize) -> Vec<StyledLine> {
        let legend = [
            CHANGE_GLYPH.with_description(CHANGE_LABEL),
            Glyph::new(TextStyle::Strong, '⠶').with_description(BOUND_LABEL),
            BREACH_GLYPH.with_description(BREACH_LABEL),
        ];
        let frame = PlotFrame::new(self.iter_values(), self.units, size);
        let dates: Vec<DateTime> = self.buckets.iter().map(|bucket| bucket.date).collect();
        frame.render_plot(
            &self.title,
            &legend,
            &frame.format_date_axis(&dates),
            |row, column| self.render_cell(&frame, row, column),
        )
    }

    fn render_html(&self, size: FigureSize) -> Html {
        let iter_buckets = || self.buckets.iter();
        let x_axis = HorizontalAxis::from_dates(iter_buckets().map(|bucket| bucket.date), size);
        let canvas = SvgCanvas::new(size, x_axis, self.iter_values(), self.units);
        let min_changes = iter_buckets().map(|bucket| AreaPoint {
            x: to_epoch_seconds(bucket.date),
            low: bucket.min_change.min(0.0),
            high: 0.0,
        });
        let bound = iter_buckets().map(|bucket| LinePoint {
            x: to_epoch_seconds(bucket.date),
            y: bucket.min_bound,
        });
        canvas.render_figure(
            &self.title,
            [
                LegendEntry::new_area("outer", CHANGE_LABEL),
                LegendEntry::new_line("line mean", BOUND_LABEL),
                LegendEntry::new_area("breach", BREACH_LABEL),
            ],
            html! {
                path.outer d=(canvas.build_area_path(min_changes)) {}
                path.line.mean d=(canvas.build_line_path(bound)) {}
                @for bucket in iter_buckets() {
                    @for &breach in &bucket.breaches {
                        circle.breach cx=(canvas.map_x(to_epoch_seconds(bucket.date))) cy=(canvas.map_y(breach)) r="2.5" {}
                    }
                }
            },
        )
    }

    fn get_title_mut(&mut self) -> Option<&mut String> {
        Some(&mut self.title)
    }
}
