//! Word lists that identify a figure's subject, measure and direction.

use crate::intent_parser::{Cue, is_cue_word, stem_word};

/// Shorter words, such as "gas" and "us", are matched exactly instead of by their stem.
pub const MIN_STEMMED_LENGTH: usize = 4;

#[derive(Clone, Copy)]
pub struct LexiconCategory(&'static str);

impl LexiconCategory {
    pub fn contains_word(self, word: &str) -> bool {
        self.0.split_whitespace().any(|entry| {
            entry == word
                || entry.len() >= MIN_STEMMED_LENGTH && stem_word(entry) == stem_word(word)
        })
    }
}

pub const LOSS: LexiconCategory = LexiconCategory(
    "loss losses lose lost cost shed damage drawdown forfeit giveup erase wipe drag",
);
pub const GAIN: LexiconCategory = LexiconCategory("gain profit earn benefit return ahead");
pub const APPROXIMATION: LexiconCategory =
    LexiconCategory("about around roughly nearly almost approximately some near circa");
/// A figure after one of these is a bound, not the value of a fact.
pub const BOUND: LexiconCategory = LexiconCategory("morethan lessthan");
pub const NEGATION: LexiconCategory = LexiconCategory("not never didnt doesnt wont isnt wouldnt");
pub const HYPOTHETICAL: LexiconCategory = LexiconCategory(
    "if when whenever should could might may can usually typically tend often unless whether as",
);
pub const CONJUNCTION: LexiconCategory =
    LexiconCategory("and but while whereas against versus vs compared than although though");
pub const PREPOSITION: LexiconCategory = LexiconCategory("in on from for of by to");
/// A name after one of these is a comparand, not the subject.
pub const COMPARISON: LexiconCategory = LexiconCategory("after behind unlike besides");
pub const PRONOUN: LexiconCategory =
    LexiconCategory("it its they their this that these those there such");
pub const AGGREGATE: LexiconCategory =
    LexiconCategory("average mean total overall expected net altogether");
pub const BASELINE: LexiconCategory = LexiconCategory(
    "without baseline absent absence otherwise noevents removed unstressed counterfactual calm \
     notoccurred excluding",
);
pub const PEAK: LexiconCategory =
    LexiconCategory("worst trough weakest peak lowest deepest bottom lowpoint");
pub const END: LexiconCategory =
    LexiconCategory("end ends ending ended final horizon close yearend finish");
/// Words that mark a figure as measured at each path's own peak loss.
pub const PATH_PEAK: LexiconCategory =
    LexiconCategory("own each individual individually different respective every basis lowest");
pub const TRIGGERED: LexiconCategory = LexiconCategory("fires triggered occurs");
/// Words for the whole portfolio.
pub const PORTFOLIO: LexiconCategory =
    LexiconCategory("portfolio book var es paths path remainder");
/// Markets that models often hallucinate; these count as names even in lower case.
pub const MARKETS: LexiconCategory = LexiconCategory(
    "bitcoin ethereum crypto cryptocurrency copper silver platinum wheat corn brent gas nikkei \
     ftse dax cac stoxx russell msci yuan renminbi franc peso rupee rouble ruble gilts bunds",
);
/// Words that are not names, even when capitalised or in subject position.
pub const COMMON: LexiconCategory = LexiconCategory(
    "i adam echoagent monte carlo var es cvar shapley bssds yaml csv us usd gdp pl pnl ok fed a \
     an the this that these those it its their our your we you they there here what which who \
     each every all both most much some any no none one other own same such of in on at by for to \
     and or with from as if so then also still yet thus next first second last overall average \
     mean total expected loss losses gain risk result outcome stress scenario simulation run \
     event shock damage impact exposure tail value holding position market price thing everything \
     nothing figure number performance pressure contagion volatility uncertainty concentration \
     diversification recovery trouble attention broad main largest biggest remaining affected \
     related underlying relevant is are was were would will could may might has have had not but \
     while after before further",
);

pub fn is_increase_word(word: &str) -> bool {
    is_cue_word(word, Cue::Up)
        || is_cue_word(word, Cue::Rally)
        || ["above", "ahead", "recover", "improv"].contains(&stem_word(word))
}

pub fn is_decrease_word(word: &str) -> bool {
    is_cue_word(word, Cue::Down)
        || is_cue_word(word, Cue::Shrink)
        || ["below", "tighten", "giveup", "selloff", "negativ"].contains(&stem_word(word))
}

/// A multi-word phrase that is treated as one word.
#[derive(Clone, Copy)]
pub struct CompoundMatch {
    pub canonical_word: &'static str,
    pub word_count: usize,
}

/// Matches a multi-word phrase at the start of `words`.
pub fn match_compound(words: &[&str]) -> Option<CompoundMatch> {
    let (canonical_word, word_count) = match words {
        ["value", "at", "risk", ..] => ("var", 3),
        ["expected", "shortfall", ..] | ["conditional", "var", ..] => ("es", 2),
        ["beyond", "the", "99", "%", "var", ..] => ("es", 5),
        ["not", "expected" | "likely", "to", "exceed", ..] => ("var", 4),
        ["shortfall" | "cvar", ..] => ("es", 1),
        ["give" | "gives" | "gave" | "giving", "up" | "back", ..] => ("giveup", 2),
        ["sell" | "sells" | "sold", "off", ..] => ("selloff", 2),
        ["set" | "sets" | "setting" | "kicks", "off", ..]
        | ["ends" | "end" | "make" | "makes" | "adds", "up", ..]
        | ["up", "to", ..] => ("then", 2),
        ["no", "event" | "events" | "shock" | "shocks" | "stress", ..] => ("noevents", 2),
        ["not", "occurred" | "happened" | "occur" | "taken", ..] => ("notoccurred", 2),
        // A bare "path" is a simulated path, which refers to the whole portfolio.
        ["causal", "path" | "paths", ..] => ("causalpath", 2),
        ["low", "point", ..] => ("lowpoint", 2),
        ["more", "than", ..] | ["at", "least", ..] => ("morethan", 2),
        ["less", "than", ..] | ["at", "most", ..] => ("lessthan", 2),
        ["yields" | "shares", "a" | "an", ..] => ("gives", 2),
        ["the", "rest", ..] => ("remainder", 2),
        ["nine", "paths", "in", "ten", ..] => ("paths", 4),
        _ => return None,
    };
    Some(CompoundMatch {
        canonical_word,
        word_count,
    })
}
