"""The block of the LMC, which has stirred the tracers and pulled the centre from under them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...core import Array
from ...potentials.models.lmc import HEAVIEST, LIGHTEST, LMC, RADII, path_of, scale_of
from ...potentials.models.priors import gaussian_of
from ...tracers.observables import KMS_PER_MASYR_KPC
from ...tracers.tracers import Tracers
from ...tracers.vectors import norm, triad
from ...units import MSUN, G
from ..priors import RIGID, Gaussian
from ..rewinding import PAST, Rewinder
from ..sample import Sample
from .base import Setting

# Its centre and proper motion (Gaia Collaboration 2021, A&A 649, A7), distance (Pietrzyński et al.
# 2019) and line-of-sight velocity (van der Marel et al. 2002), in degrees, mas/yr, kpc and km/s.
CENTRE, MOTION, DISTANCE, VELOCITY = (81.28, -69.78), (1.858, 0.385), 49.6, 262.2
TIDAL = 30.0  # kpc from it, beyond which the Milky Way's pull is the stronger


def _present(tracers: Tracers) -> Array:
    """Its position and velocity in the tracers' frame, or in the default one."""
    if (sun := tracers.observer) is None or "ra" not in tracers.rows:
        from ...tracers.frames import viewpoint

        sun = viewpoint(None)[0]
    sight, *across = np.array(triad(*CENTRE)) @ sun.rotation.T
    motion = VELOCITY * sight + KMS_PER_MASYR_KPC * DISTANCE * np.dot(MOTION, across)
    return np.append(sun.position + DISTANCE * sight, sun.velocity + motion)


def companions(tracers: Tracers, lmc: LMC) -> np.ndarray:
    """Which tracers are bound to it, or in a group that mostly is: they were never in the halo."""
    now, mass = _present(tracers), np.exp(gaussian_of(lmc.mass, MSUN, "mass", log=True)[0])
    apart, speed = (
        norm(tracers.rows["position"] - now[:3]),
        norm(tracers.rows["velocity"] - now[3:]),
    )
    bound = (speed**2 < 2 * G * mass / (apart + scale_of(mass))) & (apart < TIDAL)
    for group in (
        np.unique(tracers.groups[bound & tracers.grouped]) if tracers.grouped.any() else ()
    ):
        members = tracers.groups == group
        bound[members] |= bound[members].mean() >= 0.5
    return bound


class Perturber(Setting):
    """ln of the LMC's mass, unless that is fixed."""

    name, follows, amount = "perturber", True, True

    def __init__(self, samples: Sequence[Sample], lmc: LMC) -> None:
        self._given, self._now = (
            gaussian_of(lmc.mass, MSUN, "mass", log=True),
            _present(samples[0].source),
        )
        if self._given[1]:
            self.prior, self.steps = Gaussian.of(self._given), np.array([min(self._given[1], 0.2)])
            self.bounds = np.log([[LIGHTEST], [HEAVIEST]])

    def _mass(self, values: Array) -> float:
        return float(np.exp(values[0] if len(values) else self._given[0]))

    def applied(
        self, samples: list[Sample], values: Array, mass: Callable[[Array], Array]
    ) -> list[Sample]:
        host = mass(RADII)
        rewinder = Rewinder(path_of(self._mass(values), self._now, host, PAST), host)
        return [sample.changed(rewinder=rewinder) for sample in samples]

    def record(self, values: Array, covariance: Array) -> dict[str, Any]:
        """Its mass, that mass's error in dex, and its present position and velocity."""
        found = {"name": "LMC", "mass": self._mass(values), "state": self._now.tolist()}
        variance, prior = covariance.sum(), self._given[1] ** 2
        variance += (RIGID * (1 - variance / prior)) ** 2 if prior else 0
        errors = np.sqrt([min(variance, prior), prior]) / np.log(10)
        found |= dict(zip(("error_dex", "prior_dex"), errors.tolist(), strict=True))
        return {"perturber": found | {"included_in_masses": False}}
