"""Trials in the order of learning: which rewards a learner sees, and when learning pauses.

Rewards come in pairs, with the upper option's first.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...support.arrays import Floats, Indices, Mask


class Sequences(NamedTuple):
    """Runs of trials, end to end. Each run begins with nothing learnt.

    `shown` and `rewards` hold two numbers for each trial: the upper option's, then the lower's.
    """

    starts: Indices  # the first trial of each sequence, and then the number of trials
    options: Indices  # how many options each sequence has
    shown: Indices
    rewards: Floats  # NaN where none was seen
    paused: Indices  # for each trial, 1 if it shows no reward and nothing is forgotten, or else 0


def abreast(sequences: Sequences) -> Iterator[tuple[Indices, Indices]]:
    """The first trial of every sequence, then the second, and so on: (sequences, trials)."""
    lengths = np.diff(sequences.starts)
    running = np.arange(len(lengths))
    for position in range(lengths.max()):
        running = running[lengths[running] > position]
        yield running, sequences.starts[running] + position


def by_option(shown: Indices, rewards: Floats, options: int) -> tuple[Floats, Floats]:
    """Pairs of rewards, spread over all options: the reward or 0, and 1 if it was seen or 0."""
    spread = np.full((*shown.shape[:-1], options), np.nan)
    np.put_along_axis(spread, shown, rewards, axis=-1)
    unseen = np.isnan(spread)
    return np.where(unseen, 0.0, spread), np.where(unseen, 0.0, 1.0)


def chosen_sides(response: ArrayLike) -> Mask:
    """For each trial, whether the upper option was chosen, and whether the lower was."""
    return np.asarray(response)[:, None] == (1, -1)


def seen_rewards(paid: Floats, response: ArrayLike, feedback: str) -> Floats:
    """Pairs of rewards, with NaN for those that the learner did not see."""
    return paid if feedback == "both" else np.where(chosen_sides(response), paid, np.nan)


def pauses(seen: Floats, answered: Mask, paused_before: ArrayLike) -> Mask:
    """Whether beliefs stay as they are, as they do throughout a test phase.

    Forgetting is what makes recent rewards count most, so it is fast. If it went on, a test phase
    would soon be at chance, and people who remember would seem to learn slowly. A trial with no
    response lacks a reward in any phase, so it is taken to be in that of the trial before.
    """
    return np.isnan(seen).all(axis=1) & (answered | np.asarray(paused_before))


def recorded_pauses(seen: Floats, answered: Mask, runs: Indices) -> Mask:
    """The same for whole sequences, in order."""
    if_paused = pauses(seen, answered, paused_before=True)
    if_not = pauses(seen, answered, paused_before=False)
    # Where those differ, a trial follows the last one of its sequence on which they agree.
    settled = pd.Series(if_paused, dtype=float).where(if_paused == if_not)
    return settled.groupby(runs).ffill().eq(1).to_numpy()


def only_the_chosen(seen: Floats, response: ArrayLike) -> Mask:
    """The trials that show one reward, if on all of them it is the chosen option's."""
    shown = ~np.isnan(seen)
    chosen = chosen_sides(response)
    single = (shown.sum(axis=1) == 1) & chosen.any(axis=1)
    always_the_chosen = (shown == chosen)[single].all()
    return single & always_the_chosen
