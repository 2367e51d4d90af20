//! Serializes a [`World`] as human-readable Turtle that parses back to the same world.

use adam_core::graph::Edge;
use oxigraph::model::Literal;

use super::{
    Link, Mechanism, Variable, VariableId, World,
    rdf::{PREFIXES, build_variable_iri, format_xsd_duration},
};

/// A subject's properties, each with its objects already formatted as Turtle.
#[derive(Default)]
struct StatementBuilder(Vec<String>);

impl StatementBuilder {
    fn add_terms(
        &mut self,
        property: &str,
        objects: impl IntoIterator<Item = String>,
    ) -> &mut Self {
        let objects: Vec<String> = objects.into_iter().collect();
        let separator = if objects.len() > 12 {
            ",\n        "
        } else {
            ", "
        };
        self.0.extend(
            (!objects.is_empty()).then(|| format!("{property} {}", objects.join(separator))),
        );
        self
    }

    fn add_strings(
        &mut self,
        property: &str,
        texts: impl IntoIterator<Item = impl ToString>,
    ) -> &mut Self {
        let quote_literal = |text: String| Literal::new_simple_literal(text).to_string();
        self.add_terms(
            property,
            texts
                .into_iter()
                .map(|text| quote_literal(text.to_string())),
        )
    }

    fn add_typed_literal(
        &mut self,
        property: &str,
        datatype: &str,
        value: Option<impl ToString>,
    ) -> &mut Self {
        self.add_terms(
            property,
            value.map(|value| format!("\"{}\"^^xsd:{datatype}", value.to_string())),
        )
    }

    /// Adds `number` rounded to 8 significant digits, which exceeds the precision of any estimate
    /// and hides rounding differences between machines.
    fn add_number(&mut self, property: &str, number: impl Into<Option<f64>>) -> &mut Self {
        self.add_terms(
            property,
            number.into().map(|number| format_significant(number, 8)),
        )
    }

    fn render_with_subject(&self, subject: &str) -> String {
        format!("{subject}\n    {} .\n", self.0.join(" ;\n    "))
    }
}

impl World {
    pub fn to_turtle(&self) -> String {
        let mut text =
            "# In a link, the subject is the effect and the object is the cause.\n".to_owned();
        text.extend(PREFIXES.map(|(name, iri)| format!("@prefix {name}: <{iri}> .\n")));
        text += &StatementBuilder::default()
            .add_strings("rdfs:label", [&self.label])
            .add_typed_literal("wsm:asOf", "date", self.as_of)
            .add_strings("wsm:step", self.step)
            .add_terms(
                "acps:includesVariable",
                self.iter_ids().map(|id| self.format_variable_term(id)),
            )
            .render_with_subject("\n:world a acps:CausalModel ;");
        for &id in self.get_topological_order() {
            let subject = format!("\n{} a acps:Variable ;", self.format_variable_term(id));
            text += &self
                .build_variable_statement(&self[id])
                .render_with_subject(&subject);
            text.extend(
                self.get_incoming_links(id)
                    .iter()
                    .map(|link| self.format_link(link)),
            );
        }
        for &Edge { cause, effect } in &self.unweighted_links {
            text += &format!(
                "\n{} acps:hasDirectCause {} .\n",
                self.format_variable_term(effect),
                self.format_variable_term(cause)
            );
        }
        text
    }

