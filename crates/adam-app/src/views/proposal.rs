//! Renders an agent proposal for review.

use adam_core::digest::abbreviate_hash;
use adam_governance::proposal::{
    Proposal,
    gap::RequiredCapability,
    lifecycle::{
        AgentTestOutcome, ProposalDetails, ProposalRecord, ProposalStatus, ReviewDecision,
    },
};
use adam_render::{
    Block, Table, TextStyle,
    format::{capitalize_first, format_count, format_list},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// One tab of the review pane. It is stored and hashed as the array `[title, blocks]`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "(String, Vec<Block>)", into = "(String, Vec<Block>)")]
pub struct ReviewPage {
    pub title: String,
    pub blocks: Vec<Block>,
}

impl ReviewPage {
    pub fn new(title: impl Into<String>, blocks: Vec<Block>) -> Self {
        Self {
            title: title.into(),
            blocks,
        }
    }
}

impl From<(String, Vec<Block>)> for ReviewPage {
    fn from((title, blocks): (String, Vec<Block>)) -> Self {
        Self { title, blocks }
    }
}

impl From<ReviewPage> for (String, Vec<Block>) {
    fn from(page: ReviewPage) -> Self {
        (page.title, page.blocks)
    }
}

/// Concatenates `pages`, with a heading before each page but the first.
pub fn join_review_pages(pages: Vec<ReviewPage>) -> Vec<Block> {
    let mut blocks = Vec::new();
    for (index, page) in pages.into_iter().enumerate() {
        if index > 0 {
            blocks.push(Block::new_heading(format!("── {} ──", page.title), ""));
        }
        blocks.extend(page.blocks);
    }
    blocks
}

pub fn format_timestamp(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M").to_string()
}

/// Describes the proposal's status and the next available command.
pub fn describe_status(record: &ProposalRecord) -> String {
    let agent = &record.proposal.agent.agent_id;
    let id = abbreviate_hash(&record.proposal.id.to_string()).to_owned();
    let note = record
        .stop_reason
        .as_ref()
        .map(|note| format!(" {}", capitalize_first(note)))
        .unwrap_or_default();
    match record.status {
        ProposalStatus::PendingReview => {
            format!("{agent} awaits review: /review in the chat, or `proposals show {id}`.")
        }
        ProposalStatus::Rejected => format!("{agent} is rejected."),
        ProposalStatus::Approved => {
            format!("{agent} is approved, and its code is being written and tested.")
        }
        ProposalStatus::AwaitingCode => {
            format!(
                "{agent} awaits code.{note} `proposals code {id}` prints a skeleton, and `proposals \
                 code {id} FILE` tests yours."
            )
        }
        ProposalStatus::PendingCodeReview => {
            format!(
                "{agent} has passed its tests. It asks for access, so its code awaits review: \
                 /review in the chat, or `proposals show {id}`."
            )
        }
        ProposalStatus::Tested => {
            format!("{agent} has passed its tests, and waits for `agents deploy {id}`.")
        }
        ProposalStatus::Deploying => format!("{agent} is being deployed."),
        ProposalStatus::Deployed => format!("{agent} is deployed."),
        ProposalStatus::Failed => {
            format!("{agent} could not be built.{note} `proposals retry {id}` tries again.")
        }
        ProposalStatus::Withdrawn => format!("{agent} is withdrawn."),
    }
}

/// Builds the review pages, omitting empty ones.
pub fn build_review_pages(details: &ProposalDetails) -> Vec<ReviewPage> {
    let record = &details.record;
    let pages = [
        ReviewPage::new("Proposal", render_overview(details)),
        ReviewPage::new("Evidence", render_evidence(record)),
        ReviewPage::new("Schemas", render_schemas(&record.proposal)),
        ReviewPage::new(
            "Code",
            details
                .code
                .iter()
                .map(|code| render_numbered_code(code))
                .collect(),
        ),
        ReviewPage::new("Tests", render_test_results(record)),
        ReviewPage::new("Decisions", render_decisions(record)),
    ];
    pages
        .into_iter()
        .filter(|page| !page.blocks.is_empty())
        .collect()
}

/// Returns the risks of approving the proposal, most severe first.
pub fn collect_risks(details: &ProposalDetails) -> Vec<String> {
    let proposal = &details.record.proposal;
    let mut risks = Vec::new();
    let collaboration = &proposal.collaboration;
    for api in &collaboration.required_apis {
        let unencrypted = if api.endpoint.to_lowercase().starts_with("http:") {
            ", without encryption"
        } else {
            ""
        };
        risks.push(format!(
            "It can send any of its input to {}{unencrypted}.",
            api.endpoint
        ));
    }
    risks.extend(
        proposal
            .iter_secret_names()
            .map(|secret| format!("It is given the secret {secret}.")),
    );
    if proposal.has_access() && details.record.status == ProposalStatus::PendingReview {
        risks.push("Since it asks for access, its code will need a second approval.".to_owned());
    }
    risks.extend(details.latest_version.map(|version| {
        format!(
            "It replaces version {} of a deployed agent.",
            version.number
        )
    }));
    let requirements = proposal
        .capabilities
        .iter()
        .filter_map(|capability| RequiredCapability::from_capability_name(&capability.name));
    risks.extend(requirements.map(|requirement| {
        format!(
            "Adam will call it automatically to {}, and rely on its output.",
            requirement.describe_task()
        )
    }));
    if !collaboration.subscribed_events.is_empty() {
        risks.push(format!(
            "It runs automatically on {}.",
            format_list(&collaboration.subscribed_events, usize::MAX)
        ));
    }
    if details
        .record
        .evidence
        .iter()
        .all(|failure| failure.sample.is_none())
    {
        risks.push(
            "There are no samples, so the tests can show only that its output matches the schema."
                .to_owned(),
        );
    }
    let ignored = proposal.list_ignored_fields();
    risks.extend((!ignored.is_empty()).then(|| {
        format!(
            "The standard does not define {}, which will be ignored.",
            format_list(ignored, 5)
        )
    }));
    risks
}

fn render_overview(details: &ProposalDetails) -> Vec<Block> {
    let ProposalRecord {
        proposal,
        submitter,
        submitted,
        evidence,
        ..
    } = &details.record;
    let failures = if evidence.is_empty() {
        String::new()
    } else {
        format!(" · {}", format_count(evidence.len() as u64, "failure"))
    };
    let mut blocks = vec![
        Block::new_heading(
            format!(
                "{} ({})",
                proposal.agent.agent_name, proposal.agent.agent_id
            ),
            format!(
                "From {submitter} · {} UTC{failures}",
                format_timestamp(*submitted)
            ),
        ),
        Block::new_text(&proposal.agent.description),
    ];
    let build_prefixed_text =
        |prefix: &str, text: String| Block::new_prefixed_text(TextStyle::Strong, prefix, text);
    blocks.extend(
        collect_risks(details)
            .into_iter()
            .map(|risk| Block::new_prefixed_text(TextStyle::Warning, "risk:", risk)),
    );
    blocks.extend(proposal.capabilities.iter().map(|capability| {
        build_prefixed_text(
            "Can",
            format!(
                "{}\n{}",
                capability.format_signature(),
                capability.description
            ),
        )
    }));
    blocks.push(render_access(proposal));
    blocks.push(build_prefixed_text(
        "Instructions",
        proposal.agent.instructions.clone(),
    ));
    blocks
}

/// Renders the APIs, data sources, secrets and events that `proposal` declares.
fn render_access(proposal: &Proposal) -> Block {
    let collaboration = &proposal.collaboration;
    let mut rows = Vec::new();
    let mut add_row = |kind: &str, detail: &str| rows.push([kind.to_owned(), detail.to_owned()]);
    for api in &collaboration.required_apis {
        add_row("API", &format!("{} at {}", api.api_name, api.endpoint));
    }
    for source in &proposal.data {
        add_row(
            "Data",
            &format!("{} ({})", source.source_name, source.data_type),
        );
    }
    for secret_name in proposal.iter_secret_names() {
        add_row("Secret", secret_name);
    }
    for event_type in &collaboration.subscribed_events {
        add_row("Receives", event_type);
    }
    for event_type in &collaboration.published_events {
        add_row("Emits", event_type);
    }
    if rows.is_empty() {
        Block::new_prefixed_text(
            TextStyle::Strong,
            "Access",
            "None: no files, network, secrets or events.",
        )
    } else {
        Block::Table(Table::new(["Access", ""]).with_rows(rows))
    }
}

fn render_evidence(record: &ProposalRecord) -> Vec<Block> {
    let trigger = &record.proposal.get_document()["proposalMetadata"];
    let failures = record.evidence.iter().map(|failure| {
        Block::new_prefixed_text(
            TextStyle::Strong,
            &failure.subject,
            format!(
                "{} UTC · {}\n{}",
                format_timestamp(failure.time),
                failure.event_type,
                failure.error
            ),
        )
    });
    let retention = record.has_confidential_samples().then(|| {
        Block::new_dim_text(
            "Copies of these inputs stay in the workspace's samples/, and in backups, while the \
             proposal is open or deployed.",
        )
    });
    failures
        .chain(retention)
        .chain([Block::new_dim_text(format!(
            "Triggering event, from {}: {}",
            trigger["originatingAgent"].as_str().unwrap_or_default(),
            trigger["triggeringEvent"]
        ))])
        .collect()
}

fn render_schemas(proposal: &Proposal) -> Vec<Block> {
    let titled_schemas = proposal.capabilities.iter().flat_map(|capability| {
        [
            ("input", &capability.input_schema),
            ("output", &capability.output_schema),
        ]
        .map(|(direction, schema)| (format!("{} {direction}", capability.name), schema))
    });
    titled_schemas
        .flat_map(|(title, schema)| {
            [
                Block::new_heading(title, ""),
                Block::Verbatim(serde_yaml::to_string(schema).unwrap_or_default()),
            ]
        })
        .collect()
}

/// Renders `code` with line numbers. Python treats a lone CR as a line terminator, so it is
/// rendered as one; otherwise a comment could hide code.
fn render_numbered_code(code: &str) -> Block {
    let code = code.replace("\r\n", "\n");
    Block::Verbatim(
        (1..)
            .zip(code.trim_end().split(['\n', '\r']))
            .map(|(number, line): (u32, _)| format!("{number:>3} │ {line}\n"))
            .collect(),
    )
}

pub fn render_test_results(record: &ProposalRecord) -> Vec<Block> {
    let mut blocks = Vec::new();
    for (index, attempt) in record.attempts.iter().enumerate().rev() {
        let outcome = if attempt.has_passed() {
            "passed"
        } else {
            "failed"
        };
        blocks.push(Block::new_heading(
            format!("Attempt {} {outcome}", index + 1),
            format!(
                "By {} · code {}",
                attempt.origin,
                abbreviate_hash(&attempt.code)
            ),
        ));
        let is_last = index + 1 == record.attempts.len();
        let shown_results = attempt
            .test_results
            .iter()
            .filter(|test_result| is_last || test_result.outcome == AgentTestOutcome::Failed);
        blocks.push(Block::Table(Table::new(["", "Test", ""]).with_rows(
            shown_results.map(|test_result| {
                [
                    format!("{:?}", test_result.outcome).to_lowercase(),
                    test_result.name.clone(),
                    test_result.detail.clone(),
                ]
            }),
        )));
    }
    blocks.extend(
        record
            .artefact
            .iter()
            .map(|artefact| Block::new_dim_text(format!("Built as {artefact}"))),
    );
    blocks
}

fn render_decisions(record: &ProposalRecord) -> Vec<Block> {
    record
        .decisions
        .iter()
        .map(|decision| {
            Block::new_text(format_decision(
                decision,
                if decision.is_code_review {
                    "the code"
                } else {
                    "the proposal"
                },
            ))
        })
        .collect()
}

pub fn format_decision(decision: &ReviewDecision, subject: &str) -> String {
    let self_approval_note = if decision.self_approval {
        " as a self-approval"
    } else {
        ""
    };
    let reason = decision
        .reason
        .as_ref()
        .map(|reason| format!(": {reason}"))
        .unwrap_or_default();
    format!(
        "{} UTC · {} {} {subject}{self_approval_note} (hash {}){reason}",
        format_timestamp(decision.time),
        decision.reviewer,
        if decision.approved {
            "approved"
        } else {
            "rejected"
        },
        abbreviate_hash(&decision.hash)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stores_review_page_as_title_and_blocks_array() {
        let stored = r#"["Code",[]]"#;
        let page = ReviewPage::new("Code", Vec::new());
        assert_eq!(serde_json::to_string(&page).unwrap(), stored);
        assert_eq!(serde_json::from_str::<ReviewPage>(stored).unwrap(), page);
    }
}
