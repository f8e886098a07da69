"""Fits one learner per column, several at a time, on one narrow frame that is encoded and filled once."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from pyspark import inheritable_thread_target
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame

from spark_impute.core.errors import ImputeError
from spark_impute.imputers.model_chain import Chain, Round
from spark_impute.imputers.model_design import features_of, label_of, passes_of, prepared, vector_of

#: Every model that scoring applies is a step in its plan, and Spark overflows on a plan that is too deep.
MAX_STEPS = 120
#: Scoring replays the first round and the latest ones, so many in all, however many were fitted.
KEPT_ROUNDS = 4


@contextmanager
def cached(frame: DataFrame) -> Iterator[DataFrame]:
    """The frame, cached for the length of a block if the platform allows it."""
    try:
        held = frame.persist()
    except PySparkException:  # serverless compute may refuse
        yield frame
        return
    try:
        yield held
    finally:
        held.unpersist()


def rounds_to_keep(steps: Mapping[int, int], changing: Sequence[int], max_iter: int) -> int:
    """How many rounds scoring can replay. All but the last hold only the `changing` columns."""
    last, earlier = sum(steps.values()), sum(steps[column] for column in changing)
    room = 1 + (MAX_STEPS - last) // max(earlier, 1)
    if last > MAX_STEPS or (earlier and room < min(max_iter, 2)):
        needed = last + earlier * (max_iter > 1)
        raise ImputeError(
            f"ModelImputer applies at most {MAX_STEPS} models, and this fit needs {needed:,}. Name fewer "
            f"inputCols{', set maxIter=1' * (max_iter > 1)}, or use ChainedImputer or BoostedImputer."
        )
    return min(room, max_iter, KEPT_ROUNDS)


@dataclass(frozen=True)
class Trainer:
    """`values`, `gaps` and `weight` name the columns of `frame`, in which the initial fills stand."""

    frame: DataFrame
    chain: Chain
    learners: Mapping[int, Any]
    values: Sequence[str]
    gaps: Sequence[str]
    weight: str | None
    temp: Callable[[], str]
    parallelism: int

    def rounds(self, incomplete: set[int], max_iter: int) -> list[Round]:
        """The rounds to replay. Each is trained on what replaying those before it gives, so no plan grows."""
        designs = self.chain.designs
        predicting = {column for design in designs.values() for column in design["predictors"]}
        changing = [column for column in designs if column in incomplete & predicting]
        steps = {j: passes_of(self.learners[j], len(self.chain.variables[j]["levels"])) for j in designs}
        keep = rounds_to_keep(steps, changing, max_iter)
        total = max_iter if changing else 1
        rounds = [self._round(self.frame, self.values, changing if total > 1 else list(designs))]
        for number in range(2, total + 1):
            frame, values = self.chain.run(self.frame, rounds, self.values, self.gaps, self.temp)
            names = [f"{sql} AS {name}" for sql, name in zip(values, self.values, strict=True)]
            with cached(frame.selectExpr(*names, *self.gaps, *filter(None, [self.weight]))) as refilled:
                rounds.append(
                    self._round(refilled, self.values, changing if number < total else list(designs))
                )
            if len(rounds) > keep:
                del rounds[1]
        return rounds

    def _round(self, frame: DataFrame, values: Sequence[str], targets: Sequence[int]) -> Round:
        # Hands job groups and tags to the threads. Spark 3.5 takes the function, Spark 4 the session first.
        takes_session = "SparkSession" in str(inspect.signature(inheritable_thread_target))
        inherit: Any = inheritable_thread_target
        pool = ThreadPoolExecutor(self.parallelism)
        try:
            fits = {
                target: pool.submit(
                    (inherit(frame.sparkSession) if takes_session else inherit)(
                        partial(self._fit, frame, values, target)
                    )
                )
                for target in targets
            }
            return {target: fit.result() for target, fit in fits.items()}
        finally:
            pool.shutdown(cancel_futures=True)

    def _fit(self, frame: DataFrame, values: Sequence[str], target: int) -> Any:
        design, variable = self.chain.designs[target], self.chain.variables[target]
        rows = frame.where(f"NOT {self.gaps[target]}").select(
            vector_of(design, features_of(design, self.chain.variables, values)),
            label_of(design, variable, values[target]),
            *filter(None, [self.weight]),
        )
        try:
            return prepared(self.learners[target], design, len(variable["levels"]), self.weight).fit(rows)
        except Exception as error:
            raise ImputeError(
                f"{type(self.learners[target]).__name__} could not learn column {variable['name']!r}: "
                f"{str(error)[:500]}\nChange the learner, or leave the column out of inputCols."
            ) from error
