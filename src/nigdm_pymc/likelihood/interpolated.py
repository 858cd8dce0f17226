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
from .block import SHARED, SURVIVAL, lend_memory, new_trials, take_back, want_all
from .chebyshev import FEWEST_NODES, MOST_NODES, Rules, new_points
from .evaluation import Kernel, evaluate_rows, log_event
from .lists import show_lists

FIRST_PARAMETER = SHARED.index("t")
# A narrower range is widened to this, or the slope would magnify the error of the nodes' values.
_NARROWEST = 0.02
# The errors of many trials may add up, so the tolerance for each falls with their number, but not
# to where the direct rule's own error would pass it.
_LOOSEST = 2e-6
_TIGHTEST = 3e-7
_IN_ALL = 0.01


class Groups(NamedTuple):
    """Groups of more than FEWEST_NODES events, each event a signed sum of `terms` survivals."""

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
    levels: Indices  # if not empty, where in the gradient each group is added to its level's total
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
def _find_ends(groups: Groups, nodes: Nodes, point: Floats, group: int) -> None:
    """Find a group's least and greatest input. In a narrow range, both are the least."""
    indices = groups.own_indices[groups.starts[group] : groups.starts[group + 1]]
    least = indices[0]
    greatest = least
    low = point[least]
    high = low
    for index in indices:
        x = point[np.uintp(index)]
        if x < low:
            least = index
            low = x
        if x > high:
            greatest = index
            high = x
    nodes.ends[2 * group] = least
    nodes.ends[2 * group + 1] = greatest if high - low > _NARROWEST else least


@inline
def _range(nodes: Nodes, point: Floats, group: int) -> tuple[float, float]:
    """A group's least input, and half the width of its range."""
    least = nodes.ends[2 * group]
    greatest = nodes.ends[2 * group + 1]
    return point[least], 0.5 * (_NARROWEST if least == greatest else point[greatest] - point[least])


@step
def _nodes_needed(groups: Groups, nodes: Nodes, group: int, half: float) -> int:
    """How many nodes a group should have, to judge from those that it has."""
    first = groups.starts[group]
    count = nodes.counts[group]
    events: int = groups.starts[group + 1] - first
    if count == 0:
        return FEWEST_NODES
    if count == events:
        return events
    values = nodes.log_probability[first : first + count]
    error = chebyshev.error(groups.rules, values, nodes.partials[first:, groups.input_index], half)
    tolerance = min(max(_IN_ALL / groups.trials, _TIGHTEST), _LOOSEST)
    if error < tolerance:
        return int(count)
    if count < MOST_NODES and error < math.inf:
        return min(2 * count - 1, events)
    return events


@step
def _refine(groups: Groups, nodes: Nodes, point: Floats, queue: Indices) -> int:
    """Place the nodes that groups still need, list each as (group, node), and count them."""
    listed = 0
    for group in range(len(nodes.counts)):
        first = groups.starts[group]
        count = nodes.counts[group]
        low, half = _range(nodes, point, group)
        needed = _nodes_needed(groups, nodes, group, half)
        direct = first + needed == groups.starts[group + 1]
        kept = 0 if direct and count < needed else count  # Chebyshev nodes are of no use to it
        for j in range(kept, needed):
            if direct:
                nodes.x[first + j] = point[groups.own_indices[first + j]]
            else:
                nodes.x[first + j] = low + half * (1.0 + groups.rules.nodes[j])
            queue[listed, 0] = group
            queue[listed, 1] = first + j
            listed += 1
        nodes.counts[group] = needed
    return listed


@step
def _evaluate(groups: Groups, nodes: Nodes, point: Floats, b: Block, queue: Indices) -> None:
    """Fill in the log-probability and the partials of as many nodes as a block holds."""
    terms = groups.terms
    inputs = groups.kernel.all_inputs
    count = terms * len(queue)
    sign = np.empty(count)
    for k in range(len(queue)):
        group = queue[k, 0]
        node = queue[k, 1]
        indices = groups.indices[group * (inputs - FIRST_PARAMETER) :]
        for term in range(terms):
            i = k * terms + term
            tail = group * terms + term
            b.rt[i] = groups.rt[tail]
            b.response[i] = groups.response[tail]
            sign[i] = groups.sign[tail]
            for input_index in range(FIRST_PARAMETER, inputs):
                b.inputs[input_index, i] = point[indices[input_index - FIRST_PARAMETER]]
            b.inputs[groups.input_index, i] = nodes.x[node]
    show_lists(b, point)  # a group's trials share theirs, which holds only constants
    evaluate_rows(groups.kernel, b, count, SURVIVAL)
    for k in range(len(queue)):
        nodes.log_probability[queue[k, 1]] = log_event(b, k * terms, terms, sign, 1.0)
        for input_index in range(FIRST_PARAMETER, inputs):
            total = 0.0
            for i in range(k * terms, (k + 1) * terms):
                total += b.row_adjoint[i] * b.partials[input_index, i]
            nodes.partials[queue[k, 1], input_index] = total


