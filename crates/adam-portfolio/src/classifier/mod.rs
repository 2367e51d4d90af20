//! Classifies position records as instruments.

mod asset_class;
mod contract_terms;

use std::collections::{HashMap, HashSet};

use adam_core::{
    diagnostic::{Diagnostics, SourceLocation, quote_text},
    names::normalize_name,
};
use adam_model::world::World;
use jiff::civil::Date;
use rayon::prelude::*;

use self::asset_class::{
    AssetClass, PositionAmounts, compute_amounts, find_unpriced_size, infer_asset_class,
};
use super::{
    CreditClass, EquitySpec, Holding, Instrument, InstrumentMapping, Portfolio, PositionField,
    PositionRecord, market, symbol,
};

/// If a file's median yield is at least this, its unrated bonds are treated as high-yield.
const HIGH_YIELD_THRESHOLD_PERCENT: f64 = 6.5;

/// Words that identify a bond fund by its name.
const BOND_FUND_KEYWORDS: &str = "bond, bonds, bd, income, treasury, treasuries, muni, municipal, credit, \
                    high yield, tips, loan, aggregate";

/// The file-level context and mappings used to classify each position.
struct InstrumentClassifier<'a> {
    world: &'a World,
    date: Date,
    funds: &'a InstrumentMapping,
    mapping: &'a InstrumentMapping,
    by_ticker: HashMap<String, &'a PositionRecord>,
    /// The portfolio's reporting currency.
    base_currency: String,
    /// The credit class assumed for an unrated bond.
    default_credit: CreditClass,
}

impl Portfolio {
    /// Classifies `records` as holdings. `funds` is the built-in fund table, and the user's
    /// `mapping` overrides it.
    pub fn from_records(
        name: &str,
        records: &[PositionRecord],
        date: Date,
        [funds, mapping]: [&InstrumentMapping; 2],
        world: &World,
        diagnostics: &mut Diagnostics,
    ) -> Self {
        /// Keeps scheduling overhead small relative to the work per task; a heuristic.
        const MIN_RECORDS_PER_TASK: usize = 1024;
        let currencies: HashSet<Option<String>> = records
            .iter()
            .map(|record| {
                record
                    .get_text(PositionField::Currency)
                    .map(str::to_uppercase)
            })
            .collect();
        let single_currency = currencies
            .iter()
            .flatten()
            .next()
            .filter(|_| currencies.len() == 1);
        let classifier = InstrumentClassifier {
            default_credit: infer_default_credit(records),
            world,
            date,
            funds,
            mapping,
            by_ticker: records
                .iter()
                .filter(|record| record.parse_option_terms().is_none())
                .filter_map(|record| Some((record.get_ticker()?, record)))
                .collect(),
            base_currency: single_currency
                .map_or(market::USD_CODE, String::as_str)
                .to_owned(),
        };
        warn_unused_rules(records, mapping, diagnostics);
        let holdings = records
            .par_iter()
            .with_min_len(MIN_RECORDS_PER_TASK)
            .map(|record| classifier.build_holding(record))
            .collect();
        Self {
            name: name.to_owned(),
            holdings,
            date,
            skipped_rows: Vec::new(),
        }
    }
}

fn infer_default_credit(records: &[PositionRecord]) -> CreditClass {
    let mut yields: Vec<f64> = records
        .iter()
        .filter_map(|record| record.get_number(PositionField::Yield))
        .collect();
    yields.sort_by(f64::total_cmp);
    match yields.get(yields.len() / 2) {
        Some(&median) if median >= HIGH_YIELD_THRESHOLD_PERCENT => CreditClass::HighYield,
        _ => CreditClass::TripleB,
    }
}

fn warn_unused_rules(
    records: &[PositionRecord],
    mapping: &InstrumentMapping,
    diagnostics: &mut Diagnostics,
) {
    let find_underlying_rule =
        |record: &PositionRecord| mapping.get_by_symbol(&record.parse_option_terms()?.underlying);
    let used_lines: HashSet<u64> = records
        .iter()
        .flat_map(|record| [mapping.find_rule(record), find_underlying_rule(record)])
        .flatten()
        .map(|rule| rule.line)
        .collect();
    for rule in mapping
        .get_records()
        .iter()
        .filter(|rule| !used_lines.contains(&rule.line))
    {
        let diagnostic = SourceLocation::from_line(&mapping.file, rule.line).build_diagnostic(
            format!("{} matches no holding", quote_text(rule.get_display_name())),
        );
        diagnostics
            .add_warning(diagnostic.with_hint("Give its symbol or name as the portfolio does."));
    }
}

