#!/usr/bin/env python3
"""Kills dedupd with SIGKILL at random moments, and checks that nothing is lost and nothing changes.

A round takes a new store through ingest, scan (`eval add`), freeze, export, shadow and promote, on seeded
documents with exact copies, near copies and planted benchmark members. Each phase is killed once, by turns as a
daemonless command and as a daemon under its client. At --memory 64MiB, a large round's 14,000 documents take
several commits and spill the buckets. That costs about twice a small round of 3,000, which does not spill, so
by default the first round and every seventh after it are large. Each size is first run unbroken.

The moment is a seeded share of the phase's length, counted from when the command has opened the store or the
daemon has accepted its client. A kill counts only if the command died of it, or the client failed. Otherwise
the store is put back and another moment is drawn. A seed fixes the data and the shares, but not the scheduler.

After each kill:
- `doctor` is clean, and an export's folder is absent or passes `snapshot verify --export`;
- the same command is repeated to its end, unless its result is there already and it would be refused;
- that repeat calls `unchanged` each record whose verdict the killed ingest had printed;
- the phase's result equals the unbroken round's: documents, clusters, leaks, the snapshots' digests and counts,
  the shards' SHA-256 and the shadow's comparison. After promote, another snapshot is frozen and compared.

SIGKILL leaves the page cache intact, so this shows atomicity and recovery, not that writes are synced.
"""

import argparse
import hashlib
import json
import os
import random
import shutil
import signal
import time
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import Command, Corpus, Fault, Process, Store, expect, output_of, parser, run_tool

SHADOW = "dedup.v5"
# At 64MiB, the buckets spill after about 10,500 distinct documents.
SMALL, LARGE = 3_000, 14_000
# Moments are drawn past a phase's expected end, so that its last instants are reached too.
OVERSHOOT = 1.1
MOST_MISSES = 50

Facts = dict[str, Any]


@dataclass(frozen=True)
class Phase:
    name: str
    arguments: Command
    result: Callable[[], Facts]
    # For the commands that refuse to do their work twice.
    is_done: Callable[[], bool] = lambda: False


def pick(whole: Facts, *names: str) -> Facts:
    return {name: whole[name] for name in names}


def verdicts(printed: str) -> list[Facts]:
    """A line that the kill cut short acknowledges nothing."""
    return [json.loads(line) for line in printed.split("\n")[:-1]]


def open_files(process: Process) -> set[str]:
    links = set()
    with suppress(OSError):
        for entry in list(os.scandir(f"/proc/{process.child.pid}/fd")):
            with suppress(OSError):
                links.add(os.readlink(entry))
    return links


