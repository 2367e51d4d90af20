//! The route table, from which the router and `/openapi.json` are both built.
//!
//! A route's parameters, request body, success status and response schema come from its handler's
//! signature.

use std::sync::Arc;

use adam_core::{diagnostic::Diagnostic, limits};
use axum::{
    Json, Router,
    extract::DefaultBodyLimit,
    http::{Method, StatusCode},
    middleware,
    routing::get,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    ApiError, agents, audit,
    auth::{ServerState, authenticate_request},
    commands,
    openapi::{self, ErrorResponse},
    proposals,
    route::Route,
    sparql,
};

const SPARQL_RESPONSE: &str = "The media type that Accept prefers among those of the query's form. \
    SELECT and ASK return results, by default as JSON. CONSTRUCT and DESCRIBE return a graph, by \
    default as Turtle. Either can be application/json or application/xml.";

pub fn build_router(server_state: Arc<ServerState>) -> Router {
    let routes: Vec<Route> = [
        list_proposal_routes(),
        list_agent_routes(),
        list_query_routes(),
        list_server_routes(),
    ]
    .into_iter()
    .flatten()
    .collect();
    let openapi_document = Json(openapi::build_document(&routes));
    let (public_routes, protected_routes): (Vec<_>, Vec<_>) =
        routes.into_iter().partition(|route| route.is_public);
    let add_route = |router: Router<_>, route: Route| router.route(route.path, route.handler);
    let authentication =
        middleware::from_fn_with_state(Arc::clone(&server_state), authenticate_request);
    // A layer applies only to the routes that were added before it.
    let router = protected_routes
        .into_iter()
        .fold(Router::new(), add_route)
        .route_layer(authentication);
    public_routes
        .into_iter()
        .fold(router, add_route)
        .route("/openapi.json", get(async move || openapi_document))
        .fallback(async || {
            ApiError::new(
                StatusCode::NOT_FOUND,
                Diagnostic::new("no route matches this path")
                    .with_hint("/openapi.json lists the routes."),
            )
        })
        .method_not_allowed_fallback(async || {
            ApiError::new(
                StatusCode::METHOD_NOT_ALLOWED,
                Diagnostic::new("this path does not allow the request's method"),
            )
        })
        .layer(DefaultBodyLimit::max(limits::BODY_BYTES.max as usize))
        .with_state(server_state)
}

fn list_proposal_routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/proposals", proposals::list_proposals)
            .with_operation("listProposals", "List proposals")
            .with_response("A page of summaries"),
        Route::new(Method::POST, "/proposals", proposals::submit_proposal)
            .with_operation("submitProposal", "Submit a proposal for review")
            .with_response("The proposal, with its ID and the status pending_review")
            .with_errors(&[ErrorResponse::FORBIDDEN])
            .with_describer(|operation| {
                operation.add_link("show", "showProposal", "proposalID");
                operation.add_link("decide", "decide", "proposalID");
            }),
        Route::new(
            Method::GET,
            "/proposals/{proposalID}",
            proposals::show_proposal,
        )
        .with_operation(
            "showProposal",
            "Get a proposal, with its evidence, risks, code and tests",
        )
        .with_response("The proposal"),
        Route::new(
            Method::PUT,
            "/proposals/{proposalID}/status",
            proposals::update_status,
        )
        .with_operation(
            "decide",
            "Approve or reject a proposal or, when it is pending_code_review, its code",
        )
        .with_response("The updated proposal")
        .with_errors(&[ErrorResponse::FORBIDDEN]),
    ]
}

fn list_agent_routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/agents", agents::list_agents)
            .with_operation("listAgents", "List the built-in and the deployed agents")
            .with_response("Each agent, with its skills' schemas"),
        Route::new(Method::POST, "/agents/deploy", agents::deploy_agent)
            .with_operation(
                "deploy",
                "Deploy the artefact that passed the tests for an approved proposal",
            )
            .with_response("The proposal, which is being deployed")
            .with_errors(&[ErrorResponse::FORBIDDEN, ErrorResponse::AGENT_EXISTS]),
        Route::new(
            Method::POST,
            "/agents/{agentId}/capabilities/{capability}",
            agents::call_capability,
        )
        .with_operation("callAgent", "Call a deployed agent")
        .with_response("The agent's output")
        .with_errors(&[
            ErrorResponse::FORBIDDEN,
            ErrorResponse::AGENT_DISABLED,
            ErrorResponse::AGENT_FAILED,
        ]),
        Route::new(Method::GET, "/events", agents::list_events)
            .with_operation("listEvents", "List events")
            .with_response("A page of events"),
        Route::new(Method::POST, "/events", agents::report_failure)
            .with_operation(
                "reportFailure",
                "Report a failure to the capability monitor",
            )
            .with_response("The failure is recorded")
            .with_errors(&[ErrorResponse::FORBIDDEN]),
    ]
}

fn list_query_routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/audit", audit::list_entries)
            .with_operation("listAuditEntries", "List entries of the audit log")
            .with_response("A page of entries"),
        Route::new(Method::GET, "/sparql", sparql::handle_get)
            .with_operation(
                "query",
                "Query every causal model, by the SPARQL 1.1 Protocol",
            )
            .with_response(SPARQL_RESPONSE)
            .with_describer(sparql::describe_get),
        Route::new(Method::POST, "/sparql", sparql::handle_post)
            .with_operation(
                "queryByPost",
                "Query every causal model, with the query in the body",
            )
            .with_response(SPARQL_RESPONSE)
            .with_describer(sparql::describe_post),
    ]
}

fn list_server_routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/commands", commands::list_commands)
            .with_operation(
                "listCommands",
                "List the read and simulate commands, if the server was started with --commands",
            )
            .with_response("Each command, with the JSON Schema of its arguments")
            .with_errors(&[ErrorResponse::FORBIDDEN, ErrorResponse::NOT_FOUND]),
        Route::new(Method::POST, "/commands/{name}", commands::call_command)
            .with_operation("callCommand", "Execute a read or simulate command")
            .with_response("The command's --json output")
            .with_errors(&[ErrorResponse::FORBIDDEN]),
        Route::new(Method::GET, "/health", get_health)
            .with_operation("health", "Check that the server is running")
            .with_response("The server is running")
            .without_authentication(),
    ]
}

#[derive(Serialize, JsonSchema)]
struct Health {
    status: &'static str,
}

async fn get_health() -> Json<Health> {
    Json(Health { status: "ok" })
}
