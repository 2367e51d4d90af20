//! The parent and child sides of running a SPARQL query in a child process.

use std::{io, path::Path, time::Duration};

use adam_core::{
    diagnostic::Diagnostic,
    error::{Error, RefusalKind},
    progress::Progress,
};

use super::{
    SparqlQuery, SparqlResponse,
    child::{self, ChildProcess, ReadOutcome},
    sparql::SparqlError,
};

const MEMORY_LIMIT_BYTES: u64 = 4 << 30;

/// Evaluates `query` in `program`'s hidden `sparql` subcommand, within `timeout_seconds`.
pub fn run_query(
    program: &Path,
    query: &SparqlQuery,
    timeout_seconds: u64,
    progress: &dyn Progress,
) -> Result<SparqlResponse, Error> {
    let build_io_error = |cause: io::Error| Error::from_cause("the query could not be run", cause);
    let child = ChildProcess::spawn_process(
        child::build_subcommand(program, &["sparql", &timeout_seconds.to_string()]),
        MEMORY_LIMIT_BYTES,
    )
    .map_err(build_io_error)?;
    child.send_line(serde_json::to_string(query).map_err(|cause| build_io_error(cause.into()))?);
    let answer = match child.receive_line(&mut Duration::from_secs(timeout_seconds), progress)? {
        ReadOutcome::Line(line) => {
            serde_json::from_slice(&line).map_err(|cause| build_io_error(cause.into()))?
        }
        ReadOutcome::TimedOut => Err(SparqlError::Evaluation(
            Diagnostic::new(format!(
                "the query exceeded its time limit of {timeout_seconds} s"
            ))
            .with_hint("Narrow it, or raise --timeout."),
        )),
        ReadOutcome::TooLong | ReadOutcome::Closed => Err(SparqlError::Evaluation(
            Diagnostic::new("the query exceeded the limit on memory or nesting")
                .with_hint("Simplify it, or narrow it with --model."),
        )),
    };
    answer.map_err(|error| match error {
        SparqlError::NotAcceptable(diagnostic) => {
            Error::Refused(RefusalKind::NotAcceptable, diagnostic)
        }
        // The protocol reserves status 400 for malformed requests, and gives these status 500.
        SparqlError::Evaluation(diagnostic) if query.protocol.is_some() => {
            Error::Failed(diagnostic)
        }
        SparqlError::Invalid(diagnostic) | SparqlError::Evaluation(diagnostic) => diagnostic.into(),
    })
}

pub fn serve_query(timeout_seconds: u64) -> io::Result<()> {
    child::set_resource_limits(timeout_seconds, MEMORY_LIMIT_BYTES);
    let query: SparqlQuery = serde_json::from_str(&child::read_line()?)?;
    child::write_line(&serde_json::to_string(&query.evaluate_query())?)
}
