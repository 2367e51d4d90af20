//! Risk model training, triggered by a tagged dataset. A version is stored in the commit that
//! dequeues the event.

use adam_core::{
    diagnostic::Diagnostic,
    error::Error,
    time::{Period, Step},
};
use adam_governance::{
    audit::{AuditActor, PendingAuditEntry},
    proposal::event,
};
use adam_model::world::World;
use adam_portfolio::{Exposure, Portfolio};
use adam_simulation::{
    regimes::{
        MarketFeature, RegimeModel,
        examples::{ExampleSplit, TrainingExample, select_weekly_steps},
        training::{ValidationMetrics, train_model},
    },
    wsm::Simulation,
};
use adam_storage::workspace::{BlobKind, Workspace};
use jiff::Timestamp;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    context::CommandContext,
    llm::LlmObserver,
    services::{
        inputs::compilation::{LoadedRun, build_baseline_scenario, compile_plan},
        lifecycle::queue::{EventDelivery, discard_delivery},
        risk_model::{
            datasets::{
                DatasetTaggedEvent, MIN_DATASET_PATHS, TaggedDataset, find_week_starts,
                load_tagged_datasets,
            },
            registry::{
                Benchmark, RiskModelVersion, compute_world_signature, list_risk_versions,
                load_risk_model, resolve_risk_version,
            },
        },
        transaction::run_transaction,
    },
    store_keys,
    views::proposal::ReviewPage,
};

const TRAINING_AGENT: &str = "ModelTrainingAgent";

/// Number of simulated event-free years. The datasets together contribute the same number of paths,
/// so that baseline and stress examples have equal weight.
const BASELINE_PATH_COUNT: usize = 1024;

#[derive(Serialize)]
struct ModelTrainedEvent {
    version: String,
}

/// The tagged datasets of one world.
#[derive(Default)]
struct LoadedDatasets {
    lineage: Vec<TaggedDataset>,
    /// The examples of each dataset in `lineage`.
    examples: Vec<ExampleSplit>,
    damaged_datasets: Vec<DamagedDataset>,
    /// The last loaded run among those whose tagging triggered training.
    trigger_run: Option<LoadedRun>,
}

struct DatasetExamples {
    run: LoadedRun,
    examples: ExampleSplit,
}

struct DamagedDataset {
    dataset: TaggedDataset,
    error: Error,
}

/// A trained version that has not been registered yet.
struct CandidateVersion {
    version: RiskModelVersion,
    pages: Vec<ReviewPage>,
}

/// Simulates training examples from event-free years, with a fixed seed.
pub(crate) fn simulate_baseline_examples(
    context: &CommandContext,
    world: &World,
) -> Result<ExampleSplit, Error> {
    let plan = compile_plan(
        world,
        &build_baseline_scenario(world, Period::from_days(365))?,
    )?;
    let steps: Vec<Step> = (0..=plan.get_calendar().get_last_step()).collect();
    let features = MarketFeature::list_features(world);
    let weeks = select_weekly_steps(plan.get_calendar(), &steps)?;
    // Runs use small seeds, so `u64::MAX` keeps these random numbers distinct from theirs.
    let blocks = Simulation::new(&plan, u64::MAX).map_blocks(
        0..BASELINE_PATH_COUNT as u64,
        plan.get_calendar().get_last_step(),
        context,
        |mut cursor| {
            let values = weeks
                .iter()
                .map(|&week| Ok(cursor.advance_to_step(steps[week])?.to_vec()))
                .collect::<Result<Vec<_>, _>>()?;
            let mut examples = ExampleSplit::default();
            let get_value =
                |week: usize, variable: usize, lane: usize| values[week][variable][lane];
            for lane in 0..cursor.path_count {
                examples.add_path(
                    lane as u64,
                    weeks.len(),
                    world,
                    &features,
                    |week, variable| get_value(week, variable, lane),
                );
            }
            Ok(examples)
        },
    )?;
    Ok(blocks.into_iter().collect())
}

