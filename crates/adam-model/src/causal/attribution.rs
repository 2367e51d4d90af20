//! Shapley values: each player's mean marginal contribution over all permutations of the players.

use indexmap::IndexSet;
use rand_distr::{Distribution, Uniform};
use rand_xoshiro::{SplitMix64, rand_core::SeedableRng};

/// Above this number of players, permutations are sampled instead of enumerated.
pub const MAX_EXACT_PLAYERS: usize = 6;

pub struct ShapleyGame {
    /// Membership masks. Index 0 is the empty coalition and index 1 the grand coalition.
    coalitions: IndexSet<Vec<bool>>,
    permutations: Vec<Vec<CoalitionStep>>,
    player_count: usize,
}

/// A player that joins, and the index of the resulting coalition.
#[derive(Clone, Copy)]
struct CoalitionStep {
    player: usize,
    coalition: usize,
}

impl ShapleyGame {
    pub fn new(player_count: usize) -> Self {
        let mut coalitions = IndexSet::from([vec![false; player_count], vec![true; player_count]]);
        let mut register_coalitions = |permutation: Vec<usize>| {
            let mut members = vec![false; player_count];
            let add_player = |player: usize| {
                members[player] = true;
                CoalitionStep {
                    player,
                    coalition: coalitions.insert_full(members.clone()).0,
                }
            };
            permutation.into_iter().map(add_player).collect()
        };
        let permutations = if player_count <= MAX_EXACT_PLAYERS {
            enumerate_permutations(player_count)
        } else {
            sample_permutations(player_count)
        };
        Self {
            permutations: permutations
                .into_iter()
                .map(&mut register_coalitions)
                .collect(),
            coalitions,
            player_count,
        }
    }

    /// Iterates over the coalitions that the caller must evaluate.
    pub fn iter_coalitions(&self) -> impl ExactSizeIterator<Item = &[bool]> {
        self.coalitions.iter().map(Vec::as_slice)
    }

    /// Returns the number of permutations, if they are sampled.
    pub fn get_sample_count(&self) -> Option<usize> {
        (self.player_count > MAX_EXACT_PLAYERS).then_some(self.permutations.len())
    }

    /// Returns each player's Shapley value. Marginal contributions along any permutation sum to the
    /// total, so their means do too.
    pub fn compute_shapley_values(&self, coalition_values: &[f64]) -> Vec<f64> {
        let mut shapley_values = vec![0.0; self.player_count];
        for permutation in &self.permutations {
            let mut previous_value = coalition_values[0];
            for &CoalitionStep { player, coalition } in permutation {
                shapley_values[player] += coalition_values[coalition]
                    - std::mem::replace(&mut previous_value, coalition_values[coalition]);
            }
        }
        shapley_values
            .into_iter()
            .map(|sum| sum / self.permutations.len() as f64)
            .collect()
    }
}

fn enumerate_permutations(player_count: usize) -> Vec<Vec<usize>> {
    let insert_next_player = |permutation: Vec<usize>| {
        (0..=permutation.len()).map(move |index| {
            [
                &permutation[..index],
                &[permutation.len()],
                &permutation[index..],
            ]
            .concat()
        })
    };
    (0..player_count).fold(vec![Vec::new()], |permutations, _| {
        permutations
            .into_iter()
            .flat_map(insert_next_player)
            .collect()
    })
}

/// Samples permutations in antithetic pairs (each with its reverse), which splits every pairwise
/// interaction exactly.
fn sample_permutations(player_count: usize) -> Vec<Vec<usize>> {
    const COALITION_BUDGET: usize = 256;
    let mut rng = SplitMix64::seed_from_u64(1);
    let mut permutation = Vec::from_iter(0..player_count);
    let sample_antithetic_pair = |_| {
        for last in 1..player_count {
            permutation.swap(
                last,
                Uniform::new_inclusive(0, last as u32)
                    .map_or(0, |index| index.sample(&mut rng) as usize),
            );
        }
        [
            permutation.clone(),
            permutation.iter().rev().copied().collect(),
        ]
    };
    (0..COALITION_BUDGET.div_ceil(2 * player_count))
        .flat_map(sample_antithetic_pair)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn solve_game(player_count: usize, value_function: impl Fn(&[bool]) -> f64) -> Vec<f64> {
        let game = ShapleyGame::new(player_count);
        game.compute_shapley_values(
            &game
                .iter_coalitions()
                .map(value_function)
                .collect::<Vec<_>>(),
        )
    }

    #[test]
    fn matches_glove_game_solution() {
        let actual = solve_game(3, |members| {
            f64::from(members[0] && (members[1] || members[2]))
        });
        assert_eq!(actual, [2.0 / 3.0, 1.0 / 6.0, 1.0 / 6.0]);
    }

    #[test]
    fn splits_pairwise_interactions_exactly_when_sampling() {
        let actual = solve_game(9, |members| {
            3.0 * f64::from(members[0]) + 8.0 * f64::from(members[1] && members[7])
        });
        assert_eq!(actual, [3.0, 4.0, 0.0, 0.0, 0.0, 0.0, 0.0, 4.0, 0.0]);
    }
}
