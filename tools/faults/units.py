#!/usr/bin/env python3
"""Checks the files in systemd/, without a running systemd and without installing anything.

They are laid out under a temporary root, beside a copy of the system's own units. There:
- `systemd-sysusers` must make the services' user, and `systemd-analyze verify` must pass without a word;
- `systemd-analyze security --offline=true` must score each service under 2.0;
- each service's ExecStart is run with the shipped dedupd.toml, its paths moved under that root, where only the
  folders that the service asks for exist. The file must also be accepted with its examples uncommented;
- the daemon must send READY=1, WATCHDOG=1 again and again (the period is shortened), and STOPPING=1;
- the timer's command must freeze a dated snapshot, activate it and prune, with the daemon and without. Over
  documents of unknown provenance it must exit 1, and leave the active snapshot and the older ones alone;
- both run under strace, the daemon through ingest, scan, freeze, export, backup, delete and doctor too, and each
  system call must be one that the service's SystemCallFilter allows.

The rest of the sandbox (mounts, the user, address families) is scored, but not applied.
Needs systemd-analyze, systemd-sysusers and strace.
"""

import argparse
import re
import shlex
import shutil
import socket
import threading
import time
import tomllib
from collections import defaultdict
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from harness import Command, Corpus, Daemon, Fault, Process, Store, expect, output_of, parser, run_tool, write_lines

SHIPPED = Path(__file__).resolve().parents[2] / "systemd"
DAEMON, NIGHTLY, TIMER = "dedupd.service", "dedupd-nightly.service", "dedupd-nightly.timer"
UNITS, CONFIG = "etc/systemd/system", "etc/dedupd/dedupd.toml"
SCORE_LIMIT = 2.0
WATCHDOG_SECONDS, DOCUMENTS = 0.4, 300


@cache
def system_calls(name: str) -> frozenset[str]:
    """The calls in a group such as @system-service, or else the one call of that name."""
    if not name.startswith("@"):
        return frozenset([name])
    lines = output_of(["systemd-analyze", "syscall-filter", name]).splitlines()[1:]
    members = [line.strip() for line in lines if line.strip() and not line.strip().startswith("#")]
    return frozenset().union(*map(system_calls, members))


class Service:
    def __init__(self, root: Path, name: str) -> None:
        self.root, self.name, self.trace = root, name, root / f"{name}.trace"
        self.settings = defaultdict[str, list[str]](list)
        for key, value in re.findall(r"^(\w+)=(.*)$", (SHIPPED / name).read_text(), re.MULTILINE):
            self.settings[key].append(value)

    def make_folders(self) -> None:
        for kind, parent in [("StateDirectory", "var/lib"), ("RuntimeDirectory", "run")]:
            for name in self.settings[kind]:
                mode = int(self.settings[f"{kind}Mode"][-1], 8)
                (self.root / parent / name).mkdir(mode, parents=True, exist_ok=True)

    def command(self) -> Command:
        [line] = self.settings["ExecStart"]
        return [f"{self.root}{word}" if word.startswith("/") else word for word in shlex.split(line)]

    def traced(self) -> Command:
        """With -D, dedupd itself is the child, and gets the signals."""
        return ["strace", "-D", "-f", "-qq", "-s0", "-A", "-o", self.trace, *self.command()]

    def check_score(self) -> None:
        report = output_of(["systemd-analyze", "security", "--offline=true", f"--root={self.root}", self.name])
        [score] = re.findall(r"Overall exposure level for \S+ ([\d.]+)", report)
        if float(score) >= SCORE_LIMIT:
            raise Fault(f"{self.name} scores {score}, which is not under {SCORE_LIMIT}\n{report}")
        print(f"{self.name}: exposure {score}")

    def check_calls(self) -> None:
        allowed = system_calls("@default")
        for line in self.settings["SystemCallFilter"]:
            named = frozenset[str]().union(*map(system_calls, line.removeprefix("~").split()))
            allowed = allowed - named if line.startswith("~") else allowed | named
        made = set(re.findall(r"^\d+ +(\w+)\(", self.trace.read_text(errors="replace"), re.MULTILINE))
        if not made & {"fsync", "fdatasync"}:
            raise Fault(f"the trace of {self.name} shows no work on the store: {sorted(made)}")
        expect(f"calls of {self.name} outside its SystemCallFilter", sorted(made - allowed), [])
        print(f"{self.name}: {len(made)} different system calls, all allowed")


def install(binary: Path, root: Path) -> None:
    system = next(path for path in map(Path, ["/usr/lib/systemd/system", "/lib/systemd/system"]) if path.is_dir())
    shutil.copytree(system, root / "usr/lib/systemd/system", symlinks=True)
    files = {f"{UNITS}/{name}": SHIPPED / name for name in (DAEMON, NIGHTLY, TIMER)}
    files |= {"usr/lib/sysusers.d/dedupd.conf": SHIPPED / "dedupd.sysusers", CONFIG: SHIPPED / "dedupd.toml"}
    for place, source in (files | {"usr/bin/dedupd": binary}).items():
        (root / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, root / place)
    (root / CONFIG).write_text((root / CONFIG).read_text().replace('"/', f'"{root}/'))


def check_files(root: Path, services: list[Service]) -> None:
    with Process(["systemd-sysusers", "--dry-run", f"--root={root}"]) as made:
        made.wait(0)
        for service in services:
            expect(f"the user of {service.name}", service.settings["User"], re.findall(r"user '(.+?)'", made.said()))
    with Process(["systemd-analyze", "verify", f"--root={root}", DAEMON, NIGHTLY, TIMER]) as verify:
        verify.wait(0)
        # An unknown key or a bad value is only a warning.
        complaints = [
            line for line in (verify.printed() + verify.said()).splitlines() if "dedupd" in line.replace(str(root), "")
        ]
        expect("complaints of systemd-analyze verify", complaints, [])
    print("systemd-analyze verify: no complaint")
    for service in services:
        service.check_score()


