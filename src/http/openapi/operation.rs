//! Builds the OpenAPI operation of one route.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value, json};

use super::{Components, ErrorResponse};
use crate::http::{api_error::ErrorBody, route::Route};

const JSON_MEDIA_TYPE: &str = "application/json";

/// Collects what a route's extractors and its response type document.
pub struct OperationBuilder<'a> {
    route: &'a Route,
    components: &'a mut Components,
    parameters: Vec<Value>,
    /// The request body, by media type.
    request_content: Map<String, Value>,
    success_status: StatusCode,
    /// The success response's body, by media type.
    response_content: Map<String, Value>,
    links: Map<String, Value>,
    errors: BTreeMap<StatusCode, ErrorResponse>,
}

impl<'a> OperationBuilder<'a> {
    pub(super) fn new(route: &'a Route, components: &'a mut Components) -> Self {
        Self {
            route,
            components,
            parameters: Vec::new(),
            request_content: Map::new(),
            success_status: StatusCode::OK,
            response_content: Map::new(),
            links: Map::new(),
            errors: BTreeMap::new(),
        }
    }

    /// Adds a parameter for each field of `T`. `location` is `path` or `query`.
    pub fn add_parameters<T: JsonSchema>(&mut self, location: &str) {
        let schema = T::json_schema(&mut self.components.request_schemas).to_value();
        let required_names = schema["required"].as_array();
        for (name, field_schema) in schema["properties"].as_object().into_iter().flatten() {
            let is_required =
                required_names.is_some_and(|required| required.iter().any(|item| item == name));
            self.add_parameter(
                location,
                name,
                is_required,
                remove_null_type(field_schema.clone()),
            );
        }
    }

    pub fn add_parameter(&mut self, location: &str, name: &str, is_required: bool, schema: Value) {
        let mut parameter = json!({ "name": name, "in": location, "required": is_required });
        if let Some(description) = schema.get("description") {
            parameter["description"] = description.clone();
        }
        parameter["schema"] = schema;
        self.parameters.push(parameter);
    }

    pub fn set_json_request<T: JsonSchema>(&mut self) {
        let schema = self.components.request_schemas.subschema_for::<T>();
        self.add_request_content(JSON_MEDIA_TYPE, schema);
    }

    pub fn add_request_content(&mut self, media_type: &str, schema: Schema) {
        self.request_content
            .insert(media_type.to_owned(), json!({ "schema": schema }));
        self.add_error(ErrorResponse::BAD_REQUEST);
        self.add_error(ErrorResponse::TOO_LARGE);
    }

    pub fn set_json_response<T: JsonSchema>(&mut self, status: StatusCode) {
        let schema = self.components.response_schemas.subschema_for::<T>();
        self.success_status = status;
        self.add_response_content(JSON_MEDIA_TYPE, Some(schema));
    }

    pub fn add_response_content(&mut self, media_type: &str, schema: Option<Schema>) {
        let content = schema.map_or(json!({}), |schema| json!({ "schema": schema }));
        self.response_content.insert(media_type.to_owned(), content);
    }

    /// Links the success response to `operation_id`, whose `parameter` is the response's field of
    /// the same name.
    pub fn add_link(&mut self, name: &str, operation_id: &str, parameter: &str) {
        let parameters = json!({ parameter: format!("$response.body#/{parameter}") });
        let link = json!({ "operationId": operation_id, "parameters": parameters });
        self.links.insert(name.to_owned(), link);
    }

    /// Adds `error`, replacing any other with the same status.
    pub fn add_error(&mut self, error: ErrorResponse) {
        self.errors.insert(error.status, error);
    }

    pub(super) fn build_json(mut self) -> Value {
        let route = self.route;
        let mut operation = json!({ "operationId": route.operation_id, "summary": route.summary });
        if route.is_public {
            operation["security"] = json!([]);
        } else {
            self.add_error(ErrorResponse::UNAUTHORIZED);
            self.add_error(ErrorResponse::TOO_MANY_REQUESTS);
            self.add_error(ErrorResponse::FAILED);
        }
        for describe in &route.describers {
            describe(&mut self);
        }
        for &error in route.errors {
            self.add_error(error);
        }
        if !self.parameters.is_empty() {
            operation["parameters"] = json!(self.parameters);
        }
        if !self.request_content.is_empty() {
            operation["requestBody"] = json!({ "required": true, "content": self.request_content });
        }
        operation["responses"] = self.build_responses();
        operation
    }

    fn build_responses(self) -> Value {
        let mut success = json!({
            "description": self.route.response_description,
            "content": self.response_content,
        });
        if !self.links.is_empty() {
            success["links"] = self.links.into();
        }
        let mut responses = json!({ self.success_status.as_str(): success });
        let schema = self
            .components
            .response_schemas
            .subschema_for::<ErrorBody>();
        for ErrorResponse {
            name,
            status,
            description,
        } in self.errors.into_values()
        {
            let content = json!({ JSON_MEDIA_TYPE: { "schema": schema } });
            let definition = json!({ "description": description, "content": content });
            self.components
                .responses
                .insert(name.to_owned(), definition);
            responses[status.as_str()] =
                json!({ "$ref": format!("#/components/responses/{name}") });
        }
        responses
    }
}

/// Converts the schema of an `Option<T>` to that of `T`: a parameter can be absent, but not null.
fn remove_null_type(mut schema: Value) -> Value {
    if let Some([inner, null]) = schema["anyOf"].as_array().map(Vec::as_slice)
        && null["type"] == "null"
    {
        return inner.clone();
    }
    if let Some([inner, null]) = schema["type"].as_array().map(Vec::as_slice)
        && null == "null"
    {
        schema["type"] = inner.clone();
    }
    schema
}
