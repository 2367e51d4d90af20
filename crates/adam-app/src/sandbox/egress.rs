//! HTTP requests made on behalf of an agent, which has no network access.

use std::time::Duration;

use adam_core::{limits::AGENT_INPUT_BYTES, progress::Progress};
use adam_import::encoding::decode_text;
use reqwest::{Url, header::CONTENT_TYPE};
use serde_json::Value;

use crate::http_client;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const CANCELLATION_POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The arguments of an agent's `call_api`. Each is null if it was omitted.
#[derive(Clone, Copy)]
pub struct EndpointRequest<'a> {
    pub body: &'a Value,
    pub query: &'a Value,
    pub headers: &'a Value,
}

fn to_text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

/// POSTs `body` as JSON, or sends a GET if it is null. The agent may add query parameters and
/// headers but cannot change the host or path. Returns the response as JSON if it parses, and
/// otherwise as a string.
pub fn call_endpoint(
    mut url: Url,
    EndpointRequest {
        body,
        query,
        headers,
    }: EndpointRequest,
    progress: &dyn Progress,
) -> Result<Value, String> {
    for (name, value) in query.as_object().into_iter().flatten() {
        url.query_pairs_mut().append_pair(name, &to_text(value));
    }
    let client = http_client::build_client(&url).map_err(http_client::describe_root_cause)?;
    let request = if body.is_null() {
        client.get(url)
    } else {
        client
            .post(url)
            .header(CONTENT_TYPE, "application/json")
            .body(body.to_string())
    };
    let headers = headers
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| !name.eq_ignore_ascii_case("host"));
    let request = headers
        .fold(request, |request, (name, value)| {
            request.header(name, to_text(value))
        })
        .timeout(REQUEST_TIMEOUT);
    let fetch = async {
        let mut response = request
            .send()
            .await
            .map_err(http_client::describe_root_cause)?;
        let mut bytes = Vec::new();
        if !response.status().is_success() {
            return Err(format!("it returned HTTP {}", response.status()));
        }
        while let Some(chunk) = response
            .chunk()
            .await
            .map_err(http_client::describe_root_cause)?
        {
            bytes.extend(chunk);
            AGENT_INPUT_BYTES
                .check_amount(bytes.len() as u64)
                .map_err(|diagnostic| diagnostic.message)?;
        }
        Ok(serde_json::from_slice(&bytes).unwrap_or_else(|_| decode_text(&bytes).into()))
    };
    let cancellation = async {
        while progress.report_progress(0.0).is_ok() {
            tokio::time::sleep(CANCELLATION_POLL_INTERVAL).await;
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|cause| cause.to_string())?;
    runtime.block_on(async {
        tokio::select! {
            reply = fetch => reply,
            () = cancellation => Err("it was cancelled".to_owned()),
        }
    })
}
