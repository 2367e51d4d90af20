//! Response types that document their status and their body.

use axum::{
    Json,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::Serialize;

use super::{openapi::OperationBuilder, route::DescribeOperation};

/// 201 Created, with the new resource and its path.
pub struct Created<T> {
    pub location: String,
    pub body: T,
}

/// 202 Accepted: the request is stored, and its effects follow in the background.
pub struct Accepted<T>(pub T);

impl<T: Serialize> IntoResponse for Created<T> {
    fn into_response(self) -> Response {
        let headers = [(header::LOCATION, self.location)];
        (StatusCode::CREATED, headers, Json(self.body)).into_response()
    }
}

impl<T: Serialize> IntoResponse for Accepted<T> {
    fn into_response(self) -> Response {
        (StatusCode::ACCEPTED, Json(self.0)).into_response()
    }
}

impl<T: JsonSchema> DescribeOperation for Json<T> {
    fn describe_operation(operation: &mut OperationBuilder) {
        operation.set_json_response::<T>(StatusCode::OK);
    }
}

impl<T: JsonSchema> DescribeOperation for Created<T> {
    fn describe_operation(operation: &mut OperationBuilder) {
        operation.set_json_response::<T>(StatusCode::CREATED);
    }
}

impl<T: JsonSchema> DescribeOperation for Accepted<T> {
    fn describe_operation(operation: &mut OperationBuilder) {
        operation.set_json_response::<T>(StatusCode::ACCEPTED);
    }
}

/// An untyped response, which its route documents with `Route::with_describer`.
impl DescribeOperation for Response {}
