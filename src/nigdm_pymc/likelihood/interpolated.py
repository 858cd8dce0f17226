"""The log-likelihood of events that differ in one input only, from a polynomial in that input.

With a continuous predictor, each trial has a cut-off's probability of its own. Within a group,
such as a subject's trials, its logarithm is a smooth function of one number. That is evaluated at
a few nodes across the group's range, and at more until the polynomial through them is accurate.
A group that needs too many goes by the direct rule. `summed.py` evaluates every event directly.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compiled.jit import BLOCK, Block, Entry, inline, padded, step
from ..compiled.objective import Pointer, call, report, unpacker, view
from ..support.arrays import Floats, Indices
from . import chebyshev
from .block import SHARED, SURVIVAL, lend_memory, new_trials, take_back
from .chebyshev import FEWEST_NODES, MOST_NODES, Rules, new_points
from .evaluation import Kernel, evaluate_rows, log_event

FIRST_PARAMETER = SHARED.index("t")
# A narrower range is widened to this, or the slope would magnify the error of the nodes' values.
_NARROWEST = 0.02
# The errors of many trials may add up, so the tolerance for each falls with their number, but not
# to where the direct rule's own error would pass it.
_LOOSEST = 2e-6
_TIGHTEST = 3e-7
_IN_ALL = 0.01


class Groups(NamedTuple):
    """Groups of more than FEWEST_NODES events, each event a signed sum of `terms` later tails."""

    kernel: Kernel
    terms: int
    input_index: int  # the input in which a group's events differ
    rt: Floats  # these three are for each tail of each group
    response: Floats
    sign: Floats
    indices: Indices  # for each group, the index in the point of each parameter
    starts: Indices  # each group's first event
    own_indices: Indices  # for each event, the index of the input `input_index`,
    weight: Floats  # and how often its log-probability counts
    log_probabilities: Floats  # if not empty, it receives each event's
    trials: int  # how many the events stand for
    rules: Rules
    others: int  # the addresses of the objective that has the rest of the likelihood
    others_data: int


class Nodes(NamedTuple):
    """A group has at most a node for each event, so its nodes are numbered as its events are."""

    counts: Indices  # for each group. With a node for each event, the nodes are the events.
    ends: Indices  # for each group, the indices in the point of its least and greatest input
    x: Floats
    log_probability: Floats
    partials: Floats  # for each node and input


_unpack = unpacker(Groups)


@step
def _find_ends(groups: Groups, nodes: Nodes, point: Floats, g: int) -> None:
    indices = groups.own_indices[groups.starts[g] : groups.starts[g + 1]]
    least = greatest = indices[0]
    low = high = point[least]
    for index in indices:
        x = point[np.uintp(index)]
        if x < low:
            least = index
            low = x
        if x > high:
            greatest = index
            high = x
    nodes.ends[2 * g] = least
    nodes.ends[2 * g + 1] = greatest if high - low > _NARROWEST else least


@inline
def _range(nodes: Nodes, point: Floats, g: int) -> tuple[float, float]:
    """A group's least input, and half the width of its range."""
    least = nodes.ends[2 * g]
    greatest = nodes.ends[2 * g + 1]
    return point[least], 0.5 * (_NARROWEST if least == greatest else point[greatest] - point[least])


@step
def _nodes_needed(groups: Groups, nodes: Nodes, g: int, half: float) -> int:
    """How many nodes a group should have, to judge from those that it has."""
    first = groups.starts[g]
    count = nodes.counts[g]
    events: int = groups.starts[g + 1] - first
    if count in (0, events):
        return count or FEWEST_NODES
    values = nodes.log_probability[first : first + count]
    error = chebyshev.error(groups.rules, values, nodes.partials[first:, groups.input_index], half)
    if error < min(max(_IN_ALL / groups.trials, _TIGHTEST), _LOOSEST):
        return int(count)
    return min(2 * count - 1, events) if count < MOST_NODES and error < math.inf else events


@step
def _refine(groups: Groups, nodes: Nodes, point: Floats, queue: Indices) -> int:
    """Place the nodes that groups still need, list each as (group, node), and count them."""
    listed = 0
    for g in range(len(nodes.counts)):
        first = groups.starts[g]
        count = nodes.counts[g]
        low, half = _range(nodes, point, g)
        needed = _nodes_needed(groups, nodes, g, half)
        direct = first + needed == groups.starts[g + 1]
        for j in range(0 if direct and count < needed else count, needed):
            if direct:
                nodes.x[first + j] = point[groups.own_indices[first + j]]
            else:
                nodes.x[first + j] = low + half * (1.0 + groups.rules.nodes[j])
            queue[listed, 0] = g
            queue[listed, 1] = first + j
            listed = listed + 1
        nodes.counts[g] = needed
    return listed


