//! Per-variable metadata for what-if questions, and historical extreme moves. Neither enters the
//! variable's equation.

use std::{collections::VecDeque, fmt, str::FromStr};

use adam_core::{time::Period, time_series::DatedValue};
use jiff::civil::Date;

use super::{VariableScale, rdf::PropertyReader};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct WhatIfMetadata {
    /// Whether a move in the variable is evidence about its causes, so that a what-if conditions on
    /// it instead of intervening, unless the user specifies otherwise.
    pub is_symptom: bool,
    /// The duration of a large move, if it cannot be instantaneous.
    pub ramp_period: Option<Period>,
    /// The maturity on the yield curve, in years. It is zero for the policy rate.
    pub tenor: Option<f64>,
    pub largest_fall: Option<HistoricalMove>,
    pub largest_rise: Option<HistoricalMove>,
}

/// A move in the calibration data, written `FROM/TO CHANGE`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HistoricalMove {
    pub from: Date,
    pub to: Date,
    /// On the variable's scale.
    pub change: f64,
}

impl WhatIfMetadata {
    pub(super) fn from_properties(properties: &mut PropertyReader) -> Self {
        let mut take_move = |property| {
            properties.take_single(
                property,
                "two dates and a change, as `2008-01-02/2008-11-20 -0.6`",
                |text| text.parse().ok(),
            )
        };
        Self {
            largest_fall: take_move("wsm:worstFall"),
            largest_rise: take_move("wsm:worstRise"),
            is_symptom: properties
                .take_single("wsm:isSymptom", "true or false", |text| text.parse().ok())
                .unwrap_or(false),
            ramp_period: properties.take_period("wsm:pace"),
            tenor: properties
                .take_number_where("wsm:tenor", "zero or more years", |years| years >= 0.0),
        }
    }

    /// Records the largest fall and rise within any one-year window of `points`, which are sorted
    /// by date.
    pub fn record_extreme_moves(&mut self, points: &[DatedValue], scale: VariableScale) {
        let states = points
            .iter()
            .map(|&point| DatedValue {
                value: scale.to_state(point.value),
                ..point
            })
            .filter(|state| state.value.is_finite());
        let states: Vec<DatedValue> = states.collect();
        [self.largest_fall, self.largest_rise] =
            [-1.0, 1.0].map(|direction| find_largest_move(&states, direction));
    }
}

fn find_largest_move(states: &[DatedValue], direction: f64) -> Option<HistoricalMove> {
    /// One leap year.
    const WINDOW_HOURS: i64 = 366 * 24;
    // Monotonic deque of the start points in the trailing year, with the best candidate at the
    // front.
    let mut candidate_starts = VecDeque::<DatedValue>::new();
    let mut largest = None::<HistoricalMove>;
    for &DatedValue {
        date: to,
        value: state,
    } in states
    {
        while candidate_starts
            .pop_front_if(|start| start.date.duration_until(to).as_hours() > WINDOW_HOURS)
            .is_some()
        {}
        while candidate_starts
            .pop_back_if(|start| direction * start.value >= direction * state)
            .is_some()
        {}
        if let Some(&DatedValue {
            date: from,
            value: start,
        }) = candidate_starts.front()
            && largest
                .is_none_or(|largest| direction * (state - start) > direction * largest.change)
        {
            largest = Some(HistoricalMove {
                from,
                to,
                change: state - start,
            });
        }
        candidate_starts.push_back(DatedValue {
            date: to,
            value: state,
        });
    }
    largest
}

impl FromStr for HistoricalMove {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (dates, change) = text.split_once(' ').ok_or(())?;
        let (from, to) = dates.split_once('/').ok_or(())?;
        Ok(Self {
            from: from.parse().map_err(drop)?,
            to: to.parse().map_err(drop)?,
            change: change.parse().map_err(drop)?,
        })
    }
}

impl fmt::Display for HistoricalMove {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{} {:.4}", self.from, self.to, self.change)
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn limits_extreme_moves_to_one_year() {
        let points = [
            (2000, 1, 10.0),
            (2000, 7, 9.0),
            (2001, 6, 4.0),
            (2001, 9, 6.0),
            (2003, 1, 20.0),
        ];
        let mut metadata = WhatIfMetadata::default();
        metadata.record_extreme_moves(
            &points.map(|(year, month, value)| DatedValue {
                date: date(year, month, 1),
                value,
            }),
            VariableScale::Level,
        );
        assert_eq!(
            metadata.largest_fall,
            "2000-07-01/2001-06-01 -5".parse().ok()
        );
        assert_eq!(
            metadata.largest_rise,
            "2001-06-01/2001-09-01 2".parse().ok()
        );
    }
}
