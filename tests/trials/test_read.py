import json

import numpy as np
import pandas as pd
import pytest
from helpers import shared
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from nigdm_pymc import InputError
from nigdm_pymc.support.columns import find_column
from nigdm_pymc.support.files import csv_text


def table(rt=(0.5, 0.6, 0.7), response=(1, 0, 1), **columns):
    return pd.DataFrame({"rt": list(rt), "response": list(response), **columns})


@pytest.mark.parametrize(
    ("given", "options", "signs", "labels"),
    [
        ([1, 0, 1], {}, [1, -1, 1], None),
        ([1.0, -1.0, 1.0], {}, [1, -1, 1], None),
        ([True, False, True], {}, [1, -1, 1], None),
        (["TRUE", "false", "1"], {}, [1, -1, 1], None),
        ([1, 1, 1], {}, [1, 1, 1], None),
        ([0, 0, 0], {}, [-1, -1, -1], None),
        ([1, 0, 1], {"upper": "0"}, [-1, 1, -1], None),
        ([True, False, True], {"lower": "true"}, [-1, 1, -1], None),
        ([1.0, 2.0, 1.0], {"upper": "1"}, [1, -1, 1], ("2", "1")),
        (["Word", "word ", "non"], {"lower": "NON"}, [1, 1, -1], ("non", "Word")),
        (["z", ".", "z"], {"upper": "z"}, [1, -1, 1], (".", "z")),
        (["some", "none", "some"], {"lower": "none"}, [1, -1, 1], ("none", "some")),
        (["go", "go", "go"], {"upper": "go"}, [1, 1, 1], ("not go", "go")),
        (["f", "f", "f"], {"upper": "j", "lower": "f"}, [-1, -1, -1], ("f", "j")),
        (["f", None, "None"], {"upper": "f"}, [1, 0, 0], ("not f", "f")),
        ([None, None, None], {}, [0, 0, 0], None),
    ],
)
def test_codings(read, given, options, signs, labels):
    trials, _ = read(table(response=given), **options)
    assert trials["response"].tolist() == signs
    assert trials["response"].dtype == np.int64
    assert trials.attrs.get("labels") == labels
    assert trials["rt"].isna().tolist() == [sign == 0 for sign in signs]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"response": "fjf"}, {}, r"'f' \(2 trials\), 'j' \(1 trial\).*upper= \(--upper\)"),
        ({"response": [1, 2, 1]}, {}, "--upper"),
        ({"response": [1, -1, 0]}, {}, "'0' at index 2 .* third"),
        ({"response": "fjk"}, {"upper": "f", "lower": "k"}, "'j' at index 1.*response != 'j'"),
        ({"response": "fjf"}, {"upper": "g"}, "No trial has the response 'g'"),
        ({"response": "fff"}, {"upper": "j"}, "name both"),
        ({"response": "fjf"}, {"upper": "f", "lower": "F"}, "are both"),
        ({"rt": [0.5, -0.1, 0]}, {}, "zero or negative in 2 trials, first at index 1"),
        ({"rt": [0.5, "slow", 0.7]}, {}, "not a number.*index 1.*'slow'"),
        ({"rt": [0.5, np.inf, 0.7]}, {}, "not a number"),
        ({"rt": [True, True, False]}, {}, "not a number"),
        ({"rt": [20, 30, 40]}, {}, "seconds or milliseconds.*--rt-unit"),
        ({"rt": [987, 1.234, 1.5]}, {}, "separate thousands"),
        ({}, {"rt_unit": "min"}, "rt_unit"),
        ({}, {"rt": "time"}, "no response time column 'time'.*rt, response.*--rt"),
        ({}, {"rt": "response"}, "both the time and the response"),
    ],
)
def test_bad_input(read, columns, options, message):
    with pytest.raises(InputError, match=message):
        read(table(**columns), **options)


def test_units(read):
    trials, notices = read(table(rt=[500, 600, 700]))
    assert trials["rt"].tolist() == [0.5, 0.6, 0.7]
    assert trials["rt_original"].tolist() == [500, 600, 700]
    assert "milliseconds" in notices
    assert read(table(rt=[50, 60, 70]), rt_unit="ms")[0]["rt"].tolist() == [0.05, 0.06, 0.07]
    assert "only 0.6 ms" in read(table(), rt_unit="ms")[1]
    assert read(table(rt=pd.to_timedelta([5, 6, 7], "s")))[0]["rt"].tolist() == [5, 6, 7]


def test_unanswered_rows_keep_what_they_said(read):
    given = table([0.5, None, 2.0, -1, 0.6], ["a", "early", None, None, "b"])
    trials, notices = read(given, upper="a")
    assert trials["response"].tolist() == [1, 0, 0, 0, -1]
    assert trials["response_original"][1] == "early"
    assert trials["rt_original"][2] == 2
    assert "3 of 5 trials" in notices
    assert "'a' is the upper boundary" in notices


def test_no_column_is_overwritten(read):
    given = table(response="fjf", correct=[0, 0, 1], response_original=[7, 8, 9])
    trials, _ = read(given, response="correct")
    assert trials["response"].tolist() == [-1, -1, 1]
    assert trials["response_original"].tolist() == [7, 8, 9]
    assert trials["response_original_2"].tolist() == list("fjf")


def test_the_input_is_untouched_and_its_order_kept(read):
    dose = pd.Categorical(["low", "High ", "high"], ["low", "high", "High "], ordered=True)
    given = table(dose=dose, gaze=[[1], [2], []]).set_axis(pd.Index([9, 3, 3], name="subject"))
    before = given.copy()
    trials, _ = read(given)
    assert_frame_equal(given, before)
    assert not given.attrs
    assert trials.index.equals(pd.RangeIndex(3))
    assert trials["subject"].tolist() == [9, 3, 3]
    assert trials["dose"].dtype == dose.dtype


