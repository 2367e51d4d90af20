use super::*;
use crate::world::{LinkEvidence, Mechanism, WeightPrior};

const TWO_VARIABLE_WORLD: &str = ":m a acps:CausalModel ; acps:includesVariable :A, :B .
    :A wsm:initialValue 1 ; rdfs:label \"Policy rate\" ; wsm:alias \"FEDFUNDS\" .
    :B wsm:initialValue 2 .\n";

fn parse_world(extra_turtle: &str) -> Result<World, String> {
    World::from_turtle("w.ttl", &format!("{TWO_VARIABLE_WORLD}{extra_turtle}")).map_err(
        |diagnostics| {
            diagnostics
                .iter()
                .map(|diagnostic| format!("{diagnostic}\n"))
                .collect()
        },
    )
}

#[test]
fn reads_link_subject_as_effect() {
    let world = parse_world(
        "<< :B acps:promotes :A >> wsm:impact 0.5 ; acps:temporalLag \"P6M\"^^xsd:duration .",
    )
    .unwrap();
    let expected = Link {
        effect: VariableId(1),
        cause: VariableId(0),
        lag: 0.5,
        mechanism: Mechanism::Impact(0.5),
        is_feedback: false,
        evidence: LinkEvidence::default(),
        prior: WeightPrior::Vague,
    };
    assert_eq!(world.links, [expected]);
}

#[test]
fn accepts_one_weight_per_lag() {
    let world = parse_world(":B acps:promotes :A {| wsm:impact 0.5 |} {| wsm:impact 0.2 ; acps:temporalLag \"P1Y\" |} .").unwrap();
    let actual: Vec<_> = world
        .links
        .iter()
        .map(|link| (link.lag, link.mechanism))
        .collect();
    assert_eq!(
        actual,
        [(0.0, Mechanism::Impact(0.5)), (1.0, Mechanism::Impact(0.2))]
    );
}

#[test]
fn resolves_labels_and_aliases_ignoring_case() {
    let world = parse_world("").unwrap();
    for name in ["A", "a", "policy RATE", "fedfunds"] {
        assert_eq!(world.resolve_variable(name), Ok(VariableId(0)), "{name}");
    }
    assert_eq!(
        world.resolve_variable("fedfund").unwrap_err().hint.unwrap(),
        "Did you mean `A`?"
    );
}

#[test]
fn decodes_percent_encoded_names() {
    let declaration = "<Caf%C3%A9%20prices> a acps:Variable";
    let world = parse_world(&format!("{declaration} ; wsm:initialValue 1 .")).unwrap();
    assert_eq!(world.variables[2].name, "Café prices");
    let message = parse_world(&format!("{declaration} .")).unwrap_err();
    assert!(message.starts_with("w.ttl:4: Café prices: "), "{message}");
}

#[test]
fn reports_cycle_unless_feedback() {
    let message = parse_world(":A acps:promotes :B . :B acps:inhibits :A .").unwrap_err();
    assert!(message.contains("A → B → A"), "{message}");
    assert!(parse_world(":B acps:inhibits :A . << :A wsm:feedbackFrom :B >> wsm:pull 1 .").is_ok());
}

#[test]
fn reports_all_errors_with_line_numbers() {
    let message = parse_world(
        ":A wsm:volatilty 0.2 . :B wsm:reversion -1 . << :B acps:promotes :C >> wsm:impact 1 .",
    )
    .unwrap_err();
    assert!(
        message.contains(
            "w.ttl:2: A: `wsm:volatilty` is not a known property. Did you mean `wsm:volatility`?"
        ),
        "{message}"
    );
    assert!(
        message.contains("w.ttl:3: B: wsm:reversion is `-1`"),
        "{message}"
    );
    assert!(
        message.contains("the model has no variable `C`"),
        "{message}"
    );
}

#[test]
fn rejects_lag_detached_from_weight() {
    let message = parse_world("<< :B acps:promotes :A >> wsm:impact 1 . << :B acps:promotes :A >> acps:temporalLag \"P2D\" .").unwrap_err();
    assert!(message.contains("is in a separate annotation"), "{message}");
}

#[test]
fn reports_syntax_error_location() {
    assert!(
        parse_world(":A wsm:drift ; .")
            .unwrap_err()
            .starts_with("w.ttl:4:14: this is not valid Turtle")
    );
}
