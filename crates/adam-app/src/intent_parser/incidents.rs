//! Sentences about a table or a profile's metrics, and follow-ups to an anomaly or investigation.

use adam_investigation::connection_string::is_database_url;

use super::{
    Incident, Intent, ParseContext, ProfileMetrics,
    date_range::{DateRange, is_time_word},
    lexer::get_extension,
    questions::{ParsedArguments, build_arguments},
    sentence_words::{SentenceWords, is_keyword},
};

const BUSINESS_METRICS: &str = "revenue sales orders signups conversion latency";

// Heuristic word limits. In a longer sentence, the keywords are likely to be incidental.
const MAX_ACTION_REQUEST_WORDS: usize = 4;
const MAX_LIST_REQUEST_WORDS: usize = 5;
const MAX_ESCALATION_WORDS: usize = 5;
const MAX_DEMO_REQUEST_WORDS: usize = 6;
const MAX_TABLE_CHANGE_WORDS: usize = 7;

pub fn parse_incident_request(
    sentence_words: &SentenceWords,
    context: &dyn ParseContext,
) -> Option<Intent> {
    if sentence_words.has_keyword("if") || sentence_words.is_negated(sentence_words.lowercase.len())
    {
        return None;
    }
    // An explicitly named profile metric takes precedence over the latest incident.
    parse_record_command(sentence_words)
        .or_else(|| {
            parse_follow_up(sentence_words, context)
                .filter(|_| match_profile_metrics(sentence_words, context).is_empty())
        })
        .map(Intent::Command)
        .or_else(|| parse_table_request(sentence_words, context))
}

/// Parses commands on stored anomalies, investigations and actions, and the request for the demo
/// profile.
fn parse_record_command(sentence_words: &SentenceWords) -> ParsedArguments {
    let word_count = sentence_words.lowercase.len();
    let has_keyword = |keyword| sentence_words.has_keyword(keyword);
    let find_id = |letter: char| {
        let is_id = |word: &&String| {
            word.strip_prefix(letter)
                .is_some_and(|number| number.parse::<u64>().is_ok())
        };
        sentence_words.lowercase.iter().find(is_id)
    };
    let rank = sentence_words.lowercase.iter().find_map(|word| {
        let ordinal = ["first", "second", "third", "fourth"]
            .iter()
            .position(|keyword| keyword == word);
        ordinal.map(|index| index + 1).or(word.parse().ok())
    });
    match (find_id('a'), find_id('i'), rank) {
        (Some(id), ..) if has_keyword("investigate explain look cause why") => Some(
            [
                build_arguments(["investigate", id])?,
                parse_dimensions(sentence_words),
            ]
            .concat(),
        ),
        (_, Some(id), _) if has_keyword("show open") => {
            build_arguments(["investigations", "show", id])
        }
        (.., Some(rank))
            if has_keyword("propose do take carry") && has_keyword("action recommendation")
                || has_keyword("propose") && word_count <= MAX_ACTION_REQUEST_WORDS =>
        {
            build_arguments(["actions", "propose", &rank.to_string()])
        }
        _ if word_count <= MAX_ACTION_REQUEST_WORDS
            && has_keyword("list show")
            && has_keyword("action") =>
        {
            build_arguments(["actions", "list"])
        }
        _ if word_count <= MAX_LIST_REQUEST_WORDS
            && sentence_words
                .lowercase
                .iter()
                .any(|word| word == "investigations") =>
        {
            build_arguments(["investigations", "list"])
        }
        _ if word_count <= MAX_DEMO_REQUEST_WORDS
            && has_keyword("demo")
            && has_keyword("make load try create set") =>
        {
            build_arguments(["profile", "demo"])
        }
        _ => None,
    }
}

