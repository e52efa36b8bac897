"""The daemon's routes as methods."""

from collections.abc import Generator, Iterable
from typing import Any, Self, Unpack

import orjson
from msgspec import convert

from dedupd import batches, settings
from dedupd.errors import NotFound, Refused
from dedupd.frames import Lines
from dedupd.options import FreezeOptions, RecordOptions, spell
from dedupd.records import Record, encode, rows
from dedupd.results import Member, Model, Permit, PermitKind, Rejected, Snapshot, Split, Status, Verdict
from dedupd.settings import StrPath
from dedupd.transport import Transport, target

Outcomes = Generator[Verdict | Rejected, None, None]


class Client:
    """Talks to a daemon. Threads may share it, and it may be pickled or inherited through a fork.

    `url`, `token`, `data` and `config` are the CLI's flags, with the same variables, file and defaults behind them.
    A busy or absent daemon is tried for `retry_for` seconds, and a silent one is given `timeout`.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        data: StrPath | None = None,
        config: StrPath | None = None,
        retry_for: float = 30,
        timeout: float | None = 300,
    ) -> None:
        self._transport = Transport(settings.find(url, token, data, config), timeout, retry_for)

    def __repr__(self) -> str:
        return f"<dedupd.Client of {self._transport.address}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Drops the idle connections. A later call opens another."""
        self._transport.close()

    def status(self) -> Status:
        return convert(self._get("status"), Status)

    def check(self, record: Record, **options: Unpack[RecordOptions]) -> Verdict:
        """Says what ingesting the record would, and changes nothing. A rejected record raises Refused."""
        return self._one(route("check", options), record)

    def ingest(self, record: Record, **options: Unpack[RecordOptions]) -> Verdict:
        """Returns once the record is on disk. A rejected record raises Refused."""
        return self._one(route("documents", options), record)

    def check_many(self, records: Iterable[Record], **options: Unpack[RecordOptions]) -> list[Verdict | Rejected]:
        """An answer for each record, in order. Each is compared with the store, and not with the others."""
        return batches.batched(self._transport, route("check", options), Lines(rows(records)))

    def ingest_many(self, records: Iterable[Record], **options: Unpack[RecordOptions]) -> list[Verdict | Rejected]:
        """An answer for each record, in order. One that was stored just before a restart may be `unchanged`."""
        return batches.batched(self._transport, route("documents", options), Lines(rows(records)))

    def check_stream(self, records: Iterable[Record], **options: Unpack[RecordOptions]) -> Outcomes:
        """`check_many` for a slow or endless input, which another thread reads a bounded way ahead."""
        return batches.streamed(self._transport, route("check", options), Lines(rows(records)))

    def ingest_stream(self, records: Iterable[Record], **options: Unpack[RecordOptions]) -> Outcomes:
        """`ingest_many` for a slow or endless input. Nothing is sent unless the verdicts are read."""
        return batches.streamed(self._transport, route("documents", options), Lines(rows(records)))

    def snapshots(self) -> list[Snapshot]:
        return [convert(each, Snapshot) for each in self._get("snapshots")]

    def manifest(self, snapshot: str) -> dict[str, Any]:
        return dict(self._get("snapshots", snapshot))

    def freeze(self, snapshot: str, **options: Unpack[FreezeOptions]) -> dict[str, Any]:
        """Returns the manifest, whose `state` is READY, or BLOCKED with `reasons`."""
        body = orjson.dumps(spell(options, FreezeOptions))
        return dict(self._transport.call("POST", target("snapshots", snapshot), body, repeatable=False, slow=True))

    def activate(self, snapshot: str) -> None:
        self._post(target("snapshots", snapshot, "activate"))

    def recertify(self, snapshot: str) -> dict[str, Any]:
        """Brings a snapshot up to the fence and returns its manifest, or raises Denied."""
        return dict(self._transport.call("POST", target("snapshots", snapshot, "recertify"), slow=True))

    def rollback(self) -> str:
        """Returns the snapshot that is now active."""
        return str(self._transport.call("POST", target("rollback"), repeatable=False)["activeSnapshot"])

    def member(self, snapshot: str, id: str) -> Member | None:
        """The fate of the document with this id or key, or None if it was no candidate."""
        try:
            answer = self._get("snapshots", snapshot, "members", id)
        except NotFound:
            # A misspelt snapshot must raise, and not seem to lack every document.
            self.manifest(snapshot)
            return None
        return convert(answer, Member)

    def members(self, snapshot: str) -> Generator[Member, None, None]:
        return (convert(each, Member) for each in self._transport.listing(target("snapshots", snapshot, "members")))

    def records(self, snapshot: str, split: Split = "train") -> Generator[dict[str, Any], None, None]:
        """A split's records, as an export has them. It raises if the snapshot is stale, or becomes so."""
        return self._transport.listing(target("snapshots", snapshot, "records", query={"split": split}))

    def request_permit(self, run: str, kind: PermitKind = "train") -> Permit:
        # A retry can leave a second permit behind, which nobody holds.
        return convert(self._post(target("permits"), run=run, kind=kind), Permit)

    def check_permit(self, permit: Permit | str) -> Permit:
        """Raises Denied unless it still holds."""
        return convert(self._post(target("permits", name_of(permit), "check")), Permit)

    def add_model(self, name: str, permit: Permit | str, parents: Iterable[str] = ()) -> Model:
        parents = [parents] if isinstance(parents, str) else list(parents)
        return convert(self._post(target("models"), name=name, permit=name_of(permit), parents=parents), Model)

    def model(self, name: str) -> Model:
        return convert(self._get("models", name), Model)

    def _get(self, *segments: str) -> Any:
        return self._transport.call("GET", target(*segments))

    def _post(self, target: str, **body: object) -> Any:
        return self._transport.call("POST", target, orjson.dumps(body))

    def _one(self, target: str, record: Record) -> Verdict:
        try:
            line = encode(record)[:-1]
        except ValueError as cause:
            raise Refused(f"the record was rejected: {cause}", 400) from cause
        return convert(self._transport.call("POST", target, line), Verdict)


def route(name: str, options: RecordOptions) -> str:
    return target(name, query=spell(options, RecordOptions))


def name_of(permit: Permit | str) -> str:
    return permit if isinstance(permit, str) else permit.permit
