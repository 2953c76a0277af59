"""A result as text, as HTML and as plain data."""

import textwrap
from copy import deepcopy
from html import escape
from typing import Any

import astropy.units as u
import numpy as np

from ..display import aligned
from ..estimators.methods import DEFAULT, METHODS
from .notes import notes


def limit_of(low: u.Quantity, high: u.Quantity) -> str | None:
    """The kind of limit that an interval is, or None if both its ends are measured."""
    below, above = low.value in (0, -np.inf) and low != high, high.value == np.inf
    return ((None, "lower"), ("upper", "unconstrained"))[bool(below)][bool(above)]


def _unit(value: u.Quantity) -> str:
    return str(value.unit).replace("solMass", "Msun")


def _number(value: u.Quantity, width: u.Quantity | None = None) -> str:
    """Three digits, or as many as it takes to show a narrow interval."""
    size, digits = abs(value.value), 3
    if width is not None and 0 < width.value < size:
        digits = int(np.clip(np.ceil(np.log10(size / width.value)) + 1, 3, 8))
    text = f"{value.value:#.{digits}g}".replace("e+0", "e").replace("e+", "e")
    return text.removesuffix(".")


def row_of(label: str, value: u.Quantity, interval: Any, plain: u.Quantity | None) -> list[str]:
    """The cells of a number, its interval, any value with errors ignored, and its unit."""
    low, high = interval
    kind, width = limit_of(low, high), high - low
    if kind:
        bound = {"upper": f"< {_number(high)}", "lower": f"> {_number(low)}"}.get(kind, "-")
        cells = [bound, kind if bound == "-" else f"{kind} limit"]
    elif low == high:
        cells = [_number(value), "fixed"]
    else:
        cells = [_number(value, width), f"{_number(low, width)} to {_number(high, width)}"]
    return [label, *cells, *([] if plain is None else [_number(plain)]), _unit(value)]


def factors(result: Any, angles: Any) -> list[tuple[str, float, u.Quantity, Any]]:
    """The J- and D-factor at each angle: its letter, the angle in degrees, value and interval."""
    each = [
        ("J", result.j_factor, result.j_factor_interval),
        ("D", result.d_factor, result.d_factor_interval),
    ]
    return [
        (letter, float(angle.to_value(u.deg)), value(angle), interval(angle))
        for letter, value, interval in each
        for angle in angles
    ]


def rows(result: Any, radii: Any = (), angles: Any = ()) -> list[list[str]]:
    """A header, each parameter, and the mass inside the best radius and, with β, any others."""
    plain = result.compared
    table = [["", "value", "68.3% interval", *(["errors ignored"] if plain else []), "unit"]]

    def add_unitless(label: str, value: float, low: float, high: float) -> None:
        blanks = [""] * (len(table[0]) - 3)
        table.append([label, f"{value:z.2f}", f"{low:z.2f} to {high:z.2f}", *blanks])

    for name, value in result.parameters.items():
        table.append(row_of(name, value, result.interval(name), plain and plain.parameters[name]))
    for r in sorted([result.best_radius, *radii]):
        label = f"M(<{r.value:.4g} kpc)" + " *" * bool(r == result.best_radius)
        mass, interval = result.enclosed_mass(r), result.enclosed_mass_interval(r)
        table.append(row_of(label, mass, interval, plain and plain.enclosed_mass(r)))
    for letter, angle, value, interval in factors(result, angles):
        table.append(row_of(f"{letter}({angle:g} deg)", value, interval, None))
        table[-1][3:3] = [""] * bool(plain)
    for r in sorted(radii) if result.method == DEFAULT and len(angles) else ():
        slope = result.density_slope(r, dark=True), *result.density_slope_interval(r, dark=True)
        add_unitless(f"dark slope({r.value:.4g} kpc)", *slope)
    for each in anisotropies(result, radii):
        label = f"beta({each['radius']:.4g} kpc)"
        label += f", population {each['population'] + 1}" * (len(result.meta["populations"]) > 1)
        add_unitless(label, each["value"], each["low"], each["high"])
    return table


def anisotropies(result: Any, radii: Any) -> list[dict[str, Any]]:
    """Each population's β and its interval, at those of the radii where it has tracers."""
    entries = []
    for index, population in enumerate(result.meta["populations"]):
        low, high = population["window"]
        for r in sorted(radii) if "anisotropy" in population else ():
            values = [result.anisotropy(r, index), *result.anisotropy_interval(r, population=index)]
            if low <= r.value <= high and np.isfinite(values).all():
                numbers = dict(zip(("value", "low", "high"), map(float, values), strict=True))
                entries.append({"population": index, "radius": float(r.value), **numbers})
    return entries


