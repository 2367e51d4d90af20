//! A JSON document as an argument.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A JSON-valued argument. Its `Debug` output is redacted, since the value may be large or
/// confidential.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct JsonArgument(pub Value);

impl FromStr for JsonArgument {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        serde_json::from_str(text)
            .map(Self)
            .map_err(|error| format!("invalid JSON ({error}); put it in single quotes"))
    }
}

impl fmt::Debug for JsonArgument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Json(…)")
    }
}
