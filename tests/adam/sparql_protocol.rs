//! `/sparql` against the SPARQL 1.1 Protocol.

use serde_json::Value;

use crate::{api::TestApiServer, harness::*};

const FIRST_GRAPH: &str = "https://adam.system/models/first";
const SECOND_GRAPH: &str = "https://adam.system/models/second";
const DEFAULT_GRAPH: &str = "default-graph-uri";
const NAMED_GRAPH: &str = "named-graph-uri";
const FORM_CONTENT_TYPE: &str = "content-type: application/x-www-form-urlencoded\r\n";
const QUERY_CONTENT_TYPE: &str = "content-type: application/sparql-query; charset=UTF-8\r\n";

struct SparqlEndpoint {
    api: TestApiServer,
    token: String,
}

impl SparqlEndpoint {
    /// Both models give Oil the alias "shared", and each gives it one alias of its own.
    fn start_server() -> Self {
        let api = TestApiServer::start_server("");
        for name in ["first", "second"] {
            let turtle = WORLD.replace("'crude'", &format!("'shared', '{name}'"));
            api.workspace.write_file("m.ttl", turtle);
            api.workspace
                .run_text(&format!("kg import m.ttl --name {name}"));
        }
        let token = api.create_token("wall", "viewer");
        Self { api, token }
    }

    fn send_request(&self, request: &str, headers: &str, body: &str) -> (u16, String, String) {
        self.api.send_raw(&self.token, request, headers, body)
    }

    /// Returns the sorted values of `?alias`, and asserts that GET, form POST and direct POST
    /// agree.
    #[track_caller]
    fn select_aliases(&self, query: &str, dataset: &[(&str, &str)]) -> Vec<String> {
        let graphs = serde_urlencoded::to_string(dataset).unwrap();
        let form = serde_urlencoded::to_string([dataset, &[("query", query)]].concat()).unwrap();
        let responses = [
            self.send_request(&format!("GET /sparql?{form}"), "", ""),
            self.send_request("POST /sparql", FORM_CONTENT_TYPE, &form),
            self.send_request(&format!("POST /sparql?{graphs}"), QUERY_CONTENT_TYPE, query),
        ];
        let [by_get, by_form, by_body] = responses.map(|(status, _, body)| {
            assert_eq!(status, 200, "{body}");
            let results: Value = serde_json::from_str(&body).unwrap();
            let rows = results["results"]["bindings"].as_array().unwrap().iter();
            let mut aliases: Vec<String> = rows
                .map(|row| row["alias"]["value"].as_str().unwrap().to_owned())
                .collect();
            aliases.sort();
            aliases
        });
        assert_eq!([&by_form, &by_body], [&by_get, &by_get]);
        by_get
    }
}

#[test]
fn overrides_query_dataset_with_request_dataset() {
    let endpoint = SparqlEndpoint::start_server();
    let default_query = format!("SELECT * FROM <{SECOND_GRAPH}> {{ :Oil wsm:alias ?alias }}");
    let named_query = format!(
        "SELECT * FROM NAMED <{SECOND_GRAPH}> {{ GRAPH ?graph {{ :Oil wsm:alias ?alias }} }}"
    );
    let merging_query =
        format!("SELECT * FROM <{FIRST_GRAPH}> FROM <{SECOND_GRAPH}> {{ :Oil wsm:alias ?alias }}");
    for (query, dataset, expected) in [
        (&default_query, &[][..], "second shared"),
        (
            &default_query,
            &[(DEFAULT_GRAPH, FIRST_GRAPH)],
            "first shared",
        ),
        (
            &default_query,
            &[
                (DEFAULT_GRAPH, FIRST_GRAPH),
                (DEFAULT_GRAPH, SECOND_GRAPH),
                (DEFAULT_GRAPH, FIRST_GRAPH),
            ],
            "first second shared",
        ),
        (&default_query, &[(NAMED_GRAPH, FIRST_GRAPH)], ""),
        (&default_query, &[(DEFAULT_GRAPH, "urn:unknown")], ""),
        (&merging_query, &[], "first second shared"),
        (&named_query, &[], "second shared"),
        (&named_query, &[(NAMED_GRAPH, FIRST_GRAPH)], "first shared"),
        (
            &named_query,
            &[(NAMED_GRAPH, FIRST_GRAPH), (NAMED_GRAPH, SECOND_GRAPH)],
            "first second shared shared",
        ),
        (&named_query, &[(DEFAULT_GRAPH, FIRST_GRAPH)], ""),
    ] {
        let aliases = endpoint.select_aliases(query, dataset).join(" ");
        assert_eq!(aliases, expected, "{query} {dataset:?}");
    }
}

