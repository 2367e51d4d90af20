//! Builds the linear program of a portfolio's permitted trades. Each variable is an amount traded
//! in one direction, as a fraction of capital.
//!
//! Holdings share a few terms, so paths are rows over those terms, and thousands of holdings cost
//! little more than ten.

use std::collections::BTreeMap;

use adam_core::{
    progress::{Cancelled, Progress},
    time::Step,
};
use adam_portfolio::{Exposure, Holding, Instrument, Portfolio, WeightedTerm};
use serde::Serialize;

use super::{
    ConstraintKind, LinearProgram, LossSample,
    legs::{LegAllocation, TradeLeg, build_legs, get_position_amount, is_option},
    principal_components::{PrincipalComponents, compute_principal_components},
};
use crate::wsm::Simulation;

/// Limits on trades, as fractions of the portfolio's capital.
#[derive(Clone, Copy, Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TradeLimits {
    /// The maximum total of purchases and sales.
    pub turnover: f64,
    pub position: Option<f64>,
    /// The maximum total of new short positions. Short selling is allowed only if this is set.
    pub short: Option<f64>,
    /// The maximum total of transaction costs and option premiums.
    pub cost: Option<f64>,
    /// The minimum mean baseline return, net of transaction costs.
    #[serde(rename = "leastReturn")]
    pub min_return: Option<f64>,
    /// Transaction costs, as a fraction of the amount traded.
    pub spread: f64,
}

/// The current holdings, followed by the candidate hedges.
pub struct TradeUniverse {
    pub portfolio: Portfolio,
    held_count: usize,
    pub capital: f64,
    legs: Vec<TradeLeg>,
    limits: TradeLimits,
}

#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Trade {
    pub name: String,
    /// Exposures, or for an option its value. A short's is negative.
    pub before: f64,
    pub after: f64,
    pub amount: f64,
}

/// The portfolio after some trades.
pub struct HedgedPortfolio {
    pub portfolio: Portfolio,
    pub trades: Vec<Trade>,
    /// For each instrument of the universe, the multiple of its listed size that was added.
    pub added_multiples: Vec<f64>,
    pub transaction_costs: f64,
    pub premiums: f64,
}

impl TradeUniverse {
    /// Each of `candidates` may be traded up to its size. `compile_exposure` maps a portfolio to
    /// the world.
    pub fn new(
        portfolio: &Portfolio,
        candidates: Vec<Holding>,
        limits: TradeLimits,
        compile_exposure: impl Fn(&Portfolio) -> Exposure,
    ) -> Self {
        let held_count = portfolio.holdings.len();
        let capital = portfolio.compute_capital();
        let mut universe = portfolio.clone();
        universe.holdings.extend(candidates);
        let legs = build_legs(
            &universe,
            &compile_exposure(&universe),
            held_count,
            capital,
            &limits,
        );
        Self {
            portfolio: universe,
            held_count,
            capital,
            legs,
            limits,
        }
    }

    pub fn can_trade(&self) -> bool {
        !self.legs.is_empty()
    }

