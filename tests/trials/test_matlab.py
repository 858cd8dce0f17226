"""MATLAB's files, each in version 5 and in version 7.3."""

import gzip
import warnings

import h5py
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.io import savemat

from nigdm_pymc import InputError
from nigdm_pymc.support import limits

TABLE = pd.DataFrame(
    {
        "id": [1, 1, 1, 2, 2, 2],
        "cue": ["né", "left", "left", "né", "up", "up"],
        "rt": [0.5, 1.25, np.nan, 0.75, 0.6, 0.7],
        "response": [1, -1, 0, 1, 1, -1],
    }
)
NUMBERS = TABLE.drop(columns="cue")


def write_7_3(path, variables):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        import hdf5storage

        hdf5storage.savemat(str(path), variables, store_python_metadata=False)


@pytest.fixture(params=["5", "7.3"])
def saved(request, tmp_path):
    def save(variables):
        path = tmp_path / "a.mat"
        if request.param == "5":
            savemat(path, variables, do_compression=True)
        else:
            write_7_3(path, variables)
        return path

    return save


def cells(items):
    return np.fromiter(items, dtype=object)


def struct_array(records):
    array = np.empty(len(records), [(name, object) for name in records[0]])
    for name in records[0]:
        array[name] = cells(record[name] for record in records)
    return array


