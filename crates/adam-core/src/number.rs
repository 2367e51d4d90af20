//! Parses counts and amounts in the notations that users type.

/// Exclusive upper bound on an amount. A heuristic far above any portfolio's value in any currency.
const MAX_AMOUNT: f64 = 1e24;

/// Parses a positive amount such as `2500000`, `$2.5M` or `1bn`.
pub fn parse_amount(text: &str) -> Result<f64, String> {
    let text = text
        .trim_start_matches('$')
        .to_lowercase()
        .replace("bn", "b");
    let amount = parse_number(&text.replace('b', "e9"))
        .filter(|amount| (f64::MIN_POSITIVE..MAX_AMOUNT).contains(amount));
    amount.ok_or_else(|| "write an amount above zero, such as 2500000 or 2.5M".to_owned())
}

/// Parses `50000`, `50,000`, `50_000`, `50k` or `5e4`. A count that overflows saturates at
/// `u64::MAX`, so that the caller's limit check reports it.
pub fn parse_count(text: &str) -> Result<u64, String> {
    let count = parse_number(text).filter(|count| *count >= 0.0 && count.fract() == 0.0);
    count
        .map(|count| count as u64)
        .ok_or_else(|| "write a whole number, such as 50000".to_owned())
}

fn parse_number(text: &str) -> Option<f64> {
    let mut groups = text.split('.').next()?.split([',', '_']).skip(1);
    let digits = text
        .replace([',', '_'], "")
        .to_lowercase()
        .replace('k', "e3")
        .replace('m', "e6");
    digits
        .parse()
        .ok()
        .filter(|_| groups.all(|group| group.len() == 3))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_counts_with_separators_and_suffixes() {
        for text in ["50000", "50,000", "50_000", "50K", "5e4", "0.05m"] {
            assert_eq!(parse_count(text), Ok(50_000), "{text}");
        }
        for text in ["", "-1", "1.5", "1,5", "many", "nan", "inf"] {
            assert!(parse_count(text).is_err(), "{text}");
        }
    }
}
