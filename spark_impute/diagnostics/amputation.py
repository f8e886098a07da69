"""Hides known cells, to test how an imputer or a whole pipeline copes with gaps."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from spark_impute.core import params as p
from spark_impute.core.apply import project
from spark_impute.core.errors import ImputeError
from spark_impute.core.fields import Field
from spark_impute.core.randomness import row_key, uniform
from spark_impute.core.sql import literal
from spark_impute.core.table import Table
from spark_impute.core.transfer import to_arrow

_STEPS = 16
_SAMPLE_ROWS, _SAMPLE_CELLS = 20_000, 2_000_000
#: For each step of a column's distribution, from the lowest: its last value, and its mean rank from 0 to 1.
Steps = list[tuple[object, float]]


def ampute(
    df: DataFrame,
    rate: float = 0.2,
    mechanism: str = "MCAR",
    *,
    cols: Sequence[str] | None = None,
    by: str | None = None,
    seed: int = 0,
    id_col: str | None = None,
    deterministic: bool = False,
) -> DataFrame:
    """`df` with about `rate` of the cells of `cols` set to null; by default of all but `label` and the id.

    - MCAR: every cell has the same chance. It is lazy.
    - MAR: the chance rises with the rank of the column `by`, which stays whole; by default the first number.
    - MNAR: the chance rises with the rank of the cell's own value.

    The same input and seed hide the same cells. With `id_col` that holds for each id, and with
    `deterministic` for each row's values, whatever the order and partitioning.
    """
    rate, seed = p.checked("rate", rate, p.real(0, 1)), p.checked("seed", seed, p.integer())
    mechanism = p.checked("mechanism", str(mechanism).upper(), p.one_of("MCAR", "MAR", "MNAR"))
    if by is not None and mechanism != "MAR":
        raise ImputeError(f"by={by!r} has a meaning under MAR alone; set mechanism='MAR', or leave it out.")
    table = Table(df)
    identity = [table.column(id_col, "id_col")] if id_col else []
    usable = [field for field in table.columns if field not in identity and field is not table.find("label")]
    targets = usable if cols is None else [table.column(n, "cols") for n in p.checked("cols", cols, p.names)]
    key = row_key(table, seed, identity or (table.columns if deterministic else None))
    chances = dict.fromkeys(targets, literal(rate, "double"))
    if mechanism == "MAR":
        others = [field for field in usable if cols is None or field not in targets]
        driver, steps = _driver(table, key, [table.column(by, "by")] if by else others)
        if cols is not None and driver in targets:
            raise ImputeError(
                f"Column {by!r} is in both cols and by. Under MAR it must stay whole; remove it from cols."
            )
        (chance,) = table.attach(_chance(driver, steps, rate))
        chances = {field: chance for field in targets if field is not driver}
    elif mechanism == "MNAR":
        chances = {field: _chance(field, steps, rate) for field, steps in _steps(table, key, targets).items()}
    hidden = {
        f: f"IF({uniform(key, 'ampute', f.name)} < {chance}, NULL, {f.sql})" for f, chance in chances.items()
    }
    return project(table, hidden)


def _driver(table: Table, key: str, options: Sequence[Field]) -> tuple[Field, Steps]:
    """The first of the options that varies, numbers before categories."""
    for field in sorted(options, key=lambda field: field.categorical):
        if len(steps := _steps(table, key, [field])[field]) > 1:
            return field, steps
    raise ImputeError(
        "MAR needs a column that varies and stays whole, on which the gaps depend. Name one in `by`, and "
        "leave it out of cols."
    )


def _steps(table: Table, key: str, fields: Sequence[Field]) -> dict[Field, Steps]:
    """The columns' distributions, from a bounded sample. Equal values share a step, so ties keep the rate."""
    if table.df.isStreaming:
        raise ImputeError("MAR and MNAR need the columns' ranks, which a stream does not have. Use MCAR.")
    values = [f"{field.encode(field.observed)} AS c{at}" for at, field in enumerate(fields)]
    rows = min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(len(fields), 1))
    sample = to_arrow(table.df.selectExpr(*values, f"{key} AS key").orderBy("key").limit(rows))
    return {field: _ranked(sample.column(at)) if sample else [] for at, field in enumerate(fields)}


def _ranked(values: pa.ChunkedArray) -> Steps:
    counted = pc.value_counts(values.drop_null())
    counted = counted.take(pc.sort_indices(counted.field("values")))
    shares = counted.field("counts").to_numpy() / max(len(values) - values.null_count, 1)
    ranks = shares.cumsum() - shares / 2
    steps = (ranks * _STEPS).astype(int)
    return [
        (
            counted.field("values")[int(np.flatnonzero(own)[-1])].as_py(),
            float(np.average(ranks[own], weights=shares[own])),
        )
        for own in (steps == step for step in np.unique(steps))
    ]


def _chance(field: Field, steps: Steps, rate: float) -> str:
    """A chance that is linear in the rank, averages `rate`, and is as steep as it can be between 0 and 1."""
    value = field.encode(field.observed)
    chances = [literal(rate + min(rate, 1 - rate) * (2 * rank - 1), "double") for _, rank in steps]
    cases = [f"WHEN {value} IS NULL THEN {literal(rate, 'double')}"]
    cases += [
        f"WHEN {value} <= {literal(last, field.codec.storage)} THEN {c}"
        for (last, _), c in zip(steps, chances, strict=True)
    ]
    return f"CASE {' '.join(cases)} ELSE {chances[-1] if chances else literal(rate, 'double')} END"
