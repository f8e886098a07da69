"""The result of Little's test, and what it means in plain words."""

import math
import textwrap
from dataclasses import dataclass

import numpy as np
import pandas as pd

from spark_impute.diagnostics.wording import counted, label, listed
from spark_impute.kernels.chi_square import chi_square_tail
from spark_impute.kernels.little import Sums, contrasts, statistic

#: Cohen's conventions for w.
_SIZES = ((0.1, "negligible"), (0.3, "small"), (0.5, "moderate"), (math.inf, "large"))


@dataclass(frozen=True, eq=False, repr=False)
class LittleTest:
    statistic: float
    df: int
    p_value: float
    patterns: int
    #: sqrt((statistic - df) / rows), or 0: how far patterns lie from the overall means, beyond chance.
    effect_size: float
    rows: int
    columns: list[str]
    #: The columns that are not in the test, with the reason.
    left_out: dict[str, str]
    #: For each `column` with gaps and each `predictor`: the predictor's mean where the column is missing,
    #: minus its mean elsewhere, in standard deviations. `p_value` allows for the number of pairs.
    explanations: pd.DataFrame
    #: Whether most values lie in patterns of their own, where the test can see little.
    sparse: bool
    converged: bool
    alpha: float

    @property
    def verdict(self) -> str:
        if not self.df:
            return "There is nothing to test: none of these columns is observed in two patterns of gaps."
        clear = self._clear_explanations()
        if self.p_value < self.alpha:
            size = next(word for limit, word in _SIZES if self.effect_size < limit)
            sentences = [
                "There is evidence against MCAR: rows with different gaps differ in their observed values.",
                f"Over all rows the departure is {size} (effect size {self.effect_size:.2f}).",
            ]
        elif len(clear):
            sentences = [
                "The overall test does not reject MCAR, but single columns give evidence against it."
            ]
        else:
            sentences = ["There is no evidence against MCAR, which does not prove that it holds."]
        if self.sparse and self.p_value >= self.alpha:
            sentences.append(
                "With so many patterns for so few rows, the overall test has little power; try fewer columns."
            )
        if not self.converged:
            sentences.append("The estimates had not settled, so the statistic is approximate.")
        sentences.append("No test can rule out MNAR, where a gap depends on the missing value itself.")
        return " ".join(sentences)

    def _clear_explanations(self) -> pd.DataFrame:
        return self.explanations[self.explanations["p_value"] < self.alpha]

    def __repr__(self) -> str:
        p = f"p = {self.p_value:.3g}" if self.p_value >= 1e-300 else "p < 1e-300"
        lines = [
            f"Little's MCAR test on {counted(self.rows, 'row')}, {counted(len(self.columns), 'column')} and "
            f"{counted(self.patterns, 'pattern')}: chi-square = {self.statistic:,.3f}, df = {self.df:,}, {p}",
            *textwrap.wrap(self.verdict, 100),
        ]
        for row in self._clear_explanations().groupby("column").head(2).head(10).itertuples():
            side = "higher" if row.difference > 0 else "lower"
            lines.append(
                f"  Where {label(row.column)} is missing, {label(row.predictor)} is "
                f"{abs(row.difference):.2f} standard deviations {side}."
            )
        for reason in dict.fromkeys(self.left_out.values()):
            names = [name for name, own in self.left_out.items() if own == reason]
            lines.append(f"Left out ({label(reason, 100)}): {listed(names)}")
        return "\n".join(lines)


def conclude(
    sums: Sums, names: list[str], rows: int, left_out: dict[str, str], converged: bool, alpha: float
) -> LittleTest:
    value, df = statistic(sums)
    gappy, other, difference, chi_square = contrasts(sums)
    explanations = pd.DataFrame(
        {
            "column": np.array(names, dtype=object)[gappy],
            "predictor": np.array(names, dtype=object)[other],
            "difference": difference,
            "rows": sums.rows[gappy, other].astype(np.int64),
            "p_value": np.minimum([len(gappy) * math.erfc(math.sqrt(own / 2)) for own in chi_square], 1.0),
        }
    )
    return LittleTest(
        statistic=value,
        df=df,
        p_value=chi_square_tail(value, df) if df else 1.0,
        patterns=int(sums.counts[0]),
        effect_size=math.sqrt(max(value - df, 0) / rows),
        rows=rows,
        columns=names,
        left_out=left_out,
        explanations=explanations.iloc[np.argsort(-chi_square, kind="stable")].reset_index(drop=True),
        sparse=bool(df > sums.seen.sum() / 2),
        converged=converged,
        alpha=alpha,
    )