/// Loads a run and the examples of its first `max_paths` paths. Fails if its files have changed
/// since validation.
fn load_dataset_examples(
    context: &CommandContext,
    tagged: &TaggedDataset,
    max_paths: usize,
) -> Result<DatasetExamples, Error> {
    let dataset = context.engine.lake.load_dataset(&tagged.run_id)?;
    if dataset.hash != tagged.hash {
        return Err(Diagnostic::new("its files have changed since it was tagged").into());
    }
    let run = LoadedRun::new(dataset.metadata.clone())?;
    let columns = dataset
        .into_columns(run.plan.get_variable_names())
        .map_err(Diagnostic::new)?;
    let weeks = find_week_starts(&run)?;
    let features = MarketFeature::list_features(&run.world);
    let mut examples = ExampleSplit::default();
    let report_count = run.plan.get_calendar().get_report_points().len();
    for path in 0..max_paths.min(tagged.paths) {
        examples.add_path(
            path as u64,
            weeks.len(),
            &run.world,
            &features,
            |week, variable| columns[variable][path * report_count + weeks[week]],
        );
    }
    context.check_cancelled()?;
    Ok(DatasetExamples { run, examples })
}

fn load_datasets(
    context: &CommandContext,
    tag_event: &DatasetTaggedEvent,
) -> Result<LoadedDatasets, Error> {
    let mut tagged = load_tagged_datasets(&context.engine.store)?;
    tagged.retain(|dataset| dataset.world == tag_event.world);
    context.report_status("Retraining the risk model".to_owned());
    let max_paths = (BASELINE_PATH_COUNT / tagged.len().max(1)).max(MIN_DATASET_PATHS);
    let results: Vec<_> = tagged
        .par_iter()
        .with_min_len(tagged.len().div_ceil(2).max(1))
        .map(|dataset| load_dataset_examples(context, dataset, max_paths))
        .collect();
    let mut loaded = LoadedDatasets::default();
    for (dataset, result) in tagged.into_iter().zip(results) {
        match result {
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            Err(error) => loaded
                .damaged_datasets
                .push(DamagedDataset { dataset, error }),
            Ok(DatasetExamples { run, examples }) => {
                if tag_event.runs.contains(&dataset.run_id) {
                    loaded.trigger_run = Some(run);
                }
                loaded.examples.push(examples);
                loaded.lineage.push(dataset);
            }
        }
    }
    Ok(loaded)
}

fn fit_risk_model(
    examples: &[TrainingExample],
    world: &World,
    portfolio: &Portfolio,
) -> Result<RegimeModel, Error> {
    let model = train_model(examples, world, &Exposure::new(portfolio, world));
    model.validate_for_world(world)?;
    Ok(model)
}

/// Stores `model`'s file and evaluates it on `held_out`. The version has no number until it is
/// registered.
pub(crate) fn build_risk_version(
    workspace: &Workspace,
    model: &RegimeModel,
    held_out: &[TrainingExample],
    world: &World,
    portfolio: &Portfolio,
    lineage: Vec<TaggedDataset>,
) -> Result<RiskModelVersion, Error> {
    let text = serde_json::to_string(model)
        .map_err(|cause| Error::from_cause("the model could not be serialized", cause))?;
    Ok(RiskModelVersion {
        number: 0,
        world: compute_world_signature(world),
        file: workspace.store_blob(BlobKind::Model, &text)?,
        created: Timestamp::now(),
        is_baseline: false,
        portfolio: portfolio.name.clone(),
        metrics: ValidationMetrics::from_examples(
            model,
            held_out,
            world,
            &Exposure::new(portfolio, world),
            portfolio.compute_capital(),
        ),
        lineage,
    })
}

/// Returns the world's first version, which is trained on first use and then becomes current.
pub(crate) fn ensure_baseline_version(
    context: &CommandContext,
    world: &World,
    portfolio: &Portfolio,
) -> Result<RiskModelVersion, Error> {
    let find_existing = || {
        Ok::<_, Error>(
            list_risk_versions(&context.engine.store)?
                .into_iter()
                .find(|version| {
                    version.is_baseline && version.world == compute_world_signature(world)
                }),
        )
    };
    if let Some(version) = find_existing()? {
        return Ok(version);
    }
    context.report_status("Training the baseline risk model".to_owned());
    let examples = simulate_baseline_examples(context, world)?;
    let model = fit_risk_model(&examples.training, world, portfolio)?;
    let mut version = build_risk_version(
        &context.engine.workspace,
        &model,
        &examples.held_out,
        world,
        portfolio,
        Vec::new(),
    )?;
    version.is_baseline = true;
    let pages = version.build_review_pages(&model, None, world, portfolio);
    run_transaction(context, |transaction| {
        // Another process may have registered a baseline during training.
        if let Some(existing) = find_existing()? {
            return Ok(existing);
        }
        transaction.register_risk_version(
            version.clone(),
            &pages,
            AuditActor::from_agent(TRAINING_AGENT),
        )
    })
}

