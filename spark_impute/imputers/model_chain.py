"""Applies rounds of fitted learners to a frame, lazily and in a plan of bounded depth."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.ml.classification import OneVsRestModel
from pyspark.ml.functions import vector_to_array
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_impute.core.encoding import Encoding, outputs_of
from spark_impute.core.sql import literal, quote
from spark_impute.core.table import TEMP_NAMES
from spark_impute.imputers.model_design import Design, Variable, features_of, from_learner, vector_of

#: A fitted learner for each target, by the target's number.
Round = Mapping[int, Any]


@dataclass(frozen=True)
class Chain:
    """What the rounds of one fit share. Columns are numbered as in `encodings` and `variables`."""

    encodings: Sequence[Encoding]
    variables: Sequence[Variable]
    designs: dict[int, Design]

    def default(self, column: int) -> str:
        """The mean, or the most frequent level."""
        variable = self.variables[column]
        return literal(0 if variable["levels"] else variable["center"], "double")

    def constrained(self, column: int, sql: str) -> str:
        """A prediction as a value that the column can hold."""
        limits = outputs_of(self.encodings, [column])
        value = f"coalesce(nanvl(CAST({sql} AS DOUBLE), NULL), {self.default(column)})"
        low, high = (literal(ends[0], "double") for ends in (limits["low"], limits["high"]))
        value = f"least(greatest({value}, {low}), {high})"
        return f"round({value})" if limits["whole"][0] and not self.variables[column]["levels"] else value

    def run(
        self,
        frame: DataFrame,
        rounds: Sequence[Round],
        values: Sequence[str],
        gaps: Sequence[str],
        temp: Callable[[], str],
    ) -> tuple[DataFrame, list[str]]:
        """The frame with the rounds applied at the `gaps`, and the SQL of every column's new value.

        `values` and `gaps` name columns of `frame`, all of whose names come from `temp`.
        The first round predicts from `values` alone. Later ones use each new value at once, which keeps
        columns that are missing together from swinging back and forth.
        """
        walk, values = _Walk(frame, temp), list(values)
        for number, models in enumerate(rounds):
            inputs = values if number else list(values)
            for target, model in models.items():
                design = self.designs[target]
                vector = vector_of(design, features_of(design, self.variables, inputs))
                guess = from_learner(
                    self.variables[target], walk.predict(model, vector, design["prediction"])
                )
                old, new = (
                    values[target],
                    f"IF({gaps[target]}, {self.constrained(target, guess)}, {values[target]})",
                )
                values[target] = walk.add(F.expr(new))
                if number:
                    walk.settle(dropping=old)
        walk.settle()
        if len(rounds) < 2:
            return walk.frame, values
        # A filter on a fill would be pushed through every round, doubling in size at each step. A
        # generator stops it, and lets filters on other columns pass.
        name = temp()
        frame = walk.frame.selectExpr("*", f"explode_outer(array(array({', '.join(values)}))) AS {name}")
        return frame, [f"{name}[{index}]" for index in range(len(values))]


class _Walk:
    """A frame that passes through one model after another, with one projection between two models."""

    def __init__(self, frame: DataFrame, temp: Callable[[], str]) -> None:
        self.frame, self.temp = frame, temp
        self.pending: dict[str, Column] = {}

    def add(self, value: Column) -> str:
        """Names a value that the next projection computes."""
        name = self.temp()
        self.pending[name] = value.alias(name)
        return name

    def settle(self, *more: Column, dropping: str = "") -> None:
        if self.pending or more:
            kept = self.frame.colRegex(f"`(?!{dropping}$){TEMP_NAMES}`")  # not what a learner added
            self.frame = self.frame.select(kept, *self.pending.values(), *more)
            self.pending = {}

    def predict(self, model: Any, vector: Column, output: str) -> str:
        """The SQL of the model's prediction, valid in the next projection."""
        if not isinstance(model, OneVsRestModel):
            self.settle(vector)
            self.frame = model.transform(self.frame)
            return quote(output)
        scores = []  # OneVsRestModel.transform would cache its input and call Python for every row
        for binary in model.models:
            self.settle(vector)
            self.frame = binary.transform(self.frame)
            scores.append(self.add(vector_to_array(F.col(quote(binary.getRawPredictionCol())))[1]))
        self.settle()
        every = f"array({', '.join(scores)})"
        return f"(array_position({every}, array_max({every})) - 1)"
