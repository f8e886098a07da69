"""A rule of its own for each column.

Every rule sees the row as it arrived, never another rule's fill, so their order does not matter.
"""

from collections.abc import Mapping
from copy import copy
from typing import Any, Self, Unpack

from pyspark import keyword_only
from pyspark.ml import Estimator
from pyspark.ml.param import Params
from pyspark.sql import DataFrame

from spark_impute.core import params as p
from spark_impute.core.base import BaseImputer, BaseImputerModel
from spark_impute.core.delegation import add_sentinels, cleaned, fills_within, fit_within
from spark_impute.core.errors import ImputeError
from spark_impute.core.fields import Field
from spark_impute.core.params import NamedParam
from spark_impute.core.shared_params import ImputerArgs, ImputerParams
from spark_impute.core.stages import fingerprint, setting
from spark_impute.core.table import Table
from spark_impute.core.training import Training
from spark_impute.imputers.column_rules import computed_fills, plan_rule
from spark_impute.imputers.simple import SimpleImputer

#: The Params in which SimpleImputers may differ and still be fitted as one.
_BY_COLUMN = ("strategies", "fillValues", "categoryOrder")
_IGNORED = ("inputCol", "inputCols", "outputCol", "outputCols", "addIndicator")


def _rule(value: Any) -> Any:
    if type(value).__name__ == "Column":
        raise p.Expected("a rule. Give SQL as text, in Expr('...').")
    p.refuse_class(value, "a rule")
    if callable(value):
        raise p.Expected("a rule. Wrap a function in Function(...).")
    if isinstance(value, Estimator) and value.hasParam("featuresCol"):
        raise p.Expected("a rule. Give a learner as ModelImputer(continuousLearner=...) or fit it first.")
    return p.anything(value)


class _ColumnParams(ImputerParams):
    rules = NamedParam(
        "By column: a constant, Expr, Lookup, Function, an imputer, a fitted Spark model, or None.",
        p.by_column(_rule),
    )
    defaultRule = NamedParam("The rule for the input columns that have none. Default: leave them.", _rule)

    def getRules(self) -> Mapping[str, Any] | None:
        return self._get(self.rules)

    def setRules(self, value: Mapping[str, Any] | None) -> Self:
        return self._set(rules=value)

    def getDefaultRule(self) -> Any:
        return self._get(self.defaultRule)

    def setDefaultRule(self, value: Any) -> Self:
        return self._set(defaultRule=value)


class ColumnImputerModel(_ColumnParams, BaseImputerModel):
    """Fills each column by its rule."""

    @property
    def models(self) -> dict[str, Any]:
        """By column, the fitted stage, where the rule is one. Columns that shared a fit share a model."""
        fitted = {name: plan["rule"] for name, plan in self.state["plans"].items() if plan["kind"] == "model"}
        return fitted | {name: model for names, model in self.state["imputers"] for name in names}

    def _scoring_table(self, df: DataFrame) -> Table:
        table = super()._scoring_table(df)
        for names, model in self.state["imputers"]:
            add_sentinels(table, model, [field for name in names if (field := table.find(name))])
        return table

    def fills(self, table: Table, columns: list[Field]) -> Mapping[str, Any]:
        plans = {
            field: self.state["plans"][field.name] for field in columns if field.name in self.state["plans"]
        }
        fills = computed_fills(table, plans, self._trained_types())
        for names, model in self.state["imputers"]:
            own = set(names)
            fills |= fills_within(table, model, [field for field in columns if field.name in own])
        return fills


