"""ModelImputer's Params."""

from typing import Any, Self

from pyspark.ml import Estimator
from pyspark.ml.classification import Classifier, OneVsRest
from pyspark.ml.regression import Regressor

from spark_impute.core import params as p
from spark_impute.core.base import BaseImputer, BaseImputerModel
from spark_impute.core.params import NamedParam
from spark_impute.core.predictive import PredictiveParams
from spark_impute.core.stages import in_order


def _learner(what: str, wrong: Any) -> p.Converter[Any]:
    def convert(value: Any) -> Any:
        stages = in_order(value) if isinstance(value, Estimator) else []
        if not stages or isinstance(stages[-1], wrong) or not stages[-1].hasParam("predictionCol"):
            raise p.Expected(f"an unfitted Spark {what}, or a Pipeline or tuner that ends in one.")
        return value

    return convert


class ModelParams(PredictiveParams):
    continuousLearner = NamedParam(
        "The regressor for numbers, dates and times. Without it, they are left alone.",
        _learner("regressor", Classifier | OneVsRest),
    )
    discreteLearner = NamedParam(
        "The classifier for categories. Without it, they are left alone.", _learner("classifier", Regressor)
    )
    initialImputer = NamedParam(
        "The imputer, fitted or not, that fills the predictors at first. Default: means and modes.",
        p.instance(BaseImputer | BaseImputerModel, "one of this package's imputers"),
    )
    maxIter = NamedParam("The number of rounds; each learns from the fills of the one before.", p.integer(1))
    parallelism = NamedParam("How many columns are fitted at a time.", p.integer(1))

    def getContinuousLearner(self) -> Any:
        return self._get(self.continuousLearner)

    def setContinuousLearner(self, value: Any) -> Self:
        return self._set(continuousLearner=value)

    def getDiscreteLearner(self) -> Any:
        return self._get(self.discreteLearner)

    def setDiscreteLearner(self, value: Any) -> Self:
        return self._set(discreteLearner=value)

    def getInitialImputer(self) -> Any:
        return self._get(self.initialImputer)

    def setInitialImputer(self, value: Any) -> Self:
        return self._set(initialImputer=value)

    def getMaxIter(self) -> int:
        return self.getOrDefault(self.maxIter)

    def setMaxIter(self, value: int) -> Self:
        return self._set(maxIter=value)

    def getParallelism(self) -> int:
        return self.getOrDefault(self.parallelism)

    def setParallelism(self, value: int) -> Self:
        return self._set(parallelism=value)
