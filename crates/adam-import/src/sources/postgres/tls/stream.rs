//! The TLS handshake and stream, behind tokio-postgres's traits. The postgres-openssl crate gives no
//! access to the server's certificate, and loads the system's roots whether or not they are used.

use std::{
    convert::Infallible,
    error::Error,
    io,
    net::IpAddr,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll},
};

use adam_core::diagnostic::Diagnostic;
use openssl::{
    hash::MessageDigest,
    nid::Nid,
    ssl::{Ssl, SslContext, SslRef, SslVerifyMode},
    x509::X509VerifyResult,
};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_openssl::SslStream;
use tokio_postgres::{
    Socket,
    tls::{self, ChannelBinding, MakeTlsConnect, TlsConnect},
};

use super::{SslMode, context::build_context, host_name::CertificateNames};
use crate::sources::postgres::{endpoint::PostgresEndpoint, parameters::ConnectionParameters};

type HandshakeError = Box<dyn Error + Send + Sync>;

#[derive(Clone, Default)]
pub struct TlsConnector {
    /// `None` under `sslmode=disable`.
    context: Option<SslContext>,
    sni_name: Option<String>,
    /// The host that the certificate must name.
    expected_host: Option<String>,
    is_handshake_started: Arc<AtomicBool>,
}

impl TlsConnector {
    pub fn new(
        parameters: &ConnectionParameters,
        mode: SslMode,
        endpoint: &PostgresEndpoint,
    ) -> Result<Self, Diagnostic> {
        if mode == SslMode::Disable {
            return Ok(Self::default());
        }
        let host = endpoint.get_host_name().map(str::to_owned);
        if mode == SslMode::VerifyFull && host.is_none() {
            return Err(
                Diagnostic::new("sslmode verify-full needs a host name to verify")
                    .with_hint("Set host as well as hostaddr."),
            );
        }
        let is_sni_enabled = parameters.get("sslsni").is_none_or(|value| value == "1");
        Ok(Self {
            context: Some(build_context(parameters, mode)?),
            // RFC 6066 forbids an IP address as the server name.
            sni_name: host
                .clone()
                .filter(|host| is_sni_enabled && host.parse::<IpAddr>().is_err()),
            expected_host: host.filter(|_| mode == SslMode::VerifyFull),
            is_handshake_started: Arc::default(),
        })
    }

    /// Returns whether a server has accepted a TLS request from this connector or a clone of it.
    pub fn has_started_handshake(&self) -> bool {
        self.is_handshake_started.load(Ordering::Relaxed)
    }

    async fn perform_handshake(self, socket: Socket) -> Result<TlsStream, HandshakeError> {
        self.is_handshake_started.store(true, Ordering::Relaxed);
        let mut session = Ssl::new(self.context.as_ref().ok_or("sslmode is disable")?)?;
        if let Some(name) = &self.sni_name {
            session.set_hostname(name)?;
        }
        let mut stream = SslStream::new(session, socket)?;
        if let Err(error) = Pin::new(&mut stream).connect().await {
            return Err(describe_rejection(stream.ssl())
                .unwrap_or(error.to_string())
                .into());
        }
        if let Some(host) = &self.expected_host {
            let certificate = stream.ssl().peer_certificate();
            let certificate = certificate.ok_or("the server sent no certificate")?;
            CertificateNames::from_certificate(&certificate).check_host(host)?;
        }
        Ok(TlsStream(stream))
    }
}

fn describe_rejection(session: &SslRef) -> Option<String> {
    let result = session.verify_result();
    let is_rejected =
        session.verify_mode() == SslVerifyMode::PEER && result != X509VerifyResult::OK;
    is_rejected.then(|| format!("the server certificate failed verification: {result}"))
}

impl MakeTlsConnect<Socket> for TlsConnector {
    type Stream = TlsStream;
    type TlsConnect = Self;
    type Error = Infallible;

    fn make_tls_connect(&mut self, _host: &str) -> Result<Self, Infallible> {
        Ok(self.clone())
    }
}

impl TlsConnect<Socket> for TlsConnector {
    type Stream = TlsStream;
    type Error = HandshakeError;
    type Future = Pin<Box<dyn Future<Output = Result<TlsStream, HandshakeError>> + Send>>;

    fn connect(self, socket: Socket) -> Self::Future {
        Box::pin(self.perform_handshake(socket))
    }
}

pub struct TlsStream(SslStream<Socket>);

impl TlsStream {
    /// RFC 5929, section 4.1: the hash of the certificate's signature, or SHA-256 if that is weak.
    fn hash_server_certificate(&self) -> Option<Vec<u8>> {
        let certificate = self.0.ssl().peer_certificate()?;
        let signature = certificate.signature_algorithm().object().nid();
        let digest = match signature.signature_algorithms()?.digest {
            Nid::MD5 | Nid::SHA1 => MessageDigest::sha256(),
            other => MessageDigest::from_nid(other)?,
        };
        Some(certificate.digest(digest).ok()?.to_vec())
    }
}

impl tls::TlsStream for TlsStream {
    fn channel_binding(&self) -> ChannelBinding {
        self.hash_server_certificate()
            .map_or_else(ChannelBinding::none, ChannelBinding::tls_server_end_point)
    }
}

impl AsyncRead for TlsStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl AsyncWrite for TlsStream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, buffer)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
