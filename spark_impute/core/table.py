"""A DataFrame's schema, read once: finds columns by name, and takes helper columns without clashes."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_impute.core.errors import ImputeError, nearest
from spark_impute.core.fields import Field
from spark_impute.core.sql import literal, quote
from spark_impute.core.types import codec_of
from spark_impute.core.vectors import MAX_POSITIONS, Vector, categorical_positions, checked_values, is_vector

MissingValues = Sequence[Any] | Mapping[str, Sequence[Any]] | None
_TEMP = "_impute"
#: A pattern for the names that `Table.temp` gives.
TEMP_NAMES = rf"{_TEMP}\d+"
_PART = re.compile(r"`((?:[^`]|``)*)`|([^.`]+)")


def require_frame(df: Any) -> None:
    if not hasattr(type(df), "isStreaming"):  # classic and Connect frames share no class on Spark 3.5
        kind = f"{type(df).__module__.partition('.')[0]}.{type(df).__name__}"
        raise ImputeError(f"Expected a Spark DataFrame, not a {kind}. Make one with spark.createDataFrame.")


def select(df: DataFrame, items: Sequence[Column | str]) -> DataFrame:
    """A projection. SQL alone goes as text, since each `Column` takes several calls to the JVM."""
    if all(isinstance(item, str) for item in items):
        return df.selectExpr(*map(str, items))
    return df.select(*(F.expr(item) if isinstance(item, str) else item for item in items))


class Table:
    """The scalar columns of a frame.

    `df` is the frame that the columns' SQL refers to. A column whose name is repeated, or would be read as a
    `${variable}`, has a temporary name there; `apply.project` gives it back. `missing_values` is a list for
    all columns, each value applying where the type can hold it, or a dict of lists by column. The Vector
    columns whose lengths are in `vectors` are opened: each position is a column, named as in `features[0]`.
    """

    def __init__(
        self,
        df: DataFrame,
        missing_values: MissingValues = None,
        *,
        strict: bool = True,
        vectors: Mapping[str, int] | None = None,
    ) -> None:
        require_frame(df)
        self.schema = df.schema
        self.names = self.schema.fieldNames()
        self._taken = Counter(name.lower() for name in self.names)
        self._numbers = count()
        self.aliases = [self.temp() if self._taken[n.lower()] > 1 or "${" in n else n for n in self.names]
        self.df = df if self.aliases == self.names else df.toDF(*self.aliases)
        #: What cannot be filled, with the reason.
        self.unusable: dict[str, str] = {}
        self._fields: dict[str, Field] = {}
        self._by_path: dict[tuple[str, ...], str] = {}
        self.vectors: dict[str, Vector] = {}
        repeated = {name for name, times in Counter(self.names).items() if times > 1}
        for field, alias in zip(self.schema.fields, self.aliases, strict=True):
            if field.name in repeated:
                self.unusable[field.name] = "several columns have this name"
            elif vectors and is_vector(field) and (name := self.match(field.name, vectors)):
                self._open(field, name, alias, vectors[name])
            else:
                self._add(field, (field.name,), (alias,))
        self._mark(missing_values, strict)

    def __copy__(self) -> "Table":
        """A view in which columns can be seen otherwise. Its helper columns' names stay free here too."""
        view = object.__new__(Table)
        vars(view).update(vars(self), _fields=dict(self._fields))
        return view

    @property
    def columns(self) -> list[Field]:
        """Every scalar column and struct field, in the schema's order."""
        return list(self._fields.values())

    def _add(self, field: T.StructField, parts: tuple[str, ...], path: tuple[str, ...]) -> None:
        name = ".".join(parts)
        if len(parts) > 1 and (name.lower() in self._taken or any(re.search("[.`]", part) for part in parts)):
            name = ".".join(map(quote, parts))
        void = isinstance(field.dataType, T.NullType)
        if isinstance(field.dataType, T.StructType):
            self.unusable[name] = ""
            times = Counter(child.name.lower() for child in field.dataType.fields)
            for child in field.dataType.fields:
                if times[child.name.lower()] > 1 or "${" in child.name:
                    self.unusable[f"{name}.{child.name}"] = "SQL cannot refer to this field by its name"
                else:
                    self._add(child, (*parts, child.name), (*path, child.name))
            return
        scalar = void or isinstance(field.dataType, T.AtomicType)
        codec = codec_of(T.StringType() if void else field.dataType) if scalar else None
        if codec is None:
            limit = f", and only top-level ones of 1 to {MAX_POSITIONS:,} positions can be filled"
            self.unusable[name] = (
                f"its type is {field.dataType.simpleString()[:60]}{limit * is_vector(field)}"
            )
            return
        sql = literal(None, "string") if void else ".".join(map(quote, path))
        attribute = field.metadata.get("ml_attr", {})
        nominal = not codec.continuous or attribute.get("type") in ("nominal", "binary")
        self._fields[name] = Field(name, path, sql, field.dataType, field.metadata, codec, codec, (), nominal)
        self._by_path[parts] = name

    def _open(self, column: T.StructField, name: str, alias: str, size: int) -> None:
        (values,) = self.attach(checked_values(column, alias, size))
        self.vectors[name] = Vector(alias, values, size, column.metadata)
        codec, coded = codec_of(T.DoubleType()), categorical_positions(column)
        assert codec is not None
        for index in range(size):
            place, sql = (alias, str(index)), f"get({values}, {index})"
            self.adopt(
                Field(
                    f"{name}[{index}]", place, sql, T.DoubleType(), {}, codec, codec, (), index in coded, name
                )
            )

    def expand(self, name: str, setting: str = "") -> list[Field]:
        """The positions of the opened vector of this name, else the one column."""
        vector = self.match(name, self.vectors)
        if vector is None:
            return [self.column(name, setting)]
        return [self._fields[f"{vector}[{index}]"] for index in range(self.vectors[vector].size)]

    def _mark(self, missing_values: MissingValues, strict: bool) -> None:
        by_column = isinstance(missing_values, Mapping)
        if isinstance(missing_values, Mapping):
            given = {name: values for name, values in missing_values.items() if strict or self.has(name)}
            pairs = [
                (f, values) for name, values in given.items() for f in self.expand(name, "missingValues")
            ]
        else:
            pairs = [(field, missing_values) for field in self.columns if missing_values]
        for field, values in pairs:
            values = [value for value in values if value is not None and value == value]
            stored = [
                field.store(v, "missingValues") if by_column and strict else field.own.store(v)
                for v in values
            ]
            self.update(field, sentinels=tuple(value for value in stored if value is not None))

    def has(self, name: str) -> bool:
        """Whether `expand` would find something."""
        return self.find(name) is not None or self.match(name, self.vectors) is not None

    def update(self, field: Field, **changes: Any) -> Field:
        """Changes how a column is seen from now on."""
        return self.adopt(replace(field, **changes))

    def adopt(self, field: Field, name: str | None = None) -> Field:
        """Replaces a column by `field`.

        With `name`, which may differ in case, that becomes the field's name.
        """
        if name is not None and name != field.name:
            del self._fields[field.name]
            self._by_path = {path: name if old == field.name else old for path, old in self._by_path.items()}
            field = replace(field, name=name)
        self._fields[field.name] = field
        return field

    def case_sensitive(self) -> bool:
        return str(self.df.sparkSession.conf.get("spark.sql.caseSensitive")).lower() == "true"

    def match(self, name: str, options: Sequence[str] | Mapping[str, Any]) -> str | None:
        """The option that `name` refers to under the session's rule for case."""
        if name in options:
            return name
        alike = [option for option in options if option.lower() == name.lower()]
        return alike[0] if len(alike) == 1 and not self.case_sensitive() else None

    def find(self, name: str) -> Field | None:
        """The column with this literal name, else the struct field at this path, else None."""
        found = self.match(name, self._fields)
        if found is None and re.search("[.`]", name):
            parts = [quoted.replace("``", "`") or bare for quoted, bare in _PART.findall(name)]
            paths = {"\0".join(path): known for path, known in self._by_path.items()}
            found = paths.get(self.match("\0".join(parts), paths) or "")
        return None if found is None else self._fields[found]

    def column(self, name: str, setting: str = "") -> Field:
        """As `find`, or an error that names the `setting` in which the name was given."""
        field = self.find(name)
        if field is not None:
            return field
        where = f" (in {setting})" if setting else ""
        unusable = self.match(name, self.unusable)
        if unusable is not None:
            reason = self.unusable[unusable] or f"it is a struct; name its fields, as in '{name}.field'"
            raise ImputeError(f"Column {name!r}{where} cannot be used: {reason}.")
        hint = nearest(name, self._fields) or f" The columns are {', '.join(self.names[:20])}"
        end = "" if hint.endswith("?") else ", ..." if len(self.names) > 20 else "."
        raise ImputeError(f"Column {name!r}{where} is not in the data.{hint}{end}")

    def temp(self) -> str:
        """A column name that is free, and needs no quoting."""
        return next(name for number in self._numbers if (name := f"{_TEMP}{number}") not in self._taken)

    def attach(self, *expressions: Column | str) -> list[str]:
        """Adds helper columns to `df`, in one projection, and returns their names."""
        names = [self.temp() for _ in expressions]
        pairs = zip(expressions, names, strict=True)
        named = [f"{item} AS {name}" if isinstance(item, str) else item.alias(name) for item, name in pairs]
        self.df = select(self.df, ["*", *named]) if named else self.df
        return names

    def stowed(self) -> dict[str, str]:
        """By a free name, each column of `df`: to carry them through code that may need their own names."""
        return {self.temp(): quote(name) for name in self.df.columns}

    def unstow(self, frame: DataFrame, stowed: Mapping[str, str], values: Sequence[str]) -> list[str]:
        """Takes `df` back from a frame with the `stowed` columns, attaches `values`, and names those."""
        names = [self.temp() for _ in values]
        pairs = [*stowed.items(), *zip(values, names, strict=True)]
        self.df = frame.selectExpr(*(f"{sql} AS {name}" for sql, name in pairs))
        return names
