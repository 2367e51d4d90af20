//! Reads each variable's own parameters.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    limits,
};

use super::{FEEDBACK_PREDICATE, PropertyGroup, WorldReader, group_properties};
use crate::world::{
    CalibrationHints, TailMixture, Variable, VariableScale, VolatilityDriver, WhatIfMetadata,
    rdf::{PropertyReader, get_term_text},
};

const VARIABLES_QUERY: &str = "SELECT ?variable ?property ?value {
    { SELECT DISTINCT ?variable {
        { ?model acps:includesVariable ?variable } UNION { ?variable a acps:Variable } } }
    OPTIONAL { ?variable ?property ?value } }";

impl WorldReader<'_> {
    pub(super) fn read_variables(&mut self) -> Result<Vec<Variable>, Diagnostic> {
        let resources = group_properties(self.graph.run_select(VARIABLES_QUERY)?, "variable");
        limits::VARIABLES.check_amount(resources.len() as u64)?;
        let mut resources: Vec<_> = resources
            .into_iter()
            .map(|PropertyGroup { row, properties }| (get_term_text(&row["variable"]), properties))
            .collect();
        resources.sort_by(|a, b| a.0.cmp(&b.0));
        self.names = resources.iter().map(|(name, _)| name.clone()).collect();
        if self.names.is_empty() {
            return Err(Diagnostic::new("the model has no variables")
                .with_hint("List them with acps:includesVariable."));
        }
        if let Some(pair) = self.names.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(Diagnostic::new(format!(
                "two variables are named {}",
                quote_text(&pair[0])
            ))
            .with_hint("Rename one."));
        }
        Ok(resources
            .into_iter()
            .map(|(name, properties)| self.read_variable(name, properties))
            .collect())
    }

    fn read_variable(&mut self, name: String, mut properties: PropertyReader) -> Variable {
        // Names become column headers in exported files, where a spreadsheet would evaluate `=x` as
        // a formula.
        if !name.starts_with(|c: char| c.is_alphanumeric() || c == '_')
            || name == "path"
            || name == "date"
        {
            properties.diagnostics.push(
                Diagnostic::new("this cannot be a variable's name")
                    .with_hint("Begin with a letter, and avoid `path` and `date`."),
            );
        }
        let hints = CalibrationHints::from_properties(&mut properties);
        if self.requires_initial_values && !hints.has_initial_value {
            properties.diagnostics.push(
                Diagnostic::new("wsm:initialValue is missing")
                    .with_hint("A simulation needs every variable's starting value."),
            );
        }
        let ValueParameters {
            scale,
            initial,
            long_run,
            floor,
            cap,
        } = ValueParameters::from_properties(&mut properties, &hints);
        // Links are read from their annotations.
        properties.take_all(FEEDBACK_PREDICATE);
        let variable = Variable {
            label: properties
                .take_text("rdfs:label")
                .unwrap_or_else(|| name.clone()),
            comment: properties.take_text("rdfs:comment"),
            aliases: properties.take_all("wsm:alias"),
            unit: properties.take_text("wsm:unit"),
            scale,
            initial,
            long_run,
            drift: properties.take_number("wsm:drift").unwrap_or(0.0),
            reversion: properties
                .take_number_where("wsm:reversion", "zero or more", |x| x >= 0.0)
                .unwrap_or(0.0),
            volatility: properties
                .take_number_where("wsm:volatility", "zero or more", |x| x >= 0.0)
                .unwrap_or(0.0),
            floor,
            cap,
            tails: read_tail_mixture(&mut properties),
            volatility_driver: self.read_volatility_driver(&mut properties),
            fitted_period: properties.take_number_where(
                "wsm:fittedPeriod",
                "a positive number of years",
                |x| x > 0.0,
            ),
            source: properties.take_text("acps:hasDataSource"),
            proxy: properties.take_text("wsm:proxy"),
            what_if: WhatIfMetadata::from_properties(&mut properties),
            calibration_hints: hints,
            value_date: properties.take_single(
                "wsm:valueDate",
                "a date such as 2025-12-31",
                |text| text.parse().ok(),
            ),
            name,
        };
        self.report_errors(
            &variable.name,
            &variable.name,
            properties.into_diagnostics(),
        );
        variable
    }

    fn read_volatility_driver(&self, properties: &mut PropertyReader) -> Option<VolatilityDriver> {
        require_all_or_none(
            properties,
            &[
                "wsm:volatilityDriver",
                "wsm:volatilityReference",
                "wsm:volatilityCap",
            ],
        );
        let variable =
            properties.take_single("wsm:volatilityDriver", "a variable of the model", |name| {
                self.resolve_id(name).ok()
            });
        let reference =
            properties.take_number_where("wsm:volatilityReference", "above zero", |x| x > 0.0);
        let offset =
            properties.take_number_where("wsm:volatilityOffset", "below the reference", |x| {
                Some(x) < reference
            });
        let cap = properties.take_number_where("wsm:volatilityCap", "above zero", |x| x > 0.0);
        Some(VolatilityDriver {
            variable: variable?,
            reference: reference?,
            offset: offset.unwrap_or(0.0),
            cap: cap?,
        })
    }
}

