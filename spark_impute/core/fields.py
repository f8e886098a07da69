"""One scalar column, and the one definition of what counts as missing in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pyspark.sql import types as T

from spark_impute.core.errors import ImputeError
from spark_impute.core.sql import INFINITY, Sql, literal
from spark_impute.core.types import Codec, codec_of


@dataclass(frozen=True, eq=False)
class Field:
    """A column, a struct's field or a vector's position. Properties that return text return SQL."""

    name: str
    path: tuple[str, ...]  # in `Table.df`
    sql: str
    data_type: T.DataType
    metadata: dict[str, Any]
    own: Codec  # of the column as it is
    codec: Codec  # of the column as it was in training, in whose storage form the model speaks
    sentinels: tuple[Any, ...] = ()  # in `own` storage form
    categorical: bool = False
    vector: str | None = None  # the Vector column of which this is a position

    @property
    def missing(self) -> str:
        """True where the value is null, NaN or a sentinel; never null."""
        tests = [f"{self.sql} IS NULL"]
        if self.own.floating:
            tests.append(f"isnan({self.sql})")
        if self.sentinels:
            tests.append(f"{self.sql} IN ({', '.join(self.own.constant(value) for value in self.sentinels)})")
        return f"({' OR '.join(tests)})"

    @property
    def observed(self) -> str:
        """The column itself, with null for whatever must not enter a statistic: gaps and infinities."""
        value = f"IF({self.missing}, NULL, {self.sql})" if self.sentinels else self.sql
        return f"IF(abs({self.sql}) < {INFINITY}, {value}, NULL)" if self.own.floating else value

    @property
    def stored(self) -> str:
        """The value in storage form, null for a sentinel. NaN and infinities remain: kernels skip them."""
        return self.encode(self.observed if self.sentinels else self.sql)

    @property
    def number(self) -> str:
        """`stored`, as a double. Not for text."""
        return (
            self.stored
            if self.codec.storage == "double" == self.own.storage
            else f"CAST({self.stored} AS DOUBLE)"
        )

    def encode(self, sql: str) -> str:
        """An expression of the column's type in storage form.

        A number keeps its own, so as to lose nothing.
        """
        if self.own is self.codec or self.own.family == "number":
            return self.own.encode(sql)
        return self.codec.encode(f"CAST({sql} AS {self.codec.name})")

    def decode(self, sql: str) -> Sql:
        """An expression in storage form as a value of the column's type."""
        value = self.codec.decode(sql)
        return Sql(value if self.own.name == self.codec.name else self.own.conform(value))

    def constant(self, stored: Any) -> Sql:
        return self.decode(literal(stored, self.codec.storage))

    def store(self, value: Any, setting: str) -> Any:
        """A value given by the user in `setting`, in storage form.

        It is an error if the column cannot hold it.
        """
        stored = self.codec.store(value)
        if stored is None:
            raise ImputeError(
                f"{setting} gives {value!r} for column {self.name!r}, which its type, {self.codec.name}, "
                "cannot hold. Give a value of that type, or cast the column."
            )
        return stored

    def trained_as(self, data_type: T.DataType) -> "Field":
        """This column as a model that was fitted on `data_type` sees it."""
        codec = codec_of(data_type)
        assert codec is not None
        if isinstance(self.data_type, T.NullType):
            return replace(self, sql=f"CAST(NULL AS {codec.name})", own=codec, codec=codec, sentinels=())
        same_kind = codec.family == self.own.family and (
            codec.family != "time" or isinstance(self.data_type, type(data_type))
        )
        if not same_kind and not (codec.name == "date" and self.own.name.startswith("timestamp")):
            raise ImputeError(
                f"Column {self.name!r} was {codec.name} in training and is now {self.own.name}. "
                "Cast it back, or fit again."
            )
        return replace(self, codec=self.own if codec.name == self.own.name else codec)


def any_missing(fields: Sequence[Field]) -> str:
    """True where any of the columns has a gap. Flat, whatever their number."""
    return (
        fields[0].missing if len(fields) == 1 else f"greatest({', '.join(field.missing for field in fields)})"
    )
