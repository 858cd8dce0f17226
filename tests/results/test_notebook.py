"""Longer chains, changed models, and what a notebook shows."""

import copy
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from designs import QUICK, WIENER, experiment, model_of, quick_fit, quiet
from families.learning.tasks import learner_of, task
from results.studied import drift_fit, study

import nigdm_pymc as nigdm
from nigdm_pymc.specification.build import record_of

pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice")
SILENT = {"progressbar": False, "cores": 1, "random_seed": 1}


def extended(fit, draws):
    with quiet():
        return fit.extend(draws, **SILENT)


def test_extended_chains_keep_their_draws_and_go_on_in_the_same_posterior():
    long = drift_fit(0.3)
    short = quick_fit(long.model, draws=30)
    longer = extended(short, 2000)
    assert (short.run["draws"], longer.run["draws"], longer.vectors().shape[1]) == (30, 2030, 2030)
    np.testing.assert_array_equal(longer.vectors()[:, :30], short.vectors())
    assert longer.idata["sample_stats"].isel(draw=slice(30)).equals(short.idata["sample_stats"])
    columns = ["mean", "sd"]
    np.testing.assert_allclose(longer.summary()[columns], long.summary()[columns], atol=0.015)
    assert (short.diagnose().ok, longer.diagnose().ok) == (False, True)
    np.testing.assert_array_equal(extended(short, 2000).vectors(), longer.vectors())


def test_auto_goes_on_until_a_loaded_fit_converges(tmp_path):
    study().save(tmp_path / "fit.nc")
    longer = extended(nigdm.load(tmp_path / "fit.nc"), "auto")
    assert (study().diagnose().ok, longer.diagnose().ok) == (False, True)
    longer.save(tmp_path / "longer.nc")
    assert nigdm.load(tmp_path / "longer.nc").run == longer.run


def test_another_sampler_s_energy_is_put_on_the_same_scale_and_its_divergences_stay():
    fit = quick_fit(drift_fit(0.3).model, draws=500, sampler="nutpie")
    statistics = fit.idata["sample_stats"]
    statistics["energy"], statistics["lp"] = statistics["energy"] + 50, statistics["lp"] - 50
    assert extended(fit, 500).diagnose().ok
    statistics["lp"] = statistics["lp"] + 50
    statistics["energy"] = statistics["energy"] + 10 * statistics["chain"]
    assert extended(fit, 500).diagnose().ok
    statistics["diverging"][0, 3] = True
    assert extended(fit, 10).diagnose().divergences == 1


def test_groups_of_the_earlier_draws_are_left_out_with_a_notice():
    fit = quick_fit(drift_fit(0.3).model, draws=500)
    fit.add_log_likelihood()
    fit.add_prior(10)
    with pytest.warns(nigdm.Notice, match="lacks log_likelihood"):
        longer = fit.extend(500, **SILENT)
    assert ("prior" in longer.idata, "log_likelihood" in longer.idata) == (True, False)
    for draws in (0, 2.5, "more", 10**6 + 1):
        with pytest.raises(nigdm.InputError, match="draws must be"):
            fit.extend(draws)


BASE = {
    "subject": "subject",
    "v": "x + (0 + x|subject) + (1|subject)",
    "z": "1 + (1|subject)",
    "a": "cond",
}
CHOSEN = {"priors": {"a_cond": "Normal(0, 0.1)", "t": "Gamma(3, 8)"}, "links": {"t": "softplus"}}


@pytest.mark.parametrize("copied", [False, True])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"sv": 0, "st": "side"},
        {"priors": {"sv": "HalfNormal(2)"}},
        {"links": {"a": "identity"}},
        {"deadline": 1.0},
        {"trials": experiment()[::2]},
    ],
    ids=lambda changes: " ".join(changes),
)
def test_an_update_is_the_model_that_those_arguments_give(changes, copied):
    model = model_of(**BASE, **CHOSEN)
    before, model = record_of(model.spec), copy.deepcopy(model) if copied else model
    found, expected = model.update(**changes), model_of(**BASE | CHOSEN | changes)
    assert type(found) is nigdm.Model
    assert (record_of(found.spec), record_of(model.spec)) == (record_of(expected.spec), before)
    pd.testing.assert_frame_equal(found.trials, expected.trials)


def test_only_an_earlier_prior_may_lose_its_coefficient():
    model = model_of(a="cond", **CHOSEN)
    with pytest.warns(
        nigdm.Notice, match=r"no use for links\['t'\], priors\['a_cond'\], priors\['t"
    ):
        assert record_of(model.update(a="1", t=0.2).spec) == record_of(model_of(t=0.2).spec)
    with pytest.warns(nigdm.Notice, match="replace all earlier ones, including that of a_cond, t"):
        model.update(priors={"sv": "HalfNormal(2)"})
    with pytest.raises(nigdm.InputError, match="prior for 'v_x'"):
        model.update(priors={"v_x": "Normal(0, 1)"})
    with pytest.raises(nigdm.InputError, match="Did you mean 'priors'"):
        model.update(prior={})


def test_trials_that_were_cut_come_back_or_are_asked_for():
    model = model_of(rt_range=(0.5, 1.5))
    assert len(model.update(rt_range=None).trials) == len(experiment()) > len(model.trials)
    with pytest.warns(nigdm.Notice, match="holds only the trials that were fitted"):
        copied = copy.deepcopy(model).update(sv=0)
    with pytest.raises(nigdm.InputError, match="whole table"):
        copied.update(rt_range=None)


@pytest.mark.parametrize("copied", [False, True])
def test_an_updated_learner_still_learns_from_the_trials_that_are_not_fitted(copied):
    model = learner_of(task(), sv="1", rt_range=(0.4, 1.4))
    model = copy.deepcopy(model) if copied else model
    with pytest.warns(nigdm.Notice, match="nig learner has no sv"):
        found = model.update(learner="nig", z="1")
    expected = learner_of(task(), "nig", z="1", rt_range=(0.4, 1.4))
    assert len(expected.spec.learner.left_out) > 3
    assert record_of(found.spec) == record_of(expected.spec)
    with pytest.raises(nigdm.InputError, match="no parameter 'v'"):
        model.update(v="1")


class Tags(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_a_notebook_shows_users_text_as_text():
    script, column = "<script>alert(1)</script>", "<img src=x>"
    trials = experiment().replace({"right": script}).rename(columns={"side": column})
    trials[column] = pd.Categorical(trials[column], ["left", script])
    model = model_of(trials, v=f"`{column}`", stimulus=(column, script), **WIENER)
    with quiet():
        fit = model.fit(**QUICK | {"draws": 10})
    for shown in (model, fit, fit.diagnose()):
        page = Tags(shown)
        assert not page.tags & {"script", "img"}
        assert script in page.text
    assert "Normal(0, 3)" in Tags(model).text
    assert f"{fit.summary().loc['a', 'mean']:.3f}" in Tags(fit).text
    assert fit.diagnose().headline in Tags(fit).text
