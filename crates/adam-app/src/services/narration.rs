//! EchoAgent's analysis of runs, and a language model's narration of that analysis.

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_render::{Block, TextStyle};
use adam_storage::{
    lake::{RunInputs, RunMetadata},
    workspace::Workspace,
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    agents::{
        Agent,
        echo::{
            AnalysisFocus, AnalysisSection, EchoAgent, EchoRequest, FactValue, GroundingEvidence,
            RunAnalysis, RunFact, SectionTopic, SentenceTemplates, SingleRunInput, VerifiedText,
            narration::generate_narrative,
        },
    },
    context::CommandContext,
    engine::Engine,
    llm::LlmSession,
    services::{
        llm::{LlmUsage, load_llm_settings},
        memory::{AnswerSources, FigureSource, find_session_last_run, with_memory},
    },
};

/// The analysis in a command's output: EchoAgent's, or the narration that replaces it.
#[derive(Debug, Serialize, JsonSchema)]
pub struct AnalysisOutput {
    #[serde(rename = "analysis")]
    pub text: String,
    /// Every figure in the analysis.
    pub facts: Vec<RunFact>,
    #[serde(skip)]
    request: EchoRequest,
    #[serde(skip)]
    template_analysis: RunAnalysis,
}

impl AnalysisOutput {
    /// Generates EchoAgent's template-based analysis, without calling a language model.
    pub(crate) fn generate(context: &CommandContext, request: EchoRequest) -> Result<Self, Error> {
        let template_analysis = run_analysis(context, &request)?;
        Ok(Self {
            text: template_analysis.to_plain_text(),
            facts: template_analysis.facts.clone(),
            request,
            template_analysis,
        })
    }

    /// Replaces the text and facts with those of `narration`, if the language model wrote any.
    pub(crate) fn apply_narration(&mut self, narration: &Narration) {
        if let Some(verified) = &narration.verified_text {
            self.text.clone_from(&verified.text);
            self.facts.clone_from(&verified.facts);
        }
    }

    pub(crate) fn render_sections(&self) -> impl Iterator<Item = Block> {
        self.template_analysis.sections.iter().map(render_section)
    }

    pub(crate) fn render_topic(&self, topic: SectionTopic) -> Option<Block> {
        let mut sections = self.template_analysis.sections.iter();
        sections
            .find(|section| section.topic == topic)
            .map(render_section)
    }
}

/// The outcome of asking a language model to narrate an analysis. By default, none was asked.
#[derive(Default, Serialize, JsonSchema)]
pub struct Narration {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<LlmUsage>,
    #[serde(skip)]
    verified_text: Option<VerifiedText>,
    /// Whether the chat displayed the result before the language model was called.
    #[serde(skip)]
    is_result_flushed: bool,
}

impl Narration {
    /// Renders the result, unless the chat has already displayed it, and then the narration.
    pub(crate) fn render_after(&self, render_result: impl FnOnce() -> Vec<Block>) -> Vec<Block> {
        let mut blocks = if self.is_result_flushed {
            Vec::new()
        } else {
            render_result()
        };
        if let (Some(verified), Some(model)) = (&self.verified_text, &self.model) {
            blocks.extend([
                Block::new_prefixed_text(TextStyle::Strong, "EchoAgent:", &verified.text),
                model.render_note(),
            ]);
        }
        blocks
    }
}

impl SingleRunInput {
    /// Converts the run to EchoAgent's input, resolving `focus` against its world and portfolio.
    pub(crate) fn from_run(run: &RunMetadata, focus: Option<&str>) -> Result<Self, Error> {
        let focus = focus.map(|name| -> Result<AnalysisFocus, Error> {
            Ok(AnalysisFocus::from_name(
                name,
                &run.inputs.load_world()?,
                &run.inputs.portfolio,
            )?)
        });
        Ok(Self {
            wsm_data: Box::new(run.result.clone()),
            focus: focus.transpose()?,
        })
    }
}

