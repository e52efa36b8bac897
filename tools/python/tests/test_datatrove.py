import json

import dedupd
import pytest
from datatrove.data import Document
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter
from dedupd.datatrove import DedupdFilter
from harness import leak, page

TEXTS = {"a": page(1), "b": page(2), "copy": page(1).upper(), "near": f"{page(2)} more", "leak": leak(3), "c": page(4)}


def documents(texts=TEXTS, **metadata):
    return [Document(text, id, metadata=metadata) for id, text in texts.items()]


def ids(step, docs):
    return [doc.id for doc in step(docs)]


def read(folder):
    return [json.loads(line) for path in folder.glob("*.jsonl") for line in path.read_text().splitlines()]


def test_workers_share_one_store(daemon, tmp_path):
    token = json.loads(daemon.cli("token", "create", "--role=ingest"))["token"]
    (tmp_path / "in").mkdir()
    for shard in range(2):
        texts = [page(at) for at in range(20 * shard, 20 * shard + 30)] + [leak(100 + shard)]
        (tmp_path / f"in/{shard}.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    removed = JsonlWriter(f"{tmp_path}/removed", compression=None)
    step = DedupdFilter(daemon.client(token=token), batch_size=7, exclusion_writer=removed)
    step.sieve.client.status()
    pipeline = [JsonlReader(f"{tmp_path}/in"), step, JsonlWriter(f"{tmp_path}/out", compression=None)]
    LocalPipelineExecutor(pipeline, tasks=2, workers=2, logging_dir=f"{tmp_path}/logs").run()

    assert sorted(doc["text"] for doc in read(tmp_path / "out")) == sorted(map(page, range(50)))
    reasons = sorted(doc["metadata"]["filter_reason"] for doc in read(tmp_path / "removed"))
    assert reasons == ["contaminated"] * 2 + ["exact"] * 10
    assert token not in (tmp_path / "logs/executor.json").read_text()


def test_near_duplicates_go_only_when_asked(client):
    kept = list(DedupdFilter(client)(documents()))
    assert [doc.id for doc in kept] == ["a", "b", "near", "c"]
    assert kept[2].metadata["dedupd"] == {"contamination": "clean", "duplicate": "near", "fence": 1}
    assert ids(DedupdFilter(client, drop_near=True), documents({"d": f"{page(4)} more", "e": page(5)})) == ["e"]


@pytest.mark.parametrize("stored", [3, 6])
def test_a_retried_task_passes_what_one_attempt_would(client, stored):
    step = DedupdFilter(client, batch_size=stored)
    crashed = step(documents())
    assert next(crashed).id == "a"
    crashed.close()
    assert client.status().documents == stored
    assert ids(step, documents()) == ["a", "b", "near", "c"]


def test_an_original_survives_its_retry_after_another_task_dropped_the_copy(client):
    first, second = documents({"a": page(1)}), documents({"copy": page(1)})
    for _ in range(2):
        assert (ids(DedupdFilter(client), first), ids(DedupdFilter(client), second)) == (["a"], [])


def test_a_rerun_from_another_path_loses_nothing(client):
    for path in ("here", "there", "there"):
        assert ids(DedupdFilter(client), documents(file_path=path)) == ["a", "b", "near", "c"]


def test_a_second_pass_stores_nothing_more(client):
    assert ids(DedupdFilter(client), DedupdFilter(client)(documents())) == ["a", "b", "near", "c"]
    assert client.status().documents == len(TEXTS)


def test_a_repeated_record_passes_once(client):
    assert ids(DedupdFilter(client), documents() + documents() + documents(pass_number=3)) == ["a", "b", "near", "c"]


def test_a_clean_copy_stands_in_for_a_contaminated_original(client):
    docs = documents({"leak": f"{page(1, 400)} {leak(2)}", "clean": f"{page(1, 400)} {page(2)}"})
    assert ids(DedupdFilter(client, drop_near=True), docs) == ["clean"]
    assert docs[1].metadata["dedupd"]["duplicate"] == "near"


def test_without_ingest_only_contamination_counts(client):
    client.ingest(page(1))
    assert ids(DedupdFilter(client, ingest=False), documents()) == ["a", "b", "copy", "near", "c"]
    assert client.status().documents == 1


def test_what_cannot_be_checked_is_never_passed_as_clean(daemon, client):
    def docs():
        return documents({"made": page(1)}, synthetic=True) + documents({"bad": page(2)}, timestamp="soon")

    for doc in docs():
        with pytest.raises(dedupd.Unchecked):
            ids(DedupdFilter(client), [doc])
    assert ids(DedupdFilter(client, unknown="drop"), docs()) == []
    kept = DedupdFilter(client, unknown="keep")(docs())
    assert [doc.metadata["dedupd"]["contamination"] for doc in kept] == ["unknown"] * 2
    with pytest.raises(ValueError, match="unknown must be"):
        DedupdFilter(client, unknown="skip")
    daemon.kill()
    with pytest.raises(dedupd.Unreachable):
        ids(DedupdFilter(daemon.client(retry_for=0), unknown="keep"), docs())
