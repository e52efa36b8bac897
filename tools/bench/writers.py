"""The same pages in each format that dedupd reads."""

import bz2
import csv
import gzip
import html
import lzma
import uuid
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import orjson
import pyarrow
import pyarrow.parquet

Pages = list[dict[str, str]]


def json_lines(path: Path, records: Iterable[Mapping[str, object]]) -> None:
    with path.open("wb") as file:
        file.writelines(orjson.dumps(record) + b"\n" for record in records)


def json_array(path: Path, pages: Pages) -> None:
    path.write_bytes(orjson.dumps(pages))


def table(path: Path, pages: Pages) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(pages[0]))
        writer.writeheader()
        writer.writerows(pages)


def parquet(path: Path, pages: Pages) -> None:
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(pages), path, row_group_size=1000)


def warc_record(number: int, kind: str, content_type: str, block: bytes) -> bytes:
    head = (
        f"WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: https://example.org/{number}\r\n"
        f"WARC-Date: 2025-01-01T00:00:00Z\r\nWARC-Record-ID: <{uuid.UUID(int=number).urn}>\r\n"
        f"Content-Type: {content_type}\r\nContent-Length: {len(block)}\r\n\r\n"
    )
    return head.encode() + block + b"\r\n\r\n"


def wet(path: Path, pages: Pages) -> None:
    with path.open("wb") as file:
        for number, page in enumerate(pages):
            file.write(warc_record(number, "conversion", "text/plain", page["text"].encode()))


def warc(path: Path, pages: Pages) -> None:
    menu = "".join(f'<li><a href="/{number}">Section {number}</a></li>' for number in range(20))
    with path.open("wb") as file:
        for number, page in enumerate(pages):
            lines = html.escape(page["text"], quote=False).splitlines()
            body = "".join(f"<p>{' '.join(lines[at : at + 8])}</p>\n" for at in range(0, len(lines), 8))
            response = (
                "HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n\r\n"
                f"<!doctype html><html><body><nav><ul>{menu}</ul></nav><article>{body}</article></body></html>"
            )
            file.write(warc_record(number, "response", "application/http; msgtype=response", response.encode()))


def folder(path: Path, pages: Pages) -> None:
    path.mkdir()
    for number, page in enumerate(pages):
        (path / f"{number:06}.txt").write_text(page["text"], encoding="utf-8")


def compressed(compress: Callable[[bytes], bytes]) -> Callable[[Path, Pages], object]:
    return lambda path, pages: path.write_bytes(compress(b"".join(orjson.dumps(page) + b"\n" for page in pages)))


FORMATS: dict[str, Callable[[Path, Pages], object]] = {
    "english.jsonl": json_lines,
    "english.json": json_array,
    "english.csv": table,
    "english.parquet": parquet,
    "english.warc.wet": wet,
    "english.warc": warc,
    "english": folder,
    "english.jsonl.gz": compressed(lambda data: gzip.compress(data, 6)),
    "english.jsonl.zst": compressed(lambda data: pyarrow.Codec("zstd", 3).compress(data, asbytes=True)),
    "english.jsonl.xz": compressed(lambda data: lzma.compress(data, preset=1)),
    "english.jsonl.bz2": compressed(bz2.compress),
}
