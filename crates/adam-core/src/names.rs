//! Name normalization and fuzzy matching of user input against known names.

use std::borrow::Cow;

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, IntoDeserializer},
};
use unicode_normalization::{UnicodeNormalization, is_nfc};

/// Converts `name` to Unicode NFC, since programs differ in whether they write `é` as one code
/// point or two.
pub fn normalize_unicode(name: &str) -> Cow<'_, str> {
    if name.is_ascii() || is_nfc(name) {
        name.into()
    } else {
        Cow::Owned(name.nfc().collect())
    }
}

/// Returns the form in which names are compared: `S&P 500`, `sp500` and `SP_500` all become
/// `sp500`.
pub fn normalize_name(name: &str) -> String {
    normalize_unicode(name)
        .chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

/// Deserializes an enum whose variants are named in lower case, from text in any letter case.
pub fn deserialize_ignoring_case<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> Result<T, D::Error> {
    let name = String::deserialize(deserializer)?.to_lowercase();
    T::deserialize(name.into_deserializer())
}

/// As [`deserialize_ignoring_case`], for a field that may be null.
pub fn deserialize_option_ignoring_case<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    Option::<String>::deserialize(deserializer)?
        .map(|name| deserialize_ignoring_case(name.into_deserializer()))
        .transpose()
}

/// Returns the candidate with the smallest Damerau–Levenshtein distance from `input`, if it is
/// close enough to be a typo.
pub fn find_closest_name<'a>(
    input: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let input = normalize_name(input);
    /// Edit distance is quadratic in length, so longer input is not matched.
    const MAX_INPUT_BYTES: usize = 200;
    /// One edit is tolerated per this many bytes; a heuristic that trades missed typos against
    /// false suggestions.
    const BYTES_PER_EDIT: usize = 4;
    /// Caps the tolerated distance for long names; a heuristic.
    const MAX_EDITS: usize = 15;
    if input.len() > MAX_INPUT_BYTES {
        return None;
    }
    let max_distance = input.len().div_ceil(BYTES_PER_EDIT).min(MAX_EDITS);
    candidates
        .into_iter()
        .filter_map(|name| {
            let normalized = normalize_name(name);
            let distance = (normalized.len().abs_diff(input.len()) <= max_distance)
                .then(|| strsim::damerau_levenshtein(&input, &normalized))?;
            (distance <= max_distance).then_some((distance, name))
        })
        .min()
        .map(|(_, name)| name)
}

/// Builds the hint for an unknown name: the closest candidate, or else a list of the candidates.
pub fn suggest_name<'a>(input: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    const MAX_LISTED_NAMES: usize = 12;
    let candidates: Vec<&str> = candidates.into_iter().collect();
    let normalized = normalize_name(input);
    let find_substring_match = || {
        candidates.iter().copied().find(|candidate| {
            normalized.len() > 2 && normalize_name(candidate).contains(&normalized)
        })
    };
    match find_closest_name(input, candidates.iter().copied()).or_else(find_substring_match) {
        Some(name) => format!("Did you mean `{name}`?"),
        None if candidates.is_empty() => "There are none to choose from.".to_owned(),
        None if candidates.len() > MAX_LISTED_NAMES => format!(
            "Choose from {} and {} more.",
            candidates[..MAX_LISTED_NAMES].join(", "),
            candidates.len() - MAX_LISTED_NAMES
        ),
        None => format!("Choose from {}.", candidates.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEYS: [&str; 3] = ["duration", "trigger", "eventDefinition"];

    #[test]
    fn suggests_closest_name_for_typo() {
        assert_eq!(suggest_name("durtaion", KEYS), "Did you mean `duration`?");
        assert_eq!(
            suggest_name("definition", KEYS),
            "Did you mean `eventDefinition`?"
        );
    }

    #[test]
    fn normalizes_combining_accents() {
        assert_eq!(normalize_name("CAFE\u{301}"), "café");
    }

    #[test]
    fn lists_candidates_when_none_is_close() {
        assert_eq!(
            suggest_name("colour", KEYS),
            "Choose from duration, trigger, eventDefinition."
        );
    }
}
