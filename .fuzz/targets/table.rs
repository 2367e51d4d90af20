#![no_main]

use adam_core::{diagnostic::Diagnostics, read_options::ReadOptions};
use adam_import::tables::{
    EventTable, Grid, HoldingsPurpose, HoldingsTable, ParsedTable, infer_schema, read_date,
};
use adam_investigation::schema::ColumnRequest;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let options = ReadOptions::default();
    _ = read_date(text, &options);
    let Ok(grid) = Grid::parse("t.csv", text) else {
        return;
    };
    let table = ParsedTable::from_grid(&grid, &options);
    if let Ok(series) = table.and_then(|table| table.to_time_series()) {
        assert!(series.dates.is_sorted_by(|a, b| a < b));
        for column in &series.columns {
            assert_eq!(column.values.len(), series.dates.len());
            let mut values = column.values.iter().flatten();
            assert!(values.all(|value| value.is_finite()));
        }
    }
    for purpose in [HoldingsPurpose::Holdings, HoldingsPurpose::Mapping] {
        HoldingsTable::from_grid(&grid, purpose, &options, &mut Diagnostics::default());
    }
    if let Ok(schema) = infer_schema(&grid) {
        _ = schema.suggest_time_columns();
        _ = schema.suggest_metrics("date");
    }
    let request = ColumnRequest {
        time: "date",
        other_columns: &["value"],
        includes_dimensions: true,
    };
    if let Ok(events) = EventTable::from_grid(grid, &request, &options) {
        let times = events.get_times();
        assert!(times.entries.iter().all(|time| !time.is_infinite()));
        _ = events
            .find_column("value")
            .and_then(|column| events.parse_numbers(column));
    }
});
