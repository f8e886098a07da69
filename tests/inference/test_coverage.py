"""A small, seeded run of benchmarks/coverage.py. Its limits are three standard errors of so few tables."""

import numpy as np
import pytest

from benchmarks.coverage import simulate


@pytest.mark.parametrize("method", ["draw", "pmm"])
@pytest.mark.parametrize(
    ("scenario", "tables"), [("numbers", 150), ("only categories", 100), ("category", 25)]
)
def test_intervals_cover_the_truth(scenario, tables, method):
    for covered, bias in simulate(scenario, method, tables, m=3, seed=1).values():
        assert covered == pytest.approx(0.95, abs=3 * np.sqrt(0.95 * 0.05 / tables))
        assert abs(bias) < 3 / np.sqrt(tables)


@pytest.mark.parametrize("method", ["single draw", "single mean"])
def test_one_imputation_covers_too_seldom(method):
    assert np.mean([covered for covered, _ in simulate("numbers", method, 500).values()]) < 0.9
