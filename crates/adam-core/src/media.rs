//! Structured formats that may contain a table and that only a deployed agent can parse.

use serde::{Deserialize, Serialize, de::IgnoredAny};

use crate::diagnostic::{Diagnostic, SourceLocation};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MediaFormat {
    Json,
    JsonLines,
    GeoJson,
    Xml,
    Html,
}

impl MediaFormat {
    pub const ALL: [Self; 5] = [
        Self::Json,
        Self::JsonLines,
        Self::GeoJson,
        Self::Xml,
        Self::Html,
    ];

    /// Detects the format from `text`. Returns `None` if it may be delimited text, and an error for
    /// malformed JSON, which no agent could parse.
    pub fn detect_format(file: &str, text: &str) -> Result<Option<Self>, Diagnostic> {
        /// Number of non-whitespace characters inspected; more than any marker needs.
        const PREFIX_CHARS: usize = 400;
        let mut prefix = text
            .chars()
            .filter(|c| !c.is_whitespace())
            .take(PREFIX_CHARS)
            .collect::<String>();
        prefix.make_ascii_lowercase();
        let starts_with_any =
            |markers: &[&str]| markers.iter().any(|marker| prefix.starts_with(marker));
        if starts_with_any(&["<!doctypehtml", "<html", "<table"]) {
            return Ok(Some(Self::Html));
        }
        // Trading programs write headers such as `<DATE>,<CLOSE>`.
        if starts_with_any(&["<"])
            && (starts_with_any(&["<?xml", "<!"])
                || ["</", "/>", "=\""]
                    .iter()
                    .any(|marker| text.contains(marker)))
        {
            return Ok(Some(Self::Xml));
        }
        if !starts_with_any(&["{", "[{", "[[", "[]"]) {
            return Ok(None);
        }
        let value_count = serde_json::Deserializer::from_str(text)
            .into_iter::<IgnoredAny>()
            .try_fold(0, |count, value| value.map(|_| count + 1));
        #[derive(Deserialize)]
        struct GeoJsonHeader {
            r#type: String,
        }
        let is_geojson = || {
            serde_json::from_str(text).is_ok_and(|header: GeoJsonHeader| {
                ["FeatureCollection", "Feature"].contains(&header.r#type.as_str())
            })
        };
        Ok(Some(
            match value_count.map_err(|error| build_json_error(file, &error))? {
                1 if is_geojson() => Self::GeoJson,
                1 => Self::Json,
                _ => Self::JsonLines,
            },
        ))
    }

    pub fn get_label(self) -> &'static str {
        match self {
            Self::Json => "JSON",
            Self::JsonLines => "JSON Lines",
            Self::GeoJson => "GeoJSON",
            Self::Xml => "XML",
            Self::Html => "HTML",
        }
    }

    pub fn get_media_type(self) -> &'static str {
        match self {
            Self::Json => "application/json",
            Self::JsonLines => "application/jsonl",
            Self::GeoJson => "application/geo+json",
            Self::Xml => "application/xml",
            Self::Html => "text/html",
        }
    }
}

pub fn build_json_error(file: &str, error: &serde_json::Error) -> Diagnostic {
    let text = error.to_string();
    let cause = text
        .rsplit_once(" at line ")
        .map_or(&*text, |(cause, _)| cause);
    SourceLocation::from_line_column(file, error.line() as u64, error.column() as u64)
        .build_diagnostic(format!("this is not valid JSON: {cause}"))
        .with_hint("Correct the syntax at that position, or export the file again.")
}

#[cfg(test)]
mod tests {
    use super::{MediaFormat::*, *};

    #[test]
    fn detects_format_from_content() {
        let cases = [
            (" [\n {\"a\": 1}]", Some(Json)),
            ("{\"a\": 1}\r\n\r\n{\"a\": 2}\r\n", Some(JsonLines)),
            (
                "{\"features\": [], \"type\": \"FeatureCollection\"}",
                Some(GeoJson),
            ),
            ("<rows><row/></rows>", Some(Xml)),
            ("<!DOCTYPE html><p>", Some(Html)),
            ("<DATE>,<CLOSE>\n20260102,5", None),
            ("[Date],[Close]\n2026-01-02,5", None),
        ];
        for (text, media) in cases {
            assert_eq!(MediaFormat::detect_format("f", text), Ok(media), "{text}");
        }
        assert!(
            MediaFormat::detect_format("f", "[{\"a\":\n1,}]")
                .unwrap_err()
                .to_string()
                .starts_with("f:2:3: this is not valid JSON")
        );
    }
}
