//! The OpenSSL context: trusted roots, revocation lists, the client certificate and versions.

use std::{
    fmt::Display,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use adam_core::diagnostic::Diagnostic;
use clap::ValueEnum;
use openssl::{
    error::ErrorStack,
    pkey::{PKey, Private},
    ssl::{self, SslContext, SslContextBuilder, SslFiletype, SslMethod, SslVerifyMode, SslVersion},
    x509::{X509, store::X509Lookup, verify::X509VerifyFlags},
};

use super::{SYSTEM_ROOTS, SslMode};
use crate::{files::expand_home, sources::postgres::parameters::ConnectionParameters};

/// The ALPN protocol list, in wire format. A server requires it for `sslnegotiation=direct`.
const ALPN_PROTOCOLS: &[u8] = b"\x0apostgresql";

#[derive(Clone, Copy, PartialEq, PartialOrd, ValueEnum)]
enum TlsVersion {
    #[value(name = "TLSv1")]
    V1_0,
    #[value(name = "TLSv1.1")]
    V1_1,
    #[value(name = "TLSv1.2")]
    V1_2,
    #[value(name = "TLSv1.3")]
    V1_3,
}

impl From<TlsVersion> for SslVersion {
    fn from(version: TlsVersion) -> Self {
        match version {
            TlsVersion::V1_0 => Self::TLS1,
            TlsVersion::V1_1 => Self::TLS1_1,
            TlsVersion::V1_2 => Self::TLS1_2,
            TlsVersion::V1_3 => Self::TLS1_3,
        }
    }
}

/// A file that a parameter names, or that parameter's default file.
struct TlsFile {
    keyword: &'static str,
    path: PathBuf,
}

impl TlsFile {
    /// `None` if the default file does not exist. A named file that does not exist fails when it is
    /// loaded, although libpq would connect without it.
    fn find_file(
        parameters: &ConnectionParameters,
        keyword: &'static str,
        default_name: &str,
    ) -> Option<Self> {
        let file = Self::resolve_path(parameters, keyword, default_name);
        (parameters.get(keyword).is_some() || file.path.exists()).then_some(file)
    }

    fn resolve_path(
        parameters: &ConnectionParameters,
        keyword: &'static str,
        default_name: &str,
    ) -> Self {
        let default_path = format!("~/.postgresql/{default_name}");
        let path = expand_home(parameters.get(keyword).unwrap_or(&default_path));
        Self { keyword, path }
    }

    fn describe_error(&self, cause: impl Display) -> Diagnostic {
        let path = self.path.display();
        Diagnostic::new(format!(
            "{} file {path} cannot be used: {cause}",
            self.keyword
        ))
    }

    /// Keeps OpenSSL's reason, without its source locations.
    fn describe_stack(&self, stack: &ErrorStack) -> Diagnostic {
        let reason = stack.errors().iter().find_map(|error| error.reason());
        self.describe_error(reason.unwrap_or("it is malformed"))
    }

    fn read_bytes(&self) -> Result<Vec<u8>, Diagnostic> {
        fs::read(&self.path).map_err(|cause| self.describe_error(cause))
    }

    /// Reads at least one certificate: any number from PEM, or one from DER.
    fn read_certificates(&self) -> Result<Vec<X509>, Diagnostic> {
        let bytes = self.read_bytes()?;
        match X509::stack_from_pem(&bytes) {
            Ok(certificates) if !certificates.is_empty() => Ok(certificates),
            _ => X509::from_der(&bytes)
                .map(|certificate| vec![certificate])
                .map_err(|_| self.describe_error("it contains no certificate")),
        }
    }

    fn read_private_key(&self, password: &str) -> Result<PKey<Private>, Diagnostic> {
        let metadata = fs::metadata(&self.path).map_err(|cause| self.describe_error(cause))?;
        // A key that root owns may be readable by its group.
        let forbidden_bits = if metadata.uid() == 0 { 0o037 } else { 0o077 };
        if metadata.mode() & forbidden_bits != 0 {
            let cause = format!(
                "its mode {:o} gives group or world access",
                metadata.mode() & 0o777
            );
            return Err(self
                .describe_error(cause)
                .with_hint("Run `chmod 600` on it."));
        }
        let bytes = self.read_bytes()?;
        // Without a callback, OpenSSL would prompt on the terminal.
        let supply_password = |buffer: &mut [u8]| {
            let length = password.len().min(buffer.len());
            buffer[..length].copy_from_slice(&password.as_bytes()[..length]);
            Ok(length)
        };
        PKey::private_key_from_pem_callback(&bytes, supply_password)
            .or_else(|_| PKey::private_key_from_der(&bytes))
            .or_else(|_| PKey::private_key_from_pkcs8_callback(&bytes, supply_password))
            .map_err(|_| {
                self.describe_error("it is not a private key, or sslpassword is missing or wrong")
            })
    }
}

fn describe_setup_error(stack: ErrorStack) -> Diagnostic {
    Diagnostic::new(format!("OpenSSL cannot be configured: {stack}"))
}

pub fn build_context(
    parameters: &ConnectionParameters,
    mode: SslMode,
) -> Result<SslContext, Diagnostic> {
    let mut builder = SslContext::builder(SslMethod::tls_client()).map_err(describe_setup_error)?;
    // A non-blocking write may be retried from another buffer.
    builder.set_mode(ssl::SslMode::ACCEPT_MOVING_WRITE_BUFFER | ssl::SslMode::ENABLE_PARTIAL_WRITE);
    builder.set_read_ahead(true);
    builder
        .set_alpn_protos(ALPN_PROTOCOLS)
        .map_err(describe_setup_error)?;
    set_versions(&mut builder, parameters)?;
    if load_roots(&mut builder, parameters, mode)? {
        builder.set_verify(SslVerifyMode::PEER);
        load_revocation_lists(&mut builder, parameters)?;
    } else if let Some(keyword) = ["sslcrl", "sslcrldir"]
        .into_iter()
        .find(|keyword| parameters.get(keyword).is_some())
    {
        let diagnostic =
            parameters.build_error(keyword, "cannot be checked without a root certificate");
        return Err(diagnostic.with_hint("Set sslrootcert."));
    }
    load_client_certificate(&mut builder, parameters)?;
    Ok(builder.build())
}

fn set_versions(
    builder: &mut SslContextBuilder,
    parameters: &ConnectionParameters,
) -> Result<(), Diagnostic> {
    let min_version = parameters
        .parse_enum("ssl_min_protocol_version")?
        .unwrap_or(TlsVersion::V1_2);
    let max_version = parameters.parse_enum::<TlsVersion>("ssl_max_protocol_version")?;
    if max_version.is_some_and(|max_version| max_version < min_version) {
        let problem = "is below ssl_min_protocol_version";
        return Err(parameters.build_error("ssl_max_protocol_version", problem));
    }
    builder
        .set_min_proto_version(Some(min_version.into()))
        .and_then(|()| builder.set_max_proto_version(max_version.map(Into::into)))
        .map_err(describe_setup_error)
}

/// Returns whether there are roots. If there are, the chain is verified in every mode.
fn load_roots(
    builder: &mut SslContextBuilder,
    parameters: &ConnectionParameters,
    mode: SslMode,
) -> Result<bool, Diagnostic> {
    let file = TlsFile::find_file(parameters, "sslrootcert", "root.crt")
        .filter(|file| file.path != Path::new(SYSTEM_ROOTS));
    match (file, mode) {
        (Some(file), _) => {
            for certificate in file.read_certificates()? {
                let result = builder.cert_store_mut().add_cert(certificate);
                result.map_err(|stack| file.describe_stack(&stack))?;
            }
        }
        (None, SslMode::VerifyFull) => load_system_roots(builder)?,
        (None, SslMode::VerifyCa) => {
            return Err(parameters
                .build_error(
                    "sslmode",
                    "needs a root certificate, and ~/.postgresql/root.crt does not exist",
                )
                .with_hint("Set sslrootcert, or use verify-full with the system's authorities."));
        }
        (None, _) => return Ok(false),
    }
    Ok(true)
}

/// Loads the system's root certificates, whose location the vendored OpenSSL does not know. An
/// unreadable certificate is skipped, which can only make verification fail.
fn load_system_roots(builder: &mut SslContextBuilder) -> Result<(), Diagnostic> {
    let roots = rustls_native_certs::load_native_certs().certs;
    (roots.iter().filter_map(|der| X509::from_der(der).ok()))
        .try_for_each(|certificate| builder.cert_store_mut().add_cert(certificate))
        .map_err(describe_setup_error)
}

/// Once any list is loaded, every certificate in the chain needs one from its issuer.
fn load_revocation_lists(
    builder: &mut SslContextBuilder,
    parameters: &ConnectionParameters,
) -> Result<(), Diagnostic> {
    let directory = parameters.get("sslcrldir").map(expand_home);
    let file = TlsFile::find_file(parameters, "sslcrl", "root.crl")
        .filter(|_| directory.is_none() || parameters.get("sslcrl").is_some());
    if file.is_none() && directory.is_none() {
        return Ok(());
    }
    let store = builder.cert_store_mut();
    if let Some(file) = file {
        // The openssl crate panics on a path that is not UTF-8 or that contains a NUL.
        file.read_bytes()?;
        let path = file.path.to_str();
        let path = path.ok_or_else(|| file.describe_error("its path is not UTF-8"))?;
        store
            .add_lookup(X509Lookup::file())
            .and_then(|lookup| lookup.load_crl_file(path, SslFiletype::PEM))
            .map_err(|stack| file.describe_stack(&stack))?;
    }
    if let Some(directory) = directory {
        let path = directory.to_str().filter(|_| directory.is_dir());
        let path = path.ok_or_else(|| parameters.build_error("sslcrldir", "is not a directory"))?;
        store
            .add_lookup(X509Lookup::hash_dir())
            .and_then(|lookup| lookup.add_dir(path, SslFiletype::PEM))
            .map_err(describe_setup_error)?;
    }
    store
        .set_flags(X509VerifyFlags::CRL_CHECK | X509VerifyFlags::CRL_CHECK_ALL)
        .map_err(describe_setup_error)
}

fn load_client_certificate(
    builder: &mut SslContextBuilder,
    parameters: &ConnectionParameters,
) -> Result<(), Diagnostic> {
    parameters.check_supported("sslcertmode", &["disable", "allow"])?;
    let is_disabled = parameters
        .get("sslcertmode")
        .is_some_and(|mode| mode.eq_ignore_ascii_case("disable"));
    let file = TlsFile::find_file(parameters, "sslcert", "postgresql.crt").filter(|_| !is_disabled);
    let Some(file) = file else { return Ok(()) };
    for (index, certificate) in file.read_certificates()?.into_iter().enumerate() {
        let result = match index {
            0 => builder.set_certificate(&certificate),
            _ => builder.add_extra_chain_cert(certificate),
        };
        result.map_err(|stack| file.describe_stack(&stack))?;
    }
    let key_file = TlsFile::resolve_path(parameters, "sslkey", "postgresql.key");
    let key = key_file.read_private_key(parameters.get("sslpassword").unwrap_or_default())?;
    builder
        .set_private_key(&key)
        .and_then(|()| builder.check_private_key())
        .map_err(|_| key_file.describe_error("it does not match the certificate in sslcert"))
}
