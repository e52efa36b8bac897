//! The daemon's listeners: a Unix socket in the data directory, and TCP if it is asked for.

use std::fs::File;
use std::io;
use std::net::SocketAddr;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, UnixListener};
use tokio::signal::unix::{SignalKind, signal};
use tower::ServiceExt;

use super::access::Owner;
use crate::engine::Engine;
use crate::error::{IoContext, Result};

const SOCKET: &str = "dedupd.sock";
/// How long requests under way may take to finish after a signal to stop.
const GRACE: Duration = Duration::from_secs(3);

/// Calls `use_path` with a path to the socket. A socket's path holds about 107 bytes, so a deep
/// directory is reached through a descriptor.
pub fn with_socket_path<T>(directory: &Path, use_path: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let path = directory.join(SOCKET);
    if path.as_os_str().len() <= 100 {
        return use_path(&path);
    }
    let directory = File::open(directory)?;
    use_path(&PathBuf::from(format!("/proc/self/fd/{}/{SOCKET}", directory.as_raw_fd())))
}

/// Serves `engine`, which holds `directory`, until SIGTERM or SIGINT.
pub fn serve(engine: Engine, directory: &Path, listen: Option<SocketAddr>) -> Result<()> {
    engine.warm_up()?;
    let (engine, socket) = (Arc::new(engine), directory.join(SOCKET));
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build().at("cannot start the runtime")?;
    // The engine holds the directory's lock, so a socket that is there is a dead daemon's.
    let _ = std::fs::remove_file(&socket);
    let served = runtime.block_on(accept_all(super::router(engine.clone()), directory, listen));
    let _ = std::fs::remove_file(&socket);
    // A freeze may still be running. It is blocked at the next start, as after a crash.
    runtime.shutdown_timeout(GRACE);
    served
}

async fn accept_all(router: Router, directory: &Path, listen: Option<SocketAddr>) -> Result<()> {
    let [mut terminate, mut interrupt] =
        [signal(SignalKind::terminate()).at("signals")?, signal(SignalKind::interrupt()).at("signals")?];
    let tcp = match listen {
        Some(address) => Some(TcpListener::bind(address).await.at(format!("cannot listen on {address}"))?),
        None => None,
    };
    let socket = directory.join(SOCKET);
    let unix = with_socket_path(directory, |path| UnixListener::bind(path)).at(socket.display())?;
    let address = tcp.as_ref().and_then(|tcp| tcp.local_addr().ok());
    tracing::info!(socket = %socket.display(), tcp = address.map(tracing::field::display), "listening");

    let (connections, owner) = (GracefulShutdown::new(), rustix::process::geteuid().as_raw());
    loop {
        let accepted = tokio::select! {
            accepted = unix.accept() => accepted.map(|(stream, _)| {
                let is_owner = stream.peer_cred().is_ok_and(|peer| [owner, 0].contains(&peer.uid()));
                converse(stream, is_owner, router.clone(), &connections);
            }),
            Some(accepted) = async { Some(tcp.as_ref()?.accept().await) } => accepted.and_then(|(stream, _)| {
                stream.set_nodelay(true).map(|()| converse(stream, false, router.clone(), &connections))
            }),
            _ = terminate.recv() => break,
            _ = interrupt.recv() => break,
        };
        if let Err(error) = accepted {
            tracing::warn!(%error, "cannot accept a connection");
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
    tracing::info!("stopping");
    drop((unix, tcp));
    let _ = tokio::time::timeout(GRACE, connections.shutdown()).await;
    Ok(())
}

fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    is_owner: bool,
    router: Router,
    all: &GracefulShutdown,
) {
    let service = hyper::service::service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
        if is_owner {
            request.extensions_mut().insert(Owner);
        }
        router.clone().oneshot(request)
    });
    // With a timer, hyper drops a client that takes 30 seconds over a request's header.
    let connection =
        all.watch(http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service));
    tokio::spawn(async move {
        if let Err(error) = connection.await {
            tracing::debug!(%error, "a connection ended badly");
        }
    });
}
