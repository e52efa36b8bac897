"""Many records' verdicts, in order, through any number of requests and restarts."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import Any

import msgspec

from dedupd.errors import Error, from_problem
from dedupd.frames import MEDIA_TYPE, Frame, Lines, frames
from dedupd.readahead import Readahead
from dedupd.results import Answer, Rejected, Verdict
from dedupd.retry import Patience, Setback
from dedupd.transport import Transport, failure, lines

# A request's frames are kept until they are answered, in case they must be sent again.
REQUEST_BYTES, REQUEST_FRAMES = 64 << 20, 1000


def batched(transport: Transport, target: str, source: Lines) -> list[Verdict | Rejected]:
    outcomes = list(exchange(transport, target, frames(source)))
    source.finish()
    return outcomes


def streamed(transport: Transport, target: str, source: Lines) -> Generator[Verdict | Rejected, None, None]:
    with closing(Readahead(source)) as readahead:
        while ready := readahead.take():
            yield from exchange(transport, target, iter(ready))
    source.finish()


def exchange(transport: Transport, target: str, unsent: Iterator[Frame]) -> Iterator[Verdict | Rejected]:
    """Sends a whole request before it reads. That cannot deadlock, since the daemon puts unread replies aside."""
    patience, unanswered = Patience(transport.retry_for), deque[Frame]()
    while True:
        if not unanswered:
            if (first := next(unsent, None)) is None:
                return
            unanswered.append(first)
        try:
            with transport.open("POST", target, body(unanswered, unsent), MEDIA_TYPE) as reply:
                for line in lines(reply):
                    outcomes = read(line)
                    if not unanswered or len(outcomes) != unanswered.popleft().records:
                        raise Error("the daemon's verdicts do not match the records that were sent")
                    patience.renew()
                    yield from outcomes
                if unanswered:
                    raise Setback("the daemon stopped before it had answered every record", maybe_done=True)
        except Setback as setback:
            patience.wait(setback)


def body(unanswered: deque[Frame], unsent: Iterator[Frame]) -> Iterable[bytes]:
    """Makes frames as they are sent, so that the daemon works on one while the next is encoded."""
    yield from (frame.data for frame in unanswered)
    size = sum(len(frame.data) for frame in unanswered)
    while size < REQUEST_BYTES and len(unanswered) < REQUEST_FRAMES and (frame := next(unsent, None)):
        unanswered.append(frame)
        size += len(frame.data)
        yield frame.data


class Reply(Answer):
    verdict: Verdict | None = None
    rejected: Rejected | None = None


class FrameReply(Answer):
    replies: list[Reply] = []
    error: dict[str, Any] | None = None


# It builds verdicts straight from the bytes. Doing that in Python would take as long as the daemon's check.
decode = msgspec.json.Decoder(FrameReply).decode


def read(line: bytes) -> list[Verdict | Rejected]:
    try:
        answer = decode(line)
    except msgspec.DecodeError as cause:
        raise Error(f"the reply cannot be read: {cause}") from cause
    if answer.error is not None:
        raise failure(from_problem(answer.error))
    return [
        outcome
        for reply in answer.replies
        if (outcome := reply.rejected if reply.verdict is None else reply.verdict) is not None
    ]
