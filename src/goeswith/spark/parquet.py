"""Parquet in and out, on any file system that Spark can reach."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from goeswith.core.errors import InputError
from goeswith.spark.cluster import plain_errors


def read_parquet(spark: SparkSession, paths: Sequence[str]) -> DataFrame:
    """Files, folders or globs, as one frame."""
    with _failing_as(f"Cannot read {', '.join(paths)} as Parquet"):
        return spark.read.parquet(*paths)


def check_target(spark: SparkSession, target: str, inputs: Sequence[str]) -> None:
    """Refuse a ``target`` that `write_parquet` must not replace: an input, or a folder that Spark did not write."""
    with _failing_as(f"Cannot write {target}"):
        system, path = _locate(spark, target)
        for source_system, pattern in (_locate(spark, source) for source in inputs):
            for status in source_system.globStatus(pattern) or ():
                places = sorted((f"{path.toString()}/", f"{status.getPath().toString()}/"), key=len)
                if places[1].startswith(places[0]):
                    raise InputError(f"Cannot write {target}: it would change an input. Choose another name.")
        if system.isDirectory(path) and not system.exists(path.suffix("/_SUCCESS")):
            raise InputError(
                f"Cannot write {target}: it is a folder that holds no earlier result. Choose another name."
            )


def write_parquet(frame: DataFrame, target: str) -> int:
    """Write a folder of Parquet files, which takes the place of ``target`` once it is whole. Returns its rows."""
    spark = frame.sparkSession
    system, path = _locate(spark, target)
    new, old = (path.getParent().suffix(f"/goeswith-{secrets.token_hex(8)}.{word}") for word in ("partial", "old"))
    with _failing_as(f"Cannot write {target}"):
        try:
            with plain_errors():
                frame.write.parquet(new.toString())
            rows = spark.read.parquet(new.toString()).count()
            replaced = system.exists(path)
            if (replaced and not system.rename(path, old)) or not system.rename(new, path):
                kept = f" The earlier result is in {old.toString()}." if system.exists(old) else ""
                raise InputError(f"Cannot write {target}: the file system refused to rename it.{kept}")
            system.delete(old, True)
        finally:
            system.delete(new, True)
    return rows


def _locate(spark: Any, name: str) -> tuple[Any, Any]:
    """Hadoop's file system and full path for ``name``. PySpark has no public way to them."""
    path = spark._jvm.org.apache.hadoop.fs.Path(name)
    system = path.getFileSystem(spark._jsc.hadoopConfiguration())
    path = system.makeQualified(path)
    if system.getScheme() == "file":  # see through symbolic links
        path = system.makeQualified(spark._jvm.org.apache.hadoop.fs.Path(system.pathToFile(path).getCanonicalPath()))
    return system, path


@contextmanager
def _failing_as(problem: str) -> Iterator[None]:
    try:
        yield
    except (PySparkException, Py4JJavaError) as error:
        cause = error.java_exception.getMessage() if isinstance(error, Py4JJavaError) else str(error)
        raise InputError(f"{problem}: {(cause or 'no reason given').splitlines()[0]}") from error
