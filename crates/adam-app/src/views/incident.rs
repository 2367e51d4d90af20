//! An investigation's findings.

use adam_investigation::{
    findings::{
        BusinessImpact, ChartPoint, ConfidenceInterval, InvestigationFindings, PatternClass,
        Recommendation, RootCause, WindowAnalysis,
    },
    subject::InvestigationSubject,
};
use adam_render::{
    AxisUnits, Block, CurveChart, CurvePoint, CurveSeries, Document, MAX_CHART_POINTS, Table,
    TextStyle,
    format::{
        add_plus_sign, capitalize_first, format_command_line, format_count, format_number,
        format_percent, format_time_value,
    },
};

use super::proposal::ReviewPage;
use crate::services::incidents::investigations::Investigation;

/// The baseline length below which a cause is reported as uncertain; a heuristic.
const MIN_BASELINE_PERIODS: usize = 6;

/// Charts the actual and expected values of `series`. `marker_indices` index into `series`.
pub fn render_series_chart(
    title: &str,
    reference_label: &str,
    series: &[ChartPoint],
    marker_indices: &[usize],
) -> Option<Block> {
    let stride = series.len().div_ceil(MAX_CHART_POINTS).max(1);
    let downsample_series = |value: fn(&ChartPoint) -> f64| {
        series
            .chunks(stride)
            .map(|points| (points.iter().map(value).sum::<f64>() / points.len() as f64) as f32)
            .collect()
    };
    (series.len() > 2).then(|| {
        Block::from(CurveChart {
            title: title.to_owned(),
            units: AxisUnits::Number,
            points: series
                .iter()
                .enumerate()
                .step_by(stride)
                .map(|(index, point)| CurvePoint {
                    x: index as f32,
                    label: point.time.clone(),
                })
                .collect(),
            lines: vec![
                CurveSeries {
                    name: "actual".to_owned(),
                    values: downsample_series(|point| point.actual),
                },
                CurveSeries {
                    name: reference_label.to_owned(),
                    values: downsample_series(|point| point.expected),
                },
            ],
            markers: marker_indices.iter().map(|&mark| mark as f32).collect(),
        })
    })
}

fn format_with_interval(amount: f64, interval: Option<ConfidenceInterval>) -> String {
    add_plus_sign(format_number(amount))
        + &interval
            .map(|ConfidenceInterval { low, high }| {
                format!(
                    " ({} to {})",
                    add_plus_sign(format_number(low)),
                    add_plus_sign(format_number(high))
                )
            })
            .unwrap_or_default()
}

pub fn format_period(analysis: &WindowAnalysis) -> String {
    match (
        format_time_value(&analysis.from),
        format_time_value(&analysis.to),
    ) {
        (from, to) if from == to => format!("At {from}"),
        (from, to) => format!("From {from} to {to}"),
    }
}

pub fn format_headline(subject: &InvestigationSubject, findings: &InvestigationFindings) -> String {
    let analysis = &findings.analysis;
    let metric = &findings.analysis.metric;
    let [actual, expected] =
        [metric.actual, metric.expected].map(|level| format_number(level.unwrap_or(0.0)));
    let change = metric
        .change
        .map(|change| format!(" ({})", add_plus_sign(format_percent(change))))
        .unwrap_or_default();
    let is_sliced = !subject.profile.dimensions.is_empty()
        || findings
            .impact
            .as_ref()
            .is_some_and(|impact| !impact.by_dimension.is_empty());
    let pattern = findings.pattern.as_ref();
    let verdict = match (
        findings
            .root_causes
            .first()
            .filter(|cause| cause.is_significant()),
        pattern.map(|pattern| pattern.classification),
    ) {
        (_, Some(PatternClass::Seasonal)) => {
            "A similar change occurred a year ago, so it looks seasonal.".to_owned()
        }
        (Some(cause), _) if cause.variable.is_none() && !is_sliced => {
            "The change is beyond the usual noise. No column has few enough values to slice by; \
             name dimensions with --by to locate it."
                .to_owned()
        }
        (Some(cause), Some(PatternClass::External)) if cause.variable.is_none() => {
            "Every slice moved together and no related table did, so the cause looks external."
                .to_owned()
        }
        (Some(cause), _) if cause.is_table_wide() => {
            "The change is beyond the usual noise, and is not concentrated in any slice.".to_owned()
        }
        (Some(cause), _) => format!(
            "The likeliest cause is {}, which accounts for {}.",
            cause.format_name(),
            add_plus_sign(format_number(cause.contribution))
        ),
        (None, _)
            if analysis.baseline_periods < MIN_BASELINE_PERIODS
                && !findings.root_causes.is_empty() =>
        {
            format!(
                "The best guess is {}, but the baseline is too short to be sure.",
                findings.root_causes[0].format_name()
            )
        }
        (None, _) => "Nothing stands out from the usual noise.".to_owned(),
    };
    format!(
        "{}, {} was {actual} against {expected} expected{change}. {verdict}",
        format_period(analysis),
        subject.metric
    )
}

