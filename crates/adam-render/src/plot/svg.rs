//! The axes, caption and legend of an SVG plot. The page's style sheet colours each class.

use maud::{Html, html};
use unicode_width::UnicodeWidthStr;

use super::{
    AxisUnits, Extent,
    horizontal_axis::{HorizontalAxis, Tick, compute_tick_step},
};
use crate::layout::{escape_control_chars, truncate_to_width};

/// The plot margins and the approximate width of a digit, in SVG user units.
const MARGIN_TOP: f64 = 22.0;
const MARGIN_BOTTOM: f64 = 24.0;
const MARGIN_RIGHT: f64 = 10.0;
const DIGIT_WIDTH: f64 = 6.6;

/// The size of an HTML figure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FigureSize {
    Wide,
    /// Half width, for two figures side by side.
    Half,
}

impl FigureSize {
    fn get_width(self) -> f64 {
        match self {
            Self::Wide => 700.0,
            Self::Half => 340.0,
        }
    }

    fn get_height(self) -> f64 {
        match self {
            Self::Wide => 250.0,
            Self::Half => 170.0,
        }
    }

    pub(super) fn get_max_ticks(self) -> usize {
        match self {
            Self::Wide => 8,
            Self::Half => 4,
        }
    }
}

/// A sample of one series, band or marker, and its description.
pub struct LegendEntry<'a> {
    swatch: Swatch<'a>,
    description: &'a str,
}

enum Swatch<'a> {
    Line { class: &'a str },
    Area { class: &'a str },
    Marker { number: usize },
}

/// A vertex of a line, in data coordinates.
pub struct LinePoint {
    pub x: f64,
    pub y: f32,
}

/// The vertical extent of an area at `x`, in data coordinates.
pub struct AreaPoint {
    pub x: f64,
    pub low: f32,
    pub high: f32,
}

/// A tick of the horizontal axis, in SVG user units.
struct PositionedTick<'a> {
    x: f64,
    /// The centre of the label, which is shifted to stay inside the figure.
    label_x: f64,
    label: &'a str,
}

pub struct SvgCanvas {
    width: f64,
    height: f64,
    margin_left: f64,
    x_axis: HorizontalAxis,
    y_bounds: Extent,
    gridlines: Vec<Tick>,
}

/// Rounds to 0.1 user units, which is below print resolution.
fn round_coordinate(coordinate: f64) -> f64 {
    (10.0 * coordinate).round() / 10.0
}

impl SvgCanvas {
    pub fn new(
        size: FigureSize,
        x_axis: HorizontalAxis,
        values: impl Iterator<Item = f32>,
        units: AxisUnits,
    ) -> Self {
        const MAX_GRID_INTERVALS: usize = 6;
        const LABEL_PADDING: f64 = 15.0;
        let extent = Extent::from_values(values.map(f64::from)).widen_if_degenerate();
        let step = compute_tick_step(
            extent.get_length(),
            size.get_max_ticks().min(MAX_GRID_INTERVALS),
        );
        let lowest = (extent.low / step).floor() as i64;
        let highest = (extent.high / step).ceil() as i64;
        let gridlines: Vec<Tick> = (lowest..=highest)
            .map(|multiple| multiple as f64 * step)
            .map(|position| Tick {
                position,
                label: units.format_tick(position, step),
            })
            .collect();
        let max_label_length = gridlines
            .iter()
            .map(|gridline| gridline.label.len())
            .max()
            .unwrap_or(0);
        Self {
            width: size.get_width(),
            height: size.get_height(),
            margin_left: round_coordinate(LABEL_PADDING + DIGIT_WIDTH * max_label_length as f64),
            x_axis,
            y_bounds: Extent {
                low: lowest as f64 * step,
                high: highest as f64 * step,
            },
            gridlines,
        }
    }

    pub fn map_x(&self, position: f64) -> f64 {
        let bounds = self.x_axis.bounds;
        let fraction = (position - bounds.low) / bounds.get_length().max(f64::MIN_POSITIVE);
        round_coordinate(
            self.margin_left
                + fraction.clamp(0.0, 1.0) * (self.width - MARGIN_RIGHT - self.margin_left),
        )
    }

    pub fn map_y(&self, value: impl Into<f64>) -> f64 {
        let fraction = (self.y_bounds.high - value.into()) / self.y_bounds.get_length();
        round_coordinate(MARGIN_TOP + fraction * (self.height - MARGIN_TOP - MARGIN_BOTTOM))
    }

    /// Returns the SVG path data of a polyline through `points`.
    pub fn build_line_path(&self, points: impl Iterator<Item = LinePoint>) -> String {
        let coordinates: Vec<String> = points
            .filter(|point| point.y.is_finite())
            .map(|point| format!("{},{}", self.map_x(point.x), self.map_y(point.y)))
            .collect();
        format!("M{}", coordinates.join(" "))
    }

