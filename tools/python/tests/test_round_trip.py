"""What goes into `dedupd run` comes out the same, as read by `datasets`, pyarrow and DuckDB."""

import datetime as dt
import json
import math
import os
import subprocess
import uuid
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import datasets
import duckdb
import pyarrow as pa
import pyarrow.dataset
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from harness import page

PNG = b"\x89PNG\r\n\x1a\n\xff\x00"
Run = Callable[..., str]


@pytest.fixture
def run(binary: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Run:
    """Exports its inputs to `out`, all as train, and returns what the command said on standard error."""
    monkeypatch.chdir(tmp_path)

    def run(*words: str) -> str:
        done = subprocess.run(
            [binary, "run", *words, "--out", "out", "--split", "1/0/0"], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stderr

    return run


def exported() -> pa.Table:
    return pq.read_table("out/data/train-00000-of-00001.parquet").sort_by("id")


def loaded() -> datasets.Dataset:
    return datasets.load_dataset("out", split="train", cache_dir="cache").sort("id")


def write_lines(name: str, records: list[dict[str, Any]]) -> None:
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))


def every_type() -> pa.Table:
    moment = dt.datetime(2024, 3, 25, 13, 30, 0, 123456)
    image = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
    columns = {
        "small": ([-128, 127], pa.int8()),
        "huge": ([0, 2**64 - 1], pa.uint64()),
        "half": ([0.5, -2.0], pa.float16()),
        "single": ([0.1, math.inf], pa.float32()),
        "double": ([0.12345678901234568, -math.inf], pa.float64()),
        "bytes": ([PNG, b"89504e"], pa.binary()),
        "more_bytes": ([PNG, b""], pa.large_binary()),
        "digest": ([b"abcd", b"\xff\0\0\0"], pa.binary(4)),
        "uuid": ([uuid.UUID(int=7).bytes, uuid.UUID(int=2**127).bytes], pa.uuid()),
        "price": ([Decimal("0.10"), Decimal("-12345678901234567890.12")], pa.decimal128(24, 2)),
        "wide": ([Decimal(10**50), Decimal(1)], pa.decimal256(60, 3)),
        "day": ([dt.date(1, 1, 1), dt.date(9999, 12, 31)], pa.date32()),
        "day64": ([dt.date(1960, 1, 1), dt.date(2024, 2, 29)], pa.date64()),
        "naive": ([moment, dt.datetime(1600, 1, 1)], pa.timestamp("us")),
        "zoned": ([1_700_000_000_123_456_789, -1], pa.timestamp("ns", "Asia/Kolkata")),
        "far": ([2**60, -(2**60)], pa.timestamp("ms")),
        "clock": ([moment.time(), dt.time(0)], pa.time64("us")),
        "span": ([dt.timedelta(days=3), dt.timedelta(seconds=-1)], pa.duration("ms")),
        "kind": (["b", "a"], pa.dictionary(pa.int8(), pa.string())),
        "long_text": (["007", "2024-03-01"], pa.large_string()),
        "images": ([[{"bytes": PNG, "path": None}, None], []], pa.list_(image)),
        "visits": ([[moment], [None]], pa.large_list(pa.timestamp("us", "Europe/Paris"))),
        "by_name": ([[("a", PNG)], []], pa.map_(pa.string(), pa.binary())),
        "by_number": ([[(3, "a"), (5, None)], []], pa.map_(pa.int32(), pa.string())),
        "json": (['{"a":[1,"é",{"b":null}]}', '"007"'], pa.json_()),
        "nothing": ([None, None], pa.null()),
    }
    arrays = {name: pa.array([*values, None], kind) for name, (values, kind) in columns.items()}
    # pyarrow cannot read a null in a list of fixed size.
    arrays["vector"] = pa.array([[1.5, 2.5]] * 3, pa.list_(pa.float32(), 2))
    return pa.table({"id": ["a", "b", "c"], "text": [page(1), page(2), page(3)], **arrays})


def assert_same(found: pa.Table, expected: pa.Table) -> None:
    assert found.column_names == expected.column_names
    for name in expected.column_names:
        ours, theirs = found[name], expected[name]
        assert ours.type == theirs.type, name
        if pa.types.is_dictionary(ours.type):
            ours, theirs = ours.cast(ours.type.value_type), theirs.cast(ours.type.value_type)
        assert ours.equals(theirs), name


