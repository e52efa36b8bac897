"""A Scrapy item pipeline."""

import logging
from typing import Any, Self, cast

from itemadapter import ItemAdapter
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, DropItem
from scrapy.utils.asyncio import run_in_thread
from scrapy.utils.defer import deferred_from_coro

from dedupd.client import Client
from dedupd.errors import Error, Unchecked
from dedupd.options import RecordOptions
from dedupd.results import Rejected, Verdict
from dedupd.sieve import Sieve

log = logging.getLogger("dedupd")

# The crawl's finish_reason when items can no longer be checked.
FAILED = "dedupd_failed"


class DedupdPipeline:
    """Stores each item, and drops those that are contaminated or exact duplicates. Its settings begin with DEDUPD_."""

    def __init__(self, crawler: Crawler) -> None:
        settings = crawler.settings
        self.crawler = crawler
        self.client = Client(
            settings.get("DEDUPD_URL"),
            settings.get("DEDUPD_TOKEN"),
            data=settings.get("DEDUPD_DATA"),
            retry_for=settings.getfloat("DEDUPD_RETRY_FOR", 30),
        )
        self.sieve = Sieve(
            self.client,
            ingest=settings.getbool("DEDUPD_INGEST", True),
            drop_near=settings.getbool("DEDUPD_DROP_NEAR"),
            unknown=settings.get("DEDUPD_UNKNOWN", "raise"),
            options=cast(RecordOptions, settings.getdict("DEDUPD_OPTIONS")),
        )
        self.outage: Error | None = None
        self.is_closing = False

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def open_spider(self) -> None:
        """Nothing is fetched if nothing could be checked."""
        try:
            status = await run_in_thread(self.client.status)
            if not status.evals and self.sieve.unknown != "keep":
                raise Unchecked("no evaluation set is registered; add one, or set DEDUPD_UNKNOWN to 'keep'")
        except Error as failure:
            log.error("%s", failure)
            raise CloseSpider(FAILED, error=True) from failure

    def close_spider(self) -> None:
        self.client.close()

    async def process_item(self, item: Any) -> Any:
        record = ItemAdapter(item).asdict()
        if record.get("id") is None and record.get("url"):
            record["id"] = record["url"]
        try:
            outcome = await run_in_thread(self.send, record)
            reason = self.sieve.objection(outcome)
        except Error:
            # Scrapy would only log this, and go on fetching pages for nothing.
            if not self.is_closing:
                self.is_closing = True
                deferred_from_coro(self.crawler.engine.close_spider_async(reason=FAILED, error=True))
            raise
        if isinstance(outcome, Verdict) and outcome.duplicate == "unchanged":
            self.crawler.stats.inc_value("dedupd/unchanged")
        self.crawler.stats.inc_value(f"dedupd/dropped/{reason}" if reason else f"dedupd/kept/{outcome.contamination}")
        if reason:
            raise DropItem(f"dedupd: {reason}")
        return item

    def send(self, record: dict[str, Any]) -> Verdict | Rejected:
        # The items that queued behind a failure do not each wait for the daemon again.
        if self.outage is not None:
            raise Unchecked(f"the item was not checked: {self.outage}")
        try:
            return self.sieve.ask([record])[0]
        except Error as failure:
            self.outage = failure
            raise
