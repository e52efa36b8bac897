#!/usr/bin/env python3
"""Runs schemathesis against a daemon's own /openapi.json, to find 5xx and replies that break the schema.

The daemon listens on 127.0.0.1, over a small seeded store with documents, a set, snapshots, shadows, a permit, a
model and review pairs. Requests carry an admin token, and both obey and break the schema. Replies are checked
for server errors, and for their status code, content type and body.

Generated names would nearly all be 404, so api_hooks.py gives some requests real names and bodies. The
operations that remove or stale those things are run last, in a pass of their own. An operation that never
answered 200 has had only its errors checked, and is listed. At the end the token must still work, `doctor` must
be clean, and the daemon must stop cleanly.

Run it with a Python that has schemathesis. It contacts nothing but the daemon, and so also runs under
`unshare -rn sh -c 'ip link set lo up && exec "$@"' sh`.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from harness import ENVIRONMENT, Corpus, Fault, Store, output_of, parser, run_tool

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
SPOILERS = r"^POST /v1/(prune|deletions|evals/\{name\}(/retire)?|shadows/\{name\}/(promote|discard))$"
OWN_TOKEN = "schemathesis"


def fill(store: Store, corpus: Corpus, folder: Path) -> dict[str, Any]:
    """Returns the real names and requests, for the hooks."""
    benchmark = corpus.write_benchmark(folder / "benchmark.jsonl")
    store.call("eval", "add", "benchmark", benchmark)
    documents = corpus.write_documents(folder / "documents.jsonl", 400)
    verdicts = list(map(json.loads, output_of(store.command("ingest", documents, "--verdicts", "-")).splitlines()))
    leaked = [verdict["id"] for verdict in verdicts if verdict["contamination"] == "contaminated"]
    copies = [verdict["id"] for verdict in verdicts if verdict["duplicate"] != "none"]
    snapshots, shadows = ["first", "second"], ["strict", "stricter"]
    for name in snapshots:
        store.call("snapshot", "freeze", name, "--activate")
    policy = store.call("policy", "show")
    for name, threshold in zip(shadows, [0.9, 0.95], strict=True):
        (folder / "policy.json").write_text(json.dumps(policy | {"policy": name, "decisionThreshold": threshold}))
        store.call("policy", "shadow", folder / "policy.json")
    permit = store.call("permit", "request", "--run", "run", "--kind", "train")["permit"]
    store.call("model", "add", "model", "--permit", permit)
    store.call("review", "sample", "first", "--out", folder / "pairs.jsonl")
    pairs = [json.loads(line)["pair"] for line in (folder / "pairs.jsonl").read_text().splitlines()]
    store.token("query", "spare")

    names = {"snapshots": snapshots, "other": snapshots, "shadows": shadows, "evals": ["benchmark"], "pair": pairs}
    names |= {"id": [*leaked[:3], *copies[:3], "doc-0", verdicts[1]["key"]]}
    names |= {"permit": [permit], "models": ["model"], "tokens": ["spare"]}
    names |= {"POST /v1/shadows/{name}/promote": shadows[:1], "POST /v1/shadows/{name}/discard": shadows[1:]}
    names |= {"POST /v1/snapshots/{name}": ["first", *(f"new-{number}" for number in range(20))]}
    requests = {
        "POST /v1/snapshots/{name}": {"body": {}},
        "POST /v1/documents": {"body": corpus.document(400)},
        "POST /v1/check": {"body": {"text": corpus.questions[0]}},
        "POST /v1/evals/{name}": {"body": benchmark.read_text()},
        "POST /v1/evals/{name}/approvals": {"body": {"documents": leaked[:1], "reason": "a test"}},
        "POST /v1/audit": {"body": {"sources": {"site-0": "train", "site-1": "test"}}},
        "POST /v1/permits": {"body": {"run": "run", "kind": "checkpoint"}},
        "POST /v1/models": {"body": {"name": "child", "permit": permit, "parents": ["model"]}},
        "POST /v1/shadows": {"body": policy | {"policy": "loose", "decisionThreshold": 0.75}},
        "POST /v1/shadows/{name}/notes": {"body": {"text": "a note", "results": {"loss": 2.5}}},
        "POST /v1/snapshots/{name}/exports": {"body": {"manifestSha256": "0" * 64}},
        "POST /v1/deletions": {"body": {"documents": copies[:1]}},
        "POST /v1/reviews/labels": {"body": json.dumps({"pair": pairs[0], "label": "agree"}), "query": {"by": "model"}},
    }
    return {"names": names, "requests": requests, "ownToken": OWN_TOKEN}


def schemathesis(options: argparse.Namespace, folder: Path, url: str, token: str, selection: str) -> bool:
    """Runs a pass, and returns whether it found nothing."""
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{url}/openapi.json", f"{selection}={SPOILERS}"]
    command += [f"--header=Authorization: Bearer {token}", f"--checks={CHECKS}", "--continue-on-failure"]
    command += [f"--seed={options.seed}", f"--max-examples={options.examples}", f"--phases={options.phases}"]
    command += ["--generation-database=none", "--generation-with-security-parameters=false", "--no-shrink"]
    command += ["--max-redirects=0", "--request-timeout=60", "--suppress-health-check=all", "--warnings=off"]
    hooks = {
        "SCHEMATHESIS_HOOKS": str(Path(__file__).resolve().with_name("api_hooks.py")),
        "FAULTS_FOLDER": str(folder),
    }
    return subprocess.run(command, cwd=folder, env=ENVIRONMENT | hooks).returncode == 0


def main(options: argparse.Namespace, folder: Path) -> None:
    store = Store(options.binary, folder / "data", "--memory", "256MiB")
    with store.serving("--listen", "127.0.0.1:0") as daemon:
        (folder / "real.json").write_text(json.dumps(fill(store, Corpus(options.seed), folder)))
        url, token = f"http://127.0.0.1:{daemon.port()}", store.token("admin", OWN_TOKEN)
        passes = ["--exclude-name-regex", "--include-name-regex"]
        clean = [schemathesis(options, folder, url, token, selection) for selection in passes]
        if not daemon.is_running():
            raise daemon.failure("died")
        output_of([options.binary, "--url", url, "--token", token, "doctor"])

    if not (log := folder / "statuses.jsonl").exists():
        raise Fault("schemathesis sent no request")
    replies = list(map(json.loads, log.read_text().splitlines()))
    operations, answered = {name for name, _ in replies}, [name for name, status in replies if status == 200]
    print(f"{len(replies):,} requests to {len(operations)} operations, of which {len(answered):,} were answered 200")
    print(f"Never answered 200: {', '.join(sorted(operations - set(answered))) or 'none'}")
    if not all(clean):
        raise Fault("schemathesis reported the failures above")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--examples", type=int, default=40, metavar="N", help="for each operation (default: 40)")
    arguments.add_argument("--phases", default="coverage,fuzzing", help="schemathesis's (default: coverage,fuzzing)")
    run_tool(main, arguments.parse_args())
