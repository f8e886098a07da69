"""An imputer and a learner as one estimator, so that tuning fits the imputer on training rows only."""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, NoReturn, Self

from pyspark import keyword_only
from pyspark.ml import Estimator, Model, Pipeline, Transformer
from pyspark.ml.param import Params
from pyspark.sql import DataFrame

from spark_impute.core import params as p
from spark_impute.core.apply import Added, project
from spark_impute.core.errors import Event, ImputeError
from spark_impute.core.learner import Needs, needs_of, plan_features, plan_label, with_features, with_label
from spark_impute.core.params import Configurable, NamedParam
from spark_impute.core.persistence import Persistent
from spark_impute.core.sql import array, text
from spark_impute.core.stages import fingerprint, in_order, setting, with_params
from spark_impute.core.table import Table
from spark_impute.imputers.blind import BlindImputer
from spark_impute.imputers.simple import SimpleImputer


class _PipelineParams(Configurable):
    labelCol = NamedParam("The outcome as it stands in the data. Default: found from the learner.", p.string)
    imputeAtPredict = NamedParam("Whether scoring rows are imputed before they reach the learner.", p.boolean)
    missingLabel = NamedParam(
        "For training rows without a label: drop, impute or error.", p.one_of("drop", "impute", "error")
    )

    def getLabelCol(self) -> str | None:
        return self._get(self.labelCol)

    def setLabelCol(self, value: str | None) -> Self:
        return self._set(labelCol=value)

    def getImputeAtPredict(self) -> bool:
        return self.getOrDefault(self.imputeAtPredict)

    def setImputeAtPredict(self, value: bool) -> Self:
        return self._set(imputeAtPredict=value)

    def getMissingLabel(self) -> str:
        return self.getOrDefault(self.missingLabel)

    def setMissingLabel(self, value: str) -> Self:
        return self._set(missingLabel=value)


class ImputePipelineModel(_PipelineParams, Persistent, Model):
    """Imputes rows, then scores them.

    For a text label it also gives the class's name, in `predictedLabel`.
    """

    @property
    def imputerModel(self) -> Any:
        return self._fitted("imputer")

    @property
    def learnerModel(self) -> Any:
        return self._fitted("learner")

    @property
    def droppedRows(self) -> int:
        """How many training rows had no label and were left out."""
        return int(self._fitted("dropped"))

    @property
    def labels(self) -> list[str] | None:
        """The classes of a text label that this stage indexed, by index."""
        plan = self._fitted("label")
        return list(plan["classes"]) if plan and plan["classes"] else None

    @property
    def events(self) -> list[Event]:
        """The imputer's events, then this stage's own."""
        own = [Event(*event) for event in self._fitted("events")]
        return [*getattr(self.imputerModel, "events", []), *own]

    def copy(self, extra: Any = None) -> Self:
        that = super().copy(extra)
        if extra:
            that._saved = self._saved | {
                key: with_params(self._fitted(key), extra) for key in ("imputer", "learner")
            }
        return that

    def _transform(self, dataset: DataFrame) -> DataFrame:
        if self.getImputeAtPredict():
            dataset = self.imputerModel.transform(dataset)
        ready = with_features(with_label(dataset, self._fitted("label")), self._fitted("features"))
        scored: DataFrame = self.learnerModel.transform(ready)
        if not self.labels:
            return scored
        table = Table(scored)
        prediction = table.find(self._fitted("prediction"))
        if prediction is None or table.find("predictedLabel"):
            return scored
        name = f"get({array(map(text, self.labels))}, CAST({prediction.sql} AS INT))"
        return project(table, {}, [Added("predictedLabel", name)])


class _Shared:
    """Results that the grid points of one `fitMultiple` compute once, from any thread."""

    def __init__(self) -> None:
        self._locks: dict[Any, threading.Lock] = {}
        self._results: dict[Any, Any] = {}

    def get(self, key: Any, compute: Callable[[], Any]) -> Any:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._results:
                self._results[key] = compute()
            return self._results[key]


