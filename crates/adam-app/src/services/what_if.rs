//! Applies `--shock` and `--horizon` to the scenarios of a command.

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics},
    error::Error,
    time::format_iso,
};
use adam_import::tables::TableTranslator;
use adam_model::{scenario::Scenario, world::World};
use adam_storage::{lake::ScenarioInput, workspace::SourceText};
use jiff::civil::Date;

use crate::{
    engine::get_local_time,
    options::ScenarioOptions,
    services::inputs::compilation::parse_scenarios,
    what_if::{WhatIf, add_period},
};

pub(crate) const WHAT_IF_NAME: &str = "what-if";

/// Returns a scenario's default start date: the world's as-of date, or else today.
pub(crate) fn get_start_date(world: &World) -> Date {
    world.as_of.unwrap_or_else(|| get_local_time().date())
}

pub(crate) fn build_scenario_input(name: &str, text: String) -> ScenarioInput {
    ScenarioInput::Bssds {
        source: SourceText {
            name: name.to_owned(),
            text,
            directory: None,
        },
        series: Default::default(),
    }
}

/// Applies `--horizon` to `scenarios`, appends the `--shock` options as one more scenario, and
/// returns their interpretation.
pub(crate) fn apply_what_if(
    scenario_options: &ScenarioOptions,
    world: &World,
    scenarios: &mut Vec<ScenarioInput>,
    translator: &dyn TableTranslator,
) -> Result<Vec<String>, Error> {
    let what_if_args = &scenario_options.what_if;
    if what_if_args.shock.is_empty() && what_if_args.horizon.is_none() {
        return Ok(Vec::new());
    }
    let underlying = parse_scenarios(
        world,
        scenarios,
        (&scenario_options.read_options, translator),
        &mut Diagnostics::default(),
    );
    let start = match &underlying {
        Some(scenario) => scenario.span.start,
        None if scenarios.is_empty() => get_start_date(world).into(),
        // Compilation reports the errors, with line numbers from the unmodified text.
        None => return Ok(Vec::new()),
    };
    if let Some(horizon) = &what_if_args.horizon {
        let end = add_period(start, horizon.parse()?)?;
        for scenario in scenarios.iter_mut() {
            let ScenarioInput::Bssds { source, .. } = scenario else {
                return Err(Diagnostic::new(
                    "--horizon does not apply to a table scenario, whose dates set the horizon",
                )
                .with_hint("Leave out --horizon.")
                .into());
            };
            source.text = Scenario::set_yaml_field(
                &source.name,
                &source.text,
                ["globalParameters", "simulationEndDate"],
                &format_iso(end),
            )?;
        }
    }
    if what_if_args.shock.is_empty() {
        return Ok(Vec::new());
    }
    let what_if = match &underlying {
        Some(scenario) => WhatIf::create_overlay(what_if_args, world, scenario)?,
        None => WhatIf::new(what_if_args, world, start.date())?,
    };
    scenarios.push(build_scenario_input(WHAT_IF_NAME, what_if.build_bssds()?));
    Ok(what_if.describe_interpretation())
}
