//! Interprets a quantity for one variable: level or change, direction, and unit.

use adam_model::world::{Variable, World};

use super::{
    lexicon::Cue,
    quantity::{Quantity, QuantityUnit},
    tokens::{Sentence, Token, TokenKind},
};
use crate::{
    options::{ShockSize, ShockSpec},
    what_if::{self, round_float_noise},
};

/// A variable as the sentence names it.
#[derive(Clone, Copy)]
pub struct VariableMention<'a> {
    pub name: &'a str,
    /// For the curve, its longest tenor.
    pub variable: &'a Variable,
    is_inverse: bool,
    /// Whether a growth rate was named by its underlying level, as in "GDP".
    means_level: bool,
}

/// The words that state a move's size.
#[derive(Clone, Copy)]
pub struct SizePhrase<'a> {
    pub quantity: Quantity,
    pub is_level: bool,
    /// The word that gives the direction.
    pub direction: Option<&'a Token<'a>>,
}

pub const DIRECTION_CUES: [Cue; 6] = [
    Cue::Up,
    Cue::Down,
    Cue::SellOff,
    Cue::Rally,
    Cue::Tighten,
    Cue::Shrink,
];

// Heuristic thresholds for inferring an omitted or ambiguous unit from a quantity's magnitude.
/// A percentage change in a rate from which it may be either relative or in points.
const MIN_RELATIVE_RATE_PERCENT: f64 = 10.0;
/// A unitless change in a rate from which it is read as basis points.
const MIN_BASIS_POINT_CHANGE: f64 = 20.0;
/// A unitless change in a rate below which it is read as percentage points.
const MAX_POINT_CHANGE: f64 = 5.0;
/// An index level above which a unitless change of over 100 is read as index points.
const LARGE_INDEX_LEVEL: f64 = 1000.0;
/// A unitless level of a rate above which it is read as basis points.
const MAX_PERCENT_RATE_LEVEL: f64 = 50.0;
/// Plausible ratios of a stated level to the current one.
const PLAUSIBLE_LEVEL_RATIOS: std::ops::Range<f64> = 0.02..50.0;
/// Fraction of the current value by which a level may contradict the stated direction.
const DIRECTION_TOLERANCE: f64 = 0.1;

impl<'a> VariableMention<'a> {
    pub fn from_name(name: &'a str, world: &'a World) -> Option<Self> {
        let id = if what_if::is_yield_curve_name(name, world) {
            what_if::list_yield_tenors(world).last()?.variable
        } else {
            world.lookup_variable(name)?
        };
        Some(Self {
            name,
            variable: &world[id],
            is_inverse: false,
            means_level: false,
        })
    }

    pub fn from_token(token: &'a Token, world: &'a World) -> Option<Self> {
        let TokenKind::Variable { name, is_inverse } = &token.kind else {
            return None;
        };
        let mention = Self::from_name(name, world)?;
        let means_level =
            mention.variable.label.ends_with("growth") && !token.text.contains("growth");
        Some(Self {
            is_inverse: *is_inverse,
            means_level,
            ..mention
        })
    }

    /// Returns 1 for up and -1 for down. A bond that sells off has a higher yield, and a spread
    /// that tightens is lower.
    pub fn get_direction(self, word: &Token) -> f64 {
        let is_up = match () {
            () if word.has_cue(Cue::Tighten) => self.variable.what_if.tenor.is_some(),
            () if word.has_any_cue(&[Cue::SellOff, Cue::Rally]) => {
                word.has_cue(Cue::SellOff) == self.variable.is_rate()
            }
            () => word.has_cue(Cue::Up),
        };
        if is_up { 1.0 } else { -1.0 }
    }

    /// Returns the sizes that `phrase` could mean. It is unambiguous if there is exactly one.
    pub fn infer_sizes(self, phrase: SizePhrase) -> Vec<ShockSize> {
        let Quantity {
            value,
            unit,
            is_signed,
        } = phrase.quantity;
        let direction = phrase.direction.map(|word| self.get_direction(word));
        if unit == QuantityUnit::Times {
            return vec![self.build_multiple(value)];
        }
        if phrase.is_level {
            return self.infer_levels(phrase.quantity, direction);
        }
        let is_contraction = phrase
            .direction
            .is_some_and(|word| word.has_cue(Cue::Shrink))
            || (self.means_level && direction.is_some() && unit == QuantityUnit::Percent);
        let changes = match direction {
            Some(direction) if is_signed && direction * value > 0.0 => vec![value],
            Some(direction) if !is_signed => vec![direction * value],
            None if is_signed => vec![value],
            _ => vec![-value.abs(), value.abs()],
        };
        let is_rate = self.variable.is_rate();
        let interpret_change = |change: f64| match unit {
            QuantityUnit::Percent if is_contraction && self.variable.label.ends_with("growth") => {
                vec![ShockSize::Level(change)]
            }
            QuantityUnit::Percent if is_rate && change.abs() >= MIN_RELATIVE_RATE_PERCENT => vec![
                ShockSize::Times(round_float_noise(1.0 + change / 100.0)),
                ShockSize::Points(change),
            ],
            QuantityUnit::Percent if self.is_inverse => vec![ShockSize::Percent(
                (1e4 / (1.0 + change / 100.0) - 1e4).round() / 100.0,
            )],
            _ if self.is_inverse => Vec::new(),
            QuantityUnit::Percent => vec![ShockSize::Percent(change)],
            QuantityUnit::BasisPoints => vec![ShockSize::BasisPoints(change)],
            QuantityUnit::Money if is_rate => Vec::new(),
            QuantityUnit::Points | QuantityUnit::Money => vec![ShockSize::Points(change)],
            // A rate change of 20 percentage points is implausible, as is one of a quarter of a
            // basis point.
            QuantityUnit::Unitless if is_rate && change.abs() >= MIN_BASIS_POINT_CHANGE => {
                vec![ShockSize::BasisPoints(change)]
            }
            QuantityUnit::Unitless if is_rate && change.abs() < MAX_POINT_CHANGE => {
                vec![ShockSize::Points(change)]
            }
            QuantityUnit::Unitless if is_rate => {
                vec![ShockSize::BasisPoints(change), ShockSize::Points(change)]
            }
            QuantityUnit::Unitless
                if self.variable.unit.as_deref() == Some("points")
                    || (change.abs() > 100.0 && self.variable.initial > LARGE_INDEX_LEVEL) =>
            {
                vec![ShockSize::Points(change)]
            }
            QuantityUnit::Unitless => vec![ShockSize::Percent(change), ShockSize::Points(change)],
            QuantityUnit::Times | QuantityUnit::Time(_) => Vec::new(),
        };
        changes.into_iter().flat_map(interpret_change).collect()
    }

