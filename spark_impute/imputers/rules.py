"""The rules of a ColumnImputer that are neither constants nor stages: `Expr`, `Lookup` and `Function`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_impute.core.errors import ImputeError
from spark_impute.core.fields import Field
from spark_impute.core.params import anything
from spark_impute.core.types import codec_of

MAX_LOOKUP_ROWS = 1_000_000


def _column_names(names: str | Sequence[str], setting: str) -> list[str]:
    listed = [names] if isinstance(names, str) else list(names) if isinstance(names, Iterable) else []
    if not listed or not all(isinstance(name, str) for name in listed):
        raise ImputeError(f"{setting} got {names!r:.100}, but must be a column name or a list of them.")
    return listed


class Expr:
    """A Spark SQL expression over the row, in which every gap is null."""

    def __init__(self, sql: str) -> None:
        if not isinstance(sql, str) or not sql.strip():
            raise ImputeError(f"Expr got {sql!r:.100}, but must be given SQL as text, as in Expr('a + b').")
        self.sql = sql

    def _arguments(self) -> dict[str, Any]:
        return {"sql": self.sql}

    def __repr__(self) -> str:
        return f"Expr({self.sql!r})"


class Lookup:
    """The value that a table gives for the row's `keyCols`, else `default`. The key None matches a gap.

    `values` is a dict by key (a tuple for several columns), rows of keys then a value, or a DataFrame of
    the key columns and one more, which is read at once.
    """

    def __init__(self, keyCols: str | Sequence[str], values: Any, default: Any = None) -> None:
        self.keyCols, self.default = _column_names(keyCols, "Lookup's keyCols"), anything(default)
        if isinstance(values, Mapping):
            values = [(*(key if isinstance(key, tuple) else [key]), value) for key, value in values.items()]
        elif hasattr(type(values), "sparkSession"):
            values = self._read(values)
        self.rows = []
        for row in values if isinstance(values, Iterable) else [values]:
            if not isinstance(row, list | tuple) or len(row) != len(self.keyCols) + 1:
                raise ImputeError(
                    f"Lookup got the entry {row!r:.100}. Give a value for {self.keyCols}, then a fill."
                )
            self.rows.append([anything(cell) for cell in row])
        if len(self.rows) > MAX_LOOKUP_ROWS:
            raise ImputeError(
                f"A Lookup holds at most {MAX_LOOKUP_ROWS:,} entries. Join a larger table instead."
            )

    def _read(self, table: DataFrame) -> list[list[Any]]:
        names = table.columns
        others = [name for name in names if name not in self.keyCols]
        if len(others) != 1 or len(names) != len(self.keyCols) + 1:
            raise ImputeError(
                f"Lookup got a table of {names}. Select the columns {self.keyCols} and one more."
            )
        order = [names.index(name) for name in self.keyCols + others]
        return [[row[index] for index in order] for row in table.take(MAX_LOOKUP_ROWS + 1)]

    def _arguments(self) -> dict[str, Any]:
        return {"keyCols": self.keyCols, "values": self.rows, "default": self.default}

    def __repr__(self) -> str:
        return f"Lookup({self.keyCols}, {len(self.rows):,} entries)"

    def _stored(self, keys: Sequence[Field], target: Field) -> pa.Table:
        """Distinct keys, then their values, in storage form."""
        fields = [*keys, target]
        entries: dict[tuple[Any, ...], Any] = {}
        for row in self.rows:
            *key, value = (_stored_cell(field, cell) for field, cell in zip(fields, row, strict=True))
            if entries.setdefault(tuple(key), value) != value:
                raise ImputeError(f"The Lookup for {target.name!r} has two values for {row[:-1]}. Keep one.")
        rows = [(*key, value) for key, value in entries.items()]
        columns = [pa.array([row[i] for row in rows], _arrow_type(field)) for i, field in enumerate(fields)]
        return pa.table(columns, names=[str(index) for index in range(len(fields))])


def _stored_cell(field: Field, cell: Any) -> Any:
    if cell is None or cell != cell:
        return None
    stored = field.store(cell, "Lookup")
    if field.codec.storage != "double":
        return stored
    return float(np.float32(stored) if field.codec.name == "float" else stored)


def _arrow_type(field: Field) -> pa.DataType:
    if isinstance(field.data_type, T.DecimalType):
        return pa.decimal128(field.data_type.precision, field.data_type.scale)
    return pa.type_for_alias("int64" if field.codec.storage == "bigint" else field.codec.storage)


class Function:
    """A Python function that takes a `Row`, in which every gap is None, and returns the fill or None.

    `function` is the function or its name, as in "package.module:name". The row holds `inputCols`; by
    default, all columns but the label and the weight.
    """

    def __init__(self, function: Callable[[Row], Any] | str, inputCols: Sequence[str] | None = None) -> None:
        self.function = _imported(function) if isinstance(function, str) else function
        if not callable(self.function):
            raise ImputeError(f"Function got {function!r:.100}, but must be given a function of a row.")
        self.inputCols = None if inputCols is None else _column_names(inputCols, "Function's inputCols")

    def _arguments(self) -> dict[str, Any]:
        name = f"{getattr(self.function, '__module__', '')}:{getattr(self.function, '__qualname__', '')}"
        try:
            found = _imported(name)
        except ImputeError:
            found = None
        if found != self.function:
            raise ImputeError(
                f"{self!r} cannot be saved: a function is saved by its importable name, and a lambda or a "
                "nested function has none. Define it with def at the top level of a module, or use Expr."
            )
        return {"function": name, "inputCols": self.inputCols}

    def __repr__(self) -> str:
        return f"Function({getattr(self.function, '__qualname__', self.function)})"

    def _call(self, target: Field, trained: T.DataType, row: Column) -> Column:
        """The result for each row that is not null. Its type is checked, as Spark would null a wrong one."""
        function, name, codec = self.function, target.name, codec_of(trained)
        assert codec is not None
        number, type_name = codec.family == "number", codec.name
        kinds = {"number": (Real, Decimal), "text": (str,), "binary": (bytes, bytearray)}.get(codec.family)
        allowed = kinds or (type(codec.present(0)),)

        def call(values: Row | None) -> Any:  # runs on executors, so it refers to nothing of this package
            result = None if values is None else function(values)
            result = result.item() if isinstance(result, np.generic) else result
            if result is None or result != result:
                return None
            if not isinstance(result, allowed) or (number and isinstance(result, bool)):
                raise TypeError(
                    f"The Function for column {name!r} returned {result!r:.100}; return a {type_name}."
                )
            return str(result) if number else result

        call.__annotations__ = {}
        result = F.udf(call, T.StringType() if number else trained, useArrow=False)(row)
        if not number:
            return result
        return result.cast("double" if codec.floating else f"decimal(38, {codec.scale})")


def _imported(name: str) -> Any:
    try:
        return resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ImputeError(
            f"The function {name!r} cannot be imported ({error}). Put its module on the Python path."
        ) from error
