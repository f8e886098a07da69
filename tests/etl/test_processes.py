"""The job in processes of its own: embedded, submitted and killed."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

import pyspark
import pytest

from tests.etl.helpers import ROOT, column_of, kill_while_writing, own_process, snapshot, write_orders

pytestmark = pytest.mark.slow


def finish(*command, **options):
    process = own_process(*command, **options)
    output, errors = process.communicate(timeout=200)
    assert process.returncode == 0, output + errors
    return output, errors


def test_the_demo_fills_its_sample_without_the_noise_of_spark(tmp_path):
    output, errors = finish(sys.executable, ROOT / "jobs/demo.py", tmp_path, cwd=tmp_path)
    assert "Wrote 500 rows" in output
    assert "_" in output.partition("Before:")[2].partition("After:")[0]
    assert "_" not in output.partition("After:")[2]
    assert [line for line in errors.splitlines() if not line[:4].isdigit()] == []
    assert sorted(path.name for path in tmp_path.iterdir()) == ["filled.csv", "homes.csv"]


def test_spark_submit_needs_nothing_but_the_wheel(tmp_path):
    project = tmp_path / "project"
    shutil.copytree(ROOT / "spark_impute", project / "spark_impute")
    for name in ("pyproject.toml", "setup.cfg", "README.md"):
        shutil.copy(ROOT / name, project)
    finish(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", project, cwd=tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    python = tmp_path / "python"  # -S hides an editable install, and keeps the libraries
    libraries = sysconfig.get_path("purelib")
    python.write_text(f'#!/bin/sh\nPYTHONPATH="$PYTHONPATH:{libraries}" exec "{sys.executable}" -S "$@"\n')
    python.chmod(0o755)
    (tmp_path / "in.csv").write_text("x,y\n" + "".join(f"{x},{x + 100}\n" for x in range(30)) + "12,\n")
    home = Path(pyspark.__file__).parent
    finish(
        *(home / "bin/spark-submit", "--master", "local[2]", "--conf", "spark.ui.enabled=false"),
        *("--py-files", wheel, ROOT / "jobs/impute.py", ROOT / "conf/fill_once.toml"),
        *("--set", "input=in.csv", "--set", "output=out.csv"),
        cwd=tmp_path,
        env={
            "SPARK_HOME": os.fspath(home),
            "PYSPARK_PYTHON": str(python),
            "PYSPARK_DRIVER_PYTHON": str(python),
        },
    )
    assert (tmp_path / "out.csv").read_text().endswith("29,129\n12,112\n")


def test_a_run_killed_while_writing_loses_nothing_and_the_next_succeeds(lake, nightly):
    day, clean = "2024-05-01", lake / "clean/orders"
    assert nightly(day) == 0
    write_orders(lake, day, [1.0, 2.0, 3.0, 4.0, None] * 400_000)
    before = snapshot(lake / "raw"), snapshot(clean)
    kill_while_writing(
        clean.parent, "run", "conf/nightly_apply.toml", f"--set=lake={lake}", f"--set=date={day}"
    )
    assert (snapshot(lake / "raw"), snapshot(clean)) == before
    assert nightly(day) == 0
    assert sum(column_of(clean, "amount")) == 30 * 400_000
    assert [path.name for path in clean.parent.iterdir()] == ["orders"]
