//! Who is calling, and whether their role allows the route.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header;
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::Response;
use utoipa::openapi::OpenApi;

use super::extract::{Route, operations, route_of};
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

/// It reads one row that is nearly always cached, which takes less time than handing it to another thread.
pub fn holder_of(engine: &Engine, secret: &str) -> Result<Caller, Problem> {
    engine.authenticate(secret)?.ok_or_else(|| Problem::new(401, "the token is unknown or revoked"))
}

/// Whoever the request's token or connection says is calling, if either does.
pub fn identify(engine: &Engine, parts: &Parts) -> Result<Option<Caller>, Problem> {
    let Some(value) = parts.headers.get(header::AUTHORIZATION) else {
        return Ok(parts.extensions.get::<Local>().map(|Local(caller)| caller.clone()));
    };
    let bearer =
        value.to_str().unwrap_or_default().split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    holder_of(engine, bearer.unwrap_or_default().1.trim()).map(Some)
}

pub fn require(caller: &Caller, needed: Role) -> Result<(), Problem> {
    let refusal = || format!("this needs the role {needed:?}, and the caller has {:?}", caller.role).to_lowercase();
    if caller.may(needed) { Ok(()) } else { Err(Problem::new(403, refusal())) }
}

pub async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Result<Response, Problem> {
    const STRANGER: &str = "a bearer token is needed, which an admin makes with `dedupd token create` and --token or DEDUPD_TOKEN gives; a local user can instead be given a role";
    let (route, (mut parts, body)) = (route_of(&request), request.into_parts());
    let caller = identify(&guard.engine, &parts)?.ok_or_else(|| Problem::new(401, STRANGER))?;
    if let Some(route) = route {
        require(&caller, guard.roles.get(&route).copied().unwrap_or(Role::Admin))?;
    }
    parts.extensions.insert(caller);
    Ok(next.run(Request::from_parts(parts, body)).await)
}
