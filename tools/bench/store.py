"""Timed dedupd commands on a throwaway store, each checked for having done its job."""

import json
import os
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inputs import Input
from process import Cost, Failed, Process, expect
from wire import Connection, request

# Status 1 also means that something is contaminated, which is an answer. The counts catch rejects.
ANSWERED = (0, 1)


@dataclass
class Daemon:
    process: Process
    # From its start until it answered.
    start_up: Cost
    # From its start to its shutdown, once that is over.
    total: Cost

    def settle(self) -> float:
        """Waits for background work, such as compaction, to end. Returns how long that went on."""
        started = time.perf_counter()
        while (waited := time.perf_counter() - started) < 900:
            before = self.process.cpu_so_far()
            time.sleep(0.25)
            if self.process.cpu_so_far() - before < 0.01:
                return waited
        raise Failed("the daemon was still busy a quarter of an hour after its last request")


class Store:
    def __init__(self, binary: Path, parent: Path) -> None:
        self.binary = binary
        self.temporary = tempfile.TemporaryDirectory(dir=parent)
        self.folder = Path(self.temporary.name)
        self.data = self.folder / "data"
        self.socket = self.data / "dedupd.sock"
        self.variables: dict[str, str] = {}

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self.temporary.cleanup()

    def start(self, *arguments: str | Path) -> Process:
        return Process([self.binary, "--data", self.data, "--json", *arguments], self.variables)

    def call(self, *arguments: str | Path) -> tuple[Cost, Any]:
        process = self.start(*arguments)
        return process.wait(ANSWERED), process.json()

    def register(self, *sets: Path) -> int:
        """Returns the number of members."""
        return sum(int(self.call("eval", "add", path.name.split(".")[0], path)[1]["members"]) for path in sets)

    def ingest(self, documents: Input, *options: str, again: bool = False) -> tuple[Cost, dict[str, int]]:
        return self.ingested(self.start("ingest", documents.path, *options), documents, again)

    def ingested(self, process: Process, documents: Input, again: bool = False) -> tuple[Cost, dict[str, int]]:
        cost, counts = process.wait(ANSWERED), process.json()
        stored = counts["unchanged"] if again else counts["new"] + counts["exact"] + counts["near"]
        expect(f"documents ingested from {documents.path.name} ({counts})", stored, documents.count)
        return cost, counts

    def check(self, documents: Input) -> tuple[Cost, int]:
        """Also returns the number of contaminated documents."""
        process = self.start("check", documents.path)
        cost = process.wait(ANSWERED)
        verdicts = [json.loads(line)["contamination"] == "contaminated" for line in process.output]
        expect("verdicts", len(verdicts), documents.count)
        return cost, sum(verdicts)

    def freeze(self, candidates: int, name: str = "bench") -> tuple[Cost, Any]:
        cost, manifest = self.call("snapshot", "freeze", name)
        expect_ready(manifest, candidates)
        return cost, manifest

    def stricter_policy(self, name: str) -> tuple[Cost, Path]:
        """Writes the live policy with a threshold of 0.85 for text."""
        path = self.folder / f"{name}.json"
        cost, _ = self.call("policy", "init", path)
        policy = json.loads(path.read_text())
        expect("the policy's name", policy["policy"], name)
        path.write_text(json.dumps(policy | {"decisionThreshold": 0.85}))
        return cost, path

    def megabytes(self) -> float:
        return sum(path.stat().st_size for path in self.data.rglob("*") if path.is_file()) / 1e6

    @contextmanager
    def serving(self) -> Iterator[Daemon]:
        process = self.start("serve")
        try:
            while not self.answers():
                if process.child.poll() is not None:
                    raise process.failure()
                if time.perf_counter() - process.started > 300:
                    raise Failed("the daemon did not answer within five minutes")
                time.sleep(0.001)
            start_up = Cost(process.cpu_so_far(), time.perf_counter() - process.started, process.peak_mib_so_far())
            daemon = Daemon(process, start_up, start_up)
            yield daemon
        except BaseException:
            process.child.kill()
            process.child.wait()
            raise
        os.kill(process.child.pid, signal.SIGTERM)
        daemon.total = process.wait()

    def answers(self) -> bool:
        try:
            with Connection(self.socket) as connection:
                connection.timed(request("GET", "/healthz"))
        except (FileNotFoundError, ConnectionError):
            return False
        return True


def expect_ready(manifest: Any, candidates: int) -> None:
    found = manifest["state"], manifest["reasons"], manifest["counts"]["candidates"]
    expect("the snapshot", found, ("READY", [], candidates))


def exported_bytes(manifest: Any, out: Path) -> int:
    """Also checks that the files are there."""
    sizes: list[int] = [file["bytes"] for file in manifest["files"]]
    expect("exported sizes", [(out / file["path"]).stat().st_size for file in manifest["files"]], sizes)
    expect("any exported file", bool(sizes), True)
    return sum(sizes)
