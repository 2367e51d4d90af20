//! The webhook that receives escalations.

use adam_core::{
    diagnostic::Diagnostic,
    digest::{abbreviate_hash, compute_sha256},
    error::Error,
};
use adam_investigation::findings::BusinessAction;
use adam_storage::workspace::Workspace;
use reqwest::Url;
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use crate::{
    agents::orion::action::get_quantity_label, services::incidents::actions::ActionRecord,
};

pub(super) struct Webhook {
    /// May contain a secret.
    pub url: Url,
    /// The host and a hash of `url`, which are displayed and approved in place of it.
    pub label: String,
}

/// Returns the configured webhook, unless `action` is simulated.
pub(super) fn resolve_webhook(
    workspace: &Workspace,
    action: &BusinessAction,
) -> Result<Option<Webhook>, Error> {
    let config = workspace.load_config()?;
    let text = config.actions.webhook.expose_secret();
    if text.is_empty() || get_quantity_label(action.kind).is_some() {
        return Ok(None);
    }
    let url = Url::parse(text).map_err(|cause| {
        Diagnostic::new(format!(
            "actions.webhook in config.toml is not a valid URL: {cause}"
        ))
    })?;
    let label = format!(
        "{} ({})",
        url.host_str().unwrap_or_default(),
        abbreviate_hash(&compute_sha256(url.as_str()))
    );
    Ok(Some(Webhook { url, label }))
}

/// Builds the webhook payload. `&`, `<` and `>` are escaped because chat services interpret them as
/// markup.
pub(super) fn build_notification(record: &ActionRecord) -> Value {
    let text = record
        .action
        .message
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    json!({
        "text": text,
        "actionId": record.id,
        "investigationId": record.investigation_id,
        "target": record.action.target,
    })
}
