"""Codes for no response, signed times, the space bar and mixed units."""

import ast
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from nigdm_pymc import InputError, Model, Notice

RNG = np.random.default_rng(4)
SECONDS = (0.3 + RNG.gamma(3, 0.1, 60)).round(3)
CORRECT = (np.arange(60) % 12 != 5) * 1
SIGNS = 2 * CORRECT - 1
MISSED = np.arange(60) % 10 == 0  # more than the errors
MISSED_SIGNS = np.where(MISSED, 0, SIGNS)


def table(rt=SECONDS, response=CORRECT, **columns):
    return pd.DataFrame({"rt": rt, "response": response, **columns})


def advice(message):
    """The arguments that a message spells out, as a user would paste them."""
    found = re.findall(
        r"""\b(unanswered|query|signed)=("[^"]*"|'(?:[^'\\]|\\.)*'|True) """, message
    )
    return {name: ast.literal_eval(value) for name, value in found}


def refusal(read, source, **options):
    with pytest.raises(InputError) as error:
        read(source, **options)
    return str(error.value)


def assert_missed(trials):
    assert_array_equal(trials["response"], MISSED_SIGNS)
    assert_allclose(trials["rt"], np.where(MISSED, np.nan, SECONDS))


@pytest.mark.parametrize(
    ("scale", "code"),
    [(1, code) for code in (0, -1, -999, 999, 9999, 1000, -1234.5)]
    + [(1000, code) for code in (0, -1, -999, 9999, -9999)],
)
@pytest.mark.parametrize("signed", [False, True])
def test_codes_among_times(read, scale, code, signed):
    times = np.where(MISSED, code, (SECONDS * scale).round(3) * (SIGNS if signed else 1))
    given = table(times, np.where(MISSED, 0, CORRECT))
    trials, notices = read(given)
    if signed and (scale, code) in ((1, -1), (1000, -999)):  # these could be signed times
        assert (trials["response"] != 0).all()
        trials, notices = read(given, **advice(notices))
    assert_missed(trials)
    assert "kept as unanswered" in notices
    assert read(trials)[1] == ""


def test_codes_do_not_decide_the_unit_even_if_most_trials_have_them(read):
    trials, _ = read(table(np.where(MISSED, SECONDS, 999)))
    assert_allclose(trials["rt"], np.where(MISSED, SECONDS, np.nan))


@pytest.mark.parametrize(
    ("times", "kept"),
    [([512, 999, 640], 0.999), ([9500, 9999, 10_400], 9.999), ([0.5, 1174.8, 0.7], 1174.8)],
)
def test_measured_times_that_look_like_codes_stay(read, times, kept):
    assert read(table(times, [1, 0, 1]))[0]["rt"][1] == kept


@pytest.mark.parametrize(
    "given",
    [
        table(np.where(MISSED, 999, SECONDS * 500 + 1200)),
        table(np.where(MISSED, 2 + RNG.uniform(0, 0.01, 60), SECONDS), CORRECT * ~MISSED),
        table(
            np.where(MISSED, np.where(np.arange(60) < 30, 0.8, 3), SECONDS),
            CORRECT * ~MISSED,
            key=np.where(MISSED, "None", "f"),
        ),
    ],
    ids=["999 ms", "a deadline", "two deadlines"],
)
def test_what_may_be_timeouts_gets_advice_that_finds_just_them(read, given):
    trials, notices = read(given)
    assert (trials["response"] != 0).all()
    assert read(trials[5:])[1] == ""
    first = advice(notices.split("(--unanswered)")[0])
    assert_array_equal(read(given, **first)[0]["response"], MISSED_SIGNS)


@pytest.mark.parametrize(
    ("name", "key", "none"), [("Probe.RESP", "1", None), ("key_press", 70, -1), ("keys", "f", "[]")]
)
def test_timeouts_behind_accuracy(read, name, key, none):
    given = table(np.where(MISSED, 2, SECONDS), CORRECT * ~MISSED)
    given[name] = [none if missed else key for missed in MISSED]
    assert_missed(read(given)[0])


def test_a_second_response_that_is_sometimes_missing_marks_no_timeouts(read):
    trials, notices = read(table(confidence_key=np.where(CORRECT, "3", None)))
    assert (trials["response"].tolist(), notices) == (SIGNS.tolist(), "")


@pytest.mark.parametrize(
    ("name", "codes", "options"),
    [
        ("acc", (1, 0, -1), {}),
        ("acc", (1, 0, 2), {}),
        ("outcome", (1, 0, -1), {}),
        ("choice", (1, -1, 0), {}),
        ("my status", (1, 2, 3), {"upper": 1}),
        ("key", (2, 1, 0), {"upper": 2, "lower": 1}),
        ("outcome", ("correct", "error", "miss"), {"upper": "correct"}),
    ],
)
def test_advice_on_a_third_response_keeps_errors_and_omissions(read, name, codes, options):
    answers = np.where(MISSED, codes[2], np.where(CORRECT, *codes[:2]))
    given = pd.DataFrame({"rt": np.where(MISSED, 2, SECONDS), name: answers})
    options |= {"response": name}
    assert_missed(read(given, **options, **advice(refusal(read, given, **options)))[0])


