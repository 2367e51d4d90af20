//! The distributions that a shock's size is drawn from.

use std::f64::consts::SQRT_2;

use adam_core::diagnostic::Diagnostic;
use statrs::distribution::{Beta, ContinuousCDF, StudentsT};

use super::yaml::YamlNode;

#[derive(Clone, Debug, PartialEq)]
pub enum ShockDistribution {
    Fixed(f64),
    Normal {
        mean: f64,
        std_dev: f64,
    },
    Uniform {
        min: f64,
        max: f64,
    },
    Beta {
        shape: Beta,
        min: f64,
        max: f64,
    },
    Exponential {
        rate: f64,
    },
    LogNormal {
        mu: f64,
        sigma: f64,
    },
    StudentT {
        shape: StudentsT,
        mean: f64,
        scale: f64,
    },
    Triangular {
        min: f64,
        mode: f64,
        max: f64,
    },
}

impl ShockDistribution {
    /// Parses a distribution. Returns `None` for errors that schema validation reports.
    pub(super) fn from_node(node: &YamlNode) -> Option<Result<Self, Diagnostic>> {
        let get_number = |key| node.get(key)?.as_f64();
        let distribution = match node.get("type")?.as_str()? {
            "Normal" => Self::Normal {
                mean: get_number("mean")?,
                std_dev: get_number("std_dev")?,
            },
            "Uniform" => Self::Uniform {
                min: get_number("min")?,
                max: get_number("max")?,
            },
            "Beta" => Self::Beta {
                shape: Beta::new(get_number("alpha")?, get_number("beta")?).ok()?,
                min: get_number("min").unwrap_or(0.0),
                max: get_number("max").unwrap_or(1.0),
            },
            "Exponential" => Self::Exponential {
                rate: get_number("lambda").filter(|&rate| rate > 0.0)?,
            },
            "LogNormal" => Self::LogNormal {
                mu: get_number("mu")?,
                sigma: get_number("sigma")?,
            },
            "StudentT" => Self::StudentT {
                shape: StudentsT::new(0.0, 1.0, get_number("df")?).ok()?,
                mean: get_number("mean").unwrap_or(0.0),
                scale: get_number("scale").unwrap_or(1.0),
            },
            "Triangular" => Self::Triangular {
                min: get_number("min")?,
                mode: get_number("mode")?,
                max: get_number("max")?,
            },
            _ => return None,
        };
        Some(match distribution {
            Self::Uniform { min, max }
            | Self::Beta { min, max, .. }
            | Self::Triangular { min, max, .. }
                if min > max =>
            {
                Err(Diagnostic::new(format!("min, {min}, is above max, {max}"))
                    .with_hint("Swap them."))
            }
            Self::Triangular { min, mode, max } if !(min..=max).contains(&mode) => Err(
                Diagnostic::new(format!("the mode, {mode}, is outside the range"))
                    .with_hint(format!("It must be from {min} to {max}.")),
            ),
            valid => Ok(valid),
        })
    }

    /// Returns the mean, or the location parameter where the mean may not exist.
    pub fn get_center(&self) -> f64 {
        match *self {
            Self::Fixed(mean) | Self::Normal { mean, .. } | Self::StudentT { mean, .. } => mean,
            Self::Uniform { min, max } => min.midpoint(max),
            Self::Beta {
                ref shape,
                min,
                max,
            } => min + (max - min) * shape.shape_a() / (shape.shape_a() + shape.shape_b()),
            Self::Exponential { rate } => 1.0 / rate,
            Self::LogNormal { mu, sigma } => libm::exp(mu + sigma * sigma / 2.0),
            Self::Triangular { min, mode, max } => (min + mode + max) / 3.0,
        }
    }

    /// Returns the same shape centred on `center`. A non-negative distribution is rescaled, and any
    /// other is translated.
    pub fn with_center(&self, center: f64) -> Result<Self, Diagnostic> {
        let offset = center - self.get_center();
        let mut recentered = self.clone();
        match &mut recentered {
            Self::Exponential { .. } | Self::LogNormal { .. } if center == 0.0 => {
                return Ok(Self::Fixed(0.0));
            }
            Self::Exponential { .. } | Self::LogNormal { .. } if center < 0.0 => {
                return Err(
                    Diagnostic::new("the shock's distribution is never negative")
                        .with_hint("Keep the range on one side of the starting level."),
                );
            }
            Self::Exponential { rate } => *rate = 1.0 / center,
            Self::LogNormal { mu, .. } => *mu += libm::log(center / self.get_center()),
            Self::Fixed(mean) | Self::Normal { mean, .. } | Self::StudentT { mean, .. } => {
                *mean = center
            }
            Self::Uniform { min, max } | Self::Beta { min, max, .. } => {
                *min += offset;
                *max += offset;
            }
            Self::Triangular { min, mode, max } => {
                *min += offset;
                *mode += offset;
                *max += offset;
            }
        }
        Ok(recentered)
    }

