//! The series of a variable that declares a `wsm:basket` of columns.

use adam_core::{
    names::normalize_name,
    time_series::{DatedValue, TimeSeriesTable},
};
use jiff::civil::Date;

use super::{
    HistoricalSeries,
    column::{ColumnRef, get_file_name, iter_columns},
};
use crate::world::{VariableId, World};

/// Returns the members of a variable's basket that occur in `tables`, or `None` if none does.
pub(super) fn find_basket_members<'a>(
    world: &World,
    id: VariableId,
    tables: &'a [TimeSeriesTable],
) -> Option<Vec<ColumnRef<'a>>> {
    let find_member = |name: &String| {
        iter_columns(tables)
            .find(|column_ref| normalize_name(&column_ref.column.name) == normalize_name(name))
    };
    let members: Vec<ColumnRef> = world[id]
        .calibration_hints
        .basket
        .iter()
        .filter_map(find_member)
        .collect();
    (!members.is_empty()).then_some(members)
}

/// Returns the members' geometric mean, rebased to end at `final_level`.
pub(super) fn build_basket_series(
    members: &[ColumnRef],
    cutoff: Date,
    final_level: f64,
) -> Option<HistoricalSeries> {
    let series_list: Vec<HistoricalSeries> = members
        .iter()
        .filter_map(|member| member.read_series(1.0, cutoff))
        .collect();
    let compute_log_mean = |&DatedValue { date, .. }: &DatedValue| {
        let sum: Option<f64> = series_list
            .iter()
            .map(|series| series.get_value_at(date).map(libm::log))
            .sum();
        Some(DatedValue {
            date,
            value: sum.filter(|sum| sum.is_finite())? / series_list.len() as f64,
        })
    };
    let logs: Vec<DatedValue> = series_list
        .first()?
        .get_points()
        .iter()
        .filter_map(compute_log_mean)
        .collect();
    let end = logs.last()?.value;
    let names: Vec<&str> = members
        .iter()
        .map(|member| member.column.name.as_str())
        .collect();
    let points = logs.into_iter().map(|log| DatedValue {
        value: final_level * libm::exp(log.value - end),
        ..log
    });
    let mut series = HistoricalSeries::new(
        points,
        format!(
            "{} in {}",
            names.join(", "),
            get_file_name(members[0].table)
        ),
    )?;
    series.proxy = Some(format!("a basket of {}", names.join(", ")));
    series.is_rebased = true;
    Some(series)
}
