"""Times the routes that no command reaches, and checks that no route or command has been left out."""

import json
import re
import statistics
from collections.abc import Iterable, Iterator
from pathlib import Path

from bench import Trial
from process import Cost, Process, expect
from store import Daemon, Store
from tour import LEAK, QUESTION, SNAPSHOT
from wire import Connection, post, request

# A quick route is called this often, for its median.
CALLS, PATIENCE = 21, 0.2


def time_routes(store: Store, daemon: Daemon, documents: Path) -> Trial:
    """Needs a store that has been through the tour."""
    sources: dict[str, str] = {}
    with documents.open("rb") as lines:
        for line in lines:
            sources.setdefault(json.loads(line).get("source", ""), "train" if sources else "test")
    snapshot = f"/v1/snapshots/{SNAPSHOT}"
    # Each request, and something that only a right reply holds.
    calls = {
        "GET /healthz": (request("GET", "/healthz"), "ok"),
        "GET /metrics": (request("GET", "/metrics"), "dedupd_fence"),
        "GET /openapi.json": (request("GET", "/openapi.json"), '"paths"'),
        "POST /v1/check": (post("/v1/check", {"text": QUESTION}), '"clean"'),
        "GET /v1/snapshots/{name}/members/{id}": (request("GET", f"{snapshot}/members/{LEAK}"), f'"{LEAK}"'),
        "GET /v1/snapshots/{name}/report.html": (request("GET", f"{snapshot}/report.html"), "</html>"),
        "POST /v1/audit": (post("/v1/audit", {"sources": sources}), '"testAffected"'),
    }
    rows = {}
    with Connection(store.socket) as connection:
        for route, (message, wanted) in calls.items():
            before, walls = daemon.process.cpu_so_far(), list[float]()
            while len(walls) < CALLS and sum(walls) < PATIENCE:
                seconds, reply = connection.timed(message)
                expect(f"{wanted} in the reply of {route}", wanted.encode() in reply, True)
                walls.append(seconds)
            rows[route] = Cost((daemon.process.cpu_so_far() - before) / len(walls), statistics.median(walls), 0), ""
    return rows


def expect_every_route(store: Store) -> None:
    """The daemon's own counters must show a success on each route of its OpenAPI document."""
    with Connection(store.socket) as connection:
        paths = json.loads(connection.timed(request("GET", "/openapi.json"))[1])["paths"]
        metrics = connection.timed(request("GET", "/metrics"))[1].decode()
    routes = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}
    reached = set(re.findall(r'dedupd_requests_total\{route="([^"]+)",status="2\d\d"\} [1-9]', metrics))
    expect("routes that were not timed", sorted(routes - reached), [])


def commands(binary: Path, *words: str) -> Iterator[str]:
    process = Process([binary, *words, "--help"])
    process.wait()
    listing = re.search(r"^Commands:\n(.*?)\n\n", process.output.read().decode(), re.DOTALL | re.MULTILINE)
    if not listing:
        yield " ".join(words)
        return
    for word in re.findall(r"^  (\S+)", listing[1], re.MULTILINE):
        if word != "help":
            yield from commands(binary, *words, word)


def expect_every_command(binary: Path, labels: Iterable[str]) -> None:
    timed = {label.split(",")[0] for label in labels}
    expect("commands that were not timed", sorted(set(commands(binary)) - timed), [])
