"""Small models whose marginal likelihood is found without the package's priors or posterior.

Each gives a model and the log of its integral, from SciPy's distributions and `nigdm.logpdf`.
"""

import numpy as np
import pandas as pd
from designs import WIENER, crossed, model_of
from scipy import stats
from scipy.special import logsumexp

import nigdm_pymc as nigdm

FIXED = {"a": 1.5, "t": 0.3}


def trials_of(design, seed=1, **parameters):
    drawn = nigdm.simulate(len(design), **FIXED | parameters, random_seed=seed)
    return design.join(drawn[["rt", "response"]])


def log_likelihood(trials, **parameters):
    """Summed over the trials, which lie along a new last axis unless a value has it already."""
    rt, response = trials["rt"].to_numpy(), trials["response"].to_numpy()
    return nigdm.logpdf(rt, response, **FIXED | parameters).sum(axis=-1)


def midpoints(low, high, count):
    step = (high - low) / count
    return low + step * (np.arange(count) + 0.5), np.log(step)


def _one_value(name, prior, reference, low, high, allowed=(-np.inf, np.inf), **others):
    trials = trials_of(crossed(40, k=[1]), v=1.0)
    x, log_step = midpoints(low, high, 2000)
    mass = reference.sf(allowed[0]) - reference.sf(allowed[1])
    values = {"v": 1.0, **others, name: x[:, None]}
    log = logsumexp(log_likelihood(trials, **values) + reference.logpdf(x)) + log_step
    given = WIENER | FIXED | {"v": 1.0, "st": 0, **others, name: "1"}
    return model_of(trials, **given, priors={name: prior}), log - np.log(mass)


def heavy_tails():
    return _one_value("v", "StudentT(3, 0, 2)", stats.t(3, 0, 2), -2, 4)


def prior_cut_to_its_range():
    return _one_value("sn", "HalfNormal(2)", stats.halfnorm(0, 2), 0, 1, (0, 1))


def prior_cut_to_a_far_tail():
    prior = "TruncatedNormal(-1, 0.2, 0.8, 3)"
    return _one_value("v", prior, stats.norm(-1, 0.2), 0.8, 1.5, (0.8, 3))


def t_below_the_fastest_response():
    return _one_value("t", "Gamma(3, 8)", stats.gamma(3, scale=1 / 8), 0, 0.6)


def t_above_half_of_a_fixed_st():
    return _one_value("t", "Uniform(0, 0.5)", stats.uniform(0, 0.5), 0.2, 0.5, (0.2, 1), st=0.4)


def guesses():
    return _one_value("lapse", "Beta(1, 10)", stats.beta(1, 10), 0, 1, lapse_max=4.0)


def st_within_twice_t():
    """The limit removes about half of the prior."""
    trials = trials_of(crossed(60, k=[1]), v=1.0, st=0.3)
    of_t, of_st = stats.lognorm(0.7, scale=np.exp(-1.5)), stats.halfnorm(0, 0.8)
    (t, t_step), (share, step) = midpoints(0.1, 0.6, 150), midpoints(0, 1, 60)
    st = 2 * t[:, None] * share
    terms = log_likelihood(trials, v=1.0, t=t[:, None, None], st=st[..., None])
    terms += (of_t.logpdf(t) + np.log(2 * t))[:, None] + of_st.logpdf(st)
    mass = of_t.expect(lambda x: of_st.cdf(2 * x))
    priors = {"t": "LogNormal(-1.5, 0.7)", "st": "HalfNormal(0.8)"}
    model = model_of(trials, **WIENER, v=1.0, a=1.5, st="1", priors=priors)
    return model, logsumexp(terms) + t_step + step - np.log(mass)


def a_link_that_leaves_the_range():
    trials = trials_of(crossed(30, c=["x", "y"]), v=1.0)
    a, step = midpoints(0.5, 3, 300)
    first, second = (log_likelihood(x, v=1.0, a=a[:, None]) for _, x in trials.groupby("c"))
    of_a, of_effect = stats.gamma(2, scale=0.5), stats.norm(0, 3)
    terms = (first + of_a.logpdf(a))[:, None] + second + of_effect.logpdf(a - a[:, None])
    options = {"links": {"a": "identity"}, "priors": {"a": "Gamma(2, 2)", "a_c": "Normal(0, 3)"}}
    model = model_of(trials, **WIENER, v=1.0, a="c", t=0.3, **options)
    return model, logsumexp(terms) + 2 * step - np.log(of_a.expect(lambda x: of_effect.sf(-x)))


def a_random_effect():
    """On a log link, with the default priors."""
    design = crossed(30, id=range(5))
    trials = trials_of(design, v=1.0, a=np.array([1.2, 1.4, 1.5, 1.6, 1.8])[design["id"]])
    own, own_step = midpoints(-0.5, 1.3, 1500)
    each = [log_likelihood(x, v=1.0, a=np.exp(own)[:, None]) for _, x in trials.groupby("id")]
    peaks = np.max(each, axis=1)
    (mean, mean_step), (sd, sd_step) = midpoints(-0.8, 1.6, 120), midpoints(0, 1.5, 100)
    among = stats.norm.pdf(own, mean[:, None, None], sd[:, None])
    with np.errstate(divide="ignore"):
        terms = (np.log(among @ np.exp(np.transpose(each) - peaks)) + peaks + own_step).sum(-1)
    terms += stats.norm.logpdf(mean, 0.4, 0.6)[:, None] + stats.halfnorm.logpdf(sd, 0, 0.4)
    model = model_of(trials, **WIENER, v=1.0, a="(1|id)", t=0.3)
    return model, logsumexp(terms) + mean_step + sd_step


