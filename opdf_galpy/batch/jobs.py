"""The jobs of a batch: each halo's name, its model and the way to load its tracers."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from typing import Any, NamedTuple

from astropy.table import Table

from ..potentials.models.model import Model
from ..readers.haloes.catalogue import HaloCatalogue
from ..readers.snapshot.chunked import ChunkedTracers
from ..readers.snapshot.opening import is_snapshot
from ..readers.table.bundled import COLLECTIONS
from ..tracers.naming import listing
from ..tracers.tracers import Tracers
from ..tracers.window import cut_to, pair_of, window_of
from .manifest import read_manifest
from .stamps import digest

MAX_HALOES = 250_000


def read_file(path: str, window: Any = None, density: Any = None, **options: Any) -> Tracers:
    """`Tracers.read` and `within`. Of a snapshot, only the particles in the window are held."""
    if window is not None and "format" not in options and is_snapshot(path):
        return Tracers.read(path, window=window, **options)
    return _described(Tracers.read(path, **options), window, density)


def _described(tracers: Any, window: Any = None, density: Any = None) -> Any:
    """The tracers in a window, with a surface density if they have none."""
    tracers = tracers if window is None else cut_to(tracers, *window)
    if density is None or not isinstance(tracers, Tracers) or tracers.density:
        return tracers
    return tracers.with_density(density)


class FileReader(NamedTuple):
    """How a batch reads each file, and the record of that in its table."""

    read: Callable[..., Tracers]  # of a path and a halo's own options
    settings: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Job:
    """One row of a batch. ``source`` is a path, tracers, or a function that returns tracers."""

    name: str
    source: Any
    options: dict[str, Any]
    model: Model
    read: Callable[..., Tracers]

    @property
    def is_file(self) -> bool:
        """Whether the tracers are read from a path."""
        return isinstance(self.source, str)

    def load(self) -> Any:
        """The tracers, or a list of populations."""
        if self.is_file:
            return self.read(self.source, **self.options)
        tracers = self.source() if callable(self.source) else self.source
        if not _is_tracers(tracers):
            raise TypeError(f"the loader must return Tracers, not {type(tracers).__name__}")
        if all(value is None for value in self.options.values()):
            return tracers
        populations = tracers if isinstance(tracers, list | tuple) else [tracers]
        return [_described(population, **self.options) for population in populations]


def _is_tracers(value: Any) -> bool:
    members = value if isinstance(value, list | tuple) else [value]
    return all(isinstance(member, Tracers | ChunkedTracers) for member in members)


def jobs_of(sources: Any, model: Any, shared: dict[str, Any], read: Any) -> list[Job]:
    """Name and check what `fit_batch` takes. A halo's own options win over the ``shared`` ones."""
    placed, jobs = cache(model_at), []
    if isinstance(sources, HaloCatalogue):
        sources = loaders_of(sources, shared.get("window"))
    for name, entry in _named(sources):
        options = shared | (dict(entry) if isinstance(entry, Mapping) else {"source": entry})
        source, redshift = options.pop("source", None), options.pop("redshift", None)
        name = str(options.pop("name", name))
        own = placed(options.pop("model", model), None if redshift is None else float(redshift))
        jobs.append(Job(name, _source(name, source, options), options, own, read))
    _refuse_repeats(jobs)
    return jobs


def loaders_of(catalogue: HaloCatalogue, window: Any = None) -> dict[str, Callable[[], Tracers]]:
    """A loader for each host. It holds that host's satellites alone, or the reason for none."""
    catalogue = catalogue if window is None else replace(catalogue, window=window)
    if not len(names := catalogue.hosts["name"]):
        raise ValueError(
            f"no host has {catalogue.min_satellites} satellites in its window: widen that, or "
            "lower min_satellites (--min-satellites)"
        )
    loaders = {}
    for name in names[: MAX_HALOES + 1].tolist():
        try:
            loaders[name] = partial(deliver, catalogue.satellites(name))
        except ValueError as error:
            loaders[name] = partial(deliver, str(error))
    return dict(loaders)


def deliver(found: Tracers | str) -> Tracers:
    """The tracers, or the error that is their reason for having none."""
    if isinstance(found, str):
        raise ValueError(found)
    return found


def model_at(model: Any, redshift: float | None) -> Model:
    """The model of a halo, which may have a redshift of its own."""
    model = model(redshift=redshift) if callable(model) else model
    if not isinstance(model, Model):
        raise TypeError(
            "the model must be opdf.NFW(), a Template, a Family, a sum of them, or a function "
            f"that makes one from redshift=, not {type(model).__name__}"
        )
    if redshift is None:
        return model
    model = model.at_redshift(redshift)
    if model.meta["redshift"] not in (None, redshift):
        raise ValueError(
            f"a halo is at redshift {redshift:g}, and its model at {model.meta['redshift']:g}: "
            "leave the redshift out of the model"
        )
    return model


def _named(sources: Any) -> list[tuple[Any, Any]]:
    """Each entry, with the name that it has unless it gives its own."""
    if isinstance(sources, str | os.PathLike | Table) or hasattr(sources, "to_records"):
        sources = read_manifest(sources)[0]
    if isinstance(sources, Tracers) or not isinstance(sources, Iterable):
        raise TypeError("sources must be a list, a dict or a manifest: for one halo, use opdf.fit")
    pairs = sources.items() if isinstance(sources, Mapping) else enumerate(sources)
    named = list(islice(pairs, MAX_HALOES + 1))
    if not named:
        raise ValueError("there are no haloes to fit: the list of sources is empty")
    if len(named) > MAX_HALOES:
        raise ValueError(f"a batch holds at most {MAX_HALOES:,} haloes: split it")
    if isinstance(sources, Mapping):
        return named
    return [(os.fspath(e) if isinstance(e, str | os.PathLike) else n, e) for n, e in named]


def _source(name: str, source: Any, options: dict[str, Any]) -> Any:
    """Check a source and its options. A path is made absolute, as a worker has its own folder."""
    try:
        if options.get("window") is not None:
            window_of(*pair_of(options["window"]))
    except ValueError as error:
        raise ValueError(f"halo {name}: {error}") from None
    if isinstance(source, str | os.PathLike):
        return source if source in COLLECTIONS else os.path.abspath(os.path.expanduser(source))
    if not (callable(source) or _is_tracers(source)):
        raise TypeError(
            f"the source of halo {name} must be a path, Tracers, or a function that returns "
            f"Tracers, not {type(source).__name__}"
        )
    if unused := set(options) - {"window", "density"}:
        raise ValueError(f"{listing(sorted(unused))} is for files, and halo {name} is not one")
    return source


def _refuse_repeats(jobs: list[Job]) -> None:
    counts = Counter(job.name for job in jobs)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise ValueError(f"more than one halo is named {listing(repeated)}: make the names differ")
    seen: dict[Any, str] = {}
    for job in (job for job in jobs if job.is_file):
        first = seen.setdefault((job.source, digest(job.options), id(job.model)), job.name)
        if first != job.name:
            raise ValueError(
                f"haloes {first} and {job.name} are the same file, read in the same way: give "
                "each its own centre, or remove one"
            )
