import warnings

import arviz as az
import numpy as np
import pytest
from designs import WIENER, experiment, model_of, quick_fit, quiet
from hypothesis import given
from hypothesis import strategies as st
from inference.integrals import log_likelihood, midpoints, st_within_twice_t
from results.studied import LONG, drift_fit, study, two_conditions
from scipy import stats

import nigdm_pymc as nigdm
from nigdm_pymc.formulas.priors import Stretched, parse_prior
from nigdm_pymc.results.bayes_factors import density_at_zero, equally_weighted, most_density_at_zero
from nigdm_pymc.results.hypotheses import parse_hypotheses

pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice")
SPEC = model_of(
    experiment().replace({"a": "a-b > `c`", "b": "x, y"}), v="cond * side + I(x^2)"
).spec


def row_of(fit, text):
    with quiet():
        return fit.hypothesis(text).iloc[0]


def by_quadrature(effect, scale):
    """The effect's grid, and its posterior density there."""
    v, step = midpoints(-2, 5, 1400)
    first, second = (
        log_likelihood(x, v=v[:, None]) for _, x in two_conditions(effect).groupby("c")
    )
    joint = np.exp(first - first.max())[:, None] * np.exp(second - second.max())
    joint *= stats.norm.pdf(v, 0, 3)[:, None] * stats.norm.pdf(v - v[:, None], 0, scale)
    offsets = np.arange(-700, 701)
    density = np.array([np.trace(joint, k) for k in offsets])
    return offsets * np.exp(step), density / density.sum() / np.exp(step)


def exact_ratio(effect, scale):
    return by_quadrature(effect, scale)[1][700] / stats.norm.pdf(0, 0, scale)


@pytest.mark.parametrize("effect", [0, 0.3])
def test_an_equality_has_the_ratio_of_the_densities_at_each_width(effect):
    with pytest.warns(nigdm.Notice, match=r"default prior v_c\[y\] ~ Normal\(0, 2\).*half as wide"):
        row = drift_fit(effect).hypothesis("v_c[y] = 0").iloc[0]
    found = row[["half_prior", "bayes_factor", "double_prior"]].tolist()
    assert found == pytest.approx([exact_ratio(effect, scale) for scale in (1, 2, 4)], rel=0.15)
    assert row["probability"] == pytest.approx(found[1] / (1 + found[1]))
    assert (row["bound"], row["default_prior"]) == ("", True)


def test_a_narrow_prior_of_one_s_own_reweights_the_posterior_and_gets_no_notice():
    fit = drift_fit(0.3, "Normal(0, 0.2)")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        row = fit.hypothesis("v_c[y] == 0").iloc[0]
    found = row[["half_prior", "bayes_factor", "double_prior"]].tolist()
    assert found == pytest.approx([exact_ratio(0.3, scale) for scale in (0.1, 0.2, 0.4)], rel=0.15)
    assert not row["default_prior"]


def test_a_point_far_in_the_tail_gets_a_bound_that_holds():
    with pytest.warns(nigdm.Notice, match="too far in the posterior's tail.*at most"):
        row = drift_fit(1.2).hypothesis("v_c[y] = 0").iloc[0]
    assert row["bound"] == "at most"
    assert exact_ratio(1.2, 2) < row["bayes_factor"] < 0.05


def test_an_inequality_has_posterior_odds_over_prior_odds():
    x, density = by_quadrature(0.3, 2)
    posterior, prior = density[x > 0.4025].sum() / density.sum(), stats.norm.sf(0.4025, 0, 2)
    above, below = (row_of(drift_fit(0.3), f"v_c[y] {sign} 0.4025") for sign in "><")
    assert above["probability"] == pytest.approx(posterior, abs=0.03)
    expected = above["probability"] / below["probability"] * (1 - prior) / prior
    assert [above["bayes_factor"], 1 / below["bayes_factor"]] == pytest.approx([expected] * 2, 0.01)


def test_draws_on_one_side_give_a_bound_and_never_infinity():
    table = drift_fit(1.2).hypothesis(["v_c[y] > 0", "v_c[y] < 0"])
    assert table["bound"].tolist() == ["at least", "at most"]
    assert 300 < table["bayes_factor"][0] == pytest.approx(1 / table["bayes_factor"][1])
    assert table["bayes_factor"][0] < LONG["draws"] * 2


