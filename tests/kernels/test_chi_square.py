import pytest

from spark_impute.kernels.chi_square import chi_square_tail

stats = pytest.importorskip("scipy.stats")


@pytest.mark.parametrize("df", [1, 2, 3, 5, 14, 101, 5_000, 700_001, 80_000_000])
def test_tail_agrees_with_scipy(df):
    for tail in (1 - 1e-9, 0.9, 0.5, 0.05, 1e-6, 1e-40, 1e-250):
        statistic = stats.chi2.isf(tail, df)
        assert chi_square_tail(statistic, df) == pytest.approx(stats.chi2.sf(statistic, df), rel=1e-6, abs=0)


def test_extremes():
    assert chi_square_tail(0.0, 3) == 1
    assert chi_square_tail(1e-3, 10_000) == 1
    assert chi_square_tail(1e15, 7) == 0
