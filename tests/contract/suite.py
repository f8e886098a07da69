"""An imputer joins the contract with a subclass of `Contract` in a file of this folder."""

import pytest

from spark_impute.testing import CHECKS, Subject


class Contract:
    #: An estimator with no columns set, or `staticmethod(lambda df: estimator)`.
    imputer = None
    #: Whether it adds columns or changes types by design.
    reshapes = False

    @pytest.fixture(scope="class")
    @classmethod
    def subject(cls, tables):
        return Subject(cls.imputer, tables, reshapes=cls.reshapes)

    @pytest.mark.parametrize("rule", CHECKS)
    def test_rule(self, subject, rule):
        CHECKS[rule](subject)
