//! Writes a batch's result to a report, or to a table with a row for each cell.

use std::path::PathBuf;

use adam_core::{error::Error, progress::NoProgress};
use adam_import::files::expand_home;
use adam_render::{
    Block, Document, DocumentFormat, Table,
    format::format_thousands,
    sheet::{Sheet, SheetCell},
};
use adam_storage::lake::{TableFormat, TableWriter};

use super::{BatchOutput, view::RankedBatch};
use crate::{options::OutputFile, services::destination::write_document};

/// One `--out` file.
pub(super) struct OutputDestination {
    path: PathBuf,
    /// `None` if the file is a report.
    table_writer: Option<TableWriter>,
}

impl OutputDestination {
    /// Opens the file, so that an unwritable path fails before the simulation.
    pub fn open(OutputFile(path): &OutputFile) -> Result<Self, Error> {
        let path = expand_home(path);
        let table_writer = if DocumentFormat::from_path(&path).is_ok() {
            // The writer is created only to test that the path is writable.
            TableWriter::create_file(&path, TableFormat::Csv)?;
            None
        } else {
            let format = TableFormat::from_path(&path).map_err(|diagnostic| {
                diagnostic.with_hint("End its name with .csv, .xlsx, .parquet, .html or .md.")
            })?;
            Some(TableWriter::create_file(&path, format)?)
        };
        Ok(Self { path, table_writer })
    }

    /// Returns the path of the written file.
    pub fn write_output(self, output: &BatchOutput) -> Result<PathBuf, Error> {
        match self.table_writer {
            Some(writer) => drop(writer.write_sheets(&[build_sheet(output)], &NoProgress)?),
            None => write_document(&self.path, &build_document(output), true)?,
        }
        Ok(self.path)
    }
}

fn build_document(output: &BatchOutput) -> Document {
    let scenarios = output.scenarios.iter().map(|scenario| {
        [
            scenario.name.clone(),
            scenario.title.clone(),
            scenario.digest.clone(),
            format_thousands(scenario.path_count),
        ]
    });
    let scenarios = Table::new(["Scenario", "Title", "Digest"])
        .with_numeric_columns(["Paths"])
        .with_rows(scenarios);
    let ranked = RankedBatch::new(output);
    Document::new("Batch of stress tests", ranked.format_subtitle())
        .with_section("Summary", ranked.render_summary(usize::MAX))
        .with_section("Losses", ranked.render_losses(usize::MAX))
        .with_section("Scenarios", vec![Block::Table(scenarios)])
}

fn build_sheet(output: &BatchOutput) -> Sheet {
    let titles = [
        "portfolio",
        "scenario",
        "value",
        "unmappedShare",
        "peakDate",
        "peakShare",
        "peakLoss",
        "peakVar99",
        "peakEs99",
        "meanLoss",
        "var99",
        "es99",
        "breaches",
    ];
    let rows = output.cells.iter().map(|cell| {
        let breaches: Vec<&str> = cell
            .breaches
            .iter()
            .map(|breach| breach.statistic.get_key())
            .collect();
        let leading_cells = [
            SheetCell::Text(cell.summary.portfolio.clone()),
            SheetCell::Text(cell.scenario.clone()),
            SheetCell::Money(cell.summary.value),
            SheetCell::Fraction(cell.summary.unmapped_fraction),
            SheetCell::Date(cell.peak_date.0),
            cell.get_peak_fraction()
                .map_or(SheetCell::Empty, SheetCell::Fraction),
        ];
        let losses = [
            cell.peak_loss,
            cell.peak_var99,
            cell.peak_es99,
            cell.mean_loss,
            cell.var99,
            cell.es99,
        ];
        leading_cells
            .into_iter()
            .chain(losses.map(SheetCell::Money))
            .chain([SheetCell::Text(breaches.join(" "))])
            .collect::<Vec<_>>()
    });
    Sheet::new("Batch", titles, rows)
}
