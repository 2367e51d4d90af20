//! Extracts facts from a run result.

use adam_render::{
    format::{format_count, format_list},
    stressed_labels,
};
use adam_simulation::results::{IsoDateTime, PositionResult, RunResult};
use indexmap::IndexMap;

use super::{FactValue, RunFact};

/// A larger group of holdings is described by its count instead of its names.
pub const MAX_NAMED_HOLDINGS: usize = 3;

#[derive(Clone, Copy)]
pub struct FactExtractor<'a> {
    pub run: &'a RunResult,
}

impl<'a> FactExtractor<'a> {
    pub fn build_loss(self, id: &str, label: &str, value: f64) -> RunFact {
        RunFact::new(
            id,
            label,
            FactValue::Loss {
                value,
                fraction: self.run.portfolio.get_net_value().to_fraction(value),
            },
        )
    }

    pub fn build_amount(self, id: &str, label: &str, value: f64) -> RunFact {
        RunFact::new(
            id,
            label,
            FactValue::Money {
                value,
                fraction: self.run.portfolio.get_net_value().to_fraction(value),
            },
        )
    }

    /// Builds the fact for a 99% `measure`, `VaR` or `ES`, labelled with its date and scenario.
    pub fn build_stressed_measure(
        self,
        id: &str,
        measure: &str,
        date: IsoDateTime,
        value: f64,
    ) -> RunFact {
        let label = stressed_labels::format_label(measure, date.0);
        self.build_amount(id, &format!("{label} under {}", self.run.scenario), value)
    }

    pub fn get_peak_date(self) -> RunFact {
        build_date_fact(
            "portfolio.peakDate",
            "date of the peak loss",
            self.run.portfolio.peak_date,
        )
    }

    pub fn get_peak_loss(self) -> RunFact {
        let value = self.run.portfolio.peak_loss;
        self.build_loss("portfolio.peakLoss", "peak loss", value)
    }

    pub fn get_peak_var(self) -> RunFact {
        let value = self.run.portfolio.peak_var99;
        self.build_stressed_measure(
            "portfolio.peakVar99",
            "VaR",
            self.run.portfolio.peak_date,
            value,
        )
    }

    pub fn get_end_date(self) -> RunFact {
        build_date_fact("end", "last date", self.run.end)
    }

    pub fn get_end_loss(self) -> RunFact {
        let value = self.run.portfolio.mean_loss;
        self.build_loss("portfolio.meanLoss", "mean loss at the end", value)
    }

    pub fn get_end_var(self) -> RunFact {
        let value = self.run.portfolio.var99;
        self.build_stressed_measure("portfolio.var99", "VaR", self.run.end, value)
    }

    pub fn get_path_count(self) -> RunFact {
        let value = self.run.path_count;
        RunFact::new("paths", "number of paths", FactValue::Count { value })
    }

    pub fn get_scenario_name(self) -> RunFact {
        build_name_fact("scenario", "scenario", &self.run.scenario)
    }

    pub fn get_variable_label(self, variable: &str) -> RunFact {
        RunFact::new(
            format!("variables.{variable}.label"),
            "variable",
            FactValue::from_name(&self.run.variables[variable].label),
        )
    }

    pub fn build_level(self, name: &str, field: &str, description: &str, value: f64) -> RunFact {
        let variable = &self.run.variables[name];
        RunFact::new(
            format!("variables.{name}.{field}"),
            format!("{}: {description}", variable.label),
            FactValue::from_level(variable, value),
        )
    }

    pub fn get_peak_move(self, name: &str) -> RunFact {
        let variable = &self.run.variables[name];
        let label = format!("move in {} by the peak date", variable.label);
        RunFact::new(
            format!("variables.{name}.peakMove"),
            label,
            FactValue::from_move(variable, variable.peak_mean),
        )
        .with_source(format!("variables.{name}.peakMean, variables.{name}.start"))
    }

