"""What the daemon answers, under Python's names. schema/openapi.json describes each field."""

from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, ClassVar, Literal, NoReturn, TypeVar

T = TypeVar("T")

Split = Literal["train", "validation", "test"]
PermitKind = Literal["train", "checkpoint", "promote"]


@dataclass(slots=True)
class Match:
    """For a hidden set, only an admin is told the member, score and span."""

    eval: str
    version: int
    kind: Literal["exact", "near", "overlap", "fragment", "cluster", "lineage"]
    member: str | None = None
    score: float | None = None
    span: list[int] | None = None
    via: str | None = None


class Outcome:
    __slots__ = ()

    def __bool__(self) -> NoReturn:
        # Otherwise `if client.check(text):` would pass everything.
        raise TypeError("a verdict is neither true nor false; use .clean or .contamination")


@dataclass(slots=True)
class Verdict(Outcome):
    id: str
    key: str
    # None only when the check failed.
    duplicate: Literal["none", "exact", "near", "unchanged", "empty"] | None
    duplicate_of: str | None
    duplicate_of_key: str | None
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


@dataclass(slots=True)
class Rejected(Outcome):
    """Stands in the place of a record that could not be read, and was neither checked nor stored."""

    # Its place in the input, from 1.
    row: int
    reason: str
    contamination: ClassVar[Literal["unknown"]] = "unknown"
    clean: ClassVar[Literal[False]] = False


@dataclass(slots=True)
class Status:
    documents: int
    clusters: int
    fence: int
    policy: str
    evals: list[str]
    active_snapshot: str | None = None
    active_snapshot_stale: str | None = None
    scan: dict[str, Any] | None = None
    writes_stopped: str | None = None


@dataclass(slots=True)
class Snapshot:
    name: str
    state: Literal["BUILDING", "READY", "BLOCKED"]
    series: str
    created_at: str
    benchmark_fence: int
    kept: int
    active: bool
    # Why it can no longer be used.
    stale: str | None = None


@dataclass(slots=True)
class Member:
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


@dataclass(slots=True)
class Permit:
    permit: str
    run: str
    kind: PermitKind
    snapshot: str
    fence: int


@dataclass(slots=True)
class Model:
    name: str
    permit: str
    parents: list[str]
    snapshots: list[str]
    frozen_evals: list[str]
    unknown_evals: list[str]


def camel(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(map(str.title, others))


@cache
def names(kind: Any) -> dict[str, str]:
    return {camel(each.name): each.name for each in fields(kind)}


def build(kind: type[T], json: dict[str, Any]) -> T:
    """Passes over the fields that a later daemon adds."""
    known = names(kind)  # type: ignore[arg-type]
    return kind(**{known[name]: value for name, value in json.items() if name in known})


def verdict(json: dict[str, Any]) -> Verdict:
    """Spelled out, since it runs once a record."""
    return Verdict(
        json["id"],
        json["key"],
        json["duplicate"],
        json["duplicateOf"],
        json["duplicateOfKey"],
        json["jaccard"],
        json["contamination"],
        json["reason"],
        tuple(build(Match, match) for match in json["matches"]) if json["matches"] else (),
        json["fence"],
        json["policy"],
    )
