"""Single requests to a daemon that holds a million documents: idle, beside an ingest, and many at once."""

import itertools
import sys
import time
from collections.abc import Iterable

import section_stored
from bench import Bench, Trial
from inputs import HERE, Input, short_documents
from latency import CHECK, HEALTH, WARM_UP, Samples, back_to_back, check, show, spreads, texts_to_check
from process import Cost, Process, expect
from report import Target, at_least, table, targets
from store import Daemon, Store
from wire import Connection

INGESTED = 300_000
ONE, MANY = 1, 64
POSTED = {ONE: 3_000, MANY: 40_000}
# Without a pause the checks would take a core from the ingest, and crowd into its quiet moments.
PAUSE = 0.002
IDLE, BUSY = "The same, 2 ms apart", "The same, 2 ms apart, during an ingest"


class Load:
    def __init__(self, bench: Bench, store: Store, daemon: Daemon) -> None:
        self.bench, self.store, self.daemon = bench, store, daemon
        self.texts, self.sent = texts_to_check(bench), 0
        self.ingest_rates: list[float] = []

    def unseen(self, count: int) -> Input:
        """Documents that the store does not have. Returns once the daemon is at rest."""
        path, count = self.store.folder / "unseen.jsonl", self.bench.scaled(count)
        documents = short_documents(self.bench.inputs["million.jsonl"], self.sent, count, path)
        self.sent += count
        self.daemon.settle()
        return documents

    def paced(self, texts: Iterable[str]) -> list[float]:
        seconds = []
        with Connection(self.store.socket) as connection:
            for text in texts:
                seconds.append(check(connection, text))
                time.sleep(PAUSE)
        return seconds

    def checks(self) -> Samples:
        documents = self.unseen(INGESTED)
        samples = back_to_back(self.store, self.texts) | {IDLE: self.paced(self.texts)[WARM_UP:]}
        ingest = self.store.start("ingest", documents.path)
        samples[BUSY] = self.paced(itertools.takewhile(lambda _: ingest.running(), itertools.cycle(self.texts)))
        self.ingest_rates.append(documents.count / self.store.ingested(ingest, documents)[0].wall)
        return samples

    def posts(self) -> Trial:
        rows = {}
        for clients, count in POSTED.items():
            documents, stored = self.unseen(count), self.stored()
            before = self.daemon.process.cpu_so_far()
            process = Process([sys.executable, HERE / "clients.py", self.store.socket, documents.path, str(clients)])
            process.wait()
            cpu, own = self.daemon.process.cpu_so_far() - before, process.json()
            expect("documents stored", self.stored() - stored, documents.count)
            cost = Cost(cpu, own["wall"], self.daemon.process.peak_mib_so_far())
            rows[str(clients)] = cost, f"{own['cpu'] / own['wall']:.0%}"
        return rows

    def stored(self) -> int:
        return int(self.store.call("status")[1]["documents"])


def run(bench: Bench) -> None:
    _, store = section_stored.measured(bench, "million.jsonl")
    with store.serving() as daemon:
        load = Load(bench, store, daemon)
        title = f"Latency, with a daemon that holds {load.stored():,} documents of 60 words and GSM8K"
        times = spreads(bench, load.checks)
        show(title, times)
        print(f"\nThe ingest beside the checks stored {min(load.ingest_rates):,.0f} documents a second.")
        posts = bench.median(load.posts)
    rates, rows = {}, []
    for clients, count in POSTED.items():
        (cost, busy), count = posts[str(clients)], bench.scaled(count)
        rates[clients] = count / cost.wall
        rows.append([str(clients), f"{count:,}", f"{rates[clients]:,.0f}", f"{1e6 * cost.cpu / count:,.0f}", busy])
    columns = ["Clients", "Documents", "Documents a second", "Daemon's CPU µs each", "Clients' use of one core"]
    table("Single durable documents, posted to that daemon", columns, rows)
    goals = [
        Target("One check: p99 ÷ `/healthz`'s", times[CHECK].p99 / times[HEALTH].p99, "5", "2"),
        Target("One check during an ingest: p99 ÷ idle p99", times[BUSY].p99 / times[IDLE].p99, "10", "3"),
        Target(f"{MANY} clients: rate ÷ one client's", rates[MANY] / rates[ONE], "10", "30", at_least),
    ]
    targets("Latency", goals)
