#![no_main]

use adam_investigation::metric::Metric;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(Metric {
        numerator,
        denominator,
    }) = text.parse()
    else {
        return;
    };
    for term in [numerator].into_iter().chain(denominator) {
        assert_eq!(term.evaluate_rows(2, &|_| vec![0.0, 1.5]).len(), 2);
        // User input reaches the SQL only as a column name.
        let sql = term.to_sql(&|_| "c".to_owned());
        assert!(!sql.contains(['\'', '"', ';']) && !sql.contains("--") && !sql.contains("/*"));
    }
});
