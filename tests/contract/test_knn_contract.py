from spark_impute import KNNImputer
from tests.contract.suite import Contract


class TestKNN(Contract):
    imputer = KNNImputer(k=3)
