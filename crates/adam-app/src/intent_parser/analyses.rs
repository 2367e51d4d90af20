//! Sentences that request a reverse stress test, a hedge, a sensitivity sweep, or a risk model
//! command.

use super::{
    Intent, ParseContext,
    lexicon::Cue::*,
    quantity::{Quantity, QuantityUnit},
    sizing::{DIRECTION_CUES, VariableMention},
    tokens::{QuantityToken, Sentence, TokenKind, VariableToken},
};
use crate::{
    commands::run::RunArgs,
    options::{MIN_BARE_AMOUNT, ShockSize},
};

/// An option of `hedge`, and the word stems that assign a nearby number to it.
struct HedgeLimit {
    option: &'static str,
    stems: &'static [&'static str],
}

const HEDGE_LIMITS: [HedgeLimit; 6] = [
    HedgeLimit {
        option: "max-turnover",
        stems: &["turnover", "turn", "trad"],
    },
    HedgeLimit {
        option: "max-cost",
        stems: &["cost", "spend", "budget", "pay"],
    },
    HedgeLimit {
        option: "max-position",
        stems: &["position"],
    },
    HedgeLimit {
        option: "max-short",
        stems: &["short"],
    },
    HedgeLimit {
        option: "min-return",
        stems: &["return"],
    },
    HedgeLimit {
        option: "level",
        stems: &["confidence", "level"],
    },
];

fn build_command_intent<const N: usize>(
    verb: [&str; N],
    arguments: impl IntoIterator<Item = String>,
) -> Intent {
    Intent::Command(
        verb.map(str::to_owned)
            .into_iter()
            .chain(arguments)
            .collect(),
    )
}

fn build_unrecognized_intent(reason: &str) -> Intent {
    Intent::Unrecognized(Some(reason.to_owned()))
}

fn format_option(name: &str, value: impl ToString) -> [String; 2] {
    [format!("--{name}"), value.to_string()]
}

/// Formats `quantity` as a percentage of the portfolio or as a monetary amount.
fn format_amount(quantity: Quantity) -> Option<String> {
    match quantity.unit {
        QuantityUnit::Percent => Some(format!("{}%", quantity.value.abs())),
        QuantityUnit::BasisPoints => Some(format!("{}bp", quantity.value.abs())),
        QuantityUnit::Money | QuantityUnit::Unitless if quantity.value.abs() >= MIN_BARE_AMOUNT => {
            Some(quantity.value.abs().to_string())
        }
        _ => None,
    }
}

pub fn parse_analysis_request(sentence: &Sentence, context: &dyn ParseContext) -> Option<Intent> {
    let mentions_loss = sentence
        .tokens
        .iter()
        .flat_map(|token| token.text.split(' '))
        .any(|word| ["lose", "losing", "loss", "drawdown"].contains(&word));
    let is_reverse_stress = sentence.has_cue(Reverse)
        || mentions_loss && sentence.has_cue(Means) && sentence.has_quantity();
    match () {
        () if sentence.has_cue(RedTeam) => Some(sentence.parse_red_team()),
        () if sentence.has_cue(Retrain) => {
            Some(sentence.parse_stored_run_command(["model", "tag"]))
        }
        () if sentence.has_cue(RiskModel) => Some(sentence.parse_risk_model()),
        () if sentence.has_cue(Sweep) => Some(sentence.parse_sweep(context)),
        () if is_reverse_stress
            && sentence.collect_variables().is_empty()
            && sentence.collect_scenarios().is_empty() =>
        {
            Some(sentence.parse_reverse_stress())
        }
        // "Hedge funds sell" and "my hedges" are not requests to hedge.
        () if sentence.has_cue(Hedge)
            && !sentence.tokens[0].has_cue(Compare)
            && !sentence.has_phrase(&["if", "what if", "fund", "funds", "hedges", "hedged"]) =>
        {
            Some(sentence.parse_hedge())
        }
        () => None,
    }
}

