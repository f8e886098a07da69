import math

import pytest
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.linalg import Vectors, VectorUDT
from pyspark.ml.regression import LinearRegression

from spark_impute import ChainedImputer, ImputeError, ImputePipeline, SimpleImputer
from tests.support import column, frame, schema_of


@pytest.fixture(scope="module")
def assembled(spark):
    rows = [(float(x), 2.0 * x, 3.0 * x) for x in range(1, 20)] + [(None, 8.0, 12.0), (10.0, math.nan, 30.0)]
    assembler = VectorAssembler(inputCols=["a", "b"], outputCol="features", handleInvalid="keep")
    return assembler.transform(frame(spark, "a double, b double, label double", rows)).drop("a", "b")


@pytest.mark.parametrize(
    ("imputer", "expected"), [(SimpleImputer(), [10, 8, 10, 19.4]), (ChainedImputer(), [4, 8, 10, 20])]
)
def test_gaps_are_filled_by_position(assembled, imputer, expected, tmp_path):
    model = imputer.fit(assembled)
    model.save(str(tmp_path / "model"))
    filled = type(model).load(str(tmp_path / "model")).transform(assembled)
    assert filled.schema["features"].metadata == assembled.schema["features"].metadata
    assert [value for vector in column(filled, "features")[-2:] for value in vector] == pytest.approx(
        expected, abs=0.01
    )


def test_vectors_without_metadata_sparse_null_and_of_another_length(spark):
    rows = [(Vectors.sparse(2, {1: 4.0}),), (Vectors.dense(2.0, math.nan),), (None,)]
    df = frame(spark, schema_of(v=VectorUDT()), rows)
    model = SimpleImputer(inputCol="v", outputCol="out", addIndicator=True).fit(df)
    filled = model.transform(df)
    assert repr(column(filled, "out")) == repr([rows[0][0], Vectors.dense(2, 4), Vectors.dense(1, 4)])
    assert column(filled, "v_missing") == [False, True, True]
    with pytest.raises(Exception, match="must all have the length 2"):
        model.transform(frame(spark, df.schema, [(Vectors.dense(1.0),)])).collect()


def test_a_vector_past_the_limit_is_refused_when_named(spark):
    df = frame(spark, schema_of(v=VectorUDT()), [(Vectors.sparse(2**18, {1: 4.0}),)])
    with pytest.raises(ImputeError, match="2,000 positions"):
        SimpleImputer(inputCol="v").fit(df)


def test_a_pipeline_takes_assembled_frames(assembled):
    model = ImputePipeline(imputer=ChainedImputer(), learner=LinearRegression(regParam=1e-6)).fit(assembled)
    assert column(model.transform(assembled), "prediction")[-2:] == pytest.approx([12, 30], abs=0.05)
