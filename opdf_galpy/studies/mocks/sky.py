"""A mock as a survey would catalogue it: from the Sun, or from far outside."""

from dataclasses import replace
from typing import Any

import astropy.units as u
import numpy as np

from ...core import Array
from ...tracers.arguments import each, sized
from ...tracers.limits import distance_limit
from ...tracers.observables import KMS_PER_MASYR_KPC, MASYR
from ...tracers.tracers import Tracers
from ...tracers.vectors import dot, norm, triad
from ...tracers.window import closed_window, pair_of, window_of
from ...units import KMS, KPC, positive
from . import draws

LABELS = ("membership", "name", "row", "weight", "group", "grouped", "subhalo", "mass", "id")
MARGIN = 3.0  # standard deviations of distance, by which the window shrinks


def observe(
    tracers: Tracers,
    *,
    distance_error: Any = 0.05,
    pm_error: u.Quantity | None = 0.1 * MASYR,
    velocity_error: u.Quantity = 2 * KMS,
    pm_correlation: Any = 0.0,
    absolute_magnitude: Any = None,
    depth: Any = None,
    footprint: Any = None,
    interlopers: float = 0.0,
    window: Any = None,
    frame: Any = None,
    rng: Any = None,
) -> Tracers:
    """See a mock from the Sun, with measurement errors and a flux limit.

    Each error, and the magnitude, is one value or one for each tracer.

    Parameters
    ----------
    tracers : Tracers
        With 3D vectors, which are taken as Galactocentric.
    distance_error : float
        The standard deviation of ln(distance): 0.05 is 5%.
    pm_error, velocity_error : Quantity
        The errors of each component of the proper motion, and of the radial velocity. With
        ``pm_error=None`` there are no proper motions.
    pm_correlation : float
        Between the errors of the two components.
    absolute_magnitude, depth : float or Quantity, optional
        A tracer is lost if, at its measured distance, it is fainter than ``depth``. The rest
        carry their magnitudes, and the limits in distance that this sets.
    footprint : callable, optional
        Given a SkyCoord of the tracers, says which of them the survey covers.
    interlopers : float
        The share of the tracers that are really 2.5 to 10 times nearer than catalogued, as
        misclassified stars are, and so seem to move that much faster across the sky. Their names
        start with "interloper".
    window : pair of Quantity, optional
        The range of measured radius to keep. Errors scatter tracers both ways across its edges,
        so the mock must extend beyond it. By default it is the mock's own window, with each edge
        moved in by three times the error in distance.
    frame : Galactocentric, optional
        The Sun's place and motion; by default, astropy's v4.0.
    rng : int or numpy.random.Generator, optional
        The source of chance.

    Returns
    -------
    Tracers
        As if read from a catalogue, with the input's names, weights and groups. If every error
        is zero they have no `Tracers.noise`.

    Examples
    --------
    >>> import opdf_galpy as opdf
    >>> from opdf_galpy.studies import mocks
    >>> halo = opdf.NFW(mass=1e12 * u.Msun, concentration=10)
    >>> true = mocks.steady_state(halo, 1000, [15, 400] * u.kpc, rng=1)
    >>> seen = observe(true, absolute_magnitude=0.5, depth=20.5, window=[20, 300] * u.kpc, rng=2)
    >>> bool(seen.r.max() < 109 * u.kpc), seen.geometry
    (True, 'sun')
    """
    from astropy.coordinates import SkyCoord

    from ...tracers.frames import default_frame, viewpoint
    from ...tracers.measurements import on_the_sky

    _require_vectors(tracers, "observe")
    if (absolute_magnitude is None) != (depth is None):
        raise ValueError("a flux limit needs both absolute_magnitude and depth")
    n, rng = len(tracers), np.random.default_rng(rng)
    stretch = _within(distance_error, u.one, "distance_error", n, 0, 1)
    across = _within(0 * MASYR if pm_error is None else pm_error, MASYR, "pm_error", n, 0, np.inf)
    along = _within(velocity_error, KMS, "velocity_error", n, 0, np.inf)
    rho = _within(pm_correlation, u.one, "pm_correlation", n, -1, 1)

    frame = default_frame() if frame is None else frame
    sun, _ = viewpoint(frame)
    offset = (tracers.position.value - sun.position) @ sun.rotation
    motion = (tracers.velocity.value - sun.velocity) @ sun.rotation
    ra = np.degrees(np.arctan2(offset[:, 1], offset[:, 0])) % 360
    dec = np.degrees(np.arctan2(offset[:, 2], np.hypot(offset[:, 0], offset[:, 1])))
    away, east, north = (dot(motion, axis) for axis in triad(ra, dec))
    lever, z = KMS_PER_MASYR_KPC * norm(offset), rng.standard_normal((4, n))
    labels = {key: tracers.rows[key] for key in LABELS if key in tracers.rows}
    if draws.fraction(interlopers, "interlopers"):
        nearer = rng.random(n) < interlopers
        lever[nearer] /= 2.5 * 4 ** rng.random(nearer.sum())
        labels["name"] = _marked(tracers, nearer)
    values = {
        "ra": ra,
        "dec": dec,
        "distance": norm(offset) * np.exp(stretch * z[0]),
        "radial_velocity": away + along * z[1],
        "pm_ra_cosdec": east / lever + across * z[2],
        "pm_dec": north / lever + across * (rho * z[2] + np.sqrt(1 - rho**2) * z[3]),
    }
    if np.any([stretch, across, along]):
        values |= {
            "distance_error": stretch * values["distance"],
            "radial_velocity_error": along,
            "pm_ra_cosdec_error": across,
            "pm_dec_error": across,
            "pm_correlation": rho,
        }
    if pm_error is None:
        values = {key: value for key, value in values.items() if not key.startswith("pm_")}
    seen = Tracers(**on_the_sky(values, labels, frame, None))
    seen = replace(seen, record=seen.record | {"complete": True})

    visible = np.ones(n, bool)
    if footprint is not None:
        visible = sized(np.asarray(footprint(SkyCoord(ra, dec, unit="deg")), bool), "footprint", n)
        if not visible.any():
            raise ValueError("no tracer lies in the footprint")
    if depth is not None:
        reach = each(distance_limit(absolute_magnitude, depth), KPC, "absolute_magnitude", n)
        visible = visible & ~(values["distance"] > reach)
        if not visible.any():
            raise ValueError(f"no tracer is brighter than depth = {depth}")
        zero = each(distance_limit(absolute_magnitude, 0), KPC, "absolute_magnitude", n)
        seen = replace(
            seen, rows=seen.rows | {"magnitude": 5 * np.log10(values["distance"] / zero)}
        )
        seen = seen[visible].with_limits(distance_max=reach[visible] * KPC)
    elif footprint is not None:
        seen = seen[visible]
    if window is not None:
        low, high = closed_window(window)
    elif tracers.window is None:
        return seen
    else:
        low, high = (float(edge.value) for edge in tracers.window)
        margin, solar = MARGIN * stretch.max(), norm(sun.position)
        low += np.expm1(margin) * np.hypot(low, solar) if low else 0
        high *= np.exp(-margin)
        if low >= high:
            raise ValueError("the errors in distance blur the whole window: draw a wider mock")
    return seen.within(low * KPC, high * KPC)


