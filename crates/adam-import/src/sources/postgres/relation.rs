//! A table or a query, and its columns.

use std::time::Duration;

use adam_core::{
    diagnostic::{Diagnostic, quote_text},
    error::Error,
    names::{self, normalize_name},
    progress::Progress,
};
use adam_investigation::{
    schema::{ColumnSchema, ColumnType, TableSchema},
    subject::TableSource,
};
use tokio_postgres::types::Type;

use super::connection::PostgresConnection;
use crate::sources::quote_identifier;

pub struct PostgresRelation<'a> {
    pub(super) connection: PostgresConnection<'a>,
    /// The SQL that follows FROM.
    pub(super) from_clause: String,
    pub(super) names: Vec<String>,
    pub(super) types: Vec<Type>,
}

/// Wraps the SQL expression `number` so that NaN and infinities, which would propagate to every
/// sum, become NULL.
pub fn build_finite_sql(number: &str) -> String {
    format!("nullif(nullif(nullif({number}, 'NaN'), 'Infinity'), '-Infinity')")
}

/// Returns the tables and views that the current role may read.
pub fn list_table_names(
    url: &str,
    timeout: Duration,
    progress: &dyn Progress,
) -> Result<Vec<String>, Error> {
    const LIST_TABLES_SQL: &str = "SELECT ARRAY(SELECT c.oid::regclass::text \
        FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace \
        WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition \
        AND n.nspname <> 'information_schema' AND n.nspname !~ '^pg_' \
        AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT') \
        ORDER BY 1)";
    Ok(
        PostgresConnection::open_transaction(url, timeout, progress)?
            .query_row(LIST_TABLES_SQL, &[])?
            .get(0),
    )
}

impl<'a> PostgresRelation<'a> {
    pub fn open_table(
        table: &TableSource,
        timeout: Duration,
        progress: &'a dyn Progress,
    ) -> Result<Self, Error> {
        if table.table.is_some() == table.query.is_some() {
            return Err(Diagnostic::new("a database needs either --table or --query").into());
        }
        let connection = PostgresConnection::open_transaction(&table.source, timeout, progress)?;
        let from_clause = match (&table.table, table.query.as_deref().unwrap_or_default()) {
            (Some(name), _) => connection.resolve_table_name(name)?,
            (None, query) => format!("({}\n) AS source", query.trim().trim_end_matches(';')),
        };
        let statement = connection.run_request(async |client| {
            client
                .prepare(&format!("SELECT * FROM {from_clause}"))
                .await
                .map_err(|error| connection.convert_error(&error))
        })?;
        let (names, types) = statement
            .columns()
            .iter()
            .map(|column| (column.name().to_owned(), column.type_().clone()))
            .unzip();
        Ok(Self {
            connection,
            from_clause,
            names,
            types,
        })
    }

    pub fn infer_schema(&self) -> Result<TableSchema, Error> {
        let get_column_type = |column: usize| match self.types[column] {
            Type::DATE | Type::TIMESTAMP | Type::TIMESTAMPTZ => ColumnType::Dates,
            Type::BOOL => ColumnType::Text,
            _ if self.build_numeric_sql(column).is_ok() => ColumnType::Numbers,
            _ => ColumnType::Text,
        };
        let format_distinct_count =
            |name: &String| format!(", count(DISTINCT {}::text)", quote_identifier(name));
        let counts: String = self.names.iter().map(format_distinct_count).collect();
        let sample = format!(
            "SELECT * FROM {} LIMIT {}",
            self.from_clause,
            TableSchema::SAMPLE_ROWS
        );
        let row = self.connection.query_row(
            &format!("SELECT count(*){counts} FROM ({sample}) AS sample"),
            &[],
        )?;
        let get_count = |index: usize| row.get::<_, i64>(index) as usize;
        let build_column_schema = |(column, name): (usize, &String)| ColumnSchema {
            title: name.clone(),
            column_type: get_column_type(column),
            distinct_count: get_count(1 + column),
        };
        Ok(TableSchema {
            row_count: get_count(0),
            fields: self
                .names
                .iter()
                .enumerate()
                .map(build_column_schema)
                .collect(),
        })
    }

    pub(super) fn find_column(&self, name: &str) -> Result<usize, Diagnostic> {
        let index = self
            .names
            .iter()
            .position(|candidate| candidate == name)
            .or_else(|| {
                self.names
                    .iter()
                    .position(|candidate| normalize_name(candidate) == normalize_name(name))
            });
        index.ok_or_else(|| {
            self.connection
                .location
                .build_diagnostic(format!("there is no column {}", quote_text(name)))
                .with_hint(names::suggest_name(
                    name,
                    self.names.iter().map(String::as_str),
                ))
        })
    }

    pub(super) fn build_numeric_sql(&self, column: usize) -> Result<String, Diagnostic> {
        let name = quote_identifier(&self.names[column]);
        match self.types[column] {
            Type::INT2 | Type::INT4 | Type::INT8 => Ok(format!("{name}::float8")),
            // Widened directly, 0.1 would be 0.10000000149.
            Type::FLOAT4 => Ok(build_finite_sql(&format!("{name}::text::float8"))),
            Type::FLOAT8 | Type::NUMERIC => Ok(build_finite_sql(&format!("{name}::float8"))),
            Type::BOOL => Ok(format!("{name}::int::float8")),
            Type::MONEY => Ok(format!("{name}::numeric::float8")),
            ref other => Err(self.connection.location.build_diagnostic(format!(
                "{} has the type {other}, which is not numeric",
                quote_text(&self.names[column])
            ))),
        }
    }
}
