"""Cluster a JSONL corpus with the two best-known peers: slow_peers.py datasketch|datatrove CORPUS.jsonl

The shingles, bands and workers are those of peers.py, as is the reader. Neither peer stores the documents, verifies
a pair or decontaminates. Both are set up for speed: datasketch gets xxHash in place of SHA-1 and no MinHashLSH, and
datatrove a split at white space in place of spaCy, with its first three stages called without an executor.
"""

import functools
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# datatrove imports the Hugging Face client.
os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", DO_NOT_TRACK="1", OPENBLAS_NUM_THREADS="1")

import numpy as np  # noqa: E402
from peers import BANDS, FOLD, NGRAM, PERMUTATIONS, ROWS, WORKERS, band_keys, batches, components, in_workers  # noqa: E402


def texts(path: str, worker: int) -> Iterator[bytes]:
    return (text for batch in batches(path, worker) for text in batch)


def shingles(text: bytes) -> set[bytes]:
    words = text.translate(FOLD).split()
    return {b" ".join(words[at : at + NGRAM]) for at in range(max(1, len(words) - NGRAM + 1))}


def datasketch_share(path: str, worker: int) -> np.ndarray:
    from datasketch import MinHash
    from xxhash import xxh32_intdigest

    sketches = MinHash.generator(map(shingles, texts(path, worker)), num_perm=PERMUTATIONS, hashfunc=xxh32_intdigest)
    return band_keys(np.array([sketch.hashvalues for sketch in sketches]))


def with_datasketch(path: str) -> tuple[int, int]:
    # Before the workers fork, so that it is loaded once.
    import datasketch  # noqa: F401

    labels = components(in_workers(datasketch_share, path))
    return len(labels), int((labels != np.arange(len(labels))).sum())


def datatrove_share(config: Any, folder: str, path: str, worker: int) -> np.ndarray:
    """Writes signatures, and returns the number of documents."""
    from datatrove.data import Document
    from datatrove.pipeline.dedup import MinhashDedupSignature
    from datatrove.utils.word_tokenizers import WhitespaceTokenizer

    # Despite its name, it would hand the words to spaCy.
    tokenizer = WhitespaceTokenizer()
    tokenizer.word_tokenize = str.split
    stage = MinhashDedupSignature(folder, config, language=tokenizer)
    stage.run((Document(text.decode(), str(at)) for at, text in enumerate(texts(path, worker))), worker, WORKERS)
    return np.array([stage.stats["total"].total])


def with_datatrove(path: str) -> tuple[int, int]:
    from datatrove.pipeline.dedup import MinhashConfig, MinhashDedupBuckets, MinhashDedupCluster

    config = MinhashConfig(n_grams=NGRAM, num_buckets=BANDS, hashes_per_bucket=ROWS)
    with tempfile.TemporaryDirectory() as folder:
        signatures, pairs, removals = (f"{folder}/{name}" for name in ("signatures", "pairs", "removals"))
        counts = in_workers(functools.partial(datatrove_share, config, signatures), path)
        for band in range(BANDS):
            MinhashDedupBuckets(signatures, pairs, config=config, lines_to_buffer=1000).run(None, band, BANDS)
        MinhashDedupCluster(pairs, removals, config, lines_to_buffer=1000).run()
        # Four bytes name a document.
        return int(counts.sum()), sum(file.stat().st_size for file in Path(removals).glob("*.remove")) // 4


def main() -> None:
    peers = {"datasketch": with_datasketch, "datatrove": with_datatrove}
    if len(sys.argv) != 3 or sys.argv[1] not in peers:
        sys.exit(__doc__)
    documents, removed = peers[sys.argv[1]](sys.argv[2])
    print(f"{documents} documents, {removed} removed")


if __name__ == "__main__":
    main()
