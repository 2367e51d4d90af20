//! Reads a causal graph from an edge list, one link per row.

use std::collections::HashMap;

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation, quote_text},
    names::normalize_name,
    read_options::ReadOptions,
};
use adam_model::causal::{
    ModelDocument,
    formats::{AttributeMap, GraphBuilder},
};
use compact_str::CompactString;
use unicode_normalization::UnicodeNormalization;

use super::{
    grid::{Grid, GridRow, build_row_width_error, is_comment},
    numbers::{
        NumberParser, add_column_title, is_missing, is_number, is_percentage, shift_decimal_point,
    },
};

struct EndpointTitles {
    cause: &'static str,
    effect: &'static str,
}

/// Recognized pairs of titles for the cause and effect columns.
const ENDPOINT_TITLES: [EndpointTitles; 7] = [
    EndpointTitles {
        cause: "cause",
        effect: "effect",
    },
    EndpointTitles {
        cause: "from",
        effect: "to",
    },
    EndpointTitles {
        cause: "source",
        effect: "target",
    },
    EndpointTitles {
        cause: "parent",
        effect: "child",
    },
    EndpointTitles {
        cause: "src",
        effect: "dst",
    },
    EndpointTitles {
        cause: "source",
        effect: "destination",
    },
    EndpointTitles {
        cause: "tail",
        effect: "head",
    },
];

/// The attributes that may be numbers.
const NUMERIC_KEYS: [&str; 7] = [
    "impact",
    "pull",
    "anchor",
    "accrual",
    "threshold",
    "confidence",
    "lag",
];

/// The rows of an edge list, and the role of each column.
struct EdgeTable<'a> {
    /// Empty if there is no header.
    titles: &'a [CompactString],
    rows: &'a [GridRow],
    cause_column: usize,
    effect_column: usize,
}

impl<'a> EdgeTable<'a> {
    /// A two-column table needs no header: the first column is the cause.
    fn from_grid(grid: &'a Grid) -> Option<Self> {
        let try_header = |index: usize| {
            let titles = &grid.rows[index].cells;
            let find_column =
                |title: &str| titles.iter().position(|cell| normalize_name(cell) == title);
            ENDPOINT_TITLES.iter().find_map(|endpoints| {
                Some(Self {
                    titles,
                    rows: &grid.rows[index + 1..],
                    cause_column: find_column(endpoints.cause)?,
                    effect_column: find_column(endpoints.effect)?,
                })
            })
        };
        (0..grid.rows.len()).find_map(try_header).or_else(|| {
            let has_two_columns = grid.rows.iter().all(|row| row.cells.len() == 2);
            has_two_columns.then_some(Self {
                titles: &[],
                rows: &grid.rows,
                cause_column: 0,
                effect_column: 1,
            })
        })
    }
}

/// Returns the link attribute that a column with `title` holds.
fn normalize_key(title: &str) -> String {
    match normalize_name(title).as_str() {
        "weight" | "coefficient" => "impact".to_owned(),
        "type" | "relation" | "predicate" => "kind".to_owned(),
        "evidence" | "datasource" => "source".to_owned(),
        other => other.to_owned(),
    }
}

