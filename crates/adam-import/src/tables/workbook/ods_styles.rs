//! OpenDocument cell styles, translated into Excel's format codes.

use std::{collections::HashMap, iter};

use quick_xml::{Reader, events::Event};

use super::{
    package::{PackageError, get_attribute},
    percent::PercentFormat,
};

/// Bounds the search of a style's ancestors, which may be cyclic in a corrupt file.
const MAX_INHERITANCE_DEPTH: usize = 32;

/// The cell styles that display a percent sign, by name.
pub struct CellStyles(HashMap<String, PercentFormat>);

struct CellStyle {
    parent_name: Option<String>,
    data_style_name: Option<String>,
}

/// An element such as `number:percentage-style`.
#[derive(Default)]
struct DataStyle {
    /// One section of a format code, with only the digit placeholder and the percent sign.
    section: String,
    mappings: Vec<StyleMapping>,
}

/// A `style:map`: another data style for the values that meet a condition.
struct StyleMapping {
    /// In Excel's syntax, such as `>=0`.
    condition: String,
    style_name: String,
}

#[derive(Default)]
struct StyleDefinitions {
    cell_styles: HashMap<String, CellStyle>,
    data_styles: HashMap<String, DataStyle>,
}

impl CellStyles {
    /// A definition in a later document replaces one of the same name in an earlier document.
    pub fn parse(documents: &[&str]) -> Result<Self, PackageError> {
        let mut definitions = StyleDefinitions::default();
        for xml in documents {
            definitions.add_document(xml)?;
        }
        let formats = definitions.cell_styles.iter().filter_map(|(name, style)| {
            let format = PercentFormat::parse(&definitions.build_format_code(style)?)?;
            Some((name.clone(), format))
        });
        Ok(Self(formats.collect()))
    }

    pub fn get_format(&self, style_name: &str) -> Option<&PercentFormat> {
        self.0.get(style_name)
    }
}

impl StyleDefinitions {
    fn add_document(&mut self, xml: &str) -> Result<(), PackageError> {
        let mut reader = Reader::from_str(xml);
        reader.config_mut().expand_empty_elements = true;
        loop {
            let element = match reader.read_event()? {
                Event::Start(element) if element.name().as_ref() != "office:body" => element,
                Event::Start(_) | Event::Eof => return Ok(()),
                _ => continue,
            };
            let Some(name) = get_attribute(&element, "style:name") else {
                continue;
            };
            match element.name().as_ref() {
                "style:style"
                    if get_attribute(&element, "style:family")
                        .is_some_and(|family| family == "table-cell") =>
                {
                    let style = CellStyle {
                        parent_name: get_attribute(&element, "style:parent-style-name"),
                        data_style_name: get_attribute(&element, "style:data-style-name"),
                    };
                    self.cell_styles.insert(name, style);
                }
                tag if tag.starts_with("number:") => {
                    let style = DataStyle::from_xml(&mut reader, tag)?;
                    self.data_styles.insert(name, style);
                }
                _ => {}
            }
        }
    }

    fn build_format_code(&self, style: &CellStyle) -> Option<String> {
        let ancestors = iter::successors(Some(style), |style| {
            self.cell_styles.get(style.parent_name.as_ref()?)
        });
        let name = (ancestors.take(MAX_INHERITANCE_DEPTH))
            .find_map(|style| style.data_style_name.as_ref())?;
        let data_style = self.data_styles.get(name)?;
        let conditional_sections = data_style.mappings.iter().filter_map(|mapping| {
            let section = &self.data_styles.get(&mapping.style_name)?.section;
            Some(format!("[{}]{section};", mapping.condition))
        });
        Some(conditional_sections.collect::<String>() + &data_style.section)
    }
}

impl DataStyle {
    /// Reads as far as the end of the element `tag`.
    fn from_xml(reader: &mut Reader<&[u8]>, tag: &str) -> Result<Self, PackageError> {
        let is_percentage = tag == "number:percentage-style";
        let mut style = Self::default();
        if is_percentage {
            style.section.push('%');
        }
        loop {
            match reader.read_event()? {
                Event::Start(element) => match element.name().as_ref() {
                    "number:number" | "number:scientific-number" | "number:fraction" => {
                        style.section.push('0');
                    }
                    "style:map" => {
                        let condition = get_attribute(&element, "style:condition");
                        let style_name = get_attribute(&element, "style:apply-style-name");
                        if let Some((condition, style_name)) = condition.zip(style_name) {
                            style.mappings.push(StyleMapping {
                                condition: condition.replace("value()", "").replace("!=", "<>"),
                                style_name,
                            });
                        }
                    }
                    _ => {}
                },
                Event::Text(text) if text.contains('%') => style.section.push_str("\\%"),
                Event::End(element) if element.name().as_ref() == tag => return Ok(style),
                Event::Eof => return Ok(style),
                _ => {}
            }
        }
    }
}
