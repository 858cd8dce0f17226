"""Each trial's time in seconds and its response as a code, which is 0 for none."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..support.arrays import Indices, Mask
from ..support.columns import folded, names_keys, quoted
from ..support.errors import counted, listing, notify
from . import timeouts, times
from .cell_values import PUNCTUATION_KEYS, is_blank
from .choices import as_read_before, code_choices
from .joining import Joined
from .query import select
from .read_options import OptionNeeded
from .response_codes import Codes, Labels, code_responses, distinct_answers, plain_codes
from .spellings import is_plain
from .units import SECONDS, Scales, Times, find_scales, known_as_seconds, report_two_units

_ENOUGH_FOR_A_COPY = 10  # trials


@dataclass(frozen=True)
class Outcomes:
    seconds: Times
    codes: Codes
    labels: Labels
    blank: Mask  # unanswered because a cell is empty, which no notice has told yet


def find_outcomes(joined: Joined, mixed_is_error: bool) -> Outcomes:
    frame = joined.frame
    rt = joined.rt
    response = joined.response
    options = joined.options
    declared = _declared(joined)
    blank = is_blank(frame[rt]) & ~declared
    if response is not None:
        # Any word that the user names is a response.
        words = [*PUNCTUATION_KEYS, *(folded(label) for label in options.named if label != " ")]
        blank |= is_blank(frame[response], keep=words) & ~declared
    rows = np.flatnonzero(~(blank | declared))
    given, sizes, timed = _timed(joined, rows, mixed_is_error)
    rows = rows[timed]
    given = given[timed]
    sizes = sizes[timed]
    trials = frame if len(rows) == len(frame) else frame.iloc[rows]
    sides, labels = _sides(trials, given, sizes, joined)
    if not joined.earlier.checked and len(rows):
        if response is not None and not _holds_keys(response, labels):
            kept = ~timeouts.hidden_timeouts(trials, sizes, sides, joined)
            rows = rows[kept]
            given = given[kept]
            sizes = sizes[kept]
            sides = sides[kept]
        timeouts.report_odd_times(given, sizes, sides, joined)
        report_two_units(sizes, np.abs(given) != sizes, rt)
        _report_copies(given, joined.parts(frame.index[rows]))
        if options.signed and (given > 0).all():
            notify(
                f"No time in '{rt}' is negative, so with signed=True every response is at the "
                "upper boundary. If a column holds the responses, leave out signed= (--signed) "
                "and name it with response= (--response)."
            )
    seconds = np.full(len(frame), np.nan)
    codes = np.zeros(len(frame), dtype=np.int64)
    seconds[rows] = sizes
    codes[rows] = sides
    return Outcomes(seconds, codes, labels, blank)


def _report_copies(times: Times, parts: dict[str, slice]) -> None:
    """Say so if two files have the same times, as a backup or an export beside its source does."""
    first: dict[bytes, str] = {}
    copies = []
    for source, part in parts.items():
        if len(times[part]) >= _ENOUGH_FOR_A_COPY:
            original = first.setdefault(times[part].tobytes(), source)
            if original != source:
                copies.append(f"{source} repeats {original}")
    if copies:
        notify(
            f"Some files have the very same times: {listing(copies, 3)}. Their trials count "
            "twice. If they are copies, move them away, or give a pattern that leaves them out."
        )


def _holds_keys(response: str, labels: Labels) -> bool:
    """Whether the responses are keys and not accuracy, so that each proves a press."""
    return bool(labels) and names_keys(response)


def _declared(joined: Joined) -> Mask:
    frame = joined.frame
    options = joined.options
    if options.unanswered is None:
        return np.zeros(len(frame), dtype=bool)
    found = select(frame, options.unanswered, joined.synonyms, "unanswered")
    if found.all():
        raise OptionNeeded(
            f'unanswered= (--unanswered) is "{options.unanswered}", which is true of every trial. '
            "It works on the names, labels and units of the source, before any conversion."
        )
    notify(
        f"{found.sum():,} of {counted(len(frame), 'trial')} are kept as unanswered, because "
        f"{options.unanswered}."
    )
    return found


def _timed(joined: Joined, rows: Indices, mixed_is_error: bool) -> tuple[Times, Times, Mask]:
    """These rows' times as given and in seconds, and which of them are not codes."""
    column = joined.frame[joined.rt].iloc[rows]
    unit = joined.options.rt_unit
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
        unit = "s"
    given = times.as_numbers(column, joined)
    if unit != "ms" and known_as_seconds(given, joined.earlier.slow_times):
        scales = np.full(len(rows), SECONDS)
        untimed = np.zeros(len(rows), dtype=bool)
    else:
        evidence = times.evidence_of_unit(given, joined.parts(column.index))
        scales = find_scales(evidence, unit, column.index, joined, mixed_is_error)
        untimed = times.large_codes(given, scales)
    rest = ~untimed
    if (given[rest] <= 0).any():
        untimed[rest] = _small_codes(column[rest], given[rest], scales[rest], joined)
    if untimed.any():
        shown = listing((f"{code:g}" for code in np.unique(given[untimed])), 4)
        notify(
            f"'{joined.rt}' is {shown} in {counted(untimed.sum(), 'trial')}, first at "
            f"{joined.locate(column.index[untimed][0])}. That is taken as a code for no response, "
            "and they are kept as unanswered."
        )
    return given, np.abs(given / scales), ~untimed


