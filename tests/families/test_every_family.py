"""What must hold of every family, whatever its parameters and its responses."""

import functools
import pickle

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from designs import SHALLOW, quick_fit, quiet
from families.diffusion.routes import INTERPRETED
from families.examples import EXAMPLES, LAPSE_MAX, TWO_OPTION_REGISTRATION
from families.votes.model import REGISTRATION, VoteModel
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

import nigdm_pymc as nigdm
from nigdm_pymc.families.diffusion.family import NigdmFamily
from nigdm_pymc.families.diffusion.parameters import DIFFUSION
from nigdm_pymc.families.learning.rules import LEARNERS
from nigdm_pymc.families.registry import FAMILIES
from nigdm_pymc.formulas.draws import given_vector
from nigdm_pymc.inference.log_likelihood import Likelihood
from nigdm_pymc.inference.posterior import of_some_levels, plain_posterior
from nigdm_pymc.inference.starts import first_point
from nigdm_pymc.likelihood.block import CDF, DENSITY, SURVIVAL
from nigdm_pymc.likelihood.graph import log_probability
from nigdm_pymc.likelihood.lapses import with_lapses
from nigdm_pymc.likelihood.lists import LIST_INPUTS, LISTS
from nigdm_pymc.likelihood.pointwise import evaluate
from nigdm_pymc.report.methods import methods
from nigdm_pymc.specification.build import record_of, respecify, specify
from nigdm_pymc.support.parameters import some_of
from nigdm_pymc.trials.trials import Trials

every_family = pytest.mark.parametrize("name", EXAMPLES)
# The learners share the processes of other families.
every_process = pytest.mark.parametrize(
    "name", [name for name in EXAMPLES if EXAMPLES[name].inputs]
)
CONTAMINANTS = {"omission": 0.1, "fast_guess": 0.15, "guess_time": 0.3}
TASKS = {
    "plain": {},
    "deadline and cut-offs": {"deadline": 1.3, "rt_range": (0.45, 1.1)},
    "contaminants": {"deadline": 1.3, "rt_range": (0.25, None), **dict.fromkeys(CONTAMINANTS, "1")},
}
WITHOUT_NO_GO = ("race", "lba", "race with a rule", "listed stages", "two stages")
WITHOUT_GRAPH = ("votes", "listed stages", "conflict", "in time", "dynaViTE")
every_family_and_task = pytest.mark.parametrize(
    ("name", "task"),
    [
        (name, task)
        for name in EXAMPLES
        for task in ("plain", "deadline and cut-offs", "no-go", "contaminants")
        if task != "no-go" or name not in WITHOUT_NO_GO
    ],
)
every_side = pytest.mark.parametrize("side", [DENSITY, CDF, SURVIVAL])
pytestmark = [
    pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice"),
    pytest.mark.usefixtures("without_c"),
]


@pytest.fixture(autouse=True)
def registered():
    own = [*FAMILIES]
    FAMILIES.extend([REGISTRATION, TWO_OPTION_REGISTRATION])
    yield
    FAMILIES[:] = own


@functools.cache
def design_model(name, task="plain"):
    if task == "no-go":  # which LearningModel does not offer, but its family can do
        model = design_model(name)
        no_go = model.spec.process.responses.names[-1]
        return model.of(respecify(model.spec, model.spec.trials, no_go=no_go, deadline=1.5))
    return EXAMPLES[name].build(**TASKS[task])


def truth(name, task="plain"):
    """The true values, keyed as the model reports them."""
    spec, values = design_model(name, task).spec, dict(EXAMPLES[name].values)
    values |= CONTAMINANTS if task == "contaminants" else {}
    if (share := spec.share) and share.name in values:
        values[f"{share.name}_share"] = values.pop(share.name) / share.widest(
            values[share.centre.name]
        )
    return values


@functools.cache
def simulated(name, task):
    """A model of simulated trials, and the true working vector."""
    model, values = design_model(name, task), truth(name, task)
    c = model.coefficients
    return model.with_outcomes(model.simulate(values, random_seed=1)), c.working(
        given_vector(c, values)
    )


def process_of(name):
    """The process, and its inputs with a row for each response."""
    process = design_model(name).spec.process
    responses = np.array(process.responses.codes, float)[:, None]
    return process, EXAMPLES[name].inputs | {"lapse_max": LAPSE_MAX, "response": responses}


def as_told_apart(process, by_response):
    """A race gives the tails only of all its responses together."""
    return (
        by_response.sum(axis=0, keepdims=True)
        if process.responses.tails_are_pooled
        else by_response
    )


