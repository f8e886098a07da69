"""Delta Lake and Iceberg, for real. Run alone, on Spark 3.5, with the jars of .ci/fetch-jars."""

import os
import sys
from pathlib import Path

import pytest

from spark_impute.etl.config_file import build_job
from spark_impute.etl.errors import CheckFailed, ConfigError
from spark_impute.etl.run import run_job
from tests.etl.helpers import kill_while_writing, write_orders

pytestmark = pytest.mark.lake

FIRST, SECOND = "2024-05-01", "2024-05-02"
FILLED = {FIRST: [10, 20, 20, 20, 90], SECOND: [5, 20, 20, 20, 30]}
KINDS = ["delta path", "delta table", "iceberg table"]


@pytest.fixture(scope="session")
def warehouse(tmp_path_factory):
    return tmp_path_factory.mktemp("warehouse")


@pytest.fixture(scope="session")
def settings(warehouse):
    jars = sorted(Path(os.environ["SPARK_IMPUTE_JARS"]).resolve().glob("*.jar"))
    return {
        "spark.master": "local[2]",
        "spark.ui.enabled": "false",
        "spark.jars": ",".join(map(str, jars)),
        "spark.sql.shuffle.partitions": "2",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.sql.warehouse.dir": str(warehouse / "delta"),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.ice.type": "hadoop",
        "spark.sql.catalog.ice.cache-enabled": "false",
        "spark.sql.catalog.ice.warehouse": str(warehouse / "iceberg"),
    }


@pytest.fixture(scope="session")
def session(settings):
    from pyspark.sql import SparkSession

    assert SparkSession.getActiveSession() is None, "these tests need a process of their own: pytest -m lake"
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    spark = SparkSession.builder.config(map=settings).getOrCreate()
    yield spark
    spark.stop()


class Target:
    """A table that does not exist yet, and runs that write to it."""

    def __init__(self, spark, kind, folder):
        from spark_impute import SimpleImputerModel

        self.spark, self.folder, self.format = spark, folder, kind.split()[0]
        name = {"delta": "default", "iceberg": "ice.db"}[self.format] + f".{folder.name}"
        self.place = {"path": str(folder / "clean")} if kind.endswith("path") else {"table": name}
        self.raw = {"path": str(folder / "raw/orders")}
        write_orders(folder, FIRST, [10.0, 20.0, 20.0, 90.0, None])
        write_orders(folder, SECOND, [20.0, None, 30.0, 5.0, 20.0])
        SimpleImputerModel.fromValues({"amount": 20.0}).save(str(folder / "amount"))
        SimpleImputerModel.fromValues({"channel": "shop"}).save(str(folder / "channel"))

    def run(self, where=None, source=None, model="amount", checks=None, **sink):
        sink = {"format": self.format, "partition_by": ["day"], "mode": "replace_partitions", **sink}
        config = {
            "source": {**(source or self.raw), **({"where": where} if where else {})},
            "model": {"load": str(self.folder / model)},
            "checks": checks or {},
            "sink": {**self.place, **sink},
        }
        return run_job(self.spark, build_job(config))

    def by_day(self, column="amount"):
        reader = self.spark.read.format(self.format)
        rows = (
            reader.load(self.place["path"]) if "path" in self.place else self.spark.table(self.place["table"])
        )
        days = {}
        for day, value in rows.select("day", column).collect():
            days.setdefault(str(day), []).append(value)
        return {day: sorted(filter(None, values)) for day, values in days.items()}


@pytest.mark.parametrize("kind", KINDS)
def test_the_life_of_a_table(session, tmp_path, kind):
    table = Target(session, kind, tmp_path)
    table.run(f"day = '{FIRST}'")
    write_orders(tmp_path, SECOND, [20.0, None, 30.0, 5.0, 20.0], coupon=["a", None, None, None, None])
    for _ in range(2):
        report = table.run(f"day = '{SECOND}'")
    assert (report.counts.rows, report.counts.columns["amount"].filled) == (5, 1)
    assert table.by_day("coupon") == {FIRST: [], SECOND: ["a"]}

    with pytest.raises(ConfigError, match="already exists"):
        table.run(mode="error")
    with pytest.raises(CheckFailed):
        table.run("id > 0", checks={"max_imputed": 0.1})
    with pytest.raises(Exception, match="is not true"):
        table.run("assert_true(id < 4) IS NULL", mode="overwrite")
    with pytest.raises(Exception, match=r"(?i)partition"):
        table.run("id > 0", partition_by=["region"])
    with pytest.raises(ConfigError, match="would delete the rows that the filter leaves out"):
        table.run("id > 0", table.place)
    assert table.by_day() == FILLED

    table.run(f"day = '{FIRST}'", table.place, model="channel")
    assert table.by_day("channel") == {FIRST: ["shop", *["web"] * 4], SECOND: ["web"] * 4}
    report = table.run(f"day = '{FIRST}'", mode="overwrite")
    assert report.counts.rows == 5
    assert table.by_day() == {FIRST: FILLED[FIRST]}


@pytest.mark.parametrize("kind", ["delta path", "iceberg table"])
def test_a_kill_while_writing(session, settings, warehouse, tmp_path, kind):
    table = Target(session, kind, tmp_path)
    table.run()
    write_orders(tmp_path, FIRST, [1.0, None] * 1_000_000)
    ((key, name),) = table.place.items()
    config = f"""
        source = {{ path = "{table.raw["path"]}" }}
        model = {{ load = "{tmp_path}/amount" }}
        sink = {{ {key} = "{name}", mode = "overwrite" }}
    """
    (tmp_path / "job.toml").write_text(config)
    overrides = [f"--set={setting}={value}" for setting, value in settings.items()]
    kill_while_writing(tmp_path if key == "path" else warehouse, "run", tmp_path / "job.toml", *overrides)
    assert table.by_day() == FILLED
    table.run("id < 2")
    assert table.by_day() == {FIRST: [1, 20], SECOND: [20, 20]}
