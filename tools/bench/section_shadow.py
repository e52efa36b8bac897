"""Trying a stricter policy on the stored corpus, against the cost of ingesting it."""

from bench import Bench, Trial
from process import expect
from report import COST_COLUMNS, at_most, cost_cells, table

INGEST, SHADOW = "`ingest`, GSM8K", "`policy shadow`, threshold 0.85"


def trial(bench: Bench) -> Trial:
    corpus = bench.inputs["corpus.jsonl"]
    with bench.store() as store:
        store.register(bench.eval_set("gsm8k_test"))
        ingest, counts = store.ingest(corpus)
        shadow, result = store.call("policy", "shadow", store.stricter_policy("strict")[1])
        expect("the shadow", result["state"], "compared")
        comparison = result["comparison"]
        expect("documents compared", comparison["candidates"], corpus.count)
        promote, _ = store.call("policy", "promote", "strict")
        status = store.call("status")[1]
        expect("the live index", (status["policy"], status["documents"]), ("strict", corpus.count))
    return {
        INGEST: (ingest, f"{counts['exact']:,} exact, {counts['near']:,} near"),
        SHADOW: (shadow, f"{comparison['newlyKept']:,} newly kept, {comparison['newlyDropped']:,} newly dropped"),
        "`policy promote`": (promote, f"{status['clusters']:,} clusters"),
    }


def run(bench: Bench) -> None:
    results, rows = bench.median(lambda: trial(bench)), []
    for name, (cost, note) in results.items():
        ratio = cost.cpu / results[INGEST][0].cpu
        rows.append([name, *cost_cells(cost), f"{ratio:.2f}", at_most(ratio, "1") if name == SHADOW else "", note])
    title = f"A shadow of {bench.inputs['corpus.jsonl'].count:,} pages"
    table(title, ["Command", *COST_COLUMNS, "CPU ÷ ingest's", "Target", "Result"], rows)
