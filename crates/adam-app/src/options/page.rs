//! The arguments that select one page of a list.

use std::str::FromStr;

use adam_core::{diagnostic::Diagnostic, limits, number::parse_count};
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A count, or `all`, which is stored as `u64::MAX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CountOrAll(pub u64);

impl CountOrAll {
    pub const ALL: Self = Self(u64::MAX);
}

impl FromStr for CountOrAll {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("all") {
            Ok(Self::ALL)
        } else {
            parse_count(text).map(Self)
        }
    }
}

/// One page of a list of numbered items, newest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct PageOptions {
    /// How many to list, or `all` [default: 100 in a table, all with --json]
    #[arg(long, value_name = "N")]
    pub limit: Option<CountOrAll>,
    /// List items below this number, which is the last on the previous page
    #[arg(long, value_name = "NUMBER", value_parser = parse_item_number)]
    pub before: Option<u64>,
}

/// Parses `12`, or an ID such as `i12`.
fn parse_item_number(text: &str) -> Result<u64, String> {
    text.trim_start_matches(|c: char| c.is_ascii_alphabetic())
        .parse()
        .map_err(|_| "write the number of an item in the list, such as 120".to_owned())
}

impl PageOptions {
    pub const DEFAULT_SIZE: u64 = 100;

    pub fn get_size(self) -> Result<usize, Diagnostic> {
        match self.limit.unwrap_or(CountOrAll(Self::DEFAULT_SIZE)) {
            CountOrAll::ALL => Ok(usize::MAX),
            CountOrAll(0) => {
                Err(Diagnostic::new("`limit` is 0").with_hint("Set it to at least 1."))
            }
            CountOrAll(size) => limits::PAGE_ITEMS
                .check_amount(size)
                .map(|()| size as usize),
        }
    }

    /// Returns the page size plus one; the extra item shows whether another page follows.
    pub fn get_fetch_count(self) -> Result<usize, Diagnostic> {
        Ok(self.get_size()?.saturating_add(1))
    }

    /// Truncates the fetched `items` to the page. Returns the last one kept if any was dropped.
    pub fn truncate_items<T>(self, items: &mut Vec<T>) -> Result<Option<&T>, Diagnostic> {
        let size = self.get_size()?;
        let is_truncated = items.len() > size;
        items.truncate(size);
        Ok(items.last().filter(|_| is_truncated))
    }
}
