"""Send a JSONL file through the Python client: python_client.py DATA METHOD dicts|bytes FILE

It prints the number of verdicts, the number that are contaminated, and the seconds of each call. `dicts` parses every
line first, as a program that works on its records would. `check` and `ingest` make a call for each record.
"""

import json
import sys
import time

import dedupd
import orjson


def main() -> None:
    data, method, form, path = sys.argv[1:]
    send, verdicts, contaminated, seconds = getattr(dedupd.Client(data=data), method), 0, 0, []
    with open(path, "rb", buffering=1 << 20) as lines:
        records = map(orjson.loads, lines) if form == "dicts" else lines
        is_single = method in ("check", "ingest")
        for argument in records if is_single else [records]:
            started = time.perf_counter()
            for verdict in [send(argument)] if is_single else send(argument):
                verdicts += verdict.contamination != "unknown"
                contaminated += verdict.contamination == "contaminated"
            seconds.append(time.perf_counter() - started)
    print(json.dumps([verdicts, contaminated, seconds]))


if __name__ == "__main__":
    main()
