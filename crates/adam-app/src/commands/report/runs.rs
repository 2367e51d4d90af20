//! The report on a run, and on a comparison of several.

use adam_core::{diagnostic::Diagnostics, error::Error, read_options::ReadOptions};
use adam_import::tables::NullTranslator;
use adam_model::{
    causal::attribution::ShapleyGame,
    scenario::{EventMode, Scenario},
    world::World,
};
use adam_render::{Block, Document, format::format_list};
use adam_simulation::wsm::ALGORITHM_VERSION;
use adam_storage::lake::RunMetadata;
use indexmap::IndexSet;

use crate::{
    agents::echo::{
        AnalysisSection, EchoRequest,
        SectionTopic::{self, *},
        SingleRunInput, enumerate_with_letters,
    },
    commands::compare::{self, CompareArgs, compare_runs, format_run_title},
    context::CommandContext,
    services::{
        destination::build_file_stem,
        inputs::compilation::{compile_plan, create_resimulation, parse_scenarios},
        narration::{render_section, run_analysis},
        run_index::load_run_metadata,
        traces::load_traces,
    },
    views::{
        report::{self, RenderedReport, provenance::render_reproduction},
        run::{format_subtitle, render_losses},
    },
};

/// The most values that a report simulates without `--full`, which takes about a third of a second.
const MAX_DEFAULT_ATTRIBUTION_VALUES: f64 = 4e8;

/// EchoAgent's template-based analysis of a run. Reports never use a language model.
struct AnalysisSections(Vec<AnalysisSection>);

impl AnalysisSections {
    fn render_topics(&self, topics: &[SectionTopic]) -> impl Iterator<Item = Block> {
        let sections = topics
            .iter()
            .filter_map(|&topic| self.0.iter().find(|section| section.topic == topic));
        sections.map(render_section)
    }
}

struct ParsedInputs {
    world: World,
    scenario: Scenario,
}

/// Parses a run's world and scenario, or returns `None` if this version no longer reads their
/// format.
fn parse_run_inputs(metadata: &mut RunMetadata) -> Option<ParsedInputs> {
    let world = metadata.inputs.load_world().ok()?;
    let scenario = parse_scenarios(
        &world,
        &mut metadata.inputs.scenarios,
        (&ReadOptions::default(), &NullTranslator),
        &mut Diagnostics::default(),
    )?;
    Some(ParsedInputs { world, scenario })
}

/// Estimates the cost of attributing the loss to events, in values simulated.
fn estimate_attribution_cost(
    metadata: &RunMetadata,
    world: &World,
    scenario: &Scenario,
) -> Result<f64, Error> {
    /// Fixed cost in paths: the minimum cost of a simulation step, and the cost of compiling one
    /// calendar step.
    const OVERHEAD_PATHS: f64 = 256.0;
    let run = &metadata.result;
    let calendar = scenario.span.build_calendar(world)?;
    // Conditioning on observations simulates each path twice, to the last step.
    let steps = match scenario.iter_shocked_variables(EventMode::Observe).next() {
        Some(_) => 2 * calendar.get_last_step(),
        None => calendar
            .find_step_after_start(run.portfolio.peak_date.0)
            .unwrap_or(1),
    };
    let values = world.variables.len() as f64
        * (run.sample_path_count as f64).max(OVERHEAD_PATHS)
        * f64::from(steps);
    let coalitions = ShapleyGame::new(scenario.events.len())
        .iter_coalitions()
        .len();
    Ok(coalitions as f64 * (values + OVERHEAD_PATHS * f64::from(calendar.get_last_step())))
}

pub(super) fn build_run_report(
    context: &CommandContext,
    name: &str,
    is_full: bool,
) -> Result<RenderedReport, Error> {
    let mut metadata = load_run_metadata(&context.engine, name)?;
    let parsed_inputs = parse_run_inputs(&mut metadata);
    let (description, shocks) = match &parsed_inputs {
        Some(ParsedInputs { world, scenario }) => (
            scenario.description.trim().to_owned(),
            [report::render_prescribed_paths, report::render_shocks]
                .map(|render_part| render_part(&metadata.result, scenario, world))
                .concat(),
        ),
        None => Default::default(),
    };
    let by_event = render_event_attribution(context, &metadata, parsed_inputs, is_full)?;
    let run = &metadata.result;
    let id = metadata.run_id.as_str();
    let analysis_sections = build_analysis_sections(context, &metadata)?;
    let traces = load_traces(context, &metadata, &report::select_charted_variables(run))?;
    let summary = analysis_sections
        .render_topics(&[Headline])
        .chain(report::render_warnings(run))
        .chain(report::render_portfolio_timeline(run, &traces))
        .chain(analysis_sections.render_topics(&[Severity, Drivers, Monitoring]));
    let scenario_blocks = (!description.is_empty())
        .then(|| Block::new_text(description))
        .into_iter()
        .chain(analysis_sections.render_topics(&[Timing]))
        .chain(report::render_timeline(run))
        .chain(shocks);
    let range = report::render_distribution(run)
        .into_iter()
        .chain(render_losses(run))
        .chain(analysis_sections.render_topics(&[Uncertainty]));
    let sources = analysis_sections
        .render_topics(&[Concentration])
        .chain(report::render_loss_by_variable(run))
        .chain(by_event)
        .chain(report::render_causal_chains(run));
    let document = Document::new(&run.scenario, format_subtitle(id, run))
        .with_kind("Stress test")
        .with_key_figures(report::build_key_figures(run))
        .with_section("Summary", summary)
        .with_section("The scenario", scenario_blocks)
        .with_section("The range of losses", range)
        .with_section("Where the loss comes from", sources)
        .with_section(
            "Markets and the economy",
            report::render_markets(run, &traces),
        )
        .with_section(
            "Largest position losses",
            [
                vec![report::render_positions(run)],
                report::render_unmapped(run),
            ]
            .concat(),
        )
        .with_section(
            "Assumptions",
            report::render_assumptions(run, &metadata.inputs.portfolio),
        )
        .with_section("To reproduce this run", render_reproduction(&metadata));
    Ok(RenderedReport {
        name: build_file_stem(&metadata),
        subject: format!("run {id}"),
        document: document.truncate_content(),
    })
}

