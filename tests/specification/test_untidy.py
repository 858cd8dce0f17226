"""Omissions, cut-offs, pauses, fast guesses and st, as the defaults treat them."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from designs import WIENER, experiment, model_of, quick_fit, quiet
from families.learning.tasks import learner_of, task
from helpers import study_module
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import nigdm_pymc as nigdm
from nigdm_pymc.specification.build import record_of
from nigdm_pymc.specification.omissions import slowest_ordinary

TRUE = {"v": 1.0, "a": 1.6, "t": 0.4}
pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice")


def tidy(count=2000, seed=1, **values):
    return nigdm.simulate(count, **TRUE | values, random_seed=seed)[["rt", "response"]]


def missed(trials, which):
    return trials.assign(rt=trials["rt"].mask(which), response=trials["response"].mask(which, 0))


def with_fast_guesses(trials, share, seed=1):
    rng, count = np.random.default_rng(seed), len(trials)
    guessed = rng.random(count) < share
    rt, response = rng.uniform(0.15, 0.35, count), rng.choice([1, -1], count)
    return trials.assign(
        rt=trials["rt"].mask(guessed, rt), response=trials["response"].mask(guessed, response)
    )


def optimum(trials, **given):
    return nigdm.Model(trials, **given).optimize(random_seed=1).estimates.set_index("parameter")


def later_than(time):
    return 1 - sum(nigdm.cdf(time, response, **TRUE) for response in (1, -1))


@pytest.mark.parametrize(
    ("given", "is_estimated"),
    [
        ({}, True),
        ({"sn": 0}, True),
        ({"sv": 0, "sn": 0}, False),
        ({"st": 0}, False),
        ({"t": 0.0}, False),
        ({"trial_effects": "sampled", "lapse": 0}, False),
    ],
)
def test_st_is_estimated_unless_the_model_is_one_without_it(given, is_estimated):
    assert ("st" not in model_of(**given).fixed) == is_estimated


def test_a_diffusing_race_estimates_st_and_the_lba_does_not():
    assert "st" not in nigdm.RaceModel(tidy(100)).fixed
    assert nigdm.RaceModel(tidy(100), accumulators="ballistic").fixed["st"] == 0


@pytest.mark.parametrize("task", [{}, {"rt_range": (0.3, None)}])
@pytest.mark.parametrize("st", [0.0, 0.3])
def test_a_model_without_st_says_if_the_trials_need_it(st, task):
    model = nigdm.Model(tidy(st=st, t=0.5, a=1.2), **WIENER, **task)
    for run in (lambda: model.optimize(random_seed=1), lambda: model.fit(20, progressbar=False)):
        with warnings.catch_warnings(record=True, action="always") as caught:
            result = run()
        assert any("st='1'" in str(x.message) for x in caught) == (st > 0)
    assert any("st='1'" in note for note in result.diagnose().notes) == (st > 0)


def test_tidy_trials_get_no_contaminants():
    for seed in range(20):
        trials = tidy(500, seed, sv=1, sn=0.3, st=0.25, v=seed / 6)
        assert nigdm.Model(trials).task.contaminants == ()


def test_the_log_likelihood_of_contaminants_is_the_closed_form():
    trials = with_fast_guesses(tidy(300), 0.1)
    trials = missed(trials, trials.index % 20 == 0)
    rates = {"omission": 0.04, "fast_guess": 0.1, "guess_time": 0.25}
    model = nigdm.Model(trials, **WIENER, fast_guess="1", rt_range=(0.2, None))
    rt, response = model.trials["rt"].to_numpy(), model.trials["response"].to_numpy()
    guess, slowest, answered = stats.fisk(5, scale=0.25), np.nanmax(rt), response != 0

    def none_by(time):
        return 0.04 + 0.96 * (0.9 * later_than(time) + 0.1 * guess.sf(time))

    decision = np.exp(nigdm.logpdf(rt[answered], response[answered], **TRUE))
    expected = np.full(len(rt), none_by(slowest))
    expected[answered] = 0.96 * (0.9 * decision + 0.1 * guess.pdf(rt[answered]) / 2)
    found = model.log_likelihood(TRUE | rates)
    np.testing.assert_allclose(found, np.log(expected / none_by(0.2)), atol=1e-5)


def test_the_log_likelihood_is_in_the_order_of_the_table_and_needs_every_value():
    trials = experiment().sample(frac=1, random_state=1)
    model = nigdm.Model(trials, **WIENER, v="x + (1|subject)")
    own = {"v_subject": [0.1, -0.2, 0.3, 0.0], "v_sd_subject": 0.3}
    values = {"v": 0.2, "v_x": 0.1, "a": 1.5, "t": 0.2, **own}
    v = 0.2 + 0.1 * trials["x"] + trials["subject"].map({1: 0.1, 2: -0.2, 3: 0.3, 10: 0.0})
    expected = nigdm.logpdf(trials["rt"], trials["response"], v=v, a=1.5, t=0.2)
    np.testing.assert_allclose(model.log_likelihood(values), expected, atol=1e-6)
    assert np.isneginf(model.log_likelihood(values | {"t": 0.5})).any()
    for name in ("a", "v_subject"):
        with pytest.raises(nigdm.InputError, match=f"needs a value for {name}\\."):
            model.log_likelihood({key: x for key, x in values.items() if key != name})
    with pytest.raises(nigdm.InputError, match="a must be"):
        model.log_likelihood(values | {"a": -1})


@pytest.mark.parametrize("deadline", [None, 3.0])
def test_trials_that_are_missed_at_random_are_no_slow_decisions(deadline):
    trials = tidy(v=3.0, a=1.2)
    found = optimum(missed(trials, trials.index % 25 == 0), deadline=deadline)["estimate"]
    clean = optimum(trials)["estimate"]
    assert found["omission"] == pytest.approx(0.04, abs=0.005)
    np.testing.assert_allclose(found[["v", "a", "t"]], clean[["v", "a", "t"]], rtol=0.04)
    assert found["sn"] == pytest.approx(clean["sn"], abs=0.05)


def test_a_deadline_that_is_not_given_is_found():
    trials = tidy(4000, sv=0.8, a=2.2)
    trials = missed(trials, trials["rt"] > 2.5)
    found, told = (optimum(trials, sn=0, deadline=x) for x in (None, 2.5))
    assert (abs(found["estimate"] - told["estimate"]) / told["se"]).max() < 0.2


def test_omission_0_leaves_unanswered_trials_out():
    trials = missed(tidy(100), np.arange(100) < 5)
    with pytest.warns(nigdm.Notice, match="Left out 5 unanswered trials"):
        assert len(nigdm.Model(trials, omission=0).trials) == 95


def test_omission_varies_between_subjects_if_one_misses_far_more():
    trials = tidy(1000).assign(id=np.arange(1000) // 100)
    even, uneven = (missed(trials, x) for x in (trials.index % 33 == 0, trials.index < 30))
    assert nigdm.Model(even, subject="id").spec.given("omission") == "1"
    assert nigdm.Model(uneven, subject="id").spec.given("omission") == "1 + (1|id)"


def test_trials_beyond_a_cut_off_are_censored_and_a_trimmed_table_is_truncated():
    trials, values = tidy(), TRUE | {"omission": 0.0}
    beyond, given = (trials["rt"] > 1.5).to_numpy(), WIENER | {"rt_range": (None, 1.5)}
    density = nigdm.logpdf(trials["rt"], trials["response"], **TRUE)
    censored = nigdm.Model(trials, **given).log_likelihood(values)
    np.testing.assert_allclose(
        censored, np.where(beyond, np.log(later_than(1.5)), density), 0, 1e-5
    )
    truncated = nigdm.Model(trials[~beyond], **given).log_likelihood(TRUE)
    np.testing.assert_allclose(truncated, density[~beyond] - np.log1p(-later_than(1.5)), 0, 1e-5)


def test_a_cut_off_far_beyond_the_slowest_time_truncates_nothing():
    trials = tidy(300)
    found = nigdm.Model(trials, **WIENER, rt_range=(None, 20)).log_likelihood(TRUE | {"a": 9})
    expected = nigdm.logpdf(trials["rt"], trials["response"], **TRUE | {"a": 9})
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize(
    "query",
    [
        "RT > 500 and RT < 1500",
        "500 <= RT <= 1500",
        "not (RT < 500 or RT > 1500 or RT == None)",
        "RT / 1000 < 1.5 & 500 < rt and block == 1",
    ],
)
def test_a_query_on_the_time_is_a_cut_off(query, tmp_path):
    whole = missed(tidy(400), np.arange(400) % 50 == 0).assign(block=1)
    file = whole.assign(rt=1000 * whole["rt"], response=whole["response"].replace(0, np.nan))
    file.rename(columns={"rt": "RT"}).to_csv(tmp_path / "trials.csv", index=False)
    trials = nigdm.read_trials(tmp_path / "trials.csv", query=query)
    assert len(trials) == whole["rt"].between(0.5, 1.5).sum()
    with pytest.warns(nigdm.Notice, match="only times from 0.5 to 1.5 s"):
        model = nigdm.Model(trials, **WIENER)
    told, values = nigdm.Model(whole, **WIENER, rt_range=(0.5, 1.5)), TRUE | {"omission": 0.02}
    assert model.log_likelihood(values).sum() == pytest.approx(told.log_likelihood(values).sum())
    pd.testing.assert_series_equal(model.trials["rt"][: len(trials)], trials["rt"])

    trials.to_parquet(tmp_path / "trials.parquet")
    for changed in (
        trials.iloc[5:],
        trials.assign(x=1),
        pd.read_parquet(tmp_path / "trials.parquet"),
    ):
        other = nigdm.Model(changed)
        assert other.task.rt_range == (0.5, trials["rt"].max())  # time may have run out there
        assert len(other.trials) == len(changed)
    assert nigdm.Model(trials.assign(rt=2 * trials["rt"])).task.rt_range is None


@pytest.mark.parametrize("query", ["rt > 0", "rt != None", "rt < 100", "block == 1"])
def test_a_query_that_cuts_no_time_is_no_cut_off(query):
    table = tidy(100).assign(block=[1, 2] * 50)
    assert nigdm.Model(nigdm.read_trials(table, query=query)).task.rt_range is None


def test_a_query_whose_cut_off_differs_between_rows_gets_a_notice():
    table = tidy(400).assign(limit=[1.0, 2.0] * 200)
    with pytest.warns(nigdm.Notice, match="at different times in different rows"):
        nigdm.read_trials(table, query="rt < limit")


@pytest.mark.parametrize("pauses", [[60], [12, 15, 19, 25, 600]])
def test_stray_pauses_hardly_move_an_estimate(pauses):
    trials = tidy(sv=0.4, lapse=0.05, lapse_max=3.0)
    paused = pd.concat([trials, pd.DataFrame({"rt": np.array(pauses, float), "response": 1})])
    with pytest.warns(nigdm.Notice, match="taken for a pause"):
        assert nigdm.Model(paused).lapse_max == trials["rt"].max()
    clean, found = optimum(trials, sn=0, st=0), optimum(paused, sn=0, st=0)
    assert (abs(found["estimate"] - clean["estimate"]) / clean["se"]).max() < 0.5
    assert nigdm.Model(paused, lapse_max=600).task.contaminants == ()


def test_a_slow_subject_has_no_stray_times():
    trials = pd.concat([tidy(3000).assign(id=1), tidy(40, a=6, v=0.2, t=2).assign(id=2)])
    assert nigdm.Model(trials, subject="id").task.censored_at is None


@given(st.lists(st.floats(0.1, 1000), min_size=1, max_size=60), st.floats(0.01, 100))
def test_at_most_a_tenth_are_stray_whatever_the_unit(times, unit):
    times, subjects = np.array(times), np.zeros(len(times), int)
    slowest = slowest_ordinary(times, subjects)
    assert (times > slowest).sum() <= len(times) // 10
    unit = 2.0 ** round(np.log2(unit))  # which rounds no time
    assert slowest_ordinary(unit * times, subjects) == unit * slowest


def test_a_learner_still_learns_from_a_trial_that_counts_as_an_omission():
    trials = task()
    row = trials.index[trials["response"] != 0][3]
    paused = trials.assign(rt=trials["rt"].mask(trials.index == row, 90.0))
    models = [learner_of(x, rewards="reward") for x in (trials, paused)]
    assert models[1].trials.loc[row, "response"] == 0
    models.append(pickle.loads(pickle.dumps(models[1])))
    values = models[0].simulate(random_seed=1).attrs["truth"]
    values = {name: x for name, x in values.items() if not name.startswith("omission")}
    beliefs = [model.beliefs(values)["mean"] for model in models]
    np.testing.assert_array_equal(beliefs[0], beliefs[1])
    np.testing.assert_array_equal(beliefs[0], beliefs[2])


@pytest.mark.parametrize("t", [0.35, 0.45])
def test_fast_guesses_do_not_pass_for_noise_that_varies(t):
    truth = {"v": 1.5, "a": 1.4, "t": t}
    found = optimum(with_fast_guesses(tidy(4000, **truth, st=0.15, sv=0.5), 0.08))["estimate"]
    np.testing.assert_allclose(found[list(truth)], list(truth.values()), rtol=0.1)
    assert found["fast_guess"] == pytest.approx(0.08, abs=0.03)
    assert found["sn"] < 0.2


@pytest.mark.parametrize("given", [{"fast_guess": 0}, {"lapse": 0.05}, {"lapse_max": 4}])
def test_whoever_has_settled_the_guesses_gets_no_fast_ones(given):
    assert nigdm.Model(with_fast_guesses(tidy(), 0.08), **given).fixed["fast_guess"] == 0


def test_guess_time_needs_fast_guesses():
    with pytest.raises(nigdm.InputError, match="this model has none"):
        nigdm.Model(tidy(100), guess_time="1")


@pytest.mark.parametrize("is_trimmed", [False, True])
def test_the_verdict_asks_about_a_table_that_was_trimmed(is_trimmed):
    trials = tidy()
    trials = trials[trials["rt"] < 1.8] if is_trimmed else trials
    notes = quick_fit(nigdm.Model(trials, **WIENER), draws=20).diagnose().notes
    assert any("Were slow trials removed" in note for note in notes) == is_trimmed


def test_contaminants_go_through_a_fit_and_its_file(tmp_path):
    trials = with_fast_guesses(tidy(600), 0.1)
    trials = missed(trials, trials.index % 20 == 0)
    fit = quick_fit(nigdm.Model(trials, sn=0, rt_range=(None, 2)), draws=50, tune=50)
    fit.save(tmp_path / "fit.nc")
    loaded = nigdm.load(tmp_path / "fit.nc")
    assert record_of(loaded.model.update().spec) == record_of(fit.spec)
    assert str(loaded.model.update(sv=0)) == str(fit.model.update(sv=0))
    shares = nigdm.check_predictions(loaded, draws=40).query("statistic == 'share'")
    omissions = shares.set_index("response").loc["omission"]
    assert omissions["lower"] < omissions["observed"] < omissions["upper"]
    with quiet():
        each = loaded.trial_estimates(draws=20)
    assert np.isfinite(each[["drift", "noise"]]).all(axis=None)
    assert each["p_lapse"][each["rt"] < 0.3].min() > 0.9
    assert each["p_lapse"][each["rt"].between(0.7, 1.2)].max() < 0.2


def test_one_subject_who_guesses_gets_a_rate_of_their_own():
    tables = [tidy(200, seed).assign(id=seed) for seed in range(40)]
    assert nigdm.Model(pd.concat(tables), subject="id").fixed["fast_guess"] == 0
    tables[7] = with_fast_guesses(tables[7], 0.2)
    assert nigdm.Model(pd.concat(tables), subject="id").spec.given("fast_guess") == "1 + (1|id)"


def test_update_says_when_the_default_of_st_changes_with_it():
    with pytest.warns(nigdm.Notice, match="st is fixed at 0.*st='1' keeps it"):
        wiener = nigdm.Model(tidy(100), sn=0).update(sv=0)
    with pytest.warns(nigdm.Notice, match="st is estimated.*st=0 keeps it"):
        wiener.update(sv="1")
    with warnings.catch_warnings(action="error"):
        wiener.update(sv="1", st=0)


@pytest.mark.parametrize("learner", ["nig", "delta"])
def test_a_learner_estimates_st_unless_t_is_0(learner):
    assert "st" not in learner_of(task(), learner).fixed
    assert learner_of(task(), learner, t=0.0).fixed["st"] == 0


def test_the_study_of_the_default_call_on_one_data_set():
    defaults = study_module("defaults")
    table = defaults.one("within", "all", defaults.FIRST_SEED + 6).set_index("name")
    assert table["converged"].all()
    assert table.drop("sn").eval("lower < truth < upper").all()


@pytest.mark.parametrize("query", ["rt > 0.2", "rt > 0", "rt != None"])
def test_a_query_that_removes_timeouts_does_not_bias_a_changed_table(query):
    whole = tidy(4000)
    whole = missed(whole, whole["rt"] > 1.1).replace({"response": {0: np.nan}})
    found = optimum(nigdm.read_trials(whole, query=query).assign(x=1), **WIENER)
    assert (abs(found["estimate"] - pd.Series(TRUE)) / found["se"]).max() < 3


def test_rows_of_instructions_that_a_query_removes_are_no_trials():
    table = pd.concat([pd.DataFrame({"screen": ["welcome"]}), tidy(100).assign(block=1, side="l")])
    model = nigdm.Model(nigdm.read_trials(table, query="rt > 0.01"))
    assert (len(model.trials), model.task.rt_range) == (100, None)


def test_a_deadline_of_one_condition_is_found_and_is_no_effect():
    trials = tidy(4000).assign(c=["calm", "rushed"] * 2000)
    trials = missed(trials, (trials["c"] == "rushed") & (trials["rt"] > 0.9))
    with pytest.warns(nigdm.Notice, match="end abruptly at 0.89.* s where c is rushed"):
        model = nigdm.Model(trials, v="c", a="c", **WIENER)
    effects = (
        model.optimize(random_seed=1).estimates.set_index("parameter").filter(like="[", axis=0)
    )
    assert (effects["estimate"].abs() < 3 * effects["se"]).all()
    with quiet():
        copy = pickle.loads(pickle.dumps(model)).update(a="1")
        simulated = copy.simulate(TRUE | {"v_c": 0, "omission": 0}, random_seed=1)
    slowest = simulated.groupby("c")["rt"].max()
    assert slowest["rushed"] < 0.9 < 2 < slowest["calm"]


def test_a_fast_condition_with_missed_trials_has_no_deadline():
    for seed in range(20):
        trials = tidy(1000, seed, v=np.resize([0.5, 4.0], 1000)).assign(c=["hard", "easy"] * 500)
        trials = missed(trials, trials.index % 15 == 0)
        assert nigdm.Model(trials, v="c").task.censored_by is None
