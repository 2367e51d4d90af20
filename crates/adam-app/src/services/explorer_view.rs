//! The data of the graph explorer: a model and, optionally, how far a run moved its variables.

use std::path::Path;

use adam_core::error::Error;
use adam_model::causal::{CausalModel, ModelDocument, NodeId};
use adam_render::format::format_market_move;
use adam_simulation::results::RunResult;
use adam_storage::{
    lake::RunMetadata,
    workspace::{ResourceKind, SourceText, Workspace},
};

use crate::{
    context::CommandContext,
    engine::Engine,
    options::InputFile,
    services::{
        causal_models::load_causal_model,
        model_versions::{parse_source_version, resolve_model_name},
        run_index::find_run,
        traces::load_all_traces,
    },
};

pub struct ExplorerView {
    /// The model's name in commands.
    pub name: String,
    /// The model's display name.
    pub title: String,
    pub model: CausalModel,
    pub run: Option<String>,
    /// For each variable, its move relative to the baseline at the run's peak loss.
    pub moves: Vec<Option<String>>,
    /// The causal paths that transmitted the run's loss, each as a list of variables.
    pub causal_paths: Vec<Vec<NodeId>>,
    pub models: Vec<String>,
}

impl ExplorerView {
    fn new(workspace: &Workspace, name: String, title: String, model: CausalModel) -> Self {
        Self {
            name,
            title,
            run: None,
            moves: vec![None; model.variables.len()],
            causal_paths: Vec::new(),
            models: workspace.list_resource_names(ResourceKind::Worlds),
            model,
        }
    }
}

/// Loads the view of `model`. If only `run` is given, uses that run's world.
pub fn load_explorer_view(
    engine: &Engine,
    model: Option<&InputFile>,
    run: Option<&str>,
) -> Result<ExplorerView, Error> {
    let Some(run) = run else {
        return load_model_view(engine, model);
    };
    let metadata = engine.lake.read_metadata(&find_run(&engine.store, run)?)?;
    let view = match model {
        Some(_) => load_model_view(engine, model)?,
        None => build_run_world_view(&engine.workspace, &metadata.inputs.world)?,
    };
    Ok(ExplorerView {
        run: Some(metadata.run_id.to_string()),
        moves: format_peak_moves(engine, &view.model, &metadata)?,
        causal_paths: resolve_causal_paths(&view.model, &metadata.result),
        ..view
    })
}

fn load_model_view(engine: &Engine, model: Option<&InputFile>) -> Result<ExplorerView, Error> {
    let name = resolve_model_name(&engine.workspace, model)?;
    let loaded = load_causal_model(engine, model)?;
    let title = match parse_source_version(&loaded.source) {
        Some(version) if !name.contains('@') => format!("{name}, draft {version}"),
        _ => name.clone(),
    };
    Ok(ExplorerView::new(
        &engine.workspace,
        name,
        title,
        loaded.model,
    ))
}

/// Builds the view of a run's stored world, named as in the workspace if it came from there.
fn build_run_world_view(workspace: &Workspace, source: &SourceText) -> Result<ExplorerView, Error> {
    let source_name = source
        .name
        .rsplit_once('@')
        .map_or(&*source.name, |(name, _)| name);
    let is_in_workspace = !source_name.contains('/')
        || source_name.starts_with(&*workspace.get_root().to_string_lossy());
    let name = Path::new(source_name)
        .file_stem()
        .filter(|_| is_in_workspace)
        .and_then(|stem| {
            workspace.find_canonical_name(ResourceKind::Worlds, &stem.to_string_lossy())
        })
        .unwrap_or_else(|| source_name.to_owned());
    let title = format!("{name} as the run had it");
    let model = ModelDocument::parse(&source.name, &source.text)?.build_model()?;
    Ok(ExplorerView::new(workspace, name, title, model))
}

fn format_peak_moves(
    engine: &Engine,
    model: &CausalModel,
    metadata: &RunMetadata,
) -> Result<Vec<Option<String>>, Error> {
    let result = &metadata.result;
    let traces = load_all_traces(&CommandContext::new_detached(engine.clone()), metadata)?;
    let peak_index = traces
        .dates
        .partition_point(|&date| date < result.portfolio.peak_date.0)
        .min(traces.dates.len() - 1);
    let mut moves = vec![None; model.variables.len()];
    for ((name, variable), trace) in result.variables.iter().zip(traces.variables.values()) {
        if let Some(id) = model.find_by_exact_name(name) {
            moves[id] = Some(format_market_move(
                trace.baseline[peak_index],
                trace.bands[peak_index].mean,
                variable.is_rate,
                variable.is_price,
            ));
        }
    }
    Ok(moves)
}

/// Returns the run's causal paths as variables of `model`, ordered from cause to effect.
fn resolve_causal_paths(model: &CausalModel, result: &RunResult) -> Vec<Vec<NodeId>> {
    let mut paths = Vec::new();
    for path in &result.causal_paths {
        let mut variable_ids: Vec<NodeId> = path
            .variables
            .iter()
            .filter_map(|name| model.find_by_exact_name(name))
            .collect();
        if path.inferred {
            variable_ids.reverse();
        }
        paths.push(variable_ids);
    }
    paths
}
