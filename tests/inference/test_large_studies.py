"""What a study of many people needs: independent levels, shards, and a verdict that scales."""

import dataclasses
import functools

import numpy as np
import pandas as pd
import pytest
from designs import WIENER, crossed, model_of, quiet
from scipy.signal import lfilter

import nigdm_pymc as nigdm
from nigdm_pymc.inference import sampling, shards
from nigdm_pymc.inference.diagnostics import Diagnostics
from nigdm_pymc.inference.initialisation import initialise
from nigdm_pymc.inference.log_likelihood import Likelihood
from nigdm_pymc.inference.mixing import r_hat_by_chance
from nigdm_pymc.inference.posterior import plain_posterior, points_of
from nigdm_pymc.inference.target import PosteriorTarget
from nigdm_pymc.report.methods import methods

pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice")
QUIET = {"progressbar": False, "random_seed": 1}


@functools.cache
def study(people, each, **arguments):
    design = crossed(each // 2, id=range(people), cue=["a", "b"])
    given = {"subject": "id", "v": "cue + (cue|id)", "lapse_max": 3, **arguments}
    truth = {"v": 2, "v_cue": -0.8, "a": 1.3, "t": 0.35, "st": 0.15, "sv": 0.5, "sn": 0.2}
    truth = {name: x for name, x in (truth | {"lapse": 0.02}).items() if name not in arguments}
    spreads = {"v_sd_id": 0.5, "v_cue_sd_id": 0.3, "a_sd_id": 0.2, "t_sd_id": 0.15, "v_corr_id": 0}
    with quiet():
        plan = nigdm.Model(design, **given)
        return plan.with_outcomes(plan.simulate(truth | spreads, random_seed=1))


@pytest.mark.parametrize(
    ("arguments", "factor"),
    [
        ({"subject": "subject"}, "subject"),
        ({"subject": "subject", "v": "1 + (1|subject) + (1|item)"}, "subject"),
        ({"v": "1 + (1|item)"}, "item"),
        ({"v": "1 + (1|group/subject)"}, "group"),
        ({"st": "1 + (1|subject)"}, None),  # every subject's st then bounds the one t
        ({}, None),
    ],
)
def test_whose_effects_are_independent(arguments, factor):
    model = model_of(**arguments)
    levels = plain_posterior(model.spec).levels
    assert levels.count == (model.trials[factor].nunique() if factor else 0)


def test_items_are_not_independent_in_a_sequence_of_learning():
    design = nigdm.bandit_design([54, 50], 5, trials=12, blocks=2, random_seed=1)
    columns = {"options": ("upper", "lower"), "rewards": ("reward_upper", "reward_lower")}
    given = {"learner": "delta", "block": "block", "trial": "trial", **columns}
    plan = nigdm.LearningModel(design.assign(item=design["trial"] % 3), a="1 + (1|item)", **given)
    model = plan.with_outcomes(plan.simulate(random_seed=1))
    assert plain_posterior(model.spec).levels.count == 0


def test_shards_add_up_to_the_whole_and_threads_change_no_draw(monkeypatch):
    monkeypatch.setattr(shards, "_LEAST_TRIALS", 100)
    model = study(20, 40)
    initial = initialise(model.spec)
    assert len(initial.posterior.likelihood.terms) == 8
    found, expected = (
        np.hstack(x(initial.mode)) for x in (initial.posterior.likelihood, Likelihood(model.spec))
    )
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=2e-3)
    with quiet():
        one, five = (model.fit(20, tune=40, chains=2, cores=cores, **QUIET) for cores in (1, 5))
    assert np.array_equal(one.vectors(), five.vectors())


def test_new_coordinates_stand_for_the_same_vectors():
    spec = study(20, 40).spec
    initial = initialise(spec)
    target = PosteriorTarget(spec, initial)
    points = np.array([initial.start(seed) for seed in range(6)]).reshape(2, 3, -1)
    points[..., target.reflected] = np.abs(points[..., target.reflected])
    before = target.working(points)
    changed = target.suit(points)
    assert not np.allclose(changed, points)
    np.testing.assert_allclose(target.working(changed), before, atol=1e-8)


def test_a_fit_by_levels_has_nutpies_posterior_and_can_be_extended():
    model = study(20, 40)
    own = model.fit("auto", **QUIET)
    with quiet():
        peer = model.fit(700, sampler="nutpie", retry=False, **QUIET).summary(effects=True)
    assert own.run["by_level"] == "id"
    assert "for the random effects of each id" in methods(own, own.diagnose())
    for found in (own.summary(effects=True), own.extend(300, **QUIET).summary(effects=True)):
        error = found["sd"] * np.sqrt(1 / found["ess_bulk"] + 1 / peer["ess_bulk"])
        assert (abs(found["mean"] - peer["mean"]) < 4.5 * error).all()
        assert np.median(found["sd"] / peer["sd"]) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("seed", [1, 2])
