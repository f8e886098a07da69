"""One Spark session for all tests.

SPARK_IMPUTE_CONNECT=1 makes it a client of a local Spark Connect server.
"""

import json
import os
import sys
from pathlib import Path

import pytest

os.environ["PYSPARK_PYTHON"] = sys.executable
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"

CONNECT = os.environ.get("SPARK_IMPUTE_CONNECT") == "1"
SETTINGS = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.connect.grpc.binding.address": "127.0.0.1",
    "spark.driver.memory": "2g",
    # Tests run many tiny jobs, where the optimising compiler costs more than it saves.
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=1g -XX:+UseSerialGC",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "ERROR",
    "spark.sql.shuffle.partitions": "2",
    "spark.default.parallelism": "1",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
}


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.config(map=SETTINGS)
    builder = builder.config("spark.sql.warehouse.dir", str(tmp_path_factory.mktemp("warehouse")))
    session = (builder.remote("local[2]") if CONNECT else builder.master("local[2]")).getOrCreate()
    yield session
    session.stop()


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public tables."""
    if not os.environ.get("SPARK_IMPUTE_DATA"):
        pytest.skip("set SPARK_IMPUTE_DATA to the folder of public tables")
    return Path(os.environ["SPARK_IMPUTE_DATA"]).resolve()


@pytest.fixture(scope="session")
def reference(data_dir):
    """Values computed by other tools."""
    return json.loads((data_dir / "reference.json").read_text())
