"""Labels and types, from a file to a model."""

import unicodedata
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import nigdm_pymc as nigdm

pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice")


def table(**columns):
    """48 trials. Each column is repeated to that length."""
    rng = np.random.default_rng(2)
    given = {"rt": 0.3 + rng.gamma(3, 0.1, 48), "response": [1, -1, 1]} | columns
    return pd.DataFrame({name: (list(values) * 48)[:48] for name, values in given.items()})


def notices(trials, **arguments):
    return " ".join(nigdm.Model(trials, **arguments).notices)


PEOPLE = pd.DataFrame({"id": [1, 2], "age": [20, 30]})


@pytest.mark.parametrize(
    "step",
    [lambda t: t, lambda t: t.query("rt < 0.9"), lambda t: t.merge(PEOPLE), lambda t: t[::-1]],
)
def test_a_model_keeps_exact_labels(read, step):
    trials, said = read(table(prime=["word", "WORD"], id=[1, 1, 2, 2]), exact_labels=True)
    model = nigdm.Model(step(trials), v="prime", subject="id")
    assert (set(model.trials["prime"]), model.notices, said) == ({"word", "WORD"}, [], "")


def test_responses_may_differ_by_case_alone(read):
    trials, _ = read(table(response="aA"), upper="A", exact_labels=True)
    assert trials["response"][:2].tolist() == [-1, 1]
    model = nigdm.Model(trials)
    assert (model.trials.attrs["labels"], model.notices) == (("a", "A"), [])


@pytest.mark.parametrize(("column", "told"), [("response", False), ("key", True), ("Taste", True)])
def test_labels_outlast_a_merge(read, column, told):
    given = table(response="fj", id=[1, 1, 2]).rename(columns={"response": column})
    model = nigdm.Model(read(given, response=column, upper="j")[0].merge(PEOPLE), subject="id")
    assert model.trials.attrs["labels"] == ("f", "j")
    assert bool(model.notices) == told


def test_labels_that_look_the_same_are_one(read):
    nfd = unicodedata.normalize("NFD", "très vite")
    given = table(**{unicodedata.normalize("NFD", "règle"): ["très vite", nfd, "très\xa0vite"]})
    trials, said = read(given, query=f"règle == '{nfd}'")
    assert trials["règle"].value_counts().to_dict() == {"très vite": 48}
    assert "Unicode" in said


@pytest.mark.parametrize(
    ("name", "cells", "options", "levels"),
    [
        ("ID", ["2.1", "2.10", "3"], {}, ["2.1", "2.10", "3"]),
        ("participant", ["1e2", "100"], {}, ["1e2", "100"]),
        ("subject", ["1.1", "1.10"], {"query": "subject == 1.10"}, ["1.10"]),
        ("item", ["1.1", "1.10"], {"exact_labels": True}, ["1.1", "1.10"]),
        ("subjective_value", ["1.5", "1.50"], {}, [1.5]),
        ("coherence", ["0.5", "0.50"], {"exact_labels": True}, [0.5]),
    ],
)
def test_codes_that_look_like_numbers(read, write, name, cells, options, levels):
    trials, _ = read(write(table(**{name: cells}).to_csv(index=False)), **options)
    assert read(trials)[0][name].unique().tolist() == levels


def test_numbers_held_as_objects_are_numbers(read):
    given = table(x=[1, 2.5, 3, None], dose=[Decimal("0.5"), 2, "NA"], code=["1", "2"]).astype(
        object
    )
    trials, said = read(given)
    assert [trials[name].dtype.kind for name in ("x", "dose", "code")] == ["f", "f", "O"]
    assert "dtype object" in said
    design = nigdm.Model(given[["x"]], v="x")
    assert design.spec.predictor_columns == {"x": False}
    assert nigdm.Model(given, v="x").trials["x"].dtype == float


def test_a_wide_table_gives_no_warning_of_pandas(write):
    wide = table(**{f"x{k}": [k, 1] for k in range(105)}).rename(columns={"rt": "time"})
    paths = [write(wide.to_csv(index=False), name) for name in ("a.csv", "b.csv")]
    with warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.PerformanceWarning)
        for source in paths, pd.read_csv(paths[0], index_col="x0"):
            trials = nigdm.read_trials(source, rt="time", query="x5 == 5")
            assert len(nigdm.Model(trials, v="x1").trials.assign(more=1)) == len(trials)


@pytest.mark.parametrize(
    ("usual", "rare", "told"),
    [
        ("easy", "esay", True),
        ("incongruent", "incongrunet", True),
        ("low", "lo", True),
        ("valid", "invalid", False),
        ("block1", "block2", False),
        ("standard", "deviant", False),
    ],
)
def test_a_rare_label_that_resembles_a_common_one(usual, rare, told):
    assert (rare in notices(table(c=[usual] * 47 + [rare]), v="c")) == told


def two_groups(name="group", levels=("patient", "control")):
    return table(**{name: np.repeat(levels, 24), "id": np.repeat([1, 2, 3] * 2, 8)})


@pytest.mark.parametrize("formula", ["group", "1"])
def test_numbers_that_restart_in_each_group(formula):
    trials = two_groups()
    said = notices(trials, subject="id", v=formula)
    assert "(1|group:id)" in said
    assert "(group|id)" not in said
    apart = nigdm.Model(trials, v=f"{formula} + (1|group:id)")
    exec(said[said.index('trials["person"]') : said.index(", and give")], {"trials": trials})
    for model in apart, nigdm.Model(trials, subject="person", v=formula):
        assert (len(model.coefficients.blocks[0].random_term.levels), model.notices) == (6, [])


def test_numbers_that_restart_when_each_person_is_fitted_alone():
    trials, plain = two_groups(), {"sv": 0, "sn": 0, "lapse": 0}
    with pytest.warns(nigdm.Notice, match="more than one group") as caught:
        nigdm.Model(trials, **plain).optimize(by="id", random_seed=1)
    said = next(str(x.message) for x in caught if "more than one group" in str(x.message))
    exec(said[said.index('trials["person"]') : said.index(", and give")], {"trials": trials})
    assert len(nigdm.Model(trials, **plain).optimize(by="person", random_seed=1).fits) == 6


def test_a_factor_within_subjects_gets_a_slope_and_a_doubt_if_it_may_divide_people():
    sessions = nigdm.Model(two_groups("drug", ("on", "off")), subject="id", v="drug")
    assert "(drug|id)" in sessions.spec.given("v")
    assert "(1|drug:id)" in " ".join(sessions.notices)
    mixed = nigdm.Model(table(cue="ab", id=np.repeat([1, 2, 3], 16)), subject="id", v="cue")
    assert "(cue|id)" in mixed.spec.given("v")
    assert mixed.notices == []


def test_a_subject_left_in_seconds_is_caught_whatever_its_column_is_called():
    trials = table(who=np.repeat(["a", "b", "c"], 16))
    trials["rt"] *= np.where(trials["who"] == "c", 1, 1000)
    with pytest.raises(nigdm.InputError, match=r"who c is .* multiply"):
        nigdm.Model(trials, subject="who")