def test_someone_who_mostly_guesses_is_not_left_at_a_very_short_t(monkeypatch, seed):
    """There every response passes for a decision. That peak is low, but no chain leaves it."""
    rng, trials = (
        np.random.default_rng(seed),
        study(20, 200).trials[["id", "cue", "rt", "response"]],
    )
    guesses = (trials["id"] == 0) & (rng.random(len(trials)) < 0.6)
    trials.loc[guesses, "rt"] = rng.uniform(0.1, 0.7, guesses.sum())
    trials.loc[guesses, "response"] = rng.choice([-1, 1], guesses.sum())
    model = model_of(trials, subject="id", v="cue", fast_guess="1 + (1|id)", guess_time=0.25, sn=0)
    own = pd.Index(model.coefficients.labels).get_indexer(["t_id[0]", "fast_guess_id[0]"])
    real = sampling.initialise

    def misled(spec, cores):
        initial = real(spec, cores)
        working = initial.posterior.working(initial.centre)
        working[own] = -0.9, -2.0
        centre = points_of(spec.coefficients, initial.posterior, working[None])[0]
        return dataclasses.replace(initial, centre=centre, local_modes=[])

    monkeypatch.setattr(sampling, "initialise", misled)
    with quiet():
        assert model.fit(30, chains=2, **QUIET).vectors()[..., own[0]].mean() > -0.3


def test_guesses_that_the_trials_call_for_stay_fast_also_once_saved(tmp_path):
    rng, trials = np.random.default_rng(1), study(20, 200).trials[["id", "cue", "rt", "response"]]
    guesses = (trials["id"] < 2) & (rng.random(len(trials)) < 0.6)
    trials.loc[guesses, "rt"] = rng.uniform(0.1, 1.2, guesses.sum())
    model = model_of(trials, subject="id", v="cue", sn=0)
    with quiet():
        model.fit(10, tune=20, chains=2, **QUIET).save(tmp_path / "fit.nc")
    for own in (model, nigdm.load(tmp_path / "fit.nc").model):
        prior = own.coefficients.scalars[own.coefficients.labels.index("guess_time")].density
        assert 0.2 < prior.upper < trials["rt"].quantile(0.15)
        assert "guess_time" not in own.update(fast_guess=0).coefficients.labels


def test_the_r_hat_that_chance_allows_is_neither_too_low_nor_lax():
    noise = np.random.default_rng(1).normal(size=(4, 600, 1000))
    table = Diagnostics().table(lfilter([1], [1, -0.4], noise, axis=1)[:, 100:])
    limits = r_hat_by_chance(table[["ess_bulk", "ess_tail"]].min(axis=1), 4, len(table))
    assert (table["r_hat"] > 1.01).sum() >= 3
    assert (table["r_hat"] <= limits).all()
    assert limits.median() < 1.03


@pytest.fixture
def pretending(monkeypatch):
    """Fit 60 people by a sampler that gives independent draws, which a function can spoil."""
    model = study(60, 4, st=0, **WIENER)
    real = sampling.start_walnuts

    def fit(spoil):
        def start(spec, initial, chains, *others):
            more, running = real(spec, initial, chains, 20, *others[1:])
            rng, first = np.random.default_rng(1), more(1)[1]

            def pretended(count):
                vectors = initial.mode + 0.01 * rng.normal(size=(chains, count, len(initial.mode)))
                spoil(vectors, spec.coefficients.labels)
                statistics = first.isel(draw=np.zeros(count, int))
                energy = statistics["energy"].copy(data=rng.normal(size=(chains, count)))
                return vectors, statistics.assign(energy=energy, diverging=energy > 99)

            return pretended, running

        monkeypatch.setattr(sampling, "start_walnuts", start)
        with quiet():
            return model.fit("auto", **QUIET)

    return fit


def apart(*names, by=0.1):
    def spoil(vectors, labels):
        vectors[0][:, pd.Index(labels).get_indexer(names)] += by

    return spoil


def test_a_stuck_subject_is_named_and_the_rest_can_be_trusted(pretending):
    fit = pretending(apart("t_id[7]", "a_id[7]", "v_cue_id[31, b]"))
    verdict = fit.diagnose()
    assert not verdict.ok
    assert verdict.unconverged_levels == ("id 7", "id 31")
    assert verdict.headline.startswith("Converged, except for id 7, id 31:")
    assert "can be trusted, as can those of the other 58 levels of id" in str(verdict)
    assert "except by the effects of id 7, id 31" in methods(fit, verdict)
    assert fit.run["draws"] == 1125
    with pytest.warns(nigdm.ConvergenceWarning, match="for id 7, id 31, so trust these hypo"):
        fit.hypothesis("v_Intercept > 0")


@pytest.mark.parametrize(
    "names", [("t_id[7]", "t_sd_id"), tuple(f"t_id[{k}]" for k in range(7))], ids=["shared", "many"]
)
def test_nothing_is_trusted_if_more_than_a_few_subjects_have_not_mixed(pretending, names):
    verdict = pretending(apart(*names)).diagnose()
    assert verdict.headline.startswith("Not converged")
    assert not verdict.unconverged_levels
    assert "can be trusted" not in str(verdict)


def test_one_chain_half_an_sd_apart_in_one_effect_is_still_caught(pretending):
    assert pretending(apart("v_id[5]", by=0.005)).diagnose().unconverged_levels == ("id 5",)


def test_a_slow_subject_does_not_hold_up_a_large_study(pretending):
    def slow(vectors, labels):
        column = vectors[..., labels.index("t_id[7]")]
        column[:] = column[:, np.arange(column.shape[1]) // 25 * 25]

    fit = pretending(slow)
    assert fit.diagnose().unconverged_levels == ("id 7",)
    assert fit.run["draws"] < 2000
