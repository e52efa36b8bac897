"""Crawls the site that standard input names, with its settings, and prints the crawl's statistics."""

import json
import sys

from scrapy import Spider
from scrapy.crawler import AsyncCrawlerProcess

QUIET = {"TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False, "HTTPPROXY_ENABLED": False}


class Chain(Spider):
    name = "chain"

    def parse(self, response):
        yield {"url": response.url, "text": response.css("p::text").get(), "fetched": response.css("time::text").get()}
        yield from response.follow_all(css="a")


if __name__ == "__main__":
    start, settings = json.load(sys.stdin)
    process = AsyncCrawlerProcess(QUIET | settings)
    crawler = process.create_crawler(Chain)
    process.crawl(crawler, start_urls=[start])
    process.start()
    print(json.dumps(crawler.stats.get_stats(), default=str))
