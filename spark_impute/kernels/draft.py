"""Rows on their way to being complete, and the draws from a joint normal model that fill them."""

from __future__ import annotations

import numpy as np

from spark_impute.kernels.counters import choose, derive, normals
from spark_impute.kernels.gaussian import Gaps, condition, expand, owners, rowwise_product, widths
from spark_impute.kernels.linear_fill import Predictor, level_scores


class Draft:
    """`values` is the table so far, `centred` its features less their means, `gaps` what it lacked."""

    def __init__(self, table: np.ndarray, model: Predictor) -> None:
        self.model, self.design = model, model["design"]
        self.levels, self.owner = np.array(self.design["levels"]), owners(self.design["levels"])
        self.firsts = np.cumsum(widths(self.design["levels"])) - widths(self.design["levels"])
        self.values = np.where(self.levels == 1, 0.0, table)
        self.centred = expand(self.values, self.design) - model["mean"]
        missing = np.isnan(self.centred)
        self.centred[missing] = 0.0
        self.gaps = np.zeros(table.shape, dtype=bool)
        self.gaps[:, self.levels != 1] = missing[:, self.firsts[self.levels != 1]]

    def put(self, rows: np.ndarray, column: int, values: np.ndarray) -> None:
        """Sets some cells of a column: numbers, or the codes of levels."""
        first, levels = self.firsts[column], self.levels[column]
        self.values[rows, column] = values
        if levels:
            block = slice(first, first + levels - 1)
            self.centred[rows, block] = (values[:, None] == np.arange(1, levels)) - self.model["mean"][block]
        else:
            standard = (values - self.design["center"][column]) / self.design["scale"][column]
            self.centred[rows, first] = standard - self.model["mean"][first]

    def slopes(self, column: int) -> np.ndarray:
        """The model's regression of a number on all the other features."""
        feature = self.firsts[column]
        slopes = -self.model["precision"][feature] / self.model["precision"][feature, feature]
        slopes[feature] = 0.0
        return np.asarray(slopes)

    def predict(self, rows: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """A regression on the features as they stand, summed row by row."""
        return np.asarray(np.einsum("ij,j->i", self.centred.take(rows, axis=0), slopes))

    def draw_levels(self, keys: np.ndarray) -> None:
        """Draws each row's missing categories in turn, given what is observed or drawn before."""
        rows = np.flatnonzero(self.gaps[:, self.levels > 1].any(axis=1))
        if not len(rows):
            return
        for gaps in condition(self.centred[rows], self.gaps[rows][:, self.owner], self.model["precision"]):
            for column in np.intersect1d(self.owner[gaps.patterns], np.flatnonzero(self.levels)).tolist():
                first = self.firsts[column]
                lacking, scores = level_scores(self.model, gaps, column, first)
                mine = rows[gaps.rows[lacking]]
                self.put(mine, column, choose(scores, derive(keys[mine], column)))
                _observe(gaps, lacking, first, self.centred[mine, first : first + self.levels[column] - 1])

    def draw_numbers(self, rows: np.ndarray, keys: np.ndarray, root: np.ndarray, spread: np.ndarray) -> None:
        """Draws the missing numbers of `rows` jointly, given the rest. `spread` scales each row's noise.

        A whole row is drawn from the model, whose covariance is `root @ root.T`, and then moved by the
        regression on how far it misses the known cells. That is an exact conditional draw, and factorises no
        matrix per row.
        """
        missing = (self.gaps[rows] & (self.levels == 0))[:, self.owner]
        noise = rowwise_product(normals(keys[rows], len(root)), root.T) * spread[rows, None]
        for gaps in condition(
            np.where(missing, 0.0, self.centred[rows] - noise), missing, self.model["precision"]
        ):
            mine, columns = rows[gaps.rows, None], self.owner[gaps.features]
            drawn = gaps.shift + noise[gaps.rows[:, None], gaps.features]
            self.centred[mine, gaps.features] = drawn
            self.values[mine, columns] = self.in_units(drawn, gaps.features)

    def in_units(self, centred: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Centred features of numbers as values of their columns."""
        columns, standard = self.owner[features], centred + self.model["mean"][features]
        return np.asarray(standard * self.design["scale"][columns] + self.design["center"][columns])


def _observe(gaps: Gaps, rows: np.ndarray, first: int, centred: np.ndarray) -> None:
    """Updates `gaps` in place, now that the category at feature `first` is known in all its `rows`."""
    lacking, start = np.nonzero(gaps.patterns == first)
    block = start[:, None] + np.arange(centred.shape[1])
    cross = gaps.covariance[lacking[:, None], block]
    gain = np.linalg.solve(np.take_along_axis(cross, block[:, None, :], axis=2), cross)
    gaps.covariance[lacking] -= cross.transpose(0, 2, 1) @ gain
    which = np.searchsorted(lacking, gaps.pattern[rows])
    surprise = centred - gaps.shift[rows[:, None], block[which]]
    gaps.shift[rows] += (gain[which] * surprise[:, :, None]).sum(axis=1)
