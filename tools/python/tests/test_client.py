import datetime
import itertools
import json
import multiprocessing
import pickle
import queue
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType

import dedupd
import msgspec
import numpy as np
import pyarrow as pa
import pytest
from dedupd import batches, frames, options, readahead
from harness import EXAMPLES, PACKAGE, QUESTION, leak, page

WAYS = ["check_many", "check_stream", "ingest_many", "ingest_stream"]


def test_verdicts_are_those_of_the_cli(daemon, client):
    pages = EXAMPLES / "pages.jsonl"
    client.ingest_many(pages.read_bytes().splitlines()[:2])
    ours, theirs = client.check_many(pages.read_bytes().splitlines()), daemon.cli("check", pages).splitlines()
    spelled = msgspec.json.decode(msgspec.json.encode(ours))
    assert json.loads(json.dumps(spelled)) == list(map(json.loads, theirs))
    assert {each.duplicate for each in ours} == {"unchanged", "none", "near", "exact"}


def test_one_record(client):
    assert client.ingest({"id": "first", "text": page(1)}).clean
    copy = client.check(page(1).upper())
    assert (copy.duplicate, copy.duplicate_of, copy.jaccard) == ("exact", "first", 1)
    leaked = client.check(leak(2))
    assert (leaked.contamination, leaked.clean, leaked.matches[0].member) == ("contaminated", False, "ferry")
    assert client.status().documents == 1
    with pytest.raises(TypeError, match="neither true nor false"):
        bool(leaked)
    for bad in ({}, {"text": object()}):
        with pytest.raises(dedupd.Refused, match="rejected"):
            client.check(bad)


def test_unknown_is_not_clean(bare):
    verdict = bare.client().check(page(1))
    assert (verdict.contamination, verdict.clean) == ("unknown", False)
    assert "no evaluation set" in verdict.reason


@pytest.mark.parametrize("way", WAYS)
def test_a_rejected_record_keeps_its_place(client, way):
    bad = [
        {},
        b"",
        b" \n",
        b"\xef\xbb\xbf",
        b"{broken",
        None,
        {"text": object()},
        b'{"a": "\xff"}',
    ]
    records = [each for at, record in enumerate(bad) for each in (record, {"id": at, "text": page(at)})]
    outcomes = list(getattr(client, way)([*records, b'{"id": "last",\n"text": "two lines"}\n']))
    assert [each.id for each in outcomes[1::2]] == [str(at) for at in range(len(bad))]
    assert [(type(each), each.row, each.clean) for each in outcomes[:-1:2]] == [
        (dedupd.Rejected, 2 * at + 1, False) for at in range(len(bad))
    ]
    assert outcomes[-1].id == "last"


def test_a_record_past_the_limit_is_rejected_alone(client):
    large, small = client.check_many(["x" * (64 << 20), leak(1)])
    assert "64 MiB" in large.reason and small.contamination == "contaminated"


@pytest.mark.parametrize("way", WAYS)
def test_order_and_ids_hold_across_requests(client, way, monkeypatch):
    monkeypatch.setattr(batches, "REQUEST_FRAMES", 2)
    texts = [QUESTION if at % 1000 == 999 else f"text {at}" for at in range(4500)]
    outcomes = list(getattr(client, way)(texts))
    assert [each.id for each in outcomes] == [f"python:{row}" for row in range(1, 4501)]
    assert [at for at, each in enumerate(outcomes) if not each.clean] == [999, 1999, 2999, 3999]
    assert list(getattr(client, way)([])) == []
    with pytest.raises(TypeError, match="in a list"):
        getattr(client, way)("one text")


def test_every_kind_of_value_is_scanned(client):
    hidden = [{QUESTION}, QUESTION.encode(), np.array([QUESTION]), MappingProxyType({1: QUESTION})]
    outcomes = client.check_many({"text": page(1), "note": note} for note in hidden)
    assert [each.contamination for each in outcomes] == ["contaminated"] * 4
    odd = {"text": leak(1), "large": 1 << 80, "timestamp": datetime.date(2024, 3, 25), "b": b"\xff"}
    assert client.check(odd).contamination == "contaminated"


def test_a_stream_answers_before_its_next_record(client):
    waiting = queue.Queue()
    stream = client.ingest_stream(iter(waiting.get, None))
    for at in range(3):
        waiting.put({"id": at, "text": page(at)})
        assert next(stream).id == str(at)
    waiting.put(None)
    assert list(stream) == []


def test_an_endless_stream_reads_a_bounded_way_ahead_and_stops(client, monkeypatch):
    monkeypatch.setattr(readahead, "MOST_BYTES", 1000)
    read = itertools.count()
    stream = client.check_stream(f"text {at}" for at in read)
    assert len(list(itertools.islice(stream, 1000))) == 1000
    [reader] = [thread for thread in threading.enumerate() if thread.name == "dedupd-input"]
    stream.close()
    reader.join()
    # One frame is being answered, and another waits.
    assert next(read) <= 1000 + 2 * frames.FRAME_RECORDS
    assert client.check(page(1)).clean


