//! `proposals`: lists, submits and decides on proposals for new agents.

pub mod change;
pub mod list;
pub mod share;
pub mod show;
pub(super) mod withheld_samples;

use adam_core::{diagnostic::SourceLocation, error::Error, limits};
use adam_governance::{
    audit::PendingAuditEntry,
    proposal::{
        Proposal, event,
        lifecycle::{ProposalRecord, ProposalStatus},
    },
};
use adam_import::files::{expand_home, read_text};
use adam_render::Block;
use clap::{Args, Subcommand, ValueHint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::{
    change::ProposalChangeOutput,
    list::{ProposalListArgs, ProposalListOutput},
    share::{ShareSamplesArgs, ShareSamplesOutput},
    show::ProposalShowOutput,
};
use crate::{
    agents::alchemist::templates,
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    options::{DecisionArgs, InputFile, JsonArgument, PageOptions, TokenRole},
    services::{
        json_file::read_json,
        lifecycle::{
            build::submit_agent_code,
            decision::review_proposal,
            queue::resume_queued_work,
            records::{find_proposal, require_idle_status},
            visible_proposal::load_visible_proposal,
        },
        transaction::{Transaction, get_actor, run_transaction},
    },
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct ProposalsArgs {
    #[command(subcommand)]
    pub action: Option<ProposalsAction>,
}

#[derive(Clone, Debug, PartialEq, Subcommand, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ProposalsAction {
    /// List proposals for new agents, newest first
    List(ProposalListArgs),
    /// Show a proposal with its evidence, risks, code and tests
    Show {
        /// The proposal's ID, or a unique prefix of it
        #[arg(value_name = "PROPOSAL")]
        id: String,
    },
    /// Submit a proposal for review
    Submit {
        /// An APS/1.0 document
        #[arg(value_name = "FILE", value_hint = ValueHint::FilePath, required = true)]
        file: Option<InputFile>,
        /// The document itself, which the HTTP API passes instead of `file`.
        #[arg(skip)]
        document: Option<JsonArgument>,
    },
    /// Approve a proposal, or its code
    Approve(DecisionArgs),
    /// Reject a proposal, or its code
    Reject(DecisionArgs),
    /// Print a proposal's code or a skeleton for it, or supply the code
    Code {
        #[arg(value_name = "PROPOSAL")]
        id: String,
        /// A Python file, which must pass the same tests as generated code
        #[arg(value_name = "FILE", value_hint = ValueHint::FilePath)]
        file: Option<InputFile>,
    },
    /// Let the language model see a proposal's samples when it writes the code
    Share(ShareSamplesArgs),
    /// Rebuild an approved proposal
    Retry {
        #[arg(value_name = "PROPOSAL")]
        id: String,
    },
    /// Withdraw an approved proposal that is not deployed
    Withdraw {
        #[arg(value_name = "PROPOSAL")]
        id: String,
    },
}

impl ProposalsAction {
    pub fn get_effect(&self) -> CommandEffect {
        match self {
            Self::List(_) | Self::Show { .. } | Self::Code { file: None, .. } => {
                CommandEffect::Read
            }
            Self::Submit { .. } => CommandEffect::Change,
            Self::Approve(_)
            | Self::Reject(_)
            | Self::Code { .. }
            | Self::Share(_)
            | Self::Retry { .. }
            | Self::Withdraw { .. } => CommandEffect::Approve,
        }
    }
}

impl CommandArgs for ProposalsArgs {
    fn get_effect(&self) -> CommandEffect {
        self.action
            .as_ref()
            .map_or(CommandEffect::Read, ProposalsAction::get_effect)
    }

    fn get_required_role(&self) -> TokenRole {
        match self.action {
            Some(ProposalsAction::Submit { .. }) => TokenRole::Agent,
            _ => self.get_effect().get_default_role(),
        }
    }

    fn get_page_mut(&mut self) -> Option<&mut PageOptions> {
        match self
            .action
            .get_or_insert(ProposalsAction::List(ProposalListArgs::default()))
        {
            ProposalsAction::List(args) => Some(&mut args.page),
            _ => None,
        }
    }
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum ProposalsOutput {
    List(ProposalListOutput),
    Show(Box<ProposalShowOutput>),
    Change(Box<ProposalChangeOutput>),
    Share(Box<ShareSamplesOutput>),
    Code { code: String },
}

impl CommandOutput for ProposalsOutput {
    fn get_next_cursor(&self) -> Option<String> {
        match self {
            Self::List(output) => output.page.next_cursor.clone(),
            _ => None,
        }
    }
}

pub(crate) fn execute(
    context: &CommandContext,
    args: ProposalsArgs,
) -> Result<ProposalsOutput, Error> {
    resume_queued_work(context)?;
    let action = args
        .action
        .unwrap_or(ProposalsAction::List(ProposalListArgs::default()));
    let changed_record = match action {
        ProposalsAction::List(args) => {
            return list::execute(&context.engine.store, args).map(ProposalsOutput::List);
        }
        ProposalsAction::Show { id } => {
            return Ok(ProposalsOutput::Show(show::execute(context, &id)?.into()));
        }
        ProposalsAction::Share(args) => {
            return Ok(ProposalsOutput::Share(
                share::execute(context, args)?.into(),
            ));
        }
        ProposalsAction::Code { id, file: None } => {
            return load_code(context, &id).map(|code| ProposalsOutput::Code { code });
        }
        ProposalsAction::Code {
            id,
            file: Some(file),
        } => {
            let code = read_text(&expand_home(&file.0), limits::CODE_BYTES)?;
            submit_agent_code(context, &id, &code)?
        }
        ProposalsAction::Submit { file, document } => submit_proposal(context, file, document)?,
        ProposalsAction::Approve(decision) => review_proposal(context, &decision, true)?,
        ProposalsAction::Reject(decision) => review_proposal(context, &decision, false)?,
        ProposalsAction::Retry { id } => retry_build(context, &id)?,
        ProposalsAction::Withdraw { id } => withdraw_proposal(context, &id)?,
    };
    Ok(ProposalsOutput::Change(
        change::finish_change(context, changed_record)?.into(),
    ))
}

pub(crate) fn render(output: &ProposalsOutput) -> Vec<Block> {
    match output {
        ProposalsOutput::List(output) => list::render(output),
        ProposalsOutput::Show(output) => show::render(output),
        ProposalsOutput::Change(output) => change::render(output),
        ProposalsOutput::Share(output) => share::render(output),
        ProposalsOutput::Code { code } => vec![Block::Verbatim(code.clone())],
    }
}

/// Returns the code of the last build attempt, or a skeleton if there has been none.
fn load_code(context: &CommandContext, id: &str) -> Result<String, Error> {
    let details = load_visible_proposal(context, find_proposal(&context.engine, id)?)?.details;
    Ok(details
        .code
        .unwrap_or_else(|| templates::generate_skeleton(&details.record.proposal)))
}

fn submit_proposal(
    context: &CommandContext,
    file: Option<InputFile>,
    document: Option<JsonArgument>,
) -> Result<ProposalRecord, Error> {
    let document = match &file {
        Some(file) => read_json(file, limits::BODY_BYTES)?,
        None => document.map(|document| document.0).unwrap_or_default(),
    };
    let location = file
        .map(|file| SourceLocation::from_file(&file.0))
        .unwrap_or_default();
    let proposal = Proposal::validate_document(document).map_err(|diagnostics| {
        diagnostics
            .into_iter()
            .map(|diagnostic| diagnostic.with_location(&location))
            .collect::<Vec<_>>()
    })?;
    run_transaction(context, |transaction| {
        transaction.submit_proposal(&proposal, Vec::new(), get_actor(&context.engine), "")
    })
}

/// Requeues an idle proposal for the Alchemist.
fn retry_build(context: &CommandContext, id: &str) -> Result<ProposalRecord, Error> {
    run_transaction(context, |transaction| {
        let record = reset_build(transaction, id, ProposalStatus::Approved, "build.requested")?;
        let actor = get_actor(&context.engine);
        transaction.publish_proposal_event(event::BUILD_REQUESTED, &record, &actor)?;
        Ok(record)
    })
}

fn withdraw_proposal(context: &CommandContext, id: &str) -> Result<ProposalRecord, Error> {
    run_transaction(context, |transaction| {
        reset_build(
            transaction,
            id,
            ProposalStatus::Withdrawn,
            "proposal.withdrawn",
        )
    })
}

/// Discards an idle proposal's artefact and stop reason, and sets its `status`.
fn reset_build(
    transaction: &mut Transaction,
    id: &str,
    status: ProposalStatus,
    audit_action: &'static str,
) -> Result<ProposalRecord, Error> {
    let engine = &transaction.context.engine;
    let mut record = require_idle_status(find_proposal(engine, id)?)?;
    record.artefact = None;
    record.stop_reason = None;
    let audit_entry =
        PendingAuditEntry::new(get_actor(engine), audit_action, record.proposal.id, "");
    transaction.set_proposal_status(&mut record, status, audit_entry)?;
    Ok(record)
}
