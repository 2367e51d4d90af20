//! A connection with one read-only transaction, so that all queries see the same snapshot.

use std::time::Duration;

use adam_core::{diagnostic::SourceLocation, error::Error, progress::Progress};
use adam_investigation::subject::redact_passwords;
use tokio_postgres::{Client, Row, error::Severity, types::ToSql};

use super::{
    connector::{PostgresConnector, PostgresSession},
    tls::TlsConnector,
};
use crate::{network::BlockingRuntime, sources::quote_identifier};

/// Added to the client's timeout so that the server's `statement_timeout` error arrives first.
const TIMEOUT_GRACE: Duration = Duration::from_secs(2);
/// Upper bound on connection setup; a heuristic that reports an unreachable server promptly.
const MAX_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A heuristic, short enough that cancellation appears immediate.
const CANCELLATION_POLL_INTERVAL: Duration = Duration::from_millis(10);
/// Maximum wait to send a cancel request; a heuristic.
const CANCEL_REQUEST_TIMEOUT: Duration = Duration::from_secs(1);

pub struct PostgresConnection<'a> {
    pub location: SourceLocation,
    client: Client,
    tls: TlsConnector,
    runtime: BlockingRuntime,
    timeout: Duration,
    progress: &'a dyn Progress,
}

/// Returns the server's message, or else the chain of causes.
pub fn format_error(error: &tokio_postgres::Error) -> String {
    if let Some(server_error) = error.as_db_error() {
        return server_error.message().to_owned();
    }
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |cause| {
        cause.source()
    });
    Vec::from_iter(causes.map(ToString::to_string)).join(": ")
}

/// Awaits `request` until it completes, the job is cancelled, or `timeout` plus `TIMEOUT_GRACE`
/// elapses.
async fn await_with_timeout<T>(
    request: impl Future<Output = Result<T, Error>>,
    timeout: Duration,
    location: &SourceLocation,
    progress: &dyn Progress,
) -> Result<T, Error> {
    let cancelled = async {
        while progress.report_progress(0.0).is_ok() {
            tokio::time::sleep(CANCELLATION_POLL_INTERVAL).await;
        }
    };
    let build_timeout_error = || {
        let seconds = timeout.as_secs();
        let message = format!("no response from the server within the time limit of {seconds} s");
        Error::Failed(
            location
                .build_diagnostic(message)
                .with_hint("Check the server, or raise --timeout."),
        )
    };
    tokio::select! {
        result = request => result,
        () = cancelled => Err(Error::Cancelled),
        () = tokio::time::sleep(timeout + TIMEOUT_GRACE) => Err(build_timeout_error()),
    }
}

impl<'a> PostgresConnection<'a> {
    pub fn open_transaction(
        url: &str,
        timeout: Duration,
        progress: &'a dyn Progress,
    ) -> Result<Self, Error> {
        // A `statement_timeout` of zero disables the timeout, and one over 24 days is an error.
        let timeout = timeout.clamp(Duration::from_secs(1), Duration::from_secs(2_000_000));
        let location = SourceLocation::from_file(&redact_passwords(url));
        let connector = PostgresConnector::new(url)
            .map_err(|diagnostic| diagnostic.with_location(&location))?;
        let runtime = BlockingRuntime::new().map_err(|cause| {
            Error::from_cause("the database's client could not be started", cause)
        })?;
        let map_connect_error = |cause| {
            let diagnostic = location.build_diagnostic(format!("the connection failed: {cause}"));
            Error::Failed(diagnostic.with_hint(
                "A password can be given in PGPASSWORD, and a certificate authority in \
                 PGSSLROOTCERT or ~/.postgresql/root.crt.",
            ))
        };
        let PostgresSession { client, tls } = runtime.block_on(await_with_timeout(
            async { connector.open_session().await.map_err(map_connect_error) },
            timeout.min(MAX_CONNECT_TIMEOUT),
            &location,
            progress,
        ))?;
        let connection = Self {
            location,
            client,
            tls,
            runtime,
            timeout,
            progress,
        };
        let begin_statement = format!(
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = {}",
            timeout.as_millis()
        );
        connection.run_request(async |client| {
            client
                .batch_execute(&begin_statement)
                .await
                .map_err(|error| connection.convert_error(&error))
        })?;
        Ok(connection)
    }

    pub fn convert_error(&self, error: &tokio_postgres::Error) -> Error {
        let diagnostic = self.location.build_diagnostic(format_error(error));
        let server_error = error
            .as_db_error()
            .filter(|server_error| server_error.parsed_severity() == Some(Severity::Error));
        match server_error.map(|server_error| server_error.code().code().as_bytes()) {
            Some(b"57014") => Error::Failed(
                self.location
                    .build_diagnostic(format!(
                        "a query exceeded the time limit of {} s, or was cancelled on the server",
                        self.timeout.as_secs()
                    ))
                    .with_hint("Raise --timeout, or narrow the query."),
            ),
            // The SQLSTATE classes for errors in the query itself or raised by its functions.
            Some([b'4', b'2', ..] | [b'2' | b'0' | b'3' | b'P', ..]) => diagnostic
                .with_hint("Check the table or the query, which may only read.")
                .into(),
            Some(_) => {
                Error::Failed(diagnostic.with_hint("The server could not finish. Try again."))
            }
            None => Error::Failed(
                self.location
                    .build_diagnostic(format!("the connection was lost: {}", diagnostic.message))
                    .with_hint("Try again when the server is back."),
            ),
        }
    }

    pub fn query_row(&self, query: &str, parameters: &[&(dyn ToSql + Sync)]) -> Result<Row, Error> {
        self.run_request(async |client| {
            let row = client.query_one(query, parameters).await;
            row.map_err(|error| self.convert_error(&error))
        })
    }

    /// Returns the quoted name of the table that matches `name` exactly, or else under SQL's case
    /// folding.
    pub fn resolve_table_name(&self, name: &str) -> Result<String, Error> {
        let quoted_name = name
            .split('.')
            .map(quote_identifier)
            .collect::<Vec<_>>()
            .join(".");
        let find_table = |name: &str| self.query_row("SELECT to_regclass($1)::text", &[&name]);
        // A name that the server cannot parse is an error, which would abort the transaction.
        let candidates = match name {
            _ if name.contains('"') => vec![name],
            _ if name.contains(' ') => vec![],
            _ => vec![&*quoted_name, name],
        };
        for candidate in candidates {
            if let Some(resolved_name) = find_table(candidate)?.get::<_, Option<String>>(0) {
                return Ok(resolved_name);
            }
        }
        Ok(quoted_name)
    }

    pub fn run_request<T>(
        &self,
        request: impl AsyncFnOnce(&Client) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.runtime.block_on(async {
            let result = await_with_timeout(
                request(&self.client),
                self.timeout,
                &self.location,
                self.progress,
            )
            .await;
            // Without a cancel request, the server would keep running the query.
            if matches!(result, Err(Error::Cancelled)) {
                tokio::time::timeout(
                    CANCEL_REQUEST_TIMEOUT,
                    self.client.cancel_token().cancel_query(self.tls.clone()),
                )
                .await
                .ok();
            }
            result
        })
    }
}
