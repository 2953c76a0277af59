"""Fitting many haloes into one table."""

from collections import Counter
from contextlib import closing
from functools import cache, partial
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import QTable

from .. import __version__
from ..core import Array
from ..estimators.methods import DEFAULT, METHODS
from ..files import PathLike
from ..inference.constraints import checked
from ..inference.fitting import fit
from ..inference.objective import check_method
from ..inference.uncertainty.redraw import RESAMPLES
from ..potentials.models.nfw import NFW
from ..progress import progress
from ..tracers.naming import listing
from ..tracers.tracers import Tracers
from ..units import KMS, KPC, strip
from .jobs import FileReader, Job, jobs_of, model_at, read_file
from .journal import Journal, Stamps, open_journal
from .stamps import digest, file_stamp, model_stamp, plain, tracers_stamp
from .systems import loaders_by_host, read_hosts
from .table import Cells, cells_of, epoch_of, mass_column, table_of
from .workers import Failure, Task, Workers

FORMAT = "opdf_galpy batch"
MAX_RADII = 100
Places = tuple[Array, Array]  # the radii in kpc and the angles in degrees that a row reports on
UNFINISHED = "the run stopped before this halo: run it again"


def fit_batch(
    sources: Any,
    model: Any,
    method: str = DEFAULT,
    *,
    output: PathLike | None = None,
    window: Any = None,
    density: Any = None,
    read: Any = None,
    radii: u.Quantity | None = None,
    angles: u.Quantity | None = None,
    hosts: Any = None,
    by: str | None = None,
    executor: Any = None,
    workers: int | None = None,
    threads: int = 1,
    recheck: bool = True,
    constraints: Any = (),
    errors: bool = True,
    clumps: bool = True,
    resamples: int = RESAMPLES,
    rng: int = 0,
    **options: Any,
) -> QTable:
    """Fit many haloes or catalogues in parallel, and return a table with a row for each.

    Parameters
    ----------
    sources : list, dict, HaloCatalogue, Table or path
        A list of sources, a dict of them by name, the hosts of a catalogue, or a manifest: a
        table, or its file, with the column ``source``. A source is a path, what `fit` takes as
        tracers, or a loader, which is a function of no arguments that returns them. It may also
        be a dict of a "source" and that halo's own "name", "window", "density", "redshift",
        "model" or keywords of `Tracers.read`.
    model : Model or callable
        Or a function that makes one from each halo's ``redshift=``. A model that was given no
        redshift takes each halo's own.
    method : str, optional
        As for `fit`.
    output : path, optional
        An ECSV file for the table. Each fit is then saved at once, in a journal beside it, and
        the same call resumes a run that was interrupted.
    window : pair of Quantity, optional
        The range of radius, for haloes that have none of their own. It is projected for tracers
        with no distances.
    density : optional
        What `Tracers.with_density` takes, for haloes that have none of their own.
    read : dict, optional
        Keywords of `Tracers.read`, for every file.
    radii : Quantity, optional
        The radii, as lengths, at which to give the enclosed mass.
    angles : Quantity, optional
        The angles at which to give the J- and D-factors.
    hosts : table or path, optional
        Then ``sources`` is one catalogue of many systems, and this has a row for each host: its
        ``name``, ``ra``, ``dec``, ``distance`` and, if known, its motion and ``half_light_radius``,
        with any errors. A system takes the host of its name, or else the one among its stars.
    by : str, optional
        The column of that catalogue that names each star's system, if that is not plain.
    executor : concurrent.futures.Executor, distributed.Client or str, optional
        Where to run; a string is the address of a Dask scheduler. The default is local processes.
    workers : int, optional
        The most local processes (default: one a core), or the size of ``executor`` if it does
        not tell.
    threads : int, optional
        For each fit.
    recheck : bool, optional
        On resuming, fit again the haloes whose data have changed. That calls every loader again.
        False trusts that a name still stands for the same data.
    constraints : list, optional
        As for `fit`, and the same for every halo.
    errors, clumps : bool, optional
        As for `fit`.
    resamples, rng : int, optional
        As for `fit`. The seed is the same for every halo.
    **options
        For the method, as for `fit`.

    Returns
    -------
    QTable
        In the order of ``sources``, with 68.3% intervals. Where ``ok`` is false, ``error`` says
        why and the values are NaN. Its ``meta`` holds the settings.

    Examples
    --------
    >>> from concurrent.futures import ThreadPoolExecutor
    >>> import opdf_galpy as opdf
    >>> truth = opdf.NFW(1e12 * u.Msun, 10)
    >>> mock = opdf.studies.mocks.steady_state(truth, 1000, [5, 300] * u.kpc, rng=1)
    >>> with ThreadPoolExecutor(1) as pool:
    ...     table = opdf.fit_batch({"good": mock, "bad": mock[:3]}, opdf.NFW(), executor=pool)
    >>> table["ok"].tolist()
    [True, False]
    """
    if not isinstance(rng, int | np.integer):
        raise TypeError(f"rng must be a whole number, so that a batch can be resumed, not {rng}")
    shared = {k: v for k, v in [("window", window), ("density", density)] if v is not None}
    if hosts is not None:
        sources = loaders_by_host(sources, read_hosts(hosts)[0], by, **(read or {}))[0]
        read = None
    elif by is not None:
        raise TypeError("by= is for one catalogue of many systems: give their table as hosts=")
    if not isinstance(read, FileReader):
        read = FileReader(read_file, shared := dict(read or {}) | shared)
    common = model_at(model, None)
    jobs = jobs_of(sources, model, shared, read.read)
    for each in {common, *(job.model for job in jobs)}:
        check_method(each, method, {k: v for k, v in options.items() if k != "uncorrected"})
    keywords = {"method": method, "errors": errors, "clumps": clumps, "resamples": resamples}
    keywords |= {"rng": rng, **options}
    if constraints := checked(constraints):
        keywords["constraints"] = constraints
    inside, cones = _distinct(radii, KPC, "radii"), _distinct(angles, u.deg, "angles")
    settings = plain(
        {
            "version": __version__,
            "model": {key: value for key, value in common.meta.items() if key != "components"},
            "free": common.free_names,
            **keywords,
            "read": read.settings,
            "radii_kpc": inside,
            **({"angles_deg": cones} if len(cones) else {}),
        }
    )
    with Workers(executor, workers, threads) as pool, open_journal(output) as journal:
        run = _Run(jobs, journal, keywords, (inside, cones))
        run.resume(settings | {"parameters and priors": run.stamp_of(common)}, recheck)
        try:
            run.complete(pool)
        finally:
            table = run.table()
            table.meta = {"format": FORMAT, "level": 0.683, **settings}
            table.meta |= {"references": list(METHODS[method].references), "run": run.counts()}
            table.meta["model"] = settings["model"] | epoch_of(table)
            # A run that stops with nothing new to show leaves the last table as it was.
            if run.finished or run.counts()["fitted"]:
                journal.publish(table)
    return table


