"""Just enough HTTP/1.1 for the daemon's socket. http.client's own time would hide the differences being measured."""

import json
import re
import socket
import time
from pathlib import Path

from process import Failed

LENGTH = re.compile(rb"\r\ncontent-length: (\d+)", re.IGNORECASE)


def request(method: str, target: str, body: bytes = b"") -> bytes:
    fields = f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n" if body else ""
    return f"{method} {target} HTTP/1.1\r\nHost: localhost\r\n{fields}\r\n".encode() + body


def post(target: str, value: object) -> bytes:
    return request("POST", target, json.dumps(value, ensure_ascii=False).encode())


class Connection:
    def __init__(self, path: Path) -> None:
        self.path, self.received = path, b""
        self.socket = socket.socket(socket.AF_UNIX)

    def __enter__(self) -> "Connection":
        try:
            self.socket.connect(str(self.path))
        except OSError:
            self.socket.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()

    def receive(self) -> bytes | None:
        """Reads once. Returns the reply's body if it is whole by then."""
        if not (piece := self.socket.recv(1 << 16)):
            raise ConnectionResetError("the daemon closed the connection")
        self.received += piece
        head, ended, body = self.received.partition(b"\r\n\r\n")
        if not ended:
            return None
        if not head.startswith(b"HTTP/1.1 200") or not (length := LENGTH.search(head)):
            raise Failed(f"expected status 200 and a length, found {self.received[:500]!r}")
        if len(body) < int(length[1]):
            return None
        self.received = b""
        return body

    def timed(self, message: bytes) -> tuple[float, bytes]:
        started = time.perf_counter()
        self.socket.sendall(message)
        while (body := self.receive()) is None:
            pass
        return time.perf_counter() - started, body
