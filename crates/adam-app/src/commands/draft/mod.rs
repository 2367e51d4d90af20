//! `draft`: a scenario written by a language model, which is not saved until the user accepts it.

mod shocks;

use std::{fs, path::PathBuf};

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics},
    error::Error,
    limits,
    read_options::ReadOptions,
};
use adam_import::{files::read_text, tables::NullTranslator};
use adam_model::{scenario::Scenario, world::World};
use adam_render::{Block, TextStyle};
use adam_storage::workspace::{ResourceKind, Workspace, write_atomically};
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::shocks::DraftShock;
use self::shocks::{describe_shocks, render_shocks};
use crate::{
    agents::drafter,
    commands::ask::ask_question,
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    engine::Engine,
    llm::LlmSession,
    services::{
        inputs::{
            compilation::{CompiledScenario, compile_inputs},
            load_world,
        },
        llm::{LlmUsage, load_llm_settings},
        memory::{PendingQuestion, with_memory},
        what_if::{build_scenario_input, get_start_date},
    },
};

/// The number of words of a draft's title that its default name has at most.
const MAX_NAME_WORDS: usize = 6;

#[derive(Clone, Debug, Default, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
#[group(id = "step", required = true, multiple = false)]
pub struct DraftArgs {
    /// What happens, such as "a blockade of the Taiwan Strait"
    #[arg(value_name = "STORY")]
    #[serde(default)]
    pub story: Vec<String>,
    /// Keep the draft as a scenario [default name: its title]
    #[arg(long, value_name = "NAME", num_args = 0..=1, default_missing_value = "")]
    pub accept: Option<String>,
    /// Open the draft in $EDITOR, and check it again
    #[arg(long)]
    #[serde(default)]
    pub edit: bool,
    /// Delete the draft
    #[arg(long)]
    #[serde(default)]
    pub discard: bool,
}

