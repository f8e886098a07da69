import threading

import numpy as np
import pytest
from pyspark.ml import Estimator, Pipeline, Transformer
from pyspark.ml.classification import DecisionTreeClassifier, GBTClassifier, LogisticRegression, NaiveBayes
from pyspark.ml.feature import StandardScaler
from pyspark.ml.functions import array_to_vector
from pyspark.ml.param.shared import HasPredictionCol
from pyspark.ml.regression import DecisionTreeRegressor, LinearRegression, RandomForestRegressor
from pyspark.sql import functions as F

from spark_impute import ImputeError, ImputeWarning, ModelImputer, ModelImputerModel, SimpleImputer
from spark_impute.imputers.model_fit import MAX_STEPS
from tests.support import column, frame, kinds


class Constant(Transformer):
    def __init__(self, sql):
        super().__init__()
        self.sql = sql

    def _transform(self, dataset):
        return dataset.withColumn("prediction", F.expr(self.sql))


class Foreign(Estimator, HasPredictionCol):
    """A learner from another library, which runs no job."""

    def __init__(self, on_fit=lambda: None):
        super().__init__()
        self.on_fit = on_fit

    def _fit(self, dataset):
        self.on_fit()
        return Constant("1e10D + hash(features)")


def numbers(spark, matrix, names):
    rows = [[None if np.isnan(value) else value for value in row] for row in matrix.tolist()]
    return frame(spark, ", ".join(f"{name} double" for name in names), rows)


def correlated(rows, seed):
    """(the truth, the same with three cells in ten hidden)"""
    random = np.random.default_rng(seed)
    truth = random.normal(size=(rows, 1)) * [1, 2, -1] + 0.2 * random.normal(size=(rows, 3))
    return truth, np.where(random.random(truth.shape) < 0.3, np.nan, truth)


def test_one_round_is_weighted_least_squares_on_the_initial_fills(spark):
    _, holes = correlated(60, 0)
    weights = np.arange(60) % 3
    df = numbers(spark, np.column_stack([holes, weights]), ["features", "prediction", "c", "w"])
    imputer = ModelImputer(
        continuousLearner=LinearRegression(),
        initialImputer=SimpleImputer(strategy="max"),
        weightCol="w",
        bounds={"c": (None, None)},
    )
    model = imputer.fit(df)
    low, high = np.nanmin(holes[weights > 0], axis=0), np.nanmax(holes[weights > 0], axis=0)
    start, expected = np.where(np.isnan(holes), high, holes), holes.copy()
    low[2], high[2] = -np.inf, np.inf
    for j in range(3):
        seen, design = ~np.isnan(holes[:, j]), np.column_stack([np.ones(60), np.delete(start, j, axis=1)])
        twice = np.repeat(np.flatnonzero(seen), weights[seen])
        slopes = np.linalg.lstsq(design[twice], holes[twice, j], rcond=None)[0]
        expected[~seen, j] = np.clip(design[~seen] @ slopes, low[j], high[j])
    np.testing.assert_allclose(model.transform(df.drop("w")).collect(), expected, atol=1e-8)
    np.testing.assert_allclose(model.models["c"].coefficients, slopes[1:], atol=1e-8)


def test_a_large_table_gives_the_linear_model_that_spark_fits_on_its_rows(spark):
    df = spark.range(16_000, numPartitions=2).selectExpr(
        "1e3D + sin(id) AS x",
        "IF(id % 5 = 0, 'never with y', IF(id % 3 = 0, 'b', 'a')) AS c",
        "IF(id % 5 = 0, NULL, 3 * sin(id) + cos(7 * id) + IF(id % 3 = 0, 2, 0)) AS y",
        "id % 4 AS w",
    )
    learner = LinearRegression(regParam=0.1, elasticNetParam=0.5, tol=1e-12)
    ours = ModelImputer(continuousLearner=learner, inputCols=["y"], weightCol="w").fit(df)
    assert ours.featureNames == {"y": ["x", "c=b", "c=never with y"]}
    features = array_to_vector(F.expr("array(x, IF(c = 'b', 1D, 0D), 0D)")).alias("features")
    theirs = learner.setWeightCol("w").fit(df.dropna().select(features, df.y.alias("label"), "w"))
    np.testing.assert_allclose(ours.models["y"].coefficients, theirs.coefficients, atol=1e-5)
    assert ours.models["y"].intercept == pytest.approx(theirs.intercept, rel=1e-5)
    assert ours.models["y"].summary.numInstances == 8


def test_chained_rounds_are_more_accurate(spark):
    truth, holes = correlated(400, 1)
    df = numbers(spark, holes, "abc")
    some = ~np.isnan(holes).all(axis=1)

    def error(rounds):
        model = ModelImputer(continuousLearner=LinearRegression(), maxIter=rounds).fit(df)
        return np.sqrt(((np.array(model.transform(df).collect()) - truth)[some] ** 2).mean())

    assert error(3) < 0.8 * error(1)


def test_the_plan_stops_growing_and_filters_do_not_blow_it_up(spark):
    df = numbers(spark, np.where(np.eye(5, 4), np.nan, np.arange(20.0).reshape(5, 4)), "abcd")
    model = ModelImputer(continuousLearner=Foreign(), maxIter=5).fit(df)
    assert len(model.state["rounds"]) == 4
    assert model.transform(df).where("d = 19").count() == 2


