//! Code generation without a language model: the built-in table readers, and a skeleton for manual
//! implementation.

use std::collections::{HashMap, HashSet};

use adam_core::media::MediaFormat;
use adam_governance::proposal::{Proposal, gap::RequiredCapability};

pub const BUILT_IN_ORIGIN: &str = "Adam's own reader";

const READERS_SOURCE: &str = include_str!("../../../python/readers.py");

/// Returns the part of `python/readers.py` that `media` needs, or `None` if it has no reader.
pub fn get_reader_source(media: MediaFormat) -> Option<String> {
    extract_reachable_functions(vec![RequiredCapability::Reader(media).to_capability_name()])
}

pub fn generate_reader_code(proposal: &Proposal) -> Option<String> {
    let is_reader = |name: &String| {
        matches!(
            RequiredCapability::from_capability_name(name),
            Some(RequiredCapability::Reader(_))
        )
    };
    let names: Vec<String> = proposal
        .capabilities
        .iter()
        .map(|capability| capability.name.clone())
        .collect();
    (names.iter().all(is_reader) && proposal.collaboration.subscribed_events.is_empty())
        .then(|| extract_reachable_functions(names))?
}

/// Returns the name of the function that `definition` defines, or `None` for other code.
fn parse_function_name(definition: &str) -> Option<&str> {
    definition.strip_prefix("def ")?.split('(').next()
}

/// Returns the source of `required_names` and their transitive callees, so that a reviewer sees no
/// dead code.
fn extract_reachable_functions(required_names: Vec<String>) -> Option<String> {
    const DEFINITION_SEPARATOR: &str = "\n\n\n";
    let mut definitions: Vec<&str> = READERS_SOURCE
        .trim_end()
        .split(DEFINITION_SEPARATOR)
        .collect();
    let functions: HashMap<&str, &str> = definitions
        .iter()
        .filter_map(|&definition| Some((parse_function_name(definition)?, definition)))
        .collect();
    let mut pending: Vec<&str> = required_names.iter().map(String::as_str).collect();
    let mut reachable = HashSet::new();
    while let Some(name) = pending.pop() {
        if reachable.insert(name) {
            let body = functions.get(name)?;
            pending.extend(
                functions
                    .keys()
                    .filter(|callee| body.contains(&format!("{callee}("))),
            );
        }
    }
    definitions.retain(|definition| {
        parse_function_name(definition).is_none_or(|name| reachable.contains(name))
    });
    Some(definitions.join(DEFINITION_SEPARATOR) + "\n")
}

/// Generates a stub for every function that `proposal` requires. The stubs fail the tests.
pub fn generate_skeleton(proposal: &Proposal) -> String {
    /// The formatter's 88 columns, less the indentation and the comment marker.
    const COMMENT_WIDTH: usize = 82;
    let format_function = |name: &str, parameter: &str, returns: &str, notes: [String; 2]| {
        let comments: String = notes
            .iter()
            .flat_map(|note| {
                textwrap::wrap(&note.replace(char::is_control, " "), COMMENT_WIDTH)
                    .into_iter()
                    .map(|line| format!("    # {line}\n"))
                    .collect::<Vec<_>>()
            })
            .collect();
        format!(
            "\n\ndef {name}({parameter}: Any) -> {returns}:\n{comments}    raise NotImplementedError\n"
        )
    };
    let subscribed = &proposal.collaboration.subscribed_events;
    let event_handler = (!subscribed.is_empty()).then(|| {
        format_function(
            "on_event",
            "event",
            "None",
            [
                format!("Called for {}.", subscribed.join(", ")),
                "The event has eventType, time, source and data.".to_owned(),
            ],
        )
    });
    let capabilities = proposal.capabilities.iter().map(|capability| {
        format_function(
            &capability.name,
            "request",
            "Any",
            [
                capability.description.clone(),
                capability.format_signature(),
            ],
        )
    });
    ["from typing import Any\n".to_owned()]
        .into_iter()
        .chain(capabilities)
        .chain(event_handler)
        .collect()
}
