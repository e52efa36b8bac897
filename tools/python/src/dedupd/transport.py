"""Requests and replies, over connections that are kept for the next call."""

from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.client import HTTPException, HTTPResponse
from typing import Any
from urllib.parse import quote, urlencode

import orjson

from dedupd.connection import Connection
from dedupd.errors import Error, Refused, Unreachable, from_problem
from dedupd.retry import Patience, Setback
from dedupd.settings import Address

JSON = "application/json"
# The daemon says 503 while it stops, and a proxy before it says the others while it is down.
RESTARTING = (502, 503, 504)


def target(*segments: str, query: Mapping[str, Any] | None = None) -> str:
    if not all(segments):
        raise ValueError("a name or id cannot be empty")
    path = "/".join(quote(segment, safe="") for segment in segments)
    return f"/v1/{path}?{urlencode(query, doseq=True)}" if query else f"/v1/{path}"


class Transport:
    def __init__(self, address: Address, timeout: float | None, retry_for: float) -> None:
        self.address, self.timeout, self.retry_for = address, timeout, retry_for
        self.idle: list[Connection] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Transport, (self.address, self.timeout, self.retry_for)

    def close(self) -> None:
        self.idle.clear()

    def call(self, method: str, target: str, body: bytes = b"", *, repeatable: bool = True, slow: bool = False) -> Any:
        """Returns the reply's JSON. A call that is not `repeatable` is sent again only if it surely did nothing."""
        patience = Patience(self.retry_for)
        while True:
            try:
                with self.open(method, target, body, slow=slow) as reply:
                    return parse(reply.read())
            except Setback as setback:
                if setback.maybe_done and not repeatable:
                    raise Unreachable(f"{setback}; the request may have taken effect") from setback.__cause__
                patience.wait(setback)

    def listing(self, target: str) -> Generator[Any, None, None]:
        """Yields each line's JSON. It cannot be resumed, so a break after the first line is an error."""
        patience, has_begun = Patience(self.retry_for), False
        while True:
            try:
                with self.open("GET", target, b"", slow=True) as reply:
                    for line in lines(reply):
                        has_begun = True
                        yield parse(line)
                return
            except Setback as setback:
                if has_begun:
                    raise Unreachable(f"the listing is incomplete: {setback}") from setback.__cause__
                patience.wait(setback)

    @contextmanager
    def open(
        self, method: str, target: str, body: bytes | Iterable[bytes], media_type: str = JSON, *, slow: bool = False
    ) -> Iterator[HTTPResponse]:
        """One attempt, which gives a successful reply to read. A `slow` one has no timeout."""
        headers = {"Content-Type": media_type}
        if self.address.token:
            headers["Authorization"] = f"Bearer {self.address.token}"
        connection = self.connect()
        try:
            connection.sock.settimeout(None if slow else self.timeout)
            # A refusal can come before the body is read, and is then waiting behind the broken pipe.
            with suppress(BrokenPipeError, ConnectionResetError):
                connection.request(method, target, body, headers)
            with connection.getresponse() as reply:
                if reply.status != 200:
                    raise failure(problem_of(reply), reply.getheader("Retry-After", ""))
                yield reply
                if reply.read():
                    raise Error("the reply is longer than was asked for")
        except BaseException as cause:
            connection.close()
            if isinstance(cause, TimeoutError):
                raise Unreachable(f"the daemon on {self.address} did not answer in time") from cause
            if isinstance(cause, OSError | HTTPException):
                raise Setback(f"the connection to {self.address} broke ({cause!r})", maybe_done=True) from cause
            raise
        self.idle.append(connection)

    def connect(self) -> Connection:
        # Popping is atomic, so threads need no lock, which a fork could leave locked.
        with suppress(IndexError):
            while not (connection := self.idle.pop()).is_reusable():
                connection.close()
            return connection
        connection = Connection(self.address, self.timeout)
        try:
            connection.connect()
        except OSError as cause:
            message = f"no daemon answers on {self.address} ({cause.strerror or cause}); `dedupd serve` starts one"
            raise Setback(message, maybe_done=False) from cause
        return connection


def problem_of(reply: HTTPResponse) -> Refused:
    try:
        return from_problem(orjson.loads(reply.read()))
    except (ValueError, LookupError, AttributeError):
        return Refused(f"the server answered {reply.status} {reply.reason}", reply.status)


def failure(problem: Refused, retry_after: str = "") -> Exception:
    if problem.status != 429 and problem.status not in RESTARTING:
        return problem
    seconds = int(retry_after) if retry_after.isdecimal() else 0
    setback = Setback(problem.detail, maybe_done=problem.status != 429, retry_after=seconds)
    setback.__cause__ = problem
    return setback


def parse(json: bytes) -> Any:
    try:
        return orjson.loads(json)
    except ValueError as cause:
        raise Error(f"the reply is not JSON: {cause}") from cause


def lines(reply: HTTPResponse) -> Iterator[bytes]:
    """Whole lines only. HTTPResponse.readline can take a reply that broke off for one that ended."""
    start: list[bytes] = []
    while piece := reply.read1(1 << 18):
        *whole, rest = piece.split(b"\n")
        if whole:
            whole[0], start = b"".join([*start, whole[0]]), []
            yield from whole
        start.append(rest)
    if any(start) or reply.length:
        raise HTTPException("the reply was cut short")
