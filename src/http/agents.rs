//! The handlers of `/agents` and `/events`.

use std::sync::Arc;

use adam_app::{
    commands::{
        CommandResult,
        agents::{
            AgentsAction, AgentsArgs, AgentsOutput,
            call::{AgentCallArgs, AgentCallOutput},
            deploy::AgentDeployArgs,
            list::AgentEntry,
            report::{FailureReportArgs, FailureReportOutput},
        },
    },
    engine::Engine,
    options::JsonArgument,
    services::lifecycle::visible_proposal::VisibleProposal,
};
use adam_governance::proposal::event::LifecycleEvent;
use axum::{Json, extract::State};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{
    ApiError,
    auth::ServerState,
    build_output_mismatch_error, execute_command,
    extractors::{CallerEngine, JsonBody, PathParams},
    pagination::{PageRequest, PageResponse},
    responses::Accepted,
};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeployRequest {
    /// Must be the proposal's agent.
    agent_id: String,
    /// Must be the artefact that passed the tests.
    image_uri: String,
    #[schemars(extend("format" = "uuid"))]
    proposal_id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CapabilityPath {
    agent_id: String,
    capability: String,
}

/// Any value that the capability's input schema allows.
#[derive(Deserialize, JsonSchema)]
pub struct CapabilityInput(Value);

pub async fn list_agents(engine: CallerEngine) -> Result<Json<Vec<AgentEntry>>, ApiError> {
    match execute_action(&engine, AgentsAction::List).await? {
        AgentsOutput::List(agents) => Ok(Json(agents)),
        _ => Err(build_output_mismatch_error()),
    }
}

pub async fn deploy_agent(
    engine: CallerEngine,
    JsonBody(request): JsonBody<DeployRequest>,
) -> Result<Accepted<VisibleProposal>, ApiError> {
    let args = AgentDeployArgs {
        proposal_id: request.proposal_id,
        agent_id: Some(request.agent_id),
        image_uri: Some(request.image_uri),
    };
    match execute_action(&engine, AgentsAction::Deploy(args)).await? {
        AgentsOutput::Deploy(output) => Ok(Accepted(output.proposal)),
        _ => Err(build_output_mismatch_error()),
    }
}

pub async fn call_capability(
    engine: CallerEngine,
    State(state): State<Arc<ServerState>>,
    PathParams(path): PathParams<CapabilityPath>,
    JsonBody(CapabilityInput(input)): JsonBody<CapabilityInput>,
) -> Result<Json<AgentCallOutput>, ApiError> {
    let args = AgentCallArgs {
        agent: path.agent_id,
        capability: Some(path.capability),
        input: Some(JsonArgument(input)),
        file: None,
    };
    let _job_slot = state.job_slots.acquire().await;
    match execute_action(&engine, AgentsAction::Call(args)).await? {
        AgentsOutput::Call(output) => Ok(Json(output)),
        _ => Err(build_output_mismatch_error()),
    }
}

pub async fn list_events(
    engine: CallerEngine,
    page: PageRequest,
) -> Result<PageResponse<LifecycleEvent>, ApiError> {
    match execute_action(&engine, AgentsAction::Events(page.options)).await? {
        AgentsOutput::Events(events) => Ok(page.build_response(events.items, |event| event.number)),
        _ => Err(build_output_mismatch_error()),
    }
}

pub async fn report_failure(
    engine: CallerEngine,
    JsonBody(args): JsonBody<FailureReportArgs>,
) -> Result<Accepted<FailureReportOutput>, ApiError> {
    match execute_action(&engine, AgentsAction::Report(args)).await? {
        AgentsOutput::Report(output) => Ok(Accepted(output)),
        _ => Err(build_output_mismatch_error()),
    }
}

async fn execute_action(engine: &Engine, action: AgentsAction) -> Result<AgentsOutput, ApiError> {
    let args = AgentsArgs {
        action: Some(action),
    };
    match execute_command(engine, args.into()).await?.result {
        CommandResult::Agents(output) => Ok(*output),
        _ => Err(build_output_mismatch_error()),
    }
}
