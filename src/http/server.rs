//! The daemon's listeners: a Unix socket in the data directory, and a shared one and TCP if they are asked for.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io;
use std::net::SocketAddr;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use rustix::net::sockopt;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Semaphore;
use tower::ServiceExt;

use super::access::Local;
use super::{Endpoint, limits, systemd};
use crate::engine::Engine;
use crate::error::{Error, IoContext, Result};
use crate::gate::Caller;
use crate::store::{Role, file_limit};

/// The owner's socket, in the data directory.
pub const SOCKET: &str = "dedupd.sock";
/// How long requests under way may take to finish after a signal to stop.
const GRACE: Duration = Duration::from_secs(3);

/// Who can reach the daemon, besides its owner.
#[derive(Clone, Debug, Default)]
pub struct Listeners {
    pub tcp: Option<SocketAddr>,
    /// A socket that every local user may connect to.
    pub socket: Option<PathBuf>,
    /// The roles of local users, by their number. Others need a token.
    pub users: BTreeMap<u32, Role>,
}

/// Calls `use_path` with a path to the socket. A socket's path holds about 107 bytes, so a deep
/// directory is reached through a descriptor.
pub fn with_short_path<T>(socket: &Path, use_path: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let Some((directory, name)) = socket.parent().zip(socket.file_name()).filter(|_| socket.as_os_str().len() > 100)
    else {
        return use_path(socket);
    };
    let directory = File::open(directory)?;
    use_path(&Path::new(&format!("/proc/self/fd/{}", directory.as_raw_fd())).join(name))
}

/// Serves `engine`, which holds `directory`, until SIGTERM or SIGINT.
pub fn serve(engine: Engine, directory: &Path, listeners: &Listeners) -> Result<()> {
    engine.warm_up()?;
    let (engine, mut runtime) = (Arc::new(engine), tokio::runtime::Builder::new_multi_thread());
    let runtime =
        runtime.max_blocking_threads(limits::BLOCKING_THREADS).enable_all().build().at("cannot start the runtime")?;
    let served = runtime.block_on(accept_all(&engine, directory, listeners));
    runtime.shutdown_timeout(GRACE);
    served
}

/// A listening socket whose file goes when it does.
struct Bound(UnixListener, PathBuf);

impl Bound {
    fn new(path: PathBuf, mode: u32) -> Result<Self> {
        if Endpoint::daemon(&path).is_some() {
            return Err(Error::Conflict(format!("a daemon is listening on {} already", path.display())));
        }
        if path.symlink_metadata().is_ok_and(|dead| dead.file_type().is_socket()) {
            fs::remove_file(&path).at(path.display())?;
        }
        let listener = with_short_path(&path, |path| UnixListener::bind(path))
            .at(format!("cannot listen on {}", path.display()))?;
        fs::set_permissions(&path, Permissions::from_mode(mode)).at(path.display())?;
        Ok(Self(listener, path))
    }
}

impl Drop for Bound {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.1);
    }
}

async fn accept_all(engine: &Arc<Engine>, directory: &Path, listeners: &Listeners) -> Result<()> {
    let [mut terminate, mut interrupt] =
        [signal(SignalKind::terminate()).at("signals")?, signal(SignalKind::interrupt()).at("signals")?];
    let tcp = match listeners.tcp {
        Some(address) => Some(TcpListener::bind(address).await.at(format!("cannot listen on {address}"))?),
        None => None,
    };
    let shared = listeners.socket.clone().map(|path| Bound::new(path, 0o666)).transpose()?;
    let own = Bound::new(directory.join(SOCKET), 0o600)?;
    let address = tcp.as_ref().and_then(|tcp| tcp.local_addr().ok());
    let room = Semaphore::new(file_limit() / 2).into();
    let connections = Connections { router: super::router(engine.clone()), all: GracefulShutdown::new(), room };
    tracing::info!(socket = %own.1.display(), tcp = address.map(tracing::field::display), "listening");
    systemd::report_ready(engine.clone());

    let local = |(stream, _): (UnixStream, _)| {
        let caller = stream.peer_cred().ok().and_then(|peer| listeners.caller(peer.uid()));
        connections.converse(stream, caller)
    };
    loop {
        let accepted = tokio::select! {
            accepted = own.0.accept() => accepted.and_then(local),
            Some(accepted) = async { Some(shared.as_ref()?.0.accept().await) } => accepted.and_then(local),
            Some(accepted) = async { Some(tcp.as_ref()?.accept().await) } => {
                accepted.and_then(|(stream, _)| tune(&stream).and_then(|()| connections.converse(stream, None)))
            }
            _ = terminate.recv() => break,
            _ = interrupt.recv() => break,
        };
        if let Err(error) = accepted {
            tracing::warn!(%error, "cannot accept a connection");
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
    tracing::info!("stopping");
    systemd::report_stopping();
    engine.stop_long_jobs();
    drop((own, shared, tcp));
    let _ = tokio::time::timeout(GRACE, connections.all.shutdown()).await;
    Ok(())
}

/// A client whose machine has vanished is found out within two minutes.
fn tune(stream: &TcpStream) -> io::Result<()> {
    sockopt::set_socket_keepalive(stream, true)?;
    sockopt::set_tcp_keepidle(stream, Duration::from_secs(60))?;
    sockopt::set_tcp_keepintvl(stream, Duration::from_secs(10))?;
    sockopt::set_tcp_keepcnt(stream, 5)?;
    stream.set_nodelay(true)
}

impl Listeners {
    /// Root is admin unless it was given another role, since it could read the store's files anyway.
    fn caller(&self, uid: u32) -> Option<Caller> {
        let is_owner = [0, rustix::process::geteuid().as_raw()].contains(&uid);
        let role = self.users.get(&uid).copied().or(is_owner.then_some(Role::Admin))?;
        Some(Caller { name: format!("uid:{uid}"), role })
    }
}

struct Connections {
    router: Router,
    all: GracefulShutdown,
    /// Connections must not take the descriptors that the store needs.
    room: Arc<Semaphore>,
}

impl Connections {
    fn converse(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        caller: Option<Caller>,
    ) -> io::Result<()> {
        let place = self
            .room
            .clone()
            .try_acquire_owned()
            .map_err(|_| io::Error::other(format!("the limit of {} connections is reached", file_limit() / 2)))?;
        let router = self.router.clone();
        let service = hyper::service::service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
            caller.iter().for_each(|caller| _ = request.extensions_mut().insert(Local(caller.clone())));
            router.clone().oneshot(request)
        });
        // With a timer, hyper drops a client that takes 30 seconds over a request's header.
        let connection = self
            .all
            .watch(http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service));
        tokio::spawn(async move {
            if let Err(error) = connection.await {
                tracing::debug!(%error, "a connection ended badly");
            }
            drop(place);
        });
        Ok(())
    }
}