    /// Returns facts for follow-up questions, in descending order of expected relevance.
    pub fn collect_supplementary_facts(self) -> Vec<RunFact> {
        const MAX_HOLDINGS: usize = 8;
        let run = self.run;
        let portfolio = &self.run.portfolio;
        let mut facts = vec![
            self.get_scenario_name(),
            RunFact::new(
                "portfolio.value",
                "value of the portfolio",
                FactValue::Money {
                    value: portfolio.value,
                    fraction: None,
                },
            ),
            self.get_path_count(),
            build_date_fact("start", "first date", run.start),
            self.get_end_date(),
            self.get_end_loss(),
            self.get_end_var(),
            self.build_stressed_measure("portfolio.es99", "ES", run.end, portfolio.es99),
        ];
        let mut positions: Vec<_> = portfolio.positions.iter().enumerate().collect();
        positions.sort_by(|a, b| b.1.peak_loss.abs().total_cmp(&a.1.peak_loss.abs()));
        facts.extend(
            positions
                .into_iter()
                .take(MAX_HOLDINGS)
                .map(|(index, position)| {
                    let fact = RunFact::new(
                        format!("positions.{index}.peakLoss"),
                        format!("{} on the peak date", position.name),
                        FactValue::Loss {
                            value: position.peak_loss,
                            fraction: None,
                        },
                    );
                    fact.with_source(format!("portfolio.positions.{index}.peakLoss"))
                }),
        );
        let mut variables: Vec<_> = run.variables.iter().collect();
        variables.sort_by(|a, b| {
            b.1.peak_deviation
                .standardized_deviation
                .total_cmp(&a.1.peak_deviation.standardized_deviation)
        });
        for (name, variable) in variables {
            facts.extend([
                self.get_peak_move(name),
                self.build_level(
                    name,
                    "peakMean",
                    "level on the peak date",
                    variable.peak_mean,
                ),
                self.build_level(name, "start", "starting value", variable.start),
            ]);
        }
        facts
    }

    /// Returns the `date`, `level` and `baseline` placeholders of the date on which the variable is
    /// furthest from its baseline.
    pub fn get_max_deviation(self, name: &str) -> [(&'static str, RunFact); 3] {
        let extreme = self.run.variables[name].peak_deviation;
        [
            (
                "date",
                build_date_fact(
                    &format!("variables.{name}.extreme.date"),
                    "date furthest from the baseline",
                    extreme.date,
                ),
            ),
            (
                "level",
                self.build_level(name, "extreme.mean", "mean on that date", extreme.mean),
            ),
            (
                "baseline",
                self.build_level(
                    name,
                    "extreme.baselineMean",
                    "baseline mean on that date",
                    extreme.baseline_mean,
                ),
            ),
        ]
    }

    /// Returns the main causal path to `variable`, or `None` if an event set it directly.
    pub fn find_causal_path(self, variable: &str) -> Option<CausalPathFact> {
        let mut causal_paths = self.run.causal_paths.iter().enumerate();
        let (index, causal_path) = causal_paths
            .find(|(_, causal_path)| {
                causal_path
                    .variables
                    .last()
                    .is_some_and(|end| end == variable)
            })
            .filter(|(_, causal_path)| causal_path.variables.len() > 1)?;
        let labels: Vec<&str> = causal_path
            .variables
            .iter()
            .map(|name| self.run.variables[name].label.as_str())
            .collect();
        let text = if causal_path.inferred {
            labels[0].to_owned()
        } else {
            labels.join(" → ")
        };
        Some(CausalPathFact {
            fact: RunFact::new(
                format!("routes.{index}"),
                format!("main causal path to {}", self.run.variables[variable].label),
                FactValue::from_name(text),
            ),
            is_inferred: causal_path.inferred,
        })
    }

    /// Groups the holdings by pricing variable, in descending order of peak loss.
    pub fn group_by_variable(self) -> Vec<HoldingGroup<'a>> {
        let mut groups: IndexMap<&String, Vec<&PositionResult>> = IndexMap::new();
        for (variable, position) in self
            .run
            .portfolio
            .positions
            .iter()
            .filter_map(|position| Some((position.variable.as_ref()?, position)))
        {
            groups.entry(variable).or_default().push(position);
        }
        let mut groups: Vec<HoldingGroup> = groups
            .into_iter()
            .map(|(id, positions)| HoldingGroup {
                id: id.clone(),
                variable_label: Some(&self.run.variables[id].label),
                positions,
            })
            .collect();
        groups.sort_by(|a, b| b.sum_peak_loss().total_cmp(&a.sum_peak_loss()));
        groups
    }

