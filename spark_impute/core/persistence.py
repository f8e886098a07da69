"""Saving and loading stages through the DataFrame API, on any Spark and any file system that it can reach.

    <path>/data       Parquet: the raw buffers of arrays and long texts, if there are any
    <path>/stages/N   nested stages, each in its own format
    <path>/metadata   one line of JSON in Spark's layout, plus `formatVersion`, `state` and `checksum`

The metadata is written last, so a half-written stage has none and does not load.
"""

import hashlib
import json
import time
from importlib import import_module
from itertools import accumulate
from typing import Any, Protocol, Self, runtime_checkable

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.ml.param import Params
from pyspark.ml.util import MLReadable, MLReader, MLWritable, MLWriter
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from spark_impute.core.errors import ImputeError
from spark_impute.core.paths import literal_pattern
from spark_impute.core.transfer import from_arrow
from spark_impute.kernels.plain import flatten, restore

FORMAT_VERSION = 1
_PIECE_BYTES = 8_000_000
_DATA_SCHEMA = "start long, bytes binary"


@runtime_checkable
class Savable(Protocol):
    """A value that is not plain data, but can be made again from the keyword arguments that it gives."""

    def _arguments(self) -> dict[str, Any]: ...


class Persistent(Params, MLReadable, MLWritable):
    """A stage that saves its Params and `_saved`: plain data, which may hold stages and `Savable`s."""

    _saved: Any = None

    def _fitted(self, key: str) -> Any:
        if self._saved is None:
            raise ImputeError(f"This {type(self).__name__} is empty. Get one from fit() or load().")
        return self._saved[key]

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader[Self]:
        return _Reader(cls)


def load(path: str, spark: SparkSession | None = None) -> Any:
    """Loads a stage of any class: ours, or one of Spark's such as a PipelineModel."""
    reader = _Reader(Persistent) if spark is None else _Reader(Persistent).session(spark)
    metadata = reader.metadata(path)
    if "formatVersion" in metadata:
        return reader.build(path, metadata)
    name = metadata["class"].replace("org.apache.spark", "pyspark")
    return _find_class(name).read().session(reader.sparkSession).load(_readable(path))


def _class_name(cls: type) -> str:
    """Our classes go by their public names, so that their modules can move."""
    if "<locals>" in cls.__qualname__:
        raise ImputeError(
            f"{cls.__name__} is defined inside a function, so it could not be loaded. Move it out."
        )
    return (
        f"{'spark_impute' if cls.__module__.startswith('spark_impute.') else cls.__module__}.{cls.__name__}"
    )


def _find_class(name: str) -> Any:
    module, _, attribute = name.rpartition(".")
    try:
        return getattr(import_module(module), attribute)
    except (ImportError, AttributeError) as error:
        raise ImputeError(
            f"The saved stage needs the class {name}, which cannot be imported: {error}"
        ) from error


class _Writer(MLWriter):
    def __init__(self, stage: Persistent) -> None:
        super().__init__()
        self.stage = stage

    def save(self, path: str) -> None:
        path, spark = str(path).rstrip("/"), self.sparkSession
        buffers: list[bytes] = []
        stages: list[Any] = []
        metadata = self._describe(buffers, stages)  # first, so that what cannot be saved replaces nothing
        data = b"".join(buffers)
        metadata |= {
            "buffers": [len(buffer) for buffer in buffers],
            "checksum": hashlib.sha256(data).hexdigest(),
        }
        one_row = spark.range(1, numPartitions=1)
        try:  # Spark's own way of claiming or clearing a path needs the JVM, which Spark Connect hides
            writer = one_row.selectExpr("'' AS value").limit(0).write
            writer.mode("overwrite" if self.shouldOverwrite else "error").text(path)
        except AnalysisException as error:
            if "ALREADY_EXISTS" not in str(error):
                raise
            raise ImputeError(
                f"{path} already exists. To replace it, use write().overwrite().save(path)."
            ) from None
        if data:
            starts = range(0, len(data), _PIECE_BYTES)
            pieces = pa.table(
                {"start": starts, "bytes": [data[start : start + _PIECE_BYTES] for start in starts]}
            )
            from_arrow(spark, pieces, _DATA_SCHEMA).write.parquet(f"{path}/data")
        for number, stage in enumerate(stages):
            stage.write().session(spark).save(f"{path}/stages/{number}")
        line = one_row.select(F.lit(json.dumps(metadata, separators=(",", ":"))))
        line.write.option("compression", "none").text(f"{path}/metadata")

    def _describe(self, buffers: list[bytes], stages: list[Any]) -> dict[str, Any]:
        def other(value: Any) -> dict[str, Any]:
            if isinstance(value, Savable):
                return {
                    "class": _class_name(type(value)),
                    "arguments": flatten(value._arguments(), buffers, other),
                }
            if not isinstance(value, MLWritable):
                raise ImputeError(f"{type(self.stage).__name__} holds {value!r:.100}, which cannot be saved.")
            _check_savable(value)
            stages.append(value)
            return {"class": _class_name(type(value)), "stage": len(stages) - 1}

        stage = self.stage
        return {
            "class": _class_name(type(stage)),
            "timestamp": int(time.time() * 1000),
            "sparkVersion": self.sparkSession.version,
            "uid": stage.uid,
            "paramMap": flatten({p.name: v for p, v in stage._paramMap.items()}, buffers, other),
            "defaultParamMap": flatten(
                {p.name: v for p, v in stage._defaultParamMap.items()}, buffers, other
            ),
            "formatVersion": FORMAT_VERSION,
            "state": flatten(stage._saved, buffers, other),
        }


