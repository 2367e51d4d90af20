//! Slurm, through `sbatch`, `squeue` and `scancel`.
//!
//! All jobs of one run share a job name, so they can be found without storing their IDs.
//! `squeue` also fails for an ID that has left the queue, but not for a name.

use std::{
    env,
    ffi::OsString,
    io::{self, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use adam_core::{diagnostic::Diagnostic, error::Error};

/// The default of `MaxArraySize`.
const DEFAULT_MAX_ARRAY_SIZE: u64 = 1001;
const MERGE_LOG: &str = "merge.log";
/// The states that a job never leaves. A job that will be requeued is in none of them.
const TERMINAL_STATES: [&str; 10] = [
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "REVOKED",
    "TIMEOUT",
];
const ACTIVE_STATES: [&str; 6] = [
    "COMPLETING",
    "CONFIGURING",
    "RESIZING",
    "RUNNING",
    "SIGNALING",
    "STAGE_OUT",
];

pub struct SlurmClient<'a> {
    pub job_name: String,
    /// The working and log directory of the jobs. It must be on a shared file system.
    pub directory: &'a Path,
    /// The user's `sbatch` options.
    options: &'a [String],
    /// The target cluster, unless it is the default.
    cluster: Option<String>,
    /// The exclusive upper bound on an array index.
    max_array_size: u64,
}

/// Counts of unfinished jobs. Each task of an array counts as one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct QueueStatus {
    pub running_count: usize,
    pub pending_count: usize,
    /// Slurm's reason for the first pending job that has one.
    pub pending_reason: Option<String>,
}

impl QueueStatus {
    /// Parses `STATE REASON` lines. With `--clusters`, the first line names the cluster.
    fn parse(listing: &str) -> Self {
        let mut queue = Self::default();
        for (state, reason) in listing.lines().filter_map(|line| line.split_once(' ')) {
            if ACTIVE_STATES.contains(&state) {
                queue.running_count += 1;
            } else if !TERMINAL_STATES.contains(&state) && state != "CLUSTER:" {
                queue.pending_count += 1;
                if !["None", "Dependency"].contains(&reason) {
                    queue
                        .pending_reason
                        .get_or_insert_with(|| reason.to_owned());
                }
            }
        }
        queue
    }

    pub fn is_empty(&self) -> bool {
        self.running_count + self.pending_count == 0
    }
}

impl<'a> SlurmClient<'a> {
    pub fn new(
        job_name: String,
        directory: &'a Path,
        options: &'a [String],
    ) -> Result<Self, Diagnostic> {
        let mut slurm = Self {
            job_name,
            directory,
            options,
            cluster: resolve_cluster(options)?,
            max_array_size: DEFAULT_MAX_ARRAY_SIZE,
        };
        let mut scontrol = slurm.build_command("scontrol");
        scontrol.args(["show", "config"]);
        // Some sites do not expose their configuration.
        let configured_size = run_command(scontrol, "")
            .ok()
            .as_deref()
            .and_then(parse_max_array_size);
        slurm.max_array_size = configured_size.unwrap_or(DEFAULT_MAX_ARRAY_SIZE);
        Ok(slurm)
    }

    /// Submits `command_line` for each of the ascending `tasks`, with its number in `$task`. Returns
    /// the job IDs of the arrays, which are split to respect `max_array_size`.
    pub fn submit_tasks(&self, tasks: &[u64], command_line: &str) -> Result<Vec<String>, Error> {
        let submit_array = |tasks: &[u64]| {
            let base = self.get_array_base(tasks[0]);
            let ranges: Vec<String> = tasks
                .chunk_by(|a, b| a + 1 == *b)
                .map(|run| format!("{}-{}", run[0] - base, run[run.len() - 1] - base))
                .collect();
            self.submit_job(
                Some(format!("--array={}", ranges.join(","))),
                &format_log_name(base, "%a"),
                &format!("task=$(({base} + SLURM_ARRAY_TASK_ID))\nexec {command_line}"),
            )
        };
        let arrays = tasks.chunk_by(|&a, &b| self.get_array_base(a) == self.get_array_base(b));
        arrays.map(submit_array).collect()
    }

