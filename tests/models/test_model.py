import pickle

import numpy as np
import pandas as pd
import pytest
from designs import WIENER, crossed, experiment, model_of, quiet

import nigdm_pymc as nigdm
from nigdm_pymc.inference.log_likelihood import Likelihood


def test_subject_adds_intercepts_only_where_there_is_no_term():
    text = str(model_of(subject="SUBJECT", v="cond + (cond||subject)", a=1.5, z="1"))
    formulas = dict(
        line.split(None, 1)
        for line in text.split("Formulas\n")[1].split("\nPriors")[0].splitlines()
    )
    assert formulas["v"].startswith("cond + (cond||subject)  ")
    assert formulas["t"].split() == ["1", "+", "(1|subject)", "link:", "log"]
    assert (formulas["a"], formulas["sv"]) == ("fixed at 1.5", "1 (estimated)")
    assert formulas["z"].split() == ["1", "+", "(1|subject)", "link:", "logit"]
    assert "t_sd_subject" in text


def test_a_missing_slope_is_named_but_a_between_subject_predictor_is_not():
    with pytest.warns(nigdm.Notice, match="same effect of cond on v, which") as caught:
        nigdm.Model(experiment(), subject="subject", v="cond + group + (1|subject)")
    assert not any("group" in str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    ("omission", "fate", "kept"),
    [(None, "2 unanswered trials count as omissions", 237), (0, "Left out 2 unanswered", 235)],
)
def test_gaps_and_unanswered_trials_are_counted(omission, fate, kept):
    trials = experiment()
    trials.loc[:2, "x"], trials.loc[10:11, "rt"] = np.nan, np.nan
    with pytest.warns(nigdm.Notice) as caught:
        model = nigdm.Model(trials, v="x", omission=omission)
    text = " ".join(str(warning.message) for warning in caught)
    assert "Left out 3 trials with a missing value: x in 3" in text
    assert fate in text
    assert len(model.trials) == kept
    assert len(trials) == 240


def test_late_trials_are_censored_with_a_notice():
    late = (experiment()["rt"] > 1).sum()
    with pytest.warns(nigdm.Notice, match=f"0 unanswered and {late} late"):
        model = nigdm.Model(experiment(), deadline=1)
    assert (model.trials["response"] == 0).sum() == late


def test_an_index_with_gaps_does_not_misalign_the_predictors():
    shuffled = experiment().sample(frac=1, random_state=1)
    shuffled.index = shuffled.index // 2 * 7
    models = [
        model_of(table, subject="subject", v="x + cond") for table in (experiment(), shuffled)
    ]
    point = np.full(models[0].coefficients.size, 0.1)
    point[models[0].coefficients.labels.index("t_Intercept")] = -1.5
    first, second = (Likelihood(model.spec)(point)[0] for model in models)
    assert first == pytest.approx(second)


def test_milliseconds_are_not_fitted_as_seconds():
    with pytest.warns(nigdm.Notice, match="milliseconds"):
        model = nigdm.Model(experiment().assign(rt=lambda t: 1000 * t["rt"]))
    np.testing.assert_allclose(model.trials["rt"], experiment()["rt"])


@pytest.mark.parametrize(
    ("omission", "fate", "kept"), [(None, "counts as an omission", 240), (0, "is left out", 239)]
)
def test_a_stray_slow_response_is_noticed_and_does_not_set_lapse_max(omission, fate, kept):
    trials = experiment()
    trials.loc[0, "rt"] = 40
    with pytest.warns(nigdm.Notice, match=f"up to 40 s, first in row 0.* {fate}.*lapse_max=40"):
        model = nigdm.Model(trials, omission=omission)
    assert (model.lapse_max, len(model.trials)) == (trials["rt"][1:].max(), kept)
    assert model_of(trials, lapse_max=40).trials["rt"].max() == 40


