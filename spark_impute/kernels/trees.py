"""LightGBM trees that correct a linear model's predictions. LightGBM is imported on first use."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from spark_impute.kernels.views import MANY_ROWS, View, softmax

_DEFAULTS: dict[str, Any] = {
    "num_leaves": 31,
    "min_data_in_leaf": 5,
    "feature_fraction": 0.6,
    "feature_fraction_bynode": 0.6,
    "lambda_l2": 5.0,
    "max_bin": 127,
    "bin_construct_sample_cnt": 5_000,
    "num_threads": 1,
    "force_col_wise": True,
    "is_enable_sparse": False,
    "deterministic": True,
    "verbosity": -1,
}
_PATIENCE = 10


class Grown(NamedTuple):
    text: str
    gains: np.ndarray  # by feature
    held_out: np.ndarray  # predictions for the held-out rows, from trees that did not see them


def _lightgbm() -> Any:
    try:
        import lightgbm
    except ImportError as error:
        raise ImportError(
            "BoostedImputer needs LightGBM on the driver and on the executors. Install it with: "
            "pip install lightgbm (the [boost] extra)"
        ) from error
    return lightgbm


def try_params(params: Mapping[str, Any]) -> list[str]:
    """Grows one tree with these parameters, or raises ValueError. Returns the names that LightGBM knows."""
    lightgbm = _lightgbm()
    data = lightgbm.Dataset(np.arange(20.0)[:, None], np.arange(20.0))
    try:
        text = lightgbm.train({**_DEFAULTS, **params, "num_iterations": 1}, data).model_to_string()
    except (lightgbm.basic.LightGBMError, TypeError) as error:
        raise ValueError(str(error).split(" at /")[0].strip()) from None
    return re.findall(r"^\[(\w+): ", text, re.MULTILINE)


def _start(linear: np.ndarray) -> np.ndarray:
    """The scores that the trees add to. Discriminant analysis is overconfident, so its odds are tempered."""
    if linear.shape[1] == 1:
        return linear[:, 0]
    scores = 0.5 * np.log(linear + 0.01 / linear.shape[1])
    return np.asarray(scores[:, 1] - scores[:, 0] if linear.shape[1] == 2 else scores)


def _settings(rows: int, outputs: int, params: Mapping[str, Any]) -> dict[str, Any]:
    """Small tables are cheap and noisy, so they take smaller steps. Many levels share one budget of trees."""
    rate = float(np.clip(0.08 * (rows / 2_000) ** 0.35, 0.06, 0.15)) * (1.3 if outputs > 2 else 1.0)
    rounds = 22 / rate if outputs <= 2 else 45 / rate / outputs
    if rows >= MANY_ROWS:
        rate, rounds = 1.35 * rate, 0.6 * rounds
    own = {"learning_rate": rate, "num_iterations": max(int(rounds), 5)}
    objective = {1: "l2", 2: "binary"}.get(outputs, "multiclass")
    return {**_DEFAULTS, **own, **params, "objective": objective, "num_class": outputs if outputs > 2 else 1}


def grow(view: View, outcome: np.ndarray, weights: np.ndarray, held: int, params: Mapping[str, Any]) -> Grown:
    """Adds trees until the first `held` rows, which they do not learn from, stop improving."""
    lightgbm = _lightgbm()
    settings = _settings(len(outcome), view.linear.shape[1], params)
    rounds = int(settings.pop("num_iterations"))
    start, weights = _start(view.linear), weights / weights.mean()

    def dataset(rows: slice, reference: Any = None) -> Any:
        return lightgbm.Dataset(
            view.features[rows],
            outcome[rows],
            reference=reference,
            weight=weights[rows],
            init_score=start[rows],
            categorical_feature=view.categories,
        )

    train = dataset(slice(held, None))
    stop = lightgbm.early_stopping(_PATIENCE, verbose=False)
    trees = lightgbm.train(
        settings, train, rounds, valid_sets=[dataset(slice(held), train)], callbacks=[stop]
    )
    held_out = predict(trees, view.features[:held], view.linear[:held])
    if len(outcome) < MANY_ROWS:  # the held-out rows are too many to lose
        trees = lightgbm.train(
            settings, dataset(slice(None)), min(int(1.1 * trees.current_iteration()) + 1, rounds)
        )
    return Grown(trees.model_to_string(), trees.feature_importance("gain"), held_out)


def load(text: str) -> Any:
    """The trees that `grow` wrote."""
    return _lightgbm().Booster(model_str=text)


def predict(trees: Any, features: np.ndarray, linear: np.ndarray) -> np.ndarray:
    """The linear predictions as the trees correct them, in the same shape."""
    scores = _start(linear) + trees.predict(features, raw_score=True, num_threads=1)
    if linear.shape[1] == 1:
        return np.asarray(scores[:, None])
    return softmax(np.column_stack([np.zeros(len(scores)), scores]) if linear.shape[1] == 2 else scores)
