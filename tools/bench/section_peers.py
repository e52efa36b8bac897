"""Ingest of the corpus against two peers, and the other commands that read all of it."""

import os
import sys

from bench import Bench, Trial
from inputs import HERE, Input
from process import Cost, Process, expect
from report import COST_COLUMNS, at_most, cost_cells, table

DAFT = "Daft"
ONE_SET, THREE_SETS = "`ingest`, GSM8K", "`ingest`, GSM8K + HumanEval + MMLU"


def peer(name: str, corpus: Input) -> tuple[Cost, str]:
    # Without a network, a peer cannot report usage whatever its settings are.
    offline = ["unshare", "-n" if os.geteuid() == 0 else "-rn"]
    process = Process([*offline, sys.executable, HERE / "peers.py", name, corpus.path])
    cost = process.wait()
    documents, _, removed, _ = process.output.read().split()[-4:]
    expect(f"documents that {name} read", int(documents), corpus.count)
    return cost, f"{int(removed):,} removed, unverified"


def summary(counts: dict[str, int]) -> str:
    return ", ".join(f"{counts[name]:,} {name}" for name in ("exact", "near", "contaminated"))


def trial(bench: Bench) -> Trial:
    corpus, gsm8k = bench.inputs["corpus.jsonl"], bench.eval_set("gsm8k_test")
    rows = {DAFT: peer("daft", corpus), "FastSketchLSH": peer("fastsketch", corpus)}
    with bench.store() as store:
        store.register(gsm8k)
        cost, flagged = store.check(corpus)
        rows["`check --json`, empty index, GSM8K"] = cost, f"{flagged:,} contaminated"
        cost, counts = store.ingest(corpus)
        rows[ONE_SET] = cost, f"{summary(counts)}; store {store.megabytes():,.0f} MB"
        rows["`ingest` of the same file again"] = store.ingest(corpus, again=True)[0], "all unchanged"
    with bench.store() as store:
        store.register(gsm8k, bench.eval_set("humaneval"), bench.eval_set("mmlu_test"))
        cost, counts = store.ingest(corpus)
        rows[THREE_SETS] = cost, summary(counts)
    with bench.store() as store:
        store.register(gsm8k)
        with store.serving() as daemon:
            cost, counts = store.ingest(corpus)
        rows["`ingest` through a daemon, GSM8K, both processes"] = cost.beside(daemon[0]), summary(counts)
    with bench.store() as store:
        out = store.folder / "out"
        cost, result = store.call("run", corpus.path, "--eval", gsm8k, "--out", out)
        manifest = result["manifest"]
        expect("the snapshot", (manifest["state"], manifest["counts"]["candidates"]), ("READY", corpus.count))
        sizes = [file["bytes"] for file in manifest["files"]]
        expect("exported sizes", [(out / file["path"]).stat().st_size for file in manifest["files"]], sizes)
        rows["`run` to exported splits, GSM8K"] = (
            cost,
            f"{manifest['counts']['kept']:,} kept; {sum(sizes) / 1e6:.0f} MB",
        )
    return rows


def run(bench: Bench) -> None:
    results, rows = bench.median(lambda: trial(bench)), []
    for name, (cost, note) in results.items():
        ratio = cost.cpu / results[DAFT][0].cpu
        target = f"{at_most(ratio, '1/2')}; aim {at_most(ratio, '1/3')}" if name in (ONE_SET, THREE_SETS) else ""
        rows.append([name, *cost_cells(cost), f"{ratio:.2f}", target, note])
    corpus = bench.inputs["corpus.jsonl"]
    title = f"Peers: {corpus.count:,} documents, {corpus.path.stat().st_size / 1e6:,.0f} MB"
    table(title, ["Command", *COST_COLUMNS, "CPU ÷ Daft's", "Target", "Result"], rows)
