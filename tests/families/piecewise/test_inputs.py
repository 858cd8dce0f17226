"""Stages as people have them, and what is said of those that cannot be right."""

import numpy as np
import pandas as pd
import pytest
from designs import quiet
from families.piecewise.oracle import log_density
from families.piecewise.tasks import ON, TRUTH, gaze_task, loud_model, model_of
from helpers import ROOT
from scipy import io

import nigdm_pymc as nigdm

KRAJBICH = ROOT.parent / "shared/data/krajbich2010.mat"
pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice")


def expected():
    return model_of(*gaze_task()).log_likelihood(TRUTH)


def said(*tables, **arguments):
    return " ".join(model_of(*tables, **arguments).notices)


def with_lists():
    trials, fixations = gaze_task()
    return trials.merge(fixations.groupby(ON).agg(list).reset_index(), on=ON)


def test_each_trial_gets_its_own_stages_and_clean_tables_get_no_notice():
    trials, fixations = gaze_task()
    model = model_of(trials, fixations)
    own = fixations.groupby(ON)
    for row, found in zip(trials[:8].itertuples(), model.log_likelihood(TRUTH), strict=False):
        stages = own.get_group((row.id, row.trial))
        both = (row.left - 0.3 * row.right, 0.3 * row.left - row.right)
        drifts = 0.4 * np.where(stages["item"] == 1, *both)
        plain = log_density(row.rt - 0.3, row.response, drifts, stages["duration"], 2.4, 0.5, 200)
        assert found == pytest.approx(plain, abs=1e-4)
    assert said(trials, fixations, subject="id") == ""
    shown = model.stages_of()[[*fixations]].reset_index(drop=True)
    pd.testing.assert_frame_equal(shown, fixations)


def _long(_):
    trials, fixations = gaze_task()
    return (fixations.merge(trials, on=ON),)


def _long_twice(folder):
    return _long(folder) * 2


def _outcome_in_the_last_row(folder):
    (long,) = _long(folder)
    long.loc[long.duplicated(ON, keep="last"), ["rt", "response"]] = np.nan
    return (long,)


def _milliseconds(_):
    trials, fixations = gaze_task()
    return trials, fixations.assign(duration=(1000 * fixations["duration"]).round().astype(int))


def _shuffled_with_a_count(_):
    trials, fixations = gaze_task()
    fixations["fix_num"] = fixations.groupby(ON).cumcount()
    return trials, fixations.sample(frac=1, random_state=1)


def _interleaved(_):
    trials, fixations = gaze_task()
    return trials, fixations.iloc[np.argsort(fixations.groupby(ON).cumcount(), kind="stable")]


def _padded_keys(_):
    trials, fixations = gaze_task()
    return trials, fixations.assign(id="0" + fixations["id"].astype(str))


def _untidy_file(folder):
    trials, fixations = gaze_task()
    text = fixations.rename(columns={"duration": "Duration", "id": "ID"}).to_csv(
        sep=";", decimal=",", index=False
    )
    (folder / "looks.csv").write_text(f"Fixation report\n\n{text}\n\n", encoding="utf-8-sig")
    return trials, folder / "looks.csv"


def _workbook(folder):
    trials, fixations = gaze_task()
    with pd.ExcelWriter(folder / "study.xlsx") as book:
        trials.to_excel(book, sheet_name="trials", index=False)
        fixations.to_excel(book, sheet_name="looks", index=False)
    return nigdm.read_trials(folder / "study.xlsx"), folder / "study.xlsx"


def _lists_in_a_file(folder):
    with_lists().to_csv(folder / "lists.csv", index=False)
    return (nigdm.read_trials(folder / "lists.csv"),)


def _matlab(folder):
    table = with_lists()
    io.savemat(folder / "study.mat", {"study": {name: table[name].to_numpy() for name in table}})
    return (nigdm.read_trials(folder / "study.mat"),)


def _own_table_saved(folder):
    model_of(*gaze_task()).trials.to_csv(folder / "own.csv", index=False)
    return (nigdm.read_trials(folder / "own.csv"),)


FORMS = [
    _long,
    _long_twice,
    _outcome_in_the_last_row,
    _milliseconds,
    _shuffled_with_a_count,
    _interleaved,
    _padded_keys,
    _untidy_file,
    _workbook,
    _lists_in_a_file,
    _matlab,
    _own_table_saved,
    lambda _: (with_lists(),),
    lambda _: (gaze_task()[0], with_lists()),
]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_likelihood(form, tmp_path):
    np.testing.assert_allclose(model_of(*form(tmp_path)).log_likelihood(TRUTH), expected())


