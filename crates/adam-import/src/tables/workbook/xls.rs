//! The percent cells of an `.xls` workbook ([MS-XLS]), whose formats calamine does not expose.

use std::{
    collections::HashMap,
    io::{self, Cursor, Read},
    iter,
};

use cfb::CompoundFile;
use encoding_rs::mem::decode_latin1;

use super::{
    binary::BinaryRecord,
    percent::{CellPosition, PercentCells, PercentFormat, StyleTable},
};

const FORMULA: u16 = 0x0006;
const EOF: u16 = 0x000A;
const BOUND_SHEET: u16 = 0x0085;
const MUL_RK: u16 = 0x00BD;
const XF: u16 = 0x00E0;
const NUMBER: u16 = 0x0203;
const RK: u16 = 0x027E;
const FORMAT: u16 = 0x041E;
const BOF: u16 = 0x0809;
/// The version in the BOF record of Excel 5 and 95.
const BIFF5: u16 = 0x0500;

/// Returns the percent cells of each sheet, by sheet index.
pub fn read_percent_cells(bytes: &[u8]) -> io::Result<Vec<PercentCells>> {
    let mut file = CompoundFile::open(Cursor::new(bytes))?;
    let mut stream = Vec::new();
    file.open_stream("Workbook")
        .or_else(|_| file.open_stream("Book"))?
        .read_to_end(&mut stream)?;

    let mut styles = StyleTable::default();
    let mut sheet_offsets = Vec::new();
    let is_biff5 = split_records(&stream)
        .next()
        .and_then(|bof| bof.read_u16(0))
        == Some(BIFF5);
    for record in read_substream(&stream) {
        match record.kind {
            FORMAT => (styles.custom_codes)
                .extend(record.read_u16(0).zip(read_format_code(record, is_biff5))),
            XF => styles.format_ids.extend(record.read_u16(2)),
            BOUND_SHEET => sheet_offsets.extend(record.read_u32(0)),
            _ => {}
        }
    }
    let formats = styles.resolve_percent_formats();
    if formats.is_empty() {
        return Ok(Vec::new());
    }
    let read_sheet = |offset: u32| {
        let mut cells = PercentCells::new();
        for record in read_substream(stream.get(offset as usize..).unwrap_or_default()) {
            add_cells(record, &formats, &mut cells);
        }
        cells
    };
    Ok(sheet_offsets.into_iter().map(read_sheet).collect())
}

fn split_records(mut bytes: &[u8]) -> impl Iterator<Item = BinaryRecord<'_>> {
    iter::from_fn(move || {
        let (kind, rest) = bytes.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let data;
        (data, bytes) = rest.split_at_checked(u16::from_le_bytes(*length).into())?;
        Some(BinaryRecord {
            kind: u16::from_le_bytes(*kind),
            data,
        })
    })
}

/// Returns the records from a BOF to its EOF, without nested substreams, which are embedded charts.
fn read_substream(bytes: &[u8]) -> impl Iterator<Item = BinaryRecord<'_>> {
    let records = split_records(bytes).scan(0, |depth, record| {
        *depth += i32::from(record.kind == BOF) - i32::from(record.kind == EOF);
        (*depth > 0).then_some((*depth == 1).then_some(record))
    });
    records.flatten()
}

/// Only the ASCII characters of a code matter, so BIFF5's code page is not consulted.
fn read_format_code(record: BinaryRecord, is_biff5: bool) -> Option<String> {
    if is_biff5 {
        return Some(decode_latin1(record.data.get(3..)?).into_owned());
    }
    let is_utf16 = record.data.get(4)? & 1 == 1;
    if is_utf16 {
        record.read_utf16(5, record.read_u16(2)?.into())
    } else {
        Some(decode_latin1(record.data.get(5..)?).into_owned())
    }
}

/// A numeric record starts with its row and first column. Each cell then starts with its style index.
fn add_cells(
    record: BinaryRecord,
    formats: &HashMap<usize, PercentFormat>,
    cells: &mut PercentCells,
) -> Option<()> {
    const RK_CELL_BYTES: usize = 6;
    let cell_count = match record.kind {
        NUMBER | RK | FORMULA => 1,
        // The row, the first column and the last column take 6 bytes.
        MUL_RK => record.data.len().checked_sub(6)? / RK_CELL_BYTES,
        _ => return None,
    };
    let row = record.read_u16(0)?.into();
    for (index, column) in (0..cell_count).zip(u32::from(record.read_u16(2)?)..) {
        let style_index = record.read_u16(4 + index * RK_CELL_BYTES)?;
        if let Some(format) = formats.get(&style_index.into()) {
            cells.insert(CellPosition { row, column }, format.clone());
        }
    }
    Some(())
}
