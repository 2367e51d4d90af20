//! One row of a holdings table, with each publisher's headers mapped to standard fields.

use std::collections::{BTreeMap, HashMap};

use adam_core::names::normalize_name;
use jiff::civil::Date;

use super::symbol;

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PositionField {
    Symbol,
    Name,
    Identifier,
    Variable,
    Class,
    Sector,
    Rating,
    /// The currency of the value and price.
    Currency,
    /// The currency of the market where it trades, if the value is already converted.
    MarketCurrency,
    Side,
    Right,
    Underlying,
    Maturity,
    Value,
    Weight,
    Quantity,
    Price,
    Notional,
    Multiplier,
    ExchangeRate,
    Beta,
    Duration,
    Convexity,
    Coupon,
    Yield,
    Strike,
    UnderlyingPrice,
}

/// The normalized headers of each field, in order of preference.
const FIELD_HEADERS: [(PositionField, &str); 27] = [
    (
        PositionField::Symbol,
        "symbol ticker tickersymbol symbolcusip issuerticker holdingticker stocksymbol \
         instrument code",
    ),
    (
        PositionField::Name,
        "name securityname holdingname investmentname description securitydescription security \
         holding holdings investment company issuer asset",
    ),
    (
        PositionField::Identifier,
        "cusip isin identifier securityid sedol",
    ),
    (PositionField::Variable, "variable"),
    (
        PositionField::Class,
        "class assetclass securitytype sectype assettype assetcategory instrumenttype \
         producttype kind type",
    ),
    (
        PositionField::Sector,
        "sector gicssector industrysector industry",
    ),
    (
        PositionField::Rating,
        "rating creditrating sprating moodysrating quality",
    ),
    (PositionField::Currency, "currency ccy currencyprimary"),
    (
        PositionField::MarketCurrency,
        "marketcurrency localcurrency",
    ),
    (PositionField::Side, "side longshort"),
    (PositionField::Right, "putcall callput right optiontype"),
    (PositionField::Underlying, "underlying underlyingsymbol"),
    (
        PositionField::Maturity,
        "maturity maturitydate expiry expirydate expiration expirationdate",
    ),
    (
        PositionField::Value,
        "value marketvalue mktval mktvalue currentvalue positionvalue totalvalue fairvalue \
         endingvalue mv amount balance",
    ),
    (
        PositionField::Weight,
        "weight weighting weights percentofnetassets ofnetassets offund offunds percentoffund \
         ofportfolio allocation",
    ),
    (
        PositionField::Quantity,
        "quantity qty shares sharesheld units position contracts parvalue par facevalue nominal",
    ),
    (
        PositionField::Price,
        "price lastprice markprice marketprice shareprice closeprice currentprice mark last \
         close",
    ),
    (PositionField::Notional, "notional notionalvalue"),
    (PositionField::Multiplier, "multiplier mult contractsize"),
    (PositionField::ExchangeRate, "fxratetobase"),
    (PositionField::Beta, "beta"),
    (
        PositionField::Duration,
        "effectiveduration effduration duration modifiedduration modduration",
    ),
    (PositionField::Convexity, "convexity"),
    (PositionField::Coupon, "coupon couponrate"),
    (
        PositionField::Yield,
        "ytm yieldtomaturity yield yieldtoworst",
    ),
    (PositionField::Strike, "strike strikeprice"),
    (PositionField::UnderlyingPrice, "underlyingprice spot"),
];

/// The field that a column header names. Ordered by field, then by rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HeaderMatch {
    pub field: PositionField,
    /// The header's index in the field's order of preference.
    pub rank: usize,
}

impl PositionField {
    /// Returns the field for a column header, and the header's rank in the order of preference. A
    /// bracketed unit or expansion is ignored.
    pub fn from_header(header: &str) -> Option<HeaderMatch> {
        let header = normalize_name(header.split(['(', '[']).next().unwrap_or_default());
        let base_header = header
            .strip_suffix("usd")
            .or(header.strip_suffix("pct"))
            .unwrap_or(&header);
        FIELD_HEADERS.iter().find_map(|&(field, headers)| {
            Some(HeaderMatch {
                field,
                rank: headers
                    .split(' ')
                    .position(|candidate| candidate == base_header)?,
            })
        })
    }

    /// Iterates over each field's preferred header.
    pub fn iter_headers() -> impl Iterator<Item = &'static str> {
        FIELD_HEADERS
            .iter()
            .filter_map(|(_, headers)| headers.split(' ').next())
    }

    pub fn is_number(self) -> bool {
        self >= Self::Value
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PositionRecord {
    pub line: u64,
    pub texts: BTreeMap<PositionField, String>,
    pub numbers: BTreeMap<PositionField, f64>,
    /// A bond's maturity or an option's expiry.
    pub maturity: Option<Date>,
}

impl PositionRecord {
    pub fn get_text(&self, field: PositionField) -> Option<&str> {
        self.texts.get(&field).map(String::as_str)
    }

    pub fn get_number(&self, field: PositionField) -> Option<f64> {
        self.numbers.get(&field).copied()
    }

    /// Returns the first available of the name, symbol, variable and identifier.
    pub fn get_display_name(&self) -> &str {
        let fields = [
            PositionField::Name,
            PositionField::Symbol,
            PositionField::Variable,
            PositionField::Identifier,
        ];
        fields
            .into_iter()
            .find_map(|field| self.get_text(field))
            .unwrap_or("(no name)")
    }

    pub(super) fn get_ticker(&self) -> Option<String> {
        self.get_text(PositionField::Symbol)
            .map(symbol::normalize_ticker)
    }

    /// Overwrites the pricing fields with those that `other` sets.
    pub(super) fn apply_overrides(&mut self, other: &Self) {
        if other.texts.contains_key(&PositionField::Class)
            || other.numbers.contains_key(&PositionField::Duration)
        {
            self.texts.remove(&PositionField::Variable);
        }
        let pricing_fields = other
            .texts
            .iter()
            .filter(|&(&field, _)| field > PositionField::Identifier);
        self.texts
            .extend(pricing_fields.map(|(&field, text)| (field, text.clone())));
        self.numbers.extend(&other.numbers);
        self.maturity = other.maturity.or(self.maturity);
    }

    fn iter_lookup_keys(&self) -> impl Iterator<Item = String> {
        [
            PositionField::Symbol,
            PositionField::Identifier,
            PositionField::Name,
        ]
        .into_iter()
        .filter_map(|field| self.get_text(field))
        .map(normalize_name)
    }
}

/// Pricing rules for positions, looked up by symbol, identifier or name.
#[derive(Debug, Default)]
pub struct InstrumentMapping {
    pub file: String,
    records: Vec<PositionRecord>,
    by_key: HashMap<String, usize>,
}

impl InstrumentMapping {
    pub fn new(file: &str, records: Vec<PositionRecord>) -> Self {
        let keyed = records
            .iter()
            .enumerate()
            .filter_map(|(index, record)| Some((record.iter_lookup_keys().next()?, index)));
        Self {
            file: file.to_owned(),
            by_key: keyed.collect(),
            records,
        }
    }

    pub(super) fn get_by_symbol(&self, symbol: &str) -> Option<&PositionRecord> {
        Some(&self.records[*self.by_key.get(&normalize_name(symbol))?])
    }

    pub(super) fn find_rule(&self, record: &PositionRecord) -> Option<&PositionRecord> {
        record
            .iter_lookup_keys()
            .find_map(|key| self.get_by_symbol(&key))
    }

    pub(super) fn get_records(&self) -> &[PositionRecord] {
        &self.records
    }
}
