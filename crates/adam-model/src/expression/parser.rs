//! Parses conditions and numeric expressions by precedence climbing.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    limits,
};

use super::{ArithmeticOperator, ComparisonOperator, Condition, NumericExpression};
use crate::world::VariableId;

/// Operator precedence, lowest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Unary,
}

#[derive(Clone, Copy)]
enum InfixOperator {
    Or,
    And,
    Compare(ComparisonOperator),
    Arithmetic(ArithmeticOperator),
}

/// Ordered so that each token precedes its prefixes.
const INFIX_OPERATORS: [(&str, InfixOperator); 15] = [
    ("or", InfixOperator::Or),
    ("||", InfixOperator::Or),
    ("and", InfixOperator::And),
    ("&&", InfixOperator::And),
    (
        "<=",
        InfixOperator::Compare(ComparisonOperator::LessOrEqual),
    ),
    (
        ">=",
        InfixOperator::Compare(ComparisonOperator::GreaterOrEqual),
    ),
    ("==", InfixOperator::Compare(ComparisonOperator::Equal)),
    ("!=", InfixOperator::Compare(ComparisonOperator::NotEqual)),
    ("<", InfixOperator::Compare(ComparisonOperator::Less)),
    (">", InfixOperator::Compare(ComparisonOperator::Greater)),
    ("=", InfixOperator::Compare(ComparisonOperator::Equal)),
    ("+", InfixOperator::Arithmetic(ArithmeticOperator::Add)),
    ("-", InfixOperator::Arithmetic(ArithmeticOperator::Subtract)),
    ("*", InfixOperator::Arithmetic(ArithmeticOperator::Multiply)),
    ("/", InfixOperator::Arithmetic(ArithmeticOperator::Divide)),
];

struct BindingPower {
    operator: Precedence,
    /// The minimum precedence of the right operand.
    right_operand: Precedence,
}

impl InfixOperator {
    fn get_precedences(self) -> BindingPower {
        match self {
            Self::Or => BindingPower {
                operator: Precedence::Or,
                right_operand: Precedence::And,
            },
            Self::And => BindingPower {
                operator: Precedence::And,
                right_operand: Precedence::Comparison,
            },
            Self::Compare(_) => BindingPower {
                operator: Precedence::Comparison,
                right_operand: Precedence::Sum,
            },
            Self::Arithmetic(ArithmeticOperator::Add | ArithmeticOperator::Subtract) => {
                BindingPower {
                    operator: Precedence::Sum,
                    right_operand: Precedence::Product,
                }
            }
            Self::Arithmetic(ArithmeticOperator::Multiply | ArithmeticOperator::Divide) => {
                BindingPower {
                    operator: Precedence::Product,
                    right_operand: Precedence::Unary,
                }
            }
        }
    }

    fn combine_operands(
        self,
        left: ParsedExpression,
        right: ParsedExpression,
    ) -> Result<ParsedExpression, Diagnostic> {
        Ok(match self {
            Self::Or => ParsedExpression::Condition(Condition::Or(
                left.into_condition()?.into(),
                right.into_condition()?.into(),
            )),
            Self::And => ParsedExpression::Condition(Condition::And(
                left.into_condition()?.into(),
                right.into_condition()?.into(),
            )),
            Self::Compare(comparison) => ParsedExpression::Condition(Condition::Compare(
                left.into_numeric()?,
                comparison,
                right.into_numeric()?,
            )),
            Self::Arithmetic(operator) => {
                ParsedExpression::Numeric(match (left.into_numeric()?, right.into_numeric()?) {
                    (NumericExpression::Number(left), NumericExpression::Number(right)) => {
                        NumericExpression::Number(operator.apply_to_operands(left, right))
                    }
                    (left, right) => NumericExpression::Binary(left.into(), operator, right.into()),
                })
            }
        })
    }
}

pub(super) enum ParsedExpression {
    Condition(Condition),
    Numeric(NumericExpression),
}

impl ParsedExpression {
    pub fn from_text(
        text: &str,
        resolve_name: &dyn Fn(&str) -> Result<VariableId, Diagnostic>,
    ) -> Result<Self, Diagnostic> {
        limits::CONDITION_LENGTH.check_amount(text.chars().count() as u64)?;
        let mut parser = ConditionParser {
            rest: text.trim(),
            resolve_name,
            depth: 0,
        };
        let parsed = parser.parse_expression(Precedence::Or)?;
        if !parser.rest.is_empty() {
            return Err(parser.build_expected_error("an operator"));
        }
        Ok(parsed)
    }

    pub fn into_condition(self) -> Result<Condition, Diagnostic> {
        match self {
            Self::Condition(condition) => Ok(condition),
            Self::Numeric(_) => Err(Diagnostic::new(
                "the condition has a number where it needs a comparison",
            )
            .with_hint("Write it as in `VIX > 40`.")),
        }
    }

