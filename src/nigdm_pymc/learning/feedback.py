"""What a trial tells a rule: the values of the words that its updates may use.

Arrays by trial and response have the responses in the order of their codes.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..support.arrays import Floats, Indices, Mask
from ..support.levels import distinct_rows
from .rule import FLAGS, OF_THE_OPTION, Rule

NOT_SHOWN = -1  # in place of the response that chooses an option

type Feedback = Mapping[str, np.ndarray]


def feedback_of(
    seen: Floats, chosen: Mask, match: Mask, response: Indices, rt: Floats, paused: Mask
) -> Feedback:
    """`seen` has NaN for each reward that was not. A last column serves those `NOT_SHOWN`."""
    is_seen = ~np.isnan(seen)
    reward = np.where(is_seen, seen, 0.0)
    of_options = {
        "shown": np.ones_like(reward),
        "chosen": chosen,
        "seen": is_seen,
        "reward": reward,
        "match": match,
    }
    unshown = np.zeros((len(seen), 1))
    return {name: np.hstack([x, unshown]) for name, x in of_options.items()} | {
        "received": (reward * chosen).sum(axis=1),
        "any_seen": is_seen.any(axis=1),
        "paused": paused,
        "response": response,
        "rt": np.where(np.isnan(rt), 0.0, rt),
    }


def told(feedback: Feedback, word: str, trials: Indices, sides: Indices) -> Floats:
    """A word's value for the options that those responses choose on those trials."""
    values = feedback[word][trials, sides] if word in OF_THE_OPTION else feedback[word][trials]
    return values.astype(float)


def changes(rule: Rule, feedback: Feedback, trials: Indices, sides: Indices) -> Mask:
    """Where an update need be computed at all. A delta rule rests unless a reward was seen."""
    flags = {word: told(feedback, word, trials, sides) for word in FLAGS if word in rule.feedback}
    first, kinds = distinct_rows([*flags.values()], len(trials))
    rests = [rule.rests({word: x[k] for word, x in flags.items()}) for k in first]
    return ~np.array(rests, dtype=bool)[kinds]


def pauses(seen: Floats, answered: Mask, paused_before: ArrayLike) -> Mask:
    """Whether a trial lies in a test phase, in which a ready-made learner forgets nothing.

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


def only_the_chosen(seen: Floats, chosen: Mask) -> Mask:
    """The trials that show one reward, if on all of them it is the chosen option's."""
    shown = ~np.isnan(seen)
    single = (shown.sum(axis=1) == 1) & chosen.any(axis=1)
    always_the_chosen = (shown == chosen)[single].all()
    return single & always_the_chosen
