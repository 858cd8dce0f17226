"""A process with three responses, and with no PyTensor graph.

Three responses race with hazards λ·T, where λ = speed·(exp(bias), 1, exp(−bias)). With Λ their sum
and S = exp(−Λ·T²/2), a response has the density λ·T·S, and the probability S·λ/Λ of coming later.
"""

import math
from dataclasses import dataclass

from nigdm_pymc.compiled.jit import Symbol, padded, step
from nigdm_pymc.likelihood.block import DENSITY, SURVIVAL, shared_valid, trial_block
from nigdm_pymc.likelihood.lapses import with_lapses
from nigdm_pymc.likelihood.process import Process
from nigdm_pymc.likelihood.responses import Responses
from nigdm_pymc.support.parameters import Parameter

RESPONSES = Responses((1, 2, 3), ("left", "up", "right"))
SPEED = Parameter(
    "speed", "hazard", 0, link="log", prior="LogNormal(1, 1)", start=2, by_subject=True
)
OWN = {"speed": SPEED, "bias": Parameter("bias", "leaning to the left")}


def _kernel(b, count, side):
    """`b` has an array for each input and its partial. Blocks are padded to whole vectors."""
    for i in range(padded(count)):
        speed, bias, response = b.speed[i], b.bias[i], b.response[i]
        valid = shared_valid(b, i) and 0 < speed < math.inf and response in (1.0, 2.0, 3.0)
        time = min(max(b.rt[i] - b.t[i], 0.0), 1e6)
        b.valid[i], b.decides[i] = valid, valid and (time > 0 or side == SURVIVAL)
        total, by_bias = 1 + 2 * math.cosh(bias), 2 * math.sinh(bias)
        exposure = speed * total * time**2 / 2
        log_f, slope = -exposure, -1.0  # the slope in the exposure
        if side != DENSITY and side != SURVIVAL:
            log_f, slope = math.log(-math.expm1(-exposure)), 1 / math.expm1(exposure)
        b.log_f[i] = log_f + (2 - response) * bias
        b.d_rt[i], b.d_speed[i] = slope * speed * total * time, slope * exposure / speed
        b.d_bias[i] = 2 - response + slope * exposure * by_bias / total
        if side == DENSITY:
            b.log_f[i] += math.log(speed * time)
            b.d_rt[i] += 1 / time
            b.d_speed[i] += 1 / speed
        else:
            b.log_f[i] -= math.log(total)
            b.d_bias[i] -= by_bias / total


@step
def _race(rng, p):
    """One decision. `p` is t, lapse and lapse_max, and then the process's own parameters."""
    time, response = math.inf, 0.0
    for code in (1.0, 2.0, 3.0):
        own = math.sqrt(2 * rng.standard_exponential() / (p[3] * math.exp((2 - code) * p[4])))
        if own < time:
            time, response = own, code
    return p[0] + time, response


@dataclass(frozen=True)
class Hazards(Process):
    name = "Hazards"
    responses = RESPONSES
    own = OWN
    kernel = Symbol(_kernel, trial_block(OWN), int, int)
    draws = with_lapses(_race, RESPONSES.codes)
