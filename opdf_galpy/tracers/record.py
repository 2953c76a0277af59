"""Facts taken from the record of where some tracers came from."""

from typing import Any

import astropy.units as u
import numpy as np

from ..units import KPC, strip


def redshift_of(meta: dict[str, Any]) -> float | None:
    """Return the redshift of a cosmological run, or of a host in the Hubble flow."""
    if "scale_factor" in meta:
        return max(round(1 / meta["scale_factor"] - 1, 9), 0.0)
    host = meta.get("host")
    return host.get("redshift") if isinstance(host, dict) else None


def projected_length(value: Any, record: dict[str, Any], name: str) -> Any:
    """Return a length as it is, and an angle as the projected radius that it is at the host."""
    unit = getattr(value, "unit", None)
    if unit is None or not unit.is_equivalent(u.rad):
        return value
    if "host" not in record:
        raise ValueError(
            f"{name} is an angle, and these tracers have no host whose distance would make it a "
            "length: give it in kpc, or make the tracers from sky positions with host="
        )
    angle = strip(value, u.rad, name)
    sine = np.where(angle == np.inf, np.inf, np.sin(np.minimum(angle, np.pi / 2)))
    return record["host"]["distance"] * sine * KPC
