//! Opens the data source of a profile or command: a file, a database or a stored run.

use std::time::Duration;

use adam_core::{diagnostic::Diagnostic, error::Error, time::format_iso};
use adam_import::{
    files::expand_home,
    sources::{CubeSource, InMemorySource, PostgresRelation, PostgresSource, list_table_names},
    tables::{EventTable, Grid, infer_schema, read_date, read_schema},
};
use adam_investigation::{
    schema::{ColumnRequest, TableSchema},
    subject::{TableSource, is_database, redact_passwords},
};
use adam_model::causal::CausalModel;
use adam_storage::lake::RunId;
use jiff::civil::DateTime;
use serde_json::{Map, Value, json};

use crate::{
    agents::orion::SourceResolver,
    context::CommandContext,
    engine::Caller,
    options::{InputFile, MetricOptions},
    services::{
        causal_models::parse_causal_model, memory::with_memory, model_versions::load_model_source,
        run_index::load_run_metadata, traces::load_all_traces,
    },
};

/// The default of `--timeout`.
const DEFAULT_TIMEOUT_SECONDS: u64 = 60;

/// Opens tables with the command's read options and timeout.
pub(crate) struct TableSources<'a> {
    context: &'a CommandContext,
    options: &'a MetricOptions,
}

/// Returns whether `source` names a stored run. A file of the same name takes precedence over an ID.
pub(crate) fn is_run(source: &str) -> bool {
    source.eq_ignore_ascii_case("last")
        || RunId::parse(source).is_some() && !expand_home(source).exists()
}

impl<'a> TableSources<'a> {
    pub fn new(context: &'a CommandContext, options: &'a MetricOptions) -> Self {
        Self { context, options }
    }

    /// Returns one row per date of the run `name`, with the mean loss and each variable's mean.
    fn load_run_grid(&self, name: &str) -> Result<Grid, Error> {
        let traces = load_all_traces(
            self.context,
            &load_run_metadata(&self.context.engine, name)?,
        )?;
        let build_record = |(report_index, &date): (usize, &DateTime)| {
            let means = traces
                .variables
                .iter()
                .map(|(name, trace)| (name.clone(), json!(trace.bands[report_index].mean)));
            Value::Object(
                [
                    ("date".to_owned(), json!(format_iso(date))),
                    (
                        "loss".to_owned(),
                        json!(traces.loss.bands[report_index].mean),
                    ),
                ]
                .into_iter()
                .chain(means)
                .collect::<Map<_, _>>(),
            )
        };
        Ok(Grid::from_records(
            name,
            &json!({ "records": traces.dates.iter().enumerate().map(build_record).collect::<Vec<_>>() }),
        )?)
    }

    /// Restores the password in `url`. Stored URLs have no passwords, so a chat session caches in
    /// memory those that it is given.
    fn restore_password(&self, url: &str) -> Result<String, Error> {
        let engine = &self.context.engine;
        if engine.caller != Caller::Chat {
            return Ok(url.to_owned());
        }
        with_memory(engine, |memory| {
            let redacted_url = redact_passwords(url);
            if redacted_url != url {
                memory
                    .credentialed_urls
                    .insert(redacted_url.clone(), url.to_owned());
            }
            memory
                .credentialed_urls
                .get(&redacted_url)
                .cloned()
                .unwrap_or(redacted_url)
        })
    }

    fn get_timeout(&self) -> Duration {
        Duration::from_secs(self.options.timeout.unwrap_or(DEFAULT_TIMEOUT_SECONDS))
    }

    fn open_relation(&self, table: &TableSource) -> Result<PostgresRelation<'_>, Error> {
        let table = TableSource {
            source: self.restore_password(&table.source)?,
            ..table.clone()
        };
        PostgresRelation::open_table(&table, self.get_timeout(), self.context)
    }

    pub fn list_database_tables(&self, url: &str) -> Result<Vec<String>, Error> {
        list_table_names(
            &self.restore_password(url)?,
            self.get_timeout(),
            self.context,
        )
    }

    pub fn load_schema(&self, table: &TableSource) -> Result<TableSchema, Error> {
        match &table.source {
            url if is_database(url) => self.open_relation(table)?.infer_schema(),
            run if is_run(run) => Ok(infer_schema(&self.load_run_grid(run)?)?),
            file => Ok(read_schema(
                &expand_home(file),
                &table.read_options,
                self.context,
            )?),
        }
    }
}

impl SourceResolver for TableSources<'_> {
    fn open_table(
        &self,
        table: &TableSource,
        selection: &ColumnRequest,
    ) -> Result<Box<dyn CubeSource + '_>, Error> {
        let events = match &table.source {
            url if is_database(url) => {
                return Ok(Box::new(PostgresSource::new(
                    self.open_relation(table)?,
                    selection,
                )?));
            }
            run if is_run(run) => {
                EventTable::from_grid(self.load_run_grid(run)?, selection, &table.read_options)?
            }
            file => EventTable::from_file(
                &expand_home(file),
                selection,
                &table.read_options,
                self.context,
            )?,
        };
        Ok(Box::new(InMemorySource::new(
            &table.source,
            &table.time,
            events,
        )))
    }

    fn load_graph(&self, name: &str) -> Result<CausalModel, Error> {
        parse_causal_model(&load_model_source(
            &self.context.engine,
            Some(&InputFile(name.to_owned())),
        )?)
    }

    fn parse_date(&self, text: &str) -> Result<DateTime, Diagnostic> {
        read_date(text, &self.options.read_options)
    }
}
