"""The `formats` and `untuned` sections: ingest speed for each format, profile and script, per CPU second."""

from typing import NamedTuple

from bench import Bench, Trial
from report import COST_COLUMNS, at_least, cost_cells, table


class Case(NamedTuple):
    label: str
    name: str
    profile: str = "text"
    # Decompression and HTML extraction are costs that the input brings with it.
    has_target: bool = True


BASELINE = Case("English JSON Lines", "english.jsonl", has_target=False)
CASES = [
    BASELINE,
    Case("JSON array", "english.json"),
    Case("CSV", "english.csv"),
    Case("Parquet (Snappy)", "english.parquet"),
    Case("WET", "english.warc.wet"),
    Case("Folder of text files", "english"),
    Case("WARC of HTML", "english.warc", has_target=False),
    Case("JSON Lines, gzip -6", "english.jsonl.gz", has_target=False),
    Case("JSON Lines, zstd -3", "english.jsonl.zst", has_target=False),
    Case("JSON Lines, xz -1", "english.jsonl.xz", has_target=False),
    Case("JSON Lines, bzip2 -9", "english.jsonl.bz2", has_target=False),
    Case("Chinese, real and reshuffled pages", "chinese.jsonl"),
    Case("Russian, real and reshuffled pages", "russian.jsonl"),
    Case("`short`: sentences of 6 to 20 words", "short.jsonl", "short"),
    # Tells the profile's cost from that of having many small documents.
    Case("The same sentences as `text`", "short.jsonl", has_target=False),
    Case("`code`: Python and C++ files", "code.jsonl", "code"),
    Case("`dialogue`: 300 words cut into four turns", "dialogue.jsonl", "dialogue"),
    Case("`ocr`: pages with 2% wrong characters", "ocr.jsonl", "ocr"),
    Case("`log`: 20 generated lines", "log.jsonl", "log"),
]
UNTUNED = [
    BASELINE,
    Case("Manuals of Erlang, Maxima, Octave, Postfix, R and Debian", "manuals.jsonl"),
    Case("`code`: Go's source tree", "go.jsonl", "code"),
    Case("The same files as `text`", "go.jsonl"),
    Case("One document, of distinct pages end to end", "book.jsonl"),
]


def trial(bench: Bench, cases: list[Case]) -> Trial:
    rows = {}
    for case in cases:
        with bench.store() as store:
            store.register(bench.eval_set("gsm8k_test"))
            cost, counts = store.ingest(bench.inputs[case.name], "--profile", case.profile)
        rows[case.label] = cost, f"{(counts['exact'] + counts['near']) / counts['read']:.0%}"
    return rows


def compare(bench: Bench, title: str, cases: list[Case]) -> None:
    results, rows = bench.median(lambda: trial(bench, cases)), []
    speeds = {case: bench.inputs[case.name].text_bytes / results[case.label][0].cpu for case in cases}
    for case, speed in speeds.items():
        documents, (cost, duplicates), ratio = bench.inputs[case.name], results[case.label], speed / speeds[BASELINE]
        size = [f"{documents.count:,}", f"{documents.text_bytes / 1e6:.1f}", duplicates]
        target = at_least(ratio, "1/3") if case.has_target else ""
        rows.append([case.label, *size, *cost_cells(cost), f"{speed / 1e6:.1f}", f"{ratio:.2f}", target])
    columns = ["Input", "Documents", "Text MB", "Duplicates", *COST_COLUMNS, "MB per CPU s", "Relative speed", "Target"]
    table(title, columns, rows)


def formats(bench: Bench) -> None:
    compare(bench, "Formats, scripts and profiles", CASES)


def untuned(bench: Bench) -> None:
    compare(bench, "Inputs from outside the corpus, and one large document", UNTUNED)
