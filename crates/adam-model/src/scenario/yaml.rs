//! A YAML tree that records each value's source line, including through aliases and merge keys.

use std::fmt;

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation},
    limits,
};
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{Spanned, budget::BudgetBreach};

#[derive(Clone, Debug)]
pub struct YamlNode {
    /// The line of the value's definition. For an aliased or merged value, it is the anchor's line.
    pub line: u64,
    pub value: YamlValue,
}

#[derive(Clone, Debug)]
pub enum YamlValue {
    Scalar(serde_json::Value),
    List(Vec<YamlNode>),
    Map(Vec<(String, YamlNode)>),
}

impl YamlNode {
    pub fn parse(file: &str, text: &str) -> Result<Self, Diagnostic> {
        let max_nodes = limits::YAML_NODES.max as usize;
        let mut budget = serde_saphyr::Budget::default();
        budget.max_events = 2 * max_nodes;
        budget.max_nodes = max_nodes;
        budget.max_depth = limits::YAML_DEPTH.max as usize;
        // This heuristic rejects valid files that reuse one primitive many times.
        budget.enforce_alias_anchor_ratio = false;
        let options = serde_saphyr::options! {
            budget: Some(budget),
            strict_booleans: true,
            with_snippet: false
        };
        serde_saphyr::from_str_with_options(text, options).map_err(|error| {
            let source_location = SourceLocation::from_line(
                file,
                error
                    .location()
                    .map_or(1, |location| location.line().max(1)),
            );
            match error.budget_breach() {
                Some(BudgetBreach::Depth { .. }) => limits::YAML_DEPTH
                    .build_exceeded_error()
                    .with_location(&source_location),
                Some(_) => limits::YAML_NODES
                    .build_exceeded_error()
                    .with_location(&source_location),
                None => {
                    let reason = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
                    Diagnostic {
                        hint: diagnose_paste_artifacts(text),
                        ..source_location
                            .build_diagnostic(format!("this is not valid YAML: {reason}"))
                    }
                }
            }
        })
    }

    pub fn get_entries(&self) -> &[(String, YamlNode)] {
        match &self.value {
            YamlValue::Map(entries) => entries,
            _ => &[],
        }
    }

    pub fn get_items(&self) -> &[YamlNode] {
        match &self.value {
            YamlValue::List(items) => items,
            _ => &[],
        }
    }

    pub fn get(&self, key: &str) -> Option<&YamlNode> {
        self.get_entries()
            .iter()
            .find(|(name, _)| name == key)
            .map(|(_, node)| node)
    }

    pub fn as_str(&self) -> Option<&str> {
        self.as_scalar()?.as_str()
    }

    pub fn as_f64(&self) -> Option<f64> {
        self.as_scalar()?.as_f64()
    }

    fn as_scalar(&self) -> Option<&serde_json::Value> {
        match &self.value {
            YamlValue::Scalar(scalar) => Some(scalar),
            _ => None,
        }
    }

    pub fn to_json(&self) -> serde_json::Value {
        match &self.value {
            YamlValue::Scalar(scalar) => scalar.clone(),
            YamlValue::List(items) => items.iter().map(Self::to_json).collect(),
            YamlValue::Map(entries) => entries
                .iter()
                .map(|(key, node)| (key.clone(), node.to_json()))
                .collect(),
        }
    }
}

/// Returns a hint if `text` contains a Markdown code fence or a no-break space, both common in
/// pasted text.
fn diagnose_paste_artifacts(text: &str) -> Option<String> {
    (1..).zip(text.lines()).find_map(|(line_number, line)| {
        if line.starts_with("```") {
            Some("Remove the Markdown code fence (the lines of backticks).".to_owned())
        } else if line.trim_start_matches(' ').starts_with('\u{a0}') || line.contains(":\u{a0}") {
            Some(format!(
                "Line {line_number} has a no-break space: type a plain one."
            ))
        } else {
            None
        }
    })
}

impl<'de> Deserialize<'de> for YamlNode {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = Spanned::<YamlValue>::deserialize(deserializer)?;
        Ok(Self {
            line: spanned.defined.line(),
            value: spanned.value,
        })
    }
}

impl<'de> Deserialize<'de> for YamlValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(YamlValueVisitor)
    }
}

struct YamlValueVisitor;

impl<'de> Visitor<'de> for YamlValueVisitor {
    type Value = YamlValue;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text, a number, a list or a mapping")
    }

    fn visit_unit<E>(self) -> Result<YamlValue, E> {
        Ok(YamlValue::Scalar(serde_json::Value::Null))
    }

    fn visit_bool<E>(self, value: bool) -> Result<YamlValue, E> {
        Ok(YamlValue::Scalar(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<YamlValue, E> {
        Ok(YamlValue::Scalar(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<YamlValue, E> {
        Ok(YamlValue::Scalar(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<YamlValue, E> {
        Ok(YamlValue::Scalar(value.into()))
    }

    fn visit_str<E>(self, value: &str) -> Result<YamlValue, E> {
        Ok(YamlValue::Scalar(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<YamlValue, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(YamlValue::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<YamlValue, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, mut node)) = map.next_entry::<Spanned<String>, YamlNode>()? {
            // A block value starts on the line after its key; report the key's line.
            node.line = node.line.min(key.defined.line());
            entries.push((key.value, node));
        }
        Ok(YamlValue::Map(entries))
    }
}