def correlated_effects():
    """With so few trials, the likelihood's mean over prior draws will do. LKJ is from Wishart's."""
    design, count, rng = crossed(1, id=range(3), c=[*"xyz"]), 200_000, np.random.default_rng(1)
    trials = trials_of(design, v=0.5)
    wishart = stats.wishart(2 * 0.8 + 2, np.eye(3)).rvs(count, rng)
    scales = np.sqrt(np.diagonal(wishart, axis1=1, axis2=2))
    roots = np.linalg.cholesky(wishart) * (np.abs(rng.normal(0, 1, (count, 3))) / scales)[..., None]
    coefficients = rng.normal(0, 1, (count, 1, 3)) + rng.normal(size=(count, 3, 3)) @ roots.mT
    columns = pd.get_dummies(design["c"], dtype=float).assign(x=1.0).to_numpy()
    v = (coefficients[:, design["id"]] * columns).sum(axis=-1)
    priors = {"v": "Normal(0, 1)", "v_c": "Normal(0, 1)", "v_corr_id": "LKJ(0.8)"}
    model = model_of(trials, **WIENER, **FIXED, v="c + (c|id)", priors=priors)
    return model, logsumexp(log_likelihood(trials, v=v)) - np.log(count)


def st_within_each_subject_s_t():
    """Likewise. Only the prior draws that respect the limit for every subject count."""
    design, count, rng = crossed(2, id=range(4)), 150_000, np.random.default_rng(2)
    trials = trials_of(design, v=1.0)
    spread = np.abs(rng.normal(0, 0.4, (count, 1))) * rng.normal(size=(count, 4))
    t, st = np.exp(rng.normal(-1, 0.7, (count, 1)) + spread), np.abs(rng.normal(0, 0.8, (count, 1)))
    kept = (st <= 2 * t).all(axis=1)
    terms = log_likelihood(trials, v=1.0, t=t[kept][:, design["id"]], st=st[kept])
    given = {"v": 1.0, "a": 1.5, "t": "(1|id)", "st": "1", "priors": {"st": "HalfNormal(0.8)"}}
    return model_of(trials, **WIENER, **given), logsumexp(terms) - np.log(kept.sum())


def an_expression_that_can_leave_its_range():
    """The boundary is k + g·x, which the priors make negative at times."""
    trials = trials_of(crossed(30, x=[0.0, 1.0]), v=1.0)
    a, step = midpoints(0.5, 3, 300)
    first, second = (log_likelihood(x, v=1.0, a=a[:, None]) for _, x in trials.groupby("x"))
    of_k, of_g = stats.norm(1, 1), stats.norm(0, 3)
    terms = (first + of_k.logpdf(a))[:, None] + second + of_g.logpdf(a - a[:, None])
    given = {"define": {"k": "1", "g": "1"}, "priors": {"k": "Normal(1, 1)", "g": "Normal(0, 3)"}}
    model = model_of(trials, **WIENER, v=1.0, a="k + g * x", t=0.3, **given)
    return model, logsumexp(terms) + 2 * step - np.log(of_k.expect(lambda x: of_g.sf(-x), lb=0))


def correlations_across_parameters_by_group():
    """The mean over prior draws again. Under LKJ(2), (1 + r)/2 is Beta(2, 2)."""
    design, count, rng = crossed(2, id=range(4)), 300_000, np.random.default_rng(3)
    trials = trials_of(design.assign(group=np.where(design["id"] < 2, "x", "y")), v=1.0)
    of_group = np.array([0, 0, 1, 1])
    r, sds = 2 * rng.beta(2, 2, (count, 2))[:, of_group] - 1, np.abs(rng.normal(size=(2, count, 2)))
    one, other = rng.normal(size=(2, count, 4))
    v = rng.normal(0, 1, (count, 1)) + sds[0][:, of_group] * one
    log_a = 0.4 * sds[1][:, of_group] * (r * one + np.sqrt(1 - r**2) * other)
    a = np.exp(rng.normal(0.4, 0.6, (count, 1)) + log_a)
    term = "(1|p|gr(id, by=group))"
    model = model_of(trials, **WIENER, v=term, a=term, t=0.3, priors={"v": "Normal(0, 1)"})
    terms = log_likelihood(trials, v=v[:, design["id"]], a=a[:, design["id"]])
    return model, logsumexp(terms) - np.log(count)


CASES = (
    an_expression_that_can_leave_its_range,
    correlations_across_parameters_by_group,
    heavy_tails,
    prior_cut_to_its_range,
    prior_cut_to_a_far_tail,
    t_below_the_fastest_response,
    t_above_half_of_a_fixed_st,
    guesses,
    st_within_twice_t,
    a_link_that_leaves_the_range,
    a_random_effect,
    correlated_effects,
    st_within_each_subject_s_t,
)
