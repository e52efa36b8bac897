"""Deduplicate the JSONL files of FOLDER/in into FOLDER/out with datatrove: python_datatrove.py WAY FOLDER

WAY is `minhash` for datatrove's four stages, set up as in slow_peers.py; `exact` or `near` for dedupd's step, with the
daemon of FOLDER/data; or `copy` for the reader and the writer alone. All use the local executor and two workers.
"""

import os
import sys
from typing import Any

# datatrove imports the Hugging Face client.
os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", DO_NOT_TRACK="1", OPENBLAS_NUM_THREADS="1")

from datatrove.executor import LocalPipelineExecutor  # noqa: E402
from datatrove.pipeline.readers import JsonlReader  # noqa: E402
from datatrove.pipeline.writers import JsonlWriter  # noqa: E402
from peers import BANDS, NGRAM, ROWS, WORKERS  # noqa: E402


def execute(*steps: Any, tasks: int = WORKERS) -> None:
    logs = f"logs/{len(os.listdir('logs'))}"
    # Forked, so that the workers' CPU time counts as this process's.
    LocalPipelineExecutor(list(steps), tasks, min(tasks, WORKERS), logs, start_method="fork").run()


def minhash() -> Any:
    """Runs the first three stages, and returns the fourth."""
    from datatrove.pipeline import dedup
    from datatrove.utils.word_tokenizers import WhitespaceTokenizer

    config = dedup.MinhashConfig(n_grams=NGRAM, num_buckets=BANDS, hashes_per_bucket=ROWS)
    tokenizer = WhitespaceTokenizer()
    tokenizer.word_tokenize = str.split
    execute(JsonlReader("in"), dedup.MinhashDedupSignature("signatures", config, language=tokenizer))
    execute(dedup.MinhashDedupBuckets("signatures", "pairs", config=config, lines_to_buffer=1000), tasks=BANDS)
    execute(dedup.MinhashDedupCluster("pairs", "removals", config, lines_to_buffer=1000), tasks=1)
    return dedup.MinhashDedupFilter("removals")


def ours(drop_near: bool) -> Any:
    from dedupd import Client
    from dedupd.datatrove import DedupdFilter

    return DedupdFilter(Client(data="data"), drop_near=drop_near)


def main() -> None:
    way, folder = sys.argv[1:]
    os.chdir(folder)
    os.mkdir("logs")
    steps = [] if way == "copy" else [minhash() if way == "minhash" else ours(way == "near")]
    execute(JsonlReader("in"), *steps, JsonlWriter("out", compression=None))


if __name__ == "__main__":
    main()
