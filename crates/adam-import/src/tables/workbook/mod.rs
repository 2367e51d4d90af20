//! Reads one sheet of an Excel or OpenDocument workbook into a grid.

mod binary;
mod ods;
mod ods_styles;
mod package;
mod percent;
mod xls;
mod xlsb;

use std::{fmt::Display, io::Cursor};

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation, quote_text},
    limits::TABLE_BYTES,
    names::{self, normalize_name},
};
use calamine::{Data, Reader, Sheet, SheetVisible, Sheets, Style, XlsxError};
use percent::{CellPosition, PercentCells, PercentFormat};

use super::{
    grid::Grid,
    numbers::{format_unambiguous, is_number},
};

/// Excel's maximum of 16,384 columns, enforced even if a corrupt file declares more.
const COLUMN_LIMIT: u32 = 1 << 14;

struct WorkbookReader<'a> {
    file: &'a str,
    reader: Sheets<Cursor<&'a [u8]>>,
    sheets: Vec<Sheet>,
    /// By sheet index. Empty for `.xlsx`, whose formats calamine reads with the cells.
    percent_cells: Vec<PercentCells>,
}

/// Reads the sheet `sheet_name`, or else the visible sheet with the most rows of numbers.
pub fn read_workbook(
    file: &str,
    bytes: &[u8],
    sheet_name: Option<&str>,
) -> Result<Grid, Diagnostic> {
    let mut workbook = WorkbookReader::from_bytes(file, bytes)?;
    match sheet_name {
        Some(name) => workbook.read_sheet(workbook.find_sheet(name)?),
        None => workbook.read_default_sheet(),
    }
}

impl<'a> WorkbookReader<'a> {
    fn from_bytes(file: &'a str, bytes: &'a [u8]) -> Result<Self, Diagnostic> {
        let reader = calamine::open_workbook_auto_from_rs(Cursor::new(bytes))
            .map_err(build_workbook_error)?;
        let percent_cells = match reader {
            Sheets::Xlsx(_) => Vec::new(),
            Sheets::Xls(_) => xls::read_percent_cells(bytes).map_err(build_workbook_error)?,
            Sheets::Xlsb(_) => xlsb::read_percent_cells(bytes).map_err(build_workbook_error)?,
            Sheets::Ods(_) => ods::read_percent_cells(bytes).map_err(build_workbook_error)?,
        };
        Ok(Self {
            file,
            sheets: reader.sheets_metadata().to_vec(),
            reader,
            percent_cells,
        })
    }

    fn find_sheet(&self, name: &str) -> Result<usize, Diagnostic> {
        let list_names = || self.sheets.iter().map(|sheet| sheet.name.as_str());
        list_names()
            .position(|sheet_name| sheet_name == name)
            .or_else(|| {
                list_names()
                    .position(|sheet_name| normalize_name(sheet_name) == normalize_name(name))
            })
            .ok_or_else(|| {
                Diagnostic::new(format!("there is no sheet {}", quote_text(name)))
                    .with_hint(names::suggest_name(name, list_names()))
            })
    }

    fn read_default_sheet(&mut self) -> Result<Grid, Diagnostic> {
        struct SheetCandidate {
            index: usize,
            numeric_row_count: usize,
            grid: Grid,
        }

        let mut best: Option<SheetCandidate> = None;
        // The sheets that are hidden or non-empty.
        let mut listed_indexes = Vec::new();
        for index in 0..self.sheets.len() {
            if self.sheets[index].visible != SheetVisible::Visible {
                listed_indexes.push(index);
                continue;
            }
            let grid = self.read_sheet(index)?;
            if grid.rows.is_empty() {
                continue;
            }
            listed_indexes.push(index);
            let rows = grid.rows.iter();
            let numeric_row_count = rows
                .filter(|row| row.iter_non_empty().any(is_number))
                .count();
            if (best.as_ref()).is_none_or(|best| numeric_row_count > best.numeric_row_count) {
                best = Some(SheetCandidate {
                    index,
                    numeric_row_count,
                    grid,
                });
            }
        }
        listed_indexes.retain(|&index| best.as_ref().is_none_or(|best| best.index != index));
        let other_sheets = self.describe_sheets(&listed_indexes);
        let Some(SheetCandidate {
            index, mut grid, ..
        }) = best
        else {
            let diagnostic = Diagnostic::new("no visible sheet has any cells");
            return Err(if other_sheets.is_empty() {
                diagnostic.with_hint("Check that this is the right file.")
            } else {
                diagnostic.with_hint(format!("Unhide or name the sheet to read: {other_sheets}."))
            });
        };
        if !other_sheets.is_empty() {
            let name = quote_text(&self.sheets[index].name);
            let note = format!("the sheet {name} is read, and not {other_sheets}");
            grid.skipped
                .push(SourceLocation::from_file(self.file).build_diagnostic(note));
        }
        Ok(grid)
    }

