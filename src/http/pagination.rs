//! The `limit` and `before` parameters of a list, and the `Link` header to its next page.

use adam_app::options::{CountOrAll, PageOptions};
use adam_core::limits;
use axum::{
    Json,
    extract::FromRequestParts,
    http::{StatusCode, Uri, header, request::Parts},
    response::{AppendHeaders, IntoResponse, Response},
};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    ApiError, extractors::QueryParams, openapi::OperationBuilder, route::DescribeOperation,
};

/// The characters that must be escaped in the target of a `Link` header.
const LINK_ESCAPES: &AsciiSet = &CONTROLS.add(b'<').add(b'>');

#[derive(Deserialize, JsonSchema)]
struct PageQuery {
    /// The page size.
    #[schemars(range(min = 1, max = limits::PAGE_ITEMS.max))]
    #[schemars(extend("default" = PageOptions::DEFAULT_SIZE))]
    limit: Option<u64>,
    /// The `number` of the last item of the previous page.
    #[schemars(extend("format" = "int64"))]
    before: Option<u64>,
}

/// Extracts the requested page.
pub struct PageRequest {
    pub options: PageOptions,
    size: usize,
    uri: Uri,
}

pub struct PageResponse<T> {
    items: Vec<T>,
    next_link: Option<String>,
}

impl PageRequest {
    /// Builds the response, with a link to the next page if this one is full.
    pub fn build_response<T>(&self, items: Vec<T>, get_number: fn(&T) -> u64) -> PageResponse<T> {
        let last_item = items.get(self.size - 1);
        PageResponse {
            next_link: last_item.map(|item| self.format_next_link(get_number(item))),
            items,
        }
    }

    fn format_next_link(&self, before: u64) -> String {
        let query: String = self
            .uri
            .query()
            .unwrap_or_default()
            .split('&')
            .filter(|pair| !pair.is_empty() && !pair.starts_with("before="))
            .flat_map(|pair| utf8_percent_encode(pair, LINK_ESCAPES).chain(["&"]))
            .collect();
        format!("<{}?{query}before={before}>; rel=\"next\"", self.uri.path())
    }
}

impl<S: Sync> FromRequestParts<S> for PageRequest {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let QueryParams(PageQuery { limit, before }) =
            QueryParams::from_request_parts(parts, state).await?;
        let options = PageOptions {
            limit: limit.map(CountOrAll),
            before,
        };
        // The HTTP API does not allow the command line's unlimited page size, `all`.
        let size = options.get_size()?;
        limits::PAGE_ITEMS.check_amount(size as u64)?;
        Ok(Self {
            options,
            size,
            uri: parts.uri.clone(),
        })
    }
}

impl<T: Serialize> IntoResponse for PageResponse<T> {
    fn into_response(self) -> Response {
        let link_header = self.next_link.map(|link| (header::LINK, link));
        (AppendHeaders(link_header), Json(self.items)).into_response()
    }
}

impl DescribeOperation for PageRequest {
    fn describe_operation(operation: &mut OperationBuilder) {
        QueryParams::<PageQuery>::describe_operation(operation);
    }
}

impl<T: JsonSchema> DescribeOperation for PageResponse<T> {
    fn describe_operation(operation: &mut OperationBuilder) {
        operation.set_json_response::<Vec<T>>(StatusCode::OK);
    }
}
