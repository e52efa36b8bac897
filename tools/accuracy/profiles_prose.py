"""Generated chats and scans, cut from real paragraphs.

An original ranks above its copies and its look-alikes, so the breakdown says which of those were dropped.
"""

from collections.abc import Iterator
from itertools import chain, islice
from random import Random

from profiles_score import Sample

Words = list[str]

# Some of these the `ocr` profile folds together, and most it does not.
MISREADS = {
    "a": "o s e", "b": "h 6", "c": "e o", "d": "cl a", "e": "c o a", "f": "t r", "g": "q 9", "h": "b li n",
    "i": "l 1 j", "l": "1 I t", "m": "rn in nn", "n": "u ri h", "o": "0 c a", "r": "t n", "s": "5 a", "t": "f l r",
    "u": "n ii v", "v": "y u", "w": "vv", "y": "v", "B": "8", "E": "F", "I": "l 1", "O": "0 Q", "S": "5",
}  # fmt: skip


class Prose:
    """Hands out each word of the paragraphs once."""

    def __init__(self, passages: list[Words], random: Random) -> None:
        self.words: Iterator[str] = chain.from_iterable(random.sample(passages, len(passages)))

    def take(self, count: int) -> Words:
        words = list(islice(self.words, count))
        if len(words) < count:
            raise SystemExit("there is too little text to generate from")
        return words


def chats(passages: list[Words], random: Random) -> list[Sample]:
    prose = Prose(passages, random)
    systems = [prose.take(count) for count in (20, 150, 400)]
    spare = [word for word in prose.take(500) if word.isalpha()]
    samples = []

    def edited(words: Words, count: int) -> Words:
        words = list(words)
        for _ in range(count):
            at = random.randrange(len(words))
            words[at : at + 1] = random.choice([[], [random.choice(spare)], [words[at], random.choice(spare)]])
        return words

    def add(family: str, kind: str, turns: list[Words]) -> None:
        messages = [{"role": "system", "content": " ".join(random.choice(systems))}]
        messages += [{"role": ("user", "assistant")[i % 2], "content": " ".join(t)} for i, t in enumerate(turns)]
        group = family + kind if kind.startswith("distinct") else family
        samples.append(Sample({"messages": messages, "quality": int(not kind)}, group, family, kind))

    for number in range(240):
        family = f"chat {number}"
        question, answer = prose.take(random.randint(8, 40)), prose.take(random.randint(20, 150))
        add(family, "", [question, answer])
        add(family, "copy: one word edited", [edited(question, 1), answer])
        add(family, "copy: 3% of the answer edited", [question, edited(answer, round(0.03 * len(answer)))])
        add(family, "copy: a greeting added", [["Hello!", *question], ["Sure,", "here", "it", "is.", *answer]])
        add(family, "distinct: another answer", [question, prose.take(len(answer))])
        kept = len(answer) * 3 // 4
        add(family, "distinct: another last quarter", [question, answer[:kept] + prose.take(len(answer) - kept)])
    for number in range(100):
        family = f"reading {number}"
        passage, question = prose.take(random.randint(60, 300)), prose.take(10)
        add(family, "", [passage + question, prose.take(random.randint(5, 20))])
        add(family, "distinct: one passage, another question", [passage + prose.take(10), prose.take(12)])
        add(family, "distinct: long question, another short answer", [passage + question, prose.take(12)])
    for number in range(24):
        family, question = f"summary {number}", prose.take(random.randint(800, 1600))
        add(family, "", [question, prose.take(80)])
        add(family, "distinct: very long question, another 80-word answer", [question, prose.take(80)])
    return samples


def scan(words: Words, rate: float, random: Random) -> str:
    """Sets the words in hyphenated lines, and misreads `rate` of the letters."""
    width, lines = random.randint(40, 80), [""]
    for word in words:
        room = width - len(lines[-1])
        if len(word) <= room:
            lines[-1] += word + " "
        elif 3 <= room <= len(word) - 3:
            lines[-1] += word[:room] + "-"
            lines.append(word[room:] + " ")
        else:
            lines.append(word + " ")
    page = list("\n".join(lines))
    places = [at for at, letter in enumerate(page) if letter in MISREADS]
    for at in random.sample(places, min(len(places), round(rate * sum(map(str.isalpha, page))))):
        page[at] = random.choice(MISREADS[page[at]].split())
    return "".join(page)


def scans(passages: list[Words], random: Random) -> list[Sample]:
    prose = Prose(passages, random)
    samples = []

    def add(family: str, kind: str, words: Words, rate: float) -> None:
        group = family + kind if kind.startswith("distinct") else family
        samples.append(Sample({"text": scan(words, rate, random), "quality": int(not kind)}, group, family, kind))

    for number in range(150):
        family, page = f"page {number}", prose.take(random.randint(60, 400))
        add(family, "", page, random.uniform(0.01, 0.03))
        for percent in (1, 2, 3):
            add(family, f"copy: {percent}% misread", page, percent / 100)
        half, third = len(page) // 2, len(page) // 3
        add(family, "distinct: half is shared", page[:half] + prose.take(half), 0.01)
        add(family, "distinct: another middle third", page[:third] + prose.take(third) + page[2 * third :], 0.01)
    for number in range(40):
        family, form = f"form {number}", prose.take(800)
        for kind in ("", "distinct: another middle 200 words of 1,000"):
            add(family, kind, form[:400] + prose.take(200) + form[400:], 0.01)
    return samples