@pytest.mark.parametrize("failure", [BrokenPipeError, ValueError, SystemExit])
def test_a_failing_input_raises_after_the_verdicts_before_it(client, failure):
    def records():
        yield from (page(1), page(2))
        raise failure("the input's own")

    stream = client.ingest_stream(records())
    assert [next(stream).duplicate, next(stream).duplicate] == ["none", "none"]
    with pytest.raises(failure, match="the input's own"):
        next(stream)
    with pytest.raises(failure, match="the input's own"):
        client.check_many(records())
    assert client.status().documents == 2


def test_names_and_options_stay_text(client):
    ids = ["https://example.org/a/../b?c=d&e#f", "..", "100% a+b", "é/\r\nX: y", "%2F"]
    source = "a&profile=code #+%é"
    client.ingest_many(
        ({"k&y": id, "a b": page(id), "c": "more"} for id in ids),
        id_field="k&y",
        text_field=["a b", "c"],
        source=source,
    )
    client.freeze("a:b+c")
    assert [(each.id, each.source) for each in (client.member("a:b+c", id) for id in ids)] == [
        (id, source) for id in ids
    ]
    with pytest.raises(dedupd.Refused, match="cannot name a snapshot"):
        client.freeze("a:b+c/activate")
    with pytest.raises(TypeError, match="'text_feild' is no option"):
        client.check("text", text_feild="body")


def test_snapshots_and_membership(daemon, client):
    texts = [("kept", page(1)), ("kept", page(2)), ("copy", page(1)), ("leak", leak(3))]
    client.ingest_many({"id": id, "text": text, "quality": -at} for at, (id, text) in enumerate(texts))
    assert client.freeze("monday", split="100/0/0", scan_timeout=60, activate=True)["state"] == "READY"
    assert client.manifest("monday")["counts"]["kept"] == 2
    assert sorted(each.state for each in client.members("monday")) == ["duplicate", "kept", "kept", "quarantined"]
    assert sorted(each["text"] for each in client.records("monday")) == sorted([page(1), page(2)])
    assert client.member("monday", "copy").duplicate_of == "kept"
    assert [other.split for other in client.member("monday", "kept").others] == ["train"]
    assert client.member("monday", "absent") is None
    with pytest.raises(dedupd.NotFound, match="mnoday"):
        client.member("mnoday", "kept")

    client.freeze("tuesday")
    client.activate("tuesday")
    assert [(each.name, each.active) for each in client.snapshots()] == [("monday", False), ("tuesday", True)]
    assert client.rollback() == client.status().active_snapshot == "monday"
    daemon.protect("later", page(9))
    with pytest.raises(dedupd.Denied, match="stale"):
        list(client.records("monday"))
    assert client.recertify("monday")["benchmarkFence"] == 2


def test_types_follow_the_schema():
    api = json.loads((PACKAGE.parents[1] / "schema/openapi.json").read_text())
    schemas = api["components"]["schemas"]
    for kind in (dedupd.Verdict, dedupd.Match):
        assert set(kind.__struct_encode_fields__) == schemas[kind.__name__]["properties"].keys()
    for kind in (dedupd.Status, dedupd.Permit, dedupd.Model, dedupd.Member):
        assert set(kind.__struct_encode_fields__) - {"others"} <= schemas[kind.__name__]["properties"].keys()
    parameters = {each["name"] for each in api["paths"]["/v1/check"]["post"]["parameters"]}
    assert set(map(options.camel, options.RecordOptions.__annotations__)) <= parameters
    assert (
        set(map(options.camel, options.FreezeOptions.__annotations__)) <= schemas["FreezeOptions"]["properties"].keys()
    )


def own_answers(client, name):
    return all(client.check({"id": f"{name}-{at}", "text": "text"}).id == f"{name}-{at}" for at in range(100))


def test_threads_forks_and_copies_get_their_own_answers(client):
    client.status()
    fork = multiprocessing.get_context("fork")
    children = [
        fork.Process(target=lambda name=name: sys.exit(not own_answers(client, name)), daemon=True) for name in "ab"
    ]
    for child in children:
        child.start()
    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(own_answers, [client, client, pickle.loads(pickle.dumps(client))], "cde"))
    for child in children:
        child.join()
        assert child.exitcode == 0


def test_an_error_survives_pickling(client):
    with pytest.raises(dedupd.Denied) as caught:
        client.request_permit("run")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), copy.status, str(copy)) == (dedupd.Denied, 409, caught.value.detail)


@pytest.mark.parametrize("way", WAYS)
def test_a_table_is_checked_row_by_row(client: dedupd.Client, way: str) -> None:
    table = pa.table({"text": [page(1), leak(2), page(3)], "score": [0.5, None, 1.0]})
    frame = table.to_pandas()
    indexed = frame.set_index("text")
    for records in (frame, indexed, frame["text"], table, table.to_reader(), table.to_batches()[0]):
        assert [verdict.clean for verdict in getattr(client, way)(records)] == [True, False, True]