/// A variable's scale, initial value, long-run value and bounds.
struct ValueParameters {
    scale: VariableScale,
    initial: f64,
    long_run: f64,
    floor: Option<f64>,
    cap: Option<f64>,
}

impl ValueParameters {
    fn from_properties(properties: &mut PropertyReader, hints: &CalibrationHints) -> Self {
        let scale = properties
            .take_single("wsm:scale", "wsm:Level or wsm:Log", |text| {
                match text.to_lowercase().as_str() {
                    "level" => Some(VariableScale::Level),
                    "log" => Some(VariableScale::Log),
                    _ => None,
                }
            })
            .unwrap_or(VariableScale::Level);
        let mut take_value = |property| match scale {
            VariableScale::Level => properties.take_number(property),
            VariableScale::Log => properties.take_number_where(
                property,
                "above zero on the log scale; use wsm:Level otherwise",
                |x| x > 0.0,
            ),
        };
        let initial = take_value("wsm:initialValue").unwrap_or(1.0);
        let long_run = take_value("wsm:longRunValue").unwrap_or(initial);
        let cap = take_value("wsm:cap");
        let floor = properties
            .take_number("wsm:floor")
            .filter(|&floor| scale == VariableScale::Level || floor > 0.0);
        let is_outside =
            floor.is_some_and(|floor| initial < floor) || cap.is_some_and(|cap| initial > cap);
        if is_outside && hints.has_initial_value {
            properties.diagnostics.push(
                Diagnostic::new("the initial value is outside the floor and cap")
                    .with_hint("Set wsm:initialValue between wsm:floor and wsm:cap."),
            );
        }
        Self {
            scale,
            initial,
            long_run,
            floor,
            cap,
        }
    }
}

fn require_all_or_none(properties: &mut PropertyReader, property_names: &[&str]) {
    let present_count = property_names
        .iter()
        .filter(|property| properties.has_property(property))
        .count();
    if present_count != 0 && present_count != property_names.len() {
        properties.diagnostics.push(
            Diagnostic::new(format!(
                "{} must be given together",
                property_names.join(", ")
            ))
            .with_hint("Give all of them or none."),
        );
    }
}

fn read_tail_mixture(properties: &mut PropertyReader) -> Option<TailMixture> {
    require_all_or_none(properties, &["wsm:tailShare", "wsm:tailScale"]);
    let probability = properties.take_number_where("wsm:tailShare", "between 0 and 1", |x| {
        (0.0..1.0).contains(&x)
    });
    let scale = properties.take_number_where("wsm:tailScale", "from 1 to 100", |x| {
        (1.0..=100.0).contains(&x)
    });
    let max_shift = probability.map_or(0.0, |probability| (1.0 / probability - 1.0).sqrt());
    let expected = "smaller than the root of (1 - share) / share, with a wsm:tailShare";
    let shift = properties.take_number_where("wsm:tailShift", expected, |x| x.abs() < max_shift);
    Some(TailMixture {
        probability: probability?,
        scale: scale?,
        shift: shift.unwrap_or(0.0),
    })
}
