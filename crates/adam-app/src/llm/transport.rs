//! The HTTP transport for async-openai. The default transport has no timeout, honours any
//! `Retry-After` without a bound, and cannot parse every error body.

use adam_core::limits;
use async_openai::{Client, config::Config, error::OpenAIError, middleware::HttpRequestFactory};
use reqwest::{
    Response,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue},
};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::{LlmSettings, status_error::HttpStatusError};

/// Replaces the library's configuration, which would read `OPENAI_*`.
impl Config for LlmSettings {
    fn headers(&self) -> HeaderMap {
        let key = Some(self.key.expose_secret()).filter(|key| !key.is_empty());
        let bearer = key.and_then(|key| HeaderValue::from_str(&format!("Bearer {key}")).ok());
        let build_auth_header = |mut bearer: HeaderValue| {
            bearer.set_sensitive(true);
            (AUTHORIZATION, bearer)
        };
        bearer.map(build_auth_header).into_iter().collect()
    }

    fn url(&self, path: &str) -> String {
        let mut url = self.url.clone();
        let base = Some(self.url.path().trim_end_matches('/').trim_end_matches(path))
            .filter(|base| !base.is_empty());
        url.set_path(&format!("{}{path}", base.unwrap_or("/v1")));
        url.into()
    }

    fn query(&self) -> Vec<(&str, &str)> {
        Vec::new()
    }

    fn api_base(&self) -> &str {
        self.url.as_str()
    }

    fn api_key(&self) -> &SecretString {
        &self.key
    }
}

pub fn build_client(settings: &LlmSettings) -> reqwest::Result<Client<LlmSettings>> {
    let http = crate::http_client::build_client(&settings.url)?;
    let sender = http.clone();
    let service = tower::service_fn(move |request: HttpRequestFactory| {
        let sender = sender.clone();
        async move { convert_to_stream(sender.execute(request.build().await?).await?).await }
    });
    Ok(Client::build(http, settings.clone()).with_http_service(service))
}

/// Returns a streamed response unchanged, and converts a non-streamed one to a single server-sent
/// event.
async fn convert_to_stream(mut response: Response) -> Result<Response, OpenAIError> {
    let status = response.status();
    let is_json = response
        .headers()
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok())
        .is_some_and(|content_type| content_type.contains("json"));
    if status.is_success() && !is_json {
        return Ok(response);
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend(chunk);
        match limits::REPLY_BYTES.check_amount(body.len() as u64) {
            Ok(()) => {}
            Err(diagnostic) if status.is_success() => {
                return Err(OpenAIError::Boxed(diagnostic.message.into()));
            }
            // A truncated error body is sufficient for the message.
            Err(_) => break,
        }
    }
    if !status.is_success() {
        let error = HttpStatusError::parse(status.as_u16(), response.headers(), &body);
        return Err(OpenAIError::Boxed(Box::new(error)));
    }
    let json = serde_json::from_slice::<Value>(&body).ok();
    let events = json.map_or(body, |json| format!("data: {json}\n\n").into_bytes());
    Ok(http::Response::new(events).into())
}
