//! Validates values against JSON Schemas, and formats schemas as function signatures.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    limits,
};
use jsonschema::{ValidationError, Validator, error::ValidationErrorKind as Kind};
use serde_json::Value;

use super::AgentCapability;

pub struct SchemaValidator {
    schema: Value,
    validator: Validator,
}

impl SchemaValidator {
    /// Compiles `schema`. A remote `$ref` is never fetched.
    pub fn new(schema: &Value) -> Result<Self, String> {
        check_schema_size(schema, schema, &mut Vec::new(), &mut 0)?;
        let validator = jsonschema::options()
            .offline()
            .should_validate_formats(true)
            .build(schema)
            .map_err(|error| error.to_string())?;
        Ok(Self {
            schema: schema.clone(),
            validator,
        })
    }

    /// Validates `value`. `value_name` identifies it in the diagnostics.
    pub fn validate_value(&self, value: &Value, value_name: &str) -> Result<(), Vec<Diagnostic>> {
        const MAX_DIAGNOSTICS: usize = 50;
        if self.validator.is_valid(value) {
            return Ok(());
        }
        let mut diagnostics: Vec<Diagnostic> = self
            .validator
            .iter_errors(value)
            .take(MAX_DIAGNOSTICS)
            .map(|error| self.to_diagnostic(&error, value_name))
            .collect();
        diagnostics.dedup();
        Err(diagnostics)
    }

    fn to_diagnostic(&self, error: &ValidationError, value_name: &str) -> Diagnostic {
        let path = error.instance_path().as_str();
        if let Kind::Required { property } = error.kind() {
            let missing =
                format_field_path(&format!("{path}/{}", property.as_str().unwrap_or_default()));
            return Diagnostic::new(format!("{value_name} has no `{missing}`"))
                .with_hint("Add it.");
        }
        let actual = match error.instance().as_ref() {
            Value::String(text) => quote_text(text),
            Value::Array(_) => "the list".to_owned(),
            Value::Object(_) => "the object".to_owned(),
            other => other.to_string(),
        };
        let location = if path.is_empty() {
            value_name.to_owned()
        } else {
            format!("`{}` in {value_name}", format_field_path(path))
        };
        let diagnostic = Diagnostic::new(format!(
            "{location} is invalid: {}",
            error.masked_with(actual)
        ));
        // For a `pattern` error, the schema's description is a clearer hint than the regular
        // expression.
        let description = error
            .schema_path()
            .as_str()
            .strip_suffix("/pattern")
            .and_then(|rule| self.schema.pointer(rule)?["description"].as_str());
        description
            .into_iter()
            .fold(diagnostic, Diagnostic::with_hint)
    }
}

/// Formats a JSON pointer as a field path such as `rows[2].name`.
fn format_field_path(pointer: &str) -> String {
    let format_segment = |token: &str| match token.parse::<usize>() {
        Ok(index) => format!("[{index}]"),
        Err(_) => format!(".{}", token.replace("~1", "/").replace("~0", "~")),
    };
    pointer
        .split('/')
        .skip(1)
        .map(format_segment)
        .collect::<String>()
        .trim_start_matches('.')
        .to_owned()
}

/// Enforces the node and depth limits with references expanded, because nested references can make
/// validation take exponential time.
fn check_schema_size<'a>(
    node: &'a Value,
    root: &'a Value,
    reference_stack: &mut Vec<&'a str>,
    node_count: &mut u64,
) -> Result<(), String> {
    *node_count += 1;
    limits::SCHEMA_NODES
        .check_amount(*node_count)
        .and(limits::SCHEMA_DEPTH.check_amount(reference_stack.len() as u64))
        .map_err(|diagnostic| diagnostic.message)?;
    if let Some(reference) = node["$ref"]
        .as_str()
        .filter(|reference| !reference_stack.contains(reference))
    {
        reference_stack.push(reference);
        resolve_reference(node, root).map_or(Ok(()), |target| {
            check_schema_size(target, root, reference_stack, node_count)
        })?;
        reference_stack.pop();
    }
    let children = node.as_array().into_iter().flatten().chain(
        node.as_object()
            .into_iter()
            .flat_map(|fields| fields.values()),
    );
    children
        .into_iter()
        .try_for_each(|child| check_schema_size(child, root, reference_stack, node_count))
}

/// Returns the target of the `$ref` in `schema`, if it has one.
pub(super) fn resolve_reference<'a>(schema: &Value, root: &'a Value) -> Option<&'a Value> {
    root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
}

/// Returns the types that `schema` declares, or else the type that its keywords imply.
pub(super) fn list_schema_types(schema: &Value) -> Vec<&str> {
    match &schema["type"] {
        Value::String(name) => vec![name],
        Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
        _ if schema.get("properties").is_some() => vec!["object"],
        _ if schema.get("items").is_some() => vec!["array"],
        _ => Vec::new(),
    }
}

