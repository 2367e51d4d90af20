//! The arguments that define a what-if.

use std::{fmt, str::FromStr};

use adam_core::{diagnostic::Diagnostic, time::Period};
use adam_model::scenario::EventMode;
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::options::shock_size::ShockSize;

#[derive(Clone, Debug, Default, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct WhatIfOptions {
    /// A move, as 'oil =150 for 2M', 'equities -20%' or 'curve +150bp over 3M'; may be repeated
    #[arg(long, value_name = "MOVE")]
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub shock: Vec<ShockSpec>,
    /// How long to simulate, as 6M or 2Y [default: the scenario's, or 1Y]
    #[arg(long, value_name = "PERIOD")]
    pub horizon: Option<String>,
}

/// Written `VARIABLE SIZE [over PERIOD] [for PERIOD] [observed|imposed]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ShockSpec {
    pub variable: String,
    pub size: ShockSize,
    /// Time taken to reach the full size.
    pub ramp: Option<Period>,
    /// Time for which the full size is then held.
    pub hold: Option<Period>,
    pub mode: Option<EventMode>,
}

impl ShockSpec {
    /// Pseudo-variable for a parallel shift of every yield.
    pub const CURVE: &str = "curve";

    pub fn new(variable: &str, size: ShockSize) -> Self {
        Self {
            variable: variable.to_owned(),
            size,
            ramp: None,
            hold: None,
            mode: None,
        }
    }
}

impl FromStr for ShockSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut words: Vec<&str> = text.split_whitespace().collect();
        let mut parsed = Self::new("", ShockSize::Times(1.0));
        let parse_period = |text: &str| {
            text.parse()
                .map(Some)
                .map_err(|diagnostic: Diagnostic| diagnostic.message)
        };
        loop {
            // The clauses' keywords may be in any letter case.
            let tail = words[words.len().saturating_sub(2)..]
                .join(" ")
                .to_lowercase();
            let tail: Vec<&str> = tail.split_whitespace().collect();
            match tail[..] {
                // The last word is a size, so the preceding word is part of the variable name and
                // not a keyword.
                [.., last] if last.starts_with(['=', '+', '-', 'x']) => break,
                [.., "observed"] => parsed.mode = Some(EventMode::Observe),
                [.., "imposed"] => parsed.mode = Some(EventMode::Intervene),
                [.., "over", duration] => parsed.ramp = parse_period(duration)?,
                [.., "for", duration] => parsed.hold = parse_period(duration)?,
                _ => break,
            }
            words.pop();
            words.pop_if(|word| matches!(word.to_lowercase().as_str(), "over" | "for"));
        }
        // A variable name may contain `-` or `x`, so split at the first marker whose whole suffix
        // parses as a size.
        let head = words.join(" ");
        let is_size_start = |&(offset, marker): &(usize, &str)| {
            !marker.eq_ignore_ascii_case("x") || head[..offset].ends_with(' ')
        };
        let split_at_size = |(offset, _): (usize, &str)| {
            Some((
                head[..offset].trim_end_matches([' ', ':']),
                head[offset..].replace(' ', "").parse().ok()?,
            ))
        };
        match head
            .match_indices(['=', '+', '-', 'x', 'X'])
            .filter(is_size_start)
            .find_map(split_at_size)
        {
            Some((variable, size)) if !variable.is_empty() => Ok(Self {
                variable: variable.to_owned(),
                size,
                ..parsed
            }),
            _ => Err(
                "write a variable and a size with its sign, as 'oil +50%', 'curve -100bp', 'VIX \
                 x2' or 'oil =150'"
                    .to_owned(),
            ),
        }
    }
}

impl fmt::Display for ShockSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.variable, self.size)?;
        self.ramp.map_or(Ok(()), |ramp| write!(f, " over {ramp}"))?;
        self.hold.map_or(Ok(()), |hold| write!(f, " for {hold}"))?;
        f.write_str(match self.mode {
            Some(EventMode::Observe) => " observed",
            Some(EventMode::Intervene) => " imposed",
            None => "",
        })
    }
}

impl TryFrom<String> for ShockSpec {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<ShockSpec> for String {
    fn from(shock: ShockSpec) -> Self {
        shock.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_shock_regardless_of_spacing_and_case() {
        for (input, expected) in [
            ("10-year+150 bp", "10-year +150bp"),
            ("GDP = -3% for 1Y", "GDP =-3 for 1Y"),
            ("vix x2 imposed over 5D", "vix x2 over 5D imposed"),
            (
                "VIX X2 OVER 5d For 1m Observed",
                "VIX x2 over 5D for 1M observed",
            ),
            ("cared for =2 for 1D", "cared for =2 for 1D"),
            ("credit spread=400bp", "credit spread =4"),
        ] {
            assert_eq!(input.parse::<ShockSpec>().unwrap().to_string(), expected);
        }
        for input in ["oil 150", "-20%", "vix2", "oil +5 for ever"] {
            assert!(input.parse::<ShockSpec>().is_err(), "{input}");
        }
    }
}