def test_what_is_converted_is_said(tmp_path):
    assert "read as milliseconds" in said(*_milliseconds(tmp_path))
    assert "sorted by 'fix_num'" in said(*_shuffled_with_a_count(tmp_path))
    assert "stages of 60 trials" in said(*_long(tmp_path))


@pytest.mark.skipif(not KRAJBICH.exists(), reason="needs the public data")
@pytest.mark.parametrize("stages", [None, KRAJBICH])
def test_krajbich_s_file_has_the_known_likelihood(stages):
    trials = nigdm.read_trials(KRAJBICH, response="choice", upper=1)
    v = "d * where(fixitem == 1, itemval_1 - theta * itemval_2, theta * itemval_1 - itemval_2)"
    given = {"on": ["element", "trialnum"], "duration": "fixdur", "lapse_max": trials["rt"].max()}
    model = model_of(trials, stages, v=v, lapse=0.008, **given)
    found = model.log_likelihood({"d": 0.253, "theta": 0.483, "a": 3.123, "t": 0.314})
    assert (len(found), len(model.stages_of())) == (3791, 12181)
    assert found.sum() == pytest.approx(-7027.4, abs=0.05)


def test_a_trial_with_no_stages_and_a_stage_with_no_trial_are_named():
    trials, fixations = gaze_task()
    model = model_of(trials, fixations.query("not (id == 2 and trial == 3)"))
    assert "1 trial with no stages, in row 5 (id 2, trial 3)" in model.notices[0]
    np.testing.assert_allclose(model.log_likelihood(TRUTH), np.delete(expected(), 5))
    first = fixations.query("id == 2 and trial == 30").index[0]
    assert f"with no trial, in row {first} (id 2, trial 30)" in said(trials[:-1], fixations)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (-0.1, "is negative in row 0 \\(id 1, trial 1\\)"),
        (np.nan, "is not a number in row 0"),
        ("long", "is not a number in row 0"),
        (np.inf, "is infinite before"),
        (450.0, "two units.* row 0"),
    ],
)
def test_a_wrong_duration_is_refused(value, message):
    trials, fixations = gaze_task()
    fixations["duration"] = [value, *fixations["duration"][1:]]
    with pytest.raises(nigdm.InputError, match=message):
        loud_model(trials, fixations)


def test_stages_that_far_outlast_the_response_are_named():
    trials, fixations = gaze_task()
    fixations.loc[0, "duration"] = 30
    assert "1 trial far outlast the response, in row 0 (id 1, trial 1)" in said(trials, fixations)


def test_durations_in_samples_get_a_notice():
    trials, fixations = gaze_task()
    assert "not in samples" in said(trials, fixations.eval("duration = duration * 500"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"on": None}, "Name the columns .* 'id', 'trial'"),
        ({"on": "trial", "subject": "id"}, "Add 'id' to on="),
        ({"on": ["id", "left"]}, "In the stages: There is no on column 'left'"),
        ({"duration": "length"}, "no duration column 'length'"),
        ({"duration": 0.3}, "parameter only with a number of stages"),
        ({"a": "item"}, "a belongs to the whole trial"),
        ({"stages": 1, "on": None}, "number of stages must be a whole number from 2"),
        ({"stages": 2}, "With their number, leave it out"),
        ({"stages": {"item": [1]}}, "stages must be a table or a file"),
        ({"stages": None}, "There are no stages"),
    ],
)
def test_wrong_arguments_are_refused(arguments, message):
    trials, fixations = gaze_task()
    with pytest.raises(nigdm.InputError, match=message):
        loud_model(trials, **{"stages": fixations} | arguments)


def test_tables_that_do_not_go_together_are_refused(tmp_path):
    trials, fixations = gaze_task()
    with pytest.raises(nigdm.InputError, match="No stage belongs to any trial"):
        loud_model(trials, fixations.assign(id="s" + fixations["id"].astype(str)))
    with pytest.raises(nigdm.InputError, match="differ in rt or response"):
        loud_model(*_long(tmp_path), on="trial")
    lists = with_lists()
    lists.at[4, "item"] = [*lists.at[4, "item"], 1]
    with pytest.raises(nigdm.InputError, match="differ in length, in row 4"):
        loud_model(lists)
    with pytest.raises(nigdm.InputError, match="5,001 stages, and the limit is 5,000"):
        loud_model(trials[:1], fixations.loc[[0] * 5001])


