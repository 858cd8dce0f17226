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
WIDEST = 4 * LANES  # options in a group
# A step has room for its values, its partials in two operands, and its adjoints.
_FIRST, _SECOND, _ADJOINT, ROOM = (k * WIDEST for k in range(1, 5))
_ONES, _MINUS_ONES = -WIDEST, -2 * WIDEST  # two constants, which lie before the first step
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
    is_wide: int  # a group has `WIDEST` options, and not `LANES`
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
def _unless_undefined(result: Lanes, x: Lanes) -> Lanes:
    return if_below(-1.0, absolute(x), result, math.nan)


@inline
def _with_partials(operation: int, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The twin of `tape.with_partials`, for the operations that most rules consist of."""
    zero = filled(0.0)
    one = filled(1.0)
    if operation == ADD:
        return x + y, one, one
    if operation == SUBTRACT:
        return x - y, one, filled(-1.0)
    if operation == MULTIPLY:
        return x * y, y, x
    if operation == DIVIDE:
        return x / y, 1.0 / y, (0.0 - x) / (y * y)
    if operation == ONLY_IF:
        value = _unless_undefined(if_below(absolute(x), _TINY, zero, y), x)
        return value, zero, if_below(absolute(x), _TINY, zero, one)
    below = if_below(x, y, one, zero)
    holds = below if operation == LESS else if_below(y, x, zero, 1.0 - below)
    return _unless_undefined(holds, absolute(x) + absolute(y)), zero, zero


@inline
def _each(operation: int, x: int, y: int, own: int, width: int, work: Memory) -> None:
    for i in range(0, width, LANES):
        value, first, second = _with_partials(operation, load(work, x + i), load(work, y + i))
        store(work, own + i, value)
        if operation > MULTIPLY:  # the others' partials are at hand, as `_partials` says
            store(work, own + _FIRST + i, first)
            store(work, own + _SECOND + i, second)


@step
def _one_by_one(operation: int, x: int, y: int, own: int, width: int, work: Memory) -> None:
    for i in range(width):
        value, first, second = with_partials(operation, work[x + i], work[y + i])
        work[own + i] = value
        work[own + _FIRST + i] = first
        work[own + _SECOND + i] = second


@inline
def _fetch(memory: Memory, first: int, own: int, width: int, work: Memory) -> None:
    for i in range(0, width, LANES):
        store(work, own + i, load(memory, first + i))


@inline
def _forward(
    p: Program, begin: int, end: int, cell: int, width: int, point: Memory, work: Memory
) -> None:
    for k in range(np.uintp(begin), np.uintp(end)):
        operation = p.operations[k]
        first = p.first[k]
        second = p.second[k]
        own = ROOM * int(np.intp(k))
        if operation == VARIABLE:
            _fetch(point, first + cell, own, width, work)
        elif operation == DATA:
            _fetch(p.data, first + cell, own, width, work)
        elif operation == ADD:
            _each(ADD, first, second, own, width, work)
        elif operation == SUBTRACT:
            _each(SUBTRACT, first, second, own, width, work)
        elif operation == MULTIPLY:
            _each(MULTIPLY, first, second, own, width, work)
        elif operation in (DIVIDE, ONLY_IF, LESS, EQUAL):
            _each(operation, first, second, own, width, work)
        elif operation == SOURCE:
            for i in range(width):
                work[own + i] = point[p.sources[np.uintp(first + cell + i)]]
        else:
            _one_by_one(operation, first, second, own, width, work)


@inline
def _add(source: Memory, first: int, target: Memory, place: int, width: int) -> None:
    for i in range(0, width, LANES):
        add_to(target, place + i, load(source, first + i))


@inline
def _partials(operation: int, own: int, first: int, second: int) -> tuple[int, int]:
    """Where a step's partials in its two operands lie."""
    if operation == MULTIPLY:
        return second, first
    if operation <= SUBTRACT:
        return _ONES, _ONES if operation == ADD else _MINUS_ONES
    return own + _FIRST, own + _SECOND


@inline
def _pass_on(own: int, partials: int, operand: int, width: int, work: Memory) -> None:
    """A branch that where() leaves has the adjoint 0, and its NaN must not spread."""
    for i in range(0, width, LANES):
        adjoint = load(work, own + _ADJOINT + i)
        product = adjoint * load(work, partials + i)
        add_to(work, operand + _ADJOINT + i, if_below(absolute(adjoint), _TINY, 0.0, product))


@inline
def _backward(
    p: Program, begin: int, end: int, cell: int, width: int, gradient: Memory, work: Memory
) -> None:
    """It leaves every step's adjoint at 0, for the next update."""
    for back in range(end - begin):
        k = np.uintp(end - 1 - back)
        first = p.first[k]
        own = ROOM * int(np.intp(k))
        if p.operations[k] == DATA:
            continue
        if p.operations[k] == VARIABLE:
            _add(work, own + _ADJOINT, gradient, first + cell, width)
        elif p.operations[k] == SOURCE:
            for i in range(width):
                gradient[p.sources[np.uintp(first + cell + i)]] += work[own + _ADJOINT + i]
        else:
            in_first, in_second = _partials(p.operations[k], own, first, p.second[k])
            if p.needs_gradient[k] & 1:
                _pass_on(own, in_first, first, width, work)
            if p.needs_gradient[k] & 2:
                _pass_on(own, in_second, p.second[k], width, work)
        for i in range(0, width, LANES):
            store(work, own + _ADJOINT + i, filled(0.0))


@step
def _once(p: Program, group: int, width: int, point: Memory, work: Memory) -> None:
    _forward(p, 0, p.repeated, width * group, width, point, work)


@inline
def _keep(
    r: Recursion, steps: Indices, group: int, made: int, width: int, point: Memory, work: Memory
) -> Lanes:
    """Store the variables after so many updates. The result is NaN if a real one is not finite."""
    undefined = filled(0.0)
    cell = width * (r.group_starts[np.uintp(group)] + made)
    for k in range(np.uintp(len(steps))):
        for i in range(0, width, LANES):
            value = load(work, steps[k] + i)
            store(point, r.program.variables[k] + cell + i, value)
            undefined += if_below(load(r.lengths, width * group + i), made, 0.0, 0.0 * value)
    return undefined


@inline
def _learn(r: Recursion, width: int, point: Memory, work: Memory) -> bool:
    """Write the variables into the point, and say if all are finite."""
    p = r.program
    undefined = filled(0.0)
    for group in range(len(r.group_starts) - 1):
        first = r.group_starts[group]
        _once(p, group, width, point, work)
        undefined += _keep(r, p.starts, group, 0, width, point, work)
        for made in range(r.group_starts[group + 1] - first - 1):
            _forward(p, p.repeated, len(p.operations), width * (first + made), width, point, work)
            undefined += _keep(r, p.results, group, made + 1, width, point, work)
    return total(undefined) == 0.0


@inline
def _pull_back(r: Recursion, width: int, point: Memory, gradient: Memory, work: Memory) -> None:
    p = r.program
    for group in range(len(r.group_starts) - 1):
        first = r.group_starts[group]
        _once(p, group, width, point, work)
        for slot in range(r.group_starts[group + 1] - 2, first - 1, -1):
            cell = width * slot
            _forward(p, p.repeated, len(p.operations), cell, width, point, work)
            for k in range(np.uintp(len(p.variables))):
                _add(gradient, p.variables[k] + cell + width, work, p.results[k] + _ADJOINT, width)
            _backward(p, p.repeated, len(p.operations), cell, width, gradient, work)
        for k in range(len(p.variables)):
            _add(gradient, p.variables[k] + width * first, work, p.starts[k] + _ADJOINT, width)
        _backward(p, 0, p.repeated, width * group, width, gradient, work)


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
    memory = np.zeros(ROOM * (len(r.program.operations) + 1))
    work = doubles_at(np.intp(memory.ctypes.data) // 64 * 64 + 8 * ROOM)  # on a cache line
    for i in range(WIDEST):
        work[_ONES + i] = 1.0
        work[_MINUS_ONES + i] = -1.0
    # The loops over a group are unrolled only if its width is a constant.
    if r.is_wide:
        is_possible = _learn(r, WIDEST, point_at, work)
    else:
        is_possible = _learn(r, LANES, point_at, work)
    _average_others(r, point_at)
    for k in range(len(r.bounded)):
        is_possible &= r.lower[k] <= point[r.bounded[k]] <= r.upper[k]
    if not is_possible or not r.next.address:
        memory[0] = 0.0 if is_possible else -math.inf
        return report(memory[0], value_at)
    result = call(r.next.address, r.next.data, point, gradient)
    _pull_back_others(r, gradient_at)
    if r.is_wide:
        _pull_back(r, WIDEST, point_at, gradient_at, work)
    else:
        _pull_back(r, LANES, point_at, gradient_at, work)
    memory[0] = result  # numba frees an array after its last use, and `work` lies in this one
    return report(memory[0], value_at)
