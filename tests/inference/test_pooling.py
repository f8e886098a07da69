import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from spark_impute import ImputeError, pool_estimates

MICE_NAMES = {
    "estimate": "qbar",
    "within": "ubar",
    "between": "b",
    "total": "t",
    "ci_low": "ci95_low",
    "ci_high": "ci95_high",
    **{name: name for name in ("df", "riv", "fmi", "std_error", "statistic", "p_value")},
}


def test_it_reproduces_mice(reference):
    example = reference["rubin_example"]
    for theirs in example["pooled"]:
        ours = pool_estimates(**example["inputs"][theirs["term"]], df_complete=example["dfcom"])
        for name, their_name in MICE_NAMES.items():
            assert getattr(ours, name) == pytest.approx(theirs[their_name], rel=1e-9), name
    ours, theirs = pool_estimates(**example["inputs"]["bmi"]), example["bmi_infinite_dfcom"]
    assert (ours.df, ours.riv, ours.fmi) == pytest.approx(
        (theirs["df"], theirs["r"], theirs["fmi"]), rel=1e-9
    )


def test_a_case_worked_by_hand():
    pooled = pool_estimates(
        [1, 2, 3], [1, 2, 3], confidence=0.9
    )  # within 2, between 1, total 10/3, share 0.4
    assert (pooled.estimate, pooled.total, pooled.riv, pooled.df) == pytest.approx((2, 10 / 3, 2 / 3, 12.5))
    assert (pooled.ci_low, pooled.ci_high) == pytest.approx(stats.t.interval(0.9, 12.5, 2, math.sqrt(10 / 3)))
    assert isinstance(pooled.estimate, float)


def test_named_terms_are_matched_by_name():
    estimates = [{"a": 1, "b": 10}, pd.Series({"b": 30, "a": 3})]
    table = pool_estimates(estimates, [{"b": 4, "a": 1}, {"a": 1, "b": 4}]).to_pandas()
    assert table[["estimate", "within"]].to_dict("index") == {
        "a": {"estimate": 2, "within": 1},
        "b": {"estimate": 20, "within": 4},
    }
    frames = pd.DataFrame({"a": [1, 3], "b": [10, 30]}), pd.DataFrame({"b": [4, 4], "a": [1, 1]})
    pd.testing.assert_frame_equal(pool_estimates(*frames).to_pandas(), table)
    assert pool_estimates(np.array([[1, 10], [3, 30]]), [[1, 4], [1, 4]]).estimate.tolist() == [2, 20]


def test_tables_that_agree_lose_no_information():
    pooled = pool_estimates([0.1] * 3, [4] * 3)
    assert (pooled.df, pooled.fmi, pooled.riv, pooled.std_error) == (math.inf, 0, 0, 2)
    assert pooled.ci_high == pytest.approx(0.1 + 2 * stats.norm.ppf(0.975))
    assert pool_estimates([0.1] * 3, [4] * 3, 20).df == pytest.approx(21 / 23 * 20)


def test_estimates_without_variance():
    exact, uncertain = pool_estimates([5, 5], [0, 0]), pool_estimates([1, 2, 3], [0, 0, 0])
    assert (exact.ci_low, exact.ci_high, exact.p_value) == (5, 5, 0)
    assert (uncertain.df, uncertain.fmi, uncertain.riv) == (2, 1, math.inf)


@pytest.mark.parametrize(
    ("arguments", "mention"),
    [
        (([1], [1]), "at least 2"),
        (([], []), "at least 2"),
        ((1, 1), "one entry per imputation"),
        (([[1, 2], [1]], [[1, 2], [1]]), "one entry per imputation"),
        (([1, 2], [1, 2, 3]), "shape"),
        (([[1, 2]] * 2, [np.eye(2)] * 2), "diagonal"),
        (([1, math.nan], [1, 1]), "imputation 2 is nan"),
        (([1, None], [1, 1]), "imputation 2 is nan"),
        (([1, 2], [-1, 1]), "imputation 1 is -1"),
        (([{"a": 1}, {"b": 1}], [[1], [1]]), "not in the estimates"),
        (([1, 2], [1, 1], 0), "df_complete"),
    ],
)
def test_bad_input_is_refused(arguments, mention):
    with pytest.raises(ImputeError, match=mention):
        pool_estimates(*arguments)


def test_confidence_is_a_share():
    with pytest.raises(ImputeError, match="confidence is 95"):
        pool_estimates([1, 2], [1, 1], confidence=95)