@pytest.mark.parametrize("v", [None, "item"])
def test_a_stage_without_a_value_that_the_drift_needs_is_refused(v):
    trials, fixations = gaze_task()
    fixations.loc[1, "item"] = np.nan
    linear = {"v": v, "define": None, "priors": None} if v else {}
    with pytest.raises(nigdm.InputError, match=r"no 'item'.* row 0 \(id 1, trial 1\)"):
        loud_model(trials, fixations, **linear)


def test_a_cut_off_is_refused_only_where_it_needs_unrecorded_stages():
    trials, fixations = gaze_task(400)
    with pytest.raises(nigdm.InputError, match="stages that were never recorded"):
        loud_model(trials.query("rt < 1.5"), fixations, rt_range=(0.4, 1.5))
    whole = model_of(trials, fixations, rt_range=(0.4, 1.5))
    queried = model_of(nigdm.read_trials(trials, query="rt > 0.4 and rt < 1.5"), fixations)
    sums = [x.log_likelihood(TRUTH | {"omission": 0.01}).sum() for x in (whole, queried)]
    assert sums[0] == pytest.approx(sums[1], abs=1e-6)
    fixations.loc[~fixations.duplicated(ON, keep="last"), "duration"] = np.inf
    assert model_of(trials.query("rt < 1.5"), fixations, rt_range=(0.4, 1.5)).task.rt_range


def test_labels_keep_their_order_and_codes_are_not_averaged():
    trials, fixations = gaze_task()
    assert model_of(trials, fixations).spec.predictor_columns["item"]
    sides = pd.Categorical.from_codes(fixations["item"] - 1, ["z", 'a, "b"'])
    model = model_of(trials, fixations.assign(side=sides), v="side", define=None, priors=None)
    assert 'v_side[a, "b"]' in model.update().coefficients.labels


def test_stimulus_coding_reverses_every_stage():
    trials, fixations = gaze_task()
    trials["side"] = np.resize(["up", "down"], len(trials))
    trials["response"] *= np.where(trials["side"] == "up", 1, -1)
    model = model_of(trials, fixations, stimulus=("side", "up"))
    np.testing.assert_allclose(model.log_likelihood(TRUTH), expected(), atol=1e-9)


def test_a_number_of_stages_is_a_table_of_their_durations():
    trials, _ = gaze_task()
    table = pd.DataFrame({"id": [1, 1, 2, 2], "duration": [0.25, np.inf] * 2})
    with quiet():
        counted = nigdm.PiecewiseModel(trials, stages=2, st=0, lapse=0)
        listed = nigdm.PiecewiseModel(
            trials, stages=table, on="id", v="0 + C(stage)", st=0, lapse=0
        )
    values = {"v_C(stage)": [1.0, -0.5], "a": 2.0, "t": 0.3}
    found = counted.log_likelihood(values | {"duration": 0.25})
    np.testing.assert_allclose(found, listed.log_likelihood(values))
    assert "stages have no effect" in " ".join(counted.update(v="1").notices)


def with_onsets(name="onset", unit=1):
    trials, fixations = gaze_task()
    ends = fixations.groupby(ON)["duration"].cumsum()
    return trials, fixations.assign(**{name: (unit * (ends - fixations["duration"])).round(3)})


@pytest.mark.parametrize("name", ["CURRENT_FIX_START", "timestamp", "order", "fix_id", "stage"])
def test_a_column_may_give_the_order(name):
    trials, fixations = with_onsets(name)
    model = model_of(trials, fixations.sample(frac=1, random_state=1))
    np.testing.assert_allclose(model.log_likelihood(TRUTH), expected())


def test_shuffled_rows_with_no_order_get_a_notice(tmp_path):
    trials, fixations = gaze_task()
    assert "do not stand together" in said(trials, fixations.sample(frac=1, random_state=1))
    assert "do not stand together" in said(_long(tmp_path)[0].sort_values("item"))


@pytest.mark.parametrize("unit", [1, 1000])
def test_the_time_before_the_stimulus_is_left_out(unit):
    trials, fixations = with_onsets(unit=unit)
    assert said(trials, fixations, subject="id") == ""
    first = fixations["onset"] == 0
    cross = fixations[first].assign(item=1, onset=-0.4 * unit, duration=0.3)
    fixations.loc[first, ["onset", "duration"]] += [-0.1 * unit, 0.1]
    model = model_of(trials, pd.concat([cross, fixations]).sort_index(kind="stable"))
    assert "60 trials begin before 0" in " ".join(model.notices)
    for each in model, model.update(trials=model.trials, stages=None):
        np.testing.assert_allclose(each.log_likelihood(TRUTH), expected())


