"""One chain's draws: a joint normal draw, then sweeps of chained regressions where that falls short.

The joint draw takes categories from a discriminant analysis, which is too sure of itself when predictors are
categories too, and its regressions assume that every gap is normal. So the sweeps redraw each category from a
logistic regression, and may redraw or match each number by a regression on the fills as they are. They learn
from the *pool*, a bounded sample of the training rows.
"""

from __future__ import annotations

from typing import TypedDict

import numpy as np

from spark_impute.kernels.counters import choose, derive, exponentials, normals, numbered, uniforms
from spark_impute.kernels.donors import Donors
from spark_impute.kernels.draft import Draft
from spark_impute.kernels.gaussian import Design, Gaussian, marginal, owners, rowwise_product
from spark_impute.kernels.linear_fill import Group, Groups
from spark_impute.kernels.logit import fit_logit

#: With fewer rows per feature than this, the normal model, which shrinks, is the better one.
_ROWS_PER_FEATURE = 3
_MAX_SPREAD = 1.5
#: The regressions settle within this many sweeps, though single rows may take longer.
_MAX_LEARNING = 10


class Regressions(TypedDict):
    """What a chain learned from the pool, by target."""

    logistic: dict[int, np.ndarray]
    linear: dict[int, np.ndarray]  # slopes, the intercept, and the standard deviation of the noise


class Chain(TypedDict):
    """The parameters of one imputation."""

    seed: int
    gaussian: Gaussian
    regressions: list[Regressions]  # for each group


class Ensemble(TypedDict):
    """One or more chains, and what they share."""

    design: Design
    groups: Groups
    match: bool
    refit: bool  # whether numbers are regressed afresh on the completed pool
    sweeps: int
    bootstrap: bool  # whether each chain weights the rows at random
    whole: bool  # whether the pool is the whole table
    observed: np.ndarray  # each column's observed weight
    pool: np.ndarray
    weights: np.ndarray | None
    chains: list[Chain]


