"""Running replicates on an executor: each simulates, fits, and stores a few numbers."""

import contextlib
import datetime
import functools
import hashlib
import itertools
import pickle
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent import futures
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from ..models.base import BaseModel
from ..results.fit import Fit, uninterrupted
from ..specification.simulation import simulate_design
from ..support.arrays import Floats
from ..support.errors import ConvergenceWarning, InputError, Notice
from ..support.files import WriteError
from .store import Record, Store

# What a study keeps of a replicate, from the fits, the position of the model that simulated,
# its true vector and a random generator
type Measure = Callable[[list[Fit], int, Floats, np.random.Generator], Record]

# What extreme data can raise. They end one replicate, which is counted, and not the study.
_FAILURES = (ValueError, ArithmeticError, RuntimeError)
_MOST_SUBMITTED = 1024  # at a time, since a scheduler holds a copy of the design for each


@dataclass(frozen=True)
class Job:
    models: bytes  # pickled once for the study, and unpickled once in each worker
    source: int
    values: Mapping[str, Any]
    seed: int
    sampler: Mapping[str, Any]
    measure: Measure


def replicate_seed(study_seed: int, source: int, replicate: int) -> int:
    """It depends on nothing else, so a replicate has the same true values at every size."""
    sequence = np.random.SeedSequence(study_seed, spawn_key=(source, replicate))
    return int(sequence.generate_state(1, np.uint64)[0] >> 11)  # exact as a float too


@functools.lru_cache(maxsize=2)
def _unpickled(models: bytes) -> list[BaseModel]:
    return pickle.loads(models)


def _convergence(fit: Fit) -> Record:
    verdict = fit.diagnose()
    return {
        "converged": verdict.ok,
        "r_hat": verdict.r_hat,
        "ess": verdict.ess,
        "divergences": verdict.divergences,
        "problem": " ".join(problem.cause for problem in verdict.problems),
    }


def run_replicate(job: Job) -> Record:
    """A record with `fits` and what was measured, or else with the `error` that ended it."""
    began = time.perf_counter()
    models = _unpickled(job.models)
    rng = np.random.default_rng([job.seed, 1])  # a stream apart from the data's
    record: Record = {"seed": job.seed}
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", Notice)
        warnings.simplefilter("ignore", ConvergenceWarning)
        try:
            trials, values = simulate_design(models[job.source].spec, job.values, job.seed)
            outcomes = np.column_stack([*trials.observed().values()])
            record["checksum"] = hashlib.sha256(outcomes.tobytes()).hexdigest()[:16]
            truth = np.array(list(values.values()))
            fits = [
                uninterrupted(
                    model.with_outcomes(trials.table).fit(
                        **job.sampler, cores=1, progressbar=False, random_seed=rng
                    )
                )
                for model in models
            ]
            record |= job.measure(fits, job.source, truth, rng)
            record["fits"] = [_convergence(fit) for fit in fits]
        except _FAILURES as error:
            record["error"] = str(error) or type(error).__name__
    return record | {"seconds": round(time.perf_counter() - began, 2)}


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
            resumable = WriteError(f"{error} Once there is room, the same call resumes the study.")
            resumable.errno = error.errno
            raise resumable from None
        if not _lost_workers(error):
            raise
        kept = f"{store.folder} holds" if store.folder else "With out= a folder would have kept"
        raise InputError(
            f"The study lost its workers ({type(error).__name__}: {str(error).rstrip('.')}). "
            f"They may have run out of memory or time. {kept} the {stored + len(records):,} "
            "finished replicates, so that the same call resumes the study."
        ) from error
    return records
