"""Small bandit tasks, and each learner written out trial by trial, as its paper states it."""

import functools

import designs
import numpy as np
from designs import quiet

import nigdm_pymc as nigdm

LEARNERS = ("nig", "delta")
PAID = ("reward_upper", "reward_lower")
COLUMNS = {"block": "block", "trial": "trial", "options": ("upper", "lower"), "rewards": PAID}
DECISION = {"t": 0.3, "z": 0.45, "lapse": 0.03, "mu0": -0.3}
VALUES = {
    "nig": DECISION
    | {"a": 2.5, "rate": 2.0, "forgetting": 0.15, "kappa0": 1.5, "sigma0": 0.7, "alpha0": 4.0},
    "delta": DECISION
    | {"a": 1.6, "gain": 0.9, "learning_rate": 0.35, "learning_rate_loss": 0.15, "sv": 0.4},
}
FREE = {name: dict.fromkeys(values, "1") for name, values in VALUES.items()}
FREE = {name: free | {"st": 0} for name, free in FREE.items()}
OMISSION = 0.04
UNITS = {"reward_centre": 45, "reward_scale": 8, "lapse_max": 4}


def learner_of(trials, learner="delta", **arguments):
    with quiet():
        return nigdm.LearningModel(trials, learner=learner, **COLUMNS | arguments)


def all_free(trials, learner, **arguments):
    return learner_of(trials, learner, **FREE[learner] | UNITS | arguments)


def working(model, values):
    """A table with unanswered trials calls for `omission`, which then takes its value here."""
    rate = {"omission": OMISSION} if "omission" in model.coefficients.labels else {}
    return designs.working(model, rate | values)


@functools.cache
def _task():
    design = nigdm.bandit_design([54, 50, 40, 36], 5, trials=24, blocks=4, random_seed=1)
    trials = all_free(design, "delta").simulate(VALUES["delta"], random_seed=2)
    trials = trials[trials["trial"] <= trials["block"].map({1: 24, 2: 9, 3: 1, 4: 17})]
    trials = trials.sample(frac=1, random_state=3).reset_index(drop=True)
    trials.loc[[4, 20, 33], ["rt", "response", *PAID]] = np.nan, 0, np.nan, np.nan
    trials["reward"] = trials["reward_upper"].where(trials["response"] == 1, trials["reward_lower"])
    trials.attrs.clear()
    return trials.assign(x=np.random.default_rng(4).normal(size=len(trials)))


def task():
    """51 shuffled rows: blocks of 24, 9, 1 and 17 trials, four options, three unanswered."""
    return _task().copy()


def _prior(p):
    """(κ, κ·μ, 2α, 2β + κ·μ²)"""
    kappa, mu, alpha = p["kappa0"], p["mu0"], p["alpha0"]
    return np.array([kappa, kappa * mu, 2 * alpha, 2 * alpha * p["sigma0"] ** 2 + kappa * mu**2])


def _nig(seen, shown, p):
    known, testing = {}, False
    for pair, rewards, own in zip(shown, seen, p, strict=True):
        inputs, prior = {}, _prior(own)
        for k, option in enumerate(pair, 1):
            kappa, total, double_alpha, squares = known.setdefault(option, prior)
            inputs |= {f"mu_{k}": total / kappa, f"kappa_{k}": kappa}
            inputs |= {
                f"alpha_{k}": double_alpha / 2,
                f"beta_{k}": (squares - total**2 / kappa) / 2,
            }
        yield inputs
        if not rewards and own["response"] != 0:
            testing = True
        elif rewards:
            testing = False
        memory = 1 if testing else 1 - own["forgetting"]
        known = {option: memory * x + (1 - memory) * prior for option, x in known.items()}
        for option, r in rewards.items():
            known[option] = known[option] + (1, r, 1, r * r)


def _delta(seen, shown, p):
    known = {}
    for pair, rewards, own in zip(shown, seen, p, strict=True):
        upper, lower = (known.setdefault(option, own["mu0"]) for option in pair)
        yield {"v": own["gain"] * (upper - lower)}
        for option, r in rewards.items():
            error = r - known[option]
            known[option] += own["learning_rate" if error > 0 else "learning_rate_loss"] * error


def decision_inputs(trials, learner, values, feedback="both"):
    """What drives each trial's decision, as columns. A value may be a Series over the trials."""
    table = trials.assign(**values).sort_values("trial")
    found = {}
    for _, block in table.groupby("block"):
        rows = block.to_dict("records")
        seen = [
            {
                row[side]: (row[f"reward_{side}"] - 45) / 8
                for side, response in (("upper", 1), ("lower", -1))
                if not np.isnan(row[f"reward_{side}"])
                and (feedback == "both" or row["response"] == response)
            }
            for row in rows
        ]
        shown = [(row["upper"], row["lower"]) for row in rows]
        rule = {"nig": _nig, "delta": _delta}[learner]
        found |= dict(zip(block.index, rule(seen, shown, rows), strict=True))
    return {
        name: np.array([found[row][name] for row in trials.index])
        for name in found[trials.index[0]]
    }
