//! Routes that take documents, and the one that explains them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Shared;
use super::extract::{Asked, Named, blocking, briefly, read_body};
use super::problem::{Answer, Problem};
use super::stream::{Backlog, ndjson, reader};
use super::wire::Framing;
use crate::engine::{Engine, Explanation, Job, Mode, Outcome, Pending, Reply, Verdict};
use crate::error::{Error, Result};
use crate::gate::Caller;
use crate::input::Chunk;
use crate::record::{MAX_RECORD_BYTES, RecordOptions, parse_time};

/// What records without an id are named after.
const INPUT: &str = "http";

pub fn routes() -> OpenApiRouter<Arc<Engine>> {
    OpenApiRouter::new().routes(routes!(ingest)).routes(routes!(check)).routes(routes!(explain))
}

/// What a reply holds.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct Delivery {
    /// Leave the verdicts out of a stream's reply.
    pub quiet: bool,
    /// Return each rejected record with its reason.
    pub keep_rejected: bool,
    /// Seconds after which a check answers `unknown` for the records that it has not reached.
    pub timeout: Option<f64>,
}

type Options = (Extension<Caller>, Asked<RecordOptions>, Asked<Delivery>, HeaderMap);

/// Stores one record or a stream of them, and answers once each is on disk.
#[utoipa::path(
    post, path = "/v1/documents", security(("token" = ["ingest"])), params(RecordOptions, Delivery),
    request_body(content((Object = "application/json"), (String = "application/x-ndjson"))),
    responses((status = 200, content((Verdict = "application/json"), (String = "application/x-ndjson"))))
)]
async fn ingest(State(engine): Shared, options: Options, body: Body) -> Result<Response, Problem> {
    process(engine, Mode::Ingest, options, body).await
}

/// Answers for one record or a stream of them what ingesting each would, and changes nothing.
#[utoipa::path(
    post, path = "/v1/check", security(("token" = ["query"])), params(RecordOptions, Delivery),
    request_body(content((Object = "application/json"), (String = "application/x-ndjson"))),
    responses((status = 200, content((Verdict = "application/json"), (String = "application/x-ndjson"))))
)]
async fn check(State(engine): Shared, options: Options, body: Body) -> Result<Response, Problem> {
    process(engine, Mode::Check, options, body).await
}

/// The document with this key, or each with this id: its cluster, and what it matched.
#[utoipa::path(
    get, path = "/v1/documents/{id}", security(("token" = ["query"])), params(("id" = String, Path)),
    responses((status = 200, body = Vec<Explanation>))
)]
pub async fn explain(
    State(engine): Shared,
    Extension(caller): Extension<Caller>,
    Named([id]): Named<1>,
) -> Answer<Vec<Explanation>> {
    briefly(move || engine.explain(caller.role, &id)).await
}

async fn process(engine: Arc<Engine>, mode: Mode, options: Options, body: Body) -> Result<Response, Problem> {
    let (Extension(caller), Asked(options), Asked(delivery), headers) = options;
    options
        .timestamp
        .as_deref()
        .map(|time| parse_time(time, options.date_order))
        .transpose()
        .map_err(Error::Invalid)?;
    let deadline =
        delivery.timeout.and_then(|seconds| Instant::now().checked_add(Duration::try_from_secs_f64(seconds).ok()?));
    let job = Job { options, keep_rejected: delivery.keep_rejected, deadline, ..engine.job_for(&caller, mode) };
    if let Some(refusal) = job.hidden_hits.as_ref().and_then(|hits| hits.refusal()) {
        return Err(Problem::new(403, refusal));
    }
    if let Some(framing) = Framing::of(&headers) {
        return Ok(stream(engine, Job { verdicts: !delivery.quiet, ..job }, framing, body));
    }
    let mut record = Vec::from(read_body(body, MAX_RECORD_BYTES).await?);
    let may_be_several = record.starts_with(b"[") || memchr::memmem::find(&record, b"\n{").is_some();
    record.iter_mut().for_each(|byte| *byte = if *byte == b'\n' { b'\r' } else { *byte });
    match single(engine, job, Chunk::new(INPUT, 1, record)).await?.replies.pop() {
        Some(Reply::Verdict(verdict)) => Ok(Json(verdict).into_response()),
        Some(Reply::Rejected(rejection)) => {
            let hint = "; to send several records, one a line, give Content-Type: application/x-ndjson";
            let hint = if may_be_several { hint } else { "" };
            Err(Problem::new(400, format!("the record was rejected: {}{hint}", rejection.reason)))
        }
        None => Err(Problem::new(400, "the body is empty; send one JSON record")),
    }
}

/// Many clients may wait for one sync, and a thread for each would cost more than their documents do.
async fn single(engine: Arc<Engine>, job: Job, record: Chunk) -> Result<Outcome, Problem> {
    let (job, (reply, outcome)) = (Arc::new(job), oneshot::channel());
    if job.mode == Mode::Ingest && engine.try_ingest(&job, &record, |outcome| drop(reply.send(outcome))) {
        return Ok(outcome.await.unwrap_or(Err(Error::Crashed))?);
    }
    let is_brief = job.mode == Mode::Check && record.lines.len() <= Engine::SMALL_CHUNK;
    let process = move || engine.process(Arc::unwrap_or_clone(job), &record);
    Ok(if is_brief { briefly(process).await } else { blocking(process).await }?.0)
}

/// One thread feeds the engine as the body arrives, and another writes the replies as they are ready.
fn stream(engine: Arc<Engine>, job: Job, framing: Framing, body: Body) -> Response {
    let (submitted, pending) = crossbeam::channel::bounded::<Result<Pending>>(1024);
    let (job, body, (backlog, replies)) =
        (Arc::new(job), reader(body, Handle::current()), Backlog::new(engine.scratch()));
    let log_hidden_hits = {
        let engine = engine.clone();
        let job = job.clone();
        move || engine.log_hidden_hits(&job)
    };
    spawn_blocking(move || {
        let _ = framing
            .chunks(INPUT, body)
            .try_for_each(|chunk| submitted.send(chunk.map(|chunk| engine.submit(&job, chunk))).map_err(drop));
    });
    spawn_blocking(move || {
        for pending in pending {
            let outcome = pending.and_then(Pending::wait);
            log_hidden_hits();
            let failed = outcome.is_err();
            if !backlog.write(&render(outcome, framing)) || failed {
                break;
            }
        }
    });
    ndjson(replies)
}

/// A frame gets one line. Plain lines get one each: a verdict, or `{"rejected": …}`. A failure is `{"error": …}`, and the last.
fn render(outcome: Result<Outcome>, framing: Framing) -> Vec<u8> {
    fn push(lines: &mut Vec<u8>, value: &impl Serialize) {
        serde_json::to_writer(&mut *lines, value).expect("a vector takes any write");
        lines.push(b'\n');
    }
    let mut lines = Vec::new();
    match outcome {
        Err(error) => push(&mut lines, &json!({"error": Problem::from(error)})),
        Ok(outcome) if framing == Framing::Frames => push(&mut lines, &outcome),
        Ok(outcome) => outcome.replies.iter().for_each(|reply| match reply {
            Reply::Verdict(verdict) => push(&mut lines, verdict),
            rejected => push(&mut lines, rejected),
        }),
    }
    lines
}
