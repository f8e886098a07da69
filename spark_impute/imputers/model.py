"""One Spark learner per column, in one round or chained.

Predictions are too certain: they shrink a column's spread. For linear models, ChainedImputer is far faster.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

from pyspark import keyword_only

from spark_impute.core.apply import filled
from spark_impute.core.base import BaseImputer, BaseImputerModel
from spark_impute.core.caching import cached
from spark_impute.core.delegation import fills_within, fit_within
from spark_impute.core.encoding import decode, encode, level_names
from spark_impute.core.errors import ImputeError
from spark_impute.core.fields import Field
from spark_impute.core.predictive import PredictiveArgs
from spark_impute.core.sql import INFINITY
from spark_impute.core.stages import in_order, setting
from spark_impute.core.survey import Survey, take_survey
from spark_impute.core.table import Table
from spark_impute.core.training import Training
from spark_impute.imputers.model_chain import Chain, Round
from spark_impute.imputers.model_design import Design, Variable, design_for, features_of, varies
from spark_impute.imputers.model_fit import Trainer, check_columns
from spark_impute.imputers.model_linear import needs_only_moments
from spark_impute.imputers.model_params import ModelParams


def _start(
    table: Table, chain: Chain, fields: Sequence[Field | None], initial: BaseImputerModel | None
) -> tuple[list[str], list[str], list[str]]:
    """(SQL for a projection, its columns of values with the initial fills, its columns that mark gaps)."""

    def usable(field: Field | None, column: int) -> str:
        value = encode(field, chain.encodings[column])
        return value if chain.variables[column]["levels"] else f"IF(abs({value}) < {INFINITY}, {value}, NULL)"

    present = [field for field in fields if field]
    fills = fills_within(table, initial, present) if initial else {}
    started = [field for field in present if field.name in fills]
    helpers = table.attach(*(filled(field, fills[field.name]) for field in started))
    full: dict[Field | None, Field] = {f: replace(f, sql=h) for f, h in zip(started, helpers, strict=True)}
    values, gaps = [table.temp() for _ in fields], [table.temp() for _ in fields]
    items = []
    for column, field in enumerate(fields):
        items.append(
            f"coalesce({usable(full.get(field, field), column)}, {chain.default(column)}) AS {values[column]}"
        )
        items.append(f"{usable(field, column)} IS NULL AS {gaps[column]}")
    return items, values, gaps


class ModelImputerModel(ModelParams, BaseImputerModel):
    """Fills each gap with the prediction of its column's learner."""

    def _chain(self) -> Chain:
        return Chain(self.state["columns"], self.state["variables"], self.state["designs"])

    @property
    def models(self) -> dict[str, Any]:
        """By column, its fitted learner of the last round. Its class n is the column's `levels[n]`."""
        return {self.state["columns"][j]["name"]: model for j, model in self.state["rounds"][-1].items()}

    @property
    def featureNames(self) -> dict[str, list[str]]:
        """By column, what its learner's features 0, 1, ... stand for."""
        variables = self.state["variables"]
        return {
            variables[j]["name"]: [
                each.name for each in features_of(design, variables, [""] * len(variables))
            ]
            for j, design in self.state["designs"].items()
        }

    @property
    def levels(self) -> dict[str, list[Any]]:
        """By categorical column, the values that the learners know as 0, 1, ..., most frequent first."""
        types = self._trained_types()
        return {e["name"]: level_names(e, types[e["name"]]) for e in self.state["columns"] if e["levels"]}

    def fills(self, table: Table, columns: list[Field]) -> Mapping[str, Any]:
        chain = self._chain()
        names = [encoding["name"] for encoding in chain.encodings]
        items, values, gaps = _start(table, chain, self._needed(table, names), self.state["initial"])
        # The learners need names such as "features" and "prediction", which the user's columns may have.
        stowed = table.stowed()
        frame = table.df.selectExpr(*(f"{name} AS {temp}" for temp, name in stowed.items()), *items)
        frame, values = chain.run(frame, self.state["rounds"], values, gaps, table.temp)
        results, fills = table.unstow(frame, stowed, values), {}
        for field in columns:
            column = names.index(field.name)
            value = results[column] if column in chain.designs else chain.constrained(column, "NULL")
            fills[field.name] = decode(field, chain.encodings[column], value, results)
        return fills


