//! The seven investigation agents. None calls a language model: each computes its result, and the
//! Supervisor passes it to the next.

pub mod action;
mod data;
mod data_analysis;
mod graph;
mod impact;
mod patterns;
mod provider;
mod recommendation;
mod root_cause;
mod supervisor;

pub use self::{
    data::{MetricTotal, SourceResolver, load_metric},
    provider::{AgentProvider, LocalProvider},
    supervisor::Supervisor,
};
use adam_core::{diagnostic::Diagnostic, error::Error};

use super::{Agent, SkillSchema};

/// Implements the parts of [`Agent`] that all seven agents share: a name, one skill, and the
/// accessors of a `context` field.
macro_rules! impl_agent_metadata {
    ($name:literal, $skill:literal, $description:literal, $input:ty => $output:ty) => {
        type Input = $input;
        type Output = $output;

        const NAME: &'static str = $name;
        const DESCRIPTION: &'static str = $description;

        fn list_skills() -> Vec<crate::agents::AgentSkill> {
            vec![crate::agents::AgentSkill::new::<$input, $output>(
                $skill,
                $description,
            )]
        }

        fn set_context(&mut self, context: crate::agents::AgentContext) {
            self.context = context;
        }

        fn get_context(&self) -> &crate::agents::AgentContext {
            &self.context
        }
    };
}
use impl_agent_metadata;

/// The fewest baseline periods at which `get_max_confidence` does not lower the confidence; a
/// heuristic.
const MIN_BASELINE_PERIODS: usize = 6;

pub fn list_skill_schemas() -> [SkillSchema; 7] {
    [
        Supervisor::<LocalProvider>::build_skill_schema(),
        data_analysis::DataAnalysisAgent::build_skill_schema(),
        patterns::AnomalyInvestigationAgent::build_skill_schema(),
        root_cause::RootCauseAgent::build_skill_schema(),
        impact::BusinessImpactAgent::build_skill_schema(),
        recommendation::RecommendationAgent::build_skill_schema(),
        action::ActionAgent::build_skill_schema(),
    ]
}

/// Fails if any of `values` is NaN or infinite.
fn validate_finite(values: impl IntoIterator<Item = f64>) -> Result<(), Diagnostic> {
    values
        .into_iter()
        .all(f64::is_finite)
        .then_some(())
        .ok_or_else(|| {
            Diagnostic::new("a computed figure is NaN or infinite")
                .with_hint("Check the metric for very large values.")
        })
}

/// Returns the value of `result`, or appends its error to `missing` after `message_prefix` and
/// returns `None`. Cancellation is propagated.
fn record_failure<T>(
    result: Result<T, Error>,
    message_prefix: &str,
    missing: &mut Vec<String>,
) -> Result<Option<T>, Error> {
    match result {
        Err(Error::Cancelled) => Err(Error::Cancelled),
        result => Ok(result
            .map_err(|error| missing.push(format!("{message_prefix}: {error}")))
            .ok()),
    }
}
