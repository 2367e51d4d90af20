//! Builds bond and option instruments, with default assumptions for missing terms.

use jiff::civil::Date;

use super::{InstrumentClassifier, ResolvedRecord, asset_class::apply_position_sign};
use crate::{
    CreditClass, Instrument, OptionContract, PositionField, PositionRecord,
    instruments::bond,
    market,
    symbol::{self, OptionSymbol},
};

/// Sanity bounds on a stated duration and on the coupon schedule's length.
const MAX_DURATION_YEARS: f64 = 100.0;
const MAX_MATURITY_YEARS: f64 = 200.0;
/// Assumed if a bond has neither a yield nor a coupon; a heuristic, reported in the holding's
/// assumptions.
const DEFAULT_YIELD_PERCENT: f64 = 4.5;
/// Convexity is of the order of D², so a value below D² divided by this is taken to be quoted per
/// point; a heuristic.
const CONVEXITY_UNIT_DIVISOR: f64 = 8.0;
/// Half a day, so that an option that expires today has a positive time to expiry.
const MIN_EXPIRY_YEARS: f64 = 0.5 / 365.0;
/// Assumed if the underlying has no price; heuristics, reported in the holding's assumptions.
const DEFAULT_STOCK_VOLATILITY: f64 = 0.3;
const DEFAULT_INDEX_VOLATILITY: f64 = 0.18;

