"""Pooled results against R's mice, on the kernels.

The figures are from mice 3.15.0:
`mice(table, m, defaultMethod=c(method, "logreg", "polyreg", "polr"), seed=1)`
with text as unordered factors, then `lm` on each table and `pool.scalar`. Each term has its estimate, its
standard error, and the estimate's Monte Carlo error, sqrt(b / m).
"""

import numpy as np
import pandas as pd
import pytest

from benchmarks.coverage import analyse, completions
from spark_impute import pool_estimates
from spark_impute.kernels.bootstrap import Settings, fit_ensemble

M = {("airquality", "pmm"): 200, ("airquality", "norm"): 200, ("boys", "pmm"): 60, ("boys", "norm"): 40}
MICE = {
    ("airquality", "pmm", "Ozone~Solar.R+Wind+Temp"): [
        (0.057469, 0.02237, 0.00067),
        (-3.1168, 0.6661, 0.025),
        (1.5999, 0.2402, 0.0074),
    ],
    ("airquality", "norm", "Ozone~Solar.R+Wind+Temp"): [
        (0.055046, 0.02354, 0.00087),
        (-3.1746, 0.6373, 0.022),
        (1.6685, 0.2484, 0.0088),
    ],
    ("boys", "pmm", "hgt~age+wgt"): [(5.4959, 0.1719, 0.003), (0.30466, 0.04549, 0.00075)],
    ("boys", "pmm", "hc~age+hgt"): [(-0.53697, 0.05795, 0.002), (0.19246, 0.008575, 0.0003)],
    ("boys", "pmm", "tv~age+hgt"): [(1.7082, 0.1302, 0.0098), (-0.11085, 0.01891, 0.0014)],
    ("boys", "norm", "hgt~age+wgt"): [(5.4669, 0.1721, 0.0035), (0.30929, 0.04549, 0.0008)],
    ("boys", "norm", "hc~age+hgt"): [(-0.54627, 0.05682, 0.0022), (0.19445, 0.008395, 0.00031)],
    ("boys", "norm", "tv~age+hgt"): [(1.6602, 0.2085, 0.028), (-0.042372, 0.04714, 0.0069)],
}


@pytest.mark.parametrize(("name", "method"), M)
def test_slopes_and_their_errors_agree_with_mice(data_dir, name, method):
    data, m = pd.read_csv(data_dir / f"{name}.csv"), 40
    levels = [0 if pd.api.types.is_numeric_dtype(data[column]) else data[column].nunique() for column in data]
    coded = [pd.factorize(data[c])[0] if count else data[c] for c, count in zip(data, levels, strict=True)]
    table = np.where(data.isna(), np.nan, np.column_stack(coded))
    ensemble, _ = fit_ensemble(table, levels, Settings(method == "pmm", m))
    tables = completions(ensemble, table, np.random.default_rng(0))
    for formula in (key[2] for key in MICE if key[:2] == (name, method)):
        columns = data.columns.get_indexer(formula.replace("~", "+").split("+"))
        estimates, variances, _ = zip(
            *(analyse(t[:, columns], [0] * len(columns)) for t in tables), strict=True
        )
        ours = pool_estimates(np.array(estimates)[:, 1:], np.array(variances)[:, 1:])
        estimate, error, noise = np.array(MICE[name, method, formula]).T
        assert (np.abs(ours.estimate - estimate) < 4 * np.sqrt(noise**2 + ours.between / m)).all(), formula
        # The between variance is a chi-square, and its share of the total carries that error into the root.
        wobble = ours.between / ours.total * np.sqrt(0.5 / (m - 1) + 0.5 / (M[name, method] - 1))
        assert (np.abs(np.log(ours.std_error / error)) < 0.02 + 3 * wobble).all(), formula
