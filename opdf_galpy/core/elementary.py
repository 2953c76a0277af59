"""Elementary functions made of arithmetic, since library calls stop a loop vectorising."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from . import Array
from .compiler import inline

TINY = 1e-150  # stands in for zero under a division; its square is still a normal float


def _even_series(function: Callable[[Array], Array], end: float, terms: int) -> tuple[float, ...]:
    """Coefficients in x², highest first, of a near-best fit to function(x) / x up to ``end``."""
    fit = Chebyshev.interpolate(lambda z: function(z**0.5) / z**0.5, terms - 1, [0, end**2])
    return tuple(fit.convert(kind=Polynomial).coef[::-1])


_SIN = _even_series(np.sin, np.pi / 2, 8)
FINE, ROUGH = (_even_series(np.arctan, 1.0, terms) for terms in (10, 6))  # to 3e-9 and 1e-5
_ATANH = _even_series(np.arctanh, 0.172, 6)
_EXPM1 = tuple(1 / math.factorial(n) for n in range(9, 0, -1))
_EXP2 = tuple(np.float32(np.log(2) ** n / math.factorial(n)) for n in range(6, -1, -1))
_LN2, _ROOT_HALF = np.log(2), np.sqrt(0.5).view(np.int64)


@inline
def _odd(series: tuple[float, ...], x: float) -> float:
    """x times a series in x² of even length, as two chains that the processor runs side by side."""
    square = x * x
    high, low = series[0], series[1]
    for k in range(2, len(series), 2):
        high, low = high * (square * square) + series[k], low * (square * square) + series[k + 1]
    return x * (high * square + low)


@inline
def sin(x: float) -> float:
    """The sine for ``|x| <= pi / 2``, to 1e-14."""
    return _odd(_SIN, x)


@inline
def _exp_parts(x: float) -> tuple[float, float]:
    """A power of two, and what exp(x) is over that less one."""
    x = at_most(at_least(x, -700.0), 700.0)
    octave = np.floor(x / _LN2 + 0.5)
    rest, series = x - octave * _LN2, 0.0
    for term in _EXPM1:
        series = (series + term) * rest
    return np.int64((np.int64(np.int32(octave)) + 1023) << 52).view(np.float64), series


@inline
def exp(x: float) -> float:
    """The exponential, to 1e-11."""
    power, series = _exp_parts(x)
    return power + power * series


@inline
def single_exp(x: Any) -> Any:
    """The same in single precision, of which a vector holds twice as many."""
    x = at_most(at_least(x, np.float32(-80)), np.float32(80)) * np.float32(1 / _LN2)
    octave = np.floor(x + np.float32(0.5))
    rest, series = x - octave, np.float32(0)
    for term in _EXP2:
        series = series * rest + term
    return series * np.int32((np.int32(octave) + 127) << 23).view(np.float32)


@inline
def expm1(x: float) -> float:
    """The same less one, which is as good near zero."""
    power, series = _exp_parts(x)
    return power * series + (power - 1)


@inline
def log(x: float) -> float:
    """The logarithm of a positive, normal number, to 1e-13."""
    bits = np.float64(x).view(np.int64)
    octave = (bits - _ROOT_HALF) >> 52
    rest = np.int64(bits - (octave << 52)).view(np.float64)
    return np.int32(octave) * _LN2 + 2 * _odd(_ATANH, (rest - 1) / (rest + 1))


@inline
def slope(y: float, x: float) -> float:
    """For ``x, y >= 0``, the smaller over the larger, for `angle`. The origin gives zero."""
    return (x if y > x else y) / ((y if y > x else x) + TINY)


@inline
def angle(ratio: float, steep: bool, series: tuple[float, ...]) -> float:
    """The angle of a point from its `slope` and whether y > x, by FINE or ROUGH."""
    return np.pi / 2 - _odd(series, ratio) if steep else _odd(series, ratio)


@inline
def atan2(y: float, x: float, series: tuple[float, ...]) -> float:
    """The angle of a point with ``x, y >= 0``."""
    return angle(slope(y, x), y > x, series)


@inline
def at_least(x: float, floor: float) -> float:
    """The larger of two numbers, as one instruction. A NaN in ``x`` gives ``floor``."""
    return x if x > floor else floor


@inline
def at_most(x: float, ceiling: float) -> float:
    """The smaller of two numbers, as one instruction. A NaN in ``x`` gives ``ceiling``."""
    return x if x < ceiling else ceiling