# A Pipeline, because Spark's tuners look for a grid's Params only inside the classes that they know.
class ImputePipeline(_PipelineParams, Persistent, Pipeline):  # type: ignore[misc]
    """Fits an imputer, then a learner on the imputed rows. The imputer never sees the label or the weight."""

    imputer = NamedParam(
        "Any imputer, fitted or not.", p.instance(Estimator | Transformer, "a Spark ML stage")
    )
    learner = NamedParam("Any Spark learner, or a Pipeline.", p.instance(Estimator, "a Spark ML Estimator"))
    _shared: _Shared | None = None

    @keyword_only
    def __init__(
        self,
        *,
        imputer: Estimator[Any] | Transformer | None = None,
        learner: Estimator[Any] | None = None,
        labelCol: str | None = None,
        imputeAtPredict: bool = True,
        missingLabel: str = "drop",
    ) -> None:
        Params.__init__(self)
        self._configure()
        if imputer is None:
            self._set(imputer=SimpleImputer())

    def getImputer(self) -> Any:
        return self.getOrDefault(self.imputer)

    def setImputer(self, value: Estimator[Any] | Transformer) -> Self:
        return self._set(imputer=value)

    def getLearner(self) -> Any:
        if not self.isDefined(self.learner):
            raise ImputeError("ImputePipeline has no learner; set one, as in learner=LogisticRegression().")
        return self.getOrDefault(self.learner)

    def setLearner(self, value: Estimator[Any]) -> Self:
        return self._set(learner=value)

    def getStages(self) -> list[Any]:
        return [stage for param in (self.imputer, self.learner) if (stage := self._get(param)) is not None]

    def setStages(self, value: Any) -> NoReturn:
        raise ImputeError("An ImputePipeline's stages are its imputer and its learner; set those instead.")

    @property
    def _to_java(self) -> NoReturn:  # type: ignore[override]
        # Were it there, tuners would save this as a plain JVM Pipeline.
        raise AttributeError("_to_java")

    def fitMultiple(self, dataset: DataFrame, paramMaps: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        """Grid points that differ only in the learner share one fit of the imputer."""
        sharing = self.copy()
        sharing._shared = _Shared()
        return Estimator.fitMultiple(sharing, dataset, paramMaps)

    def _fit(self, dataset: DataFrame) -> ImputePipelineModel:  # type: ignore[override]
        learner, shared = self.getLearner(), self._shared or _Shared()
        needs = needs_of(learner, Table(dataset), self.getLabelCol())
        key = fingerprint(self.getImputer()), self.getMissingLabel(), needs
        ready: _Prepared = shared.get(key, lambda: self._prepare(dataset, needs))
        model = ImputePipelineModel()
        self._copyValues(model)
        model._saved = ready.state | {
            "learner": learner.fit(ready.rows),
            "prediction": setting(in_order(learner)[-1], "predictionCol") or "",
        }
        return model

    def _prepare(self, dataset: DataFrame, needs: Needs) -> "_Prepared":
        """Everything up to the learner."""
        policy = self.getMissingLabel()
        blind = BlindImputer(self.getImputer(), dataset, needs)
        rows = blind.labelled_rows(policy)
        fitted = blind.fit(rows)
        imputed, events = fitted.transform(rows), []
        if blind.unlabelled:
            done = "dropped from training" if policy == "drop" else "given an imputed one"
            message = f"{blind.unlabelled:,} rows have no label and were {done}."
            events.append(Event(str(needs.label), "missing_label", message))
        label, features = plan_label(Table(rows), needs), None
        if needs.features:
            features, more = plan_features(imputed, needs.features, blind.not_features())
            events += more
        state = {
            "imputer": fitted,
            "label": label,
            "features": features,
            "dropped": blind.unlabelled if policy == "drop" else 0,
            "events": [list(event) for event in events],
        }
        return _Prepared(with_features(with_label(imputed, label), features), state)


class _Prepared(NamedTuple):
    rows: DataFrame
    state: dict[str, Any]
