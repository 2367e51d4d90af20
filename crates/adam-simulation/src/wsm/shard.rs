//! Partitions a run's paths into shards that can be simulated independently.

use std::{fmt, ops::Range, str::FromStr};

use adam_core::{limits, simd::LANES};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Written `3/16`, and counted from one.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    pub number: u64,
    pub count: u64,
}

impl Shard {
    pub const UNSHARDED: Self = Self {
        number: 1,
        count: 1,
    };

    pub fn iter_shards(count: u64) -> impl Iterator<Item = Self> {
        (1..=count).map(move |number| Self { number, count })
    }

    /// Returns this shard's paths. Boundaries are multiples of [`LANES`], because sums are rounded
    /// per block.
    pub fn get_path_range(self, path_count: u64) -> Range<u64> {
        let block_count = path_count.div_ceil(LANES as u64);
        let compute_boundary =
            |number: u64| (block_count * number / self.count * LANES as u64).min(path_count);
        compute_boundary(self.number - 1)..compute_boundary(self.number)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (number, count) = text
            .split_once('/')
            .and_then(|(number, count)| Some((number.parse().ok()?, count.parse().ok()?)))
            .ok_or("write NUMBER/COUNT, as in 3/16")?;
        limits::SHARDS
            .check_amount(count)
            .map_err(|diagnostic| diagnostic.to_string())?;
        match (1..=count).contains(&number) {
            true => Ok(Self { number, count }),
            false => Err(format!(
                "shards are counted from 1/{count} to {count}/{count}"
            )),
        }
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn covers_every_path_exactly_once() {
        for (path_count, count) in [(1, 16), (100, 3), (1001, 16), (64, 2)] {
            let covered_paths =
                Shard::iter_shards(count).flat_map(|shard| shard.get_path_range(path_count));
            assert!(covered_paths.eq(0..path_count), "{path_count} in {count}");
        }
    }
}
