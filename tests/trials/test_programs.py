"""Files as other programs save them: compressed, in other encodings, and in binary formats."""

import bz2
import gzip
import io
import lzma
import warnings
import zipfile
from pathlib import PureWindowsPath

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.io import savemat

from nigdm_pymc import InputError, Notice, read_trials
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
    TABLE.to_feather(feather := io.BytesIO())
    contents = {
        "csv": TEXT.replace(",", ";").encode("utf-16"),
        "json": TABLE.to_json(orient="records").encode(),
        "parquet": TABLE.to_parquet(),
        "feather": feather.getvalue(),
    }
    for kind, content in contents.items():
        assert_frame_equal(read(write(module.compress(content), f"a.{kind}.{suffix}"))[0], TABLE)
    for damaged in module.compress(TEXT.encode())[:-9], TEXT:
        with pytest.raises(InputError, match=f"as a .{suffix} file .*complete"):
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


def test_a_sheet_by_name(read, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        TABLE.to_excel(book, sheet_name="raw", index=False)
        TABLE[:2].to_excel(book, sheet_name="Clean", index=False)
    assert len(read(path, table="clean")[0]) == 2
    with pytest.raises(InputError, match="Did you mean 'raw'"):
        read(path, table="row")


def test_every_sheet(read, tmp_path):
    for name in "ab":
        with pd.ExcelWriter(tmp_path / f"{name}.xlsx") as book:
            pd.DataFrame({"About": ["a pilot"]}).to_excel(book, sheet_name="notes")
            TABLE.to_excel(book, sheet_name="01", index=False)
            TABLE.assign(rt=TABLE["rt"] * 1000).to_excel(book, sheet_name="02", index=False)
    with pytest.raises(InputError, match=r'table="\*" stacks'):
        read(tmp_path)
    trials, notices = read(tmp_path, table="*")
    assert (trials["file"] + trials["sheet"]).tolist() == [
        *np.repeat(["a01", "a02", "b01", "b02"], 4)
    ]
    np.testing.assert_array_equal(trials["rt"], np.tile(TABLE["rt"], 4))
    assert "not in 'notes'" in notices
    assert "row 4 of the sheet '01' of" in notices


@pytest.mark.parametrize("encoding", ["utf-32", "utf-32-le"])
def test_utf_32_with_its_mark(read, write, encoding):
    path = write(("\ufeff" + TEXT).encode("utf-32-le"))
    assert_frame_equal(read(path, encoding=encoding)[0], TABLE)


@pytest.mark.parametrize("action", ["always", "error"])
def test_a_librarys_warning_reaches_the_user_as_it_is(write, monkeypatch, action):
    def read_parquet(_):
        warnings.warn("An odd column", UserWarning, stacklevel=1)
        return TABLE

    path = write(TABLE.to_parquet(), "a.parquet")
    monkeypatch.setattr(pd, "read_parquet", read_parquet)
    expect = pytest.warns if action == "always" else pytest.raises
    with expect(UserWarning, match="^An odd column$"), warnings.catch_warnings():
        warnings.simplefilter(action)
        warnings.simplefilter("ignore", Notice)
        read_trials(path)


EVENTS = "Subject\tTrial\tEvent Type\tCode\tTime\tTTime\tUncertainty\n\n" + "".join(
    f"p7\t{k}\tPicture\tdots\t{k}0000\t0\t1\np7\t{k}\tResponse\t{key}\t0\t{time}\t1\n"
    for k, (key, time) in enumerate([(1, 5390), (2, 9999)], 1)
)
STIMULI = (
    "\nEvent Type\tCode\tType\tResponse\tRT\tRT Uncertainty\n\n"
    "Picture\tdots\thit\t1\t5390\t1\nPicture\tcross\tother\nPicture\tdots\tincorrect\t2\t9999\t1\n"
    "\n\nFilename\tFrames\nfilm.avi\t200\n"
)
LOG = "Scenario - dots\nLogfile written - 01/02/2020 10:00:00\n\n"


@pytest.mark.parametrize("unit", [None, "s", "ms"])
def test_presentation_is_in_tenths_of_a_millisecond(read, write, tmp_path, unit):
    write(LOG + EVENTS + STIMULI, "p7.log")
    trials, _ = read(tmp_path, upper=1, query="Type != 'other' and RT > 2000", rt_unit=unit)
    assert trials[["Subject", "rt", "response"]].to_numpy().tolist() == [
        ["p7", 0.539, 1],
        ["p7", 0.9999, -1],
    ]


def test_presentations_log_with_only_its_events(read, write):
    path = write(LOG + EVENTS, "p7.log")
    with pytest.raises(InputError, match=r'no table of stimuli.*rt="TTime"'):
        read(path)
    trials, _ = read(path, rt="TTime", response="Code", upper=1, query="`Event Type` == 'Response'")
    assert trials["rt"].tolist() == [0.539, 0.9999]


def test_a_copy_of_presentations_table_is_not_taken_for_milliseconds(read, write):
    table = STIMULI.split("\n\n\n")[0].replace("\t", ",")
    with pytest.raises(InputError, match="copy of Presentation's log"):
        read(write(LOG.replace("\n", ",,\n") + table), upper=1)
    assert_frame_equal(read(write("Scenario - pilot\n" + TEXT))[0], TABLE)
