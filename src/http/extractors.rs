//! Wrappers of axum's extractors that reject with an `ApiError` and document their parameters.

use adam_app::engine::Engine;
use adam_core::{diagnostic::Diagnostic, media::build_json_error};
use axum::{
    Extension,
    body::Bytes,
    extract::{FromRequest, FromRequestParts, Request, State},
    http::{HeaderMap, request::Parts},
};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    ApiError,
    openapi::{ErrorResponse, OperationBuilder},
    route::DescribeOperation,
};

/// The engine that acts for the request's token.
pub type CallerEngine = Extension<Engine>;

pub struct JsonBody<T>(pub T);
pub struct QueryParams<T>(pub T);
pub struct PathParams<T>(pub T);

impl<T: DeserializeOwned, S: Sync + Send> FromRequest<S> for JsonBody<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        let value: Value = serde_json::from_slice(&Bytes::from_request(request, state).await?)
            .map_err(|error| build_json_error("the body", &error))?;
        Ok(Self(T::deserialize(value).map_err(|error| {
            Diagnostic::new(format!("invalid request body: {error}"))
                .with_hint("/openapi.json has its schema.")
        })?))
    }
}

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for QueryParams<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        Ok(Self(axum::extract::Query::try_from_uri(&parts.uri)?.0))
    }
}

impl<T: DeserializeOwned + Send, S: Sync + Send> FromRequestParts<S> for PathParams<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        Ok(Self(
            axum::extract::Path::from_request_parts(parts, state)
                .await?
                .0,
        ))
    }
}

impl<T: JsonSchema> DescribeOperation for JsonBody<T> {
    fn describe_operation(operation: &mut OperationBuilder) {
        operation.set_json_request::<T>();
    }
}

impl<T: JsonSchema> DescribeOperation for QueryParams<T> {
    fn describe_operation(operation: &mut OperationBuilder) {
        operation.add_parameters::<T>("query");
        operation.add_error(ErrorResponse::BAD_REQUEST);
    }
}

impl<T: JsonSchema> DescribeOperation for PathParams<T> {
    fn describe_operation(operation: &mut OperationBuilder) {
        operation.add_parameters::<T>("path");
        operation.add_error(ErrorResponse::NOT_FOUND);
    }
}

impl<T> DescribeOperation for Extension<T> {}
impl<T> DescribeOperation for State<T> {}
impl DescribeOperation for HeaderMap {}
impl DescribeOperation for Bytes {}
