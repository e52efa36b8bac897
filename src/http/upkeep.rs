//! Routes that delete, back up and examine.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Shared;
use super::extract::{Posted, blocking};
use super::problem::{Answer, Problem};
use super::stream::Listing;
use super::wire::BYTES;
use crate::backup::BackupRequest;
use crate::doctor::Diagnosis;
use crate::engine::{Deletion, DeletionRequest, Engine};
use crate::gate::Caller;

pub fn routes() -> OpenApiRouter<Arc<Engine>> {
    OpenApiRouter::new().routes(routes!(delete)).routes(routes!(backup)).routes(routes!(doctor))
}

/// Deletes documents, and answers once their records have left the disk.
#[utoipa::path(post, path = "/v1/deletions", security(("token" = ["admin"])), request_body = DeletionRequest, responses((status = 200, body = Deletion)))]
async fn delete(
    State(engine): Shared,
    caller: Extension<Caller>,
    Posted(request): Posted<DeletionRequest>,
) -> Answer<Deletion> {
    blocking(move || engine.delete(&caller, &request)).await
}

/// One line of JSON that lists the store's files, and then, end to end, those whose versions the caller lacks.
#[utoipa::path(
    post, path = "/v1/backup", security(("token" = ["admin"])), request_body = BackupRequest,
    responses((status = 200, body = String, content_type = "application/octet-stream"))
)]
async fn backup(State(engine): Shared, Posted(request): Posted<BackupRequest, 64>) -> Result<Response, Problem> {
    let files = Listing::answer(move |out| crate::backup::send(&engine, &request, out)).await?;
    Ok(([(header::CONTENT_TYPE, BYTES)], files).into_response())
}

/// Checks every checksum, and that the tables agree with the records.
#[utoipa::path(post, path = "/v1/doctor", security(("token" = ["admin"])), responses((status = 200, body = Diagnosis)))]
async fn doctor(State(engine): Shared) -> Answer<Diagnosis> {
    blocking(move || engine.doctor()).await
}
