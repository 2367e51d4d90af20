//! `kg add`, `kg set` and `kg remove`: edit a variable in the draft.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    error::Error,
};
use adam_model::causal::{CausalModel, edit::PropertyAssignment};
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::draft::{DraftChange, apply_edit, collect_assignments};
use crate::{engine::Engine, options::InputFile, services::model_versions::get_username};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[command(allow_negative_numbers = true)]
pub struct VariableEditArgs {
    #[arg(value_name = "VARIABLE")]
    pub variable: String,
    /// Its display name
    #[arg(long, value_name = "TEXT")]
    pub label: Option<String>,
    /// Its unit; moves in `percent` are reported in basis points
    #[arg(long, value_name = "TEXT")]
    pub unit: Option<String>,
    /// level or log
    #[arg(long, value_name = "SCALE")]
    pub scale: Option<String>,
    /// Its initial value
    #[arg(long, value_name = "X")]
    pub initial: Option<String>,
    /// The value that it reverts to
    #[arg(long, value_name = "X")]
    pub long_run: Option<String>,
    /// Its annual drift
    #[arg(long, value_name = "X")]
    pub drift: Option<String>,
    /// Its annual rate of reversion to the long-run value
    #[arg(long, value_name = "X")]
    pub reversion: Option<String>,
    /// Its annual idiosyncratic volatility
    #[arg(long, value_name = "X")]
    pub volatility: Option<String>,
    /// Its minimum value
    #[arg(long, value_name = "X")]
    pub floor: Option<String>,
    /// Its maximum value
    #[arg(long, value_name = "X")]
    pub cap: Option<String>,
    /// false for a latent variable, which cannot be adjusted for
    #[arg(long, value_name = "BOOL")]
    pub measured: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct RemoveArgs {
    #[arg(value_name = "VARIABLE")]
    pub variable: String,
}

pub(super) fn add_variable(
    engine: &Engine,
    model_name: Option<&InputFile>,
    args: &VariableEditArgs,
) -> Result<DraftChange, Error> {
    apply_edit(engine, model_name, |document, model| {
        validate_new_variable(model, args)?;
        let variable = document.add_variable(&args.variable);
        document.set_variable(&variable, &list_assignments(args), &get_username())?;
        Ok(format!("Added {}", variable.name))
    })
}

pub(super) fn set_variable(
    engine: &Engine,
    model_name: Option<&InputFile>,
    args: &VariableEditArgs,
) -> Result<DraftChange, Error> {
    apply_edit(engine, model_name, |document, model| {
        let variable = &model.variables[model.resolve_variable(&args.variable)?];
        document.set_variable(variable, &list_assignments(args), &get_username())?;
        Ok(format!("Changed {}", variable.name))
    })
}

pub(super) fn remove_variable(
    engine: &Engine,
    model_name: Option<&InputFile>,
    args: &RemoveArgs,
) -> Result<DraftChange, Error> {
    apply_edit(engine, model_name, |document, model| {
        let variable = &model.variables[model.resolve_variable(&args.variable)?];
        document.remove_variable(variable);
        Ok(format!("Removed {}", variable.name))
    })
}

fn list_assignments(args: &VariableEditArgs) -> Vec<PropertyAssignment<'_>> {
    collect_assignments(&[
        ("rdfs:label", &args.label),
        ("wsm:unit", &args.unit),
        ("wsm:scale", &args.scale),
        ("wsm:initialValue", &args.initial),
        ("wsm:longRunValue", &args.long_run),
        ("wsm:drift", &args.drift),
        ("wsm:reversion", &args.reversion),
        ("wsm:volatility", &args.volatility),
        ("wsm:floor", &args.floor),
        ("wsm:cap", &args.cap),
        ("acps:isMeasured", &args.measured),
    ])
}

fn validate_new_variable(model: &CausalModel, args: &VariableEditArgs) -> Result<(), Diagnostic> {
    let name = &args.variable;
    if let Ok(id) = model.resolve_variable(name) {
        let existing_name = &model.variables[id].name;
        let message = format!(
            "{} already refers to the variable {existing_name}",
            quote_text(name)
        );
        return Err(Diagnostic::new(message).with_hint("`kg set` changes it."));
    }
    if model.has_parameters() && args.initial.is_none() {
        return Err(
            Diagnostic::new("a simulated variable requires an initial value")
                .with_hint("Add --initial."),
        );
    }
    let is_identifier = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !name.contains(char::is_alphanumeric) || (model.has_parameters() && !is_identifier) {
        let message = format!("{} is not a valid variable name", quote_text(name));
        return Err(Diagnostic::new(message)
            .with_hint("Use letters, digits and underscores, and give it a --label."));
    }
    Ok(())
}
