//! A line chart of one or two series against a numeric x axis.

use maud::{Html, html};
use serde::{Deserialize, Serialize};

use super::Chart;
use crate::{
    AxisUnits, FigureSize, TextStyle,
    array_format::serialize_as_array,
    layout::{LayoutSize, StyledLine},
    plot::{
        braille::{get_dot_mask, to_braille},
        horizontal_axis::{HorizontalAxis, Tick},
        svg::{LegendEntry, LinePoint, SvgCanvas},
        terminal::{Glyph, PlotFrame},
    },
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CurveChart {
    pub title: String,
    pub units: AxisUnits,
    /// At least two points, in ascending order of x.
    pub points: Vec<CurvePoint>,
    /// The first is drawn solid and the second dotted.
    pub lines: Vec<CurveSeries>,
    /// The x values of vertical marker lines.
    #[serde(default, rename = "marks")]
    pub markers: Vec<f32>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct CurvePoint {
    pub x: f32,
    pub label: String,
}

serialize_as_array!(CurvePoint { x, label });

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct CurveSeries {
    pub name: String,
    /// One value for each of the chart's points.
    pub values: Vec<f32>,
}

serialize_as_array!(CurveSeries { name, values });

struct LineStyle {
    legend_glyph: Glyph,
    /// The number of dot columns drawn in each cell, of two.
    dot_column_count: usize,
    css_class: &'static str,
}

static LINE_STYLES: [LineStyle; 2] = [
    LineStyle {
        legend_glyph: Glyph::new(TextStyle::Accent, '⠒'),
        dot_column_count: 2,
        css_class: "line mean",
    },
    LineStyle {
        legend_glyph: Glyph::new(TextStyle::Band, '⠂'),
        dot_column_count: 1,
        css_class: "line baseline",
    },
];

impl CurveChart {
    /// Yields the values that the vertical axis must cover.
    fn iter_values(&self) -> impl Iterator<Item = f32> {
        self.lines
            .iter()
            .flat_map(|line| &line.values)
            .copied()
            .chain([0.0])
    }

    fn has_legend(&self) -> bool {
        self.lines.len() > 1
    }
}

/// Interpolates `values` linearly at `position`. `knots` holds the position of each value.
fn interpolate_value(knots: &[f32], values: &[f32], position: f32) -> f32 {
    let next = knots
        .partition_point(|&knot| knot < position)
        .clamp(1, knots.len() - 1);
    let fraction = ((position - knots[next - 1]) / (knots[next] - knots[next - 1])).clamp(0.0, 1.0);
    values[next - 1] + fraction * (values[next] - values[next - 1])
}

impl Chart for CurveChart {
    fn render_lines(&self, size: LayoutSize) -> Vec<StyledLine> {
        let frame = PlotFrame::new(self.iter_values(), self.units, size);
        let first = &self.points[0];
        let last = &self.points[self.points.len() - 1];
        let normalize_x = |x: f32| (x - first.x) / (last.x - first.x);
        let knots: Vec<f32> = self
            .points
            .iter()
            .map(|point| normalize_x(point.x))
            .collect();
        let marker_columns: Vec<usize> = self
            .markers
            .iter()
            .map(|&x| (normalize_x(x) * (frame.width - 1) as f32).round() as usize)
            .collect();
        let get_height = |line: &CurveSeries, dot_column: usize| {
            let position = dot_column as f32 / (2 * frame.width - 1) as f32;
            frame.to_dot_height(interpolate_value(&knots, &line.values, position))
        };
        let iter_lines = || self.lines.iter().zip(&LINE_STYLES);
        let render_cell = |row: usize, column: usize| {
            let line_glyph = iter_lines().find_map(|(line, style)| {
                let bits = (0..style.dot_column_count).fold(0, |bits, side| {
                    bits | get_dot_mask(row, side, get_height(line, 2 * column + side))
                });
                (bits != 0).then(|| Glyph::new(style.legend_glyph.style, to_braille(bits)))
            });
            line_glyph.unwrap_or_else(|| {
                let symbol = if marker_columns.contains(&column) {
                    '┊'
                } else {
                    ' '
                };
                Glyph::new(TextStyle::Warning, symbol)
            })
        };
        let legend: Vec<_> = iter_lines()
            .filter(|_| self.has_legend())
            .map(|(line, style)| style.legend_glyph.with_description(&line.name))
            .collect();
        let x_axis = frame.format_endpoint_axis(&first.label, &last.label);
        frame.render_plot(&self.title, &legend, &x_axis, render_cell)
    }

    fn render_html(&self, size: FigureSize) -> Html {
        let ticks = self.points.iter().map(|point| Tick {
            position: point.x.into(),
            label: point.label.clone(),
        });
        let x_axis = HorizontalAxis::from_ticks(ticks.collect());
        let canvas = SvgCanvas::new(size, x_axis, self.iter_values(), self.units);
        let iter_lines = || self.lines.iter().zip(&LINE_STYLES);
        let legend = iter_lines()
            .filter(|_| self.has_legend())
            .map(|(line, style)| LegendEntry::new_line(style.css_class, &line.name));
        let build_path = |line: &CurveSeries| {
            let points = self.points.iter().zip(&line.values);
            canvas.build_line_path(points.map(|(point, &y)| LinePoint {
                x: point.x.into(),
                y,
            }))
        };
        canvas.render_figure(
            &self.title,
            legend,
            html! {
                @for &x in &self.markers { (canvas.render_vertical_line(x.into())) }
                @for (line, style) in iter_lines() { path class=(style.css_class) d=(build_path(line)) {} }
            },
        )
    }

    fn get_title_mut(&mut self) -> Option<&mut String> {
        Some(&mut self.title)
    }
}
