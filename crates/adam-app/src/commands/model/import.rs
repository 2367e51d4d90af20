//! `model import`: submits an exported risk model for review.

use adam_core::{diagnostic::SourceLocation, error::Error, limits};
use adam_render::Block;
use clap::{Args, ValueHint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    export::ExportedRiskModel,
    load_default_portfolio,
    show::{ModelShowOutput, load_version_details},
};
use crate::{
    context::CommandContext,
    options::InputFile,
    services::{
        inputs::load_world,
        json_file::read_json,
        risk_model::training::{
            build_risk_version, evaluate_current_version, simulate_baseline_examples,
        },
        transaction::{get_actor, run_transaction},
    },
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct ModelImportArgs {
    #[arg(value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub file: InputFile,
    /// The world's name or Turtle file
    #[arg(long, value_name = "WORLD", value_hint = ValueHint::FilePath)]
    pub world: Option<InputFile>,
}

/// The model's datasets may be absent from this workspace, so it is evaluated on baseline
/// (event-free) years.
pub(super) fn execute(
    context: &CommandContext,
    args: &ModelImportArgs,
) -> Result<ModelShowOutput, Error> {
    let engine = &context.engine;
    let file = &args.file;
    let location = SourceLocation::from_file(&file.0);
    let ExportedRiskModel { lineage, model } =
        ExportedRiskModel::deserialize(read_json(file, limits::MODEL_BYTES)?).map_err(|error| {
            location
                .build_diagnostic(format!("this is not a risk model: {error}"))
                .with_hint("`model export` writes one.")
        })?;
    let world = load_world(engine, args.world.as_ref())?.world;
    let portfolio = load_default_portfolio(context, &world)?;
    model
        .validate_for_world(&world)
        .map_err(|diagnostic| diagnostic.with_location(&location))?;
    let held_out = simulate_baseline_examples(context, &world)?.held_out;
    let version = build_risk_version(
        &engine.workspace,
        &model,
        &held_out,
        &world,
        &portfolio,
        lineage,
    )?;
    let benchmark = evaluate_current_version(context, &held_out, &world, &portfolio)?;
    let mut pages = version.build_review_pages(&model, Some(benchmark), &world, &portfolio);
    let provenance_warning = Block::new_warning(format!(
        "It was imported from {file}. Its lineage is as that file says, and it was measured with \
         no events."
    ));
    pages[0].blocks.insert(0, provenance_warning);
    let version = run_transaction(context, |transaction| {
        transaction.register_risk_version(version.clone(), &pages, get_actor(engine))
    })?;
    load_version_details(&engine.store, version)
}
