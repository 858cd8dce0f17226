"""The delta rule, with a drift proportional to the difference in value.

An option's value moves by a share of each prediction error. The state is its distance from mu0.
"""

import math
from typing import Any

import numpy as np

from ...compiled.jit import step
from ...likelihood.input_maps import Named
from ...support.arrays import Floats, Indices
from ..diffusion.process import NIGDM
from .learner import Learner, State
from .sequences import Sequences, recursion

_PARAMETERS = ("learning_rate", "learning_rate_loss", "gain", "mu0")


def _update(state: State, p: Named, reward: Any, seen: Any) -> State:
    error = seen * (reward - p["mu0"] - state[0])
    share = (error >= 0) * p["learning_rate"] + (error < 0) * p["learning_rate_loss"]
    return (state[0] + share * error,)


def _belief(state: State, p: Named) -> Named:
    return {"mean": p["mu0"] + state[0]}


def _decision(upper: Named, lower: Named, p: Named) -> Named:
    return {"v": p["gain"] * (upper["mean"] - lower["mean"])}


@step
def _forwards(s: Sequences, indices: Indices, point: Floats) -> tuple[Floats, Floats]:
    """Each trial's drift, and a tape of the two options' states before it."""
    drifts = np.empty(len(s.shown) // 2)
    tape = np.empty(len(s.shown))
    for run in range(len(s.options)):
        learnt = np.zeros(s.options[run])
        for trial in range(s.starts[run], s.starts[run + 1]):
            own = 4 * trial
            for side in range(2 * trial, 2 * trial + 2):
                tape[side] = learnt[s.shown[side]]
                error = s.rewards[side] - point[indices[own + 3]] - tape[side]
                if not math.isnan(error):
                    learnt[s.shown[side]] += point[indices[own + (error < 0.0)]] * error
            drifts[trial] = point[indices[own + 2]] * (tape[2 * trial] - tape[2 * trial + 1])
    return drifts, tape


@step
def _backwards(
    s: Sequences, indices: Indices, point: Floats, tape: Floats, partials: Floats, gradient: Floats
) -> None:
    """Add to the gradient what reaches the parameters through the drifts."""
    for run in range(len(s.options)):
        by_learnt = np.zeros(s.options[run])
        for trial in range(s.starts[run + 1] - 1, s.starts[run] - 1, -1):
            own = 4 * trial
            for side in range(2 * trial, 2 * trial + 2):
                error = s.rewards[side] - point[indices[own + 3]] - tape[side]
                if not math.isnan(error):
                    share = indices[own + (error < 0.0)]
                    later = by_learnt[s.shown[side]]
                    gradient[share] += later * error
                    gradient[indices[own + 3]] -= later * point[share]
                    by_learnt[s.shown[side]] -= later * point[share]
            gradient[indices[own + 2]] += partials[trial] * (tape[2 * trial] - tape[2 * trial + 1])
            by_difference = partials[trial] * point[indices[own + 2]]
            by_learnt[s.shown[2 * trial]] += by_difference
            by_learnt[s.shown[2 * trial + 1]] -= by_difference


LEARNER = Learner(
    name="delta",
    defaults={
        "gain": "1",
        "learning_rate": "1",
        "learning_rate_loss": None,
        "mu0": "1",
        "a": "1",
        "t": "1",
        "z": 0.5,
        "sv": 0,
        "sn": 0,
        "sz": 0,
        "st": None,
        "collapse": 0,
        "lapse": "1",
    },
    process=NIGDM,
    state_size=1,
    update=_update,
    belief=_belief,
    decision=_decision,
    describe=dict,
    parameters=_PARAMETERS,
    outputs=("v",),
    compiled=recursion(_forwards, _backwards),
    ties={"learning_rate_loss": "learning_rate"},
)
