"""NIGDM, Wiener and TwoOptionNIGDM as PyMC distributions."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from designs import WIENER, crossed, model_of
from families.diffusion import tables
from families.diffusion.routes import INTERPRETED
from pymc.logprob.utils import ParameterValueError
from scipy import stats

from nigdm_pymc import (
    NIGDM,
    Belief,
    InputError,
    Notice,
    TwoOptionNIGDM,
    Wiener,
    cdf,
    from_nig,
    logpdf,
)
from nigdm_pymc.families.diffusion.process import NIGDM as NIGDM_PROCESS
from nigdm_pymc.families.diffusion.process import TWO_OPTION
from nigdm_pymc.families.diffusion.two_option import BELIEFS
from nigdm_pymc.likelihood.block import SURVIVAL
from nigdm_pymc.likelihood.pointwise import evaluate

BASE = {"v": 1.0, "a": 1.5, "t": 0.3, "z": 0.4}
FULL = BASE | {"sv": 0.8, "sn": 0.5, "sz": 0.3, "st": 0.2, "lapse": 0.05, "lapse_max": 3}
BELIEF_1, BELIEF_2 = Belief(0.8, 2, 3, 2), Belief(0.1, 5, 8, 3)
OPTIONS = {"belief_1": BELIEF_1, "belief_2": BELIEF_2, "a": 2, "t": 0.3}
FLAT_OPTIONS = dict(zip(BELIEFS, BELIEF_1 + BELIEF_2, strict=True)) | {"a": 2, "t": 0.3}
TRIALS = np.array([[0.8, 1], [0.5, -1], [0.25, 1], [2.5, -1]])
pytestmark = pytest.mark.usefixtures("without_c")


def run(outputs, givens=None):
    givens = givens or {}
    return pytensor.function(list(givens), outputs, mode=INTERPRETED)(*givens.values())


def logp(distribution, value):
    return run(pm.logp(distribution, value))


@pytest.mark.parametrize("p", [BASE, FULL, BASE | {"t": 0}, BASE | {"st": 0.6}], ids=str)
def test_logp_is_logpdf(p):
    np.testing.assert_allclose(logp(NIGDM.dist(**p), TRIALS), logpdf(*TRIALS.T, **p))


@pytest.mark.parametrize(
    ("shape", "v", "a"),
    [
        ((), (), ()),
        ((), (3,), ()),
        ((1,), (), (4,)),
        ((4,), (3, 1), (1,)),
        ((2, 1, 4), (3, 1), (4,)),
    ],
    ids=str,
)
def test_parameters_and_values_broadcast(shape, v, a):
    rng = np.random.default_rng(1)
    rt, response = rng.uniform(0.4, 2, shape), rng.choice([-1, 1], shape)
    p = FULL | {"v": rng.normal(size=v), "a": rng.uniform(1, 2, a)}
    found = logp(NIGDM.dist(**p), np.stack([rt, response], axis=-1))
    np.testing.assert_allclose(found, logpdf(rt, response, **p), strict=True)
    assert pm.draw(NIGDM.dist(**p), mode=INTERPRETED).shape == (*np.broadcast_shapes(v, a), 2)


def test_a_deadline_for_each_trial():
    values = np.array([[0.8, 1], [0.9, 0], [1.2, 1], [0.2, 0], [0.7, -1], [0.5, 0], [1.0, 0]])
    deadline = np.array([0.9, 0.9, 0.9, 0.2, np.inf, 0.9, np.inf])
    found = logp(NIGDM.dist(**FULL, deadline=deadline), values)
    np.testing.assert_allclose(found[:5], logpdf(*values[:5].T, **FULL, deadline=deadline[:5]))
    assert np.isfinite(found).tolist() == [True, True, False, True, True, False, False]


def test_the_gradient_with_omissions_is_the_slope():
    values, point = np.array([[0.8, 1], [0.9, 0], [0.4, -1]]), pt.vector(shape=(len(FULL),))
    total = pm.logp(NIGDM.dist(**dict(zip(FULL, point, strict=True)), deadline=0.9), values).sum()
    gradient = run(pt.grad(total, point), {point: np.array(list(FULL.values()))})
    for name, found in zip(FULL, gradient, strict=True):
        above, below = (
            logpdf(*values.T, **FULL | {name: FULL[name] + h}, deadline=0.9) for h in (1e-6, -1e-6)
        )
        assert found == pytest.approx((above - below).sum() / 2e-6, abs=1e-3), name


def test_impossible_values_have_no_floor_and_no_nan_gradient():
    # Too early, too late, no such response, a = −1 twice, and an omission that no guess can make.
    values = np.array([[0.1, 1], [1.2, 1], [0.5, 2], [0.5, 1], [0.9, 0], [0.9, 0], [0.5, 1]])
    a, lapse = pt.dvector(), np.array([0, 0, 0, 0, 0, 1, 0])
    found = pm.logp(NIGDM.dist(**BASE | {"a": a}, lapse=lapse, lapse_max=0.5, deadline=0.9), values)
    found, gradient = run([found, pt.grad(found.sum(), a)], {a: [1.0, 1, 1, -1, -1, 1, 1]})
    assert found.tolist()[:-1] == [-np.inf] * 6
    assert gradient.tolist()[:-1] == [0] * 6
    assert np.isfinite([found[-1], gradient[-1]]).all()


@pytest.mark.parametrize(("name", "wrong"), [("a", -1), ("sn", 1), ("st", 0.7), ("deadline", 0)])
def test_a_parameter_out_of_range_is_an_error(name, wrong):
    with pytest.raises(InputError, match=f"{name} must be"):
        NIGDM.dist(**BASE | {name: wrong})
    unknown = pt.dscalar()
    distribution = NIGDM.dist(**BASE | {name: unknown})
    with pytest.raises(ParameterValueError, match=f"{name} must be"):
        run(pm.logp(distribution, TRIALS), {unknown: wrong})


def test_lapse_max_is_needed_unless_lapse_is_the_constant_zero():
    for lapse in (0.1, pt.dscalar()):
        with pytest.raises(InputError, match="give lapse_max"):
            NIGDM.dist(**BASE, lapse=lapse)
    assert np.isfinite(logp(NIGDM.dist(**BASE, lapse=0.0), TRIALS[0]))


@pytest.mark.parametrize(
    ("observed", "deadline", "message"),
    [
        ([[0.5, 1], [0.6, 0]], np.inf, "position 1.*recode it as -1"),
        (pd.DataFrame({"rt": [0.5, 0.6], "response": [1, 0]}), [2, 2], "recode it as -1"),
        (pytensor.shared(np.array([[0.6, 0]])), pt.constant(2), "recode it as -1"),
        ([[1, 0.5]], np.inf, "The order is rt, then response"),
        ([0.5, 0.6, 0.7], np.inf, r"last axis must hold \(rt, response\)"),
        ([[np.nan, 0]], 2, r"Write it as \(deadline, 0\)"),
        ([[0.5, "left"]], np.inf, "array of numbers"),
        ([[0.5, 0]], None, "recode it as -1"),
        ([[0.5, 1], [2.1, -1]], 2, "after the deadline at position 1"),
        (TRIALS, [3, 3], r"the trials \(4,\), deadline \(2,\)"),
    ],
)
def test_miscoded_observations_are_refused(observed, deadline, message):
    with pm.Model(), pytest.raises(InputError, match=message):
        NIGDM("y", **BASE, deadline=deadline, observed=observed)


@pytest.mark.parametrize(
    ("family", "p", "message"),
    [
        (NIGDM, BASE | {"sw": 0.1}, "no parameter 'sw'"),
        (Wiener, BASE | {"sv": 1}, "no parameter 'sv'.*Choose from: v, a, t, z, s"),
        (TwoOptionNIGDM, OPTIONS | {"sz": 0.1}, "no parameter 'sz'"),
        (TwoOptionNIGDM, OPTIONS | {"st": 0.7}, "st must be"),
        (NIGDM, BASE | {"v": None}, "Give a value for v"),
        (NIGDM, BASE | {"lapse": "some"}, "lapse must be a number"),
        (NIGDM, BASE | {"v": [1, 2]}, r"do not broadcast: v \(2,\), the values \(4,\)"),
        (TwoOptionNIGDM, OPTIONS | {"belief_2": (1, 2, 3)}, "belief_2 must be a Belief"),
    ],
)
def test_a_wrong_argument_is_named(family, p, message):
    with pm.Model(), pytest.raises(InputError, match=message):
        family("y", **p, observed=TRIALS)


def test_milliseconds_get_a_notice():
    with pm.Model(), pytest.warns(Notice, match="milliseconds"):
        NIGDM("y", **BASE, observed=TRIALS * [1000, 1])


def test_a_deadline_may_be_a_variable():
    values, deadline = np.array([[0.8, 1], [0.9, 0]]), pt.dscalar()
    with pm.Model() as model:
        NIGDM("y", **BASE, deadline=deadline, observed=values)
    found = run(model.logp(sum=False)[0], {deadline: 0.9})
    np.testing.assert_allclose(found, logpdf(*values.T, **BASE, deadline=0.9))


def test_columns_of_a_table_and_lists_of_variables_serve_as_arguments():
    table = pd.DataFrame(TRIALS, columns=["rt", "response"], index=[7, 3, 9, 1])
    with pm.Model() as model:
        given = {"v": table.response * 2, "a": [pt.constant(1.5), 1.5, 1.5, 1.5]}
        NIGDM("y", **FULL | given, observed=table)
    expected = logpdf(*TRIALS.T, **FULL | {"v": 2 * TRIALS[:, 1]})
    np.testing.assert_allclose(run(model.logp(sum=False)[0]), expected)


def test_wiener_has_a_noise_of_its_own():
    """Older papers set the noise to 0.1."""
    found = logp(Wiener.dist(v=0.1, a=0.15, t=0.3, z=0.4, s=0.1), [[0.8, 1], [0.8, -1]])
    np.testing.assert_allclose(np.exp(found), [0.8102162, 0.19824447], rtol=1e-7)
    with pytest.raises(InputError, match="s must be"):
        Wiener.dist(**BASE, s=0)
    s = pt.dvector()
    found = pm.logp(Wiener.dist(**BASE, s=s), TRIALS[0])
    found, gradient = run([found, pt.grad(found.sum(), s)], {s: [-1.0, 0.0]})
    assert (found.tolist(), gradient.tolist()) == ([-np.inf] * 2, [0, 0])


def test_from_nig_takes_variables():
    alpha = pt.dscalar()
    found = pm.logp(NIGDM.dist(**from_nig(1, 2, alpha, [3, 4, 5, 6], 2), t=0.2), TRIALS)
    expected = logpdf(*TRIALS.T, **from_nig(1, 2, 4, [3, 4, 5, 6], 2), t=0.2)
    np.testing.assert_allclose(run(found, {alpha: 4.0}), expected)


def test_two_options_against_the_table():
    table = tables.read("two_option_logpdf.csv")
    beliefs = {f"belief_{k}": Belief(*(table[f"{x}_{k}"] for x in Belief._fields)) for k in (1, 2)}
    distribution = TwoOptionNIGDM.dist(**beliefs, a=table.a, z=table.z, t=table.t)
    found = logp(distribution, table[["rt", "response"]].to_numpy())
    np.testing.assert_allclose(found, table.logpdf, atol=1e-5, rtol=0)


def test_two_options_take_a_deadline():
    late = evaluate(TWO_OPTION, FLAT_OPTIONS | {"rt": 1, "response": [1, -1]}, side=SURVIVAL)
    found = logp(TwoOptionNIGDM.dist(**OPTIONS, deadline=1), [1, 0])
    assert np.exp(found) == pytest.approx(np.exp(late).sum())


@pytest.mark.parametrize("mode", [None, INTERPRETED], ids=["numba", "python"])
@pytest.mark.filterwarnings("error")  # such as the one about numba's object mode
def test_draws_are_those_of_the_exact_simulator(mode):
    v, t, rngs = np.linspace(-2, 2, 50), pt.dscalar(), [np.random.default_rng(k) for k in (1, 2)]
    first, second = (pytensor.shared(rng, borrow=False) for rng in rngs)
    single = NIGDM.dist(**FULL | {"v": v, "t": t}, deadline=0.9, shape=(3, 50, 2), rng=first)
    double = TwoOptionNIGDM.dist(**OPTIONS, rate=2, size=20, rng=second)
    draw = pytensor.function([t], [single, double], mode=mode)
    rows = NIGDM_PROCESS.rows(FULL | {"v": np.tile(v, 3)}, 150)
    exact = NIGDM_PROCESS.draws.many(rngs[0], rows)[:, :2]
    exact[exact[:, 0] > 0.9] = 0.9, 0
    np.testing.assert_allclose(draw(0.3)[0], exact.reshape(3, 50, 2))
    rows = TWO_OPTION.rows(FLAT_OPTIONS | {"rate": 2}, 20)
    np.testing.assert_allclose(draw(0.3)[1], TWO_OPTION.draws.many(rngs[1], rows)[:, :2])
    assert np.isfinite(draw(0.1)[0]).all()  # st = 2·t
    for wrong in (-1, 0.09, np.inf, np.nan):
        with pytest.raises(InputError, match=r"out of range|must be"):
            draw(wrong)


@pytest.mark.parametrize(
    ("family", "p"),
    [(NIGDM, FULL), (NIGDM, BASE | {"deadline": 0.5}), (Wiener, BASE), (TwoOptionNIGDM, OPTIONS)],
)
def test_the_support_point_is_possible(family, p):
    for size in (None, (2, 3)):
        distribution = family.dist(**p | {"a": np.array([1, 1.5, 2])}, size=size)
        point = run(pm.distributions.distribution.support_point(distribution))
        assert point.shape == (*(size or (3,)), 2)
        assert np.isfinite(logp(distribution, point)).all()


@pytest.mark.parametrize(("family", "p"), [(Wiener, BASE | {"s": 2}), (TwoOptionNIGDM, OPTIONS)])
def test_the_other_families_have_predictions_and_a_log_likelihood(family, p):
    values, options = TRIALS[[0, 1, 3]], {"compile_kwargs": {"mode": INTERPRETED}}
    with pm.Model(coords={"trial": range(3), "part": ["rt", "response"]}):
        t = pm.Uniform("t", 0.2, 0.4)
        family("y", **p | {"t": t}, observed=values, dims=("trial", "part"))
        idata = pm.sample_prior_predictive(4, random_seed=1, **options)
        idata["posterior"] = idata["prior"].to_dataset()
        options |= {"progressbar": False}
        predicted = pm.sample_posterior_predictive(idata, random_seed=1, **options)
        found = pm.compute_log_likelihood(idata, **options).log_likelihood.y
    for drawn in (idata.prior_predictive.y, predicted.posterior_predictive.y):
        assert drawn.dims == ("chain", "draw", "trial", "part")
        assert (drawn.sel(part="rt") > idata.posterior.t).all()
    expected = logp(family.dist(**p | {"t": idata.posterior.t.values[..., None]}), values)
    assert found.dims == ("chain", "draw", "trial")
    np.testing.assert_allclose(found, expected)


@pytest.fixture(scope="module")
def fitted():
    truth = {
        "v": 1.2,
        "a": 1.4,
        "t": 0.3,
        "sn": 0.4,
        "lapse": 0.05,
        "lapse_max": 2,
        "deadline": 1.1,
    }
    data = pm.draw(NIGDM.dist(**truth, size=400), random_seed=1, mode=INTERPRETED)
    with pm.Model(coords={"trial": range(400), "part": ["rt", "response"]}) as model:
        free = {"v": pm.Normal("v", 0, 3), "a": pm.LogNormal("a", 0.4, 0.6)}
        NIGDM("y", **truth | free, observed=data, dims=("trial", "part"))
        options = {"chains": 2, "cores": 1, "nuts_sampler": "nutpie", "progressbar": False}
        idata = pm.sample(100, tune=80, random_seed=1, **options)
    return model, idata, data, truth


def test_nutpie_finds_the_truth(fitted):
    _, idata, data, truth = fitted
    assert (data[:, 1] == 0).sum() > 20
    assert not idata.sample_stats.diverging.any()
    for name in ("v", "a"):
        draws = idata.posterior[name].values
        assert draws.std() < 0.2  # the priors' are 3 and 1.2
        assert draws.mean() == pytest.approx(truth[name], abs=3 * draws.std())


def test_the_pointwise_log_likelihood_is_the_one_that_was_fitted(fitted):
    model, idata, data, truth = fitted
    few = idata.isel(draw=slice(5))
    options = {"progressbar": False, "compile_kwargs": {"mode": INTERPRETED}}
    found = pm.compute_log_likelihood(few, model=model, **options).log_likelihood.y
    draws = {name: few.posterior[name].values[..., None] for name in ("v", "a")}
    assert found.dims == ("chain", "draw", "trial")
    np.testing.assert_allclose(found, logpdf(*data.T, **truth | draws), atol=1e-7)  # the table


def test_prior_and_posterior_predictions(fitted):
    model, idata, data, _ = fitted
    options = {"model": model, "random_seed": 1, "compile_kwargs": {"mode": INTERPRETED}}
    prior = pm.sample_prior_predictive(5, **options).prior_predictive.y
    predicted = pm.sample_posterior_predictive(
        idata.isel(draw=slice(20)), progressbar=False, **options
    ).posterior_predictive.y
    assert prior.dims == predicted.dims == ("chain", "draw", "trial", "part")
    assert set(np.unique(prior.sel(part="response"))) == {-1, 0, 1}
    np.testing.assert_allclose(predicted.mean(["chain", "draw", "trial"]), data.mean(0), atol=0.04)


@pytest.mark.parametrize("mode", [None, INTERPRETED], ids=["numba", "python"])
def test_a_model_s_draws_with_omissions_and_fast_guesses_follow_the_closed_form(mode):
    rates = {"omission": 0.1, "fast_guess": 0.2, "guess_time": 0.3}
    given = BASE | WIENER | rates | {"v": "1", "deadline": 1.2, "rt_range": (0.25, None)}
    graph = model_of(crossed(20_000, k=[1]), **given).pymc_model
    trials = pm.do(graph, {"v": BASE["v"]})["trials"]
    rt, response = pm.draw(trials, random_seed=1, mode=mode).T
    edges = np.array([0.25, 0.3, 0.35, 0.45, 0.6, 0.8, 1.2])
    guessed = 0.2 * stats.fisk.cdf(edges, 5, scale=0.3) / 2
    by_then = 0.9 * np.array([0.8 * cdf(edges, code, **BASE) + guessed for code in (1, -1)])
    expected = np.append(np.diff(by_then), 1 - by_then[:, -1].sum()) / (1 - by_then[:, 0].sum())
    counts = [np.histogram(rt[response == code], edges)[0] for code in (1, -1)]
    assert (rt[response == 0] == 1.2).all()
    assert (
        stats.chisquare(np.append(counts, (response == 0).sum()), 20_000 * expected).pvalue > 1e-3
    )