def test_columns_are_fitted_together_and_nothing_stays_cached(spark):
    df = frame(spark, "a int, b int", [(1, 2), (2, None), (3, 5)])
    both = threading.Barrier(2, timeout=30)
    assert set(ModelImputer(continuousLearner=Foreign(both.wait)).fit(df).models) == {"a", "b"}
    manager = (
        None if "connect" in type(spark).__module__ else spark._jsparkSession.sharedState().cacheManager()
    )
    spark.catalog.clearCache()
    with pytest.raises(ImputeError, match="Foreign could not learn column 'a': division by zero"):
        ModelImputer(continuousLearner=Foreign(lambda: 1 / 0)).fit(df)
    assert manager is None or manager.isEmpty()


@pytest.mark.parametrize(
    "learner",
    [
        lambda: DecisionTreeClassifier(),
        lambda: GBTClassifier(maxIter=1, maxDepth=2),
        lambda: NaiveBayes(),
        lambda: LogisticRegression(maxIter=5, featuresCol="in", labelCol="out", predictionCol="c"),
    ],
    ids=["tree", "two classes only", "counts only", "own column names"],
)
def test_classifiers(spark, learner):
    rows = [(-5.0, "low"), (0.0, "mid"), (5.0, "high")] * 4 + [(-5.0, None), (0.0, None), (5.0, None)]
    df = frame(spark, "x double, c string", rows)
    model = ModelImputer(discreteLearner=learner()).fit(df)
    assert column(model.transform(df), "c")[-3:] == ["low", "mid", "high"]
    assert kinds(model) == {("x", "no_learner")}


def test_a_saved_tree_can_be_read(spark, tmp_path):
    rows = [("a", 10, 1), ("b", 20, 1), ("c", 10, 1)] * 3 + [("b", None, 2), (None, 20, 2)]
    df = frame(spark, "c string, y int, unused int", rows)
    imputer = ModelImputer(
        continuousLearner=DecisionTreeRegressor(), predictorCols={"y": ["c"]}, inputCols=["c", "y"]
    )
    with pytest.warns(ImputeWarning, match="'c' is left as it is, because discreteLearner is not set"):
        imputer.fit(df).save(str(tmp_path / "model"))
    model = ModelImputerModel.load(str(tmp_path / "model"))
    assert model.transform(df).collect()[-2:] == [("b", 20, 2), (None, 20, 2)]
    assert (model.featureNames, model.levels) == ({"y": ["c"]}, {"c": ["b", "a", "c"]})
    assert "feature 0 in {" in model.models["y"].toDebugString


def test_the_label_predicts_only_on_request(spark):
    df = frame(
        spark, "x double, label double", [(0.0, 0.0), (10.0, 1.0), (20.0, 2.0), (None, 2.0), (10.0, 1.0)]
    )
    scaled = Pipeline(stages=[StandardScaler(inputCol="raw", outputCol="features"), LinearRegression()])
    blind = ModelImputer(continuousLearner=scaled).fit(df)
    assert column(blind.transform(df), "x")[3] == pytest.approx(10)
    assert kinds(blind) == {("x", "fallback")}
    model = ModelImputer(continuousLearner=scaled, useLabel=True).fit(df)
    assert column(model.transform(df), "x")[3] == pytest.approx(20)
    assert column(model.transform(df.drop("label")), "x")[3] == pytest.approx(12)  # at the mean label


def test_a_mean_far_above_the_spread_loses_no_accuracy(spark):
    df = frame(spark, "x double, y double", [(1e9 + n / 8, None if n == 2 else n * 1e-9) for n in range(9)])
    model = ModelImputer(continuousLearner=LinearRegression(), inputCols=["y"]).fit(df)
    assert column(model.transform(df), "y")[2] == pytest.approx(2e-9, rel=1e-6, abs=0)


def test_a_grid_reaches_the_nested_stages(spark):
    forest, initial = RandomForestRegressor(numTrees=2, maxDepth=1), SimpleImputer()
    imputer = ModelImputer(continuousLearner=forest, initialImputer=initial, inputCols=["y"])
    df = frame(spark, "x int, y int", [(1, 1), (2, 2), (9, None)])
    model = imputer.fit(df, {forest.numTrees: 3, initial.strategy: "max"})
    assert (model.models["y"].getNumTrees, model.state["initial"].fillValues["x"]) == (3, 9)
    assert (forest.getNumTrees(), model.models["y"].getSeed()) == (2, 0)


def test_errors(spark):
    df = spark.sql("SELECT 1 AS x, 1 AS w")
    with pytest.raises(ImputeError, match="has no learner"):
        ModelImputer().fit(df)
    with pytest.raises(ImputeError, match=r"continuousLearner .* must be an unfitted Spark regressor"):
        ModelImputer(continuousLearner=NaiveBayes())
    with pytest.raises(ImputeError, match="Foreign takes no weights"):
        ModelImputer(continuousLearner=Foreign(), weightCol="w").fit(df)
    with pytest.raises(ImputeError, match="Set it on the ModelImputer"):
        ModelImputer(continuousLearner=LinearRegression(weightCol="w")).fit(df)
    wide = spark.range(2).selectExpr(*(f"id AS c{n}" for n in range(MAX_STEPS // 2 + 1)))
    with pytest.raises(ImputeError, match=f"at most {MAX_STEPS} steps"):
        ModelImputer(continuousLearner=Foreign()).fit(wide)
