//! `model`: uses, retrains and manages the versions of the risk model.

pub mod approval;
pub mod export;
pub mod import;
pub mod list;
pub mod predict;
pub mod show;
pub mod summary;
pub mod tag;
pub mod untag;

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics},
    error::Error,
    read_options::ReadOptions,
};
use adam_model::world::World;
use adam_portfolio::Portfolio;
use adam_render::Block;
use adam_storage::workspace::Workspace;
use clap::{Args, Subcommand};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::{
    approval::{ModelApproveArgs, ModelRollbackArgs, StatusChange},
    export::{ModelExportArgs, ModelExportOutput},
    import::ModelImportArgs,
    list::ModelListOutput,
    predict::{PredictArgs, PredictOutput},
    show::{ModelShowArgs, ModelShowOutput},
    tag::TagArgs,
    untag::{UntagArgs, UntagOutput},
};
use crate::{
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    options::{DecisionArgs, PortfolioOptions},
    services::{
        lifecycle::queue::resume_queued_work,
        option_check::{TableInputs, reject_given_options},
        output_check::FileUsage,
        portfolio::load_validated_portfolio,
        risk_model::datasets::TaggingOutcome,
    },
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ModelArgs {
    #[command(subcommand)]
    pub action: Option<ModelAction>,
}

#[derive(Clone, Debug, PartialEq, Subcommand, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ModelAction {
    /// List the risk model's versions and its training datasets
    List,
    /// Show a version of the risk model, with its regimes, metrics and lineage
    Show(ModelShowArgs),
    /// Predict the next two weeks' tail loss, and recommend trades
    Predict(Box<PredictArgs>),
    /// Tag runs as training datasets, which starts retraining
    Tag(TagArgs),
    /// Exclude a run from later training
    Untag(UntagArgs),
    /// Make a version the current one
    Approve(ModelApproveArgs),
    /// Reject a version
    Reject(DecisionArgs),
    /// Roll back to a version that was current before
    Rollback(ModelRollbackArgs),
    /// Write a version of the risk model to a JSON file
    Export(ModelExportArgs),
    /// Submit an exported risk model for review
    Import(ModelImportArgs),
}

impl ModelAction {
    pub fn get_effect(&self) -> CommandEffect {
        match self {
            Self::List | Self::Show(_) => CommandEffect::Read,
            Self::Predict(_) => CommandEffect::Simulate,
            Self::Tag(_) | Self::Untag(_) | Self::Export(_) | Self::Import(_) => {
                CommandEffect::Change
            }
            Self::Approve(_) | Self::Reject(_) | Self::Rollback(_) => CommandEffect::Approve,
        }
    }
}

impl CommandArgs for ModelArgs {
    fn get_effect(&self) -> CommandEffect {
        self.action
            .as_ref()
            .map_or(CommandEffect::Read, ModelAction::get_effect)
    }

    fn validate_options(&self) -> Result<(), Diagnostic> {
        if let Some(ModelAction::Predict(predict)) = &self.action
            && predict.run.is_some()
            && predict.holdings.portfolio.is_none()
        {
            let pricing = &predict.holdings.pricing;
            reject_given_options(
                [
                    ("--value", pricing.value.is_some()),
                    ("--mapping", pricing.mapping.is_some()),
                ],
                "without --portfolio, the run's own portfolio is used as it was priced",
            )
        } else {
            Ok(())
        }
    }

    fn get_read_options(&self) -> Option<&ReadOptions> {
        if let Some(ModelAction::Predict(predict)) = &self.action {
            Some(&predict.read_options)
        } else {
            None
        }
    }

    fn list_table_inputs(&self, _workspace: &Workspace) -> TableInputs {
        if let Some(ModelAction::Predict(predict)) = &self.action {
            TableInputs::new(&predict.history).with_holdings(&predict.holdings)
        } else {
            TableInputs::default()
        }
    }

    fn get_file_usage(&self) -> FileUsage<'_> {
        let mut usage = FileUsage::default();
        if let Some(ModelAction::Export(args)) = &self.action {
            usage.add_outputs([&args.file]);
        }
        usage
    }
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum ModelOutput {
    List(ModelListOutput),
    Show(Box<ModelShowOutput>),
    Predict(PredictOutput),
    Tag(TaggingOutcome),
    Untag(UntagOutput),
    Status(StatusChange),
    Export(ModelExportOutput),
}

impl CommandOutput for ModelOutput {}

pub(crate) fn execute(context: &CommandContext, args: ModelArgs) -> Result<ModelOutput, Error> {
    use {ModelAction as Action, ModelOutput as Output};

    resume_queued_work(context)?;
    Ok(match args.action.unwrap_or(Action::List) {
        Action::List => Output::List(list::execute(context)?),
        Action::Show(args) => Output::Show(Box::new(show::execute(context, &args)?)),
        Action::Predict(args) => Output::Predict(predict::execute(context, &args)?),
        Action::Tag(args) => Output::Tag(tag::execute(context, &args)?),
        Action::Untag(args) => Output::Untag(untag::execute(context, &args)?),
        Action::Approve(args) => Output::Status(approval::approve_version(context, &args)?),
        Action::Reject(args) => Output::Status(approval::reject_version(context, &args)?),
        Action::Rollback(args) => Output::Status(approval::roll_back_version(context, &args)?),
        Action::Export(args) => Output::Export(export::execute(&context.engine, &args)?),
        Action::Import(args) => Output::Show(Box::new(import::execute(context, &args)?)),
    })
}

pub fn render(output: &ModelOutput) -> Vec<Block> {
    match output {
        ModelOutput::List(output) => list::render(output),
        ModelOutput::Show(output) => show::render(output),
        ModelOutput::Predict(output) => predict::render(output),
        ModelOutput::Tag(output) => tag::render(output),
        ModelOutput::Untag(output) => untag::render(output),
        ModelOutput::Status(output) => approval::render(output),
        ModelOutput::Export(output) => export::render(output),
    }
}

fn load_default_portfolio(context: &CommandContext, world: &World) -> Result<Portfolio, Error> {
    let priced = load_validated_portfolio(
        &context.to_quiet_context(),
        &PortfolioOptions::default(),
        &ReadOptions::default(),
        world,
        Diagnostics::default(),
    )?;
    Ok(priced.portfolio)
}