def test_every_family_and_learner_has_an_example():
    families = [design_model(name).spec.family for name in EXAMPLES]
    tested = {process_of(name)[0] for name in EXAMPLES if EXAMPLES[name].inputs}
    assert {family.process for family in families} == tested
    assert {family.kind for family in families} == {family.kind for family in FAMILIES}
    assert {family.record().get("learner") for family in families} - {None} == {*LEARNERS}


@every_process
def test_the_density_integrates_to_one_and_to_its_tails(name):
    process, p = process_of(name)
    times = np.concatenate(
        [np.linspace(1e-9, LAPSE_MAX, 2001), np.geomspace(LAPSE_MAX + 1e-9, 200, 600)]
    )
    density, earlier, later = (
        np.exp(evaluate(process, p | {"rt": times}, side)[0]) for side in (DENSITY, CDF, SURVIVAL)
    )
    density, earlier, later = (as_told_apart(process, x) for x in (density, earlier, later))
    area = integrate.cumulative_trapezoid(density, times, initial=0)
    never = later[:, -1:] if process.responses.may_never_come else np.zeros((1, 1))
    assert area[:, -1].sum() + never.sum() == pytest.approx(1, abs=1e-4)
    np.testing.assert_allclose(earlier, area, atol=1e-4)
    np.testing.assert_allclose(later, never + area[:, -1:] - area, atol=1e-4)


@every_process
@settings(max_examples=15)
@given(seed=st.integers(0, 2**31), time=st.floats(0.01, 8))
def test_the_tails_of_all_responses_add_up_to_one(name, seed, time):
    process, p = process_of(name)
    rng = np.random.default_rng(seed)
    kept = (*LIST_INPUTS, LISTS) if process.name == "Dynamic" else LIST_INPUTS  # it is a program
    varied = [key for key in EXAMPLES[name].inputs if key not in kept]
    p |= {key: p[key] * rng.uniform(0.7, 1.3) for key in varied} | {"rt": time}
    total = sum(np.exp(evaluate(process, p, side)[0]).sum() for side in (CDF, SURVIVAL))
    assert total == pytest.approx(1, abs=1e-4)


@every_process
def test_a_value_out_of_range_is_impossible(name):
    process, p = process_of(name)
    beyond = [
        (x.name, end) for x in process.parameters.values() for end in (x.lower - 1, x.upper + 1)
    ]
    changes = [{key: end} for key, end in beyond if np.isfinite(end)]
    changes += [{w.name: 1.01 * w.widest(p[w.centre.name])} for w in process.widths]
    for change in changes:
        assert not process.ranges.allow(p | change)
        assert (evaluate(process, p | change | {"rt": 0.8})[0] == -np.inf).all(), change


@pytest.mark.parametrize(
    "name", [x for x in EXAMPLES if EXAMPLES[x].inputs and x not in WITHOUT_GRAPH]
)
@every_side
def test_the_kernel_agrees_with_the_graph(name, side):
    process, p = process_of(name)
    p |= {"rt": np.array([0.1, 0.45, 0.9, 5.0])}
    graph = pytensor.function([], log_probability(process, p, side), mode=INTERPRETED)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(evaluate(process, p, side)[0], graph(), atol=1e-4)


@every_process
def test_the_draws_of_one_trial_follow_its_distribution(name):
    process, p = process_of(name)
    rng = np.random.default_rng(1)
    rt, response = process.draws.many(rng, process.rows(p, 20_000), *process.lists_in(p)).T[:2]
    edges = np.array([0, 0.3, 0.45, 0.6, 0.8, 1.1, 1.6, 2.5, np.inf])
    expected = np.diff(np.exp(evaluate(process, p | {"rt": edges}, CDF)[0]))
    found = np.array(
        [np.histogram(rt[response == code], edges)[0] for code in process.responses.codes]
    )
    found, expected = (as_told_apart(process, x).ravel() for x in (found, expected))
    assert stats.chisquare(found, expected * found.sum() / expected.sum()).pvalue > 1e-3


@every_family_and_task
def test_the_gradient_matches_differences(name, task):
    model, point = simulated(name, task)
    likelihood, steps = Likelihood(model.spec), 1e-4 * np.eye(len(point))
    numeric = [(likelihood(point + h)[0] - likelihood(point - h)[0]) / 2e-4 for h in steps]
    np.testing.assert_allclose(likelihood(point)[1], numeric, rtol=2e-3, atol=0.02)