@pytest.mark.parametrize(
    ("name", "given", "levels", "notice"),
    [
        ("load", ["Easy", "easy", "easy"], ["easy"], "merged"),
        ("load", ["easy ", "hard", " easy"], ["easy", "hard"], "Spaces"),
        ("subject", ["ab", "AB", "ab"], ["ab", "AB"], "kept apart"),
        ("letter", ["a", "A", "a"], ["a", "A"], "kept apart"),
        ("item", ["aB3", "Ab3", "aB3"], ["aB3", "Ab3"], "kept apart"),
    ],
)
def test_spellings(read, name, given, levels, notice):
    trials, notices = read(table(**{name: given}))
    assert trials[name].unique().tolist() == levels
    assert notice in notices


ROWS = st.lists(
    st.tuples(
        st.none() | st.floats(0.01, 2000),
        st.sampled_from(["yes", "Yes ", "no", None]),
        st.sampled_from(["easy", "Easy", " hard", "a", "A", "", None]),
        st.booleans(),
    ),
    min_size=1,
    max_size=8,
)


@given(ROWS)
def test_a_second_reading_of_any_rows_is_silent_and_changes_nothing(read, rows):
    given = pd.DataFrame(rows, columns=["rt", "response", "load", "keep"])
    trials, _ = read(given, upper="yes", lower="no", rt_unit="s")
    json.dumps(trials.attrs, allow_nan=False)
    for part in trials, trials[trials["keep"]], pd.concat([trials, trials]):
        if len(part):
            again, notices = read(part)
            assert_frame_equal(again, part.reset_index(drop=True))
            assert again.attrs["labels"] == trials.attrs["labels"]
            assert not notices


@pytest.mark.parametrize(("times", "rows"), [([29, 30, 31], 3), ([0.5, 0.6, 1174.8], 2)])
def test_times_since_turned_into_milliseconds_are_noticed(read, times, rows):
    trials = read(table(rt=times), rt_unit="s")[0].head(rows)
    again, notices = read(trials.assign(rt=trials["rt"] * 1000))
    assert again["rt"].tolist() == times[:rows]
    assert "milliseconds" in notices


def test_our_own_csv_reads_back(read, tmp_path):
    times = np.random.default_rng(1).gamma(4, 0.2, 200)
    ours = table([*times, np.nan], [1, -1] * 100 + [0], label=["=1+1", "-", "é"] * 67)
    (tmp_path / "ours.csv").write_bytes(csv_text(ours).encode())
    assert_frame_equal(read(tmp_path / "ours.csv")[0], ours, check_exact=True)


def test_find_column():
    frame = pd.DataFrame(columns=["ID", "id", "Subject nr"])
    assert find_column(frame, "id", "subject") == "id"
    assert find_column(frame, " subject NR", "subject") == "Subject nr"
    with pytest.raises(InputError, match="'ID', 'id'"):
        find_column(frame, "Id", "subject")
    with pytest.raises(InputError, match=r"no subject column 'who'.*ID, id, Subject nr"):
        find_column(frame, "who", "subject")


PSYCHOPY = {
    "rt": "dots_keyboard_response.rt",
    "response": "dots_keyboard_response.keys",
    "upper": "j",
    "query": "main_blocks_loop.thisN != None",
}
SPEED_ACC = {"upper": "word", "query": "not censor and response != 'error'"}


@pytest.mark.parametrize(
    ("file", "options", "rows", "unanswered", "first"),
    [
        ("hddm_rlddm_data.csv", {}, 5280, 0, (1.255, -1)),
        ("ulrich2015_flankerData.txt", {"response": "error", "upper": 0}, 5373, 0, (0.601657, 1)),
        ("speed_acc.RData", SPEED_ACC, 31351, 0, (0.7, -1)),
        ("exports/psychopy_builder_rdk_VP1.csv", PSYCHOPY, 160, 7, (1.061857, 1)),
        (
            "exports/opensesame_numcomp_subject_107.csv",
            {"rt": "response_time", "response": "correct"},
            384,
            0,
            (1.404, 1),
        ),
    ],
)
def test_real_files(read, file, options, rows, unanswered, first):
    trials, _ = read(shared(f"data/{file}"), **options)
    assert (len(trials), (trials["response"] == 0).sum()) == (rows, unanswered)
    assert (trials["rt"][0], trials["response"][0]) == pytest.approx(first, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "labels"),
    [
        ({"upper": "ok", "lower": ["colour", "Word"]}, ("colour or word", "ok")),
        ({"lower": {"word", "colour"}}, ("colour or word", "ok")),
        ({"upper": ["ok", "late"], "lower": ("word", "colour")}, ("word or colour", "ok or late")),
    ],
)
def test_several_labels_for_one_boundary(read, options, labels):
    trials, _ = read(table(response=["colour", "ok", "word"]), **options)
    assert trials["response"].tolist() == [-1, 1, -1]
    assert trials.attrs["labels"] == labels


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"upper": "a"}, r"lower=\['b', 'c', 'd'\]"),
        ({"upper": "a", "lower": ["b", "c"]}, "'d' at index 3"),
        ({"upper": "a", "lower": ["b", "c", "e"]}, "No trial has the response 'e'"),
        ({"upper": ["a", "b"], "lower": ["b", "c"]}, "are both 'b'"),
        ({"upper": [["a"]]}, "a list of them"),
    ],
)
def test_labels_that_fit_no_boundary(read, options, message):
    with pytest.raises(InputError, match=message):
        read(table([0.7, 0.6, 0.5, 0.4, 0.8], "abcda"), **options)
