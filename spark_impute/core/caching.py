"""Caching as a bonus: for a while, and only where the platform allows it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame


@contextmanager
def cached(frame: DataFrame, *, unless: bool = False) -> Iterator[DataFrame]:
    """The frame, cached for the length of a block. One that the user has cached stays so."""
    with ExitStack() as stack:
        with suppress(PySparkException):  # serverless compute may refuse
            if not (unless or frame.storageLevel.useMemory or frame.storageLevel.useDisk):
                stack.callback(frame.persist().unpersist)
        yield frame
