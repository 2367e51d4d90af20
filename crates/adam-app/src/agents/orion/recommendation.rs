//! The Recommendation Agent: proposes an action for each significant signal.

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_investigation::{
    findings::{
        ActionType::{self, *},
        BusinessAction, BusinessImpact, CustomerImpact, Recommendation, RelatedSignal, RootCause,
        describe_slice,
    },
    subject::TableRole,
};
use adam_render::format::{add_plus_sign, format_count, format_number, format_percent};
use schemars::JsonSchema;
use serde::Deserialize;

use super::impl_agent_metadata;
use crate::agents::{Agent, AgentContext};

/// Only this many of the highest-ranked causes get actions.
const MAX_ADDRESSED_CAUSES: usize = 2;

pub struct RecommendationAgent<'a> {
    pub metric: &'a str,
    /// The window, as in "From 1 May to 7 May".
    pub span: String,
    /// The table's display name.
    pub table: String,
    pub context: AgentContext,
}

#[derive(Deserialize, JsonSchema)]
pub struct RecommendationInput {
    pub causes: Vec<RootCause>,
    pub impact: Option<BusinessImpact>,
}

impl Agent for RecommendationAgent<'_> {
    impl_agent_metadata!("RecommendationAgent", "recommend", "Ranks actions against the causes that stand out, with their effect, difficulty, time and risk.", RecommendationInput => Vec<Recommendation>);

    fn execute_skill(
        &self,
        RecommendationInput { causes, impact }: &RecommendationInput,
    ) -> Result<Vec<Recommendation>, Error> {
        let mut recommendations = Vec::new();
        let impact = impact.as_ref();
        let significant_causes = causes.iter().filter(|cause| cause.is_significant());
        for (rank, cause) in significant_causes.take(MAX_ADDRESSED_CAUSES).enumerate() {
            // Removing the cause saves at most its projected loss.
            let monthly_saving = impact
                .and_then(|impact| impact.projected.first())
                .map(|projection| -projection.amount * cause.contribution / causes[0].contribution)
                .filter(|saving| *saving > 0.0);
            let customers = impact
                .and_then(|impact| impact.customers.as_ref())
                .filter(|_| rank == 0 && cause.contribution < 0.0);
            let escalation = CandidateAction {
                kind: EscalateToManagement,
                title: match cause.is_table_wide() {
                    true => format!("Escalate the change in {} in {}", self.metric, self.table),
                    false => format!("Escalate {}", cause.format_name()),
                },
                target: cause.format_name(),
                amount: 0.0,
            };
            let candidates = (cause
                .signals
                .iter()
                .filter_map(CandidateAction::from_signal))
            .chain(
                customers.and_then(|customers| CandidateAction::from_customers(customers, cause)),
            )
            .chain([escalation]);
            recommendations.extend(
                candidates
                    .map(|candidate| self.build_recommendation(candidate, cause, monthly_saving)),
            );
        }
        let compute_expected_value = |recommendation: &Recommendation| {
            recommendation.confidence * recommendation.expected_effect.unwrap_or(0.0)
        };
        recommendations
            .sort_by(|a, b| compute_expected_value(b).total_cmp(&compute_expected_value(a)));
        for (recommendation, priority) in recommendations.iter_mut().zip(1..) {
            recommendation.priority = priority;
        }
        Ok(recommendations)
    }

    fn validate_output(&self, recommendations: &Vec<Recommendation>) -> Result<(), Diagnostic> {
        super::validate_finite(
            recommendations
                .iter()
                .map(|recommendation| recommendation.action.amount),
        )
    }
}

