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
FRAME_BYTES, FRAME_RECORDS = 1 << 19, 1000

# A record's JSON, or the reason why it has none.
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


def frames(lines: Iterable[Line], row: int = 1) -> Iterator[Frame]:
    held: list[bytes] = []
    size = 0
    for line in lines:
        if isinstance(line, bytes):
            held.append(line)
            size += len(line)
            if size < FRAME_BYTES and len(held) < FRAME_RECORDS:
                continue
        if held:
            yield frame(row, held)
            row, held, size = row + len(held), [], 0
        if isinstance(line, str):
            # The daemon answers it with a rejection, in its place.
            yield frame(row, [b""], refusal=line)
            row += 1
    if held:
        yield frame(row, held)


def frame(row: int, lines: list[bytes], refusal: str | None = None) -> Frame:
    # The last line ends too, or the daemon would take a pause after it for a stalled record.
    length = sum(map(len, lines)) + len(lines)
    header = orjson.dumps([{"input": INPUT, "firstRow": row, "refusal": refusal}, length])
    return Frame(len(lines), b"\n".join([header, *lines, b""]))
