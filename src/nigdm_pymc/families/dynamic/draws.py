"""Draws of one decision. They share nothing with the solver but the formulas, and so can check it.

Each step is drawn exactly. Within it, the evidence times exp(leak·u) is a Brownian bridge on
another clock, whose chance and time of touching a straight boundary are exact too. So the only
error is that the boundaries count as straight there, and each step is short enough to keep that
error below a set share of their distance.
"""

import math

from numpy.random import Generator

from ...compiled.jit import Block, block_type, inline, scratch, step
from ...likelihood.block import SHARED
from ...support.arrays import Floats
from ..diffusion.bridge import longest_step, touch
from .curves import evaluate_curve, new_curve
from .grid import LONGEST_DECISION
from .kernel import INPUTS, OPERAND_NAMES
from .program import BOUNDARY, DRIFT, MOST_OPERANDS

_STRAIGHTNESS = 2e-4
_STEPS = 15  # for which the formulas are computed at once, at their ends and middles
_POINTS = 2 * _STEPS + 1
# A step is at most this many seconds, or this share of the time so far, so that it misses nothing.
_LONGEST_STEP = 0.02
_SHORTEST_STEP = 1e-9
_T, _LIST, _OPERAND, _Z, _LEAK, _V, _SV, _ST, _SIGN = (
    (*SHARED[2:], *INPUTS).index(name)
    for name in ("t", "list_start", OPERAND_NAMES[0], "z", "leak", "v", "sv", "st", "drift_sign")
)
_new_ahead = scratch(block_type("v", "half"))


@step
def _look_ahead(
    curve: Block, ahead: Block, time: float, dt: float, sign: float, steady: float
) -> None:
    for j in range(_POINTS + 1):
        curve.time[j] = time + 0.5 * dt * j
    evaluate_curve(curve, _POINTS, DRIFT, 0)
    for j in range(_POINTS):
        ahead.v[j] = steady + sign * curve.value[j]
    evaluate_curve(curve, _POINTS, BOUNDARY, 0)
    for j in range(_POINTS):
        ahead.half[j] = 0.5 * curve.value[j]


@inline
def _allowed(ahead: Block, j: int, dt: float, leak: float) -> float:
    """The longest step that may be taken, to judge from that of length dt from point j."""
    half = ahead.half[j]
    middle = ahead.half[j + 1]
    end = ahead.half[j + 2]
    turn = abs(ahead.v[j + 1] - ahead.v[j]) + abs(ahead.v[j + 2] - ahead.v[j + 1])
    bend = 4.0 * abs(half - 2.0 * middle + end) / dt**2 + turn / dt
    bend += abs(leak) * (abs(ahead.v[j]) + abs(leak) * half)
    if not (bend < math.inf and middle > 0.0 and end > 0.0):
        return 0.25 * dt
    straight = math.sqrt(16.0 * _STRAIGHTNESS * half / bend)
    return min(straight, longest_step(half, 2.0 * max(half - end, 0.0) / dt))


@inline
def _grown(rate: float, time: float) -> float:
    """∫ exp(rate·u) du, from 0 to that time."""
    return math.expm1(rate * time) / rate if rate else time


@inline
def _time_of(clock: float, rate: float) -> float:
    """The inverse of `_grown`."""
    return math.log1p(rate * clock) / rate if rate else clock


@step
def draw_dynamic(rng: Generator, p: Floats, lists: Floats) -> tuple[float, float]:
    """rt and response. `p` begins with `Process.parameters`."""
    curve = new_curve()
    ahead = _new_ahead()
    curve.program[0] = lists[int(p[_LIST]) :].ctypes.data
    for k in range(MOST_OPERANDS):
        curve.operands[k] = p[_OPERAND + k]
    leak = p[_LEAK]
    sign = -1.0 if p[_SIGN] < 0.0 else 1.0
    steady = p[_V] + p[_SV] * rng.standard_normal()
    delay = p[_T] + p[_ST] * (rng.random() - 0.5)
    time = 0.0
    evidence = 0.0
    dt = _LONGEST_STEP
    while time < LONGEST_DECISION and dt > _SHORTEST_STEP:
        _look_ahead(curve, ahead, time, dt, sign, steady)
        if time == 0.0:
            evidence = 2.0 * ahead.half[0] * (p[_Z] - 0.5)
        clock = _grown(2.0 * leak, dt)
        spread = math.sqrt(clock)
        growth = math.exp(0.5 * leak * dt)
        allowed = dt
        for j in range(0, 2 * _STEPS, 2):
            allowed = _allowed(ahead, j, dt, leak)
            if not allowed >= dt:
                break
            rise = (
                dt / 6.0 * (ahead.v[j] + growth * (4.0 * ahead.v[j + 1] + growth * ahead.v[j + 2]))
            )
            moved = evidence + rise + spread * rng.standard_normal()
            next_half = ahead.half[j + 2] * growth**2
            upper = touch(rng, ahead.half[j] - evidence, next_half - moved, clock)
            lower = touch(rng, ahead.half[j] + evidence, next_half + moved, clock)
            if upper < math.inf or lower < math.inf:
                response = 1.0 if upper < lower else -1.0
                return delay + time + _time_of(min(upper, lower), 2.0 * leak), response
            time += dt
            evidence = moved / growth**2
        dt = min(0.8 * allowed, _LONGEST_STEP * max(time, 1.0))
    return delay + min(time, LONGEST_DECISION), 1.0 if rng.random() < 0.5 else -1.0
