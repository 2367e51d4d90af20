//! Enumerates the slices: one family for each set of dimensions.

use std::ops::Range;

use adam_core::{diagnostic::Diagnostic, limits};
use indexmap::IndexSet;
use rayon::prelude::*;

use crate::{cube::Cube, study::SliceEffect};

/// The most dimensions that define a slice.
const MAX_DIMENSIONS: usize = 3;

/// The slices of one set of dimensions.
pub(super) struct SliceFamily {
    pub dimensions: Vec<usize>,
    /// The slice index of each leaf, within this family.
    slice_by_leaf: Vec<u32>,
    /// The global index of this family's first slice.
    first_slice: usize,
    /// One leaf of each slice.
    representative_leaves: Vec<usize>,
}

impl SliceFamily {
    /// Returns the global indexes of this family's slices.
    pub fn get_slice_range(&self) -> Range<usize> {
        self.first_slice..self.first_slice + self.representative_leaves.len()
    }

    /// Returns the global index of the slice that contains `leaf`.
    pub fn get_slice(&self, leaf: usize) -> usize {
        self.first_slice + self.slice_by_leaf[leaf] as usize
    }

    pub fn get_representative_leaf(&self, slice: usize) -> usize {
        self.representative_leaves[slice - self.first_slice]
    }
}

pub(super) fn build_families(cube: &Cube) -> Result<Vec<SliceFamily>, Diagnostic> {
    let mut sets = vec![Vec::new()];
    let mut first_slice = 0;
    for dimension in
        (0..cube.dimensions.len()).filter(|&dimension| cube.values[dimension].len() > 1)
    {
        sets.extend(
            sets.clone()
                .into_iter()
                .filter(|set| set.len() < MAX_DIMENSIONS)
                .map(|set| [set, vec![dimension]].concat()),
        );
    }
    sets.sort_by_key(Vec::len);
    limits::SLICE_SEARCH_SIZE.check_amount((sets.len() * cube.leaves.len()) as u64)?;
    let build_family = |dimensions: Vec<usize>| {
        let mut keys = IndexSet::<[u32; MAX_DIMENSIONS]>::new();
        let mut representative_leaves = Vec::new();
        let mut assign_slice = |leaf: usize| {
            let (slice, is_new) = keys.insert_full(std::array::from_fn(|index| {
                dimensions
                    .get(index)
                    .map_or(0, |&dimension| cube.leaves[leaf][dimension])
            }));
            representative_leaves.extend(is_new.then_some(leaf));
            slice as u32
        };
        SliceFamily {
            slice_by_leaf: cube.get_leaf_range().map(&mut assign_slice).collect(),
            dimensions,
            first_slice: 0,
            representative_leaves,
        }
    };
    let mut families: Vec<SliceFamily> = sets.into_par_iter().map(build_family).collect();
    for family in &mut families {
        family.first_slice = first_slice;
        first_slice += family.representative_leaves.len();
    }
    limits::SLICES
        .check_amount(first_slice as u64)
        .map(|()| families)
}

/// Sums the leaves' `effects` by global slice index.
pub(super) fn sum_effects(families: &[SliceFamily], effects: &[SliceEffect]) -> Vec<SliceEffect> {
    let sum_family = |family: &SliceFamily| {
        let mut sums = vec![SliceEffect::default(); family.representative_leaves.len()];
        family
            .slice_by_leaf
            .iter()
            .zip(effects)
            .for_each(|(&slice, &effect)| sums[slice as usize] += effect);
        sums
    };
    families.iter().flat_map(sum_family).collect()
}