impl RecommendationAgent<'_> {
    /// `monthly_saving` is the loss avoided in 30 days by removing the cause.
    fn build_recommendation(
        &self,
        candidate: CandidateAction,
        cause: &RootCause,
        monthly_saving: Option<f64>,
    ) -> Recommendation {
        let ActionProfile {
            difficulty,
            time_to_effect,
            risk,
        } = ActionProfile::from_type(candidate.kind);
        let removes_cause = matches!(
            candidate.kind,
            TriggerInventoryReorder | AdjustMarketingBudget
        );
        let attribution = match cause.is_table_wide() {
            true => ", and in no one slice".to_owned(),
            false => format!(" because of {}", cause.format_name()),
        };
        let message = format!(
            "{}, {} in {} changed by {}{attribution}. Confidence is {}.",
            self.span,
            self.metric,
            self.table,
            add_plus_sign(format_number(cause.contribution)),
            format_percent(cause.confidence),
        );
        Recommendation {
            priority: 0,
            title: candidate.title,
            cause_id: cause.id.clone(),
            expected_effect: monthly_saving.filter(|_| removes_cause),
            confidence: cause.confidence,
            difficulty: difficulty.into(),
            time_to_effect: time_to_effect.into(),
            risk: risk.into(),
            action: BusinessAction {
                kind: candidate.kind,
                target: candidate.target,
                amount: candidate.amount,
                message,
            },
        }
    }
}

/// The qualitative assessment of a type of action.
struct ActionProfile {
    difficulty: &'static str,
    time_to_effect: &'static str,
    risk: &'static str,
}

impl ActionProfile {
    fn from_type(action_type: ActionType) -> Self {
        let build_profile = |difficulty, time_to_effect, risk| Self {
            difficulty,
            time_to_effect,
            risk,
        };
        match action_type {
            TriggerInventoryReorder => build_profile(
                "low",
                "days",
                "Excess inventory, if the cause is lower demand",
            ),
            AdjustMarketingBudget => {
                build_profile("low", "weeks", "The fall in spending may not be the cause")
            }
            AdjustSupportStaffing => {
                build_profile("medium", "weeks", "Idle staff once the cause is resolved")
            }
            CreateCustomerRetentionCampaign => build_profile(
                "medium",
                "weeks",
                "Offers go to some customers who would have returned anyway",
            ),
            EscalateToManagement => {
                build_profile("low", "hours", "A false positive wastes management time")
            }
        }
    }
}

struct CandidateAction {
    kind: ActionType,
    title: String,
    target: String,
    amount: f64,
}

impl CandidateAction {
    fn from_signal(
        RelatedSignal {
            role,
            slice,
            metric_change,
            ..
        }: &RelatedSignal,
    ) -> Option<Self> {
        let target = describe_slice(slice);
        let shortfall = (metric_change.expected? - metric_change.actual?).ceil();
        let (kind, description, amount) = match (role, metric_change.change) {
            (TableRole::Inventory, _) if shortfall > 0.0 => (
                TriggerInventoryReorder,
                format!("Reorder {}", format_count(shortfall as u64, "unit")),
                shortfall,
            ),
            (TableRole::Marketing, _) if shortfall > 0.0 => (
                AdjustMarketingBudget,
                format!("Restore {} of marketing", format_number(shortfall)),
                shortfall,
            ),
            (TableRole::Support, Some(change @ 0.0..)) => {
                let increase_percent = (100.0 * change.min(1.0)).ceil();
                (
                    AdjustSupportStaffing,
                    format!("Add {increase_percent}% to support staff"),
                    increase_percent,
                )
            }
            _ => return None,
        };
        Some(Self {
            kind,
            title: format!("{description} for {target}"),
            target,
            amount,
        })
    }

    /// Proposes a retention campaign for the churn in excess of the baseline, if that exceeds two
    /// Poisson standard deviations.
    fn from_customers(customers: &CustomerImpact, cause: &RootCause) -> Option<Self> {
        let affected_count = (customers.lost_count + customers.at_risk_count) as f64;
        let baseline_count = customers.baseline_count.unwrap_or(0.0);
        let amount = affected_count - baseline_count.round();
        (affected_count > baseline_count + 2.0 * baseline_count.sqrt()).then(|| Self {
            kind: CreateCustomerRetentionCampaign,
            title: format!("Win back {amount} regular customers"),
            target: cause.format_name(),
            amount,
        })
    }
}
