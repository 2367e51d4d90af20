//! The Risk Assessment Agent: predicts tail loss from the market state and recommends position
//! adjustments.

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_model::world::World;
use adam_portfolio::{Exposure, Instrument, Portfolio};
use adam_simulation::regimes::{RegimeModel, RiskForecast};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Agent, AgentContext, AgentSkill};

pub struct RiskAssessor<'a> {
    pub model: &'a RegimeModel,
    pub world: &'a World,
    pub portfolio: &'a Portfolio,
    pub exposure: &'a Exposure,
    pub context: AgentContext,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct MarketState {
    /// Every variable of the world two weeks ago, in order.
    pub before: Vec<f64>,
    pub now: Vec<f64>,
    /// The expected shortfall to keep within.
    pub budget: f64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RiskAssessment {
    pub regime: String,
    /// Of the next two weeks, at 95%.
    #[serde(flatten)]
    pub outlook: RiskForecast,
    pub budget: f64,
    /// The share of each holding to keep.
    #[serde(rename = "keep")]
    pub retained_fraction: f64,
    /// The change in each holding, the largest first.
    pub adjustments: Vec<HoldingAdjustment>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct HoldingAdjustment {
    pub name: String,
    pub amount: f64,
}

impl Agent for RiskAssessor<'_> {
    type Input = MarketState;
    type Output = RiskAssessment;

    const NAME: &'static str = "RiskAssessmentAgent";
    const DESCRIPTION: &'static str =
        "Predicts a portfolio's tail loss from the state of the market, and advises on its size.";

    fn list_skills() -> Vec<AgentSkill> {
        vec![AgentSkill::new::<MarketState, RiskAssessment>(
            "predict_tail_loss",
            "Gives the next two weeks' VaR and shortfall, and the sales that keep them in budget.",
        )]
    }

    fn set_context(&mut self, context: AgentContext) {
        self.context = context;
    }

    fn get_context(&self) -> &AgentContext {
        &self.context
    }

    fn execute_skill(&self, market: &MarketState) -> Result<RiskAssessment, Error> {
        let regime = self.model.classify_regime(|indicator| {
            indicator.compute_value(
                &self.world.variables[indicator.variable],
                market.before[indicator.variable],
                market.now[indicator.variable],
            )
        });
        let outlook = self.model.forecast_risks(self.world, self.exposure)[regime];
        let retained_fraction = outlook.compute_retained_fraction(market.budget);
        let adjustable_holdings = self
            .portfolio
            .holdings
            .iter()
            .zip(self.exposure.get_positions())
            .filter(|(holding, position)| {
                retained_fraction < 1.0
                    && position.is_ok()
                    && (holding.instrument != Instrument::Cash || holding.currency.is_some())
            });
        let mut adjustments: Vec<HoldingAdjustment> = adjustable_holdings
            .map(|(holding, _)| HoldingAdjustment {
                name: holding.name.clone(),
                amount: (retained_fraction - 1.0)
                    * if holding.value == 0.0 {
                        holding.exposure
                    } else {
                        holding.value
                    },
            })
            .collect();
        adjustments.sort_by(|a, b| b.amount.abs().total_cmp(&a.amount.abs()));
        Ok(RiskAssessment {
            regime: crate::views::regimes::format_rules(&self.model.regimes[regime], self.world),
            outlook,
            budget: market.budget,
            retained_fraction,
            adjustments,
        })
    }

    fn validate_output(&self, assessment: &RiskAssessment) -> Result<(), Diagnostic> {
        match assessment.outlook.es.is_finite()
            && (0.0..=1.0).contains(&assessment.retained_fraction)
        {
            true => Ok(()),
            false => Err(Diagnostic::new("the prediction is not a number")
                .with_hint("Check the model and the sizes of the holdings.")),
        }
    }
}
