"""Starting Spark, and running a Python function on its executors."""

import os
import pickle
import re
import shutil
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
from pyspark import cloudpickle
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import DataType

import goeswith
from goeswith.core import errors
from goeswith.core.errors import GoeswithError
from goeswith.core.threads import set_threads

PARCELS = "key int, body binary"
"""The schema of parcels: whole arrays travel as one row each, which spares the JVM from handling their values.

What is shuffled must be sorted first. Spark compares a retried task's output with the first attempt's by checksum, and
may give up the job if they differ."""

_ROWS_PER_BATCH = 1 << 16


def session(master: str | None = None) -> SparkSession:
    """The running Spark session, or a new one on ``master``, such as ``local[*]`` or ``spark://host:7077``."""
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=Path(home, "bin") if home else None):
        place = f"in JAVA_HOME ({home})" if home else "on PATH"
        raise GoeswithError(
            f"Spark needs Java 17 or later, and there is no java {place}. Install it, or set JAVA_HOME."
        )
    builder = SparkSession.builder.appName("goeswith")
    try:
        return (builder if master is None else builder.master(master)).getOrCreate()
    except Exception as error:  # Py4J's errors have no common base with Spark's
        cause = re.search(r"(?:Exception|Error): (.*)", str(error))
        raise GoeswithError(f"Spark did not start on {master!r}: {cause[1] if cause else error}") from error


def on_executors(
    frame: DataFrame, work: Callable[[Iterator[pl.DataFrame]], Iterable[pl.DataFrame]], schema: Any
) -> DataFrame:
    """Turn each partition of ``frame``, given as Polars batches, into batches with ``schema``."""
    struct: Any = DataType.fromDDL(schema) if isinstance(schema, str) else schema
    arrow_schema = to_arrow_schema(struct)

    def convert(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        from pyspark import TaskContext

        task = TaskContext.get()
        set_threads(task.cpus() if task else 1)
        for result in work(map(pl.DataFrame, batches)):
            for piece in result.iter_slices(_ROWS_PER_BATCH):
                yield from piece.select(arrow_schema.names).to_arrow().cast(arrow_schema).to_batches()

    shipped = frame.sparkSession.sparkContext.broadcast(cloudpickle.dumps(convert))
    return frame.mapInArrow(_guarded(shipped, goeswith.__version__), struct)


def _guarded(shipped: Any, version: str) -> Callable[[Iterator[pa.RecordBatch]], Iterator[pa.RecordBatch]]:
    """A function that needs nothing of goeswith until it has checked the executor's copy."""

    def run(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        import importlib.util

        installed = importlib.util.find_spec("goeswith") and importlib.import_module("goeswith").__version__
        if installed != version:
            raise RuntimeError(
                f"GoeswithError: The driver has goeswith {version}, and an executor has {installed or 'none'}. "
                "Install the same version on every executor, or ship an environment with spark.archives."
            )
        return pickle.loads(shipped.value)(batches)

    return run


@contextmanager
def plain_errors() -> Iterator[None]:
    """Raise what goeswith raised on an executor as itself, in place of Spark's report of it."""
    try:
        yield
    except PySparkException as error:
        if found := re.search(r"\b(GoeswithError|InputError|LimitError): (.*)", str(error)):
            raise getattr(errors, found[1])(found[2]) from error
        raise


def parcel(key: int, contents: object) -> pl.DataFrame:
    """One row of `PARCELS`. Parcels live only within a job, and are never read from a file."""
    return pl.DataFrame({"key": [key], "body": [pickle.dumps(contents, pickle.HIGHEST_PROTOCOL)]})


def opened(batches: Iterable[pl.DataFrame]) -> Iterator[tuple[int, list[Any]]]:
    """Each run of parcels with one key, as the key and their contents."""
    rows = (row for batch in batches for row in batch.iter_rows())
    for key, run in groupby(rows, itemgetter(0)):
        yield key, [pickle.loads(body) for _, body in run]


def unpacked(batches: Iterable[pl.DataFrame]) -> Iterator[Any]:
    """The contents of each parcel, one at a time."""
    return (pickle.loads(body) for batch in batches for body in batch["body"])


def fetched(parcels: DataFrame) -> Iterator[Any]:
    """Bring the contents of parcels to the driver. They are made side by side, and travel a partition at a time."""
    try:
        parcels.persist().count()
        yield from (pickle.loads(row.body) for row in parcels.toLocalIterator())
    finally:
        parcels.unpersist()


def cached_for(result: DataFrame, *cached: DataFrame) -> DataFrame:
    """Keep ``cached`` for as long as the caller holds ``result``. After that, Spark would compute them again."""

    def release() -> None:
        if SparkSession.getActiveSession() is spark:
            for frame in cached:
                frame.unpersist()

    spark = result.sparkSession
    weakref.finalize(result, release).atexit = False
    return result
