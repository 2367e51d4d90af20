//! Sentence templates for an analysis, with placeholders for facts.

use std::collections::BTreeMap;

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation, quote_text},
    names,
};
use adam_storage::workspace::{SourceText, parse_toml};

const DEFAULT_TEMPLATES: &str = include_str!("../../../prompts/echo.toml");

pub struct SentenceTemplates(BTreeMap<String, String>);

impl SentenceTemplates {
    pub const FILE_NAME: &str = "echo.toml";

    /// Loads the default templates and applies the user's `overrides`.
    pub fn new(overrides: Option<&SourceText>) -> Result<Self, Diagnostic> {
        let mut templates: BTreeMap<String, String> =
            parse_toml(Self::FILE_NAME, DEFAULT_TEMPLATES)?;
        let Some(overrides) = overrides else {
            return Ok(Self(templates));
        };
        for (key, template) in
            parse_toml::<BTreeMap<String, String>>(&overrides.name, &overrides.text)?
        {
            let build_diagnostic = |message: String, hint: String| {
                SourceLocation::from_file(&overrides.name)
                    .build_diagnostic(message)
                    .with_hint(hint)
            };
            let Some(default_template) = templates.get(&key) else {
                return Err(build_diagnostic(
                    format!("there is no sentence template {}", quote_text(&key)),
                    names::suggest_name(&key, templates.keys().map(String::as_str)),
                ));
            };
            if let Some(unknown) = list_placeholders(&template)
                .find(|&name| !list_placeholders(default_template).any(|known| known == name))
            {
                return Err(build_diagnostic(
                    format!(
                        "template {} has no placeholder {}",
                        quote_text(&key),
                        quote_text(unknown)
                    ),
                    names::suggest_name(unknown, list_placeholders(default_template)),
                ));
            }
            templates.insert(key, template);
        }
        Ok(Self(templates))
    }

    /// Renders the template `key`. Substituted text is not scanned for placeholders again.
    pub(super) fn render_sentence(
        &self,
        key: &str,
        format_placeholder: impl Fn(&str) -> String,
    ) -> String {
        split_template(&self.0[key])
            .map(|segment| {
                segment.text.to_owned()
                    + &segment
                        .placeholder
                        .map(&format_placeholder)
                        .unwrap_or_default()
            })
            .collect()
    }
}

/// Literal text, and the placeholder that follows it.
struct TemplateSegment<'a> {
    text: &'a str,
    placeholder: Option<&'a str>,
}

fn split_template(template: &str) -> impl Iterator<Item = TemplateSegment<'_>> {
    template.split_inclusive('}').map(|segment| {
        match segment
            .strip_suffix('}')
            .and_then(|segment| segment.rsplit_once('{'))
        {
            Some((text, placeholder)) => TemplateSegment {
                text,
                placeholder: Some(placeholder),
            },
            None => TemplateSegment {
                text: segment,
                placeholder: None,
            },
        }
    })
}

fn list_placeholders(template: &str) -> impl Iterator<Item = &str> {
    split_template(template).filter_map(|segment| segment.placeholder)
}
