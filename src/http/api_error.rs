//! HTTP error responses. The body has the same format as a `--json` error.

use adam_core::{
    diagnostic::Diagnostic,
    error::{Error, RefusalKind},
    limits,
};
use axum::{
    Json,
    extract::rejection::{BytesRejection, PathRejection, QueryRejection},
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::Serialize;

pub struct ApiError {
    status: StatusCode,
    diagnostics: Vec<Diagnostic>,
}

/// The body of every error response.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Errors")]
pub struct ErrorBody {
    #[schemars(extend("const" = false))]
    ok: bool,
    errors: Vec<Diagnostic>,
}

impl ApiError {
    pub fn new(status: StatusCode, diagnostic: Diagnostic) -> Self {
        Self {
            status,
            diagnostics: vec![diagnostic],
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let body = ErrorBody {
            ok: false,
            errors: self.diagnostics,
        };
        let mut response = (self.status, Json(body)).into_response();
        response.headers_mut().extend(match self.status {
            StatusCode::UNAUTHORIZED => {
                Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")))
            }
            StatusCode::TOO_MANY_REQUESTS => {
                Some((header::RETRY_AFTER, HeaderValue::from_static("1")))
            }
            _ => None,
        });
        response
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Input(_) => StatusCode::BAD_REQUEST,
            Error::Refused(RefusalKind::NotFound, _) => StatusCode::NOT_FOUND,
            Error::Refused(RefusalKind::Forbidden, _) => StatusCode::FORBIDDEN,
            Error::Refused(RefusalKind::Conflict, _) => StatusCode::CONFLICT,
            Error::Refused(RefusalKind::NotAcceptable, _) => StatusCode::NOT_ACCEPTABLE,
            Error::Refused(RefusalKind::AgentFailed, _) => StatusCode::FAILED_DEPENDENCY,
            Error::Failed(_) | Error::Cancelled => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self {
            status,
            diagnostics: error.get_diagnostics().to_vec(),
        }
    }
}

impl From<Diagnostic> for ApiError {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::new(StatusCode::BAD_REQUEST, diagnostic)
    }
}

impl From<BytesRejection> for ApiError {
    fn from(rejection: BytesRejection) -> Self {
        match rejection.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => {
                Self::new(status, limits::BODY_BYTES.build_exceeded_error())
            }
            _ => Diagnostic::new(rejection.body_text()).into(),
        }
    }
}

impl From<QueryRejection> for ApiError {
    fn from(rejection: QueryRejection) -> Self {
        Diagnostic::new(rejection.body_text())
            .with_hint("/openapi.json lists the parameters.")
            .into()
    }
}

impl From<PathRejection> for ApiError {
    fn from(rejection: PathRejection) -> Self {
        Self::new(
            StatusCode::NOT_FOUND,
            Diagnostic::new(rejection.body_text()),
        )
    }
}
