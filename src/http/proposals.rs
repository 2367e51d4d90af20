//! The handlers of `/proposals`.

use std::borrow::Cow;

use adam_app::{
    commands::{
        CommandResult,
        proposals::{ProposalsAction, ProposalsArgs, ProposalsOutput, list::ProposalListArgs},
    },
    engine::Engine,
    options::{DecisionArgs, JsonArgument, TokenRole},
    services::{lifecycle::visible_proposal::VisibleProposal, tokens::require_role},
};
use adam_core::{diagnostic::Diagnostic, limits, names::deserialize_option_ignoring_case};
use adam_governance::proposal::{
    PROPOSAL_SCHEMA,
    lifecycle::{ProposalStatus, ProposalSummary},
};
use axum::Json;
use schemars::{
    JsonSchema, Schema, SchemaGenerator,
    transform::{RecursiveTransform, Transform},
};
use serde::Deserialize;

use super::{
    ApiError, build_output_mismatch_error, execute_command,
    extractors::{CallerEngine, JsonBody, PathParams, QueryParams},
    pagination::{PageRequest, PageResponse},
    responses::Created,
};

#[derive(Deserialize, JsonSchema)]
pub struct ProposalPath {
    #[serde(rename = "proposalID")]
    #[schemars(extend("format" = "uuid"))]
    id: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct StatusFilter {
    #[serde(default, deserialize_with = "deserialize_option_ignoring_case")]
    #[schemars(with = "Option<ProposalStatus>")]
    status: Option<ProposalStatus>,
}

/// A proposal document, which the command validates.
#[derive(Deserialize)]
pub struct Submission(JsonArgument);

impl JsonSchema for Submission {
    fn schema_name() -> Cow<'static, str> {
        "Submission".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let mut schema = Schema::default();
        for key in ["title", "type", "required", "properties"] {
            schema.insert(key.to_owned(), PROPOSAL_SCHEMA[key].clone());
        }
        // Client tools would fetch the meta-schema that these reference.
        RecursiveTransform(|subschema: &mut Schema| {
            subschema.remove("$ref");
        })
        .transform(&mut schema);
        schema
    }
}

/// A reviewer's decision. The standard's `approver` field is ignored: the approver is the token's
/// owner.
#[derive(Deserialize, JsonSchema)]
pub struct StatusUpdate {
    #[schemars(with = "String", extend("enum" = [ProposalStatus::Approved, ProposalStatus::Rejected]))]
    status: ProposalStatus,
    #[schemars(length(max = limits::DESCRIPTION_BYTES.max))]
    reason: Option<String>,
    /// The proposal's `hash` when it was read. Required for a decision on code.
    hash: Option<String>,
}

pub async fn list_proposals(
    engine: CallerEngine,
    QueryParams(StatusFilter { status }): QueryParams<StatusFilter>,
    page: PageRequest,
) -> Result<PageResponse<ProposalSummary>, ApiError> {
    let args = ProposalListArgs {
        status,
        awaiting: false,
        page: page.options,
    };
    match execute_action(&engine, ProposalsAction::List(args)).await? {
        ProposalsOutput::List(output) => {
            Ok(page.build_response(output.page.items, |summary| summary.number))
        }
        _ => Err(build_output_mismatch_error()),
    }
}

pub async fn submit_proposal(
    engine: CallerEngine,
    JsonBody(Submission(document)): JsonBody<Submission>,
) -> Result<Created<VisibleProposal>, ApiError> {
    let action = ProposalsAction::Submit {
        file: None,
        document: Some(document),
    };
    let proposal = execute_for_proposal(&engine, action).await?;
    Ok(Created {
        location: format!("/proposals/{}", proposal.details.record.proposal.id),
        body: proposal,
    })
}

pub async fn show_proposal(
    engine: CallerEngine,
    PathParams(ProposalPath { id }): PathParams<ProposalPath>,
) -> Result<Json<VisibleProposal>, ApiError> {
    execute_for_proposal(&engine, ProposalsAction::Show { id })
        .await
        .map(Json)
}

pub async fn update_status(
    engine: CallerEngine,
    PathParams(ProposalPath { id }): PathParams<ProposalPath>,
    body: Result<JsonBody<StatusUpdate>, ApiError>,
) -> Result<Json<VisibleProposal>, ApiError> {
    require_role(&engine, TokenRole::Reviewer)?;
    let JsonBody(StatusUpdate {
        status,
        reason,
        hash,
    }) = body?;
    let decision = DecisionArgs { id, reason, hash };
    let action = match status {
        ProposalStatus::Approved => ProposalsAction::Approve(decision),
        ProposalStatus::Rejected => ProposalsAction::Reject(decision),
        _ => {
            return Err(
                Diagnostic::new(format!("`status` cannot be set to {status}"))
                    .with_hint("Set it to approved or rejected.")
                    .into(),
            );
        }
    };
    execute_for_proposal(&engine, action).await.map(Json)
}

async fn execute_action(
    engine: &Engine,
    action: ProposalsAction,
) -> Result<ProposalsOutput, ApiError> {
    let args = ProposalsArgs {
        action: Some(action),
    };
    match execute_command(engine, args.into()).await?.result {
        CommandResult::Proposals(output) => Ok(*output),
        _ => Err(build_output_mismatch_error()),
    }
}

/// Executes an `action` whose output is one proposal.
async fn execute_for_proposal(
    engine: &Engine,
    action: ProposalsAction,
) -> Result<VisibleProposal, ApiError> {
    match execute_action(engine, action).await? {
        ProposalsOutput::Show(output) => Ok(output.proposal),
        ProposalsOutput::Change(output) => Ok(output.proposal),
        _ => Err(build_output_mismatch_error()),
    }
}