@step
def _add_shared(
    groups: Groups, nodes: Nodes, gradient: Floats, group: int, node: int, weight: float
) -> None:
    """Add a node's partials in the inputs that its group shares."""
    inputs = groups.kernel.all_inputs
    indices = groups.indices[group * (inputs - FIRST_PARAMETER) :]
    for input_index in range(FIRST_PARAMETER, inputs):
        if input_index != groups.input_index:
            gradient[indices[input_index - FIRST_PARAMETER]] += (
                weight * nodes.partials[node, input_index]
            )


@step
def _add_directly(groups: Groups, nodes: Nodes, gradient: Floats, group: int) -> float:
    """The log-likelihood of a group whose nodes are its events. It adds to the gradient."""
    total = 0.0
    for event in range(groups.starts[group], groups.starts[group + 1]):
        weight = groups.weight[event]
        total += weight * nodes.log_probability[event]
        gradient[groups.own_indices[event]] += weight * nodes.partials[event, groups.input_index]
        _add_shared(groups, nodes, gradient, group, event, weight)
        if len(groups.log_probabilities):
            groups.log_probabilities[event] = nodes.log_probability[event]
    return total


@step
def _add_interpolated(
    groups: Groups, nodes: Nodes, point: Floats, gradient: Floats, group: int
) -> float:
    """The log-likelihood of a group, from its polynomial. It adds to the gradient.

    Σ weight·P(u) over the events is Σ coefficient_k·moment_k, with moment_k = Σ weight·T_k(u).
    """
    first = groups.starts[group]
    last = groups.starts[group + 1]
    count = nodes.counts[group]
    values = nodes.log_probability[first : first + count]
    low, half = _range(nodes, point, group)
    series = np.empty(count)
    slopes = np.empty(count)
    moments = np.zeros(count)
    chebyshev.expand(groups.rules, values, series, slopes)
    # The partials in the middle of the range and in half its width. As the range moves, the
    # nodes move with it and the events move against it, which cancels but for the error.
    points = new_points()
    inverse = 1.0 / half
    total = 0.0
    d_middle = 0.0
    d_half = 0.0
    for start in range(first, last, BLOCK):
        size = min(last - start, BLOCK)
        indices = groups.own_indices[start:]
        weight = groups.weight[start:]
        for i in range(size):
            points.u[i] = (point[np.uintp(indices[i])] - low) * inverse - 1.0
            points.weight[i] = weight[i]
        for i in range(size, padded(size)):
            points.u[i] = 0.0
        chebyshev.evaluate(points, size, series, slopes, moments)
        for i in range(size):
            partial = points.weight[i] * points.slope[i] * inverse
            gradient[np.uintp(indices[i])] += partial
            d_middle -= partial
            d_half -= partial * points.u[i]
        if len(groups.log_probabilities):
            for i in range(size):
                groups.log_probabilities[start + i] = points.value[i]
    for j in range(count):
        share = chebyshev.node_weight(groups.rules, moments, j)
        total += share * values[j]
        partial = share * nodes.partials[first + j, groups.input_index]
        d_middle += partial
        d_half += partial * groups.rules.nodes[j]
        _add_shared(groups, nodes, gradient, group, first + j, share)
    gradient[nodes.ends[2 * group]] += 0.5 * (d_middle - d_half)
    gradient[nodes.ends[2 * group + 1]] += 0.5 * (d_middle + d_half)
    return total


@Entry
def log_likelihood(
    size: int, point_at: Pointer, gradient_at: Pointer, value_at: Pointer, data: Pointer
) -> int:
    """The objective whose data is a `Groups`: the rest of the likelihood, plus its groups'."""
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
    for group in range(count):
        nodes.counts[group] = 0
        _find_ends(groups, nodes, point, group)
    b = new_trials()
    queue = np.empty((events, 2), np.intp)
    most = BLOCK // groups.terms
    want_all(b)
    memory = lend_memory(b)
    listed = count
    while listed:
        listed = _refine(groups, nodes, point, queue)
        for start in range(0, listed, most):
            _evaluate(groups, nodes, point, b, queue[start : min(start + most, listed)])
    take_back(b, memory)
    for group in range(count):
        if nodes.counts[group] == groups.starts[group + 1] - groups.starts[group]:
            own = _add_directly(groups, nodes, gradient, group)
        else:
            own = _add_interpolated(groups, nodes, point, gradient, group)
        total += own
        if len(groups.levels):
            gradient[groups.levels[group]] += own
    return report(total, value_at)
