#![no_main]

use adam_import::tables::{Grid, read_edges};
use adam_model::causal::{
    ModelDocument,
    formats::{GraphFormat, parse_document},
};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let document = match GraphFormat::detect_format("g", text) {
        Some(_) => parse_document("g", text),
        None => Grid::parse("g", text).and_then(|grid| read_edges(&grid, &Default::default())),
    };
    let Ok(mut document) = document else { return };
    document.declare_model("g");
    let Ok(model) = document.build_model() else {
        return;
    };
    // An imported model is stored as Turtle, so it must survive the round trip.
    let stored = ModelDocument::parse("g.ttl", &document.to_turtle())
        .and_then(|stored| stored.build_model())
        .expect("the stored Turtle parses");
    assert_eq!(stored.variables.len(), model.variables.len());
    assert_eq!(stored.links.len(), model.links.len());
    parse_document("g.dot", &model.to_dot()).expect("the exported DOT parses");
});
