"""One replicate, as a worker runs it: simulate, fit, and keep a few numbers."""

import functools
import hashlib
import pickle
import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from ..inference.retry import uninterrupted
from ..models.base import BaseModel
from ..results.fit import Fit
from ..specification.simulation import simulate_design
from ..support.arrays import Floats
from ..support.errors import ConvergenceWarning, Notice
from .store import Record

# What a study keeps of a replicate, from the fits, the position of the model that simulated,
# its true vector and a random generator
type Measure = Callable[[list[Fit], int, Floats, np.random.Generator], Record]

# What extreme data can raise. They end one replicate, which is counted, and not the study.
_FAILURES = (ValueError, ArithmeticError, RuntimeError)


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
            outcomes = trials.table[list(trials.outcome.columns)].to_numpy(float)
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
