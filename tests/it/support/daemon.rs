//! A running daemon, and an HTTP client that shares no code with dedupd's own.

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command};

use super::{Site, Value, eventually};

pub struct Daemon {
    pub child: Child,
    socket: PathBuf,
    /// Its TCP address.
    pub address: String,
}

#[derive(Debug)]
pub struct Http {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Site {
    pub fn serve(&self) -> Daemon {
        self.serve_with_faults("")
    }

    /// `faults` sets fail points, as in `mid-scan=sleep(500)`. The log goes to `daemon.log`.
    pub fn serve_with_faults(&self, faults: &str) -> Daemon {
        self.start(self.command("serve --listen 127.0.0.1:0").env("FAILPOINTS", faults))
    }

    /// `command` must serve `store`, and listen on TCP too.
    pub fn start(&self, command: &mut Command) -> Daemon {
        command.env("DEDUPD_LOG", "trace").stderr(File::create(self.path("daemon.log")).unwrap());
        let child = command.spawn().unwrap();
        let address = || Some(self.read("daemon.log").split_once("tcp=")?.1.split_once('\n')?.0.to_owned());
        eventually(|| address().is_some());
        Daemon { child, socket: self.path("store/dedupd.sock"), address: address().unwrap() }
    }
}

impl Daemon {
    /// As the socket's owner. `request` is a method and a path.
    pub fn ask(&self, request: &str, body: impl ToString) -> Http {
        self.send(request, "application/json", body.to_string().as_bytes())
    }

    pub fn send(&self, request: &str, media_type: &str, body: &[u8]) -> Http {
        exchange(UnixStream::connect(&self.socket).unwrap(), request, &format!("Content-Type: {media_type}\r\n"), body)
    }

    pub fn ask_over_tcp(&self, token: Option<&str>, request: &str, body: impl ToString) -> Http {
        let header = token.map(|token| format!("Authorization: Bearer {token}\r\n")).unwrap_or_default();
        exchange(TcpStream::connect(&self.address).unwrap(), request, &header, body.to_string().as_bytes())
    }

    /// A request of the web page. `headers` end with CRLF.
    pub fn browse(&self, request: &str, headers: &str, form: &str) -> Http {
        exchange(TcpStream::connect(&self.address).unwrap(), request, headers, form.as_bytes())
    }

    /// Sends SIGTERM, and returns whether it exited with success.
    pub fn stop(mut self) -> bool {
        Command::new("sh").args(["-c", &format!("kill {}", self.child.id())]).status().unwrap();
        self.child.wait().unwrap().success()
    }
}

/// `kill -9`.
impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Sends the whole request before it reads, as most clients do. HTTP/1.0 keeps the reply unchunked.
fn exchange(mut stream: impl Read + Write, request: &str, headers: &str, body: &[u8]) -> Http {
    let head = format!("{request} HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n", body.len());
    let mut reply = Vec::new();
    // A request that is refused early may find the connection closed.
    let _ = stream.write_all(&[head.as_bytes(), body].concat());
    let _ = stream.read_to_end(&mut reply);
    let reply = String::from_utf8_lossy(&reply);
    let (head, body) = reply.split_once("\r\n\r\n").unwrap();
    Http { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
}

impl Http {
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }
}
