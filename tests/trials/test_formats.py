import contextlib
import json

import numpy as np
import pandas as pd
import pytest
import rdata
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from nigdm_pymc import InputError
from nigdm_pymc.support import limits

CLEAN = "id,cue,rt,response,x\n1,none,0.5,1,0.25\n1,left,1.25,-1,-1.5\n2,left,NA,0,3\n"
TABLE = pd.DataFrame(
    {
        "id": [1, 1, 2],
        "cue": ["none", "left", "left"],
        "rt": [0.5, 1.25, np.nan],
        "response": [1, -1, 0],
        "x": [0.25, -1.5, 3],
    }
)
HEADER, *LINES = CLEAN.splitlines()
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": "".join(f"  {line}\n" for line in CLEAN.replace(",", " \t  ").splitlines()),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "utf-16": CLEAN.encode("utf-16"),
    "marked header": "# " + CLEAN.replace(",", " "),
    "old mac": CLEAN.replace("\n", "\r"),
    "names": CLEAN.replace("rt,response", " RT , Response"),
    "spaces": CLEAN.replace(",", " , "),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
    "title": "The rt and response data\nLab 3, May,,,\n\n" + CLEAN,
    "title and spaces": "rt and response\n" + CLEAN.replace(",", " "),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "footer": CLEAN + "End of file\n# saved, at last\n",
    "joined": "\n".join([HEADER, LINES[0], HEADER, *LINES[1:]]),
    "whole numbers with points": CLEAN.replace("\n1,", "\n1.0,"),
    **{word: CLEAN.replace("NA", word) for word in ("None", "null", "", "#N/A")},
}


@pytest.mark.parametrize("form", SAVED)
def test_text_as_people_save_it(read, write, form):
    assert_frame_equal(read(write(SAVED[form]))[0], TABLE)


def test_row_names_of_r(read, write):
    trials, _ = read(write('"rt" "response" "c"\n"1" 0.5 1 "a b"\n"2" 0.6 0 "c"\n'))
    assert trials["rt"].tolist() == [0.5, 0.6]
    assert trials["c"].tolist() == ["a b", "c"]


@pytest.mark.parametrize(
    ("content", "notice"),
    [
        (SAVED["title"], "2 rows of text above"),
        (SAVED["decimal commas"], "decimal marks"),
        (SAVED["joined"], "1 repeated header"),
        (SAVED["footer"], "2 notes"),
        (CLEAN + "2,left,0.7", "more cells than 1 row (row 5)"),
        (CLEAN + "2,left,0.7,1,big", "because of 'big' at row 5"),
        ("rt;response;n\n0,5;1;1,234\n0,6;1;987\n", "decimals or thousands in 'n'"),
        ("rt,response,x,x\n0.5,1,2,3\n", "now 'x_2'"),
    ],
)
def test_what_was_skipped_or_assumed_is_told(read, write, content, notice):
    assert notice in read(write(content))[1]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("Title\n\nrt,response\n0.5,1\n\n-1,0\n", "a.csv", "row 6 of .*a.csv: '-1'"),
        ("rt,response\n0,5,1\n0,6,0\n", "a.csv", "Row 2 .* 3 cells, but the header has 2"),
        ("id rt response\n1 0.5 1\n1 0\n", "a.txt", "Row 3 .* Write NA"),
        ('rt,response,c\n0.5,1,"a\n0.6,0,b\n', "a.csv", "Row 2 .* quotation mark"),
        ('rt,response\n987,1\n"1,234",0\n', "a.csv", "'1,234'.*thousands"),
        ("rt;response\n987;1\n1.234;0\n1.502;0\n", "a.csv", "thousands"),
        ("rt,rt,response\n1,2,1\n", "a.csv", "two columns named 'rt'"),
        ("time;key\n0,5;1\n", "a.csv", "Choose from: time, key"),
        ("rt,response\n", "a.csv", "no trials"),
        ("\n", "a.csv", "empty"),
        ("rt,response,é\n1,1,1".encode("cp1252"), "a.csv", "UTF-8"),
        (CLEAN.encode("utf-16-le"), "a.txt", "UTF-8.*encoding="),
        (CLEAN, "a.xlsx", "as a spreadsheet .*right extension"),
        (CLEAN, "a.parquet", "as Parquet .*magic bytes"),
        (CLEAN, "a.feather", "as Feather"),
        (CLEAN, "a.RData", "as R data"),
        (CLEAN, "a.json", "as JSON .*line 1"),
        ("[1, 2]", "a.json", "list of trials"),
        ("[]", "a.json", "no trials"),
        (CLEAN, "a.mat", "MATLAB"),
    ],
)
def test_unreadable_files(read, write, content, name, message):
    with pytest.raises(InputError, match=message):
        read(write(content, name))


@given(st.text('01.,; \t\n"ae-#', max_size=40), st.sampled_from(",;\t "))
def test_any_text_gives_trials_or_a_message(read, tmp_path_factory, body, separator):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(f"rt{separator}response\n{body}")
    with contextlib.suppress(InputError):
        trials, _ = read(path)
        assert ((trials["rt"] > 0) == trials["response"].isin([-1, 1])).all()


