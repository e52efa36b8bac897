"""Runs labelled records through dedupd, and scores the snapshot against the labels."""

import json
import subprocess
import tempfile
import zlib
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Sample:
    """A record, and what is true of it. dedupd sees only the record."""

    record: Json
    group: str  # Samples of one group are true duplicates.
    family: str  # A family is wholly in the tuning part or wholly held out.
    kind: str = ""  # How it was made, for the breakdown.

    @property
    def is_tuning(self) -> bool:
        return zlib.crc32(self.family.encode()) >> 8 & 1 == 0


@dataclass(frozen=True)
class Dedupd:
    binary: Path
    policy: Json

    def with_settings(self, profile: str, ngrams: int, threshold: float) -> "Dedupd":
        settings = {
            "fingerprint": {**self.policy["fingerprint"], "ngrams": ngrams},
            "candidateThreshold": round(threshold - 0.1, 2),
            "decisionThreshold": threshold,
        }
        return Dedupd(self.binary, {**self.policy, "profiles": {**self.policy["profiles"], profile: settings}})

    def members(self, profile: str, samples: list[Sample]) -> list[Json]:
        """Each sample's row in a snapshot of a new store. A sample's id is its position."""
        with tempfile.TemporaryDirectory() as folder:
            policy, records = Path(folder, "policy.json"), Path(folder, "records.jsonl")
            policy.write_text(json.dumps(self.policy))
            records.write_text("".join(json.dumps({**s.record, "id": str(i)}) + "\n" for i, s in enumerate(samples)))

            def run(*arguments: str | Path) -> bytes:
                store: list[str | Path] = ["--data", Path(folder, "store"), "--policy", policy, "--threads", "1"]
                done = subprocess.run([self.binary, *store, *arguments], capture_output=True)
                if done.returncode:
                    raise SystemExit(f"dedupd {arguments[0]} exited with {done.returncode}: {done.stderr.decode()}")
                return done.stdout

            run("ingest", records, "--profile", profile)
            run("snapshot", "freeze", "all")
            rows = {row["id"]: row for row in map(json.loads, run("snapshot", "members", "all").splitlines())}
        return [rows[str(i)] for i in range(len(samples))]


def pairs(labels: Iterable[Hashable]) -> int:
    return sum(size * (size - 1) // 2 for size in Counter(labels).values())


def share(part: float, whole: float) -> float:
    return part / whole if whole else float("nan")


@dataclass
class Score:
    documents: int
    true_pairs: int
    joined_pairs: int
    right_pairs: int
    redundant: int  # What a perfect run drops: all but one of each group.
    kinds: Counter[str] = field(default_factory=Counter)
    dropped: Counter[str] = field(default_factory=Counter)
    wrongly_dropped: Counter[str] = field(default_factory=Counter)

    HEADER = "documents  pair P  pair R  pair F1  drops  wrong  drop P  drop R"

    @classmethod
    def of(cls, samples: list[Sample], rows: list[Json]) -> "Score":
        groups = [sample.group for sample in samples]
        clusters = [row["duplicateClusterId"] or row["id"] for row in rows]
        both = pairs(zip(groups, clusters, strict=True))
        score = cls(len(samples), pairs(groups), pairs(clusters), both, len(groups) - len(set(groups)))
        for sample, row in zip(samples, rows, strict=True):
            score.kinds[sample.kind] += 1
            if row["state"] == "duplicate":
                score.dropped[sample.kind] += 1
                score.wrongly_dropped[sample.kind] += groups[int(row["duplicateOf"])] != sample.group
        return score

    @property
    def drops(self) -> int:
        return self.dropped.total()

    @property
    def right_drops(self) -> int:
        return self.drops - self.wrongly_dropped.total()

    @property
    def f1(self) -> float:
        return share(2 * self.right_pairs, self.true_pairs + self.joined_pairs)

    def __str__(self) -> str:
        return (
            f"{self.documents:9}  {share(self.right_pairs, self.joined_pairs):6.3f}"
            f"  {share(self.right_pairs, self.true_pairs):6.3f}  {self.f1:7.3f}"
            f"  {self.drops:5}  {self.drops - self.right_drops:5}"
            f"  {share(self.right_drops, self.drops):6.3f}  {share(self.right_drops, self.redundant):6.3f}"
        )
