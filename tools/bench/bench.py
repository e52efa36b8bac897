"""What the sections share: the binary, the inputs, and repetition."""

import statistics
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from inputs import CACHE, Input
from process import Cost, Failed
from store import Store

# A command's cost, with a few words on what it did.
Trial = dict[str, tuple[Cost, str]]


@dataclass(frozen=True, eq=False)
class Bench:
    binary: Path
    evals: Path
    inputs: dict[str, Input]
    repeat: int
    scale: float
    millions: int
    # Holds the stores that outlive a section.
    kept: ExitStack

    def store(self) -> Store:
        # Not the system's temporary folder, which may be in memory, where fsync is free.
        return Store(self.binary, CACHE)

    def eval_set(self, name: str) -> Path:
        for path in sorted(self.evals.glob(f"{name}.jsonl*")):
            return path
        raise Failed(f"{self.evals} has no {name}.jsonl; --help says where to get it")

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def median(self, trial: Callable[[], Trial]) -> Trial:
        """Repeats a whole trial, so that a drift in the machine's speed reaches both sides of a ratio."""
        trials = [trial() for _ in range(self.repeat)]
        return {name: (median_cost([each[name][0] for each in trials]), note) for name, (_, note) in trials[0].items()}


def median_cost(costs: list[Cost]) -> Cost:
    return Cost(
        statistics.median(cost.cpu for cost in costs),
        statistics.median(cost.wall for cost in costs),
        statistics.median(cost.peak_mib for cost in costs),
        statistics.median(cost.system for cost in costs),
    )
