"""The linear model against textbook formulas, without Spark."""

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from spark_impute.kernels.em import fit_gaussian, standardise
from spark_impute.kernels.linear_fill import fill_means, predictor
from spark_impute.kernels.moments import expected_moments


def correlated(rows, columns, seed=0):
    random = np.random.default_rng(seed)
    return random.normal(size=(rows, columns)) @ random.normal(size=(columns, columns)) + np.arange(columns)


def hide(table, share, seed=1):
    return np.where(np.random.default_rng(seed).random(table.shape) < share, np.nan, table)


def in_units(fit):
    scale = fit.design["scale"]
    return fit.gaussian["mean"] * scale + fit.design["center"], fit.gaussian["covariance"] * np.outer(
        scale, scale
    )


def fill(fit, table):
    return fill_means(table, predictor(fit.design, fit.gaussian))


@pytest.mark.parametrize("name", ["enders", "airquality", "nhanes"])
def test_estimates_are_the_maximum_likelihood_ones(data_dir, reference, name):
    table = pd.read_csv(data_dir / f"{name}.csv").to_numpy(float)
    mean, covariance = in_units(fit_gaussian(table, [0] * table.shape[1], ridge=0.0, tol=1e-9, max_iter=500))
    expected = reference["little"][name]["computed"]
    np.testing.assert_allclose(mean, expected["mean"], rtol=1e-6)
    np.testing.assert_allclose(covariance, expected["covariance"], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("columns", [5, 60])
def test_a_fill_is_the_conditional_mean(columns):
    table = hide(correlated(600, columns), 0.3)
    fit = fit_gaussian(table, [0] * columns, max_iter=5)
    mean, covariance = in_units(fit)
    for row, filled in zip(table[:40], fill(fit, table), strict=False):
        gap = np.isnan(row)
        pull = np.linalg.solve(covariance[np.ix_(~gap, ~gap)], (row - mean)[~gap])
        np.testing.assert_allclose(filled[gap], mean[gap] + covariance[np.ix_(gap, ~gap)] @ pull, atol=1e-7)
        np.testing.assert_array_equal(filled[~gap], row[~gap])


@pytest.mark.parametrize("columns", [3, 20, 70])
def test_a_fill_is_the_same_to_the_last_bit_in_any_batch(columns):
    table = hide(correlated(500, columns), 0.2)
    fit = fit_gaussian(table, [0] * columns, max_iter=3)
    whole = fill(fit, table)
    for rows in (slice(7, 8), slice(3, 200), slice(None, None, -3)):
        np.testing.assert_array_equal(fill(fit, table[rows]), whole[rows])


def test_categories_follow_linear_discriminant_analysis():
    random = np.random.default_rng(0)
    codes = random.choice(3, 3000, p=[0.5, 0.2, 0.3])
    numbers = (
        random.normal(size=(3000, 2)) + np.c_[codes * 2.0, codes * 1.0]
    )  # the middle class is masked in a regression
    fit = fit_gaussian(np.c_[codes, numbers], [3, 0, 0], ridge=0.0, tol=1e-8)
    filled = fill(fit, np.c_[np.full(3000, np.nan), numbers])[:, 0]
    assert (filled == LinearDiscriminantAnalysis().fit(numbers, codes).predict(numbers)).mean() > 0.999


def test_a_weight_of_two_is_the_row_twice():
    table, weights = hide(correlated(80, 4), 0.2), np.arange(80) % 3 + 1
    weighted = fit_gaussian(table, [0] * 4, weights.astype(float), tol=1e-9)
    repeated = fit_gaussian(np.repeat(table, weights, axis=0), [0] * 4, tol=1e-9)
    np.testing.assert_allclose(fill(weighted, table), fill(repeated, table), atol=1e-6)


def test_exact_relations_stay_exact():
    table = correlated(60, 3)
    table = np.c_[table, table[:, 0] + table[:, 1], np.full(60, 7.0)]
    holed = table.copy()
    holed[:10, 3] = holed[10:20, 0] = holed[20:25, 4] = np.nan
    np.testing.assert_allclose(fill(fit_gaussian(holed, [0] * 5, tol=1e-7), holed), table, atol=2e-4)


def test_a_rarely_observed_column_converges_to_its_regression():
    table = correlated(40_000, 4)
    table[40:, 3] = np.nan
    fit = fit_gaussian(table, [0] * 4, ridge=0.0)
    ones = np.c_[np.ones(40_000), table[:, :3]]
    assert fit.converged
    assert len(fit.trace) < 10
    np.testing.assert_allclose(
        fill(fit, table)[40:, 3],
        ones[40:] @ np.linalg.lstsq(ones[:40], table[:40, 3], rcond=None)[0],
        atol=1e-5,
    )


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_a_sample_and_a_few_full_passes_reach_the_fit_on_all_rows(share):
    table = hide(correlated(60_000, 6), share)
    design = standardise(table, [0] * 6)
    exact = fit_gaussian(table, [0] * 6, tol=1e-7)
    fit = fit_gaussian(
        table[:10_000],
        [0] * 6,
        np.full(10_000, 6.0),
        design=design,
        full_pass=lambda *model: expected_moments(table, None, *model),
    )
    assert fit.converged
    assert 1 <= sum(step.rows == "all" for step in fit.trace) <= 3
    np.testing.assert_allclose(fit.gaussian["covariance"], exact.gaussian["covariance"], atol=1e-3)
    np.testing.assert_allclose(fit.gaussian["mean"], exact.gaussian["mean"], atol=1e-3)


def test_more_columns_than_rows_give_finite_fills_no_worse_than_the_mean():
    table = np.random.default_rng(0).normal(size=(230, 60))
    holed = hide(table, 0.2)
    errors = (fill(fit_gaussian(holed[:30], [0] * 60), holed[30:]) - table[30:])[np.isnan(holed[30:])]
    assert np.sqrt(np.mean(errors**2)) < 1.15


@pytest.mark.parametrize("ridge", [0.0, None])
@pytest.mark.parametrize("seed", range(3))
def test_collinear_columns_that_go_missing_together_need_no_ridge(seed, ridge):
    base = correlated(3000, 3, seed)
    table = np.c_[base, 2 * base[:, 0], base[:, 0] + base[:, 1], base.sum(axis=1)]
    holed = hide(table, 0.3)
    filled = fill(fit_gaussian(holed, [0] * 6, ridge=ridge, tol=1e-9), holed)
    twin_known = ~np.isnan(holed[:, 3])
    np.testing.assert_allclose(filled[twin_known, 0], table[twin_known, 0], atol=1e-4)
