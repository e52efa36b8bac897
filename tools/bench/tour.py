"""Every command in turn on one store, in an order that gives each something to do."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench import Trial
from inputs import Input
from process import Cost, Process, expect
from store import ANSWERED, Daemon, Store, expect_ready, exported_bytes

QUESTION = "How many ferries cross the grey harbour between the old lighthouse and the northern pier each morning?"
# The id of a document that holds the question, and the name of the snapshot that stays active.
LEAK, SNAPSHOT = "leak", "first"


class Tour:
    """`costs` has a row for each call, named by the command and then any remark after a comma."""

    def __init__(self, store: Store, daemon: Daemon | None, documents: Input, gsm8k: Path) -> None:
        self.store, self.daemon, self.documents, self.gsm8k = store, daemon, documents, gsm8k
        self.costs: Trial = {}
        self.total = documents.count + 1
        self.leak = self.write("leak.jsonl", {"id": LEAK, "text": QUESTION})

    def write(self, name: str, record: dict[str, str]) -> Path:
        path = self.store.folder / name
        path.write_text(json.dumps(record) + "\n")
        return path

    def timed(self, label: str, action: Callable[[], tuple[Cost, Any]]) -> Any:
        before = self.daemon.process.cpu_so_far() if self.daemon else 0
        cost, result = action()
        served = self.daemon.process.cpu_so_far() - before if self.daemon else 0
        self.costs[label] = cost.beside(Cost(served, 0, 0)), ""
        return result

    def finish(self, label: str, *arguments: str | Path, statuses: tuple[int, ...] = (0,)) -> Process:
        def action() -> tuple[Cost, Process]:
            process = self.store.start(*label.split(",")[0].split(), *arguments)
            return process.wait(statuses), process

        process: Process = self.timed(label, action)
        return process

    def call(self, label: str, *arguments: str | Path, statuses: tuple[int, ...] = (0,), **wanted: object) -> Any:
        """Runs a command whose reply must have the wanted fields."""
        reply = self.finish(label, *arguments, statuses=statuses).json()
        expect(f"the reply of `{label}`", {field: reply[field] for field in wanted}, wanted)
        return reply

    def listing(self, label: str, *names: str) -> None:
        expect(f"the names from `{label}`", {row["name"] for row in self.call(label)}, set(names))

    def documents_and_sets(self) -> None:
        self.timed("ingest", lambda: self.store.ingest(self.documents))
        self.call("ingest, one document", self.leak, new=1)
        self.call("eval add, GSM8K", "gsm8k", self.gsm8k, added=True)
        quiz = self.write("quiz.jsonl", {"id": "ferry", "question": QUESTION, "answer": "seven"})
        self.call("eval add, one member", "quiz", quiz, members=1)
        self.finish("eval wait")
        self.finish("completions", "bash")
        self.finish("manpages", self.store.folder / "man")
        self.call("status", documents=self.total, scan=None)
        self.listing("eval list", "gsm8k", "quiz")
        self.finish("eval pack", "gsm8k", "--reveal-hidden", "--out", self.store.folder / "sets.pack")
        self.call("eval impact", "quiz", statuses=(1,), leakedMembers=["ferry"])
        self.timed("check, every document", lambda: self.store.check(self.documents))
        self.call("check, one text", "--text", QUESTION, statuses=(1,), contamination="contaminated")
        expect("the explanation", self.call("explain", LEAK)[0]["contamination"], "contaminated")
        expect("approvals", len(self.call("eval approve", "quiz", LEAK, "--reason", "benchmark")), 1)

    def snapshots(self) -> None:
        self.timed("snapshot freeze", lambda: self.store.freeze(self.total, SNAPSHOT))
        self.call("snapshot activate", SNAPSHOT, activeSnapshot=SNAPSHOT)
        night = self.call("nightly")["manifest"]
        expect_ready(night, self.total)
        self.call("snapshot rollback", activeSnapshot=SNAPSHOT)
        self.listing("snapshot list", SNAPSHOT, night["name"])
        self.call("snapshot show", SNAPSHOT, state="READY")
        expect("members", self.finish("snapshot members", SNAPSHOT).lines(), self.total)
        self.call("snapshot diff", SNAPSHOT, night["name"], unchanged=self.total)
        self.call("snapshot verify", SNAPSHOT, ok=True)
        for kind in ("jsonl", "parquet"):
            out = self.store.folder / kind
            exported_bytes(self.call(f"snapshot export, {kind}", SNAPSHOT, "--format", kind, "--out", out), out)
        page = self.store.folder / "report.html"
        self.call("report", SNAPSHOT, "--out", page, active=True)
        expect("a whole report", "</html>" in page.read_text(), True)
        out = self.store.folder / "run"
        manifest = self.call("run, of one more file", self.leak, "--out", out, statuses=ANSWERED)["manifest"]
        expect_ready(manifest, self.total)
        exported_bytes(manifest, out)
        expect("pruned snapshots", self.call("snapshot prune", "--keep", "1"), [night["name"]])

    def gate(self) -> None:
        permit = self.call("permit request", "--run", "bench", "--kind", "train", snapshot=SNAPSHOT)["permit"]
        self.call("permit check", permit, permit=permit)
        self.call("model add", "model", "--permit", permit, snapshots=[SNAPSHOT])
        self.call("model show", "model", permit=permit)
        self.listing("model list", "model")
        fence = self.call("eval retire", "quiz")[0]["retiredAt"]
        self.call("snapshot recertify", SNAPSHOT, benchmarkFence=fence)
        expect("a log of the retirement", b"eval retire" in self.finish("log").output.read(), True)
        self.call("token create", "--role", "query", "--name", "bench", role="query")
        self.listing("token list", "bench")
        self.call("token revoke", "bench", name="bench")

    def reviews(self) -> None:
        pairs = self.store.folder / "pairs.jsonl"
        self.call("review sample", SNAPSHOT, "--seed", "1", "--out", pairs, snapshot=SNAPSHOT)
        with pairs.open() as lines:
            labels = self.write("labels.jsonl", {"pair": json.loads(next(lines))["pair"], "label": "agree"})
        self.call("review import", labels, "--by", "model", "--name", "bench", labelled=1)
        expect("labels", self.call("review show")[0]["labelledByModels"], 1)

    def policies(self) -> None:
        strict = self.timed("policy init", lambda: self.store.stricter_policy("strict"))
        comparison = self.call("policy shadow", strict, state="compared")["comparison"]
        self.listing("policy list", "strict")
        changes = comparison["newlyKept"] + comparison["newlyDropped"]
        expect("changes", self.finish("policy changes", "strict").lines(), changes)
        expect("notes", len(self.call("policy note", "strict", "timed")["notes"]), 1)
        self.call("policy promote", "strict", state="promoted")
        self.call("policy show", policy="strict")
        _, spare = self.store.stricter_policy("spare")
        self.call("policy shadow, a second", spare, state="compared")
        self.call("policy discard", "spare", state="discarded")

    def upkeep(self) -> None:
        backup = self.store.folder / "backup"
        self.call("backup", backup, documents=self.total)
        self.call("backup, again", backup, documents=self.total)
        self.call("doctor", ok=True, documents=self.total)
        if not self.daemon:
            # These never use a daemon.
            self.call("doctor, --repair", "--repair", ok=True, documents=self.total)
            with Store(self.store.binary, self.store.folder) as spare:
                restored = self.timed("restore", lambda: spare.call("restore", backup))
            expect("restored documents", restored["documents"], self.total)
            audit = self.call("audit", "--train", self.documents.path, "--test", self.leak, leaked=False)
            expect("audited documents", sum(audit["documents"].values()), self.total)
        self.call("delete", LEAK, deleted=1)

    def run(self) -> Trial:
        for part in (self.documents_and_sets, self.snapshots, self.gate, self.reviews, self.policies, self.upkeep):
            part()
        return self.costs
