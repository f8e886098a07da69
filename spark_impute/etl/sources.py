"""Reads the rows of a run."""

import codecs
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import unquote

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from spark_impute.core.paths import is_pattern
from spark_impute.etl.catalog import ATOMIC_FORMATS, describe
from spark_impute.etl.columnar import load_columnar
from spark_impute.etl.config import EXTENSIONS, CsvOptions, Source, extension
from spark_impute.etl.delimited.reader import ORIGIN, Delimited, read_delimited
from spark_impute.etl.errors import ConfigError, DataError, brief
from spark_impute.etl.frames import needs_only
from spark_impute.etl.json_numbers import with_numbers
from spark_impute.etl.locating import try_locate
from spark_impute.etl.sentinels import without_sentinels
from spark_impute.etl.storage import Location

_REMEDIES = {
    "CANNOT_MERGE": "Its files disagree on a type. Narrow 'source.where', or give 'source.schema'.",
    "TIMESTAMP(NANOS": "Write it again in microseconds, as with to_parquet(coerce_timestamps='us').",
    "not a Parquet file": "Name its format with --input-format.",
}


@dataclass(frozen=True)
class Input:
    """A source that has been opened."""

    rows: DataFrame  # those of a delimited file carry the column ORIGIN
    locations: list[Location]
    delimited: Delimited | None = None
    tokens: dict[str, list[str]] = field(default_factory=dict)  # by column, those taken as missing
    notes: list[str] = field(default_factory=list)

    @property
    def table(self) -> DataFrame:
        """The rows, with the source's own columns only."""
        return self.rows.drop(ORIGIN) if self.delimited else self.rows


def read_source(spark: SparkSession, source: Source, trained: dict[str, Any] | None = None) -> Input:
    """Open ``source``. ``trained`` says, by column, how a model's training run read it."""
    trained = trained or {}
    opened = _read_table(spark, source) if source.table else _read_files(spark, source, trained)
    if not opened.delimited and source.csv != CsvOptions():
        raise ConfigError(f"source.csv: '{source.name}' is not CSV. If it is, say so with --input-format.")
    rows = opened.rows
    if source.where:
        try:
            rows = rows.filter(source.where)
            _ = rows.schema  # Spark Connect analyses lazily
        except AnalysisException as error:
            raise ConfigError(f"source.where: {brief(error)}") from error
    if opened.delimited:
        return replace(opened, rows=rows)
    rows, tokens = without_sentinels(rows, source.missing, trained)
    return replace(opened, rows=rows, tokens=tokens | opened.tokens)


def named_locations(spark: SparkSession, source: Source) -> list[Location]:
    """Where the source is, as far as that is known without opening it."""
    info = describe(spark, source.name) if source.table else None
    path = source.path or (info and info.location)
    return _locations(spark, [path] if path else [])


def _read_table(spark: SparkSession, source: Source) -> Input:
    info = describe(spark, source.name)
    if info is None:
        raise DataError(f"There is no table '{source.name}'.")
    rows = spark.read.options(**source.options).table(source.name)
    return Input(rows, _locations(spark, [info.location] if info.location else _folders(rows)))


def _read_files(spark: SparkSession, source: Source, trained: dict[str, Any]) -> Input:
    location = try_locate(spark, source.name)
    if location and not location.exists():
        if not is_pattern(source.name):
            raise DataError(f"'{source.name}' does not exist: the driver looked for {location.uri}.")
        location = None
    if location and not location.is_dir() and location.name.startswith(("_", ".")):
        raise DataError(f"Spark skips files whose names start with _ or a dot. Rename '{source.name}'.")
    sample = location.first_file() if location else None
    kind = source.format or _format_of(source, location, sample)
    if source.schema and kind == "csv":
        raise ConfigError("source.schema: give the types of a CSV's columns in 'source.csv.types'.")
    start = next(sample.read(), b"") if sample and kind in ("csv", "json") else b""
    rows = _load(spark, source, kind, location, start, source.schema)
    locations = _locations(
        spark, _folders(rows) if is_pattern(source.name) and not location else [source.name]
    )
    if kind == "json" and not source.schema:
        lenient = replace(source, options=source.options | {"mode": "PERMISSIVE"})
        rows, tokens, notes = with_numbers(
            rows, source, trained, lambda schema: _load(spark, lenient, kind, location, start, schema)
        )
        return Input(rows, locations, None, tokens, notes)
    if kind != "csv":
        return Input(rows, locations)
    if source.where and rows.columns[1:] and needs_only(rows, source.where, rows.columns[1:]):
        rows = rows.filter(source.where)
    rows, layout, fields, notes = read_delimited(rows, source, trained)
    suffix = extension(sample.name if sample else source.name)
    tokens = {column.name: sorted({*column.tokens, *column.sentinels}) for column in fields}
    delimited = Delimited(layout, fields, suffix, start.startswith(codecs.BOM_UTF8))
    return Input(rows, locations, delimited, tokens, notes)


def _load(
    spark: SparkSession, source: Source, kind: str, location: Location | None, start: bytes, schema: Any
) -> DataFrame:
    """The files as Spark reads them: CSV as lines. ``start`` is how the first file starts."""
    path = source.name
    if location:
        path = location.uri if kind in ATOMIC_FORMATS else location.pattern
    implied: dict[str, dict[str, Any]] = {
        "csv": {"lineSep": "\n"},
        "json": {"mode": "FAILFAST", "multiLine": start.lstrip()[:1] == b"["},
    }
    try:
        if kind in ("parquet", "orc") and not schema:
            rows = load_columnar(spark, source, kind, path)
        else:
            options = {**implied.get(kind, {}), **source.options}
            rows = spark.read.options(**options).load(path, "text" if kind == "csv" else kind, schema)
        _ = rows.schema  # Spark Connect analyses lazily
    except Exception as error:
        remedy = "".join(f" {advice}" for symptom, advice in _REMEDIES.items() if symptom in str(error))
        raise DataError(f"Cannot read '{source.name}' as {kind}: {brief(error)}{remedy}") from error
    if not rows.columns:
        raise DataError(f"'{source.name}' is empty.")
    return rows


def _format_of(source: Source, location: Location | None, sample: Location | None) -> str:
    """The format that the folder's content or the file's extension shows, else Parquet."""
    if location and (location / "_delta_log").is_dir():
        return "delta"
    if location and (location / "metadata").is_dir() and (location / "data").is_dir():
        return "iceberg"
    return source.stated_format or EXTENSIONS.get(extension(sample.name if sample else ""), "parquet")


def _folders(rows: DataFrame) -> list[str]:
    """The folders whose files a view or a wildcard reads."""
    return sorted({unquote(file).rpartition("/")[0] for file in rows.inputFiles()})


def _locations(spark: SparkSession, paths: list[str]) -> list[Location]:
    return [location for path in paths if (location := try_locate(spark, path))]
