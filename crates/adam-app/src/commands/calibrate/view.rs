//! Renders a calibration's estimates, fit quality and assumptions.

use adam_render::{
    Block, Table, TextStyle,
    format::{
        format_count, format_date, format_fixed, format_list, format_significant, format_thousands,
    },
};
use adam_simulation::calibration::FitQuality;
use indexmap::IndexSet;

use super::{CalibrateOutput, EquationReport, LinkEstimate};

const MAX_LISTED_VARIABLES: usize = 8;

const MAX_LISTED_COLUMNS: usize = 4;

pub fn render(output: &CalibrateOutput) -> Vec<Block> {
    let rows: Vec<_> = (output.equations.iter())
        .filter_map(|equation| Some(format_equation_row(equation, equation.fit.as_ref()?)))
        .collect();
    let subtitle = format!(
        "{} of {} fitted · as of {} · step {}",
        format_thousands(rows.len() as u64),
        format_count(output.equations.len() as u64, "equation"),
        output
            .as_of
            .map(|date| format_date(date.into()))
            .unwrap_or_default(),
        output.step.as_deref().unwrap_or_default()
    );
    let table = Table::new(["Equation"])
        .with_numeric_columns(["R²"])
        .with_text_columns(["Causes, with standard errors"])
        .with_rows(rows);
    let mut blocks = vec![
        Block::new_heading(&output.name, subtitle),
        Block::Table(table),
    ];
    for equation in &output.equations {
        blocks.extend(
            equation
                .warnings
                .iter()
                .map(|warning| Block::new_warning(format!("{}: {warning}.", equation.name))),
        );
    }
    blocks.extend(output.damped_links.iter().map(|damping| {
        Block::new_warning(format!(
            "The fit was explosive, so {} → {} is damped to {}% of its estimate.",
            damping.cause,
            damping.effect,
            format_fixed(100.0 * damping.factor, 0)
        ))
    }));
    blocks.extend(
        output
            .damped_links
            .is_empty()
            .then(|| Block::new_dim_text("Stable: every feedback loop decays.")),
    );
    blocks.extend(render_data_gaps(output));
    let usage = format!(
        "Use it with --world {}. It is in {}.",
        shlex::try_quote(&output.name).unwrap_or_default(),
        output.file
    );
    blocks.push(Block::new_prefixed_text(TextStyle::Strong, "Saved.", usage));
    blocks
}

fn format_equation_row(equation: &EquationReport, fit: &FitQuality) -> [String; 3] {
    let links: Vec<String> = equation
        .links
        .iter()
        .filter_map(format_link_estimate)
        .collect();
    let is_fitted = equation.links.is_empty()
        || equation
            .links
            .iter()
            .any(|link| link.standard_error.is_some());
    let r_squared = if is_fitted {
        format_fixed(fit.r_squared, 2)
    } else {
        "-".to_owned()
    };
    let sample = format!(
        "{} {} {}-{}",
        format_thousands(fit.row_count as u64),
        fit.frequency,
        fit.first.year(),
        fit.last.year()
    );
    [
        format!("{}\n  {sample}", equation.name),
        r_squared,
        links.join("\n"),
    ]
}

fn format_link_estimate(link: &LinkEstimate) -> Option<String> {
    let error = link.standard_error.map_or("assumed".to_owned(), |error| {
        format!("±{}", format_significant(error, 2))
    });
    let lag = if link.lag > 0.0 {
        format!(
            " after {}",
            format_count((365.0 * link.lag).round() as u64, "day")
        )
    } else {
        String::new()
    };
    Some(format!(
        "{} {} {} {error}{lag}",
        link.cause,
        link.kind,
        format_significant(link.weight?, 3)
    ))
}

/// Lists variables without data and data columns without a variable.
fn render_data_gaps(output: &CalibrateOutput) -> Vec<Block> {
    let mut notes = Vec::new();
    let mut add_note = |label: &str, predicate: &dyn Fn(&EquationReport) -> bool| {
        let names = format_list(
            output
                .equations
                .iter()
                .filter(|equation| predicate(equation))
                .map(|equation| &equation.name),
            MAX_LISTED_VARIABLES,
        );
        notes
            .extend((!names.is_empty()).then(|| Block::new_dim_text(format!("{label}: {names}."))));
    };
    let reasons: IndexSet<&str> = output
        .equations
        .iter()
        .filter_map(|equation| equation.prior_reason)
        .collect();
    for reason in reasons {
        add_note(&format!("Assumed ({reason})"), &|equation| {
            equation.prior_reason == Some(reason)
        });
    }
    add_note("Proxied", &|equation| equation.proxy.is_some());
    add_note("Starting values of another date", &|equation| {
        equation.value_date.is_some()
    });
    notes.extend(output.unused_columns.iter().map(|unused| {
        Block::new_dim_text(format!(
            "Not used from {} ({}): {}.",
            unused.file,
            unused.reason,
            format_list(&unused.columns, MAX_LISTED_COLUMNS)
        ))
    }));
    notes
}
