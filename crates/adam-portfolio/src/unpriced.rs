//! The maximum loss on holdings that cannot be priced.

use adam_core::diagnostic::{Diagnostic, SourceLocation, quote_text};

use super::{Exposure, Holding, Instrument, Portfolio};

impl Portfolio {
    /// Returns the loss if every unpriced holding were lost entirely, each at the larger of its
    /// value and its notional, long or short. Fails on the first one whose size is unknown.
    pub fn compute_unpriced_size(&self, exposure: &Exposure) -> Result<f64, Diagnostic> {
        let get_size = |holding: &Holding| match &holding.instrument {
            Instrument::Unknown {
                reason,
                is_size_unknown: true,
            } => Err(SourceLocation::from_line(&self.name, holding.line)
                .build_diagnostic(format!(
                    "a loss limit cannot be tested, because {} is unpriced ({reason}) and its size \
                     is unknown",
                    quote_text(&holding.name)
                ))
                .with_hint(
                    "Give its value in the portfolio's currency, or a derivative's `notional`, \
                     in the file or in a --mapping file.",
                )),
            _ => Ok(holding.get_size()),
        };
        self.holdings
            .iter()
            .zip(exposure.get_positions())
            .filter(|(_, position)| position.is_err())
            .try_fold(0.0, |total, (holding, _)| Ok(total + get_size(holding)?))
    }
}
