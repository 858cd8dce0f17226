"""What a table must satisfy for the course of learning to be told, and what is assumed of it."""

import re

import numpy as np
import pandas as pd

from ..likelihood.task import Task
from ..support.arrays import Indices
from ..support.columns import folded
from ..support.errors import InputError, counted, notify
from ..support.levels import distinct_rows, labels_of
from ..trials.cell_values import is_blank, numbers
from ..trials.trials import Trials
from .bandit import Bandit, choices_in

_NO_CHOICES = "A design has no choices yet, so it must say what every option would pay."
_CODES = (-9999, -999, -99, 99, 999, 9999)  # for a missing value
_FAR_BEYOND = 5


def check_table(bandit: Bandit, trials: Trials, task: Task, is_continued: bool = False) -> None:
    """If the table `is_continued` from other trials, it may begin late."""
    table = trials.table
    for name in bandit.places:
        blank = is_blank(table[name]) if name == bandit.trial else table[name].isna().to_numpy()
        if blank.any():
            remedy = "Fill it in, or drop the row."
            if name in bandit.options:
                remedy += (
                    " Every response needs an option on every trial. If only some are on offer, "
                    "let the responses be their positions, such as left and right."
                )
            raise InputError(
                f"Column {name} has no value in {bandit.where(table, blank.argmax())}, so that "
                f"trial has no place in the learning. {remedy}"
            )
    runs = distinct_rows([labels_of(table[name]) for name in bandit.runs], len(table))[1]
    _require_distinct_options(bandit, table, task)
    _check_order(bandit, table, runs)
    if not is_continued:
        _note_late_start(bandit, table)
    _note_crossed_columns(bandit, task)
    if bandit.rewards:
        if trials.is_design:
            _check_design(bandit, table, task)
        _note_missing_rewards(bandit, trials, task, runs)
        _note_codes(bandit, table, task)


def _require_distinct_options(bandit: Bandit, table: pd.DataFrame, task: Task) -> None:
    offered = bandit.offered(table, task)
    codes, names = pd.factorize(offered.ravel())
    ordered = np.sort(codes.reshape(offered.shape), axis=1)
    rows, sides = np.nonzero(np.diff(ordered, axis=1) == 0)
    if len(rows):
        raise InputError(
            f"Two options are '{names[ordered[rows[0], sides[0]]]}' in "
            f"{bandit.where(table, rows[0])}. Give each option a name of its own."
        )


def _check_order(bandit: Bandit, table: pd.DataFrame, runs: Indices) -> None:
    trial = bandit.trial_numbers(table)
    first, places = distinct_rows([runs, trial], len(table))
    again = np.flatnonzero(first[places] != np.arange(len(table)))
    if len(again):
        given = {"subject=": bandit.subject, "block=": bandit.blocks}
        unnamed = " or ".join(name for name, column in given.items() if not column)
        hint = f" If the numbers start again, name the column that says when, with {unnamed}."
        hint = hint if unnamed else ""
        if bandit.context:
            hint += f" The numbers must run through all levels of {bandit.context} in a block."
        raise InputError(
            f"A trial is duplicated: {bandit.where(table, again[0])} repeats row "
            f"{table.index[first[places[again[0]]]]}. Remove one, or renumber the trials.{hint}"
        )
    order = np.lexsort([trial, runs])
    jumps = order[1:][(np.diff(trial[order]) > 1) & (np.diff(runs[order]) == 0)]
    if len(jumps):
        notify(
            f"{bandit.trial} has {counted(len(jumps), 'gap')}, as before "
            f"{bandit.where(table, jumps.min())}. Nothing is learnt or forgotten in a gap. If "
            "trials were shown there, put their rows back, even without a response."
        )


def _note_late_start(bandit: Bandit, table: pd.DataFrame) -> None:
    if (first := bandit.trial_numbers(table).min()) > 1:
        notify(
            f"{bandit.trial} begins at {first:g}, and the learning begins there too.",
            "If earlier trials taught something, put their rows back.",
        )


