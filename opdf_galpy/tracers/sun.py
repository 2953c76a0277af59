"""What is known of the Sun's place and motion in the Milky Way."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core import Array
from ..potentials.models.priors import Normal, gaussian_of
from ..units import KMS, KPC, strip


@dataclass(frozen=True)
class Sun:
    """Priors on the Sun's place and motion, for ``fit(..., sun=Sun(...))``.

    Whatever is not given stays as it is in the tracers' frame.

    Parameters
    ----------
    distance : Normal, optional
        From the Galactic centre.
    velocity : Normal, optional
        With three components, in astropy's Galactocentric axes and with the Galaxy's rotation.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> kms = u.km / u.s
    >>> distance = opdf.Normal(8.122 * u.kpc, 0.033 * u.kpc)
    >>> sun = opdf.Sun(distance, opdf.Normal([12.9, 245.6, 7.78] * kms, [3, 1.4, 0.1] * kms))
    """

    distance: Any = None
    velocity: Any = None

    def __post_init__(self) -> None:
        (distance, _, speed, _), widths = priors_of(self)
        if distance < 5 or distance > 12 or widths[0] > 1:
            raise ValueError(f"the Sun's distance must be in 5-12 kpc, to 1 kpc: {self.distance}")
        if speed < 100:
            raise ValueError(f"give the Sun's whole velocity: add the circular speed to {speed:g}")


def priors_of(sun: Sun) -> Array:
    """Return the means and the widths of the distance and the velocity. NaN is no mean."""
    found = np.array([np.full(4, np.nan), np.zeros(4)])
    if sun.distance is not None:
        found[:, 0] = gaussian_of(sun.distance, KPC, "the Sun's distance")
    if (velocity := sun.velocity) is not None:
        pair = (
            (velocity.mean, velocity.sigma) if isinstance(velocity, Normal) else (velocity, 0 * KMS)
        )
        mean, width = (strip(each, KMS, "the Sun's velocity") for each in pair)
        sound = mean.shape == (3,) and width.shape in ((), (3,))
        if not (sound and np.isfinite(mean + width).all() and np.all(width >= 0)):
            raise ValueError(
                "the Sun's velocity needs three finite components, with one width or three: "
                f"not {velocity}"
            )
        found[0, 1:], found[1, 1:] = mean, width
    return found
