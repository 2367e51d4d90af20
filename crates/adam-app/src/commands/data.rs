//! `data show`: summarizes how a table is parsed.

use adam_core::{
    diagnostic::Diagnostic,
    error::Error,
    read_options::ReadOptions,
    time_series::{Frequency, TimeSeriesColumn},
};
use adam_import::{files::expand_home, tables::ParsedTable};
use adam_render::{
    Block, Table,
    format::{format_count, format_date, format_list, format_significant, format_thousands},
};
use adam_simulation::results::IsoDateTime;
use adam_storage::workspace::Workspace;
use clap::{Args, Subcommand, ValueHint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    options::InputFile,
    services::option_check::TableInputs,
};

/// The maximum number of numeric columns, and of omissions, that are rendered.
const MAX_SHOWN_ITEMS: usize = 40;

const MAX_SHOWN_TEXT_COLUMNS: usize = 12;

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct DataArgs {
    #[command(subcommand)]
    pub action: DataAction,
}

#[derive(Clone, Debug, PartialEq, Subcommand, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum DataAction {
    /// Show how a table is parsed: its dates, its columns, and what is omitted
    Show {
        /// CSV, TSV, Excel or Parquet, which may be gzipped
        #[arg(value_name = "FILE", value_hint = ValueHint::FilePath)]
        file: InputFile,
        #[command(flatten)]
        #[serde(flatten)]
        read_options: ReadOptions,
    },
}

impl CommandArgs for DataArgs {
    fn get_effect(&self) -> CommandEffect {
        CommandEffect::Read
    }

    fn get_read_options(&self) -> Option<&ReadOptions> {
        let DataAction::Show { read_options, .. } = &self.action;
        Some(read_options)
    }

    fn list_table_inputs(&self, _workspace: &Workspace) -> TableInputs {
        let DataAction::Show { file, .. } = &self.action;
        TableInputs::new([file])
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DataOutput {
    file: String,
    #[serde(rename = "rows")]
    row_count: u64,
    #[serde(rename = "first")]
    first_date: Option<IsoDateTime>,
    #[serde(rename = "last")]
    last_date: Option<IsoDateTime>,
    frequency: Option<Frequency>,
    header_line: Option<u64>,
    /// The numeric columns.
    columns: Vec<ColumnSummary>,
    text_columns: Vec<String>,
    #[serde(rename = "leftOut")]
    omissions: Vec<Diagnostic>,
}

#[derive(Serialize, JsonSchema)]
struct ColumnSummary {
    name: String,
    /// The number of non-missing values.
    #[serde(rename = "count")]
    value_count: u64,
    min: Option<f64>,
    max: Option<f64>,
}

impl CommandOutput for DataOutput {}

pub(crate) fn execute(context: &CommandContext, args: DataArgs) -> Result<DataOutput, Error> {
    let DataAction::Show { file, read_options } = args.action;
    let table = ParsedTable::from_file(&expand_home(&file.0), &read_options, context)?;
    let mut dates = table.dates.unwrap_or_default();
    dates.sort_unstable();
    dates.dedup();
    Ok(DataOutput {
        file: table.file,
        row_count: table.lines.len() as u64,
        first_date: dates.first().copied().map(IsoDateTime),
        last_date: dates.last().copied().map(IsoDateTime),
        frequency: Frequency::from_dates(&dates),
        header_line: table.header_line,
        columns: table.numbers.into_iter().map(summarize_column).collect(),
        text_columns: table.texts.into_iter().map(|column| column.name).collect(),
        omissions: table.skipped,
    })
}

pub fn render(output: &DataOutput) -> Vec<Block> {
    let mut blocks = vec![Block::new_heading(&output.file, format_subtitle(output))];
    if !output.columns.is_empty() {
        blocks.push(render_column_table(output));
    }
    blocks.extend(Block::new_truncation_note(
        MAX_SHOWN_ITEMS,
        output.columns.len(),
        "columns",
    ));
    if !output.text_columns.is_empty() {
        let names = format_list(&output.text_columns, MAX_SHOWN_TEXT_COLUMNS);
        blocks.push(Block::new_dim_text(format!("Text: {names}.")));
    }
    let omissions = output.omissions.iter().take(MAX_SHOWN_ITEMS);
    blocks.extend(omissions.map(Block::new_dim_text));
    blocks.extend(Block::new_truncation_note(
        MAX_SHOWN_ITEMS,
        output.omissions.len(),
        "omissions",
    ));
    blocks
}

fn summarize_column(column: TimeSeriesColumn) -> ColumnSummary {
    let iter_values = || column.values.iter().flatten().copied();
    ColumnSummary {
        value_count: iter_values().count() as u64,
        min: iter_values().reduce(f64::min),
        max: iter_values().reduce(f64::max),
        name: column.name,
    }
}

fn format_subtitle(output: &DataOutput) -> String {
    let date_range = match output.first_date.zip(output.last_date) {
        Some((first, last)) => format!("{} to {}", format_date(first.0), format_date(last.0)),
        None => "no dates".to_owned(),
    };
    let mut parts = vec![format_count(output.row_count, "row"), date_range];
    parts.extend(output.frequency.map(|frequency| frequency.to_string()));
    parts.extend(
        output
            .header_line
            .map(|line| format!("header on line {line}")),
    );
    parts.join(" · ")
}

fn render_column_table(output: &DataOutput) -> Block {
    let format_number =
        |value: Option<f64>| value.map_or("-".to_owned(), |value| format_significant(value, 5));
    let rows = output.columns.iter().take(MAX_SHOWN_ITEMS).map(|column| {
        [
            column.name.clone(),
            format_thousands(column.value_count),
            format_thousands(output.row_count - column.value_count),
            format_number(column.min),
            format_number(column.max),
        ]
    });
    Block::Table(
        Table::new(["Column"])
            .with_numeric_columns(["Values", "Missing", "Min", "Max"])
            .with_rows(rows),
    )
}
