//! The execution environment of the agents, and their messages to and from the Supervisor.

use std::{cell::RefCell, time::Instant};

use adam_core::error::Error;
use adam_investigation::findings::AgentMessage;
use jiff::Timestamp;

use crate::{agents::Agent, llm::LlmObserver};

const SUPERVISOR: &str = "SupervisorAgent";

pub trait AgentProvider {
    /// Runs `step` on behalf of `agent`.
    fn run_step<T>(
        &self,
        agent: &str,
        description: &str,
        step: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error>;

    /// Returns the kind of the last message to or from `agent`.
    fn get_status(&self, agent: &str) -> Option<String>;

    fn execute_agent<A: Agent>(
        &self,
        agent: &A,
        description: &str,
        input: &A::Input,
    ) -> Result<A::Output, Error> {
        self.run_step(A::NAME, description, || agent.execute_validated(input))
    }
}

/// Runs each agent on the caller's thread and records every message.
pub struct LocalProvider<'a> {
    pub observer: &'a dyn LlmObserver,
    pub trace_id: String,
    pub messages: RefCell<Vec<AgentMessage>>,
}

impl AgentProvider for LocalProvider<'_> {
    fn run_step<T>(
        &self,
        agent: &str,
        description: &str,
        step: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let record_message = |source: &str, target: &str, kind: &str, detail: String| {
            let message = AgentMessage {
                source: source.into(),
                target: target.into(),
                kind: kind.into(),
                detail,
                time: Timestamp::now().to_string(),
                trace_id: self.trace_id.clone(),
            };
            self.messages.borrow_mut().push(message);
        };
        self.observer.check_cancelled()?;
        self.observer
            .report_status(format!("{agent}: {description}"));
        record_message(SUPERVISOR, agent, "input", description.to_owned());
        let start_time = Instant::now();
        let result = step();
        match &result {
            Ok(_) => record_message(
                agent,
                SUPERVISOR,
                "output",
                format!("done in {} ms", start_time.elapsed().as_millis()),
            ),
            Err(error) => record_message(agent, SUPERVISOR, "error", error.to_string()),
        }
        result
    }

    fn get_status(&self, agent: &str) -> Option<String> {
        self.messages
            .borrow()
            .iter()
            .rfind(|message| message.source == agent || message.target == agent)
            .map(|message| message.kind.clone())
    }
}
