//! A quantile regression tree. Each split minimizes the pinball loss of the 95% quantile, which for
//! a group of n losses at its own quantile is n·(1 − q)·(shortfall − mean). The means cancel,
//! leaving the sum of the tail losses.

use adam_core::statistics::compute_mean;
use adam_model::world::World;
use adam_portfolio::Exposure;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    CONFIDENCE_LEVEL, MarketFeature, Regime, RegimeModel, RegimeRule, compute_losses_after_changes,
    examples::TrainingExample,
};
use crate::risk::compute_var_and_es;

const MAX_DEPTH: usize = 3;
const SPLIT_QUANTILES: [f64; 13] = [
    0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.98, 0.99,
];
/// The minimum example count of a regime, and the number of examples that it stores.
const EXAMPLES_PER_REGIME: usize = 500;
/// A split that lowers its group's tail sum by less than this fraction is treated as noise.
const MIN_RELATIVE_GAIN: f64 = 0.01;

/// A model's performance on held-out examples. Amounts are fractions of the portfolio's capital.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ValidationMetrics {
    #[serde(rename = "examples")]
    pub example_count: usize,
    /// Lower is better.
    #[serde(rename = "pinball")]
    pub pinball_loss: f64,
    /// The fraction of losses above the predicted VaR, which should be 5%.
    #[serde(rename = "breaches")]
    pub breach_rate: f64,
    pub predicted_es: f64,
    /// The realized shortfall of each regime, weighted by its frequency.
    pub realised_es: f64,
}

struct RankedExample<'a> {
    loss: f64,
    example: &'a TrainingExample,
}

struct CandidateSplit {
    /// The sum of both sides' tail losses.
    tail_sum: f64,
    feature: usize,
    threshold: f32,
}

fn compute_example_losses(
    examples: &[TrainingExample],
    world: &World,
    exposure: &Exposure,
) -> Vec<f64> {
    compute_losses_after_changes(
        examples.len(),
        |index| &examples[index].changes,
        world,
        exposure,
    )
}

/// Trains a model whose splits are chosen for `exposure`. The regimes then apply to any portfolio.
pub fn train_model(
    examples: &[TrainingExample],
    world: &World,
    exposure: &Exposure,
) -> RegimeModel {
    let mut ranked: Vec<RankedExample> = compute_example_losses(examples, world, exposure)
        .into_iter()
        .zip(examples)
        .map(|(loss, example)| RankedExample { loss, example })
        .collect();
    ranked.par_sort_by(|a, b| b.loss.total_cmp(&a.loss));
    let mut regimes = Vec::new();
    grow_tree(
        ranked,
        Vec::new(),
        0,
        &MarketFeature::list_features(world),
        examples.len(),
        &mut regimes,
    );
    RegimeModel {
        variables: world
            .variables
            .iter()
            .map(|variable| variable.name.clone())
            .collect(),
        regimes,
    }
}

/// Splits `group` recursively and appends the leaves to `regimes`. `group` is sorted by descending
/// loss.
fn grow_tree(
    group: Vec<RankedExample>,
    rules: Vec<RegimeRule>,
    depth: usize,
    features: &[MarketFeature],
    total_count: usize,
    regimes: &mut Vec<Regime>,
) {
    let tail_sum = sum_tail_losses(
        group.iter().map(|ranked_example| ranked_example.loss),
        group.len(),
    );
    let best = (0..features.len())
        .into_par_iter()
        .filter(|_| depth < MAX_DEPTH)
        .filter_map(|feature| find_best_split(&group, feature))
        .min_by(|a, b| {
            a.tail_sum
                .total_cmp(&b.tail_sum)
                .then(a.feature.cmp(&b.feature))
        });
    match best.filter(|split| tail_sum - split.tail_sum > MIN_RELATIVE_GAIN * tail_sum.abs()) {
        Some(CandidateSplit {
            feature, threshold, ..
        }) => {
            let (above, below) = group
                .into_iter()
                .partition(|ranked_example| ranked_example.example.features[feature] > threshold);
            for (subgroup, is_above) in [(below, false), (above, true)] {
                // A tighter bound on the same feature and side replaces the looser one.
                let inherited_rules = rules
                    .iter()
                    .copied()
                    .filter(|rule| (rule.feature, rule.is_above) != (features[feature], is_above));
                let rules = inherited_rules
                    .chain([RegimeRule {
                        feature: features[feature],
                        is_above,
                        threshold,
                    }])
                    .collect();
                grow_tree(subgroup, rules, depth + 1, features, total_count, regimes);
            }
        }
        None => {
            // Sample evenly by rank, so that the subsample preserves the group's tail.
            let retained_count = EXAMPLES_PER_REGIME.min(group.len());
            let changes = (0..retained_count)
                .map(|index| {
                    group[(2 * index + 1) * group.len() / (2 * retained_count)]
                        .example
                        .changes
                        .clone()
                })
                .collect();
            regimes.push(Regime {
                rules,
                fraction: group.len() as f64 / total_count as f64,
                changes,
            });
        }
    }
}

