//! The arguments of `portfolio`.

use adam_core::number::parse_amount;
use clap::{Args, ValueHint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::options::file::InputFile;

/// A portfolio other than the default.
#[derive(Clone, Debug, Default, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct PortfolioOptions {
    /// A fund's or broker's file, or a table of name, variable and value
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub portfolio: Option<InputFile>,
    #[command(flatten)]
    pub pricing: PricingOptions,
}

/// Pricing inputs that a holdings file may lack.
#[derive(Clone, Debug, Default, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct PricingOptions {
    /// The total value of the portfolio, such as 10M; a file of weights needs it
    #[arg(long, value_name = "AMOUNT", value_parser = parse_amount)]
    pub value: Option<f64>,
    /// A table of pricing rules for holdings, by symbol or name
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub mapping: Option<InputFile>,
    /// The sheet of the --mapping workbook [default: the fullest visible one]
    #[arg(
        long,
        value_name = "NAME",
        requires = "mapping",
        help_heading = "Tables"
    )]
    #[serde(rename = "mappingSheet", skip_serializing_if = "Option::is_none")]
    pub mapping_sheet: Option<String>,
}
