"""MultipleImputer against R's mice, both at their defaults: 5 imputations by predictive mean matching.

    python -m benchmarks.mice [--rows 200000] [--quick]

Each side fits and then produces the five completed tables. mice takes minutes; with --quick it runs one of
its 25 rounds, and the time is multiplied. It needs Rscript with the package mice.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.harness import drain, race, report, session, table
from spark_impute import MultipleImputer

M, ROUNDS = 5, 5


def time_mice(path: str, m: int, rounds: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        file = f"{folder}/table.csv"
        pyarrow.csv.write_csv(pq.read_table(path), file)
        command = ["Rscript", str(Path(__file__).with_suffix(".R")), file, str(m), str(rounds)]
        return float(subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--quick", action="store_true")
    args = parser.parse_args()
    path, spark = table(args.rows, 20), session()
    df = spark.read.parquet(path)
    times = race(
        {
            "both": lambda: drain(MultipleImputer(m=M).fit(df).transform(df)),
            "fit 1": lambda: MultipleImputer(m=1).fit(df),
            "fit 20": lambda: MultipleImputer(m=20).fit(df),
        },
        repeats=1 if args.quick else 3,
    )
    spark.stop()
    theirs = time_mice(path, 1, 1) * M * ROUNDS if args.quick else time_mice(path, M, ROUNDS)
    peer, size = "mice (one round x 25)" if args.quick else "mice", f"{args.rows:,} x 20"
    report(f"MultipleImputer m={M}, fit and transform, {size}", times["both"], peer, theirs, "25x")
    report(f"MultipleImputer m=20, fit, {size}", times["fit 20"], "m=1", times["fit 1"])


if __name__ == "__main__":
    main()
