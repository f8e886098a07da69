"""Student's t distribution, for any positive degrees of freedom, infinity included."""

from __future__ import annotations

import math
from statistics import NormalDist

#: Beyond this many degrees of freedom, a correction to the normal is more accurate than the beta function.
_LARGE = 1e6


def _beta_fraction(a: float, b: float, x: float) -> float:
    """The continued fraction of the incomplete beta function, by Lentz's method."""
    upper, lower = 1.0, 1 / (1 - (a + b) * x / (a + 1))
    value = lower
    for n in range(1, 10_000):
        even = n * (b - n) * x / ((a + 2 * n - 1) * (a + 2 * n))
        odd = -(a + n) * (a + b + n) * x / ((a + 2 * n) * (a + 2 * n + 1))
        for term in (even, odd):
            upper, lower = (1 + term / upper) or 1e-300, 1 / ((1 + term * lower) or 1e-300)
            value *= upper * lower
        if abs(upper * lower - 1) < 1e-15:
            break
    return value


def two_sided_p(t: float, df: float) -> float:
    """The probability of a value at least as far from 0 as `t`."""
    square = t * t
    if math.isnan(square) or not df > 0:
        return math.nan
    if square == 0 or math.isinf(square):
        return float(square == 0)
    if df > _LARGE:
        if not math.isinf(df):
            square = df * math.log1p(square / df) * (1 - 0.5 / df)
        return math.erfc(math.sqrt(square / 2))
    a, x, rest = df / 2, df / (df + square), square / (df + square)
    log_beta = math.lgamma(a) + math.lgamma(0.5) - math.lgamma(a + 0.5)
    front = math.exp(-a * math.log1p(square / df) - log_beta) * math.sqrt(rest)
    if x < (a + 1) / (a + 2.5):
        return front * _beta_fraction(a, 0.5, x) / a
    return 1 - 2 * front * _beta_fraction(0.5, a, rest)


def critical_value(confidence: float, df: float) -> float:
    """The t such that the range from -t to t has probability `confidence`."""
    if not df > 0:
        return math.inf if df == 0 else math.nan
    low = high = -NormalDist().inv_cdf((1 - confidence) / 2)
    while two_sided_p(high, df) > 1 - confidence:
        low, high = high, 2 * high
        if high > 1e100:
            return math.inf
    while high - low > 1e-13 * high:
        middle = (low + high) / 2
        low, high = (middle, high) if two_sided_p(middle, df) > 1 - confidence else (low, middle)
    return high
