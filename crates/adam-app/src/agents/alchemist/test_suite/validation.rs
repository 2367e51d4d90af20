//! Validation of an agent's output against its schema, examples and the reference reader.

use std::collections::HashSet;

use adam_core::{diagnostic::quote_text, read_options::ReadOptions};
use adam_governance::proposal::schema::SchemaValidator;
use adam_import::tables::{Grid, ParsedTable};
use adam_render::format::format_count;
use serde_json::Value;

/// Relative tolerance against an example; a heuristic that allows for rounding in user examples.
const RELATIVE_TOLERANCE: f64 = 0.005;
/// Absolute tolerance for an expected value of zero; a round value above f64 rounding error.
const ABSOLUTE_TOLERANCE: f64 = 1e-9;

/// Returns whether `actual` matches `expected`, ignoring extra object keys and rounding.
pub fn matches_expected(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(actual), Value::Object(expected)) => {
            expected.iter().all(|(key, expected)| {
                actual
                    .get(key)
                    .is_some_and(|actual| matches_expected(actual, expected))
            })
        }
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len()
                && actual
                    .iter()
                    .zip(expected)
                    .all(|(actual, expected)| matches_expected(actual, expected))
        }
        _ => actual.as_f64().zip(expected.as_f64()).map_or(
            actual == expected,
            |(actual, expected)| {
                (actual - expected).abs()
                    <= RELATIVE_TOLERANCE * expected.abs() + ABSOLUTE_TOLERANCE
            },
        ),
    }
}

/// Validates `output` and returns a short summary of it. `reader_input` is set only for a reader.
pub fn validate_agent_output(
    contract: &SchemaValidator,
    reader_input: Option<&Value>,
    output: &Value,
    reference: Option<Value>,
) -> Result<String, String> {
    contract
        .validate_value(output, "the output")
        .map_err(|diagnostics| diagnostics[0].to_string())?;
    let Some(text) = reader_input.and_then(|input| input["text"].as_str()) else {
        return Ok(quote_text(&output.to_string()));
    };
    let count_records = |output: &Value| output["records"].as_array().map_or(0, Vec::len);
    let output_numbers = collect_record_numbers(output);
    let input_numbers = collect_text_numbers(text);
    if let Some(fabricated) = output_numbers
        .iter()
        .find(|number| !input_numbers.contains(number))
    {
        return Err(format!(
            "It returned {}, which is not in the file.",
            f64::from_bits(*fabricated)
        ));
    }
    match reference {
        Some(reference) if count_records(&reference) != count_records(output) => {
            return Err(format!(
                "It returned {}, but the file has {}.",
                format_count(count_records(output) as u64, "record"),
                count_records(&reference)
            ));
        }
        Some(reference)
            if 2 * output_numbers.len()
                < collect_record_numbers(&reference)
                    .len()
                    .min(2 * count_records(&reference)) =>
        {
            return Err("It omitted most of the file's numbers.".to_owned());
        }
        _ => {}
    }
    let table = Grid::from_records("the output", output)
        .and_then(|grid| ParsedTable::from_grid(&grid, &ReadOptions::default()));
    // A parse error, such as an ambiguous date, comes from the file and does not fail the reader.
    Ok(table.map_or_else(
        |diagnostic| diagnostic.to_string(),
        |table| format_table_shape(&table),
    ))
}

fn format_table_shape(table: &ParsedTable) -> String {
    let column_count = table.numbers.len() + table.texts.len() + usize::from(table.dates.is_some());
    let rows = format_count(table.lines.len() as u64, "row");
    format!("{rows} of {}", format_count(column_count as u64, "column"))
}

/// Returns the bit pattern of the absolute value of each number in a reader's records.
fn collect_record_numbers(output: &Value) -> Vec<u64> {
    let cells = output["records"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_object)
        .flat_map(|record| record.values());
    cells
        .filter_map(|cell| cell.as_f64().or_else(|| cell.as_str()?.parse().ok()))
        .filter(|number| number.is_finite())
        .map(|number| number.abs().to_bits())
        .collect()
}

fn collect_text_numbers(text: &str) -> HashSet<u64> {
    let parse_magnitudes = |text: &str| -> Vec<u64> {
        let words = text.split(|c: char| !(c.is_ascii_digit() || ".eE+-".contains(c)));
        words
            .flat_map(|word| [word, word.trim_matches(|c: char| !c.is_ascii_digit())])
            .filter_map(|word| word.parse::<f64>().ok())
            .map(|number| number.abs().to_bits())
            .collect()
    };
    // A comma may be a list separator or a thousands separator, so parse both ways.
    parse_magnitudes(text)
        .into_iter()
        .chain(parse_magnitudes(&text.replace(',', "")))
        .collect()
}