def test_a_point_at_the_end_of_a_range_is_not_halved():
    trials = two_conditions(0)
    fit = quick_fit(model_of(trials, **WIENER | {"v": 1.0, "a": 1.5, "t": 0.3, "sv": "1"}), **LONG)
    sv, step = midpoints(0, 3, 600)
    terms = np.exp(log_likelihood(trials, v=1.0, sv=sv[:, None]) - log_likelihood(trials, v=1.0))
    expected = 1 / (terms @ stats.halfnorm.pdf(sv) * np.exp(step))
    assert row_of(fit, "sv = 0")["bayes_factor"] == pytest.approx(expected, rel=0.2)


def test_the_prior_is_cut_by_the_limits():
    fit = quick_fit(st_within_twice_t()[0], draws=500)
    fit.add_prior(20_000, random_seed=1)
    prior, rng = fit.idata["prior"], np.random.default_rng(0)
    t, st = rng.lognormal(-1.5, 0.7, 10**6), np.abs(rng.normal(0, 0.8, 10**6))
    share = (st[st <= 2 * t] > 0.3).mean()
    assert (prior["st"] <= 2 * prior["t"]).all()
    assert float((prior["st"] > 0.3).mean()) == pytest.approx(share, abs=0.015)
    row = row_of(fit, "st > 0.3")
    odds = row["probability"] / (1 - row["probability"])
    assert row["bayes_factor"] == pytest.approx(odds * (1 - share) / share, rel=0.05)


def test_arviz_takes_the_prior_group():
    fit = nigdm.Fit(drift_fit(0).model, drift_fit(0).idata.copy())
    fit.add_prior(random_seed=1)
    found = az.bayes_factor(fit.idata, "v_c")["v_c"].sel(bf_type="BF01").item()
    assert found == pytest.approx(exact_ratio(0, 2), rel=0.15)
    assert az.plot_prior_posterior(fit.idata).viz["figure"].item().axes


def test_the_prior_s_effects_have_its_sds_and_correlations():
    fit = nigdm.Fit(study().model, study().idata.copy())
    fit.add_prior(4000, random_seed=1)
    prior = fit.idata["prior"].to_dataset().squeeze("chain")
    assert {*prior} == {*fit.idata["posterior"]}
    first = prior["a_id"] / prior["a_sd_id"]
    second = (prior["a_d_id"] / prior["a_d_sd_id"]).squeeze()
    assert [float(first.std()), float(second.std())] == pytest.approx([1, 1], abs=0.03)
    correlation = prior["a_corr_id"].squeeze()
    assert float((first * second * correlation).mean()) == pytest.approx(1 / 5, abs=0.02)  # LKJ(2)


def test_no_factor_is_given_where_the_prior_has_nothing_to_divide_by():
    with pytest.warns(nigdm.Notice, match="no Savage–Dickey"), pytest.warns(match="priors decide"):
        table = study().hypothesis(["sv = -1", "sv^0.5 = 0", "sv^2 = 0", "sv > 0"])
    assert table["bayes_factor"].isna().all()


@pytest.mark.parametrize(
    ("text", "caution"),
    [
        ("a_x > 0", "holds only where d is at its baseline"),
        ("a_d[q] > 0", "holds only where x is 0"),
        ("t_Intercept > 0.3", "on the log scale"),
        ("a_x + a_x:d[q] / 2 > 0", None),
        ("exp(t_Intercept) > 0.3", None),
        ("v_c[y] > 0", None),
    ],
)
def test_a_coefficient_that_is_easily_misread_gets_a_caution(text, caution):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        study().hypothesis(text)
    told = " ".join(str(warning.message) for warning in caught)
    assert caution in told if caution else "holds only" not in told and " scale" not in told


def test_a_fit_that_has_not_converged_is_flagged():
    with pytest.warns(nigdm.ConvergenceWarning, match="these hypotheses"):
        study().hypothesis("sv > 0.5")


def test_the_estimate_is_that_of_the_arithmetic_on_the_draws():
    d = study().draws(effects=True)
    expected = 2 * np.exp(d["a_Intercept"]) - d["a_x:d[q]"] ** 2 - abs(d["v_id[3]"]) / 4
    row = row_of(study(), "2*exp(a_Intercept) − `a_x:d[q]`^2 >= abs(v_id[3])/4")
    assert row["mean"] == pytest.approx(expected.mean())
    assert [row["lower"], row["upper"]] == pytest.approx(expected.quantile([0.025, 0.975]).tolist())


