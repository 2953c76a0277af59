"""The priors of the posterior's own blocks. Those of the potential belong to its model.

Each pair is the mean and the standard deviation of a Gaussian. Speeds are in km/s.
"""

from typing import Any, NamedTuple

import numpy as np

from ..core import Array


class Gaussian(NamedTuple):
    """The prior of one block of parameters."""

    mean: Array
    covariance: Array

    @classmethod
    def of(cls, *pairs: tuple[float, float]) -> "Gaussian":
        """Independent parameters."""
        mean, width = np.reshape(np.array(pairs, float), (-1, 2)).T
        return cls(mean, np.diag(width**2))


# ln f = F(x) - β(x) t + a remainder, each a Gaussian process with this size and length in x.
SLOPE = 3.5, 2.0  # of F, which is about that of the tracers' density
LEVEL = 6.0, 3.0  # F about that slope
EDGE = 4.0, 1.0  # more at the highest energies, where f may end abruptly
BETA = 0.3, 0.7  # the part of β that is the same at all energies
BETA_CHANGE = 0.5, 3.0
REMAINDER = 1.5, 3.0
REMAINDER_LENGTH = 4.0  # in t
MOMENTUM = 2.0, 5.0  # a function of ln L² alone, as where orbits turn radial beyond some radius
CUTOFF = 5.0, 5.0  # more above the typical L, where f may then end abruptly
BETA_WIDTH = 1.1  # what these allow β at any one radius
SPIKE = 0.0, 1.0
# At fixed L, ln f rises with x by no more than this among the tracers, and not at all beyond them.
RISE = 1.0
FALL = 1.5, 1.2  # there it also falls at fixed t: by the first, and the second more a unit of x
LEEWAY = 0.5  # of those slopes
RIGID_BEYOND = 3.0  # leeways, or a ridge too narrow for the grids could pay for itself
ROUGHNESS = 0.04  # of ln f about any smooth form, which 1 / 0.04² exact tracers would show
SATURATED = 20_000  # tracers of a real system, beyond which more only show how far it is from ideal

# ln of the odds that a row is an interloper.
STRAYS = -6.0, 1.5  # whatever its place
FIELD = -3.0, 2.5  # over the field of a distant host, in spectra or in photometry
POWER = -1.0, 1.5  # ln of the excess over 1 of the power to which stated odds are raised
DEGREES = 10.0, 3.0  # of the Student distributions of a disc's and a halo's velocities
WIDTHS, WIDER = (40.0, 120.0), (3.0, 6.0)  # theirs, and multiples of the host's: see `widths_for`
DWARFS = 30.0  # the dispersion above which a host's interlopers are no disc of the Milky Way
NARROWEST = 0.65  # the share of those widths that is certain
WIDTH_SCATTER = 0.55  # of ln of the rest
OFFSET = 150.0  # of their centres from the host's velocity
SKY_SCATTER = 1.0  # of ln(width) across the sky

# Stars that are much nearer than catalogued.
MISPLACED = -5.0, 2.0  # ln of their odds
NEAREST, NEARER = 1.6, (0.0, 0.6)  # the least factor, and ln of the rest: two magnitudes make 2.5
MISPLACED_WIDTHS = (-0.1, 0.2), (-0.2, 0.3)  # ln of their true dispersions, along and across
SPREAD = 0.0, 1.0  # the power of radius by which their numbers go

UNEVEN = 0.025  # of ln of a real density about a smooth one, over an e-fold of radius
RUNNING = 0.0, 0.5  # how far the slope of one with no break changes in an e-fold, if it has a prior
BREAK = 0.15  # the range of ln r over which a broken power law turns
RIGID = 0.15  # of ln of the LMC's mass that the tracers show, since its profile is not known
SPIN = 0.0, 20.0  # the mean speed of a halo's tracers about the Galaxy's axis

# Tracers in projection that fill a real halo, which has V200 = VIRIAL times their dispersion.
HALO = 50.0, 0.25  # the least dispersion of one, and the least share of R200 that they must reach
VIRIAL = 1.4
OUTSKIRTS = 1.5, 6.0  # in R200, where those that have settled thin out, and as what power of r
HALO_BETA = 0.2, 0.4  # their anisotropy
INFALL = 0.8  # the dispersion of the rest, over theirs

ROTATION = 0.0, 0.2  # of each part of a velocity gradient, in dispersions per typical radius
BINARIES = 0.0, 1.2  # ln of the odds that a star is one
SHARES = 0.0, 1.0  # ln of the ratio of two chemical populations

# Labels are Student distributions, in units of their spread over the sample.
LABEL_CENTRES = 0.7, 1.5  # the widths about a first guess: for members, and for interlopers
LABEL_WIDTH = -0.5, 0.7  # ln of it
LABEL_DEGREES = 8.0, 4.0  # for members, and for interlopers
LABEL_FLOOR = 0.05  # under which no width counts, since values are often rounded
MEASURED = (0.0, 2.5), (0.0, 1.5)  # ln of the odds that a member has a label, and others' factor

MOTION = 500.0  # of a component of the host's velocity that was given with no error


def widths_for(speed: Any) -> Array:
    """The usual widths of the foreground's two parts (rows), about a host of this dispersion."""
    disc = WIDER[1] - (WIDER[1] - WIDER[0]) / (1 + (speed / DWARFS) ** 2)
    return np.array([np.hypot(WIDTHS[0], disc * speed), np.hypot(WIDTHS[1], WIDER[1] * speed)])
