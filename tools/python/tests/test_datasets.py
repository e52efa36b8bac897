import datetime

import dedupd
import pytest
from datasets import Dataset, DatasetDict, Image, load_from_disk
from dedupd.datasets import decontaminate
from harness import QUESTION, leak, page


@pytest.fixture
def rows(tmp_path):
    """On disk, where datasets keeps its cache. Rows 3 and 5 are contaminated."""
    columns = {
        "n": range(8),
        "text": [leak(at) if at == 3 else page(at) for at in range(8)],
        "note": [QUESTION if at == 5 else None for at in range(8)],
        "timestamp": [datetime.datetime(2024, 3, 25)] * 8,
    }
    Dataset.from_dict(columns).save_to_disk(tmp_path / "rows")
    return load_from_disk(tmp_path / "rows")


CLEAN = [0, 1, 2, 4, 6, 7]


def numbers(dataset):
    return [row["n"] for row in dataset.with_format(None)]


@pytest.mark.parametrize("num_proc", [None, 2])
def test_no_cache_outlives_the_fence(daemon, client, rows, num_proc):
    def prepared():
        kept = decontaminate(rows, client, num_proc=num_proc, batch_size=3)
        return kept.map(lambda row: {"length": len(row["text"])})

    first = prepared()
    assert numbers(first) == CLEAN
    assert prepared().cache_files == first.cache_files != []
    daemon.protect("later", page(1))
    assert numbers(prepared()) == [0, 2, 4, 6, 7]
    assert client.status().documents == 0


def test_a_set_that_is_added_meanwhile_reaches_the_first_rows(daemon, client, rows, monkeypatch):
    def check_then_protect(records):
        outcomes = daemon.client().check_many(records)
        daemon.protect("later", page(0))
        return outcomes

    monkeypatch.setattr(client, "check_many", check_then_protect)
    assert numbers(decontaminate(rows, client, batch_size=4)) == CLEAN[1:]


def test_every_kind_of_dataset(client, rows):
    splits = decontaminate(DatasetDict(train=rows, test=rows.select([3]), empty=rows.select([])), client)
    assert {name: numbers(split) for name, split in splits.items()} == {"train": CLEAN, "test": [], "empty": []}
    shuffled = rows.shuffle(seed=1)
    assert numbers(decontaminate(shuffled, client)) == [n for n in shuffled["n"] if n in CLEAN]
    formatted = decontaminate(rows.with_format("numpy", columns=["n"]), client)
    assert formatted[:]["n"].tolist() == CLEAN
    for format in (None, "numpy", "arrow", "pandas"):
        assert numbers(decontaminate(rows.to_iterable_dataset().with_format(format), client, batch_size=3)) == CLEAN


def test_columns_and_options(client, rows):
    assert numbers(decontaminate(rows, client, columns=["text"])) == [0, 1, 2, 4, 5, 6, 7]
    assert numbers(decontaminate(rows.rename_column("text", "page"), client, text_field="page")) == CLEAN
    pictures = rows.add_column("image", [{"bytes": b"\x89PNG", "path": None}] * 8).cast_column("image", Image())
    assert len(decontaminate(pictures, client)) == len(CLEAN)


def test_what_cannot_be_checked_is_never_passed_as_clean(bare, rows):
    with pytest.raises(dedupd.Unchecked, match="no evaluation set"):
        decontaminate(rows, bare.client(), num_proc=2)
    assert len(decontaminate(rows, bare.client(), unknown="drop")) == 0
    assert len(decontaminate(rows, bare.client(), unknown="keep")) == 8
    bare.kill()
    with pytest.raises(dedupd.Unreachable):
        decontaminate(rows, bare.client(retry_for=0), unknown="keep")
