//! Parses brokers' symbols and security descriptions.

use jiff::civil::Date;

#[derive(Debug, PartialEq)]
pub struct OptionSymbol {
    pub underlying: String,
    pub expiry: Date,
    pub is_put: bool,
    pub strike: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BondDescription {
    /// In percent.
    pub coupon: f64,
    pub maturity: Date,
}

/// Converts to upper case and removes the punctuation that brokers add, as in `SPAXX**`, `$SPX` and
/// `BRK.B`.
pub fn normalize_ticker(symbol: &str) -> String {
    symbol
        .chars()
        .filter(char::is_ascii_alphanumeric)
        .collect::<String>()
        .to_uppercase()
}

/// Returns `Some(true)` for a put, `Some(false)` for a call, and `None` for any other word.
pub fn parse_is_put(word: &str) -> Option<bool> {
    match word.to_uppercase().as_str() {
        "P" | "PUT" => Some(true),
        "C" | "CALL" => Some(false),
        _ => None,
    }
}

/// Reads `AAPL  260619P00190000`, `-AAPL260619P190`, `AAPL 06/19/2026 190.00 P`, `AAPL 19JUN26 190
/// P` and `AAPL JUN 19 2026 $190 PUT`.
pub fn parse_option_symbol(text: &str) -> Option<OptionSymbol> {
    parse_compact_option(text).or_else(|| parse_verbose_option(text))
}

fn parse_compact_option(text: &str) -> Option<OptionSymbol> {
    let text = text.replace(' ', "").to_uppercase();
    let (head, strike) = text.split_at(text.rfind(['C', 'P'])?);
    let (underlying, expiry) = head.split_at_checked(head.len().checked_sub(6)?)?;
    let (right, strike) = strike.split_at(1);
    // The Options Clearing Corporation writes eight digits of thousandths.
    let strike_divisor = if strike.len() == 8 && !strike.contains('.') {
        1000.0
    } else {
        1.0
    };
    Some(OptionSymbol {
        underlying: Some(normalize_ticker(underlying)).filter(|ticker| !ticker.is_empty())?,
        expiry: Date::strptime("%y%m%d", expiry).ok()?,
        is_put: parse_is_put(right)?,
        strike: strike.parse::<f64>().ok()? / strike_divisor,
    })
}

fn parse_verbose_option(text: &str) -> Option<OptionSymbol> {
    let words: Vec<&str> = text.split_whitespace().collect();
    let [underlying, date @ .., strike, right] = &words[..] else {
        return None;
    };
    Some(OptionSymbol {
        is_put: parse_is_put(right)?,
        strike: strike.trim_start_matches('$').parse().ok()?,
        expiry: parse_us_date(&date.join(" "))?,
        underlying: normalize_ticker(underlying),
    })
}

/// Parses a date in a US security description, where the month precedes the day.
fn parse_us_date(text: &str) -> Option<Date> {
    let formats = [
        "%m/%d/%y",
        "%m/%d/%Y",
        "%d%b%y",
        "%b %d %Y",
        "%b %d '%y",
        "%Y-%m-%d",
    ];
    formats
        .iter()
        .find_map(|format| Date::strptime(format, text).ok())
}

/// Parses the coupon and maturity from a description such as `US TREASURY NOTE 4.25% 05/15/2035`.
pub fn parse_bond_description(description: &str) -> Option<BondDescription> {
    let iter_words = || description.split_whitespace();
    let coupon = iter_words().find_map(|word| word.strip_suffix('%')?.parse().ok())?;
    Some(BondDescription {
        coupon,
        maturity: iter_words().find_map(parse_us_date)?,
    })
}

/// Returns the root symbol of a futures contract: `ES` for `ESM6`, `/ESM26` or `ES`.
pub fn parse_futures_root(symbol: &str) -> String {
    let ticker = normalize_ticker(symbol.split([' ', '=']).next().unwrap_or_default());
    let undated = ticker.trim_end_matches(|c: char| c.is_ascii_digit());
    match undated.strip_suffix(|month| "FGHJKMNQUVXZ".contains(month)) {
        Some(root) if undated.len() < ticker.len() => root.to_owned(),
        _ => ticker,
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn parses_all_broker_option_formats() {
        let expected = OptionSymbol {
            underlying: "PCAR".into(),
            expiry: date(2026, 6, 19),
            is_put: true,
            strike: 92.5,
        };
        for text in [
            "PCAR  260619P00092500",
            " -PCAR260619P92.5",
            "PCAR 06/19/2026 92.50 P",
            "PCAR 19JUN26 92.5 P",
            "PCAR JUN 19 2026 $92.5 PUT",
        ] {
            assert_eq!(
                parse_option_symbol(text).as_ref(),
                Some(&expected),
                "{text}"
            );
        }
        for text in [
            "PCAR",
            "912828C57",
            "CLASS C",
            "日本語のPC",
            "ALPHABET INC CLASS C",
        ] {
            assert_eq!(parse_option_symbol(text), None, "{text}");
        }
    }

    #[test]
    fn extracts_futures_root_symbol() {
        assert_eq!(
            ["ESM3", "/ZNH26", "6EZ6", "NQ", "CL=F"].map(parse_futures_root),
            ["ES", "ZN", "6E", "NQ", "CL"]
        );
    }
}