class Job:
    """The phases, on one store."""

    def __init__(self, options: argparse.Namespace, folder: Path, size: int) -> None:
        folder.mkdir()
        corpus = Corpus(options.seed)
        documents = corpus.write_documents(folder / "documents.jsonl", size)
        benchmark = corpus.write_benchmark(folder / "benchmark.jsonl")
        self.work, self.saved = folder / "work", folder / "saved"
        self.store, self.out = Store(options.binary, self.work / "data", "--memory", "64MiB"), self.work / "out"
        self.phases = [
            Phase("ingest", ["ingest", documents, "--verdicts", "-"], self.status),
            Phase("scan", ["eval", "add", "benchmark", benchmark], self.leaks),
            Phase("freeze", ["snapshot", "freeze", "first"], lambda: self.snapshot("show", "first"), self.is_frozen),
            Phase("export", ["snapshot", "export", "first", "--out", self.out], self.shards, self.is_exported),
            Phase("shadow", ["policy", "shadow", SHADOW], self.comparison),
            Phase("promote", ["policy", "promote", SHADOW], self.finished, lambda: self.status()["policy"] == SHADOW),
        ]

    def status(self) -> Facts:
        names = "documents", "clusters", "nearEdges", "fence", "evals", "scan", "policy", "shadows"
        return pick(self.store.call("status"), *names)

    def leaks(self) -> Facts:
        return pick(self.store.call("eval", "impact", "benchmark", status=1), "documents", "leakedMembers", "complete")

    def snapshot(self, *arguments: str) -> Facts:
        names = "state", "benchmarkFence", "candidatesDigest", "membersDigest", "counts"
        return pick(self.store.call("snapshot", *arguments), *names)

    def shards(self) -> Facts:
        return {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in (self.out / "data").iterdir()}

    def comparison(self) -> Facts:
        return pick(self.store.call("policy", "show", SHADOW)["comparison"], "newlyKept", "newlyDropped", "moves")

    def finished(self) -> Facts:
        return self.status() | self.snapshot("freeze", "second")

    def is_frozen(self) -> bool:
        return any(snapshot["state"] == "READY" for snapshot in self.store.call("snapshot", "list"))

    def is_exported(self) -> bool:
        if self.out.exists():
            self.store.call("snapshot", "verify", "--export", self.out)
        return self.out.exists()

    def clear(self) -> None:
        shutil.rmtree(self.work, ignore_errors=True)
        self.work.mkdir()

    def attempt(self, phase: Phase, served: bool, moment: float | None) -> tuple[float, str | None]:
        """Returns how long the phase worked, and what it had printed if the kill broke it off."""
        with self.store.serving() if served else nullcontext() as daemon:
            # With --data, a client that finds its daemon dead would open the store itself.
            remote = [self.store.binary, "--url", f"unix:{self.store.data}/dedupd.sock", "--json", *phase.arguments]
            idle, sign = (open_files(daemon), "socket:") if daemon else (set(), str(self.store.data))
            with Process(remote if daemon else self.store.command(*phase.arguments)) as command:
                victim = daemon or command
                while command.is_running() and not any(link.startswith(sign) for link in open_files(victim) - idle):
                    time.sleep(0.0005)
                began = time.monotonic()
                if moment is None:
                    command.wait(0)
                    return time.monotonic() - began, None
                while command.is_running() and time.monotonic() - began < moment:
                    time.sleep(0.0005)
                worked = time.monotonic() - began
                if not command.is_running():
                    command.wait(0)
                    return worked, None
                victim.child.kill()
                if daemon:
                    daemon.wait(-signal.SIGKILL)
                return worked, command.printed() if command.wait(0, 2 if daemon else -signal.SIGKILL) else None

    def recover(self, phase: Phase, printed: str) -> int:
        """Examines the store after a kill, and ends the phase. Returns the number of acknowledged records."""
        acknowledged = {verdict["key"] for verdict in verdicts(printed)} if phase.name == "ingest" else set()
        with Process(self.store.command("doctor")) as doctor:
            may_be_unborn = phase.name == "ingest" and not acknowledged
            if doctor.wait(0, 2) and not (may_be_unborn and "no store" in doctor.said()):
                raise doctor.failure("failed")
        repeated = "" if phase.is_done() else output_of(self.store.command(*phase.arguments))
        if acknowledged:
            lost = acknowledged - {each["key"] for each in verdicts(repeated) if each["duplicate"] == "unchanged"}
            if lost:
                raise Fault(f"{len(lost)} of {len(acknowledged)} acknowledged records were lost, such as {min(lost)}")
        return len(acknowledged)


@dataclass
class Tally:
    # By phase, and by whether a daemon was the victim.
    kills: Counter[tuple[str, bool]] = field(default_factory=Counter)
    misses: int = 0
    acknowledged: int = 0
    drafts: int = 0


