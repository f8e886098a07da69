"""Multiple imputation: m completed tables, whose differences carry the uncertainty that the gaps leave."""

import warnings
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, ClassVar, Self

import pandas as pd
from pyspark import keyword_only
from pyspark.ml import Estimator, Model
from pyspark.sql import DataFrame

from spark_impute.core import params as p
from spark_impute.core.apply import Added, project, retype
from spark_impute.core.base import BaseImputer
from spark_impute.core.errors import Event, ImputeError, ImputeWarning
from spark_impute.core.params import Configurable, NamedParam
from spark_impute.core.persistence import Persistent
from spark_impute.core.randomness import DrawParams, row_key, salt, uniform
from spark_impute.core.table import Table
from spark_impute.imputers.chained import ChainedImputer
from spark_impute.inference.chains import IMPUTATION, complete, fit_chains
from spark_impute.inference.pooling import check_confidence, pool_estimates
from spark_impute.inference.regression import Regression


class _MultipleParams(Configurable):
    m = NamedParam("The number of imputations.", p.integer(1))

    #: An ImputePipeline refuses such stages.
    _stacks_rows: ClassVar[bool] = True

    def getM(self) -> int:
        return self.getOrDefault(self.m)


class MultipleImputerModel(_MultipleParams, Persistent, Model):
    """`transform` stacks the m completed tables, numbered from 1 in a column `imputation`."""

    def _fitted(self, key: str) -> Any:
        if (fitted := super()._fitted("m")) != self.getM():
            raise ImputeError(f"This model has {fitted} imputations, not {self.getM()}. Fit again.")
        return super()._fitted(key)

    @property
    def events(self) -> list[Event]:
        """What the fits left out, pooled, or replaced by a fallback."""
        return list(dict.fromkeys(event for model in self._fitted("models") for event in model.events))

    @property
    def filledCols(self) -> list[str]:
        """The columns whose gaps this model fills."""
        return list(self._fitted("models")[0].filledCols)

    def complete(self, df: DataFrame, imputation: int) -> DataFrame:
        """One completed table, from 1 to m: the rows of `transform` with that number, and no others."""
        models, m = self._fitted("models"), self.getM()
        if imputation not in range(1, m + 1):
            raise ImputeError(f"There is no imputation {imputation!r}. Give a number from 1 to {m}.")
        if self._fitted("shared"):
            return complete(models[0], df, m, int(imputation))
        completed: DataFrame = models[int(imputation) - 1].transform(df)
        return completed

    def _transform(self, dataset: DataFrame) -> DataFrame:
        if Table(dataset).match(IMPUTATION, dataset.columns):
            raise ImputeError(f"The data already has a column {IMPUTATION!r}. Rename or drop it.")
        if self._fitted("shared"):
            return complete(self._fitted("models")[0], dataset, self.getM(), None)
        tables = [
            project(Table(self.complete(dataset, number)), {}, [Added(IMPUTATION, str(number))])
            for number in range(1, self.getM() + 1)
        ]
        while len(tables) > 1:  # in pairs, which keeps the plan shallow
            tables = [reduce(lambda a, b: a.union(b), tables[i : i + 2]) for i in range(0, len(tables), 2)]
        return tables[0]

    def pool(
        self,
        df: DataFrame,
        learner: Estimator[Any] | Callable[[DataFrame], Sequence[Any]],
        *,
        features: Sequence[str] | None = None,
        confidence: float = 0.95,
    ) -> pd.DataFrame:
        """Analyses each completed table, and pools the results by Rubin's rules, one row per term.

        `learner` is Spark's LinearRegression, LogisticRegression or GeneralizedLinearRegression, whose
        predictors are the columns in `features`, by default all; or a Pipeline that ends in one; or a
        function from a completed table to `(estimates, variances)` or `(estimates, variances, df_complete)`,
        as `pool_estimates` takes them.
        """
        check_confidence(confidence)
        if self.getM() < 2:
            raise ImputeError(
                "Pooling needs at least 2 imputations, and this model has 1. Fit with a larger m."
            )
        if Table(df).match(IMPUTATION, df.columns):
            raise ImputeError(
                f"The data has a column {IMPUTATION!r}, so it looks like the result of transform. Give pool "
                "the data with its gaps: it completes the m tables itself."
            )
        if not callable(learner):
            learner = Regression(learner, self._fitted("models")[0], df, features)
        elif features is not None:
            raise ImputeError("features is for Spark's regressions. Let the function choose its own columns.")
        results = [_checked(learner(self.complete(df, number))) for number in range(1, self.getM() + 1)]
        estimates, variances, dfs = zip(*results, strict=True)
        smallest = min((each for each in dfs if each is not None), default=None)
        pooled = pool_estimates(estimates, variances, smallest, confidence=confidence).to_pandas()
        if (pooled["between"] <= 1e-20 * pooled["total"]).all():
            message = (
                "All imputations gave the same estimates, so the analysis met no gap. If you expected some, "
                "give pool the data before filling, and name any such text as 'NA' in missingValues."
            )
            warnings.warn(message, ImputeWarning, stacklevel=2)
        return pooled