fn render_evidence(cause: &RootCause) -> Vec<Block> {
    let lines: Vec<String> = cause
        .evidence
        .iter()
        .map(|evidence| {
            format!(
                "\n  {} [{}]",
                capitalize_first(&evidence.observation),
                evidence.query
            )
        })
        .collect();
    let chain = (cause.causal_path.len() > 1).then(|| {
        Block::new_prefixed_text(
            TextStyle::Strong,
            "Causal path",
            cause.causal_path.join(" → "),
        )
    });
    let alternatives = (!cause.alternatives.is_empty()).then(|| {
        Block::new_dim_text(format!(
            "Alternative hypotheses: {}.",
            cause.alternatives.join("; ")
        ))
    });
    [Block::new_prefixed_text(
        TextStyle::Strong,
        "Evidence",
        lines.concat(),
    )]
    .into_iter()
    .chain(chain)
    .chain(alternatives)
    .collect()
}

fn render_impact(impact: &BusinessImpact) -> Vec<Block> {
    let build_row =
        |label: &str, amount: String, query: &str| [label.to_owned(), amount, query.to_owned()];
    let mut rows = vec![build_row(
        "So far, in the whole table",
        format_with_interval(impact.realized, impact.interval),
        &impact.query,
    )];
    rows.extend(impact.projected.iter().map(|projection| {
        build_row(
            &format!("If {} more days were like these", projection.days),
            format_with_interval(projection.amount, projection.interval),
            &impact.query,
        )
    }));
    rows.extend(impact.customers.iter().map(|customers| {
        let baseline = customers.baseline_count.map_or(String::new(), |baseline| {
            format!(" (usually {baseline:.0} together)")
        });
        build_row(
            "Regular customers lost, and at risk",
            format!(
                "{} and {} of {}{baseline}",
                customers.lost_count, customers.at_risk_count, customers.regular_count
            ),
            &customers.query,
        )
    }));
    rows.extend(
        impact
            .support_cost
            .map(|cost| build_row("Extra cost of support", format_number(cost), "")),
    );
    vec![
        Block::Table(
            Table::new([format!("{:?} impact", impact.severity)])
                .with_numeric_columns([""])
                .with_text_columns([""])
                .with_rows(rows),
        ),
        Block::new_dim_text(&impact.method),
    ]
}

fn format_subtitle(subject: &InvestigationSubject, findings: &InvestigationFindings) -> String {
    let profile = &subject.profile;
    let table = profile.label.as_ref().unwrap_or(&profile.table.source);
    format!("{table} · {}", format_count(findings.analysis.rows, "row"))
}

fn render_summary(subject: &InvestigationSubject, findings: &InvestigationFindings) -> Vec<Block> {
    let mut blocks = vec![Block::new_text(format_headline(subject, findings))];
    blocks.extend(findings.analysis.missing.iter().map(Block::new_warning));
    if let Some(pattern) = &findings.pattern {
        let has_onset = findings
            .root_causes
            .first()
            .is_some_and(RootCause::is_significant)
            || pattern.classification != PatternClass::None;
        let title = if has_onset {
            format!(
                "{}, with the onset at {}",
                pattern.chart_title,
                format_time_value(&pattern.onset)
            )
        } else {
            pattern.chart_title.clone()
        };
        blocks.extend(render_series_chart(
            &title,
            "expected",
            &pattern.chart_series,
            &[pattern.onset_index][..usize::from(has_onset)],
        ));
    }
    blocks
}

fn render_causes(findings: &InvestigationFindings) -> Vec<Block> {
    let build_row = |cause: &RootCause| {
        [
            cause.format_name(),
            format_with_interval(cause.contribution, cause.interval),
            cause.fraction.map(format_percent).unwrap_or_default(),
            format_percent(cause.confidence),
        ]
    };
    let table = Table::new(["Cause"])
        .with_numeric_columns(["Contribution", "Share", "Confidence"])
        .with_rows(findings.root_causes.iter().map(build_row));
    let first = findings.root_causes.first();
    first
        .map(|first| [vec![Block::Table(table)], render_evidence(first)].concat())
        .unwrap_or_default()
}

