"""From the user's response times to seconds."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import InputError, counted, listing, notify
from ..parameters import MILLISECONDS_ABOVE, SECONDS_BELOW
from .cells import as_text, numbers
from .columns import quoted

type Times = NDArray[np.float64]


def checked_times(column: pd.Series, locate: Callable[[int], str]) -> Times:
    """The times of answered trials as positive numbers, in the column's own unit."""
    times = numbers(column) if column.dtype.kind != "b" else np.full(len(column), np.nan)
    name = str(column.name) if str(column.name).isidentifier() else f"`{column.name}`"
    for bad, fault in (~np.isfinite(times), "not a number"), (times <= 0, "zero or negative"):
        if bad.any():
            first = int(np.argmax(bad))
            value, count = as_text(column[bad]).iloc[0], int(bad.sum())
            remedy = (
                "Write times as plain numbers, with a decimal point, no thousands separator and "
                "no unit, and leave the cell empty if there was no response."
                if fault == "not a number"
                else "Leave the cell empty if there was no response, or leave such trials out "
                f'with query= (--query) "not {name} <= 0".'
            )
            raise InputError(
                f"The response time '{column.name}' is {fault} in {counted(count, 'trial')}, "
                f"first at {locate(column.index[first])}: {quoted([value])}. {remedy}"
            )
    return times


def in_seconds(times: Times, unit: str | None, parts: dict[str, slice], name: str) -> Times:
    """Times in seconds. Without a unit, each source's part of them is judged by its median."""
    seconds, converted = times.copy(), []
    for source, part in parts.items():
        if unit == "s" or not len(own := times[part]):
            continue
        _refuse_grouped_thousands(own, source, name)
        median = np.median(own)
        if unit is None and SECONDS_BELOW <= median <= MILLISECONDS_ABOVE:
            raise InputError(
                f"The median of '{name}' in {source} is {median:.4g}, which could be seconds or "
                'milliseconds. Say which with rt_unit="s" or "ms" (--rt-unit).'
            )
        if unit == "ms" and median < SECONDS_BELOW:
            notify(
                f"The median of '{name}' in {source} is only {median:.4g} ms. If the times are "
                "in seconds, leave out rt_unit= (--rt-unit)."
            )
        if unit == "ms" or median > MILLISECONDS_ABOVE:
            seconds[part] = own / 1000
            converted.append(f"{source} (median {median:.0f})")
    if converted and unit is None:
        notify(
            f"'{name}' was read as milliseconds and converted to seconds in "
            f"{listing(converted, 3)}. rt_unit= (--rt-unit) overrides this."
        )
    return seconds


def _refuse_grouped_thousands(times: Times, source: str, name: str) -> None:
    """Refuse 987 beside 1.234, which is how much of Europe writes 1234 ms."""
    if times.min() < 1 or times.max() >= 1000:
        return
    large = times >= MILLISECONDS_ABOVE
    small = times[~large]
    fractions = small[small % 1 != 0]
    if (
        large.any()
        and len(fractions)
        and (times[large] % 1 == 0).all()
        and (small == small.round(3)).all()
    ):
        raise InputError(
            f"'{name}' in {source} holds both {times[large][0]:g} and {fractions[0]:.3f}, so the "
            "point may separate thousands. Save the times without thousands separators, or, if "
            'they are all in seconds, say so with rt_unit="s" (--rt-unit).'
        )


def slow_times(seconds: Times) -> list[float]:
    """How many distinct times could pass for milliseconds, and the slowest; empty if none."""
    slow = seconds[seconds >= SECONDS_BELOW]
    return [len(pd.unique(slow)), float(slow.max())] if len(slow) else []


def known_as_seconds(times: Times, earlier: Any) -> bool:
    """Whether these can be some of the times that `slow_times` once described.

    Dropping or repeating rows raises neither figure. A change to milliseconds raises one.
    """
    now = slow_times(times) if isinstance(earlier, list) and len(earlier) == 2 else []
    return bool(now) and now[0] <= earlier[0] and now[1] <= earlier[1]