pub fn read_edges(grid: &Grid, options: &ReadOptions) -> Result<ModelDocument, Diagnostic> {
    let EdgeTable {
        titles,
        rows,
        cause_column,
        effect_column,
    } = EdgeTable::from_grid(grid).ok_or_else(|| {
        SourceLocation::from_file(&grid.file)
            .build_diagnostic("the graph format is not recognized")
            .with_hint(
                "Give Turtle, DOT, dagitty, GML, BIF, or a table with the columns `cause` and \
                 `effect`.",
            )
    })?;
    let endpoint_columns = [cause_column, effect_column];
    let keys: Vec<String> = titles.iter().map(|title| normalize_key(title)).collect();
    let get_cells = |column| rows.iter().map(move |row| row.get_cell(column));
    let numeric_cells = (0..keys.len())
        .filter(|&column| NUMERIC_KEYS.contains(&keys[column].as_str()))
        .flat_map(get_cells);
    let default_parser = NumberParser::resolve_default(options, numeric_cells, grid.separator);
    let number_parsers: Vec<NumberParser> = (0..keys.len())
        .map(|column| {
            NumberParser::infer_decimal_mark(get_cells(column)).with_fallback(default_parser)
        })
        .collect();
    let mut builder = GraphBuilder::default();
    let mut name_registry = NameRegistry::default();
    for row in rows
        .iter()
        .filter(|row| !is_comment(row) && row.cells != titles)
    {
        if !titles.is_empty()
            && row
                .cells
                .iter()
                .skip(titles.len())
                .any(|cell| is_number(cell))
        {
            return Err(build_row_width_error(row.cells.len(), titles.len())
                .with_location(&grid.locate_row(row)));
        }
        // `-` is a negative sign here, not a missing value.
        let is_present = |cell: &str| cell == "-" || !is_missing(cell);
        let attributes: AttributeMap = (row.cells.iter().zip(&keys).enumerate())
            .filter(|(column, (cell, _))| !endpoint_columns.contains(column) && is_present(cell))
            .map(|(column, (cell, key))| {
                let value =
                    read_attribute(key, cell, number_parsers[column]).map_err(|diagnostic| {
                        add_column_title(&titles[column], diagnostic)
                            .with_location(&grid.locate_row(row))
                    })?;
                Ok((key.clone(), value))
            })
            .collect::<Result<_, Diagnostic>>()?;
        let [cause, effect] =
            endpoint_columns.map(|column| name_registry.register_name(row.get_cell(column)));
        cause
            .and_then(|cause| builder.add_link(&cause, &effect?, &attributes))
            .map_err(|diagnostic| diagnostic.with_location(&grid.locate_row(row)))?;
    }
    Ok(builder.into_document(&grid.file))
}

/// Normalizes a numeric attribute to plain digits. Any other value is validated with its link.
fn read_attribute(
    key: &str,
    cell: &str,
    number_parser: NumberParser,
) -> Result<String, Diagnostic> {
    if !NUMERIC_KEYS.contains(&key) || !is_number(cell) {
        return Ok(cell.to_owned());
    }
    let mut number = number_parser.parse_cell(cell)?;
    // A threshold is in its variable's unit, where 5% is 5. The others are ratios.
    if is_percentage(cell) && key != "threshold" {
        number = shift_decimal_point(number, -2);
    }
    Ok(number.to_string())
}

/// The first spelling of each name, by normalized name. A variant spelling is rejected, since it
/// would silently create a second node.
#[derive(Default)]
struct NameRegistry(HashMap<String, String>);

impl NameRegistry {
    fn register_name(&mut self, cell: &str) -> Result<String, Diagnostic> {
        let name: String = Vec::from_iter(cell.split_whitespace())
            .join(" ")
            .nfc()
            .collect();
        if name.is_empty() {
            let diagnostic = Diagnostic::new("the row lacks a cause or an effect");
            return Err(diagnostic.with_hint("Fill it in, or remove the row."));
        }
        let normalized = name.trim_end_matches('.').to_lowercase();
        let first_spelling = self.0.entry(normalized).or_insert_with(|| name.clone());
        if *first_spelling == name {
            return Ok(name);
        }
        Err(Diagnostic::new(format!(
            "{} differs only in case or punctuation from {} in an earlier row",
            quote_text(&name),
            quote_text(first_spelling)
        ))
        .with_hint("Use one spelling if they are the same variable, or else rename one."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merges_composed_and_decomposed_accents() {
        let grid = Grid::parse("g.csv", "cause,effect\nCaf\u{e9},b\nCafe\u{301},c").unwrap();
        assert_eq!(
            read_edges(&grid, &ReadOptions::default())
                .unwrap()
                .build_model()
                .unwrap()
                .variables
                .len(),
            3
        );
    }
}
