"""Loaded by schemathesis for api.py: sends JSON Lines, gives some requests real names, and notes each status."""

import json
import os
import random
from pathlib import Path
from typing import Any

import schemathesis

FOLDER = Path(os.environ["FAULTS_FOLDER"])
REAL = json.loads((FOLDER / "real.json").read_text())


@schemathesis.serializer("application/x-ndjson")
def lines(_context: Any, value: Any) -> bytes:
    return value if isinstance(value, bytes) else (value if isinstance(value, str) else json.dumps(value)).encode()


@schemathesis.hook
def before_call(_context: Any, case: Any, _arguments: Any) -> None:
    # Seeded by the request, so that a replay of it makes the same choices.
    chance = random.Random(repr((case.operation.label, case.path_parameters, case.query, case.body)))
    collection = case.operation.path.split("/")[2] if case.operation.path.startswith("/v1/") else ""
    for name, value in list((case.path_parameters or {}).items()):
        keys = [key for key in (case.operation.label, name, collection) if key in REAL["names"]]
        # schemathesis reuses names that it has seen in replies, and would revoke its own token.
        if keys and (chance.random() < 0.6 or value == REAL["ownToken"]):
            case.path_parameters[name] = chance.choice(REAL["names"][keys[0]])
    if (real := REAL["requests"].get(case.operation.label)) and chance.random() < 0.4:
        case.media_type = "application/x-ndjson" if isinstance(real["body"], str) else "application/json"
        case.body = real["body"]
        if chance.random() < 0.5:
            case.query = real.get("query", {})


@schemathesis.hook
def after_call(_context: Any, case: Any, response: Any) -> None:
    if case.method.upper() == case.operation.method.upper():
        with (FOLDER / "statuses.jsonl").open("a") as file:
            file.write(json.dumps([case.operation.label, response.status_code]) + "\n")
