"""A fit as the cells of one row, and the rows of a batch as a table."""

import json
from collections.abc import Iterable
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import QTable

from ..core import Array
from ..inference import report
from ..inference.notes import notes
from ..inference.result import FitResult
from ..units import KPC, MSUN

Cells = dict[str, Any]  # a text, a count, or a number and its unit
LISTED = 101  # the longest list among a method's settings, such as bin edges, that a row keeps
_ENDINGS = ("", "_low", "_high", "_limit", "_uncorrected")


def _number(value: Any) -> list[Any]:
    quantity = u.Quantity(value)
    return [float(quantity.value), str(quantity.unit)]


def _measured(name: str, value: u.Quantity, interval: Any, uncorrected: Any) -> Cells:
    cells = [*map(_number, [value, *interval]), report.limit_of(*interval) or ""]
    cells += [] if uncorrected is None else [_number(uncorrected)]
    return {name + ending: cell for ending, cell in zip(_ENDINGS, cells, strict=False)}


def mass_column(radius: float) -> str:
    """The name of the column of the total mass inside a radius in kpc."""
    return f"mass_within_{radius:g}kpc"


def _truths(result: FitResult) -> dict[str, u.Quantity]:
    """The masses and radii that the halo's catalogue gives, and the model's own true values."""
    given = result.meta["populations"][0]["source"].get("true", {})
    true = {k: v * (MSUN if "mass" in k else KPC) for k, v in sorted(given.items())}
    scale, defined = true.pop("scale_radius", None), result.best_model.definition
    mass, radius = (
        true.get(f"{k}_{defined and defined.name}", 0 * KPC) for k in ("mass", "radius")
    )
    # In another cosmology, or at another redshift, the same name is another mass.
    if defined and abs(defined.radius(mass.value) - radius.value) < 0.01 * radius.value:
        own = {"mass": mass, "virial_radius": radius}
        own |= {} if scale is None else {"concentration": radius / scale}
        true = {name: value for name, value in own.items() if name in result.parameters} | true
    return {f"true_{name}": value for name, value in true.items()}


def cells_of(result: FitResult, radii: Array, angles: Array) -> Cells:
    """All that a row says of a fit, with the mass at ``radii`` and J and D at ``angles``."""
    meta, before = result.meta, result.compared
    cells = {"best_radius": _number(result.best_radius)}
    inside = {"best_mass": result.best_radius} | {mass_column(r): r * KPC for r in radii}
    true = _truths(result)
    inside |= {
        name.replace("true_radius_", "mass_within_r"): r
        for name, r in true.items()
        if name.startswith("true_radius_")
    }
    for name, r in inside.items():
        mass, interval = result.enclosed_mass(r), result.enclosed_mass_interval(r)
        cells |= _measured(name, mass, interval, before and before.enclosed_mass(r))
    for letter, angle, value, interval in report.factors(result, angles * u.deg):
        cells |= _measured(f"{letter.lower()}_factor_{angle:g}deg", value, interval, None)
    if host := meta["populations"][0]["source"].get("matched"):
        size = host.get("half_light_kpc", np.nan) * KPC
        cells |= {"host": host["name"], "half_light_radius": _number(size)}
        if np.isfinite(size):
            r = 4 / 3 * size  # the half-light radius in three dimensions
            mass, interval = result.enclosed_mass(r), result.enclosed_mass_interval(r)
            cells |= _measured("half_light_mass", mass, interval, None)
    cells |= {name: _number(value) for name, value in true.items()}
    details = {key: meta[key] for key in ("cosmology", "bounds", "priors", "errors", "groups")}
    details |= {key: meta[key] for key in ("piled", "convergence", "scatter") if key in meta}
    details["populations"] = [
        {key: population[key] for key in ("source", "window", "tracers", "selection")}
        | {k: v for k, v in population.get("method", {}).items() if np.size(v) <= LISTED}
        for population in meta["populations"]
    ]
    rest = {
        **{name: _number(value) for name, value in result.goodness._asdict().items()},
        "verdict": _number(result.p_value),
        "tracers": int(meta["tracers"]),
        "effective_tracers": _number(result.effective_tracers),
        "left_out": len(result.left_out),
        "interlopers": sum(each.get("outlier_count", 0) for each in meta["populations"]),
        "window_low": _number(result.window[0]),
        "window_high": _number(result.window[1]),
        "outermost_tracer": _number(meta["outermost_tracer"] * KPC),
        "model": meta["model"],
        "mass_definition": meta["mass_definition"] or "",
        "redshift": _number(np.nan if meta["redshift"] is None else meta["redshift"]),
        "frame": str(meta["frame"]),
        "notes": " ".join(notes(result)),
        "details": json.dumps(details),
    }
    parameters: Cells = {}
    for name, value in result.parameters.items():
        taken = {*cells, *rest, *parameters, "name", "ok", "error"}
        clash = any(name + ending in taken for ending in _ENDINGS)
        label, plain = "parameter_" * clash + name, before and before.parameters[name]
        parameters |= _measured(label, value, result.interval(name), plain)
    return parameters | cells | rest


def table_of(names: list[str], rows: Iterable[Cells | str]) -> QTable:
    """A table from each halo's cells or, if it has none, its error."""
    errors, units = [], dict[str, str]()
    columns: dict[str, list[Any]] = {}
    for index, row in enumerate(rows):
        errors.append(row if isinstance(row, str) else "")
        for name, cell in () if isinstance(row, str) else row.items():
            if isinstance(cell, list):
                cell, unit = cell
                if units.setdefault(name, unit) != unit:
                    cell = float(u.Unit(unit).to(units[name], cell))
            if name not in columns:
                columns[name] = [np.nan if isinstance(cell, float) else type(cell)()] * len(names)
            columns[name][index] = cell
    table = QTable({"name": names, "ok": [not error for error in errors]})
    for name, values in columns.items():
        table[name] = u.Quantity(values, units[name]) if units.get(name) else values
    table["error"] = errors
    return table


def epoch_of(table: QTable) -> dict[str, Any]:
    """The cosmology and redshift that the fits used, which may be their snapshots' own."""
    if not table["ok"].any():
        return {}
    fitted = table[table["ok"]]
    cosmologies = [json.loads(details)["cosmology"] for details in fitted["details"]]
    redshifts = [None if np.isnan(z) else float(z) for z in fitted["redshift"]]
    return {
        key: each[0] if each.count(each[0]) == len(each) else "each halo's own"
        for key, each in [("cosmology", cosmologies), ("redshift", redshifts)]
    }
