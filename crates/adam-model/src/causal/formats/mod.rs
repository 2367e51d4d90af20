//! Graph file formats of other tools. Their edges run from cause to effect.

mod bif;
mod diagram;
mod dot;
mod gml;
mod graph_builder;
mod scanner;

pub use self::graph_builder::{AttributeMap, GraphBuilder};
use adam_core::diagnostic::{Diagnostic, SourceLocation};

use self::scanner::GraphScanner;
use super::ModelDocument;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GraphFormat {
    Turtle,
    /// DOT or its dagitty dialect.
    Dot,
    Gml,
    Bif,
}

impl GraphFormat {
    /// Detects the format from the first keyword, since dagitty uses `.txt` and DoWhy any
    /// extension, and falls back to the extension. Returns `None` for a table of links.
    pub fn detect_format(file: &str, text: &str) -> Option<Self> {
        let detect_from_keyword = || {
            let mut scanner = GraphScanner::new(file, text).ok()?;
            let [dot, bif, graph, gml] = [
                &dot::OPENING_KEYWORDS[..],
                &bif::OPENING_KEYWORDS,
                &["graph"],
                &["creator", "version"],
            ]
            .map(|keywords| scanner.is_keyword(keywords));
            scanner.advance_token().ok()?;
            match () {
                () if scanner.consume_symbol(",").ok()? || scanner.consume_symbol(";").ok()? => {
                    None
                }
                () if gml || graph && scanner.consume_symbol("[").ok()? => Some(Self::Gml),
                () if dot => Some(Self::Dot),
                () => (bif && text.contains('{')).then_some(Self::Bif),
            }
        };
        detect_from_keyword().or(
            match file
                .rsplit('.')
                .next()
                .unwrap_or_default()
                .to_lowercase()
                .as_str()
            {
                "ttl" | "turtle" | "nt" | "n3" => Some(Self::Turtle),
                "dot" | "gv" | "dag" | "dagitty" => Some(Self::Dot),
                "gml" => Some(Self::Gml),
                "bif" => Some(Self::Bif),
                _ => ["@prefix", "PREFIX", "acps:"]
                    .iter()
                    .any(|marker| text.contains(marker))
                    .then_some(Self::Turtle),
            },
        )
    }
}

/// Parses a graph file in any format except a table of links.
pub fn parse_document(file: &str, text: &str) -> Result<ModelDocument, Diagnostic> {
    let builder = match GraphFormat::detect_format(file, text) {
        Some(GraphFormat::Turtle) | None => return ModelDocument::parse(file, text),
        Some(GraphFormat::Dot) => dot::parse_dot(GraphScanner::new(file, text)?),
        Some(GraphFormat::Gml) => gml::parse_gml(GraphScanner::new(file, text)?),
        Some(GraphFormat::Bif) => bif::parse_bif(GraphScanner::new(file, text)?),
    };
    Ok(builder
        .map_err(|diagnostic| diagnostic.with_location(&SourceLocation::from_file(file)))?
        .into_document(file))
}
