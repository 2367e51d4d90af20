//! The parts of a request to simulate that are neither moves nor their timing.

use super::{
    Intent, ParseContext,
    lexer::get_extension,
    lexicon::Cue,
    quantity::QuantityUnit,
    run_request::build_run_question,
    sizing::DIRECTION_CUES,
    tokens::{Sentence, Token, TokenKind},
};

/// The greatest distance in tokens from a cue to its count, as in "seed fixed at 7"; a heuristic.
const MAX_COUNT_DISTANCE: usize = 3;

/// The run options in a sentence, other than its moves.
#[derive(Default)]
pub struct ParsedRunOptions {
    pub paths: Option<u64>,
    pub seed: Option<u64>,
    pub portfolio: Option<String>,
    pub world: Option<String>,
    pub scenarios: Vec<String>,
    pub keeps_paths: bool,
    pub focus: Option<String>,
}

impl Sentence<'_> {
    /// Removes and returns the integer that accompanies `cue`, as in "50,000 paths" and "fix the
    /// seed at 7".
    fn take_count(&mut self, cue: Cue) -> Option<u64> {
        let get_count = |index: usize| {
            self.tokens.get(index)?.as_quantity().filter(|count| {
                count.unit == QuantityUnit::Unitless
                    && count.value.fract() == 0.0
                    && !count.is_signed
            })
        };
        let find_adjacent_count = |cue_index: usize| {
            let mut candidate_indices = if cue == Cue::Seed {
                vec![cue_index + 1]
            } else {
                vec![cue_index.wrapping_sub(1)]
            };
            candidate_indices.extend((cue_index + 1..cue_index + 1 + MAX_COUNT_DISTANCE).filter(
                |&index| {
                    self.tokens
                        .get(cue_index + 1..index)
                        .is_some_and(|between| {
                            between.iter().all(|token| {
                                matches!(token.kind, TokenKind::Word(_))
                                    && !token.has_cue(Cue::Seed)
                            })
                        })
                },
            ));
            candidate_indices
                .into_iter()
                .find(|&index| get_count(index).is_some())
        };
        let index = (0..self.tokens.len())
            .filter(|&cue_index| self.tokens[cue_index].has_cue(cue))
            .find_map(find_adjacent_count)?;
        let value = get_count(index)?.value as u64;
        // In "raise it to 50,000 paths", "raise" is not the direction of a market move.
        let clause = self.get_clause_range(index);
        if self.tokens[clause.clone()]
            .iter()
            .all(|token| token.as_variable().is_none())
        {
            self.tokens[clause]
                .iter_mut()
                .filter(|token| token.has_any_cue(&DIRECTION_CUES))
                .for_each(|token| token.kind = TokenKind::Word(Cue::Same.into()));
        }
        self.tokens.remove(index);
        Some(value)
    }

    pub fn take_options(&mut self, context: &dyn ParseContext) -> Result<ParsedRunOptions, Intent> {
        let mut options = ParsedRunOptions {
            seed: self.take_count(Cue::Seed),
            paths: self.take_count(Cue::Paths),
            keeps_paths: self.has_cue(Cue::KeepPaths),
            scenarios: self.collect_scenarios(),
            ..ParsedRunOptions::default()
        };
        let mut portfolios = Vec::new();
        for file in self.collect_files() {
            match get_extension(file).as_str() {
                "ttl" => options.world = Some(file.to_owned()),
                "yaml" | "yml" => options.scenarios.push(file.to_owned()),
                _ if context.is_scenario(file) => options.scenarios.push(file.to_owned()),
                _ => portfolios.push(file.to_owned()),
            }
        }
        for index in 1..self.tokens.len() {
            let is_candidate = self.tokens[index].is_unknown()
                && self.tokens[..index]
                    .iter()
                    .rev()
                    .take(2)
                    .any(|word| word.matches_phrase(&["on", "for", "against", "through"]));
            if let Some(file) = is_candidate
                .then(
                    || match self.tokens[index - 1].matches_phrase(&["my", "our"]) {
                        // A possessive marks the next word as a name, as capitalization does.
                        true => context.find_portfolio_file(&self.tokens[index].raw.to_uppercase()),
                        false => context.find_portfolio_file(self.tokens[index].raw),
                    },
                )
                .flatten()
            {
                portfolios.push(file);
                self.tokens[index].kind = TokenKind::Word(Cue::Portfolio.into());
            }
        }
        portfolios.extend(
            self.has_cue(Cue::SamplePortfolio)
                .then(|| "sample".to_owned()),
        );
        portfolios.dedup();
        if portfolios.len() > 1 {
            return Err(build_run_question(
                "A run has one portfolio. Which should it use?",
                [],
            ));
        }
        options.portfolio = portfolios.pop();
        // A trailing focus clause, as in "… and analyse gold".
        let is_focus_verb = |word: &Token| {
            ["analy", "focus", "zoom", "dwell"]
                .iter()
                .any(|start| word.text.starts_with(start))
        };
        if let Some(index) = self.tokens.iter().position(is_focus_verb).filter(|&index| {
            index > 0
                && !self.tokens[index..].iter().any(|token| {
                    token.as_quantity().is_some() || matches!(token.kind, TokenKind::Scenario(_))
                })
        }) {
            options.focus = Self {
                tokens: self.tokens.split_off(index),
            }
            .find_focus();
        }
        Ok(options)
    }
}
