//! Checks the variables that holdings name against a world.

use adam_core::diagnostic::{Diagnostics, SourceLocation, quote_text};
use adam_model::world::{VariableScale, World};

use crate::{Exposure, Instrument, Portfolio};

impl Portfolio {
    /// Validates the variables that the holdings name against `world`. An unknown name that is
    /// close to a variable's is reported as a typo; any other is a risk that the world does not
    /// model.
    pub fn validate_variables(
        &self,
        world: &World,
        exposure: &Exposure,
        diagnostics: &mut Diagnostics,
    ) {
        let is_all_unpriced = exposure.get_positions().iter().all(Result::is_err);
        let mut seen = std::collections::HashSet::new();
        for holding in &self.holdings {
            let Instrument::Linear { variable, .. } = &holding.instrument else {
                continue;
            };
            let location = SourceLocation::from_line(&self.name, holding.line);
            match seen
                .insert(variable)
                .then(|| world.resolve_variable(variable))
            {
                Some(Ok(id)) if world[id].initial == 0.0 => {
                    let diagnostic = location.build_diagnostic(format!(
                        "{} has an initial value of zero, so a holding cannot be priced in \
                     proportion to it",
                        world[id].name
                    ));
                    diagnostics
                        .add_error(diagnostic.with_hint("Map the holding to a price variable."));
                }
                Some(Ok(id)) if world[id].scale == VariableScale::Level && world[id].is_rate() => {
                    let message = format!(
                        "{} is valued in proportion to {}, which is a rate and not a price",
                        quote_text(&holding.name),
                        world[id].name
                    );
                    diagnostics.add_warning(
                        location
                            .build_diagnostic(message)
                            .with_hint("For a bond, give a duration or choose a bond index."),
                    );
                }
                Some(Err(diagnostic))
                    if is_all_unpriced || world.find_closest_variable(variable).is_some() =>
                {
                    diagnostics.add_error(diagnostic.with_location(&location))
                }
                _ => {}
            }
        }
    }
}
