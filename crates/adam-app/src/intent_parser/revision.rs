//! Follow-ups that modify the last run's moves without stating a complete move.

use adam_model::world::World;

use super::{
    Intent,
    lexicon::Cue,
    moves::MoveCandidate,
    quantity::{Quantity, QuantityUnit},
    run_builder::RunBuilder,
    run_request::is_same_variable,
    sizing::{DIRECTION_CUES, SizePhrase, VariableMention},
    tokens::{Sentence, TokenKind},
};
use crate::{
    options::{ShockSize, ShockSpec},
    what_if::round_float_noise,
};

/// Unknown words allowed in a follow-up that has a cue such as "same"; a heuristic.
const MAX_UNKNOWN_WORDS: usize = 4;

/// Returns `size` with its change from `current_value` multiplied by `factor`.
fn scale_size(size: ShockSize, factor: f64, current_value: f64) -> ShockSize {
    match size {
        ShockSize::Percent(size) => ShockSize::Percent(round_float_noise(factor * size)),
        ShockSize::BasisPoints(size) => ShockSize::BasisPoints(round_float_noise(factor * size)),
        ShockSize::Points(size) => ShockSize::Points(round_float_noise(factor * size)),
        ShockSize::Times(times) => {
            ShockSize::Times(round_float_noise(1.0 + factor * (times - 1.0)))
        }
        ShockSize::Level(level) => ShockSize::Level(round_float_noise(
            current_value + factor * (level - current_value),
        )),
    }
}

/// Returns the negated `size` if the clause of the variable at `token_index` states the opposite
/// direction.
fn invert_size(
    sentence: &Sentence,
    token_index: usize,
    size: ShockSize,
    world: &World,
) -> Option<ShockSize> {
    let subject = VariableMention::from_token(&sentence.tokens[token_index], world)?;
    let word = sentence.tokens[sentence.get_clause_range(token_index)]
        .iter()
        .find(|word| word.has_any_cue(&DIRECTION_CUES))?;
    let (ShockSize::Percent(change) | ShockSize::BasisPoints(change) | ShockSize::Points(change)) =
        size
    else {
        return None;
    };
    let is_inverse = matches!(
        sentence.tokens[token_index].kind,
        TokenKind::Variable {
            is_inverse: true,
            ..
        }
    );
    ((subject.get_direction(word) * change < 0.0) != is_inverse).then(|| size.with_value(-change))
}

/// Returns the sizes that `phrase` could mean for the earlier move `old`, which supplies any
/// omitted unit or sign.
fn infer_revised_sizes(
    old: &ShockSpec,
    subject: VariableMention,
    mut phrase: SizePhrase,
) -> Vec<ShockSize> {
    let is_rate = subject.variable.is_rate();
    let (size, unit) = match old.size {
        ShockSize::Percent(size) => (size, QuantityUnit::Percent),
        ShockSize::BasisPoints(size) => (size, QuantityUnit::BasisPoints),
        ShockSize::Points(size) => (size, QuantityUnit::Points),
        ShockSize::Times(times) => (times - 1.0, QuantityUnit::Times),
        ShockSize::Level(level) => (level - subject.variable.initial, QuantityUnit::Unitless),
    };
    let Quantity {
        value, is_signed, ..
    } = phrase.quantity;
    if phrase.quantity.unit == QuantityUnit::Unitless
        && !(phrase.is_level && value > 100.0 && unit == QuantityUnit::Percent)
    {
        phrase.quantity.unit = unit;
    }
    // "Raise it to 30%" is a larger change, not a level.
    let is_same_kind = phrase.quantity.unit == unit && unit != QuantityUnit::Unitless;
    let has_direction = phrase.direction.is_some() && !phrase.is_level;
    phrase.is_level = match old.size {
        ShockSize::Level(_) => {
            phrase.is_level
                || !has_direction && (is_rate || phrase.quantity.unit != QuantityUnit::Percent)
        }
        _ => {
            phrase.is_level
                && !is_same_kind
                && (is_rate || phrase.quantity.unit != QuantityUnit::Percent)
        }
    };
    if !has_direction {
        phrase.direction = None;
        if !phrase.is_level
            && !is_signed
            && size != 0.0
            && phrase.quantity.unit != QuantityUnit::Times
        {
            phrase.quantity = Quantity {
                value: value.copysign(size),
                is_signed: true,
                ..phrase.quantity
            };
        }
    }
    subject.infer_sizes(phrase)
}

