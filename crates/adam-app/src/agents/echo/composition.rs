//! Selects the content of a run's analysis. Every figure in the text is a [`RunFact`].

use std::collections::HashSet;

use adam_render::format::format_count;
use adam_simulation::results::{
    EventResult, IsoDateTime, PositionResult, RunResult, TriggerResult, VariableRole,
};

use super::{
    AnalysisFocus, FactValue, RunAnalysis, RunFact, SectionTopic, SentenceTemplates,
    extraction::{
        HoldingGroup, build_date_fact, build_event_name_fact, build_fraction_fact, build_name_fact,
    },
    writer::AnalysisWriter,
};
use crate::views::run::is_path_table;

// Reporting thresholds. These are heuristics that trade completeness against a short analysis.
/// Minimum fraction of the total absolute peak loss for a driver to be reported.
const MIN_DRIVER_FRACTION: f64 = 0.05;
/// Minimum standardized deviation from the baseline for an indirectly affected variable to be reported.
const MIN_INDIRECT_DEVIATION: f64 = 0.25;
/// Ratio of per-path peak VaR to peak-date VaR above which both are reported.
const PATH_PEAK_VAR_RATIO: f64 = 1.1;
/// Path count below which the 99% tail has fewer than 10 paths, which triggers a warning.
const MIN_PATHS_FOR_TAIL: u64 = 1000;
/// Path count at which the 99% tail has 100 paths.
const RECOMMENDED_PATH_COUNT: u64 = 10_000;
const MAX_DATED_EVENTS: usize = 4;
const MAX_TRIGGER_CONDITIONS: usize = 2;

pub fn compose_analysis(
    run: &RunResult,
    focus: Option<&AnalysisFocus>,
    templates: &SentenceTemplates,
) -> RunAnalysis {
    let mut writer = AnalysisWriter::new(run, templates);
    if let Some(focus) = focus {
        writer.write_focus(focus);
    }
    writer.write_headline();
    writer.write_drivers();
    writer.write_timing();
    writer.write_monitoring();
    writer.into_analysis()
}

fn build_median_date_fact(id: &str, date: IsoDateTime) -> RunFact {
    build_date_fact(
        &format!("events.{id}.typicalDate"),
        &format!("median date of {id}"),
        date,
    )
}

