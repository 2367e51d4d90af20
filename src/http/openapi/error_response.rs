//! The error responses that operations document.

use axum::http::StatusCode;

/// An entry of `components.responses`. Its body is always an `ErrorBody`.
#[derive(Clone, Copy)]
pub struct ErrorResponse {
    pub name: &'static str,
    pub status: StatusCode,
    pub description: &'static str,
}

impl ErrorResponse {
    pub const BAD_REQUEST: Self = Self {
        name: "BadRequest",
        status: StatusCode::BAD_REQUEST,
        description: "The input is invalid, or the proposal's status does not allow the operation",
    };
    pub const UNAUTHORIZED: Self = Self {
        name: "Unauthorized",
        status: StatusCode::UNAUTHORIZED,
        description: "The token is missing, invalid or revoked",
    };
    pub const FORBIDDEN: Self = Self {
        name: "Forbidden",
        status: StatusCode::FORBIDDEN,
        description: "The token's role is insufficient, or the approval would be a self-approval",
    };
    pub const NOT_FOUND: Self = Self {
        name: "NotFound",
        status: StatusCode::NOT_FOUND,
        description: "The resource does not exist",
    };
    pub const NOT_ACCEPTABLE: Self = Self {
        name: "NotAcceptable",
        status: StatusCode::NOT_ACCEPTABLE,
        description: "Accept allows no media type of the query's form",
    };
    pub const AGENT_EXISTS: Self = Self {
        name: "AgentExists",
        status: StatusCode::CONFLICT,
        description: "The agent already exists",
    };
    pub const AGENT_DISABLED: Self = Self {
        name: "AgentDisabled",
        status: StatusCode::CONFLICT,
        description: "The agent is disabled",
    };
    pub const TOO_LARGE: Self = Self {
        name: "TooLarge",
        status: StatusCode::PAYLOAD_TOO_LARGE,
        description: "The body exceeds the limit of 1 MB",
    };
    pub const UNSUPPORTED_MEDIA_TYPE: Self = Self {
        name: "UnsupportedMediaType",
        status: StatusCode::UNSUPPORTED_MEDIA_TYPE,
        description: "The body is not a query or a form in UTF-8",
    };
    pub const AGENT_FAILED: Self = Self {
        name: "AgentFailed",
        status: StatusCode::FAILED_DEPENDENCY,
        description: "The agent failed, or exceeded a resource limit",
    };
    pub const TOO_MANY_REQUESTS: Self = Self {
        name: "TooManyRequests",
        status: StatusCode::TOO_MANY_REQUESTS,
        description: "The token exceeded its rate limit",
    };
    pub const FAILED: Self = Self {
        name: "Failed",
        status: StatusCode::INTERNAL_SERVER_ERROR,
        description: "The store or the disk failed",
    };
    pub const QUERY_FAILED: Self = Self {
        name: "QueryFailed",
        status: StatusCode::INTERNAL_SERVER_ERROR,
        description: "The query failed, or exceeded the limit on time, memory or result size",
    };
}
