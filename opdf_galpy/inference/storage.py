"""A result as an ECSV file: the best profile as columns, and the rest in the header."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import QTable
from scipy.interpolate import CubicSpline

from ..core import Array
from ..files import PathLike, replacing, require_ecsv
from ..potentials.models.model import Fixed, Model
from ..potentials.profiles.profile import TabulatedProfile
from ..units import KPC, MSUN
from .uncertainty.credible import Credible

FORMAT, VERSION = "opdf_galpy fit", 1
LEVELS = (0.683, 0.954)
MAX_BYTES, MOST_MEMBERSHIPS = 100_000_000, 500_000
BANDS = {name: name for name in ("density", "slope", "dark density", "dark slope")}
BANDS |= {"statistical": "statistical error", "j": "J-factor", "d": "D-factor"}


@dataclass(frozen=True, eq=False)
class Stored:
    """The uncertainties that a file holds, with the interface of `Uncertainty`."""

    model: Model
    record: dict[str, Any]

    @property
    def covariance(self) -> Array:
        return np.array(self.record["covariance"])

    @property
    def best_radius(self) -> float:
        return self.record["best_radius"]

    def _at(self, level: float) -> dict[str, Any]:
        for entry in self.record["levels"]:
            if abs(entry["level"] - level) < 6e-4:
                return entry
        raise ValueError(
            f"a stored result has intervals at the levels {LEVELS[0]} and {LEVELS[1]} only. For "
            f"{level}, fit the tracers and the model again"
        )

    def interval(self, name: str, level: float) -> Array:
        return np.array(self._at(level)["intervals"][name])

    def _among(self, radii: Array) -> Array:
        known = np.array(self.record["radii"])
        if np.any((radii < known[0]) | (radii > known[-1])):
            raise ValueError(
                f"a stored result has intervals from {known[0]:.4g} to {known[-1]:.4g} kpc only. "
                "For other radii, fit the tracers and the model again"
            )
        return known

    def band(self, radii: Array, level: float, of: str = "mass") -> Array:
        entry, known = self._at(level), self._among(radii)
        ends = np.array([entry["low"], entry["high"]])
        ratios = ends / (self.model.profile.mass(known) + 1e-100)
        plane = of == "speed"
        if of in BANDS:
            if (key := f"{of}_ratios") not in entry:
                raise ValueError(
                    f"this result was stored with no band for the {BANDS[of]}: fit the tracers "
                    "and the model again"
                )
            ratios = np.array(entry[key])
        elif plane and "speeds" in entry:
            speed = self.model.circular_velocity(known * KPC).value
            ratios = np.square(entry["speeds"] / (speed + 1e-100))
        elif plane and self._flattened(known):
            raise ValueError(
                "this result was stored with no band for the circular velocity in its disc: fit "
                "the tracers and the model again"
            )
        # In logarithms an open end, at zero or infinity, stays open between two radii.
        with np.errstate(divide="ignore"):
            return np.exp([np.interp(np.log(radii), np.log(known), r) for r in np.log(ratios)])

    def bands(self, radii: Array, levels: Sequence[float], of: str) -> Array:
        return np.array([self.band(radii, level, of) for level in levels])

    @property
    def draws(self) -> dict[str, Any]:
        """The record of the draws from the posterior."""
        if "draws" not in self.record:
            raise ValueError(
                "this result was stored with no draws, so sampling needs the tracers and the "
                "model: fit them again"
            )
        return self.record["draws"]

    @property
    def samples(self) -> dict[str, u.Quantity]:
        """The draws of each free parameter."""
        units = self.model.parameters
        return {name: values * units[name].unit for name, values in self.draws["samples"]}

    def drawn_mass(self, radii: Array) -> Array:
        """Each draw's mass inside any radii."""
        ratios = CubicSpline(np.log(self._among(radii)), self.draws["log_ratios"].astype(float), 1)
        return self.model.profile.mass(radii) * np.exp(ratios(np.log(radii)))

    def drawn_models(self, rows: np.ndarray) -> Iterator[Model]:
        """Some draws, as tables of their mass."""
        known = np.array(self.record["radii"])
        if self._flattened(known):
            raise ValueError(
                "a stored result has only the spherical average of each draw, and this model has "
                "a disc: give the values in Posterior.samples to your own model's at()"
            )
        radii = np.geomspace(known[0], known[-1], 400).clip(known[0], known[-1])
        masses = np.maximum.accumulate(self.drawn_mass(radii)[rows], axis=1)
        return (Fixed(TabulatedProfile(radii, mass)) for mass in masses)

    def _flattened(self, radii: Array) -> bool:
        return not np.allclose(self.model.profile.mass(radii), self.model.profile.plane_mass(radii))

    @property
    def log_evidence(self) -> float:
        return self.record.get("log_evidence", np.nan)

    @property
    def predicted(self) -> list[dict[str, Any]] | None:
        return self.record.get("predicted")

    def prior_share(self, name: str) -> float:
        return self.record.get("prior_shares", {}).get(name, np.nan)

    def mass_prior_share(self, radii: Array) -> Array:
        known = self._among(radii)
        shares = self.record.get("mass_prior_shares", np.nan * known)
        return np.interp(np.log(radii), np.log(known), shares)