    /// Returns the event that explains most of the peak loss variance, if above
    /// `MIN_EXPLAINED_FRACTION`.
    pub fn find_dominant_event(self) -> Option<EventLossSplit<'a>> {
        /// Minimum fraction of the loss variance; a heuristic that omits immaterial events.
        const MIN_EXPLAINED_FRACTION: f64 = 0.05;
        let peak = self.run.portfolio.peak;
        let uncertain = self
            .run
            .events
            .iter()
            .filter(|(_, event)| event.trigger_probability < 1.0);
        let splits = uncertain.filter_map(|(id, event)| {
            let probability = event.trigger_probability;
            let triggered_loss = event.peak_loss_if_triggered?;
            Some(EventLossSplit {
                id,
                probability,
                triggered_loss,
                untriggered_loss: (peak.mean - probability * triggered_loss) / (1.0 - probability),
            })
        });
        // An event that only follows another explains the same variance, so ties go to the earlier
        // event.
        splits
            .rev()
            .filter(|split| {
                split.compute_explained_variance() > MIN_EXPLAINED_FRACTION * peak.sd.powi(2)
            })
            .max_by(|a, b| {
                a.compute_explained_variance()
                    .total_cmp(&b.compute_explained_variance())
            })
    }
}

/// The mean peak loss on the paths where an event was and was not triggered.
pub struct EventLossSplit<'a> {
    pub id: &'a str,
    pub probability: f64,
    pub triggered_loss: f64,
    pub untriggered_loss: f64,
}

impl EventLossSplit<'_> {
    /// Returns the between-group variance, p (1 - p) (difference of means)^2.
    fn compute_explained_variance(&self) -> f64 {
        self.probability
            * (1.0 - self.probability)
            * (self.triggered_loss - self.untriggered_loss).powi(2)
    }
}

/// The main causal path to a variable.
pub struct CausalPathFact {
    pub fact: RunFact,
    /// Whether the variable's move is inferred from another variable instead of caused by it.
    pub is_inferred: bool,
}

/// Holdings that are reported together.
pub struct HoldingGroup<'a> {
    pub id: String,
    /// The label of the variable that they are priced on.
    pub variable_label: Option<&'a str>,
    pub positions: Vec<&'a PositionResult>,
}

impl HoldingGroup<'_> {
    pub fn sum_peak_loss(&self) -> f64 {
        self.positions
            .iter()
            .map(|position| position.peak_loss)
            .sum()
    }

    pub fn build_fact(&self, field: &str, description: &str, figure: FactValue) -> RunFact {
        let label = format!(
            "{}: {description}",
            format_list(self.positions.iter().map(|position| &position.name), 1)
        );
        RunFact::new(format!("holdings.{}.{field}", self.id), label, figure)
            .with_source("portfolio.positions")
    }

    pub fn build_names_fact(&self) -> RunFact {
        let names = match self
            .variable_label
            .filter(|_| self.positions.len() > MAX_NAMED_HOLDINGS)
        {
            Some(variable_label) => {
                let count = format_count(self.positions.len() as u64, "holding");
                format!("the {count} priced on {variable_label}")
            }
            None => format_list(
                self.positions.iter().map(|position| &position.name),
                MAX_NAMED_HOLDINGS - 1,
            ),
        };
        self.build_fact("names", "names", FactValue::from_name(names))
    }

    pub fn build_peak_loss_fact(&self) -> RunFact {
        self.build_loss_fact("peakLoss", "peak loss", self.sum_peak_loss())
    }

    pub fn build_end_loss_fact(&self) -> RunFact {
        self.build_loss_fact(
            "meanLoss",
            "mean loss at the end",
            self.positions
                .iter()
                .map(|position| position.mean_loss)
                .sum(),
        )
    }

    /// Builds a loss fact. Only the focus group gets a fraction of its own value, which would
    /// otherwise be confused with a fraction of the portfolio.
    pub fn build_loss_fact(&self, field: &str, description: &str, value: f64) -> RunFact {
        let gross_value: f64 = self
            .positions
            .iter()
            .map(|position| position.value.abs())
            .sum();
        self.build_fact(
            field,
            description,
            FactValue::Loss {
                value,
                fraction: (self.id == "focus" && gross_value > 0.0).then(|| value / gross_value),
            },
        )
    }
}

pub fn build_date_fact(id: &str, label: &str, value: IsoDateTime) -> RunFact {
    RunFact::new(id, label, FactValue::Date { value })
}

pub fn build_name_fact(id: &str, label: &str, name: &str) -> RunFact {
    RunFact::new(id, label, FactValue::from_name(name))
}

pub fn build_fraction_fact(id: &str, label: &str, value: f64) -> RunFact {
    RunFact::new(id, label, FactValue::Fraction { value })
}

pub fn build_event_name_fact(id: &str) -> RunFact {
    build_name_fact(&format!("events.{id}"), "event", id)
}
