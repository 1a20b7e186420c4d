"""Times Spark MLlib's logistic regression. The Go program beside this file calls it.

    peer_spark.py TRAIN.svm TEST.svm THREADS L1 ITERATIONS...

It fits once for each limit on iterations, writes the test rows' probabilities to
spark-ITERATIONS.scores, and prints the seconds as a JSON object. Spark gets every help: its rows
are ready-made vectors in Parquet, without the features that the penalty must keep at zero, and its
start-up and a first fit that warms the JVM are not timed.
"""

import json
import os
import sys
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from pyspark.ml.classification import LogisticRegression, LogisticRegressionModel
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import DoubleType, StructField, StructType
from scipy.sparse import csr_matrix
from scipy.special import expit

ROWS = StructType([StructField("label", DoubleType()), StructField("features", VectorUDT())])


def read_libsvm(path: str, width: int | None = None) -> tuple[csr_matrix, np.ndarray]:
    """Return the features and the labels, 0 or 1, of a file whose amounts are all 1."""
    labels, rows = [], []
    with open(path, encoding="ascii") as file:
        for line in file:
            label, _, features = line.partition(" ")
            labels.append(float(label) > 0)
            rows.append(np.fromstring(features.replace(":1", ""), dtype=np.int32, sep=" "))
    ids = np.concatenate(rows) - 1
    starts = np.cumsum([0] + [len(row) for row in rows])
    shape = (len(rows), width or ids.max() + 1)
    return csr_matrix((np.ones(len(ids)), ids, starts), shape=shape), np.array(labels, dtype=float)


def write_vectors(path: Path, features: csr_matrix, labels: np.ndarray) -> None:
    """Write rows in the layout of Spark's sparse vectors."""
    features.sort_indices()
    starts = pa.array(features.indptr, pa.int32())
    vectors = pa.StructArray.from_arrays(
        [
            pa.array(np.zeros(len(labels), np.int8)),
            pa.array(np.full(len(labels), features.shape[1], np.int32)),
            pa.ListArray.from_arrays(starts, pa.array(features.indices, pa.int32())),
            pa.ListArray.from_arrays(starts, pa.array(features.data)),
        ],
        names=["type", "size", "indices", "values"],
    )
    parquet.write_table(pa.table({"label": labels, "features": vectors}), path)


def start_spark(threads: int) -> SparkSession:
    """Start Spark in this process's JVM, on loopback."""
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="localhost")
    builder = SparkSession.Builder().master(f"local[{threads}]")
    for key, value in {
        "spark.driver.memory": "3g",
        "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
        "spark.local.dir": os.getcwd(),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }.items():
        builder = builder.config(key, value)
    return builder.getOrCreate()


def fit(rows: DataFrame, penalty: float, iterations: int) -> LogisticRegressionModel:
    """Minimise the mean log loss plus the penalty times the weights' L1 norm."""
    return LogisticRegression(
        regParam=penalty, elasticNetParam=1.0, standardization=False, maxIter=iterations, tol=0.0
    ).fit(rows)


def main(train: str, test: str, threads: str, l1: str, *limits: str) -> None:
    """Prepare the data, and time the fits."""
    features, labels = read_libsvm(train)
    kept = np.flatnonzero(features.getnnz(axis=0) > float(l1))
    tested = read_libsvm(test, features.shape[1])[0][:, kept]
    features, folder = features[:, kept], Path("vectors")
    folder.mkdir()
    ends = np.linspace(0, len(labels), int(threads) + 1).astype(int)
    for part, (first, end) in enumerate(pairwise(ends)):
        write_vectors(folder / f"{part}.parquet", features[first:end], labels[first:end])
    write_vectors(Path("warm.parquet"), features[:50_000], labels[:50_000])
    del features

    spark, penalty, seconds = start_spark(int(threads)), float(l1) / len(labels), {}
    fit(spark.read.schema(ROWS).parquet("warm.parquet"), penalty, 10)
    for limit in limits:
        start = time.perf_counter()
        model = fit(spark.read.schema(ROWS).parquet(str(folder)), penalty, int(limit))
        seconds[limit] = time.perf_counter() - start
        scores = tested @ model.coefficients.toArray() + model.intercept
        np.savetxt(f"spark-{limit}.scores", expit(scores))
    spark.stop()
    print(json.dumps(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
