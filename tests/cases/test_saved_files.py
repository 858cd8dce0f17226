"""Invented files in the layouts of real ones. `files.json` says what is right of each."""

import json
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from nigdm_pymc import InputError, Model, read_trials
from nigdm_pymc.cli.options import Reading, with_groups
from nigdm_pymc.errors import collecting_notices
from nigdm_pymc.trials.columns import names_subjects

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


@each(CASES)
def test_the_right_result(case):
    trials = read_trials(FILES / case["file"], **case["arguments"], **case.get("answer", {}))
    if case["file"] == "label_mistyped.csv":
        trials["condition"] = trials["condition"].replace("congurent", "congruent")
    assert_right(trials, case["right"])
    # With a deadline the model keeps the unanswered trials too.
    people = (name for name in trials if names_subjects(name) and trials[name].nunique() > 1)
    given = {"deadline": 2.0, "subject": next(people, None)}
    model = Model(trials, **given | case.get("model_arguments", {}))
    assert_right(model.trials, case["right"])
    assert [x for x in model.notices if "censored" not in x and "no-go" not in x] == []


@each([case for case in CASES if "answer" in case])
def test_the_first_call_says_what_is_wrong_and_names_the_answer(case):
    with collecting_notices(show=False) as said:
        try:
            trials = read_trials(FILES / case["file"], **case["arguments"])
            Model(trials, **case.get("model_arguments", {}))
        except InputError as error:
            said.append(str(error))
    for words in [*case["first_call_says"], *(f"{name}=" for name in [*case["answer"]][:1])]:
        assert words in " ".join(said)


@each([case for case in CASES if case.get("answer")])
def test_each_answer_is_a_flag(case):
    app, tables = typer.Typer(), []

    @app.command()
    @with_groups
    def read(reading: Reading):
        tables.append(reading.read())

    words = [str(FILES / case["file"])]
    for name, value in (case["arguments"] | case["answer"]).items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            words += [f"--{flag}", str(value)]
    assert CliRunner().invoke(app, words).exit_code == 0
    assert_right(tables[0], case["right"])
