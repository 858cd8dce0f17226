"""The compiled posterior against its own derivatives."""

import functools
from unittest import mock

import numpy as np
import pytest
from designs import WIENER, model_of

from nigdm_pymc.formulas.links import to_own
from nigdm_pymc.inference import trade_offs
from nigdm_pymc.inference.initialisation import initialise
from nigdm_pymc.inference.posterior import plain_posterior

MODELS = {
    "default": {"subject": "subject", "v": "cond * x"},
    "correlated and crossed": {
        "v": "cond + (cond|subject) + (1|item)",
        "t": "side + (side|subject)",
        "a": "group + (x||subject)",
        "sv": "side",
        "sn": "side",
        "z": "1 + (1|subject)",
        "lapse": 0,
        "links": {"t": "softplus", "a": "softplus"},
        "centred": {"v_item": False, "a_subject": True},
    },
    "bounds on common terms": {
        "t": "0 + cond",
        "st": "side",
        "sz": "1",
        "z": "1",
        "lapse": 0,
        "stimulus": ("side", "right"),
        "priors": {"t": "Uniform(0.1, 0.5)", "a": "Gamma(4, 2)", "v": "StudentT(3, 0, 2)"},
    },
    "bare t with st": {
        "st": "1",
        "sz": "1",
        "deadline": "limit",
        "priors": {"sv": "Exponential(1)"},
    },
    "identity link": {"subject": "subject", "t": "x", "links": {"t": "identity"}, **WIENER},
    "across parameters, by group": {
        "v": "group + x + (x|p|gr(subject, by=group)) + (1|item)",
        "a": "group + (1|p|gr(subject, by=group))",
        "t": "group + (1|p|gr(subject, by=group))",
        "lapse": 0,
    },
    "a tag in turn": {
        "v": "cond + (1|p|subject) + (0 + x|subject)",
        "a": "1 + (1|subject)",
        "t": "1 + (1|p|subject)",
        "lapse": 0,
    },
    "expressions": {
        "v": "k * sign(x - 5) * abs(x - 5)**g",
        "a": "a0 + where(cond == 'b', tanh(k), 0)**2",
        "sv": "g / 2",
        "define": {"k": "side + (1|p|subject)", "g": "1", "a0": "(1|p|subject)"},
        "priors": {"k": "Normal(0, 1)", "g": "LogNormal(0, 0.5)", "a0": "Gamma(6, 4)"},
        "links": {"a0": "log"},
        "subject": "subject",
        "deadline": "limit",
    },
    "every term in turn": {
        "v": "cond + (cond|subject) + (1|item)",
        "a": "x + (x||subject) + (1|item)",
        "t": "1 + (1|subject)",
        "lapse": 0,
    },
}


@functools.cache
def prepared(name):
    model = model_of(**MODELS[name])
    with mock.patch.object(trade_offs, "_STRONG", 0 if "in turn" in name else trade_offs._STRONG):
        return model, initialise(model.spec)


def numeric_jacobian(function, point, step):
    return np.array(
        [(function(point + h) - function(point - h)) / (2 * h.sum()) for h in np.diag(step)]
    )


@pytest.mark.parametrize("name", MODELS)
def test_the_gradient_agrees_with_finite_differences(name):
    _, initial = prepared(name)
    for seed in range(3):
        point = initial.start(seed)
        numeric = numeric_jacobian(lambda x: initial.posterior(x)[0], point, 2e-5 * initial.scales)
        error = (initial.posterior(point)[1] - numeric) * 2 * initial.scales
        # With st or sz the value steps by about 1e-7 where a trial's number of nodes changes.
        assert np.abs(error).max() < (0.02 if "st" in MODELS[name] else 1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_the_change_of_variables_carries_its_jacobian(name):
    model, initial = prepared(name)
    own_units = initial.posterior.with_parts(jacobian=0)
    scalars = model.coefficients.scalars

    def stated(theta):  # the variables in which the priors are stated
        working = initial.posterior.working(theta)
        working[: len(scalars)] = [
            to_own(s.link, x) for s, x in zip(scalars, working, strict=False)
        ]
        return working

    gaps = []
    for point in map(initial.start, range(6)):
        jacobian = numeric_jacobian(stated, point, 2e-4 * initial.scales)
        gaps.append(
            initial.posterior(point)[0] - own_units(point)[0] - np.linalg.slogdet(jacobian)[1]
        )
    assert np.ptp(gaps) < 1e-4


@pytest.mark.parametrize(
    "name", ["correlated and crossed", "bounds on common terms", "identity link"]
)
def test_no_point_puts_t_past_a_bound(name):
    model, _ = prepared(name)
    c, posterior = model.coefficients, plain_posterior(model.spec)
    rng, predictors = np.random.default_rng(1), model.spec.predictors(model.trials)
    for theta in rng.normal(0, 0.3, (30, c.size)):
        p = predictors.values(c.reported(posterior.working(theta)))
        assert (p["t"] - p["st"] / 2 <= model.trials["rt"] + 1e-12).all()
