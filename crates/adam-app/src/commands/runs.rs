//! `runs`: lists the stored runs, newest first.

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_render::{
    Block, Table,
    format::{format_date, format_money, format_thousands},
    stressed_labels,
};
use clap::Args;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput, Page},
    options::CountOrAll,
    services::run_index::{RunEntry, list_runs},
};

/// The number of table rows without `--limit`.
const DEFAULT_ROW_COUNT: usize = 20;

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct RunsArgs {
    /// How many to list [default: 20 in a table, all in JSON]
    #[arg(long, value_name = "N")]
    pub limit: Option<CountOrAll>,
    /// List only the runs older than this one, the last of the previous page
    #[arg(long, value_name = "RUN")]
    pub before: Option<String>,
}

impl CommandArgs for RunsArgs {
    fn get_effect(&self) -> CommandEffect {
        CommandEffect::Read
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
pub struct RunsOutput {
    pub page: Page<RunEntry>,
    /// The number of runs in the table. The JSON has the whole page.
    #[serde(skip)]
    row_count: usize,
    #[serde(skip)]
    is_first_page: bool,
}

impl CommandOutput for RunsOutput {
    fn get_next_cursor(&self) -> Option<String> {
        self.page.next_cursor.clone()
    }
}

pub(crate) fn execute(context: &CommandContext, args: RunsArgs) -> Result<RunsOutput, Error> {
    let limit = args.limit.map(|limit| limit.0 as usize);
    if limit == Some(0) {
        return Err(Diagnostic::new("--limit is 0")
            .with_hint("Set --limit to 1 or more, or to `all`.")
            .into());
    }
    let page_size = limit.unwrap_or(usize::MAX);
    let mut items = list_runs(
        &context.engine,
        page_size.saturating_add(1),
        args.before.as_deref(),
    )?;
    let is_truncated = items.len() > page_size;
    items.truncate(page_size);
    let next_cursor = items
        .last()
        .filter(|_| is_truncated)
        .map(|last| last.run_id.to_string());
    Ok(RunsOutput {
        row_count: limit.unwrap_or(DEFAULT_ROW_COUNT).min(items.len()),
        page: Page { items, next_cursor },
        is_first_page: args.before.is_none(),
    })
}

pub fn render(output: &RunsOutput) -> Vec<Block> {
    let runs = &output.page.items;
    let shown = &runs[..output.row_count];
    let Some(last_shown) = shown.last() else {
        return vec![Block::new_text(if output.is_first_page {
            "There are no runs yet. Try: run cyberattack"
        } else {
            "There are no earlier runs."
        })];
    };
    let mut blocks = vec![
        render_table(shown),
        stressed_labels::render_table_note("each run's scenario"),
    ];
    if shown.len() < runs.len() {
        blocks.push(Block::new_dim_text(format!(
            "The newest {} of {}. For the rest, give `runs` --before {} or --limit all.",
            shown.len(),
            format_thousands(runs.len() as u64),
            last_shown.run_id
        )));
    }
    blocks.extend(output.page.render_truncation_note("runs"));
    blocks
}

fn render_table(runs: &[RunEntry]) -> Block {
    let zone = TimeZone::system();
    let rows = runs.iter().map(|run| {
        [
            run.run_id.to_string(),
            zone.to_datetime(run.created)
                .strftime("%d %b %H:%M")
                .to_string(),
            run.scenario.clone(),
            format_thousands(run.paths),
            format_money(run.peak_loss),
            format_money(run.peak_var99),
            run.peak_date
                .map_or("peak date".to_owned(), |peak_date| format_date(peak_date.0)),
        ]
    });
    Block::Table(
        Table::new(["Run", "When", "Scenario"])
            .with_numeric_columns(["Paths", "Peak loss", stressed_labels::VAR_99_TITLE, "At"])
            .with_rows(rows),
    )
}