impl Sentence<'_> {
    /// Whether the size of any of `pairs` is stated as an increment, as in "a further 20%".
    pub fn has_increment(&self, pairs: &[MoveCandidate]) -> bool {
        pairs.iter().any(|pair| {
            let index = pair.token_indices.quantity;
            let neighbors = [index.checked_sub(1), Some(index + 1)];
            let mut tokens = neighbors
                .into_iter()
                .filter_map(|index| self.tokens.get(index?));
            tokens.any(|token| token.has_cue(Cue::Further))
        })
    }
}

impl RunBuilder<'_> {
    /// Returns the size of the last run's move of the same variable, compounded with `increment`.
    pub fn compound_with_earlier(&self, increment: &ShockSpec) -> ShockSize {
        let compute_compound = || {
            let mut moves = self.run.scenario_options.what_if.shock.iter();
            let earlier = moves
                .find(|old| is_same_variable(&old.variable, &increment.variable, self.world))?;
            let variable = VariableMention::from_name(&increment.variable, self.world)?.variable;
            let apply_size =
                |value, size: ShockSize| Some(size.to_shift(variable).ok()?.apply_to(value));
            let start = variable.initial;
            let end = apply_size(apply_size(start, earlier.size)?, increment.size)?;
            Some(match (earlier.size, increment.size) {
                (ShockSize::Level(_), _) | (_, ShockSize::Level(_)) => {
                    ShockSize::Level(round_float_noise(end))
                }
                _ if variable.is_rate() => {
                    ShockSize::BasisPoints(round_float_noise(100.0 * (end - start)))
                }
                (ShockSize::Points(_), _) => ShockSize::Points(round_float_noise(end - start)),
                _ => ShockSize::Percent(round_float_noise(100.0 * (end / start - 1.0))),
            })
        };
        compute_compound().unwrap_or(increment.size)
    }

    /// Applies the follow-up to the last run's moves, and removes from `variables` those that only
    /// refer to a move. Returns whether any move changed.
    pub fn revise_moves(
        &mut self,
        variables: &mut Vec<usize>,
        quantities: &[usize],
    ) -> Result<bool, Option<Intent>> {
        let sentence = self.sentence.clone();
        let world = self.world;
        let before = self.run.scenario_options.what_if.shock.clone();
        self.revise_mentioned_moves(variables);
        let shocks = &mut self.run.scenario_options.what_if.shock;
        let factor = match quantities {
            [] => sentence.has_cue(Cue::Invert).then_some(-1.0),
            &[token_index] if sentence.tokens[token_index].text.ends_with("half") => Some(0.5),
            &[token_index] => sentence.tokens[token_index]
                .as_quantity()
                .filter(|quantity| quantity.unit == QuantityUnit::Times)
                .map(|quantity| quantity.value),
            _ => {
                return Err(Some(Intent::Unrecognized(Some(
                    "I cannot tell which number goes with which move.".to_owned(),
                ))));
            }
        };
        let is_requested = sentence.has_cue(Cue::Same)
            && sentence.count_unknown_words() <= MAX_UNKNOWN_WORDS
            || sentence.count_unknown_words() == 0;
        let is_resize = factor.is_some() || !quantities.is_empty();
        let is_unambiguous = is_requested && variables.is_empty() || sentence.has_cue(Cue::Invert);
        if is_resize && !is_unambiguous {
            return Err(None);
        }
        if is_resize && shocks.is_empty() {
            return Err(Some(Intent::Unrecognized(Some(
                "The last run was a whole scenario, which has no single shock size to change."
                    .to_owned(),
            ))));
        }
        match (factor, quantities) {
            (Some(factor), _) => {
                for shock in shocks {
                    shock.size = scale_size(
                        shock.size,
                        factor,
                        VariableMention::from_name(&shock.variable, world)
                            .ok_or(None)?
                            .variable
                            .initial,
                    );
                }
            }
            (None, &[token_index]) => self.resize_move(token_index)?,
            (None, _) => {}
        }
        Ok(self.run.scenario_options.what_if.shock != before || !quantities.is_empty())
    }

    /// Removes, inverts or retargets the moves that `variables` refer to, and retains only the
    /// variables that still need a size.
    fn revise_mentioned_moves(&mut self, variables: &mut Vec<usize>) {
        let sentence = &self.sentence;
        let world = self.world;
        let shocks = &mut self.run.scenario_options.what_if.shock;
        variables.retain(|&token_index| {
            let name = sentence.tokens[token_index]
                .as_variable()
                .unwrap_or_default();
            let shock_index = shocks
                .iter()
                .position(|old| is_same_variable(&old.variable, name, world));
            let is_rate = |name: &str| {
                VariableMention::from_name(name, world).map(|subject| subject.variable.is_rate())
            };
            match (shock_index, &mut shocks[..]) {
                (Some(index), _)
                    if sentence
                        .find_previous_token(token_index)
                        .is_some_and(|word| word.has_cue(Cue::Remove)) =>
                {
                    _ = shocks.remove(index)
                }
                // "The same, but rates fall".
                (Some(index), old)
                    if sentence.has_cue(Cue::Same)
                        && !sentence.has_quantity()
                        && let Some(size) =
                            invert_size(sentence, token_index, old[index].size, world) =>
                {
                    old[index].size = size;
                }
                (Some(_), _) => {
                    return !sentence.has_any_cue(&[
                        Cue::Same,
                        Cue::Also,
                        Cue::Observe,
                        Cue::Impose,
                        Cue::Save,
                        Cue::Hold,
                        Cue::Over,
                    ]);
                }
                (None, [only])
                    if sentence.has_cue(Cue::Instead)
                        && is_rate(name) == is_rate(&only.variable)
                        && matches!(
                            only.size,
                            ShockSize::Percent(_) | ShockSize::BasisPoints(_) | ShockSize::Times(_)
                        ) =>
                {
                    only.variable = name.to_owned()
                }
                (None, _) => return true,
            }
            false
        });
    }

    /// Applies the quantity at `token_index`, as in "make that 30%", to the only move that it fits.
    /// Asks if there are several.
    fn resize_move(&mut self, token_index: usize) -> Result<(), Option<Intent>> {
        let sentence = self.sentence.clone();
        let shocks = self.run.scenario_options.what_if.shock.clone();
        let phrase = sentence
            .parse_size_phrase(token_index, sentence.get_clause_range(token_index))
            .ok_or(None)?;
        // "Bitcoin falls 30%" has an unknown subject, so it does not revise an existing move.
        if sentence.tokens[sentence.get_clause_range(token_index)]
            .iter()
            .any(|word| {
                word.is_unknown()
                    && (phrase.direction.is_some() || phrase.quantity.is_signed || phrase.is_level)
                    && !sentence.tokens[sentence.get_clause_range(token_index)]
                        .iter()
                        .any(|word| word.matches_phrase(&["it", "that", "make it", "make that"]))
            })
        {
            return Err(Some(Intent::Unrecognized(Some(format!(
                "I cannot tell what moves by {}.",
                sentence.tokens[token_index].raw
            )))));
        }
        let has_same_unit = |old: &&ShockSpec| {
            matches!(
                (old.size, phrase.quantity.unit),
                (ShockSize::Percent(_), QuantityUnit::Percent)
                    | (ShockSize::BasisPoints(_), QuantityUnit::BasisPoints)
                    | (
                        ShockSize::Level(_),
                        QuantityUnit::Unitless | QuantityUnit::Money
                    )
            )
        };
        let candidates: Vec<&ShockSpec> = shocks
            .iter()
            .filter(|old| has_same_unit(old) || !shocks.iter().any(|other| has_same_unit(&other)))
            .collect();
        let list_interpretations = |old: &ShockSpec| {
            let sizes = VariableMention::from_name(&old.variable, self.world)
                .map(|subject| infer_revised_sizes(old, subject, phrase));
            sizes
                .into_iter()
                .flatten()
                .map(|size| ShockSpec {
                    size,
                    ..old.clone()
                })
                .collect::<Vec<_>>()
        };
        match &candidates
            .into_iter()
            .flat_map(list_interpretations)
            .collect::<Vec<_>>()[..]
        {
            [only] if shocks.len() == 1 || shocks.iter().any(|old| has_same_unit(&old)) => {
                self.upsert_move(only.clone())
            }
            alternatives => {
                return Err(Some(self.offer_moves(
                    format!(
                        "I am not sure which move should be {}.",
                        sentence.tokens[token_index].raw
                    ),
                    alternatives.iter().cloned(),
                )));
            }
        }
        Ok(())
    }
}