@every_family_and_task
def test_each_subjects_density_is_its_own_part_of_the_posterior(name, task):
    """One evaluation judges a move of every subject, even if some moves are impossible."""
    model = simulated(name, task)[0]
    estimated = model.coefficients.regressions
    varying = dict.fromkeys([*list(estimated)[:3], "t"], "1 + (1|block)")
    if "v_stage" in model.coefficients.labels:
        varying["v"] = "stage + (1|block)"
    spec = respecify(model.spec, model.spec.trials, **varying)
    rough = plain_posterior(spec).with_parts(jacobian=1).by_level()
    point, rng = first_point(spec, rough), np.random.default_rng(1)
    size, (first, second, *_) = rough.size, rough.levels.effects
    value, outputs = rough.with_extras(point)
    moved = point.copy()
    moved[first] += rng.normal(0, 0.3, len(first))
    moved_value, moved_outputs = rough.with_extras(moved)
    changes = moved_outputs[size:] - outputs[size:]
    assert abs(moved_value - value) > 1e-3
    assert changes[0] == pytest.approx(moved_value - value, abs=1e-4)
    np.testing.assert_allclose(changes[1:], 0, atol=1e-4)
    alone = of_some_levels(spec, rough, np.array([0]))
    assert alone.with_extras(moved)[1][size] == pytest.approx(moved_outputs[size], abs=1e-3)
    moved[first] = 1e6
    failed, left = rough.with_extras(moved)
    assert failed == -np.inf
    if not np.isnan(left[size + 1]):
        others = [*second, size + 1]
        np.testing.assert_allclose(left[others], outputs[others], rtol=1e-3, atol=1e-3)


@every_family_and_task
def test_simulated_trials_have_a_score_of_zero(name, task):
    """That holds only if the simulator and the likelihood describe the same trials."""
    model, point = design_model(name, task), simulated(name, task)[1]
    table = pd.concat(
        [model.trials.assign(block=model.trials["block"] + 10 * k) for k in range(25)]
    )
    large = model.of(respecify(model.spec, Trials.of(table.reset_index(drop=True))))
    spec = large.with_outcomes(large.simulate(truth(name, task), random_seed=2)).spec
    parts = np.split(np.arange(len(table)), 25)
    scores = np.array([Likelihood(spec, rows)(point)[1] for rows in parts])
    assert stats.ttest_1samp(scores, 0).pvalue.min() > 1e-4


@pytest.mark.usefixtures("uncompiled")
@every_family_and_task
def test_the_pymc_model_has_the_compiled_likelihood(name, task):
    model, point = simulated(name, task)
    (likelihood := Likelihood(model.spec, pointwise=True))(point)
    graph, reported = model.pymc_model, model.coefficients.reported(point)
    logp = pm.logp(graph["trials"], graph.rvs_to_values[graph["trials"]], warn_rvs=False)
    values = [(graph[v.name], reported[v.indices]) for v in model.coefficients.variables]
    function = pytensor.function([], logp, givens=values, mode=INTERPRETED)
    each = function()
    assert np.isfinite(each).all()
    np.testing.assert_allclose(each, likelihood.each_trial(), atol=2e-3)
    np.testing.assert_allclose(each, model.log_likelihood(truth(name, task)), atol=2e-3)


@functools.cache
def fit_of(name):
    """Of a few parameters, which is enough to follow a fit through its checks and its file."""
    model, _ = simulated(name, "deadline and cut-offs" if name == "votes" else "plain")
    values = {**model.fixed, **EXAMPLES[name].values, "sz": 0, "st": 0}
    free = [key for key, p in model.spec.parameters.items() if p.by_subject and p.neutral is None]
    free += ["rate"]
    free += [*model.spec.expressions, *model.spec.defined]
    fixed = {key: values[key] for key in model.names if key not in free}
    priors = dict.fromkeys(model.spec.defined, "Gamma(2, 3)")
    spec = respecify(model.spec, model.spec.trials, **fixed, priors=priors, links={})
    return quick_fit(model.of(spec), draws=50, tune=30, **SHALLOW)


@every_family
def test_a_saved_fit_comes_back_whole(name, tmp_path):
    (fit := fit_of(name)).save(tmp_path / "fit.nc")
    loaded = nigdm.load(tmp_path / "fit.nc")
    assert type(loaded.model) is type(fit.model)
    assert (str(loaded.model), str(loaded)) == (str(fit.model), str(fit))
    assert record_of(pickle.loads(pickle.dumps(loaded.model)).spec) == record_of(fit.spec)
    pd.testing.assert_frame_equal(*(x.predict(draws=2, random_seed=1) for x in (loaded, fit)))
    np.testing.assert_array_equal(*(next(x.log_likelihoods())[1] for x in (loaded, fit)))


@every_family
def test_the_log_likelihood_at_a_draw_is_the_fit_s(name):
    fit = nigdm.Fit(fit_of(name).model, fit_of(name).idata.copy())
    fit.add_log_likelihood()
    found = fit.model.log_likelihood(fit.draws().loc[7, fit.model.coefficients.labels].to_dict())
    assert np.isfinite(found).all()
    np.testing.assert_allclose(found, fit.idata["log_likelihood"]["rt"][0, 7], atol=1e-5)


