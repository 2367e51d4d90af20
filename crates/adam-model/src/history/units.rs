//! Rejects a series that is not in its variable's unit: a fraction or basis points for a percentage,
//! a rescaled or inverted price, or returns in place of levels.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    time_series::{CellSymbols, DatedValue},
};
use jiff::civil::Date;

use super::currency::CurrencyPair;
use crate::world::{Variable, VariableId, VariableScale, World};

/// The purpose for which a series is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SeriesPurpose {
    /// Observed values, whose dates may be decades from the world's.
    History,
    /// Assumed values that continue from the world's starting levels.
    Scenario,
}

/// A series, with the context needed to validate its unit.
pub struct UnitCheck<'a> {
    pub world: &'a World,
    pub variable: VariableId,
    /// The column's name, for the error.
    pub column: &'a str,
    /// In order of date.
    pub points: &'a [DatedValue],
    pub symbols: CellSymbols,
    pub purpose: SeriesPurpose,
    /// Whether another column of the same table is a rate in percent.
    pub has_percent_sibling: bool,
}

/// One value of a series, and its distance from the date of its variable's starting level.
#[derive(Clone, Copy)]
pub(super) struct ReferenceObservation {
    pub date: Date,
    pub value: f64,
    /// None if the world has no date.
    pub distance_years: Option<f64>,
}

enum UnitError {
    Fraction,
    BasisPoints,
    /// Holds the evidence as a predicate phrase about the column, for the error message.
    Changes(&'static str),
    /// The last value alone is a fraction.
    MixedUnits,
    Inverted(ReferenceObservation),
    Rescaled(ReferenceObservation),
}

/// The largest rate that is plausible as a fraction. Any larger value shows that the column is not
/// in fractions.
pub const MAX_FRACTION: f64 = 0.5;

const PLUS_SIGNS: &str = "has plus signs";
const PERCENT_SIGNS: &str = "has percent signs";

/// In percent. No Treasury yield has exceeded 20%.
const MAX_PLAUSIBLE_YIELD: f64 = 25.0;

// The remaining thresholds are heuristics that trade missed unit errors against rejecting real
// data.

/// An exchange rate in this range could be mistaken for its reciprocal.
const NEAR_PARITY_RANGE: std::ops::Range<f64> = 0.1..10.0;
/// Near parity, only an observation this recent establishes a rate's direction.
const MAX_DIRECTION_AGE_YEARS: f64 = 0.5;
/// The reciprocal's log gap must exceed both this multiple of the direct gap and
/// `MIN_RECIPROCAL_GAP`.
const RECIPROCAL_GAP_MULTIPLE: f64 = 3.0;
const MIN_RECIPROCAL_GAP: f64 = 0.2;
/// A rate is in basis points if its median or maximum exceeds both the multiple of its typical
/// magnitude and the absolute bound.
const MAX_MEDIAN_MULTIPLE: f64 = 15.0;
const MAX_MEDIAN_RATE: f64 = 10.0;
const MAX_MEDIAN_SIGNED_RATE: f64 = 100.0;
const MAX_PEAK_MULTIPLE: f64 = 30.0;
const MAX_PEAK_RATE: f64 = 150.0;
/// A yield whose median exceeds this multiple of its typical magnitude may be rescaled.
const MAX_YIELD_MULTIPLE: f64 = 5.0;
/// A series holds changes if at least one in this many points is negative or changes sign.
const POINTS_PER_NEGATIVE_VALUE: usize = 5;
/// The range of `100 * last / previous` that shows a switch from percent to fractions.
const MIXED_UNITS_RATIO_RANGE: std::ops::Range<f64> = 0.8..1.25;
/// A median smaller than the typical magnitude by this factor suggests fractions or returns.
const FRACTION_SHRINK_FACTOR: f64 = 20.0;
/// Non-zero values that are all at least this large are percentages, not fractions.
const MIN_UNAMBIGUOUS_PERCENT: f64 = 0.1;
/// History older than this may come from a period of near-zero rates.
const RATE_REGIME_YEARS: f64 = 2.0;
/// The longest tenor whose yield a scenario can plausibly set near zero.
const MAX_SHORT_TENOR_YEARS: f64 = 2.0;

impl ReferenceObservation {
    /// Returns the point nearest in time to the initial value of `variable`, or the last point if
    /// the world has no date.
    pub fn find_nearest(
        world: &World,
        variable: &Variable,
        points: impl IntoIterator<Item = DatedValue>,
    ) -> Option<Self> {
        let reference_date = variable.value_date.or(world.as_of);
        let count_days = |date: Date| reference_date.map(|other| (date - other).get_days().abs());
        let DatedValue { date, value } = points
            .into_iter()
            .min_by_key(|&DatedValue { date, .. }| (count_days(date), std::cmp::Reverse(date)))?;
        Some(Self {
            date,
            value,
            distance_years: count_days(date).map(|days| f64::from(days) / 365.0),
        })
    }

