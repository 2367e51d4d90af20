//! `investigations`: lists and shows stored investigations.

use adam_core::error::Error;
use adam_investigation::findings::RootCause;
use adam_render::{Block, Table};
use clap::{Args, Subcommand};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput, Page},
    options::PageOptions,
    services::incidents::investigations::{INVESTIGATIONS, Investigation},
    views::{incident, proposal::format_timestamp},
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InvestigationsArgs {
    #[command(subcommand)]
    pub action: Option<InvestigationsAction>,
}

#[derive(Clone, Debug, PartialEq, Subcommand, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum InvestigationsAction {
    /// List stored investigations, newest first
    List(PageOptions),
    /// Show a stored investigation
    Show {
        /// An investigation ID, such as i1
        #[arg(value_name = "INVESTIGATION", default_value = "last")]
        id: String,
        /// Show the queries behind its figures, and its agents' messages
        #[arg(long)]
        queries: bool,
    },
}

impl CommandArgs for InvestigationsArgs {
    fn get_effect(&self) -> CommandEffect {
        CommandEffect::Read
    }

    fn get_page_mut(&mut self) -> Option<&mut PageOptions> {
        match self
            .action
            .get_or_insert(InvestigationsAction::List(PageOptions::default()))
        {
            InvestigationsAction::List(page) => Some(page),
            _ => None,
        }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum InvestigationsOutput {
    List(Page<InvestigationSummary>),
    Findings(Box<Investigation>),
    /// The same JSON as `Findings`, rendered as its queries and its agents' messages.
    Methodology(Box<Investigation>),
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InvestigationSummary {
    pub investigation_id: String,
    #[schemars(with = "String")]
    pub created: Timestamp,
    pub status: String,
    pub summary: String,
    #[serde(skip)]
    metric: String,
    /// The name of the first root cause, if it is significant.
    #[serde(skip)]
    main_cause: Option<String>,
}

impl From<Investigation> for InvestigationSummary {
    fn from(investigation: Investigation) -> Self {
        let first_cause = investigation.findings.root_causes.first();
        Self {
            main_cause: first_cause
                .filter(|cause| cause.is_significant())
                .map(RootCause::format_name),
            investigation_id: investigation.id,
            created: investigation.created,
            status: investigation.findings.status,
            summary: investigation.summary,
            metric: investigation.subject.metric,
        }
    }
}

impl CommandOutput for InvestigationsOutput {
    fn get_next_cursor(&self) -> Option<String> {
        match self {
            Self::List(page) => page.next_cursor.clone(),
            Self::Findings(_) | Self::Methodology(_) => None,
        }
    }
}

pub(crate) fn execute(
    context: &CommandContext,
    args: InvestigationsArgs,
) -> Result<InvestigationsOutput, Error> {
    let store = &context.engine.store;
    Ok(
        match args
            .action
            .unwrap_or(InvestigationsAction::List(PageOptions::default()))
        {
            InvestigationsAction::List(options) => {
                let page =
                    INVESTIGATIONS.load_page(store, options, |investigation| &investigation.id)?;
                InvestigationsOutput::List(Page {
                    items: page.items.into_iter().map(Into::into).collect(),
                    next_cursor: page.next_cursor,
                })
            }
            InvestigationsAction::Show { id, queries } => {
                let investigation = Box::new(INVESTIGATIONS.find_record(store, &id)?);
                if queries {
                    InvestigationsOutput::Methodology(investigation)
                } else {
                    InvestigationsOutput::Findings(investigation)
                }
            }
        },
    )
}

pub fn render(output: &InvestigationsOutput) -> Vec<Block> {
    match output {
        InvestigationsOutput::List(page) => render_list(page),
        InvestigationsOutput::Findings(investigation) => {
            incident::render_investigation(investigation)
        }
        InvestigationsOutput::Methodology(investigation) => {
            incident::render_methodology(investigation)
        }
    }
}

fn render_list(page: &Page<InvestigationSummary>) -> Vec<Block> {
    if page.items.is_empty() {
        return vec![Block::new_text(
            "There are no investigations. `profile demo` creates a sample table.",
        )];
    }
    let rows = page.items.iter().map(|summary| {
        [
            summary.investigation_id.clone(),
            summary.metric.clone(),
            summary.main_cause.as_deref().unwrap_or("none").to_owned(),
            summary.status.clone(),
            format_timestamp(summary.created),
        ]
    });
    let mut blocks = vec![Block::Table(
        Table::new(["ID", "Metric", "Cause", "Status", "When (UTC)"]).with_rows(rows),
    )];
    blocks.extend(page.render_truncation_note("investigations list"));
    blocks
}
