import math

import pytest
from scipy import stats

from spark_impute.kernels.student import critical_value, two_sided_p


@pytest.mark.parametrize("df", [0.3, 1, 2.5, 8.02, 30, 1e3, 9e5, 2e6, 1e9, math.inf])
def test_it_agrees_with_scipy(df):
    for t in (0, 1e-6, -0.5, 1.7, 1.96, 4, 12):
        assert two_sided_p(t, df) == pytest.approx(2 * stats.t.sf(abs(t), df), rel=1e-8, abs=0)
    for confidence in (0.5, 0.95, 0.999):
        assert 2 * stats.t.sf(critical_value(confidence, df), df) == pytest.approx(1 - confidence, rel=1e-8)


def test_almost_no_degrees_of_freedom_give_an_endless_interval():
    assert critical_value(0.95, 0) == critical_value(0.95, 1e-9) == math.inf
