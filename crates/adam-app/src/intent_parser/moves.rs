//! Pairs a sentence's quantities with its variables, and assigns each pair its timing and mode.

use adam_core::time::Period;
use adam_model::{scenario::EventMode, world::World};

use super::{
    lexicon::Cue,
    sizing::{DIRECTION_CUES, VariableMention},
    tokens::{Sentence, Token, TokenKind},
};
use crate::{
    options::{ShockSize, ShockSpec},
    what_if,
};

/// A parsed move, with every size that its quantity might mean.
pub struct MoveCandidate {
    pub preferred: ShockSpec,
    pub sizes: Vec<ShockSize>,
    pub token_indices: MoveIndices,
}

/// The token indices of a move's variable and quantity.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct MoveIndices {
    pub variable: usize,
    pub quantity: usize,
}

#[derive(Clone, Copy)]
pub struct PeriodToken {
    pub index: usize,
    /// `None` if the surrounding words do not determine the role.
    pub role: Option<PeriodRole>,
    pub period: Period,
}

/// A cue to observe or to impose.
#[derive(Clone, Copy)]
pub struct ModeToken {
    pub index: usize,
    pub mode: EventMode,
}

/// The moves of a sentence, and the indices of the unpaired variables and quantities.
pub struct MovePairing {
    pub pairs: Vec<MoveCandidate>,
    pub variables: Vec<usize>,
    pub quantities: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PeriodRole {
    Ramp,
    Hold,
    Horizon,
}

impl Sentence<'_> {
    /// Removes tokens that only give context: a starting level ("from 5%"), a rejected alternative
    /// ("rather than oil"), and "rates" in a clause that names the policy rate.
    pub fn remove_context_tokens(&mut self, world: &World) {
        let policy = what_if::list_yield_tenors(world)
            .first()
            .filter(|first| first.years == 0.0)
            .map(|first| &world[first.variable].name);
        for token_index in (0..self.tokens.len()).rev() {
            let token = &self.tokens[token_index];
            let clause = self.get_clause_range(token_index);
            let follows_cue = |cue| {
                self.tokens[..token_index]
                    .iter()
                    .rfind(|word| {
                        !word.has_cue(Cue::About)
                            && !word.matches_phrase(&["as", "for", "over", "on", "by"])
                    })
                    .is_some_and(|word| word.has_cue(cue))
            };
            let is_named = token.as_quantity().is_some()
                || token.as_variable().is_some()
                || matches!(
                    token.kind,
                    TokenKind::Period(_) | TokenKind::Scenario(_) | TokenKind::File
                )
                || token.has_any_cue(&[
                    Cue::Observe,
                    Cue::Impose,
                    Cue::SamplePortfolio,
                    Cue::OtherPortfolio,
                ])
                || token.has_any_cue(&DIRECTION_CUES);
            let is_curve = token.as_variable() == Some(ShockSpec::CURVE);
            let clause_has = |predicate: &dyn Fn(&Token) -> bool| {
                self.tokens[clause.clone()].iter().any(predicate)
            };
            if is_named && follows_cue(Cue::RatherThan) {
                let cue_index = self.tokens[..token_index]
                    .iter()
                    .rposition(|word| word.has_cue(Cue::RatherThan))
                    .unwrap_or(token_index);
                self.tokens.drain(cue_index + 1..=token_index);
                self.tokens[cue_index].kind = TokenKind::Word(Cue::Instead.into());
                return self.remove_context_tokens(world);
            }
            let is_origin = token.as_quantity().is_some()
                && follows_cue(Cue::From)
                && self
                    .tokens
                    .iter()
                    .filter(|token| token.as_quantity().is_some())
                    .count()
                    > 1;
            if is_origin
                || (is_curve
                    && clause_has(&|other| {
                        other
                            .as_variable()
                            .is_some_and(|name| Some(name) == policy.map(String::as_str))
                    }))
            {
                self.tokens.remove(token_index);
            } else if let Some(policy) = policy.filter(|_| {
                is_curve
                    && self.tokens.get(token_index + 1).is_some_and(|next| {
                        next.text.starts_with("hike") || next.text == "cut" || next.text == "cuts"
                    })
            }) {
                self.tokens[token_index].kind = TokenKind::Variable {
                    name: policy.clone(),
                    is_inverse: false,
                };
            } else if let Some(earlier) = self.tokens[..token_index]
                .iter()
                .rfind(|word| {
                    word.as_variable().is_some_and(|name| {
                        world
                            .lookup_variable(name)
                            .is_some_and(|id| world[id].is_rate())
                    })
                })
                .filter(|_| is_curve && token.matches_phrase(&["yield", "rate"]))
            {
                // In "the 5-year rallies, its yield down 60 bp", the yield is the one that was
                // named.
                self.tokens[token_index].kind = earlier.kind.clone();
            }
        }
    }

