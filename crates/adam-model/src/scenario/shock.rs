//! Reads an event's shocks and their correlations.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    limits,
    time::format_iso,
};

use super::{
    GaussianCopula, Shock, ShockDistribution, ShockFunction, ShockTransform,
    reader::ScenarioReader, yaml::YamlNode,
};
use crate::world::{Variable, VariableId, VariableScale};

const OVERRIDE_FUNCTION: &str = "timeseries_override";

/// An event's shocks and the copula that correlates them.
pub(super) struct CorrelatedShocks {
    pub shocks: Vec<Shock>,
    pub copula: GaussianCopula,
}

impl ScenarioReader<'_> {
    pub(super) fn read_shocks(&mut self, definition: &YamlNode) -> Option<CorrelatedShocks> {
        let entries = definition.get("shockParameters")?.get_items();
        let has_only_correlations = |entry: &&YamlNode| matches!(entry.get_entries(), [(key, _)] if key == "correlationMatrix");
        let mut shocks: Vec<Shock> = Vec::new();
        let mut is_complete = true;
        for entry in entries.iter().filter(|entry| !has_only_correlations(entry)) {
            match self.read_shock(entry) {
                Some(shock)
                    if shocks
                        .iter()
                        .any(|earlier| earlier.variable == shock.variable) =>
                {
                    let name = quote_text(&self.world[shock.variable].name);
                    self.diagnostics.add_error(
                        shock
                            .location
                            .build_diagnostic(format!("{name} is shocked twice in one event"))
                            .with_hint("Keep one shock."),
                    );
                }
                Some(shock) => shocks.push(shock),
                None => is_complete = false,
            }
        }
        let copula = self.read_copula(entries, &shocks, is_complete);
        is_complete.then_some(CorrelatedShocks {
            shocks,
            copula: copula?,
        })
    }

    fn read_shock(&mut self, entry: &YamlNode) -> Option<Shock> {
        let world = self.world;
        let variable = self.parse_field(entry, "variable", |name| world.resolve_variable(name));
        let ramp = self.parse_field(entry, "ramp", str::parse);
        let function = self.read_shock_function(entry, variable);
        for key in ["variable", "shockFunction"] {
            let closest_key = adam_core::names::find_closest_name(
                key,
                entry.get_entries().iter().map(|(key, _)| key.as_str()),
            );
            if closest_key.is_none() {
                self.diagnostics.add_error(
                    self.locate_node(entry)
                        .build_diagnostic(format!("this shock has no `{key}`"))
                        .with_hint("Add it."),
                );
            }
        }
        Some(Shock {
            variable: variable?,
            function: function?,
            ramp,
            location: self.locate_node(entry),
        })
    }

    fn read_shock_function(
        &mut self,
        entry: &YamlNode,
        variable: Option<VariableId>,
    ) -> Option<ShockFunction> {
        let node = entry.get("shockFunction")?;
        let (name, argument) = match (node.as_str(), node.get_entries()) {
            (Some(name), _) => (name, None),
            (None, [(name, argument)]) => (name.as_str(), Some(argument)),
            _ => {
                return self.record_error(
                    node,
                    Diagnostic::new("a shock has exactly one function")
                        .with_hint("Write it as in `{ percentage_change: -0.2 }`."),
                );
            }
        };
        if name == OVERRIDE_FUNCTION {
            return self.read_series_override(entry, argument.unwrap_or(entry), variable?);
        }
        let transform = ShockTransform::ALL
            .into_iter()
            .find(|transform| transform.get_key() == name)?;
        if let Some(unexpected) = entry.get("file").or(entry.get("column")) {
            return self.record_error(
                unexpected,
                Diagnostic::new(format!("only {OVERRIDE_FUNCTION} reads a file"))
                    .with_hint("Remove it, or change the function."),
            );
        }
        let (node, size) = match (argument, entry.get("distribution")) {
            (Some(fixed), None) => (fixed, ShockDistribution::Fixed(fixed.as_f64()?)),
            (None, Some(distribution)) => (
                distribution,
                self.record_result(distribution, ShockDistribution::from_node(distribution)?)?,
            ),
            (Some(_), Some(distribution)) => {
                let diagnostic =
                    Diagnostic::new("this shock has both a fixed size and a distribution");
                return self.record_error(
                    distribution,
                    diagnostic
                        .with_hint(format!("Write `shockFunction: {name}` to draw the size.")),
                );
            }
            (None, None) => {
                let diagnostic = Diagnostic::new("this shock has no size");
                return self.record_error(
                    node,
                    diagnostic.with_hint(format!(
                        "Add a `distribution`, or write `shockFunction: {{ {name}: … }}`."
                    )),
                );
            }
        };
        self.record_result(
            node,
            validate_shock_size(transform, size.get_center(), &self.world[variable?]),
        )?;
        /// A rise of 500% or more is more likely a percentage entered as a fraction; a heuristic.
        const SUSPICIOUS_FRACTION: f64 = 5.0;
        if transform == ShockTransform::PercentageChange && size.get_center() >= SUSPICIOUS_FRACTION
        {
            let center = size.get_center();
            let warning = self.locate_node(node).build_diagnostic(format!(
                "a percentage_change of {center} is a rise of {}%",
                center * 100.0
            ));
            self.diagnostics.add_warning(
                warning.with_hint(format!("For {center}%, write {}.", center / 100.0)),
            );
        }
        Some(ShockFunction::Parametric(transform, size))
    }

    fn read_series_override(
        &mut self,
        entry: &YamlNode,
        source: &YamlNode,
        variable: VariableId,
    ) -> Option<ShockFunction> {
        if let Some(unexpected) = entry.get("distribution").or(entry.get("ramp")) {
            return self.record_error(
                unexpected,
                Diagnostic::new(format!(
                    "{OVERRIDE_FUNCTION} does not accept a distribution or a ramp"
                ))
                .with_hint("Remove the distribution or ramp."),
            );
        }
        let Some(file) = source.get("file") else {
            return self.record_error(
                source,
                Diagnostic::new(format!("{OVERRIDE_FUNCTION} needs a `file`"))
                    .with_hint("Name a table of dated values."),
            );
        };
        // If the limit is exceeded, the error is already recorded; load no more files.
        limits::OVERRIDE_VALUES
            .check_amount(self.override_value_count)
            .ok()?;
        let variable = &self.world[variable];
        let series = self.series_source.load_series(
            file.as_str()?,
            source.get("column").and_then(YamlNode::as_str),
            variable,
        );
        let series = self.record_result(file, series)?;
        self.override_value_count += series.0.len() as u64 + self.step_count;
        self.record_result(
            file,
            limits::OVERRIDE_VALUES.check_amount(self.override_value_count),
        )?;
        if let Some(&(date, value)) = series
            .0
            .iter()
            .find(|(_, value)| variable.scale == VariableScale::Log && *value <= 0.0)
        {
            let diagnostic = Diagnostic::new(format!(
                "the file has {value} on {}, but {} is always above zero",
                format_iso(date),
                variable.name
            ));
            return self.record_error(
                file,
                diagnostic.with_hint("Correct the value, or put the variable on wsm:Level."),
            );
        }
        Some(ShockFunction::Override(series))
    }
}

