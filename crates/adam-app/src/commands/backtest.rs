//! `backtest`: tests the coverage of a world's one-step forecasts of a variable's 1st percentile.

use adam_core::{diagnostic::Diagnostics, error::Error, read_options::ReadOptions};
use adam_import::files::expand_home;
use adam_model::world::VariableScale;
use adam_render::{
    AxisUnits, Block, BreachChart, BreachObservation, Table, TextStyle,
    format::{format_count, format_date, format_fixed, format_thousands},
};
use adam_simulation::{
    backtest::{
        BaselZone, CoverageReport, LikelihoodRatioTest, QuantileForecast, TAIL_PROBABILITY,
        compute_forecasts, compute_pinball_loss,
    },
    calibration::CalibrationSettings,
};
use adam_storage::{
    lake::{TableFormat, TableWriter, build_forecast_frame},
    workspace::Workspace,
};
use clap::{Args, ValueHint};
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    context::CommandContext,
    dispatch::{CommandArgs, CommandEffect, CommandOutput},
    options::{CalibrationOptions, DEFAULT_CALIBRATION_START, OutputFile, parse_date},
    services::{
        calibration::{CalibrationData, load_calibration_data},
        option_check::TableInputs,
        output_check::FileUsage,
    },
};

/// The conventional 5% significance level of the coverage tests.
const SIGNIFICANCE_LEVEL: f64 = 0.05;

/// The number of observations in the Basel traffic-light test.
const BASEL_WINDOW_DAYS: u64 = 250;

/// The minimum training period; a heuristic. It matters only for forecasts that start less than
/// this long after the default calibration start.
const MIN_TRAINING_YEARS: i64 = 10;

#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BacktestArgs {
    /// The variable to forecast
    #[arg(long, value_name = "VARIABLE")]
    pub variable: String,
    /// The first date to forecast
    #[arg(long, value_name = "DATE", value_parser = parse_date)]
    #[schemars(with = "String")]
    pub from: Date,
    /// A .csv or .parquet file for each date's 1st percentile
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub out: Option<OutputFile>,
    #[command(flatten)]
    #[serde(flatten)]
    pub calibration_options: CalibrationOptions,
}

impl CommandArgs for BacktestArgs {
    fn get_effect(&self) -> CommandEffect {
        if self.out.is_none() {
            CommandEffect::Simulate
        } else {
            CommandEffect::Change
        }
    }

    fn get_read_options(&self) -> Option<&ReadOptions> {
        Some(&self.calibration_options.read_options)
    }

    fn list_table_inputs(&self, _workspace: &Workspace) -> TableInputs {
        TableInputs::new(&self.calibration_options.files)
    }

