"""Records in frames, as the CLI sends them.

A frame names its first row. So a record without an id gets the same one however the input is cut into requests, and
however often it is sent, which makes every retry safe.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import orjson

from dedupd.records import Record, encode

MEDIA_TYPE = "application/vnd.dedupd.frames"
# Records without an id are named INPUT:ROW.
INPUT = "python"
# The daemon gives each frame to one thread.
FRAME_BYTES, FRAME_RECORDS = 1 << 19, 500

# A record's line of JSON, or the reason why it has none.
Line = bytes | str


class Frame(NamedTuple):
    records: int
    data: bytes


class Lines:
    """Encodes an input. If that raises, the lines end, so that those before it still get their verdicts."""

    def __init__(self, records: Iterable[Record]) -> None:
        if isinstance(records, str | bytes | Mapping):
            raise TypeError("this takes many records; put a single one in a list")
        self.records = iter(records)
        self.failure: Exception | None = None

    def __iter__(self) -> Iterator[Line]:
        try:
            for record in self.records:
                try:
                    yield encode(record)
                except ValueError as cause:
                    yield str(cause)
        except Exception as failure:
            self.failure = failure

    def finish(self) -> None:
        if self.failure is not None:
            raise self.failure


class Framer:
    """Gathers lines in `ready`. It copies each at once, since orjson's results take many times their length."""

    def __init__(self) -> None:
        self.ready: list[Frame] = []
        self.ready_bytes = 0
        self.row, self.records, self.held = 1, 0, bytearray()

    def add(self, line: Line) -> None:
        if isinstance(line, str):
            # The daemon answers such a frame with a rejection, in its place.
            self.flush()
            self.records = 1
            return self.flush(refusal=line)
        self.held += line
        self.records += 1
        if len(self.held) >= FRAME_BYTES or self.records >= FRAME_RECORDS:
            self.flush()

    def flush(self, refusal: str | None = None) -> None:
        if self.records:
            chunk = {"input": INPUT, "firstRow": self.row, "refusal": refusal}
            self.ready.append(Frame(self.records, orjson.dumps([chunk, len(self.held)]) + b"\n" + self.held))
            self.ready_bytes += len(self.ready[-1].data)
            self.row, self.records, self.held = self.row + self.records, 0, bytearray()

    def take(self) -> list[Frame]:
        self.flush()
        taken, self.ready, self.ready_bytes = self.ready, [], 0
        return taken


def frames(lines: Iterable[Line]) -> Iterator[Frame]:
    framer = Framer()
    for line in lines:
        framer.add(line)
        if framer.ready:
            yield from framer.take()
    yield from framer.take()
