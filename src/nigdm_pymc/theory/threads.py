"""Simulations side by side. Their kernels release the interpreter's lock, so threads suffice."""

from collections.abc import Callable, Sequence

from joblib import Parallel, delayed
from numpy.random import Generator


def in_threads[Case, Result](
    job: Callable[[Case, Generator], Result], cases: Sequence[Case], rng: Generator, cores: int
) -> list[Result]:
    """Each case has its own random stream, so the results do not depend on `cores`."""
    calls = (delayed(job)(*pair) for pair in zip(cases, rng.spawn(len(cases)), strict=True))
    return Parallel(n_jobs=cores, backend="threading", batch_size=1)(calls)
