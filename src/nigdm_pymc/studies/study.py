"""What recovery and calibration share: planning the replicates, running them, and counting."""

import contextlib
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from .. import __version__
from ..formulas.draws import given_vector
from ..inference.settings import Settings, least_draws
from ..models.base import BaseModel
from ..results.fit import Fit
from ..results.simulations import kind_of, other_model_hint
from ..specification.simulation import draw_vector
from ..support import limits
from ..support.errors import ConvergenceWarning, InputError, counted, require_count, warn
from ..support.files import Location
from ..support.limits import require_within
from .executors import workers
from .runner import Job, Measure, replicate_seed, run_jobs, run_replicate
from .sizes import Size, resized, size_of
from .store import Record, Store, model_identity

SIZE = ["trials", "subjects"]
_WARM_UP = {"draws": 10, "tune": 20, "chains": 1}
_FAILED = {"converged": False, **dict.fromkeys(("r_hat", "ess", "divergences"), float("nan"))}


@dataclass(frozen=True)
class Plan:
    """Each of `models` simulates, from its `values` or its prior, and all of them are fitted."""

    kind: str
    models: dict[str, BaseModel]
    values: dict[str, dict[str, Any]]
    sizes: list[Size]
    replicates: int
    sampler: dict[str, Any]
    measure: Measure

    def __post_init__(self) -> None:
        most = limits.REPLICATES.most // (len(self.models) * len(self.sizes))
        require_count("replicates", self.replicates, 1, most)
        Settings(**self.sampler, cores=1, sampler="auto", progressbar=False, options={})

    @property
    def identity(self) -> Record:
        """What must not change on resuming. More replicates and other sizes may be added."""
        models = {name: model_identity(model) for name, model in self.models.items()}
        alone = len(models) == 1
        return {
            "study": self.kind,
            "version": __version__,
            "names": list(models),
            "model": next(iter(models.values())) if alone else models,
            "values": next(iter(self.values.values())) if alone else self.values,
            **self.sampler,
        }


@dataclass(frozen=True)
class Replicate:
    """`index` holds its `model`, `trials`, `subjects` and `replicate`."""

    index: dict[str, Any]
    source: BaseModel
    record: Record


def require_model(model: Any) -> BaseModel:
    if not isinstance(model, BaseModel):
        hint = " For a fit, give fit.model." if isinstance(model, Fit) else other_model_hint(model)
        raise InputError(f"A study needs a Model, not a {kind_of(model)}.{hint}")
    model.require_unedited("a study")
    return model


def _designs(plan: Plan, own: tuple[int, int]) -> dict[Size, list[BaseModel]]:
    """The models at each size. The largest is built first, since it may pass a limit."""
    own_trials, own_subjects = own
    each = [(trials or own_trials) * (subjects or own_subjects) for trials, subjects in plan.sizes]
    total = len(plan.models) * sum(each)
    if len(plan.sizes) > 1:
        require_within(
            limits.STUDY_TRIALS,
            total,
            f"The study's {len(plan.sizes):,} sizes together have",
            "Ask for fewer or smaller sizes.",
        )
    designs = {}
    draws = least_draws(plan.sampler["draws"], plan.sampler["chains"])
    for size in reversed(plan.sizes):
        designs[size] = resized(list(plan.models.values()), size)
        count = max(model.coefficients.size for model in designs[size])
        require_within(
            limits.STORED_NUMBERS,
            draws * count,
            f"{draws:,} draws of {count:,} quantities in each fit make",
            "Ask for fewer draws or subjects.",
        )
    return {size: designs[size] for size in plan.sizes}


