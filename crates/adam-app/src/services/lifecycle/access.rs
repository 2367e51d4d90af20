//! Host services for a running agent. An agent may use only the resources that its proposal
//! declared.

use adam_core::{diagnostic::quote_text, error::Error, limits};
use adam_governance::{
    audit::{AuditActor, PendingAuditEntry},
    proposal::{Proposal, event::FAILURE_EVENTS, gap::RequiredCapability},
};
use adam_import::files::{expand_home, read_text};
use adam_storage::workspace::Config;
use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use crate::{
    context::CommandContext,
    sandbox::{EndpointRequest, SandboxHost, call_endpoint},
    services::{
        lifecycle::{agent_directory::find_agent, call::call_agent, monitor::build_failure},
        transaction::Transaction,
    },
};

/// Maximum length of a reported failure's subject; a heuristic bound on the size of stored records.
const MAX_SUBJECT_CHARS: usize = 200;

pub(crate) struct AgentAccess<'a> {
    context: &'a CommandContext,
    config: &'a Config,
    proposal: &'a Proposal,
    /// Number of agents in the call chain before this one.
    depth: u64,
    secrets: Vec<SecretString>,
    pub effects: AgentEffects,
    /// Why an approved resource could not be provided. This is a host error, not an agent failure.
    pub host_error: Option<String>,
}

/// The events and audit entries that are stored after a call ends.
#[derive(Default)]
pub(crate) struct AgentEffects {
    pub events: Vec<EmittedEvent>,
    audit_entries: Vec<PendingAuditEntry>,
}

pub(crate) struct EmittedEvent {
    event_type: String,
    data: Value,
}

impl<'a> AgentAccess<'a> {
    pub fn new(
        context: &'a CommandContext,
        config: &'a Config,
        proposal: &'a Proposal,
        depth: u64,
    ) -> Self {
        Self {
            context,
            config,
            proposal,
            depth,
            secrets: Vec::new(),
            effects: AgentEffects::default(),
            host_error: None,
        }
    }

    /// Removes from `text` every secret that the agent was given, because outputs, errors and
    /// events are stored.
    pub fn redact_secrets(&self, text: &str) -> String {
        let secrets = self
            .secrets
            .iter()
            .map(ExposeSecret::expose_secret)
            .filter(|secret| !secret.is_empty());
        secrets.fold(text.to_owned(), |text, secret| {
            text.replace(secret, "[secret]")
        })
    }

    pub fn redact_secrets_in_json(&self, value: &mut Value) {
        match value {
            _ if self.secrets.is_empty() => {}
            Value::Array(items) => items
                .iter_mut()
                .for_each(|item| self.redact_secrets_in_json(item)),
            Value::Object(fields) => {
                *fields = std::mem::take(fields)
                    .into_iter()
                    .map(|(key, field)| (self.redact_secrets(&key), field))
                    .collect();
                fields
                    .values_mut()
                    .for_each(|field| self.redact_secrets_in_json(field));
            }
            Value::String(text) => *text = self.redact_secrets(text),
            Value::Number(number)
                if self
                    .secrets
                    .iter()
                    .any(|secret| secret.expose_secret() == number.to_string()) =>
            {
                *value = json!("[secret]")
            }
            _ => {}
        }
    }

    fn record_access(&mut self, action: &'static str, detail: String) {
        if self
            .effects
            .audit_entries
            .iter()
            .all(|audit_entry| audit_entry.detail != detail)
        {
            let agent = &self.proposal.agent.agent_id;
            self.effects.audit_entries.push(PendingAuditEntry::new(
                AuditActor::from_agent(agent),
                action,
                agent,
                detail,
            ));
        }
    }

