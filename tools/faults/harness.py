"""What the fault tools share: their command line, seeded documents, and a store with its commands and daemon."""

import argparse
import json
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

# A DEDUPD_URL in the shell, or this machine's own configuration file, could aim a tool at a real store.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith("DEDUPD_") and not name.lower().endswith("_proxy")
} | {"DEDUPD_CONFIG": os.devnull}
# Seconds after which a command or a request is taken to hang.
PATIENCE = 300

Command = Sequence[str | Path]


class Fault(Exception):
    """dedupd did not do what it promises."""


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise Fault(f"{what}: expected {wanted}, found {found}")


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    made.add_argument("--binary", required=True, type=lambda path: Path(path).resolve(), help="the dedupd to test")
    made.add_argument("--seed", type=int, default=1, help="for the data and every other choice (default: 1)")
    return made


def run_tool(tool: Callable[[argparse.Namespace, Path], None], options: argparse.Namespace) -> None:
    """Gives the tool a temporary folder, and exits 1 on a fault."""
    # Unwinding is what stops the daemons.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with tempfile.TemporaryDirectory(prefix="dedupd-faults-") as folder:
        try:
            tool(options, Path(folder).resolve())
        except Fault as fault:
            sys.exit(f"FAULT with seed {options.seed}: {fault}")


class Corpus:
    """Documents by number. A tenth are exact and a tenth near copies of earlier ones; 1% hold a benchmark's member."""

    MEMBERS = 40

    def __init__(self, seed: int) -> None:
        self.seed, chance = seed, random.Random(seed)
        self.vocabulary = ["".join(chance.choices("abcdefghiklmnoprstuvw", k=5)) for _ in range(20_000)]
        self.questions = [" ".join(chance.choices(self.vocabulary, k=25)) for _ in range(self.MEMBERS)]

    def text(self, number: int) -> str:
        chance = random.Random(self.seed << 40 | number)
        kind = chance.random()
        if number and kind < 0.2:
            words = self.text(chance.randrange(number)).split()
            if kind < 0.1:
                words[chance.randrange(len(words))] = chance.choice(self.vocabulary)
        else:
            words = chance.choices(self.vocabulary, k=chance.randrange(50, 90))
            if kind < 0.21:
                words.insert(20, chance.choice(self.questions))
        return " ".join(words)

    def document(self, number: int) -> dict[str, Any]:
        return {"id": f"doc-{number}", "source": f"site-{number % 7}", "text": self.text(number)}

    def write_documents(self, path: Path, count: int) -> Path:
        return write_lines(path, map(self.document, range(count)))

    def write_benchmark(self, path: Path) -> Path:
        members = enumerate(self.questions)
        return write_lines(path, ({"id": f"q-{n}", "question": text, "answer": str(n)} for n, text in members))


def write_lines(path: Path, records: Iterable[object]) -> Path:
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


class Process:
    """A child that does not outlive its `with` block."""

    def __init__(self, command: Command, environment: dict[str, str] | None = None) -> None:
        self.command = [str(part) for part in command]
        # Files, because a pipe would make the command wait for its reader.
        self.output, self.errors = tempfile.TemporaryFile("a+b"), tempfile.TemporaryFile("a+b")
        self.child = subprocess.Popen(
            self.command,
            env=ENVIRONMENT | (environment or {}),
            stdin=subprocess.DEVNULL,
            stdout=self.output,
            stderr=self.errors,
            start_new_session=True,
        )

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        if self.is_running():
            os.killpg(self.child.pid, signal.SIGKILL)
            self.child.wait()
        self.output.close()
        self.errors.close()

    def is_running(self) -> bool:
        return self.child.poll() is None

    def printed(self) -> str:
        return contents(self.output)

    def said(self) -> str:
        return contents(self.errors)

    def wait(self, *statuses: int) -> int:
        """Waits for the end, which must have one of these statuses."""
        deadline = time.monotonic() + PATIENCE
        while self.is_running():
            if time.monotonic() > deadline:
                raise self.failure(f"did not end within {PATIENCE} seconds")
            time.sleep(0.002)
        if self.child.returncode not in statuses:
            raise self.failure(f"ended with status {self.child.returncode}")
        return self.child.returncode

    def failure(self, what: str) -> Fault:
        return Fault(f"`{' '.join(self.command)}` {what}\n{self.printed()[-1000:]}{self.said()[-2000:]}")


def contents(file: IO[bytes]) -> str:
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0).decode(errors="replace")


def output_of(command: Command, status: int = 0) -> str:
    with Process(command) as process:
        process.wait(status)
        return process.printed()


class Daemon(Process):
    def await_listening(self) -> None:
        deadline = time.monotonic() + PATIENCE
        while "listening" not in self.said():
            if not self.is_running() or time.monotonic() > deadline:
                raise self.failure("did not begin to listen")
            time.sleep(0.002)

    def port(self) -> int:
        """The port that `--listen 127.0.0.1:0` was given."""
        found = re.search(r"127\.0\.0\.1:(\d+)", self.said())
        if not found:
            raise self.failure("did not log its address")
        return int(found[1])

    def stop(self) -> float:
        """Returns the seconds from SIGTERM to a clean exit."""
        began = time.monotonic()
        self.child.terminate()
        self.wait(0)
        return time.monotonic() - began


class Store:
    """A data directory. Commands go through its daemon while one runs."""

    def __init__(self, binary: Path, data: Path, *flags: str) -> None:
        self.binary, self.data, self.flags = binary, data, flags

    def command(self, *arguments: str | Path) -> Command:
        return [self.binary, "--data", self.data, "--json", *self.flags, *arguments]

    def call(self, *arguments: str | Path, status: int = 0) -> Any:
        return json.loads(output_of(self.command(*arguments), status))

    def token(self, role: str, name: str) -> str:
        return str(self.call("token", "create", "--role", role, "--name", name)["token"])

    @contextmanager
    def serving(self, *flags: str) -> Iterator[Daemon]:
        """Runs a daemon, and stops it at the end of the block unless the block has done so."""
        daemon = Daemon(self.command("serve", *flags))
        with daemon:
            daemon.await_listening()
            yield daemon
            if daemon.child.returncode is None:
                daemon.stop()