def _note_codes(bandit: Bandit, table: pd.DataFrame, task: Task) -> None:
    paid = bandit.paid(table, task)
    is_code = np.isin(paid, _CODES)
    usual = np.nanmax(np.abs(paid[~is_code]), initial=0)
    rows, sides = np.nonzero(is_code & (np.abs(paid) > _FAR_BEYOND * usual))
    if usual and len(rows):
        notify(
            f"{paid[rows[0], sides[0]]:g} is learnt as a reward, as in "
            f"{bandit.where(table, rows[0])}, though no other exceeds {usual:g}.",
            "If it means that no reward was shown, leave those cells empty.",
        )


def _note_crossed_columns(bandit: Bandit, task: Task) -> None:
    """As when the upper boundary is 'right', and the first column is symbol_left."""
    labels = [folded(text) for text in task.labels]
    for role, columns in (("options", bandit.options), ("rewards", bandit.rewards)):
        parts = [{*re.split(r"[\W_]+", folded(name))} for name in columns]
        named = [[text for text in labels if text in own] for own in parts]
        if sorted(named) == sorted([text] for text in labels) and named != [[x] for x in labels]:
            pairs = ", ".join(
                f"{x} for '{text}'" for x, text in zip(columns, task.labels, strict=True)
            )
            notify(
                f"{role}= is read as {pairs}, which looks like the wrong order.",
                "If it is, list the columns in the order of those responses.",
            )


def require_every_reward(bandit: Bandit) -> None:
    """Of a design."""
    if len(bandit.rewards) == 1:
        raise InputError(
            f"{_NO_CHOICES} Give a column for each response as rewards=, with feedback='chosen' "
            "if only one is to be seen."
        )


def _check_design(bandit: Bandit, table: pd.DataFrame, task: Task) -> None:
    require_every_reward(bandit)
    missing = np.isnan(bandit.paid(table, task))
    in_part = missing.any(axis=1) & ~missing.all(axis=1)
    if not bandit.sees_all and in_part.any():
        raise InputError(
            f"{_NO_CHOICES} A reward is missing in {bandit.where(table, in_part.argmax())}. Fill "
            "it in, or leave all empty for a trial without feedback."
        )


def _note_missing_rewards(bandit: Bandit, trials: Trials, task: Task, runs: Indices) -> None:
    table = trials.table
    seen = bandit.paid(table, task)
    answered = np.full(len(table), True)
    if not trials.is_design:
        choice = choices_in(table["response"], task)
        seen = bandit.seen(seen, choice, task)
        answered = choice != 0
    count = (~np.isnan(seen)).sum(axis=1)
    zeros = "If an empty cell means that nothing was won, write 0 there."
    unrewarded = answered & (count == 0)
    if unrewarded.any():
        notify(
            f"There is no reward on {counted(unrewarded.sum(), 'trial')}, as in "
            f"{bandit.where(table, unrewarded.argmax())}. Such a trial gives no feedback, as in "
            f"a test phase, but its choice and time count. {zeros}"
        )
    in_part = answered & (count > 0) & (count < seen.shape[1])
    if bandit.sees_all and in_part.any():
        notify(
            f"Some of the rewards are missing on {counted(in_part.sum(), 'trial')}, as in "
            f"{bandit.where(table, in_part.argmax())}. Only the others are learnt from. {zeros}"
        )
    untaught = unrewarded & (np.bincount(runs, count)[runs] == 0)
    if bandit.blocks and untaught.any():
        notify(
            f"The block of {bandit.where(table, untaught.argmax())} has no reward at all, and "
            "learning begins afresh in each block. If it tests what was learnt in another, "
            f"give it the same {bandit.blocks[-1]}, with later numbers in {bandit.trial}."
        )


def note_unanswered(bandit: Bandit, table: pd.DataFrame, task: Task) -> None:
    """Say what becomes of a reward on a trial with no response."""
    given = np.isfinite([numbers(table[name]) for name in bandit.rewards]).any(axis=0)
    count = (given & (choices_in(table["response"], task) == 0)).sum()
    if count:
        fate = (
            "They are taken to have been seen. If they were not, leave those cells empty."
            if bandit.sees_all
            else "They are ignored, since no option was chosen."
        )
        notify(f"There are rewards on {counted(count, 'trial')} with no response. {fate}")
