//! EchoAgent turns a run into typed facts, and the facts into a short analysis.

mod comparison;
mod composition;
mod extraction;
mod facts;
mod focus;
mod grounding;
pub mod narration;
mod risk;
mod templates;
mod writer;

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_simulation::results::RunResult;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Agent, AgentContext, AgentSkill};

pub use self::{
    comparison::enumerate_with_letters,
    facts::{FactValue, RunFact},
    focus::AnalysisFocus,
    grounding::{GroundingEvidence, VerifiedText},
    templates::SentenceTemplates,
};

pub struct EchoAgent {
    templates: SentenceTemplates,
    context: AgentContext,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(tag = "skill", rename_all = "snake_case")]
pub enum EchoRequest {
    AnalyzeSimulationData(SingleRunInput),
    CompareRuns(MultiRunInput),
    AssessRisk(SingleRunInput),
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct SingleRunInput {
    /// The output of the World Simulation Model.
    pub wsm_data: Box<RunResult>,
    pub focus: Option<AnalysisFocus>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct MultiRunInput {
    #[schemars(length(min = 2))]
    pub runs: Vec<RunResult>,
}

impl EchoRequest {
    /// Returns the instruction given to a language model for this request.
    pub fn get_model_instruction(&self) -> &'static str {
        match self {
            Self::AnalyzeSimulationData(SingleRunInput { focus: Some(_), .. }) => {
                "Explain what this run does to the holding or variable that the first facts are \
                 about."
            }
            Self::AnalyzeSimulationData(_) => {
                "Explain this run: the loss, what drove it, and what to watch."
            }
            Self::CompareRuns(_) => {
                "Compare these runs, and say whether the gap is more than Monte Carlo error."
            }
            Self::AssessRisk(_) => {
                "Assess the risk that this run shows: its severity, its concentration, and what \
                 is in doubt."
            }
        }
    }

    /// Returns the facts cited by `analysis`, followed by the supplementary facts that a model may
    /// cite.
    pub fn collect_facts(&self, analysis: &RunAnalysis) -> Vec<RunFact> {
        let supplementary = match self {
            Self::AnalyzeSimulationData(input) | Self::AssessRisk(input) => {
                extraction::FactExtractor {
                    run: &input.wsm_data,
                }
                .collect_supplementary_facts()
            }
            Self::CompareRuns(_) => Vec::new(),
        };
        let mut facts = IndexMap::new();
        for fact in analysis.facts.iter().cloned().chain(supplementary) {
            facts.entry(fact.id.clone()).or_insert(fact);
        }
        facts.into_values().collect()
    }

    /// Replaces the facts in `evidence` with those of this request.
    pub fn populate_evidence(&self, analysis: &RunAnalysis, evidence: &mut GroundingEvidence) {
        let facts = self.collect_facts(analysis);
        evidence.clear_facts();
        match self {
            Self::AnalyzeSimulationData(input) | Self::AssessRisk(input) => {
                evidence.add_run(&input.wsm_data, None, input.focus.as_ref(), &facts)
            }
            Self::CompareRuns(input) => enumerate_with_letters(&input.runs)
                .for_each(|(letter, run)| evidence.add_run(run, Some(letter), None, &facts)),
        }
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RunAnalysis {
    pub sections: Vec<AnalysisSection>,
    /// Every figure in the sections.
    pub facts: Vec<RunFact>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct AnalysisSection {
    pub topic: SectionTopic,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum SectionTopic {
    Focus,
    Headline,
    Drivers,
    Timing,
    #[serde(rename = "watch")]
    Monitoring,
    Severity,
    Concentration,
    #[serde(rename = "doubts")]
    Uncertainty,
}

impl SectionTopic {
    pub fn get_heading(self) -> Option<&'static str> {
        match self {
            Self::Focus | Self::Headline => None,
            Self::Drivers => Some("Loss drivers."),
            Self::Timing => Some("Timing."),
            Self::Monitoring => Some("Monitoring."),
            Self::Severity => Some("Severity."),
            Self::Concentration => Some("Concentration."),
            Self::Uncertainty => Some("Uncertainty."),
        }
    }
}

impl RunAnalysis {
    /// Formats the analysis as plain-text paragraphs.
    pub fn to_plain_text(&self) -> String {
        let format_paragraph = |section: &AnalysisSection| {
            section
                .topic
                .get_heading()
                .map(|heading| format!("{heading} "))
                .unwrap_or_default()
                + &section.text
        };
        self.sections
            .iter()
            .map(format_paragraph)
            .collect::<Vec<_>>()
            .join("\n\n")
    }
}

impl EchoAgent {
    pub fn new(templates: SentenceTemplates) -> Self {
        Self {
            templates,
            context: AgentContext::default(),
        }
    }
}

impl Agent for EchoAgent {
    type Input = EchoRequest;
    type Output = RunAnalysis;

    const NAME: &'static str = "EchoAgent";
    const DESCRIPTION: &'static str =
        "Explains a simulation in words, using only figures that were computed.";

    fn list_skills() -> Vec<AgentSkill> {
        vec![
            AgentSkill::new::<SingleRunInput, RunAnalysis>(
                "analyze_simulation_data",
                "Gives a run's headline, what drove it, when, and what to watch.",
            ),
            AgentSkill::new::<MultiRunInput, RunAnalysis>(
                "compare_runs",
                "Says how runs differ, and whether by more than Monte Carlo error.",
            ),
            AgentSkill::new::<SingleRunInput, RunAnalysis>(
                "assess_risk",
                "Judges a run's severity and concentration, and says what is in doubt.",
            ),
        ]
    }

    fn set_context(&mut self, context: AgentContext) {
        self.context = context;
    }

    fn get_context(&self) -> &AgentContext {
        &self.context
    }

    fn execute_skill(&self, request: &EchoRequest) -> Result<RunAnalysis, Error> {
        Ok(match request {
            EchoRequest::AnalyzeSimulationData(input) => composition::compose_analysis(
                &input.wsm_data,
                input.focus.as_ref(),
                &self.templates,
            ),
            EchoRequest::AssessRisk(input) => {
                risk::compose_risk_assessment(&input.wsm_data, &self.templates)
            }
            EchoRequest::CompareRuns(input) if input.runs.len() < 2 => {
                return Err(Diagnostic::new("a comparison needs two runs").into());
            }
            EchoRequest::CompareRuns(input) => {
                comparison::compose_comparison(&input.runs, &self.templates)
            }
        })
    }

    fn validate_output(&self, analysis: &RunAnalysis) -> Result<(), Diagnostic> {
        match analysis.facts.iter().find(|fact| !fact.value.is_finite()) {
            Some(fact) => Err(
                Diagnostic::new(format!("the {} is not a number", fact.label))
                    .with_hint("Check the sizes of the holdings and shocks."),
            ),
            None => Ok(()),
        }
    }
}
