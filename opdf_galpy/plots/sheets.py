"""Whole figures of several panels, as the command line saves them."""

import math
import textwrap
from functools import partial
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from .. import studies
from ..inference import report
from ..inference.result import FitResult
from ..inference.verdict import verdict
from ..studies.diagnostics import without_errors
from ..tracers.tracers import Tracers
from . import diagnostics
from .axes import plain
from .populations import anisotropy, dispersion, having, surface_density
from .predicted import counts, velocities, velocity_shape
from .profiles import circular_velocity, density_profile, mass_profile
from .regions import contours


def fit_sheet(result: FitResult) -> Figure:
    """Draw the panels that suit a fit, under its goodness of fit.

    First come the data against the fit: the counts or the surface density, the dispersions, the
    velocities' shape, and each tracer by its membership. Then come β(r), the mass profile and the
    region of the first two free parameters. A host that is seen from outside adds the density, and
    constraints add the rotation curve. A result that was read from a file has no single tracers,
    and no region.

    Parameters
    ----------
    result : FitResult
        The fit.

    Returns
    -------
    matplotlib.figure.Figure
        The whole figure.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> halo = opdf.NFW(1e12 * u.Msun, 10)
    >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
    >>> result = opdf.fit(tracers, opdf.NFW())
    >>> figure = opdf.plots.fit_sheet(result)
    """
    panels = _panels(result)
    rows = math.ceil(len(panels) / 4)
    columns = math.ceil(len(panels) / rows)
    lines = report.heading(result)[0], verdict(result.meta)
    title = "\n".join(textwrap.fill(line, 54 * columns) for line in lines)
    # The margins are set in inches, as a layout engine would double the time to save.
    width, height = 4.6 * columns, 3.6 * rows + 0.2 * title.count("\n") + 0.45
    figure = plt.figure(figsize=(width, height), layout="none")
    margins = {"left": 0.9 / width, "right": 1 - 0.25 / width, "bottom": 0.6 / height}
    grid = figure.add_gridspec(
        rows, columns, top=3.6 * rows / height, wspace=0.28, hspace=0.26, **margins
    )
    for place, panel in enumerate(panels):
        panel(result, ax=figure.add_subplot(grid[place]))
    figure.suptitle(plain(title), y=1 - 0.1 / height, fontsize="medium")
    return figure


def _panels(result: FitResult) -> list[Any]:
    """The functions that draw a fit's panels, in order."""
    on_sky, predicted = having(result, "projected"), result.predicted or []
    # Several populations of several components each are too many curves for one panel.
    apart = [len(predicted) > 1 and len(each["dispersions"]) > 1 for each in predicted]
    panels: list[tuple[Any, Any]] = [
        (surface_density, having(result, "surface_density")),
        (dispersion, (on_sky or predicted) and not any(apart)),
    ]
    for index, each in enumerate(predicted):
        own = partial(_titled, index, len(predicted))
        panels += [
            (own(dispersion), apart[index]),
            (own(counts), each["counts"]),
            (own(velocity_shape), True),
            (own(velocities), not result.stored),
        ]
    free = len(result.free_names)
    panels += [
        (anisotropy, having(result, "anisotropy")),
        (mass_profile, True),
        (density_profile, on_sky),
        (circular_velocity, "constraints" in result.meta),
        (partial(contours, size={2: 41, 3: 35}.get(free, 21)), free > 1 and not result.stored),
    ]
    return [panel for panel, suits in panels if suits]


def _titled(population: int, count: int, panel: Any) -> Any:
    """A panel of one among ``count`` populations, which it names if there are several."""

    def draw(result: FitResult, ax: Any) -> None:
        panel(result, population=population, ax=ax)
        ax.set_title(f"population {population + 1}" * (count > 1), fontsize="small", pad=2)

    return draw


def phase_sheet(
    tracers: Tracers,
    potential: Any,
    *,
    bins: int | None = None,
    title: str = "",
    errors: bool = True,
    **options: Any,
) -> Figure:
    """Draw every test of a steady state in a potential, on nine panels.

    The top row has the phases, and their maps against energy and angular momentum. The middle
    row has the mean phase in bins of the three coordinates. The bottom row has the radial counts,
    their residuals, and the phase marks beside the potential's mass.

    Parameters
    ----------
    tracers : Tracers
        The sample, with its window set.
    potential : potential
        A galpy or gala potential, a model with nothing free, or a fit's result.
    bins : int, optional
        As in `studies.phase_profile`.
    title : str, optional
        Over the figure.
    errors : bool, optional
        Allow for measurement errors, as `phase_test` does. The histogram, maps and counts then
        show one draw of each tracer's true orbit.
    **options
        For `studies.phase_marks`.

    Returns
    -------
    matplotlib.figure.Figure
        The whole figure.

    Examples
    --------
    >>> import astropy.units as u
    >>> import opdf_galpy as opdf
    >>> halo = opdf.NFW(1e12 * u.Msun, 10)
    >>> tracers = opdf.studies.mocks.steady_state(halo, 500, [5, 300] * u.kpc, rng=1)
    >>> figure = opdf.plots.phase_sheet(tracers, halo)
    """
    coordinates = ("r", "energy", "angular_momentum")
    profiles = [
        studies.phase_profile(tracers, potential, by, bins, errors=errors) for by in coordinates
    ]
    true = without_errors(tracers, potential) if errors else tracers
    counts = studies.radial_counts(true, potential, errors=False)
    figure, (top, middle, bottom) = plt.subplots(3, 3, figsize=(12.5, 9.5), layout="constrained")
    diagnostics.phase_histogram(true, potential, errors=False, ax=top[0])
    for by, ax in zip(coordinates[1:], top[1:], strict=True):
        diagnostics.phase_map(true, potential, by, errors=False, ax=ax)
    for profile, ax in zip(profiles, middle, strict=True):
        diagnostics.phase_profile(profile, percentiles=False, ax=ax)
    diagnostics.radial_counts(counts, ax=bottom[0])
    diagnostics.radial_counts(counts, residuals=True, ax=bottom[1])
    try:
        marks = studies.phase_marks(tracers, errors=errors, **options)
    except ValueError as error:  # a sample too small for marks still has the other eight panels
        text = plain(textwrap.fill(f"No phase marks: {error}", 40))
        bottom[2].text(0.5, 0.5, text, ha="center", va="center")
        bottom[2].set_axis_off()
    else:
        diagnostics.phase_marks(marks, potential, ax=bottom[2])
    figure.suptitle(plain(textwrap.fill(title, 130)))
    return figure
