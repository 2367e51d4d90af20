//! Agents as OCI images, built, pushed, pulled and run by podman or Docker.

use std::{
    fs,
    io::Read,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use adam_core::{diagnostic::Diagnostic, error::Error, progress::Progress};
use adam_import::network::is_loopback;
use adam_storage::workspace::{AgentRuntime, Config, ContainerConfig};

use super::{agent::HARNESS, child::ChildProcess};

const SHA256_HEX_LENGTH: usize = 64;
const POLL_INTERVAL: Duration = Duration::from_millis(10);

const NOBODY_USER: &str = "65534:65534";
/// By default podman forwards proxy settings, mounts /tmp and the image's volumes writable, and
/// lets a container outlive Adam indefinitely.
const PODMAN_RUN_FLAGS: [&str; 4] = [
    "--http-proxy=false",
    "--read-only-tmpfs=false",
    "--image-volume=ignore",
    "--timeout=86400",
];
const COMMAND_TIMEOUT: Duration = Duration::from_secs(900);

#[derive(Clone, Copy)]
pub struct ContainerClient<'a> {
    is_docker: bool,
    settings: &'a ContainerConfig,
}

/// Removes the container on drop, because killing the client does not stop it.
pub struct ContainerGuard<'a> {
    client: ContainerClient<'a>,
    /// `None` once the container has removed itself.
    name: Option<String>,
}

/// The command that starts a container, and the guard that removes it.
pub struct ContainerRun<'a> {
    pub command: Command,
    pub guard: ContainerGuard<'a>,
}

impl<'a> ContainerClient<'a> {
    pub(super) fn new(config: &'a Config) -> Self {
        Self {
            is_docker: config.agents.runtime == AgentRuntime::Docker,
            settings: &config.container,
        }
    }