def test_workbooks(read, tmp_path):
    path = tmp_path / "a.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["a initial"]}).to_excel(book, sheet_name="notes")
        TABLE.to_excel(book, sheet_name="raw", index=False, startrow=2, startcol=1)
    trials, notices = read(path)
    assert_frame_equal(trials, TABLE)
    assert "sheet 'raw'" in notices
    assert "row 6 of" in notices
    with pd.ExcelWriter(path, mode="a") as book:
        TABLE.to_excel(book, sheet_name="clean")
    with pytest.raises(InputError, match="'raw', 'clean'"):
        read(path)


def test_parquet_and_r(read, tmp_path):
    TABLE.to_parquet(tmp_path / "a.parquet")
    assert_frame_equal(read(tmp_path / "a.parquet")[0], TABLE)
    plain = TABLE.astype({"cue": "category"})
    rdata.write_rds(tmp_path / "a.rds", plain)
    rdata.write_rda(tmp_path / "a.rda", {"people": plain[["id"]], "trials": plain})
    for name in "a.rds", "a.rda":
        assert_frame_equal(read(tmp_path / name)[0].astype(TABLE.dtypes), TABLE)


JSPSYCH = [
    {"task": "survey", "rt": 9000, "response": {"age": 20}},
    {"task": "dots", "rt": 512, "response": "f", "correct": True},
    {"task": "dots", "rt": None, "response": None, "correct": False},
    {"task": "dots", "rt": 700.5, "response": "j", "correct": False},
]


@pytest.mark.parametrize(
    "text",
    [json.dumps(JSPSYCH), json.dumps({"trials": JSPSYCH}), "\n".join(map(json.dumps, JSPSYCH))],
)
def test_jspsych(read, write, text):
    trials, _ = read(write(text, "a.json"), upper="j", query="task == 'dots'")
    np.testing.assert_array_equal(trials["rt"], [0.512, np.nan, 0.7005])
    assert trials["response"].tolist() == [-1, 0, 1]
    assert trials["correct"].tolist() == [True, False, False]


def test_many_files(read, write, tmp_path):
    paths = [
        write("id,rt,response\n7,0.5,Left\n", "p1.csv"),
        write("ID;RT;Response;age\n007;600;left;20\n7;700;right;20\n", "p2.csv"),
        tmp_path / "p3.parquet",
    ]
    pd.DataFrame({"id": [7.0], "rt": [0.8], "response": ["left"]}).to_parquet(paths[2])
    write("log", "run.log")
    for source in paths, tmp_path, tmp_path / "p*":
        trials, notices = read(source, upper="right")
        assert trials["file"].tolist() == ["p1", "p2", "p2", "p3"]
        assert trials["id"].tolist() == ["7", "007", "7", "7"]
        assert trials["rt"].tolist() == [0.5, 0.6, 0.7, 0.8]
        assert trials["response"].tolist() == [-1, -1, 1, -1]
        assert "lack 'age'" in notices


def test_names_of_files_are_distinct_and_take_no_column(read, write):
    paths = [write("rt,response,file\n0.5,1,cat.png\n", f"{who}/data.csv") for who in "ab"]
    trials, _ = read(paths)
    assert trials["source_file"].tolist() == ["a/data", "b/data"]
    assert trials["file"].tolist() == ["cat.png"] * 2


def test_bad_sources(read, write, tmp_path):
    good, bad = write(CLEAN), write("rt,response\n0.5,1\nx,1\n", "bad.csv")
    both = write("RT,rt,response\n500,0.5,1\n", "both.csv")
    for source, message in [
        ([good, bad], "row 3 of .*bad.csv"),
        ([good, write("rt,key\n1,1", "key.csv")], "key.csv: There is no response column"),
        ([write("RT,response\n1,1", "upper.csv"), both], "one name in all"),
        ([good, good], "twice"),
        (tmp_path / "trial.csv", "Did you mean 'trials.csv'"),
        (tmp_path / "*.tsv", "No file matches"),
        ([], "a list of paths"),
        (None, "a list of paths"),
        (TABLE[:0], "no trials"),
    ]:
        with pytest.raises(InputError, match=message):
            read(source)


def test_limits(read, write, tmp_path, monkeypatch):
    with (huge := tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.READ_BYTES.most + 1)
    with pytest.raises(InputError, match=r"huge\.csv .* 2,000,000,001 bytes.* is 2,000,000,000"):
        read(huge)
    with pytest.raises(InputError, match="rows, and the limit is 10,000,000"):
        read(write("rt,response\n" + "\n" * (limits.READ_ROWS.most + 1)))
    monkeypatch.setattr(limits, "READ_ROWS", limits.Limit(5, "rows"))
    for source in [write(CLEAN, "a.csv"), write(CLEAN, "b.csv")], pd.concat([TABLE, TABLE]):
        with pytest.raises(InputError, match="6 rows, and the limit is 5"):
            read(source)
