"""60-word documents, a million at a time through one daemon, and then a freeze and a restart."""

import sys
from typing import NamedTuple

from bench import Bench
from inputs import short_documents
from process import Cost, expect
from report import COST_COLUMNS, Target, at_least, cost_cells, table, targets
from store import Daemon, Store


class Step(NamedTuple):
    # CPU is the daemon's and the client's, and peak memory the daemon's since it started.
    cost: Cost
    duplicates: int
    text_bytes: int
    store_megabytes: float


def fill(bench: Bench, store: Store, daemon: Daemon, each: int) -> list[Step]:
    steps, counted = [], daemon.process.cpu_so_far()
    for number in range(bench.millions):
        documents = short_documents(bench.inputs["million.jsonl"], number * each, each, store.folder / "next.jsonl")
        client, counts = store.ingest(documents)
        documents.path.unlink()
        # A step pays for the compactions that it sets off, which would otherwise hide behind the generator.
        wall = client.wall + daemon.settle()
        before, counted = counted, daemon.process.cpu_so_far()
        cost = Cost(client.cpu + counted - before, wall, daemon.process.peak_mib_so_far())
        steps.append(Step(cost, counts["exact"] + counts["near"], documents.text_bytes, store.megabytes()))
        print(f"Stored {(number + 1) * each:,} documents; the last {each:,} took {wall:.1f} s", file=sys.stderr)
    return steps


def show(steps: list[Step], each: int) -> None:
    rows = []
    for number, (cost, duplicates, _, megabytes) in enumerate(steps, 1):
        rates = [f"{each / cost.wall:,.0f}", f"{1e6 * cost.cpu / each:.1f}", f"{steps[0].cost.cpu / cost.cpu:.2f}"]
        rows.append([f"{number * each:,}", f"{duplicates / each:.1%}", *cost_cells(cost), *rates, f"{megabytes:,.0f}"])
    rates = ["Documents a second", "CPU µs each", "Rate per CPU s ÷ first's"]
    title = f"Scale: each further {each:,} documents of 60 words, through one daemon with GSM8K"
    table(title, ["Stored", "Duplicates", *COST_COLUMNS, *rates, "Store MB"], rows)


def run(bench: Bench) -> None:
    each = bench.scaled(1_000_000)
    total = each * bench.millions
    with bench.store() as store:
        store.register(bench.eval_set("gsm8k_test"))
        with store.serving() as daemon:
            steps = fill(bench, store, daemon, each)
            show(steps, each)
            before = daemon.process.cpu_so_far()
            client, _ = store.freeze(total)
            cpu = client.cpu + daemon.process.cpu_so_far() - before
            freeze = Cost(cpu, client.wall, daemon.process.peak_mib_so_far())
        frozen_megabytes = store.megabytes()
        with store.serving() as restarted:
            expect("documents after a restart", store.call("status")[1]["documents"], total)
    first, last = steps[0].cost, steps[-1].cost
    ingest = Cost(sum(step.cost.cpu for step in steps), sum(step.cost.wall for step in steps), last.peak_mib)
    rows = [
        [name, *cost_cells(cost), f"{1e6 * cost.cpu / total:.1f}", f"{1e6 * megabytes / total:,.0f}"]
        for name, cost, megabytes in (
            ("`ingest`", ingest, steps[-1].store_megabytes),
            ("`snapshot freeze` in the same daemon; size after shutdown", freeze, frozen_megabytes),
        )
    ]
    rows.append(["`serve` again, until it answers", *cost_cells(restarted.start_up), "", ""])
    title = (
        f"Scale: all {total:,} documents, of {sum(step.text_bytes for step in steps) / total:.0f} bytes of text each"
    )
    table(title, ["Work", *COST_COLUMNS, "CPU µs a document", "Store's bytes a document, afterwards"], rows)
    ratios = {
        f"Rate per CPU second: the last {each:,} ÷ the first": first.cpu / last.cpu,
        f"Rate per wall second: the last {each:,} ÷ the first": first.wall / last.wall,
        f"Rate per CPU second: all {total:,} ÷ the first {each:,}": first.cpu * len(steps) / ingest.cpu,
    }
    memory = Target("The daemon's peak MiB, freeze included", daemon.total.peak_mib, "1024", "512")
    targets("Scale", [*(Target(work, ratio, "0.6", "0.85", at_least) for work, ratio in ratios.items()), memory])
