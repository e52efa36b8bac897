"""Samples from public data: labelled texts, and two releases of one source tree."""

import json
import re
import subprocess
from pathlib import Path

from profiles_score import Json, Sample

SOURCE_SUFFIXES = {".h", ".hpp", ".ipp", ".c", ".cc", ".cpp"}
# Larger libraries are left out, which keeps a run short and stops one library from deciding the score.
MOST_LIBRARY_FILES = 100


def read(texts: Path, name: str) -> list[Json]:
    lines = subprocess.run(["zstd", "-dc", texts / f"{name}.jsonl.zst"], stdout=subprocess.PIPE, check=True).stdout
    return [json.loads(line) for line in lines.splitlines()]


def labelled(texts: Path, name: str) -> list[Sample]:
    return [Sample({"text": row["text"]}, row["cluster"], row["cluster"]) for row in read(texts, name)]


def passages(rows: list[Json]) -> list[list[str]]:
    """The words of paragraphs of 30 words or more, none of which repeats much of an earlier one."""
    seen: set[tuple[str, ...]] = set()
    found = []
    for row in rows:
        for paragraph in re.split(r"\n\s*\n", row["text"]):
            words = re.findall(r"[a-z]+", paragraph.lower())
            grams = set(zip(words, words[1:], words[2:], words[3:], strict=False))
            if len(words) >= 30 and paragraph.isascii() and len(grams & seen) < 0.4 * len(grams):
                found.append(paragraph.split())
                seen |= grams
    return found


def sources(root: Path) -> dict[str, dict[str, str]]:
    """The text at each path of each library, which is a folder directly under the root."""
    libraries = {}
    for library in sorted(filter(Path.is_dir, root.iterdir())):
        files = sorted(path for path in library.rglob("*") if path.suffix in SOURCE_SUFFIXES and path.is_file())
        if 0 < len(files) <= MOST_LIBRARY_FILES:
            libraries[library.name] = {str(f.relative_to(root)): f.read_text("utf-8", "replace") for f in files}
    return libraries


def releases(old_root: Path, new_root: Path) -> list[Sample]:
    """One path is one file. The older release ranks higher, so that the breakdown counts drops of the newer."""
    old, new = sources(old_root), sources(new_root)
    samples = []
    for library in sorted(old.keys() & new.keys()):
        for path, text in old[library].items():
            samples.append(Sample({"text": text, "path": path, "quality": 1}, path, library))
        for path, text in new[library].items():
            before = old[library].get(path)
            kind = "new path" if before is None else "unchanged file" if before == text else "changed file"
            samples.append(Sample({"text": text, "path": path, "quality": 0}, path, library, kind))
    return samples


def under_one_header(root: Path, licence: str) -> list[Sample]:
    """Each library's shortest file that declares something, under the same long comment."""
    header = "/*\n" + "".join(f" * {line}\n" for line in licence.splitlines()) + " */\n"
    samples = []
    for library, files in sources(root).items():
        if declaring := [path for path, text in files.items() if "namespace" in text]:
            path = min(declaring, key=lambda path: len(files[path]))
            samples.append(Sample({"text": header + files[path], "path": path}, path, library))
    return samples
