"""Fits one learner per column, several at a time, on one narrow frame that is encoded and filled once."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

from pyspark import inheritable_thread_target
from pyspark.sql import DataFrame

from spark_impute.core.caching import cached
from spark_impute.core.errors import ImputeError
from spark_impute.imputers.model_chain import Chain, Round
from spark_impute.imputers.model_design import features_of, label_of, passes_of, prepared, vector_of
from spark_impute.imputers.model_linear import stand_in_frames

#: The most projections in the scoring plan. Spark's stack overflows on a plan that is much deeper.
MAX_STEPS = 250
#: Scoring replays the first round and the latest ones, so many in all, however many were fitted.
KEPT_ROUNDS = 4


def rounds_to_keep(steps: Mapping[int, int], changing: Sequence[int], max_iter: int) -> int:
    """How many rounds scoring can replay. All but the last hold only the `changing` columns."""
    last, earlier = sum(steps.values()), sum(steps[column] for column in changing)
    room = 1 + (MAX_STEPS - last) // max(earlier, 1)
    if last > MAX_STEPS or (earlier and room < min(max_iter, 2)):
        needed = last + earlier * (max_iter > 1)
        raise ImputeError(
            f"ModelImputer plans at most {MAX_STEPS} steps, and this fit needs {needed:,}. Name fewer "
            f"inputCols{', set maxIter=1' * (max_iter > 1)}, or use ChainedImputer or BoostedImputer."
        )
    return min(room, max_iter, KEPT_ROUNDS)


def check_columns(count: int) -> None:
    """Refuses, before any scan, so many columns that even the simplest learner would need too many steps."""
    rounds_to_keep(dict.fromkeys(range(count), 2), [], 1)


@dataclass(frozen=True)
class Trainer:
    """`values`, `gaps` and `weight` name columns of the frames that it is given."""

    chain: Chain
    learners: Mapping[int, Any]
    by_moments: Collection[int]  # the targets whose learners may get stand-ins for the rows
    values: Sequence[str]
    gaps: Sequence[str]
    weight: str | None
    temp: Callable[[], str]
    parallelism: int

    def rounds(self, start: DataFrame, incomplete: set[int], max_iter: int) -> list[Round]:
        """The rounds to replay. Each is trained on what replaying those before it gives, so no plan grows."""
        designs = self.chain.designs
        predicting = {column for design in designs.values() for column in design["predictors"]}
        changing = [column for column in designs if column in incomplete and column in predicting]
        total = max_iter if changing else 1
        classes = {j: len(self.chain.variables[j]["levels"]) for j in designs}
        # Features and a prediction; a classifier's scores and probabilities; when chained, the new value.
        steps = {
            j: passes_of(self.learners[j], n) * (2 + 2 * (n > 0) + (total > 1)) for j, n in classes.items()
        }
        keep = rounds_to_keep(steps, changing, max_iter)
        rounds = [self._round(start, changing if total > 1 else list(designs))]
        for number in range(2, total + 1):
            frame, values = self.chain.run(start, rounds, self.values, self.gaps, self.temp)
            names = [f"{sql} AS {name}" for sql, name in zip(values, self.values, strict=True)]
            frame = frame.selectExpr(*names, *self.gaps, *filter(None, [self.weight]))
            with cached(frame, unless=len(self.by_moments) == len(designs)) as frame:
                rounds.append(self._round(frame, changing if number < total else list(designs)))
            if len(rounds) > keep:
                del rounds[1]
        return rounds

    def _round(self, frame: DataFrame, targets: Sequence[int]) -> Round:
        linear = {target: self.gaps[target] for target in targets if target in self.by_moments}
        stand_ins = stand_in_frames(frame, self.chain, self.values, linear, self.weight)
        pool = ThreadPoolExecutor(self.parallelism)
        try:
            jobs = {j: _inheriting(frame, partial(self._fit, j, frame, stand_ins.get(j))) for j in targets}
            fits = {target: pool.submit(job) for target, job in jobs.items()}
            return {target: fit.result() for target, fit in fits.items()}
        finally:
            pool.shutdown(cancel_futures=True)

    def _fit(self, target: int, frame: DataFrame, rows: DataFrame | None) -> Any:
        design, variable = self.chain.designs[target], self.chain.variables[target]
        weight = self.weight if rows is None else None
        # Building the vectors is most of a read, and trees and least squares each read three times.
        rereads = design["indexed"] or (rows is None and target in self.by_moments)
        if rows is None:
            rows = frame.where(f"NOT {self.gaps[target]}").select(
                vector_of(design, features_of(design, self.chain.variables, self.values)),
                label_of(design, variable, self.values[target]),
                *filter(None, [weight]),
            )
        try:
            with cached(rows, unless=not rereads):
                return prepared(self.learners[target], design, len(variable["levels"]), weight).fit(rows)
        except Exception as error:
            raise ImputeError(
                f"{type(self.learners[target]).__name__} could not learn column {variable['name']!r}: "
                f"{str(error)[:500]}\nChange the learner, or leave the column out of inputCols."
            ) from error


def _inheriting(frame: DataFrame, job: Callable[[], Any]) -> Callable[[], Any]:
    """The job, with this thread's job group and tags. Only Spark 4 asks for the session first."""
    inherit: Any = inheritable_thread_target
    takes_session = "SparkSession" in str(inspect.signature(inherit))
    wrapped: Callable[[], Any] = (inherit(frame.sparkSession) if takes_session else inherit)(job)
    return wrapped
