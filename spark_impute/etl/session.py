"""Finds the Spark session that the platform provides, or starts a quiet one on this machine."""

import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spark_impute.etl.errors import EXIT_CRASH, ConfigError, exit_code

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_PLATFORM_VARIABLES = ("PYSPARK_GATEWAY_PORT", "SPARK_REMOTE", "DATABRICKS_RUNTIME_VERSION")
_INSTALL_JAVA = "Install Java 17 or 21 (such as the package openjdk-17-jre-headless, or Temurin)"


@contextmanager
def spark_session(settings: Mapping[str, Any], verbose: bool = False) -> Iterator["SparkSession"]:
    """A session with ``settings``. It is stopped afterwards only if it was started here."""
    require_pyspark()
    from pyspark.sql import SparkSession

    settings = {key: str(v).lower() if isinstance(v, bool) else str(v) for key, v in settings.items()}
    active = SparkSession.getActiveSession()
    if active and not settings:
        yield active
    elif active or "spark.remote" in settings or any(map(os.environ.get, _PLATFORM_VARIABLES)):
        spark = SparkSession.builder.config(map=dict(settings)).getOrCreate()
        with _wheel_on_executors(spark):
            yield spark
    else:
        with _embedded(settings, verbose) as spark:
            yield spark


def require_pyspark() -> None:
    """Say what to install if PySpark is absent."""
    if find_spec("pyspark") is None:
        raise ConfigError(
            "PySpark is not installed. Install it with: pip install pyspark (the [spark] extra)"
        )


@contextmanager
def _wheel_on_executors(spark: "SparkSession") -> Iterator[None]:
    """Spark puts a wheel in ``--py-files`` on the driver's path, but only a .zip on the executors'."""
    wheel, context = Path(__file__).parents[2], vars(spark).get("_sc")
    with tempfile.TemporaryDirectory() as folder:
        if wheel.suffix == ".whl" and context:
            context.addPyFile(str(shutil.copyfile(wheel, Path(folder, "spark_impute.zip"))))
        yield


@contextmanager
def _embedded(settings: Mapping[str, str], verbose: bool) -> Iterator["SparkSession"]:
    from pyspark.sql import SparkSession

    _require_java()
    defaults = {"spark.app.name": "spark-impute", "spark.ui.showConsoleProgress": "false"}
    if settings.get("spark.master", "local").startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        defaults |= _local_settings()
    descriptor, name = tempfile.mkstemp(prefix="spark-impute-", suffix=".log")
    log, spark, keep_log = Path(name), None, False
    try:
        with nullcontext() if verbose else _stderr_to(descriptor):
            try:
                spark = SparkSession.builder.config(map={**defaults, **settings}).getOrCreate()
            except Exception as error:
                said = "\n".join(line for line in log.read_text().splitlines() if line[:1].strip())
                raise ConfigError(
                    f"Spark did not start. {_INSTALL_JAVA}, and check the [spark] settings.\n"
                    f"{said[-1500:] or error}"
                ) from error
        for logger in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
            logging.getLogger(logger).disabled = not verbose
        yield spark
    except Exception as error:
        keep_log = exit_code(error) == EXIT_CRASH and not verbose
        if keep_log:
            error.add_note(f"Spark's log is in {log}")
        raise
    finally:
        os.close(descriptor)
        if not keep_log:
            log.unlink()
        if spark is not None:
            spark.stop()


def _require_java() -> None:
    home = os.environ.get("JAVA_HOME")
    if home and not shutil.which("java", path=os.path.join(home, "bin")):
        raise ConfigError(f"Spark needs Java, and JAVA_HOME ({home}) has none. {_INSTALL_JAVA}, or unset it.")
    if not home and not shutil.which("java"):
        raise ConfigError(f"Spark needs Java, and none was found. {_INSTALL_JAVA}, or set JAVA_HOME.")


def _local_settings() -> dict[str, str]:
    """Spark's own defaults suit a cluster: a 1 GB heap and 200 shuffle partitions."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 0
    return {
        "spark.ui.enabled": "false",
        "spark.driver.memory": f"{max(1, memory // 3 >> 30)}g",
        "spark.sql.shuffle.partitions": str(4 * (os.cpu_count() or 1)),
    }


@contextmanager
def _stderr_to(descriptor: int) -> Iterator[None]:
    """Processes started meanwhile, the JVM among them, keep writing their errors to ``descriptor``."""
    sys.stderr.flush()
    original = os.dup(2)
    os.dup2(descriptor, 2)
    try:
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
