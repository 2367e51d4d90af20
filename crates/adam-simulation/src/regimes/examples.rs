//! Training examples: weeks of simulated paths, each with its features and the subsequent changes.

use adam_core::{
    diagnostic::Diagnostic,
    time::{Calendar, Step},
};
use adam_model::world::World;

use super::{HORIZON_WEEKS, MarketFeature, YEARS_PER_WEEK};

#[derive(Clone, Debug, Default)]
pub struct TrainingExample {
    /// In the order of [`MarketFeature::list_features`].
    pub features: Vec<f32>,
    pub changes: Vec<f32>,
}

/// Whole paths are held out, since one path's weeks overlap.
#[derive(Debug, Default)]
pub struct ExampleSplit {
    pub training: Vec<TrainingExample>,
    pub held_out: Vec<TrainingExample>,
}

/// Returns the indices in `steps` of the start and of each following week.
pub fn select_weekly_steps(calendar: &Calendar, steps: &[Step]) -> Result<Vec<usize>, Diagnostic> {
    /// Just under one, so that seven days qualify despite rounding.
    const MIN_GAP_WEEKS: f64 = 0.99;
    /// A longer gap is nearer to two weeks than to one.
    const MAX_GAP_WEEKS: f64 = 1.5;
    let mut selected = vec![0];
    for (index, &step) in steps.iter().enumerate().skip(1) {
        match (calendar.get_elapsed_years(step)
            - calendar.get_elapsed_years(steps[selected[selected.len() - 1]]))
            / YEARS_PER_WEEK
        {
            ..MIN_GAP_WEEKS => {}
            ..MAX_GAP_WEEKS => selected.push(index),
            _ => {
                return Err(Diagnostic::new("its dates are more than a week apart")
                    .with_hint("Use a timestep of 1W or less."));
            }
        }
    }
    match selected.len() > 2 * HORIZON_WEEKS {
        true => Ok(selected),
        false => {
            Err(Diagnostic::new("it is shorter than four weeks")
                .with_hint("Give it a longer horizon."))
        }
    }
}

impl ExampleSplit {
    /// Adds the examples of one path, holding out every fifth path. `get_value` takes a week and a
    /// variable index.
    pub fn add_path(
        &mut self,
        path_index: u64,
        week_count: usize,
        world: &World,
        features: &[MarketFeature],
        get_value: impl Fn(usize, usize) -> f64,
    ) {
        let build_example = |week: usize| {
            let compute_feature = |feature: MarketFeature, from_week: usize, to_week: usize| {
                feature.compute_value(
                    &world.variables[feature.variable],
                    get_value(from_week, feature.variable),
                    get_value(to_week, feature.variable),
                )
            };
            TrainingExample {
                features: features
                    .iter()
                    .map(|&feature| {
                        compute_feature(feature, week.saturating_sub(HORIZON_WEEKS), week)
                    })
                    .collect(),
                changes: (0..world.variables.len())
                    .map(|variable| {
                        compute_feature(
                            MarketFeature {
                                variable,
                                is_change: true,
                            },
                            week,
                            week + HORIZON_WEEKS,
                        )
                    })
                    .collect(),
            }
        };
        /// The conventional 80/20 split.
        const PATHS_PER_HELD_OUT_PATH: u64 = 5;
        let subset = if (path_index + 1).is_multiple_of(PATHS_PER_HELD_OUT_PATH) {
            &mut self.held_out
        } else {
            &mut self.training
        };
        subset.extend((0..week_count - HORIZON_WEEKS).map(build_example));
    }
}

impl FromIterator<Self> for ExampleSplit {
    fn from_iter<I: IntoIterator<Item = Self>>(splits: I) -> Self {
        let (training, held_out): (Vec<_>, Vec<_>) = splits
            .into_iter()
            .map(|split| (split.training, split.held_out))
            .unzip();
        Self {
            training: training.into_iter().flatten().collect(),
            held_out: held_out.into_iter().flatten().collect(),
        }
    }
}
