"""Where a study's fits run: in processes of this machine, or on a Dask cluster."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

# Unlike the standard library's, these processes neither fork a parent that has run threads nor
# run its script again. So they work from a notebook, and from a script with no __main__ guard.
from joblib.externals import loky

from ..support import limits
from ..support.cores import available_cores
from ..support.errors import InputError, notify, require_count

_DEATHS = 3  # of a worker on one task, before the task is taken to be the cause
_CONNECT_SECONDS = 10
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # elsewhere an orphan keeps its parent's number
        threading.Thread(target=watch, daemon=True).start()


class LocalWorkers(Executor):
    """Processes that start when needed, and are replaced if they die.

    Each is a pool of its own, since a pool that loses one worker drops the work of them all.
    """

    def __init__(self, count: int) -> None:
        self._threads = ThreadPoolExecutor(count)
        self._pools: dict[int, Any] = {}
        self._lock = threading.Lock()
        self._stopped = False

    def submit[T](self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return self._threads.submit(self._call, function, args, kwargs)

    def _call[T](self, function: Callable[..., T], args: Any, kwargs: Any) -> T:
        thread = threading.get_ident()
        for _ in range(_DEATHS):
            try:
                with self._lock:
                    if self._stopped:
                        break
                    if thread not in self._pools:
                        self._pools[thread] = loky.ProcessPoolExecutor(
                            1, initializer=_serve, initargs=(os.getpid(),), env=_ONE_THREAD
                        )
                    future = self._pools[thread].submit(function, *args, **kwargs)
                return future.result()
            except BrokenExecutor:
                with self._lock:
                    self._pools.pop(thread, None)
        raise BrokenExecutor(f"{_DEATHS} workers in turn died on the same task")

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """With `cancel_futures` or without `wait`, the tasks that are running are ended too."""
        self._threads.shutdown(wait and not cancel_futures, cancel_futures=cancel_futures)
        with self._lock:
            self._stopped = True
            while self._pools:
                self._pools.popitem()[1].shutdown(kill_workers=True)
        self._threads.shutdown(wait)


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A Dask cluster needs an extra: pip install 'nigdm-pymc[dask]'.") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at '{address}': {error}. Give the address that "
            "`dask scheduler` printed, such as tcp://127.0.0.1:8786."
        ) from None
    with client:
        if not client.nthreads():
            notify(f"The scheduler at {address} has no workers yet. The study waits for them.")
        yield client.get_executor(pure=False)


@contextmanager
def workers(where: int | str | None = None) -> Iterator[Executor]:
    """An executor for `recover` and `calibrate`, which is closed when the block ends.

    `where` is a number of local processes, or the address of a Dask scheduler. The default is
    one process for each core that this program may use.
    """
    if isinstance(where, str):
        if not where.strip() or where.isdecimal():
            raise InputError(
                f"'{where}' is not the address of a scheduler, such as tcp://127.0.0.1:8786. "
                "For local processes, give their number without quotes."
            )
        with _cluster(where) as executor:
            yield executor
        return
    if where is not None:
        require_count("The number of workers", where, most=limits.WORKERS.most)
    local = LocalWorkers(where or available_cores())
    try:
        yield local
    finally:
        local.shutdown(cancel_futures=True)
