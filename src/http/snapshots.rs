//! Routes of snapshots and audits.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Shared;
use super::extract::{Asked, Named, Posted, blocking, briefly};
use super::problem::{Answer, Problem};
use super::stream::Listing;
use crate::engine::{Engine, MemberAnswer};
use crate::error::{Error, Result};
use crate::gate::Caller;
use crate::snapshot::{Audit, AuditOptions, Column, Diff, FreezeOptions, Manifest, Member, Summary, Verification};
use crate::store::Split;

pub fn routes() -> OpenApiRouter<Arc<Engine>> {
    let reading = [
        routes!(list),
        routes!(show, freeze),
        routes!(members),
        routes!(member),
        routes!(diff),
        routes!(verify),
        routes!(audit),
    ];
    let using = [
        routes!(columns),
        routes!(records),
        routes!(finish_export),
        routes!(activate),
        routes!(recertify),
        routes!(rollback),
        routes!(prune),
    ];
    reading.into_iter().chain(using).fold(OpenApiRouter::new(), OpenApiRouter::routes)
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Names(pub Vec<String>);

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Active {
    pub active_snapshot: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ExportReceipt {
    /// The SHA-256 of the export's `manifest.json`, in hex.
    pub manifest_sha256: String,
    /// How many deleted documents that manifest counts.
    #[serde(default)]
    pub deleted: u64,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct VerifyRequest {
    /// An export that the store must have recorded.
    pub export: Option<ExportReceipt>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct Prune {
    /// How many READY snapshots of each series to keep
    #[arg(long, value_name = "N")]
    pub keep: u32,
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct Extras {
    /// Add `duplicateClusterId` and `duplicateClusterSize` to each record.
    with_cluster: bool,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct OneSplit {
    split: Split,
}

impl ExportReceipt {
    fn digest(&self) -> Result<[u8; 32]> {
        hex::FromHex::from_hex(&self.manifest_sha256)
            .map_err(|_| Error::Invalid("manifestSha256 must be 64 hex digits".into()))
    }
}

/// Every snapshot, oldest first.
#[utoipa::path(get, path = "/v1/snapshots", operation_id = "list_snapshots", security(("token" = ["query"])), responses((status = 200, body = Vec<Summary>)))]
async fn list(State(engine): Shared) -> Answer<Vec<Summary>> {
    blocking(move || engine.snapshots()).await
}

/// Freezes a snapshot, and answers with its manifest: `READY`, or `BLOCKED` with reasons.
#[utoipa::path(
    post, path = "/v1/snapshots/{name}", security(("token" = ["builder"])), params(("name" = String, Path)),
    request_body = FreezeOptions, responses((status = 200, body = Manifest))
)]
async fn freeze(
    State(engine): Shared,
    caller: Extension<Caller>,
    Named([name]): Named<1>,
    Posted(options): Posted<FreezeOptions>,
) -> Answer<Manifest> {
    blocking(move || engine.freeze(&caller, &name, &options)).await
}

/// A snapshot's manifest.
#[utoipa::path(
    get, path = "/v1/snapshots/{name}", operation_id = "show_snapshot", security(("token" = ["query"])),
    params(("name" = String, Path)), responses((status = 200, body = Manifest))
)]
async fn show(State(engine): Shared, Named([name]): Named<1>) -> Answer<Manifest> {
    blocking(move || engine.manifest(&name)).await
}

/// Every candidate and its fate, one a line.
#[utoipa::path(
    get, path = "/v1/snapshots/{name}/members", security(("token" = ["builder"])), params(("name" = String, Path)),
    responses((status = 200, body = Member, content_type = "application/x-ndjson"))
)]
async fn members(State(engine): Shared, Named([name]): Named<1>) -> Result<Response, Problem> {
    Listing::answer(move |listing| engine.members(&name, |member| listing.value(&member))).await
}

/// The fate of the document with this id or key. It is 404 if the document was no candidate.
#[utoipa::path(
    get, path = "/v1/snapshots/{name}/members/{id}", security(("token" = ["query"])),
    params(("name" = String, Path), ("id" = String, Path)), responses((status = 200, body = MemberAnswer))
)]
pub async fn member(State(engine): Shared, Named([name, id]): Named<2>) -> Answer<MemberAnswer> {
    briefly(move || engine.member(&name, &id)).await
}

/// How documents' fates differ from this snapshot to another.
#[utoipa::path(
    get, path = "/v1/snapshots/{name}/diff/{other}", security(("token" = ["query"])),
    params(("name" = String, Path), ("other" = String, Path)), responses((status = 200, body = Diff))
)]
async fn diff(State(engine): Shared, Named([name, other]): Named<2>) -> Answer<Diff> {
    blocking(move || engine.diff(&name, &other)).await
}

