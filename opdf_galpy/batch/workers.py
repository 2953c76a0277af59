"""Where a batch's tasks run: local processes, a Dask cluster, or any executor."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ProcessPoolExecutor,
    wait,
)
from contextlib import ExitStack
from typing import Any, NamedTuple, Self

import cloudpickle
import loky
from tqdm import tqdm

from ..core.threads import limit_libraries, set_threads

MAX_WORKERS = 10_000
AHEAD = 2  # tasks in flight for each worker, so that none waits for its next
_THREAD_SETTINGS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")
Task = Callable[[], Any]


class Failure(NamedTuple):
    """What a task gives in place of its value."""

    message: str

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        """The error on one line, with its type unless it is one of the package's refusals."""
        text = " ".join(str(error).split())
        bare = text and isinstance(error, ValueError | OSError)
        return cls((text if bare else f"{type(error).__name__}: {text}")[:600])


DIED = Failure("its worker process died, and again when it ran alone: it may need more memory")


def _perform(pickled: bytes, threads: int) -> Any:
    """Run a task. Its errors are values, so an exception always means trouble with a worker."""
    try:
        task = cloudpickle.loads(pickled)
        # The limits stay: to undo them would free the other tasks that share this process.
        set_threads(threads)
        limit_libraries(threads)
        return task()
    except (Exception, SystemExit) as error:  # a loader is the user's, and may raise anything
        return Failure.of(error)


def _start_worker(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed worker would leak
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def _is_death(error: BaseException | None) -> bool:
    return isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"  # Dask's


class Workers:
    """Runs tasks a few at a time, and outlives the workers that die.

    ``executor`` is an `Executor`, a Dask client, a Dask scheduler's address, or None for local
    processes. Nothing starts before the first task.
    """

    def __init__(self, executor: Any, count: int | None, threads: int) -> None:
        for name, value in [("workers", 1 if count is None else count), ("threads", threads)]:
            if value not in range(1, MAX_WORKERS + 1):
                raise ValueError(f"{name} must be from 1 to {MAX_WORKERS:,}, not {value}")
        self._on_dask = isinstance(executor, str) or hasattr(executor, "get_executor")
        if not (self._on_dask or executor is None or isinstance(executor, Executor)):
            raise TypeError(
                "executor must be a concurrent.futures executor, a Dask client or the address of "
                f"a Dask scheduler, not {type(executor).__name__}"
            )
        cores = loky.cpu_count()
        self._threads = int(min(threads, cores) if executor is None else threads)
        self._room = max(1, cores // self._threads)  # for local processes
        self._count = int(count or getattr(executor, "_max_workers", self._room))
        self._given, self._owned, self._limits = executor, ExitStack(), ExitStack()
        self._executor: Any = None
        self._client: Any = None

    def __enter__(self) -> Self:
        # Tasks may run in this process, which must get its own limits back.
        self._limits.callback(set_threads, set_threads(self._threads))
        self._limits.enter_context(limit_libraries(self._threads))
        return self

    def __exit__(self, *error: Any) -> None:
        self._limits.close()
        self._owned.__exit__(*error)

    def _start(self) -> Any:
        if self._on_dask:
            self._client = self._given
            if isinstance(self._given, str):
                self._client = self._owned.enter_context(_connect(self._given))
            return self._client.get_executor(pure=False)
        if self._given is not None:
            return self._given
        self._count = min(self._count, self._room)
        settings = {f"{name}_NUM_THREADS": str(self._threads) for name in _THREAD_SETTINGS}
        # loky's workers are fresh interpreters that do not import the user's script again.
        pool = loky.ProcessPoolExecutor(
            self._count,
            initializer=_start_worker,
            initargs=(os.getpid(),),
            env=settings | {"TQDM_DISABLE": "1"},
        )
        self._owned.push(lambda error, *_: pool.shutdown(kill_workers=error is not None))
        return pool

    def _replace_broken(self) -> None:
        """A pool of local processes is replaced by our own. Dask mends itself."""
        if self._on_dask:
            return
        if not isinstance(self._executor, ProcessPoolExecutor | loky.ProcessPoolExecutor):
            raise OSError("the executor broke: run the batch again with a new one")
        self._owned.close()
        self._given = self._executor = None

    def _submit(self, task: Task) -> Future:
        self._executor = self._executor or self._start()
        settled: Future = Future()
        try:
            pickled = cloudpickle.dumps(task)
        except Exception as error:  # the user's objects fail to pickle in many ways
            settled.set_result(
                Failure(f"it cannot be sent to a worker: {Failure.of(error).message}")
            )
            return settled
        try:
            return self._executor.submit(_perform, pickled, self._threads)
        except BrokenExecutor as error:
            settled.set_exception(error)
            return settled

    def _width(self) -> int:
        """The number of tasks to keep in flight. A cluster may grow or shrink."""
        slots = self._count if self._client is None else sum(self._client.nthreads().values())
        return AHEAD * max(slots, 1)

    def alone(self, task: Task) -> Any:
        """The value of a task that has the workers to itself, or `DIED`."""
        if (value := _outcome(self._submit(task))) is DIED:
            self._replace_broken()
        return value

    def run(
        self, tasks: Iterable[tuple[Any, Task]], count: int, first: Task
    ) -> Generator[Any, None, None]:
        """Yield the key and the value of each of ``count`` tasks, as they end.

        The task ``first`` runs before all others, and must succeed. When a worker dies, the
        tasks that were in flight run again one by one, so that only the guilty one fails.
        """
        self._count = min(self._count, count)
        if isinstance(trial := self.alone(first), Failure):
            died = "the workers die before they fit anything: see their messages above"
            raise OSError(died) if trial is DIED else ValueError(trial.message)
        waiting, suspects = iter(tasks), deque[tuple[Any, Task]]()
        flying: dict[Future, tuple[Any, Task]] = {}
        try:
            while True:
                if suspects and not flying:
                    self._replace_broken()
                    while suspects:
                        key, task = suspects.popleft()
                        yield key, self.alone(task)
                room = 0 if suspects else self._width() - len(flying)
                for _, (key, task) in zip(range(room), waiting, strict=False):
                    flying[self._submit(task)] = key, task
                if not flying:
                    return
                for future in wait(flying, timeout=5, return_when=FIRST_COMPLETED).done:
                    key, task = flying.pop(future)
                    if (value := _outcome(future)) is DIED:
                        suspects.append((key, task))
                    else:
                        yield key, value
        finally:
            if self._given is not None:  # our own processes are killed instead
                for future in flying:
                    future.cancel()


def _outcome(future: Future) -> Any:
    try:
        return DIED if _is_death(future.exception()) else future.result()
    except CancelledError:
        raise OSError("the executor cancelled a task, or lost its scheduler: run again") from None


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ImportError("a Dask scheduler needs: pip install 'dask[distributed]'") from None
    return Client(address, set_as_default=False)