    pub fn pair_moves(&self, world: &World) -> MovePairing {
        let find_indices = |predicate: fn(&Token) -> bool| {
            (0..self.tokens.len())
                .filter(|&token_index| predicate(&self.tokens[token_index]))
                .collect::<Vec<_>>()
        };
        let mut variables = find_indices(|token| token.as_variable().is_some());
        let mut quantities = find_indices(|token| token.as_quantity().is_some());
        let mut token_indices = self.pair_within_clauses(&variables, &quantities);
        // "Stocks and oil fall 20%", and "a 20% fall in stocks and oil".
        self.pair_conjoined_variables(&variables, &mut token_indices);
        let mut remove_paired = |token_indices: &[MoveIndices]| {
            variables.retain(|&token_index| {
                token_indices.iter().all(|indices| {
                    self.tokens[indices.variable].as_variable()
                        != self.tokens[token_index].as_variable()
                })
            });
            variables.dedup_by_key(|token_index| self.tokens[*token_index].as_variable());
            quantities.retain(|token_index| {
                token_indices
                    .iter()
                    .all(|indices| indices.quantity != *token_index)
            });
            (variables.clone(), quantities.clone())
        };
        let (mut variables, mut quantities) = remove_paired(&token_indices);
        if let ([variable], [quantity]) = (&variables[..], &quantities[..]) {
            token_indices.push(MoveIndices {
                variable: *variable,
                quantity: *quantity,
            });
            (variables, quantities) = remove_paired(&token_indices);
        }
        token_indices.sort_unstable();
        let pairs = token_indices
            .iter()
            .filter_map(|&indices| self.build_move_candidate(indices, &token_indices, world))
            .collect();
        MovePairing {
            pairs,
            variables,
            quantities,
        }
    }

    /// Pairs `variables` with `quantities` in order, in each clause that has equally many of both.
    fn pair_within_clauses(&self, variables: &[usize], quantities: &[usize]) -> Vec<MoveIndices> {
        let mut token_indices = Vec::<MoveIndices>::new();
        let begins_clause = |&token_index: &usize| {
            !self.tokens[token_index].is_clause_boundary()
                && (token_index == 0 || self.tokens[token_index - 1].is_clause_boundary())
        };
        for clause in (0..self.tokens.len())
            .filter(begins_clause)
            .map(|token_index| self.get_clause_range(token_index))
        {
            let mut clause_variables: Vec<usize> = variables
                .iter()
                .copied()
                .filter(|token_index| clause.contains(token_index))
                .collect();
            clause_variables.dedup_by_key(|token_index| self.tokens[*token_index].as_variable());
            let clause_quantities: Vec<usize> = quantities
                .iter()
                .copied()
                .filter(|token_index| clause.contains(token_index))
                .collect();
            if clause_variables.len() == clause_quantities.len() {
                token_indices.extend(
                    clause_variables
                        .into_iter()
                        .zip(clause_quantities)
                        .map(|(variable, quantity)| MoveIndices { variable, quantity }),
                );
            }
        }
        token_indices
    }

    /// Extends `token_indices` with the `variables` that share a quantity through "and".
    fn pair_conjoined_variables(&self, variables: &[usize], token_indices: &mut Vec<MoveIndices>) {
        let mut next = 0;
        while let Some(&MoveIndices { variable, quantity }) = token_indices.get(next) {
            let (conjunction_index, other) = if variable < quantity {
                (variable.wrapping_sub(1), variable.wrapping_sub(2))
            } else {
                (variable + 1, variable + 2)
            };
            let is_joined = self
                .tokens
                .get(conjunction_index)
                .is_some_and(|word| word.matches_phrase(&["and", "&"]));
            let has_no_size = |other: usize| {
                !self.tokens[self.get_clause_range(other)]
                    .iter()
                    .any(|token| {
                        token.as_quantity().is_some() || token.has_any_cue(&DIRECTION_CUES)
                    })
            };
            token_indices.extend(
                (is_joined
                    && variables.contains(&other)
                    && has_no_size(other)
                    && token_indices
                        .iter()
                        .all(|indices| indices.variable != other))
                .then_some(MoveIndices {
                    variable: other,
                    quantity,
                }),
            );
            next += 1;
        }
    }

