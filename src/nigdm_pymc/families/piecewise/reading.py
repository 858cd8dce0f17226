"""From the stages as users have them to trials that carry their own.

They come as a table of their own, as one long table that repeats each trial for its stages, or as
lists in the cells of the trials.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...support import limits
from ...support.arrays import Indices
from ...support.columns import find_column, free_name, matching, quoted
from ...support.errors import LEFT_OUT, InputError, counted, notify
from ...support.levels import distinct_rows, labels_of
from ...support.limits import require_within
from ...trials.other_tables import read_other_table
from ...trials.trials import Trials
from .cells import holds_lists, unpacked
from .durations import in_seconds
from .keys import Places, joint_codes, require_names, rows_named, shared_names
from .lengths import check_lengths, recording_lag
from .order import by_their_onsets, in_order_of_time
from .stages import STAGE, STAGES, SUFFIX, Stages, listed_names, ranges, without_lists


@dataclass(frozen=True, eq=False)
class _Found:
    """Trials and their stages, whose index has the numbers of their rows in `source`."""

    table: pd.DataFrame
    stages: Stages
    duration: str
    source: str = "the trials"
    is_scattered: bool = False  # whether other rows stood between those of a trial
    is_own: bool = False  # whether a model made the lists, whose counts and onsets may be copies


def _is_scattered(trials: Indices) -> bool:
    return bool(np.count_nonzero(np.diff(trials)) >= len(np.unique(trials)))


def _varies(column: pd.Series, groups: Indices, first: Indices) -> bool:
    codes = pd.factorize(column)[0]
    return bool((codes != codes[first[groups]]).any())


def _from_lists(table: pd.DataFrame, duration: str, on: Sequence[str]) -> _Found:
    rows, counts = unpacked(table, duration, on)
    names = {name: name.removesuffix(SUFFIX) for name in map(str, rows)}
    stages = Stages(rows.rename(columns=names), counts)
    is_own = duration.endswith(SUFFIX)
    return _Found(table.drop(columns=list(names)), stages, names[duration], is_own=is_own)


def _from_long_table(trials: Trials, duration: str, on: Sequence[str]) -> _Found:
    """A trial's time and response may stand in all of its rows, or in only one."""
    table = trials.table
    if not on and table[duration].astype("str").str.contains(r"\d[ ;|]+\d").any():
        raise InputError(
            f"The cells of '{duration}' seem to hold several durations. Write each list in "
            "brackets, as in [0.2, 0.45], here and in the other columns of the stages."
        )
    require_names(
        on, [name for name in table.columns if name not in (duration, *trials.outcome_columns)]
    )
    if (gaps := table[list(on)].isna().any(axis=1).to_numpy()).any():
        raise InputError(
            f"The trial is not named in {rows_named(table, gaps, on)}. Fill in {quoted(on)} for "
            "every stage."
        )
    first, trial = distinct_rows([table[name] for name in on], len(table))
    leading = first.copy()
    if not trials.is_design:
        answered = np.flatnonzero(table["response"] != 0)
        leading[trial[answered]] = answered
        outcomes = table[["rt", "response"]].to_numpy()
        differs = (table["response"] != 0) & (outcomes != outcomes[leading][trial]).any(axis=1)
        if differs.any():
            raise InputError(
                f"The stages of one trial differ in rt or response, in "
                f"{rows_named(table, differs.to_numpy(), on)}. If they are of several trials, name "
                "every column that tells those apart in on= (--on), such as the subject and block."
            )
    others = table.drop(columns=trials.outcome_columns)
    own = [x for x in others if x == duration or _varies(others[x], trial, first)]
    rows = table[own].iloc[np.argsort(trial, kind="stable")]
    notify(
        f"The {len(table):,} rows are read as the stages of {counted(len(first), 'trial')}, whose "
        "time and response may stand in any of them. Earlier notices counted rows as trials."
    )
    stages = Stages(rows, np.bincount(trial))
    table = table.drop(columns=own).iloc[leading]
    return _Found(table, stages, duration, is_scattered=_is_scattered(trial))


