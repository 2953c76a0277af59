"""The blocks of parameters that are a population's own, one to a file.

A new nuisance parameter is a subclass of `Motion`, `Factor` or `Kinds`, in a file of its own, and
an entry in `NUISANCES`. The gradient, the draws, the evidence and the record then include it.
One that moves the rows themselves, interlopers too, is a `Setting`, listed in `settings_of`.
"""

from collections.abc import Sequence
from typing import Any

from ..sample import Sample
from .base import Block, Setting
from .binaries import Binaries
from .distance import DistanceScale
from .labels import Labels
from .perturber import Perturber
from .rotation import Rotation
from .sun import SolarFrame, Spin
from .systemic import Systemic

NUISANCES: tuple[type[Block], ...] = (Systemic, Rotation, Labels, Binaries)


def settings_of(samples: Sequence[Sample], sun: Any, perturber: Any) -> list[Setting]:
    """The blocks that change how the rows are read, in the order in which they act."""
    blocks: list[Setting] = [SolarFrame(samples, sun)] if sun else []
    for index, sample in enumerate(samples):
        scale = sample.record.get("distance_scale")
        blocks += [DistanceScale(samples, index)] if scale else []
        uncertain = (scale and scale[1]) or (sun and sun.velocity is not None)
        blocks += [Spin(index)] if uncertain and sample.from_the_sun else []
    return blocks + ([Perturber(samples, perturber)] if perturber else [])
