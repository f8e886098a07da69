"""Fills from the nearest rows of a bounded pool of donors.

It follows curves and clusters with no extra library. It cannot reach past the donors' values, and blurs a
relation that is spread over many columns, where a regression does better.
"""

from typing import Any, Self, Unpack

from pyspark import keyword_only

from spark_impute.core import params as p
from spark_impute.core.fields import Field
from spark_impute.core.params import NamedParam
from spark_impute.core.predictive import PredictiveArgs, PredictiveImputer, PredictiveModel
from spark_impute.core.survey import Survey
from spark_impute.core.table import Table
from spark_impute.core.training import Training
from spark_impute.imputers.donors import DonorParams, tasks_of
from spark_impute.kernels.knn import fill_nearest, learn_metric
from spark_impute.kernels.serving import Fill


class _KNNParams(DonorParams):
    k = NamedParam("Donors per missing cell.", p.integer(1))
    maxDonors = NamedParam("The most training rows to keep as donors.", p.integer(1))

    def getK(self) -> int:
        return self.getOrDefault(self.k)

    def setK(self, value: int) -> Self:
        return self._set(k=value)

    def getMaxDonors(self) -> int:
        return self.getOrDefault(self.maxDonors)

    def setMaxDonors(self, value: int) -> Self:
        return self._set(maxDonors=value)


class KNNImputerModel(_KNNParams, PredictiveModel):
    """Holds the donors, which are rows of the training data."""

    def kernel(self, table: Table, fields: list[Field]) -> tuple[Fill, Any, list[str]]:
        return fill_nearest, self.state["model"] | {"k": self.getK()}, []


class KNNImputer(_KNNParams, PredictiveImputer[KNNImputerModel]):
    """Fills a gap with the mean, or the most common category, of the k nearest rows that have a value."""

    modelClass = KNNImputerModel

    @keyword_only
    def __init__(
        self, *, k: int = 10, maxDonors: int = 20_000, seed: int = 0, **shared: Unpack[PredictiveArgs]
    ) -> None:
        super().__init__()
        self._configure()

    def sample_size(self, columns: int) -> int:
        return self._rows(self.maxDonors, columns)

    def fit_survey(self, survey: Survey, training: Training) -> dict[str, Any]:
        pool = self._pool(survey)
        return {"pool": pool, "metrics": [learn_metric(pool, *task) for task in tasks_of(survey)]}
