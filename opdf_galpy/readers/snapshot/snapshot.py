"""A snapshot as a stream of particles about a halo's centre."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...core import Array
from ...tracers import centring
from ...tracers.arguments import require_finite, vector
from ...tracers.rows import Rows, stacked, taken
from ...tracers.vectors import dot
from ...units import KMS, KPC
from .scales import UNITS

BLOCK = 250_000  # particles read at a time
CENTRING_SAMPLE = 1_000_000  # particles held while the centre is sought


@dataclass(frozen=True)
class Snapshot:
    """Where the particles are stored, and the frame that they are put in. It holds no file open."""

    parts: tuple[Any, ...]  # each with the attributes and `blocks` of a FilePart
    meta: dict[str, Any] = field(default_factory=dict)
    box: Array | None = None
    centre: Array = field(default_factory=lambda: np.zeros(3))
    bulk_velocity: Array = field(default_factory=lambda: np.zeros(3))
    hubble: float = 0.0  # km/s/kpc
    heaviest: float = np.inf  # of the particles that set the frame

    @property
    def count(self) -> int:
        """The number of particles."""
        return sum(part.count for part in self.parts)

    def held(self, *names: str) -> set[str]:
        """Return those of ``names`` that every part has."""
        return {
            name
            for name in names
            if all(name in p.members or (name == "mass" and p.mass) for p in self.parts)
        }

    def blocks(self, names: set[str], size: int = BLOCK) -> Iterator[Rows]:
        """Yield positions and velocities about the centre, ``names`` and each particle's "row"."""
        done = 0
        for part in self.parts:
            for block in part.blocks(names | {"position", "velocity", "is_star"}, size):
                for name in UNITS.keys() & block.keys():
                    block[name] = np.multiply(block[name], part.scales.get(name, 1), dtype=float)
                block["row"] = np.arange(done, done := done + len(block["position"]))
                if (is_star := block.pop("is_star", None)) is not None:
                    block = taken(block, is_star)
                position, velocity = block["position"], block["velocity"]
                require_finite(block, position=position, velocity=velocity)
                if self.centre.any():
                    position -= self.centre
                centring.wrapped(position, self.box)
                if self.bulk_velocity.any():
                    velocity -= self.bulk_velocity
                if self.hubble:
                    velocity += self.hubble * position
                yield block

    def centred(self, centre: Any, bulk_velocity: Any) -> "Snapshot":
        """Set the frame. Each of the two is given, "find", or None for the stored origin."""
        centring.refuse_other_words(centre=centre, bulk_velocity=bulk_velocity)
        moved = self
        if isinstance(centre, str):
            moved = self._at_densest()
        elif centre is not None:
            in_file_units = not hasattr(centre, "unit") and not hasattr(centre[0], "unit")
            if in_file_units:
                centre = np.asarray(centre, float) * self.parts[0].scales["position"] * KPC
            moved = replace(self, centre=vector(centre, KPC, "centre"))
        if isinstance(bulk_velocity, str) or (bulk_velocity is None and centre is not None):
            near = moved._nearest(CENTRING_SAMPLE)
            speed = centring.core_velocity(near["position"], near["velocity"], near["mass"])
            moved = replace(moved, bulk_velocity=speed)
        elif bulk_velocity is not None:
            moved = replace(moved, bulk_velocity=vector(bulk_velocity, KMS, "bulk_velocity"))
        frame = {} if centre is None else {"centre_kpc": moved.centre}
        frame |= {} if moved is self else {"bulk_velocity_km_s": moved.bulk_velocity}
        return replace(moved, meta=moved.meta | {k: v.tolist() for k, v in frame.items()})

    def require_centred(self, *names: str) -> None:
        """Refuse stored positions or velocities that are plainly not about a halo at rest."""
        for name, values in stacked([part.spread(set(names)) for part in self.parts]).items():
            if np.isfinite(values).all() and centring.is_displaced(values.astype(float)):
                keyword = "centre" if name == "position" else "bulk_velocity"
                raise ValueError(
                    f'the particles\' {name} is not centred on zero: add {keyword}="find" '
                    f"(--{keyword.replace('_', '-')} find), or give its three components"
                )

    def _weighed(self) -> Iterator[Rows]:
        for block in self.blocks(self.held("mass")):
            block = {"mass": np.ones(len(block["row"]))} | block
            yield block if self.heaviest == np.inf else taken(block, block["mass"] <= self.heaviest)

    def _at_densest(self) -> "Snapshot":
        stride = -(-self.count // CENTRING_SAMPLE)
        blocks = replace(self, box=None)._weighed()
        sample = stacked([taken(block, block["row"] % stride == 0) for block in blocks])
        position, mass, meta = sample["position"], sample["mass"], self.meta
        heaviest = centring.heaviest_resolved(position, mass, self.box, "scale_factor" in meta)
        if not (light := mass <= heaviest).all():
            note = (
                f"Masses are mixed, as in a zoom: the lightest {light.mean():.0%} set the centre."
            )
            meta = meta | {"notes": [*meta.get("notes", []), note]}
        centre = centring.densest(position[light], mass[light], self.box)
        moved = replace(self, meta=meta, heaviest=heaviest)
        if stride > 1:  # again, with every particle near that centre
            near = replace(moved, centre=centre)._nearest(CENTRING_SAMPLE)
            centre = centre + centring.shrinking_sphere(near["position"], near["mass"])
        if self.box is not None:  # Gadget's box starts at zero, and Tipsy's is about it
            start = self.box * (-0.5 if position.min() < -0.01 * self.box.max() else 0)
            centre = start + (centre - start) % self.box
        return replace(moved, centre=centre)

    def _nearest(self, count: int) -> Rows:
        keyed = (b | {"rank": dot(b["position"], b["position"])} for b in self._weighed())
        return lowest(keyed, count)


def lowest(blocks: Iterator[Rows], count: int) -> Rows:
    """Return the ``count`` rows of lowest "rank", in their order, holding few more than that."""
    kept: list[Rows] = []
    bar, held = np.inf, 0

    def pruned() -> Rows:
        rows = stacked(kept)
        if len(rows["rank"]) <= count:
            return rows
        return taken(rows, np.sort(np.argpartition(rows["rank"], count)[:count]))

    for block in blocks:
        kept.append(taken(block, block["rank"] <= bar))
        if (held := held + len(kept[-1]["rank"])) > 2 * count:
            kept, held = [pruned()], count
            bar = kept[0]["rank"].max()
    rows = pruned()
    del rows["rank"]
    return rows
