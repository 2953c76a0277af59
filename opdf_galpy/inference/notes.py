"""What a reader should know before quoting a result's numbers."""

from typing import Any

import numpy as np

from ..estimators.methods import METHODS
from ..tracers.naming import by_reason, listing
from ..tracers.record import redshift_of
from .verdict import POOR, verdict

FEW = 50
LMC_RADIUS = 40.0  # kpc, beyond which the LMC matters
SAME_REDSHIFT = 0.01
VAGUE = 0.45  # an error of ln(1 - β) at which its prior matters
SHARE = "{share:.0%} ({low:.0%} to {high:.0%})"
STATES = {
    "upper": "has only an upper limit",
    "lower": "has only a lower limit",
    "unconstrained": "is unconstrained",
}
LACKING = {
    "without_distance": "a distance",
    "without_sky_motion": "a motion across the sky",
    "without_sight_velocity": "a line-of-sight velocity",
}


def at_bounds(values: Any, bounds: dict[str, Any]) -> dict[str, float]:
    """The parameters whose values are at one of their bounds, with that bound."""
    plain = {name: getattr(values[name], "value", values[name]) for name in bounds}
    return {
        name: end
        for name, ends in bounds.items()
        for end in ends
        if np.isclose(plain[name], end, 5e-3, 0)
    }


def notes(result: Any) -> list[str]:
    """The notes on a result, as sentences."""
    meta = result.meta
    lines = [verdict(meta)]
    if (found := meta.get("agreement")) and found["p_value"] < POOR:
        factors = " and ".join(f"{factor:.2g}" for factor in np.exp(found["log_masses"]))
        lines.append(f"Alone, the populations would give about {factors} times this mass.")
    if not (checks := meta.get("convergence", {})).get("converged", True):
        lines.append(
            "The posterior has NOT converged, so do not quote its intervals: finer grids move the "
            f"fit by {checks['grid_shift']:.1f} errors, ln L is known to "
            f"{checks['surface_error']:.2g}, and the draws are worth {checks['worth']:.0f}. Fix a "
            "parameter, or give it a prior."
        )
    for name, kind in result.limits.items():
        low, high = meta["bounds"][name]
        state = STATES[kind]
        lines.append(f"{name} {state}. Other intervals take it to be in {low:.3g} to {high:.3g}.")
    for name, end in at_bounds(result.parameters, meta["bounds"]).items():
        lines.append(
            f"The best fit has {name} at its bound, {end:.3g}, so the other best values and the "
            "plotted curves depend on that bound: quote intervals."
        )
    for name, end in meta.get("piled", {}).items():
        lines.append(
            f"The posterior has {name} piled up at its bound, {end:.3g}, so the data set only a "
            "limit on it, and its interval depends on that bound."
        )
    for name, value in result.parameters.items():
        if name.endswith("virial_radius") and value.value > meta["outermost_tracer"]:
            lines.append(
                f"The virial radius lies beyond the outermost tracer, at "
                f"{meta['outermost_tracer']:.4g} kpc: the virial mass is an extrapolation."
            )
    if meta.get("with_phase"):
        lines.append("Many orbits are nearly circular, so the mean phase is tested as well.")
    if meta["errors"]:
        lines.append("Corrected for measurement errors.")
    for population in meta["populations"]:
        lines += _source_notes(population["source"], meta) + _sample_notes(population, meta)
    if any(population["selection"] for population in meta["populations"]):
        lines.append("Corrected for selection.")
    if error := meta.get("distance_error"):
        lines.append(f"The intervals allow for an error of {error:.1%} in the host's distance.")
    lines += _frame_notes(meta)
    groups = meta.get("groups", 0)
    causes = [f"{groups} group" + "s" * (groups > 1)] * bool(groups)
    causes += ["a real system's departures from any smooth model"] * meta.get("saturated", False)
    if causes := causes + ["clumps found in the sample"] * meta.get("hidden_clumps", False):
        worth = f"{meta['effective_tracers']:,.0f} independent tracers"
        lines.append(f"The errors allow for {' and '.join(causes)}: the sample is worth {worth}.")
    if meta["tracers"] < FEW and (flaw := METHODS[meta["method"]].small_sample):
        lines.append(f"With under {FEW} tracers {flaw}.")
    lines += [f"Prior on {name}: {prior}." for name, prior in meta["priors"].items()]
    lines += _prior_notes(result)
    lines += [f"Constrained by {each['description']}." for each in meta.get("constraints", [])]
    for population in meta["populations"]:
        if remark := population.get("method", {}).get("note"):
            lines.append(remark)
    return lines + meta.get("notes", []) + left_out_notes(result.left_out)


