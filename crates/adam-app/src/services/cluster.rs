//! `--on slurm`: submits a job array of shards and a dependent merge job, and polls until they
//! finish.
//!
//! The files in the run's directory record what is finished, and the queue shows what is in
//! progress. The same command therefore resumes a run that an earlier process started, whether or
//! not its jobs are still running.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use adam_core::{
    diagnostic::Diagnostic,
    digest::{abbreviate_hash, compute_sha256},
    error::Error,
};
use adam_render::{
    Block,
    format::{format_count, format_list},
};
use adam_simulation::wsm::{PathAccumulator, Shard};
use adam_storage::cluster::{QueueStatus, ShardFile, ShardLabel, SlurmClient};

use crate::{
    context::CommandContext,
    llm::LlmObserver,
    options::ComputeOptions,
    services::{checkpoint::CheckpointDirectory, experiment::Experiment},
};

/// The number of values that one core simulates in about a minute.
const VALUES_PER_SHARD: u64 = 40_000_000_000;

/// Maximum consecutive submissions that finish no shard.
const MAX_ATTEMPTS: u32 = 3;

/// How long the Slurm controller may be unreachable before the run fails.
const CONTROLLER_TIMEOUT: Duration = Duration::from_secs(300);

/// Target upper bound on the paths of a shard; a heuristic that limits each shard's size.
const PATHS_PER_SHARD: u64 = 50_000_000;

/// Fewest shards by default; a heuristic that gives small runs some parallelism.
const MIN_DEFAULT_SHARDS: u64 = 4;

/// Most shards by default, so that they fit one array under Slurm's default `MaxArraySize` of 1001.
const MAX_DEFAULT_SHARDS: u64 = 1000;

/// Longest interval between queue queries; a heuristic trading latency against controller load.
const MAX_QUERY_INTERVAL: Duration = Duration::from_secs(30);

const BUNDLE_FILE: &str = "bundle.json";

const SHARD_DIRECTORY: &str = "shards";

const MERGED_FILE: &str = "whole.shard";

impl Experiment {
    /// Fails if the run exceeds the size limit for a local or cluster simulation, as `compute`
    /// selects.
    pub fn validate_size(&self, compute: &ComputeOptions) -> Result<(), Diagnostic> {
        match compute.on {
            Some(_) => self
                .plan
                .validate_sharding(self.bundle.path_count, self.choose_shard_count(compute)),
            None => self.plan.validate_path_count(self.bundle.path_count),
        }
    }

    /// Returns `--shards`, or else a count that fits one job array of the default maximum size.
    fn choose_shard_count(&self, compute: &ComputeOptions) -> u64 {
        let needed = self.plan.count_simulated_values(self.bundle.path_count) / VALUES_PER_SHARD;
        compute.shards.unwrap_or(
            needed
                .max(self.bundle.path_count / PATHS_PER_SHARD)
                .clamp(MIN_DEFAULT_SHARDS, MAX_DEFAULT_SHARDS),
        )
    }
}

/// The output of a simulation on a cluster.
pub(crate) struct ClusterRun {
    pub accumulator: PathAccumulator,
    pub checkpoint: CheckpointDirectory,
}

/// Simulates the paths on a cluster if `compute.on` is set. Returns the merged accumulator, and
/// the checkpoint directory to delete once the run is stored.
pub(crate) fn simulate_on_cluster(
    context: &CommandContext,
    experiment: &Experiment,
    compute: &ComputeOptions,
) -> Result<Option<ClusterRun>, Error> {
    if compute.on.is_none() {
        return Ok(None);
    }
    let label = ShardLabel::new(
        &experiment.bundle,
        Shard {
            number: 1,
            count: experiment.choose_shard_count(compute),
        },
    );
    let key = format!("{}-{}", &label.fingerprint[..16], label.shard.count);
    let checkpoint = CheckpointDirectory::open_locked(
        &context.engine.workspace.get_root().join("cluster"),
        &key,
    )?;
    let directory = checkpoint.path.as_path();
    experiment.bundle.write_file(&directory.join(BUNDLE_FILE))?;
    let name = format!(
        "adam-{}",
        abbreviate_hash(&compute_sha256(directory.as_os_str().as_encoded_bytes()))
    );
    let slurm_run = SlurmRun {
        context,
        slurm: SlurmClient::new(name, directory, &compute.sbatch)?,
        label,
        threads: compute.threads,
    };
    // Fails immediately if Slurm is not available.
    let queue = slurm_run.slurm.query_queue()?;
    let accumulator = slurm_run
        .collect_shards(queue)
        .inspect_err(|_| slurm_run.cancel_jobs())?;
    Ok(Some(ClusterRun {
        accumulator,
        checkpoint,
    }))
}

