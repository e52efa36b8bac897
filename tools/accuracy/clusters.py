#!/usr/bin/env python3
"""Compare dedupd's clusters under the default `text` profile with a brute-force oracle's.

The oracle shares no code with dedupd and uses no LSH: it finds every pair whose word 5-gram sets
have a Jaccard similarity of 0.8 or more. Its answer is cached, by the corpus and this file.
The corpus is JSON Lines with `text` and a unique `id`, as tools/bench/make_corpus.py writes it.
Needs numpy and regex (tools/bench/requirements.txt). Exits with 1 if a target is missed.
"""

import argparse
import hashlib
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path

import numpy as np
import regex

NGRAM = 5
SHARED, OUT_OF = 4, 5  # The threshold as a fraction, so that a pair at exactly 0.8 is not lost to rounding.
TARGET_RECALL = 0.999
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "dedupd", "accuracy")

ESCAPE = re.compile(r"\x1b(?:\[[!-?]*[@-~]|\][!-~]*(?:\x07|\x1b\\)|[()][0-9A-Za-z])")
INVISIBLE = regex.compile(r"(?V1)[[\p{Cc}\p{Default_Ignorable_Code_Point}]--\p{White_Space}]+")
IN_WORDS = r"[\p{L}\p{M}\p{N}]"
UNSPACED = r"[\p{lb=ID}\p{lb=CJ}\p{lb=SA}\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Javanese}\p{sc=Balinese}]"
TOKEN = regex.compile(rf"(?V1)[{IN_WORDS}--{UNSPACED}]+|{IN_WORDS}")
ASCII_TOKEN = re.compile("[a-z0-9]+")


def normalise(text: str) -> str:
    folded = unicodedata.normalize("NFKC", ESCAPE.sub("", text)).casefold()
    return " ".join(unicodedata.normalize("NFKC", INVISIBLE.sub("", folded)).split())


def shingles(normal: str, vocabulary: defaultdict[str, int]) -> np.ndarray:
    """The distinct 5-grams, as 64-bit hashes of their tokens' numbers."""
    tokens = ASCII_TOKEN.findall(normal) if normal.isascii() else TOKEN.findall(normal)
    numbers = np.fromiter(map(vocabulary.__getitem__, tokens), np.uint64, len(tokens))
    grams = np.zeros(max(len(numbers) - NGRAM + 1, 0), np.uint64)
    for shift in range(NGRAM):
        grams = (grams + numbers[shift : shift + len(grams)]) * np.uint64(0x9E3779B97F4A7C15)
        grams ^= grams >> np.uint64(32)
    return np.unique(grams)


def rarest_first(sets: list[np.ndarray]) -> list[np.ndarray]:
    """The same sets, with shingles renumbered and sorted by how many sets hold them."""
    _, inverse, counts = np.unique(np.concatenate(sets), return_inverse=True, return_counts=True)
    ranks = np.empty(len(counts), np.int32)
    ranks[np.argsort(counts, kind="stable")] = np.arange(len(counts))
    return [np.sort(part) for part in np.split(ranks[inverse], np.cumsum([len(one) for one in sets])[:-1])]


