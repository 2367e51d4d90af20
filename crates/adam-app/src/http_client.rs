//! Builds HTTP clients that connect only to the requested server.

use std::time::Duration;

use adam_import::network::is_loopback;
use reqwest::{Client, Url, redirect::Policy};

/// Builds a client that follows no redirects, and bypasses proxies for a loopback `url`.
pub fn build_client(url: &Url) -> reqwest::Result<Client> {
    let mut builder = Client::builder()
        .redirect(Policy::none())
        .connect_timeout(Duration::from_secs(10));
    if url.host_str().is_some_and(is_loopback) {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" {
        builder = builder.tls_certs_only([]);
    }
    builder.build()
}

/// Returns the root cause of `error`, without the URL, which may contain a secret.
pub fn describe_root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| {
        cause.source()
    });
    causes.last().map(ToString::to_string).unwrap_or_default()
}
