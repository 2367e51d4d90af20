//! The percent cells of an OpenDocument spreadsheet, whose formats calamine does not expose.

use std::{iter, ops::Range};

use quick_xml::{
    Reader,
    events::{BytesStart, Event},
};

use super::{
    COLUMN_LIMIT,
    ods_styles::CellStyles,
    package::{PackageError, WorkbookPackage, get_attribute},
    percent::{CellPosition, PercentCells, PercentFormat},
};

/// The most rows that calamine reads of a sheet.
const ROW_LIMIT: u32 = 1 << 20;

/// Returns the percent cells of each sheet, by sheet index.
pub fn read_percent_cells(bytes: &[u8]) -> Result<Vec<PercentCells>, PackageError> {
    let mut package = WorkbookPackage::from_bytes(bytes)?;
    let content = package.read_xml("content.xml")?;
    let styles = CellStyles::parse(&[&package.read_xml("styles.xml")?, &content])?;
    let mut sheets = Vec::new();
    let mut reader = Reader::from_str(&content);
    reader.config_mut().expand_empty_elements = true;
    loop {
        match reader.read_event()? {
            Event::Start(element)
                if element.name().as_ref() == "table:table"
                    && get_attribute(&element, "table:name").is_some() =>
            {
                sheets.push(read_sheet(&mut reader, &styles)?);
            }
            Event::Eof => return Ok(sheets),
            _ => {}
        }
    }
}

fn read_sheet(
    reader: &mut Reader<&[u8]>,
    styles: &CellStyles,
) -> Result<PercentCells, PackageError> {
    const DEFAULT_STYLE: &str = "table:default-cell-style-name";
    const COLUMN_REPEATS: &str = "table:number-columns-repeated";

    let percentage_format = PercentFormat::parse("0%");
    let mut cells = PercentCells::new();
    let mut column_formats = Vec::new();
    let mut row_style = None;
    let mut rows = 0..0;
    let mut columns = 0..0;
    loop {
        let element = match reader.read_event()? {
            Event::Start(element) => element,
            Event::End(element) if element.name().as_ref() == "table:table" => return Ok(cells),
            Event::Eof => return Ok(cells),
            _ => continue,
        };
        match element.name().as_ref() {
            "table:table-column" => {
                let style = get_attribute(&element, DEFAULT_STYLE);
                let format = style.and_then(|name| styles.get_format(&name));
                let start = column_formats.len() as u32;
                let repeated = get_repeat_range(&element, COLUMN_REPEATS, start, COLUMN_LIMIT);
                column_formats.extend(iter::repeat_n(format, repeated.len()));
            }
            "table:table-row" => {
                row_style = get_attribute(&element, DEFAULT_STYLE);
                rows =
                    get_repeat_range(&element, "table:number-rows-repeated", rows.end, ROW_LIMIT);
                columns = 0..0;
            }
            "table:table-cell" | "table:covered-table-cell" => {
                columns = get_repeat_range(&element, COLUMN_REPEATS, columns.end, COLUMN_LIMIT);
                reader.read_to_end(element.name())?;
                if get_attribute(&element, "office:value").is_none() {
                    continue;
                }
                let style = get_attribute(&element, "table:style-name");
                let is_percentage = get_attribute(&element, "office:value-type")
                    .is_some_and(|value_type| value_type == "percentage");
                for column in columns.clone() {
                    let format = match style.as_ref().or(row_style.as_ref()) {
                        Some(name) => styles.get_format(name),
                        None => column_formats.get(column as usize).copied().flatten(),
                    };
                    if let Some(format) =
                        format.or(percentage_format.as_ref().filter(|_| is_percentage))
                    {
                        let positions = rows.clone().map(|row| CellPosition { row, column });
                        cells.extend(positions.map(|position| (position, format.clone())));
                    }
                }
            }
            _ => {}
        }
    }
}

/// Returns the indexes that `element` covers from `start`, given the repeat count in its
/// `attribute`.
fn get_repeat_range(element: &BytesStart, attribute: &str, start: u32, limit: u32) -> Range<u32> {
    let count = get_attribute(element, attribute).and_then(|count| count.parse().ok());
    start..start.saturating_add(count.unwrap_or(1)).min(limit)
}