impl Sentence<'_> {
    fn collect_quantities(&self) -> Vec<QuantityToken> {
        self.tokens
            .iter()
            .enumerate()
            .filter_map(|(index, token)| {
                Some(QuantityToken {
                    index,
                    quantity: token.as_quantity()?,
                })
            })
            .collect()
    }

    fn collect_versions(&self) -> Vec<String> {
        let is_version = |word: &String| {
            word.strip_prefix('v')
                .is_some_and(|number| number.parse::<u64>().is_ok())
        };
        self.tokens
            .iter()
            .map(|token| token.raw.to_lowercase())
            .filter(is_version)
            .collect()
    }

    fn parse_stored_run_command<const N: usize>(&self, verb: [&str; N]) -> Intent {
        if self.has_quantity()
            || !self.collect_variables().is_empty()
            || !self.collect_files().is_empty()
        {
            build_unrecognized_intent(
                "That command takes only stored runs, so run the scenario first.",
            )
        } else {
            build_command_intent(verb, self.collect_run_names())
        }
    }

    fn parse_reverse_stress(&self) -> Intent {
        let periods: Vec<_> = self
            .collect_periods()
            .into_iter()
            .map(|token| token.period)
            .collect();
        let files = self.collect_files();
        let amounts: Vec<_> = self
            .collect_quantities()
            .into_iter()
            .map(|token| format_amount(token.quantity))
            .collect();
        let build_options = || {
            periods
                .iter()
                .flat_map(|period| format_option("horizon", period))
                .chain(
                    files
                        .iter()
                        .flat_map(|file| format_option("portfolio", file)),
                )
        };
        match &amounts[..] {
            _ if periods.len() > 1 || files.len() > 1 => build_unrecognized_intent(
                "A reverse stress test has one horizon and one portfolio.",
            ),
            [] => Intent::Question {
                question: "How large a loss?".to_owned(),
                choices: ["10%", "20%", "30%"]
                    .map(|loss| {
                        ["reverse".to_owned()]
                            .into_iter()
                            .chain(format_option("loss", loss))
                            .chain(build_options())
                            .collect()
                    })
                    .to_vec(),
            },
            [Some(loss)] => build_command_intent(["reverse", "--loss", loss], build_options()),
            _ => build_unrecognized_intent(
                "I cannot tell which loss you mean. Give one, as 20% or $2 million.",
            ),
        }
    }

    fn parse_hedge(&self) -> Intent {
        if self.has_cue(Report) {
            return build_unrecognized_intent(
                "`hedge --keep` stores the hedged portfolio as a run. `report comparison` then compares it with the original.",
            );
        }
        let is_option = |word: &str| {
            ["puts", "calls", "option", "options", "collar"].contains(&word.to_lowercase().as_str())
        };
        if self.collect_files().is_empty() && self.tokens.iter().any(|word| is_option(word.raw)) {
            return build_unrecognized_intent(
                "Adam does not look up option prices. List the available options in a holdings file, and say \"hedge with puts.csv\".",
            );
        }
        let mut words = self.collect_run_names();
        for QuantityToken { index, quantity } in self.collect_quantities() {
            let find_distance = |HedgeLimit { option, stems }| {
                Some((
                    self.get_clause_range(index)
                        .filter(|&word_index| {
                            stems.iter().any(|stem| {
                                self.tokens[word_index].text.starts_with(stem)
                                    && self.tokens[word_index].text != "shortfall"
                            })
                        })
                        .map(|word_index| word_index.abs_diff(index))
                        .min()?,
                    option,
                ))
            };
            let (Some((_, name)), Some(amount)) = (
                HEDGE_LIMITS.into_iter().filter_map(find_distance).min(),
                format_amount(quantity),
            ) else {
                return build_unrecognized_intent(
                    "I cannot tell which limit that number is for: turnover, cost, position, shorts or \
                     return. There is no loss target: a hedge minimizes the loss within those limits, and its frontier shows the cost of each level.",
                );
            };
            words.extend(format_option(
                name,
                if name == "min-return" && quantity.value < 0.0 {
                    format!("-{amount}")
                } else {
                    amount
                },
            ));
        }
        // "Hedge my equities" names what is at risk, and "hedge with gold" an instrument.
        let instrument_start = self
            .tokens
            .iter()
            .position(|word| {
                word.matches_phrase(&["using", "use", "via"]) || word.text.ends_with("with")
            })
            .unwrap_or(self.tokens.len());
        if self
            .collect_variables()
            .iter()
            .any(|variable| variable.index < instrument_start)
            || !self.collect_periods().is_empty()
        {
            return build_unrecognized_intent(
                "I hedge the whole portfolio against a stored run. Run the scenario, and then say \"hedge it\" or \"hedge it with gold\".",
            );
        }
        words.extend(
            self.collect_variables()
                .into_iter()
                .flat_map(|variable| format_option("with", variable.name)),
        );
        words.extend(
            self.collect_files()
                .into_iter()
                .flat_map(|file| format_option("hedges", file)),
        );
        build_command_intent(["hedge"], words)
    }

    fn parse_sweep(&self, context: &dyn ParseContext) -> Intent {
        let scenario_names = self.collect_scenarios();
        let quantities = self.collect_quantities();
        let variables = self.collect_variables();
        let last = context
            .get_last_run()
            .filter(|_| scenario_names.is_empty())
            .unwrap_or_default();
        // Reuses the last run's scenario, portfolio and seed, without the options that only `run`
        // accepts.
        let mut words = RunArgs {
            paths: None,
            compute: Default::default(),
            limit: Vec::new(),
            keep_paths: None,
            focus: None,
            ..last
        }
        .to_words()
        .split_off(1);
        words.extend(scenario_names);
        if !self.collect_periods().is_empty()
            || !self.collect_files().is_empty()
            || quantities.len() != 2 * variables.len()
            || variables.len() > 2
        {
            return build_unrecognized_intent(
                "Give each variable a range, as in \"sweep oil from 80 to 150\".",
            );
        }
        for (&VariableToken { index, name }, [start, end]) in
            variables.iter().zip(quantities.as_chunks::<2>().0)
        {
            let subject = VariableMention::from_token(&self.tokens[index], context.get_world());
            let unit = if end.quantity.unit == QuantityUnit::Unitless {
                start.quantity.unit
            } else {
                end.quantity.unit
            };
            let direction = self.tokens[self.get_clause_range(start.index)]
                .iter()
                .find(|word| word.has_any_cue(&DIRECTION_CUES))
                .zip(subject)
                .map(|(word, subject)| subject.get_direction(word));
            let format_bound = |&QuantityToken { quantity, .. }: &QuantityToken| {
                let signed = if quantity.is_signed || quantity.value == 0.0 {
                    Some(quantity.value)
                } else {
                    direction.map(|direction| direction * quantity.value)
                };
                Some(match unit {
                    QuantityUnit::Percent => ShockSize::Percent(signed?).to_string(),
                    QuantityUnit::BasisPoints => {
                        ShockSize::BasisPoints(signed.unwrap_or(quantity.value)).to_string()
                    }
                    QuantityUnit::Unitless | QuantityUnit::Money
                        if direction.is_none() && !quantity.is_signed =>
                    {
                        quantity.value.to_string()
                    }
                    _ => return None,
                })
            };
            let (Some(from), Some(to), false) = (
                format_bound(start),
                format_bound(end),
                matches!(
                    self.tokens[index].kind,
                    TokenKind::Variable {
                        is_inverse: true,
                        ..
                    }
                ),
            ) else {
                return build_unrecognized_intent(
                    "Give the range its signs, as in \"sweep equities from -10% to -40%\".",
                );
            };
            words.extend(format_option("vary", format!("{name}={from}..{to}")));
        }
        if words.is_empty() {
            build_unrecognized_intent("There is no run to vary yet. Name a scenario.")
        } else {
            build_command_intent(["sweep"], words)
        }
    }

    fn parse_red_team(&self) -> Intent {
        let scenarios: Vec<String> = self
            .collect_run_names()
            .into_iter()
            .chain(self.collect_files().into_iter().map(str::to_owned))
            .collect();
        let roles = ["candidate", "baseline"]
            .into_iter()
            .zip(self.collect_versions())
            .flat_map(|(role, version)| format_option(role, version));
        match () {
            () if self.has_quantity() || !self.collect_variables().is_empty() => {
                build_unrecognized_intent("Name a scenario or a stored run for the red team.")
            }
            () if scenarios.is_empty() => build_command_intent(["redteam", "list"], []),
            () => build_command_intent(["redteam"], scenarios.into_iter().chain(roles)),
        }
    }

    fn parse_risk_model(&self) -> Intent {
        let has_word_prefix = |stems: &[&str]| {
            self.tokens
                .iter()
                .any(|word| stems.iter().any(|stem| word.text.starts_with(stem)))
        };
        match () {
            () if self.has_quantity() || !self.collect_variables().is_empty() => {
                build_unrecognized_intent(
                    "The risk model takes a market history, not single moves. See `model predict --help`.",
                )
            }
            () if has_word_prefix(&["roll", "revert"]) => {
                build_command_intent(["model", "rollback"], self.collect_versions())
            }
            () if has_word_prefix(&[
                "predict",
                "say",
                "advi",
                "recommend",
                "think",
                "forecast",
                "expect",
            ]) =>
            {
                let history = self
                    .collect_files()
                    .into_iter()
                    .flat_map(|file| format_option("history", file));
                build_command_intent(
                    ["model", "predict"],
                    history
                        .chain(
                            self.collect_run_names()
                                .into_iter()
                                .flat_map(|run| format_option("run", run)),
                        )
                        .chain(
                            self.collect_versions()
                                .into_iter()
                                .flat_map(|version| format_option("use", version)),
                        ),
                )
            }
            () if has_word_prefix(&["list", "version", "regist"])
                && self.collect_versions().is_empty()
                || self.has_phrase(&["risk models", "model registry", "model versions"]) =>
            {
                build_command_intent(["model", "list"], [])
            }
            () => build_command_intent(["model", "show"], self.collect_versions()),
        }
    }
}
