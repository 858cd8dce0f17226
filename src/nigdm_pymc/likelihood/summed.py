"""The log-likelihood of a whole table of trials, and its gradient, in one pass.

The point is a vector of distinct parameter values, such as one drift for each subject and
condition. Each row names its indices in that vector, so nothing of the table's length is made.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..compiled.jit import BLOCK, Block, Entry, step
from ..compiled.objective import Pointer, report, unpacker, view
from ..compiled.vectors import dot, fill
from ..support.arrays import Floats, Indices
from .block import DENSITY, RATING, SURVIVAL, lend_memory, new_trials, take_back, want_all
from .evaluation import Kernel, evaluate_rows, log_event
from .lists import add_list_gradient, lend_lists

_RUN_SIZE = 4  # numbers that describe one run in `Rows.runs`
_LEAST_RUN = 8  # rows, on average, for which a run is quicker than an index for each row


class Rows(NamedTuple):
    """Rows that need a density, then events, each a signed sum of `terms` survivals."""

    kernel: Kernel
    densities: int
    terms: int  # a power of two, so that no event straddles two blocks
    rt: Floats
    response: Floats
    rating: Floats  # of each density, or empty
    weight: Floats  # how often a row's log-probability counts. It is negative for a normaliser.
    sign: Floats  # of each tail in its event
    shared_inputs: Indices  # inputs that all rows share,
    shared_indices: Indices  # their indices in the point,
    shared_estimated: int  # and how many of them, from the first, need a gradient
    run_starts: Indices  # for each block, its first run in
    runs: Indices  # (input, index, first row, last row + 1), of inputs that change seldom
    row_inputs: Indices  # and the others
    row_indices: Indices  # for each of `row_inputs`, the index of each row
    log_probabilities: Floats  # if not empty, it receives each density, then each event
    levels: Indices  # if not empty, where in the gradient each of those is added to its level's
    level_ends: Indices  # for each density, the next one that is of another level


_unpack = unpacker(Rows)


@step
def _load(rows: Rows, point: Floats, b: Block, start: int, count: int, runs: Indices) -> None:
    """Copy what was observed on a block's rows, and gather its parameters from the point."""
    rt = rows.rt[start:]
    response = rows.response[start:]
    for i in range(count):
        b.rt[i] = rt[i]
        b.response[i] = response[i]
    rating = rows.rating[start:]
    for i in range(min(count, len(rating))):
        b.inputs[RATING, i] = rating[i]
    # Shared inputs stay from block to block, unless `evaluate_rows` has scaled one of them.
    if start == 0 or start == rows.densities or rows.kernel.share >= 0:
        for k in range(len(rows.shared_inputs)):
            input_index = rows.shared_inputs[k]
            value = point[rows.shared_indices[k]]
            for i in range(BLOCK):
                b.inputs[input_index, i] = value
    for k in range(0, len(runs), _RUN_SIZE):
        input_index = runs[k]
        index = runs[k + 1]
        first = runs[k + 2]
        end = runs[k + 3]
        fill(b.inputs[input_index], first, end, point[index])
    for k in range(len(rows.row_inputs)):
        input_index = rows.row_inputs[k]
        indices = rows.row_indices[k * len(rows.rt) + start :]
        for i in range(count):
            b.inputs[input_index, i] = point[np.uintp(indices[i])]


@step
def _weigh_densities(rows: Rows, b: Block, gradient: Floats, start: int, count: int) -> float:
    """The block's weighted sum of log-densities. It sets each row's `row_adjoint`."""
    weight = rows.weight[start:]
    for i in range(count):
        b.row_adjoint[i] = weight[i]
    if len(rows.log_probabilities):
        for i in range(count):
            rows.log_probabilities[start + i] = b.log_f[i]
    first = 0
    while len(rows.levels) and first < count:
        end = min(rows.level_ends[start + first] - start, count)
        gradient[rows.levels[start + first]] += dot(b.row_adjoint, b.log_f, first, end)
        first = end
    return dot(b.row_adjoint, b.log_f, 0, count)


@step
def _weigh_events(rows: Rows, b: Block, gradient: Floats, start: int, count: int) -> float:
    """The same for events."""
    sign = rows.sign[start - rows.densities :]
    result = 0.0
    for first in range(0, count, rows.terms):
        event = rows.densities + (start + first - rows.densities) // rows.terms
        log_probability = log_event(b, first, rows.terms, sign, rows.weight[event])
        result += rows.weight[event] * log_probability
        if len(rows.log_probabilities):
            rows.log_probabilities[event] = log_probability
        if len(rows.levels):
            gradient[rows.levels[event]] += rows.weight[event] * log_probability
    return result


