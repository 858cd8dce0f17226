"""Exact draws from a race, with no time grid."""

import functools
import math
from collections.abc import Callable

from numpy.random import Generator

from ...compiled.jit import built_around, step
from ...likelihood.lapses import Draws, with_lapses
from ...support.arrays import Floats
from ..diffusion.exact import draw_effects, draw_uniform, inverse_gaussian
from .race_block import EACH

# A row of parameters has t, lapse, lapse_max and st, and then each accumulator's inputs.
_T = 0
_ST = 3
_FIRST = 4
_EACH = len(EACH)

type Finish = Callable[[Generator, float, float, float, float], float]


@step
def diffusing_time(rng: Generator, v: float, a: float, sv: float, sn: float) -> float:
    """Against the drift it may never finish. If it does, it takes as long as with the drift."""
    drift, noise = draw_effects(rng, v, sv, sn)
    m = drift * a / noise**2
    if m < 0 and rng.random() >= math.exp(2 * m):
        return math.inf
    return inverse_gaussian(rng, abs(m)) * (a / noise) ** 2


@step
def _beyond(rng: Generator, cut: float) -> float:
    """How far a standard normal number that exceeds `cut` does so (Robert 1995)."""
    if cut < 0:  # then most plain draws exceed it
        while True:
            excess = rng.standard_normal() - cut
            if excess > 0:
                return excess
    rate = 0.5 * (cut + math.hypot(cut, 2.0))
    while True:
        excess = rng.standard_exponential() / rate
        if not rng.standard_exponential() < 0.5 * (excess - 1 / rate) ** 2:
            return excess


@step
def ballistic_time(rng: Generator, v: float, a: float, sv: float, start: float) -> float:
    """The distance from a uniform start, over a drift that is cut to positive values."""
    return (a + start * rng.random()) / (sv * _beyond(rng, -v / sv))


@functools.cache
def race_draws(finish: Finish, codes: tuple[int, ...]) -> Draws:
    """If no accumulator ever finishes, the time is infinite and the response is 0."""

    def race(rng: Generator, p: Floats) -> tuple[float, float]:
        fastest = math.inf
        response = 0.0
        for k in range(len(codes)):
            j = _FIRST + _EACH * k
            time = finish(rng, p[j], p[j + 1], p[j + 2], p[j + 3])
            if time < fastest:
                fastest = time
                response = float(codes[k])
        return fastest + draw_uniform(rng, p[_T], p[_ST]), response

    race.__name__ = built_around(finish, race).__qualname__
    return with_lapses(step(race), codes)
