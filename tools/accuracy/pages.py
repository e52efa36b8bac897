"""How much of each page of some manuals dedupd keeps, beside trafilatura, and which pages it takes for copies.

Usage: pages.py DEDUPD FOLDER...   It needs `pip install trafilatura lxml_html_clean zstandard`.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import trafilatura
import zstandard


def words(text: str) -> int:
    return len(re.findall(r"\w+", text))


def measure(binary: str, folder: Path, scratch: Path) -> str:
    pages = {str(path): path.read_text(errors="replace") for path in sorted(folder.rglob("*.html")) if path.is_file()}
    records = "".join(json.dumps({"id": name, "html": html}) + "\n" for name, html in pages.items())
    command = [binary, "run", "-", "--out", str(scratch / "out"), "--members", str(scratch / "members")]
    subprocess.run(command, input=records, text=True, check=True, capture_output=True)

    ours = {}
    for shard in (scratch / "out" / "data").iterdir():
        with zstandard.open(shard, "rt") as lines:
            ours.update({record["id"]: record["text"] for record in map(json.loads, lines)})
    theirs = {name: trafilatura.extract(html) or "" for name, html in pages.items()}
    short = sum(2 * words(text) < words(theirs[name]) for name, text in ours.items())
    members = map(json.loads, (scratch / "members").read_text().splitlines())
    dropped = [(member["id"], member["duplicateOf"]) for member in members if member["state"] == "duplicate"]
    differing = [pair for pair in dropped if theirs[pair[0]] != theirs[pair[1]]]
    summary = f"{folder}: {len(pages)} pages; {short} under half of trafilatura's words; {len(dropped)} dropped"
    return summary + "".join(f"\n  {page} differs from {keeper} for trafilatura" for page, keeper in differing)


if __name__ == "__main__":
    for name in sys.argv[2:]:
        with tempfile.TemporaryDirectory() as temporary:
            print(measure(sys.argv[1], Path(name), Path(temporary)), flush=True)
