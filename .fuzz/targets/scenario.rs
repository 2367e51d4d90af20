#![no_main]

use adam_core::{
    diagnostic::{Diagnostic, Diagnostics},
    time_series::TimeSeries,
};
use adam_fuzz::WORLD;
use adam_model::{
    scenario::{Scenario, SeriesSource},
    world::Variable,
};
use adam_simulation::wsm::SimulationPlan;

struct EmptySeriesSource;

impl SeriesSource for EmptySeriesSource {
    fn load_series(
        &mut self,
        _: &str,
        _: Option<&str>,
        _: &Variable,
    ) -> Result<TimeSeries, Diagnostic> {
        Err(Diagnostic::new("there is no such file"))
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut diagnostics = Diagnostics::default();
    let mut source = EmptySeriesSource;
    let plan = Scenario::parse_yaml("s.yaml", text, &WORLD, &mut source, &mut diagnostics)
        .and_then(|scenario| SimulationPlan::compile_scenario(&WORLD, &scenario, &mut diagnostics));
    assert!(
        plan.is_some() || !diagnostics.errors.is_empty(),
        "the scenario was rejected without an error"
    );
});
