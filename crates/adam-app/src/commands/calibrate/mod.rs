//! `calibrate`: fits a world to historical data and saves it.

mod view;

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics},
    error::Error,
    read_options::ReadOptions,
};
use adam_model::{
    history::{MarketHistory, UnusedColumns},
    world::{VariableId, World},
};
use adam_simulation::calibration::{Calibration, CalibrationSettings, FitQuality, LinkDamping};
use adam_storage::workspace::{ResourceKind, Workspace};
use clap::{Args, ValueHint};
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::view::render;
use crate::{
    context::{CommandContext, Validated},
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    options::{CalibrationOptions, DEFAULT_CALIBRATION_START, InputFile, parse_date},
    services::{
        calibration::{CalibrationData, load_calibration_data},
        input_files::load_time_series_tables,
        option_check::TableInputs,
    },
};

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CalibrateArgs {
    /// What to save the new world as; no world is ever overwritten
    #[arg(long, value_name = "NAME")]
    pub name: String,
    /// The first date to fit on
    #[arg(long, value_name = "DATE", default_value_t = DEFAULT_CALIBRATION_START, value_parser = parse_date)]
    #[serde(default = "get_default_start_date")]
    #[schemars(with = "String")]
    pub from: Date,
    /// The last date to fit on, and that of the starting values [default: the files' last]
    #[arg(long, value_name = "DATE", value_parser = parse_date)]
    #[schemars(with = "Option<String>")]
    pub as_of: Option<Date>,
    /// A table whose last values are the starting ones, in preference to the others'; may be
    /// repeated
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    #[serde(default)]
    pub start: Vec<InputFile>,
    #[command(flatten)]
    #[serde(flatten)]
    pub calibration_options: CalibrationOptions,
}

fn get_default_start_date() -> Date {
    DEFAULT_CALIBRATION_START
}

impl CommandArgs for CalibrateArgs {
    fn get_effect(&self) -> CommandEffect {
        CommandEffect::Change
    }

    fn get_read_options(&self) -> Option<&ReadOptions> {
        Some(&self.calibration_options.read_options)
    }

