"""Timeouts that a file records as if they were responses, with a time and an accuracy of 0."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..support.arrays import Mask
from ..support.columns import names_keys
from ..support.errors import counted, listing, notify
from ..support.parameters import SECONDS_BELOW
from .cell_values import PUNCTUATION_KEYS, as_text, is_blank
from .joining import Joined
from .read_options import Options, as_literal, in_query, is_among
from .times import HDDM_CODES_FROM
from .units import Times

_NO_KEY = ("-1", "timeout")
_AT_THE_LIMIT = 0.99  # a deadline is kept only to a frame or two
_NEAR_THE_LIMIT = 0.9
_SPIKE = 3  # trials with the same time, and times as many as nearby
_AROUND = 0.15  # reaches the next value even of times rounded to 0.1 s
_VARIED = 10  # distinct times, below which equal ones are no surprise
_EARLIER_SPIKE = 10  # trials; among many faster times, a few are equal by chance
_MOST_DEADLINES = 20


def _key_columns(trials: pd.DataFrame, joined: Joined) -> Iterator[tuple[str, Mask]]:
    """Each other column of keys that is empty on some trials but not all, and where it is."""
    own = joined.rt, joined.response
    for name in trials.columns:
        if name in own or not names_keys(name) or trials[name].dtype.kind == "b":
            continue
        column = as_text(trials[name]) if trials[name].dtype == object else trials[name]
        indices, values = pd.factorize(column, use_na_sentinel=False)
        keys = as_text(pd.Series(values))
        empty = is_blank(keys, keep=PUNCTUATION_KEYS)
        # -1 is a side where the only other response is 1.
        if not set(keys[~empty]) <= {"-1", "1"}:
            empty = empty | keys.str.lower().isin(_NO_KEY).to_numpy()
        if empty.any() and not empty.all():
            yield name, empty[indices]


def without_key(trials: pd.DataFrame, joined: Joined) -> Mask:
    """The trials that have no key in the first other column of keys that has gaps."""
    none = np.zeros(len(trials), dtype=bool)
    return next((empty for _, empty in _key_columns(trials, joined)), none)


def hidden_timeouts(
    trials: pd.DataFrame, seconds: Times, codes: np.ndarray, joined: Joined
) -> Mask:
    """The trials with no key whose time is at the limit. Others with no key get only a notice."""
    for name, empty in _key_columns(trials, joined):
        fastest = seconds[empty].min()
        count = counted(empty.sum(), "trial")
        keys = as_text(trials[name][empty])
        shown = keys.dropna().iloc[0] if keys.notna().any() else "empty"
        at_limit = fastest >= _AT_THE_LIMIT * seconds[~empty].max()
        if at_limit and fastest >= _NEAR_THE_LIMIT * seconds.max():
            notify(
                f"In {count}, '{name}' is {shown} and the time is at the limit ({fastest:.4g} s). "
                "They are timeouts and not errors, so they are kept as unanswered."
            )
            return empty
        if fastest > np.median(seconds[~empty]) and len(set(codes[empty])) == 1:
            words = [key for key in keys.dropna().unique() if key.lower() in _NO_KEY]
            condition = is_among(name, words) if words else f"{in_query(name)} == None"
            notify(
                f"In {count}, '{name}' is {shown}, yet they count as responses. If they are "
                f"timeouts, say so with {joined.options.also_unanswered(condition)}."
            )
    return np.zeros(len(trials), dtype=bool)


def report_odd_times(times: Times, seconds: Times, codes: np.ndarray, joined: Joined) -> None:
    """Say so if some times may be a code or a deadline. `times` are as the source has them."""
    name = joined.rt
    options = joined.options
    if np.median(seconds) < SECONDS_BELOW:
        _report_long_codes(name, times, seconds, options)
    values, counts = np.unique(times, return_counts=True)
    if len(values) < _VARIED:
        return
    for code in -1, -999, 999, -9999, 9999:
        around = counts[(values != code) & (np.abs(values / code - 1) < _AROUND)].max(initial=1)
        count = counts[values == code].sum()
        if count >= _SPIKE * around:
            notify(
                f"'{name}' is exactly {code} in {counted(count, 'trial')}, far more than have any "
                "time near it. If that means no response, say so with "
                f"{options.unanswered_at(name, [code])}."
            )
            return
    last = seconds >= _AT_THE_LIMIT * seconds.max()
    nearby = int(((seconds >= _NEAR_THE_LIMIT * seconds.max()) & ~last).sum())
    alike = len(set(codes[last])) == 1 or np.ptp(times[last]) == 0
    if last.sum() >= _SPIKE * max(nearby, 1) and alike and (times[last] > 0).all():
        advice = options.also_unanswered(_at_least(name, times[last], seconds[last]))
        notify(
            f"The {counted(last.sum(), 'slowest trial')} all took about {seconds.max():.4g} s, "
            f"and count as responses. If they are timeouts, say so with {advice}."
        )
    if spikes := _spikes(times[~last], codes[~last]):
        notify(
            f"'{name}' is exactly {listing(f'{time:g}' for time in spikes)} in "
            f"{counted(np.isin(times, spikes).sum(), 'trial')}, far more than have any time near "
            "it. If they are the timeouts of a shorter deadline, say so with "
            f"{options.unanswered_at(name, spikes)}."
        )


def _report_long_codes(name: str, times: Times, seconds: Times, options: Options) -> None:
    long = seconds >= HDDM_CODES_FROM
    if long.sum() == 1:
        notify(
            f"One trial took {seconds[long][0]:g} s, which HDDM would take for no response. If it "
            f"is, say so with {options.unanswered_at(name, times[long].tolist())}."
        )
    if count := ((times == 99) & (seconds == 99)).sum():
        notify(
            f"{counted(count, 'trial')} took exactly 99 s. If that is a code for no response, say "
            f"so with {options.unanswered_at(name, [99])}."
        )


def _at_least(name: str, times: Times, seconds: Times) -> str:
    """The condition for these slowest times. Where units are mixed, 2 s is less than 640 ms."""
    small = times[times == seconds]
    large = times[times != seconds]
    column = in_query(name)
    if not len(small):
        return f"{column} >= {as_literal(large.min())}"
    low = as_literal(small.min())
    high = as_literal(small.max())
    span = f"{column} == {low}" if low == high else f"{low} <= {column} <= {high}"
    return f"{span} or {column} >= {as_literal(large.min())}" if len(large) else span


def _spikes(times: Times, codes: np.ndarray) -> list[float]:
    """The times that many trials of one response share, and that stand out from those around."""
    values, counts = np.unique(times, return_counts=True)
    found = []
    for index in np.argsort(-counts)[:_MOST_DEADLINES]:
        if counts[index] < _EARLIER_SPIKE:
            break
        near = np.abs(values / values[index] - 1) < _AROUND
        near[max(index - 1, 0) : index + 2] = True
        near[index] = False
        one_response = np.ptp(codes[times == values[index]]) == 0
        if one_response and counts[index] >= _SPIKE * counts[near].max(initial=1):
            found.append(float(values[index]))
    return sorted(found)
