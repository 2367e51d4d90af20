//! Sentences about agents, reviews and the audit log. They do not refer to the world, so they are
//! parsed from a plain word list.
//!
//! A sentence never makes a review decision: "approve it" only shows what awaits approval.

use adam_core::names::normalize_name;

use super::{
    ParseContext,
    questions::{ParsedArguments, build_arguments},
    sentence_words::SentenceWords,
    tokens::MIN_ID_LENGTH,
};

pub fn parse_agent_command(
    sentence_words: &SentenceWords,
    context: &dyn ParseContext,
) -> ParsedArguments {
    let SentenceWords { raw, lowercase, .. } = sentence_words;
    let find_keyword = |keywords| sentence_words.find_keyword(keywords);
    let has_keyword = |keywords| sentence_words.has_keyword(keywords);
    let has_phrase = |phrase| sentence_words.has_phrase(phrase);
    let request_index = find_keyword("agent").filter(|&index| {
        index > 0
            && ["an", "new", "another"].contains(&lowercase[index - 1].as_str())
            && find_keyword("need want create make build write propose request add like")
                .is_some_and(|verb| verb < index)
    });
    // The task description of a requested agent may contain "not", so only the words before it are
    // checked.
    if sentence_words.is_negated(request_index.unwrap_or(lowercase.len())) {
        return None;
    }
    if let Some(index) = request_index {
        let task: Vec<&str> = raw[index + 1..]
            .iter()
            .copied()
            .skip_while(|word| ["that", "which", "to", "for", "can", "who", "will"].contains(word))
            .collect();
        return match task.iter().find(|word| super::lexer::is_file(word)) {
            Some(file) => build_arguments(["agents", "request", "--file", file]),
            None => (!task.is_empty()).then(|| {
                build_arguments(["agents", "request", task.join(" ").trim_start_matches('-')])
            })?,
        };
    }
    if let Some(command) = parse_agent_update(sentence_words, context) {
        return Some(command);
    }
    let is_id = |word: &&str| {
        word.len() >= MIN_ID_LENGTH
            && word.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
            && !word.starts_with('-')
    };

    let is_about_review = has_keyword("proposal approval approve")
        || has_keyword("review")
            && (has_keyword("await awaiting pending waiting queue anything")
                || [
                    "to review",
                    "me review",
                    "review them",
                    "for review",
                    "need review",
                    "needs review",
                    "my review",
                ]
                .into_iter()
                .any(has_phrase)
                || lowercase.len() == 1);
    match () {
        () if has_phrase("audit log") || has_phrase("audit trail") || *lowercase == ["audit"] => {
            match has_keyword("verify check intact tampered tamper whole") {
                true => build_arguments(["audit", "verify"]),
                false => build_arguments(["audit"]),
            }
        }
        () if has_phrase("who approved") => {
            build_arguments(["audit", "--action", "proposal.approved"])
        }
        // "What if the Fed approves a cut of 50 bp" is not about review.
        () if !is_about_review
            || has_keyword("if")
            || raw
                .iter()
                .any(|word| word.starts_with(|c: char| c.is_ascii_digit()) && !is_id(word)) =>
        {
            None
        }
        () => match raw.iter().copied().find(is_id) {
            Some(id) => build_arguments(["proposals", "show", id]),
            None if has_keyword("rejected") && !has_keyword("approve") => {
                build_arguments(["proposals", "list", "--status", "rejected"])
            }
            None if has_keyword("proposal")
                && !has_keyword("await awaiting pending waiting review approve open") =>
            {
                build_arguments(["proposals", "list"])
            }
            None => build_arguments(["proposals", "list", "--awaiting"]),
        },
    }
}

/// Parses a request to disable, enable or roll back an agent. "The currency agent" matches the
/// agent whose ID contains "currency", if it is unique.
fn parse_agent_update(
    sentence_words: &SentenceWords,
    context: &dyn ParseContext,
) -> ParsedArguments {
    let has_switch_phrase = |state: &str| {
        ["turn", "switch"]
            .iter()
            .any(|verb| sentence_words.has_phrase(&format!("{verb} {state}")))
    };
    let verb = match () {
        () if sentence_words.has_keyword("disable stop suspend withdraw retire")
            || has_switch_phrase("off") =>
        {
            "disable"
        }
        () if sentence_words.has_keyword("enable re-enable") || has_switch_phrase("on") => "enable",
        () if sentence_words.has_keyword("rollback revert")
            || sentence_words.has_keyword("roll") && sentence_words.has_keyword("back") =>
        {
            "rollback"
        }
        () => return None,
    };
    let index = sentence_words
        .lowercase
        .iter()
        .position(|word| word.ends_with("agent") && word.starts_with(char::is_alphabetic))?;
    let word = match sentence_words.lowercase[index].strip_suffix("agent")? {
        "" => normalize_name(
            sentence_words.lowercase[..index]
                .last()
                .filter(|word| word.len() > 1 && *word != "the")?,
        ),
        prefix => normalize_name(prefix),
    };
    let is_match = |id: &str| {
        id.split(',')
            .next()
            .is_some_and(|id| normalize_name(id).contains(&word))
    };
    let mut agents = context.list_agent_ids();
    let mut proposals = context.list_proposals();
    agents.retain(|id| is_match(id));
    proposals.retain(|proposal| is_match(&proposal.summary));
    match (&agents[..], &proposals[..]) {
        ([], [proposal, ..]) if sentence_words.has_keyword("withdraw") => {
            build_arguments(["proposals", "show", &proposal.id])
        }
        _ if sentence_words.lowercase[index] != "agent" => {
            build_arguments(["agents", verb, sentence_words.raw[index]])
        }
        ([only], _) => build_arguments(["agents", verb, only]),
        _ => build_arguments(["agents", "list"]),
    }
}
