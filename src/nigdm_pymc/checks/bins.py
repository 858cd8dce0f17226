"""Cutting a numeric column into ranges."""

import numpy as np
import pandas as pd

QUARTERS, MOST_BINS = 4, 8
MOST_NUMBERS = 20  # a column with more values than this is continuous
_TRIALS_PER_BIN, _TRIALS_PER_NUMBER = 100, 10
_LEAST_DIGITS, _MOST_DIGITS = 3, 17


def in_bins(column: pd.Series, count: int) -> pd.Series:
    """Each value's range, of up to `count` that hold about equally many.

    Equal values share their middle rank. Quantiles would leave a single bin if most were equal.
    """
    places = (count * (column.rank() - 0.5) / column.count()) // 1
    ends = column.groupby(places).agg(["min", "max"])
    codes = ends.index.get_indexer(pd.Index(places))
    ranges = pd.Categorical.from_codes(codes, pd.Index(_range_names(ends.to_numpy(float))))
    return pd.Series(ranges, column.index)


def _range_names(ends: np.ndarray) -> list[str]:
    """With as few digits as tell the ranges apart."""
    for digits in range(_LEAST_DIGITS, _MOST_DIGITS + 1):
        names = [" to ".join(dict.fromkeys(_rounded(x, digits) for x in pair)) for pair in ends]
        if len({*names}) == len(names):
            break
    return names


def _rounded(value: float, digits: int) -> str:
    """To so many significant digits, but with every digit before the point."""
    return f"{value:.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"


def in_steps(column: pd.Series) -> pd.Series:
    """As finely as the trials allow: the values themselves if they are few, and else ranges."""
    count = int(np.clip(len(column) // _TRIALS_PER_BIN, QUARTERS, MOST_BINS))
    few = np.clip(len(column) // _TRIALS_PER_NUMBER, count, MOST_NUMBERS)
    return column if column.nunique() <= few else in_bins(column, count)
