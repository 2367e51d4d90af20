#![no_main]

use adam_fuzz::WORLD;
use adam_model::expression::{Condition, NumericExpression};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let resolve_name = |name: &str| WORLD.resolve_variable(name);
    let condition = Condition::parse(text, resolve_name);
    let expression = NumericExpression::parse(text, resolve_name);
    assert!(condition.is_err() || expression.is_err());
    if let Ok(expression) = expression {
        assert!(expression.compute_value(&|_| Some(1.0)).is_some());
    }
});
