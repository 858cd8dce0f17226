"""Which rewards a learner sees, and when learning pauses. Rewards come in pairs, upper first."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ...support.arrays import Floats, Indices

type Flags = NDArray[np.bool_]


def chosen_sides(response: ArrayLike) -> Flags:
    return np.asarray(response)[:, None] == (1, -1)


def seen_rewards(paid: Floats, response: ArrayLike, feedback: str) -> Floats:
    """Pairs of rewards, with NaN for those that the learner did not see."""
    return paid if feedback == "both" else np.where(chosen_sides(response), paid, np.nan)


def pauses(seen: Floats, answered: Flags, paused_before: ArrayLike) -> Flags:
    """Whether beliefs stay as they are, as they do throughout a test phase.

    Forgetting is what makes recent rewards count most, so it is fast. If it went on, a test phase
    would soon be at chance, and people who remember would seem to learn slowly. A trial with no
    response lacks a reward in any phase, so it is taken to be in that of the trial before.
    """
    return np.isnan(seen).all(axis=1) & (answered | np.asarray(paused_before))


def recorded_pauses(seen: Floats, answered: Flags, runs: Indices) -> Flags:
    """The same for whole sequences, in order."""
    if_paused, if_not = (pauses(seen, answered, before) for before in (True, False))
    settled = pd.Series(if_paused, dtype=float).where(if_paused == if_not)
    return settled.groupby(runs).ffill().eq(1).to_numpy()


def only_the_chosen(seen: Floats, response: ArrayLike) -> Flags:
    """The trials that show one reward, if on all of them it is the chosen option's."""
    shown = ~np.isnan(seen)
    chosen = chosen_sides(response)
    single = (shown.sum(axis=1) == 1) & chosen.any(axis=1)
    return single & (shown == chosen)[single].all()
