//! A PostgreSQL table or query, aggregated on the server.

mod connection;
mod connector;
mod endpoint;
mod parameters;
mod password_file;
mod relation;
mod tls;

use std::pin::pin;

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_investigation::{
    cube::{Cube, CubeBuilder, CubeQuery},
    metric::MetricTerm,
    schema::ColumnRequest,
    time_scale::{TimeExtent, TimeGap, TimeScale},
};
use futures_util::TryStreamExt;
use tokio_postgres::types::Type;

use self::relation::build_finite_sql;
use super::{
    CubeSource, build_aggregate_sql, build_sql_parameters, format_sql_with_parameters,
    quote_identifier,
};

pub use self::relation::{PostgresRelation, list_table_names};

pub struct PostgresSource<'a> {
    relation: PostgresRelation<'a>,
    dimension_candidates: Vec<String>,
    /// The SQL expression for the time column as a number.
    time: String,
    extent: TimeExtent,
}

impl<'a> PostgresSource<'a> {
    pub fn new(relation: PostgresRelation<'a>, request: &ColumnRequest) -> Result<Self, Error> {
        let time = relation.find_column(request.time)?;
        let mut source = Self {
            dimension_candidates: if request.includes_dimensions {
                relation.infer_schema()?.suggest_dimensions(request)
            } else {
                Vec::new()
            },
            relation,
            time: String::new(),
            extent: TimeExtent {
                time_scale: TimeScale::Numbers,
                first: 0.0,
                last: 0.0,
                distinct_count: 0,
                min_gap: 0.0,
                longest_gaps: Vec::new(),
            },
        };
        source.resolve_time_column(time).map(|()| source)
    }

    /// Sets the time expression and extent from `column`. As for files, timestamps are in their
    /// local time, and integer Unix seconds or milliseconds are dates.
    fn resolve_time_column(&mut self, column: usize) -> Result<(), Error> {
        let column_type = self.relation.types[column].clone();
        self.time = match column_type {
            Type::DATE | Type::TIMESTAMP | Type::TIMESTAMPTZ => {
                let name = quote_identifier(&self.relation.names[column]);
                let seconds = format!("date_part('epoch', {name}::timestamp)");
                self.extent.time_scale = TimeScale::Dates;
                build_finite_sql(&seconds)
            }
            _ => {
                let hint = "The time must be a date, a timestamp or a number; --query can cast it.";
                self.extent.time_scale = TimeScale::Numbers;
                self.relation
                    .build_numeric_sql(column)
                    .map_err(|diagnostic| diagnostic.with_hint(hint))?
            }
        };
        self.query_time_extent()?;
        let TimeExtent { first, last, .. } = self.extent;
        let unit = [1.0, 1e3]
            .into_iter()
            .find(|unit| first >= 1e8 * unit && last < 1e10 * unit);
        if let (Some(unit), Type::INT4 | Type::INT8) = (unit, column_type) {
            self.extent.time_scale = TimeScale::Dates;
            self.time = format!("floor({} / {unit})", self.time);
            self.query_time_extent()?;
        }
        Ok(())
    }

    fn query_time_extent(&mut self) -> Result<(), Error> {
        let time = &self.time;
        let from_clause = &self.relation.from_clause;
        let gap_count = TimeExtent::GAP_COUNT;
        let statement = format!(
            "WITH adam_gaps AS (SELECT t, t - lag(t) OVER (ORDER BY t) AS gap \
             FROM (SELECT DISTINCT {time} AS t FROM {from_clause}) AS times WHERE t IS NOT NULL) \
             SELECT min(t), max(t), count(*), min(gap), ARRAY(SELECT unnest(ARRAY[t - gap, t]) \
             FROM (SELECT * FROM adam_gaps WHERE gap > 0 ORDER BY gap DESC, t LIMIT {gap_count}) AS longest) \
             FROM adam_gaps"
        );
        let row = self.relation.connection.query_row(&statement, &[])?;
        let (Some(first), Some(last)) = (row.get(0), row.get(1)) else {
            let diagnostic = self
                .relation
                .connection
                .location
                .build_diagnostic("the table has no rows of data");
            return Err(diagnostic
                .with_hint("Add rows with a value in the time column, or check --time.")
                .into());
        };
        let gap_bounds: Vec<f64> = row.get(4);
        self.extent = TimeExtent {
            first,
            last,
            distinct_count: row.get::<_, i64>(2).cast_unsigned(),
            min_gap: row.get::<_, Option<f64>>(3).unwrap_or(f64::INFINITY),
            longest_gaps: gap_bounds
                .as_chunks()
                .0
                .iter()
                .map(|&[from, to]| TimeGap { from, to })
                .collect(),
            time_scale: self.extent.time_scale.clone(),
        };
        Ok(())
    }
}

impl CubeSource for PostgresSource<'_> {
    fn get_column_names(&self) -> &[String] {
        &self.relation.names
    }

    fn get_dimension_candidates(&self) -> &[String] {
        &self.dimension_candidates
    }

    fn get_time_extent(&self) -> &TimeExtent {
        &self.extent
    }

    fn build_cube(&self, query: &CubeQuery) -> Result<Cube, Error> {
        query
            .terms
            .iter()
            .flat_map(MetricTerm::collect_columns)
            .try_for_each(|name| {
                self.relation
                    .build_numeric_sql(self.relation.find_column(name)?)
                    .map(drop)
            })?;
        let query = CubeQuery {
            dimensions: query
                .dimensions
                .iter()
                .map(|name| Ok(self.relation.names[self.relation.find_column(name)?].clone()))
                .collect::<Result<_, Diagnostic>>()?,
            ..query.clone()
        };
        let statement = build_aggregate_sql(
            &query,
            &self.relation.from_clause,
            &self.time,
            quote_identifier,
            |name| {
                self.relation
                    .find_column(name)
                    .and_then(|column| self.relation.build_numeric_sql(column))
                    .unwrap_or_default()
            },
        );
        let mut builder = CubeBuilder::new(&query);
        let map_error = |error| self.relation.connection.convert_error(&error);
        let first_sum_column = 1 + query.dimensions.len();
        self.relation.connection.run_request(async |client| {
            let mut rows = pin!(
                client
                    .query_raw(&statement, build_sql_parameters(&query))
                    .await
                    .map_err(map_error)?
            );
            while let Some(row) = rows.try_next().await.map_err(map_error)? {
                // SQL's `trim` removes only spaces.
                let intern_value =
                    |column| builder.intern_value(column - 1, row.get::<_, &str>(column).trim());
                let key: Vec<u32> = (1..first_sum_column).map(intern_value).collect();
                let sums: Vec<f64> = (first_sum_column..row.len())
                    .map(|column| row.get(column))
                    .collect();
                builder.add_row(row.get(0), &key, &sums)?;
            }
            Ok(())
        })?;
        Ok(builder.build_cube(&self.extent, format_sql_with_parameters(&statement, &query))?)
    }
}
