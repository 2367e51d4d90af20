//! An HTTP error from a model's server, and what it implies for a retry.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;

use super::reply::extract_error_message;

#[derive(Debug, thiserror::Error)]
#[error("it returned HTTP {status}: {message}")]
pub(super) struct HttpStatusError {
    pub status: u16,
    message: String,
    /// The delay that the server asked for.
    pub retry_delay: Option<Duration>,
    /// OpenAI's `insufficient_quota`, a 429 that no delay resolves. Only the error code
    /// distinguishes it from a rate limit, because Azure's and Gemini's rate limit messages also
    /// contain "quota".
    is_out_of_credit: bool,
}

impl HttpStatusError {
    pub fn parse(status: u16, headers: &HeaderMap, body: &[u8]) -> Self {
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        let message = extract_error_message(&json)
            .unwrap_or_else(|| String::from_utf8_lossy(body).into_owned());
        let error = json.get("error").unwrap_or(&json);
        Self {
            status,
            retry_delay: parse_header_delay(headers).or_else(|| parse_message_delay(&message)),
            is_out_of_credit: ["code", "type"]
                .into_iter()
                .any(|field| error[field] == "insufficient_quota"),
            message,
        }
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        // 529 is Anthropic's status for an overloaded server.
        [408, 429, 500, 502, 503, 504, 529].contains(&self.status) && !self.is_out_of_credit
    }

    pub fn mentions_field(&self, field: &str) -> bool {
        self.message.contains(field)
    }

    /// Whether the server does not support the request's optional `field`.
    pub fn rejects_field(&self, field: &str) -> bool {
        [400, 422, 500].contains(&self.status)
            && self.mentions_field(field)
            && !self.message.contains("context")
    }

    /// Whether the request asked for more tokens than the context, the model or the credit allows.
    /// Servers share no code for this, but each states a number of tokens.
    pub fn rejects_token_count(&self) -> bool {
        let message = self.message.to_lowercase();
        [400, 402, 413, 422].contains(&self.status)
            && message.contains("token")
            && message.contains(|character: char| character.is_ascii_digit())
            && !message.contains("unsupported")
    }
}

/// Parses the retry delay. Azure's millisecond headers take precedence over `Retry-After`, which
/// holds seconds or a date.
fn parse_header_delay(headers: &HeaderMap) -> Option<Duration> {
    let get_header = |name: &str| headers.get(name)?.to_str().ok();
    let parse_milliseconds = |name: &str| Some(get_header(name)?.parse::<f64>().ok()? / 1e3);
    let parse_date = |text: &str| {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text);
        let delay = date.ok()?.duration_since(jiff::Timestamp::now());
        Some(delay.as_secs_f64())
    };
    let seconds = ["retry-after-ms", "x-ms-retry-after-ms"]
        .into_iter()
        .find_map(parse_milliseconds)
        .or_else(|| {
            let text = get_header("retry-after")?;
            text.parse().ok().or_else(|| parse_date(text))
        })?;
    Duration::try_from_secs_f64(seconds).ok()
}

/// Parses Azure's "Please retry after 6 seconds", for gateways that drop its headers.
fn parse_message_delay(message: &str) -> Option<Duration> {
    let (_, suffix) = message.split_once("retry after ")?;
    let (seconds, _) = suffix.split_once(" second")?;
    Some(Duration::from_secs(seconds.parse().ok()?))
}
