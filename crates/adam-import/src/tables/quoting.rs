//! Detects a stray quote in delimited text, which would merge several cells or rows into one cell.
//!
//! `csv-core` accepts any input and does not report which cells were quoted, so the source text of a
//! suspect record is split again here. The result is used only for errors.

use super::numbers::{is_missing, is_number};

/// A quote that opens a cell by mistake. Offsets are bytes from the start of the record.
pub struct StrayQuote {
    pub offset: usize,
    /// The unrelated quote that would end the cell, if there is one.
    pub closing_offset: Option<usize>,
}

/// Finds a stray quote in `record`, the source text of one record. A quote inside a cell, such as
/// an inch mark, is literal, and a quoted cell may span lines.
pub fn find_stray_quote(record: &str, separator: char) -> Option<StrayQuote> {
    let record = record.trim_end_matches(['\r', '\n']);
    let cells = split_cells(record, separator);
    cells.iter().enumerate().find_map(|(index, cell)| {
        let quoted = cell.quoted?;
        let is_multiline = quoted.contains(['\r', '\n']);
        let is_stray = match cell.unquoted {
            None => is_multiline || quoted.contains(separator),
            Some(tail) if tail.trim().is_empty() => {
                is_multiline && has_embedded_rows(&cells, index, separator)
            }
            // The second quote does not end a cell. After a separator, it opens one.
            Some(_) => is_multiline || quoted.ends_with(separator),
        };
        is_stray.then(|| StrayQuote {
            offset: cell.offset,
            closing_offset: cell.unquoted.map(|_| cell.offset + 1 + quoted.len()),
        })
    })
}

struct SourceCell<'a> {
    offset: usize,
    /// The text between the quotes, if the cell starts with one.
    quoted: Option<&'a str>,
    /// The rest of the cell, or `None` if the quote is not closed.
    unquoted: Option<&'a str>,
}

impl<'a> SourceCell<'a> {
    fn get_text(&self) -> &'a str {
        self.quoted.or(self.unquoted).unwrap_or_default().trim()
    }
}

fn split_cells(record: &str, separator: char) -> Vec<SourceCell<'_>> {
    let mut cells = Vec::new();
    let mut remaining = Some(record);
    while let Some(text) = remaining {
        let mut cell = SourceCell {
            offset: record.len() - text.len(),
            quoted: None,
            unquoted: None,
        };
        let mut tail = Some(text);
        if let Some(inner) = text.strip_prefix('"') {
            let end = find_closing_quote(inner);
            cell.quoted = Some(&inner[..end.unwrap_or(inner.len())]);
            tail = end.map(|end| &inner[end + 1..]);
        }
        cell.unquoted = tail.and_then(|tail| tail.split(separator).next());
        remaining = tail.and_then(|tail| Some(tail.split_once(separator)?.1));
        cells.push(cell);
    }
    cells
}

/// Returns the offset of the first quote that is not part of an escaped pair.
fn find_closing_quote(text: &str) -> Option<usize> {
    let mut quotes = text.match_indices('"').map(|(offset, _)| offset).peekable();
    while let Some(offset) = quotes.next() {
        if quotes.next_if_eq(&(offset + 1)).is_none() {
            return Some(offset);
        }
    }
    None
}

/// Two stray quotes make a well-formed cell. It is recognised because, without them, the lines on
/// which it starts and ends are rows with the same column count and column types.
fn has_embedded_rows(cells: &[SourceCell], index: usize, separator: char) -> bool {
    let text = cells[index].quoted.unwrap_or_default();
    let mut lines = text.split(['\r', '\n']);
    let Some((first_line, last_line)) = lines.next().zip(lines.next_back()) else {
        return false;
    };
    let is_prose = text.contains(", ") && separator == ',' || !text.contains(separator);
    let first_row: Vec<&str> = (cells[..index].iter().map(SourceCell::get_text))
        .chain(first_line.split(separator).map(str::trim))
        .collect();
    let last_row: Vec<&str> = (last_line.split(separator).map(str::trim))
        .chain(cells[index + 1..].iter().map(SourceCell::get_text))
        .collect();
    let has_same_type = |(first, last): (&&str, &&str)| {
        is_number(first) == is_number(last) || is_missing(first) || is_missing(last)
    };
    !is_prose
        && cells.len() > 1
        && first_row.len() == last_row.len()
        && first_row.iter().zip(&last_row).all(has_same_type)
}

#[cfg(test)]
mod tests {
    use crate::tables::Grid;

    #[test]
    fn reports_line_of_stray_quote() {
        for rows in [
            "X,\"A shares,50\nM,Microsoft,70\nY,\"Y Corp\",10\n",
            "X,\"A shares,50\nM,Microsoft,70\n",
            "X,\"A shares,50\nM,Microsoft,\"70\"",
            "X,\"A shares,50",
            "X,\"A shares,\"50\"\n",
            "X,\"A shares,50\nM,Microsoft,70\nY,Pipes 12\",10\n",
            "\"X,A shares,50\nY,Pipes 12\",10\n",
            "X,5\" disks,\"50\nM,Microsoft,70\n",
        ] {
            for (separator, line_end) in [(",", "\n"), (";", "\r\n"), ("\t", "\r")] {
                let text = format!("Symbol,Name,Value\nA,Apple,100\n{rows}")
                    .replace(',', separator)
                    .replace('\n', line_end);
                let diagnostic = Grid::parse("t.csv", &text).err().expect(&text);
                assert_eq!(diagnostic.location.line, Some(3), "{text:?}");
            }
        }
    }

    #[test]
    fn reads_multiline_cells_and_inch_marks() {
        for (source, expected) in [
            ("\"Apple\nInc\"", "Apple\nInc"),
            (
                "\"1 High St, Flat 2\nLeeds, UK\"",
                "1 High St, Flat 2\nLeeds, UK",
            ),
            ("\"Street,Town\nCounty,UK\"", "Street,Town\nCounty,UK"),
            ("\"a \"\"b\"\",\nc\"", "a \"b\",\nc"),
            ("12\" pipes", "12\" pipes"),
            ("\"Acme, Inc.\" class A", "Acme, Inc. class A"),
        ] {
            let text = format!("Symbol,Name,Value\nA,{source},100\nB,{source},5\n");
            let grid = Grid::parse("t.csv", &text).unwrap();
            assert_eq!(grid.rows.len(), 3, "{source}");
            assert_eq!(grid.rows[1].cells, ["A", expected, "100"]);
        }
    }
}
