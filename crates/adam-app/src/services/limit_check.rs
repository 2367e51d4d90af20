//! Tests a portfolio's losses against its loss limits, for `run` and `batch`.

use adam_core::diagnostic::{Diagnostic, SourceLocation};
use adam_portfolio::{Exposure, NetValue, Portfolio};
use adam_render::{
    Block, TextStyle,
    format::{format_amount_and_share, format_date, format_money},
};
use adam_simulation::{
    results::{IsoDateTime, RunResult},
    risk::{
        LossSummary,
        loss_limit::{LossLimit, LossLimitValue, LossStatistic},
    },
};
use schemars::JsonSchema;
use serde::Serialize;

/// A loss that exceeds its limit by less than this fraction differs only by rounding.
const RELATIVE_TOLERANCE: f64 = 1e-12;

/// What a portfolio contributes to the test of a limit, apart from its simulated losses.
#[derive(Clone, Debug)]
pub struct LimitBasis {
    file: String,
    net_value: NetValue,
    /// An error only matters once a limit applies to the portfolio.
    unpriced_size: Result<f64, Diagnostic>,
}

/// A portfolio's limits as amounts, ready to test.
#[derive(Clone, Debug)]
pub struct LimitCheck {
    thresholds: Vec<ResolvedLimit>,
    net_value: NetValue,
    unpriced_size: f64,
}

#[derive(Clone, Copy, Debug)]
struct ResolvedLimit {
    statistic: LossStatistic,
    amount: f64,
}

/// A limit that was exceeded. Amounts are in the portfolio's currency.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Breach {
    pub statistic: LossStatistic,
    /// The statistic of the priced holdings, plus `unpriced`.
    pub value: f64,
    /// The size of the unpriced holdings, which count as lost entirely.
    pub unpriced: f64,
    pub limit: f64,
    /// The step at which the statistic is largest.
    pub date: IsoDateTime,
}

/// The outcome of testing a run against its loss limits.
#[derive(Debug, Serialize, JsonSchema)]
pub struct LimitVerdict {
    pub breached: bool,
    pub breaches: Vec<Breach>,
    #[serde(skip)]
    net_value: NetValue,
    #[serde(skip)]
    unpriced_size: f64,
}

impl LimitBasis {
    pub fn new(portfolio: &Portfolio, exposure: &Exposure) -> Self {
        Self {
            file: portfolio.name.clone(),
            net_value: portfolio.get_net_value(),
            unpriced_size: portfolio.compute_unpriced_size(exposure),
        }
    }

    /// Fails if a limit cannot be tested, so call it before simulating.
    pub fn resolve_limits(
        &self,
        limits: impl IntoIterator<Item = LossLimit>,
    ) -> Result<LimitCheck, Diagnostic> {
        let resolve_limit = |limit: LossLimit| {
            let amount = match limit.threshold {
                LossLimitValue::Amount(amount) => amount,
                LossLimitValue::Percent(percent) => self
                    .net_value
                    .to_amount(percent / 100.0, &format!("the limit {limit}"))
                    .map_err(|diagnostic| {
                        diagnostic.with_location(&SourceLocation::from_file(&self.file))
                    })?,
            };
            Ok(ResolvedLimit {
                statistic: limit.statistic,
                amount,
            })
        };
        let thresholds: Vec<ResolvedLimit> = limits
            .into_iter()
            .map(resolve_limit)
            .collect::<Result<_, Diagnostic>>()?;
        let unpriced_size = if thresholds.is_empty() {
            0.0
        } else {
            self.unpriced_size.clone()?
        };
        Ok(LimitCheck {
            thresholds,
            net_value: self.net_value,
            unpriced_size,
        })
    }
}

impl LimitCheck {
    pub fn is_empty(&self) -> bool {
        self.thresholds.is_empty()
    }

    /// Returns the limits exceeded by `losses`, which are those at the peak and at the last step.
    /// The tail may be widest at the end, long after the mean loss has peaked.
    pub fn find_breaches(&self, losses: [(IsoDateTime, &LossSummary); 2]) -> Vec<Breach> {
        let find_breach = |&ResolvedLimit { statistic, amount }: &ResolvedLimit| {
            let [peak, last] = losses.map(|(date, loss)| Breach {
                statistic,
                value: statistic.get_value(loss) + self.unpriced_size,
                unpriced: self.unpriced_size,
                limit: amount,
                date,
            });
            let largest = if last.value > peak.value { last } else { peak };
            (largest.value > amount * (1.0 + RELATIVE_TOLERANCE)).then_some(largest)
        };
        self.thresholds.iter().filter_map(find_breach).collect()
    }

    /// Returns `None` if there are no limits.
    pub fn evaluate_run(&self, result: &RunResult) -> Option<LimitVerdict> {
        if self.is_empty() {
            return None;
        }
        let peak = result.portfolio.get_largest_mean_loss();
        let breaches = self.find_breaches([
            (IsoDateTime(peak.date), &peak.loss),
            (result.end, &result.portfolio.horizon),
        ]);
        Some(LimitVerdict {
            breached: !breaches.is_empty(),
            breaches,
            net_value: self.net_value,
            unpriced_size: self.unpriced_size,
        })
    }
}

impl LimitVerdict {
    pub(crate) fn render_block(&self) -> Block {
        let unpriced = match self.unpriced_size {
            0.0 => String::new(),
            size => format!(
                ", with {} of unpriced holdings counted as lost",
                format_money(size)
            ),
        };
        if !self.breached {
            let text = format!("No loss limit is breached{unpriced}.");
            return Block::new_prefixed_text(TextStyle::Strong, "Within limits.", text);
        }
        let describe_breach = |breach: &Breach| {
            format!(
                "{} is {} on {}, over the limit of {}{unpriced}.",
                breach.statistic.format_stressed_label(),
                format_amount_and_share(breach.value, self.net_value),
                format_date(breach.date.0),
                format_amount_and_share(breach.limit, self.net_value),
            )
        };
        let sentences: Vec<String> = self.breaches.iter().map(describe_breach).collect();
        Block::new_prefixed_text(TextStyle::Error, "Limit breached.", sentences.join(" "))
    }
}
