//! A bond: its credit class, duration and convexity, and its response to yields and spreads.

use adam_core::names::normalize_name;
use adam_model::world::{VariableId, World};
use serde::{Deserialize, Serialize};

use super::{
    GridPoint, InstrumentCompiler, PricedPosition, PricingTerm, TermKey, VariableChange,
    WeightedTerm, interpolate_on_grid,
};
use crate::market::{BBB_YIELD, TEN_YEAR_YIELD, TREASURY_CURVE};

/// A duration is interpolated between the two nearest multiples of this.
const DURATION_STEP: f64 = 1.0;

/// Which spread a bond pays over Treasuries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum CreditClass {
    Treasury,
    Mortgage,
    /// AAA and AA.
    Prime,
    SingleA,
    TripleB,
    HighYield,
}

impl CreditClass {
    /// Parses a rating in any agency's notation, or the name of a market segment.
    pub fn from_rating(rating: &str) -> Option<Self> {
        Some(
            match normalize_name(rating).trim_end_matches(['1', '2', '3']) {
                "treasury" | "government" | "govt" | "ust" => Self::Treasury,
                "mortgage" | "mbs" => Self::Mortgage,
                "aaa" | "aa" | "agency" => Self::Prime,
                "a" => Self::SingleA,
                "bbb" | "baa" | "ig" | "investmentgrade" => Self::TripleB,
                "bb" | "ba" | "b" | "ccc" | "caa" | "cc" | "ca" | "c" | "hy" | "highyield" => {
                    Self::HighYield
                }
                // Default, selective default and restricted default.
                "d" | "sd" | "rd" => Self::HighYield,
                _ => return None,
            },
        )
    }

    pub fn get_label(self) -> &'static str {
        match self {
            Self::Treasury => "Treasury",
            Self::Mortgage => "mortgage",
            Self::Prime => "AA",
            Self::SingleA => "A",
            Self::TripleB => "BBB",
            Self::HighYield => "high-yield",
        }
    }
}

/// Returns the modified duration of a bond with semiannual coupons. `coupon` and `yield_` are
/// fractions.
pub fn compute_modified_duration(years: f64, coupon: f64, yield_: f64) -> f64 {
    let growth = 1.0 + yield_ / 2.0;
    let mut price = 0.0;
    let mut time_weighted_value = 0.0;
    for periods_to_maturity in 0..(2.0 * years).ceil() as u32 {
        let time = years - f64::from(periods_to_maturity) / 2.0;
        let present_value =
            (coupon / 2.0 + f64::from(periods_to_maturity == 0)) * libm::pow(growth, -2.0 * time);
        price += present_value;
        time_weighted_value += time * present_value;
    }
    if price > 0.0 {
        time_weighted_value / price / growth
    } else {
        0.0
    }
}

/// Returns the convexity of a par bond with duration D and yield y = 5%: 2·(yD + (1 − yD)·ln(1 −
/// yD)) / y². For a duration that such a bond cannot reach, a lower y is used.
pub fn estimate_convexity(duration: f64) -> f64 {
    const ASSUMED_YIELD: f64 = 0.05;
    /// Keeps yD below 1, the value for a perpetuity; a heuristic.
    const MAX_YIELD_DURATION: f64 = 0.85;
    /// Below this, cancellation makes the formula less accurate than its limit D².
    const MIN_YIELD_DURATION: f64 = 1e-4;
    let x = (ASSUMED_YIELD * duration.abs()).min(MAX_YIELD_DURATION);
    if x < MIN_YIELD_DURATION {
        return duration * duration;
    }
    2.0 * (x + (1.0 - x) * libm::log1p(-x)) * (duration / x).powi(2)
}

/// Returns the duration of a Treasury with a maturity of `years`, priced at par to yield 4%.
fn compute_par_duration(years: f64) -> f64 {
    const ASSUMED_YIELD: f64 = 0.04;
    -libm::expm1(-ASSUMED_YIELD * years) / ASSUMED_YIELD
}

/// The term for a yield's change as a fraction.
#[derive(Clone, Copy)]
pub(super) struct YieldTerm {
    /// The primary variable of the yield.
    variable: VariableId,
    change: usize,
}

