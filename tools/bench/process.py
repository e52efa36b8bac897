"""Runs a command and measures the whole process.

A child's peak memory starts from its parent's, so nothing in the measuring process may grow large.
"""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# A DEDUPD_URL left in the shell would send the benchmark's documents to a real daemon.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("DEDUPD_")}
ENVIRONMENT["DO_NOT_TRACK"] = "1"


@dataclass(frozen=True)
class Cost:
    cpu: float
    wall: float
    peak_mib: float
    # The part of `cpu` that is system time. It is known only for a process that has ended.
    system: float = 0

    def beside(self, other: "Cost") -> "Cost":
        """The cost of two processes that ran together, by this one's clock."""
        return Cost(self.cpu + other.cpu, self.wall, self.peak_mib + other.peak_mib, self.system + other.system)

    def then(self, other: "Cost") -> "Cost":
        """The cost of two processes that ran one after the other."""
        peak_mib = max(self.peak_mib, other.peak_mib)
        return Cost(self.cpu + other.cpu, self.wall + other.wall, peak_mib, self.system + other.system)


class Failed(Exception):
    """A command did not do the job that was being timed."""


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise Failed(f"{what}: expected {wanted}, found {found}")


class Process:
    def __init__(self, command: Sequence[str | Path], variables: Mapping[str, str] | None = None) -> None:
        self.command = [str(part) for part in command]
        # Files, because a pipe would make the command wait for its reader.
        self.output, self.errors = tempfile.TemporaryFile(), tempfile.TemporaryFile()
        environment = {**ENVIRONMENT, **(variables or {})}
        self.started = time.perf_counter()
        self.child = subprocess.Popen(
            self.command, env=environment, stdin=subprocess.DEVNULL, stdout=self.output, stderr=self.errors
        )

    def wait(self, statuses: Sequence[int] = (0,)) -> Cost:
        _, status, usage = os.wait4(self.child.pid, 0)
        wall = time.perf_counter() - self.started
        self.child.returncode = os.waitstatus_to_exitcode(status)
        self.output.seek(0)
        if self.child.returncode not in statuses:
            raise self.failure()
        return Cost(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1024, usage.ru_stime)

    def running(self) -> bool:
        """Leaves an ended process for `wait` to measure."""
        return os.waitid(os.P_PID, self.child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None

    def cpu_so_far(self) -> float:
        # The clock that clock_getcpuclockid(3) names. /proc has the same time, but in hundredths of a second.
        return time.clock_gettime(~self.child.pid << 3 | 2)

    def peak_mib_so_far(self) -> float:
        status = Path(f"/proc/{self.child.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024

    def failure(self) -> Failed:
        self.errors.seek(0)
        said = self.errors.read()[-2000:].decode(errors="replace")
        return Failed(f"`{' '.join(self.command)}` ended with status {self.child.returncode}\n{said}")

    def json(self) -> Any:
        return json.load(self.output)

    def lines(self) -> int:
        return sum(1 for _ in self.output)