@pytest.mark.parametrize("layout", ["parquet", "feather", "stream"])
def test_pyarrow_gets_every_type_back(run: Run, layout: str) -> None:
    table = every_type()
    pq.write_table(table, "parquet", write_page_checksum=True)
    pyarrow.feather.write_feather(table, "feather", compression="lz4", chunksize=2)
    with pa.ipc.new_stream("stream", table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as stream:
        stream.write_table(table)
    assert run(layout, "--format", "parquet") == ""
    assert_same(exported(), pq.read_table("parquet"))


def test_duckdb_gets_its_types_back(run: Run) -> None:
    sql = duckdb.connect(config={"autoinstall_known_extensions": False}).sql
    values = """
        gen_random_uuid() AS u, 12.345::DECIMAL(9, 3) AS d, '\\xFF\\x00'::BLOB AS b, 'nan'::DOUBLE AS n,
        'infinity'::TIMESTAMP AS t, '-infinity'::DATE AS day, '2024-03-01 10:00:00+02'::TIMESTAMPTZ AS tz,
        '13:30:00.5'::TIME AS clock, '{"a":1}'::JSON AS j, {'k': [gen_random_uuid()]} AS s, MAP {1: 'a'} AS m"""
    lost = "INTERVAL '14 months 2 days 3 seconds' AS i, {'a': 'hello'}::VARIANT AS v"
    sql(f"COPY (SELECT 'a' AS id, '{page(1)}' AS text, {values}, {lost}) TO 'in.parquet'")
    run("in.parquet", "--format", "parquet")
    before, after = (f"SELECT * EXCLUDE (i, v) FROM '{name}'" for name in ("in.parquet", "out/data/*.parquet"))
    assert sql(after).types == sql(before).types
    assert sql(f"{before} EXCEPT {after}").fetchall() == []
    assert sql("SELECT i, v FROM 'out/data/*.parquet'").fetchall() == [
        ({"months": 14, "days": 2, "milliseconds": 3000}, '{"a":"hello"}')
    ]


@pytest.mark.parametrize("saved", ["in.parquet", "folder"])
def test_datasets_gets_its_features_back(run: Run, saved: str) -> None:
    features = {
        "id": datasets.Value("string"),
        "text": datasets.Value("string"),
        "label": datasets.ClassLabel(names=["no", "yes"]),
        "tags": datasets.List(datasets.ClassLabel(names=["O", "B"])),
        "image": datasets.Image(decode=False),
        "grid": datasets.Array2D((1, 2), "float32"),
        "tools": datasets.List(datasets.Json()),
    }
    row = {"tags": [1], "image": {"bytes": PNG, "path": None}, "grid": [[1, 2]]}
    rows = [{"id": str(n), "text": page(n), "label": n, **row, "tools": [{"n": n}, ["é"]]} for n in range(2)]
    before = datasets.Dataset.from_list(rows, datasets.Features(features))
    before.to_parquet("in.parquet")
    datasets.DatasetDict(train=before).save_to_disk("folder")
    run(saved, "--format", "parquet")
    assert loaded().features == before.features
    assert list(loaded()) == list(before)


def test_files_that_disagree_get_types_that_hold_both(run: Run) -> None:
    def table(id: str, **columns: pa.Array) -> pa.Table:
        return pa.table({"id": [id], "text": [page(ord(id))], **columns})

    pq.write_table(table("a", n=pa.array([1], pa.int8()), b=pa.array([PNG]), t=pa.array([dt.date.min])), "a.parquet")
    pq.write_table(table("b", n=pa.array([70_000], pa.int32())), "b.parquet")
    write_lines("c.jsonl", [{"id": "c", "text": page(3), "n": 0.5, "t": "soon"}])
    assert "disagree on the types of `t`" in run("a.parquet", "b.parquet", "c.jsonl", "--format", "parquet")
    assert exported().select(["n", "b", "t"]).to_pydict() == {
        "n": [1, 70_000, 0.5],
        "b": [PNG, None, None],
        "t": ["0001-01-01", None, "soon"],
    }


def test_columns_in_folder_names_come_out_as_columns(run: Run) -> None:
    table = pa.table({"id": ["a", "b"], "text": [page(1), page(2)], "year": [2023, 2024], "site": ["a/b c", None]})
    pyarrow.dataset.write_dataset(
        table, "in", format="parquet", partitioning=["year", "site"], partitioning_flavor="hive"
    )
    run("in", "--format", "parquet")
    assert_same(exported(), table)


def test_datasets_does_not_load_an_earlier_export_from_its_cache(run: Run) -> None:
    for number in range(2):
        write_lines("in.jsonl", [{"id": "a", "text": page(number)}])
        assert run("in.jsonl") == ""
        assert loaded()["text"] == [page(number)]
        os.rename("out", f"earlier-{number}")


def test_json_lines_that_would_load_changed_name_the_format_that_does_not(run: Run) -> None:
    shared = {"score": 0.12345678901234568, "seen": "2024-03-01"}
    rows = [{"id": str(n), "text": page(n), **shared, "label": label} for n, label in enumerate(["007", 7, [1]])]
    write_lines("in.jsonl", rows)
    said = run("in.jsonl")
    card = Path("out/README.md").read_text()
    assert all(words in said and words in card for words in ("`label`", "`seen`", "--format parquet"))
    assert "pip install datasets zstandard" in card
    os.rename("out", "lines")
    assert run("in.jsonl", "--format", "parquet") == ""
    assert list(loaded()) == rows


def test_a_record_with_thousands_of_fields_stops_no_export(run: Run) -> None:
    wide = {f"k{n}": n for n in range(2500)}
    write_lines("in.jsonl", [{"id": "a", **wide, "text": page(1), "n": 1}, {"id": "b", "text": page(2), "n": 2}])
    assert "`otherFields`" in run("in.jsonl", "--format", "parquet")
    assert list(loaded()) == [
        {"id": "a", "text": page(1), "n": 1, "otherFields": wide},
        {"id": "b", "text": page(2), "n": 2, "otherFields": None},
    ]
