"""Files as other programs save them: compressed, in other encodings, and in binary formats."""

import bz2
import gzip
import lzma
import zipfile
from pathlib import PureWindowsPath

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
from pandas.testing import assert_frame_equal
from scipy.io import savemat

from nigdm_pymc import InputError
from nigdm_pymc.trials.sources import file_labels

TABLE = pd.DataFrame(
    {
        "id": [1, 1, 2, 2],
        "cue": ["né", "left", "left", "né"],
        "rt": [0.5, 1.25, np.nan, 0.75],
        "response": [1, -1, 0, 1],
    }
)
TEXT = TABLE.to_csv(index=False)
NUMBERS = TABLE.drop(columns="cue")


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files(read, write, suffix, module):
    contents = {
        "csv": TEXT.replace(",", ";").encode("utf-16"),
        "json": TABLE.to_json(orient="records").encode(),
        "parquet": TABLE.to_parquet(),
    }
    for kind, content in contents.items():
        assert_frame_equal(read(write(module.compress(content), f"a.{kind}.{suffix}"))[0], TABLE)
    for damaged in module.compress(TEXT.encode())[:-9], TEXT:
        with pytest.raises(InputError, match=f"as a .{suffix} file: it is damaged"):
            read(write(damaged, f"a.csv.{suffix}"))


def test_zip_archives(read, tmp_path):
    one = zipped(tmp_path / "a.zip", {"raw/a.csv": TEXT, "__MACOSX/raw/._a.csv": "\0"})
    assert_frame_equal(read(one)[0], TABLE)
    two = zipped(tmp_path / "b.zip", {"notes.txt": "A initial.", "raw/a.csv": TEXT})
    with pytest.raises(InputError, match=r"'notes.txt', 'raw/a.csv'.*table="):
        read(two)
    assert_frame_equal(read(two, table="a.csv")[0], TABLE)


def test_a_folder_is_read_without_the_copies_of_its_files(read, write, tmp_path):
    write(TEXT, "p1.csv")
    for name in "p1.csv.gz", "p2.csv.gz":
        write(gzip.compress(TEXT.encode()), name)
    zipped(tmp_path / "backup.zip", {"p1.csv": TEXT})
    savemat(tmp_path / "p1.mat", NUMBERS.to_dict("list"))
    trials, notices = read(tmp_path)
    assert trials["file"].tolist() == ["p1"] * 4 + ["p2"] * 4
    assert "Passed over 3 other files" in notices


def test_files_on_two_windows_drives():
    paths = [PureWindowsPath(drive, "lab", "a.csv") for drive in ("C:\\", "D:\\")]
    assert file_labels(paths) == ["C:/lab/a", "D:/lab/a"]


@pytest.mark.parametrize("encoding", ["cp1252", "latin-1", "mac_roman", "utf-16-be"])
def test_encodings(read, write, encoding):
    path = write(TEXT.encode(encoding))
    with pytest.raises(InputError, match="encoding="):
        read(path)
    assert_frame_equal(read(path, encoding=encoding)[0], TABLE)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoding": "hex"}, "no encoding 'hex'"),
        ({"encoding": "utf-32"}, "not text in the utf-32"),
        ({"table": "a"}, "only one table"),
    ],
)
def test_arguments_that_do_not_suit_the_file(read, write, options, message):
    with pytest.raises(InputError, match=message):
        read(write(TEXT), **options)


@pytest.mark.parametrize("form", [",", "\t", " ", ";", "xlsx"])
def test_files_without_a_header(read, tmp_path, form):
    path = tmp_path / ("a.xlsx" if form == "xlsx" else "a.txt")
    if form == "xlsx":
        TABLE.to_excel(path, header=False, index=False)
    else:
        mark = "," if form == ";" else "."
        TABLE.to_csv(path, sep=form, header=False, index=False, na_rep="NA", decimal=mark)
    names = {"rt": "column_3", "response": "column_4"}
    for options in {}, names, {"rt": "0,5" if form == ";" else "0.5", "response": "1"}:
        with pytest.raises(InputError, match=r"header=False.*column_2 = né"):
            read(path, **options)
    assert_frame_equal(
        read(path, header=False, **names)[0][["rt", "response"]], NUMBERS.iloc[:, 1:]
    )


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("#rt\tresponse\n0.5\t1\n0.6\t0\n", "rt"),
        ("# rt and response\n# rt response\n0.5 1\n# a pause\n0.6 0\n", "rt"),
        ("# rt response\n1 0.5 1\n2 0.6 0\n", "#"),
    ],
)
def test_a_mark_before_the_header(read, write, text, first):
    trials, _ = read(write(text))
    assert (trials.columns[0], trials["rt"].tolist()) == (first, [0.5, 0.6])


