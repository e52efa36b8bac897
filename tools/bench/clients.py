"""Posts each line of a file as one document, over many connections: clients.py SOCKET FILE CONNECTIONS.

Each connection waits for its reply before it sends again. Prints the wall and CPU seconds of the posting as JSON.
"""

import json
import select
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from process import Failed
from wire import Connection, request


def post_all(connections: list[Connection], messages: list[bytes]) -> None:
    by_number = {connection.socket.fileno(): connection for connection in connections}
    waiting, unanswered = iter(messages), len(messages)
    with select.epoll() as poll:
        for connection, first in zip(connections, waiting, strict=False):
            poll.register(connection.socket, select.EPOLLIN)
            connection.socket.sendall(first)
        while unanswered:
            if not (ready := poll.poll(60)):
                raise Failed("no reply for a minute")
            for number, _ in ready:
                if by_number[number].receive() is not None:
                    unanswered -= 1
                    if message := next(waiting, None):
                        by_number[number].socket.sendall(message)


def main() -> None:
    messages = [request("POST", "/v1/documents", line) for line in Path(sys.argv[2]).read_bytes().splitlines()]
    with ExitStack() as stack:
        connections = [stack.enter_context(Connection(Path(sys.argv[1]))) for _ in range(int(sys.argv[3]))]
        wall, cpu = time.perf_counter(), time.process_time()
        post_all(connections, messages)
        print(json.dumps({"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}))


if __name__ == "__main__":
    main()
