//! The permitted trades of a portfolio. Each leg is one variable of the linear program.

use adam_portfolio::{Exposure, Holding, Instrument, Portfolio};
use indexmap::IndexMap;

use super::trades::TradeLimits;

/// Above this leg count, similar legs are merged.
const MAX_UNMERGED_LEGS: usize = 1000;

/// Legs are merged if their weights per unit traded round to the same multiple of the reciprocal
/// of this; a heuristic.
const QUANTA_PER_UNIT: f64 = 8.0;

/// One direction of trade in one instrument, or in several in fixed proportions.
pub struct TradeLeg {
    pub allocations: Vec<LegAllocation>,
    /// 1 to increase the position as it is listed, and −1 to reduce it.
    pub direction: f64,
    pub max_amount: f64,
    pub opens_short: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub struct LegAllocation {
    /// The index in the universe.
    pub instrument: usize,
    /// The fraction of the leg.
    pub fraction: f64,
}

pub fn is_option(holding: &Holding) -> bool {
    matches!(holding.instrument, Instrument::Option { .. })
}

/// Returns the size of a position: its value for an option, and otherwise its exposure.
pub fn get_position_amount(holding: &Holding) -> f64 {
    if is_option(holding) {
        holding.value
    } else {
        holding.exposure
    }
}

/// Builds the legs of `universe`, whose first `held_count` holdings are held and whose others are
/// candidate hedges.
pub fn build_legs(
    universe: &Portfolio,
    exposure: &Exposure,
    held_count: usize,
    capital: f64,
    limits: &TradeLimits,
) -> Vec<TradeLeg> {
    let mut legs = Vec::new();
    for (instrument, (holding, position)) in universe
        .holdings
        .iter()
        .zip(exposure.get_positions())
        .enumerate()
    {
        let Some(position) = position.as_ref().ok().filter(|position| {
            !position.get_weights().is_empty() && get_position_amount(holding) != 0.0
        }) else {
            continue;
        };
        let size = get_position_amount(holding).abs() / capital;
        let is_short = get_position_amount(holding) < 0.0;
        let mut push_leg = |direction, max_amount, opens_short| {
            legs.push(TradeLeg {
                allocations: vec![LegAllocation {
                    instrument,
                    fraction: 1.0,
                }],
                direction,
                max_amount,
                opens_short,
            })
        };
        if instrument >= held_count {
            push_leg(1.0, size, is_short);
            continue;
        }
        push_leg(-1.0, size, false);
        // Idiosyncratic risk is not in the program, which would otherwise concentrate in one
        // company.
        if !position.is_pooled && !is_option(holding) && (!is_short || limits.short.is_some()) {
            push_leg(1.0, f64::INFINITY, is_short);
            if limits.short.is_some() && !is_short {
                push_leg(-1.0, f64::INFINITY, true);
            }
        }
    }
    // A position limit applies to each instrument, so it prevents merging.
    match legs.len() > MAX_UNMERGED_LEGS && limits.position.is_none() {
        true => merge_similar_legs(legs, universe, exposure, held_count),
        false => legs,
    }
}

/// Merges legs that have the same terms in nearly the same proportions, such as bonds within 1/8
/// year of duration. Bounded legs are traded pro rata; of unbounded legs, the first represents the
/// group. Every limit is still satisfied exactly.
fn merge_similar_legs(
    legs: Vec<TradeLeg>,
    universe: &Portfolio,
    exposure: &Exposure,
    held_count: usize,
) -> Vec<TradeLeg> {
    let mut groups = IndexMap::<_, Vec<TradeLeg>>::new();
    for leg in legs {
        let instrument = leg.allocations[0].instrument;
        let holding = &universe.holdings[instrument];
        let weights = exposure.get_positions()[instrument]
            .as_ref()
            .map_or(&[][..], |position| position.get_weights());
        let quantize = |value: f64| {
            (QUANTA_PER_UNIT * leg.direction * value / get_position_amount(holding).abs()).round()
                as i64
        };
        let group_key = (
            weights.iter().map(|entry| entry.term).collect::<Vec<_>>(),
            [
                weights[0].weight,
                holding.value,
                get_position_amount(holding),
            ]
            .map(quantize),
            [
                leg.direction > 0.0,
                leg.opens_short,
                leg.max_amount.is_finite(),
            ],
            instrument.checked_sub(held_count),
        );
        groups.entry(group_key).or_default().push(leg);
    }
    let merge_group = |mut group: Vec<TradeLeg>| {
        let max_amount: f64 = group.iter().map(|leg| leg.max_amount).sum();
        if max_amount.is_finite() {
            group[0].allocations = group
                .iter()
                .map(|leg| LegAllocation {
                    fraction: leg.max_amount / max_amount,
                    ..leg.allocations[0]
                })
                .collect();
        }
        TradeLeg {
            max_amount,
            ..group.swap_remove(0)
        }
    };
    groups.into_values().map(merge_group).collect()
}
