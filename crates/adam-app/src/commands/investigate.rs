//! `investigate`: finds the onset, root causes and impact of a change in a metric, and recommends
//! actions.

use adam_core::error::Error;
use adam_governance::audit::PendingAuditEntry;
use adam_investigation::{
    findings::{ActionType, InvestigationFindings},
    subject::InvestigationSubject,
};
use adam_render::Block;
use clap::Args;
use jiff::{Timestamp, ToSpan};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    agents::{
        Agent,
        echo::{GroundingEvidence, narration},
        orion::{LocalProvider, Supervisor},
    },
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    engine::get_local_time,
    options::{MetricOptions, RootCauseOptions},
    services::{
        incidents::{
            investigations::{INVESTIGATIONS, Investigation},
            profiles::normalize_profile,
            subject::resolve_subject,
            tables::TableSources,
        },
        llm::{LlmUsage, open_llm_session},
        narration::load_system_prompt,
        run_index::start_store_daemon,
        transaction::{get_actor, run_transaction},
    },
    views::incident,
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InvestigateArgs {
    #[command(flatten)]
    #[serde(rename = "measure")]
    pub metric_options: MetricOptions,
    /// The window's start time; earlier data is the baseline [default: that of the latest
    /// anomaly, or else of the latest week or tenth of the table]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub from: Option<String>,
    /// The window's end time [default: the table's last time]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub to: Option<String>,
    /// Use the DAYS days ending yesterday, instead of --from and --to
    #[arg(long, value_name = "DAYS", conflicts_with_all = ["from", "to"], value_parser = clap::value_parser!(u64).range(1..=3660))]
    pub last: Option<u64>,
    #[command(flatten)]
    #[serde(rename = "angles")]
    pub root_cause_options: RootCauseOptions,
}

impl CommandArgs for InvestigateArgs {
    fn get_effect(&self) -> CommandEffect {
        CommandEffect::Simulate
    }
}

#[derive(Serialize, JsonSchema)]
pub struct InvestigateOutput {
    #[serde(flatten)]
    pub investigation: Investigation,
    /// Present if a language model was called.
    #[serde(flatten)]
    pub narration: Option<InvestigationNarration>,
}

#[derive(Serialize, JsonSchema)]
pub struct InvestigationNarration {
    /// Null if the language model failed.
    pub narrative: Option<String>,
    pub model: LlmUsage,
    /// Whether the chat displayed the findings before the language model was called.
    #[serde(skip)]
    are_findings_flushed: bool,
}

impl CommandOutput for InvestigateOutput {}

pub(crate) fn execute(
    context: &CommandContext,
    args: InvestigateArgs,
) -> Result<InvestigateOutput, Error> {
    let mut subject = resolve_subject(context, &args.metric_options, &args.root_cause_options)?;
    apply_window_options(&mut subject, &args);
    start_store_daemon(&context.engine);
    let provider = LocalProvider {
        observer: context,
        trace_id: context.trace_id.clone(),
        messages: Default::default(),
    };
    let result = Supervisor {
        provider: &provider,
        sources: &TableSources::new(context, &args.metric_options),
        context: context.build_agent_context(&subject.metric),
    }
    .execute_validated(&subject);
    // An input error is returned without a record. After any other failure, the completed steps
    // are stored.
    let mut failure = None;
    let (summary, findings) = match result {
        Ok(findings) => (incident::format_headline(&subject, &findings), findings),
        Err(Error::Failed(diagnostic)) => {
            failure = Some(diagnostic.clone());
            let findings = InvestigationFindings {
                status: Investigation::FAILED_STATUS.to_owned(),
                ..InvestigationFindings::default()
            };
            (Error::Failed(diagnostic).to_string(), findings)
        }
        Err(error) => return Err(error),
    };
    subject.profile = normalize_profile(subject.profile);
    let mut investigation = Investigation {
        id: String::new(),
        created: Timestamp::now(),
        subject,
        summary,
        findings,
        timeline: provider.messages.take(),
    };
    store_investigation(context, &mut investigation)?;
    if let Some(diagnostic) = failure {
        let hint = format!(
            "{} The completed steps are stored as {}.",
            diagnostic.hint.as_deref().unwrap_or_default(),
            investigation.id
        );
        return Err(Error::Failed(diagnostic.with_hint(hint)));
    }
    Ok(InvestigateOutput {
        narration: narrate_investigation(context, &investigation)?,
        investigation,
    })
}

