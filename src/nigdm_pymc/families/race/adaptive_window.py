"""The mean of a race's density or survival over the window of times that `st` allows.

A race can have a peak or an edge anywhere in the window, so no fixed rule serves. Each part of it
gets Lobatto's rule, and is halved until that rule also integrates the slope to the known
difference between its ends. The parts of all rows share one queue, so the blocks stay full.
"""

import math

import numpy as np
from numpy.polynomial import Legendre

from ...compiled.elementary import exp, larger, log, smaller
from ...compiled.jit import BLOCK, Block, block_type, inline, padded, scratch, step
from ...likelihood.block import DENSITY, LOG_ZERO, SHARED, with_aliases
from ..diffusion.rules import LONGEST_TIME

_COUNT = 7
_NODES = np.r_[-1.0, Legendre.basis(_COUNT - 1).deriv().roots().real, 1.0]
# A row for each node of Lobatto's rule on [0, 1]: its position and its weight
RULE = np.column_stack(
    [(1 + _NODES) / 2, Legendre.basis(_COUNT - 1)(_NODES) ** -2.0 / (_COUNT * (_COUNT - 1))]
)
_TOLERANCE = 1e-6  # for the slope, whose error is several times that of the mean
_DEEPEST = 36
_MOST_HALVINGS = 100
_ROOM = BLOCK * (_DEEPEST + 2)
_NARROWEST = 2.0**-_DEEPEST
FIRST = len(SHARED) + 1  # the index of the first accumulator's first input, after st

# A part's ends are shares of st, from the window's middle.
_QUEUE = np.dtype(
    [("row", np.uintp, _ROOM), ("lo", float, _ROOM), ("hi", float, _ROOM)], align=True
)
_SUMS = block_type(
    *("row_total", "row_size", "halvings"),  # by row. `row_size` is the log of a rough integral.
    # by part. `first` and `last` are the heights at its ends, and `steepness` the mean |slope|.
    *("lo", "hi", "centre", "share", "total", "steepness", "first", "last"),
    *("rescale", "term_weight"),
    integers=("row",),
)
new_queue = scratch(_QUEUE)
new_sums = scratch(with_aliases(_SUMS, inverse_total="term_weight"))


@inline
def _centre(b: Block, i: int) -> float:
    return smaller(b.rt[i] - b.t[i], LONGEST_TIME)


@inline
def _beginning(b: Block, i: int) -> float:
    """The share of st at which the decision time passes 0."""
    time = _centre(b, i)
    st = b.st[i]
    return -0.5 if time > 0.5 * st else (-time / st if time > -0.5 * st else 0.5)


@step
def begin(b: Block, sums: Block, queue: Block, count: int, side: int, inputs: int) -> int:
    """Queue each row's window, and say how many there are. Before time 0 all survive."""
    waiting = 0
    for k in range(inputs):
        for i in range(padded(count)):
            b.partials[k, i] = 0.0
    for i in range(padded(count)):
        lo = _beginning(b, i)
        early = 0.0 if side == DENSITY else lo + 0.5
        sums.row_total[i] = early
        sums.halvings[i] = 0.0
        b.log_f[i] = 0.0 if early > 0.0 else LOG_ZERO
        if i < count and b.valid[i] > 0.0 and lo < 0.5:
            queue.row[waiting] = i
            queue.lo[waiting] = lo
            queue.hi[waiting] = 0.5
            waiting += 1
    return waiting


@step
def take(
    b: Block, sums: Block, queue: Block, term: Block, first: int, count: int, inputs: int
) -> None:
    """Give `term` the inputs of so many parts from the queue."""
    for i in range(padded(count)):
        index = first + (i if i < count else 0)
        sums.row[i] = queue.row[index]
        sums.lo[i] = queue.lo[index]
        sums.hi[i] = queue.hi[index]
        sums.centre[i] = _centre(b, sums.row[i])
        term.t[i] = 0.0
        term.valid[i] = 1.0
        term.response[i] = b.response[sums.row[i]]
    for k in range(FIRST - 1, inputs):
        for i in range(padded(count)):
            term.inputs[k, i] = b.inputs[k, np.uintp(sums.row[i])]


@step
def place_node(sums: Block, term: Block, count: int, node: int) -> None:
    """Set each part's decision time to that node of its rule."""
    for i in range(padded(count)):
        sums.share[i] = sums.lo[i] + RULE[node, 0] * (sums.hi[i] - sums.lo[i])
        term.rt[i] = sums.centre[i] + sums.share[i] * term.st[i]


