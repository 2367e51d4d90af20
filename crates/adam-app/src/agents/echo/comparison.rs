//! Compares runs with the first run. Each run has a letter that prefixes the IDs of its facts.

use adam_simulation::{results::RunResult, risk::DifferenceEstimate};

use super::{
    FactValue, RunAnalysis, RunFact, SectionTopic, SentenceTemplates,
    extraction::{FactExtractor, build_name_fact},
    writer::AnalysisWriter,
};

pub fn enumerate_with_letters<T>(runs: &[T]) -> impl Iterator<Item = (char, &T)> {
    ('A'..='Z').zip(runs)
}

/// Composes the comparison. `runs` must not be empty.
pub fn compose_comparison(runs: &[RunResult], templates: &SentenceTemplates) -> RunAnalysis {
    let first = &runs[0].portfolio;
    let mut writer = AnalysisWriter::new(&runs[0], templates);
    writer.topic = SectionTopic::Headline;
    for (letter, run) in enumerate_with_letters(runs) {
        let extractor = FactExtractor { run };
        let portfolio = &run.portfolio;
        let prefix_with_run = |fact: RunFact| RunFact {
            id: format!("{letter}.{}", fact.id),
            label: format!("run {letter}: {}", fact.label),
            source: format!("run {letter}: {}", fact.source),
            ..fact
        };
        let build_run_name = || {
            (
                "run",
                prefix_with_run(build_name_fact("name", "name", &format!("run {letter}"))),
            )
        };
        writer.write_sentence(
            if run.has_peak_loss() {
                "compared"
            } else {
                "compared_gain"
            },
            [
                build_run_name(),
                ("scenario", prefix_with_run(extractor.get_scenario_name())),
                ("date", prefix_with_run(extractor.get_peak_date())),
                ("loss", prefix_with_run(extractor.get_peak_loss())),
                ("var", prefix_with_run(extractor.get_peak_var())),
            ],
        );
        let gap = DifferenceEstimate::from_independent(
            (first.peak.mean, first.peak.mean_error),
            (portfolio.peak.mean, portfolio.peak.mean_error),
        );
        let key = match gap {
            _ if letter == 'A' => continue,
            DifferenceEstimate {
                difference: 0.0, ..
            } => {
                writer.write_sentence("same", [build_run_name()]);
                continue;
            }
            DifferenceEstimate {
                exceeds_error: false,
                ..
            } => "no_difference",
            DifferenceEstimate {
                difference: 0.0.., ..
            } => "worse",
            _ => "better",
        };
        let build_gap_fact = |id, label, value: f64| {
            prefix_with_run(
                RunFact::new(
                    id,
                    label,
                    FactValue::Money {
                        value,
                        fraction: None,
                    },
                )
                .with_source("portfolio.peak, less that of run A"),
            )
        };
        writer.write_sentence(
            key,
            [
                build_run_name(),
                (
                    "gap",
                    build_gap_fact(
                        "gap",
                        "difference in mean loss from run A",
                        gap.difference.abs(),
                    ),
                ),
                (
                    "error",
                    build_gap_fact(
                        "gapError",
                        "Monte Carlo error of that difference",
                        gap.error,
                    ),
                ),
            ],
        );
    }
    writer.write_sentence("not_ordinary", []);
    writer.into_analysis()
}
