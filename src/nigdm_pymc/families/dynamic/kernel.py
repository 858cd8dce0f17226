"""The kernel of any drift and boundaries in time. Trials with one solution go through it together.

A trial's list is a program of `program.py`, which gives the boundaries and a drift. That drift is
multiplied by `drift_sign`, and `v` is added to it. With leak, `v` and `sv` must be 0.
"""

import math

import numpy as np

from ...compiled.jit import LANES, Block, Symbol, block_type, inline, linked, padded, scratch, step
from ...likelihood.block import (
    DENSITY,
    LOG_ZERO,
    MEMORY,
    SHARED,
    SURVIVAL,
    shared_valid,
    trial_block,
)
from ...likelihood.lapses import guess_of
from ...likelihood.lists import LIST_INPUTS, list_address, list_values
from ...likelihood.ranges import ST
from ...likelihood.windows import with_input
from ...support.parameters import Parameter, by_name, some_of
from ..diffusion.rules import SHORTEST_TIME
from .cumulative import window_density
from .density import SLOPE, log_density, new_rows
from .integrals import integrate_row
from .parameters import WITH_LEAK
from .program import ESTIMATED, MOST_OPERANDS, RESOLUTION
from .solution import PARTIALS, find_closing, set_unit, solution_at

OPERAND_NAMES = tuple(f"operand_{k + 1}" for k in range(MOST_OPERANDS))
# Trials are sorted by these in turn, so those that need another solution come first.
INPUTS = (
    LIST_INPUTS
    | by_name(*(Parameter(name, "a part of a formula in time") for name in OPERAND_NAMES))
    | some_of(WITH_LEAK, "z", "leak", "v", "sv", "st")
    | by_name(Parameter("drift_sign", "the sign of the drift that changes in time"))
)
TRIALS = trial_block(INPUTS)
FIRST_OPERAND, _Z, _LEAK, _V, _SV = (
    (*SHARED, *INPUTS).index(name) for name in (OPERAND_NAMES[0], "z", "leak", "v", "sv")
)
_OWN = len(SHARED)
_ALL = len(SHARED) + len(INPUTS)

_st_fits = inline(ST.constraint.holds)
# A row is `waiting` until its solution has served it. `row` lists the rows of the solution in
# hand, and `wanted` the inputs whose partials they need.
_new_plan = scratch(block_type("key", "z", "floor", integers=("waiting", "row", "wanted")))


@step
def _check(b: Block, plan: Block, count: int, side: int) -> None:
    """Set `valid`, and each row's key. A reversed drift takes its mirror image's solution."""
    for i in range(count):
        plan.z[i] = 1.0 - b.z[i] if b.drift_sign[i] < 0.0 else b.z[i]
        plan.key[i] = with_input(plan.z[i], b.leak[i])
    for k in range(MOST_OPERANDS):
        for i in range(count):
            plan.key[i] = with_input(plan.key[i], b.inputs[FIRST_OPERAND + k, i])
    for i in range(count):
        v = b.v[i]
        sv = b.sv[i]
        st = b.st[i]
        valid = (
            shared_valid(b, i)
            & (abs(b.response[i]) == 1.0)
            & (b.list_length[i] > 0.0)
            & (b.list_start[i] >= 0.0)
        )
        valid &= (b.z[i] > 0.0) & (b.z[i] < 1.0) & (abs(plan.key[i]) + abs(v) + sv < math.inf)
        valid &= (sv >= 0.0) & (st >= 0.0) & _st_fits(st, b.t[i])
        valid &= (b.leak[i] == 0.0) | ((v == 0.0) & (sv == 0.0))
        started = b.rt[i] - b.t[i] + 0.5 * st > (-math.inf if side == SURVIVAL else SHORTEST_TIME)
        b.valid[i] = 1.0 if valid else 0.0
        plan.waiting[i] = valid & started
    for i in range(count):
        b.decides[i] = 0.0
        b.log_f[i] = LOG_ZERO
        b.d_rt[i] = 0.0
        plan.floor[i] = b.st[i] * b.lapse[i] * guess_of(b.rt[i], b.lapse_max[i], DENSITY, 2)[0]
    for k in range(_OWN, _ALL):
        for i in range(count):
            b.partials[k, i] = 0.0


@step
def _gather(b: Block, plan: Block, rows: Block, leader: int, count: int) -> int:
    """Load the rows that share the leader's solution, as that sees them, and count them."""
    found = 0
    for i in range(leader, count):
        member = plan.waiting[i] & (plan.key[i] == plan.key[leader])
        member &= b.list_start[i] == b.list_start[leader]
        plan.row[found] = i
        plan.waiting[i] -= member
        found += member
    for j in range(found):
        i = plan.row[j]
        is_mirrored = b.drift_sign[i] < 0.0
        rows.time[j] = b.rt[i] - b.t[i]
        rows.st[j] = b.st[i]
        rows.v[j] = -b.v[i] if is_mirrored else b.v[i]
        rows.sv[j] = b.sv[i]
        rows.side[j] = (b.response[i] > 0.0) != is_mirrored
        rows.floor[j] = plan.floor[i]
    return found


