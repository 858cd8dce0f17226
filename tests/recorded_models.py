"""Varied models, and the numbers of each that a change of the code's structure must keep."""

import numpy as np
from designs import WIENER, model_of, quiet
from learning.tasks import all_free, learner_of, task

STIMULUS = {"stimulus": ("side", "right")}
MODELS = {
    "default": {},
    "wiener by subject": {"subject": "subject", "v": "cond * x + (1|subject)", **WIENER},
    "stimulus coding": {"z": "1", "v": "0 + cond", **STIMULUS},
    "correlated and crossed": {
        "v": "cond + (cond|subject) + (1|item)",
        "t": "side + (side|subject)",
        "a": "group + (x||subject)",
        "sn": "side",
        "lapse": 0,
        "links": {"t": "softplus"},
        "centred": {"v_item": False},
    },
    "ratcliff, sz as a share": {"st": "side", "sz": "1", "z": "1", "sn": 0, **STIMULUS},
    "ratcliff, t and z fixed": {"st": "1", "sz": "1", "z": 0.4, "t": 0.25},
    "fixed widths": {"st": 0.1, "sz": 0.2, "z": "1", "priors": {"t": "Uniform(0.1, 0.5)"}},
    "deadline": {"deadline": "limit", "a": "poly(x, 2)"},
    "no-go": {"no_go": "lower", "deadline": 1.0, **STIMULUS},
    "no-go with a cut-off": {"no_go": "upper", "rt_range": (0.4, None)},
    "cut-offs and a deadline": {"rt_range": (0.5, 1.1), "deadline": "limit"},
    "nig learner": {"learner": "nig", "deadline": 1.2},
    "delta learner": {"learner": "delta", "rt_range": (0.5, 1.4), "gain": "x + (1|block)"},
    "delta learner, chosen": {"rewards": "reward", "st": "1", "sz": "1", "z": "1"},
}


def build(name):
    given = {"st": 0, "omission": 0} | MODELS[name]  # the defaults when they were recorded
    priors = {"mu0": "Normal(0, 1)"}
    if "learner" in given:
        return all_free(task(), **given, priors=priors)
    return learner_of(task(), **given, priors=priors) if "rewards" in given else model_of(**given)


def digest(trials):
    rt, response = trials["rt"].fillna(0).to_numpy(), trials["response"].to_numpy()
    weights = np.linspace(1, 2, len(trials))  # so that the order counts
    return [*rt[:3].tolist(), float(weights @ rt), float(weights @ response)]


def measure(model, posterior, point):
    value, gradient = posterior(np.array(point))
    with quiet():
        simulated = model.simulate(random_seed=1)
        predicted = model.predict(draws=3, random_seed=2)
    return {
        "names": list(simulated.attrs["truth"]),
        "point": point,
        "log_posterior": value,
        "gradient": gradient.tolist(),
        "simulated": digest(simulated),
        "predicted": digest(predicted),
    }
