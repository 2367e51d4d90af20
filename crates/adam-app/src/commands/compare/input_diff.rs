//! Compares the inputs of runs.

use std::collections::{BTreeMap, BTreeSet};

use adam_model::{causal::ModelDocument, scenario::Scenario};
use adam_render::{
    format::{
        format_count, format_date, format_list, format_money, format_thousands, get_file_name,
    },
    layout::truncate_to_width,
};
use adam_storage::{
    lake::{RunInputs, RunMetadata, ScenarioInput},
    workspace::hash_content,
};
use serde::Serialize;
use serde_json::Value;

/// Maximum number of detail rows shown for one input.
const MAX_DETAIL_ROWS: usize = 8;

/// The number of hexadecimal digits shown of a hash.
const HASH_DIGITS: usize = 8;

/// The width at which a value of a world is truncated, in columns.
const MAX_VALUE_WIDTH: usize = 40;

/// An input that is not the same in every run.
#[derive(Serialize, schemars::JsonSchema)]
pub struct InputDifference {
    pub input: String,
    pub values: Vec<String>,
}

impl InputDifference {
    fn has_distinct_values(&self) -> bool {
        self.values.iter().any(|value| *value != self.values[0])
    }
}

/// Descriptions of a run's inputs, by name.
type InputDescriptions = BTreeMap<String, String>;

fn describe_overview(run: &RunMetadata) -> InputDescriptions {
    let RunInputs {
        scenarios,
        start,
        portfolio,
        ..
    } = &run.inputs;
    let result = &run.result;
    let overview = [
        (
            "scenario",
            format_list(scenarios.iter().map(ScenarioInput::get_name), 4),
        ),
        (
            "dates",
            format!(
                "{} to {}",
                format_date(result.start.0),
                format_date(result.end.0)
            ),
        ),
        ("world", result.world.clone()),
        (
            "starting levels",
            start.as_ref().map_or("the world's".to_owned(), |start| {
                format!(
                    "{} as of {}",
                    format_count(start.levels.len() as u64, "level"),
                    start.date
                )
            }),
        ),
        (
            "portfolio",
            format!(
                "{} ({})",
                get_file_name(&portfolio.name),
                format_money(portfolio.compute_total_value())
            ),
        ),
        ("paths", format_thousands(result.path_count)),
        ("seed", result.seed.to_string()),
    ];
    overview
        .into_iter()
        .map(|(input, value)| (input.to_owned(), value))
        .collect()
}

fn describe_scenario_fields(run: &RunMetadata) -> InputDescriptions {
    let mut fields = BTreeMap::new();
    for scenario in &run.inputs.scenarios {
        let tree = match scenario {
            ScenarioInput::Bssds { source, series } => {
                fields.extend(series.iter().map(|(file, values)| {
                    (file.clone(), compute_short_hash(&format!("{values:?}")))
                }));
                Scenario::expand_yaml(&source.name, &source.text)
                    .ok()
                    .and_then(|text| serde_yaml::from_str::<Value>(&text).ok())
                    .map(|tree| tree["timeline"].clone())
            }
            ScenarioInput::Table(table) => serde_json::to_value(&table.columns).ok(),
        };
        flatten_tree("", &tree.unwrap_or_default(), &mut fields);
    }
    fields
}

fn describe_holdings(run: &RunMetadata) -> InputDescriptions {
    let mut values = BTreeMap::<&str, f64>::new();
    for holding in &run.inputs.portfolio.holdings {
        *values.entry(&holding.name).or_default() += holding.value;
    }
    values
        .into_iter()
        .map(|(name, value)| (name.to_owned(), format_money(value)))
        .collect()
}

/// Adds each leaf of `tree` to `fields` under its path. Events and shocks are keyed by name, not by
/// list index.
fn flatten_tree(path: &str, tree: &Value, fields: &mut BTreeMap<String, String>) {
    const OMITTED_KEYS: [&str; 6] = [
        "eventDefinition",
        "shockParameters",
        "shockFunction",
        "distribution",
        "trigger",
        "timeline",
    ];
    let join_path = |key: &str| {
        if OMITTED_KEYS.contains(&key) {
            path.to_owned()
        } else {
            format!("{path} {key}")
        }
    };
    match tree {
        Value::Object(map) => map
            .iter()
            .filter(|(key, _)| !["description", "eventID", "variable"].contains(&key.as_str()))
            .for_each(|(key, value)| flatten_tree(&join_path(key), value, fields)),
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                let name = item["eventID"]
                    .as_str()
                    .or(item["variable"].as_str())
                    .map_or((index + 1).to_string(), str::to_owned);
                flatten_tree(&join_path(&name), item, fields);
            }
        }
        leaf => {
            _ = fields.insert(
                path.trim().to_owned(),
                leaf.as_str()
                    .map_or_else(|| leaf.to_string(), str::to_owned),
            )
        }
    }
}