@every_family
def test_the_checks_count_every_response(name):
    fit = fit_of(name)
    table, trials = nigdm.check_predictions(fit, by=[], draws=40), fit.model.trials
    responses = fit.spec.process.responses
    medians = table[table["statistic"] == "rt 50%"].set_index("response")["observed"]
    expected = trials.groupby("response")["rt"].median()[list(responses.codes)]
    np.testing.assert_allclose(medians[list(responses.names)], expected, rtol=1e-6)
    shares = table[table["statistic"] == "share"].set_index("response")["observed"]
    assert shares[responses.names[0]] == pytest.approx(
        (trials["response"] == responses.codes[0]).mean()
    )
    assert fit.spec.family.describe(fit.spec).title in methods(fit, fit.diagnose())


def test_a_family_from_outside_the_package_gets_the_whole_report(tmp_path):
    with quiet():
        nigdm.write_report(fit := fit_of("votes"), tmp_path / "report.html")
        assert np.isfinite(nigdm.compare({"race": fit})["elpd"]).all()
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("a race of three", "share of up", "any response"))
    assert "could not be made" not in page
    assert "boundary" not in page


def test_what_a_family_lacks_is_refused_with_a_reason():
    with pytest.raises(nigdm.InputError, match="stimulus must be the name of the column"):
        EXAMPLES["votes"].build(stimulus=("block", 1))
    with pytest.raises(NotImplementedError, match="has no graph"):
        log_probability(process_of("votes")[0], process_of("votes")[1] | {"rt": 1.0})
    for name in WITHOUT_NO_GO:
        with pytest.raises(nigdm.InputError, match="cannot take no_go"):
            design_model(name, "no-go")
    with pytest.raises(nigdm.InputError, match="no trial_estimates"):
        fit_of("votes").trial_estimates()
    with pytest.raises(nigdm.InputError, match="form cannot be 'nig'"):
        fit_of("votes").parameters(form="nig")


def test_a_parameter_that_a_saved_model_lacks_takes_its_neutral_value():
    spec = fit_of("votes").spec
    older = {key: value for key, value in record_of(spec).items() if key != "pull"}
    model = VoteModel.restored(spec.trials, older, ())
    assert (spec.fixed["pull"], model.fixed["pull"]) == (0.5, 0)


def test_a_table_of_three_responses_is_checked_and_never_recoded():
    trials = simulated("votes", "plain")[0].trials
    pd.testing.assert_frame_equal(VoteModel(trials, votes="advice").trials, trials)
    with pytest.raises(nigdm.InputError, match=r"'-1'.* only 'left', 'up', 'right'"):
        VoteModel(trials.assign(response=-1), votes="advice")


def test_what_a_family_leaves_out_of_its_process_is_neutral_or_refused():
    class Wiener(NigdmFamily):
        parameters = some_of(DIFFUSION, "v", "a", "t")

    class WithoutDrift(NigdmFamily):
        parameters = some_of(DIFFUSION, "a", "t")

    trials, given = simulated("nigdm", "plain")[0].spec.trials, {"v": "1", "a": "1", "t": "1"}
    found = Likelihood(specify(Wiener(), trials, given))(np.array([0.5, 1.5, 0.001]))[0]
    expected = nigdm.logpdf(trials.table["rt"], trials.table["response"], v=0.5, a=1.5, t=0.001)
    assert found == pytest.approx(expected.sum())
    with pytest.raises(ValueError, match="no value for v"):
        Likelihood(specify(WithoutDrift(), trials, given))


def test_the_code_of_no_response_is_reserved():
    with pytest.raises(ValueError, match="0 means no response"):
        with_lapses(None, (0, 1, 2))


def test_a_fit_of_an_unknown_family_says_so(tmp_path):
    fit_of("votes").save(tmp_path / "fit.nc")
    FAMILIES.remove(REGISTRATION)
    with pytest.raises(nigdm.InputError, match=r"VoteModel, which .* does not know"):
        nigdm.load(tmp_path / "fit.nc")


@every_family
def test_every_family_can_be_asked_extended_and_updated(name):
    fit = fit_of(name)
    with quiet():
        longer = fit.extend(300, progressbar=False, cores=1, random_seed=1)
        row = longer.hypothesis("t > 0.29").iloc[0]
        first, second = (longer.marginal_likelihood(seed) for seed in (1, 2))
        assert fit.model.update(lapse=0.02).fixed["lapse"] == 0.02
        assert record_of(fit.model.update().spec) == record_of(fit.spec)
        nigdm.plot_conditional_accuracy(fit, draws=40)
    assert row["probability"] == pytest.approx((longer.draws()["t"] > 0.29).mean())
    assert first.log == pytest.approx(second.log, abs=4 * first.se)
    assert fit.spec.family.kind in fit._repr_html_()
