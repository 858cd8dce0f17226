import numpy as np
import pytest
from designs import WIENER, crossed, model_of, quick_fit, quiet
from families.learning.tasks import UNITS, VALUES, decision_inputs, learner_of, task
from inference.integrals import CASES, log_likelihood, midpoints
from recorded_models import MODELS, build
from results.studied import LONG, drift_fit, study, two_conditions
from scipy import stats
from scipy.special import logsumexp

import nigdm_pymc as nigdm
from nigdm_pymc.inference.bridge import bridge
from nigdm_pymc.inference.initialisation import initialise
from nigdm_pymc.inference.posterior import points_of
from nigdm_pymc.inference.scalar_coordinates import reflected_indices

pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_the_marginal_likelihood_is_the_integral(case):
    model, expected = case()
    with quiet():
        found = quick_fit(model, draws=1000, retry=False).marginal_likelihood(random_seed=1)
    assert found.log == pytest.approx(expected, abs=0.1)
    assert found.reliable
    assert 0 < found.se < 0.05


def test_a_learner_s_marginal_likelihood_is_the_integral():
    """Its unanswered trials are not in the likelihood, but still pass in the learning."""
    trials, values = task(), VALUES["delta"] | {"gain": 1.0}
    answered = (trials["response"] != 0).to_numpy()
    gain, step = midpoints(0, 5, 500)
    v = gain[:, None] * decision_inputs(trials, "delta", values)["v"][answered]
    others = {name: values[name] for name in ("a", "t", "z", "sv", "lapse")}
    terms = log_likelihood(trials[answered], v=v, lapse_max=4, **others)
    expected = logsumexp(terms + stats.lognorm.logpdf(gain, 1)) + step
    fit = quick_fit(
        learner_of(trials, **UNITS | values | {"gain": "1", "st": 0, "omission": 0}), **LONG
    )
    assert fit.marginal_likelihood(1).log == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("name", MODELS)
def test_the_inverse_gives_back_the_sampler_s_coordinates(name):
    spec = build(name).spec
    initial = initialise(spec)
    points = np.array([initial.start(seed) for seed in range(4)])
    reflected = reflected_indices(initial.posterior.parts.scalars)
    points[:, reflected] = np.abs(points[:, reflected])
    working = np.array([initial.posterior.working(point) for point in points])
    found = points_of(spec.coefficients, initial.posterior, working)
    np.testing.assert_allclose(found, points, atol=1e-5)


def test_the_error_of_the_runs_is_that_of_the_estimate():
    """For a skewed density with heavy tails, whose integral is 1."""
    parts, found = [stats.gamma(1.5), stats.t(3), stats.laplace()] * 2, []

    def log_density(x):
        return sum(part.logpdf(column) for part, column in zip(parts, x.T, strict=True))

    for rng in np.random.default_rng(1).spawn(25):
        draws = np.column_stack([part.rvs(600, rng) for part in parts])
        found.append(bridge(log_density, draws, [np.array([[2, 3], [4, 5]])], rng))
    logs, errors, _ = np.transpose(found)
    assert 0.6 < np.sqrt(np.mean(logs**2)) / errors.mean() < 1.6


def test_the_error_allows_for_proposals_that_are_fitted_to_the_draws():
    """A normal density can be matched exactly, so here all the error comes from that fitting."""

    def log_density(x):
        return stats.norm.logpdf(x).sum(axis=1)

    rngs = np.random.default_rng(1).spawn(100)
    found = [bridge(log_density, rng.standard_normal((3900, 6)), [], rng) for rng in rngs]
    logs, errors, _ = np.transpose(found)
    assert np.sqrt(np.mean(logs**2) / np.mean(errors**2)) == pytest.approx(1, abs=0.17)


def test_bridge_sampling_agrees_with_savage_and_dickey():
    full = drift_fit(0.3, "Normal(0, 1)")
    null = quick_fit(full.model.update(v="1"), **LONG)
    table = nigdm.compare({"null": null, "full": full}, method="evidence")
    logs = table["log_evidence"]
    ratio = full.hypothesis("v_c[y] = 0")["bayes_factor"].item()
    assert logs["null"] - logs["full"] == pytest.approx(np.log(ratio), abs=0.15)
    assert logs.is_monotonic_decreasing
    assert table["bayes_factor"].tolist() == pytest.approx([1, np.exp(logs.iloc[1] - logs.iloc[0])])
    assert table["probability"].iloc[0] == pytest.approx(1 / table["bayes_factor"].sum())
    assert table[["reliable", "converged"]].all(axis=None)


def test_a_comparison_names_the_default_priors_that_only_some_models_have():
    full = drift_fit(0.3)
    null = quick_fit(full.model.update(v="1"), **LONG)
    with pytest.warns(nigdm.Notice, match=r"default priors of v_c\[y\], which"):
        nigdm.compare({"null": null, "full": full}, method="evidence")


def test_it_does_not_depend_on_the_sampler_or_the_centring():
    # People differ clearly, or the centred form would have a funnel. Each has few trials, or
    # the other form would mix slowly.
    design = crossed(15, id=range(16))
    v = np.linspace(-1, 2.5, 16)[design["id"]]
    drawn = nigdm.simulate(len(design), v=v, a=1.5, t=0.3, random_seed=1)
    trials = design.join(drawn[["rt", "response"]])
    plain = {"v": "(1|id)", "t": 0.3, "st": 0, **WIENER}
    long = {"draws": 4000, "tune": 500, "retry": False}
    fits = [
        quick_fit(model_of(trials, **plain, centred=False), **long),
        quick_fit(model_of(trials, **plain, centred=True), **long, sampler="nutpie"),
    ]
    with quiet():
        first, second = (fit.marginal_likelihood(1).log for fit in fits)
    assert first == pytest.approx(second, abs=0.15)


def test_too_few_draws_for_the_model_are_flagged():
    short = nigdm.Fit(study().model, study().idata.isel(draw=slice(50)))
    with pytest.warns(nigdm.ConvergenceWarning), pytest.warns(nigdm.Notice, match="unreliable"):
        assert not short.marginal_likelihood(1).reliable
    with pytest.warns(nigdm.ConvergenceWarning), pytest.warns(nigdm.Notice, match="of 'short' is"):
        table = nigdm.compare({"short": short}, method="evidence")
    assert not table[["reliable", "converged"]].any(axis=None)


def test_what_has_no_evidence_is_refused():
    fit = drift_fit(0.3)
    other = quick_fit(fit.model.update(trials=two_conditions(0.3, 99)))
    edited = nigdm.Fit(study().model, study().idata.copy(deep=True))
    edited.idata["posterior"]["t_Intercept"] += 3
    narrow = {"a": "c", "links": {"a": "identity"}, "priors": {"a_c": "Normal(-50, 10)"}}
    for call, message in [
        (lambda: nigdm.compare({"a": fit, "b": other}, method="evidence"), "different data"),
        (lambda: nigdm.compare({"a": fit}, method="evidense"), "Did you mean 'evidence'"),
        (nigdm.Fit(fit.model, fit.idata.isel(draw=slice(20))).marginal_likelihood, "at least 100"),
        (edited.marginal_likelihood, "impossible under its model"),
        (nigdm.Fit(fit.model.update(**narrow), fit.idata).add_prior, "keep a within"),
    ]:
        with pytest.raises(nigdm.InputError, match=message):
            call()
