"""Python values as lines of JSON."""

import json
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from pathlib import PurePath
from typing import Any

import orjson

# A text, a record's fields, or a record that is JSON already.
Record = str | Mapping[str, Any] | bytes

MAX_RECORD_BYTES = 64 << 20


def encode(record: Record) -> bytes:
    """The line with its end. Raises ValueError for what cannot be sent."""
    if isinstance(record, bytes):
        line = record if record[:1] == b"{" else record.removeprefix(b"\xef\xbb\xbf").lstrip()
        if line.find(b"\n") != len(line) - 1:
            line = line.rstrip().replace(b"\n", b"\r") + b"\n"
    else:
        fields = {"text": record} if isinstance(record, str) else record
        try:
            line = orjson.dumps(fields, plain, orjson.OPT_APPEND_NEWLINE)
        except TypeError:
            line = dump_slowly(fields)
    # The daemon passes over a blank line, which would leave a record without an answer.
    if line[:1] != b"{":
        raise ValueError("a record must be a text, a mapping, or the bytes of a JSON object")
    if len(line) > MAX_RECORD_BYTES + 1:
        raise ValueError(f"the record is larger than the limit of {MAX_RECORD_BYTES >> 20} MiB")
    return line


def dump_slowly(fields: object) -> bytes:
    with suppress(TypeError):
        return orjson.dumps(fields, plain, orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS)
    # orjson takes no integer past 64 bits, such as a hash.
    try:
        return json.dumps(fields, default=plain, allow_nan=False, separators=(",", ":")).encode() + b"\n"
    except (TypeError, RecursionError) as cause:
        raise ValueError(str(cause)) from cause


def plain(value: Any) -> object:
    """Never falls back on str(), which could hide a text from the scan."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        # In a fixed order, so that the same record has the same key in every process.
        return sorted(value, key=repr)
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return value.hex()
    if isinstance(value, Decimal | PurePath):
        return str(value)
    # Times, and the arrays and numbers of NumPy and PyTorch.
    for method in ("isoformat", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"a value of the type {type(value).__name__} cannot be written as JSON")
