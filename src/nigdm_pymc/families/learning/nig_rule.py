"""The NIG learner: conjugate updating, with forgetting towards the prior.

A belief's natural parameters (κ, κ·μ, 2α, 2β + κ·μ²) are the prior's plus (n, ΣR, n, ΣR²).
Forgetting shrinks those three sums, so they are the state, and their recursion is linear.
"""

import math
from typing import Any

import numpy as np

from ...compiled.jit import step
from ...likelihood.input_maps import Named
from ...support.arrays import Floats, Indices
from ..diffusion.process import TWO_OPTION
from ..diffusion.two_option import BELIEFS
from .learner import Learner, State, recursion
from .sequences import Sequences

_PARAMETERS = ("forgetting", "mu0", "kappa0", "alpha0", "sigma0")
# A trial's indices are in that order.
_COUNT = len(_PARAMETERS)
_FORGETTING = _PARAMETERS.index("forgetting")
_MU0 = _PARAMETERS.index("mu0")
_KAPPA0 = _PARAMETERS.index("kappa0")
_ALPHA0 = _PARAMETERS.index("alpha0")
_SIGMA0 = _PARAMETERS.index("sigma0")
# The tape has n, ΣR and ΣR² for each option, and the outputs have μ, κ, α and β for each side.
_SUMS = 3
_BELIEF = 4


def _update(state: State, p: Named, reward: Any, seen: Any) -> State:
    added = (seen, seen * reward, seen * reward**2)
    return tuple((1 - p["forgetting"]) * old + new for old, new in zip(state, added, strict=True))


def _belief(state: State, p: Named) -> Named:
    count, total, squares = state
    kappa = p["kappa0"] + count
    mu = (p["kappa0"] * p["mu0"] + total) / kappa
    scatter = squares + p["kappa0"] * p["mu0"] ** 2 - kappa * mu**2
    beta = p["alpha0"] * p["sigma0"] ** 2 + scatter / 2
    return {"mu": mu, "kappa": kappa, "alpha": p["alpha0"] + count / 2, "beta": beta}


def _decision(upper: Named, lower: Named, _: Named) -> Named:
    first = {f"{name}_1": x for name, x in upper.items()}
    second = {f"{name}_2": x for name, x in lower.items()}
    return first | second


def _describe(belief: Named) -> Named:
    variance = belief["beta"] / (belief["alpha"] - 1)
    return {
        "mean": belief["mu"],
        "uncertainty": np.sqrt(variance / belief["kappa"]),
        "spread": np.sqrt(variance),
    }


@step
def _prior(indices: Indices, point: Floats, trial: int) -> tuple[float, float, float, float]:
    own = _COUNT * trial
    mu0 = point[indices[own + _MU0]]
    kappa0 = point[indices[own + _KAPPA0]]
    alpha0 = point[indices[own + _ALPHA0]]
    sigma0 = point[indices[own + _SIGMA0]]
    return mu0, kappa0, alpha0, sigma0


@step
def _memory(sequences: Sequences, indices: Indices, point: Floats, trial: int) -> float:
    """The share of the sums that outlasts a trial."""
    return 1.0 if sequences.paused[trial] else 1.0 - point[indices[_COUNT * trial + _FORGETTING]]


