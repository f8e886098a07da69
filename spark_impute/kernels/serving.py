"""The executors' half of applying a model: rows of doubles in, their fills out."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypedDict

import numpy as np
import pyarrow as pa

from spark_impute.kernels.rows import matrix
from spark_impute.kernels.workers import freeze_libraries, model_of

#: Takes incomplete rows and a model, and returns the rows filled. Columns past the model's may be left off.
Fill = Callable[[np.ndarray, Any], np.ndarray]


class Outputs(TypedDict):
    """The columns to bring back, the range of each, and whether it holds whole numbers."""

    columns: np.ndarray
    low: np.ndarray
    high: np.ndarray
    whole: np.ndarray


def constrain(filled: np.ndarray, outputs: Outputs) -> np.ndarray:
    """The output columns, rounded half away from zero where whole, and within their ranges."""
    values = filled.take(outputs["columns"], axis=1)
    if outputs["whole"].any():
        values = np.where(outputs["whole"], np.trunc(values + np.copysign(0.5, values)), values)
    return np.asarray(np.clip(values, outputs["low"], outputs["high"], out=values))


def server(fill: Fill, packed: bytes, width: int, arrow: bool) -> Callable[[Any], Any]:
    """The function for a scalar UDF, over Arrow arrays or pandas series. `packed` holds (model, outputs).

    A row with nothing to fill gives an empty list, and never reaches `fill`.
    """
    unpacked: list[Any] = []

    def serve(table: np.ndarray) -> pa.Array:
        if not unpacked:
            freeze_libraries()
            unpacked.extend(model_of(packed))
        model, outputs = unpacked
        incomplete = np.isnan(table).take(outputs["columns"], axis=1).any(axis=1)
        values = (
            constrain(fill(table[incomplete], model), outputs).ravel() if incomplete.any() else np.zeros(0)
        )
        offsets = np.r_[0, np.cumsum(incomplete) * len(outputs["columns"])].astype(np.int32)
        return pa.ListArray.from_arrays(offsets, pa.array(values, from_pandas=True))

    def impute(rows: Any) -> Any:
        if arrow:
            return serve(matrix(rows, width))
        return serve(
            np.concatenate([np.zeros(0), *rows.to_numpy()]).astype(float).reshape(-1, width)
        ).to_pandas()

    impute.__annotations__ = {}  # Spark infers a UDF's kind from annotations, if there are any
    return impute
