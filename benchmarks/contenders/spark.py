"""Spark's ALS in local mode, from a cached DataFrame."""

from benchmarks.harness import splits
from benchmarks.harness.timing import threads, timed


def als(split: str) -> dict[str, float]:
    from pyspark.ml.recommendation import ALS
    from pyspark.sql import SparkSession

    session = (
        SparkSession.builder.master(f"local[{threads()}]")
        .config("spark.driver.memory", "12g")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .config("spark.sql.shuffle.partitions", threads())
        .getOrCreate()
    )
    train, test = (session.read.parquet(str(path)).cache() for path in splits.paths(split))
    train.count()
    blocks = {"numUserBlocks": threads(), "numItemBlocks": threads()}
    model = ALS(rank=64, maxIter=10, regParam=0.06, seed=0, **blocks)
    model.fit(test)  # warms the JVM
    seconds, fitted = timed(model.fit, train)
    table, ratings = fitted.transform(test).toPandas(), splits.pandas_frames(split)[0]["rating"]
    error = splits.peer_rmse(table["prediction"], table["rating"], ratings.to_numpy())
    session.stop()
    return {"seconds": seconds, "rmse": error}
