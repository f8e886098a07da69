"""The classic toolbox beside what a user would write by hand.

Run it as `python -m benchmarks.toolbox [transforms] [linear] [tree]`.
"""

import argparse

from pyspark.ml.feature import Imputer, VectorAssembler
from pyspark.ml.regression import DecisionTreeRegressor, LinearRegression

from benchmarks.harness import drain, race, report, session, table
from spark_impute import (
    AsValueImputer,
    ColumnImputer,
    DropMissing,
    Expr,
    MissingMarker,
    ModelImputer,
    NotNullGuard,
    RandomImputer,
    SimpleImputer,
)


def plain_loop(df, learner):
    """Fills with means, then assembles and fits one MLlib model per column."""
    names = [f"{name}_filled" for name in df.columns]
    filled = Imputer(inputCols=df.columns, outputCols=names).fit(df).transform(df)
    models = {}
    for target, own in zip(df.columns, names, strict=True):
        assembler = VectorAssembler(inputCols=[name for name in names if name != own], outputCol="features")
        rows = assembler.transform(filled.where(filled[target].isNotNull()))
        models[target] = learner.copy().setLabelCol(target).fit(rows)
    return models


def fits(spark, learner, rows, columns, repeats):
    df, imputer = spark.read.parquet(table(rows, columns)), ModelImputer(continuousLearner=learner)
    small = spark.read.parquet(table(50_000, 3))
    plain_loop(small, learner), imputer.fit(small)  # warms the JVM and the Python workers
    times = race({"ours": lambda: imputer.fit(df), "loop": lambda: plain_loop(df, learner)}, repeats, 0)
    work = f"ModelImputer fit, {type(learner).__name__}, {rows:,} x {columns}"
    report(work, times["ours"], "a loop of MLlib fits", times["loop"], "2x faster")


def transforms(spark, rows, columns, repeats, others=True):
    df = spark.read.parquet(table(rows, columns))
    sample = df.limit(50_000)
    simple = SimpleImputer().fit(sample)
    stages = {"SimpleImputer": simple, "RandomImputer": RandomImputer().fit(sample)}
    if others:
        stages |= {
            "AsValueImputer": AsValueImputer().fit(sample),
            "ColumnImputer": ColumnImputer(rules={"c0": Expr("c1 + c2")}, defaultRule=0).fit(sample),
            "MissingMarker": MissingMarker(validRanges=dict.fromkeys(df.columns, (-3, 3))),
            "DropMissing": DropMissing(maxRowShare=0.25).fit(sample),
        }
    work = {name: lambda stage=stage: drain(stage.transform(df)) for name, stage in stages.items()}
    if others:
        work["SimpleImputer, then NotNullGuard"] = lambda: drain(
            NotNullGuard().transform(simple.transform(df))
        )
    times = race(work, repeats)
    base = times.pop("SimpleImputer")
    for name, time in times.items():
        target = "within 2x" if name == "RandomImputer" else ""
        report(f"{name} transform, {rows:,} x {columns}", time, "SimpleImputer", base, target)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["transforms", "linear", "tree"])
    parser.add_argument("--repeats", type=int, default=3)
    args, spark = parser.parse_args(), session()
    if "transforms" in args.parts:
        transforms(spark, 2_000_000, 20, args.repeats)
        transforms(spark, 400_000, 90, args.repeats, others=False)
    if "linear" in args.parts:
        fits(spark, LinearRegression(), 300_000, 12, args.repeats)
    if "tree" in args.parts:
        fits(spark, DecisionTreeRegressor(), 300_000, 12, args.repeats)


if __name__ == "__main__":
    main()
