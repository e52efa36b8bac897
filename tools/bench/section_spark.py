"""A backfill on Spark against `dedupd run`: what it costs, what it shuffles, and whether any document differs."""

import importlib.util
import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from bench import Bench
from process import Failed, Process, expect
from report import table
from store import Store

HERE = Path(__file__).parent
PARTS = 4
JOBS = {"cold": "Spark, on new JVMs", "warm": "Spark, the same job again", "killed": "Spark, an executor killed"}
SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.master.rest.enabled": "false",
    "spark.sql.shuffle.partitions": str(PARTS),
    "spark.eventLog.enabled": "true",
    "spark.eventLog.compress": "false",
    "spark.eventLog.rolling.enabled": "false",
}


def submit(store: Store, corpus: Path) -> dict[str, Any]:
    spec = importlib.util.find_spec("pyspark")
    if not (spec and spec.origin):
        raise Failed("pyspark is not installed; install tools/bench/requirements.txt")
    # The workers keep their files in Spark's home, so they get one of their own.
    home = store.folder
    (home / "events").mkdir()
    for part in ("bin", "jars", "python"):
        (home / part).symlink_to(Path(spec.origin).with_name(part))
    settings = {**SETTINGS, "spark.eventLog.dir": home / "events", "spark.local.dir": home}
    command = [str(home / "bin" / "spark-submit"), "--master=local-cluster[2,1,1024]"]
    command += [f"--conf={key}={value}" for key, value in settings.items()]
    variables = {"SPARK_HOME": str(home), "SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    variables |= {"PYTHONPATH": str(HERE.parent / "python/src"), "DEDUPD_CONFIG": os.devnull}
    job = Process([*command, HERE / "spark_job.py", store.binary, corpus, home, str(PARTS)], variables)
    job.wait()
    return dict(json.loads((home / "results.json").read_text()))


def run(bench: Bench) -> None:
    corpus = bench.inputs["corpus.jsonl"]
    with bench.store() as store:
        store.register(bench.eval_set("gsm8k_test"))
        pack, members = store.folder / "pack", store.folder / "members"
        store.call("eval", "pack", "gsm8k_test", "--reveal-hidden", "--out", pack)
        cost, alone = store.call("run", corpus.path, "--name", "alone", "--out", store.folder / "alone")
        listing = store.start("snapshot", "members", "alone")
        listing.wait()
        with members.open("wb") as file:
            shutil.copyfileobj(listing.output, file)
        results = submit(store, corpus.path)
    jobs = {label: results[name] for name, label in JOBS.items()}

    def costs(cpu: float, wall: float) -> list[str]:
        return [f"{cpu:.1f}", f"{wall:.1f}", f"{cpu / corpus.count * 1e6:,.0f}"]

    rows = [["`dedupd run`", *costs(cost.cpu, cost.wall), *[""] * 6]]
    for name, job in jobs.items():
        shuffled = [f"{job[kind] / corpus.count:,.0f}" for kind in ("keyBytes", "recordBytes")]
        found = [f"{job[figure]:,}" for figure in ("rounds", "largestPart", "differing", "crossing")]
        rows.append([name, *costs(job["cpu"], job["wall"]), *shuffled, *found])
    columns = ["Job", "CPU s", "Wall s", "CPU µs a document", "Keys shuffled, B a document"]
    columns += [
        "Records shuffled, B a document",
        "Rounds",
        "Largest part",
        "Members that differ",
        "Clusters in two splits",
    ]
    size, full = corpus.path.stat().st_size / corpus.count, alone["manifest"]["metrics"]["fullBuckets"]
    table(f"Spark: {corpus.count:,} pages of {size:,.0f} bytes, {full:,} full buckets, {PARTS} parts", columns, rows)
    for (name, job), killed in zip(jobs.items(), (0, 0, 1), strict=True):
        expect(f"{name}: executors lost", job["lost"], killed)
        expect(f"{name}: members that differ, and clusters in two splits", (job["differing"], job["crossing"]), (0, 0))
        expect(f"{name}: the members' digest", job["membersDigest"], alone["manifest"]["membersDigest"])
