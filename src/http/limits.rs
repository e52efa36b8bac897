//! How many requests may be under way, and how a slow client is kept from holding up the others.
//!
//! A call takes its place only once its whole body has come. A stream lasts as long as its client likes,
//! so streams have places of their own, and no caller may take more than half of them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, BodyDataStream, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use futures_util::{StreamExt, stream};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};
use utoipa::openapi::OpenApi;

use super::extract::{Route, operations, route_of, too_large};
use super::problem::Problem;
use super::wire::Framing;
use crate::gate::Caller;
use crate::record::MAX_RECORD_BYTES;

const MOST_CALLS: usize = 200;
const MOST_STREAMS: usize = 400;
/// A call takes one blocking thread and a stream two, and a call that its client has left may still hold one.
pub const BLOCKING_THREADS: usize = MOST_CALLS + 2 * MOST_STREAMS + 64;
/// A record past this size takes one of a few slots, so that half-sent ones cannot outgrow the memory budget.
const LARGE: usize = 1 << 20;
/// How long a body may stall, and the rate that it must keep up.
const PATIENCE: Duration = Duration::from_secs(30);
const LEAST_BYTES_A_SECOND: f64 = 65_536.0;

pub struct Limits {
    calls: Semaphore,
    streams: Arc<Semaphore>,
    shares: Mutex<HashMap<String, Arc<Semaphore>>>,
    large: Arc<Semaphore>,
    /// The routes that take or give nothing but streams.
    streaming: HashSet<Route>,
}

impl Limits {
    pub fn new(api: &OpenApi, memory: usize) -> Arc<Self> {
        let streaming = operations(api).filter(|(_, operation)| {
            let described = serde_json::json!(operation);
            let is_stream = |content: &serde_json::Value| {
                let is_streamed =
                    |media_type: &String| [super::wire::NDJSON, super::wire::BYTES].contains(&media_type.as_str());
                content.as_object().is_some_and(|types| types.keys().all(is_streamed))
            };
            is_stream(&described["requestBody"]["content"]) || is_stream(&described["responses"]["200"]["content"])
        });
        Arc::new(Self {
            calls: Semaphore::new(MOST_CALLS),
            streams: Semaphore::new(MOST_STREAMS).into(),
            shares: Mutex::default(),
            large: Semaphore::new((memory / 4 / MAX_RECORD_BYTES).max(2)).into(),
            streaming: streaming.map(|(route, _)| route).collect(),
        })
    }

    /// The calls and the streams under way.
    pub fn in_flight(&self) -> [usize; 2] {
        [MOST_CALLS - self.calls.available_permits(), MOST_STREAMS - self.streams.available_permits()]
    }
}

fn busy(limit: usize, what: &str) -> Problem {
    Problem::new(429, format!("the limit of {limit} {what} is reached; try again"))
}

pub async fn hold(State(limits): State<Arc<Limits>>, request: Request, next: Next) -> Result<Response, Problem> {
    let is_stream = Framing::of(request.headers()).is_some()
        || route_of(&request).is_some_and(|route| limits.streaming.contains(&route));
    let (parts, body) = request.into_parts();
    let (declared, caller) = (body.size_hint().lower(), parts.extensions.get::<Caller>());
    let mut arrival =
        Arrival { pieces: body.into_data_stream(), large: limits.large.clone(), held: 0, slot: None, deadline: None };
    if let Some(caller) = caller.filter(|_| is_stream) {
        let share = limits
            .shares
            .lock()
            .entry(caller.name.clone())
            .or_insert_with(|| Semaphore::new(MOST_STREAMS / 2).into())
            .clone();
        let own = share.try_acquire_owned().map_err(|_| busy(MOST_STREAMS / 2, "streams in flight for one caller"))?;
        let place =
            (own, limits.streams.clone().try_acquire_owned().map_err(|_| busy(MOST_STREAMS, "streams in flight"))?);
        let pieces = stream::try_unfold(arrival, |mut arrival| async move {
            Ok::<_, Problem>(arrival.next_of_stream().await?.zip(Some(arrival)))
        });
        let response = next.run(Request::from_parts(parts, Body::from_stream(pieces))).await;
        // The body keeps the place until the reply has ended.
        return Ok(response.map(|body| Body::new(body.map_err(move |error| (&place, error).1))));
    }
    // The web page's forms are read before anyone has signed in.
    let limit = if caller.is_some() { MAX_RECORD_BYTES } else { LARGE };
    if declared > limit as u64 {
        return Err(too_large(limit));
    }
    let mut whole = Vec::new();
    arrival.deadline = Some(Instant::now() + PATIENCE);
    while let Some(piece) = arrival.next().await? {
        if whole.len() + piece.len() > limit {
            return Err(too_large(limit));
        }
        whole.extend_from_slice(&piece);
    }
    let _place = limits.calls.try_acquire().map_err(|_| busy(MOST_CALLS, "requests in flight"))?;
    Ok(next.run(Request::from_parts(parts, whole.into())).await)
}

/// A body as it comes in.
struct Arrival {
    pieces: BodyDataStream,
    large: Arc<Semaphore>,
    /// The bytes of the record under way.
    held: usize,
    slot: Option<OwnedSemaphorePermit>,
    deadline: Option<Instant>,
}

impl Arrival {
    async fn next(&mut self) -> Result<Option<Bytes>, Problem> {
        if self.held > LARGE && self.slot.is_none() {
            self.slot = self.large.clone().acquire_owned().await.ok();
            self.deadline = Some(Instant::now() + PATIENCE);
        }
        let stalled =
            |_| Problem::new(408, format!("the body stalled for the limit of {} seconds", PATIENCE.as_secs()));
        let piece = match self.deadline {
            Some(deadline) => timeout_at(deadline, self.pieces.next()).await.map_err(stalled)?,
            None => self.pieces.next().await,
        };
        let piece =
            piece.transpose().map_err(|cause| Problem::new(400, format!("the body cannot be read: {cause}")))?;
        let length = piece.as_ref().map_or(0, Bytes::len);
        let earned = Duration::from_secs_f64(length as f64 / LEAST_BYTES_A_SECOND);
        self.deadline = self.deadline.map(|deadline| (deadline + earned).min(Instant::now() + PATIENCE));
        self.held += length;
        Ok(piece)
    }

    /// Between records, a stream may rest for as long as it likes.
    async fn next_of_stream(&mut self) -> Result<Option<Bytes>, Problem> {
        // The handler asks for more only once the engine has taken the last record, so its slot goes now.
        if self.held <= LARGE {
            (self.slot, self.deadline) = (None, None);
        }
        let piece = self.next().await?;
        if let Some(piece) = &piece
            && let Some(end) = memchr::memrchr(b'\n', piece)
        {
            self.held = piece.len() - end - 1;
        }
        Ok(piece)
    }
}
