"""Which tracers lack what, and why."""

from collections.abc import Iterable

import numpy as np

from .rows import Rows, count_of

MEASURED = {
    "ra": "sky position",
    "distance": "distance",
    "pm_ra_cosdec": "proper motion",
    "pm_dec": "proper motion",
    "radial_velocity": "radial velocity",
}
# What each attribute needs, for tracers that were observed on the sky.
NEEDS = {
    **dict.fromkeys(["r", "position", "sin2_phi"], ("ra", "distance")),
    **dict.fromkeys(["v_r", "v_t", "velocity"], tuple(MEASURED)),
    "projected_r": ("ra",),
    "v_los_rest": ("ra", "radial_velocity"),
}


def missing(rows: Rows, *keys: str) -> np.ndarray:
    """Say which rows lack a value of any of ``keys``."""
    lacking = np.zeros(count_of(rows), bool)
    for key in keys:
        blank = np.isnan(rows.get(key, np.nan))
        lacking |= blank.any(axis=1) if blank.ndim > 1 else blank
    return lacking


def gaps_of(rows: Rows, fields: Iterable[str]) -> dict[int, str]:
    """Return the index of each row that lacks any of these attributes, with the reason."""
    lacking: dict[str, np.ndarray] = {}
    for name in fields:
        if name not in NEEDS:
            raise ValueError(f"gaps knows {', '.join(NEEDS)}; not {name!r}")
        blank = missing(rows, name)
        if not blank.any():
            continue
        unexplained = blank.copy()
        for need in NEEDS[name] if "ra" in rows else ():
            absent = blank & missing(rows, need)
            lacking[MEASURED[need]] = lacking.get(MEASURED[need], False) | absent
            unexplained &= ~absent
        lacking[name] = unexplained
    if not lacking:
        return {}
    code = sum(mask.astype(int) << bit for bit, mask in enumerate(lacking.values()))
    index = np.flatnonzero(code)
    codes = np.asarray(code)[index].tolist()
    reasons = {
        c: "no " + " or ".join(what for bit, what in enumerate(lacking) if c >> bit & 1)
        for c in set(codes)
    }
    return dict(zip(index.tolist(), map(reasons.__getitem__, codes), strict=True))