fn build_analysis_sections(
    context: &CommandContext,
    run: &RunMetadata,
) -> Result<AnalysisSections, Error> {
    let mut sections = Vec::new();
    for request in [EchoRequest::AnalyzeSimulationData, EchoRequest::AssessRisk] {
        sections.extend(
            run_analysis(context, &request(SingleRunInput::from_run(run, None)?))?.sections,
        );
    }
    Ok(AnalysisSections(sections))
}

/// Renders the loss by event, which is the only part that resimulates the run, or else a note
/// on why it is omitted.
fn render_event_attribution(
    context: &CommandContext,
    metadata: &RunMetadata,
    parsed_inputs: Option<ParsedInputs>,
    is_full: bool,
) -> Result<Vec<Block>, Error> {
    let run = &metadata.result;
    if run.events.len() < 2 || !run.portfolio.has_risk() {
        return Ok(Vec::new());
    }
    let render_omission = |reason: &str| {
        vec![Block::new_dim_text(format!(
            "The loss is not split by event, since {reason}."
        ))]
    };
    let Some(ParsedInputs { world, scenario }) =
        parsed_inputs.filter(|_| metadata.algorithm == ALGORITHM_VERSION)
    else {
        return Ok(render_omission(
            "that needs the version of the simulator that made the run",
        ));
    };
    if !is_full
        && estimate_attribution_cost(metadata, &world, &scenario)? > MAX_DEFAULT_ATTRIBUTION_VALUES
    {
        context.emit_notice(Block::new_dim_text(
            "Splitting this loss by event takes a while, so it is left out. Add --full to \
             have it.",
        ));
        return Ok(render_omission(
            "that needs a long simulation; adam report --full adds it",
        ));
    }
    let plan = compile_plan(&world, &scenario)?;
    let stage = context.start_stage("Attributing".to_owned());
    let attribution =
        create_resimulation(metadata, &world, &scenario, &plan).attribute_loss(&stage)?;
    Ok(report::render_loss_by_event(&attribution, run))
}

pub(super) fn build_comparison_report(
    context: &CommandContext,
    names: &[String],
) -> Result<RenderedReport, Error> {
    let comparison = compare_runs(
        context,
        &CompareArgs {
            runs: names.to_vec(),
        },
    )?;
    let runs = &comparison.metadata;
    let ids: Vec<&str> = runs.iter().map(|run| run.run_id.as_str()).collect();
    let titles: IndexSet<&str> = runs
        .iter()
        .map(|run| run.result.scenario.as_str())
        .collect();
    let subject = format!("runs {}", format_list(&ids, ids.len()));
    let mut document = Document::new(format_list(titles, 3), &subject)
        .with_kind("Comparison of stress tests")
        .with_section("Side by side", compare::render(&comparison));
    for (letter, metadata) in enumerate_with_letters(runs) {
        let run = &metadata.result;
        let analysis_sections = build_analysis_sections(context, metadata)?;
        let traces = load_traces(context, metadata, &[])?;
        let parts = [Block::new_dim_text(format_subtitle(
            metadata.run_id.as_str(),
            run,
        ))]
        .into_iter()
        .chain(analysis_sections.render_topics(&[Headline, Drivers]))
        .chain(report::render_warnings(run))
        .chain(report::render_portfolio_timeline(run, &traces))
        .chain(render_losses(run))
        .chain(report::render_loss_by_variable(run))
        .chain([Block::new_heading("Assumptions", "")])
        .chain(report::render_assumptions(run, &metadata.inputs.portfolio))
        .chain([Block::new_heading("To reproduce this run", "")])
        .chain(render_reproduction(metadata));
        document = document.with_section(
            format!("{letter}: {}", format_run_title(runs, metadata)),
            parts,
        );
    }
    Ok(RenderedReport {
        name: format!("comparison-{}", ids.join("-")),
        subject,
        document: document.truncate_content(),
    })
}
