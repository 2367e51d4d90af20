//! `profile`: lists and saves profiles, which describe a table's columns and metrics.

pub mod demo;
pub mod save;

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_investigation::subject::InvestigationProfile;
use adam_render::{Block, Table};
use adam_storage::workspace::Workspace;
use clap::{Args, Subcommand};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    services::incidents::profiles::{list_profile_names, load_table_profile, normalize_profile},
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProfileArgs {
    #[command(subcommand)]
    pub action: Option<ProfileAction>,
}

#[derive(Clone, Debug, PartialEq, Subcommand, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ProfileAction {
    /// List the saved profiles of tables, and their metrics
    List,
    /// Save a table's column roles and metric under a name, for use in plain-language questions
    Save(Box<save::SaveProfileArgs>),
    /// Generate a synthetic business with an anomaly in its last week, as the profile `demo`
    Demo,
}

impl CommandArgs for ProfileArgs {
    fn get_effect(&self) -> CommandEffect {
        match self.action {
            None | Some(ProfileAction::List) => CommandEffect::Read,
            _ => CommandEffect::Change,
        }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum ProfileOutput {
    /// The profiles by name.
    List(IndexMap<String, InvestigationProfile>),
    Save(save::SaveProfileOutput),
    Demo(demo::DemoOutput),
}

impl CommandOutput for ProfileOutput {}

pub(crate) fn execute(context: &CommandContext, args: ProfileArgs) -> Result<ProfileOutput, Error> {
    let workspace = &context.engine.workspace;
    Ok(match args.action.unwrap_or(ProfileAction::List) {
        ProfileAction::List => ProfileOutput::List(load_profiles(workspace)?),
        ProfileAction::Save(args) => ProfileOutput::Save(save::execute(context, *args)?),
        ProfileAction::Demo => ProfileOutput::Demo(demo::execute(workspace)?),
    })
}

pub fn render(output: &ProfileOutput) -> Vec<Block> {
    match output {
        ProfileOutput::List(profiles) => vec![render_list(profiles)],
        ProfileOutput::Save(output) => save::render(output),
        ProfileOutput::Demo(_) => demo::render(),
    }
}

fn load_profiles(
    workspace: &Workspace,
) -> Result<IndexMap<String, InvestigationProfile>, Diagnostic> {
    let load_entry = |name: String| {
        let profile = load_table_profile(workspace, &name)?;
        Ok((name, normalize_profile(profile)))
    };
    list_profile_names(workspace)
        .into_iter()
        .map(load_entry)
        .collect()
}

fn render_list(profiles: &IndexMap<String, InvestigationProfile>) -> Block {
    let rows = profiles.iter().map(|(name, profile)| {
        [
            name.clone(),
            profile
                .metrics
                .keys()
                .cloned()
                .collect::<Vec<_>>()
                .join(", "),
            profile.dimensions.join(", "),
            profile
                .label
                .clone()
                .unwrap_or(profile.table.source.clone()),
        ]
    });
    if profiles.is_empty() {
        Block::new_text(
            "There are no profiles. `profile save` creates one, and `profile demo` a sample.",
        )
    } else {
        Block::Table(Table::new(["Profile", "Metrics", "Dimensions", "Source"]).with_rows(rows))
    }
}