pub fn render(output: &InvestigateOutput) -> Vec<Block> {
    let mut blocks = match &output.narration {
        Some(narration) if narration.are_findings_flushed => Vec::new(),
        _ => incident::render_investigation(&output.investigation),
    };
    if let Some(narration) = &output.narration {
        blocks.extend(narration.narrative.iter().map(Block::new_text));
        blocks.push(narration.model.render_note());
    }
    blocks
}

/// Overrides the window of `subject` with `--from`, `--to` and `--last`.
fn apply_window_options(subject: &mut InvestigationSubject, args: &InvestigateArgs) {
    let format_days_ago = |days: u64| {
        get_local_time()
            .date()
            .saturating_sub(days.cast_signed().days())
            .to_string()
    };
    if args.from.is_some() || args.last.is_some() {
        subject.from = args.from.clone().or(args.last.map(format_days_ago));
        subject.to = args.last.map(|_| format_days_ago(1));
    }
    if args.to.is_some() {
        subject.to.clone_from(&args.to);
    }
}

/// Assigns an ID to `investigation`, and stores it as the latest incident.
fn store_investigation(
    context: &CommandContext,
    investigation: &mut Investigation,
) -> Result<(), Error> {
    let mut recommendations = investigation.findings.recommendations.iter();
    let escalation = recommendations
        .find(|recommendation| recommendation.action.kind == ActionType::EscalateToManagement)
        .map(|recommendation| recommendation.priority);
    run_transaction(context, |transaction| {
        let number = INVESTIGATIONS.get_next_number(&context.engine.store)?;
        investigation.id = INVESTIGATIONS.format_id(number);
        transaction.put_record(&INVESTIGATIONS.build_key(number), investigation)?;
        transaction.set_latest_incident(&investigation.id, &investigation.subject, escalation)?;
        transaction.append_audit_entry(PendingAuditEntry::new(
            get_actor(&context.engine),
            "investigation.run",
            &investigation.id,
            &investigation.summary,
        ))
    })
}

/// Asks the language model, if one is enabled, for a narrative that may use only the figures of
/// the summary and the evidence.
fn narrate_investigation(
    context: &CommandContext,
    investigation: &Investigation,
) -> Result<Option<InvestigationNarration>, Error> {
    /// The number of root causes whose evidence the language model receives; a heuristic.
    const NARRATED_CAUSE_COUNT: usize = 2;
    let is_enabled = !context.is_tool && context.engine.workspace.load_config()?.llm.analyses;
    let Some(session) = open_llm_session(context)
        .unwrap_or_default()
        .filter(|_| is_enabled)
    else {
        return Ok(None);
    };
    let observations = investigation
        .findings
        .root_causes
        .iter()
        .take(NARRATED_CAUSE_COUNT)
        .flat_map(|cause| &cause.evidence)
        .map(|evidence| evidence.observation.as_str());
    let facts = Vec::from_iter(
        investigation
            .summary
            .split_inclusive(". ")
            .chain(observations),
    )
    .join("\n");
    let mut evidence = GroundingEvidence::default();
    evidence.register_quotable_text(&facts, false);
    let unflushed_blocks =
        context.flush_blocks_to_chat(incident::render_investigation(investigation));
    let narrative = narration::generate_narrative(
        &session,
        load_system_prompt(&context.engine.workspace)?,
        &format!("{facts}\n\nExplain this to an operator, repeating any figure exactly."),
        &evidence,
    );
    Ok(Some(InvestigationNarration {
        model: LlmUsage::new(&session, narrative.as_ref().err()),
        narrative: narrative.ok().map(|verified| verified.text),
        are_findings_flushed: unflushed_blocks.is_empty(),
    }))
}
