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
from .learner import Learner, State, recursion
from .sequences import Sequences

_PARAMETERS = ("learning_rate", "learning_rate_loss", "gain", "mu0")
# A trial's indices are in that order.
_COUNT = len(_PARAMETERS)
_RATE = _PARAMETERS.index("learning_rate")
_RATE_LOSS = _PARAMETERS.index("learning_rate_loss")
_GAIN = _PARAMETERS.index("gain")
_MU0 = _PARAMETERS.index("mu0")


def _update(state: State, p: Named, reward: Any, seen: Any) -> State:
    error = seen * (reward - p["mu0"] - state[0])
    # A product chooses the rate, since NumPy and PyTensor have no `where` in common.
    share = (error >= 0) * p["learning_rate"] + (error < 0) * p["learning_rate_loss"]
    return (state[0] + share * error,)


def _belief(state: State, p: Named) -> Named:
    return {"mean": p["mu0"] + state[0]}


def _decision(upper: Named, lower: Named, p: Named) -> Named:
    return {"v": p["gain"] * (upper["mean"] - lower["mean"])}


@step
def _forwards(sequences: Sequences, indices: Indices, point: Floats) -> tuple[Floats, Floats]:
    """Each trial's drift, and a tape of the two options' states before it."""
    drifts = np.empty(len(sequences.shown) // 2)
    tape = np.empty(len(sequences.shown))
    for run in range(len(sequences.options)):
        learnt = np.zeros(sequences.options[run])
        for trial in range(sequences.starts[run], sequences.starts[run + 1]):
            own = _COUNT * trial
            for side in range(2 * trial, 2 * trial + 2):
                tape[side] = learnt[sequences.shown[side]]
                error = sequences.rewards[side] - point[indices[own + _MU0]] - tape[side]
                if not math.isnan(error):
                    rate_index = indices[own + (_RATE_LOSS if error < 0.0 else _RATE)]
                    learnt[sequences.shown[side]] += point[rate_index] * error
            drifts[trial] = point[indices[own + _GAIN]] * (tape[2 * trial] - tape[2 * trial + 1])
    return drifts, tape


@step
def _backwards(
    sequences: Sequences,
    indices: Indices,
    point: Floats,
    tape: Floats,
    d_drifts: Floats,
    gradient: Floats,
) -> None:
    """Add to the gradient what reaches the parameters through the drifts."""
    for run in range(len(sequences.options)):
        d_learnt = np.zeros(sequences.options[run])
        for trial in range(sequences.starts[run + 1] - 1, sequences.starts[run] - 1, -1):
            own = _COUNT * trial
            for side in range(2 * trial, 2 * trial + 2):
                error = sequences.rewards[side] - point[indices[own + _MU0]] - tape[side]
                if not math.isnan(error):
                    rate_index = indices[own + (_RATE_LOSS if error < 0.0 else _RATE)]
                    d_after = d_learnt[sequences.shown[side]]
                    gradient[rate_index] += d_after * error
                    gradient[indices[own + _MU0]] -= d_after * point[rate_index]
                    d_learnt[sequences.shown[side]] -= d_after * point[rate_index]
            difference = tape[2 * trial] - tape[2 * trial + 1]
            gradient[indices[own + _GAIN]] += d_drifts[trial] * difference
            d_difference = d_drifts[trial] * point[indices[own + _GAIN]]
            d_learnt[sequences.shown[2 * trial]] += d_difference
            d_learnt[sequences.shown[2 * trial + 1]] -= d_difference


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
