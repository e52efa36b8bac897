"""What the daemon answers, under Python's names. schema/openapi.json describes each field."""

from typing import Any, ClassVar, Literal, NoReturn

from msgspec import Struct, field

Split = Literal["train", "validation", "test"]
PermitKind = Literal["train", "checkpoint", "promote"]


class Answer(Struct, rename="camel", gc=False):
    """Fields that a later daemon adds are passed over. Answers form no cycles, so the collector need not track them."""


class Match(Answer):
    """Only an admin gets those of a hidden set, so a contaminated record may have none."""

    eval: str
    version: int
    kind: Literal["exact", "near", "overlap", "fragment", "cluster", "lineage"]
    member: str | None = None
    score: float | None = None
    span: list[int] | None = None
    via: str | None = None


class Outcome(Answer):
    def __bool__(self) -> NoReturn:
        # Otherwise `if client.check(text):` would pass everything.
        raise TypeError("a verdict is neither true nor false; use .clean or .contamination")


class Verdict(Outcome):
    id: str
    key: str
    # None only when the check failed.
    duplicate: Literal["none", "exact", "near", "unchanged", "empty"] | None
    duplicate_of: str | None
    duplicate_of_key: str | None
    # For an unchanged record, what `duplicate` was when it was stored.
    was: Literal["none", "exact", "near", "empty"] | None
    # For a record that is no duplicate, the closest document that it must share a split with.
    related_to: str | None
    related_to_key: str | None
    relation: Literal["url", "prompt", "similar", "conflict"] | None
    jaccard: float | None
    contamination: Literal["clean", "contaminated", "unknown"]
    # Why contamination is unknown.
    reason: str | None
    matches: tuple[Match, ...]
    fence: int
    policy: str

    @property
    def clean(self) -> bool:
        """False for `unknown` too. It says nothing about duplicates."""
        return self.contamination == "clean"


class Rejected(Outcome):
    """Stands in the place of a record that could not be read, and was neither checked nor stored."""

    # Its place in the input, from 1.
    row: int
    reason: str
    contamination: ClassVar[Literal["unknown"]] = "unknown"
    clean: ClassVar[Literal[False]] = False


class Status(Answer):
    documents: int
    clusters: int
    fence: int
    policy: str
    evals: list[str]
    active_snapshot: str | None = None
    active_snapshot_stale: str | None = None
    scan: dict[str, Any] | None = None
    writes_stopped: str | None = None


class Snapshot(Answer):
    name: str
    state: Literal["BUILDING", "READY", "BLOCKED"]
    series: str
    created_at: str
    benchmark_fence: int
    kept: int
    active: bool
    # Why it can no longer be used.
    stale: str | None = None


class Member(Answer):
    id: str
    key: str
    source: str
    state: Literal["kept", "duplicate", "quarantined", "withheld"]
    duplicate_cluster_id: str
    duplicate_cluster_size: int
    repeats: int
    split: Split | None = None
    duplicate_of: str | None = None
    duplicate_of_key: str | None = None
    reason: str | None = None
    deleted: bool = False
    # The other candidates with this id.
    others: list["Member"] = field(default_factory=list)


class Permit(Answer):
    permit: str
    run: str
    kind: PermitKind
    snapshot: str
    fence: int


class Model(Answer):
    name: str
    permit: str | None
    parents: list[str]
    snapshots: list[str]
    frozen_evals: list[str]
    unknown_evals: list[str]
    # Matches in its snapshots that an admin ruled false, each with its document and reason.
    dismissals: list[dict[str, Any]]
