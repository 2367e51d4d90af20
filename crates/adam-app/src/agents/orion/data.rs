//! Loads and aggregates the tables of an investigation.

use adam_core::{diagnostic::Diagnostic, error::Error, limits, names::normalize_name};
use adam_import::sources::CubeSource;
use adam_investigation::{
    change_points::{AnomalyKind, detect_changes},
    cube::{Cube, CubeQuery},
    measure::{DerivedMeasures, Measure},
    metric::{Metric, MetricTerm},
    schema::{ColumnRequest, TableSchema},
    subject::{InvestigationSubject, RelatedTable, TableRole, TableSource},
    time_scale::{SECONDS_PER_DAY, TimeBins, TimeExtent, TimeGap, TimeScale},
};
use adam_model::causal::CausalModel;
use adam_render::format::format_list;
use indexmap::IndexMap;
use jiff::civil::DateTime;

use super::{
    graph::{MeasuredGraph, NodeSource},
    record_failure,
};

const SECONDS_PER_MINUTE: f64 = 60.0;
/// The default window of a daily table: one week, so that it covers every weekday.
const DEFAULT_WINDOW_DAYS: usize = 7;
/// The default window of any other table is its period count divided by this; a heuristic.
const DEFAULT_WINDOW_DIVISOR: usize = 10;
const MAX_REPORTED_GAPS: usize = 3;
const MAX_LISTED_DIMENSIONS: usize = 8;

/// Gives the agents access to tables and causal graphs.
pub trait SourceResolver {
    fn open_table(
        &self,
        table: &TableSource,
        requested_columns: &ColumnRequest,
    ) -> Result<Box<dyn CubeSource + '_>, Error>;

    fn load_graph(&self, name: &str) -> Result<CausalModel, Error>;

    fn parse_date(&self, text: &str) -> Result<DateTime, Diagnostic>;
}

pub struct AggregatedTable {
    pub cube: Cube,
    pub measures: Vec<Measure>,
    /// The ID of the query that produced `cube`.
    pub query: String,
}

/// The metric over a whole table, with no dimensions.
pub struct MetricTotal {
    pub cube: Cube,
    pub measure: Measure,
}

/// The time range under investigation.
#[derive(Clone, Copy)]
struct TimeWindow {
    from: f64,
    /// The exclusive end, or `None` for the end of the table.
    until: Option<f64>,
}

pub struct InvestigationData {
    pub main: AggregatedTable,
    pub from: f64,
    pub graph: Option<MeasuredGraph>,
    pub customers: Option<AggregatedTable>,
    pub related: IndexMap<TableRole, AggregatedTable>,
    pub notes: Vec<String>,
    pub missing: Vec<String>,
}

fn iter_metric_columns(metric: &Metric) -> impl Iterator<Item = &str> {
    metric.numerator.collect_columns().into_iter().chain(
        metric
            .denominator
            .iter()
            .flat_map(MetricTerm::collect_columns),
    )
}

fn build_metric(subject: &InvestigationSubject) -> Result<Metric, Diagnostic> {
    let metric = subject.parse_metric()?;
    Ok(subject
        .profile
        .weight
        .iter()
        .fold(metric, |metric, weight| metric.with_weight(weight)))
}

/// Aggregates the metric over the whole table, with no dimensions.
pub fn load_metric(
    subject: &InvestigationSubject,
    sources: &dyn SourceResolver,
) -> Result<MetricTotal, Error> {
    let metric = build_metric(subject)?;
    let requested_columns = ColumnRequest {
        time: &subject.profile.table.time,
        other_columns: &Vec::from_iter(iter_metric_columns(&metric)),
        includes_dimensions: false,
    };
    aggregate_total(
        &*sources.open_table(&subject.profile.table, &requested_columns)?,
        &metric,
    )
}

fn aggregate_total(source: &dyn CubeSource, metric: &Metric) -> Result<MetricTotal, Error> {
    let DerivedMeasures {
        mut terms,
        mut measures,
    } = Measure::derive_from_metric(metric);
    terms.truncate(1 + usize::from(metric.denominator.is_some()));
    Ok(MetricTotal {
        cube: source.build_cube(&CubeQuery {
            dimensions: Vec::new(),
            terms,
            bins: source.get_time_extent().choose_bins(None, None),
            until: None,
        })?,
        measure: measures.swap_remove(0),
    })
}