@pytest.mark.parametrize("no_go", ["lower", "withhold", -1])
def test_the_no_go_response_can_be_named_by_a_label_that_has_no_time(no_go):
    trials = experiment()
    go = trials["response"] == 1
    with quiet():
        table = nigdm.read_trials(
            trials.assign(rt=trials["rt"].where(go), response=np.where(go, "press", "withhold")),
            upper="press",
        )
    model = model_of(table, no_go=no_go)
    assert (model.task.no_go, len(model.trials)) == (-1, 240)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sn": 1.2}, "sn .* must be at least 0 and below 1, not 1.2"),
        ({"a": None}, "must be a number"),
        ({"t": 0.1, "st": 0.3}, "at most 2·t"),
        ({"z": 0.1, "sz": 0.5}, "sz must be at most"),
        ({"subject": "id"}, "no subject column 'id'"),
        ({"stimulus": "side"}, "must be a pair"),
        ({"stimulus": ("cond", "a")}, "must have two values"),
        ({"stimulus": ("side", "up")}, "No trial has the stimulus"),
        ({"deadline": 1500}, "Divide milliseconds"),
        ({"deadline": "cond"}, "must hold deadlines"),
        ({"no_go": "maybe"}, "must name a response"),
        ({"rt_range": (2, 1)}, "from the lower time"),
        ({"rt_range": (50, 60)}, "No trial"),
        ({"lapse_max": -1}, "lapse_max"),
        ({"links": {"a": "probit"}}, "cannot be 'probit'"),
        ({"links": {"a": "logit"}}, "not a share"),
        ({"links": {"z": "logit"}}, "not estimated"),
        ({"centred": {"v_subject": True}}, "no random-effect term"),
        ({"trial_effects": "sampled"}, "needs lapse=0"),
        ({"v": 1, "a": 1, "t": 0.1, **WIENER}, "at least one parameter"),
    ],
)
def test_a_bad_argument_names_its_fault(arguments, message):
    with pytest.raises(nigdm.InputError, match=message):
        model_of(**arguments)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"draws": 0}, "draws"),
        ({"target_accept": 2.0}, "between 0 and 1"),
        ({"sampler": "stan"}, "no sampler"),
        ({"random_seed": -1}, "seed"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(nigdm.InputError, match=message):
        model_of().fit(**settings)


def test_an_impossible_fixed_t_is_refused_before_sampling():
    with pytest.raises(nigdm.InputError, match=r"t is fixed at 0.6 s, but a response took only"):
        model_of(t=0.6, lapse=0).fit()


def test_a_design_simulates_the_values_that_it_is_given():
    model = model_of(crossed(20_000, cond=["a", "b"]), v="cond", **WIENER)
    trials = model.simulate({"v_Intercept": 1, "v_cond[b]": -0.5, "a": 2, "t": 0.3}, random_seed=1)
    for drift, (_, part) in zip((1, 0.5), trials.groupby("cond"), strict=True):
        # The Wiener process from the middle of two boundaries that are 2 apart
        assert part["response"].mean() == pytest.approx(np.tanh(drift), abs=0.02)
        assert part["rt"].mean() == pytest.approx(0.3 + np.tanh(drift) / drift, abs=0.02)
    assert trials.attrs["truth"]["v_cond[b]"] == -0.5
    with pytest.raises(nigdm.InputError, match="nothing to fit"):
        model.fit()


def test_group_effects_are_drawn_with_their_sds_and_correlation():
    model = model_of(
        crossed(1, subject=range(3000), x=[0, 1]), v="(x|subject)", a=1, t=0.3, **WIENER
    )
    values = {"v": 1, "v_sd_subject": 0.5, "v_x_sd_subject": 0.2, "v_corr_subject": 0.6}
    truth = model.simulate(values, random_seed=1).attrs["truth"]
    effects = [
        [truth[f"{name}[{k}]"] for k in range(3000)] for name in ("v_subject", "v_x_subject")
    ]
    np.testing.assert_allclose(np.cov(effects), [[0.25, 0.06], [0.06, 0.04]], rtol=0.1)


def test_simulation_is_seeded_and_names_what_it_draws():
    model = model_of(subject="subject", st="1")
    pd.testing.assert_frame_equal(model.simulate(random_seed=1), model.simulate(random_seed=1))
    with pytest.warns(nigdm.Notice, match="No value was given for v_sd_subject"):
        model.simulate({"v": 1}, random_seed=1)
    for values, message in [
        ({"q": 1}, "not estimated"),
        ({"sn": 2}, "sn must be .* not 2"),
        ({"st": -1}, "st must be .* not -1"),
        ({"a": -1}, "log link"),
    ]:
        with quiet(), pytest.raises(nigdm.InputError, match=message):
            model.simulate(values, random_seed=1)


def test_a_model_can_be_sent_to_another_process():
    model = model_of(
        subject="subject", v="scale(x) + (cond|subject)", deadline="limit", no_go="lower", sz="side"
    )
    copy = pickle.loads(pickle.dumps(model))
    assert str(copy) == str(model)
    pd.testing.assert_frame_equal(copy.simulate(random_seed=1), model.simulate(random_seed=1))


def test_a_default_slope_keeps_a_number_as_a_factor():
    model = model_of(subject="subject", v="C(item)")
    assert model.spec.given("v") == "C(item) + (C(item)|subject)"
