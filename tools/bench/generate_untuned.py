"""Writes text from other packages, and one huge document: generate_untuned.py CORPUS SCALE FOLDER."""

import json
import random
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import make_corpus
import orjson
import texts
from generate import PAGE_BYTES, Folder

MANUALS = "erlang-doc maxima-doc octave-doc postfix-doc r-doc-html debian-reference-en".split()
GO = "golang-1.19-src"
DOCUMENT_BYTES = 50e6


def go_files() -> Iterator[str]:
    sources = (path.read_text("utf-8", "replace") for _, path in make_corpus.files(GO) if path.suffix == ".go")
    return (source for source in sources if len(source) >= make_corpus.SMALLEST_PAGE)


def shuffled(contents: Iterable[str]) -> list[str]:
    contents = list(contents)
    random.Random(9).shuffle(contents)
    return contents


def distinct_pages(corpus: Path) -> Iterator[str]:
    seen = set()
    with corpus.open("rb") as lines:
        for line in lines:
            if (text := orjson.loads(line)["text"]) not in seen:
                seen.add(text)
                yield text


def main() -> None:
    corpus, scale, folder = Path(sys.argv[1]), float(sys.argv[2]), Folder(Path(sys.argv[3]))
    manuals = (page["text"] for package in MANUALS for page in make_corpus.pages(package))
    folder.add("manuals.jsonl", texts.take(shuffled(manuals), PAGE_BYTES * scale))
    folder.add("go.jsonl", texts.take(shuffled(go_files()), PAGE_BYTES * scale))
    folder.add("book.jsonl", ["\n\n".join(texts.take(distinct_pages(corpus), DOCUMENT_BYTES * scale))])
    (folder.path / "index.json").write_text(json.dumps(folder.index))


if __name__ == "__main__":
    main()
