//! Writes a table in batches. The file is renamed to its final path only once it is complete and
//! synced.

mod workbook;

use std::{
    fs::File,
    io::{BufWriter, ErrorKind, Write},
    ops::Range,
    panic::resume_unwind,
    path::{Path, PathBuf},
    sync::mpsc,
    thread,
};

use adam_core::{
    diagnostic::{Diagnostic, SourceLocation},
    error::Error,
    limits,
    progress::{NoProgress, Progress, ScaledProgress},
};
use adam_model::world::VariableId;
use adam_render::sheet::{Sheet, escape_formula};
use adam_simulation::wsm::Simulation;
use polars::prelude::*;
use polars_parquet::write::{
    CompressionOptions, Encoding, FileWriter, Version, WriteOptions, row_group_iter,
};

use super::{
    frames::{build_paths_frame, build_sheet_frame},
    map_file_error,
};
use crate::workspace::PendingFile;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableFormat {
    Csv,
    Parquet,
    Excel,
}

impl TableFormat {
    pub fn from_path(path: &Path) -> Result<Self, Diagnostic> {
        let hint = match path
            .extension()
            .unwrap_or_default()
            .to_ascii_lowercase()
            .to_str()
        {
            Some("csv") => return Ok(Self::Csv),
            Some("parquet") => return Ok(Self::Parquet),
            Some("xlsx") => return Ok(Self::Excel),
            Some("html" | "md") => {
                "End it in .csv, .parquet or .xlsx. `report` writes HTML and Markdown."
            }
            _ => "End it in .csv, .parquet or .xlsx.",
        };
        let diagnostic = SourceLocation::from_file(&path.display().to_string())
            .build_diagnostic("the file extension is not a supported output format");
        Err(diagnostic.with_hint(hint))
    }
}

pub struct TableWriter {
    path: PathBuf,
    format: TableFormat,
    file: PendingFile,
    overwrite: bool,
}

impl TableWriter {
    pub fn create_file(path: &Path, format: TableFormat) -> Result<Self, Error> {
        let file = PendingFile::create_file(path).map_err(|cause| {
            let location = SourceLocation::from_file(&path.display().to_string());
            match cause.kind() {
                ErrorKind::InvalidInput => location
                    .build_diagnostic(cause.to_string())
                    .with_hint("Name a file."),
                kind => location
                    .build_diagnostic(format!("the file cannot be created: {kind}"))
                    .with_hint("Choose an existing, writable directory."),
            }
        })?;
        Ok(Self {
            path: path.to_owned(),
            format,
            file,
            overwrite: true,
        })
    }

    /// Sets whether an existing file at the path is overwritten or causes an error.
    #[must_use]
    pub fn with_overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// Writes `sheets` and returns the row count. Formats other than Excel hold only the first
    /// sheet.
    pub fn write_sheets(self, sheets: &[Sheet], progress: &dyn Progress) -> Result<u64, Error> {
        if self.format != TableFormat::Excel {
            return self.write_batches(sheets.first().map(|sheet| Ok(build_sheet_frame(sheet))));
        }
        let bytes = workbook::encode_workbook(sheets, progress)?;
        let mut file = self.file.as_file();
        file.write_all(&bytes).map_err(map_file_error(&self.path))?;
        self.persist_file(sheets.iter().map(|sheet| sheet.rows.len() as u64).sum())
    }

    fn persist_file(self, row_count: u64) -> Result<u64, Error> {
        self.file
            .persist_file(self.overwrite)
            .map_err(map_file_error(&self.path))?;
        Ok(row_count)
    }

    fn write_batches_as_sheet(
        self,
        batches: impl IntoIterator<Item = Result<Vec<Column>, Error>>,
        progress: &dyn Progress,
    ) -> Result<u64, Error> {
        let mut combined = Sheet::default();
        for batch in batches {
            let mut batch_sheet = super::frames::convert_frame_to_sheet("Data", &batch?);
            combined.rows.append(&mut batch_sheet.rows);
            combined = Sheet {
                rows: combined.rows,
                ..batch_sheet
            };
            Sheet::validate_size(combined.rows.len(), combined.columns.len())?;
        }
        self.write_sheets(&[combined], progress)
    }

    /// Simulates and writes `paths`, and returns the row count.
    pub fn write_paths(
        self,
        simulation: Simulation,
        paths: Range<u64>,
        variables: &[VariableId],
        pool: &rayon::ThreadPool,
        progress: &dyn Progress,
    ) -> Result<u64, Error> {
        let plan = simulation.get_plan();
        limits::EXPORTED_VALUES.check_amount((paths.end - paths.start).saturating_mul(
            (plan.get_calendar().get_report_points().len() * variables.len()) as u64,
        ))?;
        let dates: Vec<_> = plan
            .get_calendar()
            .get_report_points()
            .iter()
            .map(|report| report.date)
            .collect();
        let names: Vec<&str> = variables
            .iter()
            .map(|id| plan.get_variable_names()[id.0].as_str())
            .collect();
        let mut batches = simulation.iter_path_batches(paths, variables, progress);
        // Only the simulation runs on the pool, so that its threads do not block on disk I/O.
        let batches = std::iter::from_fn(|| pool.install(|| batches.next()));
        let frames = batches.map(|batch| {
            Ok(batch.map(|(paths, columns)| build_paths_frame(&dates, &names, paths, columns))?)
        });
        match self.format {
            TableFormat::Excel => {
                self.write_batches_as_sheet(frames, &ScaledProgress(progress, 0.0))
            }
            TableFormat::Csv | TableFormat::Parquet => self.write_batches(frames),
        }
    }

