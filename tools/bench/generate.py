"""Writes every input of the benchmark, and an index of their counts: generate.py CORPUS SCALE FOLDER."""

import itertools
import json
import random
import re
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

import orjson
import texts
import writers

PAGE_BYTES, PROFILE_BYTES, TITLE_BYTES = 60e6, 20e6, 5e6
SHORT_DOCUMENTS, MEMBERS = 1_000_000, 200_000


class Folder:
    def __init__(self, path: Path) -> None:
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir(parents=True)
        self.path = path
        self.index: dict[str, tuple[str, int, int]] = {}

    def enter(self, name: str, contents: Iterable[str], path: Path | None = None) -> Path:
        """Enters an input in the index, and returns where it belongs."""
        path = path or self.path / name
        sizes = [len(text.encode()) for text in contents]
        self.index[name] = (str(path), len(sizes), sum(sizes))
        return path

    def add(self, name: str, contents: Iterable[str]) -> None:
        contents = list(contents)
        records = ({"id": str(number), "text": text} for number, text in enumerate(contents))
        writers.json_lines(self.enter(name, contents), records)


def add_pages(folder: Folder, corpus: Path, scale: float) -> list[str]:
    """The inputs made of whole pages. Returns the English ones."""
    with corpus.open("rb") as lines:
        records = [orjson.loads(line) for line in lines]
    if scale < 1:
        part = records[: round(len(records) * scale)]
        writers.json_lines(folder.enter("corpus.jsonl", (record["text"] for record in part)), part)
    else:
        folder.enter("corpus.jsonl", (record["text"] for record in records), corpus)
    size = PAGE_BYTES * scale
    english = texts.take((r["text"] for r in records if texts.is_english(str(r.get("id")), r["text"])), size)
    for name, write in writers.FORMATS.items():
        write(folder.enter(name, english), [{"id": str(number), "text": text} for number, text in enumerate(english)])
    for name, script in (("chinese.jsonl", texts.HAN), ("russian.jsonl", texts.CYRILLIC)):
        real = [record["text"] for record in records if texts.is_written_in(script, record["text"][:4000])]
        folder.add(name, texts.take(texts.padded(real, script), size))
        print(f"{name} draws on {sum(len(text.encode()) for text in real) / 1e6:.1f} MB of real pages", file=sys.stderr)
    return english


def add_profiles(folder: Folder, english: list[str], words: list[str], scale: float) -> None:
    size = PROFILE_BYTES * scale
    folder.add("short.jsonl", texts.take(texts.titles(english), TITLE_BYTES * scale))
    folder.add("code.jsonl", texts.take(texts.source_files(), size))
    folder.add("ocr.jsonl", texts.take(texts.misread(english), size))
    folder.add("log.jsonl", texts.take(texts.logs(words), size))
    passages = texts.take(texts.passages(english, 300), size)
    chats = ({"id": str(number), "messages": texts.chat(passage)} for number, passage in enumerate(passages))
    writers.json_lines(folder.enter("dialogue.jsonl", passages), chats)


def main() -> None:
    corpus, scale, folder = Path(sys.argv[1]), float(sys.argv[2]), Folder(Path(sys.argv[3]))
    english = add_pages(folder, corpus, scale)
    # Repeats stay in, so that words are drawn as often as the pages use them.
    words = list(itertools.chain.from_iterable(re.findall(r"\b[a-z]{2,}\b", page) for page in english))
    words = random.Random(0).sample(words, min(len(words), 200_000))
    add_profiles(folder, english, words, scale)
    folder.add("million.jsonl", texts.short_documents(words, round(SHORT_DOCUMENTS * scale)))
    members = list(texts.members(words, round(MEMBERS * scale)))
    writers.json_lines(folder.enter("members.jsonl", (member["question"] for member in members)), members)
    (folder.path / "index.json").write_text(json.dumps(folder.index))


if __name__ == "__main__":
    main()
