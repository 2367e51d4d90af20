//! The language of `onCondition` and `wsm:standIn`: arithmetic on variables, and comparisons joined
//! by `and`, `or` and `not`.

mod parser;

use adam_core::diagnostic::Diagnostic;

use self::parser::ParsedExpression;
use crate::world::VariableId;

#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    Compare(NumericExpression, ComparisonOperator, NumericExpression),
    Not(Box<Condition>),
    And(Box<Condition>, Box<Condition>),
    Or(Box<Condition>, Box<Condition>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum NumericExpression {
    Number(f64),
    Variable(VariableId),
    Binary(
        Box<NumericExpression>,
        ArithmeticOperator,
        Box<NumericExpression>,
    ),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ComparisonOperator {
    Less,
    LessOrEqual,
    Equal,
    NotEqual,
    GreaterOrEqual,
    Greater,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArithmeticOperator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

impl ComparisonOperator {
    /// Returns the equivalent operator for swapped operands.
    pub fn swap_operands(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::GreaterOrEqual => Self::LessOrEqual,
            Self::Greater => Self::Less,
            symmetric => symmetric,
        }
    }
}

impl ArithmeticOperator {
    #[inline(always)]
    pub fn apply_to_operands(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
        }
    }
}

impl Condition {
    /// Parses `text`, resolving each variable with `resolve_name`.
    pub fn parse(
        text: &str,
        resolve_name: impl Fn(&str) -> Result<VariableId, Diagnostic>,
    ) -> Result<Self, Diagnostic> {
        ParsedExpression::from_text(text, &resolve_name)?.into_condition()
    }
}

impl NumericExpression {
    /// Parses `text`, resolving each variable with `resolve_name`.
    pub fn parse(
        text: &str,
        resolve_name: impl Fn(&str) -> Result<VariableId, Diagnostic>,
    ) -> Result<Self, Diagnostic> {
        ParsedExpression::from_text(text, &resolve_name)?.into_numeric()
    }

    pub fn collect_variables(&self) -> Vec<VariableId> {
        match self {
            Self::Number(_) => Vec::new(),
            Self::Variable(id) => vec![*id],
            Self::Binary(left, _, right) => {
                [left.collect_variables(), right.collect_variables()].concat()
            }
        }
    }

    /// Evaluates the expression. Returns `None` if `get_value` has no value for one of its
    /// variables.
    pub fn compute_value(&self, get_value: &impl Fn(VariableId) -> Option<f64>) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Variable(id) => get_value(*id),
            Self::Binary(left, operator, right) => Some(operator.apply_to_operands(
                left.compute_value(get_value)?,
                right.compute_value(get_value)?,
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const VALUES: [(&str, f64); 3] = [("a", 2.0), ("order book", 3.0), ("notes", -1.0)];

    fn parse_condition(text: &str) -> Result<Condition, Diagnostic> {
        Condition::parse(text, |name| {
            VALUES
                .iter()
                .position(|(candidate, _)| *candidate == name)
                .map(VariableId)
                .ok_or(Diagnostic::new("unknown"))
        })
    }

    fn evaluate_expression(expression: &NumericExpression) -> f64 {
        expression
            .compute_value(&|id| Some(VALUES[id.0].1))
            .unwrap()
    }

    fn evaluate_condition(condition: &Condition) -> bool {
        match condition {
            Condition::Compare(left, comparison, right) => {
                match (
                    comparison,
                    evaluate_expression(left),
                    evaluate_expression(right),
                ) {
                    (ComparisonOperator::Less, a, b) => a < b,
                    (ComparisonOperator::LessOrEqual, a, b) => a <= b,
                    (ComparisonOperator::Equal, a, b) => a == b,
                    (ComparisonOperator::NotEqual, a, b) => a != b,
                    (ComparisonOperator::GreaterOrEqual, a, b) => a >= b,
                    (ComparisonOperator::Greater, a, b) => a > b,
                }
            }
            Condition::Not(inner) => !evaluate_condition(inner),
            Condition::And(left, right) => evaluate_condition(left) && evaluate_condition(right),
            Condition::Or(left, right) => evaluate_condition(left) || evaluate_condition(right),
        }
    }

    #[test]
    fn applies_standard_operator_precedence() {
        for (text, expected) in [
            ("1 + a * 3 == 7", true),
            ("(1 + a) * 3 == 9", true),
            ("8 - a - 1 = 5", true),
            ("8 / a / 2 == 2", true),
            ("-a * 'order book' < -5.9", true),
            ("notes>=-1e-3", false),
            ("a > 1 or a > 5 and a > 9", true),
            ("(a > 1 OR a > 5) AND a > 9", false),
            ("not a > 5 and a > 9", false),
            ("!(a != 2) && a <= 2", true),
        ] {
            assert_eq!(
                evaluate_condition(&parse_condition(text).unwrap()),
                expected,
                "{text}"
            );
        }
    }

    #[test]
    fn rejects_malformed_conditions() {
        for text in [
            "",
            "a",
            "a >",
            "1 < a < 3",
            "a > 1 a",
            "(a > 1",
            "a > 'b",
            "b > 1",
            "a > inf",
            "a > 1 and 2",
        ] {
            assert!(parse_condition(text).is_err(), "{text}");
        }
    }

    #[test]
    fn rejects_excessive_nesting() {
        for text in [
            "(".repeat(900) + "a > 1" + &")".repeat(900),
            "not ".repeat(400) + "a > 1",
            "(".repeat(50_000),
        ] {
            assert!(
                parse_condition(&text)
                    .unwrap_err()
                    .message
                    .contains("limit")
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn ignores_outer_parentheses(words in prop::collection::vec(prop::sample::select(
            &["a", "1", "é", "'", "1e", "(", ")", "-", "*", ">", "and", "not", " ", "a > 1"][..]), 0..7)
        ) {
            let text = words.join(" ");
            if let Ok(condition) = parse_condition(&text) {
                prop_assert_eq!(parse_condition(&format!("({text})")), Ok(condition));
            }
        }
    }
}
