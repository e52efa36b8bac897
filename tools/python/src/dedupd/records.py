"""Python values as lines of JSON."""

import json
from base64 import b64encode
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from pathlib import PurePath
from typing import Any, cast

import orjson

# A text, a record's fields, or a record that is JSON already.
Record = str | Mapping[str, Any] | bytes

MAX_RECORD_BYTES = 64 << 20
# Rows of a table that are turned into Python values at a time.
BATCH_ROWS = 1000


def rows(records: Any) -> Iterable[Record]:
    """The records of a table, whose own iteration gives its columns or their names. Anything else is left as it is."""
    if hasattr(records, "iter_rows"):  # Polars, Daft and Ray
        named = {"named": True} if type(records).__module__.startswith("polars") else {}
        return cast(Iterable[Record], records.iter_rows(**named))
    if hasattr(records, "columns") and hasattr(records, "iloc"):
        return rows_of_pandas(records)
    if hasattr(records, "__arrow_c_stream__") and (hasattr(records, "columns") or hasattr(records, "read_all")):
        return rows_of_arrow(records)
    if hasattr(records, "columns"):
        raise TypeError(f"a {type(records).__name__} cannot be read row by row; give its rows as mappings")
    return cast(Iterable[Record], records)


def rows_of_pandas(frame: Any) -> Iterator[Record]:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    require_distinct(frame.columns)
    for start in range(0, len(frame), BATCH_ROWS):
        batch = frame.iloc[start : start + BATCH_ROWS].astype(object)
        yield from batch.where(batch.notna(), None).to_dict("records")


def rows_of_arrow(table: Any) -> Iterator[Record]:
    import pyarrow as pa

    for batch in pa.RecordBatchReader.from_stream(table):
        require_distinct(batch.column_names)
        for start in range(0, len(batch), BATCH_ROWS):
            yield from batch.slice(start, BATCH_ROWS).to_pylist()


def require_distinct(names: Collection[object]) -> None:
    if len(set(names)) < len(names):
        raise ValueError("two columns have the same name, and one would go unchecked")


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
            return "data:application/octet-stream;base64," + b64encode(value).decode()
    if isinstance(value, Decimal | PurePath):
        return str(value)
    # Times, and the arrays and numbers of NumPy and PyTorch.
    for method in ("isoformat", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"a value of the type {type(value).__name__} cannot be written as JSON")
