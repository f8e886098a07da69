"""The imputers that a trial tries: which they are by default, how they are set up, and how one is run."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.ml import Estimator, Transformer
from pyspark.sql import DataFrame

from spark_impute.core.errors import ImputeError
from spark_impute.core.fields import Field
from spark_impute.core.params import Expected
from spark_impute.core.predictive import PredictiveImputer
from spark_impute.core.shared_params import ImputerParams
from spark_impute.core.table import Table
from spark_impute.core.transfer import to_arrow
from spark_impute.core.vectors import vector_sizes
from spark_impute.imputers.boosted import BoostedImputer
from spark_impute.imputers.chained import ChainedImputer
from spark_impute.imputers.donors import DonorParams
from spark_impute.imputers.knn import KNNImputer
from spark_impute.imputers.simple import SimpleImputer

BASELINE = "mean/mode"
#: Hidden cells that are worth two more tasks.
_CELLS_PER_PAIR = 40_000
_MAX_TASKS = 16
Candidates = Mapping[str, Any] | Sequence[Any]


def default_candidates() -> dict[str, Any]:
    """From the cheapest to the dearest. BoostedImputer takes part if LightGBM is installed."""
    stages = {BASELINE: SimpleImputer(), "chained": ChainedImputer(), "knn": KNNImputer()}
    return stages | ({"boosted": BoostedImputer()} if find_spec("lightgbm") else {})


def by_name(candidates: Any) -> dict[str, Any]:
    """Converts a dict of stages, or a list, in which they go by their classes' names."""
    if isinstance(candidates, list | tuple):
        kinds = [type(stage).__name__ for stage in candidates]
        names = [
            f"{kind} {kinds[: at + 1].count(kind)}" if kinds.count(kind) > 1 else kind
            for at, kind in enumerate(kinds)
        ]
        candidates = dict(zip(names, candidates, strict=True))
    pairs = list(candidates.items()) if isinstance(candidates, Mapping) else []
    if not pairs or not all(isinstance(n, str) and isinstance(s, Estimator | Transformer) for n, s in pairs):
        raise Expected("a list of imputers, or a dict of them by name, such as {'linear': ChainedImputer()}.")
    return dict(pairs)


def without_sentinels(shared: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in shared.items() if name not in ("missingValue", "missingValues")}


def aimed(stage: Any, targets: Sequence[str], shared: Mapping[str, Any]) -> Any:
    """A copy of one of our imputers with the `shared` settings, where it has none, narrowed to `targets`."""
    if not isinstance(stage, ImputerParams):
        return stage
    stage = stage.copy()
    if stage.isSet(stage.missingValue) or stage.isSet(stage.missingValues):
        shared = without_sentinels(shared)
    stage._set(**{name: v for name, v in shared.items() if stage.hasParam(name) and not stage.isSet(name)})
    takes_any_type = isinstance(stage, PredictiveImputer) or (
        isinstance(stage, SimpleImputer) and stage.getStrategy() == "auto"
    )
    if takes_any_type and stage._inputs() is None:
        stage._set(inputCols=list(targets), handleEmpty="keep")
    return stage


def fills_of(
    stage: Any, frame: DataFrame, row_id: str, cells: Mapping[Field, np.ndarray]
) -> dict[Field, pa.Array]:
    """What a stage, fitted on the frame, puts in these cells, in storage form."""
    model = stage.fit(frame.drop(row_id)) if isinstance(stage, Estimator) else stage
    if isinstance(stage, DonorParams) and (pairs := sum(map(len, cells.values())) // _CELLS_PER_PAIR):
        frame = frame.repartition(min(2 * pairs, _MAX_TASKS))  # a search for donors outweighs a shuffle
    output, outputs = model.transform(frame), _outputs(stage)
    table = Table(output, vectors=vector_sizes(output))
    fields = [
        table.column(outputs.get(f.name, f.name), "the candidate's result").trained_as(f.data_type)
        for f in cells
    ]
    values = [f"CAST({f.encode(f.observed)} AS {f.codec.storage}) AS c{at}" for at, f in enumerate(fields)]
    result = to_arrow(table.df.selectExpr(*values, row_id))
    if result is None:
        raise ImputeError(
            f"The candidate {type(stage).__name__} returned no rows. Compare imputers that keep them."
        )
    numbers = result[row_id].combine_chunks()
    return {
        field: result.column(at).combine_chunks().take(pc.index_in(pa.array(rows), numbers))
        for at, (field, rows) in enumerate(cells.items())
    }


def _outputs(stage: Any) -> dict[str, str]:
    """Where a stage, ours or Spark's, writes each column that it does not fill in place."""

    def given(name: str) -> list[str]:
        many, one = (
            stage.hasParam(n) and stage.isSet(n) and stage.getOrDefault(n) for n in (f"{name}s", name)
        )
        return list(many or ([one] if one else []))

    return dict(zip(given("inputCol"), given("outputCol"), strict=False))