/// Returns the sum of the largest 1 − q of `count` losses, which are in descending order.
fn sum_tail_losses(losses: impl Iterator<Item = f64>, count: usize) -> f64 {
    let tail_count = count as f64 * (1.0 - CONFIDENCE_LEVEL);
    losses
        .take(tail_count.ceil() as usize)
        .enumerate()
        .map(|(index, loss)| loss * (tail_count - index as f64).min(1.0))
        .sum()
}

/// Returns the split on `feature` that minimizes the sum of both sides' tails.
fn find_best_split(group: &[RankedExample], feature: usize) -> Option<CandidateSplit> {
    let feature_values: Vec<f32> = group
        .iter()
        .map(|ranked_example| ranked_example.example.features[feature])
        .collect();
    let mut sorted = feature_values.clone();
    sorted.sort_unstable_by(f32::total_cmp);
    let evaluate_split = |quantile: f64| {
        let threshold = sorted[(quantile * sorted.len() as f64) as usize];
        let below_count = sorted.partition_point(|&value| value <= threshold);
        let sum_side_tail = |is_above: bool, count| {
            sum_tail_losses(
                group
                    .iter()
                    .zip(&feature_values)
                    .filter(|(_, value)| (**value > threshold) == is_above)
                    .map(|(ranked_example, _)| ranked_example.loss),
                count,
            )
        };
        (below_count.min(group.len() - below_count) >= EXAMPLES_PER_REGIME).then(|| {
            CandidateSplit {
                tail_sum: sum_side_tail(false, below_count)
                    + sum_side_tail(true, group.len() - below_count),
                feature,
                threshold,
            }
        })
    };
    SPLIT_QUANTILES
        .into_iter()
        .filter_map(evaluate_split)
        .min_by(|a, b| a.tail_sum.total_cmp(&b.tail_sum))
}

impl ValidationMetrics {
    pub fn from_examples(
        model: &RegimeModel,
        examples: &[TrainingExample],
        world: &World,
        exposure: &Exposure,
        capital: f64,
    ) -> Self {
        let features = MarketFeature::list_features(world);
        let forecasts = model.forecast_risks(world, exposure);
        let mut groups = vec![Vec::new(); forecasts.len()];
        for (example, loss) in examples
            .iter()
            .zip(compute_example_losses(examples, world, exposure))
        {
            groups[model.classify_regime(|feature| {
                features
                    .iter()
                    .position(|candidate| *candidate == feature)
                    .map_or(0.0, |index| example.features[index])
            })]
            .push(loss);
        }
        let compute_weighted_mean = |measure: &dyn Fn(&[f64], super::RiskForecast) -> f64| {
            let nonempty_groups = groups
                .iter()
                .zip(&forecasts)
                .filter(|(losses, _)| !losses.is_empty());
            nonempty_groups
                .map(|(losses, &forecast)| losses.len() as f64 * measure(losses, forecast))
                .sum::<f64>()
                / examples.len() as f64
        };
        let compute_mean_score = |losses: &[f64], score: &dyn Fn(f64) -> f64| {
            compute_mean(&losses.iter().map(|&loss| score(loss)).collect::<Vec<_>>())
        };
        Self {
            example_count: examples.len(),
            pinball_loss: compute_weighted_mean(&|losses, forecast| {
                compute_mean_score(losses, &|loss| {
                    (CONFIDENCE_LEVEL * (loss - forecast.var))
                        .max((CONFIDENCE_LEVEL - 1.0) * (loss - forecast.var))
                })
            }) / capital,
            breach_rate: compute_weighted_mean(&|losses, forecast| {
                compute_mean_score(losses, &|loss| f64::from(loss > forecast.var))
            }),
            predicted_es: compute_weighted_mean(&|_, forecast| forecast.es) / capital,
            realised_es: compute_weighted_mean(&|losses, _| {
                compute_var_and_es(losses, CONFIDENCE_LEVEL).es
            }) / capital,
        }
    }
}
