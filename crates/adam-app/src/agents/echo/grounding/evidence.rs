//! The evidence that a model's text is verified against: values with their scopes, dates and names.

use std::collections::{BTreeMap, HashSet};

use adam_model::world::World;
use adam_simulation::results::RunResult;

use super::{
    lexer::split_lexemes,
    lexicon::MIN_STEMMED_LENGTH,
    literals::{Parsed, PartialDate},
    token_context::TokenContext,
    tokenizer::{TextTokenKind, tokenize_text},
};
use crate::{
    agents::echo::{AnalysisFocus, FactValue, RunFact, extraction::MAX_NAMED_HOLDINGS},
    intent_parser::quantity::QuantityUnit,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FactSubject {
    Variable(String),
    Holding(String),
    Event(String),
    /// One of the runs in a comparison, by its letter.
    Run(char),
    /// A known name that no fact refers to.
    Other,
}

/// How a value's sign maps to words.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SignConvention {
    /// A gain if negative.
    Loss,
    Amount,
    Move,
    /// Holds the variable's starting value.
    Level(f64),
    /// A value quoted from a tool's output, with the direction that it had there.
    Quoted(Option<f64>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimePoint {
    Peak,
    End,
    /// The peak loss of each path, at that path's own date.
    PathPeak,
}

/// The subject, measure and time that a value refers to.
#[derive(Clone, Debug, Default)]
pub struct FactScope {
    /// Empty for the whole portfolio.
    pub markets: Vec<FactSubject>,
    pub event: Option<FactSubject>,
    pub run: Option<FactSubject>,
    /// `var` or `es`.
    pub measure: Option<&'static str>,
    pub is_baseline: bool,
    pub time_point: Option<TimePoint>,
}

/// One representation (value and unit) of a fact or of a quoted figure.
#[derive(Clone, Debug)]
pub struct KnownValue {
    pub fact: Option<usize>,
    pub value: f64,
    pub unit: QuantityUnit,
    pub sign_convention: SignConvention,
    pub scope: FactScope,
}

/// The date of a fact, or a quoted date.
#[derive(Clone, Debug)]
pub struct KnownDate {
    pub fact: Option<usize>,
    pub date: PartialDate,
    pub scope: FactScope,
}

#[derive(Clone, Default)]
pub struct GroundingEvidence {
    pub(super) facts: Vec<RunFact>,
    pub(super) figures: Vec<KnownValue>,
    pub(super) dates: Vec<KnownDate>,
    /// Keyed by the name's lexeme keys, each followed by a space.
    names: BTreeMap<String, Vec<FactSubject>>,
    known_words: HashSet<String>,
}

fn build_name_key(words: impl Iterator<Item = impl AsRef<str>>) -> String {
    let to_singular = |word: &str| {
        word.strip_suffix('s')
            .filter(|stem| stem.len() >= MIN_STEMMED_LENGTH)
            .unwrap_or(word)
            .to_owned()
    };
    words.map(|word| to_singular(word.as_ref()) + " ").collect()
}

impl FactScope {
    /// Derives the scope from `id`, which is the fact's path in the run result.
    fn from_fact_id(id: &str, run: &RunResult, focus: Option<&AnalysisFocus>) -> Self {
        let mut scope = Self::default();
        let (kind, rest) = id.split_once('.').unwrap_or((id, ""));
        let find_id_prefix = |names: &mut dyn Iterator<Item = &String>| {
            names
                .filter(|name| {
                    rest.strip_prefix(*name)
                        .is_some_and(|field| field.is_empty() || field.starts_with('.'))
                })
                .max_by_key(|name| name.len())
                .cloned()
        };
        let variable = find_id_prefix(&mut run.variables.keys());
        match kind {
            "variables" => scope
                .markets
                .extend(variable.clone().map(FactSubject::Variable)),
            "events" => {
                scope.event = find_id_prefix(&mut run.events.keys()).map(FactSubject::Event)
            }
            "holdings" if variable.is_none() => {
                scope.markets.extend(focus.into_iter().flat_map(|focus| {
                    focus
                        .holdings
                        .iter()
                        .cloned()
                        .map(FactSubject::Holding)
                        .chain(focus.variable.clone().map(FactSubject::Variable))
                }))
            }
            "holdings" => {
                let positions = run.portfolio.positions.iter();
                let group: Vec<_> = positions
                    .filter(|group| group.variable == variable)
                    .collect();
                let named = group.iter().filter(|_| group.len() <= MAX_NAMED_HOLDINGS);
                scope.markets.extend(variable.map(FactSubject::Variable));
                scope
                    .markets
                    .extend(named.map(|position| FactSubject::Holding(position.name.clone())));
            }
            "positions" => scope.markets.extend(
                rest.split('.')
                    .next()
                    .and_then(|index| run.portfolio.positions.get(index.parse::<usize>().ok()?))
                    .map(|position| FactSubject::Holding(position.name.clone())),
            ),
            _ => {}
        }
        let field = if kind == "portfolio" || rest.is_empty() {
            id
        } else {
            id.rsplit('.').next().unwrap_or(id)
        }
        .to_lowercase();
        let contains_any = |parts: &[&str]| parts.iter().any(|part| field.contains(part));
        scope.measure = if contains_any(&["var9", ".var"]) {
            Some("var")
        } else {
            contains_any(&["es9", ".es"]).then_some("es")
        };
        scope.is_baseline = contains_any(&["baseline"]);
        scope.time_point = match () {
            () if contains_any(&["trough"]) => Some(TimePoint::PathPeak),
            () if contains_any(&["peak"]) => Some(TimePoint::Peak),
            () if contains_any(&[
                "horizon",
                "meanloss",
                "portfolio.var99",
                "portfolio.es99",
                "p5",
                "p95",
            ]) || field == "end" =>
            {
                Some(TimePoint::End)
            }
            () => None,
        };
        scope
    }
}

impl GroundingEvidence {
    pub fn new(world: &World) -> Self {
        let mut evidence = Self::default();
        for variable in &world.variables {
            variable.iter_names().for_each(|spelling| {
                evidence.register_name(spelling, [FactSubject::Variable(variable.name.clone())])
            });
        }
        evidence
    }

    pub fn get_facts(&self) -> &[RunFact] {
        &self.facts
    }

    fn register_name(&mut self, spelling: &str, subjects: impl IntoIterator<Item = FactSubject>) {
        let lexemes = split_lexemes(spelling.trim_end_matches('.'));
        // Skip names such as "5" or "A", which would match ordinary tokens.
        if lexemes
            .iter()
            .any(|lexeme| lexeme.key.len() > 1 && lexeme.key.contains(char::is_alphabetic))
        {
            let registered = self
                .names
                .entry(build_name_key(lexemes.iter().map(|lexeme| &lexeme.key)))
                .or_default();
            registered.extend(
                subjects
                    .into_iter()
                    .filter(|subject| !registered.contains(subject))
                    .collect::<Vec<_>>(),
            );
        }
    }

    /// Returns the subjects of the longest name at the start of `words`.
    pub(super) fn match_longest_name(&self, words: &[&str]) -> Option<Parsed<&[FactSubject]>> {
        let prefixes =
            (1..=words.len()).map(|count| (build_name_key(words[..count].iter()), count));
        let viable_prefixes = prefixes.take_while(|(prefix, _)| {
            self.names
                .range(prefix.clone()..)
                .next()
                .is_some_and(|(name, _)| name.starts_with(prefix))
        });
        viable_prefixes
            .filter_map(|(prefix, lexeme_count)| {
                Some(Parsed {
                    value: &self.names.get(&prefix)?[..],
                    lexeme_count,
                })
            })
            .last()
    }

    pub(super) fn is_known_word(&self, word: &str) -> bool {
        self.known_words.contains(word)
    }

    /// Allows the model to repeat the names in `text`, but not its figures.
    pub fn register_words(&mut self, text: &str) {
        self.known_words
            .extend(split_lexemes(text).into_iter().map(|lexeme| lexeme.key));
    }

    /// Removes the facts of earlier runs, whose IDs would collide with new ones.
    pub fn clear_facts(&mut self) {
        self.facts.clear();
        self.figures
            .retain(|known_value| known_value.fact.is_none());
        self.dates.retain(|known_date| known_date.fact.is_none());
    }

    /// Registers a run's names and `facts`. In a comparison, `letter` prefixes the IDs of the run's
    /// facts.
    pub fn add_run(
        &mut self,
        run: &RunResult,
        letter: Option<char>,
        focus: Option<&AnalysisFocus>,
        facts: &[RunFact],
    ) {
        for position in run
            .portfolio
            .positions
            .iter()
            .map(|position| &position.name)
            .chain(run.portfolio.unmapped.iter().map(|position| &position.name))
        {
            self.register_name(position, [FactSubject::Holding(position.clone())]);
        }
        for (name, variable) in &run.variables {
            self.register_name(&variable.label, [FactSubject::Variable(name.clone())]);
        }
        for (id, event) in &run.events {
            self.register_name(id, [FactSubject::Event(id.clone())]);
            self.register_quotable_text(&event.description, true);
        }
        [&run.scenario, &run.world, &run.portfolio.name]
            .into_iter()
            .for_each(|text| self.register_words(text));
        let run_subject = letter.map(FactSubject::Run);
        self.register_name(&run.scenario, run_subject.clone());
        letter.inspect(|letter| self.register_name(&format!("run {letter}"), run_subject.clone()));
        for fact in facts {
            let id = letter.map_or(Some(&*fact.id), |letter| {
                fact.id.strip_prefix(letter)?.strip_prefix('.')
            });
            if let Some(id) = id {
                let scope = FactScope {
                    run: run_subject.clone(),
                    ..FactScope::from_fact_id(id, run, focus)
                };
                let start = scope.markets.iter().find_map(|market| {
                    if let FactSubject::Variable(name) = market {
                        run.variables.get(name)
                    } else {
                        None
                    }
                });
                self.add_fact(
                    fact,
                    scope,
                    start.map_or(f64::NAN, |variable| variable.start),
                );
            }
        }
    }

    /// `start` is the starting value of the variable that `fact` refers to, or NaN.
    fn add_fact(&mut self, fact: &RunFact, scope: FactScope, start: f64) {
        use QuantityUnit::{BasisPoints, Percent, Points, Unitless};
        use SignConvention::{Amount, Level, Loss, Move};
        let index = Some(self.facts.len());
        self.facts.push(fact.clone());
        let mut add_value = |value, unit, sign_convention| {
            self.figures.push(KnownValue {
                fact: index,
                value,
                unit,
                sign_convention,
                scope: scope.clone(),
            });
        };
        match fact.value {
            FactValue::Loss { value, fraction } | FactValue::Money { value, fraction } => {
                let sign_convention = if matches!(fact.value, FactValue::Loss { .. }) {
                    Loss
                } else {
                    Amount
                };
                add_value(value, Unitless, sign_convention);
                if let Some(fraction) = fraction {
                    add_value(100.0 * fraction, Percent, sign_convention);
                }
            }
            FactValue::Fraction { value } => add_value(100.0 * value, Percent, Amount),
            FactValue::Count { value } => add_value(value as f64, Unitless, Amount),
            FactValue::Level { value } => {
                add_value(value, Unitless, Level(start));
                add_value(value, Points, Level(start));
            }
            FactValue::Percent { value } => add_value(value, Percent, Level(start)),
            FactValue::RelativeMove { value } => add_value(100.0 * value, Percent, Move),
            FactValue::BasisPoints { value } => {
                add_value(value, BasisPoints, Move);
                add_value(value / 100.0, Points, Move);
            }
            FactValue::Move { value } => {
                add_value(value, Unitless, Move);
                add_value(value, Points, Move);
            }
            FactValue::Date { value } => {
                let date =
                    PartialDate::new(value.0.year(), value.0.month().into(), value.0.day().into());
                self.dates.push(KnownDate {
                    fact: index,
                    date,
                    scope,
                });
            }
            FactValue::Name { ref value } => {
                self.register_words(value);
                if fact.id.ends_with("onCondition") {
                    self.register_quotable_text(value, true);
                }
                let is_label = fact.id.ends_with(".label") || fact.id.ends_with(".names");
                self.register_name(value, scope.markets.into_iter().filter(|_| is_label));
            }
        }
    }

    /// Allows the model to repeat the figures in `text`, each scoped to the subjects named on its
    /// line. If `is_narrative`, a figure is registered only if its line names a subject or it is a
    /// duration or in basis points.
    pub fn register_quotable_text(&mut self, text: &str, is_narrative: bool) {
        self.register_words(text);
        for line in text.lines() {
            let tokens = tokenize_text(line, self);
            let named = tokens.iter().flat_map(|token| {
                if let TextTokenKind::Name(subjects) = &token.kind {
                    &subjects[..]
                } else {
                    &[]
                }
            });
            let scope = FactScope {
                markets: named.cloned().collect(),
                ..FactScope::default()
            };
            for (token_index, token) in tokens.iter().enumerate() {
                match token.kind {
                    TextTokenKind::Figure(figure)
                        if !is_narrative
                            || !scope.markets.is_empty()
                            || matches!(
                                figure.quantity.unit,
                                QuantityUnit::Time(_) | QuantityUnit::BasisPoints
                            ) =>
                    {
                        let context = TokenContext::new(&tokens, token_index);
                        let scope = if is_narrative
                            && let markets @ [_, ..] = &context.resolve_markets()[..]
                        {
                            FactScope {
                                markets: markets.to_vec(),
                                ..FactScope::default()
                            }
                        } else {
                            scope.clone()
                        };
                        self.figures.push(KnownValue {
                            fact: None,
                            value: figure.quantity.value,
                            unit: figure.quantity.unit,
                            sign_convention: SignConvention::Quoted(
                                context.resolve_direction(Some(figure.quantity)),
                            ),
                            scope,
                        });
                    }
                    TextTokenKind::Date(date) => self.dates.push(KnownDate {
                        fact: None,
                        date,
                        scope: FactScope::default(),
                    }),
                    _ => {}
                }
            }
        }
    }
}
