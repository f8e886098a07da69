"""A fitted ImputePipeline through MLflow's Spark flavour."""

import pytest

pytestmark = pytest.mark.slow


def test_a_logged_model_loads_and_predicts(spark, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "runs").as_uri())
    monkeypatch.setenv("MLFLOW_DFS_TMP", str(tmp_path / "dfs"))
    monkeypatch.chdir(tmp_path)
    import mlflow.spark
    from pyspark.ml.regression import LinearRegression

    from spark_impute import ImputePipeline, ImputePipelineModel

    train = spark.createDataFrame(
        [(1.0, 3.0), (2.0, 5.0), (6.0, 13.0), (None, 7.0)], "x double, label double"
    )
    model = ImputePipeline(learner=LinearRegression()).fit(train)
    with mlflow.start_run():
        logged = mlflow.spark.log_model(model, "model", pip_requirements=["spark-impute"])
    loaded = mlflow.spark.load_model(logged.model_uri)

    assert isinstance(loaded.stages[0], ImputePipelineModel)
    scored = loaded.transform(spark.createDataFrame([(None,), (10.0,)], "x double"))
    assert [row.prediction for row in scored.collect()] == pytest.approx([7, 21])  # 2x + 1, and the mean is 3
