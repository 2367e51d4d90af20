//! Number formats that display a percent sign, and the text that a CSV export has for their cells.

use std::{cmp::Ordering, collections::HashMap, rc::Rc};

use crate::tables::numbers::{format_unambiguous, shift_decimal_point};

/// A zero-based cell position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CellPosition {
    pub row: u32,
    pub column: u32,
}

/// The cells of one sheet that have a percent format.
pub type PercentCells = HashMap<CellPosition, PercentFormat>;

/// A format code (ECMA-376 part 1, 18.8.31) with a percent sign in at least one section.
#[derive(Clone, Debug)]
pub struct PercentFormat(Rc<[FormatSection]>);

/// One of the semicolon-separated parts of a format code.
#[derive(Debug, Default)]
struct FormatSection {
    condition: Option<FormatCondition>,
    /// False for a section such as `"-"`, which does not display the value.
    has_digits: bool,
    has_percent_sign: bool,
    /// Each `%` that is neither quoted nor escaped multiplies the value by 100.
    decimal_shift: i32,
}

/// A test such as `[>=100]`.
#[derive(Debug)]
struct FormatCondition {
    accepted: &'static [Ordering],
    operand: f64,
}

impl PercentFormat {
    /// `custom_code` is the workbook's own definition of `format_id`, if it has one.
    pub fn from_format_id(format_id: u32, custom_code: Option<&str>) -> Option<Self> {
        // 67 and 68 are the Thai locale's equivalents of 9 (`0%`) and 10 (`0.00%`).
        let builtin_code = matches!(format_id, 9 | 10 | 67 | 68).then_some("0%");
        Self::parse(custom_code.or(builtin_code)?)
    }

    /// Returns `None` if `code` displays no percent sign.
    pub fn parse(code: &str) -> Option<Self> {
        let mut sections = Vec::new();
        let mut section = FormatSection::default();
        let mut characters = code.chars();
        while let Some(character) = characters.next() {
            let mut read_until =
                |end: char| String::from_iter(characters.by_ref().take_while(|&next| next != end));
            match character {
                '"' => section.has_percent_sign |= read_until('"').contains('%'),
                '[' => {
                    section.condition =
                        FormatCondition::parse(&read_until(']')).or(section.condition)
                }
                '\\' => section.has_percent_sign |= characters.next() == Some('%'),
                // The next character is only a padding width or a fill.
                '_' | '*' => _ = characters.next(),
                '%' => {
                    section.has_percent_sign = true;
                    section.decimal_shift += 2;
                }
                // `G` starts `General`.
                '0' | '#' | '?' | 'G' => section.has_digits = true,
                ';' => sections.push(std::mem::take(&mut section)),
                _ => {}
            }
        }
        sections.push(section);
        let has_percent_sign = sections.iter().any(|section| section.has_percent_sign);
        has_percent_sign.then(|| Self(sections.into()))
    }

    /// Formats 0.065 as `6.5%`. The value is not rounded to the displayed decimal places.
    pub fn format_value(&self, value: f64) -> String {
        match self.select_section(value) {
            Some(section) if section.has_percent_sign => {
                let percentage = shift_decimal_point(value, section.decimal_shift);
                format_unambiguous(percentage) + "%"
            }
            _ => format_unambiguous(value),
        }
    }

    fn select_section(&self, value: f64) -> Option<&FormatSection> {
        let selected = if self.0.iter().any(|section| section.condition.is_some()) {
            self.0.iter().find(|section| {
                (section.condition.as_ref()).is_none_or(|condition| condition.accepts_value(value))
            })
        } else {
            // The sections are for positive values, negative values and zero.
            self.0.get(match value.partial_cmp(&0.0)? {
                Ordering::Greater => 0,
                Ordering::Less => 1,
                Ordering::Equal => 2,
            })
        };
        selected
            .filter(|section| section.has_digits)
            .or_else(|| self.0.iter().find(|section| section.has_digits))
    }
}

impl FormatCondition {
    /// Returns `None` for other bracketed text, such as a colour or a locale.
    fn parse(text: &str) -> Option<Self> {
        use Ordering::{Equal, Greater, Less};

        let operand = text.trim_start_matches(['<', '>', '=']);
        let accepted: &[Ordering] = match text.strip_suffix(operand)? {
            "<" => &[Less],
            "<=" => &[Less, Equal],
            "=" => &[Equal],
            "<>" => &[Less, Greater],
            ">=" => &[Equal, Greater],
            ">" => &[Greater],
            _ => return None,
        };
        Some(Self {
            accepted,
            operand: operand.trim().parse().ok()?,
        })
    }

    fn accepts_value(&self, value: f64) -> bool {
        (value.partial_cmp(&self.operand)).is_some_and(|ordering| self.accepted.contains(&ordering))
    }
}

/// The number formats of a binary workbook, whose cells refer to styles by index.
#[derive(Default)]
pub struct StyleTable {
    /// By format ID.
    pub custom_codes: HashMap<u16, String>,
    /// By style index.
    pub format_ids: Vec<u16>,
}

impl StyleTable {
    /// Returns the percent formats by style index. Styles with no percent sign are omitted.
    pub fn resolve_percent_formats(&self) -> HashMap<usize, PercentFormat> {
        let resolve_style = |(index, &format_id): (usize, &u16)| {
            let custom_code = self.custom_codes.get(&format_id).map(String::as_str);
            Some((
                index,
                PercentFormat::from_format_id(format_id.into(), custom_code)?,
            ))
        };
        let styles = self.format_ids.iter().enumerate();
        styles.filter_map(resolve_style).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scales_value_by_format_code() {
        for (code, value, expected) in [
            ("0.00%", 0.065, "6.5%"),
            ("0%", 0.07, "7%"),
            ("0%", 0.1 + 0.2, "30%"),
            ("0%", 0.012_345_678_901_234_5, "1.23456789012345%"),
            ("0%%", 0.065, "650%"),
            ("0.00\"%\"", 6.5, "6.5%"),
            ("0.00\\%", 6.5, "6.5%"),
            ("\"a;b\"0.0%", -0.5, "-50%"),
            ("[$-409]0.0%_);[Red]\\(0.0%\\);\"-\"", -0.0125, "-1.25%"),
            ("0.0%;;", -0.02, "-2%"),
            ("[<=1]0.0%;#,##0", 0.3, "30%"),
            ("[<=1]0.0%;#,##0", 250_000.0, "250000"),
        ] {
            let format = PercentFormat::parse(code).unwrap();
            assert_eq!(format.format_value(value), expected, "{code}");
        }
    }

    #[test]
    fn ignores_percent_in_padding_and_fill() {
        for code in ["General", "0.00_%", "0*%", "[$%-409]0", "#,##0.00"] {
            assert!(PercentFormat::parse(code).is_none(), "{code}");
        }
    }
}
