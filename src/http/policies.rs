//! Routes of the live policy, and of those on trial.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::response::Response;
use serde_json::value::RawValue;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Shared;
use super::extract::{Asked, Named, Posted, blocking};
use super::problem::{Answer, Problem};
use super::stream::Listing;
use crate::engine::{Engine, NewNote, ShadowOptions, Trial};
use crate::gate::Caller;
use crate::policy::Policy;
use crate::snapshot::Member;

pub fn routes() -> OpenApiRouter<Arc<Engine>> {
    let routes = [
        routes!(policy),
        routes!(list, shadow),
        routes!(show),
        routes!(changes),
        routes!(note),
        routes!(promote),
        routes!(discard),
    ];
    routes.into_iter().fold(OpenApiRouter::new(), OpenApiRouter::routes)
}

/// The live policy, with every default filled in.
#[utoipa::path(get, path = "/v1/policy", security(("token" = ["query"])), responses((status = 200, body = Policy)))]
async fn policy(State(engine): Shared) -> Answer<Policy> {
    blocking(move || engine.policy()).await
}

/// Every policy that has been on trial, oldest first.
#[utoipa::path(get, path = "/v1/shadows", operation_id = "list_shadows", security(("token" = ["query"])), responses((status = 200, body = Vec<Trial>)))]
async fn list(State(engine): Shared) -> Answer<Vec<Trial>> {
    blocking(move || engine.trials()).await
}

/// Starts to build and compare a shadow of this policy in the background, or to compare it again.
#[utoipa::path(
    post, path = "/v1/shadows", security(("token" = ["admin"])), params(ShadowOptions),
    request_body = Policy, responses((status = 200, body = Trial))
)]
async fn shadow(
    State(engine): Shared,
    caller: Extension<Caller>,
    Asked(options): Asked<ShadowOptions>,
    Posted(file): Posted<Box<RawValue>>,
) -> Answer<Trial> {
    blocking(move || engine.shadow(&caller, &Policy::parse(file.get())?, options)).await
}

/// A shadow's progress or comparison, its review sample and its notes.
#[utoipa::path(
    get, path = "/v1/shadows/{name}", operation_id = "show_shadow", security(("token" = ["query"])),
    params(("name" = String, Path)), responses((status = 200, body = Trial))
)]
async fn show(State(engine): Shared, Named([name]): Named<1>) -> Answer<Trial> {
    blocking(move || engine.trial(&name)).await
}

/// The documents that it newly keeps or drops, each with its fate under the shadow, one a line.
#[utoipa::path(
    get, path = "/v1/shadows/{name}/changes", security(("token" = ["builder"])), params(("name" = String, Path)),
    responses((status = 200, body = Member, content_type = "application/x-ndjson"))
)]
async fn changes(State(engine): Shared, Named([name]): Named<1>) -> Result<Response, Problem> {
    Listing::answer(move |listing| engine.trial_changes(&name, |member| listing.value(&member))).await
}

/// Attaches a note, or the results of a trial training run, to the comparison.
#[utoipa::path(
    post, path = "/v1/shadows/{name}/notes", security(("token" = ["builder"])), params(("name" = String, Path)),
    request_body = NewNote, responses((status = 200, body = Trial))
)]
async fn note(
    State(engine): Shared,
    caller: Extension<Caller>,
    Named([name]): Named<1>,
    Posted(note): Posted<NewNote>,
) -> Answer<Trial> {
    blocking(move || engine.add_note(&caller, &name, note)).await
}

/// Makes a compared shadow the live policy, and frees the old index.
#[utoipa::path(
    post, path = "/v1/shadows/{name}/promote", security(("token" = ["admin"])), params(("name" = String, Path)),
    responses((status = 200, body = Trial))
)]
async fn promote(State(engine): Shared, caller: Extension<Caller>, Named([name]): Named<1>) -> Answer<Trial> {
    blocking(move || engine.promote(&caller, &name)).await
}

/// Frees a shadow's index. Its comparison stays.
#[utoipa::path(
    post, path = "/v1/shadows/{name}/discard", security(("token" = ["admin"])), params(("name" = String, Path)),
    responses((status = 200, body = Trial))
)]
async fn discard(State(engine): Shared, caller: Extension<Caller>, Named([name]): Named<1>) -> Answer<Trial> {
    blocking(move || engine.discard(&caller, &name)).await
}
