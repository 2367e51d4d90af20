//! Tables that can be aggregated into a cube: files and runs in memory, and PostgreSQL relations on
//! the server.

mod memory;
mod postgres;

pub use self::{
    memory::InMemorySource,
    postgres::{PostgresRelation, PostgresSource, list_table_names},
};
use adam_core::error::Error;
use adam_investigation::{
    cube::{Cube, CubeQuery},
    metric::MetricTerm,
    time_scale::TimeExtent,
};

pub trait CubeSource {
    fn get_column_names(&self) -> &[String];

    /// Returns the columns suitable as dimensions, if those were requested.
    fn get_dimension_candidates(&self) -> &[String];

    fn get_time_extent(&self) -> &TimeExtent;

    fn build_cube(&self, query: &CubeQuery) -> Result<Cube, Error>;
}

fn quote_identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Builds the SQL for `query`. `time` is a numeric expression. $1 and $2 are the bin origin and
/// width, and $3 is the exclusive end time.
fn build_aggregate_sql(
    query: &CubeQuery,
    from_clause: &str,
    time: &str,
    format_column: impl Fn(&str) -> String,
    format_number: impl Fn(&str) -> String,
) -> String {
    let dimensions: Vec<String> = query
        .dimensions
        .iter()
        .map(|name| format!("coalesce(trim({}::text), '')", format_column(name)))
        .collect();
    let sums = query
        .terms
        .iter()
        .map(|term: &MetricTerm| term.to_sql(&format_number))
        .map(|term| format!("coalesce(sum({term}), 0), count({term})::float8"));
    let selected: Vec<String> = [format!("max({time})")]
        .into_iter()
        .chain(dimensions.clone())
        .chain(["count(*)::float8".to_owned()])
        .chain(sums)
        .collect();
    let groups: Vec<String> = [format!(
        "CASE WHEN $2::float8 > 0 THEN floor(({time} - $1::float8) / $2::float8) ELSE {time} END"
    )]
    .into_iter()
    .chain(dimensions)
    .collect();
    format!(
        "SELECT {}\nFROM {from_clause}\nWHERE {time} < $3::float8\nGROUP BY {}",
        selected.join(",\n       "),
        groups.join(", ")
    )
}

/// Returns the values of $1, $2 and $3 in [`build_aggregate_sql`].
fn build_sql_parameters(query: &CubeQuery) -> [f64; 3] {
    [
        query.bins.map_or(0.0, |bins| bins.origin),
        query.bins.map_or(0.0, |bins| bins.width),
        query.until.unwrap_or(f64::INFINITY),
    ]
}

/// Appends the bound parameter values to `sql` as a comment.
fn format_sql_with_parameters(sql: &str, query: &CubeQuery) -> String {
    let [origin, width, until] = build_sql_parameters(query);
    format!("{sql}\n-- $1 = {origin}, $2 = {width}, $3 = {until}")
}
