"""Seeded texts of each kind, selected from the corpus or generated from its words."""

import random
import re
import string
from collections.abc import Iterable, Iterator
from importlib.metadata import files
from pathlib import Path

HAN, KANA, CYRILLIC = re.compile("[\u4e00-\u9fff]"), re.compile("[\u3040-\u30ff]"), re.compile("[\u0400-\u04ff]")
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")
TRANSLATED = re.compile(r"^(debian-handbook|apache2-doc|libreoffice-help-(ja|zh))|/translations/")


def take(texts: Iterable[str], size: float) -> list[str]:
    """The first texts, up to `size` bytes."""
    taken = []
    for text in texts:
        taken.append(text)
        size -= len(text.encode())
        if size <= 0:
            break
    return taken


def is_english(name: str, text: str) -> bool:
    return not TRANSLATED.search(name) and len(text.encode()) < 1.05 * len(text)


def is_written_in(script: re.Pattern[str], text: str) -> bool:
    return not text.isascii() and len(script.findall(text)) > 0.3 * len(text) and not KANA.search(text)


def sentences(pages: Iterable[str]) -> Iterator[str]:
    return (" ".join(sentence.split()) for page in pages for sentence in SENTENCE_END.split(page))


def padded(pages: list[str], script: re.Pattern[str]) -> Iterator[str]:
    """The real pages, then pages of about 6 KB drawn from their sentences, for the corpus has too few."""
    yield from pages
    pool = sorted({sentence for sentence in sentences(pages) if len(sentence) < 400 and script.search(sentence)})
    if not pool:
        raise SystemExit("The corpus needs some Chinese and some Russian pages")
    rng = random.Random(1)
    while True:
        yield " ".join(take(rng.choices(pool, k=200), 6000))


def short_documents(words: list[str], count: int) -> Iterator[str]:
    """60 words each. One in twenty copies an earlier document, and one in twenty does so with a word changed."""
    rng, originals = random.Random(2), list[str]()
    for _ in range(count):
        luck = rng.random()
        if luck >= 0.1 or not originals:
            originals.append(" ".join(rng.choices(words, k=60)))
            yield originals[-1]
        elif luck < 0.05:
            yield rng.choice(originals)
        else:
            copy = rng.choice(originals).split()
            copy[rng.randrange(len(copy))] = rng.choice(words)
            yield " ".join(copy)


def members(words: list[str], count: int) -> Iterator[dict[str, str]]:
    rng = random.Random(3)
    for number in range(count):
        question, answer = (" ".join(rng.choices(words, k=length)) for length in (40, 10))
        yield {"id": str(number), "question": f"{question}?", "answer": answer}


def titles(pages: list[str]) -> Iterator[str]:
    return (sentence for sentence in sentences(pages) if 6 <= sentence.count(" ") + 1 <= 20)


def source_files() -> Iterator[str]:
    """Real Python and C++, from packages whose versions requirements.txt pins."""
    paths = [Path(file.locate()) for package in ("numpy", "pyarrow", "daft") for file in sorted(files(package) or [])]
    random.Random(4).shuffle(paths)
    sources = (path.read_text(errors="replace") for path in paths if path.suffix in {".py", ".h", ".pyx", ".cc"})
    return (source for source in sources if len(source) >= 200)


def passages(pages: list[str], length: int) -> Iterator[str]:
    for words in map(str.split, pages):
        yield from (" ".join(words[at : at + length]) for at in range(0, len(words) - length + 1, length))


def chat(passage: str) -> list[dict[str, str]]:
    """Two exchanges, with answers four times as long as their questions."""
    words = passage.split()
    cuts = [len(words) * tenths // 10 for tenths in (0, 1, 5, 6, 10)]
    roles = ["user", "assistant"] * 2
    return [{"role": role, "content": " ".join(words[cuts[at] : cuts[at + 1]])} for at, role in enumerate(roles)]


def misread(pages: list[str]) -> Iterator[str]:
    """The pages with 2% of their characters wrong."""
    rng = random.Random(5)
    for characters in map(list, pages):
        for at in rng.sample(range(len(characters)), len(characters) // 50):
            characters[at] = rng.choice(string.ascii_lowercase)
        yield "".join(characters)


def logs(words: list[str]) -> Iterator[str]:
    """Excerpts of 20 lines, from 2,000 messages with changing times, addresses, ids and counters."""
    rng = random.Random(6)
    messages = [" ".join(rng.choices(words, k=8)) for _ in range(2000)]
    draw = rng.randrange
    while True:
        yield "\n".join(
            f"2025-03-{draw(1, 29):02}T{draw(24):02}:{draw(60):02}:{draw(60):02}Z WARN worker[{draw(32768)}] {message}"
            f" peer=10.{draw(256)}.{draw(256)}.{draw(256)} request={rng.getrandbits(64):016x} took={draw(5000)}ms"
            for message in rng.choices(messages, k=20)
        )