def check_examples(store: Store, root: Path) -> None:
    examples = root / "examples.toml"
    examples.write_text(re.sub(r"^#(?=\w)", "", (root / CONFIG).read_text(), flags=re.MULTILINE))
    store.call("--config", examples, "status")


class Manager:
    """systemd's end of the notify protocol. It reads all the time, because a full socket would block the daemon."""

    def __init__(self, path: str) -> None:
        self.listener, self.messages = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM), list[str]()
        self.listener.bind(path)
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self) -> None:
        while True:
            self.messages.extend(self.listener.recv(4096).decode().splitlines())

    def await_message(self, daemon: Daemon, message: str, times: int = 1) -> None:
        deadline = time.monotonic() + 20
        while (count := self.messages.count(message)) < times:
            if time.monotonic() > deadline:
                raise daemon.failure(f"sent {message} {count} times, not {times}")
            time.sleep(0.01)


def exercise(store: Store, daemon: Daemon, corpus: Corpus, root: Path) -> None:
    remote = ["--url", f"http://127.0.0.1:{daemon.port()}", "--token", store.token("ingest", "crawler")]
    output_of([store.binary, *remote, "ingest", corpus.write_documents(root / "documents.jsonl", DOCUMENTS)])
    store.call("eval", "add", "benchmark", corpus.write_benchmark(root / "benchmark.jsonl"))
    store.call("snapshot", "freeze", "first")
    store.call("snapshot", "export", "first", "--out", root / "export")
    store.call("backup", root / "backup")
    expect("documents deleted", store.call("delete", "doc-1")["deleted"], 1)
    store.call("doctor")


def snapshots(store: Store) -> list[str]:
    return [snapshot["name"] for snapshot in store.call("snapshot", "list") if snapshot["state"] == "READY"]


def check_good_night(store: Store, nightly: Service, keep: int) -> None:
    before, dates = snapshots(store), [datetime.now(UTC).date().isoformat()]
    output_of(nightly.traced())
    dates.append(datetime.now(UTC).date().isoformat())
    active = store.call("status")["activeSnapshot"] or ""
    if active in before or active[:10] not in dates:
        raise Fault(f"the active snapshot after a night is '{active}', not a new one of {dates[-1]}")
    expect("the snapshots after a night", snapshots(store), [*before, active][-keep:])


def check_blocked_night(store: Store, nightly: Service, corpus: Corpus) -> None:
    orphans = (corpus.document(DOCUMENTS + number) | {"synthetic": True} for number in range(DOCUMENTS))
    store.call("ingest", write_lines(nightly.root / "orphans.jsonl", orphans))
    before = store.call("status")["activeSnapshot"], snapshots(store)
    if "BLOCKED" not in (printed := output_of(nightly.traced(), status=1)):
        raise Fault(f"a blocked night does not say so:\n{printed}")
    expect("statuses that the timer's service forgives", nightly.settings["SuccessExitStatus"], [])
    expect("the snapshots after a blocked night", (store.call("status")["activeSnapshot"], snapshots(store)), before)


def main(options: argparse.Namespace, root: Path) -> None:
    install(options.binary, root)
    services = served, nightly = [Service(root, DAEMON), Service(root, NIGHTLY)]
    check_files(root, services)

    served.make_folders()
    config, corpus = tomllib.loads((root / CONFIG).read_text()), Corpus(options.seed)
    store, keep = Store(options.binary, Path(config["data"])), config["nightly"]["keep"]
    for service in services:
        expect(
            f"the store of {service.name}",
            [root / "var/lib" / name for name in service.settings["StateDirectory"]],
            [store.data],
        )
    expect("the daemon's type", served.settings["Type"], ["notify"])
    # TCP is not in the shipped file, but its calls have to pass the filter too.
    environment = {"NOTIFY_SOCKET": str(root / "notify"), "DEDUPD_LISTEN": "127.0.0.1:0"}
    environment["WATCHDOG_USEC"] = str(round(WATCHDOG_SECONDS * 1e6))
    # As systemd does, this names the process that has to feed the watchdog.
    command = ["sh", "-c", 'WATCHDOG_PID=$$ exec "$@"', "sh", *served.traced()]
    manager, daemon = Manager(environment["NOTIFY_SOCKET"]), Daemon(command, environment)
    with daemon:
        manager.await_message(daemon, "READY=1")
        output_of([options.binary, "--url", f"unix:{config['serve']['socket']}", "status"])
        exercise(store, daemon, corpus, root)
        for number in range(keep):
            store.call("snapshot", "freeze", f"old-{number:03}")
        check_good_night(store, nightly, keep)
        manager.await_message(daemon, "WATCHDOG=1", times=5)
        daemon.stop()
        manager.await_message(daemon, "STOPPING=1")
    expect("the first message", manager.messages[0], "READY=1")
    print(f"{DAEMON}: READY=1, WATCHDOG=1 {manager.messages.count('WATCHDOG=1')} times, STOPPING=1")

    check_examples(store, root)
    check_good_night(store, nightly, keep)
    check_blocked_night(store, nightly, corpus)
    print(f"{NIGHTLY}: freezes, activates and prunes, with the daemon and without; exits 1 when BLOCKED")
    for service in services:
        service.check_calls()


if __name__ == "__main__":
    run_tool(main, parser(__doc__).parse_args())
