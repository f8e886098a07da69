"""Publishing, with a process killed or failing before each of its file operations."""

import itertools
import subprocess
import sys

import pytest

from spark_impute.etl.staging import WHOLE, Staging
from spark_impute.etl.storage import LocalLocation
from tests.etl.helpers import ROOT, snapshot

OLD = {"day=1/part-0": b"old 1", "day=2/part-0": b"old 2", "day=3/part-0": b"old 3"}
NEW = {"day=2/part-1": b"new 2", "day=3/part-1": b"new 3", "day=4/part-1": b"new 4"}
PARTITIONS = ["day=2", "day=3", "day=4"]

# For each count in turn, a child publishes and is killed before that many file operations have been done.
KILLED = f"""
import itertools, os, signal, sys
from spark_impute.etl.staging import Staging
from spark_impute.etl.storage import LocalLocation

def publish(target, doomed):
    steps = itertools.count()
    def hook(event, _):
        if event in ("os.rename", "os.remove", "os.rmdir") and next(steps) == doomed:
            os.kill(os.getpid(), signal.SIGKILL)
    with Staging(target) as staging:
        for name, content in {NEW}.items():
            (staging.new / name).write([content])
        sys.addaudithook(hook)
        staging.publish(sys.argv[2:])

for doomed in itertools.count():
    target = LocalLocation(f"{{sys.argv[1]}}/{{doomed:02}}/out")
    for name, content in {OLD}.items():
        (target / name).write([content])
    if os.fork() == 0:
        publish(target, doomed)
        os._exit(0)
    if os.wait()[1] == 0:
        break
"""


def put(location, files):
    for name, content in files.items():
        (location / name).write([content])


@pytest.mark.parametrize(
    ("parts", "published"), [([WHOLE], NEW), (PARTITIONS, {"day=1/part-0": b"old 1", **NEW})]
)
def test_a_kill_at_any_step_leaves_one_whole_version(tmp_path, parts, published):
    subprocess.run([sys.executable, "-c", KILLED, tmp_path, *parts], check=True, cwd=ROOT)
    recovered = []
    for folder in sorted(tmp_path.iterdir()):
        with Staging(LocalLocation(folder / "out")) as staging:
            recovered.append(snapshot(folder / "out"))
            put(staging.new, NEW)
            staging.publish(parts)
        assert snapshot(folder / "out") == published
        assert [path.name for path in folder.iterdir()] == ["out"]
    assert [version for version, _ in itertools.groupby(recovered)] == [OLD, published]
    assert recovered.count(OLD) >= 4


def test_a_failed_rename_is_undone_at_once(tmp_path):
    target = LocalLocation(tmp_path / "out")
    put(target, {**OLD, "day=9": b"a file where a folder should be"})
    before = snapshot(tmp_path)
    with pytest.raises(OSError), Staging(target) as staging:
        put(staging.new, {**NEW, "day=9/hour=1/part-0": b"new"})
        staging.publish([*PARTITIONS, "day=9/hour=1"])
    assert snapshot(tmp_path) == before


def test_two_dates_publish_side_by_side(tmp_path):
    target = LocalLocation(tmp_path / "out")
    with Staging(target, "day 1") as first:
        put(first.new, {"day=1/part-0": b"1"})
        with Staging(target, "day 2") as second:
            put(second.new, {"day=2/part-0": b"2"})
            first.publish(["day=1"])
            second.publish(["day=2"])
    assert snapshot(tmp_path) == {"out/day=1/part-0": b"1", "out/day=2/part-0": b"2"}


def test_a_run_that_was_taken_over_publishes_nothing(tmp_path):
    target = LocalLocation(tmp_path / "out")
    with Staging(target) as slow:
        put(slow.new, {"part-0": b"first half"})
        with Staging(target) as retry:
            put(retry.new, {"part-0": b"whole"})
            retry.publish([WHOLE])
        put(slow.new, {"part-1": b"second half"})
        with pytest.raises(RuntimeError, match="took over"):
            slow.publish([WHOLE])
    assert snapshot(tmp_path) == {"out/part-0": b"whole"}