    /// Writes `batches` and returns the row count. Producing, encoding and syncing run as a
    /// pipeline.
    pub fn write_batches(
        self,
        batches: impl IntoIterator<Item = Result<Vec<Column>, Error>>,
    ) -> Result<u64, Error> {
        if self.format == TableFormat::Excel {
            return self.write_batches_as_sheet(batches, &NoProgress);
        }
        let file = self.file.as_file();
        let row_count = thread::scope(|scope| -> Result<u64, Error> {
            let (sender, receiver) = mpsc::sync_channel(1);
            let (sync_sender, sync_receiver) = mpsc::sync_channel(1);
            let syncer = scope.spawn(|| {
                sync_receiver
                    .into_iter()
                    .try_for_each(|()| file.sync_data())
            });
            let writer = scope.spawn(|| {
                encode_batches(
                    self.format,
                    file,
                    receiver
                        .into_iter()
                        .inspect(move |_| _ = sync_sender.try_send(())),
                )
            });
            for batch in batches {
                // The writer thread disconnects only on an error, which `join` returns below.
                if sender.send(batch?).is_err() {
                    break;
                }
            }
            drop(sender);
            let row_count = writer
                .join()
                .unwrap_or_else(|panic| resume_unwind(panic))
                .map_err(map_file_error(&self.path))?;
            syncer
                .join()
                .unwrap_or_else(|panic| resume_unwind(panic))
                .map_err(map_file_error(&self.path))?;
            Ok(row_count)
        })?;
        self.persist_file(row_count)
    }
}

fn encode_batches(
    format: TableFormat,
    file: &File,
    batches: impl Iterator<Item = Vec<Column>>,
) -> PolarsResult<u64> {
    let mut frames = batches.map(|columns| match format {
        TableFormat::Csv => columns
            .into_iter()
            .map(escape_column_formulas)
            .collect::<PolarsResult<_>>()
            .and_then(DataFrame::new_infer_height),
        _ => DataFrame::new_infer_height(columns),
    });
    let Some(first) = frames.next().transpose()? else {
        return Ok(0);
    };
    let schema = first.schema().clone();
    let mut file = BufWriter::new(file);
    let mut row_count = 0;
    let mut frames = std::iter::once(Ok(first))
        .chain(frames)
        .inspect(|frame| row_count += frame.as_ref().map_or(0, DataFrame::height));
    match format {
        TableFormat::Csv => {
            let mut writer = CsvWriter::new(&mut file)
                .with_datetime_format(Some("%Y-%m-%dT%H:%M:%S".into()))
                .batched(&schema)?;
            frames.try_for_each(|frame| writer.write_batch(&frame?))?;
            writer.finish()?;
        }
        _ => write_parquet(&mut file, &schema, frames)?,
    }
    file.flush()?;
    Ok(row_count as u64)
}

/// Escapes text in the column's name and values that a spreadsheet would evaluate as a formula.
fn escape_column_formulas(column: Column) -> PolarsResult<Column> {
    let name = escape_formula(column.name()).as_ref().into();
    Ok(match column.dtype() {
        DataType::String => column.str()?.apply_values(escape_formula).into_column(),
        _ => column,
    }
    .with_name(name))
}

/// Writes Parquet with plain, uncompressed floats. Simulated values are nearly incompressible:
/// dictionary encoding doubles the time, and zstd triples it to save 8%.
fn write_parquet(
    file: impl Write,
    schema: &Schema,
    frames: impl Iterator<Item = PolarsResult<DataFrame>>,
) -> PolarsResult<()> {
    let options = WriteOptions {
        statistics: StatisticsOptions::empty(),
        compression: CompressionOptions::Uncompressed,
        version: Version::V1,
        data_page_size: None,
    };
    let choose_encoding = |data_type: &DataType| {
        vec![if data_type.is_float() {
            Encoding::Plain
        } else {
            Encoding::RleDictionary
        }]
    };
    let mut writer = FileWriter::try_new(file, schema.to_arrow(CompatLevel::newest()), options)?;
    let fields = writer.parquet_schema().fields().to_vec();
    for frame in frames {
        for chunk in frame?.iter_chunks(CompatLevel::newest(), false) {
            writer.write(
                chunk.len() as u64,
                row_group_iter(
                    chunk,
                    schema.iter_values().map(choose_encoding).collect(),
                    fields.clone(),
                    options,
                ),
            )?;
        }
    }
    writer.end(None).map(drop)
}
