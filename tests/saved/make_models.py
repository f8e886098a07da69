"""Saves one model of each class in the current format, with what it gave, for later versions to load.

Run `python -m tests.saved.make_models` on Spark 3.5 once for each new format version.
Never remake an old one.
"""

import json
import shutil
import tempfile
from pathlib import Path

from pyspark.ml.regression import LinearRegression

import spark_impute as si
from benchmarks.harness import session
from spark_impute.core.persistence import FORMAT_VERSION

FOLDER = Path(__file__).parent


def rows(spark):
    return spark.range(60, numPartitions=1).selectExpr(
        "id",
        "IF(id % 7 = 0, NULL, id % 20 * 1.5D) AS x",
        "IF(id % 9 = 1, NULL, int(id % 20 * 3 + id % 3)) AS n",
        "IF(id % 11 = 2, NULL, IF(id % 20 < 8, 'low', 'high')) AS band",
        "id % 20 * 2D AS label",
    )


def output(model, spark):
    """The first rows' scalar cells, in one list."""
    frame = model.transform(rows(spark)).where("id < 3").drop("features")
    return [cell for row in frame.orderBy(frame.columns).collect() for cell in row]


def estimators():
    rules = {"x": si.Expr("n / 2"), "n": si.Lookup("band", {"low": 1}), "band": "none"}
    return {
        "simple": si.SimpleImputer(groupCols=["band"]),
        "chained": si.ChainedImputer(),
        "pmm": si.ChainedImputer(method="pmm", idCol="id"),
        "random": si.RandomImputer(idCol="id"),
        "as_value": si.AsValueImputer(),
        "model": si.ModelImputer(inputCols=["x"], continuousLearner=LinearRegression()),
        "column": si.ColumnImputer(rules=rules),
        "knn": si.KNNImputer(),
        "boosted": si.BoostedImputer(params={"num_iterations": 3}),
        "auto": si.AutoImputer(candidates=[si.SimpleImputer(), si.ChainedImputer()]),
        "multiple": si.MultipleImputer(imputer=si.ChainedImputer(method="draw", idCol="id"), m=2),
        "drop": si.DropMissing(maxColumnShare=0.14),
        "pipeline": si.ImputePipeline(learner=LinearRegression(regParam=0.1)),
    }


if __name__ == "__main__":
    spark = session()
    with tempfile.TemporaryDirectory() as scratch:
        outputs = {}
        for name, estimator in estimators().items():
            model = estimator.fit(rows(spark))
            model.save(f"{scratch}/{name}")
            outputs[name] = {"class": type(model).__name__, "output": output(model, spark)}
        Path(scratch, "outputs.json").write_text(json.dumps(outputs, indent=1))
        shutil.copytree(
            scratch, FOLDER / f"format-{FORMAT_VERSION}", ignore=shutil.ignore_patterns("*.crc", "_SUCCESS")
        )