def _distinct(given: Any, unit: u.UnitBase, name: str) -> Array:
    values = np.ravel([] if given is None else strip(given, unit, name))
    if len(values) > MAX_RADII or not np.all((values > 0) & (values < np.inf)):
        raise ValueError(f"{name} must be at most {MAX_RADII} finite {name} above zero")
    if len(set(map(mass_column, values))) < len(values):
        raise ValueError(f"{name} must differ from each other, within their first six digits")
    return values


class _Run:
    """The state of each halo: saved in the journal, failed, or still to do."""

    def __init__(
        self, jobs: list[Job], journal: Journal, keywords: dict[str, Any], places: Places
    ) -> None:
        self._jobs, self._journal, self._keywords, self._places = jobs, journal, keywords, places
        self._states = dict.fromkeys((job.name for job in jobs), "unfinished")
        self._errors: dict[str, str] = {}
        # Each halo to send, its stamps as far as they are known here, and its saved data stamp.
        self._todo: list[tuple[Job, Stamps, str | None]] = []
        self.stamp_of = cache(model_stamp) if journal.path else lambda model: ""
        self.finished = False

    def resume(self, settings: dict[str, Any], recheck: bool) -> None:
        """Sort the haloes by what the journal holds of them."""
        saved, stamp_of_file = self._journal.begin(settings), cache(file_stamp)
        if lost := [name for name in saved if name not in self._states]:
            raise ValueError(
                f"{self._journal.path} holds haloes that this batch lacks ({listing(lost)}), and "
                "would lose their rows: list them again, or name another output"
            )
        for job in self._jobs:
            recipe, old = digest([job.options, self.stamp_of(job.model)]), saved.get(job.name)
            known = old.data if old and old.recipe == recipe else None
            try:
                data = known if known and not recheck else ""
                data = data or (stamp_of_file(job.source) if job.is_file else "")
            except (OSError, ValueError) as error:
                if old:
                    raise ValueError(
                        f"{job.name} has been fitted, but now {error}. Restore it, or keep its "
                        "row with recheck=False (--no-recheck)"
                    ) from None
                self._fail(job, Failure.of(error))
                continue
            if data == known:
                self._states[job.name] = "reused"
            else:
                self._todo.append((job, Stamps(recipe, data), known))
        # New work goes before checks, so that a run with a time limit always gets further.
        self._todo.sort(key=lambda todo: todo[2] is not None)

    def _fail(self, job: Job, failure: Failure) -> None:
        self._states[job.name], self._errors[job.name] = "failed", failure.message

    def _task(self, job: Job, known: str | None) -> Task:
        stamped = self._journal.path is not None and not job.is_file
        return partial(_fit_one, job, self._keywords, self._places, stamped, known)

    def complete(self, workers: Workers) -> None:
        """Fit the haloes that are left, and save each as it ends."""
        if self._todo:
            tasks = (((job, new), self._task(job, known)) for job, new, known in self._todo)
            ends = workers.run(tasks, len(self._todo), partial(_warm_up, self._keywords))
            with closing(ends), progress(ends, "fitting haloes", len(self._todo)) as bar:
                for (job, stamps), value in bar:
                    self._record(job, stamps, value)
        self.finished = True

    def _record(self, job: Job, stamps: Stamps, value: Any) -> None:
        if isinstance(value, Failure):
            return self._fail(job, value)
        data, cells = value
        if cells is not None:
            self._journal.save(job.name, stamps._replace(data=data or stamps.data), cells)
        self._states[job.name] = "reused" if cells is None else "fitted"

    def counts(self) -> dict[str, int]:
        """How many haloes are in each state."""
        counts = Counter(self._states.values())
        return {state: counts[state] for state in ("fitted", "reused", "failed", "unfinished")}

    def table(self) -> QTable:
        """A row for every halo."""
        rows = (
            self._journal.cells(name)
            if state in ("fitted", "reused")
            else self._errors.get(name, UNFINISHED)
            for name, state in self._states.items()
        )
        return table_of(list(self._states), rows)


def _fit_one(
    job: Job, keywords: dict[str, Any], places: Places, stamped: bool, known: str | None
) -> tuple[str, Cells | None]:
    """The stamp of a halo's tracers and its cells, or None for those if the stamp is ``known``."""
    tracers = job.load()
    stamp = tracers_stamp(tracers) if stamped else ""
    if stamp == known:
        return stamp, None
    return stamp, cells_of(fit(tracers, job.model, **keywords), *places)


def _warm_up(keywords: dict[str, Any]) -> None:
    """Fit a toy sample, so that one worker compiles the kernels and the others load them.

    It also refuses, once, the settings that would fail for every halo.
    """
    x, v = np.random.default_rng(0).normal(size=(2, 100, 3))
    toy = Tracers.from_cartesian(30 * x * KPC, 100 * v * KMS)
    tried = keywords.keys() & {"method", "resamples", "rng", "anisotropy"}
    chosen = {key: keywords[key] for key in tried}
    if "bins" in keywords and np.ndim(keywords["bins"]) == 0:
        chosen["bins"] = keywords["bins"]
    fit(toy, NFW(concentration=10), **chosen)
