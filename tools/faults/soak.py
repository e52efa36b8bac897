#!/usr/bin/env python3
"""Keeps a daemon busy on loopback, and checks that it answers, stays the same size and loses nothing.

Each client has its own token and connection. 8 ingest seeded documents, by turns one record and a stream of
nine. 32 ask for a check, an explanation, the status or a membership, about documents that were acknowledged,
and judge the answer. One more freezes, activates and prunes, and rests eight times as long as that took.
Any status but 200 and 429 is a fault.

The daemon's anonymous memory (RssAnon, which leaves out the binary's pages) and its open files are sampled
five times a second. Memory must never pass --memory-mib. The first quarter of the run is left for caches and
memtables to fill. From the second quarter's median to the last quarter's, memory may then grow by a tenth of
the budget, and open files by 20. A run of under 10 minutes is all warm-up, so its growth is not judged.

SIGTERM comes while the clients are at work, and the daemon must exit with status 0 within 10 seconds. Then
`doctor` must be clean, and a new snapshot must list the key of every acknowledged document.
"""

import argparse
import http.client
import itertools
import json
import os
import random
import re
import resource
import statistics
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from harness import PATIENCE, Corpus, Daemon, Fault, Store, expect, output_of, parser, run_tool

INGESTERS, QUERIERS = 8, 32
FIRST_DOCUMENTS, STREAMED = 200, 9
LEAST_JUDGED_MINUTES, MEMORY_GROWTH, FILE_GROWTH = 10, 0.1, 20
MOST_SECONDS_TO_EXIT = 10


class Client:
    def __init__(self, port: int, token: str, seed: str) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
        self.token, self.chance = token, random.Random(seed)
        self.seconds, self.refusals = defaultdict[str, list[float]](list), 0

    def ask(self, kind: str, path: str, *records: object) -> list[Any]:
        """Gets the path, or posts the records to it. Returns the reply's lines."""
        media_type = "application/x-ndjson" if len(records) > 1 else "application/json"
        body = "".join(json.dumps(record) + "\n" for record in records).encode()
        headers = {"Authorization": f"Bearer {self.token}"} | ({"Content-Type": media_type} if records else {})
        while True:
            began = time.monotonic()
            self.connection.request("POST" if records else "GET", path, body or None, headers)
            response = self.connection.getresponse()
            reply = response.read()
            if response.status != 429:
                break
            self.refusals += 1
            time.sleep(float(response.headers["Retry-After"]))
        if response.status != 200:
            raise Fault(f"{kind}: {path} answered {response.status}: {reply[:500]!r}")
        self.seconds[kind].append(time.monotonic() - began)
        return [json.loads(line) for line in reply.splitlines()]


class Load:
    """What the clients do. Each step returns how long its client should take over it, rest included."""

    def __init__(self, corpus: Corpus, rate: float) -> None:
        self.corpus, self.interval = corpus, (INGESTERS + QUERIERS) / rate
        self.numbers, self.freezes = itertools.count(FIRST_DOCUMENTS), itertools.count(1)
        self.acknowledged, self.keys = list(range(FIRST_DOCUMENTS)), set[str]()
        # The latest snapshot, and how many documents had been acknowledged when it began.
        self.snapshot, self.pruned = ("soak-0", FIRST_DOCUMENTS), 0
        self.faults = list[str]()
        self.ending, self.ended = threading.Event(), threading.Event()

    def ingest(self, client: Client) -> float:
        kind, count = client.chance.choice([("ingest one", 1), ("ingest stream", STREAMED)])
        numbers = [next(self.numbers) for _ in range(count)]
        verdicts = client.ask(kind, "/v1/documents", *map(self.corpus.document, numbers))
        self.keys.update([verdict["key"] for verdict in verdicts if "key" in verdict])
        expect(kind, [verdict.get("id", verdict) for verdict in verdicts], [f"doc-{number}" for number in numbers])
        self.acknowledged.extend(numbers)
        return self.interval

    def query(self, client: Client) -> float:
        kind = client.chance.choice(["check", "explain", "status", "membership"])
        (snapshot, frozen), known = self.snapshot, len(self.acknowledged)
        number = self.acknowledged[client.chance.randrange(frozen if kind == "membership" else known)]
        if kind == "check":
            [verdict] = client.ask(kind, "/v1/check", {"text": self.corpus.text(number)})
            # A query token is told nothing but the verdict on a text that matches a hidden set.
            duplicate = None if verdict["contamination"] == "contaminated" else "exact"
            expect(f"a check of the text of doc-{number}", verdict["duplicate"], duplicate)
        elif kind == "status":
            [status] = client.ask(kind, "/v1/status")
            if status["documents"] < known:
                raise Fault(f"the status has {status['documents']} documents after {known} were acknowledged")
        else:
            route = "documents" if kind == "explain" else f"snapshots/{snapshot}/members"
            [found] = client.ask(kind, f"/v1/{route}/doc-{number}")
            expect(kind, (found[0] if kind == "explain" else found)["id"], f"doc-{number}")
        return self.interval

    def freeze(self, client: Client) -> float:
        began, name, known = time.monotonic(), f"soak-{next(self.freezes)}", len(self.acknowledged)
        [manifest] = client.ask("freeze", f"/v1/snapshots/{name}", {"activate": True})
        expect(f"the state of {name} ({manifest['reasons']})", manifest["state"], "READY")
        self.snapshot = name, known
        self.pruned += len(client.ask("prune", "/v1/prune", {"keep": 3})[0])
        # The daemon closes a connection that rests for long.
        client.connection.close()
        return max(2.0, 9 * (time.monotonic() - began))

    def repeat(self, step: Callable[[Client], float], client: Client) -> None:
        rest = client.chance.uniform(0, self.interval)
        with closing(client.connection):
            while not self.ended.wait(rest):
                began = time.monotonic()
                try:
                    rest = began + step(client) * client.chance.uniform(0.5, 1.5) - time.monotonic()
                except Exception as error:
                    # Once the daemon has been told to stop, it may refuse or hang up.
                    if not self.ending.is_set():
                        self.faults.append(f"{step.__name__}: {type(error).__name__}: {error}")
                    return


