//! The parts of a zipped workbook.

use std::io::{self, Cursor, Read};

use quick_xml::{XmlVersion, events::BytesStart};
use zip::{ZipArchive, result::ZipError};

#[derive(Debug, thiserror::Error)]
pub enum PackageError {
    #[error(transparent)]
    Zip(#[from] ZipError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Xml(#[from] quick_xml::Error),
}

pub struct WorkbookPackage<'a>(ZipArchive<Cursor<&'a [u8]>>);

impl<'a> WorkbookPackage<'a> {
    pub fn from_bytes(bytes: &'a [u8]) -> Result<Self, PackageError> {
        Ok(Self(ZipArchive::new(Cursor::new(bytes))?))
    }

    /// Part names are case-insensitive. A part that is absent is empty.
    pub fn read_part(&mut self, name: &str) -> Result<Vec<u8>, PackageError> {
        let mut bytes = Vec::new();
        for index in 0..self.0.len() {
            let mut entry = self.0.by_index(index)?;
            if entry.name_raw().eq_ignore_ascii_case(name.as_bytes()) {
                entry.read_to_end(&mut bytes)?;
                break;
            }
        }
        Ok(bytes)
    }

    pub fn read_xml(&mut self, name: &str) -> Result<String, PackageError> {
        Ok(String::from_utf8_lossy_owned(self.read_part(name)?))
    }
}

pub fn get_attribute(element: &BytesStart, name: &str) -> Option<String> {
    let attribute = element.try_get_attribute(name).ok()??;
    let value = attribute.normalized_value(XmlVersion::Implicit1_0).ok()?;
    Some(value.into_owned())
}
