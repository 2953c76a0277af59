"""Over many mocks, misses are centred on zero and as large as the errors say."""

import astropy.units as u
import numpy as np
import pytest
from samples import TRUTH, ideal, steady
from views import DWARF, MASYR, from_the_sun, spectra, width

import opdf_galpy as opdf

MOCKS = 24
KINDS = {
    "exact": (lambda seed: steady(300, seed), TRUTH, 80),
    "noisy": (lambda seed: from_the_sun(300, seed, pm_error=0.1 * MASYR), TRUTH, 80),
    "projected": (lambda seed: spectra(200, seed).with_density("sample"), DWARF, 0.55),
}


@pytest.mark.parametrize("kind", KINDS)
def test_misses_follow_the_errors(kind):
    """This would fail for a bias of 0.6 errors, or for errors that are wrong by a half."""
    make, truth, radius = KINDS[kind]
    r, pulls = radius * u.kpc, []
    for seed in range(0, 2 * MOCKS, 2):
        result = ideal(make(seed), opdf.NFW())
        miss = np.log10(result.enclosed_mass(r) / truth.enclosed_mass(r)).value
        pulls.append(miss / width(result, r))
    assert abs(np.mean(pulls)) < 2.5 / np.sqrt(MOCKS)
    assert np.std(pulls, ddof=1) == pytest.approx(1, abs=2.5 / np.sqrt(2 * MOCKS))
