//! Establishes a connection: tries each endpoint, with the transports that `sslmode` allows.

use adam_core::diagnostic::Diagnostic;
use tokio_postgres::{Client, Config, config::SslMode as Transport};

use super::{
    connection::format_error,
    endpoint::PostgresEndpoint,
    parameters::ConnectionParameters,
    tls::{SslMode, TlsConnector},
};

pub struct PostgresConnector(Vec<ConnectionTarget>);

struct ConnectionTarget {
    config: Config,
    mode: SslMode,
    tls: TlsConnector,
}

pub struct PostgresSession {
    pub client: Client,
    /// For a cancel request, which needs a connection of its own.
    pub tls: TlsConnector,
}

impl PostgresConnector {
    /// Validates every parameter and loads every TLS file, without connecting.
    pub fn new(connection_string: &str) -> Result<Self, Diagnostic> {
        let parameters = ConnectionParameters::from_connection_string(connection_string)?;
        let build_target = |endpoint: PostgresEndpoint| {
            let mode = SslMode::from_parameters(&parameters, &endpoint)?;
            Ok(ConnectionTarget {
                config: endpoint.build_config(&parameters)?,
                tls: TlsConnector::new(&parameters, mode, &endpoint)?,
                mode,
            })
        };
        let targets = PostgresEndpoint::parse_endpoints(&parameters)?
            .into_iter()
            .map(build_target);
        targets.collect::<Result<_, _>>().map(Self)
    }

    /// The error lists the failure of every attempt. The connection is driven by a task on the
    /// current runtime.
    pub async fn open_session(self) -> Result<PostgresSession, String> {
        let mut messages = Vec::new();
        for mut target in self.0 {
            let errors = match target.connect_with_fallback().await {
                Ok(session) => return Ok(session),
                Err(errors) => errors,
            };
            messages.extend(errors.iter().map(format_error));
            // As in libpq, failed authentication (class 28) ends the search.
            let code = errors.last().and_then(tokio_postgres::Error::code);
            if code.is_some_and(|code| code.code().starts_with("28")) {
                break;
            }
        }
        messages.dedup();
        Err(messages.join("; then "))
    }
}

impl ConnectionTarget {
    async fn connect_with_fallback(
        &mut self,
    ) -> Result<PostgresSession, Vec<tokio_postgres::Error>> {
        let transport = match self.mode {
            SslMode::Disable | SslMode::Allow => Transport::Disable,
            SslMode::Prefer => Transport::Prefer,
            SslMode::Require | SslMode::VerifyCa | SslMode::VerifyFull => Transport::Require,
        };
        let error = match self.connect_with_transport(transport).await {
            Ok(session) => return Ok(session),
            Err(error) => error,
        };
        let fallback = match self.mode {
            SslMode::Allow if error.as_db_error().is_some() => Transport::Require,
            SslMode::Prefer if self.tls.has_started_handshake() => Transport::Disable,
            _ => return Err(vec![error]),
        };
        let result = self.connect_with_transport(fallback).await;
        result.map_err(|fallback_error| vec![error, fallback_error])
    }

    async fn connect_with_transport(
        &mut self,
        transport: Transport,
    ) -> Result<PostgresSession, tokio_postgres::Error> {
        let config = self.config.ssl_mode(transport);
        let (client, connection) = config.connect(self.tls.clone()).await?;
        tokio::spawn(connection);
        let tls = self.tls.clone();
        Ok(PostgresSession { client, tls })
    }
}
