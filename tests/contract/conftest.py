import pytest

from spark_impute.testing import Tables


@pytest.fixture(scope="session")
def tables(spark, tmp_path_factory):
    return Tables(spark, str(tmp_path_factory.mktemp("contract")))
