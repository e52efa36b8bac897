"""`dedupd run` on Apache Spark, for a corpus that one machine cannot hold."""

from dedupd.spark.job import Backfill, Blocked, backfill

__all__ = ["Backfill", "Blocked", "backfill"]
