"""Timed checks of 4 KB, and their percentiles."""

import json
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from bench import Bench
from process import Failed, expect
from report import table
from store import Store
from wire import Connection, post, request

TEXT_BYTES, REQUESTS, WARM_UP = 4096, 2000, 20
HEALTH, CHECK = "`GET /healthz`", "`POST /v1/check`, 4 KB"

# The seconds that each call took, by kind of call.
Samples = dict[str, list[float]]


class Spread(NamedTuple):
    calls: float
    p50: float
    p99: float
    longest: float


def openings(corpus: Path, count: int) -> Iterator[str]:
    """The first 4 KB of pages that are that long, over again if there are too few."""
    while True:
        before = count
        with corpus.open("rb") as lines:
            for line in lines:
                text = json.loads(line)["text"].replace("\0", " ").encode()
                if len(text) >= TEXT_BYTES:
                    yield text[:TEXT_BYTES].decode(errors="ignore")
                    if (count := count - 1) == 0:
                        return
        if count == before:
            raise Failed(f"{corpus} has no page of {TEXT_BYTES} bytes")


def texts_to_check(bench: Bench) -> list[str]:
    return list(openings(bench.inputs["corpus.jsonl"].path, WARM_UP + REQUESTS))


def expect_verdict(reply: bytes) -> None:
    expect("a definite verdict", json.loads(reply)["contamination"] in ("clean", "contaminated"), True)


def check(connection: Connection, text: str) -> float:
    seconds, reply = connection.timed(post("/v1/check", {"text": text}))
    expect_verdict(reply)
    return seconds


def back_to_back(store: Store, texts: list[str]) -> Samples:
    idle, checks = [], []
    with Connection(store.socket) as connection:
        for text in texts:
            idle.append(connection.timed(request("GET", "/healthz"))[0])
            checks.append(check(connection, text))
    return {HEALTH: idle[WARM_UP:], CHECK: checks[WARM_UP:]}


def spread(seconds: list[float]) -> Spread:
    if len(seconds) < 2:
        raise Failed("too few calls for a percentile; raise --scale")
    cuts = statistics.quantiles(seconds, n=100, method="inclusive")
    return Spread(len(seconds), cuts[49], cuts[98], max(seconds))


def spreads(bench: Bench, trial: Callable[[], Samples]) -> dict[str, Spread]:
    """Each figure is the median of the trials' own."""
    trials = [{name: spread(seconds) for name, seconds in trial().items()} for _ in range(bench.repeat)]
    columns = {name: zip(*(each[name] for each in trials), strict=True) for name in trials[0]}
    return {name: Spread(*map(statistics.median, figures)) for name, figures in columns.items()}


def show(title: str, results: dict[str, Spread]) -> None:
    rows = [
        [name, f"{calls:,.0f}", *(f"{1000 * seconds:.3f}" for seconds in times)]
        for name, (calls, *times) in results.items()
    ]
    table(title, ["Call", "Calls", "p50 ms", "p99 ms", "Longest ms"], rows)
