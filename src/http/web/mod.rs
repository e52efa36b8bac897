//! The web page: rendered here, behind the API's tokens and roles, and loading nothing from elsewhere.

mod check;
mod difference;
mod layout;
mod overview;
mod review;
mod session;

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::{HeaderMap, Method, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};

use self::layout::Refusal;
use self::session::Sessions;
use super::problem::Problem;
use crate::engine::Engine;
use crate::report::html::CONTENT_POLICY;

struct Site {
    engine: Arc<Engine>,
    sessions: Sessions,
}

pub fn router(engine: Arc<Engine>) -> Router {
    Router::new()
        .route("/", get(async || Redirect::to("/ui")))
        .route("/ui", get(overview::status))
        .route("/ui/snapshots", get(overview::snapshots))
        .route("/ui/snapshots/{name}", get(overview::report))
        .route("/ui/evals", get(overview::evals))
        .route("/ui/evals/{name}", get(overview::impact))
        .route("/ui/policies", get(overview::policies))
        .route("/ui/check", get(check::form).post(check::verdict))
        .route("/ui/review", get(review::next).post(review::label))
        .route("/ui/review/sample", post(review::sample))
        .route("/ui/keys.js", get(async || ([(header::CONTENT_TYPE, "text/javascript")], include_str!("keys.js"))))
        .route("/ui/sign-in", get(session::form).post(session::sign_in))
        .route("/ui/sign-out", post(session::sign_out))
        .route_layer(middleware::from_fn(protect))
        .with_state(Arc::new(Site { engine, sessions: Sessions::default() }))
}

/// A cookie also goes with a form that a page on another port has posted, so each post must say that it is from here.
async fn protect(request: Request, next: Next) -> Response {
    if request.method() == Method::POST && !is_from_here(request.headers()) {
        return Refusal::from(Problem::new(403, "the form was not sent from this page")).into_response();
    }
    let headers = [
        (header::CONTENT_SECURITY_POLICY, format!("{CONTENT_POLICY}; frame-ancestors 'none'")),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
        (header::CACHE_CONTROL, "no-store".into()),
    ];
    (headers, next.run(request).await).into_response()
}

fn is_from_here(headers: &HeaderMap) -> bool {
    let [origin, host] =
        [header::ORIGIN, header::HOST].map(|name| headers.get(name).and_then(|value| value.to_str().ok()));
    origin.and_then(|origin| origin.split_once("://")).is_some_and(|(_, origin)| Some(origin) == host)
}
