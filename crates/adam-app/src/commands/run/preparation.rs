//! Loads and compiles the experiment that `run`'s arguments describe.

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics},
    error::Error,
};
use adam_import::files::expand_home;
use adam_storage::{bundle::Bundle, lake::RunInputs};

use super::RunArgs;
use crate::{
    context::{CommandContext, Validated},
    options::{InputFile, PricingOptions, ScenarioOptions},
    services::{
        experiment::{Experiment, is_bundle},
        inputs::{PreparedInputs, compilation::CompiledScenario, prepare_inputs},
        portfolio::{PortfolioSource, PricedPortfolio, load_priced_portfolio},
    },
};

pub(super) struct PreparedExperiment {
    pub experiment: Experiment,
    /// The interpretation of the what-if, or empty if there is none.
    pub interpretation: Vec<String>,
    pub warnings: Vec<Diagnostic>,
}

pub(super) fn prepare_experiment(
    context: &CommandContext,
    args: &RunArgs,
) -> Result<PreparedExperiment, Error> {
    match args
        .scenario_options
        .scenarios
        .iter()
        .find(|name| is_bundle(name))
    {
        Some(bundle) => Ok(PreparedExperiment {
            experiment: load_bundled_experiment(bundle, args)?,
            interpretation: Vec::new(),
            warnings: Vec::new(),
        }),
        None => assemble_experiment(context, args),
    }
}

fn assemble_experiment(
    context: &CommandContext,
    args: &RunArgs,
) -> Result<PreparedExperiment, Error> {
    let mut diagnostics = Diagnostics::default();
    let read_options = &args.scenario_options.read_options;
    let mut prepared = prepare_inputs(context, &args.scenario_options, &mut diagnostics)?;
    let compiled = prepared.compile_scenarios(read_options, context, &mut diagnostics);
    let PreparedInputs {
        world,
        source,
        start,
        scenarios,
        interpretation,
    } = prepared;
    let portfolio_source =
        PortfolioSource::new(args.portfolio.as_ref(), &args.pricing, read_options);
    let priced = load_priced_portfolio(context, portfolio_source, &world, &mut diagnostics)?;
    let Validated {
        value: (CompiledScenario { scenario, plan }, priced),
        warnings,
    } = context.report_diagnostics(diagnostics, compiled.zip(priced))?;
    let PricedPortfolio {
        portfolio,
        exposure,
    } = priced;
    let bundle = Bundle::new(
        RunInputs {
            scenarios,
            world: source,
            start,
            portfolio,
        },
        args.seed
            .unwrap_or(context.engine.workspace.load_config()?.run.seed),
        args.paths.unwrap_or(scenario.path_count),
    );
    Ok(PreparedExperiment {
        experiment: Experiment {
            bundle,
            world,
            scenario,
            plan,
            exposure,
        },
        interpretation,
        warnings,
    })
}

fn load_bundled_experiment(file: &InputFile, args: &RunArgs) -> Result<Experiment, Error> {
    let bundle_only_options = ScenarioOptions {
        scenarios: vec![file.clone()],
        ..ScenarioOptions::default()
    };
    if args.scenario_options != bundle_only_options
        || args.portfolio.is_some()
        || args.pricing != PricingOptions::default()
    {
        let diagnostic = Diagnostic::new(
            "a bundle cannot be combined with other scenario, world or portfolio arguments",
        );
        return Err(diagnostic
            .with_hint("A bundle contains those inputs. Only --paths and --seed can be overridden.")
            .into());
    }
    let bundle = Bundle::from_file(&expand_home(&file.0))?;
    let seed = args.seed.unwrap_or(bundle.seed);
    let paths = args.paths.unwrap_or(bundle.path_count);
    if seed == bundle.seed && paths == bundle.path_count {
        Experiment::new(bundle)
    } else {
        // The recorded result no longer applies.
        Experiment::new(Bundle::new(bundle.inputs, seed, paths))
    }
}
