"""Ratings as people record them, and the arguments of ConfidenceModel."""

import functools
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from designs import crossed, quiet

import nigdm_pymc as nigdm
from nigdm_pymc.families.confidence.reversed_scale import reversed_scale

pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice")
PLAIN = {"sv": 0, "st": 0, "lapse": 0, "rating": "conf"}
VALUES = {"v": 1, "a": 1.5, "t": 0.3, "post_time": 0.5, "criteria": 1, "gap_1": 0.8}
WORDS = ["none", "some", "full"]


@functools.cache
def _trials():
    with quiet():
        design = crossed(30, id=[1, 2, 3], cue=["a", "b"])
        model = nigdm.ConfidenceModel(design, **PLAIN | {"rating": ("conf", [1, 2, 3])})
        return model.simulate(VALUES, random_seed=1)


def recoded(levels):
    return _trials().assign(conf=np.array(levels, dtype=object)[_trials()["conf"] - 1].tolist())


def model_of(trials=None, **arguments):
    return nigdm.ConfidenceModel(_trials() if trials is None else trials, **PLAIN | arguments)


def as_categories(trials, levels, ordered=True):
    return trials.assign(conf=pd.Categorical(trials["conf"], levels, ordered))


@pytest.mark.parametrize(
    ("make", "rating"),
    [
        (lambda: recoded([50, 75, 100]), "conf"),
        (lambda: recoded([0, 0.5, 1]), "CONF"),
        (lambda: recoded([-1, 0, 1]), "conf"),
        (lambda: recoded(["8", "9", "10"]), "conf"),
        (lambda: as_categories(recoded(["8", "9", "10"]), ["10", "8", "9"], False), "conf"),
        (lambda: as_categories(recoded(WORDS), WORDS), "conf"),
        (lambda: recoded(WORDS), ("conf", ["None", "Some", "Full"])),
        (lambda: recoded([3, 2, 1]), ("conf", [3, 2, 1])),
        (lambda: _trials().assign(conf=pd.cut(_trials()["conf"], 3)), "conf"),
    ],
)
def test_any_ordered_coding_gives_one_likelihood_and_comes_back_in_simulations(make, rating):
    model = model_of(make(), rating=rating)
    np.testing.assert_allclose(model.log_likelihood(VALUES), model_of().log_likelihood(VALUES))
    again = model.update(trials=model.simulate(VALUES, random_seed=1))
    np.testing.assert_array_equal(again.spec.trials.observed()["rating"], _trials()["conf"])
    assert str(pickle.loads(pickle.dumps(model))) == str(model)


def _with_cell(value, trials=None, row=7):
    conf = (_trials() if trials is None else trials)["conf"].astype(object)
    conf[row] = value
    return _trials().assign(conf=conf.infer_objects())


def _of_both_sides_with_a_slip():
    trials = _trials().assign(response=[1, -1] * 90).eval("conf = conf * response")
    trials.loc[7, "conf"] *= -1
    return trials


