"""Backfills on real Spark, with two executors in processes of their own."""

import json
import os
import random
import shlex
import subprocess
import sys
from collections import defaultdict

import pyspark
import pytest
from dedupd import Error
from dedupd.spark import Blocked, backfill
from dedupd.spark.components import components
from pyspark.sql import SparkSession

SETTINGS = {
    "spark.master": "local-cluster[2,1,1024]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.master.rest.enabled": "false",
    "spark.sql.shuffle.partitions": "2",
    "spark.locality.wait": "0",
    # Jobs this short are over before the optimising compiler could pay for itself.
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
}
OPTIONS = ["--split", "60/20/20", "--group-by", "site"]


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    # The workers keep their files in Spark's home, so they get one of their own.
    home, installed = tmp_path_factory.mktemp("spark"), pyspark.__path__[0]
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(f"{installed}/{name}")
    variables = {"SPARK_HOME": home, "SPARK_LOCAL_IP": "127.0.0.1"}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {**variables, "PYSPARK_PYTHON": sys.executable, "DEDUPD_CONFIG": os.devnull}.items():
            patch.setenv(name, str(value))
        with SparkSession.builder.config(map=SETTINGS).getOrCreate() as session:
            yield session


def words(seed, count):
    rng = random.Random(seed)
    return ["".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=rng.randint(4, 8))) for _ in range(count)]


