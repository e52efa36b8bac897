"""Where the daemon is, by the CLI's rules: an argument beats a variable, which beats the file."""

import os
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from dedupd.errors import Error

SYSTEM_FILE = Path("/etc/dedupd/dedupd.toml")

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Address:
    """A host and port, or sockets to try in order. Paths are absolute, so a worker may change its directory."""

    tcp: tuple[str, int] | None = None
    sockets: tuple[Path, ...] = ()
    token: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return "{}:{}".format(*self.tcp) if self.tcp else " or ".join(map(str, self.sockets))


def find(url: str | None, token: str | None, data: StrPath | None, config: StrPath | None) -> Address:
    if url and data:
        raise ValueError("give data or url, not both")
    file, shared = read(config or variable("CONFIG")), None
    token = token or variable("TOKEN") or file.get("token")
    token = str(token).strip() if token else None
    # A source that names either place says where the store is, and those below it have no say.
    if not (url or data):
        url, data = variable("URL"), variable("DATA")
    if not (url or data):
        url, data, shared = file.get("url"), file.get("data"), file.get("serve", {}).get("socket")
    if url:
        return parse(url, token)
    sockets = [Path(data or "dedupd-data", "dedupd.sock"), *([Path(shared)] if shared else [])]
    return Address(sockets=tuple(path.absolute() for path in sockets), token=token)


def variable(name: str) -> str | None:
    return os.environ.get(f"DEDUPD_{name}") or None


def read(named: StrPath | None) -> dict[str, Any]:
    # Unlike Path.exists, this takes a folder that may not be entered for a missing one, as the CLI does.
    if not named and not os.path.exists(SYSTEM_FILE):
        return {}
    path = Path(named or SYSTEM_FILE)
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as cause:
        raise Error(f"{path} cannot be read: {cause}") from cause


def parse(url: str, token: str | None) -> Address:
    parts = urlsplit(url)
    if parts.scheme == "http" and parts.hostname and parts.path in ("", "/"):
        return Address(tcp=(parts.hostname, parts.port or 80), token=token)
    if parts.scheme == "unix" and parts.path and not parts.netloc:
        return Address(sockets=(Path(unquote(parts.path)).absolute(),), token=token)
    raise ValueError("the URL must be http://HOST:PORT or unix:PATH")