@step
def _list_wanted(b: Block, plan: Block, leader: int) -> int:
    program = list_values(b, leader)
    count = 0
    for k in range(FIRST_OPERAND, _SV + 1):
        is_data = k < _Z and not program[ESTIMATED + k - FIRST_OPERAND]
        is_excluded = k >= _V and b.leak[leader] != 0.0
        if b.wanted[k] and not (is_data or is_excluded):
            plan.wanted[count] = k
            count += 1
    return count


@inline
def _lane_of(plan: Block, first: int, last: int, k: int) -> int:
    found = 0
    for j in range(first, last):
        found = j - first + 1 if plan.wanted[j] == k else found
    return found


@step
def _begin(s: Block, b: Block, plan: Block, leader: int, first: int, last: int) -> None:
    """Make the solution the leader's, with the partials from `first` to before `last`."""
    key = with_input(plan.key[leader], first)
    if s.is_begun and s.key == key and s.program == list_address(b, leader):
        return
    s.is_begun = 1
    s.key = key
    s.program = list_address(b, leader)
    s.resolution = int(list_values(b, leader)[RESOLUTION])
    s.cells = 0
    s.solved = 0
    s.z = plan.z[leader]
    s.leak = b.leak[leader]
    for k in range(MOST_OPERANDS):
        s.operands[k] = b.inputs[FIRST_OPERAND + k, leader]
        s.lanes[k] = _lane_of(plan, first, last, FIRST_OPERAND + k)
    set_unit(s.d_z, _lane_of(plan, first, last, _Z))
    set_unit(s.d_leak, _lane_of(plan, first, last, _LEAK))
    set_unit(s.d_v, _lane_of(plan, first, last, _V))
    set_unit(s.d_sv, _lane_of(plan, first, last, _SV))
    s.closing = find_closing(s)


@step
def _serve(rows: Block, count: int, side: int, has_tables: bool) -> None:
    windows = 0
    for j in range(count):
        windows += rows.st[j] > 0.0
    if side == DENSITY and not windows:
        log_density(rows, count)
    elif side == DENSITY and has_tables:
        window_density(rows, count)
    else:
        for j in range(count):
            integrate_row(rows, j, side)


@step
def _scatter(b: Block, plan: Block, rows: Block, count: int, first: int, last: int) -> None:
    for j in range(count):
        i = np.uintp(plan.row[j])
        b.decides[i] = 1.0 if rows.log_f[j] > LOG_ZERO else 0.0
        b.log_f[i] = rows.log_f[j]
        b.d_rt[i] = rows.partials[LANES * j + SLOPE]
        b.d_st[i] = rows.d_st[j]
    for lane in range(1, last - first + 1):
        k = plan.wanted[first + lane - 1]
        mirror = -1.0 if k in (_Z, _V) else 1.0
        for j in range(count):
            i = np.uintp(plan.row[j])
            sign = mirror if b.drift_sign[i] < 0.0 else 1.0
            b.partials[k, i] = sign * rows.partials[LANES * j + lane]


@linked(TRIALS, int, int)
def run_solver(b: Block, count: int, side: int) -> None:
    """The last solution is kept for the next block, if there is memory to keep it in."""
    plan = _new_plan()
    rows = new_rows()
    spare = np.empty(LANES if b.memory[0] else MEMORY)
    spare[:LANES] = 0.0
    rows.solution[0] = b.memory[0] or np.int64(spare.ctypes.data)
    s = solution_at(rows.solution[0])
    _check(b, plan, padded(count), side)
    for leader in range(count):
        if not plan.waiting[leader]:
            continue
        members = _gather(b, plan, rows, leader, count)
        wanted = _list_wanted(b, plan, leader)
        for first in range(0, max(wanted, 1), PARTIALS):
            last = min(first + PARTIALS, wanted)
            _begin(s, b, plan, leader, first, last)
            if math.isnan(s.closing):
                for j in range(members):
                    b.valid[plan.row[j]] = 0.0
                break
            _serve(rows, members, side, b.memory[0] != 0)
            _scatter(b, plan, rows, members, first, last)
    spare[0] = 0.0  # numba frees an array after its last use


def _dynamic(b: Block, count: int, side: int) -> None:
    run_solver(b, count, side)


KERNEL = Symbol(_dynamic, TRIALS, int, int)
