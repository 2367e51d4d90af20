//! All input size limits. Each is set well above the sizes seen in real use.

use crate::diagnostic::Diagnostic;

/// An upper bound, with the description and hint for its error message.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub max: u64,
    description: &'static str,
    hint: &'static str,
}

const fn define_limit(max: u64, description: &'static str, hint: &'static str) -> Limit {
    Limit {
        max,
        description,
        hint,
    }
}

pub const SCENARIO_BYTES: Limit = define_limit(
    1 << 20,
    "bytes in a scenario",
    "Move long series into a `timeseries_override` file.",
);
pub const WORLD_BYTES: Limit = define_limit(64 << 20, "bytes in a world", "Split the model.");
pub const TABLE_BYTES: Limit = define_limit(
    600 << 20,
    "bytes in a table",
    "Remove the rows or columns that are not needed.",
);
pub const TABLE_CELLS: Limit = define_limit(
    30_000_000,
    "cells in a table",
    "Remove the rows or columns that are not needed.",
);
pub const ROW_BYTES: Limit = define_limit(
    4 << 20,
    "bytes in a row of a table",
    "Look for a quote that is never closed.",
);
pub const EXPANDED_MODEL_BYTES: Limit = define_limit(
    1 << 30,
    "bytes in a model once prefixes and defaults are expanded",
    "Shorten what is repeated, or split the model.",
);
pub const OVERRIDE_VALUES: Limit = define_limit(
    20_000_000,
    "values (rows + steps, for each shock) that a scenario takes from files",
    "Use shorter files, or fewer shocks that read them.",
);
pub const SETTINGS_BYTES: Limit = define_limit(
    1 << 20,
    "bytes in a settings or prompt file",
    "Check that this is the right file.",
);
pub const YAML_NODES: Limit = define_limit(
    200_000,
    "YAML nodes once aliases are expanded",
    "Check for nested aliases, which expand exponentially.",
);
pub const YAML_DEPTH: Limit =
    define_limit(32, "levels of YAML nesting", "A scenario needs about ten.");
pub const CONDITION_LENGTH: Limit = define_limit(
    2_000,
    "characters in a condition or metric",
    "Shorten it, or split it across events.",
);
pub const CONDITION_DEPTH: Limit = define_limit(
    64,
    "levels of nesting in a condition or metric",
    "Remove some brackets.",
);
pub const EVENTS: Limit = define_limit(1_000, "events in a run", "Split the scenario.");
pub const CORRELATED_VARIABLES: Limit = define_limit(
    100,
    "correlated variables in an event",
    "Correlate fewer variables; the world's links already propagate shocks \
     to the others.",
);
pub const OBSERVATIONS: Limit = define_limit(
    2_500,
    "observed values in a run",
    "Observe for a shorter time, or at dates from a file.",
);
pub const OBSERVED_SPAN: Limit = define_limit(
    250_000,
    "values (steps × variables) up to the last observation",
    "End the observations earlier, or use a world with a longer step.",
);
pub const VARIABLES: Limit =
    define_limit(20_000, "variables in a simulated world", "Split the model.");
pub const GRAPH_DEPTH: Limit = define_limit(64, "levels of nesting in a graph file", "Flatten it.");
pub const GRAPH_SIZE: Limit = define_limit(
    1_000_000,
    "variables and links in a model",
    "Split the model.",
);
pub const STATEMENTS: Limit = define_limit(1_000_000, "statements in a model", "Split the model.");
pub const QUERY_BYTES: Limit =
    define_limit(100_000, "bytes in a query", "Bind long values with --bind.");
pub const QUERY_RESULT_BYTES: Limit =
    define_limit(64 << 20, "bytes in a query's result", "Add a LIMIT.");
pub const QUERY_SECONDS: Limit =
    define_limit(600, "seconds for a query", "Narrow it with --model.");
pub const LISTED_RESULTS: Limit = define_limit(
    100_000,
    "causal paths, sets or independences in one result",
    "Ask for fewer.",
);
pub const PATHS: Limit = define_limit(
    100_000_000,
    "paths in one process",
    "Reduce --paths, or distribute the run with --shard or --on slurm.",
);
pub const SHARDED_PATHS: Limit =
    define_limit(2_000_000_000, "paths in a run of shards", "Use fewer.");
pub const SHARDS: Limit = define_limit(10_000, "shards", "Use fewer, larger shards.");
pub const BUNDLE_BYTES: Limit = define_limit(
    1 << 30,
    "bytes in a bundle",
    "Check that this is the right file.",
);
pub const SHARD_BYTES: Limit = define_limit(
    8 << 30,
    "bytes in a shard",
    "Check that this is the right file.",
);
pub const BATCH_CELLS: Limit = define_limit(
    100_000,
    "scenarios × portfolios in a batch",
    "Split the batch.",
);
pub const BATCH_LOSSES: Limit = define_limit(
    1_000_000_000,
    "paths × portfolios in a batch",
    "Use fewer paths, or split the batch.",
);
pub const STEPS: Limit = define_limit(
    200_000,
    "steps in a run",
    "Use a longer timestep or an earlier end date.",
);
pub const REPORTED_VALUES: Limit = define_limit(
    10_000_000,
    "reported values (steps × variables)",
    "Use a longer timestep or an earlier end date.",
);
pub const SIMULATED_VALUES: Limit = define_limit(
    10_000_000_000_000,
    "simulated values (paths × steps × variables)",
    "Use fewer paths or a longer timestep.",
);
pub const LAG_HISTORY_STEPS: Limit = define_limit(
    65_536,
    "steps of history kept for lagged links",
    "Use a longer timestep or shorter lags.",
);
pub const EXPORTED_VALUES: Limit = define_limit(
    4_000_000_000,
    "values written to one file",
    "Write fewer paths, or one variable.",
);
const SHEET_HINT: &str = "Write CSV or Parquet, or choose fewer with --variable or --paths.";
pub const SHEET_ROWS: Limit = define_limit(1_048_575, "rows in an Excel sheet", SHEET_HINT);
pub const SHEET_COLUMNS: Limit = define_limit(16_384, "columns in an Excel sheet", SHEET_HINT);
pub const SHEET_CELLS: Limit = define_limit(5_000_000, "cells in an Excel sheet", SHEET_HINT);
pub const THREADS: Limit = define_limit(1_024, "threads", "Omit `--threads` to use every core.");
pub const COMPARED_RUNS: Limit =
    define_limit(8, "runs in a comparison", "Compare fewer at a time.");
