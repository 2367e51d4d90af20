//! `kg link` and `kg unlink`: edit a link in the draft.

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_model::causal::{LinkKind, edit::ANY_WEIGHT};
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    CauseEffectArgs,
    draft::{DraftChange, apply_edit, collect_assignments},
};
use crate::{engine::Engine, options::InputFile, services::model_versions::get_username};

/// In an edit, `none` removes a value.
#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
#[command(allow_negative_numbers = true)]
pub struct LinkEditArgs {
    #[command(flatten)]
    #[serde(flatten)]
    pub pair: CauseEffectArgs,
    /// [default: by the weight's sign]
    #[arg(long, value_enum, value_name = "KIND")]
    pub kind: Option<LinkKind>,
    /// Whichever weight the link has, or its impact if it has none
    #[arg(long, value_name = "X")]
    pub weight: Option<String>,
    /// How much of the cause's change passes to the effect
    #[arg(long, value_name = "X")]
    pub impact: Option<String>,
    /// How fast, per year, the cause's distance from its long-run value moves the effect
    #[arg(long, value_name = "X")]
    pub pull: Option<String>,
    /// The multiple of the cause that the effect follows, and reverts to
    #[arg(long, value_name = "X")]
    pub anchor: Option<String>,
    /// The cause's value at which an enabling or preventing link switches
    #[arg(long, value_name = "X")]
    pub threshold: Option<String>,
    /// The delay, such as 5D or 6M
    #[arg(long, value_name = "PERIOD")]
    pub lag: Option<String>,
    /// From 0 to 1
    #[arg(long, value_name = "X")]
    pub confidence: Option<String>,
    /// Where the claim comes from
    #[arg(long, value_name = "TEXT")]
    pub source: Option<String>,
    /// Why the cause acts on the effect
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    /// The number of the term to edit; the term count plus 1 adds a term
    #[arg(long, value_name = "N")]
    pub term: Option<usize>,
}

pub(super) fn set_link(
    engine: &Engine,
    model_name: Option<&InputFile>,
    args: &LinkEditArgs,
) -> Result<DraftChange, Error> {
    let assignments = collect_assignments(&[
        (ANY_WEIGHT, &args.weight),
        ("wsm:impact", &args.impact),
        ("wsm:pull", &args.pull),
        ("wsm:anchor", &args.anchor),
        ("wsm:threshold", &args.threshold),
        ("acps:temporalLag", &args.lag),
        ("acps:hasConfidenceScore", &args.confidence),
        ("acps:hasDataSource", &args.source),
        ("rdfs:comment", &args.reason),
    ]);
    let has_weight = [
        &args.weight,
        &args.impact,
        &args.pull,
        &args.anchor,
        &args.threshold,
    ]
    .iter()
    .any(|option| option.is_some());
    apply_edit(engine, model_name, |document, model| {
        let cause_id = model.resolve_variable(&args.pair.cause)?;
        let effect_id = model.resolve_variable(&args.pair.effect)?;
        let is_new = model.find_link_index(cause_id, effect_id).is_none();
        if is_new && model.has_parameters() && !has_weight {
            return Err(
                Diagnostic::new("a new link in a simulated model requires a weight").with_hint(
                    "Add --weight: how much of the cause's change passes to the effect.",
                ),
            );
        }
        let cause = &model.variables[cause_id];
        let effect = &model.variables[effect_id];
        let author = get_username();
        document.set_link([cause, effect], args.kind, args.term, &assignments, &author)?;
        let verb = if is_new { "Added" } else { "Changed" };
        Ok(format!("{verb} {} → {}", cause.name, effect.name))
    })
}

pub(super) fn remove_link(
    engine: &Engine,
    model_name: Option<&InputFile>,
    args: &CauseEffectArgs,
) -> Result<DraftChange, Error> {
    apply_edit(engine, model_name, |document, model| {
        let cause_id = model.resolve_variable(&args.cause)?;
        let effect_id = model.resolve_variable(&args.effect)?;
        let cause = &model.variables[cause_id];
        let effect = &model.variables[effect_id];
        if model.find_link_index(cause_id, effect_id).is_none() {
            let message = format!("there is no link from {} to {}", cause.name, effect.name);
            return Err(Diagnostic::new(message).with_hint("Give the cause first."));
        }
        document.remove_link(cause, effect);
        Ok(format!("Removed {} → {}", cause.name, effect.name))
    })
}
