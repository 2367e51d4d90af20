//! Parses column headers and file names that denote currencies.

use crate::world::Variable;

/// ISO 4217 codes that are recognised in labels. The first seven are in the market's order of
/// precedence, in which the earlier currency of a pair is its base.
const CURRENCY_CODES: &str = "EUR GBP AUD NZD USD CAD CHF AED ARS BGN BRL CLP CNH CNY COP CZK DKK EGP HKD \
    HUF IDR ILS INR ISK KRW MXN MYR NOK PHP PLN RON RUB SAR SEK SGD THB TRY TWD ZAR JPY";

/// Words of a header that do not change which rate it denotes.
const FILLER_WORDS: &str = "U S K US UK BRITISH JAPANESE SPOT FX EXCHANGE RATE CLOSE LAST PRICE \
    CURNCY";

/// An ISO 4217 code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Currency(&'static str);

/// A rate in units of `quote` per one unit of `base`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CurrencyPair {
    pub base: Currency,
    pub quote: Currency,
}

/// What a header or file name states about an exchange rate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CurrencyLabel {
    /// Both currencies and the direction.
    Pair(CurrencyPair),
    /// Both currencies, in a form that publishers use for either direction, such as `USD/EUR`.
    Undirected(CurrencyPair),
    /// One currency only.
    Bare(Currency),
}

impl Currency {
    pub const EUR: Self = Self("EUR");
    pub const GBP: Self = Self("GBP");
    pub const JPY: Self = Self("JPY");
    pub const USD: Self = Self("USD");
    pub const CHF: Self = Self("CHF");

    fn from_code(code: &str) -> Option<Self> {
        CURRENCY_CODES
            .split(' ')
            .find(|candidate| *candidate == code)
            .map(Self)
    }

    fn from_word(word: &str) -> Option<Self> {
        Self::from_code(word).or(match word.trim_end_matches('S') {
            "EURO" => Some(Self::EUR),
            "POUND" | "STERLING" => Some(Self::GBP),
            "YEN" => Some(Self::JPY),
            "DOLLAR" => Some(Self::USD),
            _ => None,
        })
    }

    fn get_precedence(self) -> Option<usize> {
        CURRENCY_CODES.split(' ').position(|code| code == self.0)
    }
}

impl CurrencyPair {
    /// Parses the pair from a variable's unit, such as `USD per EUR`.
    pub fn from_variable(variable: &Variable) -> Option<Self> {
        let (quote, base) = variable.unit.as_deref()?.split_once(" per ")?;
        Some(Self {
            base: Currency::from_code(&base.to_uppercase())?,
            quote: Currency::from_code(&quote.to_uppercase())?,
        })
    }

    #[must_use]
    pub fn to_inverse(self) -> Self {
        Self {
            base: self.quote,
            quote: self.base,
        }
    }

    pub fn contains_currency(self, currency: Currency) -> bool {
        self.base == currency || self.quote == currency
    }

    /// Parses a ticker such as `EURUSD`.
    fn from_ticker(word: &str) -> Option<Self> {
        let (base, quote) = word.split_at_checked(3)?;
        Some(Self {
            base: Currency::from_code(base)?,
            quote: Currency::from_code(quote)?,
        })
    }

    /// Finds an ECB or Bundesbank series key, such as `EXR.D.USD.EUR.SP00.A`: the data set, the
    /// frequency, the currency and its denominator. Only spot rates (`SP00`, `BB`) are accepted.
    fn from_series_key(words: &[&str]) -> Option<Self> {
        words.windows(5).find_map(|key| match *key {
            ["EXR", _, quote, base, "SP00"] | ["BBEX3", _, quote, base, "BB"] => Some(Self {
                base: Currency::from_code(base)?,
                quote: Currency::from_code(quote)?,
            }),
            _ => None,
        })
    }
}

impl CurrencyLabel {
    /// Parses a column header. One with any other word, such as `EURUSD volatility`, is not an
    /// exchange rate.
    pub fn parse_header(header: &str) -> Option<Self> {
        let header = header.to_uppercase();
        let mut words = split_words(&header);
        if let Some(pair) = CurrencyPair::from_series_key(&words) {
            return Some(Self::Pair(pair));
        }
        words.retain(|word| !FILLER_WORDS.split(' ').any(|filler| filler == *word));
        words.dedup_by(|later, earlier| (*earlier, *later) == ("POUND", "STERLING"));
        Self::parse_words(&words)
    }

    /// Parses a file name. Other words are ignored, as in `eurusd_daily.csv`.
    pub fn parse_file_name(file_name: &str) -> Option<Self> {
        let file_name = file_name.to_uppercase();
        let words = split_words(&file_name);
        let find_label = |length| words.windows(length).find_map(Self::parse_words);
        CurrencyPair::from_series_key(&words)
            .map(Self::Pair)
            .or_else(|| [3, 2, 1].into_iter().find_map(find_label))
    }

    fn parse_words(words: &[&str]) -> Option<Self> {
        let parse_pair = |base, quote| {
            Some(CurrencyPair {
                base: Currency::from_word(base)?,
                quote: Currency::from_word(quote)?,
            })
        };
        match *words {
            [word] | [word, "X"] if let Some(pair) = CurrencyPair::from_ticker(word) => {
                Some(Self::Pair(pair))
            }
            // Yahoo Finance omits a base of USD, as in `JPY=X`.
            [quote, "X"] => parse_pair("USD", quote).map(Self::Pair),
            [quote, "PER", base] | [base, "TO", quote] => parse_pair(base, quote).map(Self::Pair),
            // Markets write the base first and central banks write it last, so only codes in the
            // market's order have one reading.
            [base, quote] => parse_pair(base, quote).map(|pair| {
                let are_codes = [base, quote] == [pair.base.0, pair.quote.0];
                if are_codes && pair.base.get_precedence() < pair.quote.get_precedence() {
                    Self::Pair(pair)
                } else {
                    Self::Undirected(pair)
                }
            }),
            [word] => Currency::from_word(word).map(Self::Bare),
            _ => None,
        }
    }
}

fn split_words(text: &str) -> Vec<&str> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect()
}