    /// Submits `command_line` to run after `dependencies` end. It runs even if they fail, since an
    /// `afterok` dependency would leave it pending indefinitely.
    pub fn submit_merge(
        &self,
        dependencies: &[String],
        command_line: &str,
    ) -> Result<String, Error> {
        let dependency_option = (!dependencies.is_empty())
            .then(|| format!("--dependency=afterany:{}", dependencies.join(":")));
        self.submit_job(
            dependency_option,
            MERGE_LOG,
            &format!("exec {command_line}"),
        )
    }

    /// Returns the log of `task`, or of the merge job if `task` is `None`.
    pub fn get_log_path(&self, task: Option<u64>) -> PathBuf {
        self.directory
            .join(task.map_or(MERGE_LOG.to_owned(), |task| {
                format_log_name(self.get_array_base(task), task - self.get_array_base(task))
            }))
    }

    /// Returns the task with index 0 in the array that contains `task`.
    fn get_array_base(&self, task: u64) -> u64 {
        task - task % self.max_array_size
    }

    fn submit_job(&self, option: Option<String>, log: &str, script: &str) -> Result<String, Error> {
        let mut sbatch = Command::new("sbatch");
        // These would make `sbatch` block, make the merge job an array, and separate standard
        // error from the log.
        for default in ["SBATCH_WAIT", "SBATCH_ARRAY_INX", "SBATCH_ERROR"] {
            sbatch.env_remove(default);
        }
        // Slurm exports the entire environment to a job, which needs no credentials.
        for key in iter_variable_names("ADAM_").filter(|key| key != "ADAM_HOME") {
            sbatch.env_remove(key);
        }
        sbatch
            .env_remove("PGPASSWORD")
            .args(self.options)
            .args(["--parsable", "--job-name", &self.job_name, "--chdir"])
            .arg(self.directory)
            .arg(format!(
                "--output={}/{log}",
                escape_log_directory(self.directory)
            ))
            .args(option);
        let reply = run_command(sbatch, &format!("#!/bin/sh\n{script}\n"))?;
        // A site's plug-in may print first, and `;CLUSTER` may follow.
        let id = reply
            .lines()
            .last()
            .and_then(|line| line.split(';').next())
            .filter(|id| id.parse::<u64>().is_ok());
        id.map(str::to_owned).ok_or_else(|| {
            let diagnostic =
                Diagnostic::new(format!("sbatch returned no job ID: {}", reply.trim()));
            Error::Failed(diagnostic.with_hint("Pass it neither --quiet nor --test-only."))
        })
    }

    pub fn query_queue(&self) -> Result<QueueStatus, Error> {
        let mut squeue = self.build_job_command("squeue");
        // By default only pending, running and completing jobs are sure to be listed.
        squeue.args([
            "--all",
            "--states=all",
            "--array",
            "--noheader",
            "--format=%T %r",
        ]);
        run_command(squeue, "").map(|listing| QueueStatus::parse(&listing))
    }

    pub fn cancel_jobs(&self) -> Result<(), Error> {
        run_command(self.build_job_command("scancel"), "").map(drop)
    }

    fn build_job_command(&self, program: &str) -> Command {
        let user = rustix::process::getuid().as_raw().to_string();
        let mut command = self.build_command(program);
        command.args(["--name", &self.job_name, "--user", &user]);
        command
    }

    /// Builds a command without the user's environment defaults for `program`, which could filter
    /// jobs or prompt for confirmation.
    fn build_command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        for key in iter_variable_names(&format!("{}_", program.to_uppercase())) {
            command.env_remove(key);
        }
        command.args(self.cluster.iter().map(|name| format!("--clusters={name}")));
        command
    }
}

