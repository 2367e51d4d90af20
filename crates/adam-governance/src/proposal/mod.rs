//! Agent proposals (APS/1.0), the capability gaps that trigger them, and their lifecycle from
//! review to deployment.

pub mod directory;
pub mod event;
pub mod example_generator;
pub mod gap;
pub mod lifecycle;
pub mod redaction;
pub mod schema;

use std::{collections::HashSet, sync::LazyLock};

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    limits,
};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};
use uuid::Uuid;

use self::schema::SchemaValidator;

pub static PROPOSAL_SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../schemas/agent_proposal.schema.json"))
        .expect("the shipped schema is JSON")
});

static PROPOSAL_VALIDATOR: LazyLock<SchemaValidator> = LazyLock::new(|| {
    SchemaValidator::new(&PROPOSAL_SCHEMA).expect("the shipped schema is a schema")
});

/// The IDs of the built-in agents, which no proposal can replace.
pub const BUILT_IN_AGENTS: [&str; 9] = [
    "EchoAgent",
    "RiskAssessmentAgent",
    "SupervisorAgent",
    "DataAnalysisAgent",
    "AnomalyInvestigationAgent",
    "RootCauseAgent",
    "BusinessImpactAgent",
    "RecommendationAgent",
    "ActionAgent",
];

/// Python's keywords, and the functions that the sandbox provides to or calls on an agent.
const RESERVED_NAMES: &str = "False None True and as assert async await break class continue def del \
    elif else except finally for from global if import in is lambda nonlocal not or pass raise \
    return try while with yield call_api emit examples on_event read_data secret";

