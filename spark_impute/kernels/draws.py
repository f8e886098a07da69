"""Random fills: a joint draw from the normal model, then sweeps of chained regressions where that model falls short.

The joint draw takes categories from a discriminant analysis, which is too sure of itself when predictors are
categories too. So the sweeps redraw each category from a logistic regression, and with matching they also replace
each number by a donor's. Both learn from the *pool*, a bounded sample of the training rows.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypedDict

import numpy as np

from spark_impute.kernels.counters import choose, derive, numbered
from spark_impute.kernels.donors import Donors
from spark_impute.kernels.draft import Draft
from spark_impute.kernels.gaussian import Design, Gaussian, chunks, owners, rowwise_product
from spark_impute.kernels.linear_fill import Group, Groups, grouped_predictors
from spark_impute.kernels.logit import fit_logit

SWEEPS = 3
#: With fewer rows per feature than this, the discriminant analysis, which shrinks, is the better model.
_ROWS_PER_FEATURE = 3
_MAX_SPREAD = 1.5


class Chain(TypedDict):
    """The parameters of one imputation."""

    seed: int
    gaussian: Gaussian
    counts: (
        np.ndarray | None
    )  # how often each row of the pool is in this chain's resample; None without bootstrap
    logits: list[dict[int, np.ndarray]]  # for each group, by categorical target


class Ensemble(TypedDict):
    """One or more chains, and what they share."""

    design: Design
    groups: Groups
    match: bool
    observed: np.ndarray  # each column's observed weight
    pool: np.ndarray
    weights: np.ndarray | None
    chains: list[Chain]


class Sampler:
    """Completes the columns of one group under one chain's parameters."""

    def __init__(self, ensemble: Ensemble, chain: Chain, group: Group, logits: dict[int, np.ndarray]) -> None:
        self.ensemble, self.chain, self.group, self.logits = ensemble, chain, group, logits
        features = np.flatnonzero(np.isin(owners(ensemble["design"]["levels"]), group["columns"]))
        self.root = np.linalg.cholesky(chain["gaussian"]["covariance"][np.ix_(features, features)])
        self.donors: dict[int, Donors] = {}

    def complete(self, table: np.ndarray, keys: np.ndarray) -> np.ndarray:
        draft = self._start(table, keys)
        several = draft.gaps.sum(axis=1) > 1  # one sweep settles a row with one gap
        for sweep in range(SWEEPS):
            self._sweep(draft, draft.gaps & several[:, None] if sweep else draft.gaps, derive(keys, 2, sweep))
        return draft.values

    def _start(self, table: np.ndarray, keys: np.ndarray) -> Draft:
        draft = Draft(table, self.group["predictor"])
        draft.draw_levels(derive(keys, 0))
        self._draw_numbers(draft, np.ones(len(table), dtype=bool), derive(keys, 1))
        return draft

    def _draw_numbers(self, draft: Draft, wanted: np.ndarray, keys: np.ndarray) -> None:
        """A fitted variance is short by the share of rows spent on coefficients, and a bootstrap's by twice that."""
        gaps = draft.gaps & (draft.levels == 0)
        rows = np.flatnonzero(wanted & gaps.any(axis=1))
        if len(rows):
            rarity = (gaps / self.ensemble["observed"][self.group["columns"]]).max(axis=1)
            spent = (1 + ~draft.gaps @ np.bincount(draft.owner, minlength=gaps.shape[1])) * rarity
            spread = np.maximum(1 - spent, 1 / _MAX_SPREAD) ** (
                -0.5 if self.chain["counts"] is None else -1.0
            )
            draft.draw_numbers(rows, keys, self.root, spread)

    def _sweep(self, draft: Draft, gaps: np.ndarray, keys: np.ndarray) -> None:
        for column, coefficients in self.logits.items():
            rows = np.flatnonzero(gaps[:, column])
            if len(rows):
                scores = rowwise_product(draft.centred[rows], coefficients[1:]) + coefficients[0]
                draft.put(rows, column, choose(scores, derive(keys[rows], 0, column)))
        if self.logits:
            self._draw_numbers(draft, gaps[:, list(self.logits)].any(axis=1), derive(keys, 1))
        for column, donors in self.donors.items():
            rows = np.flatnonzero(gaps[:, column])
            if len(rows):
                draft.put(
                    rows, column, donors.match(draft.predict(rows, column), derive(keys[rows], 2, column))
                )

    def learn(self, *, logits: bool) -> None:
        """Runs the chain on the pool, to find the donors and, if asked, the logistic regressions."""
        pool, counts, weights = self.ensemble["pool"], self.chain["counts"], self.ensemble["weights"]
        rows = np.arange(len(pool)) if counts is None else np.repeat(np.arange(len(pool)), counts)
        keys = numbered(len(rows), self.chain["seed"], 0)
        draft = self._start(pool[rows][:, self.group["columns"]], keys)
        weights = None if weights is None else weights[rows]
        for sweep in range(SWEEPS):
            if sweep:
                self._sweep(draft, draft.gaps, derive(keys, 2, sweep))
            for column, seen in self._targets(draft):
                mass = None if weights is None else weights[seen] / weights[seen].mean()
                if not draft.levels[column] and self.ensemble["match"]:
                    self.donors[column] = Donors(
                        draft.predict(seen, column), draft.values[seen, column], mass
                    )
                elif draft.levels[column] and logits and (len(seen) < len(rows) or sweep == SWEEPS - 1):
                    self._fit_logit(draft, column, seen, mass)

    def _targets(self, draft: Draft) -> Iterator[tuple[int, np.ndarray]]:
        """Each target that varies, with the rows in which it is observed."""
        for column in self.group["targets"].tolist():
            seen = np.flatnonzero(~draft.gaps[:, column])
            if len(seen) and draft.levels[column] != 1:
                yield column, seen

    def _fit_logit(self, draft: Draft, column: int, seen: np.ndarray, weights: np.ndarray | None) -> None:
        others, levels = draft.owner != column, draft.levels[column]
        if len(seen) >= _ROWS_PER_FEATURE * (1 + others.sum()):
            codes = draft.values[seen, column].astype(np.intp)
            mass = np.ones(len(seen)) if weights is None else weights
            self.logits[column] = np.zeros((1 + len(others), levels))
            self.logits[column][np.r_[True, others]] = fit_logit(
                draft.centred[seen][:, others], codes, levels, mass
            )