def test_onsets_that_count_back_from_the_response_only_give_the_order():
    trials, fixations = with_onsets()
    fixations["onset"] -= fixations.groupby(ON)["duration"].transform("sum")
    np.testing.assert_allclose(model_of(trials, fixations).log_likelihood(TRUTH), expected())


def test_gaps_and_overlaps_are_said():
    trials, fixations = with_onsets()
    assert "20% of the time lies in gaps" in said(trials, fixations.eval("onset = onset / 0.8"))
    assert "overlap" in said(trials, fixations.eval("duration = duration + onset"))


def test_a_simulated_table_is_not_sorted_by_the_counts_that_it_copied():
    model = model_of(*with_onsets())
    simulated = model.simulate(TRUTH, random_seed=1)
    refitted = model.update(trials=simulated)
    assert refitted.trials["item_by_stage"].tolist() == simulated["item_by_stage"].tolist()


def test_stages_of_both_eyes_are_named():
    trials, fixations = with_onsets()
    with pytest.raises(nigdm.InputError, match=r"listed twice.* row 0 "):
        loud_model(trials, pd.concat([fixations[:1], fixations]))
    other_eye = fixations[:1].assign(duration=0.01)
    assert "'onset' repeats within a trial" in said(trials, pd.concat([other_eye, fixations]))


@pytest.mark.parametrize("labels", [(0, 1, 2), ("blink", "left", "right")])
def test_a_blink_that_the_formula_takes_for_an_item_gets_a_notice(labels):
    trials, fixations = gaze_task()
    fixations.loc[3::9, "item"] = 0
    fixations["item"] = np.array(labels)[fixations["item"]]
    v = f"d * where(item == {labels[1]!r}, left - theta * right, theta * left - right)"
    assert f"does not tell apart '{labels[0]}', '{labels[2]}'" in said(trials, fixations, v=v)
    assert said(trials, fixations, v=f"(item != {labels[0]!r}) * {v}", subject="id") == ""


def test_a_point_between_thousands_is_refused(tmp_path):
    trials, fixations = _milliseconds(tmp_path)
    durations = fixations["duration"]
    fixations["duration"] = durations.where(durations < 1000, durations / 1000)
    with pytest.raises(nigdm.InputError, match="may separate thousands"):
        loud_model(trials, fixations)


def test_a_blank_row_of_a_long_table_is_a_trial_with_no_stages(tmp_path):
    (long,) = _long(tmp_path)
    long = long[~(long.duplicated(ON) & (long["id"] == 1) & (long["trial"] == 1))].copy()
    long.loc[0, ["item", "duration", "rt", "response"]] = np.nan
    model = model_of(long)
    assert "To count the 1 unanswered" in " ".join(model.notices)
    np.testing.assert_allclose(model.log_likelihood(TRUTH), expected()[1:])


def test_a_few_broken_records_are_named_and_do_not_make_the_stages_planned():
    trials, fixations = gaze_task(400)
    early = fixations["trial"] <= 40
    broken_off = model_of(trials, fixations[~(early & fixations.duplicated(ON))])
    doubled = model_of(trials, fixations.loc[fixations.index.repeat(1 + early)])
    assert "end long before the response" in " ".join(broken_off.notices)
    assert "far outlast the response" in " ".join(doubled.notices)
    assert all("simulations continue" in repr(model) for model in (broken_off, doubled))


def test_the_user_may_say_whether_the_stages_were_planned():
    trials, fixations = gaze_task()
    design = trials.drop(columns=["rt", "response"])
    for table, planned in (design, None), (design, False), (trials, None), (trials, True):
        model = model_of(table, fixations, planned=planned).update(lapse_max=20)
        stages = model.stages_of(model.simulate(TRUTH, random_seed=1))
        goes_on = (stages.groupby(ON).size() > fixations.groupby(ON).size()).any()
        assert goes_on == (planned is False or (table is trials and not planned))


def test_the_last_stage_has_no_duration_to_estimate():
    trials, _ = gaze_task()
    with pytest.raises(nigdm.InputError, match=r'duration="I\(stage == 2\)"'):
        nigdm.PiecewiseModel(trials, stages=3, duration="C(stage)")
    model = nigdm.PiecewiseModel(trials, stages=3, duration="I(stage == 2)")
    assert sum(name.startswith("duration") for name in model.coefficients.labels) == 2
