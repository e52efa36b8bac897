"""Writes samples of the corpus, pages in one template, and storms: generate_shapes.py CORPUS SCALE FOLDER."""

import itertools
import json
import random
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import orjson
import texts
import writers
from generate import Folder

SAMPLE_BYTES, SMALL_STORE = 25e6, 1000
# The smaller of each pair of inputs.
TEMPLATED_PAGES, EXACT_COPIES, NEAR_COPIES = 25_000, 80_000, 40_000


def records(corpus: Path) -> Iterator[dict[str, str]]:
    with corpus.open("rb") as lines:
        yield from map(orjson.loads, lines)


def templated(words: list[str]) -> Iterator[str]:
    """60 words of a page's own inside 300 that all share. Any two have a similarity near 0.7, so all are kept."""
    rng = random.Random(7)
    header, footer = (" ".join(rng.choices(words, k=150)) for _ in range(2))
    while True:
        yield f"{header}\n{' '.join(rng.choices(words, k=60))}\n{footer}"


def storm(words: list[str], counters: Iterator[int]) -> Iterator[str]:
    """100 words with a number in the middle. Two with different numbers have a similarity of 0.9."""
    rng = random.Random(8)
    before, after = (" ".join(rng.choices(words, k=50)) for _ in range(2))
    return (f"{before} {counter} {after}" for counter in counters)


def main() -> None:
    corpus, scale, folder = Path(sys.argv[1]), float(sys.argv[2]), Folder(Path(sys.argv[3]))
    sample = texts.take((record["text"] for record in records(corpus)), SAMPLE_BYTES * scale)
    folder.add("sample.jsonl", sample)
    small = list(itertools.islice(records(corpus), SMALL_STORE))
    writers.json_lines(folder.enter("small.jsonl", (record["text"] for record in small)), small)
    words = [word for record in small for word in re.findall(r"\b[a-z]{2,}\b", record["text"])]
    for name, count, series in (
        ("template", TEMPLATED_PAGES, templated(words)),
        ("exact", EXACT_COPIES, storm(words, itertools.repeat(0))),
        ("near", NEAR_COPIES, storm(words, itertools.count())),
    ):
        count = round(count * scale)
        documents = list(itertools.islice(series, 10 * count))
        for size, length in (("one", 1), ("few", count), ("many", 10 * count)):
            folder.add(f"{name}-{size}.jsonl", documents[:length])
    (folder.path / "index.json").write_text(json.dumps(folder.index))


if __name__ == "__main__":
    main()
