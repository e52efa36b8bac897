"""Generate 10,000 incident tickets, 2,400 of them from alert storms, and split them 80/20 at random.

Writes tickets.jsonl, train.jsonl and test.jsonl to the current folder.
"""

import itertools
import json
import random
from pathlib import Path

SERVICES = "billing search checkout login mailer ledger catalog uploads reports gateway".split()
PARTS = "database cache queue scheduler proxy disk index certificate worker replica".split()
FAULTS = "stalled crashed flapping saturated unreachable corrupt throttled lagging".split()
MOMENTS = "deploy failover backup migration restart rollback peak audit".split()
REGIONS = "north south east west".split()
STORMS, STORM_SIZE, TICKETS = 60, 40, 10_000


def ticket(incident: tuple[str, ...], chance: random.Random) -> str:
    service, part, fault, moment, region = incident
    when = f"2025-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}T{chance.randrange(24):02}:00Z"
    host = f"10.{chance.randrange(256)}.{chance.randrange(256)}.7"
    return f"{when} {service} {part} {fault} during {moment} in {region}, host {host}, {chance.randint(2, 900)} errors"


def main() -> None:
    chance = random.Random(1)
    singles = TICKETS - STORMS * STORM_SIZE
    incidents = chance.sample(list(itertools.product(SERVICES, PARTS, FAULTS, MOMENTS, REGIONS)), STORMS + singles)
    reported = incidents[:STORMS] * STORM_SIZE + incidents[STORMS:]
    chance.shuffle(reported)
    lines = [json.dumps({"id": f"T{n}", "text": ticket(one, chance)}) + "\n" for n, one in enumerate(reported)]
    for name, part in [("tickets", lines), ("train", lines[:8000]), ("test", lines[8000:])]:
        Path(f"{name}.jsonl").write_text("".join(part))


if __name__ == "__main__":
    main()