def candidates(sets: list[np.ndarray]) -> Iterator[tuple[int, np.ndarray]]:
    """Each set with all that could reach the threshold with it and are no larger.

    Two sets that share k shingles share one among the first size - k + 1 of each, in any fixed
    order. Here k is at least t of the larger set and 2t / (1 + t) of the smaller, so no pair is lost.
    """
    sizes = np.array([len(one) for one in sets])
    prefixes = [one[: len(one) * (OUT_OF - SHARED) // (OUT_OF + SHARED) + 1] for one in sets]
    keys = np.concatenate(prefixes)
    order = np.argsort(keys)
    keys, owners = keys[order], np.repeat(np.arange(len(sets)), [len(prefix) for prefix in prefixes])[order]
    for number, one in enumerate(sets):
        probe = one[: len(one) * (OUT_OF - SHARED) // OUT_OF + 1]
        starts = np.searchsorted(keys, probe)
        lengths = np.searchsorted(keys, probe, "right") - starts
        others = np.unique(owners[np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())])
        yield number, others[(sizes[others] <= len(one)) & (sizes[others] * OUT_OF >= len(one) * SHARED)]


def components(sets: list[np.ndarray]) -> np.ndarray:
    labels = np.arange(len(sets))
    held = np.zeros(sum(len(one) for one in sets), bool)
    for number, others in candidates(sets):
        held[sets[number]] = True
        for other in others[labels[others] != labels[number]].tolist():
            if labels[other] != labels[number]:
                shared = np.count_nonzero(held.take(sets[other]))
                if shared * OUT_OF >= (len(sets[number]) + len(sets[other]) - shared) * SHARED:
                    labels[labels == labels[other]] = labels[number]
        held[sets[number]] = False
    return labels


def oracle(corpus: Path) -> dict[str, list[int]]:
    """Each document's exact group and cluster, by id."""
    vocabulary = defaultdict[str, int](itertools.count(1).__next__)
    numbers: dict[bytes, int] = {}
    groups: dict[str, int] = {}
    sets: list[np.ndarray] = []
    with corpus.open("rb") as lines:
        for record in map(json.loads, lines):
            if record["id"] in groups:
                sys.exit(f"{corpus} repeats the id {record['id']}")
            normal = normalise(record["text"])
            groups[record["id"]] = numbers.setdefault(hashlib.sha256(normal.encode()).digest(), len(sets))
            if len(numbers) > len(sets):
                sets.append(shingles(normal, vocabulary))
    labels = components(rarest_first(sets))
    return {name: [group, int(labels[group])] for name, group in groups.items()}


def cached_oracle(corpus: Path) -> dict[str, list[int]]:
    with corpus.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.sha256(Path(__file__).read_bytes()))
    path = CACHE / f"clusters-{digest.hexdigest()[:16]}.json"
    if not path.exists():
        print("Comparing the documents by brute force, once for this corpus", file=sys.stderr)
        CACHE.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_text(json.dumps(oracle(corpus)))
        path.with_suffix(".part").rename(path)
    answer: dict[str, list[int]] = json.loads(path.read_text())
    return answer


def dedupd_clusters(binary: Path, corpus: Path) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("DEDUPD_")}
    with tempfile.TemporaryDirectory() as folder:
        for arguments in (["ingest", str(corpus)], ["snapshot", "freeze", "all"], ["snapshot", "members", "all"]):
            command = [str(binary.resolve()), "--data", f"{folder}/store", "--json", *arguments]
            output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
    return {member["id"]: member["duplicateClusterId"] for member in map(json.loads, output.splitlines())}


def splits(names: list[str], whole: Sequence[Hashable], parts: Sequence[Hashable]) -> list[tuple[str, str]]:
    """A pair of ids for each extra piece into which `parts` cuts a class of `whole`."""
    pieces = defaultdict[Hashable, dict[Hashable, str]](dict)
    for name, outer, inner in zip(names, whole, parts, strict=True):
        pieces[outer].setdefault(inner, name)
    return [pair for piece in pieces.values() for pair in itertools.pairwise(piece.values())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--corpus", type=Path, required=True, metavar="FILE")
    parser.add_argument("--binary", type=Path, default=Path(__file__).parents[2] / "target/release/dedupd")
    options = parser.parse_args()
    answer = dedupd_clusters(options.binary, options.corpus)
    truth = cached_oracle(options.corpus)
    if answer.keys() != truth.keys():
        sys.exit("The snapshot's members are not the corpus's documents")
    names = list(truth)
    groups, clusters = zip(*truth.values(), strict=True)
    found = [answer[name] for name in names]
    merges = len(set(groups)) - len(set(clusters))
    parted, missed, false = splits(names, groups, found), splits(names, clusters, found), splits(names, found, clusters)
    recall = 1 - len(missed) / max(merges, 1)
    print("| Measure | Count | Target |\n|---|---|---|")
    print(f"| Documents | {len(names):,} | |")
    print(f"| Exact duplicates | {len(names) - len(set(groups)):,} | |")
    print(f"| Exact duplicates that dedupd left apart | {len(parted):,} | 0 |")
    print(f"| True merges beyond exact duplicates | {merges:,} | |")
    print(f"| Found by dedupd | {merges - len(missed):,} ({recall:.3%}) | {TARGET_RECALL:.1%} |")
    print(f"| False merges | {len(false):,} | 0 |")
    for kind, pairs in (("missed", missed), ("false", false)):
        for first, second in pairs[:20]:
            print(f"{kind}: the clusters of {first} and {second}", file=sys.stderr)
    sys.exit(1 if parted or false or recall < TARGET_RECALL else 0)


if __name__ == "__main__":
    main()
