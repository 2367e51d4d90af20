//! Writes sheets as an Excel workbook. Text is stored as strings, so it is never evaluated as a
//! formula.

use adam_core::{error::Error, progress::Progress, time::format_iso};
use adam_render::{
    format::format_fixed,
    sheet::{Sheet, SheetCell},
};
use jiff::{
    SignedDuration,
    civil::{DateTime, Time, date},
};
use rust_xlsxwriter::{Format, FormatAlign, FormatBorder, Workbook, Worksheet, XlsxError};
use unicode_width::UnicodeWidthStr;

/// Excel's limit on the UTF-16 code units in a cell.
const MAX_CELL_UTF16_UNITS: usize = 32_767;
/// Rows per progress update, and the number sampled to set a column's width.
const BATCH_ROWS: usize = 1_000;
/// The most characters that Excel's General format displays.
const NUMBER_WIDTH: usize = 11;
/// In characters; a heuristic that keeps other columns on the screen.
const MAX_COLUMN_WIDTH: usize = 70;

struct CellFormats {
    text: Format,
    number: Format,
    count: Format,
    money: Format,
    percent: Format,
    date: Format,
    datetime: Format,
}

pub fn encode_workbook(sheets: &[Sheet], progress: &dyn Progress) -> Result<Vec<u8>, Error> {
    let map_error =
        |cause: XlsxError| Error::from_cause("the workbook could not be created", cause);
    let mut workbook = Workbook::new();
    let formats = CellFormats::new();
    let total_rows: usize = sheets.iter().map(|sheet| sheet.rows.len()).sum();
    for sheet in sheets {
        Sheet::validate_size(sheet.rows.len(), sheet.columns.len())?;
        let worksheet = workbook.add_worksheet();
        write_header(worksheet, sheet).map_err(map_error)?;
        for (first, rows) in (1..).step_by(BATCH_ROWS).zip(sheet.rows.chunks(BATCH_ROWS)) {
            for (row, cells) in (first..).zip(rows) {
                for (column, cell) in (0..).zip(cells) {
                    formats
                        .write_cell(worksheet, row, column, cell)
                        .map_err(map_error)?;
                }
            }
            // Compressing the file accounts for the other half of the progress.
            progress.report_progress(0.5 * rows.len() as f64 / total_rows as f64)?;
        }
    }
    let bytes = workbook.save_to_buffer().map_err(map_error)?;
    progress.report_progress(0.5)?;
    Ok(bytes)
}

/// Sets the sheet name and column widths, and writes a frozen header row with an autofilter.
fn write_header(worksheet: &mut Worksheet, sheet: &Sheet) -> Result<(), XlsxError> {
    let heading = Format::new()
        .set_bold()
        .set_border_bottom(FormatBorder::Thin);
    worksheet.set_name(&sheet.name)?.set_freeze_panes(1, 0)?;
    for (column, title) in (0..).zip(&sheet.columns) {
        let cells = sheet
            .rows
            .iter()
            .take(BATCH_ROWS)
            .filter_map(|row| row.get(usize::from(column)));
        let widths = cells.map(|cell| match cell {
            SheetCell::Empty => 0,
            SheetCell::Text(text) => text.width(),
            SheetCell::Money(amount) => format_fixed(*amount, 2).len(),
            SheetCell::Date(datetime) => format_iso(*datetime).len(),
            SheetCell::Number(_) | SheetCell::Count(_) | SheetCell::Fraction(_) => NUMBER_WIDTH,
        });
        let width = widths
            .fold(title.width() + 2, usize::max)
            .min(MAX_COLUMN_WIDTH)
            + 2;
        worksheet
            .set_column_width(column, width as f64)?
            .write_string_with_format(0, column, truncate_cell_text(title), &heading)?;
    }
    worksheet.autofilter(
        0,
        0,
        sheet.rows.len() as u32,
        sheet.columns.len().saturating_sub(1) as u16,
    )?;
    Ok(())
}

fn truncate_cell_text(text: &str) -> &str {
    let mut unit_count = 0;
    let mut characters = text.char_indices();
    let first_overflow = characters.find(|(_, c)| {
        unit_count += c.len_utf16();
        unit_count > MAX_CELL_UTF16_UNITS
    });
    first_overflow.map_or(text, |(end, _)| &text[..end])
}

/// Returns the Excel serial day number, or `None` before 1900-03-01, where Excel's numbering is
/// wrong because it treats 1900 as a leap year.
fn to_serial_days(datetime: DateTime) -> Option<f64> {
    let since_epoch = datetime.duration_since(date(1899, 12, 30).into());
    (datetime.date() >= date(1900, 3, 1))
        .then(|| since_epoch.div_duration_f64(SignedDuration::from_hours(24)))
}

impl CellFormats {
    fn new() -> Self {
        let build_format = |pattern: &str| Format::new().set_num_format(pattern);
        Self {
            // The quote prefix keeps the cell as text even after it is edited.
            text: Format::new()
                .set_quote_prefix()
                .set_align(FormatAlign::Left),
            number: Format::new(),
            count: build_format("#,##0"),
            money: build_format("#,##0.00"),
            percent: build_format("0.00%"),
            date: build_format("yyyy-mm-dd"),
            datetime: build_format("yyyy-mm-dd hh:mm"),
        }
    }

    fn write_cell(
        &self,
        worksheet: &mut Worksheet,
        row: u32,
        column: u16,
        cell: &SheetCell,
    ) -> Result<(), XlsxError> {
        let (number, format) = match *cell {
            SheetCell::Empty => return Ok(()),
            SheetCell::Text(_) => (None, &self.text),
            SheetCell::Number(number) => (Some(number), &self.number),
            SheetCell::Count(count) => (Some(count as f64), &self.count),
            SheetCell::Money(amount) => (Some(amount), &self.money),
            SheetCell::Fraction(fraction) => (Some(fraction), &self.percent),
            SheetCell::Date(datetime) if datetime.time() == Time::midnight() => {
                (to_serial_days(datetime), &self.date)
            }
            SheetCell::Date(datetime) => (to_serial_days(datetime), &self.datetime),
        };
        match number.filter(|number| number.is_finite()) {
            Some(number) => worksheet.write_number_with_format(row, column, number, format),
            None => worksheet.write_string_with_format(
                row,
                column,
                truncate_cell_text(&cell.to_text().unwrap_or_default()),
                &self.text,
            ),
        }
        .map(drop)
    }
}
