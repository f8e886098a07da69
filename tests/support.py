"""Small helpers for tests that use Spark."""

import uuid
from contextlib import contextmanager

from pyspark.sql import functions as F
from pyspark.sql import types as T


def frame(spark, schema, rows):
    """A frame in one partition that lives in the JVM, so that scanning it starts no Python worker."""
    return spark.createDataFrame(rows, schema).coalesce(1).localCheckpoint()


def column(df, name):
    """A top-level column's values, in order."""
    index = df.columns.index(name)
    return [row[index] for row in df.collect()]


def kinds(model):
    return {(event.column, event.kind) for event in model.events}


def with_metadata(df, name, metadata):
    return df.withColumn(name, F.col(name).alias(name, metadata=metadata))


def schema_of(**types):
    return T.StructType([T.StructField(name, kind) for name, kind in types.items()])


@contextmanager
def settings(spark, values):
    """Session settings for the length of a block."""
    for key, value in values.items():
        spark.conf.set(key, value)
    try:
        yield
    finally:
        for key in values:
            spark.conf.unset(key)


def count_jobs(spark, action):
    """How many Spark jobs `action` starts. Classic Spark only."""
    context, group = spark.sparkContext, uuid.uuid4().hex
    context.setJobGroup(group, "counted")
    try:
        action()
    finally:
        context.setLocalProperty("spark.jobGroup.id", None)
    context._jsc.sc().listenerBus().waitUntilEmpty()
    return len(context.statusTracker().getJobIdsForGroup(group))
