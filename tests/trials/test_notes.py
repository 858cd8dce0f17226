"""What the reader leaves in `attrs`, and what a model adds to the reader's errors."""

import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nigdm_pymc import InputError
from nigdm_pymc.trials.checked import checked_trials
from nigdm_pymc.trials.notes import Notes, with_attrs

pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice")

NAMES = st.lists(st.text(max_size=3), max_size=3).map(tuple)


@given(st.builds(Notes, labels=NAMES, sources=NAMES, case_matters=NAMES, choices=NAMES))
def test_notes_outlast_json_and_leave_other_attrs_alone(notes):
    table = with_attrs(pd.DataFrame({"x": [1]}), {"study": "ours", "labels": ("old", "older")})
    saved = json.loads(json.dumps(notes.on(table).attrs))
    assert Notes.of(with_attrs(table, saved)) == notes
    assert saved["study"] == "ours"
    assert table.attrs["labels"] == ("old", "older")


def test_the_keys_are_those_that_saved_fits_hold(read):
    table = pd.DataFrame(
        {"time": [0.5, 25.0, 0.7, 300], "key": [*"fjkf"], "id": ["ab", "AB", "ab", "AB"]}
    )
    arguments = {"rt": "time", "response": "key", "choices": [*"fjk"], "query": "time <= 30"}
    assert read(table, **arguments)[0].attrs == {
        "labels": ("f", "j", "k"),
        "sources": ["time", "key"],
        "slow_times": [1, 25.0],
        "case_matters": ["id"],
        "checked": True,
        "choices": ("f", "j", "k"),
        "rt_range": (0.0, 30.0),
    }


@pytest.mark.parametrize(
    ("columns", "needs_reader"),
    [
        ({"rt": [0.5, 0.6], "response": ["f", "j"]}, True),
        ({"rt": [0.5, 0.6], "key": [1, 0]}, True),
        ({"rt": [0.5, "miss"], "response": [1, 0]}, True),
        ({"rt": [30, 40], "response": [1, 0]}, True),
        ({"rt": [0.5, "0.6 s"], "response": [1, 0]}, False),
        ({"rt": [0.5, "0.6 upper=1"], "response": [1, 0]}, False),
    ],
)
def test_a_model_points_to_the_reader_only_if_an_argument_would_help(columns, needs_reader):
    with pytest.raises(InputError) as caught:
        checked_trials(pd.DataFrame(columns), (-1, 1))
    assert ("Give that argument to read_trials" in str(caught.value)) == needs_reader