@pytest.mark.parametrize(
    ("make", "arguments", "message"),
    [
        (lambda: recoded(WORDS), {}, r"'none'.*no order.*rating=\(\"conf\""),
        (lambda: as_categories(recoded(WORDS), WORDS, False), {}, "no order"),
        (lambda: _trials().assign(conf=np.arange(180) % 11), {}, "11 different ratings.*pd.cut"),
        (lambda: _trials().assign(conf=np.linspace(0, 1, 180)), {}, "180 different.*bins"),
        (lambda: _trials().assign(conf=2), {}, "only the rating 2"),
        (lambda: _trials().assign(conf=np.nan), {}, "no rating with a response"),
        (lambda: _with_cell("late"), {}, "'late' among its numbers, first in row 7"),
        (lambda: _with_cell(99), {}, "99 lies apart.*row 7.*empty those cells"),
        (lambda: _with_cell(-1), {}, "-1 lies apart"),
        (lambda: _with_cell(-1, recoded([0, 1, 2])), {}, "-1 lies apart"),
        (
            lambda: _with_cell(98, _with_cell(99), 9),
            {},
            "98, 99 lie apart.* 1, 2, 3, first in row 7",
        ),
        (lambda: _with_cell(999, _with_cell(99), 9), {}, "99, 999 lie apart"),
        (lambda: _with_cell(-9, _with_cell(99), 9), {}, "-9, 99 lie apart"),
        (_of_both_sides_with_a_slip, {}, "only one response.*Fold"),
        (_trials, {"post_time": 2.0, "simultaneous": True}, "post_time is fixed at 2 s"),
        (lambda: _with_cell(5), {"rating": ("conf", [1, 2, 3])}, "'5' in row 7"),
        (lambda: _trials().eval("conf = conf * response"), {}, "only one response.*Fold"),
        (_trials, {"rating": "confidence"}, "no rating column 'confidence'"),
        (_trials, {"rating": "response"}, "holds the time or the response"),
        (_trials, {"rating": None}, "must name the column"),
        (_trials, {"rating": ("conf", [1, 1, 2])}, "only once"),
        (_trials, {"criteria": [1.0]}, "ratings of 1 to 2.*Give 2 criteria"),
        (_trials, {"criteria": [1.0, 0.5]}, "must rise"),
        (_trials, {"criteria": [1.0, 1.0]}, "must rise"),
        (_trials, {"criteria": [*range(10)]}, "1 to 9 numbers"),
        (_trials, {"simultaneous": "no"}, "True or False"),
        (_trials, {"v": "conf"}, "conf is what the model explains"),
        (_trials, {"v": "response"}, "response is what the model explains"),
        (_trials, {"v": "response", "criteria": "response"}, "v belongs to the whole trial"),
    ],
)
def test_what_cannot_be_a_rating_is_refused_with_a_remedy(make, arguments, message):
    with pytest.raises(nigdm.InputError, match=message):
        model_of(make(), **arguments)


@pytest.mark.parametrize("blank", [np.nan, "", "NA", "None"])
def test_a_trial_with_no_rating_keeps_its_choice_and_time(blank):
    with pytest.warns(nigdm.Notice, match="1 trial had a response and no rating, first in row 7"):
        model = model_of(_with_cell(blank))
    expected = nigdm.logpdf(*_trials().loc[7, ["rt", "response"]], v=1, a=1.5, t=0.3)
    assert model.log_likelihood(VALUES)[7] == pytest.approx(expected)
    assert model.simulate(VALUES, random_seed=2)["conf"].isna().tolist() == [
        k == 7 for k in range(180)
    ]
    assert model.predict(draws=2, random_seed=1)["conf"].notna().all()


@pytest.mark.parametrize(
    ("make", "arguments", "message"),
    [
        (lambda: recoded([0, 50, 75]), {}, "the rating is 0"),
        (_trials, {"post_time": 500}, "milliseconds"),
    ],
)
def test_what_may_be_a_mistake_gets_a_notice(make, arguments, message):
    with pytest.warns(nigdm.Notice, match=message):
        model_of(make(), **arguments)


@pytest.mark.parametrize(
    ("reversed_for", "caution"),
    [([], "^$"), ([1, 2, 3], r"^In these data.*\[3, 2, 1\]"), ([2], "^For id 2, .*reversed")],
)
@pytest.mark.parametrize("stimulus", [None, ("side", "right")])
def test_a_reversed_scale_is_found_for_all_or_for_one(reversed_for, caution, stimulus):
    design = crossed(200, id=[1, 2, 3], side=["left", "right"])
    model = model_of(design, rating=("conf", [1, 2, 3]), stimulus=stimulus)
    trials = model.simulate(VALUES | {"post_time": 1}, random_seed=1)
    trials["conf"] = trials["conf"].mask(trials["id"].isin(reversed_for), 4 - trials["conf"])
    assert re.search(caution, reversed_scale(model.update(trials=trials, subject="id").spec))
    if len(reversed_for) == 3:
        with pytest.warns(nigdm.Notice, match="may be reversed"):
            model.update(trials=trials).optimize(random_seed=1)


def test_mean_ratings_rise_with_confidence_however_the_scale_runs():
    def means(model):
        table = nigdm.check_predictions(model, draws=40)
        return table.query("statistic == 'mean rating'")["observed"].to_numpy()

    backwards = model_of(recoded([3, 2, 1]), rating=("conf", [3, 2, 1]))
    assert len(means(backwards))
    np.testing.assert_array_equal(means(backwards), means(model_of()))


