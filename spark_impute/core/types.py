"""The scalar types that can be filled, each with a plain *storage* form for summaries and models.

Dates are days and timestamps are microseconds, so that no time zone or Python conversion touches them.
"""

import datetime as dt
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import cache, lru_cache
from numbers import Integral, Real
from typing import Any, Literal

from pyspark.sql import types as T

from spark_impute.core.sql import literal

_EXACT = Context(prec=400, rounding=ROUND_HALF_UP)
_MICRO = dt.timedelta(microseconds=1)
_EPOCH = dt.datetime(1970, 1, 1)
_NTZ_EPOCH = "TIMESTAMP_NTZ'1970-01-01 00:00:00'"
_TO_MICROS = "CAST(CAST({} AS DECIMAL(20, 6)) * 1000000 AS BIGINT)"
_FROM_MICROS = "INTERVAL '0.000001' SECOND * ({})"
_DAY = 86_400_000_000
_YEAR_1, _YEAR_9999 = -719_162, 2_932_896
_FLOAT_MAX = 3.4028234663852886e38


def _same(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class Codec:
    """How one Spark type maps to its storage form: double, bigint, decimal(p,s), string or binary."""

    name: str  # the type, in SQL
    family: Literal["number", "time", "boolean", "text", "binary"]
    storage: str
    _encode: str
    _decode: str
    _parse: Callable[[Any], Any]  # raises TypeError or ValueError for a value of another kind
    _present: Callable[[Any], Any] = _same
    low: Any = None
    high: Any = None
    scale: int | None = None  # digits after the point; None for floating point and for what is not a quantity

    @property
    def continuous(self) -> bool:
        return self.family in ("number", "time")

    @property
    def floating(self) -> bool:
        return self.family == "number" and self.scale is None

    @property
    def collated(self) -> bool:
        """Whether Spark compares this text by a collation, where Python would compare it exactly."""
        return self.name.startswith("string collate")

    def encode(self, sql: str) -> str:
        """An expression of this type in storage form."""
        return self._encode.format(sql)

    def decode(self, sql: str) -> str:
        """An expression in storage form as this type."""
        return f"CAST({self._decode.format(sql)} AS {self.name})"

    def constant(self, stored: Any) -> str:
        return self.decode(literal(stored, self.storage))

    def nearest(self, number: Any, rounding: str = ROUND_HALF_UP) -> Any:
        """The stored value of a continuous type that is closest to `number`."""
        number = min(max(number, self.low), self.high)
        if self.scale is None:
            return float(number)
        if isinstance(number, float):  # 1.105 is a tie, though its double is not
            number = (
                Decimal(f"{number:.15g}") if abs(number) * 10**self.scale < 1e14 else Decimal(repr(number))
            )
        rounded = Decimal(number).quantize(Decimal(1).scaleb(-self.scale), rounding, _EXACT)
        rounded = min(max(rounded, self.low), self.high)
        return Decimal(rounded) if self.storage.startswith("decimal") else int(rounded)

    def quantity(self, value: Any) -> Any:
        """A user's value in storage units, not yet rounded. None if it is of another kind."""
        try:
            return self._parse(value)
        except (TypeError, ValueError, ArithmeticError):
            return None

    def store(self, value: Any) -> Any:
        """A user's value in storage form. None if this type cannot hold it exactly."""
        stored = self.quantity(value)
        if stored is None or not self.continuous:
            return stored
        if stored != stored or not self.low <= stored <= self.high:
            return stored if self.floating and abs(stored) == float("inf") else None
        nearest = self.nearest(stored)
        return nearest if self.floating or nearest == stored else None

    def present(self, stored: Any) -> Any:
        """A stored value as Spark's `collect` would give it."""
        return self._present(stored)

    def conform(self, sql: str) -> str:
        """Any expression as this type. Numbers are rounded to nearest and kept within the type's range."""
        if self.family != "number" or self.name == "double":
            return f"CAST({sql} AS {self.name})"
        low, high = self.constant(self.low), self.constant(self.high)
        rounded = f"round({sql})" if self.scale == 0 else sql
        return (
            f"CASE WHEN isnan(CAST({sql} AS DOUBLE)) THEN NULL WHEN {sql} <= {low} THEN {low} "
            f"WHEN {sql} >= {high} THEN {high} ELSE CAST({rounded} AS {self.name}) END"
        )


def _number(value: Any) -> Any:
    if isinstance(value, bool) or not isinstance(value, Real | Decimal):
        raise TypeError
    if isinstance(value, float) and abs(value) < 2**53:
        return Decimal(repr(float(value)))
    if isinstance(value, Integral):
        return int(value)
    return value if isinstance(value, Decimal) else float(value)


def _of(*kinds: type) -> Callable[[Any], Any]:
    def check(value: Any) -> Any:
        if not isinstance(value, kinds):
            raise TypeError
        return value

    return check


def _moment(value: Any) -> dt.datetime:
    if isinstance(value, dt.datetime):
        return value
    return dt.datetime.fromisoformat(value.isoformat() if isinstance(value, dt.date) else value)


def _wall_micros(value: Any) -> int:
    return (_moment(value).replace(tzinfo=None) - _EPOCH) // _MICRO


def _clock_micros(value: Any) -> int:
    clock = value if isinstance(value, dt.time) else dt.time.fromisoformat(value)
    return _wall_micros(dt.datetime.combine(_EPOCH, clock))


def _wall(micros: int) -> dt.datetime:
    return _EPOCH + int(micros) * _MICRO


def _time_codec(data_type: T.DataType, name: str) -> Codec | None:
    def codec(storage: str, encode: str, decode: str, parse: Any, present: Any, low: int, high: int) -> Codec:
        return Codec(name, "time", storage, encode, decode, parse, present, low, high, 0)

    years = _YEAR_1 * _DAY, (_YEAR_9999 + 1) * _DAY - 1
    if isinstance(data_type, T.DateType):
        encode, decode = "CAST(unix_date({}) AS DOUBLE)", "date_from_unix_date(CAST({} AS INT))"
        days = (lambda v: _EXACT.divide(_wall_micros(v), _DAY)), (lambda n: _wall(int(n) * _DAY).date())
        return codec("double", encode, decode, *days, _YEAR_1, _YEAR_9999)
    if isinstance(data_type, T.TimestampType):
        instants = (lambda v: data_type.toInternal(_moment(v))), (lambda n: data_type.fromInternal(int(n)))
        return codec("bigint", "unix_micros({})", "timestamp_micros({})", *instants, -(2**63), 2**63 - 1)
    if isinstance(data_type, T.TimestampNTZType):
        encode = _TO_MICROS.format(f"{{}} - {_NTZ_EPOCH}")
        return codec("bigint", encode, f"{_NTZ_EPOCH} + {_FROM_MICROS}", _wall_micros, _wall, *years)
    if isinstance(data_type, T.DayTimeIntervalType):
        spans = (lambda v: _of(dt.timedelta)(v) // _MICRO), (lambda n: int(n) * _MICRO)
        encode = _TO_MICROS.format("CAST({} AS INTERVAL DAY TO SECOND)")
        return codec("bigint", encode, _FROM_MICROS, *spans, -(2**63), 2**63 - 1)
    if isinstance(data_type, T.YearMonthIntervalType):
        encode = "CAST(CAST(CAST({} AS INTERVAL MONTH) AS INT) AS DOUBLE)"
        return codec(
            "double", encode, "make_ym_interval(0, CAST({} AS INT))", _number, int, -(2**31), 2**31 - 1
        )
    if type(data_type).__name__ == "TimeType":  # Spark 4.1 and later
        decode = f"TIME'00:00:00' + {_FROM_MICROS}"
        return codec("bigint", _TO_MICROS, decode, _clock_micros, lambda n: _wall(n).time(), 0, _DAY - 1)
    return None


@lru_cache(maxsize=256)
def codec_of(data_type: T.DataType) -> Codec | None:
    """The codec of a scalar type; None for a type that cannot be filled."""
    name, double = data_type.simpleString(), "CAST({} AS DOUBLE)"
    bits = {"tinyint": 7, "smallint": 15, "int": 31, "bigint": 63}.get(name)
    if bits:
        storage, encode = ("bigint", "{}") if bits == 63 else ("double", double)
        return Codec(name, "number", storage, encode, "{}", _number, int, -(2**bits), 2**bits - 1, 0)
    if isinstance(data_type, T.FloatType | T.DoubleType):
        high = _FLOAT_MAX if name == "float" else sys.float_info.max
        return Codec(name, "number", "double", double, "{}", _number, float, -high, high)
    if isinstance(data_type, T.DecimalType):
        top = Decimal(10**data_type.precision - 1).scaleb(-data_type.scale, _EXACT)
        return Codec(
            name, "number", name, "{}", "{}", _number, _same, top.copy_negate(), top, data_type.scale
        )
    if isinstance(data_type, T.BooleanType):
        return Codec(name, "boolean", "double", double, "{}", _of(bool), bool)
    if isinstance(data_type, T.StringType | T.CharType | T.VarcharType):
        name = name if isinstance(data_type, T.StringType) else "string"
        return Codec(name, "text", "string", "CAST({} AS STRING)", "{}", _of(str))
    if isinstance(data_type, T.BinaryType):
        return Codec(name, "binary", "binary", "{}", "{}", lambda v: bytes(_of(bytes, bytearray)(v)))
    return _time_codec(data_type, name)


@cache
def parse_type(form: str) -> T.DataType:
    """The type that Spark's JSON describes."""
    field = {"name": "", "type": json.loads(form), "nullable": True, "metadata": {}}
    return T.StructField.fromJson(field).dataType
