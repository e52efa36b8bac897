"""Waiting out a busy or restarting daemon."""

import logging
import random
import time

from dedupd.errors import Unreachable

log = logging.getLogger("dedupd")

FIRST_PAUSE, LONGEST_PAUSE = 0.02, 1.0


class Setback(Exception):
    """A failure that may pass. `maybe_done` if the daemon could have acted on the request."""

    def __init__(self, cause: str, *, maybe_done: bool, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.maybe_done, self.retry_after = maybe_done, retry_after


class Patience:
    """The time that one call may spend on setbacks."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.deadline: float | None = None
        self.pause = FIRST_PAUSE

    def renew(self) -> None:
        self.deadline, self.pause = None, FIRST_PAUSE

    def wait(self, setback: Setback) -> None:
        """Returns when it is time to try again, and raises if that would be too late."""
        is_first, now = self.deadline is None, time.monotonic()
        if self.deadline is None:
            self.deadline = now + self.seconds
        if now + setback.retry_after >= self.deadline:
            raise Unreachable(str(setback)) from setback.__cause__
        if is_first:
            log.warning("%s; trying again for up to %g seconds", setback, self.seconds)
        # At random, so that workers that were turned away together do not come back together.
        time.sleep(min(setback.retry_after + self.pause * random.uniform(0.5, 1), self.deadline - now))
        self.pause = min(2 * self.pause, LONGEST_PAUSE)
