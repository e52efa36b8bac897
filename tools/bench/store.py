"""Timed dedupd commands on a throwaway store, each checked for having done its job."""

import json
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from inputs import Input
from process import Cost, Failed, Process, expect

# Status 1 also means that something is contaminated, which is an answer. The counts catch rejects.
ANSWERED = (0, 1)


class Store:
    def __init__(self, binary: Path, parent: Path) -> None:
        self.binary = binary
        self.temporary = tempfile.TemporaryDirectory(dir=parent)
        self.folder = Path(self.temporary.name)
        self.data = self.folder / "data"
        self.socket = self.data / "dedupd.sock"

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self.temporary.cleanup()

    def start(self, *arguments: str | Path) -> Process:
        return Process([self.binary, "--data", self.data, "--json", *arguments])

    def call(self, *arguments: str | Path) -> tuple[Cost, Any]:
        process = self.start(*arguments)
        return process.wait(ANSWERED), process.json()

    def register(self, *sets: Path) -> int:
        """Returns the number of members."""
        return sum(int(self.call("eval", "add", path.name.split(".")[0], path)[1]["members"]) for path in sets)

    def ingest(self, documents: Input, *options: str, again: bool = False) -> tuple[Cost, dict[str, int]]:
        cost, counts = self.call("ingest", documents.path, *options)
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

    def megabytes(self) -> float:
        return sum(path.stat().st_size for path in self.data.rglob("*") if path.is_file()) / 1e6

    @contextmanager
    def serving(self) -> Iterator[list[Cost]]:
        """Runs a daemon. The list receives its cost, from start to shutdown, when the block ends."""
        daemon, spent = self.start("serve"), list[Cost]()
        try:
            while not self.listens():
                if daemon.child.poll() is not None:
                    raise daemon.failure()
                if time.perf_counter() - daemon.started > 60:
                    raise Failed("the daemon did not listen within a minute")
                time.sleep(0.01)
            yield spent
        finally:
            daemon.child.terminate()
            if daemon.child.returncode is None:
                spent.append(daemon.wait())

    def listens(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.socket)) == 0
