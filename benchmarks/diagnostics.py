"""Times `profile` against the queries that people write for the same facts, and Little's test against a scan.

Run: python -m benchmarks.diagnostics [narrow] [wide] [little] [--repeats N]
"""

import argparse

from pyspark.ml.feature import VectorAssembler
from pyspark.ml.stat import Correlation
from pyspark.sql import functions as F

from benchmarks.harness import drain, race, report, session, table
from spark_impute import little_mcar_test, profile

SHAPES = {"narrow": (4_000_000, 20), "wide": (50_000, 1_000), "little": (4_000_000, 20)}


def counts_and_describe(df):
    """Null and NaN counts of all columns in one query, then `describe`."""
    tests = [
        f"count(CASE WHEN {test}({name}) THEN 1 END)" for name in df.columns for test in ("isnull", "isnan")
    ]
    df.selectExpr(*tests).collect()
    df.describe().collect()


def patterns_and_correlations(df):
    gaps = df.selectExpr(*(f"isnull({name}) OR isnan({name}) AS {name}" for name in df.columns))
    gaps.groupBy(*gaps.columns).count().orderBy(F.desc("count")).limit(20).collect()
    Correlation.corr(VectorAssembler(inputCols=gaps.columns, outputCol="v").transform(gaps), "v").collect()


def time_profile(df, shape, repeats):
    work = {
        "profile": lambda: profile(df),
        "counts": lambda: counts_and_describe(df),
        "patterns": lambda: patterns_and_correlations(df),
    }
    times = race(work, repeats)
    ours, counts = times["profile"], times["counts"]
    report(f"profile, {shape}", ours, "gap counts and describe", counts)
    report(
        f"profile, {shape}", ours, "those, patterns and correlations", counts + times["patterns"], "2x faster"
    )


def time_little(df, shape, repeats):
    times = race({"test": lambda: little_mcar_test(df), "scan": lambda: drain(df)}, repeats)
    report(f"little_mcar_test, {shape}", times["test"], "a bare scan", times["scan"], "under 15x its time")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(SHAPES)}; default: all")
    parser.add_argument("--repeats", type=int, default=3)
    flags = parser.parse_args()
    spark = session()
    for case in flags.cases or SHAPES:
        rows, columns = SHAPES[case]
        df = spark.read.parquet(table(rows, columns))
        (time_little if case == "little" else time_profile)(df, f"{rows:,} x {columns:,}", flags.repeats)


if __name__ == "__main__":
    main()
