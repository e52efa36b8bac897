"""Every command, with and without a daemon, and every route, on a small store and on the corpus."""

import functools

from bench import Bench, Trial
from inputs import Input
from report import table
from routes import expect_every_command, expect_every_route, time_routes
from tour import Tour


def alone(bench: Bench, documents: Input) -> Trial:
    with bench.store() as store:
        return Tour(store, None, documents, bench.eval_set("gsm8k_test")).run()


def served(bench: Bench, documents: Input) -> Trial:
    with bench.store() as store:
        with store.serving() as daemon:
            rows = Tour(store, daemon, documents, bench.eval_set("gsm8k_test")).run()
            rows |= time_routes(store, daemon, documents.path)
            expect_every_route(store)
        with store.serving() as restarted:
            return rows | {"serve, until it answers": (restarted.start_up, "")}


def cell(results: Trial, label: str) -> str:
    if label not in results:
        return ""
    wall, cpu = (1000 * seconds for seconds in (results[label][0].wall, results[label][0].cpu))
    digits = 2 if wall < 1 else 1 if wall < 10 else 0
    return f"{wall:,.{digits}f} ({cpu:,.{digits}f})"


def show(title: str, labels: list[str], columns: dict[str, Trial]) -> None:
    rows = []
    for label in labels:
        name, comma, remark = label.partition(",")
        rows.append([f"`{name}`{comma}{remark}", *(cell(results, label) for results in columns.values())])
    table(f"{title}: wall ms (CPU ms, the daemon's included)", ["Call", *columns], rows)


def run(bench: Bench) -> None:
    columns = {}
    for documents in (bench.inputs["small.jsonl"], bench.inputs["corpus.jsonl"]):
        for mode, trial in (("no daemon", alone), ("daemon", served)):
            columns[f"{documents.count:,} pages, {mode}"] = bench.median(functools.partial(trial, bench, documents))
    labels = list(dict.fromkeys(label for results in columns.values() for label in results))
    routes = [label for label in labels if " /" in label]
    show("Every command", [label for label in labels if label not in routes], columns)
    show("Routes by themselves", routes, {name: results for name, results in columns.items() if routes[0] in results})
    # The spark section times these.
    backfill = [f"backfill {step}" for step in ("plan", "keys", "part", "decide", "write", "merge")]
    expect_every_command(bench.binary, labels + backfill)
    print("\nBy the daemon's counters, the commands above reached every other route of the OpenAPI document.")
