import os
from pathlib import Path

import pytest

# Before any framework is imported.
os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", DO_NOT_TRACK="1")


@pytest.fixture(scope="session")
def binary() -> Path:
    if not os.environ.get("DEDUPD_BINARY"):
        pytest.fail("set DEDUPD_BINARY to the dedupd binary")
    return Path(os.environ["DEDUPD_BINARY"]).resolve(strict=True)
