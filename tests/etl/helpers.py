"""What the tests of the job share."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from spark_impute.etl.cli import main

ROOT = Path(__file__).parents[2]


def snapshot(folder):
    """The content of every file beneath ``folder``, by relative path."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def audit_records(folder):
    return [json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))]


def cli(*arguments):
    """Run the command in this process, on the active session if there is one, and return its exit code."""
    try:
        return main([str(argument) for argument in arguments])
    except SystemExit as stop:
        return stop.code


def write_orders(lake, day, amounts, **columns):
    """One day of the table that the examples in conf/ read. A gap in amount is a gap in channel too."""
    table = {
        "id": list(range(len(amounts))),
        "region": ["north"] * len(amounts),
        "amount": pa.array(amounts, pa.float64()),
        "items": pa.array([2] * len(amounts), pa.int32()),
        "channel": pa.array([None if amount is None else "web" for amount in amounts], pa.string()),
        **columns,
    }
    folder = lake / "raw" / "orders" / f"day={day}"
    folder.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({k: v for k, v in table.items() if v is not None}), folder / "part-0.parquet")


def column_of(path, name):
    return pq.read_table(path).column(name).to_pylist()


def own_process(*command, **options):
    """Start a command that brings up a Spark of its own, in a process group of its own."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("SPARK_REMOTE", "SPARK_CONNECT"))}
    environment |= {"SPARK_LOCAL_IP": "127.0.0.1", **options.pop("env", {})}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        list(map(str, command)), env=environment, start_new_session=True, **streams, **options
    )


def kill_while_writing(folder, *arguments):
    """Run the command, and kill it and its JVM as soon as a new Parquet file appears beneath ``folder``."""

    def files():
        return {name for _, _, names in os.walk(folder) for name in names if name.endswith(".parquet")}

    before = files()
    with own_process(sys.executable, "-m", "spark_impute", *arguments, cwd=ROOT) as process:
        while files() <= before:
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.005)
        os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == -signal.SIGKILL
