"""Lemma 1: a walk that steps towards whichever option gave the larger sampled reward."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, ndtr

from ..compiled.jit import kernel
from ..support import limits
from ..support.arrays import Floats, Indices, Seed, generator
from ..support.errors import InputError, counted, require_count
from ..support.limits import require_within
from .closed_forms import arrays, numbers, reaches_lower


class RewardWalk(NamedTuple):
    """What is exactly true of the walk."""

    step_up: float  # P, the probability that option 1 gives the larger reward
    mean_step: float  # 2P − 1, since the steps are +1 and −1
    upper: float  # the probability that the walk ends at option 1


def reward_walk(means: ArrayLike, sds: ArrayLike, *, a: int, z: float = 0.5) -> RewardWalk:
    """The walk between two options whose rewards are Gaussian, with these means and SDs.

    It starts at `z·a`, steps +1 when option 1's reward is the larger and −1 otherwise, and ends
    at 0 or at `a`.
    """
    means, sds, start = _checked(means, sds, a, z)
    separation = float(means[0] - means[1]) / math.hypot(*sds)
    # The gambler's ruin is equation 20, with the log odds of a step in place of 2·drift/noise².
    log_odds = log_ndtr(separation) - log_ndtr(-separation)
    upper = float(reaches_lower(-a * log_odds, 1 - start / a))
    return RewardWalk(float(ndtr(separation)), math.erf(separation / math.sqrt(2)), upper)


def simulate_reward_walk(
    n: int, means: ArrayLike, sds: ArrayLike, *, a: int, z: float = 0.5, random_seed: Seed = None
) -> pd.DataFrame:
    """`n` such walks: each one's `response`, its `steps`, and how many of them were `upward`."""
    require_count("n", n, 1, limits.SIMULATED_TRIALS.most)
    means, sds, start = _checked(means, sds, a, z)
    speed = abs(reward_walk(means, sds, a=a, z=z).mean_step)
    steps = n * min(start * (a - start), a / speed if speed else math.inf)
    require_within(
        limits.STEPS,
        steps,
        f"{counted(n, 'walk')} could take",
        "Ask for fewer walks or a smaller a.",
    )
    walks = _walks(generator(random_seed), int(n), means, sds, int(a), start)
    return pd.DataFrame(walks, columns=["response", "steps", "upward"])


def _checked(means: ArrayLike, sds: ArrayLike, a: int, z: float) -> tuple[Floats, Floats, int]:
    (means,) = arrays(means=means)
    (sds,) = arrays(sds=sds)
    (z,) = numbers(z=z)
    if means.shape != (2,) or sds.shape != (2,):
        raise InputError("means and sds must each be two numbers, one for each option.")
    require_count("a", a, 2)
    if not (0 < round(z * a) < a and math.isclose(z * a, round(z * a))):
        raise InputError(
            f"The walk starts at z·a = {z * a:g}, which must be a whole number between 0 and a. "
            "With z=0.5, give an even a."
        )
    return means, sds, round(z * a)


@kernel
def _walks(rng: Generator, n: int, means: Floats, sds: Floats, a: int, start: int) -> Indices:
    results = np.empty((n, 3), dtype=np.intp)
    for i in range(n):
        position = start
        steps = 0
        upward = 0
        while 0 < position < a:
            up = rng.normal(means[0], sds[0]) > rng.normal(means[1], sds[1])
            position += 1 if up else -1
            steps += 1
            upward += up
        results[i, 0] = 1 if position else -1
        results[i, 1] = steps
        results[i, 2] = upward
    return results
