"""R's files. Those in `r_files` were written by R itself."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rdata
from pandas.testing import assert_frame_equal

from nigdm_pymc import InputError

FILES = Path(__file__).parent / "r_files"
NUMBERS = pd.DataFrame({"rt": [0.5, 1.25, np.nan, 0.75], "response": [1, -1, 0, 1]})


def test_every_kind_of_column_is_read_or_named(read):
    trials, notices = read(FILES / "kinds.rds")
    expected = {
        "falling": [3, 2, 1],
        "flag": [True, None, False],
        "word": ["né", None, "grün"],
        "printed": ["1.5", None, "2"],
        "z": [-1, 0, 1],
        "side": ["right", "left", None],
        "id": [9007199254740993, None, 1],
        "day": list(pd.date_range("2020-01-02", periods=3)),
        "wait": list(pd.to_timedelta([30, 60, 120], unit="s")),
        "load": ["high", "low", None],
    }
    found = {name: [None if pd.isna(x) else x for x in trials[name]] for name in expected}
    assert found == expected
    assert trials["side"].cat.categories.tolist() == ["right", "left"]
    assert "Left out 'basis', 'clock', 'keys'" in notices
    assert not {"basis", "clock", "keys"} & set(trials)


def test_a_workspace_may_hold_anything_else(read):
    trials, _ = read(FILES / "workspace.RData")
    assert trials["response"].tolist() == [-1, 1, 0]  # 0 is labelled as correct


def test_a_file_saved_as_text(read):
    assert read(FILES / "ascii.rds")[0]["response"].tolist() == [1, -1, 0]


def test_text_with_no_mark_takes_the_encoding(read, write):
    saved = (FILES.parent / "cases" / "files" / "r_version_2_accents.rds").read_bytes()
    assert set(read(write(saved, "a.rds"))[0]["c"]) == {"grün", "weiß"}
    assert "grÃ¼n" in set(read(write(saved, "a.rds"), encoding="cp1252")[0]["c"])
    with pytest.raises(InputError, match="not text in the shift_jis encoding"):
        read(write(saved, "a.rds"), encoding="shift_jis")


def test_data_frames_inside_lists(read, tmp_path):
    path = tmp_path / "a.rda"
    rdata.write_rda(path, {"study": {"n": np.ones(1), "raw": {"trials": NUMBERS}}})
    assert_frame_equal(read(path)[0], NUMBERS)
    rdata.write_rda(path, {"all": NUMBERS, "fit": {"frame": NUMBERS[:2]}})
    assert len(read(path)[0]) == 4
    assert len(read(path, table="frame")[0]) == 2
    rdata.write_rds(path := tmp_path / "a.rds", [NUMBERS, NUMBERS[:2]])
    with pytest.raises(InputError, match=r"'a\[\[1\]\]', 'a\[\[2\]\]'.*table="):
        read(path)
    assert len(read(path, table="a[[2]]")[0]) == 2
    assert read(path, table="*")[0]["sheet"].tolist() == ["a[[1]]"] * 4 + ["a[[2]]"] * 2
