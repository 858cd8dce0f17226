"""Omissions and cut-offs, as events, and the groups of them that a polynomial can serve."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..support.arrays import Floats, Indices
from ..support.levels import distinct_rows
from .censoring import Tails
from .chebyshev import FEWEST_NODES

# A smaller group would often need as many nodes as it has events.
_LEAST_GROUP = 2 * FEWEST_NODES
# Fewer events in all take too little time to be worth compiling the interpolation.
_LEAST_SPARED = 256


class Events(NamedTuple):
    trials: Indices  # for each event, a trial that has its parameters
    weight: Floats
    tails: Tails

    def take(self, chosen: Indices) -> "Events":
        tails = Tails(*(x[chosen] for x in self.tails))
        return Events(self.trials[chosen], self.weight[chosen], tails)


class Grouping(NamedTuple):
    name: str  # of the one parameter in which a group's events differ
    members: Indices  # events, a group after another
    starts: Indices  # where each group begins among them, and where the last ends

    @property
    def spared(self) -> int:
        """How many events need no evaluation, if each group takes the fewest nodes."""
        return len(self.members) - FEWEST_NODES * (len(self.starts) - 1)


def joined(*parts: Events) -> Events:
    """One list, in which every event has the same number of tails, a power of two."""
    terms = 1 << (max(1, *(part.tails.sign.shape[1] for part in parts)) - 1).bit_length()
    padded = [[np.pad(x, ((0, 0), (0, terms - x.shape[1]))) for x in part.tails] for part in parts]
    return Events(
        np.concatenate([part.trials for part in parts]),
        np.concatenate([part.weight for part in parts]),
        Tails(*map(np.concatenate, zip(*padded, strict=True))),
    )


def _apart_from(name: str, indices: Mapping[str, Indices], kinds: Indices) -> Grouping:
    others = [x for other, x in indices.items() if other != name]
    groups = distinct_rows([kinds, *others], len(kinds))[1]
    sizes = np.bincount(groups)
    order = np.argsort(groups, kind="stable")
    large = sizes >= _LEAST_GROUP
    return Grouping(name, order[large[groups[order]]], np.r_[0, np.cumsum(sizes[large])])


def best_grouping(
    events: Events, varying: Mapping[str, Indices], directions: Floats
) -> Grouping | None:
    """The groups that spare the most work, or None if they would spare too little."""
    if not varying or len(events.trials) < _LEAST_SPARED:
        return None
    columns = [directions[events.trials], *(column for x in events.tails for column in x.T)]
    kinds = distinct_rows(columns, len(events.trials))[1]
    indices = {name: x[events.trials] for name, x in varying.items()}
    best = max((_apart_from(name, indices, kinds) for name in indices), key=lambda x: x.spared)
    return best if best.spared >= _LEAST_SPARED else None
