"""Running jobs on an executor, and storing each result as it comes."""

import contextlib
import datetime
import itertools
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent import futures
from concurrent.futures import Executor, Future

from ..support.errors import InputError
from ..support.files import WriteError
from .replicate import Job, run_replicate
from .store import Record, Store

_MOST_SUBMITTED = 1024  # at a time, since a scheduler holds a copy of the design for each


@contextlib.contextmanager
def _progress(done: int, total: int, show: bool) -> Iterator[Callable[[int], None]]:
    """A bar in a terminal. A log or a notebook gets a line for each tenth."""
    if show and sys.stderr.isatty():
        from rich import console, progress

        columns = [*progress.Progress.get_default_columns(), progress.MofNCompleteColumn()]
        with progress.Progress(*columns, console=console.Console(stderr=True)) as bar:
            task = bar.add_task("Replicates", total=total, completed=done)
            yield lambda count: bar.update(task, completed=count)
        return
    began = time.monotonic()

    def line(count: int) -> None:
        if show and (count == done or 10 * count // total > 10 * (count - 1) // total):
            left = round((time.monotonic() - began) * (total - count) / max(count - done, 1))
            more = f", about {datetime.timedelta(seconds=left)} left" if left else ""
            print(f"{count:,} of {total:,} replicates done{more}", file=sys.stderr, flush=True)

    line(done)
    yield line


def _lost_workers(error: BaseException) -> bool:
    lost = isinstance(error, futures.BrokenExecutor | futures.CancelledError)
    return lost or type(error).__name__ == "KilledWorker"  # Dask's, which need not be installed


def run_jobs(
    jobs: Mapping[str, Job], stored: int, executor: Executor, store: Store, progressbar: bool
) -> dict[str, Record]:
    """Each job's record, by key. `stored` counts the replicates that were finished earlier."""
    records: dict[str, Record] = {}
    waiting = iter(jobs.items())
    running = dict[Future[Record], str]()

    def keep(future: Future[Record]) -> None:
        records[running[future]] = future.result()
        store.put(running[future], future.result())
        del running[future]

    try:
        with _progress(stored, stored + len(jobs), progressbar) as advance:
            while len(records) < len(jobs):
                for key, job in itertools.islice(waiting, _MOST_SUBMITTED - len(running)):
                    running[executor.submit(run_replicate, job)] = key
                for future in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
                    keep(future)
                    advance(stored + len(records))
    except BaseException as error:
        for future in list(running):
            if not future.cancel() and future.done() and future.exception() is None:
                with contextlib.suppress(WriteError):  # the first error is the one to report
                    keep(future)
        if isinstance(error, WriteError):
            error.args = (f"{error} Once there is room, the same call resumes the study.",)
        if not _lost_workers(error):
            raise
        kept = f"{store.folder} holds" if store.folder else "With out= a folder would have kept"
        raise InputError(
            f"The study lost its workers ({type(error).__name__}: {str(error).rstrip('.')}). "
            f"They may have run out of memory or time. {kept} the {stored + len(records):,} "
            "finished replicates, so that the same call resumes the study."
        ) from error
    return records