struct SlurmRun<'a> {
    context: &'a CommandContext,
    slurm: SlurmClient<'a>,
    /// The label of the first shard.
    label: ShardLabel,
    threads: Option<u64>,
}

impl SlurmRun<'_> {
    fn collect_shards(&self, mut queue: QueueStatus) -> Result<PathAccumulator, Error> {
        if !queue.is_empty() {
            self.context.emit_notice(Block::new_dim_text(format!(
                "This run is in the queue already, as {}.",
                self.slurm.job_name
            )));
        }
        let mut min_missing_count = usize::MAX;
        let mut attempts = 0;
        loop {
            self.wait_for_merge(queue)?;
            let merged_path = self.slurm.directory.join(MERGED_FILE);
            if let Ok(merged) = ShardFile::from_file(&merged_path) {
                return Ok(merged.accumulator);
            }
            // A corrupt merged file would end the next `wait_for_merge` immediately.
            fs::remove_file(merged_path).ok();
            let missing = self.find_missing_shards();
            attempts = if missing.len() < min_missing_count {
                1
            } else {
                attempts + 1
            };
            min_missing_count = min_missing_count.min(missing.len());
            if attempts > MAX_ATTEMPTS {
                return Err(self.build_failure_error(&missing));
            }
            self.submit_shards(&missing)?;
            queue = QueueStatus {
                pending_count: missing.len() + 1,
                ..QueueStatus::default()
            };
        }
    }

    fn get_shard_path(&self, shard: Shard) -> PathBuf {
        self.slurm.directory.join(SHARD_DIRECTORY).join(
            ShardLabel {
                shard,
                ..self.label.clone()
            }
            .format_file_name(),
        )
    }

    /// Returns the numbers of the shards whose files are absent or corrupt.
    fn find_missing_shards(&self) -> Vec<u64> {
        let missing = Shard::iter_shards(self.label.shard.count)
            .filter(|&shard| ShardFile::from_file(&self.get_shard_path(shard)).is_err());
        missing.map(|shard| shard.number).collect()
    }

    fn submit_shards(&self, missing: &[u64]) -> Result<(), Error> {
        let program = self.context.engine.program.to_string_lossy();
        let program = shlex::try_quote(&program)
            .map_err(|cause| Error::from_cause("Adam's own path cannot be quoted", cause))?;
        let count = self.label.shard.count;
        // SLURM_CPUS_PER_TASK is set only by its own option, and not by --exclusive.
        let threads = self
            .threads
            .map_or("${SLURM_CPUS_ON_NODE:-1}".to_owned(), |threads| {
                threads.to_string()
            });
        let shard_command = format!(
            "{program} run {BUNDLE_FILE} --shard $task/{count} --threads {threads} --out {SHARD_DIRECTORY}/"
        );
        let arrays = self.slurm.submit_tasks(missing, &shard_command)?;
        let merge = self.slurm.submit_merge(
            &arrays,
            &format!("{program} merge {SHARD_DIRECTORY} --out {MERGED_FILE}"),
        )?;
        let shards = match missing.len() as u64 {
            missing_count if missing_count == count => format_count(count, "shard"),
            _ => format!(
                "what is missing of {} ({})",
                format_count(count, "shard"),
                format_list(missing.iter().map(u64::to_string), 8)
            ),
        };
        self.context
            .emit_notice(Block::new_dim_text(match &arrays[..] {
                [] => format!("Every shard is done. Submitted the merge as job {merge}."),
                [job_id] => {
                    format!("Submitted {shards} as job {job_id}, and the merge as job {merge}.")
                }
                job_ids => format!(
                    "Submitted {shards} as jobs {}, and the merge as job {merge}.",
                    format_list(job_ids, 4)
                ),
            }));
        Ok(())
    }

    /// Blocks until the merged file exists or the queue is empty. The interval between controller
    /// queries grows with the elapsed time.
    fn wait_for_merge(&self, mut queue: QueueStatus) -> Result<(), Error> {
        const POLL_INTERVAL: Duration = Duration::from_millis(50);
        let start_time = Instant::now();
        let mut last_query = start_time;
        let mut last_response = start_time;
        let mut last_listing = None::<Instant>;
        while !queue.is_empty() {
            self.context.check_cancelled()?;
            let query_interval =
                (start_time.elapsed() / 10).clamp(10 * POLL_INTERVAL, MAX_QUERY_INTERVAL);
            if last_query.elapsed() > query_interval {
                last_query = Instant::now();
                match self.slurm.query_queue() {
                    Ok(current_queue) => (queue, last_response) = (current_queue, last_query),
                    Err(error) if last_response.elapsed() > CONTROLLER_TIMEOUT => {
                        return Err(error);
                    }
                    Err(_) => {}
                }
            }
            if last_listing.is_none_or(|last_listing| last_listing.elapsed() > query_interval / 5) {
                last_listing = Some(Instant::now());
                if list_file_names(self.slurm.directory).contains(Path::new(MERGED_FILE)) {
                    break;
                }
                self.context.report_status(self.format_status(&queue));
            }
            thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }

    fn format_status(&self, queue: &QueueStatus) -> String {
        let files = list_file_names(&self.slurm.directory.join(SHARD_DIRECTORY));
        let finished_shards = files.iter().filter(|name| {
            name.extension()
                .is_some_and(|extension| extension == ShardFile::EXTENSION)
        });
        let reason = queue
            .pending_reason
            .as_ref()
            .map_or(String::new(), |reason| format!(" ({reason})"));
        format!(
            "Slurm: {} of {} done, {} running, {} waiting{reason}",
            finished_shards.count(),
            format_count(self.label.shard.count, "shard"),
            queue.running_count,
            queue.pending_count
        )
    }

    fn build_failure_error(&self, missing: &[u64]) -> Error {
        let first_missing = missing.first().copied();
        let failed_job = first_missing.map_or("the merge".to_owned(), |number| {
            format!("shard {number}/{}", self.label.shard.count)
        });
        let log = self.slurm.get_log_path(first_missing);
        let diagnostic =
            Diagnostic::new(format!("{failed_job} failed {MAX_ATTEMPTS} times on Slurm"));
        Error::Failed(
            match fs::read_to_string(&log)
                .as_deref()
                .map(|text| text.lines().last())
            {
                Ok(Some(line)) => diagnostic.with_hint(format!("{} ends: {line}", log.display())),
                _ => diagnostic.with_hint(format!(
                    "It left no log. Every node must see the workspace, and {}.",
                    self.context.engine.program.display()
                )),
            },
        )
    }

    fn cancel_jobs(&self) {
        self.context.emit_notice(match self.slurm.cancel_jobs() {
            Ok(()) => Block::new_dim_text(
                "No job of this run is left on Slurm. The same command resumes it, and keeps the \
                 shards that are done.",
            ),
            Err(error) => Block::new_warning(format!(
                "{error} `scancel --name {}` stops the jobs, and the same command resumes the \
                 run.",
                self.slurm.job_name
            )),
        });
    }
}

/// Lists the file names in `directory`. A listing refreshes a network file system's cache, which a
/// lookup of one file may not.
fn list_file_names(directory: &Path) -> HashSet<PathBuf> {
    fs::read_dir(directory)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name().into())
        .collect()
}
