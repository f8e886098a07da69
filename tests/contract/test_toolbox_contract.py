from pyspark.ml.classification import DecisionTreeClassifier
from pyspark.ml.regression import LinearRegression

from spark_impute import (
    AsValueImputer,
    ColumnImputer,
    Expr,
    Lookup,
    ModelImputer,
    RandomImputer,
    SimpleImputer,
)
from tests.contract.suite import Contract


class TestRandom(Contract):
    imputer = RandomImputer()


class TestAsValue(Contract):
    imputer = AsValueImputer()
    reshapes = True


class TestModel(Contract):
    imputer = staticmethod(
        lambda df: ModelImputer(
            continuousLearner=LinearRegression(), discreteLearner=DecisionTreeClassifier()
        )
    )


class TestColumn(Contract):
    @staticmethod
    def imputer(df):
        rules = {
            "text": "it's",
            "a.b": Expr("coalesce(3 * (127 - tiny), 0)"),
            "flag": Lookup("text", {"it's": False}, default=True),
            "x`y": RandomImputer(),
            "day": SimpleImputer(strategy="max"),
        }
        return ColumnImputer(rules=rules if "text" in df.columns else None, defaultRule=SimpleImputer())
