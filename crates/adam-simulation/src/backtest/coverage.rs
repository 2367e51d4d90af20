//! Tests the frequency and independence of VaR breaches.

use serde::Serialize;
use statrs::distribution::{Binomial, ChiSquared, ContinuousCDF, DiscreteCDF};

use super::TAIL_PROBABILITY;

#[derive(Clone, Copy, Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CoverageReport {
    #[serde(rename = "days")]
    pub day_count: u64,
    #[serde(rename = "breaches")]
    pub breach_count: u64,
    /// The unconditional coverage test (Kupiec, 1995).
    pub kupiec: LikelihoodRatioTest,
    /// The independence test (Christoffersen, 1998).
    pub christoffersen: LikelihoodRatioTest,
    /// The joint test of coverage and independence.
    pub conditional_coverage: LikelihoodRatioTest,
    /// The Basel zone of the last 250 rows.
    pub traffic_light: BaselZone,
    #[serde(rename = "recentBreaches")]
    pub recent_breach_count: u64,
}

/// A likelihood ratio statistic, and its p-value under the hypothesis that the forecasts are
/// correct.
#[derive(Clone, Copy, Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LikelihoodRatioTest {
    pub statistic: f64,
    pub p_value: f64,
}

/// The Basel Committee's zones (1996). In 250 days, yellow begins at 5 breaches and red at 10.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum BaselZone {
    Green,
    Yellow,
    Red,
}

impl CoverageReport {
    pub fn from_breaches(breached: &[bool]) -> Self {
        let count_breaches = |rows: &[bool]| rows.iter().filter(|&&breach| breach).count() as u64;
        let day_count = breached.len() as u64;
        let breach_count = count_breaches(breached);
        let count_after = |previous: bool| {
            let pairs = breached.windows(2).filter(|pair| pair[0] == previous);
            BreachCounts::from_rows(pairs.map(|pair| pair[1]))
        };
        let counts = BreachCounts::from_rows(breached.iter().copied());
        let frequency = 2.0
            * (counts.compute_max_log_likelihood()
                - counts.compute_log_likelihood(TAIL_PROBABILITY));
        let independence = 2.0
            * (count_after(false).compute_max_log_likelihood()
                + count_after(true).compute_max_log_likelihood()
                - BreachCounts::from_rows(breached.iter().skip(1).copied())
                    .compute_max_log_likelihood());
        /// The backtesting window of the Basel Committee (1996).
        const BASEL_WINDOW_DAYS: usize = 250;
        let recent = &breached[breached.len().saturating_sub(BASEL_WINDOW_DAYS)..];
        Self {
            day_count,
            breach_count,
            kupiec: LikelihoodRatioTest::new(frequency, 1.0),
            christoffersen: LikelihoodRatioTest::new(independence, 1.0),
            conditional_coverage: LikelihoodRatioTest::new(frequency + independence, 2.0),
            traffic_light: BaselZone::from_breach_count(
                count_breaches(recent),
                recent.len() as u64,
            ),
            recent_breach_count: count_breaches(recent),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct BreachCounts {
    breached: f64,
    unbreached: f64,
}

impl BreachCounts {
    fn from_rows(rows: impl Iterator<Item = bool>) -> Self {
        rows.fold(Self::default(), |counts, is_breached| Self {
            breached: counts.breached + f64::from(is_breached),
            unbreached: counts.unbreached + f64::from(!is_breached),
        })
    }

    /// Returns the Bernoulli log-likelihood for a breach `probability`.
    fn compute_log_likelihood(self, probability: f64) -> f64 {
        let compute_term = |count: f64, probability: f64| {
            if count == 0.0 {
                0.0
            } else {
                count * probability.ln()
            }
        };
        compute_term(self.unbreached, 1.0 - probability) + compute_term(self.breached, probability)
    }

    fn compute_max_log_likelihood(self) -> f64 {
        self.compute_log_likelihood(self.breached / (self.unbreached + self.breached))
    }
}

impl LikelihoodRatioTest {
    fn new(statistic: f64, degrees_of_freedom: f64) -> Self {
        let statistic = statistic.max(0.0);
        Self {
            statistic,
            p_value: ChiSquared::new(degrees_of_freedom).map_or(f64::NAN, |chi| chi.sf(statistic)),
        }
    }
}

impl BaselZone {
    pub fn from_breach_count(breach_count: u64, day_count: u64) -> Self {
        // The cumulative probabilities at which the zones begin (Basel Committee, 1996).
        const YELLOW_PROBABILITY: f64 = 0.95;
        const RED_PROBABILITY: f64 = 0.9999;
        match Binomial::new(TAIL_PROBABILITY, day_count)
            .map_or(0.0, |binomial| binomial.cdf(breach_count))
        {
            _ if breach_count == 0 => Self::Green,
            ..YELLOW_PROBABILITY => Self::Green,
            YELLOW_PROBABILITY..RED_PROBABILITY => Self::Yellow,
            _ => Self::Red,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_basel_zone_boundaries() {
        use BaselZone::*;
        assert_eq!(
            [0, 4, 5, 9, 10].map(|breach_count| BaselZone::from_breach_count(breach_count, 250)),
            [Green, Green, Yellow, Yellow, Red]
        );
    }

    #[test]
    fn detects_excess_and_clustered_breaches() {
        let evenly_spaced: Vec<bool> = (0..250).map(|day| day % 25 == 12).collect();
        let evenly_spaced = CoverageReport::from_breaches(&evenly_spaced);
        // 2 · (240 ln(0.96 / 0.99) + 10 ln 4)
        assert!((evenly_spaced.kupiec.statistic - 12.955).abs() < 1e-3);
        assert!(evenly_spaced.kupiec.p_value < 0.001 && evenly_spaced.christoffersen.p_value > 0.3);

        let clustered: Vec<bool> = (0..500).map(|day| (100..105).contains(&day)).collect();
        let clustered = CoverageReport::from_breaches(&clustered);
        assert!(clustered.kupiec.p_value > 0.99 && clustered.christoffersen.p_value < 1e-6);
    }
}
