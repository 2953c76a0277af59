"""The names of what is measured of a tracer, and the constants that relate them."""

import astropy.units as u

from ..units import KMS, KPC

LIGHT = 299_792.458  # km/s
MASYR = u.mas / u.yr
KMS_PER_MASYR_KPC = float((MASYR * KPC).to(KMS, equivalencies=u.dimensionless_angles()))
SKY = ("ra", "dec", "distance", "pm_ra_cosdec", "pm_dec", "radial_velocity")
POSITION, VELOCITY = ("x", "y", "z"), ("v_x", "v_y", "v_z")
CARRIED = ("membership", "magnitude", "feh", "feh_error")  # of a tracer, but no coordinates
