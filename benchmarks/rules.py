"""What a written learning rule adds to a gradient, and how time and memory grow with the trials.

python benchmarks/rules.py

Each model with a delta rule is set against the same model with a column in place of what is learnt.
"""

import tracemalloc
import warnings
from typing import Any

import numpy as np
import pandas as pd
from timing import best_seconds

import nigdm_pymc as nigdm
from nigdm_pymc.formulas.draws import given_vector
from nigdm_pymc.inference.log_likelihood import Likelihood

PRIORS = {"w": "Normal(0, 3)", "speed": "Beta(2, 4)"}
VALUES = {"w": 2.0, "speed": 0.25, "a": 1.6, "t": 0.3, "lapse": 0.01}
VALUES |= {"st": 0.1, "sv": 0.5, "sn": 0.2}
PLAIN = {"st": 0, "sv": 0, "sn": 0}
SIZES = {"20 subjects of 4 × 100": (20, 4, 100), "one block of 2,000": (1, 1, 2000)}


def _point(model: Any) -> Any:
    c = model.coefficients
    values = {name: x for name, x in VALUES.items() if name in c.regressions}
    return c.working(np.nan_to_num(given_vector(c, values)))


def _model(trials: pd.DataFrame, responses: int, learns: bool, given: dict[str, Any]) -> Any:
    names = ["w", "speed"] if learns else ["w"]
    rule = nigdm.Learning(
        start={"Q": 0.5},
        update={"Q": "Q + speed * seen * (reward - Q)"},
        trial="trial",
        block="block",
        rewards=[name for name in trials if name.startswith("reward_")],
        feedback="chosen",
    )
    if responses == 2:
        v = "w * (Q_upper - Q_lower)" if learns else "w * x1"
    else:
        own = "where(accumulator == '1', x1, where(accumulator == '2', x2, x3))"
        v = "1.5 + w * (Q - Q_others)" if learns else f"1.5 + w * {own}"
        given = given | {"choices": [1, 2, 3]}
    return (nigdm.Model if responses == 2 else nigdm.RaceModel)(
        trials,
        subject="subject" if trials["subject"].nunique() > 1 else None,
        learning=rule if learns else None,
        v=v,
        define=dict.fromkeys(names, "1"),
        priors={name: PRIORS[name] for name in names},
        **given | {"lapse_max": 30, "omission": 0, "fast_guess": 0},
    )


def _trials(responses: int, subjects: int, blocks: int, trials: int) -> pd.DataFrame:
    """With columns of the learnt values, so that both models have the same drifts."""
    means = np.linspace(0.7, 0.3, responses)
    size = {"subjects": subjects, "blocks": blocks, "trials": trials}
    design = nigdm.bandit_design(means, responses=responses, **size, random_seed=1)
    agents = _model(design, responses, True, PLAIN)
    c = agents.coefficients
    values = dict(zip(c.labels, c.reported(_point(agents)), strict=True))
    played = agents.simulate(values | {x: 0.1 for x in values if "_sd_" in x}, random_seed=1)
    q = agents.with_outcomes(played).beliefs(values)["Q"].to_numpy().reshape(-1, responses)
    advantage = q - (q.sum(axis=1, keepdims=True) - q) / (responses - 1)
    return played.assign(**{f"x{k + 1}": x for k, x in enumerate(advantage.T)})


def _measured(model: Any) -> tuple[float, float]:
    """The log-likelihood, and nanoseconds for a trial."""
    likelihood = Likelihood(model.spec)
    point = _point(model)
    seconds = best_seconds(lambda: likelihood(point), budget=1)
    return likelihood(point)[0], 1e9 * seconds / len(model.spec.trials)


def ratios() -> None:
    for responses in (2, 3):
        for name, size in SIZES.items():
            trials = _trials(responses, *size)
            for kind, given in {"defaults": {}, "no variation": PLAIN}.items():
                models = (_model(trials, responses, learns, given) for learns in (True, False))
                (own, with_rule), (other, fixed) = map(_measured, models)
                np.testing.assert_allclose(own, other, rtol=1e-6)
                print(
                    f"{responses} responses, {name}, {kind}: {with_rule:.0f} ns against "
                    f"{fixed:.0f}, {with_rule / fixed:.2f} times"
                )


def growth() -> None:
    """Time and peak memory for a trial. The memory includes what building the likelihood takes."""
    for size in ((20, 4, 100), (200, 4, 100), (20, 4, 1000)):
        model = _model(_trials(2, *size), 2, True, PLAIN)
        tracemalloc.start()
        likelihood = Likelihood(model.spec)
        likelihood(_point(model))
        peak = tracemalloc.get_traced_memory()[1] / len(model.spec.trials)
        tracemalloc.stop()
        print(f"subjects, blocks and trials {size}: {_measured(model)[1]:.0f} ns, {peak:.0f} bytes")


if __name__ == "__main__":
    warnings.simplefilter("ignore", nigdm.Notice)
    ratios()
    growth()