def _frame_notes(meta: dict[str, Any]) -> list[str]:
    """What was made of the LMC and of the Sun."""
    lines = []
    if lmc := meta.get("perturber"):
        mass = f"{lmc['mass']:.2g} Msun"
        if lmc["prior_dex"]:
            mass += " ± {error_dex:.2f} dex, from a prior of ± {prior_dex:.2f}".format(**lmc)
        lines.append(
            f"The tracers were rewound to before the LMC came ({mass}). The masses are the Milky "
            "Way's own, and do not include the LMC."
        )
    elif (
        "perturber" in meta
        and meta["frame"] == "Galactocentric"
        and meta["outermost_tracer"] > LMC_RADIUS
    ):
        lines.append(
            "The LMC is not allowed for, and the masses do not include it. For real tracers of "
            "the Milky Way, that raises the outer mass: pass perturber=opdf.LMC() (--lmc)."
        )
    if sun := meta.get("sun"):
        velocity = ", ".join("{:.1f} ± {:.1f}".format(*each) for each in sun["velocity"])
        distance = "{:.3f} ± {:.3f}".format(*sun["distance"])
        lines.append(f"The Sun was fitted: {distance} kpc from the centre, at ({velocity}) km/s.")
    return lines


def _survey_notes(population: dict[str, Any]) -> list[str]:
    """What was fitted of one population's density and distances."""
    lines, kind = [], (population.get("density") or {}).get("kind")
    if kind in ("power law", "radial table", "catalogue"):
        lines.append(f"Each tracer gives only its velocity, and a {kind} gives their density.")
    for name, (value, error) in population.get("power_law", {}).items():
        name = "change of slope in an e-fold" if name == "running" else name
        if name == "log_break":
            name, value, error = "break radius in kpc", np.exp(value), np.exp(value) * error
        lines.append(f"The density's {name.replace('_', ' ')}: {value:.2f} ± {error:.2f}.")
    if scale := population.get("distance_scale"):
        lines.append("The true distances are {:.3f} ± {:.3f} times those given.".format(*scale))
    if (found := population.get("misplaced")) and found["low"] > 0.01:
        lines.append(
            f"About {SHARE.format(**found)} of the stars seem {found['factor']:.1f} times nearer "
            "than catalogued, as blue stragglers are, and count as interlopers."
        )
    return lines


def _prior_notes(result: Any) -> list[str]:
    """Which intervals that are not open owe more to priors and bounds than to the data."""
    shares = {n: result.prior_share(n) for n in result.free_names if n not in result.limits}
    shares[f"M(<{result.best_radius.value:.4g} kpc)"] = result.prior_share(result.best_radius)
    listed = ", ".join(f"{name} ({share:.0%})" for name, share in shares.items() if share > 0.55)
    return [f"Set more by priors and bounds than by the data: {listed}."] * bool(listed)


