"""Chooses the sink for a job, and refuses one that would damage the input."""

from itertools import combinations

from pyspark.sql import SparkSession

from spark_impute.etl.catalog import ATOMIC_FORMATS, describe
from spark_impute.etl.config import Job, Sink
from spark_impute.etl.errors import ConfigError
from spark_impute.etl.file_sinks import FileOutput, FileTableOutput
from spark_impute.etl.frames import needs_only
from spark_impute.etl.lake_sinks import DeltaPathOutput, LakeTableOutput
from spark_impute.etl.locating import locate, try_locate
from spark_impute.etl.outputs import Output
from spark_impute.etl.sources import Input
from spark_impute.etl.storage import Location


def find_output(spark: SparkSession, sink: Sink) -> Output:
    """The output that ``sink`` names. An existing table keeps its format."""
    if sink.path:
        location = try_locate(spark, sink.path)
        is_delta = location is not None and (location / "_delta_log").exists()
        kind = sink.stated_format or ("delta" if is_delta else "parquet")
        return (
            DeltaPathOutput(spark, sink)
            if kind == "delta"
            else FileOutput(spark, sink, locate(spark, sink.path), kind)
        )
    info = describe(spark, sink.name)
    if info and sink.format not in (None, info.provider):
        raise ConfigError(f"sink.format: '{sink.name}' is stored as {info.provider or 'a view'}.")
    provider = info.provider if info else sink.format or str(spark.conf.get("spark.sql.sources.default"))
    return (LakeTableOutput if provider in ATOMIC_FORMATS else FileTableOutput)(spark, sink, info, provider)


def refuse_overlaps(spark: SparkSession, job: Job, inputs: list[Location], output: Output | None) -> None:
    """Refuse a job that writes to, into or over what it reads, or two of its results to one place."""
    paths = {"model.load": job.model.load, "model.save": job.model.save, "audit.path": job.audit.path}
    places = [(key, try_locate(spark, path)) for key, path in paths.items() if path]
    if output:
        places.append(("the output", output.location))
    places += [("the input", location) for location in inputs]
    for (one, first), (other, second) in combinations(places, 2):
        if one == other or not (first and second and first.overlaps(second)):
            continue
        if {one, other} == {"model.load", "the input"}:
            continue
        same = first.holds(second) and second.holds(first)
        if one == "the output" and same and output and output.commits_on_write:
            continue
        relation = "is" if same else "contains" if first.holds(second) else "lies inside"
        raise ConfigError(
            f"Refused: {one} '{first.uri}' {relation} {other} '{second.uri}'. Name another place."
        )


def refuse_filtered_rewrite(job: Job, source: Input, output: Output) -> None:
    """When a table is rewritten in place, the rows that a filter leaves out must not be replaced."""
    sink, where = output.sink, job.source.where
    in_place = job.source.name == sink.name or (
        output.location is not None and any(map(output.location.overlaps, source.locations))
    )
    if (
        where
        and in_place
        and not (sink.mode == "replace_partitions" and needs_only(source.table, where, sink.partition_by))
    ):
        raise ConfigError(
            f"source.where: rewriting '{sink.name}' in place would delete the rows that the filter leaves "
            "out. Filter on partition columns alone, with sink.mode = 'replace_partitions'."
        )
