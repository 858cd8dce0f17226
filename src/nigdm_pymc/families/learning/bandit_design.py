"""Where an agent's rewards come from: a stated bandit, or the rewards that people got."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...support import limits
from ...support.arrays import Floats, Indices, Seed, as_numbers, generator
from ...support.errors import InputError, require_count
from .bandit import SIDES
from .sequences import Sequences

# A missing reward is drawn from this many that lie nearest to it in the option's record. Fewer
# would follow a reversal more closely, and more would repeat the same rewards less often.
NEIGHBOURS = 10
MOST_OPTIONS = 100


def draw_pairs(options: int, runs: int, trials: int, rng: np.random.Generator) -> Indices:
    """(runs, trials, 2): every pair once in each round, in a random order."""
    pairs = np.transpose(np.triu_indices(options, 1))
    rounds = math.ceil(trials / len(pairs))
    each = min(trials, len(pairs))
    if each < len(pairs):  # part of one round
        return pairs[np.array([rng.choice(len(pairs), each, replace=False) for _ in range(runs)])]
    order = rng.random((runs, rounds, each)).argsort(axis=-1)
    return pairs[order.reshape(runs, -1)[:, :trials]]


def reversed_roles(shown: Indices, options: int, reversals: Sequence[int]) -> Indices:
    """Whose rewards each shown option pays. Each reversal turns the list of options round."""
    passed = np.searchsorted(np.sort(reversals), np.arange(shown.shape[1]), side="right")
    return np.where(passed[:, None] % 2, options - 1 - shown, shown)


def draw_rewards(means: Floats, sds: Floats | None, rng: np.random.Generator) -> Floats:
    """Gaussian rewards, or without `sds` ones and zeros."""
    if sds is None:
        return (rng.random(means.shape) < means).astype(float)
    return rng.normal(means, sds)


def stand_ins(
    sequences: Sequences, recorded: Floats, kinds: Indices
) -> Callable[[np.random.Generator], Floats]:
    """A function that fills the gaps in `recorded`, which is laid out as `sequences.rewards`.

    A gap takes a nearby reward of the same option in the same sequence. Failing that it takes
    any reward of the same kind, such as that option's in other people, and failing that, any.
    """
    runs = np.repeat(np.arange(len(sequences.options)), 2 * np.diff(sequences.starts))
    own = runs * sequences.options.max() + sequences.shown
    known = np.flatnonzero(~np.isnan(recorded))
    gaps = np.flatnonzero(np.isnan(recorded))
    first = np.zeros_like(gaps)
    count = np.full_like(gaps, len(known))
    pools = [known]
    # Each gap draws from `count` rewards of the pools, from `first` on. Better pools come later.
    for keys, most in ((kinds, len(known)), (own, NEIGHBOURS)):
        pool = known[np.argsort(keys[known], kind="stable")]
        low = np.searchsorted(keys[pool], keys[gaps], "left")
        high = np.searchsorted(keys[pool], keys[gaps], "right")
        here = np.searchsorted(keys[pool] * len(keys) + pool, keys[gaps] * len(keys) + gaps)
        size = np.minimum(high - low, most)
        start = len(pools) * len(known) + np.clip(here - size // 2, low, high - size)
        first = np.where(size > 0, start, first)
        count = np.where(size > 0, size, count)
        pools.append(pool)
    rewards = recorded[np.concatenate(pools)]

    def fill(rng: np.random.Generator) -> Floats:
        filled = recorded.copy()
        filled[gaps] = rewards[first + rng.integers(count)]
        return filled

    return fill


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
    if sds is not None:
        in_range = ((sds >= 0) & np.isfinite(sds)).all()
        if sds.shape not in ((), mean.shape) or not in_range:
            raise InputError(
                f"sd must be a number of at least 0, or one for each option, not {sd!r}."
            )
    sizes = {"subjects": subjects, "blocks": blocks, "trials": trials}
    for name, count in sizes.items():
        require_count(name, count)
    require_count("subjects × blocks × trials", subjects * blocks * trials, most=limits.TRIALS.most)
    turns = np.ravel(reversals).tolist()
    for turn in turns:
        require_count("A reversal", turn, most=trials - 1)

    rng = generator(random_seed)
    shown = draw_pairs(len(mean), subjects * blocks, trials, rng)
    roles = reversed_roles(shown, len(mean), turns)
    spreads = None if sds is None else np.broadcast_to(sds, mean.shape)[roles]
    paid = draw_rewards(mean[roles], spreads, rng)
    counters = np.indices((subjects, blocks, trials)).reshape(3, -1) + 1
    columns: dict[str, np.ndarray] = dict(zip(("subject", "block", "trial"), counters, strict=True))
    for prefix, pairs in (("", shown + 1), ("reward_", paid), ("mean_", mean[roles])):
        columns |= {prefix + side: pairs[..., k].ravel() for k, side in enumerate(SIDES)}
    return pd.DataFrame(columns)
