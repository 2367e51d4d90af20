//! `token`: creates, lists and revokes the bearer tokens of `adam serve`.

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_render::{Block, Table};
use clap::{Args, Subcommand};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    engine::{Caller, Engine},
    options::TokenRole,
    services::tokens::{TokenBearer, create_token, format_role, list_bearers, revoke_token},
    views::proposal::format_timestamp,
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct TokenArgs {
    #[command(subcommand)]
    pub action: TokenAction,
}

#[derive(Clone, Debug, PartialEq, Subcommand, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum TokenAction {
    /// Create a token and print it; it cannot be shown again
    Create {
        /// The token's owner, as recorded in the audit log
        #[arg(value_name = "NAME")]
        name: String,
        #[arg(long, value_enum)]
        role: TokenRole,
    },
    /// List the tokens' names and roles
    List,
    /// Revoke a token
    Revoke {
        #[arg(value_name = "NAME")]
        name: String,
    },
}

impl CommandArgs for TokenArgs {
    fn get_effect(&self) -> CommandEffect {
        CommandEffect::Approve
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum TokenOutput {
    Create(CreatedToken),
    /// Oldest first.
    List(Vec<TokenSummary>),
    Revoke(RevokedToken),
}

impl CommandOutput for TokenOutput {}

/// Does not implement `Debug`, so that the secret cannot be logged.
#[derive(Serialize, JsonSchema)]
pub struct CreatedToken {
    pub token: String,
    pub name: String,
    pub role: TokenRole,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct TokenSummary {
    pub name: String,
    pub role: TokenRole,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub created: Timestamp,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RevokedToken {
    pub name: String,
    #[serde(rename = "revoked")]
    pub is_revoked: bool,
}

pub(crate) fn execute(context: &CommandContext, args: TokenArgs) -> Result<TokenOutput, Error> {
    Ok(match args.action {
        TokenAction::Create { name, role } => {
            TokenOutput::Create(issue_token(context, name, role)?)
        }
        TokenAction::List => TokenOutput::List(list_tokens(&context.engine)?),
        TokenAction::Revoke { name } => {
            revoke_token(context, &name)?;
            TokenOutput::Revoke(RevokedToken {
                name,
                is_revoked: true,
            })
        }
    })
}

pub(crate) fn render(output: &TokenOutput) -> Vec<Block> {
    let format_row = |token: &TokenSummary| {
        [
            token.name.clone(),
            format_role(token.role),
            format_timestamp(token.created),
        ]
    };
    vec![match output {
        TokenOutput::Create(created) => Block::new_text(&created.token),
        TokenOutput::List(tokens) if tokens.is_empty() => Block::new_text("There are no tokens."),
        TokenOutput::List(tokens) => Block::Table(
            Table::new(["Name", "Role", "Created (UTC)"]).with_rows(tokens.iter().map(format_row)),
        ),
        TokenOutput::Revoke(revoked) => {
            Block::new_text(format!("{}'s token is revoked.", revoked.name))
        }
    }]
}

fn issue_token(
    context: &CommandContext,
    name: String,
    role: TokenRole,
) -> Result<CreatedToken, Error> {
    if context.engine.caller != Caller::Script {
        return Err(
            Diagnostic::new("`token create` is not available here, because the token would be stored in the conversation")
                .with_hint("Run `adam token create` in a shell.")
                .into(),
        );
    }
    let token = create_token(context, &name, role)?;
    context.emit_notice(Block::new_dim_text(
        "Send it as `Authorization: Bearer TOKEN`. It is not shown again.",
    ));
    Ok(CreatedToken { token, name, role })
}

fn list_tokens(engine: &Engine) -> Result<Vec<TokenSummary>, Error> {
    let mut bearers = list_bearers(engine)?;
    bearers.sort_by_key(|bearer| bearer.created);
    let to_summary = |bearer: TokenBearer| TokenSummary {
        name: bearer.name,
        role: bearer.role,
        created: bearer.created,
    };
    Ok(bearers.into_iter().map(to_summary).collect())
}