def test_a_criterion_that_the_likelihood_drives_to_infinity_is_no_maximum():
    model = model_of(recoded([2, 2, 3]), rating=("conf", [1, 2, 3]))
    with pytest.warns(nigdm.ConvergenceWarning, match="No clear maximum"):
        assert not model.optimize(prior=False, random_seed=1).converged


def test_an_uneven_scale_of_probabilities_has_no_code():
    levels = (50, 75, 90, 95, 100)
    assert model_of(_trials().assign(conf=levels * 36)).spec.family.ratings.levels == levels


def test_what_an_unanswered_trial_holds_is_no_level():
    trials = _with_cell(-9)
    trials.loc[7, ["rt", "response"]] = np.nan, 0
    with pytest.warns(nigdm.Notice, match="1 trial with no recorded response"):
        model = model_of(trials)
    assert model.spec.family.ratings.levels == (1, 2, 3)


def test_a_file_in_any_dress_gives_the_same_likelihood(tmp_path):
    text = recoded(["Low", "mid", "HIGH"]).to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "t.csv").write_text(text.replace("Low", "low", 3).replace("conf", "Conf", 1))
    model = model_of(tmp_path / "t.csv", rating=("conf", ["low", "mid", "high"]))
    np.testing.assert_allclose(model.log_likelihood(VALUES), model_of().log_likelihood(VALUES))


def test_the_gaps_take_the_formula_of_the_criteria_unless_it_is_arithmetic():
    linear = model_of(subject="id", criteria="cue")
    assert linear.spec.given("gap_1") == "cue + (cue|id)"
    assert linear.update(gap_1="1").spec.given("gap_1") == "1 + (1|id)"
    defined = {"define": {"c": "1"}, "priors": {"c": "Normal(1, 1)"}}
    assert model_of(criteria="c + 0.1 * id", **defined).spec.given("gap_1") == "1"


def test_a_copy_can_free_its_criteria_and_gain_or_lose_visibility():
    copied = pickle.loads(pickle.dumps(model_of(criteria=[0.6, 1.4])))
    assert (copied.fixed["criteria"], copied.fixed["gap_1"]) == pytest.approx((1, 0.8))
    free = copied.update(criteria="cue", weight="1")
    assert [free.spec.given(x) for x in ("gap_1", "visibility_noise")] == ["cue", "1"]
    with pytest.warns(nigdm.Notice, match="visibility has no part"):
        assert "visibility_sv" not in free.update(weight=1, visibility_sv="1").names


def test_each_response_has_its_own_criteria_in_the_likelihood_and_in_simulations():
    model = model_of(criteria="0 + response")
    values = {name: VALUES[name] for name in ("v", "a", "t", "post_time")}
    own = {"criteria_response": [3, -1], "gap_1_response": np.log([0.5, 1])}
    is_upper = _trials()["response"] == 1
    upper, lower = (
        model_of(criteria=c).log_likelihood(values) for c in ([-1.5, -0.5], [2.75, 3.25])
    )
    np.testing.assert_allclose(model.log_likelihood(values | own), np.where(is_upper, upper, lower))
    means = model.simulate(values | own, random_seed=1).groupby("response")["conf"].mean()
    assert means[1] > 2.9 > 1.1 > means[-1]
    assert "response" not in nigdm.check_predictions(model, draws=40).columns[:-7]


def test_a_learner_rates_its_choices():
    design = nigdm.bandit_design([0.8, 0.2], trials=30, blocks=2, random_seed=1)
    rule = nigdm.Learning(
        start={"Q": 0.5},
        update={"Q": "Q + 0.3 * seen * (reward - Q)"},
        trial="trial",
        block="block",
        options=["upper", "lower"],
        rewards=[name for name in design if "reward" in name],
    )
    given = {"learning": rule, "v": "4 * (Q_upper - Q_lower)", "criteria": "2 - Q_upper"}
    model = model_of(design, **given | {"rating": ("conf", [1, 2, 3])})
    values = {name: VALUES[name] for name in ("a", "t", "post_time", "gap_1")}
    played = model.simulate(values, random_seed=1)
    assert {*played["conf"]} == {1, 2, 3}
    assert np.isfinite(model.update(trials=played).log_likelihood(values)).all()
    with pytest.raises(nigdm.InputError, match="learns cannot give each response"):
        model.update(criteria="response")
