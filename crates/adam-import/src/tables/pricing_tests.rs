//! Tests holdings files against closed-form expected losses.

use adam_core::{diagnostic::Diagnostics, read_options::ReadOptions, simd::LANES};
use adam_model::world::World;
use adam_portfolio::*;
use fearless_simd::Level;
use jiff::civil::date;

use crate::tables::{Grid, HoldingsPurpose, HoldingsTable};

const WORLD: &str = ":m a acps:CausalModel ; acps:includesVariable :SP500_Index, :Sector_Energy, :VIX_Index, :US_2Y_Yield, :US_10Y_Yield,
        :BBB_Corporate_Yield, :EURUSD_FX_Rate, :USDJPY_FX_Rate, :Gold_Price .
    :SP500_Index wsm:initialValue 100 . :Sector_Energy wsm:initialValue 100 . :VIX_Index wsm:initialValue 20 .
    :US_2Y_Yield wsm:initialValue 3 . :US_10Y_Yield wsm:initialValue 4 . :BBB_Corporate_Yield wsm:initialValue 5 .
    :EURUSD_FX_Rate wsm:initialValue 1.25 . :USDJPY_FX_Rate wsm:initialValue 100 . :Gold_Price wsm:initialValue 1000 .";

struct PortfolioFixture {
    world: World,
    portfolio: Portfolio,
    exposure: Exposure,
}

struct PortfolioLosses {
    total_loss: f64,
    holding_losses: Vec<f64>,
}

impl PortfolioFixture {
    fn with_mapping(text: &str, mapping: &str) -> Result<Self, String> {
        let world = World::from_turtle("w", WORLD).unwrap();
        let mut diagnostics = Diagnostics::default();
        let mut read_records = |text: &str, purpose| {
            HoldingsTable::from_grid(
                &Grid::parse("p.csv", text).unwrap(),
                purpose,
                &ReadOptions::default(),
                &mut diagnostics,
            )
        };
        let [funds, mapping] = [include_str!("../../portfolios/funds.csv"), mapping].map(|text| {
            InstrumentMapping::new("m", read_records(text, HoldingsPurpose::Mapping).positions)
        });
        let mut records = read_records(text, HoldingsPurpose::Holdings);
        if records.has_only_weights() {
            records.allocate_by_weight(1000.0);
        }
        let portfolio = Portfolio::from_records(
            "p",
            &records.positions,
            date(2026, 1, 1),
            [&funds, &mapping],
            &world,
            &mut diagnostics,
        );
        diagnostics
            .into_result()
            .map_err(|errors| errors[0].to_string())?;
        Ok(Self {
            exposure: Exposure::new(&portfolio, &world),
            world,
            portfolio,
        })
    }

    fn new(text: &str) -> Self {
        Self::with_mapping(text, "symbol,beta\nNONE,1").unwrap()
    }

    fn get_rounded_values(&self) -> Vec<f64> {
        self.portfolio
            .holdings
            .iter()
            .map(|holding| (holding.value * 100.0).round() / 100.0)
            .collect()
    }

    /// Returns the losses after one year with every specific risk at
    /// `score`, or at time zero if `score` is `None`.
    fn compute_losses(&self, moves: &[(&str, f64)], score: Option<f64>) -> PortfolioLosses {
        let mut values: Vec<_> = self
            .world
            .variables
            .iter()
            .map(|variable| [variable.initial; LANES])
            .collect();
        moves.iter().for_each(|&(name, value)| {
            values[self.world.resolve_variable(name).unwrap().0] = [value; LANES]
        });
        let mut valuation = BlockValuator::new(&self.exposure, Level::new(), |_| {
            [score.unwrap_or(0.0); LANES]
        });
        let total_loss = valuation.compute_losses(score.map_or(0.0, |_| 1.0), &values)[0];
        let terms: Vec<f64> = valuation
            .get_term_gains()
            .iter()
            .map(|row| row[0])
            .collect();
        PortfolioLosses {
            total_loss,
            holding_losses: self
                .exposure
                .get_positions()
                .iter()
                .map(|position| {
                    position
                        .as_ref()
                        .map_or(f64::NAN, |position| position.compute_mean_loss(&terms))
                })
                .collect(),
        }
    }

    #[track_caller]
    fn assert_losses(&self, moves: &[(&str, f64)], expected: &[f64], tolerance: f64) {
        let PortfolioLosses {
            total_loss,
            holding_losses,
        } = self.compute_losses(moves, None);
        let is_within_tolerance = holding_losses.len() == expected.len()
            && holding_losses
                .iter()
                .zip(expected)
                .all(|(a, b)| (a - b).abs() <= tolerance);
        assert!(
            is_within_tolerance && (total_loss - holding_losses.iter().sum::<f64>()).abs() < 1e-6,
            "{total_loss}: {holding_losses:?}"
        );
    }
}