    fn provide_resource(
        &mut self,
        request: &str,
        name: &str,
        api_request: EndpointRequest,
    ) -> Result<Value, String> {
        match request {
            "secret" => {
                let secret = self
                    .context
                    .engine
                    .workspace
                    .read_secret(name)
                    .map_err(|diagnostic| diagnostic.to_string())?;
                self.secrets.push(secret.clone());
                Ok(json!(secret.expose_secret()))
            }
            "read_data" => {
                let path = self.config.agents.sources.get(name).ok_or_else(|| {
                    format!(
                        "the data source {} has no file. Add it to `sources` under [agents] in \
                         config.toml",
                        quote_text(name)
                    )
                })?;
                let path = self
                    .context
                    .engine
                    .workspace
                    .get_root()
                    .join(expand_home(path));
                read_text(&path, limits::AGENT_INPUT_BYTES)
                    .map(Value::from)
                    .map_err(|diagnostic| diagnostic.to_string())
            }
            _ => self.call_api(name, api_request),
        }
    }

    fn call_api(&self, name: &str, request: EndpointRequest) -> Result<Value, String> {
        let endpoint = self
            .proposal
            .collaboration
            .required_apis
            .iter()
            .find(|api| api.api_name == name)
            .map_or("", |api| &api.endpoint);
        match (
            Url::parse(endpoint)
                .ok()
                .filter(|url| ["http", "https"].contains(&url.scheme())),
            endpoint.split_once('.'),
        ) {
            (Some(url), _) => call_endpoint(url, request, self.context),
            (None, Some((agent, capability))) => {
                let mut input = request.body.clone();
                self.redact_secrets_in_json(&mut input);
                let call_result =
                    find_agent(&self.context.engine.store, agent).and_then(|listing| {
                        call_agent(self.context, &listing, capability, &input, self.depth + 1)
                    });
                call_result
                    .map_err(|error| error.to_string())?
                    .map_err(|failure| failure.to_string())
            }
            _ => Err("its endpoint is neither a URL nor AGENT.CAPABILITY".to_owned()),
        }
        .map_err(|reason| format!("the API {} failed: {reason}", quote_text(name)))
    }
}

impl SandboxHost for AgentAccess<'_> {
    fn handle_request(&mut self, request: &str, arguments: &[Value]) -> Result<Value, String> {
        if let Err(reason) = self.proposal.authorize_request(request, arguments) {
            self.record_access("access.denied", self.redact_secrets(&reason));
            return Err(reason);
        }
        let get_argument = |index: usize| arguments.get(index).unwrap_or(&Value::Null);
        let name = get_argument(0).as_str().unwrap_or_default();
        if request == "emit" {
            let mut data = get_argument(1).clone();
            limits::EVENT_BYTES
                .check_amount(data.to_string().len() as u64)
                .map_err(|diagnostic| diagnostic.message)?;
            self.redact_secrets_in_json(&mut data);
            self.effects.events.push(EmittedEvent {
                event_type: name.to_owned(),
                data,
            });
            return Ok(Value::Null);
        }
        self.record_access("access.used", format!("{request} {name}"));
        let api_request = EndpointRequest {
            body: get_argument(1),
            query: get_argument(2),
            headers: get_argument(3),
        };
        self.provide_resource(request, name, api_request)
            .inspect_err(|reason| self.host_error = Some(self.redact_secrets(reason)))
    }
}

impl AgentEffects {
    pub fn is_empty(&self) -> bool {
        self.events.is_empty() && self.audit_entries.is_empty()
    }

    pub fn persist_effects(
        &self,
        transaction: &mut Transaction,
        agent: &str,
        depth: u64,
    ) -> Result<(), Error> {
        self.audit_entries
            .iter()
            .try_for_each(|audit_entry| transaction.append_audit_entry(audit_entry.clone()))?;
        for EmittedEvent { event_type, data } in &self.events {
            if FAILURE_EVENTS.contains(&event_type.as_str()) {
                let subject = data["subject"].as_str().unwrap_or(agent);
                let error = data["error"].as_str().unwrap_or_default();
                let failure = build_failure(
                    &transaction.context.engine.workspace,
                    RequiredCapability::Other(subject.chars().take(MAX_SUBJECT_CHARS).collect()),
                    subject,
                    error,
                    data.get("input"),
                )?;
                transaction.publish_failure(event_type, agent, depth, &failure)?;
            } else {
                transaction.publish_event(event_type, agent, depth, data.clone())?;
            }
        }
        Ok(())
    }
}
