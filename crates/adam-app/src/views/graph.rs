//! Text descriptions of links and causal paths, always ordered from cause to effect.

use adam_model::causal::{
    CausalLink, CausalModel, CausalPath, CausalPathSummary, LinkKind, LinkSign, LinkTerm, NodeId,
    TrailStep,
};
use adam_render::format::{format_count, format_fixed, format_significant};

fn get_link_verb(kind: LinkKind) -> &'static str {
    match kind {
        LinkKind::Promotes => "drives up",
        LinkKind::Inhibits => "holds down",
        LinkKind::Enables => "enables",
        LinkKind::Prevents => "prevents",
        LinkKind::Causes | LinkKind::Feedback => "affects",
    }
}

struct DurationUnit {
    name: &'static str,
    per_year: f64,
    /// The smallest fractional count that is rounded to this unit; a heuristic.
    min_count: f64,
}

/// Largest first.
const DURATION_UNITS: [DurationUnit; 4] = [
    DurationUnit {
        name: "year",
        per_year: 1.0,
        min_count: 2.0,
    },
    DurationUnit {
        name: "month",
        per_year: 12.0,
        min_count: 0.98,
    },
    DurationUnit {
        name: "day",
        per_year: 365.0,
        min_count: 0.98,
    },
    DurationUnit {
        name: "hour",
        per_year: 8760.0,
        min_count: 0.0,
    },
];

/// Formats a duration in the largest suitable unit.
fn format_duration(years: f64) -> String {
    let is_suitable = |unit: &&DurationUnit| {
        let count = years * unit.per_year;
        let is_integer = count >= 1.0 && (count - count.round()).abs() < 1e-6;
        is_integer || count >= unit.min_count
    };
    let [.., smallest_unit] = &DURATION_UNITS;
    let unit = DURATION_UNITS
        .iter()
        .find(is_suitable)
        .unwrap_or(smallest_unit);
    format_count((years * unit.per_year).round() as u64, unit.name)
}

/// Formats a link's effect and lag: "holds down airlines after 3 days".
fn format_link_clause(model: &CausalModel, link: &CausalLink) -> String {
    let verb = get_link_verb(link.get_kind());
    let mut clause = format!("{verb} {}", model.get_label(link.effect));
    let lag = link.get_min_lag();
    if lag != 0.0 {
        clause += &format!(" after {}", format_duration(lag));
    }
    if link.is_feedback() {
        clause += ", as feedback";
    }
    clause
}

/// Formats a link as a sentence. Names keep their case, since `x` and `X` may be different
/// variables.
pub fn format_link_sentence(model: &CausalModel, link: &CausalLink) -> String {
    format!(
        "{} {}.",
        model.get_label(link.cause),
        format_link_clause(model, link)
    )
}

/// Formats each term's weights, lag and confidence.
pub fn format_terms(link: &CausalLink) -> Vec<String> {
    let describe_term = |term: &LinkTerm| {
        let error = term
            .standard_error
            .map(|error| format!(" ±{}", format_significant(error, 2)))
            .unwrap_or_default();
        let weights = term.mechanisms.iter().map(|mechanism| {
            format!(
                "{} {}{error}",
                mechanism.get_property_name(),
                format_significant(mechanism.get_coefficient(), 3)
            )
        });
        let lag = term
            .lag
            .filter(|&lag| lag > 0.0)
            .map(|lag| format!("lag {}", format_duration(lag)));
        weights
            .chain(lag)
            .chain(
                term.confidence
                    .map(|confidence| format!("confidence {}", format_fraction(confidence))),
            )
            .collect::<Vec<_>>()
            .join(", ")
    };
    let number_term = |(number, text): (u32, String)| {
        if link.terms.len() > 1 {
            format!("term {number}: {text}")
        } else {
            text
        }
    };
    (1..)
        .zip(link.terms.iter().map(describe_term))
        .filter(|(_, text)| !text.is_empty())
        .map(number_term)
        .collect()
}

pub fn format_fraction(fraction: f64) -> String {
    format!(
        "{}%",
        format_fixed(100.0 * fraction, usize::from(fraction < 0.01))
    )
}

/// Joins the values that `get_text` returns for the link's terms, dropping consecutive duplicates.
pub fn join_term_texts<'a>(
    link: &'a CausalLink,
    get_text: impl Fn(&'a LinkTerm) -> &'a Option<String>,
) -> String {
    let mut texts: Vec<&str> = link
        .terms
        .iter()
        .filter_map(|term| get_text(term).as_deref())
        .collect();
    texts.dedup();
    texts.join(" ")
}