#[test]
fn prices_stocks_by_beta_or_sector_with_capped_loss() {
    let fixture = PortfolioFixture::new(
        "Ticker,Shares,Price,Sector,Beta\nAAA,10,10,,\nBBB,10,10,Energy,\nCCC,10,10,Energy,1.3\nDDD,-10,10,,\nEEE,10,10,,3",
    );
    fixture.assert_losses(
        &[("SP500_Index", 60.0), ("Sector_Energy", 90.0)],
        &[40.0, 10.0, 52.0, -40.0, 100.0],
        1e-9,
    );
    assert_eq!(fixture.portfolio.holdings[0].assumptions, ["beta 1"]);
}

#[test]
fn diversifies_specific_risk_by_square_root_of_count() {
    let compute_loss = |rows: String| {
        PortfolioFixture::new(&format!("symbol,value\n{rows}"))
            .compute_losses(&[], Some(-2.0))
            .total_loss
    };
    let compute_expected_loss = |sd: f64| 100.0 * (1.0 - (-2.0 * sd - sd * sd / 2.0).exp());
    assert!((compute_loss("AAA,60\nAAA,40".into()) - compute_expected_loss(0.25)).abs() < 1e-9);
    assert!(
        (compute_loss((0..100).map(|n| format!("A{n},1\n")).collect())
            - compute_expected_loss(0.025))
        .abs()
            < 1e-9
    );
    assert_eq!(compute_loss("SPY,100".into()), 0.0);
}

#[test]
fn matches_discounted_cash_flows_for_large_yield_moves() {
    let compute_price = |years: i32, rate: f64| {
        (1..=2 * years)
            .map(|n| (2.5 + 100.0 * f64::from(n == 2 * years)) / (1.0 + rate / 2.0).powi(n))
            .sum::<f64>()
    };
    let fixture = PortfolioFixture::new(
        "Name,Market Value,Coupon,Maturity\nA,100,5,2030-12-31\nB,100,5,2035-12-30\nC,100,5,2055-12-25",
    );
    for (rise, tolerance) in [(0.1, 0.01), (3.0, 0.5), (8.0, 1.5)] {
        fixture.assert_losses(
            &[("BBB_Corporate_Yield", 5.0 + rise)],
            &[5, 10, 30].map(|years| 100.0 - compute_price(years, 0.05 + rise / 100.0)),
            tolerance,
        );
    }
}

#[test]
fn prices_bonds_on_matching_tenor_and_spread() {
    let fixture = PortfolioFixture::new(
        "name,value,duration,convexity,rating\nShort,1e4,1,1,Treasury\nLong,1e4,12,144,Treasury\nSound,1e4,12,144,Aa2",
    );
    fixture.assert_losses(&[("US_2Y_Yield", 3.01)], &[1.0, 0.0, 0.0], 0.01);
    fixture.assert_losses(
        &[("US_10Y_Yield", 4.01), ("BBB_Corporate_Yield", 5.03)],
        &[0.0, 11.99, 23.97],
        0.01,
    );
}

#[test]
fn classifies_defaulted_bonds_as_high_yield() {
    let fixture = PortfolioFixture::new("name,value,duration,rating\nAlpha,1,3,D\nBeta,1,3,SD");
    for row in [0, 1] {
        let Instrument::Bond { credit, .. } = fixture.portfolio.holdings[row].instrument else {
            panic!("row {row} is no bond");
        };
        assert_eq!(credit, CreditClass::HighYield);
    }
}

#[test]
fn revalues_options_with_multiplier_and_vix() {
    // At the money, with no interest, an option on 100 is worth 100·(2Φ(σ√t / 2) − 1): 7.966 at
    // 20%, and 15.852 at 40%.
    let fixture = PortfolioFixture::new(
        "Symbol,Quantity,Price\nXYZ,100,100\nXYZ   270101P00100000,2,7.9656\nXYZ 01/01/2027 100.00 C,-1,7.9656",
    );
    assert_eq!(fixture.get_rounded_values(), [10_000.0, 1593.12, -796.56]);
    fixture.assert_losses(&[("VIX_Index", 40.0)], &[0.0, -1577.3, 788.6], 0.1);
    fixture.assert_losses(
        &[("SP500_Index", 20.0)],
        &[8000.0, 1593.12 - 16_000.0, -796.56],
        0.01,
    );
}

#[test]
fn applies_same_specific_risk_to_stock_and_options() {
    // Put-call parity: a stock, a put and a short call at one strike are riskless.
    let fixture = PortfolioFixture::new(
        "Symbol,Quantity,Price\nXYZ,100,100\n-XYZ270101P100,1,8\n-XYZ270101C100,-1,8",
    );
    let PortfolioLosses {
        total_loss,
        holding_losses,
    } = fixture.compute_losses(&[("SP500_Index", 80.0)], Some(-1.0));
    assert!(
        total_loss.abs() < 1e-6 && holding_losses[0] > 3900.0,
        "{total_loss} {holding_losses:?}"
    );
}