@step
def _evaluate(groups: Groups, nodes: Nodes, point: Floats, b: Block, queue: Indices) -> None:
    """Fill in the log-probability and the partials of as many nodes as a block holds."""
    terms = groups.terms
    inputs = groups.kernel.all_inputs
    count = terms * len(queue)
    sign = np.empty(count)
    for k in range(len(queue)):
        g = queue[k, 0]
        node = queue[k, 1]
        indices = groups.indices[g * (inputs - FIRST_PARAMETER) :]
        for term in range(terms):
            i = k * terms + term
            tail = g * terms + term
            b.rt[i] = groups.rt[tail]
            b.response[i] = groups.response[tail]
            sign[i] = groups.sign[tail]
            for input_index in range(FIRST_PARAMETER, inputs):
                b.inputs[input_index, i] = point[indices[input_index - FIRST_PARAMETER]]
            b.inputs[groups.input_index, i] = nodes.x[node]
    evaluate_rows(groups.kernel, b, count, SURVIVAL)
    for k in range(len(queue)):
        nodes.log_probability[queue[k, 1]] = log_event(b, k * terms, terms, sign, 1.0)
        for input_index in range(FIRST_PARAMETER, inputs):
            total = 0.0
            for i in range(k * terms, (k + 1) * terms):
                total += b.valid[i] * b.partials[input_index, i]
            nodes.partials[queue[k, 1], input_index] = total


@step
def _add_shared(
    groups: Groups, nodes: Nodes, gradient: Floats, g: int, node: int, weight: float
) -> None:
    """Add a node's partials in the inputs that its group shares."""
    inputs = groups.kernel.all_inputs
    indices = groups.indices[g * (inputs - FIRST_PARAMETER) :]
    for input_index in range(FIRST_PARAMETER, inputs):
        if input_index != groups.input_index:
            gradient[indices[input_index - FIRST_PARAMETER]] += (
                weight * nodes.partials[node, input_index]
            )


@step
def _add_directly(groups: Groups, nodes: Nodes, gradient: Floats, g: int) -> float:
    total = 0.0
    for event in range(groups.starts[g], groups.starts[g + 1]):
        weight = groups.weight[event]
        total += weight * nodes.log_probability[event]
        gradient[groups.own_indices[event]] += weight * nodes.partials[event, groups.input_index]
        _add_shared(groups, nodes, gradient, g, event, weight)
        if len(groups.log_probabilities):
            groups.log_probabilities[event] = nodes.log_probability[event]
    return total


@step
def _add_interpolated(
    groups: Groups, nodes: Nodes, point: Floats, gradient: Floats, g: int
) -> float:
    first = groups.starts[g]
    last = groups.starts[g + 1]
    count = nodes.counts[g]
    values = nodes.log_probability[first : first + count]
    low, half = _range(nodes, point, g)
    series = np.empty(count)
    slopes = np.empty(count)
    moments = np.zeros(count)
    chebyshev.expand(groups.rules, values, series, slopes)
    # The partials in the middle of the range and in half its width. As the range moves, the
    # nodes move with it and the events move against it, which cancels but for the error.
    p = new_points()
    inverse = 1.0 / half
    total = 0.0
    by_middle = 0.0
    by_half = 0.0
    for start in range(first, last, BLOCK):
        size = min(last - start, BLOCK)
        indices = groups.own_indices[start:]
        weight = groups.weight[start:]
        for i in range(size):
            p.u[i] = (point[np.uintp(indices[i])] - low) * inverse - 1.0
            p.weight[i] = weight[i]
        for i in range(size, padded(size)):
            p.u[i] = 0.0
        chebyshev.evaluate(p, size, series, slopes, moments)
        for i in range(size):
            partial = p.weight[i] * p.slope[i] * inverse
            gradient[np.uintp(indices[i])] += partial
            by_middle = by_middle - partial
            by_half = by_half - partial * p.u[i]
        if len(groups.log_probabilities):
            for i in range(size):
                groups.log_probabilities[start + i] = p.value[i]
    for j in range(count):
        share = chebyshev.node_weight(groups.rules, moments, j)
        total = total + share * values[j]
        partial = share * nodes.partials[first + j, groups.input_index]
        by_middle = by_middle + partial
        by_half = by_half + partial * groups.rules.nodes[j]
        _add_shared(groups, nodes, gradient, g, first + j, share)
    gradient[nodes.ends[2 * g]] += 0.5 * (by_middle - by_half)
    gradient[nodes.ends[2 * g + 1]] += 0.5 * (by_middle + by_half)
    return total


@Entry
def log_likelihood(
    size: int, point_at: Pointer, gradient_at: Pointer, value_at: Pointer, data: Pointer
) -> int:
    groups = _unpack(data)
    point = view(point_at, size)
    gradient = view(gradient_at, size)
    total = call(groups.others, groups.others_data, point, gradient)
    count = len(groups.starts) - 1
    events = len(groups.weight)
    nodes = Nodes(
        np.empty(count, np.intp),
        np.empty(2 * count, np.intp),
        np.empty(events),
        np.empty(events),
        np.empty((events, groups.kernel.all_inputs)),
    )
    for g in range(count):
        nodes.counts[g] = 0
        _find_ends(groups, nodes, point, g)
    b = new_trials()
    queue = np.empty((events, 2), np.intp)
    most = BLOCK // groups.terms
    b.wants_lapse[0] = True
    memory = lend_memory(b)
    listed = count
    while listed:
        listed = _refine(groups, nodes, point, queue)
        for start in range(0, listed, most):
            _evaluate(groups, nodes, point, b, queue[start : min(start + most, listed)])
    take_back(b, memory)
    for g in range(count):
        if nodes.counts[g] == groups.starts[g + 1] - groups.starts[g]:
            total += _add_directly(groups, nodes, gradient, g)
        else:
            total += _add_interpolated(groups, nodes, point, gradient, g)
    return report(total, value_at)
