//! The Supervisor: runs the agents in a fixed order through a provider. If an agent fails, its
//! result is reported as missing and the others still run.

use adam_core::{diagnostic::Diagnostic, error::Error};
use adam_investigation::{
    findings::InvestigationFindings, study::WindowStudy, subject::InvestigationSubject,
};

use super::{
    data::{AggregatedTable, InvestigationData, SourceResolver},
    data_analysis::{DataAnalysisAgent, SearchedTables},
    impact::BusinessImpactAgent,
    impl_agent_metadata,
    patterns::AnomalyInvestigationAgent,
    provider::AgentProvider,
    recommendation::{RecommendationAgent, RecommendationInput},
    record_failure,
    root_cause::RootCauseAgent,
};
use crate::{
    agents::{Agent, AgentContext},
    views::incident::format_period,
};

pub struct Supervisor<'a, P> {
    pub provider: &'a P,
    pub sources: &'a dyn SourceResolver,
    pub context: AgentContext,
}

impl<P: AgentProvider> Agent for Supervisor<'_, P> {
    impl_agent_metadata!("SupervisorAgent", "investigate", "Takes an anomaly through analysis, pattern, cause, impact and recommendation.", InvestigationSubject => InvestigationFindings);

    fn execute_skill(
        &self,
        subject: &InvestigationSubject,
    ) -> Result<InvestigationFindings, Error> {
        fn build_study<'a>(
            aggregate: &'a AggregatedTable,
            data: &InvestigationData,
        ) -> Result<WindowStudy<'a>, Diagnostic> {
            WindowStudy::new(&aggregate.cube, &aggregate.measures, data.from)
        }
        let load_data = || InvestigationData::load_tables(subject, self.sources);
        let data =
            self.provider
                .run_step(DataAnalysisAgent::NAME, "reading the tables", load_data)?;
        let main = build_study(&data.main, &data)?;
        let related = Vec::from_iter(
            data.related
                .values()
                .map(|aggregate| build_study(aggregate, &data)),
        );
        let search_tables = || Ok(SearchedTables::new(&data, &main, &related)?);
        let tables = self.provider.run_step(
            DataAnalysisAgent::NAME,
            "testing every slice",
            search_tables,
        )?;
        self.run_agents(subject, &tables)
    }

    fn validate_output(&self, report: &InvestigationFindings) -> Result<(), Diagnostic> {
        let has_valid_queries = report
            .root_causes
            .iter()
            .flat_map(|cause| &cause.evidence)
            .all(|evidence| report.analysis.queries.contains_key(&evidence.query));
        let has_valid_causes = report.recommendations.iter().all(|recommendation| {
            report
                .root_causes
                .iter()
                .any(|cause| cause.id == recommendation.cause_id)
        });
        (has_valid_queries && has_valid_causes)
            .then_some(())
            .ok_or_else(|| {
                Diagnostic::new(
                    "a figure refers to an unknown query, or an action to an unknown cause",
                )
            })
    }
}

impl<P: AgentProvider> Supervisor<'_, P> {
    fn run_agents(
        &self,
        subject: &InvestigationSubject,
        tables: &SearchedTables,
    ) -> Result<InvestigationFindings, Error> {
        let provider = self.provider;
        let metric = subject.metric.as_str();
        let clone_context = || self.context.clone();
        let analysis_agent = DataAnalysisAgent {
            tables,
            context: clone_context(),
        };
        let mut analysis = provider.execute_agent(&analysis_agent, "summarising", subject)?;
        let mut missing = Vec::new();

        let anomaly_agent = AnomalyInvestigationAgent {
            tables,
            metric,
            context: clone_context(),
        };
        let pattern = provider.execute_agent(&anomaly_agent, "finding the onset", &analysis);
        let pattern = record_failure(pattern, "The pattern could not be computed", &mut missing)?;

        let root_cause_agent = RootCauseAgent {
            tables,
            metric,
            context: clone_context(),
        };
        let causes = provider.execute_agent(
            &root_cause_agent,
            "ranking causes",
            &pattern.clone().unwrap_or_default(),
        );
        let causes = record_failure(causes, "The causes could not be computed", &mut missing)?
            .unwrap_or_default();

        let impact_agent = BusinessImpactAgent {
            tables,
            profile: &subject.profile,
            context: clone_context(),
        };
        let impact = provider.execute_agent(&impact_agent, "measuring the cost", &causes);
        let impact = record_failure(impact, "The impact could not be computed", &mut missing)?;

        let recommendation_agent = RecommendationAgent {
            metric,
            span: format_period(&analysis),
            table: subject.profile.get_title(),
            context: clone_context(),
        };
        let input = RecommendationInput { causes, impact };
        let actions = provider.execute_agent(&recommendation_agent, "choosing actions", &input);
        let actions = record_failure(actions, "The actions could not be computed", &mut missing)?;

        analysis.missing.append(&mut missing);
        let status = if analysis.missing.is_empty() {
            "complete"
        } else {
            "partial"
        };
        Ok(InvestigationFindings {
            status: status.to_owned(),
            root_causes: input.causes,
            impact: input.impact,
            recommendations: actions.unwrap_or_default(),
            pattern,
            analysis,
        })
    }
}