impl AnalysisWriter<'_> {
    pub fn write_headline(&mut self) {
        self.topic = SectionTopic::Headline;
        let extractor = self.extractor;
        let portfolio = &self.extractor.run.portfolio;
        if !portfolio.has_risk() && !portfolio.unmapped.is_empty() {
            let name = build_name_fact("portfolio.name", "portfolio", &portfolio.name);
            return self.write_sentence("unpriced", [("portfolio", name)]);
        }
        let key = if extractor.run.has_peak_loss() {
            "worst"
        } else {
            "no_loss"
        };
        let es = extractor.build_stressed_measure(
            "portfolio.peakEs99",
            "ES",
            portfolio.peak_date,
            portfolio.peak_es99,
        );
        self.write_sentence(
            key,
            [
                ("date", extractor.get_peak_date()),
                ("loss", extractor.get_peak_loss()),
                ("var", extractor.get_peak_var()),
                ("es", es),
                ("scenario", extractor.get_scenario_name()),
            ],
        );
        self.write_sentence("not_ordinary", []);
        if !portfolio.unmapped.is_empty() {
            let label = "share that is not priced";
            let fraction_fact = build_fraction_fact(
                "portfolio.unmappedShare",
                label,
                portfolio.compute_unmapped_fraction(),
            );
            self.write_sentence(
                "unmapped",
                [("share", fraction_fact.with_source("portfolio.unmapped"))],
            );
        }
        if !extractor.run.events.is_empty() && !extractor.run.affects_portfolio() {
            self.write_sentence("untouched", []);
        }
    }

    fn write_drivers(&mut self) {
        self.topic = SectionTopic::Drivers;
        let extractor = self.extractor;
        let run = self.extractor.run;
        let groups = extractor.group_by_variable();
        let materiality_threshold = MIN_DRIVER_FRACTION
            * groups
                .iter()
                .map(|group| group.sum_peak_loss().abs())
                .sum::<f64>();
        for (key, group) in ["main_driver", "next_driver"].into_iter().zip(
            groups
                .iter()
                .filter(|group| group.sum_peak_loss() > materiality_threshold),
        ) {
            let name = &group.id;
            self.write_sentence(
                key,
                [
                    ("holdings", group.build_names_fact()),
                    ("loss", group.build_peak_loss_fact()),
                    ("variable", extractor.get_variable_label(name)),
                    ("move", extractor.get_peak_move(name)),
                ],
            );
            if let Some(causal_path) = extractor.find_causal_path(name) {
                let key = if causal_path.is_inferred {
                    "inferred_route"
                } else {
                    "route"
                };
                self.write_sentence(key, [("route", causal_path.fact)]);
            }
        }
        if let Some(group) = groups.last().filter(|group| {
            group.sum_peak_loss() < -materiality_threshold && run.portfolio.peak_loss > 0.0
        }) {
            self.write_sentence(
                "cushion",
                [
                    ("holdings", group.build_names_fact()),
                    ("loss", group.build_peak_loss_fact()),
                ],
            );
        }
        self.write_dominant_event();
        if run.affects_portfolio() {
            let baseline = extractor.build_loss(
                "portfolio.baselinePeak.mean",
                "baseline mean loss on the peak date",
                run.portfolio.baseline_peak.mean,
            );
            self.write_sentence("against_baseline", [("baseline", baseline)]);
        }
    }

    fn write_dominant_event(&mut self) {
        let extractor = self.extractor;
        let Some(split) = extractor.find_dominant_event() else {
            return;
        };
        let id = split.id;
        let format_id = |name: &str| format!("events.{id}.{name}");
        let format_label = |preposition: &str| format!("peak loss {preposition} {id}");
        let fired = build_fraction_fact(
            &format_id("fired"),
            &format!("share of paths with {id}"),
            split.probability,
        );
        let source = format!("portfolio.peakLoss, events.{id}.peakLossIfFired, events.{id}.fired");
        let untriggered_loss = extractor.build_loss(
            &format_id("peakLossOtherwise"),
            &format_label("without"),
            split.untriggered_loss,
        );
        self.write_sentence(
            "turning_event",
            [
                ("event", build_event_name_fact(id)),
                ("fired", fired),
                (
                    "loss",
                    extractor.build_loss(
                        &format_id("peakLossIfFired"),
                        &format_label("with"),
                        split.triggered_loss,
                    ),
                ),
                ("otherwise", untriggered_loss.with_source(source)),
            ],
        );
    }

    fn write_timing(&mut self) {
        self.topic = SectionTopic::Timing;
        let extractor = self.extractor;
        let run = self.extractor.run;
        let (tables, mut events): (Vec<_>, Vec<_>) = run
            .events
            .iter()
            .filter_map(|(id, event)| Some((event.median_date?, id, event)))
            .partition(|(.., event)| is_path_table(run, event));
        if !tables.is_empty() {
            self.write_prescribed_paths();
        }
        events.sort_by_key(|&(date, ..)| date);
        for (index, (date, id, event)) in events.into_iter().take(MAX_DATED_EVENTS).enumerate() {
            self.write_event(id, event, date, index == 0 && tables.is_empty());
        }
        if let Some(peak) = run
            .portfolio
            .negligible_peak
            .filter(|peak| peak.loss.mean > 0.0)
        {
            let id = "portfolio.negligiblePeak";
            let loss = extractor.build_loss(
                &format!("{id}.loss.mean"),
                "largest mean loss",
                peak.loss.mean,
            );
            let date = build_date_fact(
                &format!("{id}.date"),
                "date of the largest mean loss",
                IsoDateTime(peak.date),
            );
            self.write_sentence("negligible_peak", [("loss", loss), ("date", date)]);
        }
        if run.portfolio.has_risk() && run.portfolio.peak_date != run.end {
            let baseline = extractor.build_loss(
                "portfolio.baselineHorizon.mean",
                "baseline mean loss at the end",
                run.portfolio.baseline_horizon.mean,
            );
            self.write_sentence(
                "end",
                [
                    ("date", extractor.get_end_date()),
                    ("loss", extractor.get_end_loss()),
                    ("baseline", baseline),
                    ("var", extractor.get_end_var()),
                ],
            );
        }
    }

    fn write_prescribed_paths(&mut self) {
        let run = self.extractor.run;
        let prescribed = run
            .variables
            .values()
            .filter(|variable| variable.role == VariableRole::Shocked);
        let count = format_count(prescribed.count() as u64, "variable");
        let variables =
            build_name_fact("given", "what the scenario sets", &count).with_source("variables");
        let date = build_date_fact("start", "first date", run.start);
        self.write_sentence("given_paths", [("variables", variables), ("date", date)]);
    }

    fn write_event(&mut self, id: &str, event: &EventResult, date: IsoDateTime, is_first: bool) {
        let key = match event.trigger {
            TriggerResult::OnDate(_) if is_first => "first_event",
            TriggerResult::OnDate(_) => "dated_event",
            _ => "likely_event",
        };
        self.write_sentence(
            key,
            [
                ("event", build_event_name_fact(id)),
                ("date", build_median_date_fact(id, date)),
            ],
        );
        if is_first && event.description.ends_with('.') {
            let label = format!("description of {id}");
            let id = format!("events.{id}.description");
            self.write_sentence(
                "story",
                [(
                    "description",
                    build_name_fact(&id, &label, &event.description),
                )],
            );
        }
    }

    fn write_monitoring(&mut self) {
        self.topic = SectionTopic::Monitoring;
        let extractor = self.extractor;
        let run = self.extractor.run;
        let conditions = run
            .events
            .iter()
            .filter_map(|(id, event)| match &event.trigger {
                TriggerResult::OnCondition(condition) => Some((id, event, condition)),
                _ => None,
            });
        for (id, event, condition) in conditions.take(MAX_TRIGGER_CONDITIONS) {
            let condition = RunFact::new(
                format!("events.{id}.trigger.onCondition"),
                format!("condition of {id}"),
                FactValue::from_name(condition),
            );
            self.write_sentence(
                if event.trigger_probability > 0.0 {
                    "trigger"
                } else {
                    "never_fired"
                },
                [
                    ("event", build_event_name_fact(id)),
                    ("condition", condition),
                ],
            );
        }
        let indirect_variables = run.variables.iter().filter(|(_, variable)| {
            variable.role == VariableRole::Propagated
                && variable.peak_deviation.standardized_deviation > MIN_INDIRECT_DEVIATION
        });
        if let Some((name, _)) = indirect_variables.max_by(|a, b| {
            a.1.peak_deviation
                .standardized_deviation
                .total_cmp(&b.1.peak_deviation.standardized_deviation)
        }) {
            let [date, level, baseline] = extractor.get_max_deviation(name);
            self.write_sentence(
                "follower",
                [
                    ("variable", extractor.get_variable_label(name)),
                    date,
                    level,
                    baseline,
                ],
            );
        }
        self.write_tail_warnings();
    }

    /// Writes warnings for the cases in which the headline's 99% figures could mislead.
    fn write_tail_warnings(&mut self) {
        let extractor = self.extractor;
        let portfolio = &self.extractor.run.portfolio;
        let mean = portfolio.path_peak_loss.mean;
        let var = portfolio.path_peak_loss.at99.var;
        if portfolio.has_risk() && var > PATH_PEAK_VAR_RATIO * portfolio.peak_var99.max(0.0) {
            let format_label = |measure: &str| format!("{measure} of each path's own peak loss");
            let loss = extractor.build_loss("portfolio.trough.mean", &format_label("mean"), mean);
            let var_label = format!(
                "{} under {}",
                format_label("stressed VaR (99%)"),
                extractor.run.scenario
            );
            let var = extractor.build_amount("portfolio.trough.at99.var", &var_label, var);
            self.write_sentence("trough", [("loss", loss), ("var", var)]);
        }
        if extractor.run.path_count < MIN_PATHS_FOR_TAIL && portfolio.peak.sd > 0.0 {
            let label = "paths needed for 100 in the 99% tail";
            let recommended_paths = RunFact::new(
                "enoughPaths",
                label,
                FactValue::Count {
                    value: RECOMMENDED_PATH_COUNT,
                },
            );
            let recommended_paths = recommended_paths.with_source("a rule of thumb");
            self.write_sentence(
                "thin_tail",
                [
                    ("paths", extractor.get_path_count()),
                    ("enough", recommended_paths),
                ],
            );
        }
    }

    fn write_focus(&mut self, focus: &AnalysisFocus) {
        let run = self.extractor.run;
        let variable = focus
            .variable
            .as_ref()
            .and_then(|name| run.variables.get_key_value(name));
        let names: HashSet<&String> = focus.holdings.iter().collect();
        let is_selected = |position: &&PositionResult| {
            position.variable == focus.variable && names.contains(&position.name)
        };
        let group = HoldingGroup {
            id: "focus".to_owned(),
            variable_label: variable.map(|(_, variable)| variable.label.as_str()),
            positions: run.portfolio.positions.iter().filter(is_selected).collect(),
        };
        if !group.positions.is_empty() {
            let value = group.build_fact(
                "value",
                "value",
                FactValue::Money {
                    value: group.positions.iter().map(|position| position.value).sum(),
                    fraction: None,
                },
            );
            self.write_sentence(
                "focus_holding",
                [
                    ("value", value),
                    ("holdings", group.build_names_fact()),
                    ("loss", group.build_peak_loss_fact()),
                    ("final", group.build_end_loss_fact()),
                ],
            );
        }
        if let Some((name, _)) = variable {
            self.write_variable(name);
        }
    }

    fn write_variable(&mut self, name: &str) {
        let extractor = self.extractor;
        let variable = &self.extractor.run.variables[name];
        let build_level_fact =
            |field, description, value| extractor.build_level(name, field, description, value);
        let last = variable.last;
        self.write_sentence(
            "focus_variable",
            [
                ("variable", extractor.get_variable_label(name)),
                (
                    "start",
                    build_level_fact("start", "starting value", variable.start),
                ),
                (
                    "median",
                    build_level_fact("p50", "median at the end", last.p50),
                ),
                (
                    "low",
                    build_level_fact("p5", "5th percentile at the end", last.p5),
                ),
                (
                    "high",
                    build_level_fact("p95", "95th percentile at the end", last.p95),
                ),
            ],
        );
        if variable.role == VariableRole::Unaffected {
            self.write_sentence("focus_untouched", [])
        } else {
            self.write_sentence("focus_moved", extractor.get_max_deviation(name))
        }
    }
}