/// Iterates over the names of the environment variables that begin with `prefix`.
fn iter_variable_names(prefix: &str) -> impl Iterator<Item = OsString> {
    env::vars_os()
        .map(|(key, _)| key)
        .filter(|key| key.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

/// Returns the cluster that `options` or the environment selects for `sbatch`. The other commands
/// must use the same one.
fn resolve_cluster(options: &[String]) -> Result<Option<String>, Diagnostic> {
    let parse_option = |(index, option): (usize, &String)| match option.as_str() {
        "-M" | "--cluster" | "--clusters" => options.get(index + 1).cloned(),
        option => ["-M", "--cluster=", "--clusters="]
            .iter()
            .find_map(|flag| option.strip_prefix(flag))
            .map(str::to_owned),
    };
    let cluster_name = options
        .iter()
        .enumerate()
        .rev()
        .find_map(parse_option)
        .or_else(|| {
            ["SBATCH_CLUSTERS", "SLURM_CLUSTERS"]
                .iter()
                .find_map(|key| env::var(key).ok())
        });
    match cluster_name.filter(|name| !name.is_empty()) {
        Some(names) if names == "all" || names.contains(',') => Err(Diagnostic::new(
            "Slurm may choose among several clusters, and a merge cannot wait for jobs on another",
        )
        .with_hint("Name one, as in --sbatch=--clusters=NAME.")),
        cluster_name => Ok(cluster_name),
    }
}

/// Returns the smaller of `MaxArraySize` and `max_array_tasks` in the output of
/// `scontrol show config`.
fn parse_max_array_size(config: &str) -> Option<u64> {
    let parse_limit = |setting: &str| {
        let mut words = setting.rsplit('=').map(str::trim);
        let value = words.next()?;
        let key = words.next()?;
        ["MaxArraySize", "max_array_tasks"]
            .contains(&key)
            .then(|| value.parse().ok())?
    };
    let sizes = config.split(['\n', ',']).filter_map(parse_limit);
    sizes.filter(|&size| size > 0).min()
}

fn format_log_name(base: u64, index: impl std::fmt::Display) -> String {
    match base {
        0 => format!("{index}.log"),
        _ => format!("{base}+{index}.log"),
    }
}

/// Escapes `directory` for a filename pattern. Slurm expands `%` in the entire log path, including
/// the part from `--chdir`, unless the path has a backslash.
fn escape_log_directory(directory: &Path) -> String {
    match directory.to_string_lossy() {
        directory if directory.contains('\\') => directory.replace('\\', r"\\"),
        directory => directory.replace('%', "%%"),
    }
}

fn run_command(mut command: Command, input: &str) -> Result<String, Error> {
    let program = command.get_program().to_string_lossy().into_owned();
    let mut spawn_and_wait = || {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        // A write error is ignored: a program that rejects its options exits without reading, and
        // reports the reason on standard error.
        child
            .stdin
            .take()
            .map(|mut stdin| stdin.write_all(input.as_bytes()));
        child.wait_with_output()
    };
    match spawn_and_wait() {
        Ok(output) if output.status.success() => {
            Ok(String::from_utf8_lossy(&output.stdout).into_owned())
        }
        Ok(output) => Err(Error::from_cause(
            format!("{program} failed"),
            String::from_utf8_lossy(&output.stderr).trim(),
        )),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Err(Error::Failed(
            Diagnostic::new(format!("{program} was not found in PATH")).with_hint(
                "Run this on a host with Slurm's commands, or use --shard under another scheduler.",
            ),
        )),
        Err(cause) => Err(Error::from_cause(
            format!("{program} could not be run"),
            cause,
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_jobs_until_terminal_state() {
        let listing = "CLUSTER: east\nCOMPLETED None\nTIMEOUT TimeLimit\nRUNNING None\n\
                       COMPLETING None\nSUSPENDED None\nREQUEUE_HOLD JobHeldAdmin\n\
                       PENDING Dependency\n";
        let expected = QueueStatus {
            running_count: 2,
            pending_count: 3,
            pending_reason: Some("JobHeldAdmin".to_owned()),
        };
        assert_eq!(QueueStatus::parse(listing), expected);
    }

    #[test]
    fn parses_smaller_array_size_limit() {
        let config = "MaxArraySize   = 5000\nMaxJobCount = 10\nSchedulerParameters = ";
        assert_eq!(parse_max_array_size(&format!("{config}(null)")), Some(5000));
        assert_eq!(
            parse_max_array_size(&format!("{config}max_array_tasks=200,bf_window=9")),
            Some(200)
        );
    }

    #[test]
    fn resolves_cluster_from_every_option_syntax() {
        let resolve_options =
            |words: &str| resolve_cluster(&Vec::from_iter(words.split(' ').map(String::from)));
        for words in [
            "-M east",
            "-Meast",
            "--mem=8G --clusters=east",
            "-Mwest --clusters east",
        ] {
            assert_eq!(resolve_options(words).unwrap().as_deref(), Some("east"));
        }
        assert!(resolve_options("--clusters=east,west").is_err());
    }
}