class ColumnImputer(_ColumnParams, BaseImputer[ColumnImputerModel]):
    """Fills the columns that `rules` names. Rules that can share a scan do, and most need none."""

    modelClass = ColumnImputerModel
    _screens = True

    @keyword_only
    def __init__(
        self,
        *,
        rules: Mapping[str, Any] | None = None,
        defaultRule: Any = None,
        **shared: Unpack[ImputerArgs],
    ) -> None:
        super().__init__()
        self._configure()

    def learn(self, training: Training) -> dict[str, Any]:
        plans: dict[Field, dict[str, Any]] = {}
        groups: dict[Any, dict[Field, Any]] = {}
        fitted: dict[int, Any] = {}
        for field, rule in self._assign(training).items():
            if isinstance(rule, Estimator) and not isinstance(rule, BaseImputer):
                rule = fitted.get(id(rule)) or fitted.setdefault(id(rule), rule.fit(cleaned(training.table)))
            if isinstance(rule, BaseImputer | BaseImputerModel):
                groups.setdefault(_sharing_key(rule), {})[field] = rule
            else:
                plans[field] = plan_rule(training, field, rule)
                _note_if_partial(training, field, plans[field])
        # A trial on the training schema, so that a rule that cannot work fails now.
        computed_fills(copy(training.table), plans, {field.name: field.data_type for field in plans})
        return {
            "plans": {field.name: plan for field, plan in plans.items()},
            "imputers": [_fit_group(training, group) for group in groups.values()],
        }

    def _assign(self, training: Training) -> dict[Field, Any]:
        """The rule of each column to fill. They become the fit's targets."""
        rules, default = training.by_field("rules"), self.getDefaultRule()
        if not rules and default is None:
            raise ImputeError("ColumnImputer has no rules. Give some, as in rules={'age': 0}.")
        named = bool(self._inputs())
        if not named:
            roles = {training.table.column(name) for names in self._role_cols().values() for name in names}
            for field in roles & {field for field, rule in rules.items() if rule is not None}:
                raise ImputeError(f"rules names {field.name!r}, which is the weightCol. Remove its entry.")
            others = set() if default is None else set(training.targets)
            chosen = [
                f
                for f in training.table.columns
                if rules.get(f, default if f in others else None) is not None
            ]
            training.targets, training.inputs = chosen, list(chosen)
            training.events = training.events if default is not None else []
        if isinstance(default, Estimator):
            training.describe([field for field in training.targets if field not in rules])
        assigned = {field: rules.get(field, default) for field in training.targets}
        for field in [field for field, rule in assigned.items() if rule is None]:
            training.note(
                field.name, "no_rule", f"Column {field.name!r} has no rule, so it is left as it is."
            )
            training.targets.remove(field)
        return {field: assigned[field] for field in training.targets}


def _note_if_partial(training: Training, field: Field, plan: Mapping[str, Any]) -> None:
    if plan["kind"] != "constant" and plan.get("default") is None:
        training.note(
            field.name, "partial", f"A gap in column {field.name!r} stays where its rule gives null."
        )


def _sharing_key(rule: Params) -> Any:
    """Equal for rules that one fit can serve."""
    if isinstance(rule, BaseImputerModel):
        return id(rule)
    free = _IGNORED + (("strategy", *_BY_COLUMN) if type(rule) is SimpleImputer else ())
    settings = {
        param.name: value for param, value in rule.extractParamMap().items() if param.name not in free
    }
    return type(rule), fingerprint(settings)


def _fit_group(training: Training, group: Mapping[Field, Any]) -> tuple[list[str], BaseImputerModel]:
    """The columns of a group that get filled, and the one model that fills them."""
    first, fields = next(iter(group.values())), list(group)
    if isinstance(first, BaseImputerModel):
        model = first
    else:
        model = fit_within(
            training, _merged(training.table, group) if type(first) is SimpleImputer else first, fields
        )
        training.events += model.events
    served = fills_within(copy(training.table), model, fields)
    explained = set() if model is first else {event.column for event in model.events}
    for field in fields:
        if field.name not in served and field.name not in explained:
            raise ImputeError(
                f"The {type(model).__name__} in the rules cannot fill column {field.name!r} in its own type. "
                "Give it another rule, or None."
            )
        if field.name not in served:
            training.targets.remove(field)
    return list(served), model


def _merged(table: Table, group: Mapping[Field, SimpleImputer]) -> SimpleImputer:
    """One SimpleImputer that treats each column as its own rule would."""
    settings: dict[str, dict[str, Any]] = {name: {} for name in _BY_COLUMN}
    for field, rule in group.items():
        for name in _BY_COLUMN:
            given = setting(rule, name) or {}
            for key in (key for key in given if field in table.expand(key, name)):
                settings[name][field.name] = given[key]
        if settings["fillValues"].get(field.name) is None:
            settings["strategies"].setdefault(field.name, rule.getStrategy())
    return next(iter(group.values())).copy().setParams(strategy="auto", **settings)
