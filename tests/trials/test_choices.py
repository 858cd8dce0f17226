"""`read_trials(choices=)`."""

import warnings

import numpy as np
import pandas as pd
import pytest
from designs import quiet
from hypothesis import given
from hypothesis import strategies as st

import nigdm_pymc as nigdm

pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice")
KEYS = ["left", "up", "right"]


def table(*responses):
    return pd.DataFrame(
        {"id": 1, "rt": np.linspace(0.4, 0.9, len(responses)), "response": responses}
    )


def test_a_file_is_coded_in_the_order_of_the_choices(tmp_path):
    (path := tmp_path / "keys.csv").write_text(
        "RT;Response\n510;Right\n620; left\n;\n700;UP\n800;\n"
    )
    with pytest.warns(nigdm.Notice, match="is 1, .* is 2, .* is 3"):
        trials = nigdm.read_trials(path, choices=KEYS)
    assert trials["response"].tolist() == [3, 1, 2, 0]
    assert [x.lower() for x in trials.attrs["labels"]] == KEYS


@given(st.permutations([0, 1, 2, 3]), st.permutations([0, 1, 2, 3]), st.booleans())
def test_reading_again_or_after_a_merge_keeps_what_each_response_means(first, second, merged):
    raw = table(0, 1, 2, 3, 3, 1)
    trials = nigdm.read_trials(raw, choices=first)
    with warnings.catch_warnings(action="error"):
        pd.testing.assert_frame_equal(nigdm.read_trials(trials), trials)
    trials = trials.merge(pd.DataFrame({"id": [1], "age": [30]})) if merged else trials
    for choices in (None, second):
        kept = nigdm.RaceModel(trials, choices=choices).trials
        assert [int(kept.attrs["labels"][k - 1]) for k in kept["response"]] == [0, 1, 2, 3, 3, 1]


@pytest.mark.parametrize("keys", [[1, 2, 4, 3], [*range(4)], [*"wxyz"]], ids=str)
def test_tables_that_were_coded_differently_are_joined_or_saved_safely(keys, tmp_path):
    parts = [nigdm.read_trials(table(*keys), choices=order) for order in (keys, keys[::-1])]
    (joined := pd.concat(parts)).to_csv(path := tmp_path / "again.csv", index=False)
    for trials in (
        nigdm.RaceModel(joined, choices=keys).trials,
        nigdm.read_trials(path, choices=keys),
    ):
        assert trials["response"].tolist() == [1, 2, 3, 4] * 2


def test_a_response_that_nobody_made_is_allowed():
    with pytest.warns(nigdm.Notice, match="No trial has the response 'up'"):
        trials = nigdm.read_trials(table("left", "right"), choices=KEYS)
    assert trials["response"].tolist() == [1, 3]
    assert "'left', 'up', 'right'" in str(nigdm.RaceModel(trials))


def test_another_response_is_an_error_whose_remedies_work():
    raw = table("left", "up", "timeout", "right")
    with pytest.raises(
        nigdm.InputError, match=r"'timeout' \(1 trial\).*'left', 'up', 'right'"
    ) as error:
        nigdm.read_trials(raw, choices=KEYS)
    for name, condition, codes in [
        ("unanswered", "response == 'timeout'", [1, 2, 0, 3]),
        ("query", "response != 'timeout'", [1, 2, 3]),
    ]:
        assert f'{name}="{condition}"' in str(error.value)
        assert (
            nigdm.read_trials(raw, choices=KEYS, **{name: condition})["response"].tolist() == codes
        )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"choices": "left,up"}, "must be a list"),
        ({"choices": {"left", "up"}}, "must be a list"),
        ({"choices": ["left", None]}, "must be a list"),
        ({"choices": ["left"]}, "from 2 to 10"),
        ({"choices": range(11)}, "from 2 to 10"),
        ({"choices": ["left", "up", "Left"]}, "twice"),
        ({"choices": KEYS, "upper": "up"}, "no upper or lower boundary"),
    ],
)
def test_bad_choices(arguments, message):
    with pytest.raises(nigdm.InputError, match=message):
        nigdm.read_trials(table("left", "up"), **arguments)


def test_a_model_of_two_boundaries_points_to_the_race():
    with quiet():
        three = nigdm.read_trials(table(*KEYS), choices=KEYS)
        two = nigdm.read_trials(table("left", "up"), choices=KEYS[:2])
    for trials in (three, two, table(*KEYS), table(1, 2, 3)):
        with pytest.raises(nigdm.InputError, match="RaceModel"):
            nigdm.Model(trials)
    assert nigdm.Model(nigdm.read_trials(two, upper="up")).trials["response"].tolist() == [-1, 1]
