"""The numbers of the time column: times, signed times, and codes for no response."""

import numpy as np
import pandas as pd

from ..support.arrays import Indices, Mask
from ..support.columns import quoted
from ..support.errors import InputError, counted, listing, notify
from ..support.parameters import SECONDS_BELOW
from .cell_values import as_text, numbers
from .joining import Joined
from .read_options import OptionNeeded, in_query, is_among
from .units import MILLISECONDS, SECONDS, Scales, Times

type Answers = Indices  # a number for each response

USUAL_CODES = (0, -1, -9, -99, -999, -9999, 999, 9999, 99999)
HDDM_CODES_FROM = 999  # seconds, of either sign
_SIGNED_SHARE = 0.1  # of the times. Fewer negative ones that ignore the responses are faults.


def as_numbers(column: pd.Series, joined: Joined) -> Times:
    """The cells of answered trials as finite numbers, in the column's own unit."""
    times = numbers(column) if column.dtype.kind != "b" else np.full(len(column), np.nan)
    bad = ~np.isfinite(times)
    if not bad.any():
        return times
    texts = as_text(column[bad])
    remedy = (
        "Write times as plain numbers, with a decimal point, no thousands separator and no unit."
    )
    if texts.iloc[0].startswith("["):
        remedy = "It is a list that is too long for key presses. Name a column with one time."
    problem = (
        f"The response time '{column.name}' is not a number in {counted(len(texts), 'trial')}, "
        f"first at {joined.locate(texts.index[0])}: {quoted(texts[:1])}."
    )
    words = list(texts.unique())
    if len(words) <= 3 and not bad.all() and not texts.str.contains("[0-9]").any():
        advice = joined.options.unanswered_at(column.name, words)
        raise OptionNeeded(f"{problem} If that means no response, say so with {advice}. {remedy}")
    raise InputError(f"{problem} {remedy}")


def evidence_of_unit(times: Times, parts: dict[str, slice]) -> Times:
    """The size of each time, or NaN if it may be a code. A source of nothing else keeps those."""
    sizes = np.where(np.isin(times, USUAL_CODES), np.nan, np.abs(times))
    for part in parts.values():
        if np.isnan(sizes[part]).all():
            sizes[part] = np.where(times[part] > 0, times[part], np.nan)
    return sizes


def large_codes(times: Times, scales: Scales) -> Mask:
    """Times too long to be meant: HDDM's 999 or more among seconds, and a lone 9999 ms."""
    sizes = np.abs(times)
    codes = np.zeros(len(times), dtype=bool)
    in_seconds = scales == SECONDS
    others = sizes[in_seconds & ~np.isin(times, USUAL_CODES)]
    if len(others) and np.median(others) < SECONDS_BELOW:
        codes = in_seconds & (sizes >= HDDM_CODES_FROM)
        # One such time with decimals was measured: the participant took a break.
        measured = codes & (sizes % 1 != 0)
        if measured.sum() == 1:
            codes &= ~measured
    for code in 9999, 99999:
        near = (scales == MILLISECONDS) & (sizes > 0.8 * code) & (sizes < 1.2 * code)
        if (sizes[near] == code).all():
            codes |= near
    return codes


def small_codes(times: Times, scales: Scales, answers: Answers, signed: bool) -> Mask:
    """Times of 0, and negative ones that are codes and not signed times."""
    zero = times == 0
    negative = times < 0
    usual = np.isin(times, USUAL_CODES) & negative
    in_milliseconds = scales == MILLISECONDS
    if signed or _follows_response(negative & ~usual, times, answers):
        # A signed time can well be −1 s or −999 ms, but nobody answers in 1, 9 or 99 ms.
        return zero | (usual & in_milliseconds & (times > -100))
    is_lone = negative.sum() == 1 and not in_milliseconds[negative][0]
    if is_lone and _is_one_response(negative, answers):
        return zero  # the only trial with its response, so the sign could say just that
    return zero | usual if (usual == negative).all() else zero


def _follows_response(negative: Mask, times: Times, answers: Answers) -> bool:
    """Whether these negative times vary, and belong to a response that has no positive ones."""
    if len(np.unique(times[negative])) < 2:
        return False
    own = answers == answers[negative][0]
    return bool(own[negative].all() and not (times[own] > 0).any())


def _is_one_response(rows: Mask, answers: Answers) -> bool:
    """Whether these rows are all the trials of one response."""
    return bool(((answers == answers[rows][0]) == rows).all())


def require_positive_or_signed(
    column: pd.Series, times: Times, answers: Answers, joined: Joined
) -> None:
    """Accept negative times only if their sign says the same as the response."""
    negative = times < 0
    timed = times != 0
    if not negative.any():
        return
    follows = _is_one_response(negative[timed], answers[timed])
    if follows and len(np.unique(times[negative])) > 1:
        notify(
            f"'{column.name}' is negative on exactly the {counted(negative.sum(), 'trial')} of one "
            "response, so the sign was taken to mark that response and was removed."
        )
        return
    first = column[times <= 0][:1]
    raise OptionNeeded(
        f"The response time '{column.name}' is zero or negative in "
        f"{counted((times <= 0).sum(), 'trial')}, first at {joined.locate(first.index[0])}: "
        f"{quoted(as_text(first))}. {' '.join(_remedies(times, follows, joined))}"
    )


def negative_codes(times: Times) -> Times:
    """The negative values that may mean no response: the usual ones, or one that alone repeats."""
    values, counts = np.unique(times[times < 0], return_counts=True)
    return values[np.isin(values, USUAL_CODES) | ((len(values) == 1) & (counts > 1))]


def _remedies(times: Times, follows: bool, joined: Joined) -> list[str]:
    """What negative times may be. Only those too short to be signed are offered for dropping."""
    name = joined.rt
    options = joined.options
    codes = negative_codes(times)
    rest = times[(times < 0) & ~np.isin(times, codes)]
    positive = times[times > 0]
    like_times = len(rest) > 0 and (not len(positive) or -np.median(rest) >= positive.min() / 2)
    remedies = []
    if len(codes):
        advice = options.unanswered_at(name, codes.tolist())
        shown = listing(f"{code:g}" for code in codes)
        remedies.append(f"If {shown} means no response, say so with {advice}.")
    if len(rest) and not follows:
        advice = options.also_unanswered(f"{in_query(name)} < 0")
        remedies.append(f"If the recording failed, keep those trials as unanswered with {advice}.")
    if follows or (like_times and len(rest) >= _SIGNED_SHARE * len(times)):
        remedies.append(
            "If the sign is the response, say so with signed=True (--signed). Every positive time "
            f"is then the upper boundary, whatever '{joined.response}' holds."
        )
    if len(rest) and not like_times:
        spared = f" or {is_among(name, codes.tolist())}" if len(codes) else ""
        advice = options.also_query(f"not {in_query(name)} < 0{spared}")
        remedies.append(f"Leave out responses that came before the stimulus with {advice}.")
    return remedies
