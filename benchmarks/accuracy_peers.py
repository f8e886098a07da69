"""The imputers that the accuracy benchmark compares with, and a cache of their fills.

Each peer learns from a case's training rows and returns its test rows filled.
"""

from __future__ import annotations

import hashlib
import os
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer

from benchmarks.accuracy_tables import Case, Matrix

ROUNDS = 4


def _defaults(case: Case) -> Matrix:
    train = pd.DataFrame(case.train)
    return np.array([train[j].mode()[0] if k else train[j].mean() for j, k in enumerate(case.levels)])


def mean_or_mode(case: Case) -> Matrix:
    """The baseline that every other peer has to beat."""
    return np.where(np.isnan(case.test), _defaults(case), case.test)


def iterative(case: Case) -> Matrix:
    """scikit-learn's IterativeImputer at its defaults. It takes the numeric columns only."""
    numeric = np.array(case.levels) == 0
    filled = case.test.copy()
    if numeric.any():
        imputer = IterativeImputer(random_state=0).fit(case.train[:, numeric])
        filled[:, numeric] = imputer.transform(case.test[:, numeric])
    return filled


def nearest(case: Case) -> Matrix:
    """scikit-learn's KNNImputer on standardised numbers and one-hot categories."""
    centre, spread = np.nanmean(case.train, axis=0), np.nanstd(case.train, axis=0)
    spread[spread == 0] = 1.0

    def expand(values: Matrix) -> Matrix:
        blocks = [
            np.where(np.isnan(values[:, [j]]), np.nan, values[:, [j]] == np.arange(k))
            if k
            else (values[:, [j]] - centre[j]) / spread[j]
            for j, k in enumerate(case.levels)
        ]
        return np.hstack(blocks)

    wide = KNNImputer().fit(expand(case.train)).transform(expand(case.test))
    blocks = np.split(wide, np.cumsum(np.maximum(case.levels, 1))[:-1], axis=1)
    return np.column_stack(
        [
            block.argmax(axis=1) if k else block[:, 0] * spread[j] + centre[j]
            for j, (k, block) in enumerate(zip(case.levels, blocks, strict=True))
        ]
    )


def _level_order(codes: Matrix, count: int, response: Matrix) -> Matrix:
    """A position for each category, such that an ordered split finds a good set of them."""
    members = codes[:, None] == np.arange(count)
    sizes = members.sum(axis=0)[:, None]
    means = members.T @ (response - response.mean(axis=0)) / np.maximum(sizes, 1)
    return np.asarray(means @ np.linalg.svd(means * np.sqrt(sizes), full_matrices=False)[2][0])


def miss_forest(case: Case, jobs: int = 1) -> Matrix:
    """missForest: chained forests of 100 full trees that try sqrt(p) columns at each split."""
    rows = np.vstack([case.train, case.test])
    gaps, learns = np.isnan(rows), np.arange(len(rows)) < len(case.train)
    filled = np.where(gaps, _defaults(case), rows)
    targets = [j for j in np.argsort(gaps[learns].sum(axis=0)) if gaps[:, j].any()]
    for j in targets * ROUNDS:
        known, classes = learns & ~gaps[:, j], case.levels[j]
        y = filled[known, j]
        response = (y[:, None] == np.arange(classes)) * 1.0 if classes else y[:, None]
        x = np.column_stack(
            [
                _level_order(filled[known, i], k, response)[filled[:, i].astype(int)] if k else filled[:, i]
                for i, k in enumerate(case.levels)
                if i != j
            ]
        )
        kind = RandomForestClassifier if classes else RandomForestRegressor
        forest = kind(n_estimators=100, max_features="sqrt", random_state=0, n_jobs=jobs)
        filled[gaps[:, j], j] = forest.fit(x[known], y).predict(x[gaps[:, j]])
    return filled[~learns]


def mice_forest(case: Case) -> Matrix:
    """miceforest with mean matching off, so that it fills with predictions and not with draws.

    Its models are applied to the test rows here, round by round: in version 6.0.5
    `impute_new_data` stays at its random starting values, which lose to the mean.
    """
    import miceforest

    def frame(values: Matrix) -> pd.DataFrame:
        out = pd.DataFrame(values).add_prefix("c")
        for j in np.flatnonzero(case.levels):
            seen = np.unique(case.train[~np.isnan(case.train[:, j]), j])
            out[f"c{j}"] = pd.Categorical(values[:, j], categories=seen)
        return out

    train = frame(case.train)
    varying = [name for name in train if train[name].nunique() > 1 and train[name].isna().any()]
    kernel = miceforest.ImputationKernel(
        train, variable_schema=varying, mean_match_candidates=0, random_state=0
    )
    kernel.mice(ROUNDS, num_threads=1)
    gaps, filled = frame(case.test).isna(), frame(mean_or_mode(case))
    for done in range(1, ROUNDS + 1):
        for name in kernel.model_training_order:
            rows = filled.loc[gaps[name], kernel.variable_schema[name]]
            guess = kernel.get_model(name, dataset=0, iteration=done).predict(rows)
            if filled[name].dtype == "category":
                best = guess.argmax(axis=1) if guess.ndim > 1 else (guess > 0.5).astype(int)
                guess = filled[name].cat.categories[best]
            filled.loc[gaps[name], name] = guess
    return np.asarray(filled.astype(float))


PEERS: dict[str, Callable[[Case], Matrix]] = {
    "mean/mode": mean_or_mode,
    "sklearn iterative": iterative,
    "sklearn KNN": nearest,
    "missForest": miss_forest,
    "miceforest": mice_forest,
}


def peer_fills(peer: str, case: Case) -> Matrix:
    """A peer's fills, kept in the directory SPARK_IMPUTE_CACHE names, if it is set."""
    directory = os.environ.get("SPARK_IMPUTE_CACHE")
    digest = hashlib.sha256(case.train.tobytes() + case.test.tobytes()).hexdigest()[:16]
    path = Path(directory or "", f"{case.table}-{PEERS[peer].__name__}-{digest}.npy")
    if directory and path.exists():
        return np.asarray(np.load(path))
    with warnings.catch_warnings(action="ignore"):
        filled = PEERS[peer](case)
    if directory:
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, filled)
    return filled