    /// Returns each leg's index and its total of `get_quantity` per unit traded.
    fn iter_unit_quantities<'a>(
        &'a self,
        get_quantity: impl Fn(usize, &Holding) -> f64 + 'a,
    ) -> impl Iterator<Item = (usize, f64)> + 'a {
        let compute_quantity = move |(instrument, multiple): (usize, f64)| {
            multiple * get_quantity(instrument, &self.portfolio.holdings[instrument])
        };
        self.legs
            .iter()
            .map(move |leg| self.iter_multiples(leg).map(&compute_quantity).sum())
            .enumerate()
    }

    /// Returns each instrument of `leg`, with the multiple of its listed size that one currency
    /// unit buys.
    fn iter_multiples(&self, leg: &TradeLeg) -> impl Iterator<Item = (usize, f64)> {
        let compute_multiple = |&LegAllocation {
                                    instrument,
                                    fraction,
                                }: &LegAllocation| {
            (
                instrument,
                leg.direction * fraction
                    / get_position_amount(&self.portfolio.holdings[instrument]).abs(),
            )
        };
        leg.allocations.iter().map(compute_multiple)
    }

    /// Builds the program. `gains` is each instrument's mean baseline gain.
    pub fn build_program(&self, gains: &[f64]) -> LinearProgram {
        let limits = self.limits;
        let mut program = LinearProgram::default();
        let legs = program.add_variables(self.legs.len());
        /// Prevents trades with no benefit when the spread is zero. A heuristic of 0.1 basis
        /// points.
        const MIN_TRADE_COST: f64 = 1e-5;
        program.costs.fill(limits.spread.max(MIN_TRADE_COST));
        for (index, leg) in self.legs.iter().enumerate() {
            program.add_inequality(ConstraintKind::Structural, [(index, -1.0)], 0.0);
            if leg.max_amount.is_finite() {
                program.add_inequality(ConstraintKind::Structural, [(index, 1.0)], leg.max_amount);
            }
        }
        program.add_inequality(
            ConstraintKind::Turnover,
            legs.clone().map(|leg| (leg, 1.0)),
            limits.turnover,
        );
        let cash: f64 = self.portfolio.holdings[..self.held_count]
            .iter()
            .filter(|holding| holding.instrument == Instrument::Cash && holding.currency.is_none())
            .map(|holding| holding.value)
            .sum();
        program.add_inequality(
            ConstraintKind::Cash,
            self.iter_unit_quantities(|_, holding| holding.value),
            cash.max(0.0) / self.capital,
        );
        limits.short.inspect(|&max_value| {
            program.add_inequality(
                ConstraintKind::Short,
                legs.clone()
                    .filter(|&leg| self.legs[leg].opens_short)
                    .map(|leg| (leg, 1.0)),
                max_value,
            )
        });
        limits
            .cost
            .inspect(|&max_value| self.add_cost_limit(&mut program, max_value));
        if let Some(min_return) = limits.min_return {
            let unit_costs = self
                .iter_unit_quantities(|instrument, _| gains[instrument])
                .map(|(leg, gain)| (leg, limits.spread - gain));
            program.add_inequality(
                ConstraintKind::Return,
                unit_costs,
                gains[..self.held_count].iter().sum::<f64>() / self.capital - min_return,
            );
        }
        if let Some(max_value) = limits.position {
            let changes: Vec<(usize, f64)> = self
                .iter_unit_quantities(|_, holding| get_position_amount(holding))
                .collect();
            for instrument_changes in
                changes.chunk_by(|a, b| self.legs[a.0].allocations == self.legs[b.0].allocations)
            {
                let initial_amount = self.get_initial_amount(
                    self.legs[instrument_changes[0].0].allocations[0].instrument,
                ) / self.capital;
                for sign in [1.0, -1.0] {
                    program.add_inequality(
                        ConstraintKind::Position,
                        instrument_changes
                            .iter()
                            .map(|&(leg, change)| (leg, sign * change)),
                        max_value - sign * initial_amount,
                    );
                }
            }
        }
        program
    }

    pub fn add_cost_limit(&self, program: &mut LinearProgram, max_value: f64) {
        let premiums = self.iter_unit_quantities(|instrument, holding| {
            if instrument >= self.held_count && is_option(holding) {
                holding.value.max(0.0)
            } else {
                0.0
            }
        });
        program.add_inequality(
            ConstraintKind::Cost,
            premiums.map(|(leg, premium)| (leg, self.limits.spread + premium)),
            max_value,
        );
    }

    fn get_initial_amount(&self, instrument: usize) -> f64 {
        if instrument < self.held_count {
            get_position_amount(&self.portfolio.holdings[instrument])
        } else {
            0.0
        }
    }

    /// Adds a variable for each term that trades can change and for each principal component of
    /// those terms, and returns the simulated paths over the components.
    pub fn sample_losses(
        &self,
        program: &mut LinearProgram,
        simulation: Simulation,
        (step, path_count): (Step, u64),
        [universe_exposure, held_exposure]: [&Exposure; 2],
        progress: &dyn Progress,
    ) -> Result<LossSample, Cancelled> {
        let mut terms = BTreeMap::<usize, Vec<(usize, f64)>>::new();
        let allocations = self.legs.iter().enumerate().flat_map(|(index, leg)| {
            self.iter_multiples(leg)
                .map(move |allocation| (index, allocation))
        });
        for (leg, (instrument, scale)) in allocations {
            for &WeightedTerm { term, weight } in universe_exposure.get_positions()[instrument]
                .iter()
                .flat_map(|position| position.get_weights())
            {
                let row = terms.entry(term).or_default();
                let previous_weight = row.pop_if(|last| last.0 == leg).map_or(0.0, |last| last.1);
                row.push((leg, previous_weight + weight * scale));
            }
        }
        let amounts = program.add_variables(terms.len());
        for (variable, legs) in amounts.clone().zip(terms.values()) {
            program.add_equality(legs.iter().copied().chain([(variable, -1.0)]), 0.0);
        }
        let years = simulation.get_plan().get_calendar().get_elapsed_years(step);
        let blocks = simulation.map_blocks(0..path_count, step, progress, |mut cursor| {
            let mut universe_valuation = cursor.build_valuation(universe_exposure);
            let mut held_valuation = cursor.build_valuation(held_exposure);
            let path_count = cursor.path_count;
            let values = cursor.advance_to_step(step)?;
            universe_valuation.compute_losses(years, values);
            let gains: Vec<f64> = (0..path_count)
                .flat_map(|lane| {
                    terms
                        .keys()
                        .map(|&term| universe_valuation.get_term_gains()[term][lane])
                        .collect::<Vec<_>>()
                })
                .collect();
            Ok((
                held_valuation.compute_losses(years, values)[..path_count]
                    .iter()
                    .map(|loss| loss / self.capital)
                    .collect::<Vec<_>>(),
                gains,
            ))
        })?;
        let (base_losses, gains): (Vec<_>, Vec<_>) = blocks.into_iter().unzip();
        /// Keeps the size of a term positive, because loadings are divided by it.
        const MIN_TERM_SIZE: f64 = 1e-12;
        let compute_max_weight = |legs: &Vec<(usize, f64)>| {
            legs.iter().fold(MIN_TERM_SIZE, |max_value: f64, leg| {
                max_value.max(leg.1.abs())
            })
        };
        let PrincipalComponents { loadings, gains } = compute_principal_components(
            &gains.concat(),
            &terms.values().map(compute_max_weight).collect::<Vec<_>>(),
        );
        let variables = program.add_variables(loadings.nrows());
        for (variable, row) in variables.clone().zip(loadings.row_iter()) {
            program.add_equality(
                amounts
                    .clone()
                    .zip(row.iter().copied())
                    .chain([(variable, -1.0)]),
                0.0,
            );
        }
        Ok(LossSample {
            variables,
            base_losses: base_losses.concat(),
            gains,
        })
    }

    /// Applies the trades in `solution`. They settle in cash, so the portfolio's value is unchanged
    /// except for `transaction_costs`.
    pub fn apply_solution(&self, solution: &[f64]) -> HedgedPortfolio {
        let mut multipliers: Vec<f64> = (0..self.portfolio.holdings.len())
            .map(|instrument| f64::from(instrument < self.held_count))
            .collect();
        // An interior-point method returns small nonzero values where the optimum is zero.
        for (leg, traded) in self
            .legs
            .iter()
            .zip(solution)
            .filter(|&(_, &traded)| traded > super::ZERO_TOLERANCE)
        {
            for (instrument, multiple) in self.iter_multiples(leg) {
                multipliers[instrument] += traded * self.capital * multiple;
            }
        }
        let mut hedged = HedgedPortfolio {
            portfolio: Portfolio {
                holdings: Vec::new(),
                ..self.portfolio.clone()
            },
            trades: Vec::new(),
            added_multiples: Vec::new(),
            transaction_costs: 0.0,
            premiums: 0.0,
        };
        let mut cash = Holding {
            exposure: 0.0,
            instrument: Instrument::Cash,
            ..Holding::from_variable("Cash from the trades", "", 0.0)
        };
        for (instrument, (original, multiplier)) in
            self.portfolio.holdings.iter().zip(multipliers).enumerate()
        {
            let mut holding = original.clone();
            let before = self.get_initial_amount(instrument);
            holding.scale_by(
                if multiplier != 1.0
                    && (multiplier * get_position_amount(original)).abs()
                        < super::ZERO_TOLERANCE * self.capital
                {
                    0.0
                } else {
                    multiplier
                },
            );
            hedged
                .added_multiples
                .push(multiplier - f64::from(instrument < self.held_count));
            let after = get_position_amount(&holding);
            if after != before {
                cash.value += if instrument < self.held_count {
                    original.value
                } else {
                    0.0
                } - holding.value;
                hedged.transaction_costs += self.limits.spread * (after - before).abs();
                hedged.premiums += if instrument >= self.held_count && is_option(original) {
                    after.max(0.0)
                } else {
                    0.0
                };
                hedged.trades.push(Trade {
                    name: original.name.clone(),
                    before,
                    after,
                    amount: after - before,
                });
            }
            hedged
                .portfolio
                .holdings
                .extend((holding.get_size() > 0.0).then_some(holding));
        }
        hedged.portfolio.holdings.push(cash);
        hedged
            .trades
            .sort_by(|a, b| b.amount.abs().total_cmp(&a.amount.abs()));
        hedged
    }
}