    fn build_multiple(self, factor: f64) -> ShockSize {
        ShockSize::Times(if self.is_inverse {
            round_float_noise(1.0 / factor)
        } else {
            factor
        })
    }

    fn infer_levels(
        self,
        Quantity { value, unit, .. }: Quantity,
        direction: Option<f64>,
    ) -> Vec<ShockSize> {
        let current_value = self.variable.initial;
        let level = match (unit, self.variable.is_rate()) {
            (QuantityUnit::BasisPoints, true) => value / 100.0,
            (QuantityUnit::Unitless, true) if value > MAX_PERCENT_RATE_LEVEL => value / 100.0,
            (QuantityUnit::Unitless | QuantityUnit::Percent | QuantityUnit::Points, true) => value,
            (QuantityUnit::Percent, false) if self.variable.unit.as_deref() == Some("points") => {
                value
            }
            (QuantityUnit::Unitless | QuantityUnit::Points | QuantityUnit::Money, false)
                if PLAUSIBLE_LEVEL_RATIOS.contains(&(value / current_value)) =>
            {
                value
            }
            _ => return Vec::new(),
        };
        let orientation = if self.is_inverse { -1.0 } else { 1.0 };
        match direction {
            _ if self.name == ShockSpec::CURVE => vec![
                ShockSize::Level(level),
                ShockSize::BasisPoints((100.0 * (level - current_value)).round()),
            ],
            // "Falls to" a level above the current one is a mistake, or refers to another date.
            Some(direction)
                if direction * orientation * (level - current_value)
                    < -DIRECTION_TOLERANCE * current_value.abs() =>
            {
                Vec::new()
            }
            _ => vec![ShockSize::Level(level)],
        }
    }

    /// Returns the sizes to offer when the sentence gives none.
    pub fn suggest_sizes(self, direction: Option<f64>) -> Vec<ShockSize> {
        // One step is 100 bp for a rate, and 10% for any other variable.
        let build_size = |(direction, step): (f64, f64)| {
            if self.variable.is_rate() {
                ShockSize::BasisPoints(direction * step * 100.0)
            } else {
                ShockSize::Percent(
                    if self.is_inverse {
                        -direction
                    } else {
                        direction
                    } * step
                        * 10.0,
                )
            }
        };
        direction
            .map_or(vec![(-1.0, 2.0), (1.0, 2.0)], |direction| {
                vec![(direction, 1.0), (direction, 2.0), (direction, 4.0)]
            })
            .into_iter()
            .map(build_size)
            .collect()
    }
}

impl<'a> Sentence<'a> {
    /// Parses the quantity at `index`, using the direction words within `span`.
    pub fn parse_size_phrase(
        &'a self,
        index: usize,
        span: std::ops::Range<usize>,
    ) -> Option<SizePhrase<'a>> {
        let quantity = self.tokens[index].as_quantity()?;
        let direction_indices =
            span.filter(|&other| self.tokens[other].has_any_cue(&DIRECTION_CUES));
        let direction_index =
            direction_indices.min_by_key(|&other| (other.abs_diff(index), other > index));
        let next = self.tokens.get(index + 1);
        // In "exposed to a 10% fall" and "hit by 20% lower prices", the quantity is a change.
        let is_change = direction_index.is_some_and(|direction_index| {
            direction_index == index + 1
                || (direction_index == index + 2
                    && next.is_some_and(|next| next.as_variable().is_some()))
        });
        let is_level = !is_change
            && match self.find_previous_token(index) {
                Some(word) if word.has_cue(Cue::To) => true,
                Some(word)
                    if word.has_cue(Cue::Of)
                        || quantity.unit == QuantityUnit::Money && word.text != "by" =>
                {
                    direction_index.is_none() && !quantity.is_signed
                }
                _ => {
                    direction_index.is_none()
                        && !quantity.is_signed
                        && quantity.unit != QuantityUnit::BasisPoints
                        && next.is_some_and(|next| next.as_variable().is_some())
                        && self.tokens.get(index + 2).is_none_or(|word| {
                            !word.matches_phrase(&["shock", "move", "change", "stress", "shift"])
                        })
                }
            };
        Some(SizePhrase {
            quantity,
            is_level,
            direction: direction_index.map(|direction_index| &self.tokens[direction_index]),
        })
    }
}
