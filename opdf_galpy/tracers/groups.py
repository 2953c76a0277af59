"""Groups made from a catalogue's own record of which object orbits which."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from .arguments import text_of
from .naming import plain_names
from .tracers import Tracers


def group_by_host(
    tracers: Tracers | Sequence[Tracers], hosts: Sequence[str] | None = None, column: str = "host"
) -> Any:
    """Put each satellite that has companions in one group with them.

    Parameters
    ----------
    tracers : Tracers, or a list of them
        Read from tables with a column that names each row's host, as in the Local Volume
        Database. Pass populations together: a group has one label in all of them, so the
        Sagittarius dwarf of one table joins its clusters in another.
    hosts : list of str, optional
        The hosts to make groups of, as the column spells them. The default is all but the
        commonest, which is the galaxy being weighed.
    column : str, optional
        The name of that column.

    Returns
    -------
    Tracers, or a list of them
        With these groups in place of any earlier ones.

    Examples
    --------
    >>> dwarfs = {"name": ["LMC", "SMC", "Draco"], "host": ["MW", "LMC", "MW"]}
    >>> dwarfs |= {"RV": [262, 146, -291]}
    >>> dwarfs |= {"ra": [80.9, 13.2, 260.1], "dec": [-69.8, -72.8, 57.9], "dist_kpc": [50, 63, 76]}
    >>> group_by_host(Tracers.from_table(dwarfs)).groups.tolist()
    ['LMC', 'LMC', '']
    """
    samples = [tracers] if isinstance(tracers, Tracers) else list(tracers)
    parents = [_parents(sample, column) for sample in samples]
    if all(parent is None for parent in parents):
        raise ValueError(f"the tracers were not read from a table with a column {column!r}")
    counts = Counter(name for p in parents if p is not None for name in p.tolist() if name)
    wanted = [hosts] if isinstance(hosts, str) else hosts
    if wanted is None:
        wanted = [name for name, _ in counts.most_common()[1:]]
    grouped, used = [], set()
    for sample, parent in zip(samples, parents, strict=True):
        labels = np.full(len(sample), "", object)
        for host in wanted:  # a host that is itself a companion stays with its own companions
            labels[_same(parent, host)] = host
        for host in wanted:
            labels[_same(sample.names, host) | _same(sample.rows.get("key"), host)] = host
        used |= set(labels)
        grouped.append(sample.with_groups(labels))
    if unknown := [host for host in wanted if host not in used]:
        raise ValueError(f"no row is or orbits {unknown[0]!r}; the hosts are {', '.join(counts)}")
    return grouped[0] if isinstance(tracers, Tracers) else grouped


def _parents(sample: Tracers, column: str) -> np.ndarray | None:
    table = sample.table
    labels = [] if table is None else table.colnames
    found = [label for label in labels if label.strip().lower() == column.lower()]
    return np.strings.strip(text_of(table[found[0]])) if found else None


def _same(names: np.ndarray | None, host: str) -> Any:
    return False if names is None else plain_names(names) == plain_names(host)
