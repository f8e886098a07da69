from spark_impute import ChainedImputer
from tests.contract.suite import Contract


class TestChained(Contract):
    imputer = ChainedImputer()
