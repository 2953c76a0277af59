"""Sums of a few densities that are known by their logarithms."""

import numpy as np

from . import Array
from .compiler import filled, given, kernel
from .elementary import at_least, exp, log


@kernel(given(2), filled(1), filled(2))
def _mix(logs: Array, top: Array, shares: Array) -> None:
    sums = np.zeros(len(top))
    top[:] = logs[0]
    for part in logs[1:]:
        for n in range(len(top)):
            top[n] = at_least(part[n], top[n])
    for k, part in enumerate(logs):
        for n in range(len(top)):
            gap = part[n] - top[n]
            shares[k, n] = share = exp(gap) if gap > -700 else 0.0 if gap < 0 else np.nan
            sums[n] += share
    for n in range(len(top)):
        top[n] += np.nan if np.isnan(sums[n]) else log(sums[n])
    for k in range(len(logs)):
        for n in range(len(top)):
            shares[k, n] /= sums[n]


def mixed(logs: Array) -> tuple[Array, Array]:
    """ln of the sum of exp(logs) over the parts (rows), and each part's share of it."""
    if len(logs) == 1:
        return logs[0], np.ones(logs.shape)
    total, shares = np.empty(logs.shape[1]), np.empty(logs.shape)
    _mix(np.ascontiguousarray(logs), total, shares)
    return total, shares
