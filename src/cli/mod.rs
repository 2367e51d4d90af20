//! The command-line interface: parses arguments, runs one job and prints its events.

mod encoding;
mod interrupt;
mod manual;
mod output;

use std::{net::IpAddr, path::PathBuf, process::ExitCode, sync::Mutex};

use adam_app::{
    commands::Command,
    dispatch::ignore_value_case,
    engine::{Caller, Engine},
    sandbox,
};
use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_storage::{store::daemon, workspace::Workspace};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use clap_complete::Shell;
use output::CliOutput;
use tracing::Level;
use tracing_subscriber::{
    filter::Targets, fmt::format::FmtSpan, layer::SubscriberExt, util::SubscriberInitExt,
};

use crate::{http, mcp, tui};

/// Stress-test a portfolio on a causal model of the economy. With no command, opens the chat.
#[derive(Parser)]
#[command(
    name = "adam",
    version,
    after_help = "Try:\n  adam run cyberattack\n  adam ask \"what if equities fall 20%?\"\n\nADAM_HOME sets the workspace directory."
)]
struct CliArgs {
    /// Print one JSON document
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    mode: Option<CliMode>,
}

#[derive(Subcommand)]
enum CliMode {
    #[command(flatten)]
    Headless(Command),
    /// Serve the commands that read and simulate to another assistant, by MCP on standard input
    Mcp {
        /// The files and directories that it may read, besides the workspace's scenarios and runs
        #[arg(value_name = "PATH")]
        allowed: Vec<PathBuf>,
    },
    /// Serve the agent lifecycle API and SPARQL over HTTP, to holders of a token
    Serve {
        /// The port to listen on; 0 selects any free port
        #[arg(long, value_name = "N", default_value_t = 8720)]
        port: u16,
        /// The address to listen on
        #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
        host: IpAddr,
        /// Also let reviewers call the commands that read and simulate, which may read these files
        /// and directories
        #[arg(long, value_name = "PATH", num_args = 0..)]
        commands: Option<Vec<PathBuf>>,
    },
    /// Print a script that completes these commands in a shell
    Completions { shell: Shell },
    /// Print the man page
    Man,
    #[command(name = "keeper", hide = true)]
    Daemon { store: PathBuf },
    #[command(hide = true)]
    Sparql { seconds: u64 },
    #[command(hide = true)]
    Python,
}

pub fn main() -> ExitCode {
    if let Err(diagnostic) = encoding::check_arguments() {
        let json = std::env::args_os().any(|argument| argument == "--json");
        return CliOutput::new(json).report_error(&diagnostic.into());
    }
    let matches = ignore_value_case(CliArgs::command()).get_matches();
    let CliArgs { json, mode } =
        CliArgs::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let output = CliOutput::new(json);
    let result = match mode {
        None | Some(CliMode::Mcp { .. } | CliMode::Completions { .. } | CliMode::Man) if json => {
            let diagnostic =
                Diagnostic::new("--json does not apply, because no JSON document is printed");
            Err(diagnostic.with_hint("Leave out --json.").into())
        }
        None => open_engine(Caller::Chat).and_then(tui::run_chat),
        Some(CliMode::Headless(mut command)) => {
            if json {
                command.remove_default_page_limit();
            }
            let engine = match command.as_args().is_standalone() {
                true => encoding::check_environment()
                    .map_err(Error::from)
                    .and_then(|()| create_engine(Workspace::new_unopened(), Caller::Script)),
                false => open_engine(Caller::Script),
            };
            let status =
                engine.and_then(|engine| output.follow_job(engine.submit_command(command)));
            return status.map_or_else(|error| output.report_error(&error), ExitCode::from);
        }
        Some(CliMode::Mcp { allowed }) => {
            open_engine(Caller::Assistant).and_then(|engine| mcp::serve_mcp(engine, &allowed))
        }
        Some(CliMode::Serve {
            port,
            host,
            commands,
        }) => open_engine(Caller::Server).and_then(|engine| {
            http::serve_http(
                engine,
                host,
                port,
                commands.as_deref(),
                |address, warnings| output.print_server_address(address, &warnings),
            )
        }),
        Some(CliMode::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut CliArgs::command(), "adam", &mut script);
            output::write_stdout(&script)
        }
        Some(CliMode::Man) => manual::render_man_page(CliArgs::command())
            .map_err(|cause| Error::from_cause("the man page could not be rendered", cause))
            .and_then(|page| output::write_stdout(page.as_bytes())),
        Some(CliMode::Daemon { store }) => {
            return to_subprocess_exit_code(daemon::serve_store(&store));
        }
        Some(CliMode::Sparql { seconds }) => {
            return to_subprocess_exit_code(sandbox::query::serve_query(seconds));
        }
        Some(CliMode::Python) => return to_subprocess_exit_code(sandbox::python::serve_call()),
    };
    result.map_or_else(|error| output.report_error(&error), |()| ExitCode::SUCCESS)
}

/// Converts the result of an internal subprocess to its exit code.
fn to_subprocess_exit_code(result: Result<(), impl ToString>) -> ExitCode {
    result.map_or_else(
        |cause| output::report_failure(&cause.to_string()),
        |()| ExitCode::SUCCESS,
    )
}

fn open_engine(caller: Caller) -> Result<Engine, Error> {
    encoding::check_environment()?;
    let workspace = Workspace::open_default()?;
    // Failure to open the log file is not fatal.
    if let Ok(log) = workspace.open_log() {
        tracing_subscriber::fmt()
            .with_writer(Mutex::new(log))
            .log_internal_errors(false)
            .with_span_events(FmtSpan::CLOSE)
            .finish()
            // Libraries log server responses, which may contain an API key.
            .with(Targets::new().with_target("adam", Level::INFO))
            .init();
    }
    let previous_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        tracing::error!(%panic, "panicked");
        // A job's panic is returned as its error; printing it would corrupt the chat screen.
        if std::thread::current().name() == Some("main") {
            previous_hook(panic);
        }
    }));
    create_engine(workspace, caller)
}

fn create_engine(workspace: Workspace, caller: Caller) -> Result<Engine, Error> {
    let program = std::env::current_exe().map_err(|cause| {
        Error::from_cause(
            "the path of the adam executable could not be determined",
            cause,
        )
    })?;
    Ok(Engine::new(workspace, program, caller))
}
