//! Converts lake and export tables to and from polars columns.

use std::{
    fs::{self, File},
    ops::Range,
    path::Path,
};

use adam_core::error::Error;
use adam_render::sheet::{Sheet, SheetCell};
use adam_simulation::{
    backtest::QuantileForecast, results::RunSeries, risk::PercentileBand, wsm::BandSeries,
};
use jiff::{
    SignedDuration,
    civil::{DateTime, Time},
};
use polars::prelude::*;

use super::{
    CHECKSUM_FILE, LOSS_FILE, Lake, RunMetadata, SUMMARY_FILE, compute_checksum_line,
    map_corruption_error, map_file_error,
};

const EPOCH: DateTime = jiff::civil::datetime(1970, 1, 1, 0, 0, 0, 0);
const DAY_MILLISECONDS: i64 = 86_400_000;

/// Builds a column of `dates` repeated `repeat_count` times. Its type is date, or datetime if any
/// has a time of day.
fn build_date_column(dates: &[DateTime], repeat_count: usize) -> Column {
    let milliseconds = dates
        .iter()
        .map(|date| date.duration_since(EPOCH).as_millis() as i64);
    if dates.iter().all(|date| date.time() == Time::midnight()) {
        let days: Vec<i32> = milliseconds
            .map(|ms| ms.div_euclid(DAY_MILLISECONDS) as i32)
            .collect();
        return Int32Chunked::from_vec("date".into(), days.repeat(repeat_count))
            .into_date()
            .into_column();
    }
    let milliseconds = milliseconds.collect::<Vec<i64>>().repeat(repeat_count);
    Int64Chunked::from_vec("date".into(), milliseconds)
        .into_datetime(TimeUnit::Milliseconds, None)
        .into_column()
}

fn build_number_column(name: &str, values: Vec<f64>) -> Column {
    Float64Chunked::from_vec(name.into(), values).into_column()
}

fn build_band_columns<'a>(
    traces: impl Iterator<Item = &'a BandSeries> + Clone,
    with_baseline: bool,
) -> Vec<Column> {
    let bands = traces.clone().flat_map(|trace| &trace.bands);
    let build_column = |(index, name): (usize, &&str)| {
        build_number_column(
            name,
            bands.clone().map(|band| band.to_array()[index]).collect(),
        )
    };
    let baseline = with_baseline.then(|| {
        build_number_column(
            "baseline",
            traces.flat_map(|trace| &trace.baseline).copied().collect(),
        )
    });
    PercentileBand::NAMES
        .iter()
        .enumerate()
        .map(build_column)
        .chain(baseline)
        .collect()
}

/// Builds the columns `date, variable, mean, sd, p5, …`, ordered by variable.
pub fn build_summary_frame(
    traces: &RunSeries,
    variables: &[&str],
    with_baseline: bool,
) -> Vec<Column> {
    let names: Vec<&str> = variables
        .iter()
        .flat_map(|&name| std::iter::repeat_n(name, traces.dates.len()))
        .collect();
    let keys = [
        build_date_column(&traces.dates, variables.len()),
        Column::new("variable".into(), names),
    ];
    keys.into_iter()
        .chain(build_band_columns(
            variables.iter().map(|&name| &traces.variables[name]),
            with_baseline,
        ))
        .collect()
}

/// Builds the columns `date, mean, sd, p5, …, baseline` of the portfolio's loss.
pub fn build_loss_frame(traces: &RunSeries) -> Vec<Column> {
    std::iter::once(build_date_column(&traces.dates, 1))
        .chain(build_band_columns(std::iter::once(&traces.loss), true))
        .collect()
}

/// Builds the columns `date, p1, actual`.
pub fn build_forecast_frame(forecasts: &[QuantileForecast]) -> Vec<Column> {
    let dates: Vec<DateTime> = forecasts.iter().map(|row| row.date.into()).collect();
    let build_column = |name, value: fn(&QuantileForecast) -> f64| {
        build_number_column(name, forecasts.iter().map(value).collect())
    };
    vec![
        build_date_column(&dates, 1),
        build_column("p1", |row| row.first_percentile),
        build_column("actual", |row| row.actual),
    ]
}

