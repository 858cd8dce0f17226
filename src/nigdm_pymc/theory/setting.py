"""One NIG, threshold and step: the trials that each scheme gives, and what they should follow."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.random import Generator

from ..families.diffusion.nig import Belief, from_nig
from ..families.diffusion.simulate import simulate
from ..support.arrays import Floats

# "exact" is "between" with no grid.
SCHEMES = ("exact", "between", "conditioned", "independent")
GRIDDED = SCHEMES[1:]


@dataclass(frozen=True)
class Setting:
    """The belief, threshold, start and step at which the schemes are compared."""

    belief: Belief
    a: float
    z: float
    dt: float

    def __str__(self) -> str:
        values = self.belief._asdict() | {"a": self.a, "z": self.z, "dt": self.dt}
        return ", ".join(f"{name}={value:g}" for name, value in values.items())

    @property
    def parameters(self) -> dict[str, float]:
        """Those of `NIGDM`, with no non-decision time."""
        return from_nig(*self.belief, self.a) | {"z": self.z, "t": 0.0}

    @property
    def wiener_parameters(self) -> dict[str, float]:
        """The plain Wiener model that "independent" tends to: drift μ and noise² β/(α − 1)."""
        mu, _, alpha, beta = self.belief
        noise = math.sqrt(beta / (alpha - 1))
        return {"v": mu / noise, "a": self.a / noise, "z": self.z, "t": 0.0}

    def draw(self, scheme: str, n: int, rng: Generator) -> pd.DataFrame:
        """Trials that all end, with `signed`: the time, negative for the lower response.

        Times on a grid tie, which would make tests conservative, so `signed` spreads each one
        uniformly over its last step.
        """
        if scheme == "exact":
            trials = simulate(n, random_seed=rng, **self.parameters)  # type: ignore[arg-type]
            return trials.assign(signed=trials["rt"] * trials["response"])
        trials = simulate(
            n, sampling=scheme, dt=self.dt, max_time=math.inf, random_seed=rng, **self.parameters
        )
        spread: Floats = trials["rt"].to_numpy() - self.dt * rng.random(n)
        return trials.assign(signed=np.copysign(spread, trials["response"]))


def in_threads[Case, Result](
    job: Callable[[Case, Generator], Result], cases: Sequence[Case], rng: Generator, cores: int
) -> list[Result]:
    """Simulations side by side. Their kernels release the interpreter's lock, so threads suffice.

    Each case has its own random stream, so the results do not depend on `cores`.
    """
    calls = (delayed(job)(*pair) for pair in zip(cases, rng.spawn(len(cases)), strict=True))
    return Parallel(n_jobs=cores, backend="threading", batch_size=1)(calls)