VECTORS = {name: NUMBERS[name].to_numpy() for name in NUMBERS} | {"cue": cells(TABLE["cue"])}
TRIALS = [
    x | {"rt": np.empty(0) if np.isnan(x["rt"]) else x["rt"]} for x in TABLE.to_dict("records")
]
PEOPLE = [{k: x[rows] for k, x in VECTORS.items()} for rows in (slice(3), slice(3, 6))]
WITHOUT_ID = [{name: x for name, x in trial.items() if name != "id"} for trial in TRIALS]
IN_BLOCKS = [
    {"id": person, "blocks": cells([WITHOUT_ID[k], struct_array(WITHOUT_ID[k + 1 : k + 3])])}
    for person, k in ((1, 0), (2, 3))
]
FORMS = {
    "loose vectors": VECTORS,
    "a struct in a struct": {"study": {"screen": np.eye(3), "data": VECTORS}},
    "a struct for each trial": {"trials": struct_array(TRIALS)},
    "a cell for each trial": {"trials": cells(TRIALS)},
    "a matrix of structs": {"trials": struct_array(TRIALS).reshape(3, 2, order="F")},
    "a struct for each person": {"s": struct_array([x | {"id": x["id"][0]} for x in PEOPLE])},
    "a cell for each person": {name: cells(x[name] for x in PEOPLE) for name in VECTORS},
    "people, blocks and trials": {"people": struct_array(IN_BLOCKS)},
    "trials by people": {k: x.reshape(3, 2, order="F") for k, x in VECTORS.items()}
    | {"id": np.array([1, 2])},
    "a cell array with names": {"data": np.array([TABLE.columns, *TABLE.to_numpy()], dtype=object)},
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_trials_in_the_same_order(read, saved, form):
    assert_frame_equal(read(saved(FORMS[form]))[0][TABLE.columns], TABLE)


@pytest.mark.parametrize(
    ("form", "places"),
    [
        ("a matrix of structs", {"row": [1, 2, 3] * 2, "column": [1, 1, 1, 2, 2, 2]}),
        ("trials by people", {"row": [1, 2, 3] * 2, "column": [1, 1, 1, 2, 2, 2]}),
        ("people, blocks and trials", {"element": [1, 1, 1, 2, 2, 2], "element_2": [1, 2, 2] * 2}),
    ],
)
def test_a_trials_place_is_kept(read, saved, form, places):
    assert read(saved(FORMS[form]))[0][list(places)].to_dict("list") == places


def test_a_matrix_for_each_person(read, saved):
    people = [{"code": f"p{k}", "data": x.to_numpy()} for k, x in NUMBERS.groupby("id")]
    trials, _ = read(saved({"s": struct_array(people)}), rt="column_2", response="column_3")
    assert trials["code"].tolist() == ["p1"] * 3 + ["p2"] * 3
    assert trials["response"].tolist() == TABLE["response"].tolist()


def test_a_matrix_with_a_column_for_each_trial(read, saved):
    path = saved({"data": np.tile(NUMBERS.to_numpy().T, 4)})
    trials, notices = read(path, rt="column_2", response="column_3")
    assert trials["response"].tolist() == TABLE["response"].tolist() * 4
    assert "is wide" in notices


def test_every_field_is_kept_or_named(read, saved):
    fields = {
        "coh": np.float32([0.1, 0.3] * 6),
        "value": np.arange(24.0).reshape(12, 2),
        "looks": cells([0.5, np.array([0.25, 1.5])] * 6),
        "side": "LRL" * 4,
        "name": "pilot_person",
        "gaze": np.ones((12, 90)),
        "phase": np.ones(12, complex),
        "trace": cells([0.5, np.ones(900)] * 6),
    }
    twice = {name: np.tile(one, 2) for name, one in VECTORS.items()}
    trials, notices = read(saved({"data": twice | fields}))
    kept = trials[["coh", "value_1", "value_2", "looks", "side", "name"]]
    assert kept.iloc[1].tolist() == [0.3, 2, 3, "[0.25, 1.5]", "R", "pilot_person"]
    assert "Left out 'gaze', 'phase', 'trace'" in notices


def test_chars_in_a_matrix_lose_their_padding(read, tmp_path):
    savemat(tmp_path / "a.mat", VECTORS | {"cue": np.array(TABLE["cue"].tolist())})
    assert_frame_equal(read(tmp_path / "a.mat")[0][TABLE.columns], TABLE)


def add_object(path, name, kind):
    """Version 7.3 has six numbers in an object's place, as many as there are trials here."""
    with h5py.File(path, "a") as file:
        file[name] = np.uint32([[0xDD000000, 2, 1, 1, 1, 1]])
        file[name].attrs["MATLAB_class"] = np.bytes_(kind)


def test_objects_are_named(read, tmp_path):
    write_7_3(path := tmp_path / "a.mat", {"data": VECTORS})
    add_object(path, "data/word", "string")
    trials, notices = read(path)
    assert "word" not in trials
    assert "Left out 'word'" in notices
    assert "cellstr" in notices
    write_7_3(path := tmp_path / "b.mat", {"seed": 1.0})
    add_object(path, "results", "table")
    with pytest.raises(InputError, match=r"Cannot read 'results'.*writetable"):
        read(path)


def test_a_compressed_file(read, write, saved):
    path = write(gzip.compress(saved(VECTORS).read_bytes()), "b.mat.gz")
    assert_frame_equal(read(path)[0][TABLE.columns], TABLE)


def test_version_7_3_is_measured_before_it_is_read(read, tmp_path, monkeypatch):
    write_7_3(path := tmp_path / "a.mat", VECTORS)
    with h5py.File(path, "a") as file:
        file.create_dataset("unwritten", (10**5, 10**5), float, chunks=True)
    with pytest.raises(InputError, match="bytes, and the limit is 300,000,000"):
        read(path)
    monkeypatch.setattr(limits, "MATLAB_CELLS", limits.MATLAB_CELLS._replace(most=5))
    with pytest.raises(InputError, match="cells and fields, and the limit is 5"):
        read(path)


def test_a_struct_for_each_person_by_name(read, saved):
    path = saved({"d": {"s1": PEOPLE[0], "s2": PEOPLE[1], "room": 4}, "p": {"gap": np.ones(3)}})
    trials, notices = read(path, table="*")
    assert_frame_equal(trials[TABLE.columns], TABLE)
    assert set(trials) - set(TABLE) == {"sheet", "room"}
    assert "other variables" in notices