def write(path, records):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.fixture(scope="module")
def corpus(tmp_path_factory, binary):
    """Files, a pack, and the members and manifest that `dedupd run` gives for them."""
    folder, question = tmp_path_factory.mktemp("corpus"), " ".join(words("question", 40))
    pages = [{"text": " ".join(words(seed % 150, 80))} for seed in range(200)]
    chain = [{"text": " ".join(words("chain", 400)[16 * link :][:204])} for link in range(5)]
    related = [
        {"id": "leak", "text": " ".join([*words("before", 90), question])},
        {"text": " ".join(words("child", 80)), "derivedFrom": "leak"},
        {"text": " ".join(words("orphan", 80)), "synthetic": True},
        *({"text": " ".join(words(f"site {page}", 80)), "site": "one"} for page in range(6)),
    ]
    records = pages + chain + related
    random.Random(1).shuffle(records)
    for file in range(4):
        # Each file has a type of its own for one field.
        extra = [{}, {"extra": 1}, {"extra": "one"}, {"nested": {"a": [1]}}][file]
        write(folder / "in" / f"{file}.jsonl", [record | extra for record in records[file::4]])

    def dedupd(*arguments):
        command = [binary, "--config", os.devnull, "--data", folder / "store", *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    dedupd("eval", "add", "quiz", write(folder / "quiz.jsonl", [{"question": question}]))
    dedupd("eval", "pack", "quiz", "--reveal-hidden", "--out", folder / "quiz.pack")
    # Generated ids are relative to the working folder, so `run` shares the backfill's.
    ran = dedupd("run", folder / "in", *OPTIONS, "--name", "s", "--out", folder / "out", "--json")
    manifest = json.loads(ran)["manifest"]
    members = [json.loads(line) for line in dedupd("snapshot", "members", "s").splitlines()]
    assert {member["state"] for member in members} == {"kept", "duplicate", "quarantined", "withheld"}
    assert max(member["duplicateClusterSize"] for member in members) == len(chain)
    return folder, members, manifest


def wrapped(binary, folder, script):
    """The binary, behind a shell script that sees the step as $2 and the task as $4."""
    path = folder / "dedupd"
    path.write_text(f'#!/bin/sh\ncd {shlex.quote(str(folder))}\n{script}\nexec {shlex.quote(str(binary))} "$@"\n')
    path.chmod(0o755)
    return path


def assert_same_as_run(corpus, result, out):
    import pyarrow

    _, expected, manifest = corpus
    listings = [pyarrow.input_stream(path).read() for path in out.glob("members/*.jsonl.zst")]
    members = [json.loads(line) for listing in listings for line in listing.splitlines()]
    assert sorted(members, key=lambda member: member["key"]) == sorted(expected, key=lambda member: member["key"])
    splits = defaultdict(set)
    for member in members:
        splits[member["duplicateClusterId"]] |= {member["split"]} - {None}
    assert max(map(len, splits.values())) == 1
    for field in ("state", "membersDigest", "counts", "benchmarkFence", "evals"):
        assert result.manifest[field] == manifest[field]
    assert json.loads((out / "manifest.json").read_text()) == result.manifest


def test_a_backfill_gives_what_run_gives_and_datasets_loads_it(spark, binary, corpus, tmp_path):
    import datasets

    folder, out, work = corpus[0], tmp_path / "out", tmp_path / "a [work] folder"
    options = [*OPTIONS, "--format", "parquet"]
    result = backfill(
        spark, folder / "in", out, pack=folder / "quiz.pack", parts=4, options=options, work=work, binary=binary
    )
    assert_same_as_run(corpus, result, out)
    assert len(list(out.glob("data/train-*-of-00004.parquet"))) == 4 and not work.exists()
    loaded = datasets.load_dataset(str(out), cache_dir=str(tmp_path / "cache"))
    assert loaded.num_rows == {name: split["rows"] for name, split in result.manifest["counts"]["splits"].items()}
    assert set(loaded["train"]["extra"]) == {None, 1, "one"}


def test_a_failed_part_blocks_the_job_and_the_same_call_finishes_it(spark, binary, tmp_path, caplog):
    source = write(tmp_path / "in.jsonl", [*({"text": " ".join(words(seed, 30))} for seed in range(20)), {}])
    # Its input breaks off, as it would if a disk filled up.
    script = f'[ "$2 $4" = "part 1" ] && [ ! -e mended ] && exec {shlex.quote(str(binary))} "$@" < /dev/null'
    arguments = {"paths": source, "out": tmp_path / "out", "parts": 2, "binary": wrapped(binary, tmp_path, script)}
    with pytest.raises(Blocked, match="`part` task 1 failed: .* cut short") as blocked:
        backfill(spark, **arguments)
    assert blocked.value.manifest["state"] == "BLOCKED" and not (tmp_path / "out").exists()

    (tmp_path / "mended").touch()
    assert backfill(spark, **arguments).manifest["counts"]["kept"] == 20
    assert "1 records were rejected, such as" in caplog.text


def test_a_mistake_is_an_error_before_any_task_runs(spark, binary, tmp_path):
    source = write(tmp_path / "in.jsonl", [{"text": "a page"}])
    with pytest.raises(Error, match="is not a pack"):
        backfill(spark, source, tmp_path / "out", pack=source, binary=binary)
    with pytest.raises(Error, match="is not a program"):
        backfill(spark, source, tmp_path / "out", binary=source)
    assert list(tmp_path.iterdir()) == [source]


def test_a_long_chain_and_a_hot_key_take_few_rounds(spark, tmp_path):
    # Records 0 to 255 in a chain, 1,000 and up under one key, and two under a key that binds nothing.
    chain = spark.range(255).selectExpr("id as key", "explode(array(id, id + 1)) as record", "true as binds")
    hot = spark.range(1000, 101_000).selectExpr("-1L", "id", "id = 5000")
    loose = spark.range(500, 502).selectExpr("-2L", "id", "false")
    strong = chain.union(hot).union(loose).selectExpr("*", "false as weak")
    labels, rounds = components(strong, tmp_path)
    assert dict(labels.groupBy("low").count().collect()) == {0: 255, 1000: 99_999}
    assert rounds <= 8


def test_a_weak_key_joins_only_records_that_have_a_relative(spark, tmp_path):
    pairs = spark.range(4).selectExpr("id div 2 as key", "id as record", "true as binds", "false as weak")
    header = spark.range(1, 6, 2).selectExpr("-1L", "id", "false", "true")
    labels, _ = components(pairs.union(header), tmp_path)
    assert sorted(map(tuple, labels.collect())) == [(1, 0), (2, 0), (3, 0)]


def test_an_executor_that_is_killed_changes_nothing(spark, binary, corpus, tmp_path):
    # A task's ancestors are Python's worker and daemon, and then the executor that this module started.
    # The binary then runs on, with whatever the orphaned worker gives it.
    script = """
        if [ "$2 $4" = "part 2" ] && mkdir once; then
            pid=$$
            for _ in worker daemon executor; do pid=$(cut -d ' ' -f 4 /proc/$pid/stat); done
            grep -q CoarseGrainedExecutorBackend /proc/$pid/cmdline && kill -9 $pid && touch killed
        fi"""
    folder, out, killer = corpus[0], tmp_path / "out", wrapped(binary, tmp_path, script)
    result = backfill(spark, folder / "in", out, pack=folder / "quiz.pack", parts=4, options=OPTIONS, binary=killer)
    assert (tmp_path / "killed").exists()
    assert_same_as_run(corpus, result, out)
