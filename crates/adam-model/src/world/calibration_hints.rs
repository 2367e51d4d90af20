//! Calibration hints declared in a world. None of them affects a simulation.

use std::range::RangeInclusive;

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    names,
    time::Period,
};
use jiff::civil::Date;

use super::rdf::PropertyReader;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CalibrationHints {
    /// The minimum period over which changes are compared.
    pub horizon: Option<Period>,
    /// The assumed yearly change, including the contribution of links. The drift is solved to match
    /// it.
    pub trend: Option<f64>,
    pub fixed_parameters: Vec<VariableParameter>,
    /// Whether its monthly and slower series are averages over each period.
    pub is_averaged: bool,
    /// The days that are excluded from the fit.
    pub excluded_range: Option<RangeInclusive<Date>>,
    /// A formula over other variables, used if the variable has no series.
    pub proxy_formula: Option<String>,
    /// Columns whose geometric mean is used if the variable has no series.
    pub basket: Vec<String>,
    pub has_initial_value: bool,
    pub has_reversion: bool,
}

/// A parameter of a variable that calibration can hold fixed at its declared value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VariableParameter {
    LongRun,
    Reversion,
    Volatility,
}

/// The prior distribution of a link's weight, centred on the declared value.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum WeightPrior {
    /// The weight may be a placeholder; a few observations outweigh it.
    #[default]
    Vague,
    /// The sign is known, and the magnitude has this standard deviation.
    Normal(f64),
    /// The weight is assumed and not fitted, for example where a regression would be confounded.
    Fixed,
}

impl VariableParameter {
    const ALL: [Self; 3] = [Self::LongRun, Self::Reversion, Self::Volatility];

    /// Returns the local name of the RDF property.
    pub fn get_property_name(self) -> &'static str {
        match self {
            Self::LongRun => "longRunValue",
            Self::Reversion => "reversion",
            Self::Volatility => "volatility",
        }
    }
}

impl CalibrationHints {
    /// Must be called before the variable's own properties are consumed, because it tests for their
    /// presence.
    pub(super) fn from_properties(properties: &mut PropertyReader) -> Self {
        let mut fixed_parameters = Vec::new();
        for name in properties.take_all("wsm:holds") {
            match VariableParameter::ALL
                .into_iter()
                .find(|parameter| parameter.get_property_name() == name)
            {
                Some(parameter) => fixed_parameters.push(parameter),
                None => properties.diagnostics.push(
                    Diagnostic::new(format!(
                        "{} is not a valid value of wsm:holds",
                        quote_text(&name)
                    ))
                    .with_hint(names::suggest_name(
                        &name,
                        VariableParameter::ALL.map(VariableParameter::get_property_name),
                    )),
                ),
            }
        }
        let parse_range = |text: &str| {
            let (first, last) = text.split_once('/')?;
            Some(RangeInclusive {
                start: first.parse().ok()?,
                last: last.parse().ok()?,
            })
        };
        Self {
            horizon: properties.take_period("wsm:horizon"),
            trend: properties.take_number("wsm:trend"),
            fixed_parameters,
            is_averaged: properties
                .take_single("wsm:averaged", "true or false", |text| text.parse().ok())
                == Some(true),
            excluded_range: properties.take_single(
                "wsm:leavesOut",
                "a span such as 2020-01-01/2020-12-31",
                parse_range,
            ),
            proxy_formula: properties.take_text("wsm:standIn"),
            basket: properties.take_all("wsm:basket"),
            has_initial_value: properties.has_property("wsm:initialValue"),
            has_reversion: properties.has_property("wsm:reversion"),
        }
    }
}

impl WeightPrior {
    pub(super) fn from_properties(properties: &mut PropertyReader) -> Self {
        match properties.take_number_where("wsm:priorError", "zero or more", |x| x >= 0.0) {
            None => Self::Vague,
            Some(0.0) => Self::Fixed,
            Some(standard_deviation) => Self::Normal(standard_deviation),
        }
    }

    pub(super) fn get_standard_deviation(self) -> Option<f64> {
        match self {
            Self::Vague => None,
            Self::Normal(standard_deviation) => Some(standard_deviation),
            Self::Fixed => Some(0.0),
        }
    }
}
