"""Writes a stretch of an endless series of 60-word documents: generate_short.py MILLION FIRST COUNT OUT.

They have the words of the file MILLION and its mix of copies: one in twenty copies any earlier original, and one in
twenty does so with a word changed. A document depends on its number alone, so no stretch needs the ones before it.
Prints the bytes of text.
"""

import itertools
import sys
from pathlib import Path

import numpy as np
import orjson
import pyarrow

LENGTH, VOCABULARY_LINES, CHUNK = 60, 4000, 2000
# A document's random numbers are one for each word, and then these.
LUCK, SOURCE, PLACE, REPLACEMENT = range(LENGTH, LENGTH + 4)
DRAWS = LENGTH + 4
OPEN, BETWEEN, CLOSE = '{"id":"', '","text":"', '"}\n'
ID_DIGITS = 9


def draw(numbers: np.ndarray, slots: np.ndarray | int, bound: np.ndarray | int) -> np.ndarray:
    """SplitMix64 of each document's number and slot, as a number under the bound."""
    mixed = (numbers * DRAWS + slots + 1).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    under: np.ndarray = (mixed >> np.uint64(32)).view(np.int64) * bound >> 32
    return under


def word_numbers(numbers: np.ndarray, vocabulary: int) -> np.ndarray:
    originals = numbers.copy()
    while (copies := np.flatnonzero((draw(originals, LUCK, 20) < 2) & (originals > 0))).size:
        originals[copies] = draw(originals[copies], SOURCE, originals[copies])
    words = draw(originals[:, None], np.arange(LENGTH), vocabulary)
    edited = np.flatnonzero((draw(numbers, LUCK, 20) == 1) & (numbers > 0))
    words[edited, draw(numbers[edited], PLACE, LENGTH)] = draw(numbers[edited], REPLACEMENT, vocabulary)
    return words


def main() -> None:
    first, count, size = int(sys.argv[2]), int(sys.argv[3]), 0
    with Path(sys.argv[1]).open("rb") as lines:
        words = [
            word for line in itertools.islice(lines, VOCABULARY_LINES) for word in orjson.loads(line)["text"].split()
        ]
    # A line is a row of these pieces, which Arrow lays end to end. A text's last word has no space after it.
    pieces = pyarrow.array([*(f"{word} " for word in words), *words, *"0123456789", OPEN, BETWEEN, CLOSE])
    zero, places = 2 * len(words), 10 ** np.arange(ID_DIGITS)[::-1]
    with Path(sys.argv[4]).open("wb") as out:
        for start in range(first, first + count, CHUNK):
            numbers = np.arange(start, min(start + CHUNK, first + count))
            text = word_numbers(numbers, len(words))
            text[:, -1] += len(words)
            opening, between, close = (np.full((len(numbers), 1), zero + 10 + at) for at in range(3))
            rows = np.hstack([opening, zero + numbers[:, None] // places % 10, between, text, close])
            size += out.write(pieces.take(rows.ravel()).buffers()[2])
    print(size - count * (len(OPEN + BETWEEN + CLOSE) + ID_DIGITS))


if __name__ == "__main__":
    main()
