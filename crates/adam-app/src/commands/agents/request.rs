//! `agents request`: generates and submits a proposal for a described task or a sample file.

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation, quote_text},
    error::Error,
    limits,
    media::MediaFormat,
};
use adam_governance::proposal::{
    AgentCapability,
    gap::{CapabilityGap, FailureEvidence, RequiredCapability},
};
use adam_import::files::{expand_home, read_text};
use adam_render::Block;
use clap::{Args, ValueHint};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    commands::proposals::withheld_samples::{WithheldSamples, find_withheld_samples},
    context::CommandContext,
    options::{InputFile, JsonArgument},
    services::{
        lifecycle::{
            call::build_reader_input,
            monitor::build_failure,
            proposal_generation::generate_proposal,
            records::generate_id,
            visible_proposal::{VisibleProposal, load_visible_proposal},
        },
        transaction::{get_actor, run_transaction},
    },
    views::proposal::describe_status,
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
pub struct AgentRequestArgs {
    /// A description of the agent's task
    #[arg(value_name = "TASK", required_unless_present = "file")]
    pub task: Vec<String>,
    /// A sample file that the agent should read as a table
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, conflicts_with_all = ["input", "output"])]
    pub file: Option<InputFile>,
    /// A sample input; may be repeated
    #[arg(long, value_name = "JSON")]
    pub input: Vec<JsonArgument>,
    /// The expected output for each --input, in order; each becomes a test
    #[arg(long, value_name = "JSON")]
    pub output: Vec<JsonArgument>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct AgentRequestOutput {
    pub proposal: VisibleProposal,
    /// The signature of each proposed capability.
    #[serde(skip)]
    signatures: Vec<String>,
    /// How the proposal was generated.
    #[serde(skip)]
    method: String,
    #[serde(skip)]
    withheld_samples: Option<WithheldSamples>,
}

pub(super) fn execute(
    context: &CommandContext,
    args: AgentRequestArgs,
) -> Result<AgentRequestOutput, Error> {
    let task = parse_task(&args)?;
    let outputs: Vec<Value> = args.output.into_iter().map(|output| output.0).collect();
    let gap = CapabilityGap {
        gap_id: generate_id(),
        requirement: task.requirement.clone(),
        evidence: store_samples(context, &task, &outputs)?,
    };
    let draft = generate_proposal(context, gap, outputs)?;
    let record = run_transaction(context, |transaction| {
        let record = draft.submit_for_review(transaction, get_actor(&context.engine))?;
        // Prevents the monitor from proposing a duplicate while this proposal is open.
        transaction.set_gap(&task.requirement, Some(record.proposal.id))?;
        Ok(record)
    })?;
    let capabilities = record.proposal.capabilities.iter();
    Ok(AgentRequestOutput {
        signatures: capabilities
            .map(AgentCapability::format_signature)
            .collect(),
        method: draft.method,
        withheld_samples: find_withheld_samples(context, &record),
        proposal: load_visible_proposal(context, record)?,
    })
}

pub(super) fn render(output: &AgentRequestOutput) -> Vec<Block> {
    let method = output.method.trim_end_matches('.');
    let mut blocks: Vec<Block> = output.signatures.iter().map(Block::new_text).collect();
    blocks.push(Block::new_dim_text(format!("The proposal was {method}.")));
    blocks.push(Block::new_text(describe_status(
        &output.proposal.details.record,
    )));
    blocks.extend(
        output
            .withheld_samples
            .iter()
            .map(WithheldSamples::render_note),
    );
    blocks
}

struct RequestedTask {
    requirement: RequiredCapability,
    samples: Vec<NamedInput>,
}

struct NamedInput {
    name: String,
    input: Value,
}

fn parse_task(args: &AgentRequestArgs) -> Result<RequestedTask, Diagnostic> {
    let description = args.task.join(" ");
    limits::DESCRIPTION_BYTES.check_amount(description.len() as u64)?;
    if let Some(InputFile(file)) = &args.file {
        let text = read_text(&expand_home(file), limits::AGENT_INPUT_BYTES)?;
        let media = MediaFormat::detect_format(file, &text)?.ok_or_else(|| {
            SourceLocation::from_file(file)
                .build_diagnostic("the file is not JSON, XML or HTML")
                .with_hint("Run `data show` to check whether its format is already supported.")
        })?;
        return Ok(RequestedTask {
            requirement: RequiredCapability::Reader(media),
            samples: vec![NamedInput {
                name: file.clone(),
                input: build_reader_input(&text),
            }],
        });
    }
    if description.trim().is_empty() {
        return Err(
            Diagnostic::new("the task is empty").with_hint("Describe what the agent should do.")
        );
    }
    let to_sample = |JsonArgument(input): &JsonArgument| NamedInput {
        name: quote_text(&input.to_string()),
        input: input.clone(),
    };
    Ok(RequestedTask {
        requirement: RequiredCapability::from_description(&description),
        samples: args.input.iter().map(to_sample).collect(),
    })
}

/// Stores each sample as evidence. `outputs` become expected values only if there is one for every
/// sample.
fn store_samples(
    context: &CommandContext,
    task: &RequestedTask,
    outputs: &[Value],
) -> Result<Vec<FailureEvidence>, Error> {
    let has_expected_outputs = outputs.len() == task.samples.len();
    let store_sample = |(index, sample): (usize, &NamedInput)| {
        let failure = build_failure(
            &context.engine.workspace,
            task.requirement.clone(),
            &sample.name,
            "Given as a sample.",
            Some(&sample.input),
        )?;
        Ok(FailureEvidence {
            event_type: FailureEvidence::REQUEST.to_owned(),
            capability: task.requirement.to_capability_name(),
            time: Timestamp::now(),
            trace_id: context.trace_id.clone(),
            subject: failure.subject,
            error: failure.error,
            sample: failure.sample,
            expected: has_expected_outputs.then(|| outputs[index].clone()),
        })
    };
    task.samples.iter().enumerate().map(store_sample).collect()
}
