"""What the imputers that keep training rows as donors share."""

from typing import Self

from spark_impute.core import params as p
from spark_impute.core.errors import ImputeError
from spark_impute.core.params import NamedParam
from spark_impute.core.predictive import PredictiveParams
from spark_impute.core.survey import Survey
from spark_impute.imputers.chained import MAX_FEATURES
from spark_impute.kernels.gaussian import widths
from spark_impute.kernels.neighbours import Pool, build_pool

#: The model travels inside the query plan, so by default a wide table gives fewer rows.
_MAX_CELLS = 4_000_000


class DonorParams(PredictiveParams):
    seed = NamedParam("The seed of the sample of training rows.", p.integer())

    def _rows(self, limit: NamedParam[int], columns: int) -> int:
        """The sample's size under the Param `limit`."""
        self._check_width(columns)
        rows = self.getOrDefault(limit)
        return rows if self.isSet(limit) else min(rows, _MAX_CELLS // max(columns, 1))

    def _check_width(self, features: int) -> None:
        if features > MAX_FEATURES:
            raise ImputeError(
                f"{type(self).__name__} takes at most {MAX_FEATURES:,} features (a number is one, a "
                f"category one per level), and this table has {features:,} or more. Narrow inputCols and "
                "predictorCols, lower maxCategories, or use SimpleImputer."
            )

    def _pool(self, survey: Survey) -> Pool:
        self._check_width(int(widths(survey.levels).sum()))
        weights = survey.weights
        if weights is not None and not survey.complete:  # a donor is one row, however many it stands for
            weights = weights / weights.mean()
        return build_pool(survey.sample, survey.levels, weights, survey.pooled, self.getSeed())

    def getSeed(self) -> int:
        return self.getOrDefault(self.seed)

    def setSeed(self, value: int) -> Self:
        return self._set(seed=value)


def tasks_of(survey: Survey) -> list[tuple[int, list[int]]]:
    """Each target with its predictors."""
    return [(target, predictors) for targets, predictors in survey.groups for target in targets]