def samplers(ensemble: Ensemble, chain: Chain) -> list[Sampler]:
    groups = grouped_predictors(ensemble["design"], chain["gaussian"], ensemble["groups"], {})
    return [Sampler(ensemble, chain, *pair) for pair in zip(groups, chain["logits"], strict=True)]


def _ready(model: dict[str, Any], number: int) -> list[Sampler]:
    """Donors are found where they are used, once, so that m chains travel with one pool and not with m."""
    ready: dict[int, list[Sampler]] = model.setdefault("ready", {})
    if number not in ready:
        ensemble: Ensemble = model["ensemble"]
        ready[number] = samplers(ensemble, ensemble["chains"][number])
        for sampler in ready[number] if ensemble["match"] else []:
            sampler.learn(logits=False)
    return ready[number]


def draw_rows(table: np.ndarray, model: dict[str, Any]) -> np.ndarray:
    """The rows with their gaps drawn from `model["ensemble"]`.

    The table ends in two more columns: each row's uniform random number, and the index of its chain.
    """
    filled = np.array(table[:, :-2], order="C")
    keys = (table[:, -2] * 2.0**53).astype(np.uint64)
    for number in np.unique(table[:, -1]).astype(int).tolist():
        mine = table[:, -1] == number
        for index, sampler in enumerate(_ready(model, number)):
            group = sampler.group
            targets = group["columns"][group["targets"]]
            lacking = np.flatnonzero(mine & np.isnan(filled).take(targets, axis=1).any(axis=1))
            for part in chunks(len(lacking), len(sampler.root)):
                rows = lacking[part]
                whole = filled[rows]
                known = whole.take(group["columns"], axis=1)
                known[:, group["hidden"]] = np.nan
                drawn = sampler.complete(known, derive(keys[rows], sampler.chain["seed"], index))
                old = whole.take(targets, axis=1)
                whole[:, targets] = np.where(np.isnan(old), drawn.take(group["targets"], axis=1), old)
                filled[rows] = whole
    return filled
