//! A run's result and analysis, as `run`, `show` and `merge` output them.

use adam_core::diagnostic::Diagnostic;
use adam_render::Block;
use adam_simulation::results::{RunResult, RunSeries};
use adam_storage::lake::{RunId, RunInputs};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    render_events, render_heading, render_losses, render_notes, render_portfolio_chart,
    render_positions, render_variable_chart, render_variables,
};
use crate::{
    agents::echo::SectionTopic,
    services::{experiment::StoredRun, narration::AnalysisOutput},
};

/// A run's result and its analysis.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunSummary {
    pub run_id: RunId,
    #[schemars(with = "String")]
    pub created: Timestamp,
    #[serde(flatten)]
    pub result: RunResult,
    #[serde(flatten)]
    pub analysis: AnalysisOutput,
    pub warnings: Vec<Diagnostic>,
    #[serde(skip)]
    pub(crate) inputs: RunInputs,
    #[serde(skip)]
    traces: RunSeries,
    /// The variable that `--focus` charts.
    #[serde(skip)]
    focus_variable: Option<String>,
}

impl RunSummary {
    pub(crate) fn new(run: StoredRun, warnings: Vec<Diagnostic>) -> Self {
        Self {
            run_id: run.metadata.run_id,
            created: run.metadata.created,
            result: run.metadata.result,
            analysis: run.analysis,
            warnings,
            inputs: run.metadata.inputs,
            traces: run.traces,
            focus_variable: run.focus.and_then(|focus| focus.variable),
        }
    }

    /// Renders the heading, `verdicts`, the focus and the overview. The most important blocks are
    /// first, so that a small window shows them without scrolling.
    pub(crate) fn render_blocks(&self, verdicts: impl IntoIterator<Item = Block>) -> Vec<Block> {
        let mut blocks = vec![render_heading(self.run_id.as_str(), &self.result)];
        blocks.extend(verdicts);
        blocks.extend(self.render_focus());
        blocks.extend(self.render_overview());
        blocks
    }

    /// Renders only the heading and the focus.
    pub(crate) fn render_focus_blocks(&self) -> Vec<Block> {
        let mut blocks = vec![render_heading(self.run_id.as_str(), &self.result)];
        blocks.extend(self.render_focus());
        blocks
    }

    fn render_focus(&self) -> impl Iterator<Item = Block> {
        let chart = self
            .focus_variable
            .as_ref()
            .map(|name| render_variable_chart(name, &self.result, &self.traces));
        self.analysis
            .render_topic(SectionTopic::Focus)
            .into_iter()
            .chain(chart)
    }

    fn render_overview(&self) -> Vec<Block> {
        let result = &self.result;
        let mut blocks = Vec::from_iter(self.analysis.render_topic(SectionTopic::Headline));
        if result.portfolio.has_risk() {
            blocks.push(render_portfolio_chart(result, &self.traces));
            blocks.extend(render_losses(result));
        }
        for topic in [
            SectionTopic::Drivers,
            SectionTopic::Timing,
            SectionTopic::Monitoring,
        ] {
            blocks.extend(self.analysis.render_topic(topic));
        }
        blocks.extend(render_events(result));
        blocks.extend(render_positions(result));
        blocks.push(render_variables(result));
        blocks.extend(render_notes(result));
        blocks
    }
}