def _sample_notes(population: dict[str, Any], meta: dict[str, Any]) -> list[str]:
    """What the fit of one population's distribution function found."""
    lines = []
    lacking = [f"{population[k]:,} lack {what}" for k, what in LACKING.items() if population.get(k)]
    if lacking:
        lines.append(f"Each tracer is used for what it has: {', and '.join(lacking)}.")
    host = population["source"].get("host", {})
    if motion := population.get("proper_motion"):
        start = "The host's proper motion was fitted"
        if "pm_dec" not in host:
            start = "The host has no proper motion, so its offset from a radial path was fitted"
        values = (
            f"{host.get(k, 0) + v['offset']:.3f} ± {v['error']:.3f}" for k, v in motion.items()
        )
        lines.append(f"{start}: {' and '.join(values)} mas/yr.")
    if count := population.get("outlier_count"):
        names = listing([name for name, _ in population["outliers"]])
        lines.append(f"Taken for interlopers ({count:,}, in result.outliers): {names}.")
    if found := population.get("systemic"):
        stated = host.get("radial_velocity", 0.0)
        speed = f"{stated + found['offset']:.1f} ± {found['error']:.1f} km/s"
        lines.append(f"The systemic velocity was fitted: {speed}.")
    lines += _block_notes(population) + _survey_notes(population)
    if (falling := population.get("infalling")) is not None:
        lines.append(
            "The tracers fill a halo, so those that have settled in it are taken to thin out near "
            "1.5 R200, and to be nearly isotropic. Others may be falling in: about "
            f"{falling:,.0f}, which have a low membership at the halo's own velocity."
        )
    if prior := meta.get("anisotropy_prior"):
        if population is meta["populations"][-1]:  # they share it
            lines.append(f"Prior on the anisotropy: {prior[0]:g} ± {prior[1]:g}.")
    elif "anisotropy" in population and np.min(population["anisotropy"]["error"]) > VAGUE:
        lines.append(
            "The anisotropy is hardly measured, and its wide default prior sets much of the "
            "interval. If you know better, pass anisotropy=opdf.Normal(mean, sigma)."
        )
    return lines


def _block_notes(population: dict[str, Any]) -> list[str]:
    """What was fitted of the stars themselves."""
    lines = []
    if rotation := population.get("rotation"):
        line = "A velocity gradient was fitted: {gradient:.3g} ± {error:.2g} km/s/kpc"
        if rotation["p_value"] < POOR:
            line += " toward {angle:.0f} ± {angle_error:.0f} degrees east of north"
        lines.append((line + " (p = {p_value:.2g} for none).").format(**rotation))
    if binaries := population.get("binaries"):
        lines.append(f"The share of unresolved binaries was fitted: {SHARE.format(**binaries)}.")
    for index, (share, error) in enumerate(population.get("shares", [])):
        lines.append(
            f"Chemical population {index + 1} has {share:.0%} ± {error:.0%} of the members."
        )
    for name, each in population.get("labels", {}).items():
        values = ("{mean:.3g} ± {error:.2g} (scatter {scatter:.2g})".format(**one) for one in each)
        lines.append(f"The label {name} was used. Its mean among members: {' and '.join(values)}.")
    if error := (population.get("density") or {}).get("log_error"):
        lines.append(f"The intervals allow for an error of {error:.0%} in the half-light radius.")
    return lines


def _source_notes(source: dict[str, Any], meta: dict[str, Any]) -> list[str]:
    """What one population's file lacks, or says against the model."""
    lines = list(source.get("notes", []))
    if exact := source.get("without_errors"):
        lines.append(f"No errors were given for {', '.join(exact)}: taken as exact.")
    if meta["errors"] and (blank := source.get("blank_errors")):
        lines.append(f"Blank errors, taken as zero: {listing(blank)}.")
    true, assumed = redshift_of(source), meta["redshift"]
    if true is not None and assumed is not None and abs(true - assumed) > SAME_REDSHIFT:
        lines.append(
            f"The {'snapshot' if 'scale_factor' in source else 'host'} is at z = {true:.4g}, "
            f"but masses are defined at z = {assumed:g}."
        )
    return lines


def left_out_notes(left_out: dict[str, str]) -> list[str]:
    """A sentence for each reason that rows were not used."""
    return [f"Left out ({why}): {listing(names)}." for why, names in by_reason(left_out).items()]
