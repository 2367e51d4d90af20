//! Generates example values from a schema, and infers a schema from values.

use serde_json::{Map, Value, json};

use super::schema::{list_schema_types, resolve_reference};

/// Returns the schema's own examples and five generated values that differ in every field. Some may
/// be invalid, because patterns and conditionals are ignored.
pub fn generate_examples(schema: &Value) -> Vec<Value> {
    let generated = (0..VARIANT_COUNT).map(|variant| {
        ExampleGenerator {
            root: schema,
            variant,
            value_count: 0,
        }
        .generate_value(schema, 0)
    });
    schema["examples"]
        .as_array()
        .into_iter()
        .flatten()
        .cloned()
        .chain(generated)
        .collect()
}

const VARIANT_COUNT: usize = 5;
// Heuristic bounds that make generation terminate on recursive or very large schemas.
const MAX_DEPTH: usize = 12;
const MAX_VALUE_COUNT: usize = 10_000;
const MAX_LENGTH: u64 = 1000;
/// Depth beyond which optional fields and array items are omitted.
const MAX_OPTIONAL_DEPTH: usize = 6;

struct ExampleGenerator<'a> {
    root: &'a Value,
    variant: usize,
    /// The number of values generated so far; it varies adjacent values and bounds the total.
    value_count: usize,
}

impl ExampleGenerator<'_> {
    fn generate_value(&mut self, schema: &Value, depth: usize) -> Value {
        self.value_count += 1;
        let seed = self.variant * (1 + self.value_count % 3) + self.value_count;
        let pick_option = |key: &str| {
            schema[key]
                .as_array()
                .filter(|options| !options.is_empty())
                .map(|options| &options[(self.variant + self.value_count) % options.len()])
        };
        if depth > MAX_DEPTH || self.value_count > MAX_VALUE_COUNT {
            return Value::Null;
        }
        if let Some(value) = schema
            .get("const")
            .or(pick_option("enum"))
            .or(pick_option("examples").filter(|_| depth > 0))
        {
            return value.clone();
        }
        let kinds = list_schema_types(schema);
        if let Some(inner) = resolve_reference(schema, self.root).or(pick_option("oneOf")
            .or(pick_option("anyOf"))
            .or(pick_option("allOf"))
            .filter(|_| kinds.is_empty()))
        {
            return self.generate_value(inner, depth + 1);
        }
        match kinds
            .into_iter()
            .find(|kind| *kind != "null")
            .unwrap_or("string")
        {
            "object" => self.generate_object(schema, depth),
            "array" => self.generate_array(schema, depth),
            "integer" => json!(generate_number(schema, seed).round() as i64),
            "number" => json!(generate_number(schema, seed)),
            "boolean" => json!(seed.is_multiple_of(2)),
            _ => {
                let text = generate_string(schema["format"].as_str().unwrap_or_default(), seed);
                let length = text
                    .len()
                    .max(get_length_bound(schema, "minLength").unwrap_or(0))
                    .min(get_length_bound(schema, "maxLength").unwrap_or(usize::MAX));
                json!(text.chars().cycle().take(length).collect::<String>())
            }
        }
    }

    fn generate_object(&mut self, schema: &Value, depth: usize) -> Value {
        // The last variant has only the required fields, as does any object deep enough to
        // be recursive.
        let is_minimal = self.variant == VARIANT_COUNT - 1 || depth > MAX_OPTIONAL_DEPTH;
        let is_included = |key: &str| {
            !is_minimal
                || schema["required"]
                    .as_array()
                    .is_some_and(|required| required.iter().any(|name| name == key))
        };
        let fields = schema["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| is_included(key));
        Value::Object(
            fields
                .map(|(key, field)| (key.clone(), self.generate_value(field, depth + 1)))
                .collect(),
        )
    }

    fn generate_array(&mut self, schema: &Value, depth: usize) -> Value {
        let prefix_length = schema["prefixItems"].as_array().map(Vec::len);
        let length = prefix_length
            .unwrap_or(if depth > MAX_OPTIONAL_DEPTH {
                0
            } else {
                2 + self.variant
            })
            .max(get_length_bound(schema, "minItems").unwrap_or(0))
            .min(get_length_bound(schema, "maxItems").unwrap_or(usize::MAX));
        (0..length)
            .map(|index| {
                self.generate_value(
                    schema["prefixItems"].get(index).unwrap_or(&schema["items"]),
                    depth + 1,
                )
            })
            .collect()
    }
}

fn get_length_bound(schema: &Value, keyword: &str) -> Option<usize> {
    schema[keyword]
        .as_u64()
        .map(|length| length.min(MAX_LENGTH) as usize)
}