    pub fn is_within_years(self, years: f64) -> bool {
        self.distance_years
            .is_some_and(|distance| distance <= years)
    }

    /// Returns |ln(value / level)|.
    pub fn compute_log_gap(self, level: f64) -> f64 {
        libm::log(self.value / level).abs()
    }

    /// Whether the value is an exchange rate of about `level`, and clearly not its reciprocal.
    pub fn matches_direction(self, level: f64) -> bool {
        let gap = self.compute_log_gap(level);
        let reciprocal_gap = self.compute_log_gap(1.0 / level);
        let is_far_from_parity = !NEAR_PARITY_RANGE.contains(&level);
        (is_far_from_parity || self.is_within_years(MAX_DIRECTION_AGE_YEARS))
            && reciprocal_gap > (RECIPROCAL_GAP_MULTIPLE * gap).max(MIN_RECIPROCAL_GAP)
    }
}

impl UnitCheck<'_> {
    /// Checks that the series is in the variable's unit. A variable without a unit or an initial
    /// value accepts any series.
    pub fn validate_unit(&self) -> Result<(), Diagnostic> {
        let variable = &self.world[self.variable];
        let (Some(unit), true) = (
            variable.unit.as_deref(),
            variable.calibration_hints.has_initial_value,
        ) else {
            return Ok(());
        };
        let is_never_negative = variable.scale == VariableScale::Log
            || variable.what_if.tenor.is_some()
            || variable.floor.is_some_and(|floor| floor >= 0.0);
        let error = match variable.scale {
            _ if self.symbols.has_plus_sign && is_never_negative => {
                Some(UnitError::Changes(PLUS_SIGNS))
            }
            VariableScale::Log if self.symbols.has_percent_sign && !variable.is_rate() => {
                Some(UnitError::Changes(PERCENT_SIGNS))
            }
            VariableScale::Level if variable.is_rate() => self.find_rate_error(variable),
            VariableScale::Level => None,
            VariableScale::Log => self.find_price_error(variable),
        };
        error.map_or(Ok(()), |error| {
            Err(self.describe_error(variable, unit, &error))
        })
    }

    fn iter_values(&self) -> impl Iterator<Item = f64> {
        self.points.iter().map(|point| point.value)
    }

    fn compute_median_magnitude(&self) -> Option<f64> {
        let mut magnitudes: Vec<f64> = self.iter_values().map(f64::abs).collect();
        let middle = magnitudes.len().checked_sub(1)?.div_ceil(2);
        Some(*magnitudes.select_nth_unstable_by(middle, f64::total_cmp).1)
    }

    fn find_rate_error(&self, variable: &Variable) -> Option<UnitError> {
        let typical_magnitude = (variable.initial.abs())
            .max(variable.long_run.abs())
            .max(variable.volatility * variable.compute_step_coefficients(1.0).noise_scale);
        let median = self.compute_median_magnitude()?;
        let max = self.iter_values().map(f64::abs).fold(0.0, f64::max);
        if typical_magnitude == 0.0 || max == 0.0 {
            return None;
        }
        // Annualised quarterly growth swung from about -60% to 90% in 2020.
        let has_negative_value = self.iter_values().any(|value| value < 0.0);
        let max_median = if has_negative_value {
            MAX_MEDIAN_SIGNED_RATE
        } else {
            MAX_MEDIAN_RATE
        };
        if median > (MAX_MEDIAN_MULTIPLE * typical_magnitude).max(max_median)
            || max > (MAX_PEAK_MULTIPLE * typical_magnitude).max(MAX_PEAK_RATE)
        {
            return Some(UnitError::BasisPoints);
        }
        // Cboe's yield indices are ten times the yield.
        if variable.what_if.tenor.is_some()
            && median > (MAX_YIELD_MULTIPLE * typical_magnitude).max(MAX_PLAUSIBLE_YIELD)
        {
            let nearest = ReferenceObservation::find_nearest(
                self.world,
                variable,
                self.points.iter().copied(),
            );
            return nearest.map(UnitError::Rescaled);
        }
        let sign_change_count = (self.points.windows(2))
            .filter(|pair| pair[0].value * pair[1].value < 0.0)
            .count();
        if self.purpose == SeriesPurpose::History
            && variable.floor.is_some_and(|floor| floor >= 0.0)
            && sign_change_count >= (self.points.len() / POINTS_PER_NEGATIVE_VALUE).max(2)
        {
            return Some(UnitError::Changes("is often negative"));
        }
        if self.symbols.has_percent_sign {
            return None;
        }
        if let [
            ..,
            DatedValue {
                value: previous, ..
            },
            DatedValue { value: last, .. },
        ] = *self.points
            && variable.what_if.tenor.is_some()
            && previous > 1.0
            && MIXED_UNITS_RATIO_RANGE.contains(&(100.0 * last / previous))
            && !has_two_decimals(last)
        {
            return Some(UnitError::MixedUnits);
        }
        let max_fraction = match variable.what_if.tenor {
            Some(_) => MAX_FRACTION / 2.0,
            None => MAX_FRACTION,
        };
        let is_below_floor = variable.floor.is_some_and(|floor| max < floor);
        (max < max_fraction
            && median < typical_magnitude / FRACTION_SHRINK_FACTOR
            && (is_below_floor || !self.is_near_zero_percentage(variable)))
        .then_some(UnitError::Fraction)
    }