/// Formats a link's rationale, statistics and source.
pub fn format_link_evidence(link: &CausalLink) -> String {
    let mut statistics = format_terms(link);
    statistics.extend(
        link.strength
            .map(|strength| format!("strength {}", format_fraction(strength))),
    );
    let statistics = if statistics.is_empty() {
        String::new()
    } else {
        format!("({})", statistics.join("; "))
    };
    let source = Some(join_term_texts(link, |term| &term.source))
        .filter(|source| !source.is_empty())
        .map(|source| format!("Source: {source}."));
    let parts = [
        join_term_texts(link, |term| &term.reason),
        statistics,
        source.unwrap_or_default(),
    ];
    parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

pub fn format_arrow(link: &CausalLink) -> String {
    format!("─{}→", link.sign.map_or("─", LinkSign::get_symbol))
}

pub fn format_causal_path(model: &CausalModel, causal_path: &CausalPath) -> String {
    let links = causal_path.links.iter().map(|&link| &model.links[link]);
    let first = links
        .clone()
        .next()
        .map_or("", |link| model.get_label(link.cause));
    links.fold(first.to_owned(), |text, link| {
        format!(
            "{text} {} {}",
            format_arrow(link),
            model.get_label(link.effect)
        )
    })
}

/// Formats a causal path's sign, and its lag, strength and confidence where known.
pub fn format_path_effect(causal_path: &CausalPath) -> String {
    let direction = causal_path.sign.map_or("sign unknown", |sign| {
        if sign == LinkSign::Plus {
            "raises it"
        } else {
            "lowers it"
        }
    });
    let statistics = [
        Some(direction.to_owned()),
        (causal_path.lag > 0.0).then(|| format!("after {}", format_duration(causal_path.lag))),
        causal_path
            .strength
            .map(|strength| format!("strength {}", format_fraction(strength))),
        causal_path
            .confidence
            .map(|confidence| format!("confidence {}", format_fraction(confidence))),
    ];
    statistics
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(", ")
}

pub fn describe_causal_path(model: &CausalModel, causal_path: &CausalPath) -> String {
    let links = || causal_path.links.iter().map(|&link| &model.links[link]);
    let first = links()
        .next()
        .map_or("", |link| model.get_label(link.cause));
    format!(
        "{first} {}. In all: {}.",
        links()
            .map(|link| format_link_clause(model, link))
            .collect::<Vec<_>>()
            .join(", which "),
        format_path_effect(causal_path)
    )
}

pub fn describe_net_effect(
    model: &CausalModel,
    cause: NodeId,
    effect: NodeId,
    summary: &CausalPathSummary,
) -> String {
    let from = model.get_label(cause);
    let to = model.get_label(effect);
    let get_direction_verb = |sign| {
        if sign == LinkSign::Plus {
            "raises"
        } else {
            "lowers"
        }
    };
    match (summary.paths.first(), summary.get_common_sign()) {
        (None, _) if model.get_graph().mark_ancestors(&[cause])[effect] => {
            format!("No causal path leads from {from} to {to}, though one leads the other way.")
        }
        (None, _) => format!("No causal path leads from {from} to {to}."),
        (_, Some(sign)) => format!(
            "A rise in {from} {} {to}, by every causal path.",
            get_direction_verb(sign)
        ),
        (Some(strongest), _) if summary.has_conflicting_signs() => {
            let leading = strongest
                .sign
                .map(|sign| format!(" The strongest {} it.", get_direction_verb(sign)))
                .unwrap_or_default();
            format!(
                "The causal paths from {from} to {to} disagree: some raise it, and some lower \
                 it.{leading}"
            )
        }
        _ => format!("{from} affects {to}, but some links have no sign."),
    }
}

/// Formats a trail in the causal graph, with each arrow in its link's direction.
pub fn format_trail(model: &CausalModel, steps: &[TrailStep]) -> String {
    let append_step = |text: String, step: &TrailStep| {
        format!(
            "{text} {} {}",
            if step.is_incoming { '→' } else { '←' },
            model.get_label(step.node)
        )
    };
    steps[1..]
        .iter()
        .fold(model.get_label(steps[0].node).to_owned(), append_step)
}
