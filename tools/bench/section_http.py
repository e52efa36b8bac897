"""The latency of one check, against that of a request or a command that does nothing."""

import http.client
import json
import socket
import statistics
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from bench import Bench
from process import Failed, Process, expect
from report import table

from store import ANSWERED, Store

TEXT_BYTES, REQUESTS, COMMANDS, WARM_UP = 4096, 2000, 200, 20


class Connection(http.client.HTTPConnection):
    def __init__(self, path: Path) -> None:
        super().__init__("localhost")
        self.path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.connect(str(self.path))

    def timed(self, method: str, target: str, body: bytes | None = None) -> tuple[float, bytes]:
        started = time.perf_counter()
        self.request(method, target, body, {"Content-Type": "application/json"} if body else {})
        response = self.getresponse()
        reply = response.read()
        seconds = time.perf_counter() - started
        expect(f"status of {target}", response.status, 200)
        return seconds, reply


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


def expect_verdict(reply: bytes) -> None:
    expect("a definite verdict", json.loads(reply)["contamination"] in ("clean", "contaminated"), True)


def requests(store: Store, texts: list[str]) -> dict[str, list[float]]:
    idle, checks = [], []
    with closing(Connection(store.socket)) as connection:
        for text in texts:
            idle.append(connection.timed("GET", "/healthz")[0])
            seconds, reply = connection.timed("POST", "/v1/check", json.dumps({"text": text}).encode())
            expect_verdict(reply)
            checks.append(seconds)
    return {"`GET /healthz`": idle, "`POST /v1/check`, 4 KB": checks}


def commands(store: Store, texts: list[str]) -> dict[str, list[float]]:
    idle, checks = [], []
    for text in texts:
        idle.append(Process([store.binary, "--version"]).wait().wall)
        process = store.start("check", f"--text={text}")
        checks.append(process.wait(ANSWERED).wall)
        expect_verdict(process.output.read())
    return {"`dedupd --version`": idle, "`dedupd check --text`, 4 KB": checks}


def run(bench: Bench) -> None:
    stored, rows = bench.inputs["english.jsonl"], []
    texts = list(openings(bench.inputs["corpus.jsonl"].path, WARM_UP + REQUESTS))
    with bench.store() as store:
        store.register(bench.eval_set("gsm8k_test"))
        store.ingest(stored)
        with store.serving():
            for measure, count in ((requests, REQUESTS), (commands, COMMANDS)):
                trials = [measure(store, texts[: WARM_UP + count]) for _ in range(bench.repeat)]
                floor = None
                for name in trials[0]:
                    cuts = [statistics.quantiles(trial[name][WARM_UP:], n=100) for trial in trials]
                    p50, p99 = (1000 * statistics.median(cut[rank - 1] for cut in cuts) for rank in (50, 99))
                    floor = floor or p50
                    rows.append([name, f"{count:,}", f"{p50:.2f}", f"{p99:.2f}", f"{p50 / floor:.1f}"])
    title = f"Latency, with a daemon that holds {stored.count:,} pages and GSM8K"
    table(title, ["Call", "Calls", "p50 ms", "p99 ms", "p50 ÷ idle call's"], rows)
