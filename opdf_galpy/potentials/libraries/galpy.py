"""All that is particular to galpy. Importing this module imports galpy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from galpy import potential as gp
from galpy.orbit import Orbit
from galpy.potential.interpRZPotential import eval_force_c, ext_loaded
from galpy.util import conversion
from scipy.interpolate import CubicSpline, InterpolatedUnivariateSpline

from ...core import Array
from ...units import KMS, KPC, G, positive
from ..profiles.profile import Profile
from .terms import PROBES, Native, is_from

# The analytic classes that we can rebuild at another size: their lengths, and other arguments.
_NATIVE = {
    "BurkertPotential": ("a", ""),
    "DehnenCoreSphericalPotential": ("a", ""),
    "DehnenSphericalPotential": ("a", "alpha"),
    "DoubleExponentialDiskPotential": ("hr hz", ""),
    "EinastoPotential": ("h", "n"),
    "ExpTruncNFWPotential": ("a rc", ""),
    "HernquistPotential": ("a", ""),
    "HomogeneousSpherePotential": ("R", ""),
    "IsochronePotential": ("b", ""),
    "JaffePotential": ("a", ""),
    "KeplerPotential": ("", ""),
    "KuzminDiskPotential": ("a", ""),
    "LogarithmicHaloPotential": ("core", "q"),
    "MiyamotoNagaiPotential": ("a b", ""),
    "NFWPotential": ("a", ""),
    "PlummerPotential": ("b", ""),
    "PowerSphericalPotential": ("", "alpha"),
    "PowerSphericalPotentialwCutoff": ("rc", "alpha"),
    "PseudoIsothermalPotential": ("a", ""),
    "RazorThinExponentialDiskPotential": ("hr", ""),
    "SphericalShellPotential": ("a", ""),
    "TriaxialHernquistPotential": ("a", "b c"),
    "TriaxialNFWPotential": ("a", "b c"),
    "TwoPowerSphericalPotential": ("a", "alpha beta"),
}
_DISCS = (gp.DiskSCFPotential, gp.DiskMultipoleExpansionPotential)


def _scales(potential: Any) -> tuple[float, float]:
    physical = conversion.get_physical(potential)
    return float(physical["ro"]), float(physical["vo"])


def split(potential: Any) -> list[Any]:
    """The terms of a potential, each checked to be one that we can evaluate."""
    if isinstance(potential, gp.CompositePotential):
        # A sum has an amplitude and units of its own, which act on top of those of its terms.
        terms, (ro, vo) = list(potential), _scales(potential)
        if potential._amp != 1 or any(_scales(term) != (ro, vo) for term in terms):
            terms = [term * float(potential._amp) for term in terms]
            for term in terms:
                term.turn_physical_on(ro=ro, vo=vo)
        return [part for term in terms for part in split(term)]
    if not isinstance(potential, gp.Potential):
        raise TypeError(
            f"{type(potential).__name__} is not a three-dimensional, conservative galpy potential: "
            "pass only the potentials that hold the host's mass"
        )
    return [potential]


def check_together(parts: Sequence[Any]) -> None:
    """Refuse terms whose natural units differ, which galpy would add as if they did not."""
    scales = np.array([_scales(part) for part in parts])
    if not np.allclose(scales, scales[0], rtol=1e-8):
        raise ValueError(
            f"these galpy potentials have different (ro, vo), {np.unique(scales, axis=0).tolist()}:"
            " build them all with the same ro= and vo="
        )


def _is_steady_expansion(potential: Any) -> bool:
    """Whether galpy's C code can stand in for Python that takes milliseconds a point.

    That code knows only one azimuth and one time.
    """
    expansion = getattr(potential, "_me", potential) if type(potential) in _DISCS else potential
    return bool(
        type(expansion) in (gp.SCFPotential, gp.MultipoleExpansionPotential)
        and ext_loaded
        and potential.hasC
        and not (potential.isNonAxi or getattr(expansion, "_tdep", True))
    )


def gradient(potential: Any, xyz: Array, time: float) -> Array:
    """∇Φ in (km/s)² / kpc, at positions of shape (3, N) in kpc and a time in Gyr."""
    ro, vo = _scales(potential)
    x, y, z = xyz / ro
    across, phi, t = np.hypot(x, y), np.arctan2(y, x), time / conversion.time_in_Gyr(vo, ro)

    def evaluate(method: Any) -> Array:
        def at(radius: Any, height: Any, azimuth: Any) -> Any:
            return method(radius, height, phi=azimuth, t=t, use_physical=False)

        try:
            return np.broadcast_to(at(across, z, phi), z.shape)
        except (TypeError, ValueError):  # some classes take one point at a time
            return np.vectorize(at, otypes=[float])(across, z, phi)

    if _is_steady_expansion(potential):
        outward, up = (eval_force_c(potential, across, z, zforce=f)[0] for f in (False, True))
    else:
        outward, up = evaluate(potential.Rforce), evaluate(potential.zforce)
    around = evaluate(potential.phitorque) / across if potential.isNonAxi else 0.0
    forces = [(outward * x - around * y) / across, (outward * y + around * x) / across, up]
    return -np.array(forces) * vo**2 / ro


def recipes(potential: Any) -> list[tuple[Any, Native]]:
    """The analytic terms of a potential, each with the class and arguments it seems to have."""
    cls, (ro, vo) = type(potential).__name__, _scales(potential)
    if cls == "MN3ExponentialDiskPotential":
        discs = [disc * float(potential._amp) for disc in potential._mn3]
        for disc in discs:
            disc.turn_physical_on(ro=ro, vo=vo)
        return [pair for disc in discs for pair in recipes(disc)]
    if cls not in _NATIVE:
        return []
    # galpy has no public way to read arguments back. The caller checks what we find.
    stored = {key.lstrip("_"): value for key, value in vars(potential).items()}
    stored.setdefault("core", np.sqrt(stored.get("core2", np.nan)))
    lengths, numbers = (
        {name: float(stored.get(name, np.nan)) for name in names.split()} for names in _NATIVE[cls]
    )
    lengths = {name: length * ro for name, length in lengths.items()}
    return [(potential, Native("galpy", cls, lengths, numbers))]


class Builder:
    """Makes galpy potentials in one system of natural units, with physical output on."""

    library = "galpy"

    def __init__(self, originals: Sequence[Any] = (), ro: Any = None, vo: Any = None) -> None:
        own = [original for original in originals if is_from("galpy", original)]
        self.ro, self.vo = _scales(own[0] if own else gp.KeplerPotential())
        if ro is not None:
            self.ro = positive(ro if hasattr(ro, "unit") else ro * KPC, KPC, "ro")
        if vo is not None:
            self.vo = positive(vo if hasattr(vo, "unit") else vo * KMS, KMS, "vo")

    def original(self, potential: Any, amplitude: float) -> Any:
        """A copy of the user's own potential, or None if it cannot join this export."""
        if not is_from("galpy", potential):
            return None
        if not np.allclose(_scales(potential), (self.ro, self.vo), rtol=1e-8):
            return None
        twin = potential * float(amplitude)
        twin.turn_physical_on(ro=self.ro, vo=self.vo)
        return twin

    def native(self, recipe: Native) -> Any:
        """One of galpy's analytic classes."""
        if recipe.cls not in _NATIVE:
            raise ValueError(f"{recipe.cls!r} is not an analytic potential of galpy")
        lengths = {name: length / self.ro for name, length in recipe.lengths.items()}
        unit = getattr(gp, recipe.cls)(**lengths, **recipe.numbers, ro=self.ro, vo=self.vo)
        force = PROBES[:, 0] @ gradient(unit, recipe.radius * PROBES[:, :1], 0.0)[:, 0]
        return unit * float(G * recipe.mass / recipe.radius**2 / force)

    def spline(self, profile: Profile, r: Array) -> Any:
        """A spline of the force through the radii ``r``."""
        x, forces = r / self.ro, -G * profile.mass(r) / r**2 * self.ro / self.vo**2
        force = dict(zip(x, forces, strict=True)).__getitem__
        # galpy integrates Φ from the centre, where it may be huge: set its zero point far out.
        rise = -InterpolatedUnivariateSpline(x, forces).antiderivative()(x[-1])
        centre = float(profile.potential(r[-1]) / self.vo**2 - rise)
        return gp.interpSphericalPotential(force, x, Phi0=centre, ro=self.ro, vo=self.vo)

    def moving(
        self, mass: float, scale: float, times: Array, state: Array, pull: Array
    ) -> list[Any]:
        """A Hernquist sphere on a path, and the frame's acceleration ``pull``, in astropy's axes.

        Times are in kpc / (km/s). galpy moves a potential only along an `Orbit`, so one is made
        to follow the path by a force that depends on time alone.
        """
        ro, vo, flip = self.ro, self.vo, np.array([[-1], [1], [1]])
        times, (x, y, z), velocity = times * vo / ro, flip * state[:3] / ro, flip * state[3:] / vo
        (u, v, w), radius = velocity[:, 0], np.hypot(x[0], y[0])
        along, around = (x[0] * u + y[0] * v) / radius, (x[0] * v - y[0] * u) / radius
        orbit = Orbit([radius, along, around, z[0], w, np.arctan2(y[0], x[0])], ro=ro, vo=vo)
        guide = self._uniform(times, CubicSpline(times, velocity, axis=1)(times, 1))
        orbit.integrate(times, gp.NullPotential(ro=ro, vo=vo) + guide, method="dop853")
        body = gp.HernquistPotential(2 * G * mass / (ro * vo**2), scale / ro, ro=ro, vo=vo)
        moving = gp.MovingObjectPotential(orbit, body, ro=ro, vo=vo)
        return [moving, self._uniform(times, flip * pull * ro / vo**2)]

    def _uniform(self, times: Array, pull: Array) -> Any:
        def of(values: Array) -> Any:
            return lambda t: -np.interp(t, times, values)

        return gp.NonInertialFrameForce(
            a0=[of(each) for each in pull.copy()], ro=self.ro, vo=self.vo
        )

    def total(self, terms: Sequence[tuple[str, Any]]) -> Any:
        """The sum of labelled terms."""
        return gp.CompositePotential([term for _, term in terms], ro=self.ro, vo=self.vo)
