//! TLS as libpq does it. It uses OpenSSL, as libpq does, since the certificates that PostgreSQL's
//! manual has people create (X.509 v1, or self-signed with only a common name) are not valid in the
//! web PKI that rustls implements.

mod context;
mod host_name;
mod stream;

use adam_core::diagnostic::Diagnostic;
use clap::ValueEnum;

use super::{endpoint::PostgresEndpoint, parameters::ConnectionParameters};

pub use self::stream::TlsConnector;

/// The value of `sslrootcert` that selects the operating system's certificate authorities.
const SYSTEM_ROOTS: &str = "system";

/// In order of strength.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, ValueEnum)]
pub enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum SslNegotiation {
    Postgres,
    Direct,
}

impl SslMode {
    /// libpq's default is `prefer`. That applies here only on loopback and without `sslrootcert`;
    /// otherwise the default is `verify-full`.
    pub fn from_parameters(
        parameters: &ConnectionParameters,
        endpoint: &PostgresEndpoint,
    ) -> Result<Self, Diagnostic> {
        let root_certificate = parameters.get("sslrootcert");
        let mode = match parameters.parse_enum("sslmode")? {
            _ if endpoint.is_unix_socket() => return Ok(Self::Disable),
            Some(mode) => mode,
            None if endpoint.is_loopback() && root_certificate.is_none() => Self::Prefer,
            None => Self::VerifyFull,
        };
        // Anyone can obtain a certificate from a public authority, so only its name proves anything.
        if root_certificate == Some(SYSTEM_ROOTS) && mode != Self::VerifyFull {
            return Err(parameters
                .build_error("sslmode", "cannot be used with sslrootcert=system")
                .with_hint("Use verify-full."));
        }
        let negotiation = parameters.parse_enum("sslnegotiation")?;
        if negotiation == Some(SslNegotiation::Direct) && mode < Self::Require {
            return Err(parameters
                .build_error("sslmode", "cannot be used with sslnegotiation=direct")
                .with_hint("Use require, verify-ca or verify-full."));
        }
        Ok(mode)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_to_verify_full_for_remote_hosts() {
        for (source, expected) in [
            ("host=db.example", SslMode::VerifyFull),
            ("host=localhost hostaddr=192.0.2.1", SslMode::VerifyFull),
            ("host=localhost sslrootcert=ca.crt", SslMode::VerifyFull),
            ("host=localhost", SslMode::Prefer),
            ("host=/tmp sslmode=verify-full", SslMode::Disable),
        ] {
            let parameters = ConnectionParameters::from_connection_string(source).unwrap();
            let endpoints = PostgresEndpoint::parse_endpoints(&parameters).unwrap();
            let mode = SslMode::from_parameters(&parameters, &endpoints[0]);
            assert_eq!(mode, Ok(expected), "{source}");
        }
    }
}