/// Builds the columns `path, date` and one for each variable.
pub(super) fn build_paths_frame(
    dates: &[DateTime],
    names: &[&str],
    paths: Range<u64>,
    columns: Vec<Vec<f64>>,
) -> Vec<Column> {
    let path_indexes: Vec<i64> = paths
        .clone()
        .flat_map(|path| std::iter::repeat_n(path as i64, dates.len()))
        .collect();
    let keys = [
        Int64Chunked::from_vec("path".into(), path_indexes).into_column(),
        build_date_column(dates, paths.count()),
    ];
    keys.into_iter()
        .chain(
            names
                .iter()
                .zip(columns)
                .map(|(name, values)| build_number_column(name, values)),
        )
        .collect()
}

/// Converts `sheet` to columns. A column with mixed cell types becomes text.
pub(super) fn build_sheet_frame(sheet: &Sheet) -> Vec<Column> {
    let build_column = |(index, name): (usize, &String)| {
        let iter_cells = || {
            sheet
                .rows
                .iter()
                .map(move |row| row.get(index).unwrap_or(&SheetCell::Empty))
        };
        let is_column_of = |is_of_kind: fn(&SheetCell) -> bool| {
            iter_cells().any(is_of_kind)
                && iter_cells().all(|cell| *cell == SheetCell::Empty || is_of_kind(cell))
        };
        if is_column_of(|cell| matches!(cell, SheetCell::Count(_))) {
            let counts = iter_cells().map(|cell| Some(cell.to_number()? as i64));
            Column::new(name.into(), counts.collect::<Vec<_>>())
        } else if is_column_of(|cell| cell.to_number().is_some()) {
            Column::new(
                name.into(),
                iter_cells().map(SheetCell::to_number).collect::<Vec<_>>(),
            )
        } else if is_column_of(|cell| cell.to_date().is_some()) {
            let dates: Vec<DateTime> = iter_cells()
                .map(|cell| cell.to_date().unwrap_or(EPOCH))
                .collect();
            let present_indexes: IdxCa = (0..)
                .zip(iter_cells())
                .map(|(row, cell)| cell.to_date().map(|_| row))
                .collect();
            let dates = build_date_column(&dates, 1).with_name(name.into());
            dates.take(&present_indexes).unwrap_or(dates)
        } else {
            Column::new(
                name.into(),
                iter_cells().map(SheetCell::to_text).collect::<Vec<_>>(),
            )
        }
    };
    sheet.columns.iter().enumerate().map(build_column).collect()
}

pub fn convert_frame_to_sheet(name: &str, frame: &[Column]) -> Sheet {
    let to_date_cell =
        |ms: i64| SheetCell::Date(EPOCH.saturating_add(SignedDuration::from_millis(ms)));
    let convert_cell = |column: &Column, row: usize| match column.get(row) {
        Ok(AnyValue::Float64(number)) => SheetCell::Number(number),
        Ok(AnyValue::Int64(count)) => SheetCell::Count(count.cast_unsigned()),
        Ok(AnyValue::Date(days)) => to_date_cell(i64::from(days) * DAY_MILLISECONDS),
        Ok(AnyValue::Datetime(ms, ..)) => to_date_cell(ms),
        Ok(value) => value.get_str().map_or(SheetCell::Empty, SheetCell::from),
        Err(_) => SheetCell::Empty,
    };
    let rows = (0..frame.first().map_or(0, Column::len)).map(|row| {
        frame
            .iter()
            .map(|column| convert_cell(column, row))
            .collect::<Vec<_>>()
    });
    Sheet::new(
        name,
        frame.iter().map(|column| column.name().as_str()),
        rows,
    )
}

