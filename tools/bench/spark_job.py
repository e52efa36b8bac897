"""Three measured backfills, under spark-submit: spark_job.py BINARY CORPUS FOLDER PARTS.

FOLDER has the `pack` and the `members` of `dedupd run`, and gets results.json.
"""

import json
import os
import signal
import sys
import threading
import time
from collections import Counter, defaultdict
from pathlib import Path

import pyarrow
from dedupd.spark import backfill
from pyspark.sql import SparkSession


def busy_seconds() -> float:
    """Of the whole machine, because Spark's Python daemon never waits for its workers, and their time is lost."""
    user, nice, system, _, _, interrupts, soft = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + interrupts + soft) / os.sysconf("SC_CLK_TCK")


def kill_an_executor(parts: Path) -> None:
    """Once the engines are at work. In a local cluster, the executors and this script are children of one JVM."""
    while not any(parts.glob(".attempt-*")):
        time.sleep(0.05)
    children = [
        pid for file in Path(f"/proc/{os.getppid()}").glob("task/*/children") for pid in file.read_text().split()
    ]
    executors = [pid for pid in children if b"ExecutorBackend" in Path(f"/proc/{pid}/cmdline").read_bytes()]
    os.kill(int(executors[0]), signal.SIGKILL)


def from_events(log: Path) -> dict[str, Counter[str]]:
    """Each job's shuffled bytes, compressed. The only shuffle that Python writes is that of the records."""
    jobs: dict[str, Counter[str]] = defaultdict(Counter)
    job, carry_records = "", set()
    for event in map(json.loads, log.read_text().splitlines()):
        if event["Event"] == "SparkListenerStageSubmitted":
            job = event["Properties"].get("spark.jobGroup.id", "")
            if any(rdd["Name"] == "PythonRDD" for rdd in event["Stage Info"]["RDD Info"]):
                carry_records.add(event["Stage Info"]["Stage ID"])
        elif event["Event"] == "SparkListenerTaskEnd" and "Task Metrics" in event:
            kind = "recordBytes" if event["Stage ID"] in carry_records else "keyBytes"
            jobs[job][kind] += event["Task Metrics"]["Shuffle Write Metrics"]["Shuffle Bytes Written"]
        elif event["Event"] == "SparkListenerExecutorRemoved":
            jobs[job]["lost"] += 1
    return jobs


def compare(out: Path, expected: Path) -> dict[str, int]:
    """Every field of every member: its cluster, state, split and keeper."""
    found = [
        json.loads(line) for path in out.glob("members/*") for line in pyarrow.input_stream(path).read().splitlines()
    ]
    wanted = {member["key"]: member for member in map(json.loads, expected.read_bytes().splitlines())}
    differing, splits = sum(wanted.pop(member["key"], None) != member for member in found), defaultdict(set)
    for member in (member for member in found if member["split"]):
        splits[member["duplicateClusterId"]].add(member["split"])
    return {"differing": differing + len(wanted), "crossing": sum(len(each) > 1 for each in splits.values())}


def main() -> None:
    binary, corpus, folder = map(Path, sys.argv[1:4])
    work, results = folder / "job", {}
    with SparkSession.builder.getOrCreate() as spark:
        # The cluster's start is no part of a job.
        spark.sparkContext.parallelize(range(2), 2).count()
        for name in ("cold", "warm", "killed"):
            spark.sparkContext.setJobGroup(name, name)
            if name == "killed":
                threading.Thread(target=kill_an_executor, args=[work / "part"], daemon=True).start()
            cpu, wall = busy_seconds(), time.perf_counter()
            job = backfill(
                spark, corpus, folder / name, pack=folder / "pack", parts=int(sys.argv[4]), work=work, binary=binary
            )
            results[name] = {"cpu": busy_seconds() - cpu, "wall": time.perf_counter() - wall, "lost": 0}
            results[name] |= {"rounds": job.rounds, "largestPart": job.largest_part}
            results[name] |= {"membersDigest": job.manifest["membersDigest"]} | compare(
                folder / name, folder / "members"
            )
    events = from_events(next((folder / "events").glob("app-*")))
    (folder / "results.json").write_text(json.dumps({name: {**own, **events[name]} for name, own in results.items()}))


if __name__ == "__main__":
    main()