/// Parses a follow-up such as "what caused it?", "break it down by region" or "what about last
/// week?". It matches only if every word can refer to the open incident.
fn parse_follow_up(sentence_words: &SentenceWords, context: &dyn ParseContext) -> ParsedArguments {
    const QUESTION_WORDS: &str =
        "why cause reason behind happen wrong explain investigate look dig do cost";
    const FILLER_WORDS: &str = "what what's how about is was were did has went can should could we us i you \
        please ok so now and then it that this the a an into again try same instead only just where \
        come came root drop dip spike fall rise jump change shift anomaly latest newest one break \
        down up go split slice cut show me much";
    // Most sentences are not about an incident, so this check avoids reading the store for them.
    (sentence_words.has_keyword(QUESTION_WORDS)
        || sentence_words.has_keyword("by about since table management escalate"))
    .then_some(())?;
    let Incident {
        id,
        source,
        metric,
        escalation,
    } = context.find_open_incident()?;
    let table = sentence_words
        .find_keyword("table")
        .and_then(|index| sentence_words.raw[..index].last());
    if let Some(table) = table.filter(|_| {
        is_database_url(&source)
            && sentence_words.has_keyword("check look try about")
            && sentence_words.lowercase.len() <= MAX_TABLE_CHANGE_WORDS
    }) {
        return build_arguments(["detect", &source, "--table", table]);
    }
    if sentence_words.lowercase.len() <= MAX_ESCALATION_WORDS
        && (sentence_words.has_keyword("escalate")
            || sentence_words.has_keyword("tell notify")
                && sentence_words.has_keyword("management"))
    {
        return build_arguments(["actions", "propose", &escalation?.to_string(), "--of", &id]);
    }

    let by_option = parse_dimensions(sentence_words);
    let names = by_option
        .iter()
        .chain([&metric])
        .flat_map(|text| text.split(|c: char| !c.is_alphanumeric()));
    let is_known = |word: &String| {
        is_keyword(word, QUESTION_WORDS)
            || is_keyword(word, FILLER_WORDS)
            || is_time_word(word)
            || word == "by"
            || is_keyword(word, "revenue sales") && metric.starts_with("sum")
            || word
                .split('_')
                .all(|part| names.clone().any(|name| name.eq_ignore_ascii_case(part)))
    };
    sentence_words
        .lowercase
        .iter()
        .all(is_known)
        .then_some(())?;
    let options = [
        DateRange::parse(&sentence_words.lowercase, context.get_current_date())?.to_options(),
        by_option.clone(),
    ]
    .concat();
    match options.is_empty() {
        true if !sentence_words.has_keyword(QUESTION_WORDS)
            || sentence_words.lowercase[0] == "do" =>
        {
            None
        }
        true if id.starts_with('i') => build_arguments(["investigations", "show", &id]),
        _ => Some([build_arguments(["investigate", &id])?, options].concat()),
    }
}