    fn describe_sheets(&self, indexes: &[usize]) -> String {
        let describe_sheet = |&index: &usize| match &self.sheets[index] {
            sheet if sheet.visible == SheetVisible::Visible => quote_text(&sheet.name),
            sheet => format!("{} (hidden)", quote_text(&sheet.name)),
        };
        Vec::from_iter(indexes.iter().map(describe_sheet)).join(", ")
    }

    fn read_sheet(&mut self, index: usize) -> Result<Grid, Diagnostic> {
        let name = &self.sheets[index].name;
        let mut grid = Grid::new(self.file, b',');
        let mut line = 0;
        let mut cells = Vec::new();
        let mut byte_count = 0;
        let mut add_cell = |position: CellPosition, data: &Data, format: Option<&PercentFormat>| {
            if u64::from(position.row) + 1 != line {
                grid.push(line, std::mem::take(&mut cells))?;
                line = u64::from(position.row) + 1;
            }
            if *data != Data::Empty && position.column < COLUMN_LIMIT {
                // Shared strings are stored once, so the expanded size is checked.
                let text = format_cell(data, format);
                byte_count += text.len() as u64;
                TABLE_BYTES.check_amount(byte_count)?;
                cells.resize(position.column as usize, "".into());
                cells.push(text.into());
            }
            Ok::<_, Diagnostic>(())
        };
        if let Sheets::Xlsx(workbook) = &mut self.reader {
            // Cells are streamed, since a range is dense and one outlying cell can give it billions
            // of entries.
            let mut reader = match workbook.worksheet_cells_reader(name) {
                Err(XlsxError::NotAWorksheet(_)) => return Ok(grid),
                reader => reader.map_err(build_workbook_error)?,
            };
            let formats = Vec::from_iter(reader.styles().iter().map(get_percent_format));
            while let Some((cell, style_id)) = reader
                .next_cell_with_style_id()
                .map_err(build_workbook_error)?
            {
                let (row, column) = cell.get_position();
                let format = formats.get(style_id).and_then(Option::as_ref);
                add_cell(
                    CellPosition { row, column },
                    &cell.get_value().clone().into(),
                    format,
                )?;
            }
        } else {
            let range = self
                .reader
                .worksheet_range(name)
                .map_err(build_workbook_error)?;
            let (top, left) = range.start().unwrap_or_default();
            let formats = self.percent_cells.get(index);
            for (row, column, data) in range.used_cells() {
                let position = CellPosition {
                    row: top + row as u32,
                    column: left + column as u32,
                };
                add_cell(
                    position,
                    data,
                    formats.and_then(|formats| formats.get(&position)),
                )?;
            }
        }
        grid.push(line, cells)?;
        Ok(grid)
    }
}

fn get_percent_format(style: &Style) -> Option<PercentFormat> {
    let format = style.number_format.as_ref()?;
    // calamine gives `General` for a built-in format that it does not know.
    let code = Some(format.format_code.as_str()).filter(|&code| code != "General");
    PercentFormat::from_format_id(format.format_id.unwrap_or_default(), code)
}

/// Returns the size in bytes of an OpenDocument's non-empty cells after expanding repeated rows and
/// columns, as calamine does.
pub fn estimate_expanded_size(content: &str) -> u64 {
    let parse_repeat_count = |element: &str, attribute: &str| {
        let (_, value) = element.split('>').next()?.split_once(attribute)?;
        value.split(['"', '\'']).nth(1)?.parse::<u64>().ok()
    };
    let measure_row = |row_xml: &str| {
        let cells = row_xml
            .split("<table:table-cell")
            .filter(|cell| cell.contains("office:value"));
        let sizes = cells.map(|cell| {
            (cell.len() as u64)
                .saturating_mul(parse_repeat_count(cell, "columns-repeated").unwrap_or(1))
        });
        sizes
            .fold(0, u64::saturating_add)
            .saturating_mul(parse_repeat_count(row_xml, "rows-repeated").unwrap_or(1))
    };
    content
        .split("<table:table-row")
        .map(measure_row)
        .fold(0, u64::saturating_add)
}

/// Formats the cell as in a CSV export, without rounding.
fn format_cell(data: &Data, percent_format: Option<&PercentFormat>) -> String {
    let format_number = |number| match percent_format {
        Some(format) => format.format_value(number),
        None => format_unambiguous(number),
    };
    match data {
        Data::Float(number) => format_number(*number),
        Data::Int(number) => format_number(*number as f64),
        Data::DateTime(datetime) if datetime.is_datetime() => match datetime.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, _) => format!("{year:04}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, _) => {
                format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
            }
        },
        Data::String(text) => text.trim().to_owned(),
        other => other.to_string(),
    }
}

fn build_workbook_error(cause: impl Display) -> Diagnostic {
    Diagnostic::new(format!("the file cannot be read as a workbook: {cause}")).with_hint(
        "Save it again as .xlsx or CSV, without a password. Unpack a zip file of several tables.",
    )
}