def _read(source: Any, duration: str) -> tuple[pd.DataFrame, str, str]:
    """A table of stages, with the user's numbers for its rows, its durations and its name."""
    if not isinstance(source, pd.DataFrame | str | os.PathLike | list | tuple):
        raise InputError(
            "stages must be a table or a file with a row for each stage, or their number, not "
            f"{source!r}."
        )
    joined = read_other_table(source, duration, "duration")
    numbers = np.concatenate([table.frame.index.to_flat_index() for table in joined.tables])
    frame = joined.frame.set_axis(numbers)
    if holds_lists(frame[joined.rt]):
        rows, counts = unpacked(frame, joined.rt, ())
        repeated = frame.iloc[np.repeat(np.arange(len(frame)), counts)]
        frame = repeated.assign(**{str(name): column.array for name, column in rows.items()})
    is_one_file = len(joined.tables) == 1 and joined.tables[0].path
    return frame, joined.rt, joined.tables[0].source if is_one_file else "the stages"


def _require_subject(frame: pd.DataFrame, on: Sequence[str], subject: str | None) -> None:
    """Trials may share their stages, as those of one condition do, but not across subjects' own."""
    if subject and subject not in on and matching(subject, [*map(str, frame)]):
        raise InputError(
            f"Several trials have the same {quoted(on)}, so each would get the stages of them all. "
            f"Add '{subject}' to on= (--on)."
        )


def _from_table(
    table: pd.DataFrame, source: Any, duration: str, on: Sequence[str], subject: str | None
) -> _Found:
    frame, duration, name = _read(source, duration)
    require_names(on, shared_names(table, frame))
    try:
        keys = [find_column(frame, column, "on") for column in on]
    except InputError as error:
        raise InputError(f"In {name}: {error}") from None
    of_trials, of_stages = joint_codes(table[list(on)], frame[keys])
    is_used = np.isin(of_stages, of_trials)
    if not is_used.any():
        raise InputError(
            f"No stage belongs to any trial. The trials begin with "
            f"{rows_named(table, np.arange(len(table)) == 0, on)}, and {name} with "
            f"{rows_named(frame, np.arange(len(frame)) == 0, keys)}. Code those alike in both."
        )
    if not is_used.all():
        notify(
            f"Left out {counted((~is_used).sum(), 'stage')} with no trial, in "
            f"{rows_named(frame, ~is_used, keys)} of {name}."
        )
    sizes = np.bincount(of_stages, minlength=of_trials.max() + 1)
    counts = sizes[of_trials]
    is_shared = (np.bincount(of_trials)[of_trials] > 1) & (counts > 0)
    if is_shared.any():
        _require_subject(frame, on, subject)
        notify(
            f"{is_shared.sum():,} trials share their {quoted(on)} with others, and so their "
            f"stages, as in {rows_named(table, is_shared, on)}. If each has its own, add a column "
            "to on= (--on)."
        )
    _require_few(table, counts, on)
    order = np.argsort(of_stages, kind="stable")[
        ranges((sizes.cumsum() - sizes)[of_trials], counts)
    ]
    stages = Stages(frame.drop(columns=keys).iloc[order], counts)
    return _Found(table, stages, duration, name, _is_scattered(of_stages[is_used]))


def _require_few(table: pd.DataFrame, counts: Indices, on: Sequence[str]) -> None:
    where = rows_named(table, np.arange(len(table)) == counts.argmax(), on)
    require_within(
        STAGES,
        int(counts.max()),
        f"The trial in {where} has",
        "Check on=, and give a row for each fixation or change, and not for each sample.",
    )
    require_within(
        limits.FORMULA_ROWS, int(counts.sum()), "The trials' stages make", "Take fewer trials."
    )


def _without_blank_rows(found: _Found) -> _Found:
    """A trial's only row is no stage if it has nothing but what is known of the trial."""
    stages = found.stages
    own = [x for x in stages.rows if _varies(stages.rows[x], stages.trial, stages.first)]
    if not {*own} - {found.duration}:
        return found
    is_blank = stages.rows[[found.duration, *own]].isna().all(axis=1).to_numpy()
    kept = ~is_blank | (stages.counts[stages.trial] > 1)
    return replace(found, stages=Stages(stages.rows[kept], stages.sums(kept).astype(np.intp)))


