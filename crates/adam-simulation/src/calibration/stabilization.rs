//! Damps the feedback links of an unstable world.

use adam_core::{
    progress::{Cancelled, Progress},
    time::Period,
};
use adam_model::world::{Link, World};
use serde::Serialize;

use super::{Calibration, Shrinkage};
use crate::wsm::detect_divergent_variables;

/// The factor that was applied to a link to stabilize its loop.
#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
pub struct LinkDamping {
    pub cause: String,
    pub effect: String,
    pub factor: f64,
}

/// Each iteration multiplies the unstable links by this factor, and the last sets them to zero.
const DAMPING_FACTOR: f64 = 0.9;
const MAX_ITERATIONS: i32 = 40;

impl Calibration {
    /// Damps feedback links until every loop is stable at the world's step. With shrinkage, loops
    /// must also be stable at the daily step that most scenarios use.
    pub fn stabilize_loops(
        &mut self,
        progress: &dyn Progress,
    ) -> Result<Vec<LinkDamping>, Cancelled> {
        let world = &mut self.world;
        let mut steps: Vec<Period> = world
            .step
            .into_iter()
            .chain((self.shrinkage == Shrinkage::On).then_some(Period::DAY))
            .collect();
        steps.dedup();
        let fitted = world.links.clone();
        let mut factors = vec![1.0; world.links.len()];
        for iteration in 1..=MAX_ITERATIONS {
            progress.report_progress(1.0 / f64::from(MAX_ITERATIONS))?;
            let unstable_links = find_unstable_links(world, &steps);
            if unstable_links.is_empty() {
                break;
            }
            for index in unstable_links {
                factors[index] *= if iteration < MAX_ITERATIONS {
                    DAMPING_FACTOR
                } else {
                    0.0
                };
                let mechanism = fitted[index].mechanism;
                world.links[index].mechanism =
                    mechanism.with_weight(factors[index] * mechanism.get_weight().unwrap_or(0.0));
            }
        }
        let mut dampings = Vec::new();
        for (index, factor) in factors
            .into_iter()
            .enumerate()
            .filter(|&(_, factor)| factor < 1.0)
        {
            let source = world.links[index].evidence.source.get_or_insert_default();
            *source = format!("{source}; multiplied by {factor:.2} for stability");
            let get_name = |id| world[id].name.clone();
            dampings.push(LinkDamping {
                cause: get_name(fitted[index].cause),
                effect: get_name(fitted[index].effect),
                factor,
            });
        }
        dampings.dedup();
        Ok(dampings)
    }
}

/// Returns the feedback links that close a loop among divergent variables, with no other such loop
/// upstream.
fn find_unstable_links(world: &World, steps: &[Period]) -> Vec<usize> {
    let Some(is_divergent) = steps
        .iter()
        .map(|&step| detect_divergent_variables(world, step))
        .find(|is_divergent| is_divergent.contains(&true))
    else {
        return Vec::new();
    };
    let candidates = world
        .links
        .iter()
        .enumerate()
        .filter(|(_, link)| link.is_feedback && is_divergent[link.effect.0]);
    let loops: Vec<_> = candidates
        .map(|(index, link)| (index, link, world.mark_descendants([link.effect])))
        .filter(|(_, link, reached)| reached[link.cause.0])
        .collect();
    let is_most_upstream = |(_, link, reached): &&(usize, &Link, Vec<bool>)| {
        loops.iter().all(|(_, other, reached_from_other)| {
            !reached_from_other[link.effect.0] || reached[other.effect.0]
        })
    };
    loops
        .iter()
        .filter(is_most_upstream)
        .map(|&(index, ..)| index)
        .collect()
}
