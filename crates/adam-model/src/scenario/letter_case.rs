//! Rewrites a scenario's enumerated values in the letter case that the schema lists.

use jsonschema::{ValidationError, error::ValidationErrorKind as Kind};

use super::{
    schema::{VALIDATOR, list_allowed_keys},
    yaml::{YamlNode, YamlValue},
};

/// The one mapping whose key is an enumerated value, as in `{ percentage_change: -0.2 }`.
const FUNCTION_POINTER_SUFFIX: &str = "/shockFunction";

/// Normalizes the letter case of enumerated values. Any other invalid value is left for schema
/// validation to report.
pub fn normalize_enum_case(root: &mut YamlNode) {
    let document = root.to_json();
    for error in VALIDATOR.iter_errors(&document) {
        if let Some(node) = find_node(root, error.instance_path().as_str()) {
            correct_node(node, &error);
        }
    }
}

fn correct_node(node: &mut YamlNode, error: &ValidationError) {
    match (error.kind(), &mut node.value) {
        (Kind::Enum { options }, YamlValue::Scalar(serde_json::Value::String(text))) => {
            let options = options.as_array().into_iter().flatten();
            correct_case(text, options.filter_map(serde_json::Value::as_str));
        }
        (Kind::AdditionalProperties { .. }, YamlValue::Map(entries))
            if (error.instance_path().as_str()).ends_with(FUNCTION_POINTER_SUFFIX) =>
        {
            for (key, _) in entries {
                correct_case(key, list_allowed_keys(error));
            }
        }
        _ => {}
    }
}

fn correct_case<'a>(text: &mut String, options: impl IntoIterator<Item = &'a str>) {
    if let Some(option) = (options.into_iter()).find(|option| option.eq_ignore_ascii_case(text)) {
        option.clone_into(text);
    }
}

fn find_node<'a>(root: &'a mut YamlNode, pointer: &str) -> Option<&'a mut YamlNode> {
    pointer.split('/').skip(1).try_fold(root, |node, token| {
        let key = token.replace("~1", "/").replace("~0", "~");
        match &mut node.value {
            YamlValue::Map(entries) => entries
                .iter_mut()
                .find_map(|(name, child)| (*name == key).then_some(child)),
            YamlValue::List(items) => items.get_mut(key.parse::<usize>().ok()?),
            YamlValue::Scalar(_) => None,
        }
    })
}
