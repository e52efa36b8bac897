//! Who is calling, and whether their role allows the route.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header;
use axum::middleware::Next;
use axum::response::Response;
use utoipa::openapi::OpenApi;

use super::extract::{Route, blocking, operations, route_of};
use super::problem::Problem;
use crate::engine::Engine;
use crate::gate::Caller;
use crate::store::Role;

/// Set by a listener on the requests of a local user who needs no token: the store's owner, or one who was given a role.
#[derive(Clone)]
pub struct Local(pub Caller);

pub struct Guard {
    engine: Arc<Engine>,
    roles: HashMap<Route, Role>,
}

impl Guard {
    /// Takes each route's role from the API's description, so that the two cannot differ.
    pub fn new(engine: Arc<Engine>, api: &OpenApi) -> Arc<Self> {
        let roles = operations(api).filter_map(|(route, operation)| {
            Some((route, serde_json::from_value(serde_json::json!(operation.security)[0]["token"][0].clone()).ok()?))
        });
        Arc::new(Self { engine, roles: roles.collect() })
    }
}

pub async fn holder_of(engine: Arc<Engine>, secret: String) -> Result<Caller, Problem> {
    blocking(move || engine.authenticate(&secret))
        .await?
        .0
        .ok_or_else(|| Problem::new(401, "the token is unknown or revoked"))
}

/// Whoever the request's token or connection says is calling, if either does.
pub async fn identify(engine: &Arc<Engine>, parts: &axum::http::request::Parts) -> Result<Option<Caller>, Problem> {
    let Some(value) = parts.headers.get(header::AUTHORIZATION) else {
        return Ok(parts.extensions.get::<Local>().map(|Local(caller)| caller.clone()));
    };
    let bearer =
        value.to_str().unwrap_or_default().split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    holder_of(engine.clone(), bearer.unwrap_or_default().1.trim().into()).await.map(Some)
}

pub fn require(caller: &Caller, needed: Role) -> Result<(), Problem> {
    let refusal = || format!("this needs the role {needed:?}, and the caller has {:?}", caller.role).to_lowercase();
    if caller.may(needed) { Ok(()) } else { Err(Problem::new(403, refusal())) }
}

pub async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Result<Response, Problem> {
    const STRANGER: &str = "a bearer token is needed, which an admin makes with `dedupd token create`; a local user can instead be given a role";
    let (route, (mut parts, body)) = (route_of(&request), request.into_parts());
    let caller = identify(&guard.engine, &parts).await?.ok_or_else(|| Problem::new(401, STRANGER))?;
    if let Some(route) = route {
        require(&caller, guard.roles.get(&route).copied().unwrap_or(Role::Admin))?;
    }
    parts.extensions.insert(caller);
    Ok(next.run(Request::from_parts(parts, body)).await)
}