    pub fn into_numeric(self) -> Result<NumericExpression, Diagnostic> {
        match self {
            Self::Numeric(expression) => Ok(expression),
            Self::Condition(_) => Err(Diagnostic::new(
                "the condition has a comparison where it needs a number",
            )
            .with_hint("For a range, write `X > 1 and X < 2`.")),
        }
    }
}

struct ConditionParser<'a> {
    rest: &'a str,
    resolve_name: &'a dyn Fn(&str) -> Result<VariableId, Diagnostic>,
    depth: u64,
}

impl<'a> ConditionParser<'a> {
    fn parse_expression(
        &mut self,
        min_precedence: Precedence,
    ) -> Result<ParsedExpression, Diagnostic> {
        self.depth += 1;
        limits::CONDITION_DEPTH.check_amount(self.depth)?;
        let mut left = self.parse_operand()?;
        while let Some(&(_, infix)) = INFIX_OPERATORS.iter().find(|(text, infix)| {
            infix.get_precedences().operator >= min_precedence && self.consume_token(text)
        }) {
            left = infix.combine_operands(
                left,
                self.parse_expression(infix.get_precedences().right_operand)?,
            )?;
        }
        self.depth -= 1;
        Ok(left)
    }

    fn parse_operand(&mut self) -> Result<ParsedExpression, Diagnostic> {
        if self.consume_token("not") || self.consume_token("!") {
            return Ok(ParsedExpression::Condition(Condition::Not(
                self.parse_expression(Precedence::Comparison)?
                    .into_condition()?
                    .into(),
            )));
        }
        for (sign, operator) in [
            ("-", ArithmeticOperator::Subtract),
            ("+", ArithmeticOperator::Add),
        ] {
            if self.consume_token(sign) {
                return InfixOperator::Arithmetic(operator).combine_operands(
                    ParsedExpression::Numeric(NumericExpression::Number(0.0)),
                    self.parse_expression(Precedence::Unary)?,
                );
            }
        }
        if self.consume_token("(") {
            let inner = self.parse_expression(Precedence::Or)?;
            return if self.consume_token(")") {
                Ok(inner)
            } else {
                Err(self.build_expected_error("`)`"))
            };
        }
        if let Some(quote_char @ ('\'' | '"' | '`')) = self.rest.chars().next() {
            let length = self.rest[1..]
                .find(quote_char)
                .ok_or_else(|| self.build_expected_error("a closing quote"))?;
            let name = &self.consume_bytes(length + 2)[1..=length];
            return self.resolve_variable(name);
        }
        match self.consume_word() {
            "" => Err(self.build_expected_error("a number or a variable")),
            word => match word.parse() {
                Ok(number) if word.starts_with(|c: char| !c.is_alphabetic()) => {
                    Ok(ParsedExpression::Numeric(NumericExpression::Number(number)))
                }
                _ => self.resolve_variable(word),
            },
        }
    }

    fn resolve_variable(&self, name: &str) -> Result<ParsedExpression, Diagnostic> {
        Ok(ParsedExpression::Numeric(NumericExpression::Variable(
            (self.resolve_name)(name)?,
        )))
    }

    /// Consumes a name or a number, including an exponent sign as in `1e-3`.
    fn consume_word(&mut self) -> &'a str {
        let mut length = measure_word_length(self.rest);
        let mantissa = self.rest[..length].strip_suffix(['e', 'E']);
        if mantissa.is_some_and(|digits| digits.parse::<f64>().is_ok())
            && self.rest[length..].starts_with(['-', '+'])
        {
            length += 1 + measure_word_length(&self.rest[length + 1..]);
        }
        self.consume_bytes(length)
    }

    /// Consumes `token` if it is next. A keyword must match a whole word, so `or` does not match
    /// `oracle`.
    fn consume_token(&mut self, token: &str) -> bool {
        let length = if token.starts_with(char::is_alphabetic) {
            measure_word_length(self.rest)
        } else {
            token.len()
        };
        let is_match = self
            .rest
            .get(..length)
            .is_some_and(|next| next.eq_ignore_ascii_case(token));
        if is_match {
            self.consume_bytes(length);
        }
        is_match
    }

    fn consume_bytes(&mut self, length: usize) -> &'a str {
        let (consumed, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        consumed
    }

    fn build_expected_error(&self, description: &str) -> Diagnostic {
        let actual = if self.rest.is_empty() {
            "its end".to_owned()
        } else {
            quote_text(self.rest)
        };
        Diagnostic::new(format!("the condition needs {description} at {actual}")).with_hint(
            "Write it as in `VIX > 40 and not 'S&P 500' < 0.8 * 6800`, with quotes \
             around a name that has spaces.",
        )
    }
}

fn measure_word_length(text: &str) -> usize {
    text.find(|c: char| !(c.is_alphanumeric() || c == '_' || c == '.'))
        .unwrap_or(text.len())
}