def run_study(
    plan: Plan,
    executor: Executor | None,
    out: Location | None,
    random_seed: int | None,
    progressbar: bool,
) -> tuple[list[Replicate], pd.DataFrame, int]:
    """Every replicate, whether stored or new, a table of their fits, and the study's seed."""
    if executor is not None and not isinstance(executor, Executor):
        raise InputError(
            f"executor must be a concurrent.futures executor, not {executor!r}. "
            "`with workers(4) as executor:` makes one, and so does a Dask client's get_executor()."
        )
    own = size_of(max(plan.models.values(), key=lambda model: bool(model.subject)))
    designs = _designs(plan, own)
    for models in designs.values():  # values out of range must not claim the folder
        for model, values in zip(models, plan.values.values(), strict=True):
            draw_vector(
                model.spec, given_vector(model.coefficients, values), np.random.default_rng(0)
            )
    store = Store(out, plan.identity, random_seed)
    indices = {}
    stored = {}
    jobs = {}
    for size, models in designs.items():
        pickled = cloudpickle.dumps(models)
        given = {name: count for name, count in zip(SIZE, size, strict=True) if count}
        counts = dict(zip(SIZE, own, strict=True)) | given
        asked = "".join(f"-{name}{count}" for name, count in given.items())
        for source, name in enumerate(plan.models):
            for replicate in range(plan.replicates):
                key = f"model{source}{asked}-{replicate}"
                index = {"model": name, **counts, "replicate": replicate}
                indices[key] = index, models[source]
                record = store.get(key)
                if record is not None:
                    stored[key] = record
                    continue
                seed = replicate_seed(store.seed, source, replicate)
                values = plan.values[name]
                jobs[key] = Job(pickled, source, values, seed, plan.sampler, plan.measure)
    if jobs:
        # This fills numba's cache on disk, so that the workers need not each compile the kernels.
        run_replicate(replace(next(iter(jobs.values())), sampler=_WARM_UP, measure=_nothing))
        with workers() if executor is None else contextlib.nullcontext(executor) as running:
            stored |= run_jobs(jobs, len(stored), running, store, progressbar)
    if all("error" in record for record in stored.values()):
        raise InputError(f"Every replicate failed. {stored[next(iter(indices))]['error']}")
    done = [Replicate(*index, stored[key]) for key, index in indices.items()]
    fits = _fits_table(done, list(plan.models))
    if not fits["converged"].all():
        warn(ConvergenceWarning(convergence_note(fits)))
    return done, fits, store.seed


def _nothing(*_: Any) -> Record:
    return {}


def _fits_table(replicates: list[Replicate], names: list[str]) -> pd.DataFrame:
    """A row for each fit. Where a replicate failed, so did all of its fits."""
    rows = []
    for replicate in replicates:
        record = replicate.record
        failed = "error" in replicate.record
        fits = [_FAILED | {"problem": record["error"]}] * len(names) if failed else record["fits"]
        shared = {name: record.get(name) for name in ("seed", "checksum", "seconds")}
        rows += [
            {**replicate.index, "fitted": name, "failed": failed, **fit, **shared}
            for name, fit in zip(names, fits, strict=True)
        ]
    return pd.DataFrame(rows)


def convergence_note(fits: pd.DataFrame) -> str:
    """How many fits did not converge or failed, and what became of them."""
    if fits["converged"].all():
        return f"{counted(len(fits), 'fit')}, all converged."
    finished = fits[~fits["failed"]]
    notes = []
    unconverged = finished[~finished["converged"]]
    if len(unconverged):
        causes = {
            "with divergences": unconverged["divergences"] > 0,
            "with R-hat above 1.05": unconverged["r_hat"] > 1.05,
        }
        counts = ", ".join(f"{which.sum():,} {cause}" for cause, which in causes.items())
        notes.append(
            f"{len(unconverged):,} of {counted(len(fits), 'fit')} did not converge ({counts}). "
            "They are included."
        )
    failed = fits[fits["failed"]]
    if len(failed):
        notes.append(
            f"{len(failed):,} of {counted(len(fits), 'fit')} failed and gave no estimates. "
            f"The first said: {failed['problem'].iloc[0]}"
        )
    return " ".join(notes)
