//! The market variables that instruments are priced on, found in a world by name or alias.

use adam_model::world::{VariableId, World};

pub const USD_CODE: &str = "USD";
pub const EQUITY_INDEX: &str = "SP500_Index";
pub const VOLATILITY_INDEX: &str = "VIX_Index";

pub const SHORT_RATE: &str = "US_3M_Yield";
pub const BBB_YIELD: &str = "BBB_Corporate_Yield";
pub const TEN_YEAR_YIELD: &str = "US_10Y_Yield";
pub const TREASURY_CURVE: [CurveTenor; 5] = [
    CurveTenor {
        variable: SHORT_RATE,
        years: 0.25,
    },
    CurveTenor {
        variable: "US_2Y_Yield",
        years: 2.0,
    },
    CurveTenor {
        variable: "US_5Y_Yield",
        years: 5.0,
    },
    CurveTenor {
        variable: TEN_YEAR_YIELD,
        years: 10.0,
    },
    CurveTenor {
        variable: "US_30Y_Yield",
        years: 30.0,
    },
];
const ASIAN_CURRENCIES: &str = "CNY CNH HKD INR KRW TWD SGD THB MYR IDR PHP";
const OTHER_CURRENCIES: &str = "USD EUR GBP JPY CHF CAD AUD NZD SEK NOK DKK MXN BRL ZAR PLN ILS";

pub struct CurveTenor {
    pub variable: &'static str,
    pub years: f64,
}

/// The variable that a currency moves with.
pub struct CurrencyQuote {
    pub variable: VariableId,
    /// Whether the currency falls as the variable rises.
    pub is_inverse: bool,
    pub is_proxy: bool,
}

pub fn is_currency(code: &str) -> bool {
    ASIAN_CURRENCIES
        .split(' ')
        .chain(OTHER_CURRENCIES.split(' '))
        .any(|candidate| candidate == code)
}

pub fn find_currency_quote(world: &World, code: &str) -> Option<CurrencyQuote> {
    let basket = if ASIAN_CURRENCIES
        .split(' ')
        .any(|candidate| candidate == code)
    {
        "Asia_FX_Index"
    } else {
        "Dollar_Index"
    };
    let names = [
        (format!("{code}USD_FX_Rate"), false, false),
        (format!("USD{code}_FX_Rate"), true, false),
        (basket.to_owned(), true, true),
    ];
    names.into_iter().find_map(|(name, is_inverse, is_proxy)| {
        Some(CurrencyQuote {
            variable: world.lookup_variable(&name)?,
            is_inverse,
            is_proxy,
        })
    })
}

/// Finds a sector's variable, whose name begins with `Sector_`.
pub fn find_sector_variable(world: &World, name: &str) -> Option<VariableId> {
    let id = world
        .lookup_variable(&format!("Sector {name}"))
        .or_else(|| world.lookup_variable(name));
    id.filter(|&id| world[id].name.starts_with("Sector_"))
}

/// Returns the initial 3-month yield as a fraction, or 0 if the world has none.
pub fn get_short_rate(world: &World) -> f64 {
    world
        .lookup_variable(SHORT_RATE)
        .map_or(0.0, |id| world[id].initial / 100.0)
}
