use adam_core::{
    diagnostic::Diagnostics,
    time_series::{TimeSeriesColumn, TimeSeriesTable},
};
use jiff::civil::{Date, date};

use super::*;

const WORLD: &str =
    ":m a acps:CausalModel ; acps:includesVariable :Yield, :Oil, :Spread, :Growth, :Output .
    :Yield wsm:initialValue 4 ; wsm:unit 'percent' ; wsm:alias 'DGS10' .
    :Oil wsm:scale wsm:Log ; wsm:initialValue 60 ; wsm:unit 'USD' ; wsm:alias 'WTI' .
    :Spread wsm:initialValue 1 ; wsm:standIn 'Yield - 3' .
    :Growth wsm:initialValue 2 . :Output wsm:scale wsm:Log ; wsm:initialValue 100 .
    << :Output acps:promotes :Growth >> wsm:accrual 0.01 .";

fn build_table(file: &str, dates: &str, columns: &[(&str, &[f64])]) -> TimeSeriesTable {
    let build_column = |&(name, values): &(&str, &[f64])| TimeSeriesColumn {
        name: name.into(),
        aliases: Vec::new(),
        symbols: Default::default(),
        values: values.iter().map(|&x| Some(x)).collect(),
    };
    TimeSeriesTable {
        file: file.into(),
        dates: dates.split(' ').map(|day| day.parse().unwrap()).collect(),
        columns: columns.iter().map(build_column).collect(),
    }
}

/// Returns one variable's points, and the concatenated diagnostics and unused-column messages.
fn load_variable_history(
    variable: &str,
    tables: &[TimeSeriesTable],
    assignments: &[&str],
) -> (Vec<(Date, f64)>, String) {
    let world = World::from_turtle("w", WORLD).unwrap();
    let mut diagnostics = Diagnostics::default();
    let assignments: Vec<SeriesAssignment> = assignments
        .iter()
        .map(|text| text.parse().unwrap())
        .collect();
    let history =
        MarketHistory::from_tables(&world, tables, &assignments, Date::MAX, &mut diagnostics);
    let diagnostic_texts = diagnostics
        .errors
        .iter()
        .chain(&diagnostics.warnings)
        .map(ToString::to_string);
    let messages = diagnostic_texts.chain(
        history
            .unused_columns
            .iter()
            .map(|unused| format!("{:?} {}", unused.columns, unused.reason)),
    );
    (
        history
            .get_series(world.resolve_variable(variable).unwrap())
            .map_or(Vec::new(), |series| {
                series
                    .get_points()
                    .iter()
                    .map(|point| (point.date, point.value))
                    .collect()
            }),
        messages.collect(),
    )
}

fn round_values(points: &[(Date, f64)]) -> Vec<f64> {
    points
        .iter()
        .map(|&(_, value)| (value * 1e6).round() / 1e6)
        .collect()
}

const DAILY_DATES: &str = "2020-04-17 2020-04-20 2020-04-21";

#[test]
fn matches_by_file_name_and_drops_negative_prices() {
    let (points, messages) = load_variable_history(
        "Oil",
        &[build_table(
            "d/wti-daily.csv",
            DAILY_DATES,
            &[("Open", &[1.0; 3]), ("Close", &[18.0, -36.98, 9.0])],
        )],
        &[],
    );
    assert_eq!(round_values(&points), [18.0, 9.0]);
    assert!(
        messages.contains("-36.98 on 2020-04-20") && messages.contains("[\"Open\"] no variable"),
        "{messages}"
    );
}

#[test]
fn rejects_wrong_units_without_conversion_factor() {
    let fractions = [build_table(
        "y.csv",
        DAILY_DATES,
        &[("dgs10", &[0.041, 0.042, 0.043])],
    )];
    assert!(
        load_variable_history("Yield", &fractions, &[])
            .1
            .contains("--series 'Yield=dgs10*100'")
    );
    let (points, messages) = load_variable_history("Yield", &fractions, &["Yield=dgs10*100"]);
    assert_eq!(
        (round_values(&points), messages.as_str()),
        (vec![4.1, 4.2, 4.3], "")
    );
    assert!(
        load_variable_history(
            "Yield",
            &[build_table("y.csv", DAILY_DATES, &[("Yield", &[410.0; 3])])],
            &[]
        )
        .1
        .contains("basis points")
    );
}

#[test]
fn splices_only_consistent_series() {
    let first = build_table("a.csv", DAILY_DATES, &[("Yield", &[4.0, 4.1, 4.2])]);
    let build_later_table =
        |values| build_table("b.csv", "2020-04-21 2020-04-22", &[("DGS10", values)]);
    assert_eq!(
        round_values(
            &load_variable_history(
                "Yield",
                &[build_later_table(&[4.2, 4.3]), first.clone()],
                &[]
            )
            .0
        ),
        [4.0, 4.1, 4.2, 4.3]
    );
    let (points, messages) =
        load_variable_history("Yield", &[first, build_later_table(&[7.0, 7.0])], &[]);
    assert!(
        points.len() == 3 && messages.contains("disagrees"),
        "{messages}"
    );
}

#[test]
fn normalizes_quarterly_dates_to_quarter_end() {
    for dates in [
        "2020-01-01 2020-04-01 2020-07-01",
        "2020-03-01 2020-06-01 2020-09-01",
        "2020-03-31 2020-06-29 2020-09-30",
    ] {
        let (points, _) = load_variable_history(
            "Yield",
            &[build_table("q.csv", dates, &[("Yield", &[1.0, 2.0, 3.0])])],
            &[],
        );
        assert_eq!(
            points,
            [
                (date(2020, 3, 31), 1.0),
                (date(2020, 6, 30), 2.0),
                (date(2020, 9, 30), 3.0)
            ]
        );
    }
}

#[test]
fn derives_growth_level_and_proxy_series() {
    let quarters = "2020-03-31 2020-06-30 2020-09-30";
    let levels = [build_table(
        "q.csv",
        quarters,
        &[
            ("Output", &[100.0, 110.0, 110.0]),
            ("Yield", &[4.0, 5.0, 6.0]),
        ],
    )];
    assert_eq!(
        round_values(&load_variable_history("Growth", &levels, &[]).0),
        [46.41, 0.0]
    );
    assert_eq!(
        round_values(&load_variable_history("Spread", &levels, &[]).0),
        [1.0, 2.0, 3.0]
    );
    let growth = [build_table(
        "q.csv",
        quarters,
        &[("Growth", &[0.0, 1500.0, 0.0])],
    )];
    assert_eq!(
        round_values(&load_variable_history("Output", &growth, &[]).0),
        [50.0, 100.0, 100.0]
    );
}
