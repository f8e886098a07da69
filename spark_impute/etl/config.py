"""What a run is asked to do. Each class is a section of the TOML file, and each field a key."""

import codecs
import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, Literal

from spark_impute.etl.errors import ConfigError

Format = Literal["parquet", "orc", "json", "csv", "delta", "iceberg"]
Mode = Literal["error", "overwrite", "replace_partitions"]
CellType = Literal["text", "integer", "number", "boolean", "date", "timestamp"]
Scalar = str | bool | int | float

EXTENSIONS: dict[str, Format] = {
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".data", ".dat", ".psv"), "csv"),
    ".orc": "orc",
    ".delta": "delta",
}
SPREADSHEETS = (".xlsx", ".xls", ".ods")
EVERY_COLUMN = "*"


def extension(path: str) -> str:
    """The lower-case extension of ``path``, beneath that of its compression."""
    name = PurePosixPath(path.lower())
    return (name.with_suffix("") if name.suffix in (".gz", ".bz2") else name).suffix


def by_column(setting: Any) -> dict[str, Any]:
    """A setting given once or by column, as a dict in which ``*`` stands for every column."""
    if setting is None:
        return {}
    return setting if isinstance(setting, dict) else {EVERY_COLUMN: setting}


def values_for(setting: Any, column: str) -> list[Any]:
    """The values that a list, or a dict of lists by column, holds for ``column``."""
    lists = by_column(setting)
    return [*lists.get(EVERY_COLUMN, []), *lists.get(column, [])]


@dataclass(frozen=True)
class CsvOptions:
    """Overrides of what is otherwise detected in a delimited file."""

    separator: str | None = None
    quote: str | None = None
    encoding: str = "utf-8"
    header: bool | None = None
    skip_lines: int | None = None
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    types: dict[str, CellType] = field(default_factory=dict)
    keep: list[str] | dict[str, list[str]] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.separator is not None and len(self.separator) != 1:
            raise ConfigError(f"source.csv.separator: give one character, not {self.separator!r}.")
        if len(self.quote or "") > 1:
            raise ConfigError(f"source.csv.quote: give one character or none, not {self.quote!r}.")
        if (self.skip_lines or 0) < 0:
            raise ConfigError("source.csv.skip_lines: give a number of lines, 0 or more.")
        if self.date_format is not None and "%" not in self.date_format:
            raise ConfigError("source.csv.date_format: use strptime codes, such as %d/%m/%Y.")
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise ConfigError(
                f"source.csv.encoding: '{self.encoding}' is unknown. Try cp1252 or utf-16."
            ) from None


@dataclass(frozen=True)
class Place:
    """Files at a path, or a table in the catalog."""

    path: str | None = None
    table: str | None = None
    format: Format | None = None
    options: dict[str, Scalar] = field(default_factory=dict)

    def __post_init__(self) -> None:
        section = type(self).__name__.lower()
        if bool(self.path) == bool(self.table):
            raise ConfigError(f"{section}: give either '{section}.path' or '{section}.table'.")
        if self.table and not re.fullmatch(r"(\w+|`[^`$]+`)(\.(\w+|`[^`$]+`))*", self.table):
            raise ConfigError(f"{section}.table: '{self.table}' is not a name like catalog.db.table.")
        if self.path and extension(self.path) in SPREADSHEETS:
            raise ConfigError(f"{section}.path: '{self.path}' is a spreadsheet. Use CSV instead.")

    @property
    def name(self) -> str:
        """The path or the table's name."""
        return self.path or self.table or ""

    @property
    def stated_format(self) -> Format | None:
        """The format that was given, or that the extension implies."""
        return self.format or EXTENSIONS.get(extension(self.path or ""))


@dataclass(frozen=True)
class Source(Place):
    """Where the rows come from."""

    where: str | None = None
    schema: str | None = None
    missing: list[Scalar] | dict[str, list[Scalar]] = field(default_factory=list)
    csv: CsvOptions = field(default_factory=CsvOptions)


@dataclass(frozen=True)
class Sink(Place):
    """Where the filled rows go."""

    mode: Mode = "error"
    partition_by: list[str] = field(default_factory=list)
    header: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mode == "replace_partitions" and not self.partition_by:
            raise ConfigError("sink.mode: 'replace_partitions' needs 'sink.partition_by'.")
        if self.is_one_file and self.partition_by:
            raise ConfigError(
                f"sink.partition_by: '{self.path}' is one file. "
                "Give a folder without an extension, and sink.format = 'csv'."
            )
        if self.path and self.format == "iceberg":
            raise ConfigError("sink.path: Iceberg is written through a catalog. Use 'sink.table'.")

    @property
    def is_one_file(self) -> bool:
        """Whether the output is a single delimited file, and not a folder of parts."""
        return self.stated_format == EXTENSIONS.get(extension(self.path or "")) == "csv"


@dataclass(frozen=True)
class Model:
    """The saved model to apply, or where to save the one that is fitted."""

    load: str | None = None
    save: str | None = None
    overwrite: bool = False


@dataclass(frozen=True)
class Checks:
    """What must hold before anything is published."""

    no_gaps: bool | list[str] = False
    max_imputed: float | dict[str, float] | None = None
    max_drift: float | dict[str, float] | None = None
    min_rows: int = 0

    def __post_init__(self) -> None:
        for key in ("max_imputed", "max_drift"):
            for share in by_column(getattr(self, key)).values():
                if not 0 <= share <= 1:
                    raise ConfigError(f"checks.{key}: give a share from 0 to 1, not {share}.")


@dataclass(frozen=True)
class Audit:
    """The folder that receives one record for each run."""

    path: str | None = None


@dataclass(frozen=True)
class Job:
    """A whole run."""

    source: Source
    stages: list[dict[str, Any]] = field(default_factory=list)
    model: Model = field(default_factory=Model)
    checks: Checks = field(default_factory=Checks)
    sink: Sink | None = None
    audit: Audit = field(default_factory=Audit)
    spark: dict[str, Scalar] = field(default_factory=dict)
    vars: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if bool(self.stages) == bool(self.model.load):
            raise ConfigError("Give either [[stages]] to fit, or 'model.load' to apply.")
        if self.model.load and self.model.save:
            raise ConfigError("model.save: a loaded model is not fitted again, so remove this key.")
        if not (self.sink or self.model.save):
            raise ConfigError("The run would keep nothing. Give a [sink], 'model.save' or both.")
        if self.checks.max_drift is not None and not self.model.load:
            raise ConfigError("checks.max_drift: drift is from training, so it needs 'model.load'.")
