"""Compiled: the density with `st`. The rating depends on the decision time, so it is inside."""

from ...compiled.elementary import larger, smaller
from ...compiled.jit import Block, linked, padded, step
from ..diffusion.averaging import (
    add_node,
    clear_sums,
    copy_sorted,
    copy_unsorted,
    finish_sums,
    load_node,
    new_schedule,
    whole_nodes,
)
from ..diffusion.passage import ROWS, new_rows, pass_on, passage_density
from ..diffusion.time_average import new_span, place_nodes, plan_window, sort_ranges, weigh_window
from .rating_kernel import OF_2DSD, RATED, add_rating, new_rated, standardise

# Beyond so many SDs a criterion has no part in the probability of the rating on its near side.
_REACH = 5.0
# What a rule needs for each SD that a criterion moves, and for each unit that log P falls
_PER_SWEEP = 4.0
_PER_FALL = 2.0


@step
def _add_nodes(rows: Block, r: Block, span: Block, plan: Block, count: int) -> None:
    """Give more nodes to the rows in whose range the rating's probability changes much."""
    for i in range(padded(count)):
        span.time[i] = rows.time[i]
        rows.time[i] = span.lo[i]
    standardise(rows, r, count, 0)
    for i in range(padded(count)):
        r.at_lo[i] = r.lo[i]
        r.at_hi[i] = r.hi[i]
        rows.time[i] = span.hi[i]
    standardise(rows, r, count, 0)
    for i in range(padded(count)):
        rows.time[i] = span.time[i]
        of_low = abs(larger(r.lo[i], -_REACH) - larger(r.at_lo[i], -_REACH))
        of_high = abs(smaller(r.hi[i], _REACH) - smaller(r.at_hi[i], _REACH))
        sweep = larger(of_low, of_high)
        depth = larger(larger(r.lo[i], r.at_lo[i]), -smaller(r.hi[i], r.at_hi[i]))
        demand = sweep * (_PER_SWEEP + _PER_FALL * (larger(depth, 0.0) + sweep))
        nodes = plan.nodes[i]
        more = whole_nodes((nodes - 1.8) ** 2 + demand, 0.0)
        plan.nodes[i] = more if nodes > 0.0 else 0.0


@step
def _add_own_partials(plan: Block, sums: Block, r: Block, count: int, inputs: int) -> None:
    """As `add_node` has just done for those of the decision."""
    for k in range(inputs):
        for i in range(padded(count)):
            added = plan.term_weight[i] * r.partials[k, i] if plan.term_weight[i] > 0.0 else 0.0
            sums.partials[k, i] = plan.rescale[i] * sums.partials[k, i] + added


@linked(ROWS, RATED, int, int)
def rated_window(rows: Block, r: Block, count: int, is_2dsd: int) -> None:
    """Fill `log_f` and the partials of both records."""
    plan = new_schedule()
    unsorted = new_span()
    span = new_span()
    term = new_rows()
    sums = new_rows()
    rated_term = new_rated()
    rated_sums = new_rated()
    inputs = OF_2DSD if is_2dsd else len(r.inputs)
    pass_on(rows, term)
    plan_window(rows, unsorted, plan, count)
    if not is_2dsd:  # whose rating changes too slowly with the time to need more
        _add_nodes(rows, r, unsorted, plan, count)
    sort_ranges(plan, rows, unsorted, term, span, count)
    copy_sorted(plan, r, rated_term, count)
    clear_sums(plan, sums, count)
    for k in range(inputs):
        for i in range(padded(count)):
            rated_sums.partials[k, i] = 0.0
    for j in range(plan.rule[0]):
        active = load_node(plan, j)
        place_nodes(plan, span, term, active, False)
        passage_density(term, active)
        add_rating(term, rated_term, active, is_2dsd)
        for i in range(padded(active)):
            plan.weight[i] *= rated_term.mass[i]
        weigh_window(plan, span, term, active)
        add_node(plan, sums, term, active)
        _add_own_partials(plan, rated_sums, rated_term, active, inputs)
    finish_sums(plan, sums, count)
    copy_unsorted(plan, sums, rows, count)
    for k in range(inputs):
        for i in range(count):
            r.partials[k, plan.row[i]] = rated_sums.partials[k, i] * plan.inverse_total[i]