/// A valid proposal. It serializes exactly as submitted, including fields that the standard does
/// not define.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub struct Proposal {
    pub id: Uuid,
    pub agent: AgentDefinition,
    pub capabilities: Vec<AgentCapability>,
    pub collaboration: CollaborationProtocol,
    pub data: Vec<DataRequirement>,
    document: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentDefinition {
    pub agent_id: String,
    pub agent_name: String,
    pub description: String,
    pub instructions: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentCapability {
    #[serde(rename = "capabilityName")]
    pub name: String,
    pub description: String,
    pub input_schema: Value,
    pub output_schema: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CollaborationProtocol {
    pub subscribed_events: Vec<String>,
    pub published_events: Vec<String>,
    #[serde(rename = "requiredAPIs")]
    pub required_apis: Vec<RequiredApi>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RequiredApi {
    pub api_name: String,
    pub endpoint: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DataRequirement {
    pub source_name: String,
    pub data_type: String,
    #[serde(rename = "accessCredentialsSecretName")]
    pub secret: String,
}

impl Proposal {
    /// Validates `document` and reports every error with its field.
    pub fn validate_document(document: Value) -> Result<Self, Vec<Diagnostic>> {
        limits::PROPOSAL_BYTES
            .check_amount(document.to_string().len() as u64)
            .map_err(|diagnostic| vec![diagnostic])?;
        PROPOSAL_VALIDATOR.validate_value(&document, "the proposal")?;
        let proposal =
            Self::try_from(document).map_err(|error| vec![Diagnostic::new(error.to_string())])?;
        let diagnostics = proposal.collect_diagnostics();
        if diagnostics.is_empty() {
            Ok(proposal)
        } else {
            Err(diagnostics)
        }
    }

    /// Checks the constraints that JSON Schema cannot express.
    fn collect_diagnostics(&self) -> Vec<Diagnostic> {
        let mut diagnostics = Vec::new();
        let mut report_error = |field: String, reason: String, hint: &str| {
            diagnostics.push(Diagnostic::new(format!("`{field}` {reason}")).with_hint(hint))
        };
        if BUILT_IN_AGENTS.contains(&self.agent.agent_id.as_str()) {
            report_error(
                "agentDefinition.agentId".into(),
                "is one of Adam's own agents".into(),
                "Choose another.",
            );
        }
        let mut names = HashSet::new();
        for (index, capability) in self.capabilities.iter().enumerate() {
            let format_field = |name: &str| format!("capabilityManifest[{index}].{name}");
            if RESERVED_NAMES
                .split(' ')
                .any(|word| word == capability.name)
                || !names.insert(&capability.name)
            {
                report_error(
                    format_field("capabilityName"),
                    format!(
                        "is {}, which is reserved or already in use",
                        quote_text(&capability.name)
                    ),
                    "Choose another.",
                );
            }
            for (name, schema) in [
                ("inputSchema", &capability.input_schema),
                ("outputSchema", &capability.output_schema),
            ] {
                if let Err(reason) = SchemaValidator::new(schema) {
                    report_error(
                        format_field(name),
                        format!("is not a usable schema: {reason}"),
                        "Correct it. A `$ref` must point within its own schema.",
                    );
                }
            }
        }
        for (index, name) in self.collaboration.published_events.iter().enumerate() {
            if event::is_reserved(name) {
                report_error(
                    format!("collaborationProtocol.publishedEvents[{index}]"),
                    format!("is {}, which only Adam publishes", quote_text(name)),
                    "Choose another name.",
                );
            }
        }
        let mut names = HashSet::new();
        for (index, api) in self.collaboration.required_apis.iter().enumerate() {
            if !names.insert(&api.api_name) {
                report_error(
                    format!("collaborationProtocol.requiredAPIs[{index}].apiName"),
                    "is repeated".into(),
                    "Give each API its own name.",
                );
            }
        }
        diagnostics
    }

    pub fn get_document(&self) -> &Value {
        &self.document
    }

    #[must_use]
    pub fn with_id(mut self, id: Uuid) -> Self {
        self.id = id;
        self.document["proposalMetadata"]["proposalID"] = json!(id);
        self
    }

    pub fn find_capability(&self, name: &str) -> Option<&AgentCapability> {
        self.capabilities
            .iter()
            .find(|capability| capability.name == name)
    }

    pub fn iter_secret_names(&self) -> impl Iterator<Item = &str> {
        self.data
            .iter()
            .map(|source| source.secret.as_str())
            .filter(|name| !name.is_empty())
    }

    /// Checks that the proposal declares the resource that `request` accesses. `arguments[0]` is
    /// the resource's name.
    pub fn authorize_request(&self, request: &str, arguments: &[Value]) -> Result<(), String> {
        let name = arguments
            .first()
            .and_then(Value::as_str)
            .unwrap_or_default();
        let (is_declared, resource_kind) = match request {
            "emit" => (
                self.collaboration
                    .published_events
                    .iter()
                    .any(|declared| declared == name),
                "event",
            ),
            "call_api" => (
                self.collaboration
                    .required_apis
                    .iter()
                    .any(|api| api.api_name == name),
                "API",
            ),
            "read_data" => (
                self.data.iter().any(|source| source.source_name == name),
                "data source",
            ),
            "secret" => (
                self.iter_secret_names().any(|declared| declared == name),
                "secret",
            ),
            _ => (false, "request"),
        };
        is_declared.then_some(()).ok_or_else(|| {
            format!(
                "the {resource_kind} {} is not in the proposal",
                quote_text(name)
            )
        })
    }

    /// Returns whether the code accesses anything outside the sandbox, in which case it needs a
    /// separate approval.
    pub fn has_access(&self) -> bool {
        !self.data.is_empty() || !self.collaboration.required_apis.is_empty()
    }

    /// Returns the sections that specify the agent, without any fields that a reviewer is not
    /// shown.
    pub fn to_specification(&self) -> Value {
        json!({
            "agentDefinition": self.agent,
            "capabilityManifest": self.capabilities,
            "collaborationProtocol": self.collaboration,
            "dataRequirements": self.data,
        })
    }

    /// Returns the fields that the standard does not define, which may be misspellings.
    pub fn list_ignored_fields(&self) -> Vec<&str> {
        let levels = [
            (&self.document, &*PROPOSAL_SCHEMA),
            (
                &self.document["collaborationProtocol"],
                &PROPOSAL_SCHEMA["properties"]["collaborationProtocol"],
            ),
        ];
        let unknown = levels.into_iter().flat_map(|(part, schema)| {
            part.as_object()
                .into_iter()
                .flat_map(|fields| fields.keys())
                .filter(move |key| schema["properties"].get(key).is_none())
        });
        unknown.map(String::as_str).collect()
    }
}

impl TryFrom<Value> for Proposal {
    type Error = serde_json::Error;

    /// Converts a document that was validated before it was stored.
    fn try_from(document: Value) -> Result<Self, Self::Error> {
        Ok(Self {
            id: Uuid::deserialize(&document["proposalMetadata"]["proposalID"])?,
            agent: Deserialize::deserialize(&document["agentDefinition"])?,
            capabilities: Deserialize::deserialize(&document["capabilityManifest"])?,
            collaboration: Deserialize::deserialize(&document["collaborationProtocol"])?,
            data: Option::deserialize(&document["dataRequirements"])?.unwrap_or_default(),
            document,
        })
    }
}

impl Serialize for Proposal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.document.serialize(serializer)
    }
}
