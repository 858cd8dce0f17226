"""Telling earlier results by their content, in a folder that has no record of them."""

import io
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ..support.errors import InputError
from ..support.files import csv_text

if TYPE_CHECKING:
    import pandas as pd

    from ..results.fit import Fit

type Tables = Mapping[str, Callable[[], "pd.DataFrame"]]

_REPORT_SIGNS = (b"<!DOCTYPE html>", b"default-src 'none'; img-src data:", b"<title>A fit of ")
_HEAD = 1000  # bytes, within which a report has those
_ROUNDING = 1e-9  # another processor gives other last digits


def looks_like_report(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                head = file.read(_HEAD)
            return all(sign in head for sign in _REPORT_SIGNS)
    return False


def _holds(path: Path, table: Callable[[], "pd.DataFrame"]) -> bool:
    import pandas as pd

    try:
        stored = pd.read_csv(path)
        computed = pd.read_csv(io.StringIO(csv_text(table())))
        pd.testing.assert_frame_equal(stored, computed, rtol=_ROUNDING, atol=_ROUNDING)
    except (AssertionError, InputError, OSError, ValueError):
        return False
    return True


def hypotheses_in(path: Path) -> list[str]:
    """Those of a table that `nigdm fit` wrote, or none if the file is anything else."""
    import pandas as pd

    try:
        return [str(text).removeprefix("'") for text in pd.read_csv(path)["hypothesis"]]
    except (OSError, ValueError, KeyError):
        return []


def files_of_fit(path: Path, tables_of: Callable[["Fit"], Tables]) -> list[str]:
    """A fit that matches its checksum, and the tables beside it that it gives again.

    With no such table, the fit is not known to come from `nigdm fit`.
    """
    from ..families.registry import load
    from ..support.netcdf import is_intact

    if not is_intact(path):
        return []
    with warnings.catch_warnings(), suppress(InputError):
        warnings.simplefilter("ignore")  # they would be about the earlier fit
        tables = tables_of(load(path))
        names = [name for name, table in tables.items() if _holds(path.with_name(name), table)]
        return [path.name, *names] if names else []
    return []
