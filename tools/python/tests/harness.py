"""A real daemon, and the texts that the tests give it."""

import json
import os
import random
import re
import socket
import subprocess
import sys
import threading
from pathlib import Path

import dedupd

PACKAGE = Path(__file__).parents[1]
EXAMPLES = PACKAGE.parents[1] / "docs/examples"
# The examples of docs/python.md.
MANUAL = re.findall(r"```python\n(.*?)```", (EXAMPLES.parent / "python.md").read_text(), re.DOTALL)
QUESTION = json.loads((EXAMPLES / "quiz.jsonl").read_text().splitlines()[0])["question"]


def page(seed, words=80):
    """A text that shares no phrase with another seed's."""
    chance = random.Random(seed)
    return " ".join("".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=6)) for _ in range(words))


def leak(seed):
    return f"{page(seed)} {QUESTION}"


def python(script, **arguments):
    """Runs a script in another interpreter, which imports the package from this checkout."""
    environment = os.environ | {"PYTHONPATH": str(PACKAGE / "src")}
    return subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True, **arguments)


class Daemon:
    reserve = "1MiB"

    def __init__(self, binary, data, *flags):
        self.binary, self.data, self.flags = binary, data, flags
        self.socket = data / "dedupd.sock"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        command = [self.binary, "--data", self.data, f"--min-free-disk={self.reserve}", "serve", *self.flags]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        said = ""
        while "listening" not in (line := self.process.stderr.readline()):
            said += line
            assert line, said
        self.url = "http://" + tcp[0] if (tcp := re.search(r"127\.0\.0\.1:\d+", line)) else None
        threading.Thread(target=drain, args=[self.process.stderr], daemon=True).start()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def cli(self, *arguments):
        done = subprocess.run([self.binary, "--data", self.data, "--json", *arguments], capture_output=True, text=True)
        assert done.returncode in (0, 1, 3), done.stderr
        return done.stdout

    def protect(self, name="quiz", question=None):
        """Registers the sample quiz, or a set of one question."""
        path = self.data.parent / f"{name}.jsonl" if question else EXAMPLES / "quiz.jsonl"
        if question:
            path.write_text(json.dumps({"question": question}))
        self.cli("eval", "add", name, path)

    def client(self, **arguments):
        return dedupd.Client(data=self.data, **arguments)

    def connect(self):
        stream = socket.socket(socket.AF_UNIX)
        stream.connect(str(self.socket))
        return stream


def drain(pipe):
    with pipe:
        pipe.read()
