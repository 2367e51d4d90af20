//! The settings in `config.toml`.

use std::{collections::BTreeMap, num::NonZeroU32, path::PathBuf};

use adam_governance::proposal::{event, gap::GapRule};
use secrecy::SecretString;
use serde::Deserialize;
use toml::de::DeValue;

const DEFAULT_CONFIG: &str = include_str!("../../config.toml");

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub run: RunConfig,
    pub chat: ChatConfig,
    pub llm: LlmConfig,
    pub monitor: MonitorConfig,
    pub agents: AgentsConfig,
    pub container: ContainerConfig,
    pub serve: ServeConfig,
    pub actions: ActionsConfig,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RunConfig {
    pub world: String,
    pub scenario: String,
    pub seed: u64,
    /// `None` selects the largest count that keeps a run under 10 MB.
    pub keep_paths: Option<u64>,
    pub threads: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ChatConfig {
    pub mouse: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LlmConfig {
    pub url: String,
    pub model: String,
    pub key: SecretString,
    pub context: usize,
    pub timeout: u64,
    pub analyses: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MonitorConfig {
    data_parsing_error: GapRule,
    task_failed: GapRule,
    manual_intervention_required: GapRule,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentsConfig {
    #[serde(deserialize_with = "adam_core::names::deserialize_ignoring_case")]
    pub runtime: AgentRuntime,
    pub deploy: bool,
    pub attempts: usize,
    pub seconds: u32,
    pub memory_mb: u32,
    pub sources: BTreeMap<String, PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AgentRuntime {
    Embedded,
    Podman,
    Docker,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ContainerConfig {
    pub registry: String,
    pub base_image: String,
    pub options: Vec<String>,
    pub run_options: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServeConfig {
    pub requests_per_second: NonZeroU32,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ActionsConfig {
    /// A secret, because the webhook URL is itself the credential.
    pub webhook: SecretString,
}

impl MonitorConfig {
    pub fn get_rule(&self, event_type: &str) -> GapRule {
        match event_type {
            event::DATA_PARSING_ERROR => self.data_parsing_error,
            event::TASK_FAILED => self.task_failed,
            _ => self.manual_intervention_required,
        }
    }
}

impl Default for MonitorConfig {
    fn default() -> Self {
        let weekly = GapRule {
            failures: 5,
            hours: 168.0,
        };
        Self {
            data_parsing_error: GapRule {
                failures: 3,
                hours: 24.0,
            },
            task_failed: weekly,
            manual_intervention_required: weekly,
        }
    }
}

impl Default for AgentsConfig {
    fn default() -> Self {
        Self {
            runtime: AgentRuntime::Embedded,
            deploy: true,
            attempts: 3,
            seconds: 5,
            memory_mb: 1024,
            sources: BTreeMap::new(),
        }
    }
}

impl Default for ContainerConfig {
    fn default() -> Self {
        Self {
            registry: String::new(),
            base_image: "python:3.13-slim".into(),
            options: Vec::new(),
            run_options: Vec::new(),
        }
    }
}

impl Default for ServeConfig {
    fn default() -> Self {
        Self {
            requests_per_second: const { NonZeroU32::new(200).expect("it is not zero") },
        }
    }
}

impl Default for LlmConfig {
    fn default() -> Self {
        Self {
            url: String::new(),
            model: String::new(),
            key: SecretString::default(),
            context: 4096,
            timeout: 60,
            analyses: true,
        }
    }
}

impl Default for RunConfig {
    fn default() -> Self {
        Self {
            world: "builtin".into(),
            scenario: "cyberattack".into(),
            seed: 1,
            keep_paths: None,
            threads: 0,
        }
    }
}

impl Default for ChatConfig {
    fn default() -> Self {
        Self { mouse: true }
    }
}

impl Config {
    /// Returns the bundled file with every setting commented out, so that a workspace inherits
    /// later changes to the defaults.
    pub(super) fn build_template() -> String {
        let is_setting = |line: &str| line.starts_with(char::is_alphabetic);
        DEFAULT_CONFIG
            .lines()
            .map(|line| format!("{}{line}\n", if is_setting(line) { "# " } else { "" }))
            .collect()
    }

    /// Whether `key` is a known setting, and its value holds no secret.
    pub(super) fn is_public_setting(key: &[&str], value: &DeValue) -> bool {
        match key {
            ["llm", "url"] | ["container", "registry"] => value
                .as_str()
                .is_some_and(|address| !address.contains(['@', '?', '#'])),
            [
                "run",
                "world" | "scenario" | "seed" | "keep_paths" | "threads",
            ]
            | ["chat", "mouse"]
            | ["llm", "model" | "context" | "timeout" | "analyses"]
            | ["monitor", _, "failures" | "hours"]
            | [
                "agents",
                "runtime" | "deploy" | "attempts" | "seconds" | "memory_mb",
            ]
            | ["agents", "sources", _]
            | ["container", "base_image"]
            | ["serve", "requests_per_second"] => true,
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::parse_toml;

    #[test]
    fn matches_bundled_config_to_defaults() {
        let parsed: Config = parse_toml("config.toml", DEFAULT_CONFIG).unwrap();
        assert_eq!(format!("{parsed:?}"), format!("{:?}", Config::default()));
    }

    #[test]
    fn rejects_unknown_setting_with_line_number() {
        let message = parse_toml::<Config>("config.toml", "[run]\nsede = 2\n")
            .unwrap_err()
            .to_string();
        assert!(
            message.starts_with("config.toml:2: unknown field `sede`")
                && message.contains("`seed`"),
            "{message}"
        );
    }
}
