//! `adam serve`: the Agent Lifecycle Management API. Each request becomes a command, run for its
//! token's owner. `routes` lists the operations, and both the router and the OpenAPI document are
//! built from that list.

mod agents;
mod api_error;
mod audit;
mod auth;
mod commands;
mod extractors;
mod negotiation;
mod openapi;
mod pagination;
mod proposals;
mod responses;
mod route;
mod routes;
mod sparql;

use std::{
    net::{IpAddr, SocketAddr},
    path::PathBuf,
};

use adam_app::{
    commands::Command,
    dispatch::CommandReply,
    engine::Engine,
    job::JobEvent,
    services::{
        allowlist::PathAllowlist, lifecycle::queue::start_background_workers, tokens::list_bearers,
    },
};
use adam_core::{diagnostic::Diagnostic, error::Error};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

use self::api_error::ApiError;

/// Serves until interrupted. `on_ready` receives the bound address and any startup warnings. If
/// `commands` is set, the read and simulate commands are enabled and may read those paths.
pub fn serve_http(
    engine: Engine,
    host: IpAddr,
    port: u16,
    commands: Option<&[PathBuf]>,
    on_ready: impl FnOnce(SocketAddr, Vec<&str>),
) -> Result<(), Error> {
    let to_server_error = |cause| Error::from_cause("the server failed", cause);
    let engine = engine.with_commands_offered(commands.is_some());
    let catalog = commands
        .map(PathAllowlist::from_existing_paths)
        .transpose()?
        .map(commands::CommandCatalog::new);
    let app = routes::build_router(auth::ServerState::new(engine.clone(), catalog)?)
        .into_make_service_with_connect_info::<SocketAddr>();
    let mut warnings = Vec::new();
    if list_bearers(&engine)?.is_empty() {
        warnings.push("There is no token yet: `adam token create NAME --role reviewer`.");
    }
    if !host.is_loopback() {
        warnings.push(
            "The server listens on a non-loopback address without TLS. Put it behind a \
             TLS-terminating proxy.",
        );
    }
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(to_server_error)?
        .block_on(async {
            let listener = TcpListener::bind((host, port)).await.map_err(|cause| {
                Error::Failed(
                    Diagnostic::new(format!("port {port} of {host} cannot be used: {cause}"))
                        .with_hint("Choose another with --port."),
                )
            })?;
            let mut terminate = signal(SignalKind::terminate()).map_err(to_server_error)?;
            let mut interrupt = signal(SignalKind::interrupt()).map_err(to_server_error)?;
            start_background_workers(&engine);
            on_ready(listener.local_addr().map_err(to_server_error)?, warnings);
            // No graceful shutdown is needed: acknowledged writes are durable, and queued work
            // resumes on restart.
            tokio::select! {
                result = axum::serve(listener, app) => result.map_err(to_server_error),
                _ = terminate.recv() => Ok(()),
                _ = interrupt.recv() => Ok(()),
            }
        })
}

/// Runs `command` to completion. If the client disconnects, the job is dropped and therefore
/// cancelled.
async fn execute_command(engine: &Engine, command: Command) -> Result<CommandReply, ApiError> {
    let mut job = engine.submit_command(command);
    while let Some(event) = job.events.recv().await {
        if let JobEvent::Finished(reply) = event {
            return Ok(reply?);
        }
    }
    Err(Error::Cancelled.into())
}

/// Builds the error for a command whose output is not the variant that its arguments select.
fn build_output_mismatch_error() -> ApiError {
    Error::Failed(Diagnostic::new(
        "internal error: the command returned an unexpected output type",
    ))
    .into()
}