def _band_radii(result: Any) -> Array:
    """From well inside the window to beyond the halo, and closest where the band is narrowest."""
    low, high = result.meta["window"]
    low, pivot = max(low, high * 1e-5), result.best_radius.value
    halo = [2 * v.value for name, v in result.parameters.items() if name.endswith("virial_radius")]
    told = np.array([r for each in result.meta.get("constraints", []) for r in each["r"]])
    ends = np.log([min(low / 10, pivot / 2, *told / 2), max(10 * high, *halo, *2 * told, 0)])
    ends -= np.log(pivot)
    inner, outer = (end * np.linspace(0, 1, 21) ** 1.7 for end in ends)
    return pivot * np.exp(np.concatenate([inner[:0:-1], outer]))


def _draws(result: Any, radii: Array) -> dict[str, Any]:
    drawn = result.sample()
    ratios = drawn.enclosed_mass(radii * KPC).value / result.enclosed_mass(radii * KPC).value
    return {
        "samples": [[name, values.value.copy()] for name, values in drawn.samples.items()],
        "log": drawn.log,
        "chain": [drawn.autocorrelation, drawn.steps, drawn.acceptance],
        "log_ratios": np.log(np.nan_to_num(ratios, nan=1).clip(1e-100)).astype(np.float16),
    }


def write(result: Any, uncertainty: Any, path: PathLike) -> None:
    """Store a result."""
    require_ecsv(path)
    table, radii, levels = result.best_model.to_table(), _band_radii(result), []
    for level in LEVELS:
        low, high = u.Quantity(result.enclosed_mass_interval(radii * KPC, level)).value.tolist()
        intervals = {
            name: [float(end.value) for end in result.interval(name, level)]
            for name in result.parameters
        }
        levels.append({"level": level, "intervals": intervals, "low": low, "high": high})
        with suppress(ValueError):  # a result that was read may be without it
            speeds = result.circular_velocity_interval(radii * KPC, level)
            levels[-1]["speeds"] = [end.value.tolist() for end in speeds]
    # The other methods would have to search for the ends of each further band.
    for of in BANDS if isinstance(uncertainty, Credible | Stored) else ["density"]:
        with suppress(ValueError):
            for entry, ratios in zip(levels, uncertainty.bands(radii, LEVELS, of), strict=True):
                entry[f"{of}_ratios"] = ratios.tolist()
    record = {
        "covariance": result.covariance.tolist(),
        "best_radius": float(result.best_radius.value),
        "radii": radii.tolist(),
        "levels": levels,
        "prior_shares": {name: result.prior_share(name) for name in result.parameters},
        "mass_prior_shares": result.prior_share(radii * KPC).tolist(),
    }
    if isinstance(uncertainty, Stored):
        record |= {k: v for k, v in uncertainty.record.items() if k in ("draws", "log_evidence")}
    elif isinstance(uncertainty, Credible):
        record |= {"draws": _draws(result, radii), "log_evidence": result.log_evidence}
    record |= {"predicted": uncertainty.predicted} if uncertainty.predicted else {}
    with suppress(ValueError):
        if len(chances := result.membership) <= MOST_MEMBERSHIPS:
            record["membership"] = chances.astype(np.float16)
    before = None
    if result.compared:
        table["uncorrected_mass"] = result.compared.enclosed_mass(table["radius"])
        before = {name: float(v.value) for name, v in result.compared.parameters.items()}
    table.meta = {
        "format": FORMAT,
        "format_version": VERSION,
        "rows": len(table),
        "fit": result.meta,
        "uncertainty": record,
        "uncorrected": before,
        **table.meta,
    }
    with replacing(path) as scratch:
        table.write(scratch, format="ascii.ecsv")


def read(path: PathLike) -> tuple[Model, dict[str, Any], Stored, Any]:
    """The best model, the record of the fit, its uncertainties, and the uncorrected fit."""
    path = Path(path).expanduser()
    try:
        table = _whole_table(path)
        if (version := table.meta["format_version"]) <= VERSION:
            return _parts(table)
    except OSError:
        raise
    except Exception as error:  # a damaged header fails in many ways, in YAML or in the model
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).strip()
        raise ValueError(
            f"{path} is not a whole result from FitResult.write: {reason.partition(chr(10))[0]}"
        ) from error
    raise ValueError(
        f"{path} has format version {version}, and this release reads up to {VERSION}: upgrade "
        "opdf_galpy"
    )


def _whole_table(path: Path) -> QTable:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is over {MAX_BYTES // 10**6} MB")
    text = path.read_text(encoding="utf-8-sig")
    table = QTable.read(text.splitlines(), format="ascii.ecsv")
    if table.meta.get("format") != FORMAT:
        raise ValueError("its header does not name the format")
    if len(table) != table.meta["rows"]:
        raise ValueError(f"it has {len(table)} of its {table.meta['rows']} rows")
    if not text.endswith("\n"):
        raise ValueError("its last line is cut short")
    return table


def _parts(table: QTable) -> tuple[Model, dict[str, Any], Stored, Any]:
    meta = table.meta
    model, uncorrected = Model.from_table(table), None
    if meta["uncorrected"]:
        units = {name: v.unit for name, v in (model.parameters | model.derived()).items()}
        values = {name: u.Quantity(meta["uncorrected"][name], units[name]) for name in units}
        r, mass = table["radius"].to_value(KPC), table["uncorrected_mass"].to_value(MSUN)
        uncorrected = values, TabulatedProfile(r, mass)
    return model, meta["fit"], Stored(model, meta["uncertainty"]), uncorrected
