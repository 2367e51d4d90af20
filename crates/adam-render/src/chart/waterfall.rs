//! A waterfall chart of the contributions to a loss.

use maud::{Html, html};
use serde::{Deserialize, Serialize};
use unicode_width::UnicodeWidthStr;

use super::{Chart, TextForm};
use crate::{
    FigureSize, Table, TextStyle,
    array_format::serialize_as_array,
    format::{format_money, format_percent},
    layout::{
        LayoutSize, StyledLine, StyledSpan, build_padding, escape_control_chars, truncate_to_width,
    },
    plot::Extent,
    truncation::{MAX_NAME_CHARS, truncate_text},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WaterfallChart {
    pub title: String,
    pub bars: Vec<WaterfallBar>,
    pub total: f64,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct WaterfallBar {
    pub name: String,
    pub amount: f64,
}

serialize_as_array!(WaterfallBar { name, amount });

/// One contribution, or the total, with its position.
struct StackedBar<'a> {
    name: &'a str,
    amount: f64,
    percentage: String,
    /// The bar's left and right edges, as fractions of the chart's width.
    span: Extent,
    is_total: bool,
}

impl WaterfallChart {
    /// Starts each bar where the previous one ends, and appends the total, which starts at zero.
    fn stack_bars(&self) -> Vec<StackedBar<'_>> {
        let running_totals: Vec<f64> = std::iter::once(0.0)
            .chain(self.bars.iter().scan(0.0, |sum, bar| {
                *sum += bar.amount;
                Some(*sum)
            }))
            .collect();
        let extent = Extent::from_values(running_totals.iter().copied().chain([self.total]));
        let normalize = |x: f64| (x - extent.low) / extent.get_length().max(f64::MIN_POSITIVE);
        let build_bar = |name, start: f64, amount: f64| StackedBar {
            name,
            amount,
            percentage: if self.total == 0.0 {
                String::new()
            } else {
                format_percent(amount / self.total)
            },
            span: Extent {
                low: normalize(start.min(start + amount)),
                high: normalize(start.max(start + amount)),
            },
            is_total: false,
        };
        let total_bar = StackedBar {
            is_total: true,
            ..build_bar("Total", 0.0, self.total)
        };
        self.bars
            .iter()
            .zip(running_totals)
            .map(|(bar, start)| build_bar(&bar.name, start, bar.amount))
            .chain([total_bar])
            .collect()
    }
}

impl Chart for WaterfallChart {
    fn render_lines(&self, size: LayoutSize) -> Vec<StyledLine> {
        const NUMERIC_COLUMNS_WIDTH: usize = 17;
        const MAX_PLOT_WIDTH: usize = 60;
        let bars = self.stack_bars();
        let max_name_width = bars.iter().map(|bar| bar.name.width()).max();
        let margin = max_name_width.unwrap_or(0).min(size.width / 3);
        let width = size
            .width
            .saturating_sub(margin + NUMERIC_COLUMNS_WIDTH + 2)
            .clamp(1, MAX_PLOT_WIDTH);
        let render_bar = |bar: &StackedBar| {
            let name = truncate_to_width(bar.name, margin);
            let mut line = StyledLine::from_text(
                TextStyle::Plain,
                format!(
                    "{name}{} {:>8}{:>9} {}",
                    build_padding(&name, margin),
                    format_money(bar.amount),
                    bar.percentage,
                    " ".repeat(bar.get_indent(width))
                ),
            );
            let cells = bar.render_cells(width);
            line.push(cells.style, &cells.text);
            line
        };
        let title = StyledLine::from_text(
            TextStyle::Strong,
            truncate_to_width(&self.title, size.width),
        );
        [title]
            .into_iter()
            .chain(bars.iter().map(render_bar))
            .collect()
    }

    /// Renders each bar in a table row, so that names of any length or script can wrap.
    fn render_html(&self, _: FigureSize) -> Html {
        const MIN_BAR_PERCENT: f64 = 0.5;
        /// Leaves space for a bar of the minimum width at the right edge.
        const PLOT_PERCENT: f64 = 100.0 - MIN_BAR_PERCENT;
        html! {
            figure {
                figcaption { (escape_control_chars(&self.title)) }
                table.waterfall {
                    @for bar in self.stack_bars() {
                        @let left = PLOT_PERCENT * bar.span.low;
                        @let right = PLOT_PERCENT * bar.span.high;
                        tr.total[bar.is_total] {
                            td { (escape_control_chars(bar.name)) }
                            td.number { (format_money(bar.amount)) }
                            td.number { (bar.percentage) }
                            td { svg aria-hidden="true" {
                                @if bar.amount != 0.0 {
                                    rect class=(if bar.amount < 0.0 { "gain" } else { "loss" })
                                        x=(format!("{left:.2}%"))
                                        width=(format!("{:.2}%", (right - left).max(MIN_BAR_PERCENT)))
                                        height="100%" {}
                                }
                            } }
                        }
                    }
                }
            }
        }
    }

    fn get_title_mut(&mut self) -> Option<&mut String> {
        Some(&mut self.title)
    }

    /// Returns a table for proportional fonts, in which a rule indents each bar instead of spaces.
    fn to_text_form(&self) -> Option<TextForm> {
        const PLOT_WIDTH: usize = 24;
        let build_row = |bar: StackedBar| {
            let cells = "─".repeat(bar.get_indent(PLOT_WIDTH)) + &bar.render_cells(PLOT_WIDTH).text;
            [
                bar.name.to_owned(),
                format_money(bar.amount),
                bar.percentage,
                cells,
            ]
        };
        let table = Table::new([""])
            .with_numeric_columns(["Loss", "Share"])
            .with_text_columns([""])
            .with_rows(self.stack_bars().into_iter().map(build_row));
        Some(TextForm::Table(table))
    }

    fn truncate_labels(&mut self) {
        for bar in &mut self.bars {
            truncate_text(&mut bar.name, MAX_NAME_CHARS);
        }
    }
}

fn to_column(fraction: f64, width: usize) -> usize {
    (fraction * width as f64).round() as usize
}

impl StackedBar<'_> {
    /// Returns the bar's first column in a plot of `width` cells.
    fn get_indent(&self, width: usize) -> usize {
        to_column(self.span.low, width).min(width - 1)
    }

    fn render_cells(&self, width: usize) -> StyledSpan {
        let length = to_column(self.span.high, width) - to_column(self.span.low, width);
        match (length, self.amount) {
            (_, 0.0) => StyledSpan::new(TextStyle::Plain, ""),
            (0, _) => StyledSpan::new(TextStyle::Dim, "▏"),
            _ if self.is_total => StyledSpan::new(TextStyle::Plain, "█".repeat(length)),
            (_, ..0.0) => StyledSpan::new(TextStyle::Band, "░".repeat(length)),
            _ => StyledSpan::new(TextStyle::Band, "▓".repeat(length)),
        }
    }
}