impl InstrumentCompiler<'_> {
    fn intern_yield_term(
        &mut self,
        credit: CreditClass,
        grid_index: i64,
    ) -> Result<YieldTerm, String> {
        if let Some(&cached) = self.yields.get(&(credit, grid_index)) {
            return Ok(cached);
        }
        let components =
            build_yield_components(self.world, credit, grid_index as f64 * DURATION_STEP)
                .ok_or_else(|| format!("the world has no {} yield", credit.get_label()))?;
        let changes = components
            .iter()
            .map(|&YieldComponent { variable, weight }| VariableChange {
                variable,
                weight: weight / 100.0,
                initial: self.world[variable].initial,
            });
        let term = YieldTerm {
            variable: components[0].variable,
            change: self.push_term(PricingTerm::Change(changes.collect())),
        };
        Ok(*self.yields.entry((credit, grid_index)).or_insert(term))
    }

    /// Compiles a bond as the single term e^(−D·Δy).
    pub(super) fn compile_zero_coupon_bond(
        &mut self,
        duration: f64,
        credit: CreditClass,
    ) -> Result<PricedPosition, String> {
        let YieldTerm { variable, change } =
            self.intern_yield_term(credit, (duration / DURATION_STEP).round() as i64)?;
        let term = self.push_term(PricingTerm::Discount { change, duration });
        Ok(PricedPosition::from_term(Some(variable), term))
    }

    /// Compiles a bond as e^(−D·Δy)·(1 + ½(C − D²)·Δy²), which has duration D and convexity C.
    /// Unlike the quadratic approximation, it does not increase again when yields rise by many
    /// points.
    pub(super) fn compile_bond(
        &mut self,
        duration: f64,
        convexity: f64,
        credit: CreditClass,
    ) -> Result<PricedPosition, String> {
        let grid_convexity: f64 = interpolate_on_grid(duration, DURATION_STEP)
            .map(|GridPoint { index, weight }| weight * (index as f64 * DURATION_STEP).powi(2))
            .sum();
        let mut position = PricedPosition::default();
        for GridPoint { index, weight } in interpolate_on_grid(duration, DURATION_STEP) {
            let YieldTerm { variable, change } = self.intern_yield_term(credit, index)?;
            let discount = self.intern_term(
                TermKey::Discount(change),
                PricingTerm::Discount {
                    change,
                    duration: index as f64 * DURATION_STEP,
                },
            );
            let convexity_term = self.intern_term(
                TermKey::Convexity(change),
                PricingTerm::Convexity { change, discount },
            );
            position.weights.extend([
                WeightedTerm {
                    term: discount,
                    weight,
                },
                WeightedTerm {
                    term: convexity_term,
                    weight: weight * 0.5 * (convexity - grid_convexity),
                },
            ]);
            position.variable = position
                .variable
                .filter(|_| weight < 0.5)
                .or(Some(variable));
        }
        Ok(position)
    }
}

/// A variable of a weighted sum that gives a yield.
#[derive(Clone, Copy)]
struct YieldComponent {
    variable: VariableId,
    weight: f64,
}

/// Returns the Treasury yield at `duration`, interpolated between the two nearest tenors, with the
/// nearer first.
fn interpolate_treasury_curve(world: &World, duration: f64) -> Option<Vec<YieldComponent>> {
    let (variables, durations): (Vec<VariableId>, Vec<f64>) = TREASURY_CURVE
        .iter()
        .filter_map(|tenor| {
            Some((
                world.lookup_variable(tenor.variable)?,
                compute_par_duration(tenor.years),
            ))
        })
        .unzip();
    let long = durations.partition_point(|&tenor| tenor < duration.abs());
    let short = long.saturating_sub(1);
    if long == 0 || long == variables.len() {
        return Some(vec![YieldComponent {
            variable: *variables.get(short)?,
            weight: 1.0,
        }]);
    }
    let weight = (duration.abs() - durations[short]) / (durations[long] - durations[short]);
    let mut components = vec![
        YieldComponent {
            variable: variables[short],
            weight: 1.0 - weight,
        },
        YieldComponent {
            variable: variables[long],
            weight,
        },
    ];
    components.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    Some(components)
}

/// Returns the yield of a bond with this `duration`: a spread plus the Treasury yield. Higher
/// ratings use a fraction of the BBB spread.
fn build_yield_components(
    world: &World,
    credit: CreditClass,
    duration: f64,
) -> Option<Vec<YieldComponent>> {
    let build_component = |name: &str, weight: f64| {
        Some(YieldComponent {
            variable: world.lookup_variable(name)?,
            weight,
        })
    };
    let build_spread_over_treasuries = |name: &str, weight: f64| {
        Some(vec![
            build_component(name, weight)?,
            build_component(TEN_YEAR_YIELD, -weight)?,
        ])
    };
    let build_spread = |name: &str, weight: f64| Some(vec![build_component(name, weight)?]);
    let build_corporate_spread = |weight| {
        build_spread_over_treasuries(BBB_YIELD, weight)
            .or_else(|| build_spread("Baa_Credit_Spread", weight))
    };
    // Spread sensitivities are model assumptions, not estimates.
    const MORTGAGE_SPREAD_WEIGHT: f64 = 0.5;
    const PRIME_SPREAD_WEIGHT: f64 = 0.5;
    const SINGLE_A_SPREAD_WEIGHT: f64 = 0.75;
    let spread = match credit {
        CreditClass::Treasury => Vec::new(),
        CreditClass::Mortgage => {
            build_spread_over_treasuries("Mortgage_Rate", MORTGAGE_SPREAD_WEIGHT)?
        }
        CreditClass::Prime => build_corporate_spread(PRIME_SPREAD_WEIGHT)?,
        CreditClass::SingleA => build_corporate_spread(SINGLE_A_SPREAD_WEIGHT)?,
        CreditClass::TripleB => build_corporate_spread(1.0)?,
        CreditClass::HighYield => build_spread("High_Yield_Spread", 1.0)?,
    };
    Some([spread, interpolate_treasury_curve(world, duration)?].concat())
}