    /// Whether values that are small enough to be fractions are a rate near zero, as short rates
    /// were from 2009 to 2015. Percentages are published to two decimals; fractions need more.
    fn is_near_zero_percentage(&self, variable: &Variable) -> bool {
        if self
            .iter_values()
            .all(|x| x == 0.0 || x.abs() >= MIN_UNAMBIGUOUS_PERCENT)
        {
            return true;
        }
        let starts_near_zero = variable.initial.abs() < MAX_FRACTION;
        self.iter_values().all(has_two_decimals)
            && match self.purpose {
                SeriesPurpose::History => {
                    let points = self.points.iter().copied();
                    let nearest = ReferenceObservation::find_nearest(self.world, variable, points);
                    starts_near_zero
                        || !nearest.is_some_and(|point| point.is_within_years(RATE_REGIME_YEARS))
                }
                SeriesPurpose::Scenario => {
                    variable
                        .what_if
                        .tenor
                        .is_some_and(|tenor| tenor <= MAX_SHORT_TENOR_YEARS)
                        && (starts_near_zero || self.has_percent_sibling)
                }
            }
    }

    fn find_price_error(&self, variable: &Variable) -> Option<UnitError> {
        // One negative price among ordinary ones is real: WTI settled at -36.98 on 2020-04-20.
        let negative_count = self.iter_values().filter(|&value| value < 0.0).count();
        if negative_count >= (self.points.len() / POINTS_PER_NEGATIVE_VALUE).max(2)
            || negative_count > 0
                && self.compute_median_magnitude()? < variable.initial / FRACTION_SHRINK_FACTOR
        {
            return Some(UnitError::Changes("is often negative"));
        }
        // A world starts an index at 100 when its base is arbitrary, so history may have another.
        let is_index = variable.unit.as_deref() == Some("index");
        let has_arbitrary_base = variable.initial == 100.0 || self.world.as_of.is_none();
        if self.purpose == SeriesPurpose::History && is_index && has_arbitrary_base {
            return None;
        }
        let positive_points = || {
            self.points
                .iter()
                .copied()
                .filter(|point| point.value > 0.0)
        };
        let nearest = match self.purpose {
            SeriesPurpose::History => {
                ReferenceObservation::find_nearest(self.world, variable, positive_points())
            }
            SeriesPurpose::Scenario => {
                ReferenceObservation::find_nearest(self.world, variable, positive_points().next())
            }
        }?;
        if CurrencyPair::from_variable(variable).is_some()
            && nearest.matches_direction(1.0 / variable.initial)
        {
            return Some(UnitError::Inverted(nearest));
        }
        let last =
            ReferenceObservation::find_nearest(self.world, variable, positive_points().next_back())
                .filter(|_| self.purpose == SeriesPurpose::History);
        let mut observations = [nearest].into_iter().chain(last);
        observations
            .find(|&observation| !is_plausible_price(variable, observation))
            .map(UnitError::Rescaled)
    }

