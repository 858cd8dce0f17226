"""Omissions and cut-offs, as events, and the groups of them that a polynomial can serve."""

import math
from collections.abc import Mapping, Sequence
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
    """Signed sums of tails, each of whose logarithms counts `weight` times in the likelihood."""

    trials: Indices  # for each event, a trial that has its parameters
    weight: Floats
    tails: Tails

    def take(self, chosen: Indices) -> "Events":
        """The events at these indices."""
        tails = Tails(*(x[chosen] for x in self.tails))
        return Events(self.trials[chosen], self.weight[chosen], tails)


class Grouping(NamedTuple):
    """Sets of events that are alike but for one parameter, and so can share a polynomial."""

    name: str  # of the one parameter in which a group's events differ
    members: Indices  # events, a group after another
    starts: Indices  # where each group begins among them, and where the last ends

    @property
    def spared(self) -> int:
        """How many events need no evaluation, if each group takes the fewest nodes."""
        return len(self.members) - FEWEST_NODES * (len(self.starts) - 1)


def _padded(tails: Tails, terms: int) -> Tails:
    """With as many more terms of sign 0 as make `terms`."""
    missing = terms - tails.sign.shape[1]
    return Tails(*(np.pad(part, ((0, 0), (0, missing))) for part in tails))


def joined(*parts: Events) -> Events:
    """One list, in which every event has the same number of tails, a power of two."""
    most = max(1, *(part.tails.sign.shape[1] for part in parts))
    terms = 2 ** math.ceil(math.log2(most))
    padded = [_padded(part.tails, terms) for part in parts]
    return Events(
        np.concatenate([part.trials for part in parts]),
        np.concatenate([part.weight for part in parts]),
        Tails(
            np.concatenate([tails.time for tails in padded]),
            np.concatenate([tails.response for tails in padded]),
            np.concatenate([tails.sign for tails in padded]),
        ),
    )


def _apart_from(name: str, indices: Mapping[str, Indices], kinds: Indices) -> Grouping:
    """The large groups of events that share their kind, and every parameter but this one."""
    others = [index for other, index in indices.items() if other != name]
    groups = distinct_rows([kinds, *others], len(kinds))[1]
    sizes = np.bincount(groups)
    is_large = sizes >= _LEAST_GROUP
    order = np.argsort(groups, kind="stable")
    members = order[is_large[groups[order]]]
    return Grouping(name, members, starts=np.r_[0, np.cumsum(sizes[is_large])])


def best_grouping(
    events: Events, varying: Mapping[str, Indices], apart: Sequence[np.ndarray]
) -> Grouping | None:
    """The groups that spare the most work, or None if they would spare too little.

    Trials that differ in any of the columns `apart` are in different groups.
    """
    if not varying or len(events.trials) < _LEAST_SPARED:
        return None
    columns = [column[events.trials] for column in apart]
    for part in events.tails:
        columns.extend(part.T)
    kinds = distinct_rows(columns, len(events.trials))[1]
    indices = {name: index[events.trials] for name, index in varying.items()}
    groupings = [_apart_from(name, indices, kinds) for name in indices]
    best = max(groupings, key=lambda grouping: grouping.spared)
    return best if best.spared >= _LEAST_SPARED else None
