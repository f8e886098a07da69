from spark_impute import AutoImputer, ChainedImputer, SimpleImputer
from tests.contract.suite import Contract


class TestAuto(Contract):
    imputer = AutoImputer(candidates=[SimpleImputer(), ChainedImputer()], repeats=1)
