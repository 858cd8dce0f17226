"""`pymc_model` and PyMC's own functions against the compiled posterior and our own results."""

import functools

import numpy as np
import pymc as pm
import pytest
from designs import SHALLOW, experiment, model_of, quick_fit
from families.learning.tasks import all_free, task
from pymc.model.transform.conditioning import remove_value_transforms
from scipy import stats

import nigdm_pymc as nigdm
from nigdm_pymc.families.diffusion.process import TwoOptionProcess
from nigdm_pymc.formulas.draws import prior_scalars, with_effects
from nigdm_pymc.inference.initialisation import initialise
from nigdm_pymc.pymc_backend.variables import initial_values

# Compiling each graph would take minutes. The slow tests do that.
UNCOMPILED = {"mode": "FAST_COMPILE"}
ROUTES = [UNCOMPILED, pytest.param({}, marks=pytest.mark.slow)]
KINDS = {
    "plain": {},
    "subjects": {"subject": "subject", "v": "cond * x", "stimulus": ("side", "right")},
    "correlated and crossed": {
        "v": "side * x + (side + x|subject) + (1|item)",
        "t": "x + (x|subject)",
        "a": "group + (x||subject)",
        "sv": "side",
        "lapse": 0,
        "links": {"t": "softplus"},
        "centred": {"v_item": False, "a_subject": True, "t_subject": True},
    },
    "other priors": {
        "t": "0 + cond",
        "a": "x + I(x^2)",
        "st": "side",
        "sz": "1",
        "z": "1",
        "lapse": 0,
        "priors": {"t": "Uniform(0.1, 0.5)", "a_x": "Normal(0, 0.2)", "v": "StudentT(3, 0, 2)"},
    },
    "across parameters, by group": {
        "v": "group + x + (x|p|gr(subject, by=group))",
        "a": "group + (1|p|gr(subject, by=group))",
        "t": "group + (1|gr(subject, by=group))",
        "lapse": 0,
        "centred": {"a_subject": True},
    },
    "expressions": {
        "v": "where(x > 5, k * (x - 5)**g, -sqrt(abs(k)) * (5 - x)**g)",
        "z": "expit(k / 10 * (cond != 'b'))",
        "define": {"k": "side + (1|p|subject)", "g": "1"},
        "a": "(1|p|subject)",
        "sz": "1",
        "priors": {"k": "Normal(0, 1)", "g": "LogNormal(0, 0.5)"},
    },
    "deadline": {"deadline": "limit"},
    "no_go": {"no_go": "lower", "deadline": 1.0},
    "no_go alone": {"no_go": "upper"},
    "rt_range": {"rt_range": (0.5, 1.1), "deadline": "limit"},
    "nig learner": {"learner": "nig", "deadline": 1.2},
    "delta learner": {"learner": "delta", "rt_range": (0.5, 1.4), "gain": "x + (1|block)"},
    "learner with an expression": {
        "learner": "delta",
        "learning_rate": "expit(alpha + beta * x)",
        "define": {"alpha": "1", "beta": "1"},
        "priors": {"alpha": "Normal(-1, 1)", "beta": "Normal(0, 0.2)"},
    },
}
TINY = {"draws": 10, "tune": 100, "chains": 2}


@pytest.fixture(autouse=True)
def only_slow_tests_compile(request):
    if not request.node.get_closest_marker("slow"):
        request.getfixturevalue("uncompiled")


@functools.cache
def fit_of(kind):
    given = KINDS[kind]
    model = (
        all_free(task(), **given) if "learner" in given else model_of(experiment()[::3], **given)
    )
    return quick_fit(model, **TINY, **SHALLOW)


def log_determinant(function, point, steps):
    rows = [(function(point + h) - function(point - h)) / (2 * h.sum()) for h in np.diag(steps)]
    return np.linalg.slogdet(rows)[1]


def flat(values):
    return np.concatenate([np.ravel(x) for x in values])


@pytest.mark.parametrize("kind", KINDS)
def test_it_has_the_density_of_the_compiled_posterior(kind):
    model = fit_of(kind).model
    c, initial = model.coefficients, initialise(model.spec)
    plain = remove_value_transforms(model.pymc_model)
    density = plain.compile_fn(plain.logp(sum=False), inputs=plain.value_vars, **UNCOMPILED)

    def values(theta):
        return initial_values(c, initial.posterior.working(theta))

    gaps = [
        flat(density(values(point))).sum()
        + log_determinant(lambda x: flat(values(x).values()), point, 2e-4 * initial.scales)
        - initial.posterior(point)[0]
        for point in map(initial.start, range(3))
    ]
    assert np.ptp(gaps) < (5e-3 if kind == "nig learner" else 1e-4)


