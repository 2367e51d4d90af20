//! Applies a sentence's options, moves, periods and modes to the arguments of a run.

use adam_core::time::Period;
use adam_model::{scenario::EventMode, world::World};

use super::{
    Intent, ParseContext,
    lexicon::Cue,
    moves::{ModeToken, MoveCandidate, MoveIndices, MovePairing, PeriodRole, PeriodToken},
    options::ParsedRunOptions,
    questions::to_graph_name,
    run_request::{build_run_question, is_same_variable},
    sizing::{DIRECTION_CUES, VariableMention},
    tokens::Sentence,
};
use crate::{
    commands::run::RunArgs,
    options::{CountOrAll, InputFile, ShockSpec},
    what_if,
};

const CONFLICTING_MODES_MESSAGE: &str = "I cannot tell whether to observe it or impose it.";

/// Builds a `RunArgs` from a sentence.
pub struct RunBuilder<'a> {
    pub sentence: Sentence<'a>,
    pub world: &'a World,
    pub run: RunArgs,
    /// Whether it builds on the last run.
    pub is_follow_up: bool,
    /// Why the run must be confirmed before it starts.
    pub ambiguity: Option<String>,
}

impl RunBuilder<'_> {
    /// Applies `options` to the run. Returns whether any was given.
    pub fn apply_options(&mut self, options: &mut ParsedRunOptions) -> bool {
        let before = self.run.clone();
        let run = &mut self.run;
        run.paths = options.paths.or(run.paths);
        run.seed = options.seed.or(run.seed);
        run.keep_paths = options
            .keeps_paths
            .then_some(CountOrAll::ALL)
            .or(run.keep_paths);
        run.focus = options.focus.take().or(run.focus.take());
        run.scenario_options.world = options
            .world
            .take()
            .map(InputFile)
            .or(run.scenario_options.world.take());
        if let Some(portfolio) = options.portfolio.clone() {
            run.portfolio = Some(InputFile(portfolio));
            run.pricing = Default::default();
        }
        let has_options = *run != before
            || options.paths.or(options.seed).is_some()
            || options.portfolio.is_some();
        let new_scenarios = options
            .scenarios
            .drain(..)
            .map(InputFile)
            .filter(|name| !before.scenario_options.scenarios.contains(name));
        run.scenario_options.scenarios.extend(new_scenarios);
        has_options
    }

    /// Applies the sentence's moves, periods and modes to the run. The error is a question for the
    /// user, or `None` if the sentence is not a run request.
    pub fn apply_moves(
        &mut self,
        pairing: MovePairing,
        has_options: bool,
        has_scenario: bool,
        context: &dyn ParseContext,
    ) -> Result<(), Option<Intent>> {
        let MovePairing {
            mut pairs,
            mut variables,
            quantities,
        } = pairing;
        let sentence = self.sentence.clone();
        let is_revision = pairs.is_empty() && !has_scenario;
        let periods = sentence.collect_periods();
        let modes: Vec<_> = sentence.collect_modes().collect();
        let mut is_changed = has_options || sentence.has_cue(Cue::OtherPortfolio);
        if self.is_follow_up {
            is_changed |=
                self.revise_moves(&mut variables, if is_revision { &quantities } else { &[] })?;
        }
        if let Some(&unpaired_index) = quantities
            .first()
            .filter(|_| !is_revision || !self.is_follow_up)
        {
            return Err(Some(Intent::Unrecognized(Some(format!(
                "I cannot tell what moves by {}; \"list variables\" shows what can.",
                sentence.tokens[unpaired_index].raw
            )))));
        }
        let is_requested = sentence.has_any_cue(&[Cue::Run, Cue::Invert])
            || has_options
            || sentence.count_unknown_words() <= usize::from(!has_scenario);
        if pairs.is_empty()
            && (!is_requested
                || is_revision
                    && variables.is_empty()
                    && !is_changed
                    && periods.is_empty()
                    && modes.is_empty()
                    && !sentence.has_any_cue(&[Cue::Again, Cue::OppositeMode]))
        {
            return if is_changed && sentence.has_cue(Cue::Same) && variables.is_empty() {
                Ok(())
            } else {
                Err(None)
            };
        }
        self.apply_periods(&mut pairs, &periods);
        self.set_modes(&mut pairs, &modes);
        for pair in &pairs {
            let mut shock = pair.preferred.clone();
            if self.is_follow_up && sentence.has_increment(std::slice::from_ref(pair)) {
                shock.size = self.compound_with_earlier(&shock);
            }
            self.upsert_move(shock);
        }
        if let Some(pair) = pairs.iter().find(|pair| pair.sizes.len() != 1) {
            let question = format!(
                "I am not sure what {} means for {}.",
                sentence.tokens[pair.token_indices.quantity].text,
                sentence.tokens[pair.token_indices.variable].text
            );
            return Err(Some(self.offer_moves(
                question,
                pair.sizes.iter().map(|&size| ShockSpec {
                    size,
                    ..pair.preferred.clone()
                }),
            )));
        }
        if !is_revision {
            self.extract_focus(&mut variables);
        }
        if let Some(&token_index) = variables.first() {
            return Err(self.ask_for_size(token_index, has_options));
        }
        if self.run.scenario_options.scenarios.is_empty()
            && self.run.scenario_options.what_if.shock.is_empty()
        {
            return Err(context.get_last_run().is_none().then(|| {
                Intent::Unrecognized(Some("There is no run yet to build on.".to_owned()))
            }));
        }
        let pair_indices: Vec<MoveIndices> = pairs.iter().map(|pair| pair.token_indices).collect();
        self.ambiguity = self
            .ambiguity
            .take()
            .or_else(|| sentence.find_ambiguity(&pair_indices, self.is_follow_up));
        Ok(())
    }

    fn apply_periods(&mut self, pairs: &mut [MoveCandidate], periods: &[PeriodToken]) {
        for &PeriodToken {
            index: token_index,
            role,
            period,
        } in periods
        {
            let span = Some(period).filter(|&period| {
                role == Some(PeriodRole::Hold) || period.get_years() > Period::WEEKDAY.get_years()
            });
            let set_period = |shock: &mut ShockSpec| {
                if role == Some(PeriodRole::Hold) {
                    shock.hold = span
                } else {
                    shock.ramp = span
                }
            };
            let has_no_move =
                pairs.is_empty() && self.run.scenario_options.what_if.shock.is_empty();
            match role {
                Some(_) if has_no_move => {
                    self.run.scenario_options.what_if.horizon = Some(period.to_string())
                }
                Some(PeriodRole::Horizon) => {
                    self.run.scenario_options.what_if.horizon = Some(period.to_string())
                }
                None => {
                    self.ambiguity = Some(format!(
                        "I cannot tell what the period of {} applies to.",
                        period.format_long()
                    ))
                }
                Some(_) if pairs.is_empty() => self
                    .run
                    .scenario_options
                    .what_if
                    .shock
                    .iter_mut()
                    .for_each(set_period),
                Some(_) => self
                    .sentence
                    .find_affected_moves(token_index, pairs)
                    .into_iter()
                    .for_each(|index| set_period(&mut pairs[index].preferred)),
            }
        }
    }

    fn set_modes(&mut self, pairs: &mut [MoveCandidate], modes: &[ModeToken]) {
        for &ModeToken {
            index: token_index,
            mode,
        } in modes
        {
            for index in self.sentence.find_affected_moves(token_index, pairs) {
                if pairs[index]
                    .preferred
                    .mode
                    .replace(mode)
                    .is_some_and(|other| other != mode)
                {
                    self.ambiguity = Some(CONFLICTING_MODES_MESSAGE.to_owned());
                }
            }
        }
        if pairs.is_empty() {
            if modes
                .windows(2)
                .any(|window| window[0].mode != window[1].mode)
            {
                self.ambiguity = Some(CONFLICTING_MODES_MESSAGE.to_owned());
            }
            self.revise_modes(modes.last().map(|token| token.mode));
        }
    }

    /// In "what happens to gold if …", makes gold the run's focus instead of a shocked variable.
    fn extract_focus(&mut self, variables: &mut Vec<usize>) {
        let sentence = &self.sentence;
        if let [token_index] = variables[..]
            && !sentence.tokens[sentence.get_clause_range(token_index)]
                .iter()
                .any(|word| word.has_any_cue(&DIRECTION_CUES))
            && sentence
                .find_previous_token(token_index)
                .is_some_and(|word| {
                    word.has_cue(Cue::Drives)
                        || word.matches_phrase(&["to", "would", "will", "does", "do"])
                })
        {
            self.run.focus = sentence.tokens[variables.remove(0)]
                .as_variable()
                .map(|name| to_graph_name(name).to_owned());
        }
    }

    /// Sets the last run's moves to the `requested` mode, or switches each to its opposite mode.
    fn revise_modes(&mut self, requested: Option<EventMode>) {
        for shock in &mut self.run.scenario_options.what_if.shock {
            let current_mode =
                shock
                    .mode
                    .or(VariableMention::from_name(&shock.variable, self.world)
                        .map(|subject| what_if::get_default_mode(subject.variable)));
            let other = if current_mode == Some(EventMode::Observe) {
                EventMode::Intervene
            } else {
                EventMode::Observe
            };
            shock.mode = requested
                .or(self.sentence.has_cue(Cue::OppositeMode).then_some(other))
                .or(shock.mode);
        }
    }

    /// Adds `shock`. In a follow-up, it replaces the move of the same variable and inherits that
    /// move's timing.
    pub fn upsert_move(&mut self, shock: ShockSpec) {
        let shocks = &mut self.run.scenario_options.what_if.shock;
        match shocks
            .iter_mut()
            .find(|old| is_same_variable(&old.variable, &shock.variable, self.world))
        {
            Some(old) if self.is_follow_up => {
                *old = ShockSpec {
                    ramp: shock.ramp.or(old.ramp),
                    hold: shock.hold.or(old.hold),
                    mode: shock.mode.or(old.mode),
                    ..shock
                }
            }
            Some(_) => {
                self.ambiguity = Some(format!(
                    "{} has two moves, but a run allows one per variable.",
                    shock.variable
                ))
            }
            None => shocks.push(shock),
        }
    }

    pub fn offer_moves(
        &mut self,
        question: String,
        moves: impl Iterator<Item = ShockSpec>,
    ) -> Intent {
        self.is_follow_up = true;
        let base = self.run.clone();
        let build_run = |shock| {
            self.upsert_move(shock);
            std::mem::replace(&mut self.run, base.clone())
        };
        build_run_question(question, moves.map(build_run).collect::<Vec<_>>())
    }

    fn ask_for_size(&mut self, token_index: usize, has_options: bool) -> Option<Intent> {
        let sentence = self.sentence.clone();
        let subject = VariableMention::from_token(&sentence.tokens[token_index], self.world)?;
        let direction = sentence.tokens[sentence.get_clause_range(token_index)]
            .iter()
            .find(|word| word.has_any_cue(&DIRECTION_CUES))
            .map(|word| subject.get_direction(word));
        (direction.is_some() || sentence.has_cue(Cue::Run) || sentence.has_quantity())
            .then_some(())?;
        if self.is_follow_up && !sentence.has_cue(Cue::Also) && !sentence.has_quantity() {
            self.run.scenario_options.scenarios.clear();
            self.run.scenario_options.what_if = Default::default();
            if !has_options {
                self.run = RunArgs::default();
            }
        }
        let question = format!(
            "By how much should {} move? Give a size, or choose.",
            sentence.tokens[token_index].text
        );
        Some(
            self.offer_moves(
                question,
                subject
                    .suggest_sizes(direction)
                    .into_iter()
                    .map(|size| ShockSpec::new(subject.name, size)),
            ),
        )
    }

    pub fn into_intent(self, context: &dyn ParseContext) -> Intent {
        let build_run = |portfolio: String| RunArgs {
            portfolio: Some(InputFile(portfolio)),
            pricing: Default::default(),
            ..self.run.clone()
        };
        let is_other =
            self.sentence.has_cue(Cue::OtherPortfolio) && self.sentence.collect_files().is_empty();
        let runs: Vec<RunArgs> = if is_other {
            context
                .list_other_portfolios()
                .into_iter()
                .map(build_run)
                .collect()
        } else {
            vec![self.run.clone()]
        };
        match (&runs[..], self.ambiguity) {
            ([], _) => build_run_question(
                "No other portfolio has been used. Name its file, as in \"same on book.csv\".",
                [],
            ),
            ([only], None) => Intent::Command(only.to_words()),
            (_, ambiguity) => build_run_question(
                ambiguity.map_or("Which portfolio?".to_owned(), |ambiguity| {
                    ambiguity + " Is this what you mean?"
                }),
                runs,
            ),
        }
    }
}