fn parse_table_request(
    sentence_words: &SentenceWords,
    context: &dyn ParseContext,
) -> Option<Intent> {
    let has_keyword = |keyword| sentence_words.has_keyword(keyword);
    let requests_detection = has_keyword("anomaly anomalies unusual odd outlier")
        || sentence_words.has_phrase("change point")
        || has_keyword("anything something") && has_keyword("wrong amiss");
    let requests_cause = has_keyword("why investigate")
        || has_keyword("happen wrong behind caused") && has_keyword("what what's");
    let build_unrecognized = |reason: &str| Some(Intent::Unrecognized(Some(reason.to_owned())));

    let is_table = |word: &&str| {
        ["csv", "tsv", "gz", "parquet", "xlsx", "xls", "ods"].contains(&&*get_extension(word))
    };
    let database = sentence_words
        .raw
        .iter()
        .copied()
        .find(|word| is_database_url(word));
    let file = sentence_words.raw.iter().copied().find(is_table);
    (requests_detection || requests_cause || database.is_some()).then_some(())?;

    // A file mentioned with a loss is a portfolio, not an event table.
    let is_event_table = requests_detection
        || !has_keyword("loss lose lost portfolio book holding position run scenario hedge");
    let sources = match database.or(file.filter(|_| is_event_table)) {
        Some(source) => vec![vec![source.to_owned()]],
        None => match_profile_metrics(sentence_words, context),
    };
    if sources.is_empty() {
        (has_keyword(BUSINESS_METRICS) || requests_detection && has_keyword("look find detect"))
            .then_some(())?;
        return build_unrecognized(
            "No saved profile has that metric. Name its file or database, as in \"why did revenue drop in \
             orders.csv?\". `profile demo` creates a sample profile.",
        );
    }
    let (verb, options) = match DateRange::parse(
        &sentence_words.lowercase,
        context.get_current_date(),
    ) {
        _ if !has_keyword("why") && (requests_detection || !requests_cause) => {
            ("detect", Vec::new())
        }
        Some(date_range) => (
            "investigate",
            [date_range.to_options(), parse_dimensions(sentence_words)].concat(),
        ),
        None => {
            return build_unrecognized(
                "I cannot parse the date range. Say \"last week\", \"the last 10 days\", \"in March\" \
                 or \"since 22 December\".",
            );
        }
    };
    let build_command =
        |source: Vec<String>| [vec![verb.to_owned()], source, options.clone()].concat();
    Some(
        match Vec::from_iter(sources.into_iter().map(build_command)) {
            mut choices if choices.len() == 1 => Intent::Command(choices.remove(0)),
            choices => Intent::Question {
                question: "Which do you mean?".to_owned(),
                choices,
            },
        },
    )
}

/// Returns the command arguments for each profile metric that the sentence names.
fn match_profile_metrics(
    sentence_words: &SentenceWords,
    context: &dyn ParseContext,
) -> Vec<Vec<String>> {
    let mut candidates = Vec::new();
    for ProfileMetrics { profile, metrics } in context.list_profile_metrics() {
        let mentioned = metrics
            .into_iter()
            .filter(|metric| sentence_words.mentions_name(metric));
        candidates.extend(mentioned.map(|metric| (profile.clone(), metric)));
    }
    if candidates
        .iter()
        .any(|(profile, metric)| profile != metric && sentence_words.mentions_name(profile))
    {
        candidates.retain(|(profile, _)| sentence_words.mentions_name(profile));
    }
    let build_arguments = |(profile, metric)| vec![profile, "--metric".to_owned(), metric];
    candidates.into_iter().map(build_arguments).collect()
}

/// Returns the `--by` option for the columns in "… by region, payment method and platform".
fn parse_dimensions(sentence_words: &SentenceWords) -> Vec<String> {
    const TERMINATORS: &str =
        "last past this since from after on in over during yesterday between instead please";
    let Some(by_index) = sentence_words
        .lowercase
        .iter()
        .rposition(|word| word == "by")
    else {
        return Vec::new();
    };
    let is_terminator = |word: &String| TERMINATORS.split(' ').any(|terminator| terminator == word);
    let length = sentence_words.lowercase[by_index + 1..]
        .iter()
        .take_while(|word| !is_terminator(word))
        .count();
    // Splits the original text, because the commas separate the columns.
    let raw_words: Vec<&str> = sentence_words
        .text
        .split_whitespace()
        .skip(by_index + 1)
        .take(length)
        .collect();
    let list = raw_words
        .join(" ")
        .trim_end_matches(['?', '.', '!'])
        .replace(" and ", ",");
    let columns: Vec<&str> = list
        .split(',')
        .map(str::trim)
        .filter(|column| !column.is_empty())
        .collect();
    // "By 10%" and "by so much" are sizes, not columns.
    let is_size = |word: &str| {
        !word.starts_with(char::is_alphabetic)
            || ["so", "that", "a", "half", "much"].contains(&word)
    };
    match columns.is_empty() || list.split_whitespace().any(is_size) {
        true => Vec::new(),
        false => vec!["--by".to_owned(), columns.join(",")],
    }
}
