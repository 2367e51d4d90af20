//! Output as renderer-independent blocks, which each front end renders.

mod array_format;
mod block;
mod chart;
mod document;
pub mod format;
pub mod layout;
mod loss_scale;
mod plot;
pub mod sheet;
pub mod stressed_labels;
mod table;
mod truncation;

pub use block::{Block, TextStyle, render_error};
pub use chart::*;
pub use document::{Document, DocumentFormat, DocumentSection, KeyFigure};
pub use loss_scale::LossScale;
pub use plot::{AxisUnits, MAX_CHART_POINTS, svg::FigureSize};
pub use table::Table;
