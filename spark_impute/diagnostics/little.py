"""Little's test of whether values are missing completely at random (MCAR), on all rows."""

from collections.abc import Sequence

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_impute.core.errors import ImputeError
from spark_impute.core.fields import Field
from spark_impute.core.sample import take_sample
from spark_impute.core.sql import literal
from spark_impute.core.summarise import summarise
from spark_impute.core.table import MissingValues
from spark_impute.diagnostics.selection import Selection
from spark_impute.diagnostics.verdict import LittleTest, conclude
from spark_impute.kernels.columns import Summary, as_doubles
from spark_impute.kernels.em import Fit, design_of, fit_gaussian
from spark_impute.kernels.gaussian import Design, expand
from spark_impute.kernels.little import (
    Sums,
    fold_pattern_sums,
    independent_columns,
    pattern_means,
    pattern_sums,
)
from spark_impute.kernels.moments import Layout, fold_moments
from spark_impute.kernels.rows import add_up
from spark_impute.kernels.sampling import Request, Sample, expansion_weights

#: A round of EM costs each pattern the cube of its number of gaps.
MAX_COLUMNS = 200
SAMPLE_ROWS = 20_000
_KEY_BITS = 62
#: Keeps EM solvable while collinear columns are still in.
_RIDGE = 1e-8


def little_mcar_test(
    df: DataFrame,
    cols: Sequence[str] | None = None,
    *,
    missing_values: MissingValues = None,
    alpha: float = 0.05,
) -> LittleTest:
    """Tests whether rows with different gaps have the same means. A small p-value is evidence against MCAR.

    Numbers, booleans, dates and times take part; `left_out` says which columns do not, and why. `alpha` is
    the level of the verdict.
    """
    if not 0 < alpha < 1:
        raise ImputeError(f"alpha is {alpha!r}; give a level between 0 and 1, such as 0.05.")
    selection = Selection(df, missing_values, "little_mcar_test")
    left_out = selection.unreachable() if cols is None else {}
    fields = []
    for field in selection.columns(cols):
        if field.name in selection.wholes or (field.categorical and field.codec.family != "boolean"):
            left_out[field.name] = "it is not a quantity"
        else:
            fields.append(field)
    if len(fields) > MAX_COLUMNS:
        raise ImputeError(
            f"Little's test takes at most {MAX_COLUMNS} columns, not {len(fields):,}. Choose some in cols."
        )
    study = _Study(selection.df, _at_least_two(fields, left_out), left_out)
    fit = study.fit()
    rows = study.summaries[0]["rows"] + study.summaries[0]["gaps"]
    names = [field.name for field in study.fields]
    return conclude(study.sums(fit), names, rows, left_out, fit.converged, alpha)


def _at_least_two(fields: list[Field], left_out: dict[str, str]) -> list[Field]:
    if len(fields) < 2:
        reasons = "".join(f" {name!r} is left out: {why}." for name, why in list(left_out.items())[:5])
        raise ImputeError(
            f"Little's test needs two columns of quantities that vary, and has {len(fields)}.{reasons} "
            "Add columns, or turn categories into booleans."
        )
    return fields


class _Study:
    """The columns under test, with their summaries and a sample of rows that may be the whole table."""

    def __init__(self, df: DataFrame, fields: list[Field], left_out: dict[str, str]) -> None:
        self.df, self.fields, self.left_out = df, fields, left_out
        request: Request = {"needs": [{"moments": True}] * len(fields), "size": SAMPLE_ROWS, "seed": 0}
        found = take_sample(df, self._read(), request)
        if found is None:
            raise ImputeError("Little's test needs rows, and the data has none.")
        self.summaries: list[Summary] = found[0]
        sample: Sample = found[1]
        self.sample = np.column_stack([as_doubles(values) for values in sample["columns"]])
        self.weights = None if sample["cut"] == 1 else expansion_weights(sample)
        self._keep([j for j, own in enumerate(self.summaries) if own["rows"]], "it has no value")
        varies = self._design()["scale"] == [own["spread"] for own in self.summaries]
        self._keep(np.flatnonzero(varies).tolist(), "its values are all equal")

    def _read(self) -> list[tuple[str, str]]:
        return [(field.number, "double") for field in self.fields]

    def _design(self) -> Design:
        center, spread = np.array([(own["mean"], own["spread"]) for own in self.summaries]).T
        return design_of([0] * len(center), center, spread)

    def _keep(self, kept: list[int], reason: str) -> None:
        self.left_out.update((field.name, reason) for j, field in enumerate(self.fields) if j not in kept)
        self.fields = _at_least_two([self.fields[j] for j in kept], self.left_out)
        self.summaries, self.sample = [self.summaries[j] for j in kept], self.sample[:, kept]

    def _em(self, tol: float, *, all_rows: bool = False) -> Fit:
        def full_pass(layout: Layout, mean: np.ndarray, precisions: list[np.ndarray]) -> list[np.ndarray]:
            return _same_rows(
                summarise(self.df, self._read(), fold_moments, add_up, (layout, mean, precisions))
            )

        design = self._design()
        return fit_gaussian(
            self.sample,
            design["levels"],
            self.weights,
            ridge=_RIDGE,
            tol=tol,
            max_iter=500,
            design=design,
            full_pass=full_pass if all_rows else None,
        )

    def fit(self) -> Fit:
        """The maximum-likelihood estimates, after leaving out the columns that make them singular."""
        while True:
            fit = self._em(1e-9 if self.weights is None else 1e-7)
            order = np.argsort([own["gaps"] for own in self.summaries], kind="stable")
            kept = independent_columns(fit.gaussian["covariance"], order)
            if len(kept) == len(self.fields):
                return fit if self.weights is None else self._em(1e-3, all_rows=True)
            self._keep(kept, "other columns determine its values")

    def sums(self, fit: Fit) -> Sums:
        if self.weights is None:
            return Sums(*pattern_sums(*pattern_means(expand(self.sample, fit.design)), fit.gaussian))
        # Spark gathers each pattern's rows, so that no process has to hold all patterns.
        units = zip(self.fields, fit.design["center"], fit.design["scale"], strict=True)
        values = [
            f"(CAST({field.encode(field.observed)} AS DOUBLE) - {literal(center, 'double')}) "
            f"/ {literal(scale, 'double')} AS z{j}"
            for j, (field, center, scale) in enumerate(units)
        ]
        bits = [f"IF(z{j} IS NULL, {2 ** (j % _KEY_BITS)}L, 0L)" for j in range(len(values))]
        keys = [F.expr(" | ".join(bits[j : j + _KEY_BITS])) for j in range(0, len(bits), _KEY_BITS)]
        totals = [F.expr(f"sum(z{j}) AS z{j}") for j in range(len(values))]
        patterns = self.df.selectExpr(*values).groupBy(*keys).agg(F.expr("double(count(*)) AS n"), *totals)
        means = [(f"z{j} / n", "double") for j in range(len(values))]
        return Sums(*_same_rows(summarise(patterns, means, fold_pattern_sums, add_up, fit.gaussian, "n")))


def _same_rows(found: list[np.ndarray] | None) -> list[np.ndarray]:
    if found is None:
        raise ImputeError(
            "The data had rows in one scan and none in the next. Test data that stays the same."
        )
    return found
