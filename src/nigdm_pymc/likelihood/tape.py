"""Compiled: nonlinear formulas and their gradients. It is the fast twin of `arithmetic.py`.

An expression is data, as a list of steps, so one compiled function serves every model. Each step
works on a block of cells at a time, which makes the cost of reading the list negligible.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compiled.elementary import exp, log
from ..compiled.jit import Entry, inline, step
from ..compiled.objective import Next, Pointer, call, report, unpacker, view
from ..support.arrays import Floats, Indices

DATA, SOURCE = range(2)  # the leaves
ADD, SUBTRACT, MULTIPLY, DIVIDE, REMAINDER, POWER, FIXED_POWER = range(2, 9)
MINIMUM, MAXIMUM, LESS, EQUAL, ONLY_IF = range(9, 14)
# From ABS on, only a step's first operand has a gradient.
ABS, SIGN, EXP, LOG, TANH, EXPIT, PHI = range(14, 21)
POWER_OF_DATA = 21  # its first operand is the exponent, and its second the log of the base

# The step for each of the OPERATIONS of `arithmetic.py`
STEPS = {
    "add": ADD,
    "subtract": SUBTRACT,
    "multiply": MULTIPLY,
    "divide": DIVIDE,
    "remainder": REMAINDER,
    "power": POWER,
    "fixed power": FIXED_POWER,
    "minimum": MINIMUM,
    "maximum": MAXIMUM,
    "less": LESS,
    "equal": EQUAL,
    "only if": ONLY_IF,
    "abs": ABS,
    "sign": SIGN,
    "exp": EXP,
    "log": LOG,
    "tanh": TANH,
    "expit": EXPIT,
    "Phi": PHI,
}
CELLS = 512  # in a block


class Tape(NamedTuple):
    """The expressions' results are written into the point, from `first_result` on.

    A step's `first` and `second` are earlier steps of its expression. For a leaf, `first` is where
    its cells begin in `data` or in `sources`, and `second` is 1, or 0 if one entry serves them all.
    """

    step_starts: Indices  # of each expression, and the end of the last
    cell_starts: Indices  # likewise
    operations: Indices
    first: Indices
    second: Indices
    data: Floats  # the parts that depend on no estimate
    sources: Indices  # each cell's index in the point, for each defined parameter
    first_result: int
    next: Next


_unpack = unpacker(Tape)


@inline
def _exp(x: float) -> float:
    return exp(x) if x < 700.0 else x * math.inf


@inline
def _log(x: float) -> float:
    beyond = -math.inf if x == 0.0 else (x if x > 0.0 else math.nan)
    return log(x) if (x > 0.0) & (x < math.inf) else beyond


@inline
def _sign(x: float) -> float:
    return 1.0 if x > 0.0 else (-1.0 if x < 0.0 else x)


@inline
def _unless_undefined(result: float, x: float, y: float) -> float:
    return result if (x == x) & (y == y) else math.nan


@inline
def _power(x: float, y: float, fixed: bool) -> tuple[float, float, float]:
    """x^y and its partials. A negative x has a power only at a whole y that is `fixed`."""
    logarithm = _log(abs(x))
    value = _unless_undefined(1.0 if y == 0.0 else _exp(y * logarithm), x, y)
    half = 0.5 * y
    sign = 1.0 if np.floor(half) == half else (-1.0 if np.floor(y) == y else math.nan)
    value *= (sign if fixed else math.nan) if x < 0.0 else 1.0
    return value, 0.0 if x == 0.0 else y * value / x, 0.0 if x == 0.0 else value * logarithm


@inline
def _power_of_data(y: float, logarithm: float) -> tuple[float, float, float]:
    value = _exp(0.0 if (y == 0.0) & (logarithm == logarithm) else y * logarithm)
    return value, 0.0 if logarithm == -math.inf else value * logarithm, 0.0


@inline
def with_partials(operation: int, x: float, y: float) -> tuple[float, float, float]:
    if operation == ADD:
        return x + y, 1.0, 1.0
    if operation == SUBTRACT:
        return x - y, 1.0, -1.0
    if operation == MULTIPLY:
        return x * y, y, x
    if operation == DIVIDE:
        return x / y, 1.0 / y, -(x / y) * (1.0 / y)
    if operation == REMAINDER:
        return x % y, 1.0, -np.floor(x / y)
    if operation in (POWER, FIXED_POWER):
        return _power(x, y, operation == FIXED_POWER)
    if operation == POWER_OF_DATA:
        return _power_of_data(x, y)
    if operation in (MINIMUM, MAXIMUM):
        takes_x = x <= y if operation == MINIMUM else x >= y
        value = _unless_undefined(x if takes_x else y, x, y)
        return value, 1.0 if takes_x else 0.0, 0.0 if takes_x else 1.0
    if operation in (LESS, EQUAL):
        holds = x < y if operation == LESS else x == y
        return _unless_undefined(1.0 if holds else 0.0, x, y), 0.0, 0.0
    if operation == ONLY_IF:
        return _unless_undefined(y if x != 0.0 else 0.0, x, x), 0.0, 1.0 if x != 0.0 else 0.0
    if operation == ABS:
        return abs(x), _sign(x), 0.0
    if operation == SIGN:
        return _sign(x), 0.0, 0.0
    if operation == EXP:
        return _exp(x), _exp(x), 0.0
    if operation == LOG:
        return _log(x), 1.0 / x, 0.0
    if operation == PHI:
        return 0.5 * math.erfc(-x / math.sqrt(2)), _exp(-0.5 * x * x) / math.sqrt(math.tau), 0.0
    tail = _exp(-abs(x) * (2.0 if operation == TANH else 1.0))
    larger = 1.0 / (1.0 + tail)
    if operation == TANH:
        return _sign(x) * (1.0 - tail) * larger, 4.0 * tail * larger * larger, 0.0
    return larger if x >= 0.0 else tail * larger, tail * larger * larger, 0.0


@inline
def _each(operation: int, x: Floats, y: Floats, own: Floats, count: int) -> None:
    """Fill a step's value, and its partial derivative in each operand."""
    for i in range(count):
        own[i], own[i + CELLS], own[i + 2 * CELLS] = with_partials(operation, x[i], y[i])