    /// Builds an image for `code` and returns its local ID.
    pub fn build_image(self, code: &str, progress: &dyn Progress) -> Result<String, Error> {
        let dockerfile = format!(
            "FROM {}\nCOPY agent.py host.py /agent/\nUSER {NOBODY_USER}\nENTRYPOINT [\"python3\", \
             \"-I\", \"-B\", \"/agent/host.py\"]\n",
            self.settings.base_image
        );
        let files = [
            ("Dockerfile", &*dockerfile),
            ("agent.py", &format!("{code}\n{HARNESS}")),
            ("host.py", include_str!("../../python/host.py")),
        ];
        let build_io_error =
            |cause| Error::from_cause("the image's files could not be written", cause);
        let directory = tempfile::tempdir().map_err(build_io_error)?;
        for (name, text) in files {
            let path = directory.path().join(name);
            // The image's user must be able to read the files regardless of the umask.
            fs::write(&path, text)
                .and_then(|()| {
                    fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o644))
                })
                .map_err(build_io_error)?;
        }
        let id = directory.path().join("id");
        self.run_command(
            self.build_command("build")
                .args(["--network=none", "--iidfile"])
                .args([&id, directory.path()]),
            progress,
        )?;
        Ok(fs::read_to_string(id)
            .map_err(build_io_error)?
            .trim()
            .to_owned())
    }

    /// Pushes `image` and returns its registry URI, pinned by digest.
    pub fn push_image(
        self,
        image: &str,
        agent: &str,
        progress: &dyn Progress,
    ) -> Result<String, Error> {
        if self.settings.registry.is_empty() {
            return Err(Error::Failed(
                Diagnostic::new("there is no registry to push the image to")
                    .with_hint("Set `registry` under [container] in config.toml."),
            ));
        }
        let repository = format!(
            "{}/adam/{}",
            self.settings.registry.trim_end_matches('/'),
            agent.to_lowercase()
        );
        let tagged = format!(
            "{repository}:{}",
            adam_core::digest::abbreviate_hash(image.trim_start_matches("sha256:"))
        );
        self.run_command(self.build_command("tag").args([image, &tagged]), progress)?;
        // Docker prints the digest; podman writes it to `--digestfile`.
        let digest_file = (!self.is_docker).then_some("--digestfile=/dev/stdout");
        let output = self.run_command(
            self.build_registry_command("push", &tagged)
                .args(digest_file)
                .arg(&tagged),
            progress,
        )?;
        let digest = output
            .rsplit_once("sha256:")
            .and_then(|(_, rest)| rest.get(..SHA256_HEX_LENGTH))
            .ok_or_else(|| {
                Error::from_cause("the output of the image push contains no digest", &output)
            })?;
        Ok(format!("{repository}@sha256:{digest}"))
    }

    pub fn pull_image(self, uri: &str, progress: &dyn Progress) -> Result<(), Error> {
        self.run_command(self.build_registry_command("pull", uri).arg(uri), progress)
            .map(drop)
    }

    pub(super) fn prepare_run(self, image: &str, memory: u64) -> ContainerRun<'a> {
        let mut command = self.build_registry_command("run", image);
        let name = format!("adam-{:016x}", fastrand::u64(..));
        command
            .args([
                "--rm",
                "--interactive",
                "--network=none",
                "--read-only",
                "--cap-drop=ALL",
                "--security-opt=no-new-privileges",
                "--log-driver=none",
                "--pids-limit=64",
                // `--read-only` does not cover /dev/shm.
                "--ipc=none",
            ])
            .args([
                format!("--name={name}"),
                format!("--user={NOBODY_USER}"),
                format!("--memory={memory}"),
                // Limits memory plus swap, which defaults to twice `--memory`.
                format!("--memory-swap={memory}"),
            ])
            .args(PODMAN_RUN_FLAGS.iter().filter(|_| !self.is_docker))
            // Many systems do not delegate the CPU controller to unprivileged users, and podman
            // then fails. The agent's timeout still applies.
            .args((self.is_docker || rustix::process::geteuid().is_root()).then_some("--cpus=1"))
            .args(&self.settings.run_options)
            .arg(image);
        ContainerRun {
            command,
            guard: ContainerGuard {
                client: self,
                name: Some(name),
            },
        }
    }

    fn build_command(self, subcommand: &str) -> Command {
        let mut command = Command::new(if self.is_docker { "docker" } else { "podman" });
        command.args(&self.settings.options).arg(subcommand);
        command
    }

    /// Builds a command that accesses the registry of `uri`. Docker skips TLS verification on
    /// loopback, so podman is configured to match.
    fn build_registry_command(self, subcommand: &str, uri: &str) -> Command {
        let registry = uri.split('/').next().unwrap_or_default();
        let is_local = is_loopback(
            registry
                .rsplit_once(':')
                .map_or(registry, |(host, _port)| host),
        );
        let mut command = self.build_command(subcommand);
        command.args((is_local && !self.is_docker).then_some("--tls-verify=false"));
        command
    }

    /// Runs `command` to completion and returns its standard output.
    fn run_command(self, command: &mut Command, progress: &dyn Progress) -> Result<String, Error> {
        let subcommand = command
            .get_args()
            .nth(self.settings.options.len())
            .unwrap_or_default();
        let error_context = format!(
            "`{} {}` failed",
            command.get_program().display(),
            subcommand.display()
        );
        let mut process = command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|cause| Error::from_cause(&error_context, cause))?;
        fn spawn_reader(stream: Option<impl Read + Send + 'static>) -> thread::JoinHandle<String> {
            thread::spawn(|| {
                stream
                    .and_then(|stream| std::io::read_to_string(stream).ok())
                    .unwrap_or_default()
            })
        }
        let output = spawn_reader(process.stdout.take());
        let stderr_reader = spawn_reader(process.stderr.take());
        let start_time = Instant::now();
        let exit_status = loop {
            match (process.try_wait(), progress.report_progress(0.0)) {
                (Ok(Some(status)), _) => break Ok(status),
                (Err(cause), _) => break Err(Error::from_cause(&error_context, cause)),
                (_, Err(cancelled)) => break Err(cancelled.into()),
                _ if start_time.elapsed() > COMMAND_TIMEOUT => {
                    break Err(Error::from_cause(&error_context, "it took over 15 minutes"));
                }
                _ => thread::sleep(POLL_INTERVAL),
            }
        };
        process.kill().and_then(|()| process.wait()).ok();
        match exit_status?.success() {
            true => Ok(output.join().unwrap_or_default()),
            false => Err(Error::from_cause(
                error_context,
                stderr_reader
                    .join()
                    .unwrap_or_default()
                    .trim()
                    .lines()
                    .last()
                    .unwrap_or_default(),
            )),
        }
    }
}

impl ContainerGuard<'_> {
    /// Waits for a container that has returned its result to exit and remove itself.
    pub(super) fn wait_for_removal(mut self, client: &mut ChildProcess) {
        self.name.take_if(|_| client.wait_for_exit().is_some());
    }
}

impl Drop for ContainerGuard<'_> {
    fn drop(&mut self) {
        if let Some(name) = &self.name {
            let client = self.client;
            let no_grace_flag = (!client.is_docker).then_some("--time=0");
            client
                .run_command(
                    client
                        .build_command("rm")
                        .arg("--force")
                        .args(no_grace_flag)
                        .arg(name),
                    &adam_core::progress::NoProgress,
                )
                .ok();
        }
    }
}
