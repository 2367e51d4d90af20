//! Validates a scenario against the JSON Schema that editors use, and converts the validator's
//! errors to diagnostics.

use std::{collections::HashSet, sync::LazyLock};

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation, quote_text},
    names,
};
use jsonschema::{ValidationError, Validator, error::ValidationErrorKind as Kind};
use serde_json::Value;

use super::yaml::YamlNode;

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../schemas/bssds.schema.json"))
        .expect("the shipped schema is JSON")
});

pub(super) static VALIDATOR: LazyLock<Validator> = LazyLock::new(|| {
    jsonschema::draft202012::new(&SCHEMA).expect("the shipped schema is a schema")
});

/// Caps the errors reported, since each requires a search for its line number.
const MAX_REPORTED_ERRORS: usize = 1000;

pub fn validate_schema(file: &str, root: &YamlNode) -> Vec<Diagnostic> {
    let document = root.to_json();
    let mut diagnostics = Vec::new();
    let mut missing = Vec::new();
    let mut misspelled = HashSet::new();
    for error in VALIDATOR.iter_errors(&document).take(MAX_REPORTED_ERRORS) {
        let pointer = error.instance_path().as_str().to_owned();
        let NamedNode { name, node } = resolve_pointer(root, &pointer);
        let location = SourceLocation::from_line(file, node.line);
        match error.kind() {
            Kind::AdditionalProperties { unexpected } => {
                let allowed_keys = list_allowed_keys(&error);
                for key in unexpected.iter().take(MAX_REPORTED_ERRORS) {
                    let location =
                        SourceLocation::from_line(file, node.get(key).unwrap_or(node).line);
                    let hint = names::suggest_name(key, allowed_keys.iter().copied());
                    misspelled.extend(
                        names::find_closest_name(key, allowed_keys.iter().copied())
                            .map(|closest_key| (pointer.clone(), closest_key)),
                    );
                    diagnostics.push(
                        location
                            .build_diagnostic(format!("unknown key {} in {name}", quote_text(key)))
                            .with_hint(hint),
                    );
                }
            }
            Kind::Required { property } => {
                let key = property.as_str().unwrap_or_default().to_owned();
                let diagnostic = location
                    .build_diagnostic(format!("{name} has no {}", quote_text(&key)))
                    .with_hint("Add it.");
                missing.push((pointer, key, diagnostic));
            }
            _ => diagnostics.push(build_value_error(&error, &name).with_location(&location)),
        }
    }
    // Report a misspelled key once, not as both an unknown key and a missing one.
    missing.retain(|(pointer, key, _)| !misspelled.contains(&(pointer.clone(), key.as_str())));
    diagnostics.extend(missing.into_iter().map(|(_, _, diagnostic)| diagnostic));
    diagnostics
}

/// A node and its display name in diagnostics.
struct NamedNode<'a> {
    name: String,
    node: &'a YamlNode,
}

/// Returns a display name for the node at a JSON pointer, and the node.
fn resolve_pointer<'a>(root: &'a YamlNode, pointer: &str) -> NamedNode<'a> {
    let mut current = NamedNode {
        name: "the scenario".to_owned(),
        node: root,
    };
    for token in pointer.split('/').skip(1) {
        let NamedNode { name, node } = &current;
        let key = token.replace("~1", "/").replace("~0", "~");
        if let Some(child) = node.get(&key) {
            current = NamedNode {
                name: quote_text(&key),
                node: child,
            };
        } else if let Some(item) = key
            .parse()
            .ok()
            .and_then(|index: usize| node.get_items().get(index))
        {
            current = NamedNode {
                name: format!("an entry of {name}"),
                node: item,
            };
        }
    }
    current
}

/// Returns the subschema that contains the failed keyword.
fn get_parent_schema(error: &ValidationError) -> &'static Value {
    let parent = error
        .schema_path()
        .as_str()
        .rsplit_once('/')
        .map_or("", |(parent, _)| parent);
    SCHEMA.pointer(parent).unwrap_or(&Value::Null)
}

pub(super) fn list_allowed_keys(error: &ValidationError) -> Vec<&'static str> {
    get_parent_schema(error)["properties"]
        .as_object()
        .into_iter()
        .flat_map(|keys| keys.keys())
        .map(String::as_str)
        .collect()
}

fn build_value_error(error: &ValidationError, name: &str) -> Diagnostic {
    let (actual, input) = match error.instance().as_ref() {
        Value::Null => ("empty".to_owned(), ""),
        Value::Array(_) => ("a list".to_owned(), ""),
        Value::Object(_) => ("a mapping".to_owned(), ""),
        Value::String(text) => (quote_text(text), text.as_str()),
        other => (other.to_string(), ""),
    };
    let hint = match error.kind() {
        Kind::Enum { options } => names::suggest_name(
            input,
            options
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str),
        ),
        Kind::Minimum { limit } => format!("It must be at least {limit}."),
        Kind::ExclusiveMinimum { limit } => format!("It must be above {limit}."),
        Kind::Maximum { limit } => format!("It must be at most {limit}."),
        Kind::MinLength { .. } => "It must not be empty.".to_owned(),
        Kind::Type { .. } if input.ends_with('%') => "Write a fraction: -15% is -0.15.".to_owned(),
        Kind::Type { .. } if input.parse::<f64>().is_ok() || input.parse::<bool>().is_ok() => {
            format!(
                "{} Remove its quotes.",
                describe_expected_type(get_parent_schema(error))
            )
        }
        Kind::Type { .. } => describe_expected_type(get_parent_schema(error)),
        _ => error.masked().to_string(),
    };
    Diagnostic::new(format!("{name} is {actual}")).with_hint(hint)
}

fn describe_expected_type(schema: &Value) -> String {
    let kind = match schema["type"].as_str().or(schema["type"][0].as_str()) {
        Some("object") => "a mapping of keys to values",
        Some("array") => "a list",
        Some("integer") => "a whole number",
        Some("number") => "a number",
        Some("boolean") => "true or false",
        _ => "text",
    };
    match schema["examples"][0].as_str() {
        Some(example) => format!("It must be {kind}, such as \"{example}\"."),
        None => format!("It must be {kind}."),
    }
}
