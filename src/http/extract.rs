//! A request's parts as typed values, with every failure a [`Problem`].

use std::sync::LazyLock;

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, FromRequestParts, MatchedPath, Path, Request};
use axum::http::Method;
use axum::http::request::Parts;
use serde::de::DeserializeOwned;
use tokio::runtime::{Builder, Runtime};
use utoipa::openapi::OpenApi;
use utoipa::openapi::path::Operation;

use super::problem::{Answer, Problem};
use crate::error::{Error, Result};

/// Runs a call of the engine off the threads that serve connections.
pub async fn blocking<T: Send + 'static>(call: impl FnOnce() -> Result<T> + Send + 'static) -> Answer<T> {
    Ok(Json(tokio::task::spawn_blocking(call).await.map_err(|_| Error::Crashed)??))
}

/// The same for a short read. Those come by the thousand, and a thread for each would keep a heap of its own.
pub async fn briefly<T: Send + 'static>(call: impl FnOnce() -> Result<T> + Send + 'static) -> Answer<T> {
    static READERS: LazyLock<Runtime> = LazyLock::new(|| {
        let threads = 2 * std::thread::available_parallelism().map_or(1, usize::from).max(4);
        let mut readers = Builder::new_current_thread();
        readers.max_blocking_threads(threads).thread_name("reader").build().expect("it has no driver that could fail")
    });
    Ok(Json(READERS.spawn_blocking(call).await.map_err(|_| Error::Crashed)??))
}

/// A method, and a path as the API's description spells it.
pub type Route = (Method, String);

pub fn route_of(request: &Request) -> Option<Route> {
    let path = request.extensions().get::<MatchedPath>()?.as_str().trim_end_matches("/{*more}");
    Some((request.method().clone(), path.into()))
}

pub fn operations(api: &OpenApi) -> impl Iterator<Item = (Route, &Operation)> {
    api.paths.paths.iter().flat_map(|(path, item)| {
        let methods = [(Method::GET, &item.get), (Method::POST, &item.post), (Method::DELETE, &item.delete)];
        methods.into_iter().filter_map(move |(method, operation)| Some(((method, path.clone()), operation.as_ref()?)))
    })
}

pub fn too_large(limit: usize) -> Problem {
    Problem::new(413, format!("the body is larger than the limit of {} MiB", limit >> 20))
}

/// The whole body, unless it is longer than `limit`.
pub async fn read_body(body: Body, limit: usize) -> Result<Bytes, Problem> {
    axum::body::to_bytes(body, limit).await.map_err(|error| match error.into_inner() {
        cause if cause.is::<http_body_util::LengthLimitError>() => too_large(limit),
        cause => Problem::new(400, format!("the body cannot be read: {cause}")),
    })
}

/// A JSON body, whatever its content type says. An empty one is `{}`.
pub struct Posted<T, const MEBIBYTES: usize = 1>(pub T);

impl<T: DeserializeOwned, S: Sync, const MEBIBYTES: usize> FromRequest<S> for Posted<T, MEBIBYTES> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let body = read_body(request.into_body(), MEBIBYTES << 20).await?;
        let value = serde_json::from_slice(if body.is_empty() { b"{}" } else { &body });
        value.map(Self).map_err(|error| Problem::new(400, format!("the body is not valid: {error}")))
    }
}

/// Query parameters. One that is a list may be repeated.
pub struct Asked<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Asked<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let value = serde_html_form::from_str(parts.uri.query().unwrap_or_default());
        value.map(Self).map_err(|error| Problem::new(400, format!("the query is not valid: {error}")))
    }
}

/// The route's first `N` path parameters. The last takes all that follows it.
pub struct Named<const N: usize>(pub [String; N]);

impl<const N: usize, S: Send + Sync> FromRequestParts<S> for Named<N> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let Path(names) = Path::<Vec<String>>::from_request_parts(parts, state)
            .await
            .map_err(|error| Problem::new(400, error.body_text()))?;
        Ok(Self(std::array::from_fn(|at| if at + 1 < N { names[at].clone() } else { names[at..].join("/") })))
    }
}
