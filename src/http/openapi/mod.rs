//! Builds the OpenAPI 3.1 document from the routes and the types of their handlers.

mod error_response;
mod operation;

use schemars::{SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use super::route::Route;

pub use self::{error_response::ErrorResponse, operation::OperationBuilder};

const DESCRIPTION: &str = "A viewer token can read. An agent token can also submit, report, deploy and \
    call agents. A reviewer token can also approve, reject and call commands. Data that may come \
    from the user's files is replaced by \"[withheld]\", except for a reviewer on a server started \
    with --commands. Lists are ordered newest first, and a full page has a Link header to the next.";

/// The definitions that operations share.
struct Components {
    /// Describes types as they deserialize, where an `Option` field may be absent.
    request_schemas: SchemaGenerator,
    /// Describes types as they serialize, where an `Option` field is present and may be null.
    response_schemas: SchemaGenerator,
    responses: Map<String, Value>,
}

impl Components {
    fn new() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = "/components/schemas".into());
        Self {
            request_schemas: settings.clone().for_deserialize().into_generator(),
            response_schemas: settings.for_serialize().into_generator(),
            responses: Map::new(),
        }
    }

    fn into_json(mut self) -> Value {
        let mut schemas = self.request_schemas.take_definitions(true);
        schemas.extend(self.response_schemas.take_definitions(true));
        json!({
            "securitySchemes": {
                "token": { "type": "http", "scheme": "bearer", "description": "From `adam token create`" },
            },
            "responses": self.responses,
            "schemas": schemas,
        })
    }
}

pub fn build_document(routes: &[Route]) -> Value {
    let mut components = Components::new();
    let mut paths = json!({});
    for route in routes {
        let operation = OperationBuilder::new(route, &mut components).build_json();
        paths[route.path][route.method.as_str().to_lowercase()] = operation;
    }
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Adam's Agent Lifecycle Management API",
            "description": DESCRIPTION,
            "version": env!("CARGO_PKG_VERSION"),
        },
        "security": [{ "token": [] }],
        "paths": paths,
        "components": components.into_json(),
    })
}
