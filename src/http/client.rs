//! A blocking client of the API, over the socket, over TCP, or straight into a router in this process.

use std::io::{self, BufRead};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::{Method, Response, header};
use hyper_util::rt::TokioIo;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tower::ServiceExt;

use super::access::Local;
use super::problem::Problem;
use super::server::with_short_path;
use super::{stream, wire};
use crate::engine::Engine;
use crate::gate::Caller;
use crate::input::{CHUNK_BYTES, Chunk};

type Result<T> = std::result::Result<T, Problem>;

pub enum Endpoint {
    /// An engine in this process.
    Local(Router),
    /// The daemon behind this socket.
    Socket(PathBuf),
    /// `HOST:PORT`.
    Tcp(String),
}

impl Endpoint {
    pub fn local(engine: Engine) -> Self {
        Self::Local(super::router(Arc::new(engine)))
    }

    /// The daemon behind this socket, if one is answering.
    pub fn daemon(socket: &Path) -> Option<Self> {
        with_short_path(socket, |path| UnixStream::connect(path)).ok().map(|_| Self::Socket(socket.into()))
    }
}

pub struct Client {
    // Dropped first: its tasks hold the engine, which closes when the endpoint lets go of it.
    runtime: Runtime,
    endpoint: Endpoint,
    token: Option<String>,
}

pub struct Request {
    method: Method,
    target: String,
    media_type: &'static str,
    body: Body,
}

/// Feeds a request's body with chunks. Dropping it unfinished fails the request, so that a part is never taken for the whole.
pub struct Upload {
    body: Option<mpsc::Sender<io::Result<Bytes>>>,
    /// Small frames that wait for more, so that a folder of small files does not wake every thread for each.
    held: Vec<u8>,
}

impl Request {
    /// `path` is the segments after `/v1`.
    pub fn new(method: Method, path: &[&str]) -> Self {
        let segments = path.iter().map(|segment| format!("/{}", utf8_percent_encode(segment, NON_ALPHANUMERIC)));
        Self {
            method,
            target: format!("/v1{}?", segments.collect::<String>()),
            media_type: "application/json",
            body: Body::empty(),
        }
    }

    pub fn get(path: &[&str]) -> Self {
        Self::new(Method::GET, path)
    }

    pub fn post(path: &[&str]) -> Self {
        Self::new(Method::POST, path)
    }

    pub fn query(mut self, parameters: &impl Serialize) -> Self {
        self.target += &format!("{}&", serde_html_form::to_string(parameters).expect("parameters are flat"));
        self
    }

    pub fn json(self, body: &impl Serialize) -> Self {
        Self { body: serde_json::to_vec(body).expect("a body is plain JSON").into(), ..self }
    }

    pub fn upload(self) -> (Self, Upload) {
        let (pieces, mut queue) = mpsc::channel(6);
        let body = Body::from_stream(futures_util::stream::poll_fn(move |context| queue.poll_recv(context)));
        (Self { media_type: wire::FRAMES, body, ..self }, Upload { body: Some(pieces), held: Vec::new() })
    }
}

impl Upload {
    /// Fails once the other end has stopped reading. Its reply says why. `may_hold` if more is sure to follow at once.
    pub fn send(&mut self, chunk: Chunk, may_hold: bool) -> io::Result<()> {
        let [header, lines] = wire::frame(chunk);
        self.held.extend_from_slice(&header);
        if may_hold && self.held.len() + lines.len() < CHUNK_BYTES / 2 {
            self.held.extend_from_slice(&lines);
            return Ok(());
        }
        self.flush(lines)
    }

    fn flush(&mut self, last: Bytes) -> io::Result<()> {
        let mut pieces = [std::mem::take(&mut self.held).into(), last].into_iter().filter(|piece| !piece.is_empty());
        let sent = self.body.as_ref().is_some_and(|body| pieces.all(|piece| body.blocking_send(Ok(piece)).is_ok()));
        if sent { Ok(()) } else { Err(io::ErrorKind::BrokenPipe.into()) }
    }

    pub fn is_closed(&self) -> bool {
        self.body.as_ref().is_none_or(mpsc::Sender::is_closed)
    }

    /// If the other end has stopped reading, its reply says why.
    pub fn finish(mut self) {
        let _ = self.flush(Bytes::new());
        self.body = None;
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.body.take().map(|body| body.blocking_send(Err(io::Error::other("the upload was given up"))));
    }
}

impl Client {
    pub fn new(endpoint: Endpoint, token: Option<String>) -> io::Result<Self> {
        Ok(Self {
            runtime: tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?,
            endpoint,
            token,
        })
    }

    pub fn call<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        serde_json::from_reader(self.open(request)?).map_err(|error| broken(&error))
    }

    /// Hands over each line of the reply as it arrives. A reply that breaks off is an error.
    pub fn lines<E: From<Problem>>(
        &self,
        request: Request,
        mut each: impl FnMut(&[u8]) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let (mut reply, mut line) = (self.open(request)?, Vec::new());
        while reply.read_until(b'\n', &mut line).map_err(|error| broken(&error))? > 0 {
            each(&line)?;
            line.clear();
        }
        Ok(())
    }

    /// The body of a reply that reports success.
    pub fn open(&self, request: Request) -> Result<impl BufRead + use<>> {
        let (head, body) = self
            .runtime
            .block_on(self.send(request))
            .map_err(|error| {
                Problem::new(
                    502,
                    format!("cannot reach the daemon: {error}; check the address, and that `dedupd serve` runs"),
                )
            })?
            .into_parts();
        let body = io::BufReader::with_capacity(1 << 16, stream::reader(body, self.runtime.handle().clone()));
        if head.status.is_success() {
            return Ok(body);
        }
        Err(serde_json::from_reader(body)
            .unwrap_or_else(|_| Problem::new(head.status.as_u16(), format!("the server answered {}", head.status))))
    }

    async fn send(&self, Request { method, target, media_type, body }: Request) -> io::Result<Response<Body>> {
        let host = if let Endpoint::Tcp(address) = &self.endpoint { address } else { "dedupd" };
        let mut request = hyper::Request::builder()
            .method(method)
            .uri(target)
            .header(header::HOST, host)
            .header(header::CONTENT_TYPE, media_type);
        if let Some(token) = &self.token {
            request = request.header(header::AUTHORIZATION, format!("Bearer {}", token.trim()));
        }
        let request = request.extension(Local(Caller::owner())).body(body).map_err(io::Error::other)?;
        match &self.endpoint {
            Endpoint::Local(router) => router.clone().oneshot(request).await.map_err(io::Error::other),
            Endpoint::Socket(socket) => {
                let stream = with_short_path(socket, |path| UnixStream::connect(path))?;
                stream.set_nonblocking(true)?;
                exchange(tokio::net::UnixStream::from_std(stream)?, request).await
            }
            Endpoint::Tcp(address) => {
                let stream = tokio::net::TcpStream::connect(address).await?;
                stream.set_nodelay(true)?;
                exchange(stream, request).await
            }
        }
    }
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    request: hyper::Request<Body>,
) -> io::Result<Response<Body>> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
    tokio::spawn(connection);
    Ok(sender.send_request(request).await.map_err(io::Error::other)?.map(Body::new))
}

fn broken(cause: &dyn std::fmt::Display) -> Problem {
    Problem::new(502, format!("the reply broke off: {cause}"))
}