#[test]
fn negotiates_media_type_by_q_value_and_query_form() {
    const SELECT: &str = "SELECT ?alias { :Oil wsm:alias ?alias }";
    const CONSTRUCT: &str = "# SELECT\nCONSTRUCT WHERE { :Oil wsm:alias ?alias }";
    const JSON: &str = "application/sparql-results+json";
    const XML: &str = "application/sparql-results+xml";
    const MIXED: &str = "text/turtle;q=0.2, application/n-triples, text/csv;q=0.5, */*;q=0.1";
    let endpoint = SparqlEndpoint::start_server();
    for (query, accept, expected_type, expected_text) in [
        (SELECT, "*/*", JSON, "\"bindings\""),
        (
            SELECT,
            &format!("{JSON};q=0.1, text/csv"),
            "text/csv",
            "alias\r\n",
        ),
        (SELECT, &format!("text/csv, {JSON}"), JSON, "\"bindings\""),
        (SELECT, &format!("*/*, {JSON};q=0"), XML, "<sparql"),
        (
            SELECT,
            "text/*, text/csv;q=0.3",
            "text/tab-separated-values",
            "?alias\n",
        ),
        (
            SELECT,
            "text/html\r\naccept: TEXT/CSV; charset=utf-8",
            "text/csv",
            "alias\r\n",
        ),
        (
            SELECT,
            "text/html, *; q=.2, */*; q=.2",
            JSON,
            "\"bindings\"",
        ),
        (
            SELECT,
            "application/json",
            "application/json",
            "\"bindings\"",
        ),
        (SELECT, MIXED, "text/csv", "alias\r\n"),
        (
            "ASK {}",
            &format!("application/rdf+xml, {XML};q=0.1"),
            XML,
            "<boolean>true",
        ),
        (CONSTRUCT, "*/*", "text/turtle", "@prefix"),
        (
            CONSTRUCT,
            MIXED,
            "application/n-triples",
            "> \"shared\" .\n",
        ),
        (
            CONSTRUCT,
            &format!("{JSON}, application/ld+json;q=0.1"),
            "application/ld+json",
            "@id",
        ),
        (
            "DESCRIBE :Oil",
            &format!("{XML}, application/rdf+xml"),
            "application/rdf+xml",
            "<rdf:RDF",
        ),
    ] {
        let headers = format!("{QUERY_CONTENT_TYPE}accept: {accept}\r\n");
        let (status, head, body) = endpoint.send_request("POST /sparql", &headers, query);
        assert_eq!(status, 200, "{accept}: {body}");
        assert_contains_all(
            &head,
            &[&format!("content-type: {expected_type}"), "vary: Accept"],
        );
        assert_contains_all(&body, &[expected_text]);
    }
    for (query, accept) in [
        (SELECT, "text/turtle"),
        (SELECT, "*/*;q=0"),
        ("ASK {}", "image/png"),
        (CONSTRUCT, JSON),
    ] {
        let headers = format!("{QUERY_CONTENT_TYPE}accept: {accept}\r\n");
        let (status, ..) = endpoint.send_request("POST /sparql", &headers, query);
        assert_eq!(status, 406, "{query} as {accept}");
    }
}

#[test]
fn returns_protocol_status_for_each_error() {
    const UTF16: &str = "content-type: application/sparql-query; charset=UTF-16\r\n";
    let endpoint = SparqlEndpoint::start_server();
    for (request, headers, body, expected_status) in [
        ("GET /sparql", "", "", 400),
        ("GET /sparql?query=ASK%7B%7D&query=ASK%7B%7D", "", "", 400),
        (
            "GET /sparql?query=ASK%7B%7D&default-graph-uri=first",
            "",
            "",
            400,
        ),
        (
            "POST /sparql?query=ASK%7B%7D",
            QUERY_CONTENT_TYPE,
            "ASK {}",
            400,
        ),
        ("POST /sparql", QUERY_CONTENT_TYPE, "ASK {", 400),
        ("POST /sparql", FORM_CONTENT_TYPE, "update=CLEAR+ALL", 400),
        ("PUT /sparql", QUERY_CONTENT_TYPE, "ASK {}", 405),
        ("POST /sparql", "", "ASK {}", 415),
        ("POST /sparql", UTF16, "ASK {}", 415),
        (
            "POST /sparql",
            QUERY_CONTENT_TYPE,
            "ASK { SERVICE <urn:unknown> { ?s ?p ?o } }",
            500,
        ),
    ] {
        let (status, ..) = endpoint.send_request(request, headers, body);
        assert_eq!(status, expected_status, "{request} {body}");
    }
}
