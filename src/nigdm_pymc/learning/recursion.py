"""Compiled: a rule's variables through all trials, and its gradient back through them.

It is the fast twin of `Rule.step`. The rule is data, as a list of the steps of `tape.py`, so one
compiled function serves every rule. Each step works on a group of options at once, as `updates.py`
lays them out. The way back computes each update again, so only the variables are kept.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compiled.jit import LANES, Entry, inline, step
from ..compiled.lanes import (
    Lanes,
    Memory,
    absolute,
    add_to,
    doubles_at,
    filled,
    if_below,
    load,
    store,
    total,
)
from ..compiled.objective import Next, Pointer, call, report, unpacker, view
from ..likelihood.tape import (
    ADD,
    DATA,
    DIVIDE,
    EQUAL,
    LESS,
    MULTIPLY,
    ONLY_IF,
    SOURCE,
    SUBTRACT,
    with_partials,
)
from ..support.arrays import Floats, Indices

VARIABLE = -1  # a further leaf
# A step has room for its values, its partials in two operands, and its adjoints.
_FIRST, _SECOND, _ADJOINT, ROOM = (k * LANES for k in range(1, 5))
_TINY = 5e-324  # only 0 lies below it


class Program(NamedTuple):
    """The steps before `repeated` are the same for all of an option's updates, and run once.

    A step's `first` and `second` say where its operands' room begins. A leaf's
    `first` is where its cells begin in `data`, in `sources` or in the point.
    """

    repeated: int
    operations: Indices
    first: Indices
    second: Indices
    needs_gradient: Indices  # 1 for its first operand, plus 2 for its second
    data: Floats
    sources: Indices
    variables: Indices  # where each one's cells begin in the point
    starts: Indices  # the room of the step that gives each one's first value,
    results: Indices  # and of the one that gives its next


class Recursion(NamedTuple):
    """With no `next`, it only fills in the point."""

    program: Program
    group_starts: Indices
    lengths: Floats  # how many updates each option of each group makes
    # Means of the other options on offer, which are written from `first_mean` on
    offered: Indices
    responses: int
    first_mean: int
    # Values that must lie within a range
    bounded: Indices
    lower: Floats
    upper: Floats
    next: Next


_unpack = unpacker(Recursion)


@inline
def _put(work: Memory, own: int, value: Lanes, first: Lanes, second: Lanes) -> None:
    store(work, own, value)
    store(work, own + _FIRST, first)
    store(work, own + _SECOND, second)


@inline
def _unless_undefined(result: Lanes, x: Lanes) -> Lanes:
    return if_below(-1.0, absolute(x), result, math.nan)


@step
def _one_by_one(operation: int, x: int, y: int, own: int, work: Memory) -> None:
    for i in range(LANES):
        value, first, second = with_partials(operation, work[x + i], work[y + i])
        work[own + i] = value
        work[own + _FIRST + i] = first
        work[own + _SECOND + i] = second


@inline
def _forward(p: Program, begin: int, end: int, cell: int, point: Memory, work: Memory) -> None:
    zero = filled(0.0)
    one = filled(1.0)
    for k in range(np.uintp(begin), np.uintp(end)):
        operation = p.operations[k]
        first = p.first[k]
        own = ROOM * int(np.intp(k))
        store(work, own + _ADJOINT, zero)
        if operation == VARIABLE:
            store(work, own, load(point, first + cell))
            continue
        if operation == DATA:
            store(work, own, load(p.data, first + cell))
            continue
        if operation == SOURCE:
            for i in range(LANES):
                work[own + i] = point[p.sources[np.uintp(first + cell + i)]]
            continue
        x = load(work, first)
        y = load(work, p.second[k])
        if operation == ADD:
            _put(work, own, x + y, one, one)
        elif operation == SUBTRACT:
            _put(work, own, x - y, one, filled(-1.0))
        elif operation == MULTIPLY:
            _put(work, own, x * y, y, x)
        elif operation == DIVIDE:
            _put(work, own, x / y, 1.0 / y, (0.0 - x) / (y * y))
        elif operation == ONLY_IF:
            value = _unless_undefined(if_below(absolute(x), _TINY, zero, y), x)
            _put(work, own, value, zero, if_below(absolute(x), _TINY, zero, one))
        elif operation in (LESS, EQUAL):
            below = if_below(x, y, one, zero)
            holds = below if operation == LESS else if_below(y, x, zero, 1.0 - below)
            _put(work, own, _unless_undefined(holds, absolute(x) + absolute(y)), zero, zero)
        else:
            _one_by_one(operation, first, p.second[k], own, work)


@inline
def _product(adjoint: Lanes, partial: Lanes) -> Lanes:
    """A branch that where() leaves has the adjoint 0, and its NaN must not spread."""
    return if_below(absolute(adjoint), _TINY, 0.0, adjoint * partial)


@inline
def _backward(p: Program, begin: int, end: int, cell: int, gradient: Memory, work: Memory) -> None:
    for back in range(end - begin):
        k = np.uintp(end - 1 - back)
        operation = p.operations[k]
        first = p.first[k]
        own = ROOM * int(np.intp(k))
        adjoint = load(work, own + _ADJOINT)
        if operation == VARIABLE:
            add_to(gradient, first + cell, adjoint)
        elif operation == SOURCE:
            for i in range(LANES):
                gradient[p.sources[np.uintp(first + cell + i)]] += work[own + _ADJOINT + i]
        else:
            if p.needs_gradient[k] & 1:
                add_to(work, first + _ADJOINT, _product(adjoint, load(work, own + _FIRST)))
            if p.needs_gradient[k] & 2:
                add_to(work, p.second[k] + _ADJOINT, _product(adjoint, load(work, own + _SECOND)))


@step
def _once(p: Program, group: int, point: Memory, work: Memory) -> None:
    _forward(p, 0, p.repeated, LANES * group, point, work)


@step
def _learn(r: Recursion, point: Memory, work: Memory) -> bool:
    """Write the variables into the point, and say if all are finite."""
    p = r.program
    undefined = filled(0.0)  # it stays 0 while what is added to it is finite
    for group in range(len(r.group_starts) - 1):
        first = r.group_starts[group]
        lengths = load(r.lengths, LANES * group)
        _once(p, group, point, work)
        for k in range(len(p.variables)):
            store(point, p.variables[k] + LANES * first, load(work, p.starts[k]))
            undefined += 0.0 * load(work, p.starts[k])
        for made in range(r.group_starts[group + 1] - first - 1):
            cell = LANES * (first + made)
            _forward(p, p.repeated, len(p.operations), cell, point, work)
            for k in range(len(p.variables)):
                value = load(work, p.results[k])
                store(point, p.variables[k] + cell + LANES, value)
                undefined += if_below(made, lengths, 0.0 * value, 0.0)
    return total(undefined) == 0.0


@step
def _pull_back(r: Recursion, point: Memory, gradient: Memory, work: Memory) -> None:
    p = r.program
    for group in range(len(r.group_starts) - 1):
        first = r.group_starts[group]
        _once(p, group, point, work)
        for slot in range(r.group_starts[group + 1] - 2, first - 1, -1):
            cell = LANES * slot
            _forward(p, p.repeated, len(p.operations), cell, point, work)
            for k in range(len(p.variables)):
                add_to(work, p.results[k] + _ADJOINT, load(gradient, p.variables[k] + cell + LANES))
            _backward(p, p.repeated, len(p.operations), cell, gradient, work)
        for k in range(len(p.variables)):
            add_to(work, p.starts[k] + _ADJOINT, load(gradient, p.variables[k] + LANES * first))
        _backward(p, 0, p.repeated, LANES * group, gradient, work)


@step
def _average_others(r: Recursion, point: Memory) -> None:
    share = 1.0 / (r.responses - 1)
    for first in range(0, len(r.offered), r.responses):
        whole = 0.0
        for k in range(first, first + r.responses):
            whole += point[r.offered[np.uintp(k)]]
        for k in range(first, first + r.responses):
            point[r.first_mean + k] = share * (whole - point[r.offered[np.uintp(k)]])


@step
def _pull_back_others(r: Recursion, gradient: Memory) -> None:
    share = 1.0 / (r.responses - 1)
    for first in range(0, len(r.offered), r.responses):
        whole = 0.0
        for k in range(first, first + r.responses):
            whole += gradient[r.first_mean + k]
        for k in range(first, first + r.responses):
            gradient[r.offered[np.uintp(k)]] += share * (whole - gradient[r.first_mean + k])


@Entry
def rule_log_likelihood(
    size: int, point_at: Pointer, gradient_at: Pointer, value_at: Pointer, data: Pointer
) -> int:
    r = _unpack(data)
    point = view(point_at, size)
    gradient = view(gradient_at, size)
    memory = np.empty(ROOM * len(r.program.operations) + LANES)
    work = doubles_at((np.intp(memory.ctypes.data) + 63) // 64 * 64)
    is_possible = _learn(r, point_at, work)
    _average_others(r, point_at)
    for k in range(len(r.bounded)):
        is_possible &= r.lower[k] <= point[r.bounded[k]] <= r.upper[k]
    if not is_possible or not r.next.address:
        memory[0] = 0.0 if is_possible else -math.inf
        return report(memory[0], value_at)
    result = call(r.next.address, r.next.data, point, gradient)
    _pull_back_others(r, gradient_at)
    _pull_back(r, point_at, gradient_at, work)
    memory[0] = result  # numba frees an array after its last use, and `work` lies in this one
    return report(memory[0], value_at)
