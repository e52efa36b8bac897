"""Connected components of records that share keys. Only numbers are shuffled, and nothing is collected.

The rounds are the large-star and small-star steps of Kiveris and others (Connected Components in MapReduce and
Beyond, 2014), so a chain takes about log2 of its length. Each step is a window, whose rows Spark spills to disk.
"""

import shutil
from pathlib import Path

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as sf

EDGES = "high long, low long"


def pattern(path: Path) -> str:
    """Spark takes a path that it reads for a glob."""
    return "file:" + "".join(f"\\{char}" if char in "\\*?[]{}" else char for char in str(path))


def components(links: DataFrame, folder: Path) -> tuple[DataFrame, int]:
    """From `key`, `record`, `binds` and `weak`, each joined record (`high`) with the least of its component (`low`).

    Also returns the number of rounds. Each is saved in `folder`, so that a lost executor costs one at most.
    """
    strong = folder / "strong"
    pairs(links.where("not weak")).write.parquet(f"file:{strong}", mode="overwrite")
    edges = links.sparkSession.read.schema(EDGES).parquet(pattern(strong))
    # A weak key is a header or footer. It would join a whole site, but matters only to pages with a near duplicate.
    joined = both_ways(edges).select(sf.col("node").alias("record"))
    weak = links.where("weak").join(joined, "record", "left_semi").withColumn("binds", sf.lit(True))
    edges, rounds = edges.union(pairs(weak)), 0
    while True:
        saved = folder / str(rounds)
        edges.where("high != low").distinct().write.parquet(f"file:{saved}", mode="overwrite")
        shutil.rmtree(folder / str(rounds - 1), ignore_errors=True)
        edges = links.sparkSession.read.schema(EDGES).parquet(pattern(saved))
        if are_stars(edges):
            return edges, rounds
        edges, rounds = small_star(large_star(edges)), rounds + 1


def pairs(links: DataFrame) -> DataFrame:
    """Each record with the least one that shares a key with it, if that key binds any record."""
    key = Window.partitionBy("key")
    edges = links.select(
        sf.col("record").alias("high"),
        sf.min("record").over(key).alias("low"),
        sf.max("binds").over(key).alias("binds"),
    )
    return edges.where("binds and high != low").drop("binds").distinct()


def both_ways(edges: DataFrame) -> DataFrame:
    return edges.selectExpr("inline(array(struct(high as node, low as other), struct(low as node, high as other)))")


def least_around(edges: DataFrame) -> DataFrame:
    """Adds the least of each node and its neighbours."""
    return edges.withColumn("least", sf.least("node", sf.min("other").over(Window.partitionBy("node"))))


def large_star(edges: DataFrame) -> DataFrame:
    return least_around(both_ways(edges)).where("other > node").selectExpr("other as high", "least as low")


def small_star(edges: DataFrame) -> DataFrame:
    around = least_around(edges.toDF("node", "other"))
    return around.selectExpr("if(other = least, node, other) as high", "least as low")


def are_stars(edges: DataFrame) -> bool:
    """Whether each node that has a lesser neighbour has no other."""
    nodes = both_ways(edges).groupBy("node").agg(sf.min("other").alias("least"), sf.count("*").alias("degree"))
    return nodes.where("least < node and degree > 1").count() == 0