pub(crate) fn handle_training_event(
    context: &CommandContext,
    delivery: &EventDelivery,
) -> Result<(), Error> {
    let Ok(tag_event) = DatasetTaggedEvent::deserialize(&delivery.event.data) else {
        return discard_delivery(context, delivery);
    };
    let LoadedDatasets {
        lineage,
        examples,
        damaged_datasets,
        trigger_run,
    } = load_datasets(context, &tag_event)?;
    // Training for an earlier event may already have included these runs.
    let is_new = list_risk_versions(&context.engine.store)?
        .iter()
        .all(|version| version.lineage != lineage);
    let trained = trigger_run
        .filter(|_| is_new)
        .map(|run| train_candidate_version(context, &run, examples, lineage))
        .transpose();
    if let Err(error @ (Error::Cancelled | Error::Failed(_))) = trained {
        return Err(error);
    }
    run_transaction(context, |transaction| {
        transaction.acknowledge_delivery(delivery);
        for DamagedDataset { dataset, error } in &damaged_datasets {
            transaction.remove_record(&store_keys::DATASETS.build_key(&dataset.run_id));
            transaction.append_audit_entry(PendingAuditEntry::new(
                AuditActor::from_agent(TRAINING_AGENT),
                "dataset.damaged",
                &dataset.run_id,
                error,
            ))?;
        }
        match &trained {
            Ok(None) => Ok(()),
            Ok(Some(CandidateVersion { version, pages })) => {
                let version = transaction.register_risk_version(
                    version.clone(),
                    pages,
                    tag_event.actor.clone(),
                )?;
                transaction.publish_event(
                    event::MODEL_TRAINED,
                    TRAINING_AGENT,
                    0,
                    json!(ModelTrainedEvent {
                        version: version.format_id()
                    }),
                )
            }
            Err(error) => transaction.append_audit_entry(PendingAuditEntry::new(
                AuditActor::from_agent(TRAINING_AGENT),
                "training.failed",
                &tag_event.runs[0],
                error,
            )),
        }
    })
}

/// Trains a version with the world and portfolio of `run`, the run that triggered training.
fn train_candidate_version(
    context: &CommandContext,
    run: &LoadedRun,
    mut examples: Vec<ExampleSplit>,
    lineage: Vec<TaggedDataset>,
) -> Result<CandidateVersion, Error> {
    let world = &run.world;
    let portfolio = &run.metadata.inputs.portfolio;
    ensure_baseline_version(context, world, portfolio)?;
    examples.push(simulate_baseline_examples(context, world)?);
    let examples: ExampleSplit = examples.into_iter().collect();
    let model = fit_risk_model(&examples.training, world, portfolio)?;
    let held_out = &examples.held_out;
    let version = build_risk_version(
        &context.engine.workspace,
        &model,
        held_out,
        world,
        portfolio,
        lineage,
    )?;
    let benchmark = evaluate_current_version(context, held_out, world, portfolio)?;
    let pages = version.build_review_pages(&model, Some(benchmark), world, portfolio);
    Ok(CandidateVersion { version, pages })
}

/// Evaluates the world's current version on `held_out`.
pub(crate) fn evaluate_current_version(
    context: &CommandContext,
    held_out: &[TrainingExample],
    world: &World,
    portfolio: &Portfolio,
) -> Result<Benchmark, Error> {
    let current = resolve_risk_version(context, None, world, portfolio)?;
    Ok(Benchmark {
        version_id: current.format_id(),
        metrics: ValidationMetrics::from_examples(
            &load_risk_model(&context.engine.workspace, &current)?,
            held_out,
            world,
            &Exposure::new(portfolio, world),
            portfolio.compute_capital(),
        ),
    })
}
