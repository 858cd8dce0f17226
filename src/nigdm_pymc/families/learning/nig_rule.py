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
from ..diffusion.inputs import BELIEFS
from ..diffusion.process import TWO_OPTION
from .learner import Learner, State
from .sequences import Sequences, recursion

_PARAMETERS = ("forgetting", "mu0", "kappa0", "alpha0", "sigma0")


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
    return {f"{name}_{k}": x for k, one in ((1, upper), (2, lower)) for name, x in one.items()}


def _describe(belief: Named) -> Named:
    variance = belief["beta"] / (belief["alpha"] - 1)
    return {
        "mean": belief["mu"],
        "uncertainty": np.sqrt(variance / belief["kappa"]),
        "spread": np.sqrt(variance),
    }


@step
def _prior(indices: Indices, point: Floats, trial: int) -> tuple[float, float, float, float]:
    k = 5 * trial
    return (
        point[indices[k + 1]],
        point[indices[k + 2]],
        point[indices[k + 3]],
        point[indices[k + 4]],
    )


@step
def _memory(s: Sequences, indices: Indices, point: Floats, trial: int) -> float:
    return 1.0 if s.paused[trial] else 1.0 - point[indices[5 * trial]]


@step
def _forwards(s: Sequences, indices: Indices, point: Floats) -> tuple[Floats, Floats]:
    """Both beliefs before each trial, and a tape of every option's sums at those moments."""
    length = 0
    for run in range(len(s.options)):
        length += 3 * s.options[run] * (s.starts[run + 1] - s.starts[run] + 1)
    beliefs = np.empty(4 * len(s.shown))
    tape = np.empty(length)
    now = 0
    for run in range(len(s.options)):
        width = 3 * s.options[run]
        for k in range(width):
            tape[now + k] = 0.0
        for trial in range(s.starts[run], s.starts[run + 1]):
            mu0, kappa0, alpha0, sigma0 = _prior(indices, point, trial)
            memory = _memory(s, indices, point, trial)
            for k in range(now, now + width):
                tape[k + width] = memory * tape[k]
            for side in range(2 * trial, 2 * trial + 2):
                k = now + 3 * s.shown[side]
                reward = s.rewards[side]
                kappa = kappa0 + tape[k]
                mu = (kappa0 * mu0 + tape[k + 1]) / kappa
                scatter = tape[k + 2] + kappa0 * mu0 * mu0 - kappa * mu * mu
                beliefs[4 * side] = mu
                beliefs[4 * side + 1] = kappa
                beliefs[4 * side + 2] = alpha0 + 0.5 * tape[k]
                beliefs[4 * side + 3] = alpha0 * sigma0 * sigma0 + 0.5 * scatter
                if not math.isnan(reward):
                    tape[k + width] += 1.0
                    tape[k + width + 1] += reward
                    tape[k + width + 2] += reward * reward
            now += width
        now += width
    return beliefs, tape


@step
def _backwards(
    s: Sequences, indices: Indices, point: Floats, tape: Floats, partials: Floats, gradient: Floats
) -> None:
    """Add to the gradient what reaches the parameters through the beliefs."""
    now = len(tape)
    for run in range(len(s.options) - 1, -1, -1):
        width = 3 * s.options[run]
        by_sums = np.zeros(width)
        now = now - width
        for trial in range(s.starts[run + 1] - 1, s.starts[run] - 1, -1):
            mu0, kappa0, alpha0, sigma0 = _prior(indices, point, trial)
            own = 5 * trial
            now = now - width
            memory = _memory(s, indices, point, trial)
            by_memory = 0.0
            for k in range(width):
                by_memory += by_sums[k] * tape[now + k]
                by_sums[k] *= memory
            gradient[indices[own]] -= 0.0 if s.paused[trial] else by_memory
            for side in range(2 * trial, 2 * trial + 2):
                k = 3 * s.shown[side]
                kappa = kappa0 + tape[now + k]
                mu = (kappa0 * mu0 + tape[now + k + 1]) / kappa
                by_alpha = partials[4 * side + 2]
                by_beta = partials[4 * side + 3]
                by_total = partials[4 * side] / kappa - by_beta * mu  # in κ·μ
                by_kappa = partials[4 * side + 1] - (by_total + 0.5 * by_beta * mu) * mu
                by_sums[k] += by_kappa + 0.5 * by_alpha
                by_sums[k + 1] += by_total
                by_sums[k + 2] += 0.5 * by_beta
                gradient[indices[own + 1]] += kappa0 * (by_total + by_beta * mu0)
                gradient[indices[own + 2]] += by_kappa + mu0 * (by_total + 0.5 * by_beta * mu0)
                gradient[indices[own + 3]] += by_alpha + by_beta * sigma0 * sigma0
                gradient[indices[own + 4]] += 2.0 * by_beta * alpha0 * sigma0


LEARNER = Learner(
    name="nig",
    defaults={
        # The data say little about alpha0 once it is not small; docs/learning.md has the figures.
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
