"""Input maps, which take the formulas' values to the inputs of a process.

A map has a plain form, for simulation and for PyMC, and a compiled form with a gradient. Maps
chain: each takes what the one before it gave, and passes on whatever it does not change.

The compiled forms of a chain share one vector of values. Each writes its outputs further along
that vector, calls the next, and then adds what the gradient has for its outputs to its inputs'.
It does that even if some trial was impossible, so that the other subjects keep their gradients. A
map that refuses its own inputs returns without calling the next.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..compiled.jit import Entry
from ..compiled.objective import Objective
from ..support.arrays import Indices, Values

type Named = Mapping[str, Any]  # one number for all rows, or an array with one for each
type IndexOf = Mapping[str, int | Indices]  # likewise
type Selection = Indices | slice  # some rows, which make up whole trials
type Decide = Callable[[Named, Selection], Values]  # the outcomes of those rows' trials

EVERY = slice(None)


def is_shared(value: Any) -> bool:
    """Whether one number, index or graph serves every row."""
    return not getattr(value, "ndim", 0) or (isinstance(value, np.ndarray) and len(value) == 1)


def on_rows(values: Named, rows: Selection) -> dict[str, Any]:
    return {name: x if is_shared(x) else x[rows] for name, x in values.items()}


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows on which formulas are computed, if a trial has more than one.

    A trial has one or more. They lie together, and in the order of the trials.
    """

    counts: Indices  # for each trial
    columns: Mapping[str, Any]  # what tells a trial's rows apart, with a value for each row
    parameters: tuple[str, ...]  # those whose formulas may use these columns
    noun: str  # what a row stands for
    # Those of the columns that follow from others, of the rows or of the trials, each with those
    derived: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @functools.cached_property
    def trial(self) -> Indices:
        """Of each row."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @property
    def first(self) -> Indices:
        """Each trial's first row."""
        return np.cumsum(self.counts) - self.counts


@dataclass(frozen=True, eq=False)
class Layout:
    """Where each parameter stands in the vector of values, which has `size` of them so far."""

    indices: IndexOf
    size: int
    constants: range  # these need no gradient
    unsigned: IndexOf = field(default_factory=dict)  # where a value stood before it got a sign
    # For each trial, a constant in whose place the gradient gets the log-likelihood of its level
    levels: Indices | None = None

    def with_outputs(self, offsets: IndexOf, count: int) -> Self:
        """With `count` more values at the end, among which those parameters now stand."""
        added = {name: self.size + offset for name, offset in offsets.items()}
        return replace(self, indices={**self.indices, **added}, size=self.size + count)


class Compiled(NamedTuple):
    """A map that only picks values has no `entry`. `data` is a named tuple with a field `next`."""

    layout: Layout  # after the map
    entry: Entry | None = None
    data: Any = None


class InputMap(ABC):
    """It belongs to one table of trials.

    If it has `rows`, it takes a value for each of those and gives one for each trial. A chain can
    have one such map, and the maps before it work on its rows.
    """

    rows: Rows | None = None

    @abstractmethod
    def apply(self, values: Named, rows: Selection = EVERY) -> dict[str, Any]:
        """The plain form, for values that belong to those rows."""

    @abstractmethod
    def compiled(self, layout: Layout) -> Compiled: ...

    def graph(self, values: Named) -> dict[str, Any]:
        """The plain form on PyTensor variables."""
        return self.apply(values)

    def simulate(
        self, values: Named, rows: Selection, decide: Decide, rng: np.random.Generator
    ) -> Values:
        """The outcomes of whole runs. A map that learns from them asks for a few at a time."""
        inputs = self.apply(values, rows)
        if self.rows is None or isinstance(rows, slice):
            return decide(inputs, rows)
        return decide(inputs, pd.unique(self.rows.trial[rows]))


def rows_in(maps: Sequence[InputMap]) -> Rows | None:
    return next((each.rows for each in maps if each.rows is not None), None)


def apply_chain(maps: Sequence[InputMap], values: Named) -> Named:
    for each in maps:
        values = each.apply(values)
    return values


def simulate_chain(
    maps: Sequence[InputMap],
    decide: Decide,
    rng: np.random.Generator,
    values: Named,
    rows: Selection = EVERY,
) -> Values:
    if not maps:
        return decide(values, rows)
    rest = functools.partial(simulate_chain, maps[1:], decide, rng)
    return maps[0].simulate(values, rows, rest, rng)


def compile_chain[T: Objective](
    maps: Sequence[InputMap], layout: Layout, likelihood_of: Callable[[Layout], T]
) -> tuple[Objective, T]:
    """The chain as one objective, which fills in the end of its own point, and its last link."""
    links = []
    for each in maps:
        links.append(each.compiled(layout))
        layout = links[-1].layout
    last = likelihood_of(layout)
    chain: Objective = last
    for _, entry, data in reversed(links):
        if entry is not None:
            linked = data._replace(next=chain.addresses)
            chain = Objective(entry, linked, layout.size, chain)
    return chain, last
