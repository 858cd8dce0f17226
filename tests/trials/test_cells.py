"""Cells that do not say what they seem to: singles, counters, lists and a spreadsheet's errors."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nigdm_pymc import InputError, Model, Notice

pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice")

TYPED = [0.1, 0.3, 0.5] * 4
SINGLES = pd.Series(TYPED, dtype="float32")


def table(**columns):
    count = len(next(iter(columns.values())))
    return pd.DataFrame({"rt": 0.5 + np.arange(count) % 61 / 64, "response": 1} | columns)


STORED = {
    "single": SINGLES,
    "nullable": SINGLES.astype("Float32"),
    "arrow": SINGLES.astype("float32[pyarrow]"),
    "half": SINGLES.astype("float16"),
    "factor": SINGLES.astype("category"),
    "widened": SINGLES.astype(float),
    "widened in part": pd.concat([SINGLES[:6], pd.Series(TYPED[6:])], ignore_index=True),
    "objects": pd.Series(list(SINGLES.to_numpy()), dtype=object),
}


@pytest.mark.parametrize("form", STORED)
def test_singles_mean_what_was_typed(read, form):
    assert read(table(coh=STORED[form]))[0]["coh"].tolist() == TYPED
    assert len(read(table(coh=STORED[form]), query="coh > 0.1")[0]) == 8


@pytest.mark.parametrize("kind", ["parquet", "feather", "stata", "csv"])
def test_singles_in_files(read, tmp_path, kind):
    path = tmp_path / f"a.{'dta' if kind == 'stata' else kind}"
    if kind == "csv":  # as R writes what haven has read from Stata
        table(coh=SINGLES.astype(float)).to_csv(path, float_format="%.15g")
    else:
        getattr(table(coh=SINGLES), f"to_{kind}")(path)
    trials, notices = read(path)
    assert trials["coh"].tolist() == TYPED
    assert "'coh' were stored in single precision" in notices


def test_singles_in_formulas_and_names(read):
    added_later = read(table(response=[1, 0] * 6))[0].assign(coh=SINGLES)
    for trials in table(coh=SINGLES), added_later, SINGLES.to_frame("coh"):
        model = Model(trials, v="C(coh)", a="I(coh == 0.1)")
        assert "v_C(coh)[0.3]" in str(model)
        assert "a_I(coh == 0.1)" in str(model)


@pytest.mark.filterwarnings("ignore::nigdm_pymc.ConvergenceWarning")
def test_singles_in_new_trials_and_in_at():
    model = Model(table(coh=SINGLES, response=[1, 0] * 6), v="C(coh)", a="I(coh > 0.1)", sv=0, sn=0)
    fit = model.fit(10, tune=20, chains=1, progressbar=False, random_seed=1)
    found = [
        (
            fit.predict(values.to_frame("coh"), draws=2, random_seed=1),
            fit.parameters(at={"coh": values[:2]}),
        )
        for values in (SINGLES, pd.Series(TYPED))
    ]
    for singles, doubles in zip(*found, strict=True):
        pd.testing.assert_frame_equal(singles, doubles, check_exact=True)


@given(st.lists(st.tuples(st.integers(-999_999, 999_999), st.integers(0, 9)), min_size=1))
def test_any_six_digits_outlast_single_precision(read, numbers):
    typed = [float(f"{digits}e-{places}") for digits, places in numbers]
    for stored in typed, np.float32(typed), np.float32(typed).astype(float):
        assert read(table(x=stored))[0]["x"].tolist() == typed


def test_doubles_stay_as_they_are(read):
    rng = np.random.default_rng(1)
    clock = 1.7e9 + rng.uniform(0.3, 2, 5000) - 1.7e9  # exact as singles, though never typed
    columns = {"clock": clock, "ticks": rng.integers(300, 2000, 5000) / 1024}
    columns |= {"free": rng.normal(size=5000), "id": np.float32([2**30, 123456792] * 2500)}
    trials, notices = read(table(**columns))
    assert all((trials[name] == values).all() for name, values in columns.items())
    assert "single" not in notices


@pytest.mark.parametrize(
    ("name", "cells", "is_number"),
    [
        ("trial_nr", ["07", "03", "12", ""], True),
        ("k", [f"{k:03}" for k in range(20)] * 2, True),
        ("subject", [f"{k:03}" for k in range(20)], False),
        ("trial_type", ["01", "02", "10"], False),
    ],
)
def test_counters_with_leading_zeros(read, write, name, cells, is_number):
    trials, _ = read(write(table(**{name: cells}).to_csv(index=False)))
    assert trials[name].dropna().tolist() == [int(x) if is_number else x for x in cells if x]


def test_other_numbers_with_leading_zeros_get_a_notice_as_predictors():
    with pytest.warns(Notice, match=r"'coh' holds numbers as text.*astype\(float\)"):
        Model(table(coh=["005", "010", "020"] * 4), v="coh")


@pytest.mark.parametrize("error", ["#DIV/0!", "#VALUE!", "#NAME?", "#WERT!", "#¡NUM!", "Err:502"])
def test_a_spreadsheets_error_is_a_missing_value(read, write, error):
    given = table(x=["0.5", error, "2"], colour=["#FF0000", "#1", "#A!"])
    for source in given, write(given.to_csv(index=False)):
        trials, notices = read(source)
        np.testing.assert_array_equal(trials["x"], [0.5, np.nan, 2])
        assert trials["colour"].tolist() == given["colour"].tolist()
        assert f"'x' (1 cell: {error})" in notices


def test_a_response_may_be_called_na(read, write):
    path = write("rt,response,target,x,sex\n0.5,NA,NA,1,NA\n0.6,EU,EU,NA,f\n,,NA,2,f\n")
    for options in {"choices": ["NA", "EU", "AS"]}, {"upper": "NA", "lower": "EU"}:
        trials, _ = read(path, query="x != 9", **options)
        assert (trials["response"] == 1).tolist() == [True, False, False]
        assert trials["target"].tolist() == ["NA", "EU", "NA"]
        assert trials[["x", "sex"]].isna().sum().tolist() == [1, 1]


LISTS = {
    "python": (["[0.5]", "[0.75, 1.9]", "[]"], ["['j']", "['f', 'j']", "[]"]),
    "javascript": (["[0.5]", "[0.75,1.9]", None], ['["j"]', '["f","j"]', None]),
    "numpy": (
        ["0.5", "[np.float64(0.75), np.float64(1.9)]", "None"],
        ["j", "[u'f', u'j']", "None"],
    ),
    "objects": ([[0.5], np.array([0.75, 1.9]), []], [["j"], np.array(["f", "j"]), []]),
}


@pytest.mark.parametrize("form", LISTS)
def test_the_first_of_several_presses(read, form):
    given = pd.DataFrame(dict(zip(["key.rt", "key.keys"], LISTS[form], strict=True)))
    trials, notices = read(given, rt="key.rt", response="key.keys", upper="j")
    np.testing.assert_array_equal(trials["rt"], [0.5, 0.75, np.nan])
    assert trials["response"].tolist() == [1, -1, 0]
    assert "1.9" in trials["key.rt_original"][1]
    assert "first press" in notices


def test_samples_of_a_mouse_are_not_presses(read):
    with pytest.raises(InputError, match="too long for key presses"):
        read(table(rt=["[0.016, 0.033, 0.05, 0.066]"] * 3))


@pytest.mark.parametrize("word", ["NA", "none"])
def test_a_word_for_no_value_with_ordinary_times_may_be_the_other_response(read, word):
    given = table(response=["PA", word] * 10)
    with pytest.raises(InputError, match=f'lower="{word}"'):
        read(given, upper="PA")
    assert read(given, upper="PA", lower=word)[0]["response"].tolist() == [1, -1] * 10
    for source, options in [
        (given, {"unanswered": f"response == '{word}'"}),
        (given.assign(rt=given["rt"] + [0, 2] * 10), {}),  # timeouts
    ]:
        assert read(source, upper="PA", **options)[0]["response"].tolist() == [1, 0] * 10


def test_a_query_names_the_cells_that_are_no_numbers(read):
    notices = read(table(age=["25", "61", "89+"]), query="age >= 60")[1]
    assert "takes '89+' for a missing value in 1 row" in notices