    fn describe_error(&self, variable: &Variable, unit: &str, error: &UnitError) -> Diagnostic {
        let name = &variable.name;
        let column = quote_text(self.column);
        let last_value = self.iter_values().last().unwrap_or_default();
        let expected = format!("{name} (unit: {unit}) starts at {}", variable.initial);
        let describe_factor = |factor: f64| match self.purpose {
            SeriesPurpose::History => {
                format!("Convert it with --series '{name}={}*{factor}'", self.column)
            }
            SeriesPurpose::Scenario => format!("Multiply the column by {factor}"),
        };
        let (problem, remedy) = match *error {
            UnitError::Fraction => (
                format!(
                    "ends at {last_value} and appears to be a fraction, too small by a factor of 100"
                ),
                describe_factor(100.0),
            ),
            UnitError::BasisPoints => (
                format!(
                    "ends at {last_value} and appears to be in basis points (too large by a factor of \
                     100) or an index level"
                ),
                describe_factor(0.01) + " only if it is in basis points; an index is not a rate",
            ),
            UnitError::Changes(evidence) => (
                format!(
                    "{evidence} and appears to hold returns or changes, which no factor converts \
                     to levels"
                ),
                "Give levels".to_owned(),
            ),
            UnitError::MixedUnits => (
                format!("ends at {last_value}, too small by a factor of 100 beside the row before"),
                "Write every row in percent".to_owned(),
            ),
            UnitError::Inverted(ReferenceObservation { date, value, .. }) => (
                format!("is {value} on {date} and appears to be inverted"),
                "Invert the values, or name the column for the pair that it holds, base currency \
                 first"
                    .to_owned(),
            ),
            UnitError::Rescaled(observation) => {
                let ReferenceObservation { date, value, .. } = observation;
                let factor = estimate_factor(variable, observation);
                let direction = if factor > 1.0 { "small" } else { "large" };
                let ratio = round_to_two_digits(factor.max(1.0 / factor));
                (
                    format!(
                        "is {value} on {date}, too {direction} by a factor of about {ratio}, and \
                         appears to be rescaled or to hold returns"
                    ),
                    describe_factor(factor),
                )
            }
        };
        let override_hint = match self.purpose {
            SeriesPurpose::History => format!("give --series '{name}={}*1'", self.column),
            SeriesPurpose::Scenario
                if matches!(*error, UnitError::Changes(PLUS_SIGNS | PERCENT_SIGNS)) =>
            {
                "remove the signs".to_owned()
            }
            SeriesPurpose::Scenario => {
                "begin the table with a row of the starting levels, dated at the start".to_owned()
            }
        };
        Diagnostic::new(format!("column {column} {problem}: {expected}")).with_hint(format!(
            "{remedy}. If the values are correct, {override_hint}."
        ))
    }
}

/// Whether `observation` can be a value of a price that is now at its starting level. The allowed
/// gap in log terms is ln 3, plus 3 standard deviations of the variable's noise over at least a
/// year, plus 9% a year of growth, which admits an S&P 500 of 68 in 1974 but not in 2025.
fn is_plausible_price(variable: &Variable, observation: ReferenceObservation) -> bool {
    const MAX_RATIO: f64 = 40.0;
    const BASE_RATIO: f64 = 3.0;
    const MAX_STANDARD_DEVIATIONS: f64 = 3.0;
    const MAX_YEARLY_GROWTH: f64 = 0.09;
    let value = observation.value;
    if let (Some(floor), Some(cap)) = (variable.floor, variable.cap) {
        return (floor / 2.0..=2.0 * cap).contains(&value);
    }
    let max_gap = observation
        .distance_years
        .map_or(libm::log(MAX_RATIO), |years| {
            let deviation = variable.volatility
                * variable
                    .compute_step_coefficients(years.max(1.0))
                    .noise_scale;
            libm::log(BASE_RATIO) + MAX_STANDARD_DEVIATIONS * deviation + MAX_YEARLY_GROWTH * years
        });
    observation.compute_log_gap(variable.initial) <= max_gap && value < MAX_RATIO * variable.initial
}

/// Returns the multiplier that would make `observation` plausible: a power of ten if one is close.
fn estimate_factor(variable: &Variable, observation: ReferenceObservation) -> f64 {
    let growth =
        variable.calibration_hints.trend.unwrap_or(0.0) * observation.distance_years.unwrap_or(0.0);
    let ratio = variable.initial * libm::exp(-growth) / observation.value;
    let power_of_ten = libm::exp10(libm::log10(ratio).round());
    /// Within a factor of 2.5 either way; a heuristic that affects only the hint.
    const CLOSE_RATIO_RANGE: std::ops::Range<f64> = 0.4..2.5;
    let is_close = CLOSE_RATIO_RANGE.contains(&(ratio / power_of_ten));
    round_to_two_digits(if is_close { power_of_ten } else { ratio })
}

fn has_two_decimals(value: f64) -> bool {
    /// Absorbs the binary rounding error of a decimal value.
    const TOLERANCE: f64 = 1e-6;
    (100.0 * value - (100.0 * value).round()).abs() < TOLERANCE
}

fn round_to_two_digits(number: f64) -> f64 {
    format!("{number:.1e}").parse().unwrap_or(number)
}
