from spark_impute import ChainedImputer
from tests.contract.suite import Contract


class TestDraw(Contract):
    imputer = ChainedImputer(method="draw")


class TestPredictiveMeanMatching(Contract):
    imputer = ChainedImputer(method="pmm")