pub const REPLY_BYTES: Limit =
    define_limit(1 << 20, "bytes in a model's reply", "Check the server.");
pub const MESSAGE_BYTES: Limit = define_limit(
    100_000,
    "bytes in a message",
    "Save long input as a file, and name the file.",
);
pub const FITTED_PATHS: Limit = define_limit(
    1_000_000,
    "paths in a hedge or a red team's trial",
    "Use fewer.",
);
pub const ASSETS: Limit = define_limit(1_000, "columns of returns", "Remove some columns.");
pub const HEDGED_RUNS: Limit = define_limit(
    20,
    "runs in a hedge",
    "Select only the runs with the largest losses.",
);
/// Each solution path is then run as an observation, so this must not exceed [`OBSERVED_SPAN`].
pub const REVERSE_STRESS_VALUES: Limit = define_limit(
    250_000,
    "values (steps × variables) in a reverse stress test",
    "Use a shorter horizon.",
);
pub const MODEL_BYTES: Limit = define_limit(
    64 << 20,
    "bytes in a risk model",
    "Check that this is the right file.",
);
pub const CUBE_CELLS: Limit = define_limit(
    10_000_000,
    "combinations of a period and dimensions' values",
    "Omit the dimension with the most distinct values.",
);
pub const PERIODS: Limit = define_limit(
    50_000,
    "periods",
    "Use a shorter date range or a coarser period.",
);
pub const SLICE_SEARCH_SIZE: Limit = define_limit(
    20_000_000,
    "sets of dimensions × combinations of their values",
    "Use fewer dimensions.",
);
pub const SLICES: Limit = define_limit(
    1_000_000,
    "slices",
    "Omit the dimension with the most distinct values.",
);
pub const DIMENSIONS: Limit = define_limit(20, "dimensions", "Use fewer.");
pub const GRAPH_TERMS: Limit = define_limit(
    800,
    "measured variables and pairs of them in a graph",
    "Choose a target with fewer causes.",
);
pub const PROPOSAL_BYTES: Limit = define_limit(
    256 << 10,
    "bytes in a proposal",
    "Split it into several agents.",
);
pub const SCHEMA_NODES: Limit = define_limit(
    100_000,
    "nodes in a schema once references are followed",
    "Simplify it.",
);
pub const SCHEMA_DEPTH: Limit = define_limit(
    32,
    "references within references in a schema",
    "Simplify it.",
);
pub const DESCRIPTION_BYTES: Limit =
    define_limit(2_000, "bytes in a reason or a description", "Shorten it.");
pub const CODE_BYTES: Limit = define_limit(
    256 << 10,
    "bytes in an agent's code",
    "Split it into several agents.",
);
pub const AGENT_INPUT_BYTES: Limit = define_limit(
    64 << 20,
    "bytes given to an agent",
    "Split the file, or save it as CSV.",
);
pub const AGENT_OUTPUT_BYTES: Limit = define_limit(
    128 << 20,
    "bytes from an agent",
    "Reduce the size of the agent's output.",
);
pub const AGENT_REQUESTS: Limit = define_limit(
    100,
    "requests by an agent in one call",
    "Combine the agent's requests into fewer, larger ones.",
);
pub const AGENT_CHAIN_DEPTH: Limit = define_limit(
    4,
    "agents in a chain of triggers",
    "Check the agents' triggers for a cycle.",
);
pub const EVENT_BYTES: Limit = define_limit(
    64 << 10,
    "bytes in an event",
    "Reduce the size of the event's payload.",
);
pub const BODY_BYTES: Limit = define_limit(
    1 << 20,
    "bytes in a request",
    "Send a smaller request body.",
);
pub const PAGE_ITEMS: Limit =
    define_limit(1_000, "items in a page", "Ask for the rest with `before`.");

impl Limit {
    pub fn check_amount(self, amount: u64) -> Result<(), Diagnostic> {
        if amount <= self.max {
            Ok(())
        } else {
            Err(self.build_exceeded_error())
        }
    }

    /// Builds the error that reports this limit as exceeded.
    pub fn build_exceeded_error(self) -> Diagnostic {
        Diagnostic::new(format!(
            "over the limit of {} {}",
            format_thousands(self.max),
            self.description
        ))
        .with_hint(self.hint)
    }
}

/// Formats `count` with thousands separators: `1,000,000`.
pub fn format_thousands(count: u64) -> String {
    match count / 1000 {
        0 => count.to_string(),
        thousands => format!("{},{:03}", format_thousands(thousands), count % 1000),
    }
}
