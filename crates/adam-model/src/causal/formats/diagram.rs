//! Exports a model to DOT and Mermaid, with edges from cause to effect.

use std::fmt::Write;

use crate::{causal::CausalModel, world::rdf::format_xsd_duration};

impl CausalModel {
    /// Exports to DOT. Importing the output restores the links and their weights, but not the
    /// variables' parameters.
    pub fn to_dot(&self) -> String {
        let quote_string = |text: &str| {
            format!(
                "\"{}\"",
                text.replace('\\', "\\\\")
                    .replace('"', "\\\"")
                    .replace(['\n', '\r'], " ")
            )
        };
        let mut text = format!("digraph {} {{\n  rankdir=LR;\n", quote_string(&self.label));
        for variable in &self.variables {
            let latent = if variable.is_measured() {
                ""
            } else {
                ", latent=true, style=dashed"
            };
            writeln!(
                text,
                "  {} [label={}{latent}];",
                quote_string(&variable.name),
                quote_string(&variable.label)
            )
            .ok();
        }
        for (link, term) in self
            .links
            .iter()
            .flat_map(|link| link.terms.iter().map(move |term| (link, term)))
        {
            let weights = term.mechanisms.iter().map(|mechanism| {
                (
                    mechanism.get_property_name(),
                    Some(mechanism.get_coefficient().to_string()),
                )
            });
            let metadata = [
                ("kind", Some(term.kind.get_keyword().to_owned())),
                ("xlabel", link.sign.map(|sign| sign.get_symbol().to_owned())),
                ("style", link.is_feedback().then(|| "dashed".to_owned())),
                ("lag", term.lag.and_then(format_xsd_duration)),
                (
                    "confidence",
                    term.confidence.map(|confidence| confidence.to_string()),
                ),
                ("source", term.source.clone()),
                ("reason", term.reason.clone()),
            ];
            let attributes: Vec<String> = weights
                .chain(metadata)
                .filter_map(|(key, value)| Some(format!("{key}={}", quote_string(&value?))))
                .collect();
            let [cause, effect] =
                [link.cause, link.effect].map(|id| quote_string(&self.variables[id].name));
            writeln!(text, "  {cause} -> {effect} [{}];", attributes.join(", ")).ok();
        }
        text + "}\n"
    }

    pub fn to_mermaid(&self) -> String {
        let escape_char = |c: char| {
            if c.is_alphanumeric() || " _-.,".contains(c) {
                c.to_string()
            } else {
                format!("#{};", u32::from(c))
            }
        };
        let mut text = "flowchart LR\n".to_owned();
        for (id, variable) in self.variables.iter().enumerate() {
            let [open, close] = if variable.is_measured() {
                ["[", "]"]
            } else {
                ["([", "])"]
            };
            writeln!(
                text,
                "  n{id}{open}\"{}\"{close}",
                variable.label.chars().map(escape_char).collect::<String>()
            )
            .ok();
        }
        for link in &self.links {
            let arrow = if link.is_feedback() { "-.->" } else { "-->" };
            let label = link
                .sign
                .map(|sign| format!("|\"{}\"|", sign.get_symbol().replace('+', "#43;")));
            writeln!(
                text,
                "  n{} {arrow}{} n{}",
                link.cause,
                label.unwrap_or_default(),
                link.effect
            )
            .ok();
        }
        text
    }
}
