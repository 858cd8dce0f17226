"""A whole family in one file, as an example and as proof that nothing assumes two responses.

Three responses race with hazards λ·T, where λ = speed·(exp(bias), 1, exp(−bias)). With Λ their sum
and S = exp(−Λ·T²/2), a response has the density λ·T·S, and the probability S·λ/Λ of coming later.
"""

import math
from dataclasses import dataclass

from nigdm_pymc.compiled.jit import Symbol, padded, step
from nigdm_pymc.likelihood.block import DENSITY, LATER, shared_valid, trial_block
from nigdm_pymc.likelihood.censoring import Responses
from nigdm_pymc.likelihood.lapses import with_guesses
from nigdm_pymc.likelihood.process import Process
from nigdm_pymc.specification.family import Family
from nigdm_pymc.support.parameters import Parameter, parameters_named

RESPONSES = Responses((1, 2, 3), ("left", "up", "right"))
OWN = {
    "speed": Parameter("speed", "hazard", 0, math.inf, "()", "log", "LogNormal(1, 1)", start=2),
    "bias": Parameter("bias", "leaning", -math.inf, math.inf, prior="Normal(0, 1)", neutral=0.0),
}


def _kernel(b, count, side):
    """`b` has an array for each input and its partial. Blocks are padded to whole vectors."""
    for i in range(padded(count)):
        speed, bias, response = b.speed[i], b.bias[i], b.response[i]
        valid = shared_valid(b, i) and 0 < speed < math.inf and response in (1.0, 2.0, 3.0)
        time = min(max(b.rt[i] - b.t[i], 0.0), 1e6)
        b.valid[i], b.decides[i] = valid, valid and (time > 0 or side == LATER)
        total, by_bias = 1 + 2 * math.cosh(bias), 2 * math.sinh(bias)
        exposure = speed * total * time**2 / 2
        log_f, slope = -exposure, -1.0  # the slope in the exposure
        if side != DENSITY and side != LATER:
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
class Race(Process):
    name, responses, own = "Race", RESPONSES, OWN
    kernel = Symbol(_kernel, trial_block(OWN), int, int)
    draws = with_guesses(_race, RESPONSES.codes)

    def graph(self, p, side):
        import pytensor.tensor as pt

        started, total = p["rt"] > p["t"], 1 + 2 * pt.cosh(p["bias"])
        time = pt.switch(started, pt.minimum(p["rt"] - p["t"], 1e6), 0.0 if side == LATER else 1.0)
        exposure, tilt = p["speed"] * total * time**2 / 2, (2 - p["response"]) * p["bias"]
        if side == DENSITY:
            return tilt + pt.log(p["speed"] * time) - exposure, started
        tail = -exposure if side == LATER else pt.log1mexp(-exposure)
        return tilt - pt.log(total) + tail, started | pt.constant(side == LATER)


@dataclass(frozen=True)
class ThreeResponses(Family):
    kind, process, varies_by_subject = "ThreeResponses", Race(), ("speed", "t")
    parameters = OWN | parameters_named("t", "lapse")

    def title(self, fixed):
        return "a race of three responses"
