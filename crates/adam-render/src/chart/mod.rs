//! Charts. Series are distinguished by shape, not colour, so they are legible on any background.
//!
//! To add a chart, implement [`Chart`] in a new module and add a row to `declare_charts!` below.

mod breaches;
mod chain;
mod curve;
mod fan;
mod heatmap;
mod histogram;
mod overlay;
mod waterfall;

use std::ops::{Deref, DerefMut};

use maud::Html;
use serde::{Deserialize, Serialize};

use crate::{
    Block, FigureSize, Table,
    layout::{LayoutSize, StyledLine},
};

/// The renderers of one type of chart.
pub trait Chart {
    /// Renders the chart for a character-cell display.
    fn render_lines(&self, size: LayoutSize) -> Vec<StyledLine>;

    /// Renders the chart as an HTML figure. `size` is [`FigureSize::Wide`] unless
    /// [`Self::supports_half_width`] is true.
    fn render_html(&self, size: FigureSize) -> Html;

    /// Returns the title, or `None` if this type of chart has none.
    fn get_title_mut(&mut self) -> Option<&mut String>;

    /// Returns the chart's content without its title, or `None` if it is only legible as a plot.
    fn to_text_form(&self) -> Option<TextForm> {
        None
    }

    /// Returns whether consecutive charts are laid out in two columns in HTML.
    fn supports_half_width(&self) -> bool {
        false
    }

    /// Truncates labels that come from user input and that the renderers show in full.
    fn truncate_labels(&mut self) {}
}

/// The content of a chart as text, for Markdown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TextForm {
    Table(Table),
    ListItem(String),
}

/// Declares [`AnyChart`] with one variant for each row, its dispatch to [`Chart`], and each chart's
/// exports and conversion to a [`Block`].
macro_rules! declare_charts {
    ($($(#[$attribute:meta])* $variant:ident($module:ident::$chart:ident),)+) => {
        $(pub use self::$module::*;)+

        /// A chart of any type. It dereferences to [`Chart`].
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase")]
        pub enum AnyChart {
            $($(#[$attribute])* $variant($chart),)+
        }

        impl Deref for AnyChart {
            type Target = dyn Chart;

            fn deref(&self) -> &Self::Target {
                match self {
                    $(Self::$variant(chart) => chart,)+
                }
            }
        }

        impl DerefMut for AnyChart {
            fn deref_mut(&mut self) -> &mut Self::Target {
                match self {
                    $(Self::$variant(chart) => chart,)+
                }
            }
        }

        $(impl From<$chart> for Block {
            fn from(chart: $chart) -> Self {
                Self::Chart(AnyChart::$variant(chart))
            }
        })+
    };
}

// The variant names are keys in stored conversations.
declare_charts! {
    Breaches(breaches::BreachChart),
    Chain(chain::ChainDiagram),
    Curve(curve::CurveChart),
    Fan(fan::FanChart),
    #[serde(rename = "heat")]
    Heatmap(heatmap::Heatmap),
    Histogram(histogram::Histogram),
    Overlay(overlay::OverlayChart),
    Waterfall(waterfall::WaterfallChart),
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn round_trips_stored_json_of_every_chart() {
        let stored = json!([
            {"breaches": {"title": "T", "units": "change", "stretches": [["2026-01-02", -1.0, -2.0, [-2.0]]]}},
            {"chain": {"steps": [["Oil", "+40%"]], "note": "N"}},
            {"curve": {"title": "T", "units": "number", "points": [[0.5, "low"]], "lines": [["mean", [1.5]]], "marks": [0.5]}},
            {"fan": {
                "title": "T", "units": "percent",
                "points": [["2026-01-02", [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]]],
                "events": [["2026-01-02T00:00:00", "crash"]],
            }},
            {"heat": {"title": "T", "columns": ["C"], "rows": [["R", [1.5]]]}},
            {"histogram": {"title": "T", "from": 0.0, "width": 1.0, "counts": [3], "marks": [[9.0, "VaR"]]}},
            {"overlay": {"title": "T", "units": "number", "dates": ["2026-01-02T00:00:00"], "lines": [["A", [1.5, null]]]}},
            {"waterfall": {"title": "T", "bars": [["Oil", 2.5]], "total": 2.5}},
        ]);
        let blocks: Vec<Block> = serde_json::from_str(&stored.to_string()).unwrap();
        let written: Value = serde_json::to_value(&blocks).unwrap();
        assert_eq!(written.to_string(), stored.to_string());
    }
}
