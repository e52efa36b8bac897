"""The cache of generated inputs. Other processes make them, to keep this one small."""

import hashlib
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "dedupd", "bench")

# The sources of each folder of inputs. The first is the script that writes it.
RECIPES = {
    "inputs": ("generate.py", "texts.py", "writers.py"),
    "shapes": ("generate_shapes.py", "generate.py", "texts.py", "writers.py"),
    "untuned": ("generate_untuned.py", "make_corpus.py", "generate.py", "texts.py", "writers.py"),
}


@dataclass(frozen=True)
class Input:
    path: Path
    count: int
    text_bytes: int


def default_corpus() -> Path:
    corpus = CACHE / "corpus.jsonl"
    if not corpus.exists():
        print(f"Building {corpus} from Debian's documentation packages", file=sys.stderr)
        partial = corpus.with_suffix(".part")
        subprocess.run([sys.executable, HERE / "make_corpus.py", partial], stdout=sys.stderr, check=True)
        partial.rename(corpus)
    return corpus


def prepare(kind: str, corpus: Path, scale: float) -> dict[str, Input]:
    """One folder's inputs by name, made anew if the corpus, the scale or a generator has changed."""
    recipe = b"".join((HERE / name).read_bytes() for name in RECIPES[kind])
    stamp = f"{corpus} {corpus.stat().st_size} {corpus.stat().st_mtime_ns} {hashlib.sha256(recipe).hexdigest()}"
    folder = CACHE / f"{kind}-{scale:g}"
    stamp_file = folder / "stamp"
    if not stamp_file.exists() or stamp_file.read_text() != stamp:
        print(f"Generating inputs in {folder}", file=sys.stderr)
        stamp_file.unlink(missing_ok=True)
        subprocess.run([sys.executable, HERE / RECIPES[kind][0], corpus, str(scale), folder], check=True)
        stamp_file.write_text(stamp)
    index = json.loads((folder / "index.json").read_text())
    return {name: Input(Path(path), count, size) for name, (path, count, size) in index.items()}


def short_documents(million: Input, first: int, count: int, path: Path) -> Input:
    """Writes a stretch of the endless series of 60-word documents."""
    command = [sys.executable, str(HERE / "generate_short.py"), str(million.path), str(first), str(count), str(path)]
    return Input(path, count, int(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))
