import contextlib
import select
import signal
import socket
import threading
import time

import dedupd
import pytest
from dedupd import batches, frames
from harness import leak, page

STREAM = b"POST /v1/check HTTP/1.1\r\nHost: d\r\nContent-Type: application/x-ndjson\r\nContent-Length: 9\r\n\r\n"


@pytest.fixture
def lossy(daemon, tmp_path):
    """Makes a client whose first reply is cut off after some bytes, once the daemon has done the work."""

    def relay(listener, allowed):
        with contextlib.suppress(OSError):
            while True:
                with listener.accept()[0] as near, daemon.connect() as far:
                    while data := (ready := select.select([near, far], [], [])[0][0]).recv(1 << 16):
                        if ready is far and allowed is not None:
                            if len(data) > allowed:
                                near.sendall(data[:allowed])
                                break
                            allowed -= len(data)
                        (near if ready is far else far).sendall(data)
                allowed = None

    with socket.create_server(str(tmp_path / "relay"), family=socket.AF_UNIX) as listener:

        def make(allowed=0):
            threading.Thread(target=relay, args=[listener, allowed], daemon=True).start()
            return dedupd.Client(f"unix:{tmp_path}/relay")

        yield make
        listener.shutdown(socket.SHUT_RDWR)


def test_no_daemon_is_an_error_and_no_verdict(tmp_path):
    client = dedupd.Client(data=tmp_path, retry_for=0.05)
    for call in (client.check, client.ingest, lambda text: client.check_many([text])):
        with pytest.raises(dedupd.Unreachable, match="no daemon answers on .*dedupd.sock"):
            call(page(1))
    with pytest.raises(dedupd.Unreachable):
        next(client.check_stream([page(1)]))
    with pytest.raises(dedupd.Unreachable):
        client.member("monday", "id")


def test_a_silent_daemon_is_an_error(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    with pytest.raises(dedupd.Unreachable, match="in time"):
        daemon.client(timeout=0.1).check_many([page(1)])


def test_it_waits_as_long_as_a_429_says(daemon, client, on_retry, monkeypatch):
    pauses, sleep = [], time.sleep
    monkeypatch.setattr(time, "sleep", lambda seconds: (pauses.append(seconds), sleep(seconds)))
    with contextlib.ExitStack() as streams:
        for _ in range(200):
            stream = streams.enter_context(daemon.connect())
            stream.sendall(STREAM)
            assert stream.recv(12) == b"HTTP/1.1 200"
        with pytest.raises(dedupd.Unreachable, match="limit of 200 streams"):
            daemon.client(retry_for=0).check_many([page(1)])
        on_retry(streams.close)
        # More than a socket's buffer, so that the refusal interrupts the sending.
        outcomes = client.ingest_many(f"{leak(at)}{' ' * 100_000}" for at in range(20))
    assert [(each.duplicate, each.contamination) for each in outcomes] == [("none", "contaminated")] * 20
    assert pauses[0] >= 1


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_calls_outlast_a_restart(daemon, client, on_retry, how):
    client.ingest(page(1))
    daemon.process.send_signal(how)
    daemon.process.wait()
    on_retry(daemon.start)
    # Even one that may not be repeated, since nothing of it was sent.
    assert client.freeze("monday")["counts"]["kept"] == 1


@pytest.mark.parametrize("way", ["ingest_many", "ingest_stream"])
def test_a_crash_neither_loses_nor_doubles_records_without_ids(daemon, client, on_retry, way, monkeypatch):
    monkeypatch.setattr(frames, "FRAME_RECORDS", 10)
    monkeypatch.setattr(batches, "REQUEST_FRAMES", 7)

    def texts():
        for at in range(300):
            if at == 125:
                while daemon.client().status().documents < 100:
                    time.sleep(0.01)
                daemon.kill()
            yield leak(at) if at % 7 == 0 else page(at)

    on_retry(daemon.start)
    outcomes = list(getattr(client, way)(texts()))
    assert [(each.id, each.clean) for each in outcomes] == [(f"python:{at + 1}", at % 7 > 0) for at in range(300)]
    assert {each.duplicate for each in outcomes} <= {"none", "unchanged"}
    assert client.status().documents == 300


def test_a_lost_reply_stores_a_record_once(client, lossy):
    assert lossy().ingest(page(1)).duplicate == "unchanged"
    assert client.status().documents == 1


def test_only_unanswered_records_are_sent_again(client, lossy, monkeypatch):
    monkeypatch.setattr(frames, "FRAME_RECORDS", 10)
    outcomes = lossy(10_000).ingest_many(map(page, range(100)))
    assert [each.id for each in outcomes] == [f"python:{row}" for row in range(1, 101)]
    assert {each.duplicate for each in outcomes[:20]} == {"none"}
    assert "unchanged" in {each.duplicate for each in outcomes}
    assert client.status().documents == 100


def test_a_rollback_is_not_repeated(client, lossy):
    client.ingest(page(1))
    for name in ("monday", "tuesday", "wednesday"):
        client.freeze(name, activate=True)
    with pytest.raises(dedupd.Unreachable, match="may have taken effect"):
        lossy().rollback()
    assert client.status().active_snapshot == "tuesday"


def test_a_broken_listing_does_not_pass_for_a_whole_one(client, lossy):
    client.ingest_many(map(page, range(50)))
    client.freeze("monday")
    with pytest.raises(dedupd.Unreachable, match="incomplete"):
        list(lossy(2000).members("monday"))


def test_a_full_disk_is_raised_at_once(daemon):
    daemon.kill()
    daemon.reserve = "1000TiB"
    daemon.start()
    with pytest.raises(dedupd.Refused) as caught:
        daemon.client().ingest_many([page(1)])
    assert caught.value.status == 507
