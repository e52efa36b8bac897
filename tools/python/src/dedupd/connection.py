"""A connection to the daemon. http.client reads no proxy settings and follows no redirect."""

import os
import select
import socket
from http.client import HTTPConnection
from pathlib import Path

from dedupd.settings import Address

# A socket's path holds about 107 bytes.
LONGEST_PATH = 100


class Connection(HTTPConnection):
    def __init__(self, address: Address, timeout: float | None) -> None:
        super().__init__(*address.tcp or ("dedupd", 80), timeout=timeout)
        self.sockets = address.sockets
        self.process = os.getpid()

    def __del__(self) -> None:
        self.close()

    def connect(self) -> None:
        if not self.sockets:
            return super().connect()
        for path in self.sockets:
            try:
                self.sock = open_socket(path, self.timeout)
                return
            except OSError:
                if path == self.sockets[-1]:
                    raise

    def is_reusable(self) -> bool:
        """Not after a fork, since the parent reads from it too, nor once the daemon has hung up."""
        if self.sock is None or self.process != os.getpid():
            return False
        poll = select.poll()
        poll.register(self.sock, select.POLLIN)
        return not poll.poll(0)


def open_socket(path: Path, timeout: float | None) -> socket.socket:
    if len(os.fsencode(path)) <= LONGEST_PATH:
        return connect(str(path), timeout)
    directory = os.open(path.parent, os.O_PATH | os.O_DIRECTORY)
    try:
        return connect(f"/proc/self/fd/{directory}/{path.name}", timeout)
    finally:
        os.close(directory)


def connect(path: str, timeout: float | None) -> socket.socket:
    stream = socket.socket(socket.AF_UNIX)
    try:
        stream.settimeout(timeout)
        stream.connect(path)
    except OSError:
        stream.close()
        raise
    return stream
