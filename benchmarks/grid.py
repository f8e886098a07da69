"""Every stage and function on every shape, beside a bare scan, through classic Spark or Spark Connect.

    python -m benchmarks.grid [--connect] [--shapes NAME ...] [--work NAME ...] [--repeats N]

A cell is the seconds for a fit and a transform of the whole table. The stages that train a learner per
column fill three columns from all the others. The stages that search for neighbours transform about
`SEARCHED` rows, since that takes the same time for every row.
"""

import argparse
import warnings
from functools import partial
from typing import Any, NamedTuple

import pandas as pd
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.regression import LinearRegression

import spark_impute as si
from benchmarks.harness import drain, race, session
from benchmarks.shapes import SHAPES

SEARCHED = 20_000


class Data(NamedTuple):
    df: Any
    keyed: Any  # with an order `t`, a group `g` and a `label`
    some: Any  # about SEARCHED rows
    three: list[str]  # numeric columns with gaps


def load(spark, name: str) -> Data:
    shape = SHAPES[name]
    spark.conf.set("spark.sql.files.openCostInBytes", "128m" if shape.partition_per_file else "4m")
    df = spark.read.parquet(shape.path())
    keyed = df.selectExpr("*", "monotonically_increasing_id() AS t")
    keyed = keyed.selectExpr("*", f"pmod(t * 7919, {shape.groups}) AS g", "sin(t) AS label")
    three = ["dep_delay", "arr_delay", "air_time"] if name == "flights" else df.columns[:3]
    return Data(df, keyed, df.sample(min(SEARCHED / df.count(), 1.0), seed=0), three)


def fill(stage, df, scored=None) -> None:
    drain(stage.fit(df).transform(df if scored is None else scored))


def python_pass(df) -> None:
    """The least that any fit in Python costs: all cells go to the workers, and nothing comes back."""
    df.mapInArrow(lambda batches: (batch for batch in batches if False), df.schema).collect()


def plain_window(data: Data, partition: str) -> None:
    """A forward fill as people write it. It fills no NaN, and ties make it unrepeatable."""
    fills = (f"last({c}, true) OVER ({partition} ORDER BY t) AS {c}" for c in data.df.columns)
    drain(data.keyed.selectExpr("t", "g", "label", *fills))


def plain_regressions(data: Data) -> None:
    """Spark's part of `pool`: a regression with standard errors on each of two tables, filled with 0."""
    label, *features = data.three
    rows = VectorAssembler(inputCols=features, outputCol="features").transform(
        data.df.select(data.three).na.fill(0)
    )
    for _ in range(2):
        _ = LinearRegression(labelCol=label).fit(rows).summary.coefficientStandardErrors


WORK = {
    "bare scan": lambda d: drain(d.df),
    "empty Python pass": lambda d: python_pass(d.df),
    "Simple": lambda d: fill(si.SimpleImputer(), d.df),
    "Simple median": lambda d: fill(si.SimpleImputer(strategy="median"), d.df),
    "Simple by group": lambda d: fill(si.SimpleImputer(groupCols=["g"]), d.keyed.drop("t")),
    "Random": lambda d: fill(si.RandomImputer(), d.df),
    "AsValue": lambda d: fill(si.AsValueImputer(naValue="none"), d.df),
    "Column": lambda d: fill(
        si.ColumnImputer(rules={d.three[0]: si.Expr(d.three[1])}, defaultRule=si.SimpleImputer()), d.df
    ),
    "MissingMarker": lambda d: drain(si.MissingMarker(missingValues=[-999]).transform(d.df)),
    "DropMissing": lambda d: fill(si.DropMissing(maxRowShare=0.3, maxColumnShare=0.9), d.df),
    "NotNullGuard": lambda d: drain(
        si.NotNullGuard().transform(d.df.na.fill(0).na.fill(""))  # the times include these fills
    ),
    "a plain window": lambda d: plain_window(d, ""),
    "Series": lambda d: drain(si.SeriesImputer(orderCol="t").transform(d.keyed)),
    "a plain window by group": lambda d: plain_window(d, "PARTITION BY g"),
    "Series by group": lambda d: drain(si.SeriesImputer(orderCol="t", groupCols=["g"]).transform(d.keyed)),
    "Chained": lambda d: fill(si.ChainedImputer(), d.df),
    "Chained draw": lambda d: fill(si.ChainedImputer(method="draw"), d.df),
    "Chained pmm": lambda d: fill(si.ChainedImputer(method="pmm"), d.df),
    "Multiple": lambda d: fill(si.MultipleImputer(m=2), d.df),
    "two plain regressions": plain_regressions,
    "pool": lambda d: (
        si.MultipleImputer(m=2)
        .fit(d.df.select(d.three))
        .pool(d.df.select(d.three), LinearRegression(labelCol=d.three[0]))
    ),
    "Model": lambda d: fill(si.ModelImputer(continuousLearner=LinearRegression(), inputCols=d.three), d.df),
    "KNN": lambda d: fill(si.KNNImputer(inputCols=d.three), d.df, d.some),
    "Boosted": lambda d: fill(si.BoostedImputer(inputCols=d.three), d.df, d.some),
    "Auto": lambda d: fill(si.AutoImputer(inputCols=d.three), d.df, d.some),
    "ImputePipeline": lambda d: fill(
        si.ImputePipeline(learner=LinearRegression(regParam=0.1)), d.keyed.drop("t", "g")
    ),
    "profile": lambda d: si.profile(d.df),
    "state_probabilities": lambda d: si.state_probabilities(d.keyed, d.three[0], by="g"),
    "little_mcar_test": lambda d: si.little_mcar_test(d.df, d.df.columns[:50]),
    "ampute": lambda d: drain(si.ampute(d.df)),
    "compare_imputers": lambda d: si.compare_imputers(d.df, {"chained": si.ChainedImputer()}, cols=d.three),
}


def cell(work, data: Data, repeats: int) -> str:
    try:
        return f"{race({'': partial(work, data)}, repeats, warm_ups=0)['']:.1f}"
    except si.ImputeError as error:
        print(f"  {error}")
        return "refused"


def markdown(cells: pd.DataFrame) -> str:
    lines = [f"| Seconds | {' | '.join(cells.columns)} |", "|---" + "|--:" * cells.shape[1] + "|"]
    return "\n".join(lines + [f"| {name} | {' | '.join(row)} |" for name, row in cells.iterrows()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--connect", action="store_true")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES), metavar="NAME")
    parser.add_argument("--work", nargs="+", choices=WORK, default=list(WORK), metavar="NAME")
    parser.add_argument("--repeats", type=int, default=1)
    flags = parser.parse_args()
    spark, cells = session(flags.connect), {}
    warnings.simplefilter("ignore", si.ImputeWarning)
    small = load(spark, "1k-rows")
    for name in flags.work:  # warms the JVM and the workers
        WORK[name](small)
    for shape in flags.shapes:
        data, cells[shape] = load(spark, shape), {}
        for name in flags.work:
            cells[shape][name] = cell(WORK[name], data, flags.repeats)
            print(f"{shape}, {name}: {cells[shape][name]}", flush=True)
    print(markdown(pd.DataFrame(cells)))


if __name__ == "__main__":
    main()