    /// Returns the SVG path data of the area between the low and high values of `points`.
    pub fn build_area_path(
        &self,
        points: impl DoubleEndedIterator<Item = AreaPoint> + Clone,
    ) -> String {
        let lower_edge = points.clone().map(|point| LinePoint {
            x: point.x,
            y: point.low,
        });
        let upper_edge = points.rev().map(|point| LinePoint {
            x: point.x,
            y: point.high,
        });
        self.build_line_path(lower_edge.chain(upper_edge)) + "Z"
    }

    pub fn render_vertical_line(&self, position: f64) -> Html {
        html! { path.upright d=(format!("M{},{MARGIN_TOP}V{}", self.map_x(position), self.height - MARGIN_BOTTOM)) {} }
    }

    /// Renders vertical markers numbered from 1, left to right. Labels are shifted to avoid
    /// overlap.
    pub fn render_markers(&self, positions: impl Iterator<Item = f64>) -> Html {
        const MARKER_SPACING: f64 = 16.0;
        let positions: Vec<f64> = positions.collect();
        let mut label_positions: Vec<f64> = Vec::new();
        for (index, &position) in positions.iter().enumerate() {
            let max_x =
                self.width - MARGIN_RIGHT - MARKER_SPACING * (positions.len() - 1 - index) as f64;
            let min_x = label_positions
                .last()
                .map_or(0.0, |previous| previous + MARKER_SPACING);
            label_positions.push(round_coordinate(self.map_x(position).max(min_x).min(max_x)));
        }
        html! {
            @for (index, (&position, label_x)) in positions.iter().zip(label_positions).enumerate() {
                (self.render_vertical_line(position))
                path.pole d=(format!("M{},{MARGIN_TOP}L{label_x},14", self.map_x(position))) {}
                circle.flag cx=(label_x) cy="8" r="7" {}
                text.flag x=(label_x) y="11.5" { (index + 1) }
            }
        }
    }

    /// Positions the ticks, omitting any whose label would overlap the previous one.
    fn position_ticks(&self) -> Vec<PositionedTick<'_>> {
        let mut ticks = Vec::new();
        let mut next_free_x = 0.0;
        for Tick { position, label } in &self.x_axis.ticks {
            let half_width = 0.5 * DIGIT_WIDTH * label.width() as f64;
            let label_x = round_coordinate(
                self.map_x(*position)
                    .max(half_width)
                    .min(self.width - half_width),
            );
            if label_x - half_width >= next_free_x - 1.0 {
                ticks.push(PositionedTick {
                    x: self.map_x(*position),
                    label_x,
                    label,
                });
                next_free_x = label_x + half_width + 2.0 * DIGIT_WIDTH;
            }
        }
        ticks
    }

    pub fn render_figure<'a>(
        &self,
        title: &str,
        legend: impl IntoIterator<Item = LegendEntry<'a>>,
        plot: Html,
    ) -> Html {
        let title = escape_control_chars(title);
        let axis_y = self.height - MARGIN_BOTTOM;
        html! {
            figure {
                figcaption { (title) }
                svg.plot viewBox=(format!("0 0 {} {}", self.width, self.height)) role="img" aria-label=(title) {
                    @for Tick { position: value, label } in &self.gridlines {
                        path.rule.zero[*value == 0.0] d=(format!("M{},{}H{}", self.margin_left, self.map_y(*value), self.width - MARGIN_RIGHT)) {}
                        text.level x=(round_coordinate(self.margin_left - 6.0)) y=(self.map_y(*value)) dy="4" { (label) }
                    }
                    @for PositionedTick { x, label_x, label } in self.position_ticks() {
                        path.pole d=(format!("M{x},{axis_y}v4")) {}
                        text x=(label_x) y=(axis_y + 17.0) { (label) }
                    }
                    (plot)
                }
                ul.legend { @for entry in legend { li { (entry.render_html()) } } }
            }
        }
    }
}

impl<'a> LegendEntry<'a> {
    pub fn new_line(class: &'a str, description: &'a str) -> Self {
        Self {
            swatch: Swatch::Line { class },
            description,
        }
    }

    pub fn new_area(class: &'a str, description: &'a str) -> Self {
        Self {
            swatch: Swatch::Area { class },
            description,
        }
    }

    pub fn new_marker(number: usize, description: &'a str) -> Self {
        Self {
            swatch: Swatch::Marker { number },
            description,
        }
    }

    fn render_html(&self) -> Html {
        const MAX_DESCRIPTION_WIDTH: usize = 48;
        html! {
            svg viewBox="0 0 22 14" aria-hidden="true" {
                @match self.swatch {
                    Swatch::Line { class } => { path class=(class) d="M0,7H22" {} }
                    Swatch::Area { class } => { path class=(class) d="M4,2H22V12H4Z" {} }
                    Swatch::Marker { number } => {
                        circle.flag cx="15" cy="7" r="7" {}
                        text.flag x="15" y="10.5" { (number) }
                    }
                }
            }
            (truncate_to_width(self.description, MAX_DESCRIPTION_WIDTH))
        }
    }
}
