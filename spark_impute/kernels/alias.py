"""Walker's alias method: a draw from any discrete distribution in constant time."""

from __future__ import annotations

import numpy as np


def alias_table(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(keep, other): pick a slot i uniformly, then take i with probability `keep[i]`, else `other[i]`."""
    keep = (weights / weights.max() * len(weights) / (weights / weights.max()).sum()).tolist()
    other = list(range(len(keep)))
    light = [slot for slot, share in enumerate(keep) if share < 1]
    heavy = [slot for slot, share in enumerate(keep) if share >= 1]
    while light and heavy:
        slot, donor = light.pop(), heavy[-1]
        other[slot] = donor
        keep[donor] -= 1 - keep[slot]
        if keep[donor] < 1:
            light.append(heavy.pop())
    return np.clip(keep, 0, 1), np.array(other)
