"""Which records a pipeline passes on, given the daemon's verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

from dedupd.client import Client
from dedupd.errors import Unchecked
from dedupd.options import RecordOptions, spell
from dedupd.records import Record
from dedupd.results import Rejected, Verdict

OnUnknown = Literal["raise", "drop", "keep"]


def require_choice(unknown: OnUnknown) -> OnUnknown:
    if unknown not in get_args(OnUnknown):
        raise ValueError(f"unknown must be one of {', '.join(get_args(OnUnknown))}, not {unknown!r}")
    return unknown


def objection(outcome: Verdict | Rejected, unknown: OnUnknown) -> str | None:
    """Why contamination keeps a record out, if it does."""
    if outcome.contamination != "unknown":
        return None if outcome.clean else "contaminated"
    is_rejected = isinstance(outcome, Rejected)
    if unknown == "raise":
        what = f"{outcome.id!r} cannot be called clean" if isinstance(outcome, Verdict) else "a record was rejected"
        raise Unchecked(f"{what}: {outcome.reason}. To go on past such records, set unknown to 'drop' or 'keep'")
    return None if unknown == "keep" else "rejected" if is_rejected else "unknown"


@dataclass
class Sieve:
    """Judges the records of one task or crawl, and remembers a key for each.

    The store outlives a run, and cannot know whether an earlier run's output did. So a record is never dropped for
    being a copy of itself, unless this very run has met it before.
    """

    client: Client
    ingest: bool
    drop_near: bool
    unknown: OnUnknown
    options: RecordOptions
    # The keys that need not be passed on again, and those that were kept out for contamination.
    settled: set[str] = field(default_factory=set, init=False, repr=False)
    tainted: set[str] = field(default_factory=set, init=False, repr=False)

    def __post_init__(self) -> None:
        require_choice(self.unknown)
        spell(self.options, RecordOptions)
        if self.drop_near and not self.ingest:
            raise ValueError("only ingested records are compared with each other, so near duplicates need ingest")

    def ask(self, records: Sequence[Record]) -> list[Verdict | Rejected]:
        """Any thread may call this."""
        send = self.client.ingest_many if self.ingest else self.client.check_many
        return send(records, **self.options)

    def objection(self, outcome: Verdict | Rejected) -> str | None:
        """Why the record is dropped, if it is."""
        reason = objection(outcome, self.unknown)
        if isinstance(outcome, Rejected) or not self.ingest:
            return reason
        if reason:
            self.tainted.add(outcome.key)
            return reason
        reason = self.repetition(outcome)
        self.settled.add(outcome.key)
        return reason

    def repetition(self, verdict: Verdict) -> str | None:
        if verdict.key in self.settled:
            return "exact"
        original = verdict.duplicate_of_key
        kind = verdict.was or verdict.duplicate
        if not original or not (kind == "exact" or kind == "near" and self.drop_near):
            return None
        # The same id with other bytes is the record again, with a new path or crawl time in it. And a clean copy
        # stands in for an original that was kept out.
        if original not in self.settled and (verdict.duplicate_of == verdict.id or original in self.tainted):
            self.settled.add(original)
            return None
        return kind
