//! Errors as `application/problem+json` (RFC 9457).

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::Error;

pub const MEDIA_TYPE: &str = "application/problem+json";
const DENIED: &str = "urn:dedupd:denied";

pub type Answer<T> = Result<Json<T>, Problem>;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{detail}")]
pub struct Problem {
    /// `urn:dedupd:denied` when the gate said no, and otherwise `about:blank`.
    #[serde(rename = "type")]
    pub kind: String,
    pub title: String,
    pub status: u16,
    pub detail: String,
}

impl Problem {
    pub fn new(status: u16, detail: impl ToString) -> Self {
        let title = StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason()).unwrap_or_default();
        Self { kind: "about:blank".into(), title: title.into(), status, detail: detail.to_string() }
    }

    /// Whether this is the gate's no, rather than a fault.
    pub fn is_denial(&self) -> bool {
        self.kind == DENIED
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(_) => Self::new(400, error),
            Error::NotFound { .. } => Self::new(404, error),
            Error::Conflict(_) => Self::new(409, error),
            Error::Denied(_) => {
                Self { kind: DENIED.into(), title: "Denied by the gate".into(), ..Self::new(409, error) }
            }
            Error::WriterFailed(_) | Error::Stopping => Self::new(503, error),
            Error::DiskLow { .. } => Self::new(507, error),
            _ => Self::new(500, error),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        if status == StatusCode::INTERNAL_SERVER_ERROR {
            tracing::error!(error = self.detail, "a request failed");
        }
        let mut response = (status, [(header::CONTENT_TYPE, MEDIA_TYPE)], Json(self)).into_response();
        response.headers_mut().extend(match status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            StatusCode::TOO_MANY_REQUESTS => Some((header::RETRY_AFTER, HeaderValue::from_static("1"))),
            StatusCode::INSUFFICIENT_STORAGE => Some((header::RETRY_AFTER, HeaderValue::from_static("60"))),
            _ => None,
        });
        response
    }
}
