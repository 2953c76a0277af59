"""Running a kernel over fixed chunks of tracers, so that threads never change a result.

The pool is Python's, and a child process makes its own. Numba's own pools are unsafe after a fork
or when two threads call at once.
"""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache, lru_cache
from typing import Any, TypeVar

import numba
from threadpoolctl import ThreadpoolController

CHUNK = 32_768
_T = TypeVar("_T")
_threads: int = numba.config.NUMBA_NUM_THREADS


def set_threads(count: int) -> int:
    """Set how many threads the kernels use in this process. Results do not depend on it.

    Parameters
    ----------
    count : int
        One or more. At first it is every available core, or ``NUMBA_NUM_THREADS``.

    Returns
    -------
    int
        The former number.

    Examples
    --------
    >>> import opdf_galpy as opdf
    >>> former = opdf.set_threads(1)
    >>> opdf.set_threads(former)
    1
    """
    global _threads
    if count < 1 or count != int(count):
        raise ValueError(f"count must be a whole number of threads, 1 or more, not {count}")
    former, _threads = _threads, int(count)
    return former


@lru_cache(1)
def _libraries(modules: int) -> ThreadpoolController:
    """Finding them takes some milliseconds, and only new ``modules`` can bring more."""
    return ThreadpoolController()


def limit_libraries(count: int, kind: str | None = None) -> Any:
    """Limit other libraries' threads. As a context, it gives their former limits back."""
    return _libraries(len(sys.modules)).limit(limits=count, user_api=kind)


def one_blas_thread() -> Any:
    """A context in which linear algebra takes one thread. On small matrices more only cost time."""
    return limit_libraries(1, "blas")


@cache
def _pool(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, "opdf_galpy")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def map_each(work: Callable[[Any], _T], items: Sequence[Any]) -> list[_T]:
    """Call ``work`` on each item, and return the results in order."""
    if len(items) <= 1 or _threads == 1 or threading.current_thread().name.startswith("opdf_galpy"):
        return list(map(work, items))
    context = copy_context()  # it holds numpy's error state
    return list(_pool(_threads).map(lambda item: context.copy().run(work, item), items))


def map_chunks(work: Callable[[slice], _T], size: int, chunk: int = CHUNK) -> list[_T]:
    """The same for each chunk of ``size`` rows."""
    return map_each(work, [slice(start, start + chunk) for start in range(0, size, chunk)])


def sum_chunks(work: Callable[[slice], Any], size: int, chunk: int) -> Any:
    """The sum of those results."""
    return sum(map_chunks(work, size, chunk))
