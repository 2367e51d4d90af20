//! The percent cells of an `.xlsb` workbook ([MS-XLSB]), whose formats calamine does not expose.

use std::{collections::HashMap, iter};

use quick_xml::{Reader, events::Event};

use super::{
    binary::BinaryRecord,
    package::{PackageError, WorkbookPackage, get_attribute},
    percent::{CellPosition, PercentCells, PercentFormat, StyleTable},
};

const ROW_HEADER: u16 = 0x0000;
const CELL_BLANK: u16 = 0x0001;
const FORMULA_ERROR: u16 = 0x000B;
const SHORT_BLANK: u16 = 0x000C;
const SHORT_SHARED_STRING: u16 = 0x0012;
const FORMAT: u16 = 0x002C;
const XF: u16 = 0x002F;
const END_SHEET_DATA: u16 = 0x0092;
const BUNDLE_SHEET: u16 = 0x009C;
const BEGIN_CELL_XFS: u16 = 0x0269;

/// Returns the percent cells of each sheet, by sheet index.
pub fn read_percent_cells(bytes: &[u8]) -> Result<Vec<PercentCells>, PackageError> {
    let mut package = WorkbookPackage::from_bytes(bytes)?;
    let formats = read_styles(&package.read_part("xl/styles.bin")?).resolve_percent_formats();
    if formats.is_empty() {
        return Ok(Vec::new());
    }
    let targets = read_relationships(&package.read_xml("xl/_rels/workbook.bin.rels")?)?;
    let workbook = package.read_part("xl/workbook.bin")?;
    split_records(&workbook)
        .filter(|record| record.kind == BUNDLE_SHEET)
        .filter_map(|record| targets.get(&read_string(record, 8)?))
        .map(|target| {
            Ok(read_sheet(
                &package.read_part(&format!("xl/{target}"))?,
                &formats,
            ))
        })
        .collect()
}

/// Returns the target of each relationship, by ID.
fn read_relationships(xml: &str) -> Result<HashMap<String, String>, PackageError> {
    let mut reader = Reader::from_str(xml);
    let mut targets = HashMap::new();
    loop {
        match reader.read_event()? {
            Event::Start(element) | Event::Empty(element) => {
                targets
                    .extend(get_attribute(&element, "Id").zip(get_attribute(&element, "Target")));
            }
            Event::Eof => return Ok(targets),
            _ => {}
        }
    }
}

fn read_styles(part: &[u8]) -> StyleTable {
    let mut styles = StyleTable::default();
    for record in split_records(part) {
        match record.kind {
            FORMAT => (styles.custom_codes).extend(record.read_u16(0).zip(read_string(record, 2))),
            // The earlier XF records belong to named styles, which cells do not index.
            BEGIN_CELL_XFS => styles.format_ids.clear(),
            XF => styles.format_ids.extend(record.read_u16(2)),
            _ => {}
        }
    }
    styles
}

fn read_sheet(part: &[u8], formats: &HashMap<usize, PercentFormat>) -> PercentCells {
    const STYLE_INDEX_MASK: u32 = 0x00FF_FFFF;
    let mut cells = PercentCells::new();
    let mut next = CellPosition { row: 0, column: 0 };
    for record in split_records(part) {
        let first_field = record.read_u32(0).unwrap_or_default();
        let style_field = match record.kind {
            ROW_HEADER => {
                next = CellPosition {
                    row: first_field,
                    column: 0,
                };
                continue;
            }
            CELL_BLANK..=FORMULA_ERROR => {
                next.column = first_field;
                record.read_u32(4).unwrap_or_default()
            }
            // A short cell has no column field, and follows the previous cell.
            SHORT_BLANK..=SHORT_SHARED_STRING => first_field,
            END_SHEET_DATA => break,
            _ => continue,
        };
        if let Some(format) = formats.get(&((style_field & STYLE_INDEX_MASK) as usize)) {
            cells.insert(next, format.clone());
        }
        next.column = next.column.saturating_add(1);
    }
    cells
}

fn split_records(mut bytes: &[u8]) -> impl Iterator<Item = BinaryRecord<'_>> {
    iter::from_fn(move || {
        let kind = read_varint(&mut bytes, 2)? as u16;
        let length = read_varint(&mut bytes, 4)?;
        let data = bytes.split_off(..length)?;
        Some(BinaryRecord { kind, data })
    })
}

/// Reads a varint: seven bits per byte, least significant first. The high bit means that a byte
/// follows.
fn read_varint(bytes: &mut &[u8], max_length: usize) -> Option<usize> {
    let mut value = 0;
    for index in 0..max_length {
        let byte = bytes.split_off_first()?;
        value |= usize::from(byte & 0x7F) << (7 * index);
        if byte & 0x80 == 0 {
            break;
        }
    }
    Some(value)
}

/// Reads an `XLWideString`: a 32-bit length, then UTF-16.
fn read_string(record: BinaryRecord, offset: usize) -> Option<String> {
    record.read_utf16(offset + 4, record.read_u32(offset)? as usize)
}
