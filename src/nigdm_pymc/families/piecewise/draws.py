"""Draws of one decision in stages. They share nothing with the density, and so can check it.

No step crosses a switch, so each has one drift and straight boundaries, and is drawn exactly.
"""

import math

from numpy.random import Generator

from ...compiled.jit import step
from ...support.arrays import Floats
from ..diffusion.bridge import longest_step, touch

_FURTHEST = 0.5  # share of half the boundaries' distance, by which the drift may move a step
_MOST_STEPS = 10**7


@step
def draw_staged(rng: Generator, p: Floats, lists: Floats) -> tuple[float, float]:
    """rt and response. `p` begins with `Process.parameters`."""
    t = p[0]
    entry = int(p[3])  # of the stage's drift, which its duration follows
    last = entry + int(p[4]) - 2
    a = p[5]
    z = p[6]
    sv = p[7]
    st = p[8]
    collapse = p[9]
    own_drift = sv * rng.standard_normal()
    delay = t + st * (rng.random() - 0.5)
    time = 0.0
    evidence = a * (z - 0.5)
    half = a / 2
    left = lists[entry + 1] if entry < last else math.inf
    for _ in range(_MOST_STEPS):
        while left <= 0:
            entry += 2
            left = lists[entry + 1] if entry < last else math.inf
        drift = lists[entry] + own_drift
        dt = min(longest_step(half, collapse * a), _FURTHEST * half / abs(drift), left)
        moved = evidence + drift * dt + math.sqrt(dt) * rng.standard_normal()
        next_half = half - collapse * a / 2 * dt
        upper = touch(rng, half - evidence, next_half - moved, dt)
        lower = touch(rng, half + evidence, next_half + moved, dt)
        if upper < math.inf or lower < math.inf:
            return delay + time + min(upper, lower), 1.0 if upper < lower else -1.0
        time += dt
        left -= dt
        evidence = moved
        half = next_half
    return math.nan, math.nan
