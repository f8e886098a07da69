"""The code in the recipes and in the guide to custom imputers runs as it is printed."""

import re
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
import pytest

from spark_impute import ChainedImputer, SimpleImputer
from tests.support import frame

DOCS = Path(__file__).parents[2] / "docs"


def code_of(page):
    return re.search(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1]


def test_the_auto_mpg_recipe(spark, data_dir):
    truth = pd.read_csv(data_dir / "auto_mpg.csv")
    planted, random, cells = truth.copy(), np.random.RandomState(0), {}
    for name, value, count in [("cylinders", 100, 25), ("horsepower", 100_000, 31), ("weight", 0, 42)]:
        cells[name] = random.choice(np.flatnonzero(truth[name].notna()), count, replace=False)
        planted.loc[cells[name], name] = value
    types = {"int64": "long", "float64": "double", "object": "string"}
    schema = ", ".join(f"{name} {types[str(kind)]}" for name, kind in planted.dtypes.items())
    scope = {"cars": (cars := frame(spark, schema, planted.astype(object).to_numpy().tolist()))}
    exec(code_of("recipes.md"), scope)

    def errors(df):
        rows = df.collect()
        assert all(row[name] is not None and row[name] == row[name] for row in rows for name in cells)
        return [np.sqrt(np.mean([(rows[i][n] - truth[n][i]) ** 2 for i in cells[n]])) for n in cells]

    mean, chained = (
        errors(kind(missingValues=scope["impossible"]).fit(cars).transform(cars))
        for kind in (SimpleImputer, ChainedImputer)
    )
    recipe = errors(scope["filled"])
    assert np.all(np.array([recipe, chained]) < 0.7 * np.array(mean))
    printed = re.findall(r"\| ([\d.]+) \| ([\d.]+) \| ([\d.]+) \|", (DOCS / "recipes.md").read_text())
    np.testing.assert_allclose([mean, recipe, chained], np.array(printed, float), rtol=0.02)


@pytest.fixture
def example(monkeypatch):
    module = ModuleType("midrange")
    monkeypatch.setitem(sys.modules, "midrange", module)
    exec(code_of("custom-imputer.md"), vars(module))
    return module


def test_the_custom_imputer_is_short_and_gets_the_shared_params(spark, example):
    assert len(code_of("custom-imputer.md").splitlines()) < 30
    df = frame(spark, "x int", [(1,), (2,), (10,), (-999,)])
    model = example.MidrangeImputer(missingValues=[-999], addIndicator=True).fit(df)
    assert model.transform(df).collect()[2:] == [(10, False), (6, True)]
