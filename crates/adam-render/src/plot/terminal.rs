//! The axes, caption and legend of a plot on a character-cell display.

use jiff::civil::DateTime;

use super::{AxisUnits, Extent, MAX_CHART_POINTS, MIN_RELATIVE_RANGE, braille::DOTS_PER_CELL};
use crate::{
    TextStyle,
    layout::{LayoutSize, StyledLine, build_padding, render_paragraph, truncate_to_width},
};

/// The minimum height of a plot. Every row of a plot this short is labelled.
const MIN_ROWS: usize = 3;

/// One styled character of a plot.
#[derive(Clone, Copy)]
pub struct Glyph {
    pub style: TextStyle,
    pub symbol: char,
}

impl Glyph {
    pub const BLANK: Self = Self::new(TextStyle::Plain, ' ');

    pub const fn new(style: TextStyle, symbol: char) -> Self {
        Self { style, symbol }
    }

    pub const fn with_description(self, description: &str) -> GlyphLegend<'_> {
        GlyphLegend {
            glyph: self,
            description,
        }
    }
}

/// The legend entry of one glyph.
pub struct GlyphLegend<'a> {
    pub glyph: Glyph,
    pub description: &'a str,
}

/// The caption and axes around a terminal plot.
pub struct PlotFrame {
    axis: ValueAxis,
    labels: Vec<String>,
    margin: usize,
    total_width: usize,
    /// The width of the plot area, in cells.
    pub width: usize,
}

impl PlotFrame {
    pub fn new(values: impl Iterator<Item = f32>, units: AxisUnits, size: LayoutSize) -> Self {
        let axis = ValueAxis::from_values(values.map(f64::from), size.chart_height.max(MIN_ROWS));
        let labels: Vec<String> = (0..axis.rows)
            .map(|row| axis.format_row_label(row, units))
            .collect();
        let margin = labels.iter().map(String::len).max().unwrap_or(0);
        let width = size
            .width
            .min(MAX_CHART_POINTS / 2)
            .saturating_sub(margin + 2)
            .max(2);
        Self {
            axis,
            labels,
            margin,
            total_width: size.width,
            width,
        }
    }

    pub fn to_dot_height(&self, value: f32) -> usize {
        self.axis.to_dot_height(value)
    }

    pub fn format_date_axis(&self, dates: &[DateTime]) -> String {
        format_time_axis(dates, self.width + 1)
    }

    /// Formats a horizontal axis with a label at each end.
    pub fn format_endpoint_axis(&self, first: &str, last: &str) -> String {
        let ends = [format!("└ {first}"), format!("{last} ┘")]
            .map(|end| truncate_to_width(&end, self.width));
        ends.join(&build_padding(&ends.concat(), self.width + 1))
    }

    /// Renders the plot above `x_axis`. `render_cell` receives a row, counted from the bottom, and
    /// a column.
    pub fn render_plot(
        &self,
        title: &str,
        legend: &[GlyphLegend],
        x_axis: &str,
        render_cell: impl Fn(usize, usize) -> Glyph,
    ) -> Vec<StyledLine> {
        let mut lines = render_caption(title, legend, self.total_width);
        for (row, label) in self.labels.iter().enumerate().rev() {
            let tick = if label.is_empty() { '│' } else { '┤' };
            let mut line = StyledLine::from_text(
                TextStyle::Dim,
                format!("{}{label} {tick}", build_padding(label, self.margin)),
            );
            for Glyph { style, symbol } in (0..self.width).map(|column| render_cell(row, column)) {
                line.push(style, symbol.encode_utf8(&mut [0; 4]));
            }
            lines.push(line);
        }
        lines.push(StyledLine::from_text(
            TextStyle::Dim,
            " ".repeat(self.margin + 1) + x_axis,
        ));
        lines
    }
}