/// Resolves `--from` and `--to`; the last day or minute of `--to` is included in full. Without
/// `--from`, the window is the latest anomaly, or else the last periods of the table.
fn resolve_window(
    subject: &InvestigationSubject,
    source: &dyn CubeSource,
    metric: &Metric,
    sources: &dyn SourceResolver,
) -> Result<TimeWindow, Error> {
    let time_scale = &source.get_time_extent().time_scale;
    let parse_start = |text: &String| time_scale.parse_time(text, |text| sources.parse_date(text));
    let parse_exclusive_end = |text: &String| {
        parse_start(text).map(|time| match text.matches(':').count() {
            0 if *time_scale == TimeScale::Dates && time % SECONDS_PER_DAY == 0.0 => {
                time + SECONDS_PER_DAY
            }
            1 if *time_scale == TimeScale::Dates => time + SECONDS_PER_MINUTE,
            _ => time.next_up(),
        })
    };
    let until = subject.to.as_ref().map(parse_exclusive_end).transpose()?;
    match &subject.from {
        Some(from)
            if until.is_some_and(|until| parse_start(from).is_ok_and(|from| from >= until)) =>
        {
            Err(Diagnostic::new("--to is before --from").into())
        }
        Some(from) => Ok(TimeWindow {
            from: parse_start(from)?,
            until,
        }),
        None => {
            let MetricTotal { cube, measure } = aggregate_total(source, metric)?;
            let latest = detect_changes(&cube, &measure)
                .anomalies
                .into_iter()
                .rfind(|anomaly| {
                    anomaly.kind != AnomalyKind::Gap
                        && until.is_none_or(|until| cube.periods[anomaly.periods.start] < until)
                });
            let end = cube
                .periods
                .partition_point(|&start| until.is_none_or(|until| start < until));
            let length = if cube.width == Some(SECONDS_PER_DAY) {
                DEFAULT_WINDOW_DAYS.min(end / 2)
            } else {
                end / DEFAULT_WINDOW_DIVISOR
            };
            let periods = latest.map_or(end.saturating_sub(length.max(1))..end, |latest| {
                latest.periods
            });
            Ok(TimeWindow {
                from: cube.periods[periods.start],
                until: until.or(cube.periods.get(periods.end).copied()),
            })
        }
    }
}

/// Aggregates tables up to the window's end and assigns query IDs.
pub struct TableAggregator {
    from: f64,
    until: Option<f64>,
    query_count: usize,
}

impl TableAggregator {
    fn compute_bins(&self, source: &dyn CubeSource) -> Option<TimeBins> {
        source
            .get_time_extent()
            .choose_bins(Some(self.from), self.until)
    }

    fn query_cube(
        &self,
        source: &dyn CubeSource,
        dimensions: &[String],
        terms: Vec<MetricTerm>,
    ) -> Result<Cube, Error> {
        source.build_cube(&CubeQuery {
            dimensions: dimensions.to_vec(),
            terms,
            bins: self.compute_bins(source),
            until: self.until,
        })
    }

    fn assign_query_id(&mut self, cube: Cube, measures: Vec<Measure>) -> AggregatedTable {
        self.query_count += 1;
        AggregatedTable {
            cube,
            measures,
            query: format!("q{}", self.query_count),
        }
    }

    pub fn aggregate_terms(
        &mut self,
        source: &dyn CubeSource,
        terms: Vec<MetricTerm>,
    ) -> Result<AggregatedTable, Error> {
        Ok(self.assign_query_id(self.query_cube(source, &[], terms)?, Vec::new()))
    }

    fn aggregate_metric(
        &mut self,
        source: &dyn CubeSource,
        dimensions: &[String],
        metric: &Metric,
    ) -> Result<AggregatedTable, Error> {
        let DerivedMeasures { terms, measures } = Measure::derive_from_metric(metric);
        Ok(self.assign_query_id(self.query_cube(source, dimensions, terms)?, measures))
    }

    /// Aggregates by those of the source's candidate dimensions that, over all rows, have few
    /// enough values and partition the periods.
    fn aggregate_by_default_dimensions(
        &mut self,
        source: &dyn CubeSource,
        metric: &Metric,
    ) -> Result<AggregatedTable, Error> {
        let DerivedMeasures { terms, measures } = Measure::derive_from_metric(metric);
        let cube = self.query_cube(source, source.get_dimension_candidates(), terms)?;
        let is_informative = |&dimension: &usize| {
            cube.values[dimension].len() <= TableSchema::MAX_CARDINALITY
                && cube.is_varying_within_periods(dimension)
        };
        let informative = (0..cube.dimensions.len()).filter(is_informative);
        match Vec::from_iter(informative.map(|dimension| cube.dimensions[dimension].clone())) {
            dimensions if dimensions == cube.dimensions => Ok(self.assign_query_id(cube, measures)),
            dimensions => self.aggregate_metric(source, &dimensions, metric),
        }
    }

    /// Aggregates a related table by those of `dimensions` that it has.
    fn aggregate_related(
        &mut self,
        related: &RelatedTable,
        dimensions: &[String],
        sources: &dyn SourceResolver,
    ) -> Result<AggregatedTable, Error> {
        let metric: Metric = related.metric.parse()?;
        let requested_columns = ColumnRequest {
            time: &related.table.time,
            other_columns: &Vec::from_iter(
                iter_metric_columns(&metric).chain(dimensions.iter().map(String::as_str)),
            ),
            includes_dimensions: false,
        };
        let source = sources.open_table(&related.table, &requested_columns)?;
        let is_shared = |name: &&String| {
            source
                .get_column_names()
                .iter()
                .any(|title| normalize_name(title) == normalize_name(name))
        };
        self.aggregate_metric(
            &*source,
            &Vec::from_iter(dimensions.iter().filter(is_shared).cloned()),
            &metric,
        )
    }