/// Works the snapshot out again from the stored records.
#[utoipa::path(
    post, path = "/v1/snapshots/{name}/verify", security(("token" = ["builder"])), params(("name" = String, Path)),
    request_body = VerifyRequest, responses((status = 200, body = Verification))
)]
async fn verify(
    State(engine): Shared,
    Named([name]): Named<1>,
    Posted(request): Posted<VerifyRequest>,
) -> Answer<Verification> {
    blocking(move || engine.verify(&name, request.export.map(|export| export.digest()).transpose()?)).await
}

/// The name and type of each column of an export.
#[utoipa::path(
    get, path = "/v1/snapshots/{name}/columns", security(("token" = ["builder"])), params(("name" = String, Path), Extras),
    responses((status = 200, body = Column))
)]
async fn columns(State(engine): Shared, Named([name]): Named<1>, Asked(extras): Asked<Extras>) -> Answer<Column> {
    blocking(move || engine.columns(&name, extras.with_cluster).map(Column::Struct)).await
}

/// One split's records, shuffled, one a line. The connection breaks if the snapshot goes stale meanwhile.
#[utoipa::path(
    get, path = "/v1/snapshots/{name}/records", security(("token" = ["builder"])), params(("name" = String, Path), OneSplit, Extras),
    responses((status = 200, body = String, content_type = "application/x-ndjson"))
)]
async fn records(
    State(engine): Shared,
    Named([name]): Named<1>,
    Asked(one): Asked<OneSplit>,
    Asked(extras): Asked<Extras>,
) -> Result<Response, Problem> {
    Listing::answer(move |listing| engine.records(&name, one.split, extras.with_cluster, |record| listing.line(record)))
        .await
}

/// Asks the gate whether a finished export may be used, and records it.
#[utoipa::path(
    post, path = "/v1/snapshots/{name}/exports", security(("token" = ["builder"])), params(("name" = String, Path)),
    request_body = ExportReceipt, responses((status = 200, body = ExportReceipt))
)]
async fn finish_export(
    State(engine): Shared,
    caller: Extension<Caller>,
    Named([name]): Named<1>,
    Posted(receipt): Posted<ExportReceipt>,
) -> Answer<ExportReceipt> {
    blocking(move || engine.finish_export(&caller, &name, receipt.digest()?, receipt.deleted).map(|()| receipt)).await
}

/// Makes this the snapshot that new permits are for.
#[utoipa::path(
    post, path = "/v1/snapshots/{name}/activate", security(("token" = ["builder"])), params(("name" = String, Path)),
    responses((status = 200, body = Active))
)]
async fn activate(State(engine): Shared, caller: Extension<Caller>, Named([name]): Named<1>) -> Answer<Active> {
    blocking(move || engine.activate(&caller, &name).map(|()| Active { active_snapshot: name })).await
}

/// Brings a snapshot up to the fence, if the scan found nothing in what it keeps.
#[utoipa::path(
    post, path = "/v1/snapshots/{name}/recertify", security(("token" = ["builder"])), params(("name" = String, Path)),
    responses((status = 200, body = Manifest))
)]
async fn recertify(State(engine): Shared, caller: Extension<Caller>, Named([name]): Named<1>) -> Answer<Manifest> {
    blocking(move || engine.recertify(&caller, &name)).await
}

/// Goes back to the latest earlier snapshot that satisfies the fence.
#[utoipa::path(post, path = "/v1/rollback", security(("token" = ["builder"])), responses((status = 200, body = Active)))]
async fn rollback(State(engine): Shared, caller: Extension<Caller>) -> Answer<Active> {
    blocking(move || engine.rollback(&caller).map(|active_snapshot| Active { active_snapshot })).await
}

/// Removes old snapshots, and answers with their names.
#[utoipa::path(post, path = "/v1/prune", security(("token" = ["builder"])), request_body = Prune, responses((status = 200, body = Names)))]
async fn prune(
    State(engine): Shared,
    caller: Extension<Caller>,
    Posted(Prune { keep }): Posted<Prune>,
) -> Answer<Names> {
    blocking(move || engine.prune(&caller, keep).map(Names)).await
}

/// Finds leaks between stored sources that stand for the splits of a data set.
#[utoipa::path(post, path = "/v1/audit", security(("token" = ["builder"])), request_body = AuditOptions, responses((status = 200, body = Audit)))]
async fn audit(State(engine): Shared, Posted(options): Posted<AuditOptions>) -> Answer<Audit> {
    blocking(move || engine.audit(&options)).await
}
