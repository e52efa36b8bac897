//! Bridges between streamed bodies and the engine's blocking calls.

use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde::Serialize;
use tempfile::SpooledTempFile;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::problem::Problem;
use super::wire::NDJSON;
use crate::error::{Error, IoContext, Result};

const PIECE: usize = 1 << 18;
/// A listing pins a view, which keeps old rows on the disk, so a client that stops reading is given up.
const READER_PATIENCE: Duration = Duration::from_secs(600);
/// The most bytes of replies that wait for a client which sends and does not read.
const MOST_UNREAD: u64 = 1 << 30;

/// A body to be read outside the runtime.
pub fn reader(body: Body, runtime: Handle) -> impl BufRead + Send + use<> {
    SyncIoBridge::new_with_handle(StreamReader::new(body.into_data_stream().map_err(io::Error::other)), runtime)
}

pub fn ndjson(body: Body) -> Response {
    ([(header::CONTENT_TYPE, NDJSON)], body).into_response()
}

/// Where a listing's lines go. Writing waits for a slow client, and fails once it has gone.
pub struct Listing {
    buffer: Vec<u8>,
    pieces: mpsc::Sender<Result<Bytes, Problem>>,
}

impl Listing {
    /// Answers with the lines that `list` writes. A failure before the first piece is a problem
    /// reply. A later one breaks the connection, so that no client takes a part for the whole.
    pub async fn answer(list: impl FnOnce(&mut Self) -> Result<()> + Send + 'static) -> Result<Response, Problem> {
        let (pieces, mut written) = mpsc::channel(8);
        let task = tokio::task::spawn_blocking(move || {
            let mut listing = Self { buffer: Vec::new(), pieces };
            list(&mut listing).and_then(|()| listing.flush().at("the client"))
        });
        let end = stream::once(async {
            task.await.unwrap_or(Err(Error::Crashed)).map(|()| Bytes::new()).map_err(Problem::from)
        });
        let mut pieces = Box::pin(stream::poll_fn(move |context| written.poll_recv(context)).chain(end));
        let first = pieces.next().await.transpose()?;
        Ok(ndjson(Body::from_stream(stream::iter(first.map(Ok)).chain(pieces))))
    }

    pub fn line(&mut self, json: &[u8]) -> Result<()> {
        self.buffer.extend_from_slice(json);
        self.write_all(b"\n").at("the client")
    }

    pub fn value(&mut self, value: &impl Serialize) -> Result<()> {
        serde_json::to_writer(&mut self.buffer, value).expect("a vector takes any write");
        self.line(b"")
    }
}

impl Write for Listing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() >= PIECE { self.flush() } else { Ok(()) }.map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let piece = Ok(std::mem::replace(&mut self.buffer, Vec::with_capacity(2 * PIECE)).into());
        Handle::current()
            .block_on(self.pieces.send_timeout(piece, READER_PATIENCE))
            .map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

/// Replies that their client has yet to read. Most HTTP clients send a whole body before they read,
/// so writing here never waits for them: what does not fit in memory goes to a file.
pub struct Backlog {
    state: Arc<Mutex<Unread>>,
    written: mpsc::Sender<io::Result<()>>,
}

struct Unread {
    file: SpooledTempFile,
    position: u64,
    scratch: PathBuf,
}

impl Backlog {
    pub fn new(scratch: &Path) -> (Self, Body) {
        let (state, (written, waiting)) = (Arc::new(Mutex::new(Unread::new(scratch))), mpsc::channel(2));
        let pieces = stream::try_unfold((state.clone(), waiting), |(state, mut waiting)| async move {
            loop {
                let piece = state.lock().take()?;
                if !piece.is_empty() {
                    return Ok::<_, io::Error>(Some((piece, (state, waiting))));
                }
                if waiting.recv().await.transpose()?.is_none() {
                    return Ok(None);
                }
            }
        });
        (Self { state, written }, Body::from_stream(pieces))
    }

    /// Returns false once nothing more can be delivered.
    pub fn write(&self, bytes: &[u8]) -> bool {
        let file = &mut self.state.lock().file;
        let written = file.seek(SeekFrom::End(0)).and_then(|end| match end < MOST_UNREAD {
            true => file.write_all(bytes),
            false => Err(io::Error::other("the client has left the limit of 1 GiB of replies unread")),
        });
        let is_whole = written.is_ok();
        // One place is kept for a failure, which must not be dropped as a repeated wake-up may be.
        if !is_whole || self.written.capacity() == 2 {
            let _ = self.written.try_send(written);
        }
        is_whole && !self.written.is_closed()
    }
}

impl Unread {
    fn new(scratch: &Path) -> Self {
        Self { file: SpooledTempFile::new_in(4 * PIECE, scratch), position: 0, scratch: scratch.into() }
    }

    fn take(&mut self) -> io::Result<Vec<u8>> {
        let mut piece = Vec::new();
        self.file.seek(SeekFrom::Start(self.position))?;
        self.position += Read::by_ref(&mut self.file).take(PIECE as u64).read_to_end(&mut piece)? as u64;
        if piece.len() < PIECE {
            *self = Self::new(&self.scratch);
        }
        Ok(piece)
    }
}
