//! Routes of reviews and reports.

use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Html;
use tokio::runtime::Handle;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Shared;
use super::extract::{Asked, Named, Posted, blocking};
use super::problem::{Answer, Problem};
use super::stream::reader;
use super::wire::Framing;
use crate::engine::{Engine, Report};
use crate::gate::Caller;
use crate::review::{self, Imported, LabelOptions, Pair, Rates, Sample, SampleOptions, ShownPair};

pub fn routes() -> OpenApiRouter<Arc<Engine>> {
    let routes = [
        routes!(report),
        routes!(report_page),
        routes!(rates),
        routes!(sample),
        routes!(queue),
        routes!(pair),
        routes!(label),
    ];
    routes.into_iter().fold(OpenApiRouter::new(), OpenApiRouter::routes)
}

/// The figures of a snapshot's report.
#[utoipa::path(
    get, path = "/v1/snapshots/{name}/report", security(("token" = ["query"])), params(("name" = String, Path)),
    responses((status = 200, body = Report))
)]
async fn report(State(engine): Shared, Named([name]): Named<1>) -> Answer<Report> {
    blocking(move || engine.report(&name)).await
}

/// A snapshot's report, as one page that needs nothing else.
#[utoipa::path(
    get, path = "/v1/snapshots/{name}/report.html", security(("token" = ["query"])), params(("name" = String, Path)),
    responses((status = 200, body = String, content_type = "text/html"))
)]
async fn report_page(State(engine): Shared, Named([name]): Named<1>) -> Result<Html<String>, Problem> {
    Ok(Html(crate::report::render(&blocking(move || engine.report(&name)).await?.0)))
}

/// What the labels say about each policy that has been sampled.
#[utoipa::path(get, path = "/v1/reviews", security(("token" = ["query"])), responses((status = 200, body = Vec<Rates>)))]
async fn rates(State(engine): Shared) -> Answer<Vec<Rates>> {
    blocking(move || engine.review_rates()).await
}

/// Draws removals and near misses from a snapshot, and adds them to the queue.
#[utoipa::path(post, path = "/v1/reviews/samples", security(("token" = ["builder"])), request_body = SampleOptions, responses((status = 200, body = Sample)))]
async fn sample(State(engine): Shared, Posted(options): Posted<SampleOptions>) -> Answer<Sample> {
    blocking(move || engine.sample(&options)).await
}

/// The pairs that wait for a person's label.
#[utoipa::path(get, path = "/v1/reviews/pairs", security(("token" = ["builder"])), responses((status = 200, body = Vec<Pair>)))]
async fn queue(State(engine): Shared) -> Answer<Vec<Pair>> {
    blocking(move || engine.review_queue()).await
}

/// A sampled pair with its texts. It is 409 if either is contaminated or deleted.
#[utoipa::path(
    get, path = "/v1/reviews/pairs/{pair}", security(("token" = ["builder"])), params(("pair" = String, Path)),
    responses((status = 200, body = ShownPair))
)]
async fn pair(State(engine): Shared, Named([pair]): Named<1>) -> Answer<ShownPair> {
    blocking(move || engine.pair(&pair)).await
}

/// Records labels, all or none. Each line has a `pair`, and a `label`: agree, disagree, duplicate or distinct.
#[utoipa::path(
    post, path = "/v1/reviews/labels", security(("token" = ["builder"])), params(LabelOptions),
    request_body(content = String, content_type = "application/x-ndjson"), responses((status = 200, body = Imported))
)]
async fn label(
    State(engine): Shared,
    caller: Extension<Caller>,
    Asked(options): Asked<LabelOptions>,
    headers: HeaderMap,
    body: Body,
) -> Answer<Imported> {
    let (framing, body) = (Framing::of(&headers).unwrap_or(Framing::Lines), reader(body, Handle::current()));
    blocking(move || engine.label(&caller, options, review::read_judgements(framing.chunks("labels", body))?)).await
}
