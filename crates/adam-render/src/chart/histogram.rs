//! A histogram of the percentage of paths in each amount bin.

use maud::{Html, html};
use serde::{Deserialize, Serialize};

use super::Chart;
use crate::{
    AxisUnits, FigureSize, TextStyle,
    array_format::serialize_as_array,
    format::format_money,
    layout::{LayoutSize, StyledLine, render_paragraph},
    plot::{
        Extent,
        braille::DOTS_PER_CELL,
        horizontal_axis::HorizontalAxis,
        svg::{LegendEntry, SvgCanvas},
        terminal::{Glyph, PlotFrame},
    },
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Histogram {
    pub title: String,
    /// The lower edge of the first bin.
    pub from: f64,
    pub width: f64,
    pub counts: Vec<u64>,
    /// In ascending order of amount.
    #[serde(rename = "marks")]
    pub markers: Vec<HistogramMarker>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct HistogramMarker {
    pub amount: f64,
    pub name: String,
}

serialize_as_array!(HistogramMarker { amount, name });

struct Bin {
    low: f64,
    high: f64,
    /// The percentage of the total count.
    percentage: f32,
}

impl Histogram {
    fn iter_bins(&self) -> impl Iterator<Item = Bin> {
        let total_count = self.counts.iter().sum::<u64>().max(1) as f32;
        let get_edge = |index: usize| self.from + index as f64 * self.width;
        self.counts
            .iter()
            .enumerate()
            .map(move |(index, &count)| Bin {
                low: get_edge(index),
                high: get_edge(index + 1),
                percentage: 100.0 * count as f32 / total_count,
            })
    }

    /// Yields the values that the vertical axis must cover.
    fn iter_percentages(&self) -> impl Iterator<Item = f32> {
        self.iter_bins().map(|bin| bin.percentage).chain([0.0])
    }

    fn iter_marker_amounts(&self) -> impl Iterator<Item = f64> {
        self.markers.iter().map(|marker| marker.amount)
    }

    fn compute_extent(&self) -> Extent {
        let edges = self.iter_bins().flat_map(|bin| [bin.low, bin.high]);
        Extent::from_values(edges.chain(self.iter_marker_amounts()))
    }

    fn format_marker_labels(&self) -> Vec<String> {
        self.markers
            .iter()
            .map(|marker| format!("{} {}", marker.name, format_money(marker.amount)))
            .collect()
    }
}

impl Chart for Histogram {
    fn render_lines(&self, size: LayoutSize) -> Vec<StyledLine> {
        const BAR_SYMBOLS: [char; DOTS_PER_CELL + 1] = [' ', '▂', '▄', '▆', '█'];
        let frame = PlotFrame::new(self.iter_percentages(), AxisUnits::Percent, size);
        let Extent { low, high } = self.compute_extent();
        let get_column = |amount: f64| {
            (((amount - low) / (high - low) * frame.width as f64) as usize).min(frame.width - 1)
        };
        let mut column_heights = vec![0.0_f32; frame.width];
        for bin in self.iter_bins() {
            let start = get_column(bin.low);
            let end = get_column(bin.high).max(start + 1);
            for height in &mut column_heights[start..end] {
                *height = height.max(bin.percentage);
            }
        }
        let render_cell = |row: usize, column: usize| {
            if self
                .iter_marker_amounts()
                .any(|amount| get_column(amount) == column)
            {
                return Glyph::new(TextStyle::Warning, '┊');
            }
            if column_heights[column] == 0.0 {
                return Glyph::BLANK;
            }
            let dots = (frame.to_dot_height(column_heights[column]) + 1)
                .saturating_sub(DOTS_PER_CELL * row);
            Glyph::new(TextStyle::Band, BAR_SYMBOLS[dots.min(DOTS_PER_CELL)])
        };
        let x_axis = frame.format_endpoint_axis(&format_money(low), &format_money(high));
        let mut lines = frame.render_plot(&self.title, &[], &x_axis, render_cell);
        if !self.markers.is_empty() {
            lines.extend(render_paragraph(
                TextStyle::Warning,
                Some("┊"),
                &self.format_marker_labels().join(", "),
                size.width,
            ));
        }
        lines
    }

    fn render_html(&self, size: FigureSize) -> Html {
        // In SVG user units. These keep every non-empty bin visible.
        const MIN_BAR_HEIGHT: f64 = 1.0;
        const MIN_BAR_WIDTH: f64 = 2.0;
        let x_axis = HorizontalAxis::from_extent(self.compute_extent(), format_money);
        let canvas = SvgCanvas::new(size, x_axis, self.iter_percentages(), AxisUnits::Percent);
        let build_bar_path = |bin: Bin| {
            let left = canvas.map_x(bin.low);
            let right = canvas.map_x(bin.high).max(left + MIN_BAR_WIDTH);
            let bottom = canvas.map_y(0.0);
            let top = canvas.map_y(bin.percentage).min(bottom - MIN_BAR_HEIGHT);
            format!("M{left},{bottom}V{top}H{right}V{bottom}Z")
        };
        let bars_path: String = self
            .iter_bins()
            .filter(|bin| bin.percentage > 0.0)
            .map(build_bar_path)
            .collect();
        let labels = self.format_marker_labels();
        canvas.render_figure(
            &self.title,
            (1..)
                .zip(&labels)
                .map(|(number, label)| LegendEntry::new_marker(number, label)),
            html! {
                path.bins d=(bars_path) {}
                (canvas.render_markers(self.iter_marker_amounts()))
            },
        )
    }

    fn get_title_mut(&mut self) -> Option<&mut String> {
        Some(&mut self.title)
    }
}
