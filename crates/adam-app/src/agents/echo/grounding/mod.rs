//! Verifies a model's text against the computed results and substitutes the facts that it cites.
//!
//! A figure is accepted only if some fact has its value and unit, and the surrounding words match
//! that fact's subject, measure and direction. A name is accepted only if it occurs in the facts,
//! the world or the user's input.

mod evidence;
mod lexer;
mod lexicon;
mod literals;
mod matching;
mod token_context;
mod tokenizer;
mod verification;

pub use self::evidence::GroundingEvidence;
use self::{
    token_context::TokenContext,
    tokenizer::{TextTokenKind, tokenize_text},
    verification::TokenVerdict,
};
use super::RunFact;

#[derive(Debug, Default)]
pub struct VerifiedText {
    pub text: String,
    /// The facts that the text's figures matched.
    pub facts: Vec<RunFact>,
}

impl GroundingEvidence {
    /// Appends the label of each stressed VaR or ES that `verified` states without it.
    #[must_use]
    pub fn label_stressed_figures(&self, mut verified: VerifiedText) -> VerifiedText {
        let is_stressed = |fact: &&RunFact| {
            self.figures.iter().any(|known_value| {
                known_value
                    .fact
                    .is_some_and(|index| self.facts[index] == **fact)
                    && known_value.scope.measure.is_some()
                    && !known_value.scope.is_baseline
            })
        };
        let labels: Vec<String> = (verified.facts.iter())
            .filter(is_stressed)
            .filter(|fact| !verified.text.contains(&fact.label))
            .map(|fact| format!("{} is {}", fact.label, fact.value))
            .collect();
        if !labels.is_empty() {
            verified.text += &format!(" (This is not ordinary VaR: {}.)", labels.join("; "));
        }
        verified
    }

    /// Returns `text` with its citations substituted, or every violation found.
    pub fn verify_text(&self, text: &str) -> Result<VerifiedText, Vec<String>> {
        let text = &text
            .replace(['*', '`', '#'], "")
            .replace("{{", "{")
            .replace("}}", "}");
        let tokens = tokenize_text(text, self);
        let mut verified = VerifiedText::default();
        let mut violations = Vec::new();
        let mut copied_end = 0;
        let mut last_figure: Option<(usize, &RunFact)> = None;
        for (token_index, token) in tokens.iter().enumerate() {
            let context = TokenContext::new(&tokens, token_index);
            let token_text = &text[token.span.clone()];
            let verdict = match &token.kind {
                TextTokenKind::Figure(figure) => {
                    let restated = last_figure.filter(|&(last_index, _)| {
                        last_index + 2 == token_index
                            && tokens[token_index - 1].word == "("
                            && tokens
                                .get(token_index + 1)
                                .is_some_and(|next| next.word == ")")
                    });
                    self.verify_figure(figure, &context, restated.map(|(_, fact)| fact))
                }
                TextTokenKind::Date(date) => self.verify_date(*date, &context),
                TextTokenKind::Citation(id) => self.verify_citation(id, &context),
                TextTokenKind::Name(subjects) => self.verify_name(subjects, &context),
                TextTokenKind::UnknownName => TokenVerdict::Rejected("is not a name in the facts"),
                TextTokenKind::Word if ["→", "{", "}", "://"].contains(&token_text) => {
                    TokenVerdict::Rejected("belongs only to a fact, cited by its ID")
                }
                TextTokenKind::Word | TextTokenKind::Delimiter { .. } => continue,
            };
            match verdict {
                TokenVerdict::Rejected(reason) => {
                    violations.push(format!("\"{token_text}\" {reason}"))
                }
                TokenVerdict::Accepted { fact, replacement } => {
                    last_figure = fact.map(|fact| (token_index, fact));
                    verified
                        .facts
                        .extend(fact.filter(|fact| !verified.facts.contains(fact)).cloned());
                    verified.text += &text[copied_end..token.span.start];
                    verified.text += replacement.as_deref().unwrap_or(token_text);
                    copied_end = token.span.end;
                }
            }
        }
        verified.text += &text[copied_end..];
        if violations.is_empty() {
            Ok(verified)
        } else {
            Err(violations)
        }
    }
}
