//! Little-endian fields of the records in `.xls` and `.xlsb` files.

use encoding_rs::UTF_16LE;

/// Each accessor returns `None` if the record is too short for the field.
#[derive(Clone, Copy)]
pub struct BinaryRecord<'a> {
    pub kind: u16,
    pub data: &'a [u8],
}

impl BinaryRecord<'_> {
    pub fn read_u16(self, offset: usize) -> Option<u16> {
        Some(u16::from_le_bytes(*self.data.get(offset..)?.first_chunk()?))
    }

    pub fn read_u32(self, offset: usize) -> Option<u32> {
        Some(u32::from_le_bytes(*self.data.get(offset..)?.first_chunk()?))
    }

    pub fn read_utf16(self, offset: usize, unit_count: usize) -> Option<String> {
        let bytes = self.data.get(offset..)?.get(..unit_count.checked_mul(2)?)?;
        Some(UTF_16LE.decode_without_bom_handling(bytes).0.into_owned())
    }
}
