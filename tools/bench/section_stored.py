"""The `freeze` and `scan` sections: work on stored documents, against the cost of ingesting them."""

import functools

from bench import Bench, Trial
from inputs import Input
from process import expect
from report import COST_COLUMNS, at_least, at_most, cost_cells, table
from store import Store

INPUTS = {"corpus.jsonl": "pages", "million.jsonl": "60-word documents"}


def life_of_a_store(bench: Bench, store: Store, documents: Input) -> Trial:
    ingest, counts = store.ingest(documents)
    scan, added = store.call("eval", "add", "gsm8k", bench.eval_set("gsm8k_test"))
    # Otherwise the freeze would finish the scan, and pay for it.
    expect("unfinished scan", store.call("status")[1]["scan"], None)
    freeze, manifest = store.freeze(documents.count)
    expect("the snapshot's fence", manifest["benchmarkFence"], added["fence"])
    return {
        "ingest": (ingest, f"{counts['exact']:,} exact, {counts['near']:,} near"),
        "eval add": (scan, f"{manifest['counts']['quarantined']:,} contaminated"),
        "snapshot freeze": (freeze, f"{manifest['counts']['kept']:,} kept"),
    }


@functools.cache
def measured(bench: Bench, name: str) -> tuple[Trial, Store]:
    """Cached, so that sections share their ingests. The store is the last trial's."""
    stores: list[Store] = []

    def trial() -> Trial:
        if stores:
            stores.pop().temporary.cleanup()
        stores.append(bench.kept.enter_context(bench.store()))
        return life_of_a_store(bench, stores[0], bench.inputs[name])

    return bench.median(trial), stores[0]


def against_ingest(bench: Bench, title: str, command: str, target: str) -> None:
    rows = []
    for name, kind in INPUTS.items():
        results, label = measured(bench, name)[0], f"{bench.inputs[name].count:,} {kind}"
        (ingest, ingested), (cost, note) = results["ingest"], results[command]
        ratio = cost.cpu / ingest.cpu
        rows.append([label, "`ingest`", *cost_cells(ingest), "", "", ingested])
        rows.append([label, f"`{command}`", *cost_cells(cost), f"{ratio:.2f}", at_most(ratio, target), note])
    table(title, ["Input", "Command", *COST_COLUMNS, "CPU ÷ ingest's", "Target", "Result"], rows)


def checks(bench: Bench) -> Trial:
    corpus, generated, rows = bench.inputs["corpus.jsonl"], bench.inputs["members.jsonl"], {}
    with bench.store() as store:
        store.register(bench.eval_set("gsm8k_test"))
        cost, flagged = store.check(corpus)
        rows["GSM8K"] = cost, f"{flagged:,} contaminated"
        expect("members registered", store.register(generated.path), generated.count)
        cost, flagged = store.check(corpus)
        rows[f"GSM8K + {generated.count:,} generated members"] = cost, f"{flagged:,} contaminated"
    return rows


def freeze(bench: Bench) -> None:
    against_ingest(bench, "Freeze", "snapshot freeze", "1/3")


def scan(bench: Bench) -> None:
    against_ingest(bench, "Scan of stored documents for GSM8K", "eval add", "1/2")
    results, rows = bench.median(lambda: checks(bench)), []
    for name, (cost, note) in results.items():
        speed = results["GSM8K"][0].cpu / cost.cpu
        rows.append([name, *cost_cells(cost), f"{speed:.2f}", "" if name == "GSM8K" else at_least(speed, "1/2"), note])
    table("`check` of the corpus", ["Registered", *COST_COLUMNS, "Relative speed", "Target", "Result"], rows)
