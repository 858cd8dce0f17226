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
    block_type,
    built_around,
    inline,
    padded,
    scratch,
    step,
)
from ...likelihood.block import (
    CDF,
    DENSITY,
    MOST_OWN_INPUTS,
    SURVIVAL,
    shared_valid,
    trial_block,
    with_aliases,
)
from ...likelihood.ranges import ST
from ..diffusion.rules import LONGEST_TIME, SHORTEST_TIME
from . import adaptive_window
from .adaptive_window import FIRST, RULE
from .ballistic import accumulate
from .diffusing import diffuse

# An accumulator's inputs. `own` is what only its kind has: sn if it diffuses, or else start.
EACH = ("v", "a", "sv", "own")
_EACH = len(EACH)

# Each kind of accumulator has a step that takes (rows, count), with `count` in whole vectors. Where
# `wins` is 1 it fills `log_f` with the log-density of finishing at `time`, and where it is 0 with
# the log-probability of finishing later or never. It also fills every partial, and clears `valid`
# where an input is out of range.
ROWS = with_aliases(
    block_type("log_f", "wins", "valid", inputs=("time", *EACH)),
    sn="own",
    d_sn="d_own",
    start="own",
    d_start="d_own",
    scaled_f="log_f",  # before its logarithm is taken, and the log of its scale is added
)
new_rows = scratch(ROWS)
_BLOCK = trial_block(["st", *(f"own_{k}" for k in range(MOST_OWN_INPUTS - 1))])
_new_trials = scratch(_BLOCK)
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


def _kernel_of(accumulator: Callable[[Block, int], None]) -> Symbol:
    """The race's kernel for one kind of accumulator."""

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

    def kernel(b: Block, count: int, side: int) -> None:
        accumulators = b.responses[0]
        inputs = FIRST + _EACH * accumulators
        windows = _check(b, padded(count), accumulators)
        race(b, padded(count), side, accumulators)  # which also finds the rows that are invalid
        if windows:
            term = _new_trials()
            part = _new_trials()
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
        _finish(b, padded(count), side, accumulators)

    return Symbol(built_around(accumulator, kernel), _BLOCK, int, int)


DIFFUSING = _kernel_of(diffuse)
BALLISTIC = _kernel_of(accumulate)