class Sampler:
    """Completes the columns of one group under one chain's parameters."""

    def __init__(self, ensemble: Ensemble, chain: Chain, group: Group, regressions: Regressions) -> None:
        self.ensemble, self.chain, self.group = ensemble, chain, group
        self.logistic, self.linear = regressions["logistic"], regressions["linear"]
        #: Whether the chains can differ as those of mice do, with the same rows behind each regression.
        self.steady = ensemble["bootstrap"] and ensemble["whole"]
        self.donors: dict[int, tuple[np.ndarray, Donors]] = {}
        features = np.isin(owners(ensemble["design"]["levels"]), group["columns"])
        self.root = np.linalg.cholesky(marginal(chain["gaussian"], features)["covariance"])

    def complete(self, table: np.ndarray, keys: np.ndarray) -> np.ndarray:
        draft = self._start(table, keys)
        self._sweep(draft, draft.gaps, derive(keys, 2, 0))
        several = draft.gaps & (draft.gaps.sum(axis=1) > 1)[:, None]  # one sweep settles a row with one gap
        for sweep in range(1, self.ensemble["sweeps"]) if several.any() else []:
            self._sweep(draft, several, derive(keys, 2, sweep))
        return draft.values

    def _start(self, table: np.ndarray, keys: np.ndarray) -> Draft:
        draft = Draft(table, self.group["predictor"])
        draft.draw_levels(derive(keys, 0))
        self._draw_numbers(draft, np.ones(len(table), dtype=bool), derive(keys, 1))
        return draft

    def _spread(self, spent: np.ndarray | float) -> np.ndarray:
        """A fitted variance is short by the share of rows spent on coefficients; a bootstrap's, twice."""
        return np.asarray(
            np.maximum(1 - spent, 1 / _MAX_SPREAD) ** (-1.0 if self.ensemble["bootstrap"] else -0.5)
        )

    def _draw_numbers(self, draft: Draft, wanted: np.ndarray, keys: np.ndarray) -> None:
        gaps = draft.gaps & (draft.levels == 0)
        rows = np.flatnonzero(wanted & gaps.any(axis=1))
        if len(rows):
            rarity = (gaps / self.ensemble["observed"][self.group["columns"]]).max(axis=1)
            coefficients = 1 + ~draft.gaps @ np.bincount(draft.owner, minlength=gaps.shape[1])
            draft.draw_numbers(rows, keys, self.root, self._spread(coefficients * rarity))

    def _sweep(self, draft: Draft, gaps: np.ndarray, keys: np.ndarray) -> None:
        for column in np.flatnonzero(gaps.any(axis=0)).tolist():
            if column in self.logistic or column in self.donors or column in self.linear:
                rows = np.flatnonzero(gaps[:, column])
                draft.put(rows, column, self._redraw(draft, rows, column, derive(keys[rows], column)))
        if self.logistic and not (self.donors or self.linear):
            self._draw_numbers(draft, np.asarray(gaps[:, list(self.logistic)].any(axis=1)), derive(keys, -2))

    def _redraw(self, draft: Draft, rows: np.ndarray, column: int, keys: np.ndarray) -> np.ndarray:
        if column in self.logistic:
            coefficients = self.logistic[column]
            return choose(rowwise_product(draft.centred[rows], coefficients[1:]) + coefficients[0], keys)
        if column in self.donors:
            slopes, donors = self.donors[column]
            return donors.match(draft.predict(rows, slopes), keys)
        line = self.linear[column]
        centred = draft.predict(rows, line[:-2]) + line[-2] + line[-1] * normals(keys, 1)[:, 0]
        return draft.in_units(centred, draft.firsts[column])

    def learn(self, *, donors_only: bool = False) -> float:
        """Runs the chain on the pool, to find its regressions and donors.

        Returns how far the sweeps moved the fills from the joint draw, in standard errors.
        """
        pool, weights, seed = self.ensemble["pool"], self.ensemble["weights"], self.chain["seed"]
        keys = numbered(len(pool), seed, 0)
        draft = self._start(pool[:, self.group["columns"]], keys)
        weights = np.ones(len(pool)) if weights is None else weights / weights.mean()
        luck = exponentials(len(pool), seed) if self.ensemble["bootstrap"] else np.ones(len(pool))
        incomplete, start = np.asarray(draft.gaps.any(axis=0)), draft.centred.copy()
        # With gaps in one column only, no regression rests on a fill.
        sweeps = min(self.ensemble["sweeps"], _MAX_LEARNING) if incomplete.sum() > 1 else 1
        targets = self.group["targets"][~draft.gaps[:, self.group["targets"]].all(axis=0)]
        for sweep in range(sweeps):
            if sweep:
                self._sweep(draft, draft.gaps, derive(keys, 2, sweep))
            due = targets if sweep == sweeps - 1 else targets[incomplete[targets]]
            numbers = due[draft.levels[due] == 0].tolist()
            if self.ensemble["match"]:
                self._find_donors(draft, numbers, weights, luck)
            elif self.steady and self.ensemble["weights"] is None:
                self.linear.update(self._regress(draft, numbers, weights, posterior=True))
            else:
                self.linear.update(self._regress(draft, numbers, weights * luck))
            if not donors_only and (sweep == sweeps - 1 or sweep % 3 == 0):
                for column in due[draft.levels[due] > 1].tolist():
                    self._fit_levels(draft, column, weights * luck)
        return 0.0 if donors_only else _drift(start, draft.centred)

    def _regress(
        self, draft: Draft, columns: list[int], weights: np.ndarray, *, posterior: bool = False
    ) -> dict[int, np.ndarray]:
        """The regressions of those columns that have enough observed rows, or draws from their posteriors."""
        size, lines = len(draft.owner), {}
        if self.ensemble["refit"] and columns:
            design = np.column_stack([draft.centred, np.ones(len(weights))]) * np.sqrt(weights)[:, None]
            products = design.T @ design
            for column in columns:
                unseen = design[draft.gaps[:, column]]
                if (seen := len(design) - len(unseen)) < _ROWS_PER_FEATURE * size:
                    continue
                noise = normals(numbered(1, self.chain["seed"], 3, column), seen)[0] if posterior else None
                lines[column] = _least_squares(products - unseen.T @ unseen, draft.firsts[column], noise)
                lines[column][-1] *= 1.0 if posterior else self._spread(size / seen)
        return lines

    def _find_donors(self, draft: Draft, columns: list[int], weights: np.ndarray, luck: np.ndarray) -> None:
        """`luck` holds the chain's bootstrap weights.

        In a whole table every row is a donor, placed by the regression without `luck`, and the chain's own
        regression picks among them: type 1 matching, as in mice. Where the pool is a sample, or a column has
        too few rows for a regression, the donors are resampled instead, so that their error counts too.
        """
        lines = self._regress(draft, columns, weights * luck)
        estimates = self._regress(draft, columns, weights) if self.steady else {}
        slopes = {c: lines[c][:-2] if c in lines else draft.slopes(c) for c in columns}
        placing = [estimates[c][:-2] if c in estimates else slopes[c] for c in columns]
        predictions = rowwise_product(draft.centred, np.reshape(placing, (len(columns), len(draft.owner))).T)
        copies = (luck + uniforms(numbered(len(luck), self.chain["seed"], 2))).astype(np.intp)
        for column, places in zip(columns, predictions.T, strict=True):
            rows, shift, ties = np.flatnonzero(~draft.gaps[:, column]), 0.0, None
            if column in estimates:  # no regression tells equal predictions apart, so `luck` does
                shift, ties = estimates[column][-2] - lines[column][-2], (weights * luck)[rows]
            elif copies[rows].any():
                rows = np.repeat(rows, copies[rows])
            mass = None if self.ensemble["weights"] is None else weights[rows]
            donors = Donors(places[rows] + shift, draft.values[rows, column], mass, ties)
            self.donors[column] = slopes[column], donors

    def _fit_levels(self, draft: Draft, column: int, weights: np.ndarray) -> None:
        others, levels = draft.owner != column, draft.levels[column]
        seen = np.flatnonzero(~draft.gaps[:, column])
        if len(seen) >= _ROWS_PER_FEATURE * (1 + others.sum()):
            codes, mass = draft.values[seen, column].astype(np.intp), weights[seen] / weights[seen].mean()
            terms, last = np.r_[True, others], self.logistic.get(column)
            start = None if last is None else last[terms]
            self.logistic[column] = np.zeros((len(terms), levels))
            self.logistic[column][terms] = fit_logit(
                draft.centred[seen][:, others], codes, levels, mass, start
            )


