"""What the package raises. Each survives pickling, so that a worker process can hand it to its parent."""

from typing import Any


class Error(Exception):
    """The base of all the others."""


class Unreachable(Error):
    """No whole answer came, and trying again did not help or was not safe."""


class Unchecked(Error):
    """A pipeline met a record that can be called neither clean nor contaminated."""


class Refused(Error):
    """The daemon answered with an error."""

    def __init__(self, detail: str, status: int) -> None:
        super().__init__(detail, status)
        self.detail, self.status = detail, status

    def __str__(self) -> str:
        return self.detail


class NotFound(Refused):
    """Nothing has that name."""


class Denied(Refused):
    """The gate said no, as it does once the fence has moved."""


def from_problem(problem: dict[str, Any]) -> Refused:
    kind = Denied if problem.get("type") == "urn:dedupd:denied" else NotFound if problem["status"] == 404 else Refused
    return kind(problem["detail"], problem["status"])
