from spark_impute import SimpleImputer
from tests.contract.suite import Contract


class TestSimple(Contract):
    imputer = SimpleImputer()
