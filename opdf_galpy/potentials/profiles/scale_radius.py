"""The radius at which a density has slope -2."""

import numpy as np

from ...core import Array
from .from_data import CELL
from .profile import EMPTY, Profile, TabulatedProfile
from .tabulate import GRID


def scale_radius(profile: Profile, noisy: bool = False) -> float | None:
    """Where the density falls through a slope of -2, which is at a peak of dM/dr.

    Of several, the outermost clear one is the halo's. A ``noisy`` table is read on its own cells
    and smoothed over a factor of 4.5 on each side, and its highest significant peak is taken.
    """
    from scipy.signal import find_peaks  # which brings all of scipy.stats

    r, width = np.geomspace(GRID[0], GRID[-1], 1400), 0.3
    if noisy and isinstance(profile, TabulatedProfile):
        # One knot to a cell at most, so that a long table is as quick and smooth as a short one.
        cells = np.floor(np.log(profile.radii) / (CELL / 2))
        r, width = profile.radii[np.unique(cells, return_index=True)[1]], 1.5
    m = profile.mass(r)
    x, shells = np.log(r[:-1] * r[1:]) / 2, np.maximum(np.diff(m), EMPTY)
    y, weights = np.log(shells / np.diff(r)), np.sqrt(shells)
    kernel = np.exp(-0.5 * ((x[:, None] - x) / (width / 4)) ** 2)
    smooth = kernel @ y / kernel.sum(axis=1)
    # Beyond a halo's edge, the only peaks are those of rounding.
    filled = np.diff(m) / np.diff(np.log(r)) > 0.02 * m[1:]
    peaks, found = find_peaks(smooth, prominence=1e-3)
    # A halo stands well clear of a bulge, which the ripples of an expansion do not.
    clear = (found["prominences"] > 0.2) & (not noisy)
    ranked = peaks[np.lexsort((-smooth[peaks], -peaks * clear))]
    for peak in x[ranked[filled[ranked]]]:
        distance = np.abs(x - peak)
        near = filled & (distance <= max(width, np.sort(distance)[:6].max()))
        if near.sum() < 5:
            continue
        terms, spread = np.polyfit(x[near] - peak, y[near], 2, w=weights[near], cov=True)
        if not noisy or terms[0] < -5 * np.sqrt(spread[0, 0]):
            return float(np.exp(_summit(x[near], y[near], weights[near], peak)))
    return None


def _summit(x: Array, y: Array, weights: Array, guess: float) -> float:
    """The maximum of the simplest polynomial that fits, by the Bayesian information criterion."""
    count, best = len(x), (np.inf, guess)
    for degree in range(3, min(9, count // 2 + 2)):
        curve = np.polynomial.Chebyshev.fit(x, y, degree, w=weights / weights.max())
        misfit = np.average((curve(x) - y) ** 2, weights=weights**2) + 1e-20
        # The penalty is tripled: with a dozen cells, the plain one often fits the noise.
        score = count * np.log(misfit) + 3 * degree * np.log(count)
        roots = curve.deriv().roots()
        roots = roots.real[(roots.imag == 0) & (x[0] < roots.real) & (roots.real < x[-1])]
        if len(roots) and score < best[0]:
            best = score, roots[np.argmax(curve(roots))]
    return float(best[1])
