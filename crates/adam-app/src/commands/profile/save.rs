//! `profile save`: saves a table's options and metric under a name.

use std::path::PathBuf;

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    error::Error,
};
use adam_render::Block;
use adam_storage::workspace::Workspace;
use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    agents::orion::load_metric,
    context::CommandContext,
    options::{MetricOptions, RootCauseOptions},
    services::incidents::{
        profiles::{get_profile_path, normalize_profile, write_profile},
        subject::resolve_subject,
        tables::TableSources,
    },
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct SaveProfileArgs {
    #[arg(value_name = "NAME")]
    pub name: String,
    /// The metric's name in questions [default: the profile's name]
    #[arg(long, value_name = "WORD")]
    pub called: Option<String>,
    /// Replace a profile of this name
    #[arg(long)]
    #[serde(default)]
    pub replace: bool,
    #[command(flatten)]
    #[serde(rename = "measure")]
    pub metric_options: MetricOptions,
    #[command(flatten)]
    #[serde(rename = "angles")]
    pub root_cause_options: RootCauseOptions,
}

#[derive(Serialize, JsonSchema)]
pub struct SaveProfileOutput {
    pub profile: String,
    pub file: PathBuf,
    #[serde(skip)]
    metric_name: String,
}

pub(super) fn execute(
    context: &CommandContext,
    args: SaveProfileArgs,
) -> Result<SaveProfileOutput, Error> {
    let workspace = &context.engine.workspace;
    validate_name(workspace, &args.name, args.replace)?;
    let mut subject = resolve_subject(context, &args.metric_options, &args.root_cause_options)?;
    // Loading the metric validates the columns.
    load_metric(&subject, &TableSources::new(context, &args.metric_options))?;
    let saved_expression = subject.profile.metrics.get(&subject.metric).cloned();
    let is_named_inline = saved_expression.is_some()
        && args
            .metric_options
            .metric
            .as_ref()
            .is_some_and(|text| text.contains('='));
    let default_name = if is_named_inline {
        &subject.metric
    } else {
        &args.name
    };
    let metric_name = args.called.unwrap_or_else(|| default_name.clone());
    let expression = saved_expression.unwrap_or(subject.metric);
    subject
        .profile
        .metrics
        .shift_insert(0, metric_name.clone(), expression);
    let profile = normalize_profile(subject.profile);
    Ok(SaveProfileOutput {
        file: write_profile(workspace, &args.name, &profile, args.replace)?,
        profile: args.name,
        metric_name,
    })
}

pub(super) fn render(output: &SaveProfileOutput) -> Vec<Block> {
    vec![Block::new_text(format!(
        "Saved {}, where more metrics and related tables can be added. Try \"why did {} drop last \
         week?\"",
        output.file.display(),
        output.metric_name
    ))]
}

fn validate_name(
    workspace: &Workspace,
    name: &str,
    should_replace: bool,
) -> Result<(), Diagnostic> {
    if name.is_empty()
        || !name
            .chars()
            .all(|c| c.is_alphanumeric() || "-_".contains(c))
    {
        return Err(Diagnostic::new(format!(
            "the profile name {} must consist of letters, digits, hyphens and underscores",
            quote_text(name)
        ))
        .with_hint("Choose another name."));
    }
    if get_profile_path(workspace, name).exists() && !should_replace {
        return Err(
            Diagnostic::new(format!("the profile {} already exists", quote_text(name)))
                .with_hint("Choose another name, or add --replace."),
        );
    }
    Ok(())
}
