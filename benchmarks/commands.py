"""Each command on each shape, from the start of its process, beside a process that only copies the table.

python -m benchmarks.commands [SHAPE ...]
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.grid import markdown
from benchmarks.harness import seconds
from benchmarks.shapes import SHAPES

COPY = """
import sys
from benchmarks.harness import session
kind, source, sink = sys.argv[1:]
options = {"format": kind, "header": True, "inferSchema": True}
session().read.load(source, **options).write.save(sink, **options)
"""
PATIENCE = 240
#: CSV is timed on these alone.
AS_CSV = ("1k-rows", "text", "flights")


def commands(source: str, folder: str, kind: str) -> dict[str, list[str]]:
    ours = ["-m", "spark_impute"]
    work = {
        "a plain Spark copy": ["-c", COPY, kind, source, f"{folder}/copy"],
        "fill": [*ours, "fill", source, f"{folder}/chained.{kind}"],
        "profile": [*ours, "profile", source],
        "compare": [*ours, "compare", source],
    }
    return {name: [sys.executable, *arguments] for name, arguments in work.items()}


def cell(command: list[str]) -> str:
    try:
        run = partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL, timeout=PATIENCE)
        return f"{seconds(run):.1f}"
    except subprocess.TimeoutExpired:
        return f"over {PATIENCE}"


def time_all(source: str, kind: str) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        if kind == "csv":
            pyarrow.csv.write_csv(pq.read_table(source), source := str(Path(folder, "table.csv")))
        return {name: cell(command) for name, command in commands(source, folder, kind).items()}


def main() -> None:
    cells = {}
    for name in sys.argv[1:] or SHAPES:
        for kind in ("parquet", "csv") if name in AS_CSV else ("parquet",):
            cells[name + ", CSV" * (kind == "csv")] = times = time_all(SHAPES[name].path(), kind)
            print(name, kind, times, flush=True)
    print(markdown(pd.DataFrame(cells).T))


if __name__ == "__main__":
    main()