#[test]
fn prices_futures_by_notional() {
    let fixture = PortfolioFixture::new(
        "Symbol,Asset Class,Quantity,Price,Market Value,Notional Value\nESM6,Futures,2,100,0,\nGCZ6,FUT,-1,1000,-100000,\nES,Equity,1,50,50,\nCASH,Cash,,,10,10",
    );
    assert_eq!(fixture.get_rounded_values(), [0.0, 0.0, 50.0, 10.0]);
    fixture.assert_losses(
        &[("SP500_Index", 90.0), ("Gold_Price", 1100.0)],
        &[1000.0, 10_000.0, 5.0, 0.0],
        1e-6,
    );
}

#[test]
fn converts_foreign_holdings_and_applies_fx_risk() {
    let fixture = PortfolioFixture::new(
        "Symbol,Class,Value,Currency\nSAP,Stock,80,EUR\nYen,Cash,10000,JPY\nUSD,Cash,100,USD",
    );
    assert_eq!(fixture.get_rounded_values(), [100.0; 3]);
    fixture.assert_losses(
        &[
            ("SP500_Index", 50.0),
            ("EURUSD_FX_Rate", 1.0),
            ("USDJPY_FX_Rate", 125.0),
        ],
        &[60.0, 20.0, 0.0],
        1e-9,
    );
}

#[test]
fn prices_known_funds_and_prefers_user_mapping() {
    let file = "Symbol,Description,Value\nIEF,,1e4\nSPAXX**,,1\nGLD,,100\nZZZBX,Some Bond Fund,100\n,Vineyard,100\nVOO,,100";
    let is_unpriced: Vec<bool> = PortfolioFixture::new(file)
        .exposure
        .get_positions()
        .iter()
        .map(Result::is_err)
        .collect();
    assert_eq!(is_unpriced, [false, false, false, true, true, false]);
    let fixture = PortfolioFixture::with_mapping(file, "name,duration,rating,variable,beta\nZZZBX,5,Treasury,,\nvineyard,,,Gold_Price,0.5\nVOO,,,,2").unwrap();
    fixture.assert_losses(
        &[
            ("US_2Y_Yield", 3.1),
            ("US_10Y_Yield", 4.1),
            ("Gold_Price", 900.0),
            ("SP500_Index", 90.0),
        ],
        &[69.7, 0.0, 10.0, 0.5, 5.0, 20.0],
        0.05,
    );
}

#[test]
fn skips_total_rows_but_keeps_company_named_total() {
    let fixture = PortfolioFixture::new(
        "Name,Sector,Value\nAlpha,Energy,10\nTotal System Services,Energy,25\nTotal equities,,35\nBeta,Energy,5\nOther total,,5\n,,40\nGrand Total,,40",
    );
    assert_eq!(fixture.get_rounded_values(), [10.0, 25.0, 5.0]);
}

#[test]
fn skips_unit_row_and_column_totals() {
    let fixture =
        PortfolioFixture::new("Symbol,Quantity,Price\n,shares,USD\nAAA,2,10\nBBB,3,10\nTotal,5,20");
    assert_eq!(fixture.get_rounded_values(), [20.0, 30.0]);
}

#[test]
fn allocates_value_by_weight_with_unpriced_remainder() {
    for weights in ["SPY,60%\nAGG,40%", "SPY,0.6\nAGG,0.4", "SPY,59.7\nAGG,39.8"] {
        assert_eq!(
            PortfolioFixture::new(&format!("Ticker,Weight\n{weights}")).get_rounded_values(),
            [600.0, 400.0]
        );
    }
    let partial = PortfolioFixture::new("Ticker,Weight (%)\nAAA,7\nBBB,6");
    assert_eq!(
        (
            partial.get_rounded_values(),
            partial.exposure.get_positions()[2].is_err()
        ),
        (vec![70.0, 60.0, 870.0], true)
    );
}

#[test]
fn parses_european_spreadsheet_export() {
    let exported_csv = "My book;;\r\n\r\nValue;Name;VARIABLE\r\n1.500.000,50 €;Shares;SP500\r\n;;\r\n(200,25);Short;Gold\r\n1.499.800,25;Total;\r\nSource: custodian\r\n";
    assert_eq!(
        PortfolioFixture::new(exported_csv).get_rounded_values(),
        [1_500_000.5, -200.25]
    );
}

#[test]
fn reports_location_of_invalid_row() {
    for (text, expected) in [
        (
            "name,variable,value\nShares,SP500,1,000\n",
            "p.csv:2: the row has 4 cells",
        ),
        (
            "name,variable,value\nShares,SP500,\nGold,Gold,1\n",
            "p.csv:2: the value is empty",
        ),
        (
            "symbol,value\nAAA,1O0\n",
            "p.csv:2: in the column `value`, `1O0` is not a number",
        ),
        (
            "name,varaible,value\nShares,SP500,1\n",
            "p.csv:1: unknown column `varaible`. Did you mean `variable`?",
        ),
        ("name,variable,value\n", "p.csv: the table has no holdings"),
    ] {
        let message = PortfolioFixture::with_mapping(text, "symbol,beta\nNONE,1")
            .err()
            .unwrap();
        assert!(message.starts_with(expected), "{message}");
    }
}
