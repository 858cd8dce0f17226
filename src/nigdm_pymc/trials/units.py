"""Whether response times are in seconds or in milliseconds."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..support.arrays import Floats, Mask
from ..support.columns import names_subjects
from ..support.errors import InputError, counted, listing, notify
from ..support.parameters import MILLISECONDS_ABOVE, SECONDS_BELOW
from .joining import Joined
from .read_options import OptionNeeded

type Times = Floats
type Scales = NDArray[np.int64]  # for each time, how many of its units make a second

SECONDS = 1
MILLISECONDS = 1000

_ENOUGH_FOR_A_UNIT = 3  # trials; fewer may be strays
_NO_REACTION = 0.01  # seconds
_SLOWER_AT_MOST = 10  # times, for one subject against another, once both are in seconds


def find_scales(
    times: Times, unit: str | None, rows: pd.Index, joined: Joined, mixed_is_error: bool
) -> Scales:
    """The unit of each time. Without a `unit`, each source is judged by its median.

    `times` are those of `rows`: positive, or NaN where they say nothing about the unit. A source
    whose subjects differ in unit is judged by subject.
    """
    frame = joined.frame
    name = joined.rt
    subjects = frame.loc[rows, [column for column in frame if names_subjects(column)]]
    fixed = {table.source: table.per_second for table in joined.tables}
    scales = np.full(len(times), SECONDS)
    converted = []
    for source, part in joined.parts(rows).items():
        if fixed[source] is not None:
            scales[part] = fixed[source]
            continue
        own = times[part][~np.isnan(times[part])]
        if unit == "s" or not len(own):
            continue
        if unit is None:
            split = _by_subject(times[part], subjects.iloc[part], name, source, mixed_is_error)
            if split is not None:
                scales[part] = np.where(split, MILLISECONDS, SECONDS)
                continue
        _refuse_grouped_thousands(own, source, name)
        median = float(np.median(own))
        if unit == "ms":
            scales[part] = MILLISECONDS
            if median < SECONDS_BELOW:
                notify(
                    f"The median of '{name}' in {source} is only {median:.4g} ms. If the times are "
                    "in seconds, leave out rt_unit= (--rt-unit)."
                )
        elif _is_in_milliseconds(median, source, joined):
            scales[part] = MILLISECONDS
            converted.append(f"{source} (median {median:.0f})")
    if converted:
        notify(
            f"'{name}' was read as milliseconds and converted to seconds in "
            f"{listing(converted, 3)}. rt_unit= (--rt-unit) overrides this."
        )
    if (scales > MILLISECONDS).any():
        notify(
            f"Presentation logs '{name}' in tenths of a millisecond, and so it was read, "
            "whatever rt_unit= says. It was converted to seconds."
        )
    return scales


def _is_in_milliseconds(median: float, source: str, joined: Joined) -> bool:
    name = joined.rt
    if median < SECONDS_BELOW:
        return False
    if median <= MILLISECONDS_ABOVE:
        raise OptionNeeded(
            f"The median of '{name}' in {source} is {median:.4g}, which could be seconds or "
            'milliseconds. Say which with rt_unit="s" or "ms" (--rt-unit).'
        )
    if "RT Uncertainty" in joined.frame:
        raise OptionNeeded(
            f"{source} seems to be a copy of Presentation's log, whose times are tenths of a "
            'millisecond. Give the .log file itself, or divide by 10 and give rt_unit="ms".'
        )
    if median > 1000 * MILLISECONDS_ABOVE:
        notify(
            f"The median of '{name}' in {source} is {median:.0f}, which as milliseconds is "
            "minutes. If the times are in microseconds, divide them by 1000."
        )
    return True


def _by_subject(
    times: Times, subjects: pd.DataFrame, name: str, source: str, mixed_is_error: bool
) -> Mask | None:
    """Which trials are of subjects in milliseconds, if other subjects are in seconds."""
    if not _two_units(times[times < SECONDS_BELOW], times[times > MILLISECONDS_ABOVE]):
        return None
    for column in subjects:
        codes, labels = pd.factorize(subjects[column].astype("str"), use_na_sentinel=False)
        groups = pd.Series(times).groupby(codes)
        medians = groups.median().dropna()
        fast = medians.index[medians < SECONDS_BELOW]
        slow = medians[medians > MILLISECONDS_ABOVE]
        found = np.isin(codes, slow.index)
        if (
            len(fast) + len(slow) < len(medians)
            or groups.count().median() < _ENOUGH_FOR_A_UNIT  # a number for each trial, then
            or not _two_units(times[~found], times[found])
        ):
            continue
        if mixed_is_error:
            raise InputError(
                f"The median time of {column} {listing(labels[slow.index], 5)} is "
                f"{slow.iloc[0]:.0f}, and that of others is {medians.min():.2g}. Some times are in "
                "milliseconds: pass the table through read_trials, which converts each subject's."
            )
        notify(
            f"'{name}' in {source} has two units. It was read as seconds for {column} "
            f"{listing(labels[fast], 5)}, and as milliseconds, converted to seconds, for "
            f"{listing(labels[slow.index], 5)}."
        )
        return found
    return None


def _two_units(small: Times, large: Times) -> bool:
    """Whether both are several times, and would be alike if the large ones were milliseconds."""
    small = small[~np.isnan(small)]
    large = large[~np.isnan(large)]
    if min(len(small), len(large)) < _ENOUGH_FOR_A_UNIT:
        return False
    ratio = np.median(large) / 1000 / np.median(small)
    return bool(1 / _SLOWER_AT_MOST < ratio < _SLOWER_AT_MOST)


def report_two_units(seconds: Times, converted: Mask, name: str) -> None:
    """Say so if a run of trials is a thousand times slower or faster than the rest."""
    instant = seconds < _NO_REACTION
    usual = np.median(seconds[~instant]) if not instant.all() else 0.0
    one_unit = (
        "Bring all to one unit before you fit them. Without rt_unit=, each file is converted by "
        "itself, and so is each participant who has one unit and a code of their own in a column "
        "'subject'."
    )
    short = seconds < usual / 100
    long = (seconds > usual * 100) & (usual > 0)
    if _lasts(short):
        text = (
            f"The times in '{name}' of {counted(short.sum(), 'trial')} are too short to be "
            "reactions. If they are anticipations, as from a key that was already down, give the "
            "model rt_range=(0.1, None) (--rt-range 0.1 inf)."
        )
        if converted[short].all() and _two_units(seconds[short], seconds[~short]):
            text += f" But they may be in seconds, among milliseconds. {one_unit}"
        notify(text)
    if _lasts(long) and _two_units(seconds[~long], seconds[long]):
        notify(
            f"The times in '{name}' of {counted(long.sum(), 'trial')} are about 1000 times longer "
            f"than the others, so they may be in milliseconds. {one_unit}"
        )


def _lasts(odd: Mask) -> bool:
    """Pauses and stray presses are scattered, but a change of unit or a stuck key lasts."""
    return bool((odd[1:] & odd[:-1]).sum() >= _ENOUGH_FOR_A_UNIT)


def grouped_thousands(times: Times) -> tuple[float, float] | None:
    """Two such as 987 and 1.234, which is how much of Europe writes 1234 ms."""
    if times.min() < 1 or times.max() >= 1000:
        return None
    large = times >= MILLISECONDS_ABOVE
    small = times[~large]
    fractions = small[small % 1 != 0]
    if (
        large.any()
        and len(fractions)
        and (times[large] % 1 == 0).all()
        and (small == small.round(3)).all()
    ):
        return times[large][0], fractions[0]
    return None


def _refuse_grouped_thousands(times: Times, source: str, name: str) -> None:
    if pair := grouped_thousands(times):
        raise OptionNeeded(
            f"'{name}' in {source} holds both {pair[0]:g} and {pair[1]:.3f}, so the "
            "point may separate thousands. Save the times without thousands separators, or, if "
            'they are all in seconds, say so with rt_unit="s" (--rt-unit).'
        )


def slow_times(seconds: Times) -> tuple[float, ...]:
    """How many distinct times could pass for milliseconds, and the slowest; empty if none."""
    slow = seconds[seconds >= SECONDS_BELOW]
    return (len(pd.unique(slow)), float(slow.max())) if len(slow) else ()


def known_as_seconds(times: Times, earlier: Sequence[float]) -> bool:
    """Whether these can be some of the times that `slow_times` once described.

    Dropping or repeating rows raises neither figure. A change to milliseconds raises one.
    """
    now = slow_times(times) if len(earlier) == 2 else ()
    return bool(now) and now[0] <= earlier[0] and now[1] <= earlier[1]
