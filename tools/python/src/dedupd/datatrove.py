"""A datatrove pipeline step."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any, Unpack

from datatrove.data import Document
from datatrove.pipeline.filters.base_filter import BaseFilter
from datatrove.pipeline.writers.disk_base import DiskWriter

from dedupd.client import Client
from dedupd.options import RecordOptions
from dedupd.results import Verdict
from dedupd.sieve import OnUnknown, Sieve

LABEL = "dedupd"


class DedupdFilter(BaseFilter):  # type: ignore[misc]
    """Stores each document, and drops those that are contaminated or exact duplicates.

    `drop_near` drops near duplicates too. With `ingest=False` it stores nothing, and drops only for contamination.
    `unknown` says what becomes of a document that cannot be checked. Each verdict goes in `metadata["dedupd"]`.
    """

    name = "dedupd"

    def __init__(
        self,
        client: Client | None = None,
        *,
        ingest: bool = True,
        drop_near: bool = False,
        unknown: OnUnknown = "raise",
        exclusion_writer: DiskWriter | None = None,
        batch_size: int = 1000,
        **options: Unpack[RecordOptions],
    ) -> None:
        super().__init__(exclusion_writer, batch_size)
        self.sieve = Sieve(client or Client(), ingest, drop_near, unknown, options)

    def run(self, data: Iterable[Document], rank: int = 0, world_size: int = 1) -> Iterator[Document]:
        # What a failed attempt passed on may be lost, so a new one owes it nothing.
        self.sieve = dataclasses.replace(self.sieve)
        yield from super().run(data, rank, world_size)

    def filter(self, doc: Document) -> bool | tuple[bool, str]:
        return self.filter_batch([doc])[0]

    def filter_batch(self, batch: list[Document]) -> list[bool | tuple[bool, str]]:
        results: list[bool | tuple[bool, str]] = []
        for doc, outcome in zip(batch, self.sieve.ask([record_of(doc) for doc in batch]), strict=True):
            reason = self.sieve.objection(outcome)
            # Without nulls, so that a Parquet writer's first batch fixes the right types.
            label = {"contamination": outcome.contamination, "duplicate": "", "fence": -1}
            if isinstance(outcome, Verdict):
                label |= {"duplicate": outcome.duplicate or "", "fence": outcome.fence}
                if outcome.duplicate == "unchanged":
                    self.stat_update("unchanged")
            # Documents may share one dict.
            doc.metadata = {**doc.metadata, LABEL: label}
            results.append((False, reason) if reason else True)
        return results


def record_of(doc: Document) -> dict[str, Any]:
    # An earlier pass's label would make the same document a new one.
    metadata = {name: value for name, value in doc.metadata.items() if name != LABEL}
    return {"id": doc.id, "text": doc.text, "metadata": metadata}