/// Returns the entries of `describe_inputs` that are not the same for all of `runs`.
fn find_differences(
    runs: &[RunMetadata],
    describe_inputs: fn(&RunMetadata) -> InputDescriptions,
) -> Vec<InputDifference> {
    let descriptions: Vec<InputDescriptions> = runs.iter().map(describe_inputs).collect();
    let names: BTreeSet<&String> = descriptions.iter().flat_map(BTreeMap::keys).collect();
    let rows = names.into_iter().map(|name| InputDifference {
        input: name.clone(),
        values: descriptions
            .iter()
            .map(|inputs| inputs.get(name).cloned().unwrap_or("-".to_owned()))
            .collect(),
    });
    rows.filter(InputDifference::has_distinct_values).collect()
}

pub(super) fn compare_inputs(runs: &[RunMetadata]) -> Vec<InputDifference> {
    let mut differences = find_differences(runs, describe_overview);
    // Details are listed only for versions of the same file; for different files every field would
    // differ.
    let mut details = Vec::new();
    if !differences.iter().any(|row| row.input == "scenario") {
        details.push(find_differences(runs, describe_scenario_fields));
    }
    if runs
        .iter()
        .all(|run| run.inputs.portfolio.name == runs[0].inputs.portfolio.name)
    {
        details.push(find_differences(runs, describe_holdings));
    }
    details.push(compare_worlds(runs));
    for mut rows in details {
        let omitted_count = rows.split_off(rows.len().min(MAX_DETAIL_ROWS)).len();
        differences.extend(rows);
        differences.extend((omitted_count > 0).then(|| InputDifference {
            input: format!("and {} more", format_thousands(omitted_count as u64)),
            values: vec![String::new(); runs.len()],
        }));
    }
    if differences.is_empty() {
        compare_input_hashes(runs)
    } else {
        differences
    }
}

/// Returns the hashes of inputs that differ only in unlisted details, such as a timestep, a
/// holding's beta or a value's last digits.
fn compare_input_hashes(runs: &[RunMetadata]) -> Vec<InputDifference> {
    let compare_hashes =
        |name: &str, serialize_input: fn(&RunInputs) -> serde_json::Result<String>| {
            InputDifference {
                input: format!("details of the {name}"),
                values: runs
                    .iter()
                    .map(|run| {
                        compute_short_hash(&serialize_input(&run.inputs).unwrap_or_default())
                    })
                    .collect(),
            }
        };
    [
        compare_hashes("scenario", |inputs| {
            serde_json::to_string(&inputs.scenarios)
        }),
        compare_hashes("world", |inputs| serde_json::to_string(&inputs.world.text)),
        compare_hashes("starting levels", |inputs| {
            serde_json::to_string(&inputs.start)
        }),
        compare_hashes("portfolio", |inputs| {
            serde_json::to_string(&inputs.portfolio)
        }),
    ]
    .into_iter()
    .filter(InputDifference::has_distinct_values)
    .collect()
}

fn compute_short_hash(text: &str) -> String {
    hash_content(text)[..HASH_DIGITS].to_owned()
}

fn compare_worlds(runs: &[RunMetadata]) -> Vec<InputDifference> {
    let parse_model = |run: &RunMetadata| {
        ModelDocument::parse(&run.inputs.world.name, &run.inputs.world.text)
            .and_then(|document| document.build_model())
            .ok()
    };
    let mut rows: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (index, run) in runs
        .iter()
        .enumerate()
        .filter(|(_, run)| run.inputs.world.text != runs[0].inputs.world.text)
    {
        for change in parse_model(&runs[0])
            .zip(parse_model(run))
            .into_iter()
            .flat_map(|(first, other)| first.compute_differences(&other))
            .filter(|change| change.property.as_deref() != Some("source"))
        {
            let format_value = |value: Option<String>| {
                value.map_or("-".to_owned(), |value| {
                    truncate_to_width(&value, MAX_VALUE_WIDTH)
                })
            };
            let key = format!("{} {}", change.subject, change.property.unwrap_or_default());
            rows.entry(key.trim().to_owned())
                .or_insert_with(|| vec![format_value(change.before); runs.len()])[index] =
                format_value(change.after);
        }
    }
    rows.into_iter()
        .map(|(input, values)| InputDifference { input, values })
        .collect()
}