pub(crate) fn render_section(section: &AnalysisSection) -> Block {
    section.topic.get_heading().map_or_else(
        || Block::new_text(&section.text),
        |lead| Block::new_prefixed_text(TextStyle::Strong, lead, &section.text),
    )
}

pub(crate) fn collect_figure_sources(facts: &[RunFact]) -> Vec<FigureSource> {
    let figures = facts
        .iter()
        .filter(|fact| !matches!(fact.value, FactValue::Name { .. }));
    figures
        .map(|fact| FigureSource {
            figure: fact.value.to_string(),
            label: fact.label.clone(),
            source: fact.source.clone(),
        })
        .collect()
}

pub(crate) fn load_phrasebook(workspace: &Workspace) -> Result<SentenceTemplates, Diagnostic> {
    SentenceTemplates::new(
        workspace
            .load_prompt_override(SentenceTemplates::FILE_NAME)?
            .as_ref(),
    )
}

/// Returns the concatenated persona and guidelines prompts.
pub(crate) fn load_system_prompt(workspace: &Workspace) -> Result<String, Diagnostic> {
    Ok(["persona.md", "guidelines.md"]
        .map(|file| workspace.load_prompt_text(file))
        .into_iter()
        .collect::<Result<Vec<_>, _>>()?
        .join("\n"))
}

/// Returns EchoAgent's template-based analysis, without calling a language model.
pub(crate) fn run_analysis(
    context: &CommandContext,
    request: &EchoRequest,
) -> Result<RunAnalysis, Error> {
    let mut echo = EchoAgent::new(load_phrasebook(&context.engine.workspace)?);
    echo.set_context(context.build_agent_context(request.get_model_instruction()));
    echo.execute_validated(request)
}

/// Asks the language model, if one is configured, to narrate `analysis` of a run with `inputs`. The
/// chat displays `render_result` first, since the call is slow. A failed call is only a warning.
pub(crate) fn narrate_analysis(
    context: &CommandContext,
    analysis: &AnalysisOutput,
    inputs: &RunInputs,
    render_result: impl FnOnce() -> Vec<Block>,
) -> Result<Narration, Error> {
    let session = open_narration_session(context).unwrap_or_else(|error| {
        context.emit_notice(Block::new_warning(error));
        None
    });
    let Some(session) = session else {
        return Ok(Narration::default());
    };
    let is_result_flushed = context.flush_blocks_to_chat(render_result()).is_empty();
    let request = &analysis.request;
    let mut evidence = GroundingEvidence::new(&inputs.load_world()?);
    request.populate_evidence(&analysis.template_analysis, &mut evidence);
    let outcome = load_system_prompt(&context.engine.workspace)
        .map_err(Error::from)
        .and_then(|system_prompt| {
            generate_narrative(
                &session,
                system_prompt,
                request.get_model_instruction(),
                &evidence,
            )
        });
    let model = LlmUsage::new(&session, outcome.as_ref().err());
    match &outcome {
        Err(Error::Cancelled) => return Err(Error::Cancelled),
        Err(_) => context.emit_notice(model.render_note()),
        Ok(verified) => save_figure_sources(&context.engine, &verified.facts)?,
    }
    Ok(Narration {
        model: Some(model),
        verified_text: outcome.ok(),
        is_result_flushed,
    })
}

/// Opens a session if the configured language model writes analyses and is not itself the caller.
fn open_narration_session(context: &CommandContext) -> Result<Option<LlmSession<'_>>, Error> {
    load_llm_settings(&context.engine)?
        .filter(|settings| settings.writes_analyses && !context.is_tool)
        .map(|settings| LlmSession::new(settings, context))
        .transpose()
}

/// Saves the sources of `facts` for the `sources` command, valid until the next run.
pub(crate) fn save_figure_sources(engine: &Engine, facts: &[RunFact]) -> Result<(), Error> {
    let latest_run = find_session_last_run(engine).ok();
    let figures = collect_figure_sources(facts);
    with_memory(engine, |memory| {
        memory.sources = (!figures.is_empty()).then_some(AnswerSources {
            latest_run,
            figures,
        });
    })
}
