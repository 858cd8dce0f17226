"""The value labels of SPSS and Stata."""

import pandas as pd
import pyreadstat
import pytest

from nigdm_pymc import InputError, Model, RaceModel

pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice")


@pytest.fixture
def saved(tmp_path):
    def save(labels, name="a.sav", **columns):
        table = pd.DataFrame({"response": 1} | columns)
        table["rt"] = 0.5 + table.index / 64
        packing = {"compress": True} if "zsav" in name else {}
        writer = pyreadstat.write_dta if "dta" in name else pyreadstat.write_sav
        writer(table, tmp_path / name, variable_value_labels=labels, **packing)
        return tmp_path / name

    return save


@pytest.mark.parametrize("name", ["a.sav", "a.zsav", "a.dta"])
def test_factors_take_their_labels_and_scales_stay_numbers(read, saved, name):
    labels = {"load": {1: "low", 2: "high"}, "mood": {1: "sad", 5: "glad"}, "age": {99: "unknown"}}
    columns = {"load": [2, 1, 1, 2], "mood": [1, 3, 4, 5], "age": [20, 20, 31, 99]}
    trials, notices = read(saved(labels, name, **columns))
    assert trials[list(columns)].to_dict("list") == columns | {
        "load": ["high", "low", "low", "high"]
    }
    assert trials["load"].cat.categories.tolist() == ["low", "high"]
    assert "'age', 'mood' stay as they are" in notices


@pytest.mark.parametrize("name", ["a.sav", "a.dta"])
@pytest.mark.parametrize(
    ("labels", "signs"),
    [
        ({0: "correct", 1: "error"}, [1, -1]),
        ({0: "Incorrect", 1: "Correct"}, [-1, 1]),
        ({0: "no error", 1: "error"}, [1, -1]),
        ({0: "correct response", 1: "not correct"}, [1, -1]),
        ({0: "right", 1: "wrong"}, [1, -1]),
        ({0: "right", 1: "left"}, [-1, 1]),
        ({0: "non-word correct", 1: "non-word error"}, [1, -1]),
        ({1: "richtig", 2: "falsch"}, [1, -1]),
        ({1: "word_error", 2: "correct", 3: "colour_error"}, [-1, 1, -1]),
    ],
)
def test_labels_that_say_what_is_correct_are_obeyed(read, saved, name, labels, signs):
    path = saved({"response": labels}, name, response=list(labels))
    trials, notices = read(path)
    assert trials["response"].tolist() == signs
    assert all(text in notices for text in labels.values())


def test_one_label_is_enough_and_the_user_has_the_last_word(read, saved):
    path = saved({"response": {1: "error"}}, response=[0, 1])
    assert read(path)[0]["response"].tolist() == [1, -1]
    for upper in 1, "error":
        assert read(path, upper=upper)[0]["response"].tolist() == [-1, 1]


@pytest.mark.parametrize("timeout", ["9", "'too slow'"])
@pytest.mark.parametrize("correct", [0, 1])
def test_a_query_takes_a_code_or_its_label(read, saved, timeout, correct):
    labels = {correct: "correct", 1 - correct: "error", 9: "too slow"}
    path = saved({"response": labels}, response=[correct, 1 - correct, 9])
    with pytest.raises(InputError, match="unanswered="):
        read(path)
    assert read(path, unanswered=f"response == {timeout}")[0]["response"].tolist() == [1, -1, 0]


def test_files_are_judged_together(read, saved, tmp_path):
    load = {1: "low", 2: "high"}
    saved(
        {"response": {0: "error", 1: "correct"}, "load": load}, response=[1, 0] * 2, load=[2, 1] * 2
    )
    saved({"response": {1: "error", 0: "correct"}}, "b.sav", response=[0, 1], load=[9, 1])
    trials, notices = read(tmp_path)
    assert trials["response"].tolist() == [1, -1] * 3
    assert trials["load"].tolist() == ["high", "low", "high", "low", "9", "low"]
    assert trials["load"].cat.categories.tolist() == ["low", "high", "9"]
    assert "'9' has no value label" in notices
    saved({"response": {0: "correct", 1: "error"}}, "b.sav", response=[0, 1])
    trials, notices = read(tmp_path)
    assert trials["response"].tolist() == [1, -1] * 3
    assert "label the codes in 'response' differently" in notices


@pytest.mark.parametrize("choices", [[1, 2, 3], ["red", "green", "blue"]])
def test_a_race_whose_target_is_labelled_like_its_response(read, saved, choices):
    colours = {1: "red", 2: "green", 3: "blue"}
    labels = {"response": colours, "target": colours}
    path = saved(labels, response=[1, 2, 3, 1] * 3, target=[1, 2, 3, 3] * 3)
    for model in (
        RaceModel(read(path, choices=choices)[0], stimulus="target"),
        RaceModel(path, choices=choices, stimulus="target"),
    ):
        assert model.task.correct(model.trials).tolist() == [1, 2, 3, 3] * 3
        assert model.trials["response"].tolist() == [1, 2, 3, 1] * 3


def test_two_responses_that_are_labelled_like_their_target(read, saved):
    sides = {0: "left", 1: "right"}
    path = saved({"response": sides, "target": sides}, response=[0, 1] * 3, target=[1, 1, 0] * 2)
    model = Model(read(path)[0], stimulus=("target", "right"))
    assert model.trials["response"].tolist() == [-1, 1] * 3
    assert model.trials.attrs["labels"] == ("left", "right")


@pytest.mark.parametrize(
    ("labels", "query", "rows"),
    [
        ({1: "guess", 2: "unsure", 4: "sure", 5: "certain"}, "x >= 3", 3),
        ({1: "guess", 5: "certain"}, "x > 3 or x == 'guess'", 3),
        ({k: str(100 * k) for k in range(1, 6)}, "x > 300", 2),
    ],
)
def test_a_query_orders_by_code_unless_the_labels_are_numbers(read, saved, labels, query, rows):
    assert len(read(saved({"x": labels}, x=[1, 2, 3, 4, 5]), query=query)[0]) == rows
