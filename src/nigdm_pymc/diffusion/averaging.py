"""Weighted sums of densities over quadrature nodes, where each row has its own number of nodes.

Rows are sorted by their number of nodes, most first. Node j is then evaluated on a leading
run of the block, so the loops stay contiguous and no row pays for another's difficulty.
"""

import numpy as np

from . import rules
from .elementary import exp, log
from .jit import BLOCK, Block, inline, step

SCHEDULE = np.dtype(
    [
        ("nodes", np.float64, (BLOCK,)),  # by row, before sorting
        ("row", np.intp, (BLOCK,)),  # the row at each sorted place
        ("rule", np.intp, (BLOCK,)),  # the number of nodes at each sorted place
        ("active", np.intp, (rules.MOST_NODES + 2,)),  # how many rows have more than j nodes
        ("next", np.intp, (rules.MOST_NODES + 2,)),
        ("node", np.float64, (BLOCK,)),
        ("weight", np.float64, (BLOCK,)),
        ("total", np.float64, (BLOCK,)),
    ],
    align=True,
)

# Stands in for log 0 inside the kernels, where −inf would turn differences into NaN.
LOG_ZERO = -1e300


@inline
def whole_nodes(estimate: float) -> float:
    """An estimate of the nodes needed, as a count that the tables hold."""
    return np.ceil(estimate) if estimate < rules.MOST_NODES else rules.MOST_NODES


@step
def sort_rows(plan: Block, rows: Block, sums: Block, count: int) -> None:
    """Order the rows by `plan.nodes`, copy their inputs to `sums` in that order, and zero it."""
    for j in range(rules.MOST_NODES + 2):
        plan.next[j] = 0
    for i in range(count):
        plan.next[int(plan.nodes[i])] += 1
    above = 0
    for j in range(rules.MOST_NODES, -1, -1):
        plan.active[j] = above
        above += plan.next[j]
        plan.next[j] = plan.active[j]
    for i in range(count):
        nodes = int(plan.nodes[i])
        place = plan.next[nodes]
        plan.next[nodes] += 1
        plan.row[place], plan.rule[place] = i, nodes
        sums.time[place], sums.v[place], sums.a[place] = rows.time[i], rows.v[i], rows.a[i]
        sums.w[place], sums.sv[place], sums.sn[place] = rows.w[i], rows.sv[i], rows.sn[i]
        sums.st[place], sums.sw[place] = rows.st[i], rows.sw[i]
    for i in range(BLOCK):
        plan.total[i], sums.log_f[i] = 0.0, LOG_ZERO
        sums.d_time[i], sums.d_v[i], sums.d_a[i], sums.d_w[i] = 0.0, 0.0, 0.0, 0.0
        sums.d_sv[i], sums.d_sn[i], sums.d_st[i], sums.d_sw[i] = 0.0, 0.0, 0.0, 0.0


@step
def copy_inputs(source: Block, target: Block) -> None:
    for i in range(BLOCK):
        target.time[i], target.v[i], target.a[i] = source.time[i], source.v[i], source.a[i]
        target.w[i], target.sv[i], target.sn[i] = source.w[i], source.sv[i], source.sn[i]
        target.st[i] = source.st[i]


@step
def load_node(plan: Block, j: int) -> int:
    """Look up node j and its weight for the rows that have one, and return how many do."""
    active = plan.active[j]
    for i in range(active):
        rule = np.uintp(plan.rule[i])
        plan.node[i], plan.weight[i] = rules.LEGENDRE_NODES[rule, j], rules.LEGENDRE_WEIGHTS[rule, j]
    return active  # type: ignore[no-any-return]


@step
def add_node(plan: Block, sums: Block, term: Block, active: int, count: int) -> None:
    """Add weight·f to the sums, on the scale of the largest f so far. Rows past `active` stay."""
    for i in range(count):
        log_f = term.log_f[i] if i < active else LOG_ZERO
        counts = log_f > LOG_ZERO
        gap = log_f - sums.log_f[i]
        smaller = exp(-abs(gap))
        old = smaller if gap > 0.0 else 1.0
        new = plan.weight[i] * (1.0 if gap > 0.0 else smaller)
        sums.log_f[i] = log_f if gap > 0.0 else sums.log_f[i]
        plan.total[i] = old * plan.total[i] + (new if counts else 0.0)
        sums.d_time[i] = old * sums.d_time[i] + (new * term.d_time[i] if counts else 0.0)
        sums.d_v[i] = old * sums.d_v[i] + (new * term.d_v[i] if counts else 0.0)
        sums.d_a[i] = old * sums.d_a[i] + (new * term.d_a[i] if counts else 0.0)
        sums.d_w[i] = old * sums.d_w[i] + (new * term.d_w[i] if counts else 0.0)
        sums.d_sv[i] = old * sums.d_sv[i] + (new * term.d_sv[i] if counts else 0.0)
        sums.d_sn[i] = old * sums.d_sn[i] + (new * term.d_sn[i] if counts else 0.0)
        sums.d_st[i] = old * sums.d_st[i] + (new * term.d_st[i] if counts else 0.0)
        sums.d_sw[i] = old * sums.d_sw[i] + (new * term.d_sw[i] if counts else 0.0)


@step
def unsort_rows(plan: Block, sums: Block, rows: Block, count: int) -> None:
    """Give each row the log of its sum, and the weighted means of its nodes' partials."""
    for i in range(BLOCK):
        total = plan.total[i]
        sums.log_f[i] = sums.log_f[i] + log(total) if total > 0.0 else LOG_ZERO
        plan.total[i] = 1.0 / total if total > 0.0 else 0.0
    for place in range(count):
        i, share = np.uintp(plan.row[place]), plan.total[place]
        rows.log_f[i], rows.d_time[i] = sums.log_f[place], share * sums.d_time[place]
        rows.d_v[i], rows.d_a[i] = share * sums.d_v[place], share * sums.d_a[place]
        rows.d_w[i], rows.d_sv[i] = share * sums.d_w[place], share * sums.d_sv[place]
        rows.d_sn[i], rows.d_st[i] = share * sums.d_sn[place], share * sums.d_st[place]
        rows.d_sw[i] = share * sums.d_sw[place]
