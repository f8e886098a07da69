"""What the trees of one target see of a row. Numbers are standardised throughout.

Trees cannot form a ratio or a difference, and learn little from a gap. So beside each predictor they get its
fill from a linear model of the logarithms, and the part of it which that model does not explain, such as the
price of a diamond given its weight. The target is hidden from that model, in training as in scoring.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from spark_impute.kernels.gaussian import (
    Design,
    Gaussian,
    chunks,
    condition,
    expand,
    marginal,
    owners,
    rowwise_product,
    widths,
)
from spark_impute.kernels.linear_fill import Predictor, level_scores, predictor
from spark_impute.kernels.neighbours import Pool, quick_fit, standard
from spark_impute.kernels.relevance import correlations

#: A category with more levels than this gives the trees its linear odds as a start, but not as inputs.
_FEW_LEVELS = 8
#: From this many rows the trees have plenty to learn from, and time matters more.
MANY_ROWS = 6_000
#: There, the linear models keep only the levels whose squared correlation with the target is at least this.
_TELLING = 0.002


class LogModel(TypedDict):
    """A linear model of the table with outliers clipped and non-negative columns as log(value + shift)."""

    low: np.ndarray
    high: np.ndarray
    shift: np.ndarray  # NaN for a column that is not logged
    design: Design
    gaussian: Gaussian


class View(NamedTuple):
    raw: np.ndarray  # (predictors, rows)
    linear: np.ndarray  # the linear fill: (rows, 1), or (rows, levels) probabilities
    features: np.ndarray  # (rows, features), for the trees
    sources: list[int]  # the predictor behind each feature; one past the last for the linear fill
    categories: list[int]  # the features that are category codes


def softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _logged(rows: np.ndarray, low: np.ndarray, high: np.ndarray, shift: np.ndarray) -> np.ndarray:
    clipped = np.where(np.isfinite(rows), rows, np.nan).clip(low, high)
    return np.where(np.isnan(shift), clipped, np.log(clipped + shift))


def fit_log_model(pool: Pool) -> LogModel:
    levels = pool["design"]["levels"]
    low, high, shift = (np.full(len(levels), value) for value in (-np.inf, np.inf, np.nan))
    for column in np.flatnonzero((np.array(levels) == 0) & pool["observed"].any(axis=1)):
        values = pool["values"][column, pool["observed"][column]]
        low[column], high[column] = np.quantile(values, [0.001, 0.999], method="nearest")
        if low[column] >= 0 and high[column] > 0:
            shift[column] = 0.0 if low[column] > 0 else np.quantile(values[values > 0], 0.25)
    table = _logged(np.where(pool["observed"], pool["values"], np.nan).T, low, high, shift)
    design, gaussian = quick_fit(table, levels, pool["weights"])
    return {"low": low, "high": high, "shift": shift, "design": design, "gaussian": gaussian}


def _complete(rows: np.ndarray, model: Predictor, at: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The predictors filled, what is unexplained in each, and the fill of the target, column `at`."""
    levels = model["design"]["levels"]
    firsts = np.cumsum(widths(levels)) - widths(levels)
    filled, unexplained = np.empty((2, len(levels), len(rows)))
    scores = np.zeros((len(rows), levels[at]))
    for part in chunks(len(rows), len(model["mean"])):
        centred = expand(np.insert(rows[part], at, np.nan, axis=1), model["design"]) - model["mean"]
        missing = np.isnan(centred)
        centred[missing] = 0.0
        for gaps in condition(centred, missing, model["precision"]):
            centred[gaps.rows[:, None], gaps.features] = gaps.shift
            if levels[at]:
                scores[part][gaps.rows] = level_scores(model, gaps, at, firsts[at])[1]
        unexplained[:, part] = rowwise_product(centred, model["precision"][:, firsts]).T
        for column, block in enumerate(np.split(centred + model["mean"], firsts[1:], axis=1)):
            many = levels[column] > 2
            filled[column, part] = np.c_[1 - block.sum(axis=1), block].argmax(axis=1) if many else block[:, 0]
    own = softmax(scores) if levels[at] else filled[at, :, None]
    return np.delete(filled, at, axis=0), np.delete(unexplained, at, axis=0), own


def _telling_levels(pool: Pool, target: int) -> np.ndarray:
    """By feature, whether the target's linear models keep it. They cost the cube of a row's missing ones."""
    owner = owners(pool["design"]["levels"])
    if pool["observed"][target].sum() < MANY_ROWS:
        return np.ones(len(owner), bool)
    first = np.diff(owner, prepend=-1) != 0
    return np.asarray(first | (owner == target) | (correlations(pool, target) >= _TELLING))


class Viewer:
    """Makes one target's view of rows that hold its predictors, `columns`, alone."""

    def __init__(self, pool: Pool, logs: LogModel, target: int, columns: Sequence[int]) -> None:
        self.design, self.columns = pool["design"], list(columns)
        self.scaling = [logs["low"][self.columns], logs["high"][self.columns], logs["shift"][self.columns]]
        both = sorted([target, *columns])
        self.at, self.numeric = both.index(target), not self.design["levels"][target]
        kept, owner = _telling_levels(pool, target), owners(self.design["levels"])
        counts = np.bincount(owner[kept], minlength=len(self.design["levels"])).tolist()
        levels = [own and count + 1 for own, count in zip(self.design["levels"], counts, strict=True)]
        #: By predictor that lost levels, each level's new code. The lost ones count as level 0.
        self.codes = {
            at: np.r_[0, kept[owner == column].cumsum() * kept[owner == column]]
            for at, column in enumerate(columns)
            if levels[column] < self.design["levels"][column]
        }
        self.plain, self.logged = (
            predictor(model["design"] | {"levels": levels}, marginal(model["gaussian"], kept), both)
            for model in (pool, logs)
        )

    def view(self, rows: np.ndarray) -> View:
        raw = standard(rows.T, self.design, self.columns)
        rows = rows.copy()
        for at, codes in self.codes.items():
            seen = ~np.isnan(rows[:, at])
            rows[seen, at] = codes[rows[seen, at].astype(np.intp)]
        filled, unexplained, logged = _complete(_logged(rows, *self.scaling), self.logged, self.at)
        linear = _complete(rows, self.plain, self.at)[2] if self.numeric else logged
        features: list[np.ndarray] = []
        sources, categories = [], []
        for at, column in enumerate(self.columns):
            levels = self.design["levels"][column]
            if levels > 2:
                categories.append(len(features))
            forms = [raw[at]] if levels > 2 else [raw[at], filled[at]]
            if not levels:
                forms.append(np.where(np.isnan(raw[at]), np.nan, unexplained[at]))
            features += forms
            sources += [at] * len(forms)
        own = [linear[:, 0], logged[:, 0]] if self.numeric else list(linear.T[1:])
        features += own if len(own) < _FEW_LEVELS else []
        sources += [len(self.columns)] * (len(features) - len(sources))
        stacked = np.column_stack(features).clip(-1e30, 1e30).astype(np.float32)
        return View(raw, linear, stacked, sources, categories)
