"""The design of a bandit task, for agents to play."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...arrays import Seed, as_numbers, generator
from ...errors import InputError, require_count
from ...learning import bandits
from ...trials.checked import MOST_TRIALS
from .layout import SIDES

MOST_OPTIONS = 100


def bandit_design(
    means: ArrayLike,
    sd: ArrayLike | None = None,
    *,
    trials: int,
    subjects: int = 1,
    blocks: int = 1,
    reversals: Sequence[int] = (),
    random_seed: Seed = None,
) -> pd.DataFrame:
    """A table of what is shown on each trial and what it would pay, with no choices yet.

    Option k pays a Gaussian reward with mean `means[k − 1]` and SD `sd`, one number or one for
    each option. Without `sd` it pays 1 with that probability, and otherwise 0. A block has
    `trials` trials, which show every pair of options equally often, the earlier one as the upper.
    After each trial in `reversals` the options swap rewards: the first with the last, and so on.
    """
    mean = as_numbers("means", means)
    if mean.ndim != 1 or not 2 <= len(mean) <= MOST_OPTIONS or not np.isfinite(mean).all():
        raise InputError(f"means must list from 2 to {MOST_OPTIONS} finite numbers, not {means!r}.")
    sds = None if sd is None else as_numbers("sd", sd)
    if sds is None and not ((mean >= 0) & (mean <= 1)).all():
        raise InputError("Without sd, means are probabilities from 0 to 1. Give sd= for amounts.")
    if sds is not None and (
        sds.shape not in ((), mean.shape) or not all(0 <= x < np.inf for x in sds.flat)
    ):
        raise InputError(f"sd must be a number of at least 0, or one for each option, not {sd!r}.")
    sizes = {"subjects": subjects, "blocks": blocks, "trials": trials}
    for name, count in sizes.items():
        require_count(name, count)
    require_count("subjects × blocks × trials", subjects * blocks * trials, most=MOST_TRIALS)
    turns = np.ravel(reversals).tolist()
    for turn in turns:
        require_count("A reversal", turn, most=trials - 1)

    rng = generator(random_seed)
    shown = bandits.draw_pairs(len(mean), subjects * blocks, trials, rng)
    roles = bandits.reversed_roles(shown, len(mean), turns)
    spreads = None if sds is None else np.broadcast_to(sds, mean.shape)[roles]
    paid = bandits.draw_rewards(mean[roles], spreads, rng)
    counters = np.indices((subjects, blocks, trials)).reshape(3, -1) + 1
    columns: dict[str, np.ndarray] = dict(zip(("subject", "block", "trial"), counters, strict=True))
    for prefix, pairs in (("", shown + 1), ("reward_", paid), ("mean_", mean[roles])):
        columns |= {prefix + side: pairs[..., k].ravel() for k, side in enumerate(SIDES)}
    return pd.DataFrame(columns)