def _drift(before: np.ndarray, after: np.ndarray) -> float:
    """The largest z score of a change in a feature's mean, or in its share above the mean."""
    changes = after - before, 1.0 * (after > 0) - (before > 0)
    return max(
        float((np.abs(c.sum(axis=0)) / np.sqrt((c**2).sum(axis=0) + 1e-9)).max(initial=0)) for c in changes
    )


def _least_squares(products: np.ndarray, target: int, noise: np.ndarray | None) -> np.ndarray:
    """A feature's regression on the rest, and its residual spread, from products of (features, 1).

    With `noise`, a standard normal number for each row, it is a draw from the posterior under a flat prior.
    """
    others, rows = np.arange(len(products)) != target, max(products[-1, -1], 1e-9)
    line = np.zeros(len(products) + 1)
    ridge = 1e-8 * rows + 1e-3
    square = products[np.ix_(others, others)] + ridge * np.eye(others.sum())
    line[:-1][others] = np.linalg.solve(square, products[others, target])
    residual = line[:-1] - ~others
    line[-1] = np.sqrt(max(residual @ products @ residual, 0) / rows)
    if noise is not None:
        spent, free = np.split(noise, [len(square)])
        line[-1] *= np.sqrt(rows / (free @ free))
        error = line[-1] * np.linalg.solve(np.linalg.cholesky(square).T, spent)
        # What the rows say nothing about, such as a level that none of them has, gets no error.
        line[:-1][others] += error - ridge * np.linalg.solve(square, error)
    return line