def project(
    tracers: Tracers,
    *,
    direction: Any = (0, 0, 1),
    velocity_error: u.Quantity = 2 * KMS,
    window: Any = None,
    targeted: Any = None,
    interlopers: float = 0.0,
    interloper_dispersion: u.Quantity | None = None,
    rng: Any = None,
) -> Tracers:
    """See a mock from far away, keeping only projected radii and line-of-sight velocities.

    Lines of sight cross the whole mock, so draw it from near its centre out to its ``r_cut``.

    Parameters
    ----------
    tracers : Tracers
        With 3D vectors.
    direction : three numbers, optional
        From the centre toward the observer.
    velocity_error : Quantity, optional
        One value, or one for each tracer.
    window : pair of Quantity, optional
        The range of projected radius to keep; by default all.
    targeted : callable, optional
        The chance that a tracer gets a spectrum, from 0 to 1, at a projected radius Quantity.
    interlopers : float, optional
        The share of the targeted tracers that are swapped for unrelated ones, spread evenly on
        the sky before targeting. Their names start with "interloper".
    interloper_dispersion : Quantity, optional
        Of their velocities, about the host's; by default ten times the members'.
    rng : int or numpy.random.Generator, optional
        The source of chance.

    Returns
    -------
    Tracers
        As if read from a table. Say what their density is with `Tracers.with_density`.

    Examples
    --------
    >>> import opdf_galpy as opdf
    >>> from opdf_galpy.studies import mocks
    >>> dwarf = opdf.NFW(mass=1e9 * u.Msun, concentration=15)
    >>> true = mocks.steady_state(dwarf, 500, [0.001, 3] * u.kpc, r_cut=3 * u.kpc, rng=1)
    >>> project(true, interlopers=0.1, rng=2)
    <Tracers: 500 rows; 0 with r, v_r and v_t; 500 with a line-of-sight velocity>
    """
    from ...tracers.measurements import about_the_host

    _require_vectors(tracers, "project")
    n, rng = len(tracers), np.random.default_rng(rng)
    error = _within(velocity_error, KMS, "velocity_error", n, 0, np.inf)
    view = Tracers.from_cartesian(tracers.position, tracers.velocity).seen_from(direction)
    radius, speed = view.projected_r.value.copy(), view.v_los_rest.value.copy()
    low, high = (0.0, np.inf) if window is None else window_of(*pair_of(window))

    def chosen(radius: Array) -> np.ndarray:
        chance = 1.0 if targeted is None else targeted(radius * KPC)
        chance = _within(chance, u.one, "targeted", len(radius), 0, 1)
        return (radius >= low) & (radius <= high) & (rng.random(len(radius)) < chance)

    def evenly(size: int) -> tuple[np.ndarray, draws.Arrays]:
        drawn = np.sqrt(rng.uniform(low**2, min(high, radius.max()) ** 2, size))
        return chosen(drawn), (drawn,)

    if not (kept := chosen(radius)).any():
        raise ValueError("no tracer is targeted inside the window")
    labels = {key: tracers.rows[key] for key in LABELS if key in tracers.rows}
    if draws.fraction(interlopers, "interlopers"):
        spread = 10 * speed.std()
        if interloper_dispersion is not None:
            spread = positive(interloper_dispersion, KMS, "interloper_dispersion")
        swapped = kept & (rng.random(n) < interlopers)
        (radius[swapped],) = draws.until(evenly, swapped.sum(), "interlopers")
        speed[swapped] = rng.normal(0, spread, swapped.sum())
        labels["name"] = _marked(tracers, swapped)
    values = {"projected_r": radius, "v_los_rest": rng.normal(speed, error)}
    values |= {"v_los_rest_error": error} if error.any() else {}
    seen = Tracers(**about_the_host(values, labels))[kept]
    return seen if window is None else seen.within(low * KPC, high * KPC, projected=True)


def _require_vectors(tracers: Tracers, purpose: str) -> None:
    if tracers.position is None or tracers.gaps("position", "velocity"):
        raise ValueError(f"{purpose} needs a 3D position and velocity for every tracer")


def _marked(tracers: Tracers, interloper: np.ndarray) -> np.ndarray:
    return np.strings.add(np.where(interloper, "interloper, ", ""), tracers.names)


def _within(value: Any, unit: u.UnitBase, name: str, n: int, low: float, high: float) -> Array:
    values = each(value, unit, name, n)
    if not np.all(np.isfinite(values) & (values >= low) & (values <= high)):
        raise ValueError(f"{name} must be finite and from {low:g} to {high:g} for every tracer")
    return values
