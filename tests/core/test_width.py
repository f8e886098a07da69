"""Cost in jobs and in the plan's depth does not grow with the number of columns."""

import contextlib
import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from spark_impute import ChainedImputer, DropMissing, SimpleImputer
from tests.conftest import CONNECT
from tests.support import count_jobs


def wide(spark, folder, columns):
    values = np.arange(6.0)[:, None] + np.arange(columns)
    gaps = np.arange(6)[:, None] == np.arange(columns) % 6
    pq.write_table(
        pa.table({f"c{j}": pa.array(values[:, j], mask=gaps[:, j]) for j in range(columns)}),
        folder / f"{columns}",
    )
    return spark.read.parquet(str(folder / f"{columns}"))


def operators(df):
    with contextlib.redirect_stdout(io.StringIO()) as plan:
        df.explain()
    return plan.getvalue().count("+- ")


@pytest.mark.parametrize(
    "imputer", [SimpleImputer(strategy="median"), ChainedImputer(maxIter=2)], ids=["simple", "chained"]
)
def test_two_thousand_columns(spark, tmp_path, imputer):
    costs = []
    for columns in (120, 2000):
        df, models = wide(spark, tmp_path, columns), []

        def fit(df=df, models=models):
            models.append(imputer.fit(df))

        jobs = fit() if CONNECT else count_jobs(spark, fit)
        filled = models[0].transform(df)
        costs.append((jobs, operators(filled)))
    assert costs[0] == costs[1]
    offsets = np.array(filled.collect(), dtype=float) - np.arange(2000)
    assert ((offsets >= 0) & (offsets <= 5)).all()


def test_gaps_are_counted_across_a_wide_table(spark, tmp_path):
    df = wide(spark, tmp_path, 62).where("c1 IS NOT NULL")  # row 0 has 11 gaps, and rows 2 to 5 have 10
    assert DropMissing(maxRowShare=10 / 62).fit(df).transform(df).count() == 4
    assert DropMissing(maxColumnShare=0.2).fit(df).droppedCols == []
    assert DropMissing(maxColumnShare=0.19).fit(df).transform(df).columns == [
        f"c{j}" for j in range(1, 62, 6)
    ]
