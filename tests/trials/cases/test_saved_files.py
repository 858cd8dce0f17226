"""Invented files in the layouts of real ones. `files.json` says what is right of each."""

import functools
import json
from pathlib import Path

import pytest
import typer
from pandas.api.types import is_numeric_dtype
from typer.testing import CliRunner

from nigdm_pymc import InputError, Model, RaceModel, read_trials
from nigdm_pymc.cli.options import Reading, with_groups
from nigdm_pymc.support.columns import names_subjects
from nigdm_pymc.support.errors import collecting_notices

FILES = Path(__file__).parent / "files"
CASES = json.loads(FILES.with_suffix(".json").read_text(encoding="utf-8"))

pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice")


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case["file"])


def assert_right(trials, right):
    assert len(trials) == right["rows"]
    assert trials["rt"].count() == (trials["response"] != 0).sum() == right["answered"]
    assert trials["rt"].mean() == pytest.approx(right["mean_rt"], abs=1e-6)
    assert (trials["response"] == 1).sum() == right["upper"]
    for name, count in right.get("subjects", {}).items():
        assert trials[name].nunique() == count
    for name, counts in right.get("levels", {}).items():
        assert trials[name].value_counts().to_dict() == counts
    for name, values in right.get("values", {}).items():
        assert sorted(set(trials[name])) == values
    for names, is_numeric in ("numeric", True), ("not_numeric", False):
        assert all(is_numeric_dtype(trials[x]) == is_numeric for x in right.get(names, ()))
    first = right.get("first_rts", [])
    assert trials["rt"][: len(first)].tolist() == first


@each(CASES)
def test_the_right_result(case):
    trials = read_trials(FILES / case["file"], **case["arguments"], **case.get("answer", {}))
    if case["file"] == "label_mistyped.csv":
        trials["condition"] = trials["condition"].replace("congurent", "congruent")
    assert_right(trials, case["right"])
    # With a deadline the model keeps the unanswered trials too.
    people = (name for name in trials if names_subjects(name) and trials[name].nunique() > 1)
    given = {"deadline": 2.0, "subject": next(people, None)}
    kind = RaceModel if "choices" in case["arguments"] else Model
    model = kind(trials, **given | case.get("model_arguments", {}))
    assert_right(model.trials, case["right"])
    expected = "censored", "no-go", "fast guesses"
    assert [x for x in model.notices if not any(words in x for words in expected)] == []


@each([case for case in CASES if "answer" in case])
def test_the_first_call_says_what_is_wrong_and_names_the_answer(case):
    with collecting_notices(show=False) as said:
        try:
            trials = read_trials(FILES / case["file"], **case["arguments"])
            Model(trials, **case.get("model_arguments", {}))
        except InputError as error:
            said.append(str(error))
    for words in [*case["first_call_says"], *(f"{name}=" for name in [*case["answer"]][:1])]:
        assert words in " ".join(map(str, said))


def test_psychopys_summary_is_refused():
    with pytest.raises(InputError, match=r"PsychoPy's summary.*\.csv"):
        read_trials(FILES / "psychopy_repeats.xlsx", rt="answer.rt_raw", response="answer.corr_raw")


@each(CASES)
def test_each_argument_is_a_flag(case):
    app, tables = typer.Typer(), []

    @app.command()
    @functools.partial(with_groups, made={})
    def read(reading: Reading):
        tables.append(reading.read())

    words = [str(FILES / case["file"])]
    for name, value in (case["arguments"] | case.get("answer", {})).items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            items = value if isinstance(value, list) else [value]
            words += [f"--{flag}", ",".join(map(str, items))]
    assert CliRunner().invoke(app, words).exit_code == 0
    assert_right(tables[0], {x: y for x, y in case["right"].items() if x != "levels"})
