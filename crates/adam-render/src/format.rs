//! Number, date and list formatting.

use adam_portfolio::NetValue;
use jiff::civil::{DateTime, Time};

pub use adam_core::limits::format_thousands;

/// The magnitude at which integer digits approach the 15 to 16 significant digits of an `f64`.
const SCIENTIFIC_THRESHOLD: f64 = 1e15;
/// The magnitude from which a number has more than four integer digits.
const ABBREVIATION_THRESHOLD: f64 = 1e4;
const MAX_DECIMALS: i32 = 6;
/// The smallest magnitude that [`MAX_DECIMALS`] can show.
const ZERO_THRESHOLD: f64 = 1e-6;

/// Formats `value` with `decimals` decimal places and thousands separators. Never returns "-0".
pub fn format_fixed(value: f64, decimals: usize) -> String {
    if !value.is_finite() || value.abs() >= SCIENTIFIC_THRESHOLD {
        return format!("{value:.2e}");
    }
    let digits = format!("{:.decimals$}", value.abs());
    let (integer_part, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
    let sign = if value < 0.0 && digits.contains(|c| ('1'..='9').contains(&c)) {
        "-"
    } else {
        ""
    };
    format!(
        "{sign}{}{fraction}",
        format_thousands(integer_part.parse().unwrap_or_default())
    )
}

/// Formats `value` to about `digits` significant digits, keeping all integer digits.
pub fn format_significant(value: f64, digits: i32) -> String {
    let magnitude = if value == 0.0 {
        digits - 1
    } else {
        value.abs().log10().floor() as i32
    };
    format_fixed(
        value,
        (digits - 1)
            .saturating_sub(magnitude)
            .clamp(0, MAX_DECIMALS) as usize,
    )
}

/// Formats `amount` to three significant digits: `489k`, `1.25M`.
pub fn format_money(amount: f64) -> String {
    format_abbreviated(amount, 3)
}

/// Formats a number of any magnitude: `0.03125`, `4,512` or `489k`.
pub fn format_number(value: f64) -> String {
    if value.abs() >= ABBREVIATION_THRESHOLD {
        format_money(value)
    } else {
        format_significant(value, 4)
    }
}

/// Formats a value from a table's time column, which is a string or a number.
pub fn format_time_value(time: &serde_json::Value) -> String {
    time.as_str()
        .map_or_else(|| time.to_string(), str::to_owned)
}

/// Formats `amount` to one significant digit, the precision of an error estimate.
pub fn format_error_estimate(amount: f64) -> String {
    format_abbreviated(amount, 1)
}

fn format_abbreviated(amount: f64, digits: i32) -> String {
    let rounded: f64 = format!("{amount:.*e}", digits as usize - 1)
        .parse()
        .unwrap_or(amount);
    match [(1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")]
        .into_iter()
        .find(|&(scale, _)| rounded.abs() >= scale)
    {
        Some((scale, suffix)) => format_significant(rounded / scale, digits) + suffix,
        None if rounded.abs() < ZERO_THRESHOLD => "0".to_owned(),
        None => format_significant(rounded, digits),
    }
}

pub fn format_percent(fraction: f64) -> String {
    format!("{}%", format_fixed(100.0 * fraction, 1))
}

/// Returns `3.54M (35.4%)`, or the amount alone where a percentage of `net_value` is undefined.
pub fn format_amount_and_share(amount: f64, net_value: NetValue) -> String {
    match net_value.to_fraction(amount) {
        Some(fraction) => format!("{} ({})", format_money(amount), format_percent(fraction)),
        None => format_money(amount),
    }
}

/// Formats a fraction of paths. Returns 0% or 100% only if `fraction` is exactly 0 or 1.
pub fn format_frequency(fraction: f64) -> String {
    match fraction {
        0.0 => "0%".to_owned(),
        1.0 => "100%".to_owned(),
        ..0.0005 => "<0.1%".to_owned(),
        0.9995.. => ">99.9%".to_owned(),
        _ => format_percent(fraction),
    }
}

/// Formats a variable's value, with a percent sign if `is_rate`.
pub fn format_level(value: f64, is_rate: bool) -> String {
    if is_rate {
        format!("{}%", format_fixed(value, 2))
    } else {
        format_significant(value, 4)
    }
}

/// Formats a change by market convention: `+45 bp`, `-12.0%` or `+3.20`.
pub fn format_market_move(from: f64, to: f64, is_rate: bool, is_price: bool) -> String {
    match (is_rate, is_price) {
        (true, _) => add_plus_sign(format_fixed(100.0 * (to - from), 0)) + " bp",
        (_, true) => add_plus_sign(format_percent(to / from - 1.0)),
        _ => add_plus_sign(format_significant(to - from, 3)),
    }
}

/// Prefixes a formatted positive number with a plus sign.
pub fn add_plus_sign(number: String) -> String {
    if number.starts_with('-') || !number.contains(|c| ('1'..='9').contains(&c)) {
        number
    } else {
        format!("+{number}")
    }
}

pub fn format_date(datetime: DateTime) -> String {
    datetime
        .strftime(if datetime.time() == Time::midnight() {
            "%-d %b %Y"
        } else {
            "%-d %b %Y %H:%M"
        })
        .to_string()
}

pub fn format_bytes(count: u64) -> String {
    match count {
        ..1_000_000 => format!("{} kB", count.div_ceil(1000)),
        1_000_000..1_000_000_000 => format!("{} MB", format_significant(count as f64 / 1e6, 3)),
        _ => format!("{} GB", format_significant(count as f64 / 1e9, 3)),
    }
}

/// Returns the last component of `path`; the directories are machine-specific.
pub fn get_file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

pub fn capitalize_first(text: &str) -> String {
    let mut chars = text.chars();
    chars
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(chars)
        .collect()
}

/// Formats `count` with a pluralized noun: `1 path`, `2,048 paths`.
pub fn format_count(count: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        format_thousands(count),
        if count == 1 { "" } else { "s" }
    )
}

/// Formats `items` as `a, b and c`. Two or more items beyond `max_items` become "N others".
pub fn format_list<S: AsRef<str>>(items: impl IntoIterator<Item = S>, max_items: usize) -> String {
    let mut items: Vec<String> = items
        .into_iter()
        .map(|item| item.as_ref().to_owned())
        .collect();
    if items.len() > max_items.saturating_add(1) {
        let omitted_count = items.split_off(max_items).len();
        items.push(format!("{omitted_count} others"));
    }
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// Joins `words` into a shell-quoted command line.
pub fn format_command_line(words: &[String]) -> String {
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_else(|_| words.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_amounts_to_three_significant_digits() {
        assert_eq!(
            [489_400.0, -1_254_000.0, 999_900.0, 12.34, -1e-9].map(format_money),
            ["489k", "-1.25M", "1.00M", "12.3", "0"]
        );
    }

    #[test]
    fn preserves_integer_digits() {
        assert_eq!(
            [67_501.5, 1.15784, -0.00001].map(|x| format_significant(x, 4)),
            ["67,502", "1.158", "-0.000010"]
        );
        assert_eq!(format_fixed(-0.001, 1), "0.0");
    }

    #[test]
    fn never_rounds_frequency_to_zero_or_one() {
        assert_eq!(
            [0.0, 0.0001, 0.607, 0.9999].map(format_frequency),
            ["0%", "<0.1%", "60.7%", ">99.9%"]
        );
    }
}