    fn format_variable_term(&self, id: VariableId) -> String {
        match &self[id].name {
            name if name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') => {
                format!(":{name}")
            }
            name => build_variable_iri(name).to_string(),
        }
    }

    fn build_variable_statement(&self, variable: &Variable) -> StatementBuilder {
        let tails = variable.tails;
        let driver = variable.volatility_driver;
        let hints = &variable.calibration_hints;
        let mut statement = StatementBuilder::default();
        statement
            .add_strings("rdfs:label", [&variable.label])
            .add_strings("rdfs:comment", &variable.comment)
            .add_strings("wsm:alias", &variable.aliases)
            .add_strings("wsm:unit", &variable.unit)
            .add_terms("wsm:scale", [format!("wsm:{:?}", variable.scale)])
            .add_terms(
                "wsm:initialValue",
                [format_significant(variable.initial, 14)],
            )
            .add_typed_literal("wsm:valueDate", "date", variable.value_date)
            .add_number(
                "wsm:longRunValue",
                Some(variable.long_run).filter(|&x| x != variable.initial),
            )
            .add_number(
                "wsm:drift",
                Some(variable.drift).filter(|&drift| drift != 0.0),
            )
            .add_number("wsm:reversion", variable.reversion)
            .add_number("wsm:volatility", variable.volatility)
            .add_number("wsm:floor", variable.floor)
            .add_number("wsm:cap", variable.cap)
            .add_number("wsm:tailShare", tails.map(|tails| tails.probability))
            .add_number("wsm:tailScale", tails.map(|tails| tails.scale))
            .add_number(
                "wsm:tailShift",
                tails.map(|tails| tails.shift).filter(|&shift| shift != 0.0),
            )
            .add_terms(
                "wsm:volatilityDriver",
                driver.map(|driver| self.format_variable_term(driver.variable)),
            )
            .add_number(
                "wsm:volatilityReference",
                driver.map(|driver| driver.reference),
            )
            .add_number(
                "wsm:volatilityOffset",
                driver
                    .map(|driver| driver.offset)
                    .filter(|&offset| offset != 0.0),
            )
            .add_number("wsm:volatilityCap", driver.map(|driver| driver.cap))
            .add_number("wsm:fittedPeriod", variable.fitted_period)
            .add_strings("wsm:proxy", &variable.proxy)
            .add_strings("acps:hasDataSource", &variable.source)
            .add_strings("wsm:horizon", hints.horizon)
            .add_number("wsm:trend", hints.trend)
            .add_terms(
                "wsm:holds",
                hints
                    .fixed_parameters
                    .iter()
                    .map(|parameter| format!("wsm:{}", parameter.get_property_name())),
            )
            .add_terms("wsm:averaged", hints.is_averaged.then(|| true.to_string()))
            .add_strings(
                "wsm:leavesOut",
                hints
                    .excluded_range
                    .map(|range| format!("{}/{}", range.start, range.last)),
            )
            .add_strings("wsm:standIn", &hints.proxy_formula)
            .add_strings("wsm:basket", &hints.basket)
            .add_terms(
                "wsm:isSymptom",
                variable.what_if.is_symptom.then(|| true.to_string()),
            )
            .add_strings("wsm:pace", variable.what_if.ramp_period)
            .add_number("wsm:tenor", variable.what_if.tenor)
            .add_strings("wsm:worstFall", variable.what_if.largest_fall)
            .add_strings("wsm:worstRise", variable.what_if.largest_rise);
        statement
    }

    fn format_link(&self, link: &Link) -> String {
        let (predicate, number) = match (
            link.mechanism,
            link.mechanism.get_weight().unwrap_or_default(),
        ) {
            (Mechanism::Enables(threshold), _) => ("acps:enables", threshold),
            (Mechanism::Prevents(threshold), _) => ("acps:prevents", threshold),
            (_, weight) if link.is_feedback => ("wsm:feedbackFrom", weight),
            (_, 0.0) => ("acps:hasDirectCause", 0.0),
            (_, weight @ ..0.0) => ("acps:inhibits", weight),
            (_, weight) => ("acps:promotes", weight),
        };
        let triple = format!(
            "{} {predicate} {}",
            self.format_variable_term(link.effect),
            self.format_variable_term(link.cause)
        );
        StatementBuilder::default()
            .add_number(
                &format!("wsm:{}", link.mechanism.get_property_name()),
                number,
            )
            .add_typed_literal(
                "acps:temporalLag",
                "duration",
                format_xsd_duration(link.lag),
            )
            .add_number("wsm:standardError", link.evidence.standard_error)
            .add_number("wsm:priorError", link.prior.get_standard_deviation())
            .add_number("acps:hasConfidenceScore", link.evidence.confidence)
            .add_strings("acps:hasDataSource", &link.evidence.source)
            .add_strings("rdfs:comment", &link.evidence.reason)
            .render_with_subject(&format!("\n{triple} .\n<< {triple} >>"))
    }
}

fn format_significant(number: f64, digits: usize) -> String {
    (format!("{number:.*e}", digits - 1)
        .parse()
        .unwrap_or(number)
        + 0.0)
        .to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn round_trips_world_through_turtle() {
        let edge_cases = r#":m a acps:CausalModel ; rdfs:label "say \"hi\" .\n:x :y :z" ; acps:includesVariable :A, <https://example.org/B.1>, :C .
            :A wsm:initialValue 1 . <https://example.org/B.1> wsm:initialValue 2 . :C wsm:initialValue 1e-9 .
            <a%20%3E%2F%2541> a acps:Variable ; wsm:initialValue 1 .
            << :A acps:enables :C >> wsm:threshold 3 ; acps:temporalLag "PT36H" .
            << :A wsm:feedbackFrom :A >> wsm:pull -1 ; acps:temporalLag "P3M" .
            :A acps:hasDirectCause <https://example.org/B.1> ."#;
        for text in [include_str!("../../ontology/world.ttl"), edge_cases] {
            let world = World::from_turtle("w.ttl", text).unwrap();
            let reparsed = World::from_turtle("w.ttl", &world.to_turtle()).unwrap();
            let format_parameters = |world: &World| {
                let mut variables = world.variables.clone();
                variables
                    .iter_mut()
                    .for_each(|v| v.calibration_hints.has_reversion = true);
                format!(
                    "{:?}",
                    (
                        &world.label,
                        variables,
                        &world.links,
                        &world.unweighted_links
                    )
                )
            };
            assert_eq!(format_parameters(&reparsed), format_parameters(&world));
        }
    }
}
