//! The phrases of `prompts/words.toml`, and the names of a world and its scenarios, in one index.

use std::{
    collections::{BTreeMap, HashMap},
    sync::LazyLock,
};

use adam_core::names::normalize_name;
use adam_model::world::World;
use serde::Deserialize;

use super::{
    ScenarioTitle,
    lexer::{self, PrefixMatch},
};
use crate::{options::ShockSpec, what_if::is_yield_curve_name};

/// A semantic tag of a phrase. Most phrases have several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
#[rustfmt::skip]
pub enum Cue {
    Up, Down, SellOff, Rally, Tighten, Shrink, To, Of, From, About, #[serde(rename = "flip")] Invert,
    Over, Hold, Horizon, Observe, Impose, #[serde(rename = "other_reading")] OppositeMode,
    Run, ModelRun, Same, Again, Also, Further, Instead, RatherThan, Remove, Paths, Seed, KeepPaths,
    OtherPortfolio, SamplePortfolio, Portfolio,
    Result, Earlier, Outcome, Show, Focus, Last, Previous, Why, Compare, Risk, Sources, #[serde(rename = "come_from")] Origin, Figures,
    Runs, Scenarios, Describe, Scenario, Variables, Agents, Models, Doctor,
    Drives, Follows, Causes, Effects, Chain, Independent, Given, Adjust,
    Check, Save, Named, Export, Adopt, Calibrate, Import, Prune, Draft,
    Report, Produce, Conversation, Investigation, Excel, Csv, Parquet, Html, Markdown,
    Reverse, #[serde(rename = "whereby")] Means, Hedge, Sweep, Retrain, RedTeam, RiskModel,
    Help, Thanks, Yes, No, Edit, Not, #[serde(rename = "doubt")] Unsupported, #[serde(rename = "joint")] Conjunction, RateNoun, PriceNoun, ShareNoun, Quote, #[serde(rename = "plain")] Filler,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CueSet(u128);

impl CueSet {
    pub fn contains(self, cue: Cue) -> bool {
        self.0 >> cue as u8 & 1 == 1
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn insert(&mut self, cue: Cue) {
        self.0 |= Self::from(cue).0;
    }
}

impl From<Cue> for CueSet {
    fn from(cue: Cue) -> Self {
        Self(1 << cue as u8)
    }
}

#[derive(Deserialize)]
struct PhraseTable {
    cues: BTreeMap<Cue, String>,
    variables: BTreeMap<String, String>,
    scenarios: BTreeMap<String, String>,
}

static PHRASE_TABLE: LazyLock<PhraseTable> = LazyLock::new(|| {
    toml::from_str(include_str!("../../prompts/words.toml"))
        .expect("every sentence test reads this file")
});

#[derive(Clone, Debug, PartialEq)]
pub enum LexiconEntry {
    Cues(CueSet),
    /// `is_inverse` is set if the variable falls when the named asset rises, as yen per dollar does
    /// for "yen".
    Variable {
        name: String,
        is_inverse: bool,
    },
    Scenario(String),
}

#[derive(Clone, Default)]
pub struct Lexicon {
    exact: HashMap<String, LexiconEntry>,
    stemmed: HashMap<String, LexiconEntry>,
}

/// The cue phrases, which do not depend on the world.
pub static CUE_LEXICON: LazyLock<Lexicon> = LazyLock::new(|| {
    let mut lexicon = Lexicon::default();
    for (&cue, phrases) in &PHRASE_TABLE.cues {
        phrases
            .split(',')
            .for_each(|phrase| lexicon.insert_cue(phrase, cue));
    }
    lexicon
});

/// Strips common English suffixes, so that "drop", "drops", "dropped" and "dropping" have one stem.
pub fn stem_word(word: &str) -> &str {
    let find_stem_len = |word: &'_ str, suffix: &str| {
        word.strip_suffix(suffix)
            .filter(|stem| stem.len() > 2)
            .map(str::len)
    };
    let singular = &word[..find_stem_len(word, "s")
        .filter(|_| !word.ends_with("ss"))
        .unwrap_or(word.len())];
    let stem = &word[..["ing", "ed", "e"]
        .into_iter()
        .find_map(|suffix| find_stem_len(singular, suffix))
        .unwrap_or(singular.len())];
    match stem.as_bytes() {
        [.., a, b] if a == b && a.is_ascii_lowercase() && stem.len() > 3 => &stem[..stem.len() - 1],
        _ => stem,
    }
}

/// The two forms under which a phrase is indexed, both without spaces.
struct LookupKeys {
    exact: String,
    stemmed: String,
}

fn build_lookup_keys<'a>(words: impl Iterator<Item = &'a str> + Clone) -> LookupKeys {
    LookupKeys {
        exact: words.clone().collect(),
        stemmed: words.map(stem_word).collect(),
    }
}

impl Lexicon {
    /// Maximum number of words in a phrase.
    pub const MAX_PHRASE_WORDS: usize = 7;

