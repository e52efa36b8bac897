"""Reads an input on a thread of its own, so that no verdict waits for a record that has yet to come."""

import threading
from collections.abc import Iterable

from dedupd.frames import Line

MOST_BYTES, MOST_LINES = 16 << 20, 20_000


class Readahead:
    def __init__(self, lines: Iterable[Line]) -> None:
        self.changed = threading.Condition(threading.Lock())
        self.ready: list[Line] = []
        self.size = 0
        self.is_over = False
        self.failure: BaseException | None = None
        # An input that blocks for ever must not keep the program from ending.
        threading.Thread(target=self.fill, args=[lines], name="dedupd-input", daemon=True).start()

    def fill(self, lines: Iterable[Line]) -> None:
        try:
            for line in lines:
                with self.changed:
                    if not self.ready:
                        self.changed.notify()
                    self.ready.append(line)
                    self.size += len(line)
                    while (self.size >= MOST_BYTES or len(self.ready) >= MOST_LINES) and not self.is_over:
                        self.changed.wait()
                    if self.is_over:
                        return
        except BaseException as failure:
            # Such as SystemExit, which would otherwise pass for the input's end.
            self.failure = failure
        finally:
            self.close()

    def take(self) -> list[Line]:
        """Waits for a line, and returns all that have come. Returns none at the end."""
        with self.changed:
            self.changed.wait_for(lambda: self.ready or self.is_over)
            taken, self.ready, self.size = self.ready, [], 0
            self.changed.notify()
        if not taken and self.failure is not None:
            raise self.failure
        return taken

    def close(self) -> None:
        with self.changed:
            self.is_over = True
            self.changed.notify_all()