    /// Returns notes on gaps within the window, and on data that ends well before or after the
    /// window's end.
    fn check_coverage(&self, extent: &TimeExtent, width: Option<f64>) -> Vec<String> {
        let format_time = |time| extent.time_scale.format_time(time);
        let until = self.until.unwrap_or(f64::MAX);
        let is_within = |gap: &TimeGap| gap.to > self.from && gap.from < until;
        let describe_gap = |TimeGap { from, to }| {
            format!(
                "There are no rows between {} and {}.",
                format_time(from),
                format_time(to)
            )
        };
        let mut notes: Vec<String> = extent
            .find_outages()
            .filter(is_within)
            .take(MAX_REPORTED_GAPS)
            .map(describe_gap)
            .collect();

        /// Periods between the last row and the window's end above which data is stale; a
        /// heuristic that tolerates one incomplete period.
        const STALE_PERIODS: f64 = 1.5;
        let weekend = if extent.time_scale == TimeScale::Dates {
            2.0 * SECONDS_PER_DAY
        } else {
            0.0
        };
        let period = width.unwrap_or(SECONDS_PER_DAY);
        let last = format_time(extent.last);
        if self.until.is_some() && until - extent.last > STALE_PERIODS * period.max(weekend) {
            notes.push(format!(
                "The data is stale: it ends at {last}, so the window does too."
            ));
        } else if extent.last - until > period {
            notes.push(format!("The table continues after the window, to {last}."));
        }
        notes
    }
}

impl InvestigationData {
    /// Loads every table. Only a failure of the main table is an error; others are listed in
    /// `missing`.
    pub fn load_tables(
        subject: &InvestigationSubject,
        sources: &dyn SourceResolver,
    ) -> Result<Self, Error> {
        let profile = &subject.profile;
        let metric = build_metric(subject)?;
        limits::DIMENSIONS.check_amount(profile.dimensions.len() as u64)?;
        let model = profile
            .graph
            .as_deref()
            .map(|name| sources.load_graph(name))
            .transpose()?;
        let variables = model.iter().flat_map(|model| &model.variables);
        let nodes = variables.flat_map(|variable| [&variable.name, &variable.label]);
        let named_columns = profile
            .dimensions
            .iter()
            .chain(&profile.customer)
            .chain(nodes);
        let requested_columns = ColumnRequest {
            time: &profile.table.time,
            other_columns: &Vec::from_iter(
                iter_metric_columns(&metric).chain(named_columns.map(String::as_str)),
            ),
            includes_dimensions: profile.dimensions.is_empty() && model.is_none(),
        };
        let source = &*sources.open_table(&profile.table, &requested_columns)?;
        let uses_default_dimensions = requested_columns.includes_dimensions;
        let TimeWindow { from, until } = resolve_window(subject, source, &metric, sources)?;
        let mut aggregator = TableAggregator {
            from,
            until,
            query_count: 0,
        };

        let mut main = match uses_default_dimensions {
            true => aggregator.aggregate_by_default_dimensions(source, &metric)?,
            false => aggregator.aggregate_metric(source, &profile.dimensions, &metric)?,
        };
        let dimensions = main.cube.dimensions.clone();
        let mut notes = main.cube.collect_quality_notes();
        notes.extend(aggregator.check_coverage(source.get_time_extent(), main.cube.width));
        if uses_default_dimensions && !dimensions.is_empty() {
            notes.push(format!(
                "Sliced by {}. --by names other columns.",
                format_list(dimensions.clone(), MAX_LISTED_DIMENSIONS)
            ));
        }
        let target = profile.target.as_deref();
        let graph = model
            .map(|model| {
                MeasuredGraph::new(model, target, &metric, source, &mut aggregator, &mut main)
            })
            .transpose()?;

        let mut customers = None;
        let mut related = IndexMap::new();
        let mut missing = Vec::new();
        if let Some(column) = &profile.customer {
            let aggregate =
                aggregator.aggregate_metric(source, std::slice::from_ref(column), &metric);
            customers = record_failure(aggregate, "The customers could not be read", &mut missing)?;
        }
        for (&role, other) in &profile.related {
            let message_prefix = format!("The {role} table could not be read");
            let aggregate = record_failure(
                aggregator.aggregate_related(other, &dimensions, sources),
                &message_prefix,
                &mut missing,
            )?;
            related.extend(aggregate.map(|aggregate| (role, aggregate)));
        }
        Ok(Self {
            main,
            from,
            graph,
            customers,
            related,
            notes,
            missing,
        })
    }

    pub fn iter_queries(&self) -> impl Iterator<Item = &AggregatedTable> {
        let columns = self.graph.iter().filter_map(|graph| {
            if let NodeSource::Columns { aggregate, .. } = &graph.nodes {
                Some(aggregate)
            } else {
                None
            }
        });
        [&self.main]
            .into_iter()
            .chain(columns)
            .chain(&self.customers)
            .chain(self.related.values())
    }
}