@step
def _scatter(rows: Rows, b: Block, gradient: Floats, start: int, count: int, runs: Indices) -> None:
    """Add each row's partials, times its `row_adjoint`, to the gradient at its indices."""
    for k in range(rows.shared_estimated):
        gradient[rows.shared_indices[k]] += dot(
            b.row_adjoint, b.partials[rows.shared_inputs[k]], 0, count
        )
    for k in range(0, len(runs), _RUN_SIZE):
        input_index = runs[k]
        index = runs[k + 1]
        first = runs[k + 2]
        end = runs[k + 3]
        gradient[index] += dot(b.row_adjoint, b.partials[input_index], first, end)
    for k in range(len(rows.row_inputs)):
        input_index = rows.row_inputs[k]
        indices = rows.row_indices[k * len(rows.rt) + start :]
        for i in range(count):
            gradient[np.uintp(indices[i])] += b.row_adjoint[i] * b.partials[input_index, i]


@Entry
def log_likelihood(
    size: int, point_at: Pointer, gradient_at: Pointer, value_at: Pointer, data: Pointer
) -> int:
    """The objective whose data is a `Rows`: Σ weight·log-probability, and its gradient."""
    rows = _unpack(data)
    point = view(point_at, size)
    gradient = view(gradient_at, size)
    b = new_trials()
    want_all(b)
    for k in range(rows.shared_estimated, len(rows.shared_inputs)):
        b.wanted[rows.shared_inputs[k]] = 0.0
    memory = lend_memory(b)
    for k in range(len(gradient)):
        gradient[k] = 0.0
    start = 0
    total = 0.0
    for block in range(len(rows.run_starts) - 1):
        events = start >= rows.densities
        count = min((len(rows.rt) if events else rows.densities) - start, BLOCK)
        runs = rows.runs[
            _RUN_SIZE * rows.run_starts[block] : _RUN_SIZE * rows.run_starts[block + 1]
        ]
        _load(rows, point, b, start, count, runs)
        listed = count if rows.kernel.has_lists else 0
        list_partials = lend_lists(b, listed, point) if listed else memory
        evaluate_rows(rows.kernel, b, count, SURVIVAL if events else DENSITY)
        if events:
            total += _weigh_events(rows, b, gradient, start, count)
        else:
            total += _weigh_densities(rows, b, gradient, start, count)
        _scatter(rows, b, gradient, start, count, runs)
        add_list_gradient(b, listed, list_partials, gradient)
        start += count
    take_back(b, memory)
    return report(total, value_at)


def in_runs(
    indices: Mapping[int, Indices], densities: int, length: int
) -> tuple[Indices, Indices, Indices, Indices]:
    """`run_starts`, `runs`, `row_inputs` and `row_indices`, from each input's index by row."""
    blocks = np.r_[0:densities:BLOCK, densities:length:BLOCK].astype(np.intp)
    runs = [np.empty((0, 1 + _RUN_SIZE), np.intp)]  # a run's block, and then its four numbers
    others = {}
    for input_index, index in indices.items():
        first = np.union1d(blocks, 1 + np.flatnonzero(np.diff(index)))
        if _LEAST_RUN * len(first) > length:
            others[input_index] = index
            continue
        block = np.searchsorted(blocks, first, "right") - 1
        last = np.r_[first[1:], length]
        ends = (first - blocks[block], last - blocks[block])
        runs.append(np.column_stack([block, np.full_like(first, input_index), index[first], *ends]))
    table = np.concatenate(runs)
    table = table[np.argsort(table[:, 0], kind="stable")]
    starts = np.searchsorted(table[:, 0], np.arange(len(blocks) + 1))
    row_inputs = np.array(list(others), dtype=np.intp)
    row_indices = np.array(list(others.values()), dtype=np.intp)
    return starts, table[:, 1:].ravel(), row_inputs, row_indices.ravel()


def run_ends(values: Indices) -> Indices:
    """For each position, the next one that has another value, or else the length."""
    ends = np.r_[1 + np.flatnonzero(np.diff(values)), len(values)]
    return np.repeat(ends, np.diff(ends, prepend=0))
