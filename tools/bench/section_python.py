"""The `python` section: the Python client against the CLI, and its datatrove step against datatrove's MinHash."""

import itertools
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import latency
from bench import Bench, Trial
from inputs import HERE, Input
from process import Cost, Process, expect
from report import COST_COLUMNS, Target, at_least, cost_cells, table, targets
from section_peers import size, three_sets
from store import ANSWERED, Daemon, Store

PACKAGE = {"PYTHONPATH": str(HERE.parent / "python/src")}
FORMS = [("many", "dicts"), ("many", "bytes"), ("stream", "dicts")]
SHORT_DOCUMENTS, SMALL_CALLS, SMALL_BATCH = 200_000, 500, 100
MINHASH = "datatrove's four MinHash stages"
WAYS = {
    MINHASH: "minhash",
    "`DedupdFilter(drop_near=True)`": "near",
    "`DedupdFilter()`": "exact",
    "The reader and the writer alone": "copy",
}


@contextmanager
def served(bench: Bench) -> Iterator[tuple[Store, Daemon]]:
    with bench.store() as store:
        store.register(*three_sets(bench))
        with store.serving() as daemon:
            yield store, daemon


def with_daemon(cost: Cost, daemon: Daemon) -> Cost:
    """Adds the daemon's work since it started. The peak stays the client's."""
    return cost.beside(Cost(daemon.process.cpu_so_far() - daemon.start_up.cpu, 0, 0))


def part(documents: Input, rows: range, path: Path) -> Input:
    with documents.path.open("rb") as lines, path.open("wb") as file:
        file.writelines(itertools.islice(lines, rows.start, rows.stop))
    return Input(path, len(range(documents.count)[rows.start : rows.stop]), 0)


def client(store: Store, method: str, form: str, documents: Input) -> tuple[Cost, int, list[float]]:
    """Also returns the number of contaminated documents, and each call's seconds."""
    process = Process([sys.executable, HERE / "python_client.py", store.data, method, form, documents.path], PACKAGE)
    cost, (verdicts, contaminated, seconds) = process.wait(), process.json()
    expect(f"definite verdicts of {method}", verdicts, documents.count)
    return cost, contaminated, seconds


def batch_trial(bench: Bench, verb: str, documents: Input) -> Trial:
    with served(bench) as (store, daemon):
        cost, found = store.check(documents) if verb == "check" else store.ingest(documents)
        wanted = found if isinstance(found, int) else found["contaminated"]
        rows = {f"`dedupd {verb}`": (with_daemon(cost, daemon), "")}
    for kind, form in FORMS:
        with served(bench) as (store, daemon):
            cost, contaminated, _ = client(store, f"{verb}_{kind}", form, documents)
            rows[f"`{verb}_{kind}`, {form}"] = with_daemon(cost, daemon), ""
            expect("contaminated documents", contaminated, wanted)
            expect("stored documents", store.call("status")[1]["documents"], documents.count * (verb == "ingest"))
    return rows


def batches(bench: Bench, verb: str, documents: Input) -> None:
    results = {name: cost for name, (cost, _) in bench.median(lambda: batch_trial(bench, verb, documents)).items()}
    speeds = {name: results[f"`dedupd {verb}`"].wall / cost.wall for name, cost in results.items()}
    title = f"Python's {verb}, start-up included: {size(documents)}"
    rows = ([name, *cost_cells(cost), f"{speeds[name]:.2f}"] for name, cost in results.items())
    table(title, ["Call", *COST_COLUMNS, "Speed ÷ the CLI's"], rows)
    judged = [name for name in speeds if "_many" in name]
    targets(title, (Target(f"{name}: speed ÷ the CLI's", speeds[name], "0.7", "", at_least) for name in judged))


def small_trial(bench: Bench) -> latency.Samples:
    samples: latency.Samples = {}
    with served(bench) as (store, _):
        texts = list(latency.openings(bench.inputs["corpus.jsonl"].path, SMALL_CALLS))
        pages = Input(store.folder / "pages.jsonl", SMALL_CALLS, 0)
        pages.path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        few = part(pages, range(SMALL_BATCH), store.folder / "few.jsonl")
        for text in texts[:30]:
            whole, _, [call] = client(store, "check_many", "dicts", few)
            for name, seconds in {
                "`dedupd check --text`": store.start("check", f"--text={text}").wait(ANSWERED).wall,
                f"`dedupd check`, {SMALL_BATCH} records": store.check(few)[0].wall,
                f"`check_many`, {SMALL_BATCH} records": call,
                "The same with Python's start-up": whole.wall,
            }.items():
                samples.setdefault(name, []).append(seconds)
        return samples | {f"`{verb}`": client(store, verb, "dicts", pages)[2] for verb in ("check", "ingest")}


def small(bench: Bench) -> None:
    latency.show("Python's small calls, 4 KB a record", latency.spreads(bench, lambda: small_trial(bench)))


def pipeline(bench: Bench, way: str, documents: Input) -> tuple[Cost, str]:
    with served(bench) as (store, daemon):
        (store.folder / "in").mkdir()
        half = documents.count // 2
        for rows in (range(half), range(half, documents.count)):
            part(documents, rows, store.folder / f"in/{rows.start}.jsonl")
        offline = ["unshare", "-n" if os.geteuid() == 0 else "-rn"]
        cost = Process([*offline, sys.executable, HERE / "python_datatrove.py", way, store.folder], PACKAGE).wait()
        cost = with_daemon(cost, daemon)
        stored = store.call("status")[1]["documents"]
        expect("stored documents", stored, documents.count * (way in ("exact", "near")))
        written = 0
        for path in (store.folder / "out").iterdir():
            with path.open("rb") as lines:
                written += sum(1 for _ in lines)
        return cost, f"{documents.count - written:,}"


def datatrove(bench: Bench) -> None:
    documents = bench.inputs["sample.jsonl"]
    results = bench.median(lambda: {name: pipeline(bench, way, documents) for name, way in WAYS.items()})
    rows = (
        [name, *cost_cells(cost), f"{results[MINHASH][0].wall / cost.wall:.1f}", removed]
        for name, (cost, removed) in results.items()
    )
    table(f"datatrove pipelines: {size(documents)}", ["Pipeline", *COST_COLUMNS, "Speed ÷ MinHash's", "Removed"], rows)


def run(bench: Bench) -> None:
    with bench.store() as scratch:
        short = part(bench.inputs["million.jsonl"], range(SHORT_DOCUMENTS), scratch.folder / "short.jsonl")
        for documents, verb in itertools.product([bench.inputs["corpus.jsonl"], short], ["check", "ingest"]):
            batches(bench, verb, documents)
    small(bench)
    datatrove(bench)
    print("\nCPU includes the daemon's, which holds GSM8K, HumanEval and MMLU. The peak is the client's alone.")
