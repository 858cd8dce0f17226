"""A cluster of early responses is either guesses or decisions, which gives t two modes."""

import numpy as np
import pandas as pd
import pytest
from designs import model_of, quiet
from helpers import ROOT

import nigdm_pymc as nigdm
from nigdm_pymc.inference.initialisation import initialise

FIXED = {"v": 0.5, "a": 1.8, "sv": 0, "sn": 0, "lapse": 0.01, "lapse_max": 4}
GRID, VALLEY = np.arange(0.4, 0.95, 0.001), 0.72


def with_early(count, seed=1):
    trials = nigdm.simulate(200, v=0.5, a=1.8, t=0.8, random_seed=seed)[["rt", "response"]]
    trials.loc[: count - 1, "rt"] = np.linspace(0.68, 0.72, count)
    return trials


def profile(trials):
    density = nigdm.logpdf(
        trials["rt"].to_numpy()[:, None], trials["response"].to_numpy()[:, None], t=GRID, **FIXED
    )
    return density.sum(axis=0)


def pilot_for(trials, **arguments):
    with quiet():
        model = nigdm.Model(trials, priors={"t": "Uniform(0.1, 1)"}, **FIXED, **arguments)
    return model, initialise(model.spec)


@pytest.mark.parametrize(("count", "guesses"), [(5, True), (10, False), (25, False)])
def test_the_start_is_at_the_highest_mode(count, guesses):
    trials = with_early(count)
    best = GRID[profile(trials).argmax()]
    assert (best > VALLEY) == guesses
    assert pilot_for(trials)[1].mode[0] == pytest.approx(best, abs=0.003)


def test_each_subject_gets_their_own_highest_mode():
    parts = [with_early(count, seed) for seed, count in enumerate([5, 25, 4, 30])]
    trials = pd.concat(parts, keys=range(4), names=["id"]).reset_index(0)
    model, initial = pilot_for(trials.reset_index(drop=True), subject="id")
    mode = pd.Series(initial.mode, model.coefficients.labels)
    found = np.exp(mode["t_Intercept"] + mode.filter(like="t_id["))
    np.testing.assert_allclose(found, [GRID[profile(x).argmax()] for x in parts], atol=0.005)


@pytest.mark.parametrize("latest", [4, np.inf])
def test_modes_of_like_height_share_the_chains(latest):
    def share_above(trials):
        # t is sampled on the logit scale, unless a response too late to be a guess bounds it.
        height = profile(trials) + (latest == 4) * np.log((GRID - 0.1) * (1 - GRID))
        density = np.exp(height - height.max())
        above, below = density[GRID > VALLEY].max(), density[GRID <= VALLEY].max()
        return above / (above + below)

    candidates = (with_early(count).query(f"rt < {latest}") for count in range(5, 25))
    trials = min(candidates, key=lambda x: abs(share_above(x) - 0.5))
    assert 0.1 < share_above(trials) < 0.9
    initial = pilot_for(trials)[1]
    starts = np.array([initial.posterior.working(initial.start(seed))[0] for seed in range(2000)])
    assert (starts > VALLEY).mean() == pytest.approx(share_above(trials), abs=0.03)


def test_without_guesses_a_very_fast_response_leaves_the_start_on_gentle_ground():
    trials = nigdm.read_trials(ROOT / "data/hierarchical.csv").query("subject <= 3")
    assert trials["rt"].min() < 0.1
    spec = model_of(trials, subject="subject", v="condition", sv=0, sn=0, lapse=0).spec
    initial = initialise(spec)
    assert initial.posterior.likelihood(initial.mode)[0] > -len(trials)


def with_lapses(seed, shares, count, t=0.45, st=0.0):
    """Each subject's share of the responses are guesses at 0.15 to 0.35 s."""
    rng, size = np.random.default_rng(seed), count * len(shares)
    trials = nigdm.simulate(size, v=1.5, a=1.3, t=np.resize(t, size), st=st, random_seed=seed)
    trials = trials[["rt", "response"]].assign(
        id=np.arange(size) // count, cond=np.resize(["a", "b"], size)
    )
    index = np.arange(size) % count
    guessed = index < count * np.repeat(shares, count)
    trials.loc[guessed, "rt"] = rng.uniform(0.15, 0.35, guessed.sum())
    trials.loc[guessed, "response"] = rng.choice([-1, 1], guessed.sum())
    return trials


def t_at_the_starts(model):
    """By chain and trial."""
    spec, initial = model.spec, initialise(model.spec)
    working = np.array([initial.posterior.working(initial.start(seed)) for seed in range(4)])
    return spec.predictors(spec.rows).values(spec.coefficients.reported(working))["t"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("st", [0, "1"])
def test_every_chain_starts_above_many_fast_guesses(seed, st):
    model = model_of(with_lapses(seed, [0.1], 400, st=0.1 if st else 0), st=st)
    np.testing.assert_allclose(t_at_the_starts(model), 0.45, atol=0.06)


@pytest.mark.parametrize("st", [0, "1"])
def test_so_it_does_for_each_subject_in_each_condition(st):
    t = [0.45, 0.6]
    trials = with_lapses(1, [0.12, 0, 0.08, 0.15, 0.1], 120, t, 0.1 if st else 0)
    model = model_of(trials, subject="id", t="cond + (cond|id)", st=st)
    np.testing.assert_allclose(t_at_the_starts(model) - np.resize(t, len(trials)), 0, atol=0.11)


def test_so_it_does_where_t_is_an_expression():
    given = {"t": "exp(k)", "define": {"k": "1"}, "priors": {"k": "Normal(-2, 1)"}}
    model = model_of(with_lapses(1, [0.1], 400), st=0, **given)
    np.testing.assert_allclose(t_at_the_starts(model), 0.45, atol=0.06)


@pytest.mark.parametrize("prior", [True, False])
def test_the_optimum_is_as_high_as_that_with_t_fixed_at_the_truth(prior):
    model = model_of(with_lapses(2, [0.12], 400), st=0, sv=0, sn=0)
    with quiet():
        free, fixed = (
            x.optimize(prior=prior, random_seed=1) for x in (model, model.update(t=0.45))
        )
    assert free.log_likelihood > fixed.log_likelihood - 0.1
