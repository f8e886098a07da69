import gc
import sys
from types import ModuleType

import numpy as np
import pyarrow as pa

from spark_impute.kernels.plain import pack
from spark_impute.kernels.serving import server
from spark_impute.kernels.workers import freeze_libraries

OUTPUTS = {
    "columns": np.array([0]),
    "low": np.array([-np.inf]),
    "high": np.array([np.inf]),
    "whole": np.array([False]),
}


def test_a_worker_prepares_a_model_once_and_never_serves_another_with_it():
    prepared = []

    def fill(rows, model):
        if "ready" not in model:
            model["ready"] = model["value"]
            prepared.append(model["value"])
        return np.full(rows.shape, model["ready"])

    def task(value):
        serve = server(fill, pack(({"value": value}, OUTPUTS)), 1, arrow=True)
        return serve(pa.array([[None]], pa.list_(pa.float64()))).to_pylist()

    assert [task(value) for value in (1.0, 1.0, 2.0, 1.0)] == [[[1.0]], [[1.0]], [[2.0]], [[1.0]]]
    assert prepared == [1.0, 2.0, 1.0]


def test_libraries_are_frozen_once_each_so_that_later_garbage_is_still_collected(monkeypatch):
    freezes = []
    monkeypatch.setattr(gc, "freeze", lambda: freezes.append(True))
    monkeypatch.setitem(sys.modules, "spark_impute_worker", ModuleType("new_worker"))
    freeze_libraries()
    freeze_libraries()
    assert len(freezes) == 1
    for number in range(200):
        monkeypatch.setitem(sys.modules, f"library_{number}", ModuleType(f"library_{number}"))
    freeze_libraries()
    assert len(freezes) == 2
