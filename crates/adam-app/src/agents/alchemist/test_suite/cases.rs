//! Test inputs for agent code.

use adam_core::{diagnostic::quote_text, error::Error, media::MediaFormat};
use adam_governance::proposal::{
    AgentCapability, example_generator::generate_examples, schema::SchemaValidator,
};
use serde_json::{Value, json};

use super::AgentTestSuite;
use crate::sandbox::CodeLocation;

// Each input starts a sandbox process, so these heuristics bound the duration of a test run.
const MAX_GENERATED_INPUTS: usize = 25;
const MAX_EXAMPLE_INPUTS: usize = 20;

pub struct AgentTestCase {
    pub label: String,
    pub input: Value,
    pub expected: Option<Value>,
    /// Whether the input came from a real failure, as opposed to being generated.
    pub is_real: bool,
}

impl AgentTestSuite<'_> {
    /// Collects the failed samples, the code's own examples, and inputs generated from the schema.
    pub(super) fn collect_test_cases(
        &self,
        location: CodeLocation,
        capability: &AgentCapability,
        input_validator: &SchemaValidator,
        has_examples: bool,
        media: Option<MediaFormat>,
    ) -> Result<Vec<AgentTestCase>, Error> {
        let samples = self
            .samples
            .iter()
            .filter(|sample| sample.capability == capability.name);
        let mut cases: Vec<AgentTestCase> = samples
            .map(|sample| AgentTestCase {
                label: sample.name.clone(),
                input: sample.input.clone(),
                expected: sample.expected.clone(),
                is_real: true,
            })
            .collect();
        let examples = has_examples
            .then(|| {
                self.sandbox.call_without_access(
                    location,
                    "examples",
                    &json!(capability.name),
                    self.progress,
                )
            })
            .transpose()?;
        let examples = examples
            .and_then(|output| serde_json::from_value::<Vec<Value>>(output.ok()?).ok())
            .unwrap_or_default();
        let attach_label = |input: Value| (quote_text(&input.to_string()), input);
        let generated: Vec<_> = match media {
            Some(media) => {
                let files = get_holdout_files(media);
                vec![
                    (
                        "an unseen file".to_owned(),
                        json!({ "text": files.with_table }),
                    ),
                    (
                        "a file with no table".to_owned(),
                        json!({ "text": files.without_table }),
                    ),
                ]
            }
            None => generate_examples(&capability.input_schema)
                .into_iter()
                .take(MAX_GENERATED_INPUTS)
                .map(attach_label)
                .collect(),
        };
        for (label, input) in examples
            .into_iter()
            .take(MAX_EXAMPLE_INPUTS)
            .map(attach_label)
            .chain(generated)
        {
            if input_validator.validate_value(&input, "").is_ok()
                && cases.iter().all(|case| case.input != input)
            {
                cases.push(AgentTestCase {
                    label,
                    input,
                    expected: None,
                    is_real: false,
                });
            }
        }
        Ok(cases)
    }
}

/// Small held-out files, which detect a reader that hard-codes its samples.
struct HoldoutFiles {
    with_table: &'static str,
    without_table: &'static str,
}

fn get_holdout_files(media: MediaFormat) -> HoldoutFiles {
    match media {
        MediaFormat::Json => HoldoutFiles {
            with_table: r#"[{"item":"rope","kg":7.25},{"item":"tar","kg":31}]"#,
            without_table: "[]",
        },
        MediaFormat::JsonLines => HoldoutFiles {
            with_table: "{\"item\":\"rope\",\"kg\":7.25}\n{\"item\":\"tar\",\"kg\":31}\n",
            without_table: "1\n2\n",
        },
        MediaFormat::GeoJson => HoldoutFiles {
            with_table: concat!(
                r#"{"type":"FeatureCollection","features":["#,
                r#"{"type":"Feature","geometry":null,"properties":{"item":"rope","kg":7.25}},"#,
                r#"{"type":"Feature","geometry":null,"properties":{"item":"tar","kg":31}}]}"#,
            ),
            without_table: r#"{"type":"FeatureCollection","features":[]}"#,
        },
        MediaFormat::Xml => HoldoutFiles {
            with_table: "<hold><lot><item>rope</item><kg>7.25</kg></lot>\
             <lot><item>tar</item><kg>31</kg></lot></hold>",
            without_table: "<hold><lot></hold>",
        },
        MediaFormat::Html => HoldoutFiles {
            with_table: "<table><tr><th>item</th><th>kg</th></tr><tr><td>rope</td><td>7.25</td></tr>\
             <tr><td>tar</td><td>31</td></tr></table>",
            without_table: "<html></html>",
        },
    }
}
