"""The `peers` and `sample` sections: the corpus against the fast peers, and a part of it against the slow ones."""

import functools
import os
import sys
from pathlib import Path

from bench import Bench, Trial
from chart import Bar
from inputs import HERE, Input
from process import Cost, Process, expect
from report import COST_COLUMNS, Target, cost_cells, table, targets
from store import expect_ready, exported_bytes

DAFT, FASTSKETCH = "Daft", "FastSketchLSH"
CHECK, INGEST, RUN = "`check`, empty index, three sets", "`ingest`, three sets", "`run` to exported splits, three sets"
SERVED, KEPT = "`ingest` through a daemon, three sets", "`run --data`, which keeps its store"


def peer(script: str, name: str, corpus: Input) -> tuple[Cost, str]:
    # Without a network, a peer cannot report usage whatever its settings are.
    offline = ["unshare", "-n" if os.geteuid() == 0 else "-rn"]
    process = Process([*offline, sys.executable, HERE / script, name, corpus.path])
    cost = process.wait()
    documents, _, removed, _ = process.output.read().split()[-4:]
    expect(f"documents that {name} read", int(documents), corpus.count)
    return cost, f"{int(removed):,} removed, unverified"


def summary(counts: dict[str, int]) -> str:
    return ", ".join(f"{counts[name]:,} {name}" for name in ("exact", "near", "contaminated"))


def three_sets(bench: Bench) -> list[Path]:
    return [bench.eval_set(name) for name in ("gsm8k_test", "humaneval", "mmlu_test")]


def ingest(bench: Bench, documents: Input, sets: list[Path], **variables: str) -> tuple[Cost, str]:
    with bench.store() as store:
        store.variables = variables
        store.register(*sets)
        cost, counts = store.ingest(documents)
    return cost, summary(counts)


def trial(bench: Bench, store_sizes: list[float]) -> Trial:
    corpus, sets = bench.inputs["corpus.jsonl"], three_sets(bench)
    rows = {DAFT: peer("peers.py", "daft", corpus), FASTSKETCH: peer("peers.py", "fastsketch", corpus)}
    with bench.store() as store:
        store.register(*sets)
        cost, flagged = store.check(corpus)
        rows[CHECK] = cost, f"{flagged:,} contaminated"
        cost, counts = store.ingest(corpus)
        store_sizes.append(store.megabytes())
        rows[INGEST] = cost, f"{summary(counts)}; store {store_sizes[-1]:,.0f} MB"
        rows["`ingest` of the same file again"] = store.ingest(corpus, again=True)[0], "all unchanged"
    rows["`ingest`, three sets, AVX2 at most"] = ingest(bench, corpus, sets, DEDUPD_SIMD="avx2")
    rows["`ingest`, GSM8K alone"] = ingest(bench, corpus, sets[:1])
    with bench.store() as store:
        store.register(*sets)
        with store.serving() as daemon:
            cost, counts = store.ingest(corpus)
        rows[SERVED] = cost.beside(daemon.total), f"{summary(counts)}; both processes"
    return rows | {RUN: whole_job(bench, corpus, sets, False), KEPT: whole_job(bench, corpus, sets, True)}


def whole_job(bench: Bench, corpus: Input, sets: list[Path], keeps_store: bool) -> tuple[Cost, str]:
    with bench.store() as store:
        out, data = store.folder / "out", ["--data", str(store.data)] if keeps_store else []
        arguments = [*data, "--json", "run", str(corpus.path), *(f"--eval={path}" for path in sets), f"--out={out}"]
        process = Process([bench.binary, *arguments], {"TMPDIR": str(store.folder)})
        cost, manifest = process.wait(), process.json()["manifest"]
        expect_ready(manifest, corpus.count)
        expect("sets in the snapshot", len(manifest["evals"]), len(sets))
        return cost, f"{manifest['counts']['kept']:,} kept; {exported_bytes(manifest, out) / 1e6:.0f} MB"


@functools.cache
def measured(bench: Bench) -> tuple[Trial, float]:
    """Also returns the store's largest size in megabytes. Cached for the chart."""
    store_sizes: list[float] = []
    return bench.median(lambda: trial(bench, store_sizes)), max(store_sizes)


def size(documents: Input) -> str:
    return f"{documents.count:,} documents, {documents.path.stat().st_size / 1e6:,.0f} MB"


def show(title: str, results: Trial, baseline: str, ratio_column: str) -> None:
    rows = [
        [name, *cost_cells(cost), f"{cost.system:.2f}", f"{cost.cpu / results[baseline][0].cpu:.2f}", note]
        for name, (cost, note) in results.items()
    ]
    table(title, ["Command", *COST_COLUMNS, "System s", ratio_column, "Result"], rows)
    print("\nThe three sets are GSM8K, HumanEval and MMLU. A peer's peak memory is that of its largest process.")


def run(bench: Bench) -> None:
    (results, store_megabytes), corpus = measured(bench), bench.inputs["corpus.jsonl"]
    show(f"Peers: {size(corpus)}", results, DAFT, "CPU ÷ Daft's")
    cpu = {name: cost.cpu for name, (cost, _) in results.items()}
    goals = [
        Target("`ingest`: CPU ÷ Daft's", cpu[INGEST] / cpu[DAFT], "1/3", ""),
        Target("`ingest`: CPU ÷ FastSketchLSH's", cpu[INGEST] / cpu[FASTSKETCH], "", "1"),
        Target("`ingest`: wall time ÷ its own CPU", results[INGEST][0].wall / cpu[INGEST], "0.6", "0.52"),
        Target("`check`: CPU ÷ FastSketchLSH's", cpu[CHECK] / cpu[FASTSKETCH], "1", "1/2"),
        Target("`ingest` through a daemon: CPU ÷ that without", cpu[SERVED] / cpu[INGEST], "1.15", "1.05"),
        Target("`run`: CPU ÷ Daft's", cpu[RUN] / cpu[DAFT], "1/2", "1/3"),
        Target("The store's size ÷ the input's", 1e6 * store_megabytes / corpus.path.stat().st_size, "0.7", "0.45"),
    ]
    targets("Peers", goals)


def chart(bench: Bench) -> tuple[str, list[Bar]]:
    bars = []
    for name, (cost, _) in measured(bench)[0].items():
        ours = name not in (DAFT, FASTSKETCH)
        bars.append(Bar(f"dedupd {name.replace('`', '')}" if ours else name, cost.cpu, ours))
    return f"CPU seconds for {size(bench.inputs['corpus.jsonl'])} (less is better)", bars


def sample(bench: Bench) -> None:
    documents = bench.inputs["sample.jsonl"]

    def one_trial() -> Trial:
        rows = {name: peer("slow_peers.py", name, documents) for name in ("datatrove", "datasketch")}
        return rows | {INGEST: ingest(bench, documents, three_sets(bench))}

    title = f"Slower peers, start-up included, on the corpus's first {size(documents)}"
    show(title, bench.median(one_trial), INGEST, "CPU ÷ dedupd's")
