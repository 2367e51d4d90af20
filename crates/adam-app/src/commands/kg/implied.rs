//! `kg implied`: the independences that a model implies, tested on a table.

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation},
    error::Error,
    read_options::ReadOptions,
};
use adam_import::{files::expand_home, tables::ParsedTable};
use adam_model::causal::{
    CausalModel,
    falsification::{TestedClaim, test_claims},
    independence::{IndependenceClaim, IndependenceTestResult, SampleColumn},
};
use adam_render::{
    Block, Table, TextStyle,
    format::{format_count, format_fixed, format_list},
};
use clap::{Args, ValueHint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    collect_names,
    result_limit::{MAX_DISPLAYED_RESULTS, render_truncation_note, resolve_result_limit},
};
use crate::{
    context::CommandContext,
    options::{CountOrAll, InputFile},
};

/// Default `--limit`. A heuristic bound on run time, since the number of claims grows quickly.
const DEFAULT_CLAIM_LIMIT: usize = 1000;

/// Maximum number of variables without a column that the text names; a heuristic.
const MAX_DISPLAYED_UNMATCHED: usize = 6;

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct ImpliedArgs {
    /// A table to test them on, with a column for each measured variable
    #[arg(value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub data: Option<InputFile>,
    /// The maximum number of independences [default: 1000]
    #[arg(long, value_name = "N")]
    pub limit: Option<CountOrAll>,
    #[command(flatten)]
    #[serde(flatten)]
    pub read_options: ReadOptions,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ImpliedOutput {
    /// In ascending order of p-value, followed by those that were not tested.
    pub independences: Vec<ImpliedIndependence>,
    /// Whether `independences` has all that the model implies.
    #[serde(rename = "complete")]
    pub is_complete: bool,
    /// How many the data rejects at the 5% level; null without data.
    #[serde(rename = "rejected")]
    pub rejected_count: Option<usize>,
    #[serde(skip)]
    unmatched_variables: Vec<String>,
    #[serde(skip)]
    is_differenced: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImpliedIndependence {
    pub x: String,
    pub y: String,
    pub given: Vec<String>,
    pub test: Option<IndependenceTestResult>,
    /// The p-value after the Holm correction.
    pub adjusted_p: Option<f64>,
}

/// A table's columns, matched to a model's variables.
struct MatchedSample {
    /// Indexed by variable ID.
    columns: Vec<Option<SampleColumn>>,
    /// The variables that are not latent and have no column.
    unmatched_variables: Vec<String>,
    /// Whether the columns hold first differences.
    is_differenced: bool,
}

pub(super) fn execute(
    context: &CommandContext,
    model: &CausalModel,
    args: &ImpliedArgs,
) -> Result<ImpliedOutput, Error> {
    let sample = match &args.data {
        Some(file) => {
            let table = ParsedTable::from_file(&expand_home(&file.0), &args.read_options, context)?;
            Some(match_columns(model, &table)?)
        }
        None => None,
    };
    let is_measured: Vec<bool> = match &sample {
        Some(sample) => sample.columns.iter().map(Option::is_some).collect(),
        None => (0..model.variables.len())
            .map(|id| !model.is_latent(id))
            .collect(),
    };
    let max_count = resolve_result_limit(args.limit, DEFAULT_CLAIM_LIMIT)?;
    let mut claims = find_claims(context, model, &is_measured, max_count + 1)?;
    let is_complete = claims.len() <= max_count;
    claims.truncate(max_count);

    let columns = sample.as_ref().map_or(&[][..], |sample| &sample.columns);
    let tested_claims = test_claims(claims, columns, context)?;
    let rejected_count = tested_claims
        .iter()
        .filter(|claim| claim.is_rejected())
        .count();
    let name_variables = |tested: TestedClaim| ImpliedIndependence {
        x: model.variables[tested.claim.x].name.clone(),
        y: model.variables[tested.claim.y].name.clone(),
        given: collect_names(model, &tested.claim.conditioning_set),
        test: tested.test,
        adjusted_p: tested.adjusted_p,
    };
    Ok(ImpliedOutput {
        independences: tested_claims.into_iter().map(name_variables).collect(),
        is_complete,
        rejected_count: sample.is_some().then_some(rejected_count),
        is_differenced: sample.as_ref().is_some_and(|sample| sample.is_differenced),
        unmatched_variables: sample.map_or_default(|sample| sample.unmatched_variables),
    })
}

pub(super) fn render(output: &ImpliedOutput) -> Vec<Block> {
    let independences = &output.independences;
    let has_data = output.rejected_count.is_some();
    let mut blocks = vec![Block::new_text(format!(
        "The model implies {}{}.",
        if output.is_complete { "" } else { "more than " },
        format_count(independences.len() as u64, "independence")
    ))];
    if let Some(rejected_count) = output.rejected_count {
        let tested_count = independences
            .iter()
            .filter(|row| row.test.is_some())
            .count();
        let style = if rejected_count > 0 {
            TextStyle::Warning
        } else {
            TextStyle::Strong
        };
        let verdict = format!(
            "The data contradicts {rejected_count} of the {tested_count} that it can test, at 5% \
             after Holm's adjustment."
        );
        blocks.push(Block::new_prefixed_text(style, verdict, ""));
    }
    if !independences.is_empty() {
        blocks.push(render_table(independences, has_data));
    }
    blocks.extend(render_truncation_note(independences.len()));
    if has_data {
        blocks.extend(render_method_notes(output));
    }
    blocks
}

fn render_table(independences: &[ImpliedIndependence], has_data: bool) -> Block {
    let format_statistic = |value: Option<f64>, decimals| {
        value.map_or("-".to_owned(), |value| format_fixed(value, decimals))
    };
    let rows = independences.iter().take(MAX_DISPLAYED_RESULTS).map(|row| {
        let mut cells = vec![row.x.clone(), row.y.clone(), row.given.join(", ")];
        if has_data {
            cells.push(format_statistic(row.test.map(|test| test.association), 2));
            cells.push(format_statistic(row.adjusted_p, 3));
        }
        cells
    });
    let mut table = Table::new(["Independent", "", "Given"]);
    if has_data {
        table = table.with_numeric_columns(["Association", "Adjusted p"]);
    }
    Block::Table(table.with_rows(rows))
}

fn render_method_notes(output: &ImpliedOutput) -> Vec<Block> {
    let mut notes = Vec::new();
    if !output.unmatched_variables.is_empty() {
        let names = format_list(&output.unmatched_variables, MAX_DISPLAYED_UNMATCHED);
        notes.push(Block::new_dim_text(format!(
            "Treated as unmeasured, because they have no column: {names}."
        )));
    }
    if output.is_differenced {
        notes.push(Block::new_dim_text(
            "The series are autocorrelated, so their first differences are tested.",
        ));
    }
    notes.push(Block::new_dim_text(
        "Numeric columns are tested by partial correlation, which detects only linear \
         dependence, and categorical columns by χ².",
    ));
    notes
}

/// Returns the first `max_count` independences that `model` implies among measured variables.
fn find_claims(
    context: &CommandContext,
    model: &CausalModel,
    is_measured: &[bool],
    max_count: usize,
) -> Result<Vec<IndependenceClaim>, Error> {
    let mut claims = Vec::new();
    for claim in model.iter_implied_independences(is_measured) {
        context.check_cancelled()?;
        claims.extend(claim);
        if claims.len() == max_count {
            break;
        }
    }
    Ok(claims)
}

/// Matches columns to variables by name. Autocorrelated time series are differenced.
fn match_columns(model: &CausalModel, table: &ParsedTable) -> Result<MatchedSample, Diagnostic> {
    let mut columns = vec![None; model.variables.len()];
    for column in &table.numbers {
        if let Ok(id) = model.resolve_variable(&column.name) {
            columns[id] = Some(SampleColumn::Numeric(column.values.clone()));
        }
    }
    for column in &table.texts {
        if let Ok(id) = model.resolve_variable(&column.name) {
            let cells = column
                .cells
                .iter()
                .map(|cell| Some(&**cell).filter(|cell| !cell.is_empty()));
            columns[id] = Some(SampleColumn::from_categories(cells));
        }
    }
    if columns.iter().flatten().count() < 2 {
        return Err(SourceLocation::from_file(&table.file)
            .build_diagnostic("fewer than 2 column names match a variable of the model")
            .with_hint("`kg links` lists the variable names."));
    }
    let unmatched_variables = (0..columns.len())
        .filter(|&id| columns[id].is_none() && !model.is_latent(id))
        .map(|id| model.variables[id].name.clone())
        .collect();
    let is_differenced = table.dates.is_some()
        && columns
            .iter()
            .flatten()
            .any(SampleColumn::is_autocorrelated);
    if is_differenced {
        columns
            .iter_mut()
            .flatten()
            .for_each(SampleColumn::apply_first_difference);
    }
    Ok(MatchedSample {
        columns,
        unmatched_variables,
        is_differenced,
    })
}
