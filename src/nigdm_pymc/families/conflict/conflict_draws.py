"""Draws of one decision with a pulse. They share nothing with the solver, and so can check it.

Each step is drawn exactly. Between its ends the path is a Brownian bridge, whose chance and time of
touching a straight boundary are exact too. So the only error is that the pulse counts as straight
within a step, and each step is short enough to keep that error below a set share of `a`.
"""

import math

from numpy.random import Generator

from ...compiled.jit import step
from ...support.arrays import Floats
from ..diffusion.bridge import longest_step, touch

_STRAIGHTNESS = 1e-4
_MOST_STEPS = 10**7


@step
def draw_conflict(rng: Generator, p: Floats) -> tuple[float, float]:
    """rt and response. `p` begins with `Process.parameters`."""
    t = p[0]
    a = p[3]
    z = p[4]
    collapse = p[5]
    peak = p[6]
    pulse = p[7]
    v = p[8]
    sv = p[9]
    st = p[10]
    drift = v + sv * rng.standard_normal()
    delay = t + st * (rng.random() - 0.5)
    time = 0.0
    evidence = a * (z - 0.5)
    half = a / 2
    height = pulse * math.e
    for _ in range(_MOST_STEPS):
        dt = longest_step(half, collapse * a)
        # From here on, the pulse's second derivative is never above this.
        bend = abs(height) * (2 + time / peak) / peak**2
        if bend * dt * dt > 8 * _STRAIGHTNESS * a:
            dt = math.sqrt(8 * _STRAIGHTNESS * a / bend)
        next_height = pulse * math.exp(1 - (time + dt) / peak)
        rise = (next_height * (time + dt) - height * time) / peak
        moved = evidence + drift * dt + rise + math.sqrt(dt) * rng.standard_normal()
        next_half = half - collapse * a / 2 * dt
        upper = touch(rng, half - evidence, next_half - moved, dt)
        lower = touch(rng, half + evidence, next_half + moved, dt)
        if upper < math.inf or lower < math.inf:
            response = 1.0 if upper < lower else -1.0
            return delay + time + min(upper, lower), response
        time += dt
        evidence = moved
        half = next_half
        height = next_height
    return math.nan, math.nan
