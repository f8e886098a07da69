"""Mistakes in a config or in flags, which are reported before Spark is imported."""

import inspect
import os
import subprocess
import sys

import pytest

import spark_impute
from spark_impute.core.params import NamedParam
from spark_impute.etl.arguments import METHODS
from spark_impute.etl.config_file import build_job, load_job
from spark_impute.etl.errors import ConfigError
from spark_impute.etl.stages import build_stages, check_stages
from tests.etl.helpers import ROOT, cli

JOB = """
[vars]
day = 2024-05-01
[source]
path = "in/${day}"
[[stages]]
name = "SimpleImputer"
[sink]
path = "out"
"""


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "job.toml"
    path.write_text(JOB)
    return str(path)


def test_set_overrides_variables_and_keys(config):
    job = load_job(
        config,
        [
            "day=007",
            "sink.mode=overwrite",
            "sink.path=2024",
            "checks.max_imputed=0.25",
            'checks.no_gaps=["a"]',
            "stages.0.strategy=median",
            "spark.sql.shuffle.partitions=4",
        ],
    )
    assert (job.source.path, job.sink.path, job.sink.mode) == ("in/007", "2024", "overwrite")
    assert (job.checks.max_imputed, job.checks.no_gaps) == (0.25, ["a"])
    assert job.stages == [{"name": "SimpleImputer", "strategy": "median"}]
    assert job.spark == {"spark.sql.shuffle.partitions": 4}
    assert load_job(config).source.path == "in/2024-05-01"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("sinks.path=x", "sinks: unknown key. Did you mean 'sink'?"),
        ("sink.partitionBy=['a']", "sink.partitionBy: unknown key. Did you mean 'partition_by'?"),
        ("sink.mode=overwite", "sink.mode: 'overwite' is not valid. Did you mean 'overwrite'?"),
        ("sink.mode=replace_partitions", "needs 'sink.partition_by'"),
        ("sink.partition_by=day", "sink.partition_by: expected a list, not 'day'"),
        ("sink.table=t", "either 'sink.path' or 'sink.table'"),
        ("source.csv.encoding=utf-9", "source.csv.encoding: 'utf-9' is unknown"),
        ("source.path=${dy}", "source.path: ${dy} has no value"),
        ("source.path=book.xlsx", "is a spreadsheet"),
        ("dya=2024-05-02", "--set dya: no such variable. Did you mean 'day'?"),
        ("checks.max_imputed=20", "checks.max_imputed: give a share from 0 to 1"),
        ("checks.max_drift=0.1", "needs 'model.load'"),
        ("model.load=m", "either [[stages]] to fit, or 'model.load'"),
        (
            "stages.0.name=SimpelImputer",
            "stages.0.name: 'SimpelImputer' is not a stage. Did you mean 'Simple",
        ),
        (
            "stages.0.stratgy=mean",
            "stages.0.stratgy: SimpleImputer has no such Param. Did you mean 'strategy'?",
        ),
        ("stages.0.inputCls=['a']", "Did you mean 'inputCols'?"),
        ("stages.0.strategy=medain", "stages.0: strategy got 'medain'"),
        ("stages.3.name=x", "--set stages.3.name: the config has no such place"),
        ("day", "expected KEY=VALUE"),
    ],
)
def test_a_mistake_names_its_key(config, capsys, override, message):
    assert cli("run", config, "--set", override) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["out.csv", "--model", "m", "--method", "mean"], "--model applies a saved model"),
        (["out.cvs"], "'.cvs' is no known format"),
        (["out.csv", "--type", "x=nmber"], "Did you mean 'number'?"),
    ],
)
def test_a_mistake_in_flags(capsys, flags, message):
    assert cli("fill", "in.csv", *flags) == 2
    assert message in capsys.readouterr().err


def test_broken_toml_names_the_line(tmp_path):
    (tmp_path / "job.toml").write_text("[source]\npath = in\n")
    with pytest.raises(ConfigError, match="line 2"):
        load_job(str(tmp_path / "job.toml"))


def test_a_table_name_cannot_carry_sql():
    with pytest.raises(ConfigError, match="not a name"):
        build_job({"source": {"table": "t; DROP TABLE t"}})


def test_a_variable_in_a_filter_stays_a_value(config, spark):
    value = "x' OR 'a' = \"a\\ ${env:HOME}"
    rows = spark.createDataFrame([(value,), (f"<{value}>",), ("x",)], "c string")
    job = load_job(config, [f"day={value}", "source.where=c = ${day} OR c = '<${day}>'"])
    assert sorted(row.c for row in rows.filter(job.source.where).collect()) == [f"<{value}>", value]


@pytest.mark.parametrize("name", [name for name in spark_impute.__all__ if name[0].isupper()])
def test_the_quick_check_knows_every_param_of_every_stage(name):
    stage = getattr(spark_impute, name)
    params = [param for param, member in inspect.getmembers(stage) if isinstance(member, NamedParam)]
    if params:
        params += [p.name for p in inspect.signature(stage).parameters.values() if p.kind is p.KEYWORD_ONLY]
    check_stages([{"name": name, **dict.fromkeys(params, 1)}])
    if params and stage.__name__ == name:  # an alias is checked when it is built
        with pytest.raises(ConfigError, match="has no such Param"):
            check_stages([{"name": name, "nonsense": 1}])


def test_stages_nest(spark):
    learner = {"name": "pyspark.ml.regression.GBTRegressor", "maxDepth": 2}
    rules = {"name": "unknown", "b": {"name": "Expr", "sql": "a + 1"}}
    model, column = build_stages(
        [{"name": "ModelImputer", "continuousLearner": learner}, {"name": "ColumnImputer", "rules": rules}]
    )
    assert model.getContinuousLearner().getMaxDepth() == 2
    assert column.getRules()["name"] == "unknown"
    assert isinstance(column.getRules()["b"], spark_impute.Expr)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_is_an_estimator(method):
    assert hasattr(build_stages([METHODS[method]])[0], "fit")


def python(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(
        command, capture_output=True, text=True, cwd=ROOT, env={**os.environ, **environment}
    )


def test_help_and_config_errors_import_nothing_heavy(config):
    code = """
import contextlib, sys
from spark_impute.etl.cli import main
for arguments in (["fill", "--help"], ["run", sys.argv[1], "--set", "stages.0.inputCls=1"]):
    with contextlib.suppress(SystemExit):
        main(arguments)
print({"pyspark", "pandas", "numpy", "pyarrow"} & set(sys.modules))
"""
    done = python(code, config)
    assert "--encoding" in done.stdout
    assert "Did you mean 'inputCols'?" in done.stderr
    assert done.stdout.endswith("set()\n")


def test_without_java_the_error_says_what_to_install(tmp_path):
    (tmp_path / "in.csv").write_text("a\n1\n")
    code = "from spark_impute.etl.cli import main; main()"
    done = python(code, "profile", tmp_path / "in.csv", PATH=str(tmp_path), JAVA_HOME="", SPARK_REMOTE="")
    assert done.returncode == 2
    assert "Install Java 17" in done.stderr
    assert "Traceback" not in done.stderr
