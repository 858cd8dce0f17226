"""Proposition 3 for K options: a race among beliefs, and the Thompson sampler that it becomes."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..families.diffusion.nig import Belief, from_nig
from ..families.race.process import RaceProcess
from ..likelihood.block import SURVIVAL
from ..likelihood.pointwise import evaluate
from ..likelihood.responses import numbered_codes
from ..support import limits
from ..support.arrays import Floats
from ..support.errors import InputError
from .closed_forms import arrays, one_belief

_SHARES = special.expit(np.linspace(-20, 20, 8001))
_LOG_TIMES, _STEP = np.linspace(-25, 27.5, 25_001, retstep=True)
_MISSED = 1e-5  # of the probability, past which the integral over time cannot be trusted


def _options(beliefs: Iterable[Belief]) -> list[Belief]:
    options = [*map(one_belief, beliefs)] if isinstance(beliefs, Iterable) else []
    if not 2 <= len(options) <= limits.RESPONSES.most:
        raise InputError(
            f"Give a list of 2 to {limits.RESPONSES.most} beliefs, one for each option."
        )
    return options


def thompson_probabilities(beliefs: Iterable[Belief]) -> Floats:
    """For each option, the probability that a mean drawn from its belief is the largest.

    It is computed from the beliefs' Student t distributions alone, with no race.
    """
    mu, kappa, alpha, beta = np.transpose(_options(beliefs))[..., None]
    scale = np.sqrt(beta / (kappa * alpha))
    means = np.sort(mu + scale * special.stdtrit(2 * alpha, _SHARES), axis=None)
    below = special.stdtr(2 * alpha, (means - mu) / scale)
    others = np.array([np.delete(below, k, axis=0).prod(axis=0) for k in range(len(below))])
    return np.trapezoid(others, below)


def race_inputs(beliefs: Iterable[Belief], a: float) -> tuple[RaceProcess, dict[str, float]]:
    """The race in which each accumulator draws its drift and squared noise from one belief."""
    options = _options(beliefs)
    inputs: dict[str, float] = {}
    for number, belief in enumerate(options, 1):
        inputs |= {f"{name}_{number}": x for name, x in from_nig(*belief, a).items()}
    return RaceProcess("diffusion", numbered_codes(len(options))), inputs | {"t": 0.0}


def race_probabilities(beliefs: Iterable[Belief], *, a: ArrayLike) -> Floats:
    """How often each option wins the NIG race, at each threshold in `a`, along a last axis.

    The race may never end if every drawn drift is negative, so these are shares of the trials that
    have a response. Each is the integral of the race's density over time.
    """
    (a,) = arrays(a=a)
    options = _options(beliefs)
    shares = np.empty((*a.shape, len(options)))
    times = np.exp(_LOG_TIMES)
    for i, threshold in np.ndenumerate(a):
        process, inputs = race_inputs(options, threshold)
        responses = np.array(process.codes)[:, None]
        density = np.exp(evaluate(process, inputs | {"rt": times, "response": responses})[0])
        at_end = inputs | {"rt": times[-1], "response": responses}
        survival = np.exp(evaluate(process, at_end, SURVIVAL))
        wins = _STEP * density @ times
        missed = abs(wins.sum() + survival.sum() - 1)
        if not missed < _MISSED * min(wins.sum() + 1e-4, 1):
            raise InputError(
                f"At a = {threshold:g} the race's times are too extreme or too rare to integrate. "
                "Choose a threshold nearer the beliefs' means."
            )
        shares[i] = wins / wins.sum()
    return shares
