from spark_impute import BoostedImputer
from tests.contract.suite import Contract


class TestBoosted(Contract):
    imputer = BoostedImputer()