    fn list_table_inputs(&self, _workspace: &Workspace) -> TableInputs {
        TableInputs::new(self.calibration_options.files.iter().chain(&self.start))
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CalibrateOutput {
    name: String,
    file: String,
    #[schemars(with = "Option<String>")]
    as_of: Option<Date>,
    step: Option<String>,
    #[serde(rename = "variables")]
    equations: Vec<EquationReport>,
    /// The links that were damped to keep a feedback loop stable.
    #[serde(rename = "damped")]
    damped_links: Vec<LinkDamping>,
    #[serde(rename = "unmatched")]
    unused_columns: Vec<UnusedColumns>,
    warnings: Vec<Diagnostic>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct EquationReport {
    name: String,
    source: Option<String>,
    proxy: Option<String>,
    fit: Option<FitQuality>,
    /// The reason that the variable keeps its prior.
    #[serde(rename = "assumed")]
    prior_reason: Option<&'static str>,
    initial_value: f64,
    #[schemars(with = "Option<String>")]
    value_date: Option<Date>,
    long_run_value: f64,
    drift: f64,
    reversion: f64,
    volatility: f64,
    links: Vec<LinkEstimate>,
    #[serde(rename = "remarks")]
    warnings: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct LinkEstimate {
    cause: String,
    kind: &'static str,
    /// In years.
    lag: f64,
    weight: Option<f64>,
    standard_error: Option<f64>,
}

impl CommandOutput for CalibrateOutput {}

pub(crate) fn execute(
    context: &CommandContext,
    args: CalibrateArgs,
) -> Result<CalibrateOutput, Error> {
    let workspace = &context.engine.workspace;
    workspace.resolve_unused_path(ResourceKind::Worlds, &args.name)?;
    let mut diagnostics = Diagnostics::default();
    let until = args.as_of.unwrap_or(Date::MAX);
    let CalibrationData { structure, history } =
        load_calibration_data(context, &args.calibration_options, until, &mut diagnostics)?;
    let preferred = load_time_series_tables(
        context,
        &args.start,
        &args.calibration_options.read_options,
        &mut diagnostics,
    )?;
    let preferred =
        MarketHistory::from_tables(&structure, &preferred, &[], until, &mut diagnostics);
    let last_date = diagnostics.record_result(
        history
            .get_last_date()
            .ok_or_else(|| build_no_match_error(&history, args.as_of)),
    );
    let Validated {
        value: last_date,
        warnings,
    } = context.report_diagnostics(diagnostics, last_date)?;

    let as_of = args.as_of.unwrap_or(last_date);
    if args.from >= as_of {
        let diagnostic = Diagnostic::new(format!(
            "--from {} is not before the end of the fit, {as_of}",
            args.from
        ));
        return Err(diagnostic.with_hint("Choose an earlier --from.").into());
    }
    let mut start = history.build_initial_state(&structure, as_of);
    let preferred_levels = preferred
        .build_initial_state(&structure, as_of)
        .levels
        .into_iter();
    start
        .levels
        .extend(preferred_levels.filter(|(_, level)| level.proxy.is_none()));
    let stage = context.start_stage("Fitting".to_owned());
    let settings = CalibrationSettings {
        from: args.from,
        as_of,
        shrinkage: args.calibration_options.shrinkage,
    };
    let mut calibration = Calibration::new(&structure, &history, &start, settings)?;
    let damped_links = calibration.stabilize_loops(&stage)?;
    calibration.world.label.clone_from(&args.name);

    let turtle = calibration.world.to_turtle();
    World::from_turtle(&args.name, &turtle)?;
    context.check_cancelled()?;
    let file = workspace.save_resource(ResourceKind::Worlds, &args.name, &turtle)?;
    let world = &calibration.world;
    let variable_ids = world.get_topological_order().iter();
    Ok(CalibrateOutput {
        name: args.name,
        file: file.display().to_string(),
        as_of: world.as_of,
        step: world.step.map(|step| step.to_string()),
        equations: variable_ids
            .map(|&id| build_equation_report(&calibration, id))
            .collect(),
        damped_links,
        unused_columns: history.unused_columns,
        warnings,
    })
}

fn build_equation_report(calibration: &Calibration, id: VariableId) -> EquationReport {
    let world = &calibration.world;
    let variable = &world[id];
    let fit = calibration.fits[id.0].as_ref();
    let links = world
        .get_incoming_links(id)
        .iter()
        .map(|link| LinkEstimate {
            cause: world[link.cause].name.clone(),
            kind: link.mechanism.get_property_name(),
            lag: link.lag,
            weight: link.mechanism.get_weight(),
            standard_error: link.evidence.standard_error,
        });
    EquationReport {
        name: variable.name.clone(),
        source: variable.source.clone(),
        proxy: variable.proxy.clone(),
        fit: fit.ok().map(|fit| fit.quality.clone()),
        prior_reason: fit.err().copied(),
        initial_value: variable.initial,
        value_date: variable.value_date,
        long_run_value: variable.long_run,
        drift: variable.drift,
        reversion: variable.reversion,
        volatility: variable.volatility,
        links: links.collect(),
        warnings: fit.map(|fit| fit.warnings.clone()).unwrap_or_default(),
    }
}

fn build_no_match_error(history: &MarketHistory, as_of: Option<Date>) -> Diagnostic {
    let date_clause = as_of.map(|day| format!(" by {day}")).unwrap_or_default();
    let example = history
        .unused_columns
        .first()
        .map_or("COLUMN", |unused| &unused.columns[0]);
    Diagnostic::new(format!(
        "no column has values of any of the world's variables{date_clause}"
    ))
    .with_hint(format!(
        "`variables` lists their names. Match others as in --series 'VARIABLE={example}'."
    ))
}
