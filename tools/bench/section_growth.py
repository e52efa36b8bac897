"""Ten times as many documents that are all alike, against the cost of ingesting and freezing them."""

from bench import Bench, Trial
from process import Cost, Failed
from report import COST_COLUMNS, Target, cost_cells, table, targets

# Each input's label, and the verdict that nearly all its documents must get for it to be that shape.
SHAPES = {
    "template": ("Pages in one template", "new"),
    "exact": ("Exact copies in one storm", "exact"),
    "near": ("Copies with a counter in one storm", "near"),
}
SIZES = ("one", "few", "many")


def trial(bench: Bench, shape: str) -> Trial:
    rows, verdict = {}, SHAPES[shape][1]
    for size in SIZES:
        documents = bench.inputs[f"{shape}-{size}.jsonl"]
        with bench.store() as store:
            ingest, counts = store.ingest(documents)
            freeze, manifest = store.freeze(documents.count)
        if counts[verdict] < 0.99 * (documents.count - 1):
            raise Failed(f"{documents.path.name} should be nearly all {verdict}: {counts}")
        rows[f"{size} ingest"], rows[f"{size} freeze"] = (ingest, ""), (freeze, f"{manifest['counts']['kept']:,}")
    return rows


def measure(bench: Bench, shape: str) -> tuple[list[list[str]], Target]:
    results, label = bench.median(lambda: trial(bench, shape)), SHAPES[shape][0]
    rows, totals = [], dict[str, Cost]()
    for size in SIZES:
        (ingest, _), (freeze, kept) = results[f"{size} ingest"], results[f"{size} freeze"]
        totals[size], count = ingest.then(freeze), bench.inputs[f"{shape}-{size}.jsonl"].count
        rows.append([label, f"{count:,}", kept, f"{ingest.cpu:.2f}", f"{freeze.cpu:.2f}", *cost_cells(totals[size])])
    # A fixed cost left in would lower the ratio.
    few, many = (totals[size].cpu - totals["one"].cpu for size in SIZES[1:])
    ratio = many / few if few > 0 else float("inf")
    return rows, Target(f"{label}: CPU for ten times as many, less one document's on both sides", ratio, "13", "10")


def run(bench: Bench) -> None:
    results = [measure(bench, shape) for shape in SHAPES]
    columns = ["Input", "Documents", "Kept", "Ingest CPU s", "Freeze CPU s", *COST_COLUMNS]
    table("Growth: ingest and freeze", columns, (row for rows, _ in results for row in rows))
    targets("Growth", (target for _, target in results))