def test_no_trials_are_offered_for_dropping_by_their_rarity_alone(read):
    message = refusal(read, table(response=np.where(MISSED, 2, CORRECT)))
    assert "query" not in advice(message)
    assert "upper=" in message


def test_advice_keeps_the_arguments_given_so_far(read):
    given = table(block=["practice"] * 12 + ["main"] * 48).rename(columns={"response": "acc"})
    given.loc[[20, 21, 22], "acc"] = -1, 99, 2
    options = {"response": "acc", "query": 'block == "main"', "unanswered": "acc == -1"}
    trials, _ = read(given, **options | advice(refusal(read, given, **options)))
    assert (len(trials), (trials["response"] == 0).sum()) == (47, 2)


@pytest.mark.parametrize("code", ["timeout", np.inf, -5])
def test_an_unusual_code_among_times_gets_advice(read, code):
    given = table([code if missed else time for missed, time in zip(MISSED, SECONDS, strict=True)])
    assert_missed(read(given, **advice(refusal(read, given)))[0])


def test_dropping_anticipations_spares_the_omissions(read):
    given = table(np.where(MISSED, -1, SECONDS))
    given.loc[[1, 2], "rt"] = -0.02, -0.05
    trials, _ = read(given, **advice(refusal(read, given)))
    assert_array_equal(trials["response"], np.delete(MISSED_SIGNS, [1, 2]))


def test_signs_that_are_not_the_response_are_never_offered_for_dropping(read):
    given = table(SECONDS * np.where(MISSED, -1, 1))
    assert advice(refusal(read, given)) == {"unanswered": "rt < 0", "signed": True}
    assert "whatever 'response' holds" in refusal(read, given)
    trials, notices = read(given, signed=True)
    assert_array_equal(trials["response"], np.where(MISSED, -1, 1))
    assert "disagrees" in notices


def test_signed_times_beside_labels(read):
    given = table(SECONDS * SIGNS * 1000, np.where(CORRECT, "word", "nonword"))
    for signed in False, True:
        trials, _ = read(given, upper="word", signed=signed)
        assert_allclose(trials["rt"] * trials["response"], SECONDS * SIGNS)
        assert trials.attrs["labels"] == ("nonword", "word")
    assert "disagrees" in refusal(read, given, upper="nonword", signed=True)


@pytest.mark.parametrize("space", [" ", "space"])
@pytest.mark.parametrize("name", ["a.csv", "a.json", "a.parquet"])
def test_the_space_bar(read, tmp_path, name, space):
    keys = np.where(MISSED, None, np.where(CORRECT, " ", "f"))
    given, path = table(np.where(MISSED, np.nan, SECONDS), keys, id=1), tmp_path / name
    if name == "a.json":
        given.to_json(path, orient="records")
    else:
        (given.to_csv if name == "a.csv" else given.to_parquet)(path, index=False)
    trials, _ = read(path, upper=space, query="response != 'x'")
    assert_missed(trials)
    assert trials.attrs["labels"] == ("f", "space")
    assert 'upper=" "' in read(path, lower="f")[1]
    assert 'upper=" "' in refusal(read, given[given["response"] != "f"])


@pytest.mark.parametrize("in_milliseconds", [[0], [0, 1], [1, 2, 3]])
def test_subjects_in_different_units(read, in_milliseconds):
    subjects = np.arange(60) // 15
    times = (SECONDS + 0.4) * np.where(np.isin(subjects, in_milliseconds), 1000, 1)
    trials, notices = read(table(times, Subject_ID=subjects))
    assert_allclose(trials["rt"], SECONDS + 0.4)
    assert "two units" in notices


def test_units_that_change_under_no_known_column_are_told(read):
    assert "may be in seconds" in read(table(SECONDS * np.where(np.arange(60) < 45, 1000, 1)))[1]