    fn get_file_usage(&self) -> FileUsage<'_> {
        let mut usage = FileUsage::default();
        usage.add_outputs(&self.out);
        usage.inputs.extend(&self.calibration_options.files);
        usage.inputs.extend(&self.calibration_options.world);
        usage
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BacktestOutput {
    variable: String,
    #[serde(rename = "first")]
    #[schemars(with = "String")]
    first_date: Date,
    #[serde(rename = "last")]
    #[schemars(with = "String")]
    last_date: Date,
    #[serde(flatten)]
    coverage: CoverageReport,
    breach_rate: f64,
    /// The mean quantile loss, in ten-thousandths of the variable's scale. Lower is better.
    #[serde(rename = "pinball")]
    pinball_loss: f64,
    #[schemars(with = "Vec<String>")]
    breach_dates: Vec<Date>,
    /// The file that `--out` wrote.
    file: Option<String>,
    #[serde(skip)]
    label: String,
    #[serde(skip)]
    scale: VariableScale,
    #[serde(skip)]
    forecasts: Vec<QuantileForecast>,
}

impl CommandOutput for BacktestOutput {}

pub(crate) fn execute(
    context: &CommandContext,
    args: BacktestArgs,
) -> Result<BacktestOutput, Error> {
    let output_path = args.out.as_ref().map(|file| expand_home(&file.0));
    let writer = output_path
        .as_ref()
        .map(|path| TableWriter::create_file(path, TableFormat::from_path(path)?))
        .transpose()?;
    let mut diagnostics = Diagnostics::default();
    let CalibrationData { structure, history } = load_calibration_data(
        context,
        &args.calibration_options,
        Date::MAX,
        &mut diagnostics,
    )?;
    let id = diagnostics.record_result(structure.resolve_variable(&args.variable));
    let id = context.report_diagnostics(diagnostics, id)?.value;
    let variable = &structure[id];

    let min_training_period = jiff::Span::new().years(MIN_TRAINING_YEARS);
    let settings = CalibrationSettings {
        from: DEFAULT_CALIBRATION_START.min(args.from.saturating_sub(min_training_period)),
        as_of: Date::MAX,
        shrinkage: args.calibration_options.shrinkage,
    };
    let stage = context.start_stage(format!("Forecasting {}", variable.name));
    let forecasts = compute_forecasts(&structure, &history, id, args.from, settings, &stage)?;
    if let Some(writer) = writer {
        writer.write_batches([Ok(build_forecast_frame(&forecasts))])?;
    }
    let breaches: Vec<bool> = forecasts
        .iter()
        .map(QuantileForecast::is_breached)
        .collect();
    let coverage = CoverageReport::from_breaches(&breaches);
    let breached_forecasts = forecasts.iter().filter(|forecast| forecast.is_breached());
    Ok(BacktestOutput {
        variable: variable.name.clone(),
        first_date: forecasts[0].date,
        last_date: forecasts[forecasts.len() - 1].date,
        coverage,
        breach_rate: coverage.breach_count as f64 / coverage.day_count as f64,
        pinball_loss: compute_pinball_loss(&forecasts, variable.scale),
        breach_dates: breached_forecasts.map(|forecast| forecast.date).collect(),
        file: output_path.map(|path| path.display().to_string()),
        label: variable.label.clone(),
        scale: variable.scale,
        forecasts,
    })
}

pub fn render(output: &BacktestOutput) -> Vec<Block> {
    let coverage = &output.coverage;
    let subtitle = format!(
        "{} · {} to {} · refitted each quarter on earlier rows",
        format_count(coverage.day_count, "forecast"),
        format_date(output.first_date.into()),
        format_date(output.last_date.into())
    );
    let headline = format!(
        "The 1st percentile was breached on {} ({}%), where {} were expected. The pinball loss is \
         {}.",
        format_count(coverage.breach_count, "row"),
        format_fixed(100.0 * output.breach_rate, 2),
        format_fixed(TAIL_PROBABILITY * coverage.day_count as f64, 1),
        format_fixed(output.pinball_loss, 3)
    );
    let mut blocks = vec![
        Block::new_heading(format!("Backtest of {}", output.label), subtitle),
        Block::new_text(headline),
        render_chart(output),
        render_coverage_tests(coverage),
        render_basel_zone(coverage),
    ];
    if let Some(file) = &output.file {
        blocks.push(Block::new_dim_text(format!("Each forecast is in {file}.")));
    }
    blocks
}

fn render_chart(output: &BacktestOutput) -> Block {
    let is_price = output.scale == VariableScale::Log;
    let compute_change = |value: f64, forecast: &QuantileForecast| {
        if is_price {
            100.0 * (value / forecast.previous - 1.0)
        } else {
            value - forecast.previous
        }
    };
    let rows = output.forecasts.iter().map(|forecast| BreachObservation {
        date: forecast.date.into(),
        bound: compute_change(forecast.first_percentile, forecast),
        change: compute_change(forecast.actual, forecast),
    });
    Block::from(BreachChart::new(
        "Change from the previous row",
        if is_price {
            AxisUnits::Change
        } else {
            AxisUnits::Number
        },
        &Vec::from_iter(rows),
    ))
}

fn render_coverage_tests(coverage: &CoverageReport) -> Block {
    let format_row = |name: &str, test: LikelihoodRatioTest| {
        let verdict = if test.p_value < SIGNIFICANCE_LEVEL {
            "fails"
        } else {
            "passes"
        };
        [
            name.to_owned(),
            format_fixed(test.statistic, 2),
            format_fixed(test.p_value, 3),
            verdict.to_owned(),
        ]
    };
    Block::Table(
        Table::new(["Test, at 5%"])
            .with_numeric_columns(["Statistic", "p-value"])
            .with_text_columns([""])
            .with_rows([
                format_row("Kupiec: unconditional coverage", coverage.kupiec),
                format_row("Christoffersen: independence", coverage.christoffersen),
                format_row("Conditional coverage", coverage.conditional_coverage),
            ]),
    )
}

fn render_basel_zone(coverage: &CoverageReport) -> Block {
    let text = format!(
        "That is Basel's traffic light for {} in the last {}.",
        format_thousands(coverage.recent_breach_count),
        format_count(coverage.day_count.min(BASEL_WINDOW_DAYS), "row")
    );
    match coverage.traffic_light {
        BaselZone::Green => Block::new_prefixed_text(TextStyle::Strong, "Green.", text),
        BaselZone::Yellow => Block::new_prefixed_text(TextStyle::Warning, "Yellow.", text),
        BaselZone::Red => Block::new_prefixed_text(TextStyle::Error, "Red.", text),
    }
}
