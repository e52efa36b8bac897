//! The HTTP front: routes, who may call them, the listeners, and the client that the CLI uses.
//!
//! Without a daemon the CLI calls these same routes in its own
//! process, which is why every command gives the same result either way.

mod access;
mod client;
mod documents;
mod evals;
mod extract;
mod gate;
mod limits;
mod metrics;
mod parameters;
mod policies;
mod problem;
mod reviews;
mod server;
mod snapshots;
mod stream;
mod systemd;
mod upkeep;
mod web;
mod wire;

use std::sync::Arc;

use axum::extract::State;
use axum::routing::get;
use axum::{Extension, Json, Router, middleware};
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{ContentBuilder, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub use client::{Client, Endpoint, Request, Upload};
pub use documents::Delivery;
pub use evals::{ApprovalRequest, Packing, Wait};
pub use problem::Problem;
pub use server::{Listeners, SOCKET, serve};
pub use snapshots::{Active, ExportReceipt, Names, Prune, VerifyRequest};

use self::extract::blocking;
use self::problem::Answer;
use crate::engine::{Engine, Status};

type Shared = State<Arc<Engine>>;

#[derive(OpenApi)]
#[openapi(
    info(
        title = "dedupd",
        description = "Each operation's security requirement names the role that it needs. An admin may call all."
    ),
    components(schemas(
        Problem,
        crate::engine::Outcome,
        crate::profile::Profile,
        crate::record::DateOrder,
        crate::store::Labeller,
        crate::store::Rule,
        crate::store::SetAccess,
        crate::store::Split
    ))
)]
struct Api;

fn routes() -> (Router<Arc<Engine>>, utoipa::openapi::OpenApi) {
    let all = OpenApiRouter::with_openapi(Api::openapi()).routes(routes!(health)).routes(routes!(openapi_json));
    let all = all.routes(routes!(status)).routes(routes!(metrics::metrics));
    let (router, mut api) = [
        documents::routes(),
        evals::routes(),
        snapshots::routes(),
        gate::routes(),
        policies::routes(),
        reviews::routes(),
        upkeep::routes(),
    ]
    .into_iter()
    .fold(all, OpenApiRouter::merge)
    .split_for_parts();
    api.components
        .get_or_insert_default()
        .add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    let problem = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
    let failure = ResponseBuilder::new().description("Refused or failed").content(problem::MEDIA_TYPE, problem).build();
    for item in api.paths.paths.values_mut() {
        for operation in [&mut item.get, &mut item.post, &mut item.delete].into_iter().flatten() {
            operation.responses.responses.insert("default".into(), failure.clone().into());
        }
    }
    (router, api)
}

/// The OpenAPI document, which is also the table of who may call what.
fn openapi() -> serde_json::Value {
    serde_json::json!(routes().1)
}

fn router(engine: Arc<Engine>) -> Router {
    let (router, api) = routes();
    let limits = limits::Limits::new(&api, engine.memory());
    let (hold, traffic) = (middleware::from_fn_with_state(limits.clone(), limits::hold), metrics::Traffic::new(limits));
    router
        // Ids are often URLs or paths, and their slashes need not be escaped.
        .route("/v1/documents/{id}/{*more}", get(documents::explain))
        .route("/v1/snapshots/{name}/members/{id}/{*more}", get(snapshots::member))
        .fallback(async || Problem::new(404, "there is no such route; /openapi.json lists them"))
        .method_not_allowed_fallback(async || Problem::new(405, "the route does not take this method"))
        .layer((
            middleware::from_fn_with_state(access::Guard::new(engine.clone(), &api), access::admit),
            hold.clone(),
            middleware::from_fn_with_state(parameters::Parameters::of(&api), parameters::check),
            Extension(traffic.clone()),
        ))
        .with_state(engine.clone())
        .merge(web::router(engine).route_layer(hold))
        .layer(middleware::from_fn_with_state(traffic, metrics::observe))
}

/// Whether the daemon is answering.
#[utoipa::path(get, path = "/healthz", security(("token" = ["query"])), responses((status = 200, body = String)))]
async fn health() -> &'static str {
    "ok\n"
}

/// This document.
#[utoipa::path(get, path = "/openapi.json", security(("token" = ["query"])), responses((status = 200, body = Object)))]
async fn openapi_json() -> Json<serde_json::Value> {
    Json(openapi())
}

/// Counts, the fence, the active snapshot and the scan's progress.
#[utoipa::path(get, path = "/v1/status", security(("token" = ["query"])), responses((status = 200, body = Status)))]
async fn status(State(engine): Shared) -> Answer<Status> {
    blocking(move || engine.status()).await
}