def _small_codes(column: pd.Series, given: Times, scales: Scales, joined: Joined) -> Mask:
    """Which times of 0 or less mean no response. The other negative ones must be signed times."""
    answers = np.zeros(len(given), dtype=np.intp)
    if joined.response is not None:
        answers, _ = distinct_answers(joined.frame[joined.response].loc[column.index], exact=True)
    codes = times.small_codes(given, scales, answers, joined.options.signed)
    if not joined.options.signed:
        left = ~codes | (given == 0)  # zeros stay, so that an error can count them too
        times.require_positive_or_signed(column[left], given[left], answers[left], joined)
    return codes


def _sides(
    trials: pd.DataFrame, given: Times, seconds: Times, joined: Joined
) -> tuple[Codes, Labels]:
    """The code of each answered trial, and the labels of the responses."""
    by_sign = np.where(given > 0, 1, -1)
    response = joined.response
    options = joined.options
    if response is None:
        return by_sign, ()
    if options.choices or joined.earlier.choices:
        trials = trials.assign(**{response: as_read_before(trials[response], joined.earlier)})
    if options.choices:
        return code_choices(trials, response, joined)
    if options.signed and not options.named:
        indices, found = distinct_answers(trials[response], options.exact_labels)
        if not is_plain(set(found)):
            return by_sign, ()
        sides = plain_codes(indices, found)
        labels: Labels = ()
    else:
        try:
            sides, labels = code_responses(trials[response], seconds, joined)
        except OptionNeeded as error:
            hint = _other_codings(trials[response], joined)
            if not hint:
                raise
            raise OptionNeeded(f"{hint} Otherwise: {error}") from None
    differ = sides != by_sign
    if not options.signed or not differ.any():
        return sides, labels
    conflict = (
        f"The sign of '{joined.rt}' disagrees with '{response}' in "
        f"{counted(differ.sum(), 'trial')}, first at {joined.locate(trials.index[differ][0])}."
    )
    if options.named:
        raise OptionNeeded(
            f"{conflict} With signed=True (--signed) a positive time is the upper boundary, so "
            "correct upper= (--upper) and lower= (--lower), or leave them out."
        )
    notify(f"{conflict} The sign was used, since signed=True.")
    return by_sign, ()


def _other_codings(answers: pd.Series, joined: Joined) -> str:
    """A sentence for files that each have two responses at most, but not the same two."""
    found = {
        source: distinct_answers(answers.iloc[part], joined.options.exact_labels)[1]
        for source, part in joined.parts(answers.index).items()
    }
    pairs = {frozenset(keys): source for source, keys in found.items() if len(keys) == 2}
    if len(pairs) < 2 or max(map(len, found.values())) > 2:
        return ""
    shown = [f"{source} has {quoted(found[source].values())}" for source in pairs.values()]
    return (
        f"The files may code their responses differently: {'; '.join(shown[:3])}. If so, read "
        "each kind by itself, and join the tables with pandas.concat."
    )