pub struct CapabilityValidators {
    pub input: SchemaValidator,
    pub output: SchemaValidator,
}

impl AgentCapability {
    pub fn build_validators(&self) -> Result<CapabilityValidators, Diagnostic> {
        let build_validator = |schema| SchemaValidator::new(schema).map_err(Diagnostic::new);
        Ok(CapabilityValidators {
            input: build_validator(&self.input_schema)?,
            output: build_validator(&self.output_schema)?,
        })
    }

    /// Formats the capability as in `route(from: string, speed?: number) → {km: number}`.
    pub fn format_signature(&self) -> String {
        let [input, output] = [&self.input_schema, &self.output_schema]
            .map(|schema| format_schema_type(schema, schema, 0));
        let parameters = input
            .strip_prefix('{')
            .and_then(|fields| fields.strip_suffix('}'))
            .unwrap_or(&input);
        format!("{}({parameters}) → {output}", self.name)
    }
}

fn format_schema_type(schema: &Value, root: &Value, depth: usize) -> String {
    const MAX_DEPTH: usize = 6;
    const MAX_FIELDS: usize = 12;
    let format_nested = |schema: &Value| format_schema_type(schema, root, depth + 1);
    let join_variants = |key: &str, format_variant: &dyn Fn(&Value) -> String, separator: &str| {
        Some(
            schema[key]
                .as_array()?
                .iter()
                .map(format_variant)
                .collect::<Vec<_>>()
                .join(separator),
        )
    };
    if depth > MAX_DEPTH {
        return "…".to_owned();
    }
    let composed = resolve_reference(schema, root)
        .map(format_nested)
        .or_else(|| schema.get("const").map(Value::to_string))
        .or_else(|| join_variants("enum", &Value::to_string, " | "))
        .or_else(|| join_variants("oneOf", &format_nested, " | "))
        .or_else(|| join_variants("anyOf", &format_nested, " | "))
        .or_else(|| join_variants("allOf", &format_nested, " & "));
    let format_type = |name: &&str| match (*name, schema["properties"].as_object()) {
        ("object", Some(fields)) => {
            let get_optional_marker = |key: &str| {
                if schema["required"]
                    .as_array()
                    .is_some_and(|required| required.iter().any(|name| name == key))
                {
                    ""
                } else {
                    "?"
                }
            };
            let formatted_fields = fields.iter().take(MAX_FIELDS).map(|(key, field)| {
                format!(
                    "{key}{}: {}",
                    get_optional_marker(key),
                    format_nested(field)
                )
            });
            let is_open = fields.len() > MAX_FIELDS || schema["additionalProperties"].is_object();
            format!(
                "{{{}}}",
                formatted_fields
                    .chain(is_open.then(|| "…".to_owned()))
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        ("array", _) => format!("[{}]", format_nested(&schema["items"])),
        ("string", _) => schema["format"].as_str().unwrap_or("string").to_owned(),
        (name, _) => name.to_owned(),
    };
    composed.unwrap_or_else(
        || match (schema["title"].as_str(), &list_schema_types(schema)[..]) {
            (_, []) => "any".to_owned(),
            (Some(title), [_, _, ..]) => title.to_owned(),
            (_, names) => names
                .iter()
                .map(format_type)
                .collect::<Vec<_>>()
                .join(" | "),
        },
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn formats_signature_with_references_and_optional_fields() {
        let capability = AgentCapability {
            name: "route".into(),
            description: String::new(),
            input_schema: json!({
                "$defs": { "point": { "type": "array", "items": { "type": "number" } } },
                "properties": {
                    "from": { "$ref": "#/$defs/point" },
                    "by": { "enum": ["sea", "air"] },
                },
                "required": ["from"],
            }),
            output_schema: json!({ "type": ["string", "null"], "format": "date" }),
        };
        assert_eq!(
            capability.format_signature(),
            r#"route(from: [number], by?: "sea" | "air") → date | null"#
        );
    }

    #[test]
    fn rejects_exponential_references_and_terminates_on_cycles() {
        let levels = (0..60).map(|n| {
            let next = json!({ "$ref": format!("#/$defs/d{}", n + 1) });
            (format!("d{n}"), json!({ "allOf": [next, next] }))
        });
        let definitions: serde_json::Map<_, _> =
            levels.chain([("d60".to_owned(), json!({}))]).collect();
        assert!(
            SchemaValidator::new(&json!({ "$defs": definitions }))
                .err()
                .unwrap()
                .contains("limit")
        );
        let circular = SchemaValidator::new(&json!({ "$ref": "#", "type": "string" })).unwrap();
        assert!(circular.validate_value(&json!(1), "it").is_err());
    }
}