@step
def apply_step(operation: int, x: Floats, y: Floats, own: Floats, count: int) -> None:
    """A loop is vectorised only if its operation is a constant, so each gets its own."""
    if operation == ADD:
        _each(ADD, x, y, own, count)
    elif operation == SUBTRACT:
        _each(SUBTRACT, x, y, own, count)
    elif operation == MULTIPLY:
        _each(MULTIPLY, x, y, own, count)
    elif operation == DIVIDE:
        _each(DIVIDE, x, y, own, count)
    elif operation == POWER:
        _each(POWER, x, y, own, count)
    elif operation == FIXED_POWER:
        _each(FIXED_POWER, x, y, own, count)
    elif operation == POWER_OF_DATA:
        _each(POWER_OF_DATA, x, y, own, count)
    elif operation == ONLY_IF:
        _each(ONLY_IF, x, y, own, count)
    elif operation == EXP:
        _each(EXP, x, y, own, count)
    elif operation == LOG:
        _each(LOG, x, y, own, count)
    elif operation == TANH:
        _each(TANH, x, y, own, count)
    elif operation == EXPIT:
        _each(EXPIT, x, y, own, count)
    elif operation == PHI:
        _each(PHI, x, y, own, count)
    else:  # those that cost little either way
        _each(operation, x, y, own, count)


