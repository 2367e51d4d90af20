//! Risk assessment of a run: severity, tail, concentration and uncertainty.

use adam_simulation::results::RunResult;

use super::{
    FactValue, RunAnalysis, RunFact, SectionTopic, SentenceTemplates,
    extraction::build_fraction_fact, writer::AnalysisWriter,
};

// Heuristic thresholds. They select the wording and do not affect any computed figure.
/// Ratio of stressed VaR to baseline VaR above which the tail is described as fatter.
const FAT_TAIL_RATIO: f64 = 1.25;
/// Ratio of final loss to peak loss above which the loss is described as lasting.
const PERSISTENT_LOSS_RATIO: f64 = 0.5;
/// Fraction of the total loss above which one holding group is a concentration.
const CONCENTRATION_THRESHOLD: f64 = 0.5;
/// Minimum gain, as a fraction of the total loss, for an offsetting group to be reported.
const MIN_OFFSET_FRACTION: f64 = 0.02;
/// Minimum fraction of the portfolio priced on an assumption for that to be reported.
const MIN_ASSUMED_FRACTION: f64 = 0.005;

pub fn compose_risk_assessment(run: &RunResult, templates: &SentenceTemplates) -> RunAnalysis {
    let mut writer = AnalysisWriter::new(run, templates);
    writer.write_headline();
    if run.portfolio.has_risk() {
        writer.write_severity();
        writer.write_concentration();
        writer.write_uncertainty();
    }
    writer.into_analysis()
}

impl AnalysisWriter<'_> {
    fn write_severity(&mut self) {
        self.topic = SectionTopic::Severity;
        let extractor = self.extractor;
        let portfolio = &self.extractor.run.portfolio;
        let baseline_var = portfolio.baseline_peak.at99.var;
        let key = match portfolio.peak_loss {
            loss if loss > baseline_var => "beyond_usual",
            _ if portfolio.peak_var99 > FAT_TAIL_RATIO * baseline_var => "fatter_tail",
            _ => "within_usual",
        };
        let label = "baseline VaR (99%) on the peak date";
        let baseline_var =
            extractor.build_amount("portfolio.baselinePeak.at99.var", label, baseline_var);
        self.write_sentence(
            key,
            [("usual", baseline_var), ("date", extractor.get_peak_date())],
        );
        if portfolio.peak_date != self.extractor.run.end && portfolio.peak_loss > 0.0 {
            let key = if portfolio.mean_loss > PERSISTENT_LOSS_RATIO * portfolio.peak_loss {
                "lasting"
            } else {
                "passing"
            };
            self.write_sentence(key, [("loss", extractor.get_end_loss())]);
        }
    }

    fn write_concentration(&mut self) {
        self.topic = SectionTopic::Concentration;
        let groups = self.extractor.group_by_variable();
        let total_loss: f64 = groups
            .iter()
            .map(|group| group.sum_peak_loss().max(0.0))
            .sum();
        if let Some(group) = groups.first().filter(|_| total_loss > 0.0) {
            let fraction = group.sum_peak_loss() / total_loss;
            let fact = group.build_fact(
                "lossShare",
                "share of the holdings' losses",
                FactValue::Fraction { value: fraction },
            );
            self.write_sentence(
                if fraction > CONCENTRATION_THRESHOLD {
                    "concentrated"
                } else {
                    "spread_out"
                },
                [("holdings", group.build_names_fact()), ("share", fact)],
            );
        }
        match groups
            .last()
            .filter(|group| group.sum_peak_loss() < -MIN_OFFSET_FRACTION * total_loss)
        {
            Some(group) => self.write_sentence(
                "cushion",
                [
                    ("holdings", group.build_names_fact()),
                    ("loss", group.build_peak_loss_fact()),
                ],
            ),
            None => self.write_sentence("no_cushion", []),
        }
    }

    fn write_uncertainty(&mut self) {
        self.topic = SectionTopic::Uncertainty;
        let portfolio = &self.extractor.run.portfolio;
        let error = FactValue::Money {
            value: portfolio.peak.mean_error,
            fraction: None,
        };
        let label = "Monte Carlo error of the mean loss";
        let error = RunFact::new("portfolio.peak.meanError", label, error);
        self.write_sentence("sampling", [("error", error)]);
        if portfolio.assumed_fraction > MIN_ASSUMED_FRACTION {
            let label = "share that is priced on an assumption";
            let fraction =
                build_fraction_fact("portfolio.assumedShare", label, portfolio.assumed_fraction);
            self.write_sentence("assumed", [("share", fraction)]);
        }
        self.write_sentence("conditional", []);
    }
}
