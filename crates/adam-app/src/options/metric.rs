//! The arguments of `detect`, `investigate`, `investigations`, `profile` and `actions`.

use adam_core::read_options::ReadOptions;
use clap::{Args, ValueHint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::options::file::InputFile;

/// A table and a metric of it. These options override a profile's settings.
#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MetricOptions {
    /// A file, a profile, postgres://USER@HOST/DATABASE, or the ID of a run, an anomaly or an
    /// investigation
    #[arg(value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub source: InputFile,
    /// The timestamp column [default: the only date column]
    #[arg(long, value_name = "COLUMN")]
    pub time: Option<String>,
    /// Such as sum(a*b), sum(a)/sum(b), mean(a), count() or revenue=sum(a), or a name from the
    /// profile
    #[arg(long, value_name = "EXPR")]
    pub metric: Option<String>,
    /// The column of row weights for a mean
    #[arg(long, value_name = "COLUMN")]
    pub weight: Option<String>,
    /// The database's table [default: its only one]
    #[arg(long, value_name = "NAME", conflicts_with = "query")]
    pub table: Option<String>,
    /// A SELECT statement to read instead of a table
    #[arg(long, value_name = "SQL")]
    pub query: Option<String>,
    /// The timeout of a database query [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..=3600))]
    pub timeout: Option<u64>,
    #[command(flatten)]
    #[serde(rename = "reading")]
    pub read_options: ReadOptions,
}

/// Where to look for a cause.
#[derive(Clone, Debug, Default, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct RootCauseOptions {
    /// The columns to slice by [default: those with few distinct values]
    #[arg(long, value_name = "COLUMN,…", value_delimiter = ',')]
    pub by: Vec<String>,
    /// A causal graph, whose nodes are columns or the values of the one --by column
    #[arg(long, value_name = "MODEL", value_hint = ValueHint::FilePath)]
    pub graph: Option<InputFile>,
    /// The graph node that has the anomaly
    #[arg(long, value_name = "NODE")]
    pub target: Option<String>,
    /// The customer ID column, for counting lost customers
    #[arg(long, value_name = "COLUMN")]
    pub customer: Option<String>,
}
