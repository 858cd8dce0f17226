"""Weighted sums of densities over quadrature nodes, where each row has its own number of nodes.

Rows are sorted by their number of nodes, most first. Node j is then evaluated on a leading
run of the block, so the loops stay contiguous and no row pays for another's difficulty.
"""

import math

import numpy as np

from ...compiled.elementary import exp, log
from ...compiled.jit import BLOCK, Block, inline, padded, scratch, step
from ...compiled.vectors import fill
from ...likelihood.block import LOG_ZERO, with_aliases
from . import rules

_SCHEDULE_FIELDS = np.dtype(
    [
        ("nodes", np.float64, (BLOCK,)),  # by row, before sorting
        ("row", np.uintp, (BLOCK,)),  # the row at each index, after sorting
        ("rule", np.uintp, (BLOCK,)),  # the number of nodes at each index, after sorting
        ("node", np.float64, (BLOCK,)),
        ("weight", np.float64, (BLOCK,)),
        ("total", np.float64, (BLOCK,)),  # the sum so far, on the scale of the largest term
        ("rescale", np.float64, (BLOCK,)),  # takes the sums so far to the scale of a larger term
        ("term_weight", np.float64, (BLOCK,)),  # weight·f of the newest term, on that scale
        ("active", np.intp, (rules.MOST_NODES + 1,)),  # how many rows have more than j nodes
        ("next", np.intp, (rules.MOST_NODES + 1,)),  # where the sort puts the next row of j nodes
    ],
    align=True,
)
SCHEDULE = with_aliases(_SCHEDULE_FIELDS, inverse_total="term_weight")
new_schedule = scratch(SCHEDULE)


@inline
def whole_nodes(demand: float, spare: float) -> float:
    """The first whole number above 1 + √demand + spare, or the most nodes that the tables hold."""
    nodes = np.floor(2.0 + math.sqrt(demand) + spare)
    return nodes if nodes < rules.MOST_NODES else rules.MOST_NODES


@step
def sort_rows(plan: Block, count: int) -> None:
    """Order the rows by `plan.nodes`, with a counting sort."""
    for j in range(rules.MOST_NODES + 1):
        plan.next[j] = 0
    for i in range(count):
        plan.next[np.uintp(plan.nodes[i])] += 1
    above = 0
    for j in range(rules.MOST_NODES, -1, -1):
        plan.active[j] = above
        above += plan.next[j]
        plan.next[j] = plan.active[j]
    for i in range(count):
        nodes = np.uintp(plan.nodes[i])
        index = np.uintp(plan.next[nodes])
        plan.next[nodes] += 1
        plan.row[index] = i
        plan.rule[index] = nodes
    for i in range(count, padded(count)):
        plan.row[i] = plan.row[0]
        plan.rule[i] = 0


@step
def copy_sorted(plan: Block, source: Block, target: Block, count: int) -> None:
    """Copy every input of `source` to `target`, in the order of the plan."""
    for k in range(len(source.inputs)):
        for i in range(padded(count)):
            target.inputs[k, i] = source.inputs[k, plan.row[i]]


@step
def load_node(plan: Block, j: int) -> int:
    """Look up node j and its weight for the rows that have one, and return how many do."""
    active: int = plan.active[j]
    fill(plan.weight, active, padded(active), 0.0)  # in the rows that have no such node
    fill(plan.node, active, padded(active), 0.0)
    first = 0
    while first < active:
        rule = plan.rule[first]
        last = plan.active[rule - np.uintp(1)]
        fill(plan.node, first, last, rules.LEGENDRE_NODES[rule, j])
        fill(plan.weight, first, last, rules.LEGENDRE_WEIGHTS[rule, j])
        first = last
    return active


@step
def clear_sums(plan: Block, sums: Block, count: int) -> None:
    """Begin an empty sum in each row."""
    for i in range(padded(count)):
        plan.total[i] = 0.0
        sums.log_f[i] = LOG_ZERO
    for k in range(len(sums.partials)):
        for i in range(padded(count)):
            sums.partials[k, i] = 0.0


@step
def add_node(plan: Block, sums: Block, term: Block, count: int) -> None:
    """Add weight·f, and that times each partial of log f, on the scale of the largest f so far."""
    for i in range(padded(count)):
        log_f = term.log_f[i]
        largest = sums.log_f[i]
        weight = plan.weight[i]
        counts = (log_f > LOG_ZERO) & (weight > 0.0)
        gap = (log_f if counts else LOG_ZERO) - largest
        ratio = exp(-abs(gap))
        rescale = ratio if gap > 0.0 else 1.0
        term_weight = weight * (1.0 if gap > 0.0 else ratio) if counts else 0.0
        sums.log_f[i] = log_f if gap > 0.0 else largest
        plan.total[i] = rescale * plan.total[i] + term_weight
        plan.rescale[i] = rescale
        plan.term_weight[i] = term_weight
    for k in range(len(sums.partials)):
        for i in range(padded(count)):
            added = plan.term_weight[i] * term.partials[k, i] if plan.term_weight[i] > 0.0 else 0.0
            sums.partials[k, i] = plan.rescale[i] * sums.partials[k, i] + added


@step
def finish_sums(plan: Block, sums: Block, count: int) -> None:
    """Turn the sums into the log of the total, and the weighted means of the partials."""
    for i in range(padded(count)):
        total = plan.total[i]
        sums.log_f[i] = sums.log_f[i] + log(total) if total > 0.0 else LOG_ZERO
        plan.inverse_total[i] = 1.0 / total if total > 0.0 else 0.0
    for k in range(len(sums.partials)):
        for i in range(padded(count)):
            sums.partials[k, i] *= plan.inverse_total[i]


@step
def copy_unsorted(plan: Block, sums: Block, rows: Block, count: int) -> None:
    """Give each row its result, in the order in which the rows came."""
    for i in range(count):
        rows.log_f[plan.row[i]] = sums.log_f[i]
    for k in range(len(sums.partials)):
        for i in range(count):
            rows.partials[k, plan.row[i]] = sums.partials[k, i]
