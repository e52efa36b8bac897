"""The driver: it schedules the steps of `dedupd backfill`, which make every decision."""

import json
import logging
import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pyspark import cloudpickle
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sf

from dedupd.errors import Error
from dedupd.spark import tasks
from dedupd.spark.components import components, pattern

cloudpickle.register_pickle_by_value(tasks)  # type: ignore[no-untyped-call, unused-ignore]
log = logging.getLogger("dedupd")

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Backfill:
    """A job that is READY. `manifest` and `ingest` are those of `dedupd run --json`."""

    manifest: dict[str, Any]
    ingest: dict[str, int]
    # The most records that one task had. A component is never divided, so more parts may not lower it.
    largest_part: int
    # Of the search for components.
    rounds: int


class Blocked(Error):
    """A task failed, or a gate limit was passed. Nothing was exported."""

    def __init__(self, manifest: dict[str, Any]) -> None:
        super().__init__(manifest)
        self.manifest = manifest

    def __str__(self) -> str:
        return " ".join(self.manifest["reasons"])


def backfill(
    spark: SparkSession,
    paths: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    pack: StrPath | None = None,
    parts: int | None = None,
    options: Sequence[str] = (),
    work: StrPath | None = None,
    binary: StrPath = "dedupd",
    memory: str = "1GiB",
) -> Backfill:
    """Deduplicates and decontaminates `paths` into the export `out`, or raises `Blocked`.

    `options` are flags of `dedupd backfill plan`, and `memory` is each task's budget. Every machine needs the inputs,
    `pack`, `binary` and `work` at the same paths. `work` is `out` with `.work` added unless it is given. It is removed
    after a success. After a failure, the same call again uses what was finished there.
    """
    found = shutil.which(binary)
    if not found:
        raise Error(f"{binary} is not a program; install dedupd on every machine, or give binary= its path")
    call = partial(answer, os.path.abspath(found), memory)
    flags = [f"--{name}={value}" for name, value in dict(out=out, pack=pack, parts=parts).items() if value is not None]
    inputs = [paths] if isinstance(paths, str | os.PathLike) else paths
    layout = call("plan", *flags, *options, "--", work or f"{os.path.abspath(out)}.work", *inputs)
    steps = tasks.Tasks(os.path.abspath(found), Path(layout["work"]), layout["recordBits"], memory)

    rounds, failure = 0, None
    try:
        for_each(spark, steps, "keys", layout["readers"])
        rounds = run_parts(spark, steps, layout["readers"], layout["parts"])
        decision = call("decide", steps.work)
        if decision["state"] != "BLOCKED":
            for_each(spark, steps, "write", layout["parts"])
    except Error:
        raise
    except Exception as error:
        # Whatever Spark failed at, the merge finds the tasks that are missing.
        failure = error
    merged = call("merge", steps.work)
    if merged["manifest"]["state"] != "READY":
        raise Blocked(merged["manifest"]) from failure
    if rejected := merged["ingest"]["rejected"]:
        first = "{input}:{row}: {reason}".format(**merged["rejections"][0])
        log.warning("%d records were rejected, such as %s; the option --rejects=FILE keeps them all", rejected, first)
    shutil.rmtree(steps.work, ignore_errors=True)
    return Backfill(merged["manifest"], merged["ingest"], merged["largestPart"], rounds)


def answer(binary: str, memory: str, step: str, *arguments: StrPath) -> Any:
    """The JSON of a step on the driver, which may be a no."""
    command = [binary, "backfill", step, "--json", f"--memory={memory}", *arguments]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode not in (0, 1) or not done.stdout:
        raise Error(done.stderr.strip() or f"`dedupd backfill {step}` exited {done.returncode}; run the job again")
    return json.loads(done.stdout)


def for_each(spark: SparkSession, steps: tasks.Tasks, step: str, count: int) -> None:
    spark.sparkContext.parallelize(range(count), count).foreach(partial(steps.run, step))


def run_parts(spark: SparkSession, steps: tasks.Tasks, readers: int, parts: int) -> int:
    """Returns the number of rounds that the components took."""
    files = [pattern(steps.work / "keys" / str(reader) / "links.parquet") for reader in range(readers)]
    labels, rounds = components(spark.read.parquet(*files), steps.work / "components")
    records = labelled(spark, steps, readers, labels)
    # A retried task must get the same records, so the part depends on the component alone.
    part = sf.pmod(sf.xxhash64("component"), sf.lit(parts)).cast("int")
    # Python's rows just stop when their executor dies. So each part's last frame comes through the shuffle too.
    ends = spark.range(parts).select(sf.col("id").cast("int"), sf.lit(2**63 - 1), sf.lit(tasks.END))
    routed = records.select(part.alias("part"), "number", "frame").union(ends)
    ordered = routed.repartitionById(parts, "part").sortWithinPartitions("number").select("frame")
    ordered.rdd.mapPartitionsWithIndex(steps.part).collect()
    return rounds


def labelled(spark: SparkSession, steps: tasks.Tasks, readers: int, labels: DataFrame) -> DataFrame:
    """Every record with its component. The labels go to the records, which stay where they are."""
    # A pair for its first record has each reader read. A true label of that record is less, and sorts before it.
    first = sf.shiftleft("id", steps.record_bits)
    pairs = labels.union(spark.range(readers).select(first, first))
    reader = sf.shiftright("high", steps.record_bits).cast("int")
    rows = pairs.repartitionById(readers, reader).sortWithinPartitions("high", "low").rdd.mapPartitions(steps.label)
    return spark.createDataFrame(rows, "component long, number long, frame binary", verifySchema=False)
