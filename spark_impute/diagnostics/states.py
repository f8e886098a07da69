"""Missing as a state like any other, with smoothed probabilities, as in SQL Server Analysis Services."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_impute.core.errors import ImputeError
from spark_impute.core.fields import Field
from spark_impute.core.table import MissingValues
from spark_impute.diagnostics.selection import Selection

MISSING, EXISTING = "Missing", "Existing"
#: The most rows in the result: nodes times states.
MAX_STATES = 100_000
#: Whole numbers with at most this many values, which repeat, are taken for codes.
_FEW = 10
_STATISTICS = {"mean": "avg", "std": "stddev", "min": "min", "max": "max"}
_Node = tuple[Any, ...]


def state_probabilities(
    df: DataFrame,
    col: str,
    *,
    by: str | Sequence[str] | None = None,
    prior: float | Mapping[Any, float] | None = None,
    states: Sequence[Any] = (),
    discrete: bool | None = None,
    not_null: bool = False,
    missing_values: MissingValues = None,
) -> pd.DataFrame:
    """The cases and the probability of each state of a column: its values, or Existing, and then Missing.

    A state's probability is (cases + 1) / (rows + states). With `by`, each combination of those columns is
    a node of a decision tree, in which it is prior * (cases + 1) / (the node's rows + states seen), and 0
    for a state seen in no node. A node's `prior` defaults to its share of the rows. `states` adds values
    that the data may lack. `not_null` removes the Missing state and the smoothing, and fails on a gap.
    """
    selection = Selection(df, missing_values, "state_probabilities")
    field = selection.column(col, "col")
    keys = [selection.table.column(name, "by") for name in ([by] if isinstance(by, str) else by or [])]
    if prior is not None and not keys:
        raise ImputeError("prior is the probability of a node; give by= too, or leave it out.")
    whole = field.name in selection.wholes
    if discrete is None:
        discrete = not whole and (field.categorical or bool(states) or _holds_codes(selection.df, field))
    if (whole and discrete) or (states and not discrete):
        raise ImputeError(
            f"Column {col!r} has the states Existing and Missing alone; leave out states and discrete."
        )
    measured = not discrete and field.codec.family == "number"
    counted = _count(selection.df, field, keys, discrete, measured)
    gaps = sum(own["cases"] for (_, state), own in counted.items() if state is None)
    if not_null and gaps:
        raise ImputeError(
            f"Column {col!r} is flagged not_null, but is missing in {gaps:,} of its rows. Fill or drop them."
        )
    known = {state for _, state in counted} | {field.store(state, "states") for state in states}
    values = [*(sorted(known - {None}) if discrete else [True]), *([] if not_null else [None])]
    nodes = sorted({node for node, _ in counted}, key=lambda n: [(v is None, v) for v in n]) if keys else [()]
    _check_size(len(nodes) * len(values), field)
    cells = [counted.get((node, value), {"cases": 0}) for node in nodes for value in values]
    cases = np.array([cell["cases"] for cell in cells], dtype=np.int64).reshape(len(nodes), len(values))
    labels = [MISSING if v is None else field.codec.present(v) if discrete else EXISTING for v in values]
    shown = [
        tuple(None if v is None else key.codec.present(v) for key, v in zip(keys, n, strict=True))
        for n in nodes
    ]
    result = pd.DataFrame(
        {
            "state": pd.Series(labels * len(nodes), dtype=object),
            "missing": [value is None for value in values] * len(nodes),
            "cases": cases.ravel(),
            **_probabilities(cases, _priors(prior, shown, cases) if keys else None, not not_null),
        }
    )
    for name in _STATISTICS if measured else []:
        result[name] = np.array([cell.get(name) for cell in cells], dtype=float)
    for place, key in enumerate(keys):
        name = f"by_{key.name}" if key.name in result else key.name
        result.insert(place, name, pd.Series([node[place] for node in shown for _ in values], dtype=object))
    return result


def _holds_codes(df: DataFrame, field: Field) -> bool:
    if not isinstance(field.data_type, T.IntegralType):
        return False
    counts = df.where(f"NOT {field.missing}").groupBy(F.expr(field.sql)).count().limit(_FEW + 1).collect()
    return 0 < len(counts) <= min(_FEW, sum(row[1] for row in counts) - 1)


def _count(
    df: DataFrame, field: Field, keys: list[Field], discrete: bool, measured: bool
) -> dict[tuple[_Node, Any], dict[str, Any]]:
    """By node and state, in storage form and None for a gap: the cases, and statistics if `measured`."""
    parts = [f"IF({key.missing}, NULL, {key.encode(key.sql)})" for key in keys]
    parts.append(f"IF({field.missing}, NULL, {field.encode(field.sql) if discrete else 'true'})")
    measures = {"cases": "count(*)"}
    if measured:
        measures |= {
            name: f"{function}(CAST({field.observed} AS DOUBLE))" for name, function in _STATISTICS.items()
        }
    grouped = df.groupBy(*(F.expr(sql).alias(f"key{n}") for n, sql in enumerate(parts)))
    rows = (
        grouped.agg(*(F.expr(sql).alias(name) for name, sql in measures.items()))
        .limit(MAX_STATES + 1)
        .collect()
    )
    _check_size(len(rows), field)
    found = {}
    for row in rows:
        *node, state = (
            bytes(value) if isinstance(value, bytearray) else value for value in row[: len(parts)]
        )
        found[tuple(node), state] = dict(zip(measures, row[len(parts) :], strict=True))
    return found


def _check_size(size: int, field: Field) -> None:
    if size > MAX_STATES:
        raise ImputeError(
            f"Column {field.name!r} has over {MAX_STATES:,} states, counted over all nodes. "
            "Pass discrete=False, or choose coarser columns."
        )


def _priors(prior: float | Mapping[Any, float] | None, nodes: list[_Node], cases: np.ndarray) -> np.ndarray:
    if prior is None:
        return np.asarray(cases.sum(axis=1) / max(cases.sum(), 1))
    names = [node if len(node) > 1 else node[0] for node in nodes]
    given = [prior.get(name) if isinstance(prior, Mapping) else prior for name in names]
    for name, value in zip(names, given, strict=True):
        if not isinstance(value, Real) or not 0 <= float(value) <= 1:
            raise ImputeError(
                f"prior is {value!r} for node {name!r}; give every node a probability from 0 to 1."
            )
    return np.array(given, dtype=float)


def _probabilities(cases: np.ndarray, priors: np.ndarray | None, smooth: bool) -> dict[str, np.ndarray]:
    """The columns of probabilities, from the cases by node and state. A tree's nodes have `priors`."""
    possible = cases.any(axis=0) if priors is not None else True
    support = (cases + smooth) * possible
    within = support / np.maximum(support.sum(axis=1, keepdims=True), 1)
    if priors is None:
        return {"probability": within.ravel()}
    return {
        "probability": (priors[:, None] * within).ravel(),
        "prior": priors.repeat(cases.shape[1]),
        "within_node": within.ravel(),
    }