    /// Whether every path draws the same size.
    pub fn is_fixed(&self) -> bool {
        match *self {
            Self::Fixed(_) => true,
            Self::Normal { std_dev: width, .. }
            | Self::LogNormal { sigma: width, .. }
            | Self::StudentT { scale: width, .. } => width == 0.0,
            Self::Uniform { min, max }
            | Self::Beta { min, max, .. }
            | Self::Triangular { min, max, .. } => min == max,
            Self::Exponential { .. } => false,
        }
    }

    /// Returns the quantile at probability Φ(`score`), which lets a Gaussian copula correlate sizes
    /// of any distribution.
    ///
    /// Sampled sizes are rounded to `f32`, because math libraries differ in the last digit across
    /// platforms.
    pub fn compute_quantile(&self, score: f64) -> f64 {
        let compute_normal_cdf = |score: f64| 0.5 * libm::erfc(-score / SQRT_2);
        let size = match *self {
            _ if self.is_fixed() => return self.get_center(),
            Self::Fixed(size) => size,
            Self::Normal { mean, std_dev } => mean + std_dev * score,
            Self::Uniform { min, max } => min + (max - min) * compute_normal_cdf(score),
            Self::Beta {
                ref shape,
                min,
                max,
            } => min + (max - min) * shape.inverse_cdf(compute_normal_cdf(score)),
            Self::Exponential { rate } => -libm::log(compute_normal_cdf(-score)) / rate,
            Self::LogNormal { mu, sigma } => libm::exp(mu + sigma * score),
            Self::StudentT {
                ref shape,
                mean,
                scale,
            } => mean + scale * shape.inverse_cdf(compute_normal_cdf(score)),
            Self::Triangular { min, mode, max }
                if compute_normal_cdf(score) * (max - min) < mode - min =>
            {
                min + (compute_normal_cdf(score) * (max - min) * (mode - min)).sqrt()
            }
            Self::Triangular { min, mode, max } => {
                max - (compute_normal_cdf(-score) * (max - min) * (max - mode)).sqrt()
            }
        };
        f64::from(size as f32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_distribution(yaml: &str) -> Result<ShockDistribution, Diagnostic> {
        ShockDistribution::from_node(&YamlNode::parse("d.yaml", yaml)?).unwrap()
    }

    /// The expected values are SciPy's `ppf(norm.cdf(score))`.
    #[test]
    fn matches_scipy_quantiles() {
        let cases = [
            ("{type: Normal, mean: 1, std_dev: 2}", -2.000000, 5.000000),
            ("{type: Uniform, min: 70, max: 90}", 71.336144, 89.544997),
            (
                "{type: Beta, alpha: 2, beta: 5, min: 1, max: 3}",
                1.147484,
                2.297093,
            ),
            ("{type: Exponential, lambda: 0.5}", 0.138287, 7.566369),
            ("{type: LogNormal, mu: 1, sigma: 0.5}", 1.284025, 7.389056),
            (
                "{type: StudentT, df: 3, mean: 1, scale: 2}",
                -3.086715,
                7.613644,
            ),
            (
                "{type: Triangular, min: 1, mode: 2, max: 5}",
                1.516942,
                4.477504,
            ),
        ];
        for (yaml, low, high) in cases {
            let distribution = parse_distribution(yaml).unwrap();
            for (score, expected) in [(-1.5, low), (2.0, high)] {
                let actual = distribution.compute_quantile(score);
                assert!(
                    (actual / expected - 1.0_f64).abs() < 1e-5,
                    "{yaml} at {score}: {actual}"
                );
            }
        }
    }

    #[test]
    fn returns_finite_sizes_for_extreme_inputs() {
        for yaml in [
            "{type: Beta, alpha: 0.05, beta: 10000}",
            "{type: Beta, alpha: 10000, beta: 0.05}",
            "{type: Beta, alpha: 0.05, beta: 0.05}",
            "{type: StudentT, df: 1}",
            "{type: StudentT, df: 10000}",
        ] {
            let sizes = [-7.0, -0.001, 0.0, 3.0, 7.0]
                .map(|score| parse_distribution(yaml).unwrap().compute_quantile(score));
            assert!(
                sizes.is_sorted() && sizes.iter().all(|size| size.is_finite()),
                "{yaml}: {sizes:?}"
            );
        }
    }

    #[test]
    fn rejects_unordered_ranges() {
        assert!(parse_distribution("{type: Uniform, min: 2, max: 1}").is_err());
        assert!(parse_distribution("{type: Triangular, min: 0, mode: 2, max: 1}").is_err());
    }
}
