"""SimpleImputer's Params, and which statistic they ask of each column."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from spark_impute.core import params as p
from spark_impute.core.errors import ImputeError
from spark_impute.core.fields import Field
from spark_impute.core.grouped import Measure
from spark_impute.core.params import NamedParam
from spark_impute.core.shared_params import ImputerParams
from spark_impute.core.training import Training

_strategy = p.one_of("auto", "mean", "median", "mode", "min", "max", "constant")


class SimpleParams(ImputerParams):
    strategy = NamedParam(
        "auto (mean for numbers, median for dates and times, mode for the rest), mean, median, mode, "
        "min, max or constant.",
        _strategy,
    )
    strategies = NamedParam("Strategies by column, which override strategy.", p.by_column(_strategy))
    groupCols = NamedParam("Learn one value per group of these columns.", p.names)
    categoryOrder = NamedParam(
        "By column, its categories from lowest to highest, for min, max, median and tied modes.",
        p.by_column(p.list_of(p.anything, "a list of categories")),
    )
    relativeError = NamedParam("The error allowed in a median's rank, as a share of the rows.", p.real(0, 1))

    def _role_cols(self) -> dict[str, list[str]]:
        return super()._role_cols() | {"groupCols": list(self.getGroupCols() or [])}

    def getStrategy(self) -> str:
        return self.getOrDefault(self.strategy)

    def setStrategy(self, value: str) -> Self:
        return self._set(strategy=value)

    def getStrategies(self) -> Mapping[str, str] | None:
        return self._get(self.strategies)

    def setStrategies(self, value: Mapping[str, str] | None) -> Self:
        return self._set(strategies=value)

    def getGroupCols(self) -> Sequence[str] | None:
        return self._get(self.groupCols)

    def setGroupCols(self, value: Sequence[str] | None) -> Self:
        return self._set(groupCols=value)

    def getCategoryOrder(self) -> Mapping[str, Sequence[Any]] | None:
        return self._get(self.categoryOrder)

    def setCategoryOrder(self, value: Mapping[str, Sequence[Any]] | None) -> Self:
        return self._set(categoryOrder=value)

    def getRelativeError(self) -> float:
        return self.getOrDefault(self.relativeError)

    def setRelativeError(self, value: float) -> Self:
        return self._set(relativeError=value)


def plan(training: Training, strategy: str) -> tuple[list[Measure], dict[Field, Any]]:
    """The statistics to compute, and the constants in storage form."""
    own, orders = training.by_field("strategies"), training.by_field("categoryOrder")
    given = {field: value for field, value in training.by_field("fillValues").items() if value is not None}
    targets = set(training.targets)
    for field in own | given:
        if field not in targets:
            raise ImputeError(
                f"Column {field.name!r} has a strategy or a fill value, but is not among the columns to "
                "fill. Name it in inputCols, or remove its entry."
            )
        training.named.add(field.name)
    training.declared.update(field.name for field in orders)
    some_numbers = any(not field.categorical for field in targets)
    measures, constants = [], {}
    for field in list(training.targets):
        chosen = own.get(field, "constant" if field in given else strategy)
        order = [field.store(value, "categoryOrder") for value in orders.get(field, [])]
        if field in given and chosen != "constant":
            raise ImputeError(
                f"Column {field.name!r} has both a fill value and strategy {chosen!r}; remove one."
            )
        if field in given:
            constants[field] = field.store(given[field], "fillValues")
        elif chosen == "constant":
            _no_constant(training, field, bool(given))
        else:
            measures.append(
                Measure(field, _statistic(training, field, chosen, bool(order), some_numbers), order)
            )
    return measures, constants


def _no_constant(training: Training, field: Field, others_have: bool) -> None:
    message = f"Column {field.name!r} has strategy 'constant', but no value in fillValues."
    if field.name in training.named or not others_have:
        raise ImputeError(f"{message} Give it one, as in fillValues={{{field.name!r}: ...}}.")
    training.leave_out(field, "no_value", f"{message} Its gaps stay.", has_gaps=True)


def _statistic(training: Training, field: Field, strategy: str, ordered: bool, some_numbers: bool) -> str:
    """The statistic for a column. Categories have no mean, and text has no median unless it has an order."""
    categorical = field.categorical or ordered
    if strategy == "auto":
        return "mode" if categorical else "median" if field.codec.family == "time" else "mean"
    no_mean = strategy == "mean" and categorical
    # Spark's Imputer takes a number that only its metadata calls nominal, so that one is never refused.
    refusable = not field.codec.continuous or field.name in training.declared
    if no_mean and refusable and (field.name in training.named or not some_numbers):
        raise ImputeError(
            f"Column {field.name!r} is categorical ({field.codec.name}), so it has no mean. Use strategy "
            "'auto' or 'mode' for it."
        )
    if no_mean or (strategy == "median" and field.codec.family in ("text", "binary") and not ordered):
        training.note(
            field.name, "fallback", f"Column {field.name!r} has no {strategy}, so it gets its mode."
        )
        return "mode"
    return strategy
