import logging
import os
from pathlib import Path

import pytest
from harness import Daemon

# Before any framework is imported.
os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", DO_NOT_TRACK="1")


@pytest.fixture(scope="session")
def binary() -> Path:
    if not os.environ.get("DEDUPD_BINARY"):
        pytest.fail("set DEDUPD_BINARY to the dedupd binary")
    return Path(os.environ["DEDUPD_BINARY"]).resolve(strict=True)


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    """Neither the shell nor this machine's configuration file may lead a test to a real daemon."""
    for name in list(os.environ):
        if name.startswith("DEDUPD_") and name != "DEDUPD_BINARY" and not name.startswith("DEDUPD_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("DEDUPD_CONFIG", os.devnull)


@pytest.fixture
def bare(binary, tmp_path):
    """A daemon with no evaluation set."""
    with Daemon(binary, tmp_path / "store") as daemon:
        yield daemon


@pytest.fixture
def daemon(bare):
    """A daemon that protects the sample quiz."""
    bare.protect()
    return bare


@pytest.fixture
def client(daemon):
    with daemon.client() as client:
        yield client


@pytest.fixture
def on_retry():
    """Takes an action to do when a client first says that it will try again, so that no test needs a clock."""
    actions = []
    handler = logging.Handler()
    handler.emit = lambda _: actions and actions.pop(0)()
    logging.getLogger("dedupd").addHandler(handler)
    yield actions.append
    logging.getLogger("dedupd").removeHandler(handler)
    assert not actions, "the client never had to retry"
