"""The race's kernel: the winner's density times the others' survival, with every partial.

No response has a closed form for its own tail, but the chance that none has come has one. So each
response is given an equal share of that, as `Responses.tails_are_pooled` says.
"""

import math
from collections.abc import Callable

import numpy as np

from ...compiled.elementary import exp, larger, log, smaller
from ...compiled.jit import BLOCK, Block, Symbol, built_around, inline, padded, scratch, step
from ...likelihood.block import CDF, DENSITY, MOST_OWN_INPUTS, SURVIVAL, shared_valid, trial_block
from ...likelihood.ranges import ST
from ..diffusion.rules import LONGEST_TIME, SHORTEST_TIME
from . import window
from .accumulator import EACH, new_rows
from .ballistic import accumulate
from .diffusing import diffuse
from .window import FIRST, RULE

_EACH = len(EACH)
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
        fits = (st >= 0.0) & _st_fits(st, b.t[i]) & (b.rt[i] == b.rt[i])
        b.valid[i] = 1.0 if known & fits & shared_valid(b, i) else 0.0
        windows += st > 0.0
    return windows


@step
def _load(b: Block, r: Block, count: int, side: int, k: int) -> None:
    """Accumulator k's rows. A two-choice table calls the second response −1."""
    input_index = np.uintp(FIRST + _EACH * k)
    code = k + 1.0
    other = -1.0 if k == 1 else code
    for i in range(count):
        won = (b.response[i] == code) | (b.response[i] == other)
        r.wins[i] = 1.0 if won & (side == DENSITY) else 0.0
    for j in range(np.uintp(_EACH)):
        for i in range(count):
            r.inputs[j + np.uintp(1), i] = b.inputs[input_index + j, i]


@step
def _store(b: Block, r: Block, count: int, k: int) -> None:
    input_index = np.uintp(FIRST + _EACH * k)
    for i in range(count):
        b.log_f[i] = b.log_f[i] + r.log_f[i]
        b.d_rt[i] = b.d_rt[i] + r.d_time[i]
    for j in range(np.uintp(_EACH)):
        for i in range(count):
            b.partials[input_index + j, i] = r.partials[j + np.uintp(1), i]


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
    @step
    def race(b: Block, count: int, side: int, accumulators: int) -> None:
        """The density or the survival of all, at the one time rt − t."""
        r = new_rows()
        for i in range(count):
            r.time[i] = smaller(larger(b.rt[i] - b.t[i], SHORTEST_TIME), LONGEST_TIME)
            r.valid[i] = b.valid[i]
            b.log_f[i] = 0.0
            b.d_rt[i] = 0.0
            b.d_st[i] = 0.0
        for k in range(accumulators):
            _load(b, r, count, side, k)
            accumulator(r, count)
            _store(b, r, count, k)
        for i in range(count):
            b.valid[i] = r.valid[i]

    def kernel(b: Block, count: int, side: int) -> None:
        accumulators = b.responses[0]
        inputs = FIRST + _EACH * accumulators
        windows = _check(b, padded(count), accumulators)
        race(b, padded(count), side, accumulators)  # which also finds the rows that are invalid
        if windows:
            term = _new_trials()
            part = _new_trials()
            s = window.new_sums()
            queue = window.new_queue()
            waiting = window.begin(b, s, queue, count, side, inputs)
            while waiting:
                taken = min(waiting, BLOCK)
                window.take(b, s, queue, term, waiting - taken, taken, inputs)
                for node in range(len(RULE)):
                    window.place_node(s, term, taken, node)
                    race(term, padded(taken), side, accumulators)
                    window.add_node(s, part, term, taken, node, side, inputs)
                waiting = window.settle(b, s, queue, part, waiting - taken, taken, inputs)
            window.finish(b, s, count, inputs)
        _finish(b, padded(count), side, accumulators)

    return Symbol(built_around(accumulator, kernel), _BLOCK, int, int)


DIFFUSING = _kernel_of(diffuse)
BALLISTIC = _kernel_of(accumulate)
