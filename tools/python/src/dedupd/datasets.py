"""A filter for Hugging Face datasets."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, Unpack

import numpy as np
import pyarrow as pa
from datasets import Dataset, DatasetDict, IterableDataset, IterableDatasetDict

from dedupd.client import Client
from dedupd.options import RecordOptions, spell
from dedupd.sieve import OnUnknown, objection, require_choice

Data = TypeVar("Data", Dataset, DatasetDict, IterableDataset, IterableDatasetDict)


def decontaminate(
    dataset: Data,
    client: Client | None = None,
    *,
    columns: Sequence[str] | None = None,
    unknown: OnUnknown = "raise",
    num_proc: int | None = None,
    batch_size: int = 1000,
    **options: Unpack[RecordOptions],
) -> Data:
    """The rows that are clean. It stores nothing, and never takes a verdict from the cache.

    Every column is scanned unless `columns` names some. `unknown` says what becomes of a row that cannot be checked.
    """
    spell(options, RecordOptions)
    columns = [columns] if isinstance(columns, str) else columns
    judge = Judge(client or Client(), columns, require_choice(unknown), options)
    while True:
        fence = judge.client.status().fence
        if isinstance(dataset, DatasetDict | IterableDatasetDict):
            kept = type(dataset)({name: keep(split, judge, num_proc, batch_size) for name, split in dataset.items()})
        else:
            kept = keep(dataset, judge, num_proc, batch_size)
        # A set that was added meanwhile has not been looked for in the first rows.
        if judge.client.status().fence == fence:
            return kept


@dataclass
class Judge:
    client: Client
    columns: Sequence[str] | None
    unknown: OnUnknown
    options: RecordOptions

    def __call__(self, batch: Any) -> list[bool]:
        if isinstance(batch, Mapping):
            names = self.columns or list(batch)
            rows = [dict(zip(names, row, strict=True)) for row in zip(*(batch[name] for name in names), strict=True)]
        else:
            table = pa.table(batch)
            rows = (table.select(self.columns) if self.columns else table).to_pylist()
        return [objection(outcome, self.unknown) is None for outcome in self.client.check_many(rows, **self.options)]


def keep(split: Any, judge: Judge, num_proc: int | None, batch_size: int) -> Any:
    if isinstance(split, IterableDataset):
        return split.filter(judge, batched=True, batch_size=batch_size)
    if len(split) == 0:
        return split
    # Dataset.filter names its result after the function, so a later step's cache would outlive a new verdict.
    # Dataset.select names it after the rows that are kept, so that cache lasts exactly as long as it is right.
    marks = split.with_format("arrow").map(
        lambda batch: pa.table({"keep": judge(batch)}),
        batched=True,
        batch_size=batch_size,
        num_proc=num_proc,
        remove_columns=split.column_names,
        keep_in_memory=True,
        new_fingerprint=uuid.uuid4().hex,
        desc="dedupd",
    )
    return split.select(np.flatnonzero(marks.data["keep"].to_numpy()))
