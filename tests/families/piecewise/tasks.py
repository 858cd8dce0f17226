"""A gaze task, simulated in small steps by code that knows nothing of the package."""

import functools

import numpy as np
import pandas as pd
from designs import quiet

import nigdm_pymc as nigdm

ATTENTION = {
    "v": "d * where(item == 1, left - theta * right, theta * left - right)",
    "define": {"d": "1", "theta": "1"},
    "priors": {"d": "LogNormal(-1, 1)", "theta": "Normal(0.5, 0.5)"},
}
PLAIN = {"st": 0, "lapse": 0, "fast_guess": 0}
TRUTH = {"d": 0.4, "theta": 0.3, "a": 2.4, "t": 0.3}
ON = ["id", "trial"]
STEP = 0.002
# A path that is looked at only now and then must cross by about this much to be seen.
OVERSHOOT = 0.5826 * STEP**0.5


@functools.cache
def _gaze_task(count, seed):
    rng = np.random.default_rng(seed)
    trials = pd.DataFrame({"id": np.arange(count) % 2 + 1, "trial": np.arange(count) // 2 + 1})
    left, right = rng.integers(2, 7, (2, count))
    # The second subject looks about twice as long.
    durations = rng.gamma(4, 0.07 * trials["id"].to_numpy()[:, None], (count, 120))
    durations = STEP * np.ceil(durations / STEP)
    ends = durations.cumsum(axis=1)
    items = (rng.integers(2, size=(count, 1)) + np.arange(120)) % 2 + 1
    d, theta, a, t = TRUTH.values()
    drifts = d * np.where(items.T == 1, left - theta * right, theta * left - right).T
    evidence, rt, stage = np.zeros(count), np.zeros(count), np.zeros(count, int)
    going, time = np.arange(count), 0.0
    while len(going):
        stage[going] += ends[going, stage[going]] < time + STEP / 2
        evidence[going] += rng.normal(drifts[going, stage[going]] * STEP, STEP**0.5)
        time += STEP
        rt[going] = time - STEP / 2 + t
        going = going[np.abs(evidence[going]) < a / 2 - OVERSHOOT]
    trials = trials.assign(left=left, right=right, rt=rt.round(3), response=np.sign(evidence))
    seen = np.minimum(durations, rt[:, None] - (ends - durations)).round(3)
    row, column = np.nonzero(seen > 0)
    fixations = trials.loc[row, ON].assign(item=items[row, column], duration=seen[row, column])
    return trials.astype({"response": int}), fixations.reset_index(drop=True)


def gaze_task(count=60, seed=1):
    """Trials, and their fixations up to each response."""
    return tuple(table.copy() for table in _gaze_task(count, seed))


def loud_model(trials, stages=None, **arguments):
    return nigdm.PiecewiseModel(trials, stages=stages, **{"on": ON} | ATTENTION | PLAIN | arguments)


def model_of(trials, stages=None, **arguments):
    with quiet():
        return loud_model(trials, stages, **arguments)
