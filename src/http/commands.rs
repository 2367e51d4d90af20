//! `/commands`: the read and simulate commands, as in MCP. Disabled by default, because results
//! disclose the portfolio.

use std::sync::Arc;

use adam_app::{
    dispatch::authorize_unattended_command,
    engine::Engine,
    options::TokenRole,
    services::{allowlist::PathAllowlist, tokens::require_role},
    tools::{CommandTool, list_unattended_tools},
};
use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    names::suggest_name,
};
use axum::{
    Json,
    extract::State,
    http::StatusCode,
    response::{AppendHeaders, IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    ApiError,
    auth::ServerState,
    execute_command,
    extractors::{CallerEngine, JsonBody, PathParams},
    openapi::OperationBuilder,
    route::DescribeOperation,
};

pub struct CommandCatalog {
    tools: Vec<CommandTool>,
    allowlist: PathAllowlist,
}

impl CommandCatalog {
    pub fn new(allowlist: PathAllowlist) -> Self {
        Self {
            tools: list_unattended_tools(),
            allowlist,
        }
    }
}

fn require_catalog<'a>(
    state: &'a ServerState,
    engine: &Engine,
) -> Result<&'a CommandCatalog, ApiError> {
    require_role(engine, TokenRole::Reviewer)?;
    state.catalog.as_ref().ok_or_else(|| {
        let diagnostic = Diagnostic::new("/commands is disabled on this server")
            .with_hint("Start it with --commands.");
        ApiError::new(StatusCode::NOT_FOUND, diagnostic)
    })
}

#[derive(Serialize, JsonSchema)]
pub struct CommandDescription {
    name: String,
    description: String,
    /// The JSON Schema of the command's arguments.
    arguments: Map<String, Value>,
}

#[derive(Deserialize, JsonSchema)]
pub struct CommandPath {
    #[schemars(example = &"run")]
    name: String,
}

/// The arguments, as the command's schema describes them.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{ "scenarios": ["credit-crisis"] }]))]
pub struct CommandArguments(Map<String, Value>);

/// A command's JSON output. If that is a truncated list, `Adam-Next-Before` has the next cursor.
pub struct CommandResponse {
    output: Value,
    next_cursor: Option<String>,
}

impl IntoResponse for CommandResponse {
    fn into_response(self) -> Response {
        let cursor_header = self.next_cursor.map(|cursor| ("Adam-Next-Before", cursor));
        (AppendHeaders(cursor_header), Json(self.output)).into_response()
    }
}

impl DescribeOperation for CommandResponse {
    fn describe_operation(operation: &mut OperationBuilder) {
        operation.add_response_content("application/json", None);
    }
}

pub async fn list_commands(
    State(state): State<Arc<ServerState>>,
    engine: CallerEngine,
) -> Result<Json<Vec<CommandDescription>>, ApiError> {
    let describe_tool = |tool: &CommandTool| CommandDescription {
        name: tool.name.clone(),
        description: tool.description.clone(),
        arguments: tool.build_schema(false),
    };
    let catalog = require_catalog(&state, &engine)?;
    Ok(Json(catalog.tools.iter().map(describe_tool).collect()))
}

pub async fn call_command(
    State(state): State<Arc<ServerState>>,
    engine: CallerEngine,
    PathParams(CommandPath { name }): PathParams<CommandPath>,
    JsonBody(CommandArguments(arguments)): JsonBody<CommandArguments>,
) -> Result<CommandResponse, ApiError> {
    let CommandCatalog { tools, allowlist } = require_catalog(&state, &engine)?;
    let tool = tools.iter().find(|tool| tool.name == name).ok_or_else(|| {
        let diagnostic = Diagnostic::new(format!("there is no command {}", quote_text(&name)));
        ApiError::new(
            StatusCode::NOT_FOUND,
            diagnostic.with_hint(suggest_name(
                &name,
                tools.iter().map(|tool| tool.name.as_str()),
            )),
        )
    })?;
    let command =
        authorize_unattended_command(&engine, &tool.build_command_words(&arguments)?, allowlist)?;
    let _job_slot = state.job_slots.acquire().await;
    let reply = execute_command(&engine, command).await?;
    Ok(CommandResponse {
        output: reply.to_json()?,
        next_cursor: reply.get_next_cursor(),
    })
}