class ModelImputer(ModelParams, BaseImputer[ModelImputerModel]):
    """Predicts each column from the others with any Spark regressor and classifier."""

    modelClass = ModelImputerModel
    _screens = True

    @keyword_only
    def __init__(
        self,
        *,
        continuousLearner: Any = None,
        discreteLearner: Any = None,
        initialImputer: Any = None,
        maxIter: int = 1,
        parallelism: int = 4,
        **shared: Unpack[PredictiveArgs],
    ) -> None:
        super().__init__()
        self._configure()

    def _learner_for(self, field: Field) -> Any:
        return self.getDiscreteLearner() if field.categorical else self.getContinuousLearner()

    def _check_learners(self) -> None:
        learners = [each for each in (self.getContinuousLearner(), self.getDiscreteLearner()) if each]
        if not learners:
            raise ImputeError("ModelImputer has no learner. Set continuousLearner, discreteLearner or both.")
        for last in (in_order(learner)[-1] for learner in learners):
            name = type(last).__name__
            if self.getWeightCol() and not last.hasParam("weightCol"):
                raise ImputeError(f"{name} takes no weights. Unset weightCol, or choose another learner.")
            if setting(last, "weightCol") and not self.getWeightCol():
                raise ImputeError(f"{name} has a weightCol. Set it on the ModelImputer instead.")

    def learn(self, training: Training) -> dict[str, Any]:
        self._check_learners()
        check_columns(sum(bool(self._learner_for(field)) for field in training.targets))
        survey = take_survey(training, _sample_size, self.getMaxCategories(), self.getUseLabel(), 0)
        variables = _variables(survey)
        predictors = self._predictors(survey, variables)
        initial = self._fit_initial(survey, {j for columns in predictors.values() for j in columns})
        designs: dict[int, Design] = {}
        chain = Chain(survey.encodings, variables, designs)
        rounds = self._train(survey, chain, predictors, initial) if survey.fields else [{}]
        return {
            "columns": survey.encodings,
            "variables": variables,
            "designs": designs,
            "initial": initial,
            "rounds": rounds,
        }

    def _train(
        self,
        survey: Survey,
        chain: Chain,
        predictors: Mapping[int, list[int]],
        initial: BaseImputerModel | None,
    ) -> list[Round]:
        """Completes the chain with each target's design, and fits the rounds."""
        training, table = survey.training, survey.training.table
        learners = {j: self._learner_for(survey.fields[j]) for j in predictors}
        by_moments = {j for j in learners if needs_only_moments(learners[j]) and not survey.complete}
        items, values, gaps = _start(table, chain, survey.fields, initial)
        weight = table.temp() if training.weight else None
        frame = table.df.selectExpr(*items, *([f"{training.weight} AS {weight}"] if weight else []))
        frame = frame.where(f"{weight} > 0") if weight else frame
        rows, missing = survey.rows, survey.gaps
        self._leave_alone(survey)
        chain.designs.update((j, design_for(learners[j], predictors[j], rows - missing[j])) for j in learners)
        with cached(frame, unless=len(by_moments) == len(learners) and self.getMaxIter() == 1) as frame:
            # On a small table, splitting each of a learner's many jobs into tasks costs more than it saves.
            frame = frame.coalesce(1) if rows * len(values) < 1_000_000 else frame
            trainer = Trainer(
                chain, learners, by_moments, values, gaps, weight, table.temp, self.getParallelism()
            )
            return trainer.rounds(frame, {j for j, count in enumerate(missing) if count}, self.getMaxIter())

    def _predictors(self, survey: Survey, variables: Sequence[Variable]) -> dict[int, list[int]]:
        """The predictors of each target that has something to learn."""
        chosen = {}
        for targets, columns in survey.groups:
            useful = [column for column in columns if varies(variables[column])]
            for target in targets:
                field, others = survey.fields[target], [column for column in useful if column != target]
                if not (self._learner_for(field) and varies(variables[target])):
                    continue
                if others:
                    chosen[target] = others
                else:
                    message = f"Column {field.name!r} has no predictor, so it gets its mean or mode."
                    survey.training.note(field.name, "fallback", message)
        return dict(sorted(chosen.items()))

    def _fit_initial(self, survey: Survey, predicting: set[int]) -> BaseImputerModel | None:
        initial, training = self.getInitialImputer(), survey.training
        if not isinstance(initial, BaseImputer):
            return initial
        table = training.table
        apart = {table.find(name) for names in initial._role_cols().values() for name in names}
        named = {field for name in initial._inputs() or [] for field in table.expand(name, "initialImputer")}
        wanted = {survey.fields[column] for column in predicting} | set(training.targets)
        fields = [field for field in table.columns if field in (named or wanted - apart - {training.label})]
        return fit_within(training, initial, fields) if fields and predicting else None

    def _leave_alone(self, survey: Survey) -> None:
        """Stops filling the columns of a kind that has no learner. They remain predictors."""
        training = survey.training
        for field, gaps in zip(survey.fields, survey.gaps, strict=True):
            if field in training.targets and not self._learner_for(field):
                lacking = "discreteLearner" if field.categorical else "continuousLearner"
                message = f"Column {field.name!r} is left as it is, because {lacking} is not set."
                training.note(field.name, "no_learner", message, warn=gaps > 0)
                training.targets.remove(field)


def _sample_size(columns: int) -> int:
    """The survey's sample only tells rare levels apart; the learners see every row."""
    return min(1_000_000 // max(columns, 1), 10_000)


def _variables(survey: Survey) -> list[Variable]:
    return [
        {
            "name": field.name,
            "levels": [str(level) for level in level_names(encoding, field.data_type)],
            "center": float(center),
            "spread": float(spread),
        }
        for field, encoding, center, spread in zip(
            survey.fields, survey.encodings, survey.center, survey.spread, strict=True
        )
    ]
