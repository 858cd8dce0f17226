"""Varied models, and the numbers of each that a change of the code's structure must keep."""

import numpy as np
from designs import WIENER, experiment, model_of, quiet
from families.learning.tasks import all_free, learner_of, task

import nigdm_pymc as nigdm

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
    "collapse": {"collapse": "side", "subject": "subject", "st": "1", **STIMULUS},
    "nonlinear": {
        "v": "k * abs(x)**g",
        "define": {"k": "1 + (1|subject)", "g": "1"},
        "priors": {"k": "Normal(0, 1)", "g": "LogNormal(0, 0.3)"},
        **STIMULUS,
    },
    "delta learner, nonlinear": {
        "learner": "delta",
        "gain": "exp(k * x)",
        "define": {"k": "1"},
        "priors": {"k": "Normal(0, 0.3)"},
    },
    "omissions": {"unanswered": True, "omission": "cond", "v": "x", **STIMULUS},
    "omissions and fast guesses": {
        "unanswered": True,
        "omission": "1 + (1|subject)",
        "fast_guess": "1",
        "deadline": "limit",
        "st": "1",
    },
    "conflict": {"congruency": ("cond", "a"), "neutral": "b", "subject": "subject", "st": "1"},
    "conflict with a stimulus": {
        "congruency": ("cond", "a"),
        "neutral": "c",
        "pulse": "group",
        "sv": "1",
        "collapse": "1",
        "deadline": 1.2,
        **STIMULUS,
    },
    "race of two": {"accumulators": "diffusion", "subject": "subject", "st": "1", **STIMULUS},
    "race of three": {
        "accumulators": "diffusion",
        "choices": ["a", "b", "c"],
        "stimulus": "cond",
        "v": "match * x",
        "a": "accumulator",
        "sv": "1",
        "sn": "match",
        "unanswered": True,
        "omission": "1",
    },
    "lba": {
        "accumulators": "ballistic",
        "choices": ["a", "b", "c"],
        "stimulus": "cond",
        "v": "b + k * match * x",
        "define": {"b": "1", "k": "1"},
        "priors": {"b": "Normal(1, 1)", "k": "Normal(0, 0.3)"},
        "rt_range": (0.4, 2),
    },
}


def _trials(unanswered, choices):
    trials = experiment()
    if choices:
        errors = np.resize(choices, len(trials))
        trials["response"] = np.where(trials["response"] == 1, trials["cond"], errors)
    if unanswered:
        trials.loc[::17, "rt"] = np.nan
    with quiet():
        return nigdm.read_trials(trials, choices=choices) if choices or unanswered else trials


def build(name):
    given = {"st": 0, "omission": 0} | MODELS[name]  # the defaults when they were recorded
    if "learner" in given or "rewards" in given:
        given["priors"] = {"mu0": "Normal(0, 1)"} | given.get("priors", {})
        return all_free(task(), **given) if "learner" in given else learner_of(task(), **given)
    trials = _trials(given.pop("unanswered", False), given.pop("choices", None))
    with quiet():
        if "congruency" in given:
            return nigdm.ConflictModel(trials, **given)
        if "accumulators" in given:
            return nigdm.RaceModel(trials, **given)
    return model_of(trials, **given)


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
