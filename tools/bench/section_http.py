"""The latency of one check on a small store, against that of a request or a command that does nothing."""

from bench import Bench
from latency import WARM_UP, Samples, back_to_back, expect_verdict, show, spreads, texts_to_check
from process import Process
from report import Target, targets
from store import ANSWERED, Store

COMMANDS = 200
VERSION, CHECK_TEXT = "`dedupd --version`", "`dedupd check --text`, 4 KB"


def commands(store: Store, texts: list[str]) -> Samples:
    idle, checks = [], []
    for text in texts[: WARM_UP + COMMANDS]:
        idle.append(Process([store.binary, "--version"]).wait().wall)
        process = store.start("check", f"--text={text}")
        checks.append(process.wait(ANSWERED).wall)
        expect_verdict(process.output.read())
    return {VERSION: idle[WARM_UP:], CHECK_TEXT: checks[WARM_UP:]}


def run(bench: Bench) -> None:
    stored, texts = bench.inputs["english.jsonl"], texts_to_check(bench)
    with bench.store() as store:
        store.register(bench.eval_set("gsm8k_test"))
        store.ingest(stored)
        with store.serving():
            results = spreads(bench, lambda: back_to_back(store, texts) | commands(store, texts))
    show(f"Latency, with a daemon that holds {stored.count:,} pages and GSM8K", results)
    ratio = results[CHECK_TEXT].p50 / results[VERSION].p50
    targets("One command", [Target("`check --text` with a daemon: p50 ÷ `--version`'s", ratio, "3", "1.5")])
