//! Questions that name variables: their causes, their effects, and their paths in a run.

use super::{
    lexicon::Cue::*,
    questions::{ParsedArguments, build_arguments, to_graph_name},
    sizing::DIRECTION_CUES,
    tokens::{Sentence, TokenKind, VariableToken},
};

impl Sentence<'_> {
    fn is_hypothetical(&self) -> bool {
        self.has_phrase(&["what if", "if", "suppose", "assume", "imagine"])
            || self.has_phrase(&["instead", "same"])
            || self.has_any_cue(&[Also, Again, Remove, Observe, Impose])
    }

    pub fn parse_variable_question(&self, index: usize, name: &str) -> ParsedArguments {
        let before = self.extract_range(..index);
        let after = self.extract_range(index + 1..);
        let build_kg_command = |side: &str| build_arguments(["kg", side, name]);
        let is_past = self.tokens.iter().any(|word| {
            word.has_cue(Focus)
                && (word.text.contains(' ') && !word.matches_phrase(&["look at", "path of"])
                    || word.matches_phrase(&["did", "moved", "happened"]))
        });
        let is_question = self.has_any_cue(&[Show, Describe, Chain, Why]) || !self.has_cue(Run);
        match () {
            () if self.has_cue(ModelRun) || !self.collect_scenarios().is_empty() && !is_past => {
                None
            }
            () if is_past && self.has_cue(Why) && self.has_cue(Outcome) => {
                build_arguments(["why", &self.resolve_run_name()])
            }
            () if is_past && !before.has_cue(Drives) && !self.is_hypothetical() => {
                build_arguments(["show", &self.resolve_run_name(), "--focus", name])
            }
            () if self.has_cue(Causes) => build_kg_command("causes"),
            () if self.has_cue(Effects) && !self.has_any_cue(&DIRECTION_CUES) => {
                build_kg_command("effects")
            }
            () if self.is_hypothetical() && !self.has_any_cue(&[Drives, Follows])
                || !is_question =>
            {
                None
            }
            () if after.has_cue(Follows) => build_kg_command("causes"),
            () if before.has_cue(Follows) => build_kg_command("effects"),
            () if before.has_cue(Drives)
                && !self.has_cue(Outcome)
                && (before.has_any_cue(&[Show, Describe]) || before.has_cue(Why)) =>
            {
                build_kg_command("causes")
            }
            () if after.has_cue(Drives)
                && self.has_any_cue(&[Show, Chain])
                && !self.has_any_cue(&DIRECTION_CUES) =>
            {
                build_kg_command("effects")
            }
            () if self.has_cue(Why) && self.has_any_cue(&DIRECTION_CUES) => {
                build_kg_command("causes")
            }
            () if self.has_cue(Focus) && !self.has_any_cue(&DIRECTION_CUES) => {
                build_arguments(["show", &self.resolve_run_name(), "--focus", name])
            }
            () => None,
        }
    }

    pub fn parse_relation_question(&self) -> ParsedArguments {
        let variables: Vec<VariableToken> = self
            .collect_variables()
            .into_iter()
            .map(|variable| VariableToken {
                name: to_graph_name(variable.name),
                ..variable
            })
            .collect();
        if self.has_cue(Independent) {
            let cue_index = self
                .tokens
                .iter()
                .position(|word| word.has_cue(Given) || word.has_cue(Adjust));
            let is_given = |&VariableToken { index, .. }: &VariableToken| {
                cue_index.is_some_and(|cue_index| {
                    index > cue_index
                        && !self.tokens[cue_index..index].iter().any(|token| {
                            matches!(token.kind, TokenKind::Punctuation(_))
                                || token.has_cue(Independent)
                        })
                })
            };
            let (conditions, pair): (Vec<_>, Vec<_>) =
                variables.iter().copied().partition(is_given);
            let [x, y] = pair[..] else {
                return None;
            };
            return build_arguments(
                ["kg", "independent", x.name, y.name].into_iter().chain(
                    conditions
                        .into_iter()
                        .flat_map(|variable| ["--given", variable.name]),
                ),
            );
        }
        let [first, second] = variables[..] else {
            return None;
        };
        let mut cause = first.name;
        let mut effect = second.name;
        let between = self.extract_range(first.index..second.index);
        let is_after = |index: usize, word: &str| {
            self.find_previous_token(index)
                .is_some_and(|before| before.text.ends_with(word))
        };
        if between.has_cue(Follows)
            || is_after(second.index, "from")
            || is_after(first.index, "on") && is_after(second.index, "of")
            || self.has_cue(Adjust)
                && self
                    .tokens
                    .iter()
                    .any(|word| word.text.starts_with("regress"))
        {
            std::mem::swap(&mut cause, &mut effect);
        }
        match () {
            () if self.has_cue(Adjust) || self.has_cue(Given) && self.has_cue(Effects) => {
                build_arguments(["kg", "adjust", cause, effect])
            }
            () if self.has_any_cue(&[Chain, Drives, Follows, Effects])
                && !self.is_hypothetical() =>
            {
                build_arguments(["kg", "chain", cause, effect])
            }
            () => None,
        }
    }
}