def _checked(result: Any) -> tuple[Any, Any, Any]:
    if not isinstance(result, tuple | list) or len(result) not in (2, 3):
        raise ImputeError(
            f"The function returned {result!r:.100}. It must return (estimates, variances) or "
            "(estimates, variances, df_complete)."
        )
    return result[0], result[1], result[2] if len(result) == 3 else None


class MultipleImputer(_MultipleParams, Persistent, Estimator[MultipleImputerModel]):
    """Fits m versions of an imputer that draws, each under its own bootstrap weights.

    Unless the imputer says otherwise, the label is a predictor and is filled too: fills that ignore the
    outcome are unrelated to it, and pull every coefficient toward zero.
    """

    imputer = NamedParam(
        "An imputer that draws. Default: ChainedImputer(method='pmm').",
        p.instance(Estimator, "an imputer that is not fitted yet"),
    )
    seed = NamedParam("The seed of the weights and the draws. Default: the imputer's.", p.integer())

    @keyword_only
    def __init__(
        self, *, imputer: BaseImputer[Any] | None = None, m: int = 5, seed: int | None = None
    ) -> None:
        super().__init__()
        self._configure()
        if imputer is None:
            self._set(imputer=ChainedImputer(method="pmm"))

    def getImputer(self) -> Any:
        return self.getOrDefault(self.imputer)

    def setImputer(self, value: BaseImputer[Any]) -> Self:
        return self._set(imputer=value)

    def setM(self, value: int) -> Self:
        return self._set(m=value)

    def getSeed(self) -> int | None:
        return self._get(self.seed)

    def setSeed(self, value: int | None) -> Self:
        return self._set(seed=value)

    def _fit(self, dataset: DataFrame) -> MultipleImputerModel:
        imputer, m = self._for_inference(), self.getM()
        shared = type(imputer) is ChainedImputer
        models = (
            [fit_chains(imputer, dataset, m)] if shared else [_refit(imputer, dataset, n) for n in range(m)]
        )
        model: MultipleImputerModel = self._copyValues(MultipleImputerModel())
        model._saved = {"m": m, "shared": shared, "models": models}
        return model

    def _for_inference(self) -> Any:
        """A copy of the imputer, with the defaults of inference where it has no setting of its own."""
        imputer = self.getImputer().copy()
        chained = isinstance(imputer, ChainedImputer)
        defaults = {"useLabel": True, "imputeLabel": True} | ({"method": "pmm"} if chained else {})
        imputer._set(**{k: v for k, v in defaults.items() if imputer.hasParam(k) and not imputer.isSet(k)})
        chained_mean = chained and imputer.getMethod() == "mean"
        if chained_mean or not isinstance(imputer, DrawParams):
            name = "ChainedImputer(method='mean')" if chained_mean else type(imputer).__name__
            raise ImputeError(
                f"{name} does not draw at random, so its m tables would agree on every gap, and the pooled "
                "intervals would be too narrow. Use ChainedImputer with method='pmm' or method='draw'."
            )
        return imputer if self.getSeed() is None else imputer._set(seed=self.getSeed())


def _refit(imputer: Any, df: DataFrame, number: int) -> Any:
    """The imputer, fitted with a seed of its own and each row's weight times an exponential number."""
    seed, table = int(salt(imputer.getSeed(), number).rstrip("L")), Table(df)
    identity = [table.column(imputer.getIdCol(), "idCol")] if imputer.getIdCol() else None
    chance = f"-ln(1D - {uniform(row_key(table, seed, identity), 'bootstrap')})"
    name = imputer.getWeightCol()
    if not name:
        name = table.temp()
        weighted = project(table, {}, [Added(name, chance)])
    elif (own := table.column(name, "weightCol")).own.family == "number":
        weighted = retype(table, {own: f"CAST({own.sql} AS DOUBLE) * {chance}"})
    else:
        weighted = df  # for the imputer to refuse in its own words
    return imputer.copy().setParams(seed=seed, weightCol=name).fit(weighted)
