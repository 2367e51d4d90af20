//! Detects ignored words that may change a request's meaning, so that it is confirmed before it
//! runs.

use super::{
    lexicon::Cue,
    moves::MoveIndices,
    sizing::DIRECTION_CUES,
    tokens::{Sentence, Token, TokenKind},
};

impl Sentence<'_> {
    /// Returns a message about the first ignored word that might change the request, if there is
    /// one.
    pub fn find_ambiguity(
        &self,
        pair_indices: &[MoveIndices],
        is_follow_up: bool,
    ) -> Option<String> {
        let is_used = |index: usize| {
            let clause = self.get_clause_range(index);
            pair_indices.iter().any(|indices| {
                clause.contains(&indices.variable) || clause.contains(&indices.quantity)
            }) || self.tokens[clause].iter().any(|token| {
                matches!(
                    token.kind,
                    TokenKind::Scenario(_) | TokenKind::Period(_) | TokenKind::Variable { .. }
                )
            })
        };
        let is_ambiguous = |&index: &usize| {
            let token = &self.tokens[index];
            let next = self.tokens.get(index + 1);
            let clause = &self.tokens[self.get_clause_range(index)];
            // A qualifier ("Brent oil", "Korean shares") may name a different asset; a verb
            // ("consider oil") does not.
            let is_qualifier = token.is_unknown()
                && next.is_some_and(|next| next.as_variable().is_some())
                && (token.raw.starts_with(char::is_uppercase)
                    && index > 0
                    && !matches!(self.tokens[index - 1].kind, TokenKind::Punctuation(_))
                    || ["an", "ese", "ish", "ch"]
                        .iter()
                        .any(|suffix| token.text.ends_with(suffix)));
            // A further clause about an unknown subject, as in "… and bitcoin crashes".
            let is_joined = index > 1
                && self.tokens[..self.get_clause_range(index).start]
                    .last()
                    .is_some_and(|conjunction| {
                        conjunction.matches_phrase(&["and", "while", "plus", "&", "then", "but"])
                    });
            let is_other_event = is_joined
                && !is_follow_up
                && !is_used(index)
                && clause[0].is_unknown()
                && (token.has_any_cue(&DIRECTION_CUES)
                    || clause.len() > 1 && clause.iter().all(Token::is_unknown));
            let is_sequence = token.matches_phrase(&["then"])
                && pair_indices.iter().any(|indices| indices.quantity < index)
                && pair_indices.iter().any(|indices| indices.quantity > index);
            let is_other_portfolio = token.is_unknown()
                && token.raw.len() > 1
                && token.raw.chars().all(|c| c.is_ascii_uppercase())
                && index > 0
                && self.tokens[index - 1].text == "on";
            token.has_cue(Cue::Unsupported)
                && (is_used(index)
                    || is_joined
                    || pair_indices.is_empty() && is_follow_up
                    || !pair_indices.is_empty() && token.raw.starts_with(char::is_uppercase))
                || is_sequence
                || is_qualifier
                || is_other_event
                || is_other_portfolio
        };
        (0..self.tokens.len())
            .find(is_ambiguous)
            .map(|index| format!("I could not interpret \"{}\".", self.tokens[index].raw))
    }
}