class Killer:
    def __init__(self, job: Job, seed: int, tally: Tally) -> None:
        self.job, self.seed, self.tally = job, seed, tally
        self.wanted: dict[str, Facts] = {}
        self.lengths: dict[tuple[str, bool], float] = {}
        job.clear()
        for phase in job.phases:
            self.lengths[phase.name, False] = self.lengths[phase.name, True] = job.attempt(phase, False, None)[0]
            self.wanted[phase.name] = phase.result()
        counts = self.wanted["freeze"]["counts"]
        if not (counts["duplicate"] and counts["quarantined"] and self.wanted["ingest"]["nearEdges"]):
            raise Fault(f"the unbroken round missed the planted copies or members: {counts}")

    def kill(self, phase: Phase, served: bool, chance: random.Random) -> tuple[float, str]:
        """Returns the moment of a kill that counted, and what had been printed by then."""
        job, key = self.job, (phase.name, served)
        shutil.rmtree(job.saved, ignore_errors=True)
        shutil.copytree(job.work, job.saved)
        for _ in range(MOST_MISSES):
            worked, printed = job.attempt(phase, served, chance.uniform(0, OVERSHOOT) * self.lengths[key])
            if printed is not None:
                self.lengths[key] = max(self.lengths[key], worked)
                self.tally.kills[key] += 1
                return worked, printed
            self.lengths[key] = max(worked, self.lengths[key] / 2)
            self.tally.misses += 1
            shutil.rmtree(job.work)
            shutil.copytree(job.saved, job.work)
        raise Fault(f"it ended before the kill {MOST_MISSES} times")

    def play(self, number: int, turn: int, kills: int) -> None:
        """Plays a round, and kills phases until there have been `kills` in all. `turn` alternates the victims."""
        self.job.clear()
        for place, phase in enumerate(self.job.phases):
            served, where = (turn + place) % 2 == 1, f"round {number}, {phase.name}"
            try:
                printed = None
                if self.tally.kills.total() < kills:
                    moment, printed = self.kill(phase, served, random.Random(f"{self.seed} {where}"))
                    where += f", {'the daemon' if served else 'the command'} killed at {moment * 1000:.0f} ms"
                with self.job.store.serving() if served else nullcontext():
                    if printed is None:
                        output_of(self.job.store.command(*phase.arguments))
                    else:
                        self.tally.acknowledged += self.job.recover(phase, printed)
                    found, wanted = phase.result(), self.wanted[phase.name]
                for name in wanted | found:
                    expect(f"{name} differs from the unbroken round's", found.get(name), wanted.get(name))
            except Fault as fault:
                raise Fault(f"{where}: {fault}") from None
        self.tally.drafts += len(list(self.job.work.glob(".dedupd-export-*")))


def main(options: argparse.Namespace, folder: Path) -> None:
    began, tally, rounds, killers = time.monotonic(), Tally(), Counter[int](), dict[int, Killer]()
    while tally.kills.total() < options.kills:
        size = SMALL if rounds.total() % options.large_every else LARGE
        if size not in killers:
            killers[size] = Killer(Job(options, folder / str(size), size), options.seed, tally)
        rounds[size] += 1
        killers[size].play(rounds.total(), rounds[size] + (size == SMALL), options.kills)
    print(f"{'Kills':8} {'command':>8} {'daemon':>8}")
    for name in dict.fromkeys(name for name, _ in tally.kills):
        print(f"{name:8} {tally.kills[name, False]:8} {tally.kills[name, True]:8}")
    print(f"Rounds: {rounds[LARGE]} large and {rounds[SMALL]} small.")
    print(f"{tally.kills.total()} kills in {time.monotonic() - began:.0f} s, with no fault.")
    print(f"{tally.misses} more came too late, and are not counted.")
    print(f"{tally.acknowledged:,} records had been acknowledged by a killed ingest, and none was lost.")
    print(f"{tally.drafts} hidden drafts of killed exports were left on the disk.")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--kills", type=int, required=True, metavar="N", help="how many kills must count")
    arguments.add_argument("--large-every", type=int, default=7, metavar="N", help="rounds (default: 7)")
    run_tool(main, arguments.parse_args())
