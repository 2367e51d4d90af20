//! `kg`: queries, imports and edits causal models.

pub mod adjust;
pub mod chain;
pub mod diff;
pub mod draft;
pub mod drop;
pub mod export;
pub mod history;
pub mod implied;
pub mod import;
pub mod independent;
pub mod link;
pub mod links;
pub mod models;
pub mod neighbours;
pub mod promote;
pub mod query;
pub mod response;
mod result_limit;
pub mod variable;

use adam_core::{diagnostic::Diagnostic, error::Error, read_options::ReadOptions};
use adam_model::causal::{CausalModel, LinkSide, NodeId};
use adam_render::Block;
use adam_storage::workspace::Workspace;
use clap::{Args, Subcommand, ValueHint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::{
    adjust::{AdjustArgs, AdjustOutput},
    chain::{ChainArgs, ChainOutput},
    diff::{DiffArgs, DiffOutput},
    draft::{DraftChange, KgRestoreArgs},
    drop::{DropArgs, DropOutput},
    export::{KgExportArgs, KgExportOutput},
    implied::{ImpliedArgs, ImpliedOutput},
    import::{KgImportArgs, KgImportOutput},
    independent::{IndependentArgs, IndependentOutput},
    link::LinkEditArgs,
    links::LinksOutput,
    models::ModelSummary,
    neighbours::{NeighboursArgs, NeighboursOutput},
    promote::{PromoteArgs, PromoteOutput},
    query::{QueryArgs, QueryOutput},
    response::{ResponseArgs, ResponseOutput},
    variable::{RemoveArgs, VariableEditArgs},
};
use crate::{
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    options::InputFile,
    services::{
        causal_models::load_causal_model,
        model_versions::{ModelHistory, warn_implicit_draft},
        option_check::{TableInputs, reject_option},
        output_check::FileUsage,
    },
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct KgArgs {
    #[command(subcommand)]
    pub action: KgAction,
    /// A model's name or file; NAME@draft and NAME@3 are its versions [default: the world]
    #[arg(long, global = true, value_name = "MODEL", value_hint = ValueHint::FilePath)]
    pub model: Option<InputFile>,
}

#[derive(Clone, Debug, PartialEq, Subcommand, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum KgAction {
    /// List the causal models
    Models,
    /// List a model's links
    Links,
    /// List a variable's causes
    Causes(NeighboursArgs),
    /// List a variable's effects
    Effects(NeighboursArgs),
    /// List the causal paths from one variable to another, strongest first
    Chain(ChainArgs),
    /// Test whether the graph makes two variables independent (d-separation)
    Independent(IndependentArgs),
    /// Find what to adjust for when estimating one variable's effect on another
    Adjust(AdjustArgs),
    /// List the independences that a model implies, and test them on data
    Implied(ImpliedArgs),
    /// Simulate how one variable responds, over time, to a change in another
    Response(ResponseArgs),
    /// Run a SPARQL query on every model, or on one
    Query(QueryArgs),
    /// Add a model from Turtle, DOT, GML, dagitty, BIF or a table of links
    Import(KgImportArgs),
    /// Write a model as Turtle, DOT or Mermaid
    Export(KgExportArgs),
    /// Add or change a link, in the draft
    Link(LinkEditArgs),
    /// Remove a link, in the draft
    Unlink(CauseEffectArgs),
    /// Add a variable, in the draft
    Add(VariableEditArgs),
    /// Change a variable, in the draft
    Set(VariableEditArgs),
    /// Remove a variable and its links, in the draft
    Remove(RemoveArgs),
    /// Undo the draft's last edit
    Undo,
    /// Discard the draft
    Discard,
    /// Make an earlier version the draft
    Restore(KgRestoreArgs),
    /// List a model's versions and their authors
    History,
    /// Show the changes in the draft, or in one version
    Diff(DiffArgs),
    /// Compare losses with and without the draft, and then make it the default
    Promote(PromoteArgs),
    /// Remove a model of your own, keeping its versions
    Drop(DropArgs),
}

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct CauseEffectArgs {
    /// The cause
    #[arg(value_name = "CAUSE")]
    pub cause: String,
    /// The effect
    #[arg(value_name = "EFFECT")]
    pub effect: String,
}

impl KgAction {
    pub fn get_effect(&self) -> CommandEffect {
        match self {
            Self::Models
            | Self::Links
            | Self::Causes(_)
            | Self::Effects(_)
            | Self::Chain(_)
            | Self::Independent(_)
            | Self::Adjust(_)
            | Self::Implied(_)
            | Self::Query(_)
            | Self::Export(KgExportArgs { file: None, .. })
            | Self::History
            | Self::Diff(_) => CommandEffect::Read,
            Self::Response(_) | Self::Promote(PromoteArgs { confirm: None, .. }) => {
                CommandEffect::Simulate
            }
            Self::Promote(_) => CommandEffect::Approve,
            _ => CommandEffect::Change,
        }
    }
}

impl CommandArgs for KgArgs {
    fn get_effect(&self) -> CommandEffect {
        self.action.get_effect()
    }

    fn validate_options(&self) -> Result<(), Diagnostic> {
        if self.model.is_some() {
            match &self.action {
                KgAction::Models => Err(reject_option("--model", "`kg models` lists every model")),
                KgAction::Drop(_) => Err(reject_option("--model", "`kg drop` names its model")),
                KgAction::Import(import) if import.name.is_some() => {
                    Err(reject_option("--model", "--name names the model"))
                }
                _ => Ok(()),
            }
        } else {
            Ok(())
        }
    }

    fn get_read_options(&self) -> Option<&ReadOptions> {
        if let KgAction::Implied(implied) = &self.action {
            Some(&implied.read_options)
        } else {
            None
        }
    }

    fn list_table_inputs(&self, _workspace: &Workspace) -> TableInputs {
        if let KgAction::Implied(implied) = &self.action {
            TableInputs::new(&implied.data)
        } else {
            TableInputs::default()
        }
    }

    fn get_file_usage(&self) -> FileUsage<'_> {
        let mut usage = FileUsage::default();
        if let KgAction::Export(KgExportArgs { file, .. }) = &self.action {
            usage.add_outputs(file);
            usage.inputs.extend(&self.model);
        }
        usage
    }
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum KgOutput {
    Models(Vec<ModelSummary>),
    Links(LinksOutput),
    Neighbours(NeighboursOutput),
    Chain(ChainOutput),
    Independent(IndependentOutput),
    Adjust(AdjustOutput),
    Implied(ImpliedOutput),
    Response(Box<ResponseOutput>),
    Query(QueryOutput),
    Import(KgImportOutput),
    Export(KgExportOutput),
    Draft(DraftChange),
    History(ModelHistory),
    Diff(DiffOutput),
    Promote(PromoteOutput),
    Drop(DropOutput),
}

impl CommandOutput for KgOutput {}

pub(crate) fn execute(context: &CommandContext, args: KgArgs) -> Result<KgOutput, Error> {
    use {KgAction as Action, KgOutput as Output};

    let engine = &context.engine;
    let name = args.model.as_ref();
    let load_model = || -> Result<CausalModel, Error> {
        let loaded = load_causal_model(engine, name)?;
        warn_implicit_draft(context, name, &loaded.source);
        Ok(loaded.model)
    };
    let find_neighbours = |args, side| neighbours::execute(load_model()?, &args, side);
    Ok(match args.action {
        Action::Models => Output::Models(models::execute(engine)?),
        Action::Links => Output::Links(links::execute(load_model()?)),
        Action::Causes(args) => Output::Neighbours(find_neighbours(args, LinkSide::Causes)?),
        Action::Effects(args) => Output::Neighbours(find_neighbours(args, LinkSide::Effects)?),
        Action::Chain(args) => Output::Chain(chain::execute(load_model()?, &args)?),
        Action::Independent(args) => {
            Output::Independent(independent::execute(load_model()?, &args)?)
        }
        Action::Adjust(args) => Output::Adjust(adjust::execute(context, &load_model()?, &args)?),
        Action::Implied(args) => Output::Implied(implied::execute(context, &load_model()?, &args)?),
        Action::Response(args) => {
            Output::Response(Box::new(response::execute(context, name, args)?))
        }
        Action::Query(args) => Output::Query(query::execute(context, name, args)?),
        Action::Import(args) => Output::Import(import::execute(engine, name, &args)?),
        Action::Export(args) => Output::Export(export::execute(context, name, &args)?),
        Action::Link(args) => Output::Draft(link::set_link(engine, name, &args)?),
        Action::Unlink(args) => Output::Draft(link::remove_link(engine, name, &args)?),
        Action::Add(args) => Output::Draft(variable::add_variable(engine, name, &args)?),
        Action::Set(args) => Output::Draft(variable::set_variable(engine, name, &args)?),
        Action::Remove(args) => Output::Draft(variable::remove_variable(engine, name, &args)?),
        Action::Undo => Output::Draft(draft::undo_edit(engine, name)?),
        Action::Discard => Output::Draft(draft::discard_draft(engine, name)?),
        Action::Restore(args) => Output::Draft(draft::restore_version(engine, name, &args)?),
        Action::History => Output::History(history::execute(engine, name)?),
        Action::Diff(args) => Output::Diff(diff::execute(engine, name, &args)?),
        Action::Promote(args) => Output::Promote(promote::execute(context, name, &args)?),
        Action::Drop(args) => Output::Drop(drop::execute(engine, &args)?),
    })
}

pub fn render(output: &KgOutput) -> Vec<Block> {
    match output {
        KgOutput::Models(output) => models::render(output),
        KgOutput::Links(output) => links::render(output),
        KgOutput::Neighbours(output) => neighbours::render(output),
        KgOutput::Chain(output) => chain::render(output),
        KgOutput::Independent(output) => independent::render(output),
        KgOutput::Adjust(output) => adjust::render(output),
        KgOutput::Implied(output) => implied::render(output),
        KgOutput::Response(output) => response::render(output),
        KgOutput::Query(output) => query::render(output),
        KgOutput::Import(output) => import::render(output),
        KgOutput::Export(output) => export::render(output),
        KgOutput::Draft(output) => draft::render(output),
        KgOutput::History(output) => history::render(output),
        KgOutput::Diff(output) => diff::render(output),
        KgOutput::Promote(output) => promote::render(output),
        KgOutput::Drop(output) => drop::render(output),
    }
}

fn require_distinct_variables(
    model: &CausalModel,
    first: NodeId,
    second: NodeId,
) -> Result<(), Diagnostic> {
    if first == second {
        let name = &model.variables[first].name;
        return Err(
            Diagnostic::new(format!("both arguments resolve to the variable {name}"))
                .with_hint("Give two different variables."),
        );
    }
    Ok(())
}

fn collect_names(model: &CausalModel, ids: &[NodeId]) -> Vec<String> {
    ids.iter()
        .map(|&id| model.variables[id].name.clone())
        .collect()
}
