"""A nightly apply beside a plain read and write, and how soon the command answers.

python -m benchmarks.etl [ROWS]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import harness
from spark_impute.etl.config_file import build_job

COLUMNS = 20
CONFIG = Path(__file__).parents[1] / "conf" / "weekly_fit.toml"


def answers() -> None:
    def command(*arguments):
        return lambda: subprocess.run([sys.executable, "-m", "spark_impute", *arguments], capture_output=True)

    commands = {
        "--help": command("--help"),
        "a misspelt Param": command("run", CONFIG, "--set=date=2024-05-01", "--set=stages.0.inputCls=1"),
    }
    for name, seconds in harness.race(commands).items():
        print(f"{name}: {seconds:.2f} s (target: under 1 s)")


def nightly(rows: int, folder: Path) -> None:
    from spark_impute.etl.run import run_job

    spark, source, model = harness.session(), harness.table(rows, COLUMNS), str(folder / "model")
    fit = {"source": {"path": source}, "stages": [{"name": "SimpleImputer"}], "model": {"save": model}}
    run_job(spark, build_job(fit))
    apply = {
        "source": {"path": source},
        "model": {"load": model},
        "checks": {"no_gaps": True, "max_imputed": 0.2, "max_drift": 0.05},
        "sink": {"path": str(folder / "filled"), "mode": "overwrite"},
        "audit": {"path": str(folder / "audit")},
    }
    times = harness.race(
        {
            "job": lambda: run_job(spark, build_job(apply)),
            "plain": lambda: spark.read.parquet(source).write.parquet(str(folder / "copy"), "overwrite"),
        }
    )
    work = f"nightly apply with checks and audit, {rows:,} x {COLUMNS}"
    harness.report(work, times["job"], "a plain read and write", times["plain"], "at most 1.3x its time")


if __name__ == "__main__":
    answers()
    with tempfile.TemporaryDirectory() as scratch:
        nightly(int(sys.argv[1]) if sys.argv[1:] else 4_000_000, Path(scratch))