/// A record merged with the fund table and the mapping, and its asset class.
struct ResolvedRecord {
    record: PositionRecord,
    class: AssetClass,
}

impl InstrumentClassifier<'_> {
    /// Returns the record merged with the fund table and then the user's mapping, and its asset
    /// class.
    fn resolve_record(
        &self,
        original: &PositionRecord,
        assumptions: &mut Vec<String>,
    ) -> ResolvedRecord {
        let mut record = original.clone();
        let rule = self.mapping.find_rule(original);
        rule.inspect(|rule| record.apply_overrides(rule));
        let symbol = record.get_text(PositionField::Symbol).unwrap_or_default();
        let root_symbol = symbol::parse_futures_root(symbol);
        let contract = self.funds.get_by_symbol(&format!("future {root_symbol}"));
        let is_future = record.get_asset_class().map_or(
            symbol.starts_with('/')
                || contract.is_some() && root_symbol != symbol::normalize_ticker(symbol),
            |class| class == AssetClass::Future,
        );
        let is_described = [
            PositionField::Variable,
            PositionField::Duration,
            PositionField::Beta,
            PositionField::Coupon,
        ]
        .iter()
        .any(|field| record.texts.contains_key(field) || record.numbers.contains_key(field));
        let fund_record = match () {
            () if is_future => contract,
            () if is_described
                || rule.is_some_and(|rule| rule.get_asset_class().is_some())
                || record.parse_option_terms().is_some() =>
            {
                None
            }
            () => self.funds.get_by_symbol(symbol),
        };
        if let Some(fund_record) = fund_record {
            let overridden = std::mem::replace(&mut record, original.clone());
            record.apply_overrides(fund_record);
            record.numbers.extend(overridden.numbers);
            record
                .texts
                .extend(rule.into_iter().flat_map(|rule| rule.texts.clone()).filter(
                    |&(field, _)| field > PositionField::Class || field == PositionField::Variable,
                ));
            assumptions.push("from the table of funds".to_owned());
        }
        let class = if is_future {
            AssetClass::Future
        } else {
            record
                .get_asset_class()
                .filter(|_| record.parse_option_terms().is_none())
                .unwrap_or_else(|| infer_asset_class(&record))
        };
        ResolvedRecord { record, class }
    }

    fn build_holding(&self, original: &PositionRecord) -> Holding {
        let mut assumptions = Vec::new();
        let ResolvedRecord { record, class } = self.resolve_record(original, &mut assumptions);
        let amounts = compute_amounts(&record, class);
        let PositionAmounts { value, exposure } = amounts.unwrap_or_default();
        let currency = self.find_foreign_currency(&record, class);
        let rate = self.find_conversion_rate(&record, &mut assumptions);
        let instrument = match (amounts, rate) {
            (None, _) => Err("it has no value, or no price".to_owned()),
            (_, None) => Err("there is no exchange rate for its currency".to_owned()),
            (_, Some(rate)) if class == AssetClass::Option => {
                self.build_option(&record, value, rate, &mut assumptions)
            }
            _ if class == AssetClass::Future && exposure == 0.0 => {
                Err("its notional is not known".to_owned())
            }
            _ => self.build_instrument(&record, class, &mut assumptions),
        };
        if let (Ok(_), Some(code)) = (&instrument, &currency)
            && market::find_currency_quote(self.world, code).is_some_and(|quote| quote.is_proxy)
        {
            assumptions.push(format!("{code} moves as a basket of currencies"));
        }
        let (instrument, exposure) = match instrument {
            Ok(instrument) => (instrument, exposure),
            Err(reason) => {
                let size = find_unpriced_size(&record, class);
                let instrument = Instrument::Unknown {
                    reason,
                    is_size_unknown: size.is_none() || rate.is_none(),
                };
                (instrument, size.unwrap_or(exposure))
            }
        };
        let rate = rate.unwrap_or(1.0);
        Holding {
            name: original.get_display_name().to_owned(),
            line: original.line,
            value: rate * value,
            exposure: rate * exposure,
            currency,
            instrument,
            assumptions,
        }
    }

    /// Returns the holding's currency if it carries FX risk. The world's rates are against the
    /// dollar, so only a dollar portfolio does.
    fn find_foreign_currency(&self, record: &PositionRecord, class: AssetClass) -> Option<String> {
        let get_cash_currency = || {
            record
                .get_ticker()
                .filter(|code| class == AssetClass::Cash && market::is_currency(code))
        };
        let code = record
            .get_text(PositionField::MarketCurrency)
            .or(record.get_text(PositionField::Currency))
            .map(str::to_uppercase);
        get_cash_currency()
            .or(code)
            .filter(|code| *code != self.base_currency && self.base_currency == market::USD_CODE)
    }

    /// Returns the rate that converts the record's amounts to the portfolio's currency.
    fn find_conversion_rate(
        &self,
        record: &PositionRecord,
        assumptions: &mut Vec<String>,
    ) -> Option<f64> {
        let is_quantity_only = record.get_number(PositionField::Value).is_none()
            && record.get_number(PositionField::Price).is_none();
        let ticker_currency = record
            .get_ticker()
            .filter(|code| is_quantity_only && market::is_currency(code));
        let code = ticker_currency.or(record
            .get_text(PositionField::Currency)
            .map(str::to_uppercase));
        let Some(code) = code.filter(|code| {
            *code != self.base_currency
                && record.get_text(PositionField::MarketCurrency).is_none()
                && record.get_number(PositionField::Weight).is_none()
        }) else {
            return Some(1.0);
        };
        record.get_number(PositionField::ExchangeRate).or_else(|| {
            let quote =
                market::find_currency_quote(self.world, &code).filter(|quote| !quote.is_proxy)?;
            let initial = self.world[quote.variable].initial;
            assumptions.push(format!("{code} converted at the world's starting rate"));
            Some(if quote.is_inverse {
                1.0 / initial
            } else {
                initial
            })
        })
    }

    fn build_instrument(
        &self,
        record: &PositionRecord,
        class: AssetClass,
        assumptions: &mut Vec<String>,
    ) -> Result<Instrument, String> {
        let build_linear = |variable: &str| Instrument::Linear {
            variable: variable.to_owned(),
            beta: record.get_number(PositionField::Beta).unwrap_or(1.0),
        };
        let beta = record.get_number(PositionField::Beta);
        let sector = record.get_text(PositionField::Sector);
        let mut build_equity = |issuer| {
            if beta.is_none()
                && sector
                    .and_then(|sector| market::find_sector_variable(self.world, sector))
                    .is_none()
            {
                assumptions.push("beta 1".to_owned());
            }
            Ok(Instrument::Equity(EquitySpec {
                beta,
                sector: sector.map(str::to_owned),
                issuer,
            }))
        };
        let is_bond_fund = || record.contains_phrase(&[PositionField::Name], BOND_FUND_KEYWORDS);
        match (record.get_text(PositionField::Variable), class) {
            (Some(variable), _) if normalize_name(variable) == "cash" => Ok(Instrument::Cash),
            (Some(variable), _) => Ok(build_linear(variable)),
            (None, AssetClass::Cash) => Ok(Instrument::Cash),
            (None, AssetClass::Bond) => self.build_bond(record, assumptions),
            (None, AssetClass::Future | AssetClass::Fund)
                if record.get_number(PositionField::Duration).is_some() =>
            {
                self.build_bond(record, assumptions)
            }
            (None, AssetClass::Future) if beta.is_some() => build_equity(None),
            (None, AssetClass::Future) => Err("what it is a future on is not known".to_owned()),
            (None, AssetClass::Fund) if is_bond_fund() && beta.is_none() => {
                Err("it seems to be a bond fund, and has no duration".to_owned())
            }
            (None, AssetClass::Fund | AssetClass::EquityFund) => build_equity(None),
            (None, AssetClass::Stock) => build_equity(Some(
                record
                    .get_ticker()
                    .unwrap_or_else(|| normalize_name(record.get_display_name())),
            )),
            (None, _)
                if self
                    .world
                    .lookup_variable(record.get_display_name())
                    .is_some() =>
            {
                Ok(build_linear(record.get_display_name()))
            }
            (None, _) => Err(record
                .get_text(PositionField::Class)
                .map_or("nothing says what it is".to_owned(), |class| {
                    format!("the class {} cannot be priced", quote_text(class))
                })),
        }
    }
}