@step
def _forwards(sequences: Sequences, indices: Indices, point: Floats) -> tuple[Floats, Floats]:
    """Both beliefs before each trial, and a tape of every option's sums at those moments."""
    length = 0
    for run in range(len(sequences.options)):
        trials = sequences.starts[run + 1] - sequences.starts[run]
        length += _SUMS * sequences.options[run] * (trials + 1)
    beliefs = np.empty(_BELIEF * len(sequences.shown))
    tape = np.empty(length)
    now = 0
    for run in range(len(sequences.options)):
        width = _SUMS * sequences.options[run]
        for k in range(width):
            tape[now + k] = 0.0
        for trial in range(sequences.starts[run], sequences.starts[run + 1]):
            mu0, kappa0, alpha0, sigma0 = _prior(indices, point, trial)
            memory = _memory(sequences, indices, point, trial)
            for k in range(now, now + width):
                tape[k + width] = memory * tape[k]
            for side in range(2 * trial, 2 * trial + 2):
                k = now + _SUMS * sequences.shown[side]
                reward = sequences.rewards[side]
                kappa = kappa0 + tape[k]
                mu = (kappa0 * mu0 + tape[k + 1]) / kappa
                scatter = tape[k + 2] + kappa0 * mu0 * mu0 - kappa * mu * mu
                beliefs[_BELIEF * side] = mu
                beliefs[_BELIEF * side + 1] = kappa
                beliefs[_BELIEF * side + 2] = alpha0 + 0.5 * tape[k]
                beliefs[_BELIEF * side + 3] = alpha0 * sigma0 * sigma0 + 0.5 * scatter
                if not math.isnan(reward):
                    tape[k + width] += 1.0
                    tape[k + width + 1] += reward
                    tape[k + width + 2] += reward * reward
            now += width
        now += width
    return beliefs, tape


@step
def _backwards(
    sequences: Sequences,
    indices: Indices,
    point: Floats,
    tape: Floats,
    d_beliefs: Floats,
    gradient: Floats,
) -> None:
    """Add to the gradient what reaches the parameters through the beliefs."""
    now = len(tape)
    for run in range(len(sequences.options) - 1, -1, -1):
        width = _SUMS * sequences.options[run]
        d_sums = np.zeros(width)
        now -= width
        for trial in range(sequences.starts[run + 1] - 1, sequences.starts[run] - 1, -1):
            mu0, kappa0, alpha0, sigma0 = _prior(indices, point, trial)
            own = _COUNT * trial
            now -= width
            memory = _memory(sequences, indices, point, trial)
            d_memory = 0.0
            for k in range(width):
                d_memory += d_sums[k] * tape[now + k]
                d_sums[k] *= memory
            gradient[indices[own + _FORGETTING]] -= 0.0 if sequences.paused[trial] else d_memory
            for side in range(2 * trial, 2 * trial + 2):
                k = _SUMS * sequences.shown[side]
                kappa = kappa0 + tape[now + k]
                mu = (kappa0 * mu0 + tape[now + k + 1]) / kappa
                d_alpha = d_beliefs[_BELIEF * side + 2]
                d_beta = d_beliefs[_BELIEF * side + 3]
                d_total = d_beliefs[_BELIEF * side] / kappa - d_beta * mu  # in κ·μ
                d_kappa = d_beliefs[_BELIEF * side + 1] - (d_total + 0.5 * d_beta * mu) * mu
                d_sums[k] += d_kappa + 0.5 * d_alpha
                d_sums[k + 1] += d_total
                d_sums[k + 2] += 0.5 * d_beta
                gradient[indices[own + _MU0]] += kappa0 * (d_total + d_beta * mu0)
                gradient[indices[own + _KAPPA0]] += d_kappa + mu0 * (d_total + 0.5 * d_beta * mu0)
                gradient[indices[own + _ALPHA0]] += d_alpha + d_beta * sigma0 * sigma0
                gradient[indices[own + _SIGMA0]] += 2.0 * d_beta * alpha0 * sigma0


LEARNER = Learner(
    name="nig",
    defaults={
        # The data say little about alpha0 once it is not small, so it is fixed.
        "rate": "1",
        "forgetting": "1",
        "mu0": "1",
        "kappa0": "1",
        "sigma0": "1",
        "alpha0": 10,
        "a": "1",
        "t": "1",
        "z": 0.5,
        "st": None,
        "lapse": "1",
    },
    process=TWO_OPTION,
    state_size=3,
    update=_update,
    belief=_belief,
    decision=_decision,
    describe=_describe,
    parameters=_PARAMETERS,
    outputs=tuple(BELIEFS),
    compiled=recursion(_forwards, _backwards),
)
