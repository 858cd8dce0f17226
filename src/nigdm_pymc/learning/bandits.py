"""Where an agent's rewards come from: a stated bandit, or the rewards that people got."""

from collections.abc import Callable, Sequence

import numpy as np

from ..arrays import Floats, Indices
from .sequences import Sequences

# A missing reward is drawn from this many that lie nearest to it in the option's record. Fewer
# would follow a reversal more closely, and more would repeat the same rewards less often.
NEIGHBOURS = 10


def draw_pairs(options: int, runs: int, trials: int, rng: np.random.Generator) -> Indices:
    """(runs, trials, 2): every pair once in each round, in a random order."""
    pairs = np.transpose(np.triu_indices(options, 1))
    rounds, each = -(-trials // len(pairs)), min(trials, len(pairs))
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
    known, gaps = np.flatnonzero(~np.isnan(recorded)), np.flatnonzero(np.isnan(recorded))
    first, count, pools = np.zeros_like(gaps), np.full_like(gaps, len(known)), [known]
    for keys, most in ((kinds, len(known)), (own, NEIGHBOURS)):
        pool = known[np.argsort(keys[known], kind="stable")]
        low, high = (np.searchsorted(keys[pool], keys[gaps], side) for side in ("left", "right"))
        here = np.searchsorted(keys[pool] * len(keys) + pool, keys[gaps] * len(keys) + gaps)
        size = np.minimum(high - low, most)
        start = len(pools) * len(known) + np.clip(here - size // 2, low, high - size)
        first, count = np.where(size, start, first), np.where(size, size, count)
        pools.append(pool)
    rewards = recorded[np.concatenate(pools)]

    def fill(rng: np.random.Generator) -> Floats:
        filled = recorded.copy()
        filled[gaps] = rewards[first + rng.integers(count)]
        return filled

    return fill