def sample(daemon: Daemon) -> tuple[float, int]:
    """Anonymous memory in MiB, and open files."""
    folder = Path(f"/proc/{daemon.child.pid}")
    found = daemon.is_running() and re.search(r"RssAnon:\s+(\d+) kB", (folder / "status").read_text())
    if not found:
        raise daemon.failure("died")
    return int(found[1]) / 1024, len(os.listdir(folder / "fd"))


def growth(label: str, values: list[float]) -> float:
    """Prints each quarter's median, and returns the rise from the second to the last."""
    medians = [statistics.median(values[len(values) * n // 4 : len(values) * (n + 1) // 4]) for n in range(4)]
    print(f"{label}: {', '.join(f'{median:.0f}' for median in medians)} by quarter; at most {max(values):.0f}")
    return medians[3] - medians[1]


def print_requests(clients: list[Client]) -> Counter[str]:
    counts = Counter[str]()
    print(f"{'Request':14} {'answered':>9} {'p50 ms':>8} {'p99 ms':>8} {'most ms':>8}")
    for kind in sorted({kind for client in clients for kind in client.seconds}):
        seconds = sorted(each for client in clients for each in client.seconds.get(kind, []))
        figures = (seconds[round(share * (len(seconds) - 1))] * 1000 for share in (0.5, 0.99, 1))
        print(f"{kind:14} {len(seconds):9,}", *(f"{figure:8.1f}" for figure in figures))
        counts[kind] = len(seconds)
    print(f"Refused with 429: {sum(client.refusals for client in clients)}")
    return counts


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def main(options: argparse.Namespace, folder: Path) -> None:
    corpus, store = Corpus(options.seed), Store(options.binary, folder / "data", "--memory", f"{options.memory_mib}MiB")
    load, samples = Load(corpus, options.rate), list[tuple[float, int]]()
    steps = [(load.ingest, "ingest")] * INGESTERS + [(load.query, "query")] * QUERIERS + [(load.freeze, "builder")]
    with store.serving("--listen", "127.0.0.1:0") as daemon:
        store.call("eval", "add", "benchmark", corpus.write_benchmark(folder / "benchmark.jsonl"))
        first = corpus.write_documents(folder / "first.jsonl", FIRST_DOCUMENTS)
        load.keys.update(keys(output_of(store.command("ingest", first, "--verdicts", "-"))))
        store.call("snapshot", "freeze", load.snapshot[0])
        clients, threads = list[Client](), list[threading.Thread]()
        for number, (step, role) in enumerate(steps):
            clients.append(Client(daemon.port(), store.token(role, f"client-{number}"), f"{options.seed} {number}"))
            threads.append(threading.Thread(target=load.repeat, args=(step, clients[-1]), daemon=True))
        began, spent = time.monotonic(), cpu_seconds()
        for thread in threads:
            thread.start()
        while not load.faults and (time.monotonic() - began < options.minutes * 60 or len(samples) < 4):
            samples.append(sample(daemon))
            time.sleep(0.2)
        load.ending.set()
        seconds_to_exit = daemon.stop()
        load.ended.set()
        for thread in threads:
            thread.join()
        seconds = time.monotonic() - began
        if load.faults:
            raise Fault(f"after {seconds:.0f} s: {load.faults[0]}\nThe daemon's log ends:\n{daemon.said()[-1000:]}")

    answered = print_requests(clients)
    print(f"{seconds:.0f} s on {(cpu_seconds() - spent) / seconds:.2f} cores, clients included")
    print(f"{len(load.keys):,} documents acknowledged, {answered['freeze']} snapshots frozen, {load.pruned} pruned")
    more_memory = growth("Anonymous memory, MiB", [memory for memory, _ in samples])
    more_files = growth("Open files", [files for _, files in samples])
    print(f"Exit after SIGTERM: {seconds_to_exit:.2f} s", flush=True)

    store.call("doctor")
    store.call("snapshot", "freeze", "last")
    lost = load.keys - keys(output_of(store.command("snapshot", "members", "last")))
    is_judged = options.minutes >= LEAST_JUDGED_MINUTES
    faults = {
        f"{len(lost)} acknowledged documents were lost": bool(lost),
        "no freeze ended during the run": not answered["freeze"],
        f"the exit took over {MOST_SECONDS_TO_EXIT} s": seconds_to_exit > MOST_SECONDS_TO_EXIT,
        f"memory passed {options.memory_mib} MiB": max(samples)[0] > options.memory_mib,
        f"memory grew by {more_memory:.0f} MiB": is_judged and more_memory > MEMORY_GROWTH * options.memory_mib,
        f"open files grew by {more_files:.0f}": is_judged and more_files > FILE_GROWTH,
    }
    if any(faults.values()):
        raise Fault("; ".join(fault for fault, holds in faults.items() if holds))
    print("The store is sound, and holds every acknowledged document.")
    print("Memory and open files are flat." if is_judged else "The run is too short to judge flatness.")


def keys(lines: str) -> set[str]:
    return {json.loads(line)["key"] for line in lines.splitlines()}


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--minutes", type=float, required=True, metavar="M", help="how long the clients work")
    arguments.add_argument("--rate", type=float, default=400, metavar="N", help="requests a second (default: 400)")
    arguments.add_argument("--memory-mib", type=int, default=256, metavar="N", help="the budget (default: 256)")
    run_tool(main, arguments.parse_args())
