"""What a fit must be told of a survey of the Milky Way: its selection, and the LMC."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..estimators.methods import DEFAULT
from ..posterior.blocks.perturber import companions
from ..potentials.models.lmc import LMC
from ..tracers.radial_density import RadialDensity
from ..tracers.sun import Sun
from ..tracers.tracers import Tracers

UNDECLARED = """\
{which} are seen from the Sun, and nothing says how they were selected in distance. A sample that \
thins out looks like one in a deeper potential, so the fit cannot find that out. Do one of these:
  1. If it holds a fair share of the tracers at every distance in its window, say complete=True \
(--complete).
  2. If its flux limits are known, declare them: with_limits(magnitude_max=...) or \
with_limits(distance_max=...) (--magnitude-limits, --flux-limit), or with_completeness \
(--completeness).
  3. If they are not, give the tracers' density from elsewhere: \
with_density(opdf.PowerLaw(opdf.Normal(4.2, 0.3))) (--slope 4.2 0.3), or a table or a photometric \
catalogue (--density)."""


def _held(tracers: Any) -> list[Tracers]:
    sources = tracers if isinstance(tracers, list | tuple) else [tracers]
    return [each for each in sources if isinstance(each, Tracers)]


def check_selection(sources: Sequence[Any], method: str, complete: bool) -> None:
    """Raise unless each population's selection in distance is known, and the method can use it."""
    for number, source in enumerate(sources, 1):
        if not isinstance(source, Tracers):
            continue
        which = "the tracers" + f" of population {number}" * (len(sources) > 1)
        said = source.record.keys() & {"complete", "seen_from"}
        declared = complete, said, source.limits, source.completeness, source.density
        if source.geometry == "sun" and not any(declared):
            raise ValueError(UNDECLARED.format(which=which))
        given = isinstance(source.density, RadialDensity) or "distance_scale" in source.record
        if given and method != DEFAULT:
            raise ValueError(
                f"{which} have a density or a distance scale, which the method {method!r} cannot "
                "use: take the default method"
            )


def perturbed(tracers: Any, method: str, options: dict[str, Any]) -> tuple[Any, LMC | None]:
    """The tracers less any that came with the perturber, and that perturber.

    It is the one in the options or, if they name none, that of a bundled catalogue.
    """
    bundled = method == DEFAULT and any(each.record.get("perturbed") for each in _held(tracers))
    perturber = options.get("perturber", LMC() if bundled else None) or None
    if perturber and not isinstance(perturber, LMC):
        raise TypeError(f"perturber must be opdf.LMC(...) or None, not {perturber!r}")
    return _without_companions(tracers, perturber) if perturber else tracers, perturber


def _without_companions(tracers: Any, perturber: LMC) -> Any:
    if isinstance(tracers, list | tuple):
        return [_without_companions(each, perturber) for each in tracers]
    if not (_in_the_galaxy(tracers) and (own := companions(tracers, perturber)).any()):
        return tracers
    reasons = dict.fromkeys(tracers.names[own].tolist(), "came with the LMC")
    return replace(tracers[~own], removed=tracers.removed | reasons)


def _in_the_galaxy(source: Any) -> bool:
    placed = isinstance(source, Tracers) and "position" in source.rows
    return placed and source.geometry in (None, "sun") and "host" not in source.record


def check_frame(sources: Sequence[Any], perturber: LMC | None, sun: Any) -> None:
    """Raise unless the tracers can take these."""
    if sun is not None and not isinstance(sun, Sun):
        raise TypeError(f"sun must be opdf.Sun(distance, velocity), not {sun!r}")
    if perturber and not all(map(_in_the_galaxy, sources)):
        raise ValueError(
            "the LMC perturbs the Milky Way, so the tracers need positions on the sky or "
            "Galactocentric vectors, in memory and with no host=. For none, pass perturber=None"
        )
