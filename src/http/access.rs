//! Who is calling, whether their role allows the route, and whether there is room for them.

use std::collections::HashMap;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{MatchedPath, Request, State};
use axum::http::{Method, header};
use axum::middleware::Next;
use axum::response::Response;
use http_body_util::BodyExt;
use tokio::sync::Semaphore;
use utoipa::openapi::OpenApi;

use super::extract::blocking;
use super::problem::Problem;
use crate::engine::Engine;
use crate::gate::Caller;
use crate::store::Role;

/// A stream takes two of tokio's 512 blocking threads for as long as it lasts.
const MAX_IN_FLIGHT: usize = 200;

/// Set by a listener on the requests of the store's owner, who needs no token.
#[derive(Clone)]
pub struct Owner;

pub struct Guard {
    engine: Arc<Engine>,
    roles: HashMap<(Method, String), Role>,
    in_flight: Arc<Semaphore>,
}

impl Guard {
    /// Takes each route's role from the API's description, so that the two cannot differ.
    pub fn new(engine: Arc<Engine>, api: &OpenApi) -> Arc<Self> {
        let mut roles = HashMap::new();
        for (path, item) in &api.paths.paths {
            for (method, operation) in
                [(Method::GET, &item.get), (Method::POST, &item.post), (Method::DELETE, &item.delete)]
            {
                let security = serde_json::json!(operation.as_ref().map(|operation| &operation.security));
                let role = serde_json::from_value(security[0]["token"][0].clone()).ok();
                roles.extend(role.map(|role| ((method, path.clone()), role)));
            }
        }
        Arc::new(Self { engine, roles, in_flight: Arc::new(Semaphore::new(MAX_IN_FLIGHT)) })
    }
}

pub async fn admit(State(guard): State<Arc<Guard>>, mut request: Request, next: Next) -> Result<Response, Problem> {
    let bearer = request.headers().get(header::AUTHORIZATION).map(|value| {
        match value.to_str().unwrap_or_default().split_once(' ') {
            Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => secret.trim().to_owned(),
            _ => String::new(),
        }
    });
    let caller = match bearer {
        Some(secret) => {
            let engine = guard.engine.clone();
            blocking(move || engine.authenticate(&secret))
                .await?
                .0
                .ok_or_else(|| Problem::new(401, "the token is unknown or revoked"))?
        }
        None if request.extensions().get::<Owner>().is_some() => Caller::owner(),
        None => {
            return Err(Problem::new(401, "a bearer token is needed; an admin makes one with `dedupd token create`"));
        }
    };
    if let Some(path) = request.extensions().get::<MatchedPath>() {
        let route = (request.method().clone(), path.as_str().trim_end_matches("/{*more}").to_owned());
        let needed = guard.roles.get(&route).copied().unwrap_or(Role::Admin);
        if !caller.may(needed) {
            return Err(Problem::new(
                403,
                format!("this needs the role {needed:?}, and the token has {:?}", caller.role).to_lowercase(),
            ));
        }
    }
    let busy = |_| Problem::new(429, format!("the limit of {MAX_IN_FLIGHT} requests in flight is reached; try again"));
    let room = guard.in_flight.clone().try_acquire_owned().map_err(busy)?;
    tracing::trace!(method = %request.method(), route = request.extensions().get::<MatchedPath>().map(MatchedPath::as_str), caller.name, "request");
    request.extensions_mut().insert(caller);
    // The body keeps the place until a streamed reply has ended.
    Ok(next.run(request).await.map(|body| Body::new(body.map_err(move |error| (&room, error).1))))
}
