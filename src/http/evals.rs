//! Routes of the evaluation registry.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Shared;
use super::extract::{Asked, Named, Posted, blocking};
use super::problem::{Answer, Problem};
use super::snapshots::Names;
use super::stream::reader;
use super::wire::{BYTES, Framing};
use crate::engine::{Engine, Progress, Registration};
use crate::error::Error;
use crate::evals::{MemberFields, Ruling, SetOptions};
use crate::gate::{Caller, Impact};
use crate::store::EvalSet;

pub fn routes() -> OpenApiRouter<Arc<Engine>> {
    let routes = [routes!(list), routes!(add), routes!(impact), routes!(retire), routes!(scan), routes!(pack)];
    let rulings = [routes!(approve), routes!(dismiss)];
    routes.into_iter().chain(rulings).fold(OpenApiRouter::new(), OpenApiRouter::routes)
}

#[derive(Default, Serialize, Deserialize, IntoParams)]
#[serde(default, rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct Wait {
    /// The most seconds to wait for the scan. Adding a set waits for its end by default, and asking about it does not wait.
    pub wait: Option<u32>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Limit {
    /// The most leaks to list, 1000 by default.
    limit: Option<u32>,
}

#[derive(Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct Packing {
    /// A set to pack; repeat for several. With none, all public sets are packed.
    pub set: Vec<String>,
    /// Pack hidden sets too, although their text can be recovered from the file. This is logged.
    pub reveal_hidden: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct ApprovalRequest {
    /// The ids or keys of the documents
    #[arg(required = true, value_name = "DOCUMENT")]
    pub documents: Vec<String>,
    /// Why; it is listed in manifests
    #[arg(long)]
    pub reason: String,
}

impl ApprovalRequest {
    fn ruling(self, set: String, caller: &Caller) -> Ruling {
        Ruling { set, documents: self.documents, reason: self.reason, by: caller.name.clone() }
    }
}

/// Every version of every set.
#[utoipa::path(get, path = "/v1/evals", operation_id = "list_evals", security(("token" = ["query"])), responses((status = 200, body = Vec<EvalSet>)))]
async fn list(State(engine): Shared) -> Answer<Vec<EvalSet>> {
    blocking(move || engine.evals()).await
}

/// Registers a set from its members, one JSON record a line, and advances the fence.
#[utoipa::path(
    post, path = "/v1/evals/{name}", operation_id = "add_eval", security(("token" = ["admin"])),
    params(("name" = String, Path), SetOptions, MemberFields, Wait),
    request_body(content = String, content_type = "application/x-ndjson"), responses((status = 200, body = Registration))
)]
async fn add(
    State(engine): Shared,
    (Extension(caller), Named([name]), headers): (Extension<Caller>, Named<1>, HeaderMap),
    (Asked(options), Asked(fields), Asked(Wait { wait })): (Asked<SetOptions>, Asked<MemberFields>, Asked<Wait>),
    body: Body,
) -> Answer<Registration> {
    let (framing, body) = (Framing::of(&headers).unwrap_or(Framing::Lines), reader(body, Handle::current()));
    blocking(move || {
        let registration = engine.add_eval(&caller, &name, (options, fields), framing.chunks(&name, body))?;
        match engine.wait_for_scan(wait.map_or(Duration::MAX, |seconds| Duration::from_secs(seconds.into())))? {
            Some(Progress { failure: Some(cause), .. }) => {
                Err(Error::Storage(format!("the set was added, but its scan failed: {cause}")))
            }
            _ => Ok(registration),
        }
    })
    .await
}

/// The members, documents, snapshots and models that the set's leaks reach.
#[utoipa::path(
    get, path = "/v1/evals/{name}/impact", security(("token" = ["admin"])), params(("name" = String, Path), Limit),
    responses((status = 200, body = Impact))
)]
async fn impact(
    State(engine): Shared,
    Named([name]): Named<1>,
    Asked(Limit { limit }): Asked<Limit>,
) -> Answer<Impact> {
    blocking(move || engine.impact(&name, limit.unwrap_or(1000) as usize)).await
}

/// Lets snapshots keep documents that overlap the set. Answers with their keys.
#[utoipa::path(
    post, path = "/v1/evals/{name}/approvals", security(("token" = ["admin"])), params(("name" = String, Path)),
    request_body = ApprovalRequest, responses((status = 200, body = Names))
)]
async fn approve(
    State(engine): Shared,
    caller: Extension<Caller>,
    Named([name]): Named<1>,
    Posted(request): Posted<ApprovalRequest>,
) -> Answer<Names> {
    blocking(move || engine.approve(&caller, request.ruling(name, &caller)).map(Names)).await
}

/// Rules that documents' matches with the set were false. Answers with their keys, or with 409 for a verbatim member.
#[utoipa::path(
    post, path = "/v1/evals/{name}/dismissals", security(("token" = ["admin"])), params(("name" = String, Path)),
    request_body = ApprovalRequest, responses((status = 200, body = Names))
)]
async fn dismiss(
    State(engine): Shared,
    caller: Extension<Caller>,
    Named([name]): Named<1>,
    Posted(request): Posted<ApprovalRequest>,
) -> Answer<Names> {
    blocking(move || engine.dismiss(&caller, request.ruling(name, &caller)).map(Names)).await
}

/// Stops protecting a set, and advances the fence.
#[utoipa::path(
    post, path = "/v1/evals/{name}/retire", security(("token" = ["admin"])), params(("name" = String, Path)),
    responses((status = 200, body = Vec<EvalSet>))
)]
async fn retire(State(engine): Shared, caller: Extension<Caller>, Named([name]): Named<1>) -> Answer<Vec<EvalSet>> {
    blocking(move || engine.retire_eval(&caller, &name)).await
}

/// The fingerprints of chosen sets and their fence, as a file for `check --pack` and `run --pack`.
#[utoipa::path(
    get, path = "/v1/pack", security(("token" = ["admin"])), params(Packing),
    responses((status = 200, body = String, content_type = "application/octet-stream"))
)]
async fn pack(
    State(engine): Shared,
    caller: Extension<Caller>,
    Asked(Packing { set, reveal_hidden }): Asked<Packing>,
) -> Result<Response, Problem> {
    let bytes = blocking(move || Ok(engine.pack(&caller, &set, reveal_hidden)?.to_bytes())).await?.0;
    Ok(([(header::CONTENT_TYPE, BYTES)], bytes).into_response())
}

/// The scan's progress, or null once it has ended. Tries a failed scan again.
#[utoipa::path(post, path = "/v1/scan", security(("token" = ["builder"])), params(Wait), responses((status = 200, body = Option<Progress>)))]
async fn scan(State(engine): Shared, Asked(Wait { wait }): Asked<Wait>) -> Answer<Option<Progress>> {
    blocking(move || engine.wait_for_scan(Duration::from_secs(wait.unwrap_or(0).into()))).await
}