def test_a_subject_of_anticipations_is_not_taken_for_one_in_seconds(read):
    times = np.where(np.arange(60) < 45, SECONDS * 1000, 10 + SECONDS * 10)
    assert_allclose(read(table(times, id=np.arange(60) // 15))[0]["rt"], times / 1000)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"unanswered": "rt > 0"}, "true of every trial"),
        ({"unanswered": -1}, "unanswered= .* must be text"),
        ({"header": 0}, "True or False"),
        ({"table": 1}, "as text"),
        ({"encoding": "cp1252"}, "not for a DataFrame"),
    ],
)
def test_bad_arguments(read, options, message):
    assert re.search(message, refusal(read, table(), **options))


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.sampled_from([1, 1000]), st.sampled_from([0, -1, -9999]))
def test_any_experiment_reads_as_it_was_run_and_a_clean_one_in_silence(read, seed, scale, code):
    rng = np.random.default_rng(seed)
    count = rng.integers(30, 300)
    seconds = (0.2 + rng.lognormal(-1, 0.6, count)).round(3)
    signs = rng.choice([1, -1, 0], count, p=[0.7, 0.2, 0.1])
    clean = table(np.where(signs, seconds, np.nan), signs, subject=np.arange(count) // 10)
    assert read(clean)[1] == ""
    coded = clean.assign(rt=np.where(signs, (seconds * scale).round(3), code), response=signs > 0)
    trials, _ = read(coded)
    assert_array_equal(trials["response"], signs)
    assert_allclose(trials["rt"], clean["rt"])


def test_timeouts_at_the_shorter_of_two_deadlines(read):
    missed = np.arange(60) % 5 == 0
    given = table(np.where(missed, 600, (SECONDS * 1000).round()), np.where(missed, 0, CORRECT))
    trials, notices = read(given)
    with pytest.warns(Notice, match="In 12 trials the time is exactly the deadline"):
        Model(trials.assign(limit=np.where(missed, 0.6, 2)), deadline="limit")
    trials, notices = read(given, **advice(notices))
    assert_array_equal(trials["response"], np.where(missed, 0, SIGNS))
    assert "timeouts" not in notices


@pytest.mark.parametrize("step", [0.001, 1 / 60, 0.05, 0.1])
def test_coarse_times_are_not_taken_for_timeouts(read, step):
    times = 0.25 + np.random.default_rng(1).gamma(3, 0.1, 3000)
    assert "shorter deadline" not in read(table((times / step).round() * step, 1))[1]


@pytest.mark.parametrize("missed_in_ms", [True, False])
def test_the_advice_for_timeouts_holds_in_each_file_s_unit(read, write, missed_in_ms):
    write(table(np.where(MISSED, 2, SECONDS), CORRECT * ~MISSED).to_csv(index=False), "a.csv")
    missed = MISSED & missed_in_ms
    other = table(np.where(missed, 2000, (SECONDS * 900).round()), CORRECT * ~missed)
    folder = write(other.to_csv(index=False), "b.csv").parent
    trials, _ = read(folder, **advice(read(folder)[1]))
    assert_array_equal(trials["response"] == 0, np.r_[MISSED, missed])


def test_a_code_of_99_among_seconds(read):
    given = table(np.where(np.arange(60) == 7, 99, SECONDS))
    trials, _ = read(given, **advice(read(given)[1]))
    assert list(np.flatnonzero(trials["response"] == 0)) == [7]


def test_a_word_for_no_response_beside_the_only_key(read):
    given = table(response=np.where(MISSED, "timeout", "space"))
    trials, _ = read(given, upper="space", **advice(read(given, upper="space")[1]))
    assert_array_equal(trials["response"], ~MISSED * 1)


def test_signed_times_of_which_none_is_negative(read):
    assert "No time in 'rt' is negative" in read(table()[["rt"]], signed=True)[1]
    assert read(table(SECONDS * SIGNS)[["rt"]], signed=True)[1] == ""


def test_times_in_microseconds(read):
    assert "microseconds" in read(table(SECONDS * 1e6))[1]
    assert "microseconds" not in read(table(SECONDS * 1e3))[1]


def test_a_few_negative_times_are_not_taken_for_signed_ones(read):
    faulty = np.isin(np.arange(60), [4, 5])
    given = table(SECONDS * np.where(faulty, -1, 1))
    answer = advice(refusal(read, given))
    assert answer == {"unanswered": "rt < 0"}
    assert_array_equal(read(given, **answer)[0]["response"], np.where(faulty, 0, SIGNS))


@pytest.mark.parametrize("count", [8, 40])
def test_a_key_that_was_already_down_is_no_other_unit(read, count):
    stuck = np.arange(60) < count
    notices = read(table(np.where(stuck, SECONDS / 2000, SECONDS)))[1]
    assert f"{count} trials are too short" in notices
    assert "rt_range=" in notices
    assert "may be in" not in notices


def test_dropping_a_response_before_the_stimulus_cuts_no_slow_times(read):
    given = table(np.where(np.arange(60) == 3, -0.05, SECONDS))
    trials, _ = read(given, query=advice(refusal(read, given))["query"])
    assert "rt_range" not in trials.attrs
    assert read(given, query="not rt < 0.2")[0].attrs["rt_range"] == (0.2, np.inf)


def test_a_miss_with_an_ordinary_time_is_an_error(read):
    given = table(response=["hit", "cr", "fa", "miss"] * 15)
    assert "lower=['fa', 'miss']" in refusal(read, given, upper=["hit", "cr"])