impl Lake {
    /// Reads only the loss and `variables`. The other variables of a long run may take hundreds of
    /// megabytes.
    pub fn read_selected_traces(
        &self,
        run: &RunMetadata,
        variables: &[&str],
    ) -> Result<RunSeries, Error> {
        let directory = self.get_run_directory(&run.run_id);
        verify_checksum(&directory, LOSS_FILE)?;
        if !variables.is_empty() {
            verify_checksum(&directory, SUMMARY_FILE)?;
        }
        let read_selected = || {
            let mut traces = read_loss(&directory.join(LOSS_FILE))?;
            let date_count = traces.dates.len();
            for &name in variables {
                let first_row =
                    run.result.variables.get_index_of(name).unwrap_or_default() * date_count;
                let summary = ParquetReader::new(File::open(directory.join(SUMMARY_FILE))?);
                traces.variables.extend(extract_variables(
                    &summary.with_slice(Some((first_row, date_count))).finish()?,
                    date_count,
                )?);
                let is_found = traces.variables.contains_key(name);
                polars_ensure!(is_found, ShapeMismatch: "the summary has no {name}");
            }
            PolarsResult::Ok(traces)
        };
        read_selected().map_err(map_corruption_error(&directory))
    }
}

/// Fails unless the file `name` matches its recorded checksum. A run without a checksum file is
/// accepted.
pub(super) fn verify_checksum(directory: &Path, name: &str) -> Result<(), Error> {
    let path = directory.join(name);
    let checksums = fs::read_to_string(directory.join(CHECKSUM_FILE));
    match compute_checksum_line(directory, name) {
        Ok(line)
            if checksums.is_ok_and(|checksums| checksums.contains(&line))
                || !directory.join(CHECKSUM_FILE).exists() =>
        {
            Ok(())
        }
        Ok(_) => Err(map_corruption_error(&path)("its checksum does not match")),
        Err(_) if !path.exists() => Err(map_corruption_error(&path)("it is missing")),
        Err(cause) => Err(map_file_error(&path)(cause)),
    }
}

pub(super) fn read_traces(summary: &Path, loss: &Path) -> PolarsResult<RunSeries> {
    let mut traces = read_loss(loss)?;
    let summary = ParquetReader::new(File::open(summary)?).finish()?;
    traces
        .variables
        .extend(extract_variables(&summary, traces.dates.len())?);
    Ok(traces)
}

/// Reads the dates and the loss into traces with no variables.
fn read_loss(path: &Path) -> PolarsResult<RunSeries> {
    let loss = ParquetReader::new(File::open(path)?).finish()?;
    polars_ensure!(loss.height() > 0, ShapeMismatch: "the loss is incomplete");
    let dates = loss
        .column("date")?
        .cast(&DataType::Datetime(TimeUnit::Milliseconds, None))?;
    let dates = dates
        .datetime()?
        .physical()
        .into_no_null_iter()
        .map(|ms| EPOCH.saturating_add(SignedDuration::from_millis(ms)));
    Ok(RunSeries {
        dates: dates.collect(),
        variables: Default::default(),
        loss: extract_traces(&loss, loss.height())?.remove(0),
    })
}

fn extract_variables(
    summary: &DataFrame,
    date_count: usize,
) -> PolarsResult<Vec<(String, BandSeries)>> {
    let is_complete = summary.height().is_multiple_of(date_count);
    polars_ensure!(is_complete, ShapeMismatch: "the summary is incomplete");
    let names = summary
        .column("variable")?
        .str()?
        .iter()
        .step_by(date_count);
    let names = names.map(|name| name.unwrap_or_default().to_owned());
    Ok(names.zip(extract_traces(summary, date_count)?).collect())
}

fn extract_traces(frame: &DataFrame, date_count: usize) -> PolarsResult<Vec<BandSeries>> {
    let read_numbers = |name: &str| Ok(frame.column(name)?.f64()?.into_no_null_iter().collect());
    let columns: Vec<Vec<f64>> = PercentileBand::NAMES
        .into_iter()
        .map(read_numbers)
        .collect::<PolarsResult<_>>()?;
    let baseline: Vec<f64> = read_numbers("baseline")?;
    let build_band =
        |row: usize| PercentileBand::from_array(std::array::from_fn(|column| columns[column][row]));
    let build_trace = |first_row: usize| BandSeries {
        bands: (first_row..first_row + date_count)
            .map(build_band)
            .collect(),
        baseline: baseline[first_row..first_row + date_count].to_vec(),
    };
    Ok((0..frame.height())
        .step_by(date_count)
        .map(build_trace)
        .collect())
}
