"""Reads an input on a thread of its own, so that no verdict waits for a record that has yet to come."""

import threading
from collections.abc import Iterable

from dedupd.frames import Frame, Framer, Line

MOST_BYTES = 16 << 20


class Readahead:
    def __init__(self, lines: Iterable[Line]) -> None:
        self.changed = threading.Condition(threading.Lock())
        self.framer = Framer()
        self.is_over = False
        self.failure: BaseException | None = None
        # An input that blocks for ever must not keep the program from ending.
        threading.Thread(target=self.fill, args=[lines], name="dedupd-input", daemon=True).start()

    def fill(self, lines: Iterable[Line]) -> None:
        try:
            for line in lines:
                with self.changed:
                    if not self.framer.records:
                        self.changed.notify()
                    self.framer.add(line)
                    while self.framer.ready_bytes >= MOST_BYTES and not self.is_over:
                        self.changed.wait()
                    if self.is_over:
                        return
        except BaseException as failure:
            # Such as SystemExit, which would otherwise pass for the input's end.
            self.failure = failure
        finally:
            self.close()

    def take(self) -> list[Frame]:
        """Waits for a line, and returns all that have come. Returns none at the end."""
        with self.changed:
            while not (taken := self.framer.take()) and not self.is_over:
                self.changed.wait()
            self.changed.notify()
        if not taken and self.failure is not None:
            raise self.failure
        return taken

    def close(self) -> None:
        with self.changed:
            self.is_over = True
            self.changed.notify_all()
