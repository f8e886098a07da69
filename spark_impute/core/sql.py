"""SQL text in which names and values stay what they are.

Expressions are built as text because a projection of text is one call to the JVM, and stays flat over Spark
Connect.
"""

import math
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import count
from typing import Any

NAN = "CAST('NaN' AS DOUBLE)"
INFINITY = "CAST('Infinity' AS DOUBLE)"


class Sql(str):
    """Text that is an SQL expression, where a plain string would be a value."""


def quote(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def literal(value: Any, sql_type: str) -> str:
    """A constant of a storage type (see `types.Codec`).

    Text goes in as bytes, which no setting for escapes and no `${variable}` can touch.
    """
    if value is None:
        return f"CAST(NULL AS {sql_type})"
    if sql_type == "double":
        return f"{float(value)!r}D" if math.isfinite(value) else f"CAST('{float(value)}' AS DOUBLE)"
    if sql_type == "bigint":
        return f"{int(value)}L"
    if sql_type == "string":
        return f"CAST(X'{value.encode().hex()}' AS STRING)"
    if sql_type == "binary":
        return f"X'{value.hex()}'"
    return f"CAST('{Decimal(value):f}' AS {sql_type})"


def text(value: str) -> str:
    return literal(value, "string")


def array(items: Iterable[str]) -> str:
    return f"array({', '.join(items)})"


def constants(values: Sequence[Any], storage: str) -> str:
    """An array that the optimiser folds from one literal, which parses far faster than one per value."""
    if storage == "binary":
        return array(literal(value, storage) for value in values)
    if storage == "string":
        used = set("".join(values))
        separator = next(mark for code in count(0xE000) if (mark := chr(code)) not in used)
        return f"split({text(separator.join(values))}, {text(separator)})"
    digits = ",".join(format(value, "f" if storage.startswith("decimal") else "") for value in values)
    return f"CAST(split('{digits}', ',') AS ARRAY<{storage}>)"
