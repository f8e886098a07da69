import tracemalloc

import numpy as np
import pytest
from sklearn.impute import KNNImputer

from spark_impute.kernels.knn import fill_nearest, learn_metric
from spark_impute.kernels.neighbours import build_pool, search
from spark_impute.kernels.relevance import MAX_PREDICTORS, strongest

NAN = np.nan


def knn(train, levels, k=10, weights=None, pooled=None):
    pool = build_pool(np.array(train, dtype=float), levels, weights, pooled)
    metrics = [learn_metric(pool, target, range(len(levels))) for target in range(len(levels))]
    return lambda rows: fill_nearest(np.array(rows, dtype=float), {"pool": pool, "metrics": metrics, "k": k})


def curved(rng, rows):
    t = rng.uniform(-2, 2, rows)
    table = np.column_stack([t, t**2, np.sin(2 * t), rng.normal(size=rows)]) + rng.normal(0, 0.05, (rows, 4))
    return table, np.where(rng.random(table.shape) < 0.2, NAN, table)


@pytest.mark.parametrize("seed", range(12))
def test_search_agrees_with_brute_force(seed):
    rng = np.random.default_rng(seed)
    count, k = int(rng.integers(1, 400)), int(rng.integers(1, 40))
    levels, importance = [0, 3, 0, 2], rng.uniform(0.1, 1, 4)
    queries, donors = (
        np.array([rng.integers(0, n, r) if n else rng.normal(size=r) for n in levels]) for r in (70, count)
    )
    queries[rng.random(queries.shape) < 0.3] = NAN
    apart = queries[:, :, None] - donors[:, None, :]
    terms = np.where(np.array(levels)[:, None, None] > 0, 2 * np.sign(apart) ** 2, apart**2)
    expected = np.nansum(terms * importance[:, None, None], axis=0)
    near = search(queries, donors, levels, importance, k)
    np.testing.assert_allclose(near.distance, np.sort(expected)[:, :k], atol=1e-4)
    np.testing.assert_allclose(np.take_along_axis(expected, near.rows, axis=1), near.distance, atol=1e-4)
    assert all(len(set(row)) == len(row) for row in near.rows.tolist())


def test_a_query_can_be_kept_from_its_own_row():
    points = np.array([[0.0, 1.0, 3.0, 7.0]])
    assert search(points, points, [0], np.ones(1), 1, own=np.arange(4)).rows.ravel().tolist() == [1, 0, 1, 2]


def test_memory_does_not_grow_with_queries_times_donors():
    rng = np.random.default_rng(0)
    queries, donors = rng.normal(size=(3, 3_000)), rng.normal(size=(3, 20_000))
    tracemalloc.start()
    search(queries, donors, [0, 0, 0], np.ones(3), 10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3_000 * 20_000 * 4 / 20


def test_a_fill_is_the_mean_or_the_vote_of_the_nearest_donors():
    fill = knn(
        [[1, 10, 0], [2, 20, 0], [3, 60, 0], [100, 500, 1], [101, 700, 1], [102, 900, 1]], [0, 0, 2], k=2
    )
    np.testing.assert_allclose(fill([[1.2, NAN, NAN], [103, NAN, NAN]]), [[1.2, 15, 0], [103, 800, 1]])


def test_a_row_with_nothing_usable_gets_the_mean_and_the_mode():
    fill = knn([[1, 10, 1], [2, 20, 1], [6, 60, 0]], [0, 0, 2], k=1)
    np.testing.assert_allclose(fill([[NAN, NAN, NAN], [np.inf, NAN, NAN]]), [[3, 30, 1], [np.inf, 30, 1]])


def test_a_weight_of_two_equals_the_row_twice():
    rng = np.random.default_rng(1)
    table, weights = curved(rng, 200)[0], rng.integers(1, 3, 200)
    rows = curved(rng, 100)[1]
    twice = knn(np.repeat(table, weights, axis=0), [0] * 4, k=5)(rows)
    np.testing.assert_allclose(knn(table, [0] * 4, k=5, weights=weights * 1.0)(rows), twice, atol=1e-9)


def test_a_pool_of_rare_levels_wins_only_if_its_fill_is_likelier():
    table = [[0, 1]] * 3 + [[0, 0]] * 2
    assert knn(table, [0, 2])([[0, NAN]])[0, 1] == 1
    assert knn(table, [0, 2], pooled={1: 0.2})([[0, NAN]])[0, 1] == 0


def test_units_row_order_and_batches_change_nothing():
    rng = np.random.default_rng(2)
    train, rows = curved(rng, 500)[1].round(1), curved(rng, 150)[1].round(1)  # many ties
    fill = knn(train, [0] * 4)
    np.testing.assert_array_equal(knn(train[::-1], [0] * 4)(rows), fill(rows))
    np.testing.assert_array_equal(np.vstack([fill(row[None]) for row in rows]), fill(rows))
    units = 2.0 ** np.array([-30, 40, 0, 7])
    np.testing.assert_allclose(knn(train * units, [0] * 4)(rows * units) / units, fill(rows), atol=1e-9)


def test_it_is_at_least_as_accurate_as_scikit_learn():
    rng = np.random.default_rng(3)
    train, (truth, rows) = curved(rng, 1_000)[1], curved(rng, 500)
    scale = np.nanstd(train, axis=0)
    theirs = KNNImputer().fit(train / scale).transform(rows / scale) - truth / scale
    assert np.linalg.norm((knn(train, [0] * 4)(rows) - truth) / scale) < np.linalg.norm(theirs)


def test_a_wide_table_keeps_its_relevant_predictors_even_if_uncorrelated():
    table = np.random.default_rng(4).normal(size=(1_000, 90))
    table[:, 0] = table[:, 77] ** 2
    columns, shares = strongest(build_pool(table, [0] * 90), 0, range(90))
    assert len(columns) == MAX_PREDICTORS
    assert columns[shares.argmax()] == 77
