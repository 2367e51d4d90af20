//! The arguments of the commands that read history.

use adam_core::read_options::ReadOptions;
use adam_model::history::SeriesAssignment;
use adam_simulation::calibration::Shrinkage;
use clap::{Args, ValueHint};
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::options::file::InputFile;

/// The data and the method of a calibration.
#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct CalibrationOptions {
    /// Tables of historical data, or directories of them
    #[arg(required = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub files: Vec<InputFile>,
    /// The world whose links are fitted, and whose parameters are the priors [default: the built-in
    /// structure]
    #[arg(long, value_name = "WORLD", value_hint = ValueHint::FilePath)]
    pub world: Option<InputFile>,
    /// Map a variable to a column that does not match by name; `*100` converts it
    #[arg(long, value_name = "VARIABLE=COLUMN")]
    #[serde(default)]
    pub series: Vec<SeriesAssignment>,
    /// Whether estimates shrink toward the priors
    #[arg(long, value_enum, default_value_t)]
    #[serde(default)]
    pub shrinkage: Shrinkage,
    #[command(flatten)]
    #[serde(flatten)]
    pub read_options: ReadOptions,
}

/// Default start of the calibration window; earlier decades had different interest-rate and banking
/// regimes.
pub const DEFAULT_CALIBRATION_START: Date = jiff::civil::date(1990, 1, 1);

pub(crate) fn parse_date(text: &str) -> Result<Date, String> {
    text.parse()
        .map_err(|_| "write year-month-day, as in 2025-12-31".to_owned())
}