fn generate_number(schema: &Value, seed: usize) -> f64 {
    let get_bound = |keys: [&str; 2]| keys.into_iter().find_map(|key| schema[key].as_f64());
    let step = (seed % 11 + 1) as f64;
    let multiple = schema["multipleOf"].as_f64();
    let value = match (
        get_bound(["minimum", "exclusiveMinimum"]),
        get_bound(["maximum", "exclusiveMaximum"]),
    ) {
        (Some(low), Some(high)) => low + (high - low) * step / 12.0,
        (None, Some(high)) => high - 2.5 * step,
        (low, None) => low.unwrap_or(0.0) + 2.5 * step,
    };
    multiple.map_or(value, |multiple| (value / multiple).ceil() * multiple)
}

fn generate_string(format: &str, seed: usize) -> String {
    const WORDS: [&str; 7] = [
        "oil",
        "Gold",
        "ten-year yield",
        "150",
        "USD",
        "Rotterdam port",
        "2026-03-31",
    ];
    let day = seed % 28 + 1;
    match format {
        "date" => format!("2026-03-{day:02}"),
        "date-time" => format!("2026-03-{day:02}T09:30:00Z"),
        "time" => format!("09:{day:02}:00Z"),
        "duration" => format!("P{day}D"),
        "email" => format!("desk{day}@example.com"),
        "uri" | "uri-reference" => format!("https://example.com/{day}"),
        "hostname" => format!("host{day}.example.com"),
        "ipv4" => format!("192.0.2.{day}"),
        "uuid" => format!("00000000-0000-4000-8000-{day:012}"),
        _ => WORDS[seed % WORDS.len()].to_owned(),
    }
}

/// Infers the narrowest schema that all `values` satisfy. A field is required if every object has
/// it.
pub fn infer_schema(values: &[&Value]) -> Value {
    let get_type_name = |value: &&Value| match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    let kinds: indexmap::IndexSet<&str> = values.iter().map(get_type_name).collect();
    let mut schema = match kinds.len() {
        0 => return json!({}),
        1 => json!({ "type": kinds[0] }),
        _ => json!({ "type": kinds }),
    };
    let objects: Vec<&Map<String, Value>> = values
        .iter()
        .filter_map(|value| value.as_object())
        .collect();
    let mut fields = indexmap::IndexMap::<&str, Vec<&Value>>::new();
    for (key, value) in objects.iter().copied().flatten() {
        fields.entry(key).or_default().push(value);
    }
    if !objects.is_empty() {
        schema["properties"] = fields
            .iter()
            .map(|(key, field_values)| (*key, infer_schema(field_values)))
            .collect();
        schema["required"] = fields
            .iter()
            .filter(|(_, field_values)| field_values.len() == objects.len())
            .map(|(key, _)| *key)
            .collect();
    }
    if kinds.contains("array") {
        schema["items"] = infer_schema(
            &values
                .iter()
                .filter_map(|value| value.as_array())
                .flatten()
                .collect::<Vec<_>>(),
        );
    }
    schema
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generates_distinct_valid_examples() {
        let schema = json!({
            "$defs": {
                "point": {
                    "properties": { "lat": { "type": "number", "minimum": -90, "maximum": 90 } },
                    "required": ["lat"],
                },
            },
            "type": "object",
            "properties": {
                "stops": {
                    "type": "array",
                    "items": { "$ref": "#/$defs/point" },
                    "minItems": 3,
                    "maxItems": 4,
                },
                "day": { "type": "string", "format": "date" },
                "code": { "type": "string", "minLength": 3, "maxLength": 3 },
                "crew": { "type": "integer", "exclusiveMinimum": 0 },
                "next": { "$ref": "#" },
            },
            "required": ["stops", "day"],
        });
        let examples = generate_examples(&schema);
        let validator = jsonschema::options()
            .should_validate_formats(true)
            .build(&schema)
            .unwrap();
        for (index, example) in examples.iter().enumerate() {
            assert!(
                validator.is_valid(example) && !examples[..index].contains(example),
                "{example}"
            );
        }
    }

    #[test]
    fn infers_optional_field_when_missing_from_sample() {
        assert_eq!(
            infer_schema(&[&json!({ "a": 1, "b": ["x"] }), &json!({ "a": null })]),
            json!({
                "type": "object",
                "properties": {
                    "a": { "type": ["number", "null"] },
                    "b": { "type": "array", "items": { "type": "string" } },
                },
                "required": ["a"],
            })
        );
    }
}