@pytest.mark.parametrize(
    "kind", ["correlated and crossed", "other priors", "across parameters, by group"]
)
def test_what_samplers_see_carries_its_jacobian(kind):
    graph = fit_of(kind).model.pymc_model
    jacobian = graph.logp(graph.free_RVs) - graph.logp(graph.free_RVs, jacobian=False)
    outputs = [jacobian, *graph.replace_rvs_by_values(graph.free_RVs)]
    function = graph.compile_fn(outputs, inputs=graph.value_vars, point_fn=False, **UNCOMPILED)
    shapes = [rv.type.shape for rv in graph.free_RVs]
    ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])

    def at(point):
        return function(*map(np.reshape, np.split(point, ends[:-1]), shapes))

    point = np.random.default_rng(1).normal(0, 0.5, ends[-1])
    numeric = log_determinant(lambda x: flat(at(x)[1:]), point, np.full(len(point), 1e-6))
    assert at(point)[0] == pytest.approx(numeric, abs=1e-4)


def assert_same_log_likelihood(fit, route):
    fit.add_log_likelihood()
    theirs = pm.compute_log_likelihood(
        fit.idata,
        model=fit.model.pymc_model,
        extend_inferencedata=False,
        progressbar=False,
        compile_kwargs=dict(route),
    )["trials"]
    ours = fit.idata["log_likelihood"]["rt"]
    assert theirs.dims == ours.dims
    np.testing.assert_array_equal(theirs["trial"], ours["trial"])
    np.testing.assert_allclose(theirs, ours, atol=2e-3)


def assert_same_predictions(fit, route):
    """Each trial's chance of each outcome, and the times, over 200 predictions."""
    repeated = fit.idata["posterior"].to_dataset().isel(draw=np.resize(np.arange(10), 100))
    theirs = pm.sample_posterior_predictive(
        repeated.assign_coords(draw=np.arange(100)),
        model=fit.model.pymc_model,
        random_seed=1,
        progressbar=False,
        compile_kwargs=dict(route),
    )["posterior_predictive"]["trials"]
    rt, response = theirs.to_numpy().reshape(200, -1, 2).transpose(2, 0, 1)
    ours = fit.predict(draws=200, random_seed=2)
    for outcome in (1, -1, 0):
        shares = [
            (np.reshape(r, (200, -1)) == outcome).mean(0) for r in (response, ours["response"])
        ]
        assert shares[0].mean() == pytest.approx(shares[1].mean(), abs=0.025)
        if not isinstance(fit.model, nigdm.LearningModel):  # whose agents make their own history
            assert np.abs(shares[0] - shares[1]).max() < 0.2
    # With no-go trials, two samples of 200 predictions pass the limit by chance once in 70 times.
    times = fit.predict(draws=1000, random_seed=2)["rt"].dropna()
    assert stats.ks_2samp(rt[response != 0], times).statistic < 0.03


@pytest.mark.parametrize("route", ROUTES, ids=["uncompiled", "compiled"])
@pytest.mark.parametrize("kind", KINDS)
def test_pymc_gives_our_log_likelihood_and_predictions(kind, route, monkeypatch):
    fit = fit_of(kind)
    # Both get the full rule, since the quick one's error at these draws depends on the processor.
    monkeypatch.setattr(TwoOptionProcess, "for_fitting", lambda process: process)
    assert_same_log_likelihood(fit, route)
    assert_same_predictions(fit, route)


def test_so_it_does_for_a_loaded_fit(tmp_path):
    fit_of("correlated and crossed").save(tmp_path / "fit.nc")
    loaded = nigdm.load(tmp_path / "fit.nc")
    assert_same_log_likelihood(loaded, UNCOMPILED)
    assert_same_predictions(loaded, UNCOMPILED)


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["numpyro", "pymc", "nutpie"])
@pytest.mark.parametrize("kind", ["correlated and crossed", "rt_range", "delta learner"])
def test_so_it_does_for_every_sampler(kind, sampler):
    model = fit_of(kind).model.with_outcomes(fit_of(kind).model.trials)
    with model.pymc_model:
        pm.Deterministic("twice", 2 * model.pymc_model.free_RVs[0])
    # Under JAX a gradient with rt_range takes a tenth of a second, so the trees are kept short.
    options = {"nuts": {"max_tree_depth": 2}} if sampler == "numpyro" else {}
    fit = quick_fit(model, **TINY, sampler=sampler, sampler_options=options)
    assert_same_log_likelihood(fit, UNCOMPILED)
    assert_same_predictions(fit, UNCOMPILED)


def test_pymc_draws_from_our_priors():
    model = fit_of("correlated and crossed").model
    c, graph, rng = model.coefficients, model.pymc_model, np.random.default_rng(1)
    theirs = pm.draw([graph[v.name] for v in c.variables], 400, random_seed=1, **UNCOMPILED)
    ours = np.array([with_effects(c, vector, rng) for vector in prior_scalars(c, 2000, rng)])
    for variable, draws in zip(c.variables, theirs, strict=True):
        assert stats.ks_2samp(draws, ours[:, variable.indices]).pvalue.min() > 1e-4, variable.name