fn render_recommendations(findings: &InvestigationFindings) -> Option<Block> {
    let recommendations = &findings.recommendations;
    let has_savings = recommendations
        .iter()
        .any(|recommendation| recommendation.expected_effect.is_some());
    let build_row = |recommendation: &Recommendation| {
        let saving = has_savings.then(|| {
            recommendation
                .expected_effect
                .map(format_number)
                .unwrap_or_default()
        });
        [
            recommendation.priority.to_string(),
            recommendation.title.clone(),
            recommendation.time_to_effect.clone(),
        ]
        .into_iter()
        .chain(saving)
        .collect::<Vec<_>>()
    };
    let table = Table::new(["", "Action", "Time to effect"])
        .with_numeric_columns(has_savings.then_some("Max monthly saving"))
        .with_rows(recommendations.iter().map(build_row));
    (!recommendations.is_empty()).then_some(Block::Table(table))
}

/// Renders the findings, or the error and the completed steps if the investigation failed.
pub(crate) fn render_investigation(investigation: &Investigation) -> Vec<Block> {
    if !investigation.has_failed() {
        return render_findings(investigation);
    }
    let mut blocks = vec![Block::new_warning(&investigation.summary)];
    blocks.extend(render_methodology(investigation));
    blocks
}

/// Renders the queries and the agents' messages.
pub(crate) fn render_methodology(investigation: &Investigation) -> Vec<Block> {
    let queries = investigation
        .findings
        .analysis
        .queries
        .iter()
        .flat_map(|(name, query)| [Block::new_heading(name, ""), Block::Verbatim(query.clone())]);
    let messages = investigation.timeline.iter().map(|message| {
        [
            message.source.clone(),
            message.target.clone(),
            message.detail.clone(),
        ]
    });
    queries
        .chain([Block::Table(
            Table::new(["From", "To", "Message"]).with_rows(messages),
        )])
        .collect()
}

fn render_findings(
    Investigation {
        id,
        subject,
        findings,
        ..
    }: &Investigation,
) -> Vec<Block> {
    let mut blocks = vec![Block::new_heading(
        format!("Investigation {id}"),
        format_subtitle(subject, findings),
    )];
    blocks.extend(render_summary(subject, findings));
    blocks.extend(render_causes(findings));
    if let (Some(graph), Some([from, .., to])) = (
        &subject.profile.graph,
        findings
            .root_causes
            .first()
            .map(|first| &first.causal_path[..]),
    ) {
        let arguments = ["explore", from, "--to", to, "--model", graph].map(str::to_owned);
        blocks.push(Block::new_dim_text(format!(
            "In the chat, /{} opens the causal path.",
            format_command_line(&arguments)
        )));
    }
    blocks.extend(findings.impact.iter().flat_map(render_impact));
    if let Some(table) = render_recommendations(findings) {
        blocks.extend([
            table,
            Block::new_dim_text("`actions propose N` submits one for review."),
        ]);
    }
    blocks.extend(
        findings
            .analysis
            .data_quality
            .iter()
            .map(Block::new_dim_text),
    );
    blocks.push(Block::new_dim_text(format!(
        "`investigations show {id} --queries` opens each query."
    )));
    blocks
}

/// Builds a standalone report of the findings, without chat commands.
pub fn build_document(
    id: &str,
    subject: &InvestigationSubject,
    findings: &InvestigationFindings,
) -> Document {
    let title = format!("What happened to {}", subject.metric);
    Document::new(
        title,
        format!(
            "{} · investigation {id}",
            format_subtitle(subject, findings)
        ),
    )
    .with_kind("Investigation")
    .with_section("Summary", render_summary(subject, findings))
    .with_section("Causes", render_causes(findings))
    .with_section("Impact", findings.impact.iter().flat_map(render_impact))
    .with_section("Recommendations", render_recommendations(findings))
    .with_section(
        "Data quality",
        findings.analysis.data_quality.iter().map(Block::new_text),
    )
}

/// Builds the review pages of an action. `effect` describes exactly what the action will do.
pub fn build_action_pages(
    investigation: &str,
    recommendation: &Recommendation,
    effect: String,
    findings: &InvestigationFindings,
) -> Vec<ReviewPage> {
    let cause = findings
        .root_causes
        .iter()
        .find(|cause| cause.id == recommendation.cause_id);
    let properties = [
        (
            "Addresses",
            cause.map(RootCause::format_name).unwrap_or_default(),
        ),
        ("Confidence", format_percent(recommendation.confidence)),
        ("Difficulty", recommendation.difficulty.clone()),
        ("Time to effect", recommendation.time_to_effect.clone()),
        ("Risk", recommendation.risk.clone()),
    ];
    let action = vec![
        Block::new_heading(
            &recommendation.title,
            format!("From investigation {investigation}"),
        ),
        Block::new_text(effect),
        Block::Table(
            Table::new(["", ""])
                .with_rows(properties.map(|(label, value)| [label.to_owned(), value])),
        ),
    ];
    vec![
        ReviewPage::new("Action", action),
        ReviewPage::new(
            "Evidence",
            cause
                .into_iter()
                .flat_map(render_evidence)
                .chain(findings.impact.iter().flat_map(render_impact))
                .collect(),
        ),
    ]
}
