"""What runs on executors. It travels with each task, so it imports nothing that they would have to install."""

import os
import struct
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from pyspark import TaskContext

# A frame's number and length. One of no bytes ends a stream, and the binary refuses a stream without it.
HEADER = "<qI"
END = struct.pack(HEADER, 0, 0)


@dataclass(frozen=True)
class Tasks:
    binary: str
    work: Path
    record_bits: int
    memory: str

    def run(self, step: str, number: int, given: Iterable[bytes] = ()) -> None:
        context = TaskContext.get()
        command = [self.binary, "backfill", step, str(self.work), str(number), f"--memory={self.memory}"]
        command.append(f"--threads={context.cpus() if context else 1}")
        # Spark's own scratch folders are on the large disks, and are cleared after an executor that was killed.
        folders = os.environ.get("SPARK_LOCAL_DIRS", tempfile.gettempdir()).split(",")
        variables = {**os.environ, "TMPDIR": folders[number % len(folders)]}
        with tempfile.TemporaryFile() as said:
            child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=said, stderr=said, env=variables)
            # It stops reading if it fails, or if another attempt has done the task. Its status says which.
            with suppress(BrokenPipeError), child:
                assert child.stdin
                child.stdin.writelines(given)
            if child.returncode != 0:
                said.seek(0)
                raise RuntimeError(f"`{step}` task {number} exited {child.returncode}: {said.read()[-2000:]!r}")

    def label(self, labels: Iterable[Any]) -> Iterator[tuple[int, int, bytes]]:
        """Each record's component, number and frame, given sorted pairs of record and component for whole readers.

        A record that has no pair is its own component. This spares the texts the shuffle of a join.
        """
        for reader, pairs in groupby(labels, lambda pair: pair[0] >> self.record_bits):
            yield from matched(frames(self.work / "keys" / str(reader) / "records"), pairs)

    def part(self, number: int, rows: Iterable[Any]) -> list[int]:
        self.run("part", number, (row[0] for row in rows))
        return [number]


def matched(records: Iterable[tuple[int, bytes]], pairs: Iterator[Any]) -> Iterator[tuple[int, int, bytes]]:
    labelled, component = -1, -1
    for number, frame in records:
        while labelled < number:
            labelled, component = next(pairs, (number, number))
        yield component if labelled == number else number, number, frame


def frames(path: Path) -> Iterator[tuple[int, bytes]]:
    with path.open("rb", buffering=1 << 20) as file:
        while (header := file.read(len(END))) != END:
            if len(header) < len(END):
                raise RuntimeError(f"{path} is cut short; remove its folder, and run the job again")
            number, length = struct.unpack(HEADER, header)
            yield number, header + file.read(length)
