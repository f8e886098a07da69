import numpy as np
import pytest

from spark_impute.kernels.chi_square import chi_square_tail
from spark_impute.kernels.em import fit_gaussian
from spark_impute.kernels.gaussian import expand
from spark_impute.kernels.little import Sums, contrasts, pattern_means, pattern_sums, statistic
from tests.diagnostics.little_by_the_book import by_the_book, correlated


def sums_of(table, tol=1e-9, shift=0.0):
    fit = fit_gaussian(table, [0] * table.shape[1], ridge=0.0, tol=tol, max_iter=500)
    gaussian = {**fit.gaussian, "mean": fit.gaussian["mean"] + shift}
    return Sums(*pattern_sums(*pattern_means(expand(table, fit.design)), gaussian))


@pytest.mark.parametrize(("columns", "missing"), [(2, 0.4), (5, 0.2), (4, [0, 0.1, 0.5, 0.85])])
def test_statistic_follows_the_definition(columns, missing):
    table = correlated(columns, 300, columns, missing)
    assert statistic(sums_of(table)) == pytest.approx(by_the_book(table, 400), rel=1e-6)


def test_an_error_in_the_mean_does_not_reach_the_statistic():
    table = correlated(0, 2_000, 3, 0.2)
    assert statistic(sums_of(table, shift=0.1)) == pytest.approx(statistic(sums_of(table)))


def test_about_one_in_twenty_is_rejected_under_mcar():
    tails = np.array(
        [chi_square_tail(*statistic(sums_of(correlated(n, 400, 4, 0.15), 1e-3))) for n in range(600)]
    )
    assert (tails < 0.05).mean() == pytest.approx(0.05, abs=0.02)
    assert tails.mean() == pytest.approx(0.5, abs=0.04)


def test_contrasts_are_differences_of_means():
    table = correlated(1, 500, 3, [0.3, 0.2, 0])
    gappy, other, difference, _ = contrasts(sums_of(table))
    assert list(zip(gappy, other, strict=True)) == [(0, 1), (0, 2), (1, 0), (1, 2)]
    for i, j, found in zip(gappy, other, difference, strict=True):
        gap, values = np.isnan(table[:, i]), table[:, j]
        assert found == pytest.approx(
            (np.nanmean(values[gap]) - np.nanmean(values[~gap])) / np.nanstd(values)
        )
