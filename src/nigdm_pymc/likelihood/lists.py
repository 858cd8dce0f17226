"""Compiled: a list of numbers for each trial, as long as that trial needs.

All lists lie in one flat array, and a process's first two own inputs say where a trial's begins
and how long it is. Its kernel writes the partials of `log_f` in those numbers into `list_partials`,
one row's after another, and sets the partial in `list_length` to 1. Mixing scales that like any
other partial, so it ends as the factor by which the list's partials count.

Trials may also share a list of constants. The partial in `list_length` is then 0.
"""

import numpy as np

from ..compiled.jit import LANES, Block, inline, step
from ..compiled.lanes import Memory, doubles_at
from ..support.arrays import Floats
from ..support.parameters import Parameter, by_name
from .block import SHARED

LISTS = "lists"  # the flat array's name among a process's inputs
LIST_INPUTS = by_name(
    Parameter("list_start", "where a trial's list begins", lower=0, ends="[)"),
    Parameter("list_length", "how many numbers it has", lower=0),
)
_START = len(SHARED)
_LENGTH = _START + 1
_VALUES, _SIZE, _PARTIALS = range(3)  # in a block's field `lists`


@inline
def list_length(b: Block, i: int) -> int:
    """0 if the row's list does not lie within the array."""
    start = b.inputs[_START, i]
    length = b.inputs[_LENGTH, i]
    return (
        int(length) if (start >= 0.0) & (length > 0.0) & (start + length <= b.lists[_SIZE]) else 0
    )


@inline
def list_address(b: Block, i: int) -> int:
    return int(b.lists[_VALUES]) + 8 * int(b.inputs[_START, i])


@inline
def list_values(b: Block, i: int) -> Memory:
    return doubles_at(list_address(b, i))


@inline
def list_partials(b: Block, earlier: int) -> Memory:
    """Those of a row, before which the block's lists have so many numbers."""
    return doubles_at(b.lists[_PARTIALS] + 8 * earlier)


@inline
def show_lists(b: Block, lists: Floats) -> None:
    b.lists[_VALUES] = lists.ctypes.data
    b.lists[_SIZE] = len(lists)


@step
def lend_lists(b: Block, count: int, lists: Floats) -> Floats:
    """Show the kernel the lists. The result is the room for their partials."""
    show_lists(b, lists)
    size = 0
    for i in range(count):
        size += list_length(b, i)
    partials = np.empty(size + LANES)  # so that a kernel may write whole vectors
    b.lists[_PARTIALS] = partials.ctypes.data
    return partials


@step
def add_list_gradient(b: Block, count: int, partials: Floats, gradient: Floats) -> None:
    """Add each row's partials, times its `row_adjoint`, where the flat array has its list."""
    earlier = 0
    for i in range(count):
        length = list_length(b, i)
        if b.partials[_LENGTH, i] != 0.0:
            factor = b.row_adjoint[i] * b.partials[_LENGTH, i]
            start = int(b.inputs[_START, i])
            for k in range(length):
                gradient[np.uintp(start + k)] += factor * partials[np.uintp(earlier + k)]
        earlier += length
