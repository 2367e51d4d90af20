//! Approval requests for anything other than agents. A request is immutable once submitted, so its
//! hash covers everything that the reviewer sees.

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    digest::hash_json,
    error::{Error, RefusalKind},
};
use adam_governance::{audit::AuditActor, proposal::lifecycle::ReviewDecision};
use adam_render::Block;
use adam_storage::store::Store;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    context::CommandContext,
    options::DecisionArgs,
    services::{
        lifecycle::decision::{authorize_reviewer, check_hash, parse_review_reason},
        review::ReviewItem,
        transaction::{Transaction, get_actor, run_transaction},
    },
    store_keys,
    views::proposal::{ReviewPage, format_decision, join_review_pages},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalRequest {
    /// The command whose `approve` and `reject` decide it.
    pub command: String,
    /// Unique among approval requests and proposals.
    pub id: String,
    pub title: String,
    /// What would be approved, as in "making v2 the current risk model".
    pub question: String,
    pub submitter: AuditActor,
    pub pages: Vec<ReviewPage>,
    /// The hash of the object to be approved.
    #[serde(rename = "seal")]
    pub subject_hash: String,
    pub decision: Option<ReviewDecision>,
}

impl ApprovalRequest {
    pub fn compute_hash(&self) -> String {
        hash_json(&json!([
            self.command,
            self.id,
            self.question,
            self.pages,
            self.subject_hash
        ]))
    }

    pub fn get_status(&self) -> &'static str {
        self.decision.as_ref().map_or("pending_review", |decision| {
            if decision.approved {
                "approved"
            } else {
                "rejected"
            }
        })
    }

    pub fn to_review_item(&self) -> ReviewItem {
        ReviewItem {
            command: self.command.clone(),
            id: self.id.clone(),
            title: self.title.clone(),
            status: self.get_status().to_owned(),
            awaits_decision: self.decision.is_none(),
        }
    }

    pub fn describe_status(&self) -> String {
        let Self { command, id, .. } = self;
        self.decision.as_ref().map_or_else(
            || format!("It awaits review: /review {id} in the chat, or `{command} approve {id}`."),
            |decision| format_decision(decision, &self.question),
        )
    }

    /// Renders every page in order, followed by the status.
    pub fn render_blocks(&self) -> Vec<Block> {
        let mut blocks = join_review_pages(self.pages.clone());
        blocks.push(Block::new_dim_text(self.describe_status()));
        blocks
    }
}

pub(crate) fn find_approval_request(
    store: &Store,
    id: &str,
) -> Result<Option<ApprovalRequest>, Error> {
    store.get(&store_keys::APPROVALS.build_key(id.to_lowercase()))
}

pub(crate) fn list_pending_approvals(
    store: &Store,
    max_count: usize,
) -> Result<Vec<ReviewItem>, Error> {
    store.scan_records(store_keys::PENDING_APPROVALS.scan_ascending(max_count))
}

impl Transaction<'_> {
    pub(crate) fn submit_approval_request(
        &mut self,
        request: &ApprovalRequest,
    ) -> Result<(), Error> {
        self.log_state.awaiting_count += 1;
        self.put_record(
            &store_keys::build_pending_approval_key(&request.id),
            &request.to_review_item(),
        )?;
        self.put_record(&store_keys::APPROVALS.build_key(&request.id), request)
    }
}

/// Records a decision, audited as `audit_action`, in the same transaction as the changes that
/// `on_decision` makes.
pub(crate) fn decide_approval_request(
    context: &CommandContext,
    command: &str,
    audit_action: &'static str,
    args: &DecisionArgs,
    approved: bool,
    on_decision: impl Fn(&mut Transaction, &ApprovalRequest) -> Result<(), Error>,
) -> Result<ApprovalRequest, Error> {
    let actor = get_actor(&context.engine);
    let reason = parse_review_reason(args)?;
    run_transaction(context, |transaction| {
        let build_not_found_error = || {
            Error::Refused(
                RefusalKind::NotFound,
                Diagnostic::new(format!(
                    "`{command}` has no approval request {}",
                    quote_text(&args.id)
                ))
                .with_hint(format!("`{command} list` shows the IDs.")),
            )
        };
        let mut request = find_approval_request(&context.engine.store, &args.id)?
            .filter(|request| request.command == command)
            .ok_or_else(build_not_found_error)?;
        if request.decision.is_some() {
            return Err(
                Diagnostic::new(format!("{} awaits no decision", request.id))
                    .with_hint(request.describe_status())
                    .into(),
            );
        }
        let hash = request.compute_hash();
        let self_approval = approved && request.submitter == actor;
        check_hash(args.hash.as_deref(), &hash)?;
        authorize_reviewer(&actor, self_approval)?;
        let decision = ReviewDecision {
            is_code_review: false,
            approved,
            reviewer: actor.clone(),
            time: transaction.now,
            reason: reason.clone(),
            hash,
            self_approval,
        };
        transaction.append_audit_entry(decision.to_audit_entry(audit_action, &request.id))?;
        request.decision = Some(decision);
        transaction.log_state.awaiting_count =
            transaction.log_state.awaiting_count.saturating_sub(1);
        transaction.remove_record(&store_keys::build_pending_approval_key(&request.id));
        transaction.put_record(&store_keys::APPROVALS.build_key(&request.id), &request)?;
        on_decision(transaction, &request).map(|()| request)
    })
}
