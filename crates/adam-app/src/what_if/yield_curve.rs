//! Extends a move of some yields to the rest of the curve.

use adam_core::names::normalize_name;
use adam_model::{
    scenario::{EventMode, ShockTransform},
    world::{VariableId, World},
};

use super::resolved_move::{ResolvedMove, ResolvedShock};
use crate::options::ShockSpec;

/// Decay scale of a move over squared log tenor; approximates how Treasury yields move with the
/// 10-year.
const TENOR_DECAY_SCALE: f64 = 10.0;

/// A yield variable and its maturity.
#[derive(Clone, Copy, Debug)]
pub struct YieldTenor {
    pub variable: VariableId,
    /// Zero for the policy rate.
    pub years: f64,
}

/// The change of the yield at one tenor.
#[derive(Clone, Copy)]
struct CurvePoint {
    log_tenor: f64,
    change: f64,
    /// The index of the move that causes the change.
    move_index: usize,
}

/// Returns the world's yield variables, shortest tenor first.
pub fn list_yield_tenors(world: &World) -> Vec<YieldTenor> {
    let mut tenors: Vec<_> = world
        .iter_ids()
        .filter_map(|variable| {
            let years = world[variable].what_if.tenor?;
            Some(YieldTenor { variable, years })
        })
        .collect();
    tenors.sort_by(|a, b| a.years.total_cmp(&b.years));
    tenors
}

/// Returns whether `name` refers to the whole yield curve, and `world` has one.
pub fn is_yield_curve_name(name: &str, world: &World) -> bool {
    [
        ShockSpec::CURVE,
        "rates",
        "interestrates",
        "yields",
        "treasuryyields",
        "yieldcurve",
    ]
    .contains(&normalize_name(name).as_str())
        && !list_yield_tenors(world).is_empty()
}

/// Adds shocks to the yields that `moves` does not name. The policy rate propagates through the
/// world's links instead.
pub(super) fn propagate_curve_shocks(moves: &mut [ResolvedMove], world: &World) {
    let mut knots = Vec::new();
    let mut unshocked_tenors = Vec::new();
    let mut is_policy_rate_shocked = false;
    for tenor in list_yield_tenors(world) {
        match find_explicit_change(moves, tenor, world) {
            Some(point) if point.log_tenor.is_infinite() => is_policy_rate_shocked = true,
            Some(point) => knots.push(point),
            None => unshocked_tenors.push(tenor),
        }
    }
    for tenor in unshocked_tenors {
        let log_tenor = libm::log(tenor.years);
        if log_tenor.is_infinite() || (is_policy_rate_shocked && log_tenor < 0.0) {
            continue;
        }
        let Some(point) = interpolate_change(&knots, log_tenor) else {
            continue;
        };
        let cause = &mut moves[point.move_index];
        // An observed yield already moves its neighbours through conditioning.
        if cause.mode == EventMode::Intervene {
            cause.shocks.push(ResolvedShock {
                variable: tenor.variable,
                transform: ShockTransform::AbsoluteChange,
                // Rounds percentage points to a whole basis point.
                size: (100.0 * point.change).round() / 100.0,
            });
            cause.propagated_count += 1;
        }
    }
}

fn find_explicit_change(
    moves: &[ResolvedMove],
    tenor: YieldTenor,
    world: &World,
) -> Option<CurvePoint> {
    let initial = world[tenor.variable].initial;
    moves
        .iter()
        .enumerate()
        .find_map(|(move_index, resolved_move)| {
            let shock = resolved_move
                .shocks
                .iter()
                .find(|shock| shock.variable == tenor.variable)?;
            Some(CurvePoint {
                log_tenor: libm::log(tenor.years),
                change: shock.transform.apply_size(initial, shock.size) - initial,
                move_index,
            })
        })
}

/// Between two of the sorted `knots`, the change is linear in log tenor. Outside them it is the
/// nearest knot's change times exp(−ln²(ratio of tenors) / [`TENOR_DECAY_SCALE`]).
fn interpolate_change(knots: &[CurvePoint], log_tenor: f64) -> Option<CurvePoint> {
    let below = knots.iter().rfind(|knot| knot.log_tenor <= log_tenor);
    let above = knots.iter().find(|knot| knot.log_tenor > log_tenor);
    let anchor = below.or(above)?;
    let distance = log_tenor - anchor.log_tenor;
    let change = match below.zip(above) {
        Some((below, above)) => {
            below.change
                + (above.change - below.change) * distance / (above.log_tenor - below.log_tenor)
        }
        None => anchor.change * libm::exp(-distance.powi(2) / TENOR_DECAY_SCALE),
    };
    Some(CurvePoint {
        log_tenor,
        change,
        move_index: anchor.move_index,
    })
}
