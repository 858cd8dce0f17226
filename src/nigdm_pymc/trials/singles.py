"""Numbers in single precision, where a typed 0.1 is stored as 0.10000000149."""

from typing import Any

import numpy as np
import pandas as pd

from ..support.arrays import Floats, Mask
from ..support.columns import quoted
from ..support.errors import notify
from .cell_values import with_columns

_DIGITS = 6  # so many always outlast single precision
_SAMPLE = 200  # distinct values
_PRINTED = 1e-14  # R writes 15 digits to a text file


def with_singles_as_typed(frame: pd.DataFrame) -> pd.DataFrame:
    """The table with doubles in place of singles, so that `coh == 0.1` holds where it should."""
    found = {name: _column_as_typed(frame[name]) for name in frame.columns}
    columns = {name: column for name, column in found.items() if column is not None}
    changed = [
        name
        for name, column in columns.items()
        if not column.astype(float).equals(frame[name].astype(float))
    ]
    if changed:
        notify(
            f"The numbers in {quoted(changed)} were stored in single precision. They are read as "
            "they were typed, such as 0.1 for 0.10000000149."
        )
    return with_columns(frame, columns)


def like_fitted(column: pd.Series, fitted: pd.Series) -> pd.Series:
    """New values of a predictor, read as the fitted ones were. A saved fit may have its singles."""
    typed = _column_as_typed(column)
    return column if typed is None or _column_as_typed(fitted) is not None else typed


@np.errstate(invalid="ignore", over="ignore")  # R's NA is a NaN that signals
def _column_as_typed(column: pd.Series) -> pd.Series | None:
    """None if the column holds no singles."""
    is_factor = isinstance(column.dtype, pd.CategoricalDtype)
    values: Any = column.cat.categories if is_factor else column
    if values.dtype.kind != "f":
        return None
    stored = values.to_numpy(np.dtype(f"f{values.dtype.itemsize}"), na_value=np.nan)
    typed = _shortest(stored) if stored.itemsize < 8 else _narrowed(stored)
    if typed is None:
        return None
    if is_factor:
        return column.cat.rename_categories(list(typed))
    return pd.Series(typed, column.index, name=column.name)


def _shortest(singles: np.ndarray) -> Floats:
    """The shortest decimal that gives each single. A whole number, such as an ID, is exact."""
    values, codes = np.unique(singles, return_inverse=True)
    return np.where(values == values.round(), values, values.astype(str).astype(float))[codes]


def _narrowed(doubles: Floats) -> Floats | None:
    """What was typed, if these are singles that a program has widened, and else None."""
    is_fraction = np.isfinite(doubles) & (doubles != doubles.round())
    sample = pd.unique(doubles[is_fraction])[:_SAMPLE]
    short = _rounded(sample)
    if not len(sample) or np.mean((sample == short) | _is_widened(sample, short)) <= 0.5:
        return None
    # Rounding is slow, and of ordinary decimals only a few, such as 0.5, are also singles.
    rows = np.flatnonzero(is_fraction & _is_widened(doubles, doubles))
    codes, values = pd.factorize(doubles[rows])
    short = _rounded(values)
    typed = np.where(_is_widened(values, short), short, values)
    if np.array_equal(typed, values):
        return None
    result = doubles.copy()
    result[rows] = typed[codes]
    return result


def _rounded(values: Floats) -> Floats:
    return np.array([float(f"{x:.{_DIGITS}g}") for x in values])


def _is_widened(values: Floats, typed: Floats) -> Mask:
    """Whether each value is the single nearest to what may have been typed."""
    return np.isclose(typed.astype(np.float32), values, rtol=_PRINTED, atol=0)