impl InstrumentClassifier<'_> {
    fn compute_years_to(&self, date: Date) -> f64 {
        f64::from((date - self.date).get_days()) / 365.0
    }

    pub(super) fn build_bond(
        &self,
        record: &PositionRecord,
        assumptions: &mut Vec<String>,
    ) -> Result<Instrument, String> {
        let parsed_description = record
            .get_text(PositionField::Name)
            .and_then(symbol::parse_bond_description);
        let coupon = record
            .get_number(PositionField::Coupon)
            .or(parsed_description.map(|bond| bond.coupon));
        let stated_yield = record.get_number(PositionField::Yield);
        let duration = match (
            record.get_number(PositionField::Duration),
            record
                .maturity
                .or(parsed_description.map(|bond| bond.maturity)),
        ) {
            (Some(duration), _) if duration.abs() > MAX_DURATION_YEARS => {
                return Err(format!("a duration of {duration} years is not possible"));
            }
            (Some(duration), _) => duration,
            (None, Some(date)) if date < self.date => return Err(format!("it matured on {date}")),
            (None, Some(date)) => {
                let assumed_yield = stated_yield
                    .or(coupon.filter(|&coupon| coupon > 0.0))
                    .unwrap_or(DEFAULT_YIELD_PERCENT);
                assumptions.push(format!(
                    "duration from its maturity, at a yield of {assumed_yield}%"
                ));
                bond::compute_modified_duration(
                    self.compute_years_to(date).min(MAX_MATURITY_YEARS),
                    coupon.unwrap_or(assumed_yield) / 100.0,
                    assumed_yield / 100.0,
                )
            }
            (None, None) => return Err("it has no duration or maturity".to_owned()),
        };
        let convexity = match record.get_number(PositionField::Convexity) {
            // Some vendors quote convexity per percentage point, which is 1/100 of the standard
            // value.
            Some(quoted) if quoted.abs() < duration * duration / CONVEXITY_UNIT_DIVISOR => {
                100.0 * quoted
            }
            Some(convexity) => convexity,
            None if coupon == Some(0.0) => duration * duration,
            None => bond::estimate_convexity(duration),
        };
        Ok(Instrument::Bond {
            duration,
            convexity,
            credit: self.infer_credit_class(record, assumptions),
        })
    }

    fn infer_credit_class(
        &self,
        record: &PositionRecord,
        assumptions: &mut Vec<String>,
    ) -> CreditClass {
        const TREASURY_KEYWORDS: &str = "us treasury, u s treasury, united states treas, \
                                united states treasury, treasury note, treasury bond, \
                                treasury bill, ust, t bill, t note, t bond";
        let fields = [
            PositionField::Name,
            PositionField::Sector,
            PositionField::Class,
        ];
        let has_phrase = |phrases| record.contains_phrase(&fields, phrases);
        if record.contains_phrase(&fields[1..], "treasury, treasuries")
            || has_phrase(TREASURY_KEYWORDS)
        {
            return CreditClass::Treasury;
        }
        if has_phrase("mbs, fnma, gnma, fhlmc, umbs") {
            return CreditClass::Mortgage;
        }
        if let Some(credit) = record
            .get_text(PositionField::Rating)
            .and_then(CreditClass::from_rating)
        {
            return credit;
        }
        if has_phrase("government, govt")
            || record
                .get_display_name()
                .to_lowercase()
                .starts_with("treasur")
        {
            return CreditClass::Treasury;
        }
        let credit = if has_phrase("high yield") {
            CreditClass::HighYield
        } else {
            self.default_credit
        };
        assumptions.push(format!("no rating, so {}", credit.get_label()));
        credit
    }

    pub(super) fn build_option(
        &self,
        record: &PositionRecord,
        value: f64,
        rate: f64,
        assumptions: &mut Vec<String>,
    ) -> Result<Instrument, String> {
        let OptionSymbol {
            underlying,
            expiry,
            is_put,
            strike,
        } = record
            .parse_option_terms()
            .ok_or("its strike, expiry or right is not known")?;
        if expiry < self.date {
            return Err(format!("it expired on {expiry}"));
        }
        let symbol_only_record = PositionRecord {
            texts: [(PositionField::Symbol, underlying.clone())].into(),
            ..PositionRecord::default()
        };
        let ResolvedRecord {
            record: underlying_record,
            class,
        } = self.resolve_record(
            self.by_ticker
                .get(&underlying)
                .copied()
                .unwrap_or(&symbol_only_record),
            assumptions,
        );
        let instrument = self.build_instrument(&underlying_record, class, assumptions)?;
        let units = compute_option_units(record, value).ok_or("it has no quantity")?;
        let compute_unit_value = || {
            Some(
                underlying_record.get_number(PositionField::Value)?
                    / underlying_record.get_number(PositionField::Quantity)?,
            )
        };
        let spot = record
            .get_number(PositionField::UnderlyingPrice)
            .or(underlying_record.get_number(PositionField::Price))
            .or_else(compute_unit_value);
        let is_single_stock = instrument.get_issuer().is_some();
        let terms = OptionContract {
            is_put,
            strike,
            years: self.compute_years_to(expiry).max(MIN_EXPIRY_YEARS),
            units: rate * units,
            rate: market::get_short_rate(self.world),
            spot: strike,
            volatility: 0.0,
        };
        let contract = match spot.filter(|spot| spot.is_finite() && *spot > 0.0) {
            Some(spot) => terms.with_implied_volatility((value / units).abs(), spot),
            None => {
                let volatility = if is_single_stock {
                    DEFAULT_STOCK_VOLATILITY
                } else {
                    DEFAULT_INDEX_VOLATILITY
                };
                assumptions.push(format!(
                    "no price for {underlying}, so one is implied at {}% volatility",
                    100.0 * volatility
                ));
                terms.with_implied_spot((value / units).abs(), volatility)
            }
        };
        Ok(Instrument::Option {
            contract,
            underlying: Box::new(instrument),
        })
    }
}

/// Returns the units of the underlying that an option position covers, negative for a short.
fn compute_option_units(record: &PositionRecord, value: f64) -> Option<f64> {
    let multiplier = record
        .get_number(PositionField::Multiplier)
        .unwrap_or(super::asset_class::DEFAULT_OPTION_MULTIPLIER);
    match (
        record.get_number(PositionField::Quantity),
        record.get_number(PositionField::Price),
    ) {
        (Some(quantity), _) if quantity != 0.0 => {
            Some(apply_position_sign(record, quantity) * multiplier)
        }
        (_, Some(price)) if price > 0.0 && value != 0.0 => Some(value / price),
        _ => None,
    }
}