impl CommandArgs for DraftArgs {
    fn get_effect(&self) -> CommandEffect {
        if self.story.is_empty() {
            CommandEffect::Approve
        } else {
            CommandEffect::Simulate
        }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum DraftOutput {
    Pending(PendingDraft),
    Accepted(AcceptedDraft),
    Discarded {
        /// Always true.
        discarded: bool,
    },
}

/// A valid draft that awaits the user's decision.
#[derive(Serialize, JsonSchema)]
pub struct PendingDraft {
    pub title: String,
    pub file: PathBuf,
    /// The scenario's YAML.
    pub bssds: String,
    pub shocks: Vec<DraftShock>,
    /// Present if this command generated the draft.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<LlmUsage>,
}

/// A draft that was saved as a scenario.
#[derive(Serialize, JsonSchema)]
pub struct AcceptedDraft {
    pub name: String,
    pub file: PathBuf,
    /// The offer to run the scenario.
    #[serde(skip)]
    question: Vec<Block>,
}

impl CommandOutput for DraftOutput {}

pub(crate) fn execute(context: &CommandContext, args: DraftArgs) -> Result<DraftOutput, Error> {
    let engine = &context.engine;
    let world = load_world(engine, None)?.world;
    if !args.story.is_empty() {
        return generate_draft(context, &args.story.join(" "), &world).map(DraftOutput::Pending);
    }
    let file = get_draft_path(&engine.workspace);
    if !file.exists() {
        return Err(Diagnostic::new("there is no draft")
            .with_hint("Begin one with `draft STORY`.")
            .into());
    }
    if args.discard {
        remove_draft(&engine.workspace)?;
        return Ok(DraftOutput::Discarded { discarded: true });
    }
    if args.edit {
        context.open_editor(file.clone())?;
    }
    // Set before validation, so that "edit" is still accepted if the draft has errors.
    set_draft_question(engine)?;
    let text = read_text(&file, limits::SCENARIO_BYTES)?;
    let scenario = validate_draft(&world, &text)?;
    match args.accept {
        Some(name) if name.is_empty() => {
            accept_draft(engine, build_default_name(&scenario.name), &text)
                .map(DraftOutput::Accepted)
        }
        Some(name) => accept_draft(engine, name, &text).map(DraftOutput::Accepted),
        None => Ok(DraftOutput::Pending(PendingDraft {
            shocks: describe_shocks(&scenario, &world),
            title: scenario.name,
            file,
            bssds: text,
            model: None,
        })),
    }
}

pub fn render(output: &DraftOutput) -> Vec<Block> {
    match output {
        DraftOutput::Pending(draft) => vec![
            Block::new_heading(
                format!("Draft: {}", draft.title),
                "A language model wrote this story, and every size in it is that model's \
                 assumption.",
            ),
            render_shocks(&draft.shocks),
            Block::Verbatim(draft.bssds.clone()),
            Block::new_prefixed_text(
                TextStyle::Strong,
                "It passes check, and nothing has been run.",
                "Say accept, edit or discard; in a shell, `adam draft --accept`.",
            ),
        ],
        DraftOutput::Accepted(draft) => draft.question.clone(),
        DraftOutput::Discarded { .. } => vec![Block::new_text("The draft was deleted.")],
    }
}

fn generate_draft(
    context: &CommandContext,
    description: &str,
    world: &World,
) -> Result<PendingDraft, Error> {
    limits::MESSAGE_BYTES.check_amount(description.len() as u64)?;
    let settings = load_llm_settings(&context.engine)?.ok_or_else(|| {
        Diagnostic::new("drafting needs a language model, and none is set").with_hint(
            "Set ADAM_LLM_URL, or give the moves yourself, as in \"stocks fall 20% and oil \
             hits 150\".",
        )
    })?;
    let session = LlmSession::new(settings, context)?;
    let workspace = &context.engine.workspace;
    let text = drafter::draft_scenario(
        &session,
        &workspace.load_prompt_text("draft.md")?,
        description,
        world,
        get_start_date(world),
        |text| validate_draft(world, text).map(drop),
    )?;
    let file = get_draft_path(workspace);
    write_atomically(&file, &text, true)?;
    let scenario = validate_draft(world, &text)?;
    set_draft_question(&context.engine)?;
    Ok(PendingDraft {
        shocks: describe_shocks(&scenario, world),
        title: scenario.name,
        file,
        bssds: text,
        model: Some(LlmUsage::new(&session, None)),
    })
}

fn accept_draft(engine: &Engine, name: String, text: &str) -> Result<AcceptedDraft, Error> {
    let file = engine
        .workspace
        .save_resource(ResourceKind::Scenarios, &name, text)?;
    remove_draft(&engine.workspace)?;
    let question = ask_question(
        engine,
        &format!("Saved as {}.", file.display()),
        vec![vec!["run".to_owned(), name.clone()]],
    )?;
    Ok(AcceptedDraft {
        name,
        file,
        question: question.blocks,
    })
}

/// Compiles and validates the draft `text`. A draft has no base directory, so it cannot refer to
/// files.
fn validate_draft(world: &World, text: &str) -> Result<Scenario, Vec<Diagnostic>> {
    limits::SCENARIO_BYTES
        .check_amount(text.len() as u64)
        .map_err(|diagnostic| vec![diagnostic])?;
    let mut diagnostics = Diagnostics::default();
    let compiled = compile_inputs(
        world,
        &mut [build_scenario_input("draft", text.to_owned())],
        (&ReadOptions::default(), &NullTranslator),
        &mut diagnostics,
    );
    let CompiledScenario { scenario, plan } = compiled.ok_or(diagnostics.errors)?;
    plan.validate_path_count(scenario.path_count)
        .map_err(|diagnostic| vec![diagnostic])?;
    if scenario.events.iter().all(|event| event.shocks.is_empty()) {
        return Err(vec![Diagnostic::new("the scenario has no shocks")]);
    }
    Ok(scenario)
}

/// Returns the first words of `title`, in lowercase and joined by hyphens.
fn build_default_name(title: &str) -> String {
    let words = title
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .take(MAX_NAME_WORDS);
    words.collect::<Vec<_>>().join("-").to_lowercase()
}

/// Makes the next message's "accept", "edit" or "discard" refer to the draft.
fn set_draft_question(engine: &Engine) -> Result<(), Error> {
    with_memory(engine, |memory| {
        memory.question = Some(PendingQuestion::Draft)
    })
}

fn get_draft_path(workspace: &Workspace) -> PathBuf {
    workspace.get_root().join("draft.yaml")
}

fn remove_draft(workspace: &Workspace) -> Result<(), Error> {
    fs::remove_file(get_draft_path(workspace))
        .map_err(|cause| Error::from_cause("the draft could not be removed", cause))
}
