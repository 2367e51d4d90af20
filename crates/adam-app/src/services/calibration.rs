//! Loads the inputs that a world is fitted to.

use adam_core::{diagnostic::Diagnostics, error::Error};
use adam_model::{history::MarketHistory, world::World};
use jiff::civil::Date;

use crate::{
    context::CommandContext,
    options::{CalibrationOptions, InputFile},
    services::{input_files::load_time_series_tables, model_versions::load_model_source},
};

pub(crate) struct CalibrationData {
    /// The variables and links, whose parameters are to be fitted.
    pub structure: World,
    pub history: MarketHistory,
}

/// Loads the model structure and the history of its variables up to `until`.
pub(crate) fn load_calibration_data(
    context: &CommandContext,
    options: &CalibrationOptions,
    until: Date,
    diagnostics: &mut Diagnostics,
) -> Result<CalibrationData, Error> {
    let name = options.world.as_ref().map_or("structure", |name| &name.0);
    let source = load_model_source(&context.engine, Some(&InputFile(name.to_owned())))?;
    let structure = World::from_turtle_structure(&source.name, &source.text)?;
    let tables =
        load_time_series_tables(context, &options.files, &options.read_options, diagnostics)?;
    let history =
        MarketHistory::from_tables(&structure, &tables, &options.series, until, diagnostics);
    Ok(CalibrationData { structure, history })
}
