//! `actions`: proposes, decides, executes and rolls back an investigation's recommendations.

mod execution;
mod proposal;
mod webhook;

use adam_core::error::Error;
use adam_render::{Block, Table};
use clap::{Args, Subcommand};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::{
    execution::{execute_approved_action, roll_back_action},
    proposal::propose_action,
};
use crate::{
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput, Page},
    options::{DecisionArgs, PageOptions},
    services::{
        approvals::{ApprovalRequest, decide_approval_request, find_approval_request},
        incidents::{
            actions::{ACTIONS, ActionRecord, ActionStatus},
            investigations::INVESTIGATIONS,
        },
    },
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ActionsArgs {
    #[command(subcommand)]
    pub action: Option<ActionsAction>,
}

#[derive(Clone, Debug, PartialEq, Subcommand, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ActionsAction {
    /// List actions and their statuses
    List(PageOptions),
    /// Show an action
    Show {
        #[arg(value_name = "ACTION")]
        id: String,
    },
    /// Submit one of an investigation's recommendations for review
    Propose {
        /// The recommendation's number
        #[arg(value_name = "N", default_value_t = 1)]
        number: u64,
        /// The investigation
        #[arg(long, value_name = "INVESTIGATION", default_value = "last")]
        of: String,
    },
    /// Approve and execute an action
    Approve(DecisionArgs),
    /// Reject an action
    Reject(DecisionArgs),
    /// Execute an approved action whose execution failed or was interrupted
    Run {
        #[arg(value_name = "ACTION")]
        id: String,
        /// The action whose approval is presented [default: the same]
        #[arg(long, value_name = "ACTION")]
        approval: Option<String>,
    },
    /// Undo a simulated action
    Rollback {
        #[arg(value_name = "ACTION")]
        id: String,
    },
}

impl ActionsAction {
    fn get_effect(&self) -> CommandEffect {
        match self {
            Self::List(_) | Self::Show { .. } => CommandEffect::Read,
            Self::Propose { .. } => CommandEffect::Change,
            Self::Approve(_) | Self::Reject(_) | Self::Run { .. } | Self::Rollback { .. } => {
                CommandEffect::Approve
            }
        }
    }
}

impl CommandArgs for ActionsArgs {
    fn get_effect(&self) -> CommandEffect {
        self.action
            .as_ref()
            .map_or(CommandEffect::Read, ActionsAction::get_effect)
    }

    fn get_page_mut(&mut self) -> Option<&mut PageOptions> {
        match self
            .action
            .get_or_insert(ActionsAction::List(PageOptions::default()))
        {
            ActionsAction::List(page) => Some(page),
            _ => None,
        }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum ActionsOutput {
    List(Page<ActionRecord>),
    Action(Box<ActionOutput>),
}

#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
pub struct ActionOutput {
    pub record: ActionRecord,
    /// The stored request whose review pages `show` displays.
    #[serde(skip)]
    approval_request: Option<ApprovalRequest>,
}

impl CommandOutput for ActionsOutput {
    fn get_next_cursor(&self) -> Option<String> {
        match self {
            Self::List(page) => page.next_cursor.clone(),
            Self::Action(_) => None,
        }
    }
}

pub(crate) fn execute(context: &CommandContext, args: ActionsArgs) -> Result<ActionsOutput, Error> {
    let store = &context.engine.store;
    let mut approval_request = None;
    let record = match args
        .action
        .unwrap_or(ActionsAction::List(PageOptions::default()))
    {
        ActionsAction::List(page) => {
            return ACTIONS
                .load_page(store, page, |record| &record.id)
                .map(ActionsOutput::List);
        }
        ActionsAction::Show { id } => {
            let record = ACTIONS.find_record(store, &id)?;
            approval_request = find_approval_request(store, &record.id)?;
            record
        }
        ActionsAction::Propose { number, of } => {
            propose_action(context, &INVESTIGATIONS.find_record(store, &of)?, number)?
        }
        ActionsAction::Approve(decision) => {
            let id = record_decision(context, &decision, true)?;
            execute_approved_action(context, &id, &id)?
        }
        ActionsAction::Reject(decision) => {
            ACTIONS.find_record(store, &record_decision(context, &decision, false)?)?
        }
        ActionsAction::Run { id, approval } => {
            execute_approved_action(context, &id, approval.as_ref().unwrap_or(&id))?
        }
        ActionsAction::Rollback { id } => roll_back_action(context, &id)?,
    };
    Ok(ActionsOutput::Action(Box::new(ActionOutput {
        record,
        approval_request,
    })))
}

pub fn render(output: &ActionsOutput) -> Vec<Block> {
    match output {
        ActionsOutput::List(page) => render_list(page),
        ActionsOutput::Action(action) => render_action(action),
    }
}

/// Approves or rejects an action, and returns its ID.
fn record_decision(
    context: &CommandContext,
    decision: &DecisionArgs,
    is_approved: bool,
) -> Result<String, Error> {
    let (status, audit_action) = if is_approved {
        (ActionStatus::Approved, "action.approved")
    } else {
        (ActionStatus::Rejected, "action.rejected")
    };
    let request = decide_approval_request(
        context,
        "actions",
        audit_action,
        decision,
        is_approved,
        |transaction, request| {
            let record = ACTIONS.find_record(&context.engine.store, &request.id)?;
            transaction.put_action(&ActionRecord { status, ..record })
        },
    )?;
    Ok(request.id)
}

fn render_list(page: &Page<ActionRecord>) -> Vec<Block> {
    if page.items.is_empty() {
        return vec![Block::new_text(
            "There are no actions. `actions propose N` submits an investigation's recommendation \
             for review.",
        )];
    }
    let rows = page.items.iter().map(|record| {
        [
            record.id.clone(),
            record.title.clone(),
            record.status.get_label().to_owned(),
            if record.is_simulated { "simulated" } else { "" }.to_owned(),
        ]
    });
    let mut blocks = vec![Block::Table(
        Table::new(["ID", "Action", "Status", ""]).with_rows(rows),
    )];
    blocks.extend(page.render_truncation_note("actions list"));
    blocks
}

fn render_action(output: &ActionOutput) -> Vec<Block> {
    let ActionRecord {
        id,
        investigation_id,
        title,
        status,
        changes,
        ..
    } = &output.record;
    let subtitle = format!("{id} · {} · from {investigation_id}", status.get_label());
    let mut blocks = vec![Block::new_heading(title, subtitle)];
    blocks.extend(changes.iter().map(Block::new_text));
    if *status == ActionStatus::PendingReview {
        blocks.push(Block::new_dim_text(format!(
            "It is not executed until it is approved: /review {id} in the chat, or \
             `actions approve {id}`."
        )));
    }
    // The first block of the review pages repeats the heading.
    let pages = output
        .approval_request
        .iter()
        .flat_map(|request| &request.pages);
    blocks.extend(pages.flat_map(|page| &page.blocks).skip(1).cloned());
    blocks
}
