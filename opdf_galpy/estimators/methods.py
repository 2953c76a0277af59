"""The table of methods. A new estimator is one file and one row here.

This module imports nothing heavy, so that the command's help can list the methods.

A row's ``kind`` picks the class in `inference.solutions` that readies the tracers, finds the start
and the best fit, and gives intervals and goodness of fit. The kind "distribution" takes whatever
was measured, and is the folder ``posterior``. The others use the tracers that have a
radius and a full velocity, and start from the orbit score's fit. Their estimator is a class, made
once for each population as ``Estimator(population, mesh, **options)``:

"moments"
    ``measure(orbits, trial, each)`` gives sums that average zero, and their covariance. They
    make a χ². ``width(parameters)`` is their number.
"likelihood"
    Called with trials, it gives -2 ln L for each, whose differences follow χ². Its ``options``
    hold the settings in force. It may have ``report(trial)``, a dict of further results.
"distance"
    The same, but with no known distribution, so it is calibrated by redrawing phases.
"""

from pkgutil import resolve_name
from typing import Any, NamedTuple

PAPER_1 = "Han et al., The orbital PDF, paper I (arXiv:1507.00769)"
PAPER_2 = "Han et al., The orbital PDF, paper II (arXiv:1507.00771)"
EMPDF = "Li et al., emPDF (arXiv:2408.11414)"


class Method(NamedTuple):
    """An estimator, and what a fit needs to know of it."""

    path: str  # of the estimator, as "module:name" within this folder
    kind: str
    title: str
    references: tuple[str, ...] = (PAPER_1,)
    options: tuple[str, ...] = ()  # the further keywords of `fit` that it takes
    most_parameters: int = 12
    in_chunks: bool = True  # whether it can fit tracers that are not all in memory
    small_sample: str = ""  # what goes wrong with under 50 tracers

    @property
    def estimator(self) -> Any:
        """The estimator, imported on first use."""
        return resolve_name(f"{__package__}.{self.path}")


DEFAULT = "distribution"
METHODS = {
    "distribution": Method(
        "weighted_score:scored",
        "distribution",
        "distribution of orbits",
        options=("anisotropy", "interlopers", "perturber", "sun"),
    ),
    "score": Method(
        "score:Score",
        "moments",
        "orbit score",
        small_sample="the mass tends to be low, by 5 to 15%",
    ),
    "mean_phase": Method("mean_phase:MeanPhase", "moments", "mean phase", most_parameters=1),
    "radial_likelihood": Method(
        "radial_likelihood:RadialLikelihood", "distance", "radial likelihood", options=("bins",)
    ),
    "anderson_darling": Method(
        "anderson_darling:AndersonDarling", "distance", "Anderson-Darling", in_chunks=False
    ),
    "empdf": Method("empdf:EmPDF", "distance", "emPDF", (PAPER_1, EMPDF), in_chunks=False),
    "constant_anisotropy": Method(
        "constant_anisotropy:ConstantAnisotropy",
        "likelihood",
        "f(E, L) model",
        (PAPER_2,),
        in_chunks=False,
    ),
}
