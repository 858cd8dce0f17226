"""A refusal of size names the file, the size, the limit and the remedy."""

import gzip
import itertools
import json
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
import python_calamine
import rdata

from nigdm_pymc import InputError
from nigdm_pymc.support import limits
from nigdm_pymc.trials.formats.packing import File

TABLE = pd.DataFrame({"rt": [0.5, 0.6, 0.7], "response": [1, -1, 1]})
R_FILES = Path(__file__).parent / "r_files"


def workbook(path, *sheets):
    """Each sheet has the trials, and the other cells that its dict gives. None is only bold."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for cells in sheets:
        sheet = book.create_sheet()
        for row in [list(TABLE), *TABLE.to_numpy().tolist()]:
            sheet.append(row)
        for address, value in cells.items():
            sheet[address] = value
            sheet[address].font = openpyxl.styles.Font(bold=True)
    book.save(path)
    return path


def open_document(path, empty_rows, empty_columns):
    """The trials as .ods, and one more value beyond so many empty rows and columns."""

    def cell(value):
        text = f"<text:p>{value}</text:p>"
        return f'<table:table-cell office:value-type="string">{text}</table:table-cell>'

    rows = [[*map(cell, row)] for row in [list(TABLE), *TABLE.to_numpy().tolist()]]
    body = "".join(f"<table:table-row>{''.join(row)}</table:table-row>" for row in rows)
    body += f'<table:table-row table:number-rows-repeated="{empty_rows}"><table:table-cell/>'
    body += "</table:table-row><table:table-row>"
    body += f'<table:table-cell table:number-columns-repeated="{empty_columns}"/>{cell("end")}'
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        table = f'<table:table table:name="a">{body}</table:table-row></table:table>'
        archive.writestr("content.xml", f"<office:spreadsheet>{table}</office:spreadsheet>")
    return path


def lower(monkeypatch, name, most):
    monkeypatch.setattr(limits, name, getattr(limits, name)._replace(most=most))


def test_a_far_off_value_is_refused_before_the_sheet_is_loaded(read, tmp_path, monkeypatch):
    monkeypatch.setattr(python_calamine, "load_workbook", lambda *_: pytest.fail("it was loaded"))
    message = r"a\.xlsx .* 27,000,000 cells .* limit is 10,000,000\. Delete any value"
    with pytest.raises(InputError, match=message):
        read(workbook(tmp_path / "a.xlsx", {"AA1000000": 1}))


def test_a_far_off_cell_that_is_only_formatted_does_no_harm(read, tmp_path):
    trials, _ = read(workbook(tmp_path / "a.xlsx", {"XFD1000000": None}))
    pd.testing.assert_frame_equal(trials, TABLE)


def test_the_cells_of_all_sheets_count_together(read, tmp_path, monkeypatch):
    path = workbook(tmp_path / "a.xlsx", {}, {})
    lower(monkeypatch, "WORKBOOK_CELLS", 16)
    assert len(read(path, table="*")[0]) == 6
    lower(monkeypatch, "WORKBOOK_CELLS", 15)
    with pytest.raises(InputError, match=r"16 cells .* limit is 15"):
        read(path, table="*")


def test_a_far_off_value_in_an_open_document(read, tmp_path, monkeypatch):
    path = tmp_path / "a.ods"
    assert read(open_document(path, 5, 4))[0]["rt"].count() == 3
    lower(monkeypatch, "WORKBOOK_CELLS", 49)
    with pytest.raises(InputError, match=r"50 cells .* limit is 49"):
        read(path)
    with pytest.raises(InputError, match=r"a\.ods .*Cell limit exceeded.*as CSV"):
        read(open_document(path, 1_000_000, 16_000))


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("a.xlsx", "WORKBOOK_BYTES"),
        ("a.rds", "R_BYTES"),
        ("a.json", "JSON_BYTES"),
        ("a.json", "JSON_VALUES"),
        ("a.json", "JSON_NESTED"),
        ("a.dta", "SPSS_STATA_CELLS"),
        ("a.parquet", "READ_CELLS"),
        ("a.parquet", "READ_COLUMNS"),
        (R_FILES / "kinds.rds", "R_STRINGS"),
        (R_FILES / "kinds.rds", "R_SEQUENCES"),
    ],
    ids=lambda value: Path(value).name,
)
def test_the_limits_of_each_format(read, tmp_path, monkeypatch, name, limit):
    workbook(tmp_path / "a.xlsx", {})
    rdata.write_rds(tmp_path / "a.rds", TABLE)
    TABLE.to_json(tmp_path / "a.json", orient="records")
    TABLE.to_stata(tmp_path / "a.dta")
    TABLE.to_parquet(tmp_path / "a.parquet")
    path = tmp_path / name
    assert len(read(path)[0]) == 3
    lower(monkeypatch, limit, 1)
    with pytest.raises(InputError, match=rf"{path.name} .* at least \d.* limit is 1\. \w"):
        read(path)


def test_an_r_file_is_unpacked_once(read, monkeypatch):
    opened = []
    usual = File.open
    monkeypatch.setattr(File, "open", lambda file: opened.append(file) or usual(file))
    read(R_FILES / "kinds.rds")
    assert len(opened) == 1


def test_lines_of_json_are_counted_together(read, write, monkeypatch):
    lines = "\n".join(map(json.dumps, TABLE.to_dict("records")))
    path = write(gzip.compress(lines.encode()), "a.jsonl.gz")
    pd.testing.assert_frame_equal(read(path)[0], TABLE)
    lower(monkeypatch, "READ_ROWS", 2)
    with pytest.raises(InputError, match="3 rows, and the limit is 2"):
        read(path)


@pytest.mark.parametrize(("name", "most"), [("choices", "10"), ("upper", "1,000")])
def test_endless_responses(read, name, most):
    with pytest.raises(InputError, match=rf"{name}= .* responses, and the limit is {most}\."):
        read(TABLE, **{name: itertools.count()})
