//! Searches every combination of up to three dimensions for the slice that contains a change.

mod confidence;
mod family;
mod ranking;
mod statistics;

use std::ops::Range;

use adam_core::diagnostic::Diagnostic;
use indexmap::IndexMap;

use self::{
    confidence::{SliceTests, test_slices},
    family::{SliceFamily, build_families, sum_effects},
};
use crate::study::{SliceEffect, WindowStudy};

pub use self::{
    confidence::get_max_confidence, ranking::CandidateSlice, statistics::SliceStatistic,
};

/// Ratio of the relative change outside a slice to that inside, above which the change is
/// table-wide; a heuristic.
const TABLE_WIDE_RATIO: f64 = 0.7;

/// Slice 0 is the whole table.
pub struct SliceSearch<'a> {
    pub study: &'a WindowStudy<'a>,
    families: Vec<SliceFamily>,
    /// Indexed by measure, then by slice.
    pub statistics: Vec<Vec<SliceStatistic>>,
    pub confidences: Vec<f64>,
    /// The metric's effect in each leaf.
    effects: Vec<SliceEffect>,
}

impl<'a> SliceSearch<'a> {
    pub fn new(study: &'a WindowStudy<'a>) -> Result<Self, Diagnostic> {
        let families = build_families(study.cube)?;
        let mut effects = study.compute_effects(&study.actual);
        let actual: Vec<Vec<SliceEffect>> = effects
            .iter()
            .map(|effects| sum_effects(&families, effects))
            .collect();
        let SliceTests {
            statistics,
            confidences,
        } = test_slices(study, &families, &actual);
        Ok(Self {
            study,
            confidences,
            families,
            statistics,
            effects: effects.swap_remove(0),
        })
    }

    fn get_family(&self, slice: usize) -> &SliceFamily {
        &self.families[self
            .families
            .partition_point(|family| family.get_slice_range().start <= slice)
            - 1]
    }

    pub fn collect_leaves(&self, slice: usize) -> Vec<usize> {
        let family = self.get_family(slice);
        self.study
            .cube
            .get_leaf_range()
            .filter(|&leaf| family.get_slice(leaf) == slice)
            .collect()
    }

    /// Returns the dimensions and values that define `slice`.
    pub fn get_filter(&self, slice: usize) -> IndexMap<String, String> {
        let family = self.get_family(slice);
        let cube = self.study.cube;
        let leaf = &cube.leaves[family.get_representative_leaf(slice)];
        family
            .dimensions
            .iter()
            .map(|&dimension| {
                (
                    cube.dimensions[dimension].clone(),
                    cube.values[dimension][leaf[dimension] as usize].clone(),
                )
            })
            .collect()
    }

    /// Returns the slice that matches `filter` exactly, ignoring dimensions that the table lacks.
    pub fn find_slice(&self, filter: &IndexMap<String, String>) -> Option<usize> {
        let cube = self.study.cube;
        let is_filtered = |&dimension: &usize| {
            cube.values[dimension].len() > 1
                && filter
                    .keys()
                    .any(|name| name.eq_ignore_ascii_case(&cube.dimensions[dimension]))
        };
        let family = self.families.iter().find(|family| {
            (0..cube.dimensions.len())
                .filter(is_filtered)
                .eq(family.dimensions.iter().copied())
        })?;
        Some(family.get_slice(*cube.find_matching_leaves(filter).first()?))
    }

    /// Iterates over each dimension and the range of its single-dimension slices.
    pub fn iter_dimension_slices(&self) -> impl Iterator<Item = (&String, Range<usize>)> {
        let single = self
            .families
            .iter()
            .filter(|family| family.dimensions.len() == 1);
        single.map(|family| {
            (
                &self.study.cube.dimensions[family.dimensions[0]],
                family.get_slice_range(),
            )
        })
    }

    /// Returns whether the rest of the table had nearly the same relative change as `slice`, in the
    /// measure with the largest |z|.
    pub fn is_table_wide(&self, slice: usize) -> bool {
        let most_significant = self
            .statistics
            .iter()
            .max_by(|a, b| a[slice].z.abs().total_cmp(&b[slice].z.abs()))
            .unwrap_or(&self.statistics[0]);
        let slice_effect = most_significant[slice].effect;
        let total = most_significant[0].effect;
        (total.excess - slice_effect.excess)
            / (total.size - slice_effect.size)
            / (slice_effect.excess / slice_effect.size)
            > TABLE_WIDE_RATIO
    }
}
