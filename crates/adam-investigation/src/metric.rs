//! Metrics such as `sum(Quantity*UnitPrice)`, `sum(value)/sum(cnt)`, `mean(latency)` and `count()`.

use std::str::FromStr;

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    limits,
};

/// A per-row expression. It has no value where a column is empty or a divisor is zero.
#[derive(Clone, Debug, PartialEq)]
pub enum MetricTerm {
    Column(String),
    Number(f64),
    Binary(Box<MetricTerm>, char, Box<MetricTerm>),
    /// ln |x|
    LogMagnitude(Box<MetricTerm>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Metric {
    pub numerator: MetricTerm,
    /// For a ratio, the term whose sum is the denominator.
    pub denominator: Option<MetricTerm>,
}

impl MetricTerm {
    pub fn apply_operator(self, operator: char, other: Self) -> Self {
        Self::Binary(Box::new(self), operator, Box::new(other))
    }

    pub fn collect_columns(&self) -> Vec<&str> {
        match self {
            Self::Column(name) => vec![name],
            Self::Number(_) => Vec::new(),
            Self::Binary(left, _, right) => {
                [left.collect_columns(), right.collect_columns()].concat()
            }
            Self::LogMagnitude(inner) => inner.collect_columns(),
        }
    }

    /// Returns the columns that are factors of this term, if it is a product.
    pub fn collect_factors(&self) -> Vec<&str> {
        match self {
            Self::Column(name) => vec![name],
            Self::Binary(left, '*', right) => {
                [left.collect_factors(), right.collect_factors()].concat()
            }
            _ => Vec::new(),
        }
    }

    /// Evaluates the term on `row_count` rows. A missing result is not finite.
    pub fn evaluate_rows(
        &self,
        row_count: usize,
        get_column: &impl Fn(&str) -> Vec<f64>,
    ) -> Vec<f64> {
        match self {
            Self::Column(name) => get_column(name),
            Self::Number(number) => vec![*number; row_count],
            Self::LogMagnitude(inner) => inner
                .evaluate_rows(row_count, get_column)
                .into_iter()
                .map(|x| libm::log(x.abs()))
                .collect(),
            Self::Binary(left, operator, right) => {
                let apply_operator = |(a, b): (f64, f64)| match operator {
                    '+' => a + b,
                    '-' => a - b,
                    '*' => a * b,
                    _ if b == 0.0 => f64::NAN,
                    _ => a / b,
                };
                left.evaluate_rows(row_count, get_column)
                    .into_iter()
                    .zip(right.evaluate_rows(row_count, get_column))
                    .map(apply_operator)
                    .collect()
            }
        }
    }

    /// Returns the term as SQL. `format_column` renders a column as a numeric expression.
    pub fn to_sql(&self, format_column: &impl Fn(&str) -> String) -> String {
        match self {
            Self::Column(name) => format_column(name),
            Self::Number(number) => format!("({number:?})::float8"),
            Self::LogMagnitude(inner) => {
                format!("ln(nullif(abs({}), 0))", inner.to_sql(format_column))
            }
            Self::Binary(left, '/', right) => {
                format!(
                    "({} / nullif({}, 0))",
                    left.to_sql(format_column),
                    right.to_sql(format_column)
                )
            }
            Self::Binary(left, operator, right) => {
                format!(
                    "({} {operator} {})",
                    left.to_sql(format_column),
                    right.to_sql(format_column)
                )
            }
        }
    }

    /// Returns a term that is 1 on each row where this term has a value.
    fn into_indicator(self) -> Self {
        self.apply_operator('*', Self::Number(0.0))
            .apply_operator('+', Self::Number(1.0))
    }
}

impl Metric {
    fn from_sum(numerator: MetricTerm) -> Self {
        Self {
            numerator,
            denominator: None,
        }
    }

    pub fn is_mean(&self) -> bool {
        self.denominator == Some(self.numerator.clone().into_indicator())
    }

    /// Weights a mean by the column `weight`. Any other metric is unchanged.
    #[must_use]
    pub fn with_weight(self, weight: &str) -> Self {
        let apply_weight =
            |term: MetricTerm| term.apply_operator('*', MetricTerm::Column(weight.to_owned()));
        let is_mean = self.is_mean();
        match self.denominator {
            Some(denominator) if is_mean => Self {
                numerator: apply_weight(self.numerator),
                denominator: Some(apply_weight(denominator)),
            },
            _ => self,
        }
    }
}

impl FromStr for Metric {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        limits::CONDITION_LENGTH.check_amount(text.chars().count() as u64)?;
        let mut parser = MetricParser {
            remaining: text,
            max_depth: 0,
        };
        let parse_metric = |parser: &mut MetricParser| {
            let mut metric = parser.parse_aggregate()?;
            if metric.denominator.is_none() && parser.consume_token("/") {
                let divisor = parser
                    .parse_aggregate()
                    .filter(|divisor| divisor.denominator.is_none())?;
                metric.denominator = Some(divisor.numerator);
            }
            parser.remaining.trim().is_empty().then_some(metric)
        };
        let metric = parse_metric(&mut parser);
        limits::CONDITION_DEPTH.check_amount(parser.max_depth)?;
        metric.ok_or_else(|| {
            let location = if parser.remaining.trim().is_empty() {
                "its end".to_owned()
            } else {
                quote_text(parser.remaining.trim())
            };
            Diagnostic::new(format!(
                "the metric {} cannot be parsed at {location}",
                quote_text(text)
            ))
            .with_hint(
                "Write sum(a*b), sum(a)/sum(b), mean(a) or count(), \
                 with \"quotes\" around a name that contains an operator.",
            )
        })
    }
}

struct MetricParser<'a> {
    /// The unparsed input.
    remaining: &'a str,
    max_depth: u64,
}

