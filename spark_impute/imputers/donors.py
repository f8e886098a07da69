"""What the imputers that keep training rows as donors share."""

from spark_impute.core.params import NamedParam
from spark_impute.core.predictive import PredictiveParams
from spark_impute.core.randomness import SeedParams
from spark_impute.core.survey import Survey
from spark_impute.kernels.neighbours import Pool, build_pool

#: The model travels inside the query plan, so by default a wide table gives fewer rows.
_MAX_CELLS = 4_000_000


class DonorParams(PredictiveParams, SeedParams):
    def _rows(self, limit: NamedParam[int], columns: int) -> int:
        """The sample's size under the Param `limit`."""
        rows = self.getOrDefault(limit)
        return rows if self.isSet(limit) else min(rows, _MAX_CELLS // max(columns, 1))

    def _pool(self, survey: Survey) -> Pool:
        weights = survey.weights
        if weights is not None and not survey.complete:  # a donor is one row, however many it stands for
            weights = weights / weights.mean()
        return build_pool(survey.sample, survey.levels, weights, survey.pooled, self.getSeed())


def tasks_of(survey: Survey) -> list[tuple[int, list[int]]]:
    """Each target with its predictors."""
    return [(target, predictors) for targets, predictors in survey.groups for target in targets]
