"""The log-likelihood of a whole table of trials, and its gradient, in one pass.

The point is a vector of distinct parameter values, such as one drift for each subject and
condition. Each row names its places in that vector, so nothing of the table's length is made.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Indices
from ..compiled.elementary import smaller
from ..compiled.jit import BLOCK, Block, Entry, step
from ..compiled.objective import Pointer, report, unpacker, view
from .block import DENSITY, LATER, LOG_ZERO, new_trials
from .guesses import evaluate_block


class Rows(NamedTuple):
    """Rows that need a density, then events, each a signed sum of `terms` later tails."""

    kernel: int  # these three are `Process.compiled`
    inputs: int
    responses: int
    densities: int
    terms: int  # a power of two, so that no event straddles two blocks
    signed: int  # the slot that `direction` multiplies
    share: int  # the slot of a width that is given as a share of its widest, or −1,
    centre: int  # and that of its centre, which lies between 0 and 1
    rt: Floats
    response: Floats
    direction: Floats  # it is empty without stimulus coding.
    weight: Floats  # how often a row's log-probability counts. It is negative for a normaliser.
    sign: Floats  # of each tail in its event
    common_slots: Indices  # inputs that all rows share,
    common_places: Indices  # their places in the point,
    common_free: int  # and how many of them, from the first, need a gradient
    row_slots: Indices
    row_places: Indices  # for each of `row_slots`, the place of each row
    log_probabilities: Floats  # if not empty, it receives each density, then each event


_unpack = unpacker(Rows)


@step
def _load(rows: Rows, point: Floats, b: Block, start: int, count: int) -> None:
    rt, response = rows.rt[start:], rows.response[start:]
    for i in range(count):
        b.rt[i], b.response[i] = rt[i], response[i]
    if start == 0 or start == rows.densities or len(rows.direction) or rows.share >= 0:
        for k in range(len(rows.common_slots)):
            slot, value = rows.common_slots[k], point[rows.common_places[k]]
            for i in range(BLOCK):
                b.inputs[slot, i] = value
    for k in range(len(rows.row_slots)):
        slot, places = rows.row_slots[k], rows.row_places[k * len(rows.rt) + start :]
        for i in range(count):
            b.inputs[slot, i] = point[np.uintp(places[i])]


@step
def _evaluate(rows: Rows, b: Block, start: int, count: int, side: int) -> None:
    """Run the process, with the sign and the share applied on the way in and out."""
    direction, share, centre = rows.direction[start : start + count], rows.share, rows.centre
    for i in range(len(direction)):
        b.inputs[rows.signed, i] *= direction[i]
    for i in range(count if share >= 0 else 0):  # the fast twin of `Width.widest`
        b.inputs[share, i] *= 2.0 * smaller(b.inputs[centre, i], 1.0 - b.inputs[centre, i])
    evaluate_block(b, count, side, rows.kernel, rows.inputs, rows.responses)
    for i in range(len(direction)):
        b.partials[rows.signed, i] *= direction[i]
    for i in range(count if share >= 0 else 0):
        x = b.inputs[centre, i]
        margin, slope = (x, 1.0) if x < 0.5 else (1.0 - x, -1.0)
        b.partials[centre, i] += b.partials[share, i] * b.inputs[share, i] * slope / margin
        b.partials[share, i] *= 2.0 * margin


@step
def _weigh_densities(rows: Rows, b: Block, sums: Block, start: int, count: int) -> None:
    """Add to the total, and leave in `b.valid` what multiplies each row's partials."""
    weight = rows.weight[start:]
    for i in range(count):
        b.valid[i] = weight[i]
        sums.log_f[i] += weight[i] * b.log_f[i]
    if len(rows.log_probabilities):
        for i in range(count):
            rows.log_probabilities[start + i] = b.log_f[i]


@step
def _weigh_events(rows: Rows, b: Block, sums: Block, start: int, count: int) -> None:
    """The same for events."""
    sign = rows.sign[start - rows.densities :]
    for first in range(0, count, rows.terms):
        event = rows.densities + (start + first - rows.densities) // rows.terms
        largest, total = LOG_ZERO, 0.0
        for i in range(first, first + rows.terms):
            largest = b.log_f[i] if b.log_f[i] > largest else largest
        for i in range(first, first + rows.terms):
            b.valid[i] = sign[i] * math.exp(b.log_f[i] - largest)
            total += b.valid[i]
        log_probability = largest + math.log(total) if total > 0.0 else -math.inf
        for i in range(first, first + rows.terms):
            b.valid[i] *= rows.weight[event] / total
        sums.log_f[0] += rows.weight[event] * log_probability
        if len(rows.log_probabilities):
            rows.log_probabilities[event] = log_probability


@step
def _scatter(rows: Rows, b: Block, sums: Block, gradient: Floats, start: int, count: int) -> None:
    for k in range(rows.common_free):
        slot = rows.common_slots[k]
        for i in range(count):
            sums.partials[slot, i] += b.valid[i] * b.partials[slot, i]
    for k in range(len(rows.row_slots)):
        slot, places = rows.row_slots[k], rows.row_places[k * len(rows.rt) + start :]
        for i in range(count):
            gradient[np.uintp(places[i])] += b.valid[i] * b.partials[slot, i]


@Entry
def log_likelihood(
    size: int, point_at: Pointer, gradient_at: Pointer, value_at: Pointer, data: Pointer
) -> int:
    rows, point, gradient = _unpack(data), view(point_at, size), view(gradient_at, size)
    b, sums = new_trials(), new_trials()
    b.wants_lapse[0] = True
    for k in range(len(gradient)):
        gradient[k] = 0.0
    for i in range(BLOCK):
        sums.log_f[i] = 0.0
    for k in range(rows.common_free):
        for i in range(BLOCK):
            sums.partials[rows.common_slots[k], i] = 0.0
    start = 0
    while start < len(rows.rt):
        events = start >= rows.densities
        left = (len(rows.rt) if events else rows.densities) - start
        count = left if left < BLOCK else BLOCK
        _load(rows, point, b, start, count)
        _evaluate(rows, b, start, count, LATER if events else DENSITY)
        if events:
            _weigh_events(rows, b, sums, start, count)
        else:
            _weigh_densities(rows, b, sums, start, count)
        _scatter(rows, b, sums, gradient, start, count)
        start += count
    total = 0.0
    for i in range(BLOCK):
        total += sums.log_f[i]
        for k in range(rows.common_free):
            gradient[rows.common_places[k]] += sums.partials[rows.common_slots[k], i]
    return report(total, value_at)
