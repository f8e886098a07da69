"""The upper tail of the chi-square distribution."""

from __future__ import annotations

import math

import numpy as np


def chi_square_tail(statistic: float, df: int) -> float:
    """P(X > statistic) for `df` degrees of freedom, from 1 up.

    With x = statistic / 2, the tail is the sum of x^a e^-x / a! over a = df/2 - 1, df/2 - 2, ... down to 0
    or 1/2, plus erfc(sqrt(x)) for odd `df`. Only terms within some 10 sqrt(x) of the largest one count.
    """
    x = statistic / 2
    if x <= 0:
        return 1.0
    first, terms = df % 2 / 2, df // 2
    peak, reach = int(min(x, terms)), int(10 * math.sqrt(min(x, terms))) + 50
    powers = first + np.arange(max(peak - reach, 0), min(peak + reach, terms))
    logs = powers * math.log(x) - x - np.array([math.lgamma(power + 1) for power in powers])
    return min(float(np.exp(logs).sum()) + (math.erfc(math.sqrt(x)) if first else 0.0), 1.0)