@step
def _forward(t: Tape, begin: int, end: int, cell: int, count: int, x: Floats, work: Floats) -> None:
    """Each step has a row of `work`: its values, its two partials, and its adjoint."""
    for k in range(begin, end):
        own = work[k - begin]
        first = t.first[k]
        second = t.second[k]
        if t.operations[k] > SOURCE:
            apply_step(t.operations[k], work[first], work[second], own, count)
        elif not second:
            value = t.data[first] if t.operations[k] == DATA else x[t.sources[first]]
            if not cell:  # it stays from the first block
                for i in range(count):
                    own[i] = value
        elif t.operations[k] == DATA:
            data = t.data[first + cell :]
            for i in range(count):
                own[i] = data[i]
        else:
            sources = t.sources[first + cell :]
            for i in range(count):
                own[i] = x[np.uintp(sources[i])]


@inline
def pass_on(adjoint: Floats, partial: Floats, target: Floats, count: int) -> None:
    """A branch that where() leaves has the adjoint 0, and its NaN must not spread."""
    for i in range(count):
        target[i] += adjoint[i] * partial[i] if (adjoint[i] != 0.0) & (partial[i] != 0.0) else 0.0


@step
def _backward(
    t: Tape, begin: int, end: int, cell: int, count: int, slopes: Floats, work: Floats
) -> None:
    """Store each cell's derivative in each defined parameter, where `sources` has its index."""
    for k in range(begin, end):
        adjoint = work[k - begin, 3 * CELLS :]
        seed = 1.0 if k == end - 1 else 0.0
        if t.operations[k] != DATA:
            for i in range(count):
                adjoint[i] = seed
    for k in range(end - 1, begin - 1, -1):
        own = work[k - begin]
        adjoint = own[3 * CELLS :]
        if t.operations[k] == SOURCE:
            target = slopes[t.first[k] + cell :]
            for i in range(count):
                target[i] = adjoint[i]
        elif t.operations[k] != DATA:
            for side in range(1, 2 if t.operations[k] >= ABS else 3):
                operand = t.first[k] if side == 1 else t.second[k]
                if t.operations[begin + operand] != DATA:
                    pass_on(adjoint, own[side * CELLS :], work[operand, 3 * CELLS :], count)


@step
def _add_gradient(sources: Indices, slopes: Floats, adjoints: Floats, gradient: Floats) -> None:
    """Neighbouring cells mostly share a source, so their sum is kept out of memory."""
    index = sources[0]
    total = 0.0
    for i in range(len(adjoints)):
        if sources[i] != index:
            gradient[np.uintp(index)] += total
            index = sources[i]
            total = 0.0
        total += adjoints[i] * slopes[i]
    gradient[index] += total


@Entry
def tape_log_likelihood(
    size: int, point_at: Pointer, gradient_at: Pointer, value_at: Pointer, data: Pointer
) -> int:
    t = _unpack(data)
    x = view(point_at, size)
    gradient = view(gradient_at, size)
    work = np.empty((len(t.operations), 4 * CELLS + 8))
    slopes = np.empty(len(t.sources))
    undefined = 0
    for expression in range(len(t.step_starts) - 1):
        begin = t.step_starts[expression]
        end = t.step_starts[expression + 1]
        cells = t.cell_starts[expression + 1] - t.cell_starts[expression]
        for cell in range(0, cells, CELLS):
            count = min(CELLS, cells - cell)
            _forward(t, begin, end, cell, count, x, work)
            last = work[end - begin - 1]
            results = x[t.first_result + t.cell_starts[expression] + cell :]
            for i in range(count):
                results[i] = last[i]
                undefined += not abs(last[i]) < math.inf
            _backward(t, begin, end, cell, count, slopes, work)
    if undefined:
        return report(-math.inf, value_at)
    total = call(t.next.address, t.next.data, x, gradient)
    for expression in range(len(t.step_starts) - 1):
        results_from = t.first_result + t.cell_starts[expression]
        results_to = t.first_result + t.cell_starts[expression + 1]
        adjoints = gradient[results_from:results_to]
        for k in range(t.step_starts[expression], t.step_starts[expression + 1]):
            if t.operations[k] == SOURCE:
                _add_gradient(t.sources[t.first[k] :], slopes[t.first[k] :], adjoints, gradient)
    return report(total, value_at)
