"""Exact draws of a decision and its rating. They follow the process, and not its density."""

import math

from numpy.random import Generator

from ...compiled.jit import inline, step
from ...support.arrays import Floats
from ..diffusion.exact import draw_effects, draw_uniform, first_passage
from .criteria import part_of_gap
from .inputs import BEFORE_CRITERIA

_MEDIANS = 3 + len(BEFORE_CRITERIA)  # after t, lapse and lapse_max
_part_of_gap = inline(part_of_gap)


@step
def _rating(confidence: float, own: Floats) -> float:
    """`own` has a response's median and gaps."""
    ratings = len(own) + 1
    rating = 1.0
    for k in range(1, ratings):
        criterion = own[0]
        for gap in range(1, ratings - 1):
            criterion += own[gap] * _part_of_gap(k, gap, ratings)
        rating += confidence > criterion
    return rating


@step
def draw_rated(rng: Generator, p: Floats) -> tuple[float, float, float]:
    """rt, response and rating. `p` is `Process.parameters`."""
    t = p[0]
    a, z, v, sv, st, delay, post_time, weight, noise, visibility_sv, power = p[3:_MEDIANS]
    drift, _ = draw_effects(rng, v, sv, 0.0)
    time, response = first_passage(rng, drift, 1.0, a, z)
    elapsed = time + post_time
    evidence = a * (1.0 - z if response > 0 else z)  # for the response, from the start
    evidence += response * drift * post_time + math.sqrt(post_time) * rng.standard_normal()
    visibility = (abs(v) + visibility_sv * rng.standard_normal()) * elapsed
    visibility += noise * math.sqrt(elapsed) * rng.standard_normal()
    confidence = (weight * evidence + (1.0 - weight) * visibility) / elapsed**power
    rating = _rating(confidence, p[_MEDIANS + (0 if response > 0 else 1) :: 2])
    return time + delay + draw_uniform(rng, t, st), response, rating