def _without_empty(found: _Found, on: Sequence[str]) -> _Found:
    is_empty = found.stages.counts == 0
    if not is_empty.any():
        return found
    what = f"{counted(is_empty.sum(), 'trial')} with no stages"
    where = rows_named(found.table, is_empty, on)
    if is_empty.mean() > 0.5:
        raise InputError(
            f"There are {what}, of {len(is_empty):,}, in {where}. Check on= (--on), or leave those "
            "trials out."
        )
    text = f"Left out {what}, in {where}."
    if "response" in found.table and (missed := (found.table["response"][is_empty] == 0).sum()):
        text += f" To count the {missed:,} unanswered among them as omissions, give each a stage."
    notify(text, topic=LEFT_OUT)
    stages = Stages(found.stages.rows, found.stages.counts[~is_empty])
    return replace(found, table=found.table[~is_empty], stages=stages)


def _with_each_column_once(found: _Found, outcomes: Sequence[str]) -> _Found:
    """A column of the stages that never changes within a trial is one of the trials."""
    table = found.table
    stages = found.stages
    rows = stages.rows
    for name in map(str, stages.rows):
        twins = matching(name, [*map(str, table)])
        if name in (found.duration, STAGE) or _varies(rows[name], stages.trial, stages.first):
            if twins and twins[0] in outcomes:
                rows = rows.drop(columns=name)
            elif twins:
                other = free_name(f"{twins[0]}_of_trial", [*table, *rows])
                notify(f"The stages have a column '{name}' too, so the trials' is now '{other}'.")
                table = table.rename(columns={twins[0]: other})
            continue
        own = rows[name].iloc[stages.first]
        rows = rows.drop(columns=name)
        if not twins:
            table = table.assign(**{name: own.array})
        elif twins[0] not in outcomes and (labels_of(own) != labels_of(table[twins[0]])).any():
            notify(
                f"The trials and the stages differ in their column '{name}'. The trials' counts."
            )
    return replace(found, table=table, stages=Stages(rows, stages.counts))


def _carries_its_own(trials: Trials, duration: str) -> bool:
    """Whether the trials have lists of stages that end with their responses."""
    own = matching(duration, listed_names(trials.table))
    return bool(own) and not trials.is_design and recording_lag(trials.table, own[0]) is not None


def _found(
    trials: Trials, source: Any, duration: str, on: Sequence[str], subject: str | None
) -> _Found:
    table = trials.table
    names = [*map(str, table)]
    if source is not None and _carries_its_own(trials, duration):
        notify(
            f"The trials have their own stages in '{duration}{SUFFIX}', as simulated ones do, so "
            f"stages= is not used. To use it, drop the columns that end in {SUFFIX}."
        )
        source = None
    if source is None:
        is_folded = not matching(duration, names) and matching(duration + SUFFIX, names)
        column = is_folded[0] if is_folded else _duration_column(table, duration)
        if holds_lists(table[column]):
            return _from_lists(table, column, on)
        return _from_long_table(trials, column, on)
    table = without_lists(table)
    own = matching(duration, names)
    if own and holds_lists(table[own[0]]):
        table = table.drop(columns=list(unpacked(table, own[0], on)[0]))
    elif own and on and table.duplicated(list(on)).any():
        table = _from_long_table(trials.with_table(table), own[0], on).table
    return _from_table(table, source, duration, on, subject)


def _duration_column(table: pd.DataFrame, duration: str) -> str:
    if matching(duration, [*map(str, table)]):
        return find_column(table, duration, "duration")
    lists = [str(name).removesuffix(SUFFIX) for name in table if holds_lists(table[name])]
    hint = f" The trials have lists in {quoted(lists)}." if lists else ""
    raise InputError(
        f"There are no stages, and the trials have no column '{duration}'. Give a table of them "
        "or their number as stages= (--stages), or name the trials' column of durations with "
        f"duration= (--duration).{hint}"
    )


def with_stages(
    trials: Trials,
    source: Any,
    duration: str,
    on: Sequence[str],
    subject: str | None = None,
    planned: bool | None = None,
) -> Trials:
    """The trials with their checked stages as lists."""
    found = _found(trials, source, duration, on, subject)
    _require_few(found.table, found.stages.counts, on)
    found = _without_empty(_without_blank_rows(found), on)
    found = _with_each_column_once(found, trials.outcome_columns)
    places = Places(found.table, on, found.source)
    if found.is_own:
        stages = in_seconds(found.stages, found.duration, places)
    else:
        stages = in_order_of_time(found.stages, found.duration, places, found.is_scattered)
        stages = by_their_onsets(in_seconds(stages, found.duration, places), found.duration, places)
    check_lengths(stages, found.duration, places, planned)
    return trials.with_table(found.table.assign(**stages.as_columns()))