impl MetricParser<'_> {
    fn consume_token(&mut self, token: &str) -> bool {
        self.remaining = self.remaining.trim_start();
        let is_next = self
            .remaining
            .get(..token.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(token));
        self.remaining = &self.remaining[if is_next { token.len() } else { 0 }..];
        is_next
    }

    /// Parses an aggregate call. Only a mean has a denominator.
    fn parse_aggregate(&mut self) -> Option<Metric> {
        let name = ["sum", "mean", "average", "avg", "count"]
            .into_iter()
            .find(|name| self.consume_token(name))
            .filter(|_| self.consume_token("("))?;
        if name == "count" && (self.consume_token("*") | self.consume_token(")")) {
            self.consume_token(")");
            return Some(Metric::from_sum(MetricTerm::Number(1.0)));
        }
        let term = self
            .parse_binary(0, 0)
            .filter(|_| self.consume_token(")"))?;
        Some(match name {
            "sum" => Metric::from_sum(term),
            "count" => Metric::from_sum(term.into_indicator()),
            _ => Metric {
                numerator: term.clone(),
                denominator: Some(term.into_indicator()),
            },
        })
    }

    /// Parses a sum if `precedence` is 0, or a product if it is 1.
    fn parse_binary(&mut self, precedence: usize, depth: u64) -> Option<MetricTerm> {
        let parse_operand = |parser: &mut Self| {
            if precedence == 0 {
                parser.parse_binary(1, depth)
            } else {
                parser.parse_atom(depth)
            }
        };
        let mut term = parse_operand(self)?;
        while let Some(operator) = [["+", "-"], ["*", "/"]][precedence]
            .into_iter()
            .find(|operator| self.consume_token(operator))
        {
            term = term.apply_operator(operator.chars().next()?, parse_operand(self)?);
        }
        Some(term)
    }

    fn parse_atom(&mut self, depth: u64) -> Option<MetricTerm> {
        self.max_depth = self.max_depth.max(depth);
        limits::CONDITION_DEPTH.check_amount(depth).ok()?;
        if self.consume_token("(") {
            return self
                .parse_binary(0, depth + 1)
                .filter(|_| self.consume_token(")"));
        }
        if self.consume_token("-") {
            return Some(MetricTerm::Number(-1.0).apply_operator('*', self.parse_atom(depth + 1)?));
        }
        if let Some(quote_mark) = ["\"", "`", "'"]
            .into_iter()
            .find(|quote_mark| self.consume_token(quote_mark))
        {
            let (name, rest) = self.remaining.split_once(quote_mark)?;
            self.remaining = rest;
            return Some(MetricTerm::Column(name.to_owned()));
        }
        let (token, rest) = self.remaining.split_at(
            self.remaining
                .find(['(', ')', '+', '-', '*', '/'])
                .unwrap_or(self.remaining.len()),
        );
        let token = Some(token.trim()).filter(|token| !token.is_empty())?;
        self.remaining = rest;
        Some(
            token
                .parse()
                .ok()
                .filter(|number: &f64| number.is_finite())
                .map_or(MetricTerm::Column(token.to_owned()), MetricTerm::Number),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn applies_precedence_and_yields_nan_on_zero_divisor() {
        let metric: Metric = "SUM( Unit Price * (1 - \"dis-count\") + -2 / n )"
            .parse()
            .unwrap();
        let values = metric.numerator.evaluate_rows(2, &|name| match name {
            "Unit Price" => vec![10.0, 10.0],
            "dis-count" => vec![0.25, 0.25],
            _ => vec![4.0, 0.0],
        });
        assert!(values[0] == 7.0 && values[1].is_nan() && metric.denominator.is_none());
    }

    #[test]
    fn rejects_malformed_metrics() {
        for text in [
            "",
            "revenue",
            "sum(a",
            "sum()",
            "sum(a)/mean(b)",
            "median(a)",
            "sum(a); drop table t",
            &format!("sum({}a", "(".repeat(500)),
        ] {
            assert!(text.parse::<Metric>().is_err(), "{text}");
        }
    }
}
