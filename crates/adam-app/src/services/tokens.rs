//! Tokens for `adam serve`. Only their hashes are stored.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    digest::compute_sha256,
    error::{Error, RefusalKind},
};
use adam_governance::audit::{AuditEntry, PendingAuditEntry};
use adam_storage::store::Store;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    context::CommandContext,
    engine::Engine,
    options::TokenRole,
    services::transaction::{Transaction, get_actor, run_transaction},
    store_keys,
};

const REVOKED_ACTION: &str = "token.revoked";

/// Maximum length of a token's name; a heuristic bound on the size of audit entries.
const MAX_NAME_BYTES: usize = 64;

/// 256 random bits, the size of the SHA-256 digest that is stored.
const SECRET_BYTES: usize = 32;

/// A token's owner.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TokenBearer {
    pub name: String,
    pub role: TokenRole,
    pub created: Timestamp,
    hash: String,
}

impl TokenBearer {
    pub(crate) fn is_revoked_by(&self, entry: &AuditEntry) -> bool {
        entry.subject == self.name && entry.time >= self.created
    }

    fn revoke_token(&self, transaction: &mut Transaction, reason: &str) -> Result<(), Error> {
        transaction.remove_record(&store_keys::TOKENS.build_key(&self.hash));
        transaction.append_audit_entry(PendingAuditEntry::new(
            get_actor(&transaction.context.engine),
            REVOKED_ACTION,
            &self.name,
            reason,
        ))
    }
}

pub(crate) fn format_role(role: TokenRole) -> String {
    format!("{role:?}").to_lowercase()
}

/// Returns a copy of this engine that acts for the owner of `token`, or `None` if the token is
/// unknown or revoked.
pub fn authenticate_token(engine: &Engine, token: &str) -> Result<Option<Engine>, Error> {
    let bearer: Option<TokenBearer> = engine
        .store
        .get(&store_keys::TOKENS.build_key(compute_sha256(token)))?;
    Ok(bearer.map(|bearer| Engine {
        bearer: Some(bearer),
        ..engine.clone()
    }))
}

pub fn get_bearer(engine: &Engine) -> Option<&TokenBearer> {
    engine.bearer.as_ref()
}

/// Fails if the engine acts for a token whose role is below `role`.
pub fn require_role(engine: &Engine, role: TokenRole) -> Result<(), Error> {
    match &engine.bearer {
        Some(bearer) if bearer.role < role => Err(Error::Refused(
            RefusalKind::Forbidden,
            Diagnostic::new(format!(
                "this operation requires the role {}, but the token's role is {}",
                format_role(role),
                format_role(bearer.role)
            )),
        )),
        _ => Ok(()),
    }
}

pub fn list_bearers(engine: &Engine) -> Result<Vec<TokenBearer>, Error> {
    engine.store.scan_records(store_keys::TOKENS.scan_all())
}

fn find_bearer(engine: &Engine, name: &str) -> Result<Option<TokenBearer>, Error> {
    let mut bearers = list_bearers(engine)?.into_iter();
    Ok(bearers.find(|bearer| bearer.name.eq_ignore_ascii_case(name)))
}

pub(crate) fn list_revocations(store: &Store) -> Result<Vec<AuditEntry>, Error> {
    let mut keys = Vec::new();
    for index in store_keys::list_audit_indexes(store_keys::AuditIndexFields {
        action: Some(REVOKED_ACTION),
        ..Default::default()
    }) {
        let numbers = store.scan_records(index.scan_all())?;
        keys.extend(
            numbers
                .into_iter()
                .map(|number| store_keys::AUDIT_ENTRIES.build_numbered_key(number)),
        );
    }
    store.get_all(&keys)
}

/// Revokes the tokens that satisfy `should_revoke` and returns their owners' names.
pub(crate) fn revoke_matching_tokens(
    context: &CommandContext,
    reason: &str,
    should_revoke: impl Fn(&TokenBearer) -> bool,
) -> Result<Vec<String>, Error> {
    let revoke_bearer = |bearer: TokenBearer| {
        run_transaction(context, |transaction| {
            bearer.revoke_token(transaction, reason)
        })
        .map(|()| bearer.name)
    };
    let bearers = list_bearers(&context.engine)?.into_iter();
    bearers.filter(should_revoke).map(revoke_bearer).collect()
}

fn validate_token_name(name: &str) -> Result<(), Diagnostic> {
    let is_allowed = |character: char| character.is_alphanumeric() || " ._@-".contains(character);
    if (1..=MAX_NAME_BYTES).contains(&name.len())
        && name.chars().all(is_allowed)
        && name.trim() == name
    {
        return Ok(());
    }
    Err(
        Diagnostic::new(format!("invalid token name {}", quote_text(name))).with_hint(format!(
            "Use up to {MAX_NAME_BYTES} letters, digits, spaces and . _ @ -."
        )),
    )
}

/// Stores the hash of a new token for `name`, and returns the token.
pub(crate) fn create_token(
    context: &CommandContext,
    name: &str,
    role: TokenRole,
) -> Result<String, Error> {
    validate_token_name(name)?;
    let mut secret = [0; SECRET_BYTES];
    getrandom::fill(&mut secret).map_err(|cause| {
        Error::from_cause("cannot read the system's random number generator", cause)
    })?;
    let token = format!("adam_{}", hex::encode(secret));
    run_transaction(context, |transaction| {
        if find_bearer(&context.engine, name)?.is_some() {
            return Err(Error::Refused(
                RefusalKind::Conflict,
                Diagnostic::new(format!("{} already has a token", quote_text(name)))
                    .with_hint("Revoke it first, or choose another name."),
            ));
        }
        let bearer = TokenBearer {
            name: name.to_owned(),
            role,
            created: transaction.now,
            hash: compute_sha256(&token),
        };
        transaction.put_record(&store_keys::TOKENS.build_key(&bearer.hash), &bearer)?;
        transaction.append_audit_entry(PendingAuditEntry::new(
            get_actor(&context.engine),
            "token.created",
            name,
            format_role(role),
        ))
    })?;
    Ok(token)
}

pub(crate) fn revoke_token(context: &CommandContext, name: &str) -> Result<(), Error> {
    run_transaction(context, |transaction| {
        let bearer = find_bearer(&context.engine, name)?.ok_or_else(|| {
            Error::Refused(
                RefusalKind::NotFound,
                Diagnostic::new(format!("{} has no token", quote_text(name)))
                    .with_hint("`token list` shows the existing tokens."),
            )
        })?;
        bearer.revoke_token(transaction, "")
    })
}
