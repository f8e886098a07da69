"""The first scan of a model-based imputer: the usable columns, their encodings, and a bounded sample."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from spark_impute.core.encoding import (
    Encoding,
    categorical_encoding,
    encode,
    level_count,
    numeric_encoding,
    stored_bounds,
)
from spark_impute.core.errors import ImputeError
from spark_impute.core.fields import Field
from spark_impute.core.sample import take_sample
from spark_impute.core.summarise import summarise
from spark_impute.core.training import EMPTY, Training, counts_size
from spark_impute.kernels.codes import best_guide, codes_of
from spark_impute.kernels.columns import Need, Summary, as_doubles
from spark_impute.kernels.rows import Rows, Values
from spark_impute.kernels.sampling import Request, expansion_weights
from spark_impute.kernels.tally import item

S = TypeVar("S")
A = TypeVar("A")


@dataclass
class Survey:
    """Columns are numbered as in `sample`, a matrix with NaN for gaps and codes for categories."""

    training: Training
    fields: list[Field]
    encodings: list[Encoding]
    levels: list[int]  # 0 for a number
    rows: int  # of the whole table
    gaps: list[int]  # missing or infinite values in the whole table
    center: np.ndarray  # the mean and standard deviation of each number, over all rows
    spread: np.ndarray
    #: (targets, predictors): each target is in one group, and is predicted from the group's other predictors.
    groups: list[tuple[list[int], list[int]]]
    #: By column whose last level is a pool of rare ones: how often the pick among those is right.
    pooled: dict[int, float]
    sample: np.ndarray
    weights: np.ndarray | None  # the weight that each sampled row stands for; None if all are 1
    complete: bool  # whether the sample is the whole table

    @property
    def targets(self) -> list[int]:
        return sorted(target for targets, _ in self.groups for target in targets)

    def scan(self, fold: Callable[[Rows, A], S], merge: Callable[[list[S], A], S], args: A) -> S:
        """Summarises all rows, encoded as the sample is, in `Rows.numbers`."""
        columns = [
            (encode(field, encoding), "double")
            for field, encoding in zip(self.fields, self.encodings, strict=True)
        ]
        summary = summarise(self.training.df, columns, fold, merge, args, self.training.weight)
        if summary is None:
            raise ImputeError(
                "The data had rows in one scan and none in the next. Fit on data that stays the same."
            )
        return summary


def choose_predictors(training: Training, use_label: bool) -> dict[Field, Sequence[Field]]:
    """By target, the columns to predict it from, as the Param `predictorCols` says.

    A target may be in its own.
    """
    usable = set(training.features) | ({training.label} if use_label else set())
    default = [field for field in training.table.columns if field in usable]

    def resolve(names: Sequence[str]) -> list[Field]:
        fields = [field for name in names for field in training.table.expand(name, "predictorCols")]
        for field in fields:
            if field not in usable:
                remedy = "Set useLabel=True, or remove it." if field is training.label else "Remove it."
                raise ImputeError(
                    f"predictorCols names {field.name!r}, which is the label, weight or id. {remedy}"
                )
        training.declared.update(field.name for field in fields)
        return fields

    given = training.params._get(training.params.getParam("predictorCols"))
    if not isinstance(given, Mapping):
        return dict.fromkeys(training.targets, default if given is None else resolve(given))
    own = {field: resolve(names) for field, names in training.by_field("predictorCols").items()}
    for field in own.keys() - set(training.targets):
        raise ImputeError(
            f"predictorCols has an entry for {field.name!r}, which is not among the columns to fill."
        )
    return {field: own.get(field, default) for field in training.targets}


def take_survey(
    training: Training, sample_size: Callable[[int], int], max_categories: int, use_label: bool, seed: int
) -> Survey:
    predictors = choose_predictors(training, use_label)
    bounds = {field: stored_bounds(field, pair) for field, pair in training.by_field("bounds").items()}
    lists = {id(fields): fields for fields in predictors.values()}
    wanted = set(training.targets).union(*lists.values())
    fields = [field for field in training.table.columns if field in wanted]
    counted: Need = {"counts": max(counts_size(len(fields)), 2 * max_categories)}
    needs = [counted if field.categorical else Need(moments=True, range=True) for field in fields]
    request: Request = {"needs": needs, "size": sample_size(len(fields)), "seed": seed}
    columns = [(field.stored, field.codec.storage) for field in fields]
    found = take_sample(training.df, columns, request, training.weight)
    summaries = training.screen(dict(zip(fields, found[0] if found else [EMPTY] * len(fields), strict=True)))
    raw = dict(zip(fields, found[1]["columns"], strict=True)) if found else {}
    fields = list(summaries) if training.targets else []
    training.require(fields)
    encodings = [_encoding(training, field, summaries[field], bounds, max_categories) for field in fields]
    sample = np.empty((len(found[1]["keys"]) if found else 0, len(fields)))
    for index, (field, encoding) in enumerate(zip(fields, encodings, strict=True)):
        sample[:, index] = (
            codes_of(raw[field], encoding["levels"]) if field.categorical else as_doubles(raw[field])
        )
    sample[np.isinf(sample)] = np.nan
    place = {field: index for index, field in enumerate(fields)}
    groups = [
        (
            [place[t] for t in training.targets if predictors[t] is shared],
            sorted(place[f] for f in shared if f in place),
        )
        for shared in lists.values()
    ]
    groups = [group for group in groups if group[0]]
    complete = not found or found[1]["cut"] == 1
    return Survey(
        training,
        fields,
        encodings,
        levels=[level_count(encoding) for encoding in encodings],
        rows=max((summary["rows"] + summary["gaps"] for summary in summaries.values()), default=0),
        gaps=[summaries[field]["gaps"] for field in fields],
        center=np.array([summaries[field].get("mean", 0.0) for field in fields]),
        spread=np.array([summaries[field].get("spread", 1.0) for field in fields]),
        groups=groups,
        pooled=_guide_pools(encodings, [raw[field] for field in fields], sample, groups),
        sample=sample,
        weights=expansion_weights(found[1]) if found and (training.weight or not complete) else None,
        complete=complete,
    )


def _encoding(
    training: Training, field: Field, summary: Summary, bounds: Mapping[Field, Any], max_categories: int
) -> Encoding:
    if not field.categorical:
        return numeric_encoding(field, *bounds.get(field, (summary["min"], summary["max"])))
    encoding = categorical_encoding(field, summary, max_categories)
    if encoding["pool"]:
        message = (
            f"Column {field.name!r} has more than {max_categories} levels, so the rare ones are pooled "
            f"({len(encoding['levels'])} kept apart). maxCategories sets the limit."
        )
        training.note(field.name, "pooled", message)
    return encoding


def _guide_pools(
    encodings: list[Encoding],
    raw: list[Values],
    sample: np.ndarray,
    groups: list[tuple[list[int], list[int]]],
) -> dict[int, float]:
    """Gives each pooled target its guide, and returns the accuracy of each."""
    accuracies = {}
    for targets, predictors in groups:
        for target in targets:
            pool = encodings[target]["pool"]
            rows = (
                np.flatnonzero(sample[:, target] == len(encodings[target]["levels"]))
                if pool
                else np.zeros(0, int)
            )
            if pool is None or not len(rows):
                continue
            others = [column for column in predictors if column != target and encodings[column]["levels"]]
            rare = raw[target].take(rows)
            guide = best_guide(rare, {j: (sample[rows, j], level_count(encodings[j])) for j in others})
            pool["guide"] = guide.column
            pool["by_guide"] = [None if row < 0 else item(rare, row) for row in guide.rows.tolist()]
            accuracies[target] = guide.accuracy
    return accuracies