def _check_savable(stage: Any) -> None:
    """Raises now what saving a nested stage would raise halfway through."""
    if isinstance(stage, Persistent):
        _Writer(stage)._describe([], [])
        return
    if not isinstance(stage, MLWritable):
        raise ImputeError(f"The stage {stage} cannot be saved: it is not MLWritable.")
    children = stage.getStages() if hasattr(stage, "getStages") else getattr(stage, "stages", [])
    for child in children:
        _check_savable(child)


class _Reader(MLReader[Any]):
    def __init__(self, expected: type) -> None:
        super().__init__()
        self.expected = expected

    def load(self, path: str) -> Any:
        return self.build(path, self.metadata(path))

    def metadata(self, path: str) -> dict[str, Any]:
        try:
            # With a pattern, Spark does not look for a stream's log, and so logs no trace at a wrong path.
            lines = self.sparkSession.read.text(f"{_readable(path)}/metadata/part-*").collect()
            metadata: dict[str, Any] = json.loads(lines[0][0])
        except Exception as error:  # no folder, no file, a cut line or a failed file checksum
            raise _damaged(path, "its metadata is missing or unreadable") from error
        return metadata

    def build(self, path: str, metadata: dict[str, Any]) -> Any:
        version = metadata.get("formatVersion")
        if version is not None and version > FORMAT_VERSION:
            raise ImputeError(
                f"{path} has format version {version}, and this spark_impute reads up to {FORMAT_VERSION}. "
                "Upgrade spark_impute."
            )
        cls = None if version is None else _find_class(metadata["class"])
        if cls is None or not issubclass(cls, self.expected):
            raise ImputeError(
                f"{path} holds a {metadata['class']}, not a {self.expected.__name__}. Load it with that "
                "class."
            )
        buffers = self._buffers(path, metadata)

        def other(form: dict[str, Any]) -> Any:
            kind = _find_class(form["class"])
            if "stage" in form:
                reader = kind.read().session(self.sparkSession)
                return reader.load(f"{_readable(path)}/stages/{form['stage']}")
            if not issubclass(kind, Savable):
                raise _damaged(path, f"it names {form['class']}, which is never saved")
            return kind(**restore(form["arguments"], buffers, other))

        stage = cls()._resetUid(metadata["uid"])
        stage._setDefault(**restore(metadata["defaultParamMap"], buffers, other))
        stage._set(**restore(metadata["paramMap"], buffers, other))
        stage._saved = restore(metadata["state"], buffers, other)
        return stage

    def _buffers(self, path: str, metadata: dict[str, Any]) -> list[bytes]:
        sizes, data = metadata["buffers"], b""
        if sum(sizes):
            try:
                reader = self.sparkSession.read.schema(_DATA_SCHEMA)
                pieces = reader.parquet(f"{_readable(path)}/data").collect()
            except Exception as error:
                raise _damaged(path, "its data is missing or unreadable") from error
            data = b"".join(piece[1] for piece in sorted(pieces, key=lambda piece: piece[0]))
        if hashlib.sha256(data).hexdigest() != metadata["checksum"]:
            raise _damaged(path, "its data does not match its checksum")
        return [data[end - size : end] for size, end in zip(sizes, accumulate(sizes), strict=True)]


def _readable(path: str) -> str:
    """The path with its wildcards escaped, unless it comes so, as from the stage that holds this one."""
    return str(path) if "\\" in str(path) else literal_pattern(str(path))


def _damaged(path: str, why: str) -> ImputeError:
    return ImputeError(
        f"{path} is not a complete saved stage: {why}. Check the path, or save the stage again."
    )
