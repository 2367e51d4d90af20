//! The Action Agent. It computes the effect of an approved action, which the engine stores when it
//! consumes the approval.

use adam_core::{diagnostic::Diagnostic, digest::hash_json, error::Error};
use adam_investigation::findings::{ActionType, BusinessAction};
use adam_render::format::format_thousands;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{impl_agent_metadata, validate_finite};
use crate::agents::{Agent, AgentContext};

pub struct ActionAgent {
    pub context: AgentContext,
}

#[derive(Deserialize, JsonSchema)]
pub struct ActionRequest {
    pub action_id: String,
    pub action: BusinessAction,
    /// The host that an escalation is sent to, if any.
    pub webhook: Option<String>,
    /// The seal of what a reviewer approved, if one did.
    pub approved: Option<String>,
    pub is_used: bool,
    /// The simulated quantity as it stands.
    pub level: f64,
}

#[derive(Serialize, JsonSchema)]
pub struct ActionOutcome {
    /// The simulated quantity afterwards. An escalation has none.
    pub level: Option<f64>,
    pub change: String,
}

pub fn hash_action(id: &str, action: &BusinessAction, webhook: Option<&str>) -> String {
    hash_json(&json!([id, action, webhook]))
}

/// Returns the name of the simulated quantity that an action of `kind` increases.
pub fn get_quantity_label(kind: ActionType) -> Option<&'static str> {
    match kind {
        ActionType::AdjustSupportStaffing => Some("percentage of extra support staff"),
        ActionType::TriggerInventoryReorder => Some("number of units on order"),
        ActionType::AdjustMarketingBudget => Some("extra marketing budget"),
        ActionType::CreateCustomerRetentionCampaign => Some("number of customers in a campaign"),
        ActionType::EscalateToManagement => None,
    }
}

impl Agent for ActionAgent {
    impl_agent_metadata!("ActionAgent", "execute_action", "Carries out an action once, if exactly that action was approved and its preconditions hold.", ActionRequest => ActionOutcome);

    fn execute_skill(&self, request: &ActionRequest) -> Result<ActionOutcome, Error> {
        let ActionRequest {
            action_id: id,
            action,
            level,
            ..
        } = request;
        let new_level = level + action.amount;
        let rejection_reason = match &request.approved {
            None => format!("{id} has not been approved"),
            Some(approved_hash)
                if *approved_hash != hash_action(id, action, request.webhook.as_deref()) =>
            {
                format!("the approval is not for {id} with its current parameters")
            }
            Some(_) if request.is_used => format!("the approval of {id} has been used"),
            Some(_) if get_quantity_label(action.kind).is_some() && action.amount <= 0.0 => {
                "the amount is not above zero".to_owned()
            }
            Some(_) if action.kind == ActionType::AdjustSupportStaffing && new_level > 100.0 => {
                format!("support for {} would be more than doubled", action.target)
            }
            Some(_) => {
                return Ok(match get_quantity_label(action.kind) {
                    Some(quantity_label) => ActionOutcome {
                        level: Some(new_level),
                        change: format!(
                            "Simulated: the {quantity_label} for {} went from {} to {}. Nothing outside \
                             Adam was changed.",
                            action.target,
                            format_thousands(*level as u64),
                            format_thousands(new_level as u64)
                        ),
                    },
                    None => ActionOutcome {
                        level: None,
                        change: "A notification was written.".to_owned(),
                    },
                });
            }
        };
        Err(Diagnostic::new(rejection_reason)
            .with_hint(format!("`actions show {id}` gives its status."))
            .into())
    }

    fn validate_output(&self, outcome: &ActionOutcome) -> Result<(), Diagnostic> {
        validate_finite(outcome.level)
    }
}