def test_the_log_of_an_e_prime_session_that_crashed(read, write):
    def frame(level, **values):
        body = "".join(f"{name}: {value}\n" for name, value in values.items())
        return f"Level: {level}\n*** LogFrame Start ***\n{body}*** LogFrame End ***\n"

    log = "*** Header Start ***\nSubject: 7\n*** Header End ***\n"
    log += frame(4, Mask="a") + frame(3, Procedure="Trial", RT=500, ACC=1)
    log += frame(2, Procedure="Block", Pace="slow") + frame(3, Procedure="Trial", RT=600, ACC=0)
    trials, notices = read(write(log + frame(3, RT=700)[:-21], "a.txt"), response="ACC")
    assert trials[["Subject", "Procedure", "rt"]].to_numpy().tolist() == [
        [7, "Trial", 0.5],
        [7, "Trial", 0.6],
    ]
    assert trials["Pace"].fillna("").tolist() == ["slow", ""]
    assert trials["Procedure[Block]"][0] == "Block"
    assert "ends inside the frame" in notices


@pytest.mark.parametrize("name", ["a.sav", "a.zsav", "a.dta"])
def test_spss_and_stata(read, tmp_path, name):
    path, save = tmp_path / name, pyreadstat.write_dta if "dta" in name else pyreadstat.write_sav
    labels = {"load": {1: "low", 2: "high"}, "response": {1: "yes", -1: "no", 0: "none"}}
    labels |= {"id": {2: "the initial"}}
    packing = {"compress": True} if "zsav" in name else {}
    save(TABLE.assign(load=[2, 1, 1, 2]), path, variable_value_labels=labels, **packing)
    trials, notices = read(path)
    assert_frame_equal(trials.drop(columns="load"), TABLE)
    assert trials["load"].tolist() == ["high", "low", "low", "high"]
    assert trials["load"].cat.categories.tolist() == ["low", "high"]
    assert "value labels" in notices
    assert read(path, upper="no")[0]["response"].tolist() == [-1, 1, 0, -1]


def struct_array(records):
    fields = [(name, object) for name in records[0]]
    return np.array([tuple(record.values()) for record in records], dtype=fields)


CELLS = np.array([TABLE.columns, *TABLE.to_numpy()], dtype=object)
TRIALS = [
    row | {"rt": [] if np.isnan(row["rt"]) else row["rt"]} for row in TABLE.to_dict("records")
]
VECTORS = {name: np.array(column.tolist()) for name, column in TABLE.items()}
SUBJECTS = [{k: x[rows] for k, x in VECTORS.items()} for rows in (slice(2), slice(2, 4))]
MATLAB = {
    "loose vectors": VECTORS,
    "a struct in a struct": {"study": {"screen": np.eye(3), "data": VECTORS}},
    "a cell array of labels": {"data": VECTORS | {"cue": TABLE["cue"].to_numpy(object)}},
    "a struct for each trial": {"trials": struct_array(TRIALS)},
    "blocks of such structs": {"trials": struct_array(TRIALS).reshape(2, 2)},
    "a struct for each subject": {"s": struct_array([x | {"id": x["id"][0]} for x in SUBJECTS])},
    "blocks by trials": {"data": {k: x.astype(object).reshape(2, 2) for k, x in VECTORS.items()}},
    "a cell array with names": {"data": CELLS},
}


@pytest.mark.parametrize("form", MATLAB)
def test_matlab(read, tmp_path, form):
    savemat(tmp_path / "a.mat", MATLAB[form], do_compression=True)
    assert_frame_equal(read(tmp_path / "a.mat")[0][TABLE.columns], TABLE)


def test_a_matrix_with_a_column_for_each_trial(read, tmp_path):
    savemat(tmp_path / "a.mat", {"data": np.tile(NUMBERS.to_numpy().T, 6)})
    trials, notices = read(tmp_path / "a.mat", rt="column_2", response="column_3")
    assert trials["response"].tolist() == TABLE["response"].tolist() * 6
    assert "is wide" in notices


def test_matlab_says_what_it_left_out_and_what_it_cannot_read(read, write, tmp_path):
    savemat(tmp_path / "a.mat", {"data": VECTORS | {"gaze": np.ones((4, 9))}})
    assert "Left out 'gaze'" in read(tmp_path / "a.mat")[1]
    with pytest.raises(InputError, match=r"7\.3.*'-v7'"):
        read(write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + bytes(400), "b.mat"))


def test_data_frames_inside_lists_of_r(read, tmp_path):
    path = tmp_path / "a.rda"
    rdata.write_rda(path, {"study": {"n": np.ones(1), "raw": {"trials": NUMBERS}}})
    assert_frame_equal(read(path)[0], NUMBERS, check_dtype=False)
    rdata.write_rda(path, {"all": NUMBERS, "fit": {"frame": NUMBERS[:2]}})
    assert len(read(path)[0]) == 4
    assert len(read(path, table="frame")[0]) == 2
    rdata.write_rds(path := tmp_path / "a.rds", [NUMBERS, NUMBERS[:2]])
    with pytest.raises(InputError, match=r"'a\[\[1\]\]', 'a\[\[2\]\]'.*table="):
        read(path)
    assert len(read(path, table="a[[2]]")[0]) == 2


def test_a_sheet_by_name(read, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        TABLE.to_excel(book, sheet_name="raw", index=False)
        TABLE[:2].to_excel(book, sheet_name="Clean", index=False)
    assert len(read(path, table="clean")[0]) == 2
    with pytest.raises(InputError, match="Did you mean 'raw'"):
        read(path, table="row")