@given(st.data())
def test_any_name_can_be_written_as_summary_prints_it(data):
    labels = SPEC.coefficients.labels
    j, k = (data.draw(st.integers(0, len(labels) - 1)) for _ in "jk")
    (parsed,) = parse_hypotheses(f"-{labels[j]}*2<({labels[k]})", SPEC)
    values = np.arange(1.0, len(labels) + 1)
    assert parsed.values(values[None, parsed.indices]) == -2 * values[j] - values[k]


@given(
    st.lists(st.sampled_from([*"()+-*/^<>=`[],.'1 ", "sv", "exp", "**", "x0", "lambda", "1e999"]))
)
def test_any_text_is_read_or_refused(words):
    try:
        (parsed,) = parse_hypotheses("".join(words) + " > sn", SPEC)
    except nigdm.InputError:
        return
    assert parsed.values(np.ones((3, len(parsed.indices)))).shape == (3,)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("v_cc[y] > 0", r"Did you mean 'v_c\[y\]'"),
        ("v_c[Z] > 0", r"Did you mean 'v_c\[z\]'"),
        ("v > 0", "Name its coefficients: v_Intercept"),
        ("v_c[x] > 0", "baseline"),
        ("plogis(sv) > 0", r"Write expit\(\)"),
        ("sv > 0 & sv < 1", r"joins relations with 'and'.*minimum\(x, y\) > 0"),
        ("sign(a_x) = 1", "only in steps"),
        ("sv == 'high'", "coefficients are numbers"),
        ("sn = 0", "fixed at 0"),
        ("open('made', 'w') > sv", "cannot call open"),
        ("__import__('os').mkdir('made') > sv", "not a row"),
        ("sv.real > 0", "not a row"),
        ("sv != 0", "take 1 over"),
        ("0 < sv < 1", "For an interval"),
        ("sv", "exactly one"),
        ("1 > 0", "names no row"),
        ("(sv > 0", "cannot be read"),
        ("sv + 1 = sv", "same amount in every draw"),
        ("log(a_x) > 0", "not a finite number"),
        ("9^9^9 > sv", "not a finite number"),
        ("-" * 5000 + "sv > 0", "symbols, and the limit is 300"),
        ([], "as text"),
        (None, "as text"),
    ],
    ids=lambda x: str(x)[:20],
)
def test_a_bad_hypothesis_is_named_and_never_run(text, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(nigdm.InputError, match=message):
        study().hypothesis(text)
    assert not [*tmp_path.iterdir()]


SHAPES = [stats.norm(2), stats.t(5, 2.5), stats.halfnorm(), stats.expon(), stats.uniform(-0.1)]


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.dist.name)
def test_the_density_at_a_point_has_no_visible_bias(shape):
    x = shape.rvs(100_000, np.random.default_rng(1))
    found = density_at_zero(equally_weighted(x), (x.min(), x.max()), 0.1)
    assert found == pytest.approx(shape.pdf(0), rel=0.04)


def test_the_bound_on_a_density_seldom_fails():
    rng, shape = np.random.default_rng(1), stats.norm(3.2)
    bounds = [most_density_at_zero(equally_weighted(shape.rvs(1000, rng))) for _ in range(200)]
    assert np.mean(np.array(bounds) < shape.pdf(0)) <= 0.05
    assert np.median(bounds) < 0.1 * shape.pdf(3.2)


@pytest.mark.parametrize(
    ("text", "doubled"),
    [
        ("Normal(1, 2)", stats.norm(1, 4)),
        ("HalfCauchy(1)", stats.halfcauchy(0, 2)),
        ("Exponential(2)", stats.expon(0, 1)),
        ("TruncatedNormal(0, 1, 1, 3)", stats.truncnorm(0.5, 1.5, 0, 2)),
    ],
)
def test_a_prior_twice_as_wide_is_what_one_would_write(text, doubled):
    density, shares = parse_prior("", text).density, np.array([0.1, 0.5, 0.9])
    wide = Stretched(density, 2.0)
    np.testing.assert_allclose(x := wide.quantile(shares), doubled.ppf(shares))
    assert np.ptp(wide.log_ratio(x) + density.log_density(x) - doubled.logpdf(x)) < 1e-9
