"""The table of a bandit task that nobody has played yet."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..support import limits
from ..support.arrays import Floats, Indices, Seed, as_numbers, generator
from ..support.errors import InputError, require_count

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


def draw_offers(
    options: int, shown: int, runs: int, trials: int, rng: np.random.Generator
) -> Indices:
    """(runs, trials, shown): all options in their order, pairs in rounds, or else any of them."""
    if shown == 2:
        return draw_pairs(options, runs, trials, rng)
    every = np.broadcast_to(np.arange(options, dtype=np.int8), (runs, trials, options))
    return np.sort(rng.permuted(every, axis=-1)[..., :shown], axis=-1).astype(np.intp)


def reversed_roles(shown: Indices, options: int, reversals: Sequence[int]) -> Indices:
    """Whose rewards each shown option pays. Each reversal turns the list of options round."""
    passed = np.searchsorted(np.sort(reversals), np.arange(shown.shape[1]), side="right")
    return np.where(passed[:, None] % 2, options - 1 - shown, shown)


def draw_rewards(means: Floats, sds: Floats | None, rng: np.random.Generator) -> Floats:
    """Gaussian rewards, or without `sds` ones and zeros."""
    if sds is None:
        return (rng.random(means.shape) < means).astype(float)
    return rng.normal(means, sds)


def bandit_design(
    means: ArrayLike,
    sd: ArrayLike | None = None,
    *,
    trials: int,
    responses: int = 2,
    subjects: int = 1,
    blocks: int = 1,
    reversals: Sequence[int] = (),
    random_seed: Seed = None,
) -> pd.DataFrame:
    """A table of what is shown on each trial and what it would pay, with no choices yet.

    Option k pays a Gaussian reward with mean `means[k − 1]` and SD `sd`, one number or one for
    each option. Without `sd` it pays 1 with that probability, and otherwise 0. After each trial
    in `reversals` the options swap rewards: the first with the last, and so on.

    A block has `trials` trials, each of which shows as many options as there are `responses`.
    With two, every pair is shown equally often, and the columns are `upper`, `lower`,
    `reward_upper` and `reward_lower`. With more, the options are drawn at random, and the columns
    are `option_1`, `reward_1` and so on. The earlier option always has the earlier response.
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
    require_count("responses", responses, 2, min(len(mean), limits.RESPONSES.most))
    turns = np.ravel(reversals).tolist()
    for turn in turns:
        require_count("A reversal", turn, most=trials - 1)

    rng = generator(random_seed)
    shown = draw_offers(len(mean), responses, subjects * blocks, trials, rng)
    roles = reversed_roles(shown, len(mean), turns)
    spreads = None if sds is None else np.broadcast_to(sds, mean.shape)[roles]
    paid = draw_rewards(mean[roles], spreads, rng)
    counters = np.indices((subjects, blocks, trials)).reshape(3, -1) + 1
    columns: dict[str, np.ndarray] = dict(zip(("subject", "block", "trial"), counters, strict=True))
    sides = ("upper", "lower") if responses == 2 else range(1, responses + 1)
    option = "" if responses == 2 else "option_"
    for prefix, values in ((option, shown + 1), ("reward_", paid), ("mean_", mean[roles])):
        columns |= {f"{prefix}{side}": values[..., k].ravel() for k, side in enumerate(sides)}
    return pd.DataFrame(columns)
