import itertools
import json
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness import MANUAL, PACKAGE, leak, page, python

TEXTS = [page(0), page(1), page(0).upper(), leak(3), f"{page(1)} more", page(5)]


class Page(BaseHTTPRequestHandler):
    """Each links to the next, and the odd ones say when they were fetched."""

    def do_GET(self):
        at, site = int(self.path[1:]), self.server
        site.before(at)
        link = f'<a href="/{at + 1}">Next</a>' if at + 1 < len(site.texts) else ""
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(f"<p>{site.texts[at]}</p><time>{at % 2 and next(site.clock)}</time>{link}".encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Page) as site:
        site.texts, site.before, site.clock = TEXTS, lambda at: None, itertools.count()
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        yield site
        site.shutdown()


@pytest.fixture
def crawl(bare, site, tmp_path):
    def crawl(**settings):
        exec(next(example for example in MANUAL if "ITEM_PIPELINES" in example), {}, settings)
        feed = tmp_path / "items.jsonl"
        settings |= {"DEDUPD_DATA": str(bare.data), "FEEDS": {str(feed): {"format": "jsonlines", "mode": "overwrite"}}}
        start = f"http://127.0.0.1:{site.server_port}/0"
        done = python(PACKAGE / "tests/crawl.py", input=json.dumps([start, settings]), cwd=tmp_path, timeout=120)
        assert done.returncode == 0 and "ScrapyDeprecationWarning" not in done.stderr, done.stderr
        items = map(json.loads, feed.read_text().splitlines() if feed.exists() else [])
        return sorted(item["text"].lower() for item in items), json.loads(done.stdout)

    return crawl


def test_a_crawl_and_the_same_again(daemon, client, crawl):
    wanted = sorted([page(0), page(1), f"{page(1)} more", page(5)])
    texts, stats = crawl()
    assert texts == wanted
    assert [stats[f"dedupd/{name}"] for name in ("kept/clean", "dropped/exact", "dropped/contaminated")] == [4, 1, 1]
    client.freeze("monday")
    assert all(each.id.startswith("http://127.0.0.1") for each in client.members("monday"))
    assert [each.source for each in client.members("monday")] == ["crawler"] * len(TEXTS)
    assert crawl()[0] == wanted


def test_fetching_goes_on_while_the_daemon_is_silent(daemon, site, crawl):
    # Only a reactor that is not blocked gets as far as the page that wakes the daemon.
    signals = {0: signal.SIGSTOP, len(TEXTS) - 1: signal.SIGCONT}
    site.before = lambda at: at in signals and daemon.process.send_signal(signals[at])
    texts, stats = crawl(DEDUPD_DROP_NEAR=True)
    assert len(texts) == 3 and stats["dedupd/dropped/near"] == 1


def test_a_crawl_fails_when_the_daemon_is_gone(daemon, site, crawl):
    site.texts = [page(at) for at in range(500)]
    site.before = lambda at: at == 0 and daemon.kill()
    texts, stats = crawl(DEDUPD_RETRY_FOR=0, DEDUPD_UNKNOWN="keep")
    assert (texts, stats["finish_reason"], stats["finish_reason_error"]) == ([], "dedupd_failed", True)
    assert stats["response_received_count"] < 500


def test_nothing_is_fetched_if_nothing_could_be_checked(crawl):
    texts, stats = crawl()
    assert (texts, stats["finish_reason"], stats.get("response_received_count")) == ([], "dedupd_failed", None)
