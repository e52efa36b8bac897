"""Markdown tables."""

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

from process import Cost

COST_COLUMNS = ["CPU s", "Wall s", "Peak MiB"]


def table(title: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [f"| {' | '.join(row)} |" for row in (columns, ["---"] * len(columns), *rows)]
    print(f"\n## {title}\n", *lines, sep="\n", flush=True)


def cost_cells(cost: Cost) -> list[str]:
    return [f"{cost.cpu:.2f}", f"{cost.wall:.2f}", f"{cost.peak_mib:,.0f}"]


def at_most(ratio: float, target: str) -> str:
    return f"≤ {target}: {'met' if ratio <= Fraction(target) else '**missed**'}"


def at_least(ratio: float, target: str) -> str:
    return f"≥ {target}: {'met' if ratio >= Fraction(target) else '**missed**'}"


class Target(NamedTuple):
    work: str
    measured: float
    must: str
    aim: str
    judge: Callable[[float, str], str] = at_most

    def cells(self) -> list[str]:
        verdicts = [self.judge(self.measured, bound) if bound else "" for bound in (self.must, self.aim)]
        return [self.work, f"{self.measured:,.2f}", *verdicts]


def targets(title: str, rows: Iterable[Target]) -> None:
    table(f"{title}: targets", ["Work", "Measured", "Must reach", "Aim for"], (row.cells() for row in rows))
