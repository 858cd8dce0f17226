"""The race's kernel: the winner's density times the others' survival, with every partial.

No response has a closed form for its own tail, but the chance that none has come has one. So each
response is given an equal share of that, as `Responses.tails_are_pooled` says.
"""

import math
from collections.abc import Callable

import numpy as np

from ...compiled.elementary import exp, larger, log, smaller
from ...compiled.jit import (
    BLOCK,
    Block,
    Symbol,
    built_around,
    inline,
    padded,
    step,
)
from ...likelihood.block import (
    CDF,
    DENSITY,
    SURVIVAL,
    shared_valid,
)
from ...likelihood.ranges import ST
from ...likelihood.windows import new_ends
from ..diffusion.rules import LONGEST_TIME, SHORTEST_TIME
from . import adaptive_window
from .adaptive_window import FIRST, RULE
from .ballistic import accumulate
from .diffusing import diffuse
from .race_block import EACH, TRIALS, new_rows, new_trials
from .race_table import tabulator

_EACH = len(EACH)
_st_fits = inline(ST.constraint.holds)


@step
def _check(b: Block, count: int, accumulators: int) -> int:
    """Set `valid` for all but the accumulators' inputs, and count the rows that have a window."""
    windows = 0
    for i in range(count):
        response = b.response[i]
        st = b.st[i]
        numbered = (response >= 1.0) & (response <= accumulators) & (response == np.floor(response))
        known = numbered | ((response == -1.0) & (accumulators == 2))
        fits = (st >= 0.0) & _st_fits(st, b.t[i]) & (not math.isnan(b.rt[i]))
        b.valid[i] = 1.0 if known & fits & shared_valid(b, i) else 0.0
        windows += st > 0.0
    return windows


@step
def _load(b: Block, rows: Block, count: int, side: int, k: int) -> None:
    """Accumulator k's rows. A two-choice table calls the second response −1."""
    input_index = np.uintp(FIRST + _EACH * k)
    code = k + 1.0
    other = -1.0 if k == 1 else code
    for i in range(count):
        won = (b.response[i] == code) | (b.response[i] == other)
        rows.wins[i] = 1.0 if won & (side == DENSITY) else 0.0
    for j in range(np.uintp(_EACH)):
        for i in range(count):
            rows.inputs[j + np.uintp(1), i] = b.inputs[input_index + j, i]


@step
def _store(b: Block, rows: Block, count: int, k: int) -> None:
    """Add accumulator k's logarithm to the race's, and keep its partials."""
    input_index = np.uintp(FIRST + _EACH * k)
    for i in range(count):
        b.log_f[i] = b.log_f[i] + rows.log_f[i]
        b.d_rt[i] = b.d_rt[i] + rows.d_time[i]
    for j in range(np.uintp(_EACH)):
        for i in range(count):
            b.partials[input_index + j, i] = rows.partials[j + np.uintp(1), i]


@step
def _finish(b: Block, count: int, side: int, accumulators: int) -> None:
    """Set `decides`, and turn a survival into each response's share of the tail."""
    for i in range(count):
        time = b.rt[i] - b.t[i]
        started = (side == SURVIVAL) | (time + 0.5 * b.st[i] > SHORTEST_TIME)
        ended = (side == DENSITY) & (time >= LONGEST_TIME)
        b.decides[i] = b.valid[i] if started & (not ended) & (b.log_f[i] > -math.inf) else 0.0
    if side == CDF:
        for i in range(count):
            finished = -math.expm1(b.log_f[i])
            odds = exp(b.log_f[i]) / finished
            b.log_f[i] = log(finished)
            b.decides[i] = b.decides[i] if finished > 0.0 else 0.0
            for k in range(FIRST + _EACH * accumulators):
                b.partials[k, i] *= -odds
    if side != DENSITY:
        for i in range(count):
            b.log_f[i] -= log(float(accumulators))


@step
def _gather(b: Block, ends: Block, rest: Block, count: int, inputs: int) -> int:
    """Copy the rows that no table served, and count them."""
    left = 0
    for i in range(count):
        ends.row[left] = i
        left += ends.direct[i]
    for j in range(padded(left)):
        row = np.uintp(ends.row[j if j < left else 0])
        rest.valid[j] = b.valid[row]
        for k in range(np.uintp(inputs)):
            rest.inputs[k, j] = b.inputs[k, row]
    return left


@step
def _scatter(rest: Block, ends: Block, b: Block, left: int, inputs: int) -> None:
    for j in range(left):
        row = np.uintp(ends.row[j])
        b.valid[row] = rest.valid[j]
        b.log_f[row] = rest.log_f[j]
        for k in range(np.uintp(inputs)):
            b.partials[k, row] = rest.partials[k, j]


def _kernel_of(accumulator: Callable[[Block, int], None], noise: float) -> Symbol:
    """The kernel for one kind of accumulator. Its `noise` is 1 if it diffuses, or else 0."""

    @step
    def race(b: Block, count: int, side: int, accumulators: int) -> None:
        """The density or the survival of all, at the one time rt − t."""
        rows = new_rows()
        for i in range(count):
            rows.time[i] = smaller(larger(b.rt[i] - b.t[i], SHORTEST_TIME), LONGEST_TIME)
            rows.valid[i] = b.valid[i]
            b.log_f[i] = 0.0
            b.d_rt[i] = 0.0
            b.d_st[i] = 0.0
        for k in range(accumulators):
            _load(b, rows, count, side, k)
            accumulator(rows, count)
            _store(b, rows, count, k)
        for i in range(count):
            b.valid[i] = rows.valid[i]

    @step
    def average(b: Block, count: int, side: int, accumulators: int) -> None:
        """The same over each row's window, by the direct rule."""
        inputs = FIRST + _EACH * accumulators
        race(b, padded(count), side, accumulators)  # which finds the rows that are invalid
        term = new_trials()
        part = new_trials()
        s = adaptive_window.new_sums()
        queue = adaptive_window.new_queue()
        waiting = adaptive_window.begin(b, s, queue, count, side, inputs)
        while waiting:
            taken = min(waiting, BLOCK)
            adaptive_window.take(b, s, queue, term, waiting - taken, taken, inputs)
            for node in range(len(RULE)):
                adaptive_window.place_node(s, term, taken, node)
                race(term, padded(taken), side, accumulators)
                adaptive_window.add_node(s, part, term, taken, node, side, inputs)
            waiting = adaptive_window.settle(b, s, queue, part, waiting - taken, taken, inputs)
        adaptive_window.finish(b, s, count, inputs)

    tabulate = tabulator(race, noise)

    def kernel(b: Block, count: int, side: int) -> None:
        accumulators = b.responses[0]
        inputs = FIRST + _EACH * accumulators
        ends = new_ends()
        if not _check(b, padded(count), accumulators):
            race(b, padded(count), side, accumulators)
        elif side == DENSITY and b.memory[0] and tabulate(b, ends, count, accumulators):
            rest = new_trials()
            left = _gather(b, ends, rest, count, inputs)
            if left:
                average(rest, left, side, accumulators)
                _scatter(rest, ends, b, left, inputs)
        else:
            average(b, count, side, accumulators)
        _finish(b, padded(count), side, accumulators)

    return Symbol(built_around(accumulator, kernel), TRIALS, int, int)


DIFFUSING = _kernel_of(diffuse, noise=1.0)
BALLISTIC = _kernel_of(accumulate, noise=0.0)