fn render_caption(title: &str, legend: &[GlyphLegend], width: usize) -> Vec<StyledLine> {
    let mut lines = render_paragraph(TextStyle::Strong, None, title, width);
    let legend_width: usize = legend
        .iter()
        .map(|entry| entry.description.len() + "  # ".len())
        .sum();
    if title.len() + legend_width > width {
        lines.push(StyledLine::default());
    }
    if let Some(line) = lines.last_mut() {
        for GlyphLegend { glyph, description } in legend {
            line.push(glyph.style, &format!("  {}", glyph.symbol));
            line.push(
                TextStyle::Dim,
                &format!(" {}", truncate_to_width(description, width)),
            );
        }
    }
    lines
}

/// Formats a time axis with evenly spaced date ticks, including both ends.
fn format_time_axis(dates: &[DateTime], width: usize) -> String {
    /// The cells that each tick needs beyond twice the width of its label.
    const TICK_PADDING: usize = 8;
    let span_days = dates[0].duration_until(dates[dates.len() - 1]).as_hours() / 24;
    let pattern = match span_days {
        ..5 => "%-d %b %H:%M",
        5..=400 => "%-d %b",
        _ => "%b %Y",
    };
    let steps = dates.len().max(2) - 1;
    let format_point_date = |point: usize| {
        dates[point.min(dates.len() - 1)]
            .strftime(pattern)
            .to_string()
    };
    let interval_count = (width / (2 * format_point_date(0).len() + TICK_PADDING)).clamp(1, steps);
    let get_point = |tick: usize| tick * steps / interval_count;
    let get_column = |tick: usize| get_point(tick) * (width - 1) / steps;
    let mut axis = String::new();
    for tick in 0..interval_count {
        let text = format!("└ {}", format_point_date(get_point(tick)));
        axis = axis + &text + &build_padding(&text, get_column(tick + 1) - get_column(tick));
    }
    let end = format!("{} ┘", format_point_date(steps));
    axis.trim_end().to_owned() + &build_padding(&format!("{}{end}", axis.trim_end()), width) + &end
}

/// A vertical axis with a round step, so that labels are round numbers and zero falls on a row.
struct ValueAxis {
    step: f64,
    /// The lowest row's value, in steps.
    min_step: i64,
    rows: usize,
}

impl ValueAxis {
    fn from_values(values: impl Iterator<Item = f64>, max_rows: usize) -> Self {
        let Extent { low, high } = Extent::from_values(values);
        let range = if high > low {
            (high - low).max(MIN_RELATIVE_RANGE * high.abs())
        } else {
            low.abs().max(1.0)
        };
        let decade = 10_f64.powf((range / max_rows as f64).log10().floor());
        let build_axis = |step: f64| {
            let min_step = (low / step).round() as i64;
            Self {
                step,
                min_step,
                rows: ((high / step).round() as i64 - min_step) as usize + 1,
            }
        };
        let candidates = [1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0, 15.0]
            .map(|multiple| build_axis(multiple * decade));
        candidates
            .into_iter()
            .find(|axis| axis.rows <= max_rows)
            .unwrap_or_else(|| build_axis(20.0 * decade))
    }

    /// Converts `value` to dots from the bottom. A row's label is the value at its centre.
    fn to_dot_height(&self, value: f32) -> usize {
        let rows = f64::from(value) / self.step - self.min_step as f64 + 0.5;
        ((rows * DOTS_PER_CELL as f64) as usize).min(self.rows * DOTS_PER_CELL - 1)
    }

    /// Formats the label of `row`. Above [`MIN_ROWS`] rows, only alternate rows are labelled.
    fn format_row_label(&self, row: usize, units: AxisUnits) -> String {
        let steps = self.min_step + row as i64;
        if steps % 2 != 0 && self.rows > MIN_ROWS {
            return String::new();
        }
        let spacing = if self.rows > MIN_ROWS {
            2.0 * self.step
        } else {
            self.step
        };
        units.format_tick(steps as f64 * self.step, spacing)
    }
}
