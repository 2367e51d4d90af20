//! The registry of the risk model's versions. Each world has its own baseline and its own current
//! version.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    digest::{abbreviate_hash, compute_sha256},
    error::{Error, RefusalKind},
};
use adam_governance::audit::{AuditActor, PendingAuditEntry};
use adam_model::world::World;
use adam_portfolio::{Exposure, Portfolio};
use adam_render::{
    Block, Table,
    format::{format_count, format_list, format_thousands},
};
use adam_simulation::regimes::{RegimeModel, training::ValidationMetrics};
use adam_storage::{
    store::Store,
    workspace::{BlobKind, Workspace},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    context::CommandContext,
    options::AmountOrFraction,
    services::{
        approvals::{ApprovalRequest, find_approval_request},
        risk_model::{datasets::TaggedDataset, training::ensure_baseline_version},
        transaction::Transaction,
    },
    store_keys,
    views::{
        proposal::ReviewPage,
        regimes::{MetricsRow, render_metrics, render_regimes},
    },
};

/// Maximum number of training scenarios that the metrics page names; a heuristic.
const MAX_DISPLAYED_SCENARIOS: usize = 4;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RiskModelVersion {
    pub number: u64,
    pub world: String,
    /// Hash of the model file in the workspace's blob store.
    pub file: String,
    pub created: Timestamp,
    pub is_baseline: bool,
    /// The portfolio that was used to select the regimes and compute the metrics.
    pub portfolio: String,
    pub metrics: ValidationMetrics,
    pub lineage: Vec<TaggedDataset>,
}

/// The current version's metrics on a new version's held-out examples.
pub struct Benchmark {
    pub version_id: String,
    pub metrics: ValidationMetrics,
}

/// Hashes the world's variable names. Worlds with the same variables share their risk models, so
/// recalibrating a world keeps them.
pub(crate) fn compute_world_signature(world: &World) -> String {
    abbreviate_hash(&compute_sha256(
        world
            .variables
            .iter()
            .map(|variable| variable.name.clone() + "\n")
            .collect::<String>(),
    ))
    .to_owned()
}

/// Returns the row label of the version that was current when another was registered.
pub(crate) fn format_benchmark_label(id: &str) -> String {
    format!("Benchmark ({id})")
}

impl RiskModelVersion {
    pub fn format_id(&self) -> String {
        format!("v{}", self.number)
    }

    /// Builds the pages shown to a reviewer.
    pub fn build_review_pages(
        &self,
        model: &RegimeModel,
        benchmark: Option<Benchmark>,
        world: &World,
        portfolio: &Portfolio,
    ) -> Vec<ReviewPage> {
        let exposure = Exposure::new(portfolio, world);
        let regime_blocks = render_regimes(model, world, &exposure, portfolio.get_net_value());
        let mut pages = vec![
            ReviewPage::new("Metrics", self.render_metrics_page(benchmark)),
            ReviewPage::new("Regimes", regime_blocks),
        ];
        if !self.lineage.is_empty() {
            pages.push(ReviewPage::new("Lineage", vec![self.render_lineage()]));
        }
        pages
    }

    fn render_metrics_page(&self, benchmark: Option<Benchmark>) -> Vec<Block> {
        let training_data = if self.lineage.is_empty() {
            "It was trained on years with no events.".to_owned()
        } else {
            let scenarios = self.lineage.iter().map(|dataset| &dataset.scenario);
            let scenarios = format_list(scenarios, MAX_DISPLAYED_SCENARIOS);
            format!("It was trained on years with no events, and on {scenarios}.")
        };
        let mut rows = vec![MetricsRow {
            label: "This version".to_owned(),
            metrics: self.metrics,
        }];
        rows.extend(benchmark.map(|benchmark| MetricsRow {
            label: format_benchmark_label(&benchmark.version_id),
            metrics: benchmark.metrics,
        }));
        let mut blocks = vec![Block::new_text(training_data)];
        blocks.extend(render_metrics(rows, &self.portfolio));
        blocks
    }

    fn render_lineage(&self) -> Block {
        let rows = self.lineage.iter().map(|dataset| {
            [
                dataset.run_id.to_string(),
                dataset.scenario.clone(),
                abbreviate_hash(&dataset.hash).to_owned(),
                format_thousands(dataset.paths as u64),
            ]
        });
        Block::Table(
            Table::new(["Run", "Scenario", "Hash"])
                .with_numeric_columns(["Paths"])
                .with_rows(rows),
        )
    }
}

/// Returns the review pages of a baseline. Other versions' pages are in their approval request.
pub(crate) fn load_baseline_pages(
    store: &Store,
    version: &RiskModelVersion,
) -> Result<Vec<ReviewPage>, Error> {
    Ok(store
        .get(&store_keys::BASELINE_PAGES.build_numbered_key(version.number))?
        .unwrap_or_default())
}

