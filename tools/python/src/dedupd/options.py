"""The CLI's flags as keyword arguments."""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict


class RecordOptions(TypedDict, total=False):
    """How to read records. A value given here wins over the record's own."""

    text_field: str | list[str] | None
    compare: str | list[str] | None
    ignore_field: str | list[str] | None
    threshold: float | None
    id_field: str | None
    time_field: str | None
    source: str | None
    license: str | None
    timestamp: str | None
    profile: Literal["text", "short", "code", "dialogue", "ocr", "log"] | None
    date_order: str | None
    page_text: Literal["main", "all"] | None


class FreezeOptions(TypedDict, total=False):
    activate: bool
    split: str
    series: str
    sources: list[str]
    group_by: list[str]
    cutoffs: list[str]
    stratify: str
    targets: dict[str, float]
    max_repeats: int
    limits: dict[str, float]
    scan_timeout: int


def spell(options: Mapping[str, Any], kind: type) -> dict[str, Any]:
    """The daemon passes over a query parameter that it does not know, so a misspelt one is caught here."""
    if unknown := options.keys() - kind.__annotations__.keys():
        raise TypeError(f"{min(unknown)!r} is no option; there are {', '.join(kind.__annotations__)}")
    return {camel(name): value for name, value in options.items() if value is not None}


def camel(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(map(str.title, others))
