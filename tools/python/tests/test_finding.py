import json
import socket
import subprocess
from urllib.parse import quote

import dedupd
import pytest
from harness import Daemon, leak, page


def test_it_finds_the_daemon_that_the_cli_finds(binary, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shared = tmp_path / "shared é%.sock"
    url, by_data, by_socket = f"unix:{quote(str(shared))}", 'data = "b"', f'[serve]\nsocket = "{shared}"'
    # The arguments, the variables, the file, and how many documents the right store has.
    cases = [
        ({}, {}, "", 0),
        ({}, {"DATA": ""}, by_data, 1),
        ({}, {}, f'url = "{url}"', 2),
        ({}, {}, by_socket, 0),
        ({}, {}, f'data = "absent"\n{by_socket}', 2),
        ({}, {"DATA": "b"}, f'url = "{url}"', 1),
        ({}, {"URL": url}, by_data, 2),
        ({}, {"URL": url, "DATA": "b"}, "", 2),
        ({"data": "b"}, {"URL": url}, "", 1),
        ({"url": url}, {"DATA": "b"}, "", 2),
        ({"config": "other.toml"}, {}, f'url = "{url}"', 1),
    ]
    (tmp_path / "other.toml").write_text(by_data)
    with (
        Daemon(binary, tmp_path / "dedupd-data"),
        Daemon(binary, tmp_path / "b") as second,
        Daemon(binary, tmp_path / "c", "--socket", shared) as third,
    ):
        second.client().ingest(page(1))
        third.client().ingest_many([page(1), page(2)])
        for arguments, variables, file, documents in cases:
            (tmp_path / "dedupd.toml").write_text(file)
            with monkeypatch.context() as patch:
                for name, value in {"CONFIG": "dedupd.toml", **variables}.items():
                    patch.setenv(f"DEDUPD_{name}", value)
                flags = [f"--{name}={value}" for name, value in arguments.items()]
                cli = json.loads(subprocess.check_output([binary, *flags, "--json", "status"]))
                assert dedupd.Client(**arguments).status().documents == cli["documents"] == documents

        # The file's socket has no say once a variable names the store.
        (tmp_path / "other.toml").write_text(by_socket)
        monkeypatch.setenv("DEDUPD_DATA", "absent")
        with pytest.raises(dedupd.Unreachable, match="absent/dedupd.sock"):
            dedupd.Client(config="other.toml", retry_for=0).status()

        monkeypatch.delenv("DEDUPD_CONFIG")
        monkeypatch.delenv("DEDUPD_DATA")
        (tmp_path / "system.toml").write_text(by_data)
        monkeypatch.setattr(dedupd.settings, "SYSTEM_FILE", tmp_path / "system.toml")
        client = dedupd.Client()
        monkeypatch.chdir("/")
        assert client.status().documents == 1


def test_a_deep_directory(binary, tmp_path):
    with Daemon(binary, tmp_path / ("é" * 100) / "store") as daemon:
        assert daemon.client().status().documents == 0


def test_bad_settings_are_errors(tmp_path):
    for url in ("localhost:7420", "https://localhost", "http://localhost/v1", "unix://host/path"):
        with pytest.raises(ValueError, match="http://HOST:PORT or unix:PATH"):
            dedupd.Client(url)
    with pytest.raises(ValueError, match="not both"):
        dedupd.Client("unix:a", data="b")
    with pytest.raises(dedupd.Error, match="absent.toml"):
        dedupd.Client(config=tmp_path / "absent.toml")


def test_tcp_takes_a_token_and_no_proxy(binary, tmp_path, monkeypatch):
    with Daemon(binary, tmp_path / "store", "--listen=127.0.0.1:0") as daemon, socket.socket() as proxy:
        daemon.protect()
        token = json.loads(daemon.cli("token", "create", "--role=query"))["token"]
        # It is bound and does not listen, so whatever goes there fails.
        proxy.bind(("127.0.0.1", 0))
        for name in ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, "http://{}:{}".format(*proxy.getsockname()))
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)

        with pytest.raises(dedupd.Refused, match="bearer token"):
            dedupd.Client(daemon.url).status()
        monkeypatch.setenv("DEDUPD_TOKEN", f"{token}\n")
        client = dedupd.Client(daemon.url, retry_for=0)
        verdict = client.check(leak(1))
        assert verdict.contamination == "contaminated" and not verdict.matches
        assert token not in repr(client)
        with pytest.raises(dedupd.Refused, match="unknown or revoked"):
            dedupd.Client(daemon.url, "wrong").status()
        # The refusal comes while most of the body is still to be sent.
        with pytest.raises(dedupd.Refused, match="needs the role ingest"):
            client.ingest_many(["x" * 100_000] * 300)