    fn build_move_candidate(
        &self,
        token_indices @ MoveIndices { variable, quantity }: MoveIndices,
        all_indices: &[MoveIndices],
        world: &World,
    ) -> Option<MoveCandidate> {
        let subject = VariableMention::from_token(&self.tokens[variable], world)?;
        let first = variable.min(quantity);
        let last = variable.max(quantity);
        let list_other_indices = || {
            all_indices
                .iter()
                .filter(|other| other.quantity != quantity)
                .flat_map(|other| [other.variable, other.quantity])
        };
        let start = list_other_indices()
            .filter(|&token_index| token_index < first)
            .map(|token_index| token_index + 1)
            .fold(self.get_clause_range(first).start, usize::max);
        let end = list_other_indices()
            .filter(|&token_index| token_index > last)
            .fold(self.get_clause_range(last).end, usize::min);
        let sizes = subject.infer_sizes(self.parse_size_phrase(quantity, start..end)?);
        Some(MoveCandidate {
            preferred: ShockSpec::new(
                subject.name,
                sizes.first().copied().unwrap_or(ShockSize::Times(1.0)),
            ),
            sizes,
            token_indices,
        })
    }

    pub fn collect_periods(&self) -> Vec<PeriodToken> {
        let classify_period = |token_index: usize| {
            let clause = self.get_clause_range(token_index);
            let after = self.tokens[token_index + 1..clause.end.max(token_index + 1)]
                .iter()
                .take(2)
                .take_while(|token| matches!(token.kind, TokenKind::Word(_)));
            let list_preceding = || {
                self.tokens[clause.start..token_index]
                    .iter()
                    .rev()
                    .take_while(|token| !matches!(token.kind, TokenKind::Period(_)))
            };
            let is_horizon = after.enumerate().any(|(gap, word)| {
                word.has_cue(Cue::Horizon)
                    || gap == 0
                        && (word.has_cue(Cue::Outcome)
                            || word.text == "out"
                            || word.text == "ahead")
            }) || list_preceding()
                .any(|word| word.has_cue(Cue::Horizon) && word.text != "out to")
                || list_preceding()
                    .take(2)
                    .any(|word| word.has_cue(Cue::Horizon));
            let nearest = list_preceding().find(|word| word.has_any_cue(&[Cue::Over, Cue::Hold]));
            let has_hold_verb = list_preceding()
                .take_while(|token| token.as_quantity().is_none())
                .any(|word| word.has_cue(Cue::Hold) && word.text != "for");
            match nearest {
                _ if is_horizon => Some(PeriodRole::Horizon),
                Some(word) if word.has_cue(Cue::Hold) || has_hold_verb => Some(PeriodRole::Hold),
                Some(_) => Some(PeriodRole::Ramp),
                None => self.tokens[token_index + 1..]
                    .iter()
                    .take(3)
                    .any(|word| word.has_any_cue(&DIRECTION_CUES) || word.has_cue(Cue::Over))
                    .then_some(PeriodRole::Ramp),
            }
        };
        let to_period = |(token_index, token): (usize, &Token)| match token.kind {
            TokenKind::Period(period) => Some(PeriodToken {
                index: token_index,
                role: classify_period(token_index),
                period,
            }),
            _ => None,
        };
        self.tokens
            .iter()
            .enumerate()
            .filter_map(to_period)
            .collect()
    }

    pub fn collect_modes(&self) -> impl Iterator<Item = ModeToken> {
        let to_mode = |token: &Token| {
            token
                .has_cue(Cue::Observe)
                .then_some(EventMode::Observe)
                .or(token.has_cue(Cue::Impose).then_some(EventMode::Intervene))
        };
        self.tokens
            .iter()
            .enumerate()
            .filter_map(move |(index, token)| {
                Some(ModeToken {
                    index,
                    mode: to_mode(token)?,
                })
            })
    }

    /// Returns the indices of the `pairs` that the word at `token_index` modifies: those in its
    /// clause, else the preceding one (as for "and stays there"), else all.
    pub fn find_affected_moves(&self, token_index: usize, pairs: &[MoveCandidate]) -> Vec<usize> {
        let clause = self.get_clause_range(token_index);
        let clause_moves: Vec<usize> = (0..pairs.len())
            .filter(|&index| clause.contains(&pairs[index].token_indices.quantity))
            .collect();
        let anchor = clause_moves
            .iter()
            .map(|&index| pairs[index].token_indices.quantity)
            .rfind(|&quantity_index| quantity_index < token_index);
        match (
            &clause_moves[..],
            pairs
                .iter()
                .rposition(|pair| pair.token_indices.quantity < token_index),
        ) {
            ([], Some(last)) if last + 1 < pairs.len() => vec![last],
            ([], _) => (0..pairs.len()).collect(),
            _ => clause_moves
                .into_iter()
                .filter(|&index| {
                    anchor.is_none_or(|anchor| pairs[index].token_indices.quantity == anchor)
                })
                .collect(),
        }
    }
}
