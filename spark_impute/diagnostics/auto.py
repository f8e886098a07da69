"""Picks an imputer for each column by hiding known cells, then fits the chosen ones on all training rows.

Cells are hidden at random, so the choice is the best for gaps that fall at random.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, Self, Unpack

import numpy as np
import pandas as pd
from pyspark import keyword_only

from spark_impute.core import params as p
from spark_impute.core.apply import project
from spark_impute.core.base import BaseImputer, BaseImputerModel
from spark_impute.core.errors import ImputeError
from spark_impute.core.fields import Field
from spark_impute.core.params import NamedParam
from spark_impute.core.predictive import PredictiveArgs, PredictiveImputer, PredictiveParams
from spark_impute.core.randomness import SeedParams
from spark_impute.core.table import Table
from spark_impute.core.training import Training
from spark_impute.diagnostics.candidates import BASELINE, Candidates, aimed, by_name, default_candidates
from spark_impute.diagnostics.trial import SCORES, Column, Trial
from spark_impute.imputers.boosted import BoostedImputer
from spark_impute.imputers.chained import ChainedImputer
from spark_impute.imputers.knn import KNNImputer
from spark_impute.imputers.simple import SimpleImputer
from spark_impute.kernels.scoring import choose

_RATE = 0.15
#: Fixed, because measured times would make the choice differ from run to run. Any other imputer ranks 2.
_COST: dict[type, int] = {SimpleImputer: 0, ChainedImputer: 1, KNNImputer: 3, BoostedImputer: 4}
_PASSED_ON = (
    *("missingValue", "missingValues", "categoricalCols", "labelCol", "imputeLabel", "weightCol", "seed"),
    *("predictorCols", "bounds", "useLabel", "maxCategories"),
)


def _candidates(value: Any) -> dict[str, Any]:
    stages = by_name(value)
    for stage in stages.values():
        if not isinstance(stage, BaseImputer) or stage.modelClass.fills is BaseImputerModel.fills:
            raise p.Expected(
                f"imputers of this package that fill a gap from its own row; {type(stage).__name__} is not."
            )
    return stages


class _AutoParams(PredictiveParams, SeedParams):
    candidates = NamedParam(
        "The imputers to choose from, in a list or by name. Default: mean/mode, chained, knn, and boosted if "
        "LightGBM is installed.",
        _candidates,
    )
    maxTrialRows = NamedParam("The most rows on which the candidates are tried.", p.integer(2))
    repeats = NamedParam(
        "Trials, each with other cells hidden. Default: up to 5 on a small table.", p.integer(1)
    )

    def getCandidates(self) -> Candidates | None:
        return self._get(self.candidates)

    def setCandidates(self, value: Candidates | None) -> Self:
        return self._set(candidates=value)

    def getMaxTrialRows(self) -> int:
        return self.getOrDefault(self.maxTrialRows)

    def setMaxTrialRows(self, value: int) -> Self:
        return self._set(maxTrialRows=value)

    def getRepeats(self) -> int | None:
        return self._get(self.repeats)

    def setRepeats(self, value: int | None) -> Self:
        return self._set(repeats=value)


class AutoImputerModel(_AutoParams, BaseImputerModel):
    """Fills each column with the model chosen for it. No model sees another's fills."""

    @property
    def choices(self) -> dict[str, str]:
        """By column, the name of the candidate that fills it."""
        return dict(self.state["choices"])

    @property
    def scores(self) -> pd.DataFrame:
        """The scores behind the choices, as in the table of `compare_imputers`."""
        return pd.DataFrame(self.state["scores"], columns=SCORES)

    def fills(self, table: Table, columns: list[Field]) -> Mapping[str, Any]:
        result: dict[str, Any] = {}
        for name, model in self.state["models"].items():
            if own := [field for field in columns if self.state["choices"][field.name] == name]:
                fills = model.fills(table, own)
                result |= {field.name: fills.get(field.name) for field in own}
        return result


class AutoImputer(_AutoParams, BaseImputer[AutoImputerModel]):
    """The best candidate for each column, or a cheaper one where the difference is noise."""

    modelClass = AutoImputerModel
    _screens: ClassVar[bool] = True

    @keyword_only
    def __init__(
        self,
        *,
        candidates: Candidates | None = None,
        maxTrialRows: int = 20_000,
        repeats: int | None = None,
        seed: int = 0,
        **shared: Unpack[PredictiveArgs],
    ) -> None:
        super().__init__()
        self._configure()

    def learn(self, training: Training) -> dict[str, Any]:
        given = self._get(self.candidates)
        stages = dict(
            sorted((given or default_candidates()).items(), key=lambda item: _COST.get(type(item[1]), 2))
        )
        shared = {name: self.getOrDefault(name) for name in _PASSED_ON if self.isSet(name)}
        bounded = training.by_field("bounds")
        trial = Trial(training, stages, self.getMaxTrialRows(), self.getSeed())
        for field in set(training.targets) - set(trial.targets):
            message = f"Column {field.name!r} is a candidate's group, weight or id, so it is left as it is."
            training.leave_out(field, "role", message, has_gaps=field.name in training.named)
        if not trial.targets:
            return {"choices": {}, "scores": [], "models": {}}
        columns = trial.run(_RATE, self.getRepeats() or trial.enough_repeats(_RATE, most=5), shared)
        choices = _choose(columns, stages, set(bounded))
        models = {
            name: _refit(
                aimed(stage, list(choices), shared), [c for c in choices if choices[c] == name], training
            )
            for name, stage in trial.candidates.items()
            if name in choices.values()
        }
        return {"choices": choices, "scores": trial.scores(columns).values.tolist(), "models": models}


def _choose(columns: list[Column], stages: Mapping[str, Any], bounded: set[Field]) -> dict[str, str]:
    """A candidate must have filled every hidden cell, and take any bounds. If none does, the baseline."""
    eligible = np.array(
        [
            [
                not np.isnan(c.fills[n]).any() and (c.field not in bounded or s.hasParam("bounds"))
                for n, s in stages.items()
            ]
            for c in columns
        ]
    )
    for column, options in zip(columns, eligible, strict=True):
        if column.field in bounded and not options.any():
            raise ImputeError(
                f"bounds names {column.field.name!r}, but no candidate that fills it takes bounds. Add one."
            )
    place = {type(stage): at for at, stage in reversed(list(enumerate(stages.values())))}
    losses = [np.array([column.losses(name) for name in stages]) for column in columns]
    # BoostedImputer blends the other methods, so it is seldom truly behind them.
    picks = choose(losses, eligible, favourite=place.get(BoostedImputer), constant=place.get(SimpleImputer))
    return {
        column.field.name: list(stages)[pick] if options.any() else BASELINE
        for column, pick, options in zip(columns, picks, eligible, strict=True)
    }


def _refit(stage: Any, columns: list[str], training: Training) -> BaseImputerModel:
    """Fits on all rows. A model-based imputer, whose cost grows with its targets, learns only its own."""
    table = training.table
    if isinstance(stage, PredictiveImputer):
        stage._set(inputCol=None, inputCols=columns, outputCol=None, outputCols=None)
        if isinstance(predictors := stage.getPredictorCols(), Mapping):
            stage.setPredictorCols(
                {f.name: cols for n, cols in predictors.items() for f in table.expand(n) if f.name in columns}
            )
    model: BaseImputerModel = stage.fit(project(table, {}))
    training.require(table.column(name) for name in model._trained_types())
    training.events += [event for event in model.events if event not in training.events]
    return model