/// Rejects a shock whose central size is infeasible. Rare infeasible samples are clamped instead.
fn validate_shock_size(
    transform: ShockTransform,
    size: f64,
    variable: &Variable,
) -> Result<(), Diagnostic> {
    let is_price = variable.scale == VariableScale::Log;
    match transform {
        _ if size.abs() > f64::from(f32::MAX) => Err(Diagnostic::new(format!(
            "a size of {size:e} is too large to simulate"
        ))
        .with_hint("Check its units.")),
        ShockTransform::PercentageChange if size < -1.0 || (is_price && size == -1.0) => {
            let percent = -size * 100.0;
            let diagnostic = Diagnostic::new(format!(
                "a percentage_change of {size} would take {} down by {percent}%",
                variable.name
            ));
            Err(diagnostic.with_hint(format!(
                "It is a fraction: for {size}%, write {}.",
                size / 100.0
            )))
        }
        ShockTransform::AbsoluteValue if is_price && size <= 0.0 => Err(Diagnostic::new(format!(
            "{} is always above zero, so it cannot be set to {size}",
            variable.name
        ))
        .with_hint("For a relative move, use percentage_change.")),
        ShockTransform::AbsoluteChange if is_price && variable.initial + size <= 0.0 => {
            Err(Diagnostic::new(format!(
                "{} starts at {} and is always above zero, so it cannot change by {size}",
                variable.name, variable.initial
            ))
            .with_hint("For a relative move, use percentage_change."))
        }
        _ => Ok(()),
    }
}
