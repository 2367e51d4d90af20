//! A position record's asset class and size.

use adam_core::names::normalize_name;

use crate::{
    PositionField, PositionRecord, market,
    symbol::{self, OptionSymbol},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum AssetClass {
    Cash,
    Stock,
    /// A diversified fund of stocks, with no idiosyncratic risk.
    EquityFund,
    /// A fund whose asset type is not yet known.
    Fund,
    Bond,
    Option,
    Future,
    Other,
}

/// Keywords in a class name, in order of precedence. A keyword of up to three letters must match
/// the whole name.
const CLASS_KEYWORDS: [(AssetClass, &str); 8] = [
    (
        AssetClass::Other,
        "private swap forward warrant crypto hedgefund alternative cfd fop war",
    ),
    (AssetClass::Option, "option opt"),
    (AssetClass::Future, "future fut"),
    (
        AssetClass::Cash,
        "cash moneymarket currency deposit forex fx mmf",
    ),
    (
        AssetClass::Bond,
        "bond fixedincome treasury bill note debt government corporate",
    ),
    (
        AssetClass::EquityFund,
        "equityfund equityindex stockfund equityetf",
    ),
    (AssetClass::Fund, "fund etfs etf"),
    (AssetClass::Stock, "equit stock share common reit stk adr"),
];
/// Units of the underlying per contract, the standard for US listed equity options.
pub(super) const DEFAULT_OPTION_MULTIPLIER: f64 = 100.0;

impl AssetClass {
    fn from_name(name: &str) -> Self {
        let name = normalize_name(name);
        let matches_keyword = |word: &str| {
            if word.len() > 3 {
                name.contains(word)
            } else {
                name == word
            }
        };
        CLASS_KEYWORDS
            .iter()
            .find(|(_, words)| words.split(' ').any(matches_keyword))
            .map_or(Self::Other, |&(class, _)| class)
    }
}

impl PositionRecord {
    /// Whether `cell` names an asset class. `Cash` does not count, since brokers also use a "type"
    /// column for the account type, cash or margin.
    pub fn is_class_name(cell: &str) -> bool {
        !matches!(
            AssetClass::from_name(cell),
            AssetClass::Cash | AssetClass::Other
        )
    }

    pub(super) fn get_asset_class(&self) -> Option<AssetClass> {
        self.get_text(PositionField::Class)
            .map(AssetClass::from_name)
    }

    pub(super) fn contains_phrase(&self, fields: &[PositionField], phrases: &str) -> bool {
        let mut texts = fields
            .iter()
            .filter_map(|&field| self.get_text(field))
            .map(str::to_lowercase);
        texts.any(|text| {
            let text = text.replace(|c: char| !c.is_alphanumeric(), " ");
            let is_whole_word = |(offset, phrase): (usize, &str)| {
                (offset == 0 || text[..offset].ends_with(' '))
                    && text[offset + phrase.len()..]
                        .chars()
                        .next()
                        .is_none_or(|c| c == ' ')
            };
            phrases.split(", ").any(|phrase| {
                text.contains(phrase) && text.match_indices(phrase).any(is_whole_word)
            })
        })
    }

    /// Returns an option's terms, from dedicated columns or else from its symbol or description.
    pub(super) fn parse_option_terms(&self) -> Option<OptionSymbol> {
        let parsed = [PositionField::Symbol, PositionField::Name]
            .into_iter()
            .find_map(|field| symbol::parse_option_symbol(self.get_text(field)?));
        let get_first_word = || {
            self.get_text(PositionField::Symbol)?
                .split_whitespace()
                .next()
        };
        let right = [PositionField::Right, PositionField::Class]
            .into_iter()
            .find_map(|field| symbol::parse_is_put(self.get_text(field)?));
        Some(OptionSymbol {
            expiry: self
                .maturity
                .or(parsed.as_ref().map(|parsed| parsed.expiry))?,
            is_put: right.or(parsed.as_ref().map(|parsed| parsed.is_put))?,
            strike: self
                .get_number(PositionField::Strike)
                .or(parsed.as_ref().map(|parsed| parsed.strike))
                .filter(|&strike| strike > 0.0)?,
            underlying: (self
                .get_text(PositionField::Underlying)
                .map(symbol::normalize_ticker))
            .or(parsed.map(|parsed| parsed.underlying))
            .or_else(|| get_first_word().map(symbol::normalize_ticker))?,
        })
    }
}

/// Infers the class of a record that states none.
pub(super) fn infer_asset_class(record: &PositionRecord) -> AssetClass {
    const CASH_KEYWORDS: &str =
        "cash, money market, money mkt, pending activity, sweep, us dollar, core position";
    /// Excludes nine-character CUSIPs and longer identifiers.
    const MAX_TICKER_LENGTH: usize = 8;
    let name_fields = [PositionField::Name, PositionField::Symbol];
    let ticker = record
        .get_text(PositionField::Symbol)
        .filter(|symbol| symbol.len() <= MAX_TICKER_LENGTH || symbol.ends_with(" Equity"));
    let has_number = |field| record.get_number(field).is_some();
    let is_priced = record
        .get_number(PositionField::Price)
        .is_some_and(|price| price != 1.0);
    match () {
        () if record.parse_option_terms().is_some() => AssetClass::Option,
        () if !is_priced
            && (record.contains_phrase(&name_fields, CASH_KEYWORDS)
                || record
                    .get_ticker()
                    .is_some_and(|code| market::is_currency(&code))) =>
        {
            AssetClass::Cash
        }
        () if has_number(PositionField::Duration)
            || record.maturity.is_some()
            || record
                .get_text(PositionField::Name)
                .and_then(symbol::parse_bond_description)
                .is_some() =>
        {
            AssetClass::Bond
        }
        () if record.contains_phrase(&name_fields, "bitcoin, btc, ethereum, crypto") => {
            AssetClass::Other
        }
        () if ticker.is_some()
            && record.contains_phrase(&name_fields, "fund, fd, etf, index, idx") =>
        {
            AssetClass::Fund
        }
        () if ticker.is_some()
            || has_number(PositionField::Beta)
            || record.get_text(PositionField::Sector).is_some() =>
        {
            AssetClass::Stock
        }
        () => AssetClass::Other,
    }
}

/// Makes `amount` negative for a short. Some files give a positive amount and a separate side
/// column.
pub(super) fn apply_position_sign(record: &PositionRecord, amount: f64) -> f64 {
    let is_short = record.contains_phrase(&[PositionField::Side], "short, s, sell")
        || record
            .get_number(PositionField::Quantity)
            .is_some_and(|quantity| quantity < 0.0);
    if is_short { -amount.abs() } else { amount }
}

#[derive(Clone, Copy, Default)]
pub(super) struct PositionAmounts {
    pub value: f64,
    pub exposure: f64,
}

/// Returns the value and the exposure, in the record's own currency.
pub(super) fn compute_amounts(
    record: &PositionRecord,
    class: AssetClass,
) -> Option<PositionAmounts> {
    /// A bond is priced per 100 of par.
    const PAR_MULTIPLIER: f64 = 0.01;
    let is_quoted_on_par = record.maturity.is_some()
        || record.get_number(PositionField::Coupon).is_some()
        || record
            .get_text(PositionField::Name)
            .and_then(symbol::parse_bond_description)
            .is_some();
    let multiplier = record
        .get_number(PositionField::Multiplier)
        .or(match class {
            AssetClass::Future => None,
            AssetClass::Option => Some(DEFAULT_OPTION_MULTIPLIER),
            AssetClass::Bond if is_quoted_on_par => Some(PAR_MULTIPLIER),
            _ => Some(1.0),
        });
    let price = record
        .get_number(PositionField::Price)
        .or((class == AssetClass::Cash).then_some(1.0));
    let compute_notional =
        || Some(record.get_number(PositionField::Quantity)? * price? * multiplier?);
    let value = record.get_number(PositionField::Value);
    if class != AssetClass::Future {
        let value = apply_position_sign(record, value.or_else(compute_notional)?);
        return Some(PositionAmounts {
            value,
            exposure: value,
        });
    }
    // A future is worth only what it has gained, though some brokers give its notional as its
    // value.
    /// A stated value of at least this fraction of the notional is taken to be the notional; a
    /// heuristic.
    const MAX_GAIN_FRACTION: f64 = 0.5;
    let notional = record
        .get_number(PositionField::Notional)
        .or_else(compute_notional)
        .or(value)
        .unwrap_or(0.0);
    Some(PositionAmounts {
        value: value
            .filter(|value| value.abs() < MAX_GAIN_FRACTION * notional.abs())
            .unwrap_or(0.0),
        exposure: apply_position_sign(record, notional),
    })
}

/// Returns the signed size of an unpriced holding, in the record's own currency: the larger of its
/// value and its notional. Returns `None` if the record does not bound its loss.
pub(super) fn find_unpriced_size(record: &PositionRecord, class: AssetClass) -> Option<f64> {
    /// Classes whose value is only their gain to date.
    const UNFUNDED_KEYWORDS: &str = "swap, swaps, forward, forwards, fwd, cfd, cds, irs, trs, ndf";
    let amounts = compute_amounts(record, class);
    let value = amounts.map(|amounts| amounts.value);
    let stated_notional = record
        .get_number(PositionField::Notional)
        .filter(|&notional| notional != 0.0)
        .map(|notional| apply_position_sign(record, notional));
    let notional = match class {
        _ if let Some(notional) = stated_notional => notional,
        // The stated value may be the gain or the notional, so it is not a bound.
        AssetClass::Future => {
            let factors = [
                PositionField::Quantity,
                PositionField::Price,
                PositionField::Multiplier,
            ];
            let notional: Option<f64> = factors
                .into_iter()
                .map(|field| record.get_number(field))
                .product();
            apply_position_sign(record, notional?)
        }
        AssetClass::Option if value? < 0.0 => {
            let multiplier = record
                .get_number(PositionField::Multiplier)
                .unwrap_or(DEFAULT_OPTION_MULTIPLIER);
            -(record.parse_option_terms()?.strike
                * record.get_number(PositionField::Quantity)?
                * multiplier)
                .abs()
        }
        AssetClass::Other
            if record.contains_phrase(
                &[PositionField::Class, PositionField::Name],
                UNFUNDED_KEYWORDS,
            ) =>
        {
            return None;
        }
        _ => value?,
    };
    Some(std::cmp::max_by(value.unwrap_or(0.0), notional, |a, b| {
        a.abs().total_cmp(&b.abs())
    }))
}
