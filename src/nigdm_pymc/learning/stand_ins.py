"""What an agent is paid for a choice whose reward the table does not have."""

from collections.abc import Callable

import numpy as np

from ..support.arrays import Floats, Indices

# A missing reward is drawn from this many that lie nearest to it in the option's record. Fewer
# would follow a reversal more closely, and more would repeat the same rewards less often.
NEIGHBOURS = 10


def stand_ins(
    recorded: Floats, own: Indices, kinds: Indices
) -> Callable[[np.random.Generator], Floats]:
    """A function that fills the gaps in `recorded`, which is in the order of learning.

    A gap takes a nearby reward with the same key in `own`, such as its option. Failing that it
    takes any reward of the same kind, such as that option's in other people, and failing that, any.
    """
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
