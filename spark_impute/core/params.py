"""Declaring Params once: a Param that knows its name, converters that check, and their base class."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from numbers import Integral, Real
from typing import Any, Self, TypeVar

from pyspark.ml import Estimator
from pyspark.ml.param import Param, Params

from spark_impute.core.errors import ImputeError, nearest
from spark_impute.core.stages import with_params

T = TypeVar("T")
Converter = Callable[[Any], T]


class ParamError(ImputeError, TypeError):
    """A Param's value is not allowed. It is also the TypeError that Spark's own stages raise."""


class Expected(Exception):
    """Raised by a converter, with what it expected."""


class NamedParam(Param[T]):
    """A Param that takes its name from the class attribute that holds it."""

    def __init__(self, doc: str, convert: Converter[T]) -> None:
        super().__init__(Params._dummy(), "", doc)
        self._convert = convert

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name
        self.typeConverter = self._checked

    def _checked(self, value: Any) -> T:
        return checked(self.name, value, self._convert)


def checked(name: str, value: Any, convert: Converter[T]) -> T:
    """The value of a Param or of a function's argument, converted, or an error that names it."""
    try:
        return convert(value)
    except Expected as expected:
        raise ParamError(f"{name} got {value!r:.200}, but must be {expected}") from None


def anything(value: Any) -> Any:
    """Any value; a numpy scalar becomes a Python one."""
    return value.item() if type(value).__module__ == "numpy" and not value.shape else value


def refuse_class(value: Any, what: str) -> None:
    if isinstance(value, type):
        raise Expected(f"{what}. Give {value.__name__}(), not the class.")


def instance(kind: Any, what: str) -> Converter[Any]:
    def convert(value: Any) -> Any:
        if not isinstance(anything(value), kind):
            refuse_class(value, what)
            raise Expected(f"{what}.")
        return anything(value)

    return convert


string: Converter[str] = instance(str, "a string")
boolean: Converter[bool] = instance(bool, "True or False")


def integer(low: float = -math.inf) -> Converter[int]:
    def convert(value: Any) -> int:
        whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
        if isinstance(value, bool) or not whole or int(value) < low:
            raise Expected("a whole number." if low == -math.inf else f"a whole number, at least {low}.")
        return int(value)

    return convert


def real(low: float, high: float = math.inf) -> Converter[float]:
    def convert(value: Any) -> float:
        if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
            raise Expected(
                f"a number, at least {low}." if high == math.inf else f"a number from {low} to {high}."
            )
        return float(value)

    return convert


def one_of(*options: str) -> Converter[str]:
    def convert(value: Any) -> str:
        if not isinstance(value, str) or value not in options:
            raise Expected(f"one of {', '.join(options)}.{nearest(str(value), options)}")
        return value

    return convert


def list_of(item: Converter[T], what: str = "a list") -> Converter[list[T]]:
    def convert(value: Any) -> list[T]:
        if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
            raise Expected(f"{what}.")
        return [item(member) for member in value]

    return convert


def by_column(item: Converter[T]) -> Converter[dict[str, T]]:
    def convert(value: Any) -> dict[str, T]:
        if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
            raise Expected("a dict by column name.")
        result = {}
        for key, member in value.items():
            try:
                result[key] = item(member)
            except Expected as expected:
                raise Expected(f"a dict whose value for {key!r} is {expected}") from None
        return result

    return convert


def for_all_or_by_column(item: Converter[T]) -> Converter[T | dict[str, T]]:
    return lambda value: by_column(item)(value) if isinstance(value, Mapping) else item(value)


def pair(value: Any) -> tuple[Any, Any]:
    ends = list_of(anything, "a pair (low, high)")(value)
    if len(ends) != 2:
        raise Expected("a pair (low, high).")
    return ends[0], ends[1]


def names(value: Any) -> list[str]:
    result = list_of(anything, "a list of column names")(value)
    if not all(isinstance(name, str) for name in result) or len(set(result)) < len(result):
        raise Expected("a list of column names, each given once.")
    return result


@cache
def _defaults(cls: type) -> dict[str, Any]:
    parameters = inspect.signature(cls).parameters.values()
    return {p.name: p.default for p in parameters if p.default is not None and p.default is not p.empty}


class Configurable(Params):
    """Params whose defaults stand in the constructor's signature alone. None means unset."""

    _input_kwargs: dict[str, Any]

    def _configure(self) -> None:
        """Call this at the end of a `@keyword_only` constructor."""
        self._setDefault(**_defaults(type(self)))
        self._set(**self.__dict__.pop("_input_kwargs", {}))

    def hasParam(self, paramName: str) -> bool:
        """Looks on the class, so that no property runs."""
        return isinstance(getattr(type(self), paramName, None), Param)

    def copy(self, extra: Any = None) -> Self:
        """A copy. In an estimator, `extra` also reaches the nested stages, so that a grid can tune them."""
        that = Params.copy(self, extra)
        if isinstance(self, Estimator):
            that._paramMap = with_params(that._paramMap, extra)
        return that

    def _set(self, **kwargs: Any) -> Self:
        for name, value in kwargs.items():
            if not self.hasParam(name):
                known = [known.name for known in self.params]
                raise ParamError(f"{type(self).__name__} has no Param {name!r}.{nearest(name, known)}")
            param = self.getParam(name)
            if value is None:
                self._paramMap.pop(param, None)
            else:
                self._paramMap[param] = param.typeConverter(value)
        return self

    def _get(self, param: Param[T]) -> T | None:
        """The value of a Param that has no default."""
        return self.getOrDefault(param) if self.isDefined(param) else None

    def setParams(self, **params: Any) -> Self:
        """Sets several Params by name."""
        return self._set(**params)
