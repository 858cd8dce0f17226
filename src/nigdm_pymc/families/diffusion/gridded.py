"""The process on a time grid, with drift and noise drawn between trials or within them."""

import math

import numpy as np
from numpy.random import Generator

from ...compiled.jit import kernel, step
from ...likelihood.lapses import or_guess
from ...likelihood.responses import BOUNDARIES
from ...support.arrays import Floats
from .exact import draw_effects, draw_uniform

SAMPLINGS = ("between", "conditioned", "independent")
_BETWEEN = 0
_CONDITIONED = 1
_CODES = BOUNDARIES.codes


@step
def _walk(
    rng: Generator, p: Floats, sampling: int, dt: float, steps: int, path: Floats
) -> tuple[int, float, float, float]:
    """One decision: its steps, response (0 if it is still running), last drift and last noise.

    If `path` has rows, each gets a step's evidence, drift and noise, with the start in row 0.
    """
    _, _, _, a, z, v, sv, sn, sz, _, collapse, _ = p
    evidence = a * draw_uniform(rng, z, sz)
    # The NIG is held as μ, 1/κ, 1/α and β/α, so that sv = 0 and sn = 0 are ordinary values.
    mean = v
    inverse_kappa = sv * sv
    inverse_alpha = sn * sn
    variance = 1.0
    drift = math.nan
    noise = math.nan
    root_dt = math.sqrt(dt)
    if len(path):
        path[0, 0] = evidence
        path[0, 1] = drift
        path[0, 2] = noise
    for n in range(1, steps + 1):
        if sampling != _BETWEEN or n == 1:
            scale = math.sqrt(variance)
            drift, noise = draw_effects(
                rng, 0.0, math.sqrt(inverse_kappa), math.sqrt(inverse_alpha)
            )
            drift = mean + drift * scale
            noise = noise * scale
        change = drift * dt + noise * root_dt * rng.standard_normal()
        evidence += change
        if len(path):
            path[n, 0] = evidence
            path[n, 1] = drift
            path[n, 2] = noise
        lower = 0.5 * a * collapse * n * dt
        if evidence >= a - lower or evidence <= lower:
            response = 1.0 if evidence >= 0.5 * a else -1.0
            return n, response, drift, noise
        if sampling == _CONDITIONED:  # the conjugate update, with the step as the observation
            growth = 1 + inverse_kappa * dt
            surprise = (change - mean * dt) ** 2 / (2 * dt * growth)
            variance = (variance + inverse_alpha * surprise) / (1 + inverse_alpha / 2)
            mean = (mean + inverse_kappa * change) / growth
            inverse_kappa = inverse_kappa / growth
            inverse_alpha = inverse_alpha / (1 + inverse_alpha / 2)
    return steps, 0.0, drift, noise


@kernel
def walk_trials(
    rng: Generator, parameters: Floats, sampling: int, dt: float, steps: int, paths: Floats
) -> Floats:
    """rt, response, drift, noise and the steps taken, as columns, for each row of parameters.

    A row is the NIGDM's parameters and the deadline. A trial that passes that has a later `rt`,
    and a response of 0 before it marks one that ran out of `steps`. `paths` has no rows, or room
    for every path end to end, as counted by an earlier run from the same seed.
    """
    results = np.empty((len(parameters), 5))
    row = 0
    for i in range(len(parameters)):
        t = parameters[i, 0]
        st = parameters[i, 9]
        deadline = parameters[i, 11]
        delay = draw_uniform(rng, t, st)
        in_time = max(0.0, (deadline - delay) / dt)  # no step past the deadline can matter
        most = int(in_time) + 1 if in_time < steps else steps
        taken, response, drift, noise = _walk(rng, parameters[i], sampling, dt, most, paths[row:])
        missed_deadline = response == 0 and in_time < steps
        rt = math.inf if missed_deadline else taken * dt + delay
        results[i, 0], results[i, 1] = or_guess(rng, parameters[i], _CODES, rt, response)
        results[i, 2] = drift
        results[i, 3] = noise
        results[i, 4] = taken
        row += taken + 1
    return results