def span(result: Any) -> tuple[float, float]:
    """The radii in kpc that the tracers probe: their windows or, on the sky, where most lie."""
    ends = []
    for population in result.meta["populations"]:
        low, high = population["window"]
        if population.get("projected_window") and (on_sky := population["projected"]):
            annuli = (on_sky["measured_dispersion"] or {}).get("r") or [high / 10, high / 3]
            low, high = max(low, annuli[0] / 3), min(population["outermost_tracer"], 3 * annuli[-1])
        ends.append((max(low, result.best_radius.value / 300, high * 1e-5), high))
    return min(low for low, _ in ends), max(high for _, high in ends)


def heading(result: Any) -> list[str]:
    """What was fitted to what, and how."""
    meta = result.meta
    samples = " and ".join(
        "{:,} tracers in {:.4g}-{:.4g} kpc".format(p["tracers"], *np.round(p["window"], 6))
        + " projected" * p.get("projected_window", False)
        for p in meta["populations"]
    )
    definition = result.best_model.definition
    return [
        f"{meta['model']}, fitted by the {METHODS[meta['method']].title} to {samples}",
        f"Mass definition: {definition}. " * bool(definition) + f"Frame: {meta['frame']}",
    ]


def footnote(result: Any) -> str:
    """What the star in the table marks, and how much of that interval is statistical."""
    line, scatter = "* the best-constrained radius.", result.meta.get("scatter", {})
    if not scatter.get("level"):
        return f"{line} The intervals are for an ideal system, round and steady."
    ends = result.enclosed_mass_interval(result.best_radius, statistical=True)
    cells = row_of("", result.best_mass, ends, None)
    alone = cells[2] if limit_of(*ends) is None else cells[1]
    return (
        f"{line} Every interval allows {scatter['level']:.2g} dex for a system that is not quite "
        f"round or steady ({scatter['kind']}). The statistical part of this one is {alone}."
    )


def text(result: Any, radii: Any = (), angles: Any = ()) -> str:
    """The result for a terminal, with the mass inside any ``radii``, and J and D at ``angles``."""
    lines = aligned(rows(result, radii, angles))
    top, bottom = (
        [textwrap.fill(line, 88, subsequent_indent="  ") for line in part]
        for part in (heading(result), notes(result))
    )
    return "\n".join([*top, "", *lines, textwrap.fill(footnote(result), 88), "", *bottom])


def html(result: Any) -> str:
    """The result for a notebook."""
    table = "".join(
        "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
        for index, row in enumerate(rows(result))
        for tag in ["td" if index else "th"]
    )
    top = "<br>".join(map(escape, heading(result)))
    bottom = "".join(f"<li>{escape(line)}</li>" for line in notes(result))
    body = f"<p>{top}</p><table>{table}</table><p>{escape(footnote(result))}</p><ul>{bottom}</ul>"
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _entry(
    value: u.Quantity, interval: Any, uncorrected: u.Quantity | None, share: float
) -> dict[str, Any]:
    low, high = (float(end.value) if np.isfinite(end) else None for end in interval)
    return {
        "value": float(value.value) if np.isfinite(value) else None,
        "low": low,
        "high": high,
        "limit": limit_of(*interval),
        "prior_share": None if np.isnan(share) else float(share),
        "uncorrected": None if uncorrected is None else float(uncorrected.value),
        "unit": _unit(value),
    }


def plain(result: Any, radii: Any = (), angles: Any = ()) -> dict[str, Any]:
    """The result for JSON, which has no infinity: an infinite end is None."""
    before, found = result.compared, factors(result, angles)

    def inside(r: u.Quantity) -> dict[str, Any]:
        mass, interval = result.enclosed_mass(r), result.enclosed_mass_interval(r)
        alone = _entry(mass, result.enclosed_mass_interval(r, statistical=True), None, np.nan)
        return {"radius": float(r.value), "statistical": [alone["low"], alone["high"]]} | _entry(
            mass, interval, before and before.enclosed_mass(r), result.prior_share(r)
        )

    return {
        "level": 0.683,
        "parameters": {
            name: _entry(
                value,
                result.interval(name),
                before and before.parameters[name],
                result.prior_share(name),
            )
            for name, value in result.parameters.items()
        },
        "best_constrained": inside(result.best_radius),
        "enclosed_mass": [inside(r) for r in radii],
        **{
            f"{wanted.lower()}_factor": [
                {"angle": angle} | _entry(value, interval, None, np.nan)
                for letter, angle, value, interval in found
                if letter == wanted
            ]
            for wanted in "JD"
        },
        "anisotropy": anisotropies(result, radii),
        "real_halo_error_dex": result.meta.get("scatter", {}).get("level") or None,
        "outliers": result.outliers,
        "p_value": result.p_value,
        "goodness": result.goodness._asdict(),
        "notes": notes(result),
        "meta": deepcopy(result.meta),
    }
