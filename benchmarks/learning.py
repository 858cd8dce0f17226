"""The delta-rule model's log-likelihood and gradient, against the same in `pytensor.scan`.

python benchmarks/learning.py

The task has the size of Fontanesi et al.'s: 27 subjects, 3 blocks of 80 trials, four options.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pytensor
import pytensor.tensor as pt
from timing import best_seconds

import nigdm_pymc as nigdm
from nigdm_pymc.families.diffusion.passage_graph import log_passage
from nigdm_pymc.formulas.draws import given_vector
from nigdm_pymc.inference.log_likelihood import Likelihood

SUBJECTS, BLOCKS, TRIALS, MEANS, LAPSE_MAX = 27, 3, 80, (54, 50, 40, 36), 5.0
REWARDS = ["reward_upper", "reward_lower"]
# On the scale of each link
BY_SUBJECT = {"gain": 0.0, "learning_rate": -1.8, "a": 0.6, "t": -0.3}
SHARED = {"mu0": -0.3, "lapse": 0.01}


def _model(trials: pd.DataFrame) -> nigdm.LearningModel:
    return nigdm.LearningModel(
        trials.assign(run=trials["subject"] * BLOCKS + trials["block"]),
        learner="delta",
        block="run",
        trial="trial",
        options=("upper", "lower"),
        rewards=REWARDS,
        st=0,
        lapse_max=LAPSE_MAX,
        **dict.fromkeys(BY_SUBJECT, "0 + C(subject)"),
    )


def _scan(model: nigdm.LearningModel) -> Callable[..., Any]:
    """All 81 blocks advance together, so the scan takes 80 steps and holds no indexing."""

    def by_step(columns: Any) -> Any:
        array = model.trials[columns].to_numpy()
        return array.reshape(SUBJECTS * BLOCKS, TRIALS, -1).swapaxes(0, 1).copy()

    shown = np.eye(len(MEANS))[by_step(["upper", "lower"]) - 1]  # step, block, side, option
    paid = (by_step(REWARDS) - model.family.bandit.reward_centre) / model.family.bandit.reward_scale
    rt, response = by_step("rt")[..., 0], by_step("response")[..., 0].astype(float)

    point = pt.dvector("point")
    own = {name: point[indices] for name, indices in model.coefficients.fixed_effects.items()}
    gain, a, t = (pt.repeat(pt.exp(own[name]), BLOCKS) for name in ("gain", "a", "t"))
    share, lapse = pt.repeat(pt.sigmoid(own["learning_rate"]), BLOCKS), own["lapse"][0]
    start = pt.full((SUBJECTS * BLOCKS, len(MEANS)), own["mu0"][0])
    after = pytensor.scan(
        lambda seen, reward, value, share: value + share * seen * (reward - value),
        [pt.as_tensor(shown.sum(axis=2)), pt.as_tensor((shown * paid[..., None]).sum(axis=2))],
        start,
        [share[:, None]],
        return_updates=False,
    )
    before = pt.concatenate([start[None], after[:-1]])
    drift = gain * (before * (shown[:, :, 0] - shown[:, :, 1])).sum(axis=-1)
    time = pt.switch(rt > t, rt - t, 1.0)
    log_f = log_passage(time, -response * drift, a, 0.5, 0.0, *[pt.constant(0.0)] * 2)
    density = (1 - lapse) * (rt > t) * pt.exp(log_f) + lapse * (rt <= LAPSE_MAX) / (2 * LAPSE_MAX)
    total = pt.log(density).sum()
    return pytensor.function([point], [total, pt.grad(total, point)], trust_input=True)


def measure() -> dict[str, float]:
    """Seconds for one value and gradient."""
    design = nigdm.bandit_design(
        MEANS, 5, trials=TRIALS, subjects=SUBJECTS, blocks=BLOCKS, random_seed=1
    )
    rng = np.random.default_rng(2)
    values = {f"{k}_C(subject)": rng.normal(x, 0.2, SUBJECTS) for k, x in BY_SUBJECT.items()}
    model = _model(_model(design).simulate(values | SHARED, random_seed=rng))
    point = model.coefficients.working(given_vector(model.coefficients, values | SHARED))
    ours, scan = Likelihood(model.spec), _scan(model)
    for own, other in zip(ours(point), scan(point), strict=True):
        # Ours reads a table, whose slopes' errors add up over a subject's trials.
        np.testing.assert_allclose(own, other, rtol=1e-6, atol=1e-4)
    return {"ours": best_seconds(lambda: ours(point)), "scan": best_seconds(lambda: scan(point))}


if __name__ == "__main__":
    seconds = measure()
    print({name: f"{1e3 * x:.3f} ms" for name, x in seconds.items()})
    print(f"{seconds['scan'] / seconds['ours']:.1f} times faster")