@step
def add_node(
    sums: Block, part: Block, term: Block, count: int, node: int, side: int, inputs: int
) -> None:
    """Add a node to each part's means, on the scale of its largest node so far."""
    weight = RULE[node, 1]
    fresh = node == 0
    for i in range(padded(count)):
        # A density is 0 at time 0, where its slope can be infinite.
        absent = (side == DENSITY) & (term.rt[i] <= 1e-15 * term.st[i])
        log_f = LOG_ZERO if absent else term.log_f[i]
        largest = LOG_ZERO if fresh else part.log_f[i]
        rises = log_f > largest
        ratio = exp(-abs(log_f - largest))
        rescale = ratio if rises else 1.0
        height = 1.0 if rises else (0.0 if absent else ratio)
        part.log_f[i] = larger(log_f, largest)
        sums.rescale[i] = rescale
        sums.term_weight[i] = weight * height
        sums.first[i] = height if fresh else rescale * sums.first[i]
        sums.last[i] = height
    for i in range(padded(count)):
        rescale = sums.rescale[i]
        term_weight = sums.term_weight[i]
        slope = term_weight * term.d_rt[i] if term_weight > 0.0 else 0.0
        sums.total[i] = term_weight + (0.0 if fresh else rescale * sums.total[i])
        sums.steepness[i] = abs(slope) + (0.0 if fresh else rescale * sums.steepness[i])
        part.d_rt[i] = slope + (0.0 if fresh else rescale * part.d_rt[i])
        part.d_st[i] = slope * sums.share[i] + (0.0 if fresh else rescale * part.d_st[i])
    for k in range(np.uintp(FIRST), np.uintp(inputs)):
        for i in range(padded(count)):
            added = sums.term_weight[i] * term.partials[k, i] if sums.term_weight[i] > 0.0 else 0.0
            part.partials[k, i] = added + (0.0 if fresh else sums.rescale[i] * part.partials[k, i])


@step
def settle(
    b: Block, sums: Block, queue: Block, part: Block, waiting: int, count: int, inputs: int
) -> int:
    """Add each part to its row or queue its halves, and say how many parts then wait.

    Over a part that is `width`·st long, two identities measure the rule's error:

        width·st·mean df/dT = f(hi) − f(lo)
        st·mean (share − middle)·df/dT = (f(hi) + f(lo))/2 − mean f
    """
    # A part that was halved does not count, since its halves may yet have to find its peak again.
    for i in range(count):
        row = np.uintp(sums.row[i])
        so_far = sums.row_total[row]
        sums.row_size[row] = b.log_f[row] + log(so_far) if so_far else LOG_ZERO
    for i in range(count):
        row = np.uintp(sums.row[i])
        size = sums.total[i] ** 2 / (sums.total[i] + b.st[row] * sums.steepness[i])
        sums.row_size[row] = larger(part.log_f[i] + log(size), sums.row_size[row])
    for i in range(count):
        row = np.uintp(sums.row[i])
        lo = sums.lo[i]
        hi = sums.hi[i]
        st = b.st[row]
        width = hi - lo
        middle = 0.5 * (lo + hi)
        total = sums.total[i]
        rise = sums.last[i] - sums.first[i]
        bend = 0.5 * (sums.last[i] + sums.first[i]) - total
        error = abs(width * st * part.d_rt[i] - rise)
        error += abs(st * (part.d_st[i] - middle * part.d_rt[i]) - bend)
        rough = width * error * exp(part.log_f[i] - sums.row_size[row]) > _TOLERANCE
        rough &= sums.centre[i] < LONGEST_TIME  # past which the time is held, whatever its slope
        if rough and width > _NARROWEST and sums.halvings[row] < _MOST_HALVINGS:
            sums.halvings[row] += 1.0
            queue.row[waiting] = row
            queue.lo[waiting] = lo
            queue.hi[waiting] = middle
            queue.row[waiting + 1] = row
            queue.lo[waiting + 1] = middle
            queue.hi[waiting + 1] = hi
            waiting += 2
            continue
        if width < 1.0:  # then st is not tiny, and the ends give the slopes exactly
            part.d_rt[i] = rise / (width * st)
            part.d_st[i] = bend / st + middle * part.d_rt[i]
        rises = part.log_f[i] > b.log_f[row]
        ratio = exp(-abs(part.log_f[i] - b.log_f[row]))
        row_weight = ratio if rises else 1.0
        part_weight = width if rises else width * ratio
        b.log_f[row] = larger(part.log_f[i], b.log_f[row])
        sums.row_total[row] = row_weight * sums.row_total[row] + part_weight * total
        b.d_rt[row] = row_weight * b.d_rt[row] + part_weight * part.d_rt[i]
        for k in range(FIRST - 1, inputs):
            b.partials[k, row] = row_weight * b.partials[k, row] + part_weight * part.partials[k, i]
    return waiting


@step
def finish(b: Block, sums: Block, count: int, inputs: int) -> None:
    """Turn each row's sums into the log of its mean, and that logarithm's partials."""
    for i in range(padded(count)):
        total = sums.row_total[i]
        b.log_f[i] = b.log_f[i] + log(total) if total > 0.0 else -math.inf
        sums.inverse_total[i] = 1.0 / total if total > 0.0 else 0.0
    for k in range(inputs):
        for i in range(padded(count)):
            b.partials[k, i] *= sums.inverse_total[i]
