//! Converts a table of weights to amounts.

use adam_portfolio::{PositionField, PositionRecord};

use super::HoldingsTable;

/// Gross weight below which weights are fractions, not percentages; a heuristic that allows
/// leverage of up to 4x.
const MAX_FRACTIONAL_GROSS_WEIGHT: f64 = 4.0;
/// Relative deviation of the weights' sum from 100% that is attributed to rounding; a heuristic.
const WEIGHT_SUM_TOLERANCE: f64 = 0.02;

impl HoldingsTable {
    /// Returns whether the file has weights and no amounts.
    pub fn has_only_weights(&self) -> bool {
        let has_number = |position: &PositionRecord, field| position.get_number(field).is_some();
        let has_amount = |position: &PositionRecord| {
            has_number(position, PositionField::Value)
                || has_number(position, PositionField::Quantity)
                    && has_number(position, PositionField::Price)
        };
        self.positions
            .iter()
            .any(|position| has_number(position, PositionField::Weight))
            && !self.positions.iter().any(has_amount)
    }

    /// Allocates `value` to the positions by weight. Weights that sum to within
    /// `WEIGHT_SUM_TOLERANCE` of 100% are normalized. Otherwise an excess becomes borrowed cash,
    /// and a shortfall an unlisted position.
    pub fn allocate_by_weight(&mut self, value: f64) {
        let iter_weights = || {
            self.positions
                .iter()
                .filter_map(|position| position.get_number(PositionField::Weight))
        };
        let sum: f64 = iter_weights().sum();
        let gross: f64 = iter_weights().map(f64::abs).sum();
        let weight_scale = if gross < MAX_FRACTIONAL_GROSS_WEIGHT && !self.has_percent_weights {
            1.0
        } else {
            100.0
        };
        let weight_scale = if (sum / weight_scale - 1.0).abs() <= WEIGHT_SUM_TOLERANCE {
            sum
        } else {
            weight_scale
        };
        for position in &mut self.positions {
            position.numbers.extend(
                position
                    .get_number(PositionField::Weight)
                    .map(|weight| (PositionField::Value, value * weight / weight_scale)),
            );
        }
        if sum != weight_scale {
            let name = if sum > weight_scale {
                "Cash borrowed"
            } else {
                "Not listed"
            };
            self.positions.push(PositionRecord {
                texts: [(PositionField::Name, name.to_owned())].into(),
                numbers: [(PositionField::Value, value * (1.0 - sum / weight_scale))].into(),
                ..PositionRecord::default()
            });
        }
    }
}