    pub fn new(world: &World, scenarios: &[ScenarioTitle]) -> Self {
        let mut lexicon = CUE_LEXICON.clone();
        for variable in &world.variables {
            let build_entry = |is_inverse| LexiconEntry::Variable {
                name: variable.name.clone(),
                is_inverse,
            };
            let unambiguous = variable
                .iter_names()
                .filter(|spelling| world.lookup_variable(spelling).is_some());
            unambiguous.for_each(|spelling| lexicon.insert_name(spelling, &build_entry(false)));
            if let Some((currency, _)) = variable.label.split_once(" per ") {
                lexicon.insert_name(currency, &build_entry(true));
            }
        }
        for (name, aliases) in &PHRASE_TABLE.variables {
            let resolved = if name == ShockSpec::CURVE {
                is_yield_curve_name(name, world).then_some(name)
            } else {
                world.lookup_variable(name).map(|id| &world[id].name)
            };
            if let Some(name) = resolved {
                let entry = LexiconEntry::Variable {
                    name: name.clone(),
                    is_inverse: false,
                };
                let is_unclaimed = |alias: &&str| {
                    is_yield_curve_name(alias, world) || world.lookup_variable(alias).is_none()
                };
                aliases
                    .split(',')
                    .filter(is_unclaimed)
                    .for_each(|alias| lexicon.insert_name(alias, &entry));
            }
        }
        for spelling in ["rates", "yields", "interest rates", "treasury yields"]
            .into_iter()
            .filter(|name| is_yield_curve_name(name, world))
        {
            lexicon.insert_name(
                spelling,
                &LexiconEntry::Variable {
                    name: ShockSpec::CURVE.to_owned(),
                    is_inverse: false,
                },
            );
        }
        for ScenarioTitle { name, title } in scenarios {
            let aliases = PHRASE_TABLE
                .scenarios
                .get(name)
                .into_iter()
                .flat_map(|aliases| aliases.split(','));
            let year = name.strip_prefix("replay-");
            for spelling in aliases.chain(year).chain([title.as_str(), name]) {
                // A scenario named after a variable or a common word is indexed as "NAME scenario".
                if lexicon
                    .exact
                    .get(&normalize_name(spelling))
                    .is_some_and(|existing| !matches!(existing, LexiconEntry::Scenario(_)))
                {
                    lexicon.insert_name(
                        &format!("{spelling} scenario"),
                        &LexiconEntry::Scenario(name.clone()),
                    );
                } else {
                    lexicon.insert_name(spelling, &LexiconEntry::Scenario(name.clone()));
                }
            }
        }
        lexicon
    }

    fn build_phrase_keys(phrase: &str) -> LookupKeys {
        build_lookup_keys(
            lexer::split_lexemes(phrase)
                .iter()
                .map(|lexeme| lexeme.word.as_str()),
        )
    }

    fn insert_cue(&mut self, phrase: &str, cue: Cue) {
        let add_cue = |index: &mut HashMap<String, LexiconEntry>, key| {
            if let LexiconEntry::Cues(cues) = index
                .entry(key)
                .or_insert(LexiconEntry::Cues(CueSet::default()))
            {
                cues.insert(cue);
            }
        };
        let LookupKeys { exact, stemmed } = Self::build_phrase_keys(phrase);
        add_cue(&mut self.exact, exact);
        // Negations are not stemmed, or "noted" would match "not".
        if cue != Cue::Not {
            add_cue(&mut self.stemmed, stemmed);
        }
    }

    fn insert_name(&mut self, phrase: &str, entry: &LexiconEntry) {
        let LookupKeys { exact, stemmed } = Self::build_phrase_keys(phrase);
        // "Output" more often means a run's result than economic output, so the cue takes
        // precedence.
        if !matches!(self.stemmed.get(&stemmed), Some(LexiconEntry::Cues(cues)) if cues.contains(Cue::Result))
        {
            self.exact.insert(exact, entry.clone());
            self.stemmed.insert(stemmed, entry.clone());
        }
    }

    /// Returns the entry of the longest accepted phrase at the start of `words`.
    pub fn find_longest_match(
        &self,
        words: &[&str],
        accepts: impl Fn(&LexiconEntry) -> bool,
    ) -> Option<PrefixMatch<&LexiconEntry>> {
        (1..=words.len().min(Self::MAX_PHRASE_WORDS))
            .rev()
            .find_map(|count| {
                let LookupKeys { exact, stemmed } =
                    build_lookup_keys(words[..count].iter().copied());
                let entry = self.exact.get(&exact).or(self.stemmed.get(&stemmed))?;
                accepts(entry).then_some(PrefixMatch::new(entry, count))
            })
    }
}

/// Returns whether `word` is one of `cue`'s phrases, even if it also names something else.
pub fn is_cue_word(word: &str, cue: Cue) -> bool {
    PHRASE_TABLE.cues[&cue]
        .split(',')
        .any(|phrase| stem_word(phrase.trim()) == stem_word(word))
}
