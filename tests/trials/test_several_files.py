"""Files that are read together, but do not belong together as they are."""

import numpy as np
import pandas as pd
import pytest

from nigdm_pymc import InputError

FIRST = pd.DataFrame({"rt": np.arange(400, 1000, 20) / 1000, "response": [1, 0, 1] * 10})
SECOND = FIRST.assign(rt=FIRST["rt"] + 0.007)


@pytest.fixture
def folder(tmp_path):
    FIRST.to_csv(tmp_path / "a.csv", index=False)
    return tmp_path


def test_a_copy_in_another_format_is_named(read, folder):
    SECOND.to_csv(folder / "b.csv", index=False)
    assert "twice" not in read(folder)[1]
    FIRST.to_excel(folder / "c.xlsx", index=False)
    assert f"{folder / 'c.xlsx'} repeats {folder / 'a.csv'}" in read(folder)[1]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (SECOND.rename(columns={"response": "resp"}), r"b\.csv.*a\.csv has it"),
        (SECOND.replace({"response": {0: -1}}), r"^The files may code.*b\.csv has '1', '-1'"),
    ],
)
def test_files_that_differ_are_named(read, folder, second, message):
    second.to_csv(folder / "b.csv", index=False)
    with pytest.raises(InputError, match=message):
        read(folder)