pub(crate) fn list_risk_versions(store: &Store) -> Result<Vec<RiskModelVersion>, Error> {
    store.scan_records(store_keys::RISK_MODEL_VERSIONS.scan_all())
}

pub(crate) fn find_risk_version(store: &Store, name: &str) -> Result<RiskModelVersion, Error> {
    let stored = name
        .trim_start_matches(['v', 'V'])
        .parse()
        .ok()
        .map(|number| store.get(&store_keys::RISK_MODEL_VERSIONS.build_numbered_key(number)))
        .transpose()?
        .flatten();
    stored.ok_or_else(|| {
        Error::Refused(
            RefusalKind::NotFound,
            Diagnostic::new(format!(
                "the risk model has no version {}",
                quote_text(name)
            ))
            .with_hint("`model list` shows them."),
        )
    })
}

pub(crate) fn load_risk_model(
    workspace: &Workspace,
    version: &RiskModelVersion,
) -> Result<RegimeModel, Error> {
    serde_json::from_str(&workspace.load_blob(BlobKind::Model, &version.file)?).map_err(|cause| {
        Error::from_cause(
            format!("the model file of {} is damaged", version.format_id()),
            cause,
        )
    })
}

pub(crate) fn load_promotion_history(store: &Store, world: &str) -> Result<Vec<u64>, Error> {
    Ok(store
        .get(&store_keys::PROMOTION_HISTORIES.build_key(world))?
        .unwrap_or_default())
}

pub(crate) fn get_risk_version_status(
    store: &Store,
    version: &RiskModelVersion,
) -> Result<&'static str, Error> {
    Ok(
        match load_promotion_history(store, &version.world)?.last() == Some(&version.number) {
            true => "current",
            false => find_approval_request(store, &version.format_id())?
                .map_or("baseline", |approval| approval.get_status()),
        },
    )
}

impl Transaction<'_> {
    /// Assigns `version` its number and stores it. A baseline becomes current; any other version is
    /// submitted for review.
    pub(crate) fn register_risk_version(
        &mut self,
        mut version: RiskModelVersion,
        pages: &[ReviewPage],
        actor: AuditActor,
    ) -> Result<RiskModelVersion, Error> {
        version.number = list_risk_versions(&self.context.engine.store)?.len() as u64 + 1;
        let id = version.format_id();
        self.put_record(
            &store_keys::RISK_MODEL_VERSIONS.build_numbered_key(version.number),
            &version,
        )?;
        self.append_audit_entry(PendingAuditEntry::new(
            actor.clone(),
            "model.registered",
            &id,
            format!(
                "{}, hash {}",
                format_count(version.lineage.len() as u64, "dataset"),
                version.file
            ),
        ))?;
        if version.is_baseline {
            self.put_record(
                &store_keys::PROMOTION_HISTORIES.build_key(&version.world),
                &vec![version.number],
            )?;
            self.put_record(
                &store_keys::BASELINE_PAGES.build_numbered_key(version.number),
                &pages.to_vec(),
            )?;
        } else {
            let question = format!("making {id} the current risk model");
            self.submit_approval_request(&ApprovalRequest {
                command: "model".to_owned(),
                title: format!("Risk model {id}"),
                id,
                question,
                submitter: actor,
                pages: pages.to_vec(),
                subject_hash: version.file.clone(),
                decision: None,
            })?;
        }
        Ok(version)
    }
}

/// Returns the version `name`, or the world's current version if `name` is `None`.
pub(crate) fn resolve_risk_version(
    context: &CommandContext,
    name: Option<&str>,
    world: &World,
    portfolio: &Portfolio,
) -> Result<RiskModelVersion, Error> {
    let baseline = ensure_baseline_version(context, world, portfolio)?;
    let current = load_promotion_history(&context.engine.store, &baseline.world)?
        .pop()
        .unwrap_or(baseline.number)
        .to_string();
    find_risk_version(&context.engine.store, name.unwrap_or(&current))
}

/// Returns the expected shortfall budget. The default is the baseline model's mean predicted
/// shortfall.
pub(crate) fn resolve_risk_budget(
    context: &CommandContext,
    requested: Option<AmountOrFraction>,
    world: &World,
    portfolio: &Portfolio,
    exposure: &Exposure,
) -> Result<f64, Error> {
    match requested {
        Some(amount) => Ok(amount.to_amount(portfolio.get_net_value(), "--budget")?),
        None => Ok(load_risk_model(
            &context.engine.workspace,
            &ensure_baseline_version(context, world, portfolio)?,
        )?
        .compute_mean_shortfall(world, exposure)),
    }
}
