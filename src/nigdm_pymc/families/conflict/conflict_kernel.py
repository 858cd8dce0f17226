"""The conflict model's kernel. Trials with one solution go through the NIGDM's rules together."""

import math

import numpy as np

from ...compiled.jit import Block, Symbol, address_of, block_type, inline, padded, scratch, step
from ...likelihood.block import MEMORY, trial_block
from ...likelihood.ranges import Constraint
from ...support.parameters import some_of
from ..diffusion.nigdm_kernel import load_floors, load_rows, store_rows
from ..diffusion.passage import new_rows
from ..diffusion.start_average import start_average
from ..diffusion.tables import TABLES, tables_at
from ..diffusion.window import window_density
from .factor import FACTOR, solution_at
from .parameters import WITH_PULSE
from .solver import SOLUTION, begin

# Trials are sorted by these in turn, so those that need another solution come first.
INPUTS = some_of(WITH_PULSE, "a", "z", "collapse", "pulse_time", "pulse", "v", "sv", "st")
SOLVED_FOR = tuple(INPUTS)[:5]
# A sharper pulse falls between the solver's nodes, and the errors could draw a sampler to it.
SHARPEST = Constraint(
    "pulse must be within ±7·√pulse_time",
    ("pulse", "pulse_time"),
    lambda pulse, pulse_time: pulse * pulse <= 49.0 * pulse_time,
)

_pulse_fits = inline(SHARPEST.holds)
_CACHE_LINE = 64  # bytes
_AFTER_TABLES = math.ceil(TABLES.itemsize / _CACHE_LINE) * _CACHE_LINE
assert _AFTER_TABLES + SOLUTION.itemsize <= 8 * MEMORY
_new_solution = scratch(SOLUTION)
_factor_address = FACTOR.address_finder()
_new_keys = scratch(
    block_type("pulse", "pulse_time", "collapse", "z", integers=("side", "waiting", "row"))
)


@step
def _set_keys(b: Block, rows: Block, keys: Block, count: int) -> None:
    """Each row's solution, in the solver's units. A negative pulse takes its mirror image's."""
    for i in range(count):
        a = b.a[i]
        pulse = b.pulse[i]
        mirrored = b.pulse[i] < 0.0
        keys.pulse[i] = abs(pulse) / a
        keys.z[i] = 1.0 - b.z[i] if mirrored else b.z[i]
        keys.pulse_time[i] = b.pulse_time[i] / (a * a)
        keys.collapse[i] = b.collapse[i] * a * a
        keys.side[i] = (b.response[i] > 0.0) != mirrored
        keys.waiting[i] = b.decides[i] > 0.0
        rows.pulse[i] = -b.response[i] * pulse
        rows.pulse_time[i] = b.pulse_time[i]
        rows.sn[i] = 0.0
        rows.sw[i] = 0.0


@inline
def _is_for(solution: Block, keys: Block, i: int) -> bool:
    pulses = (solution.pulse == keys.pulse[i]) & (solution.pulse_time == keys.pulse_time[i])
    return pulses & (solution.collapse == keys.collapse[i]) & (solution.z == keys.z[i])


@step
def _run_side(
    solution: Block, keys: Block, rows: Block, count: int, side: int, boundary: int, windows: bool
) -> None:
    """Give results to the rows that this solution serves, at one of its boundaries."""
    some = new_rows()
    found = 0
    for i in range(count):
        member = (keys.waiting[i] > 0) & (keys.side[i] == boundary) & _is_for(solution, keys, i)
        keys.row[found] = i
        keys.waiting[i] -= member
        found += member
    if not found:
        return
    for j in range(found, padded(found)):
        keys.row[j] = keys.row[0]
    for k in range(len(rows.inputs)):
        for j in range(padded(found)):
            some.inputs[k, j] = rows.inputs[k, np.uintp(keys.row[j])]
    some.memory[0] = rows.memory[0]
    some.factor[0] = _factor_address()
    some.factor[1] = address_of(solution) + boundary
    if windows:
        for j in range(padded(found)):
            some.floor[j] = rows.floor[np.uintp(keys.row[j])]
        window_density(some, found)
    else:
        start_average(some, found, side)
    for j in range(found):
        rows.log_f[np.uintp(keys.row[j])] = some.log_f[j]
    for k in range(len(rows.partials)):
        for j in range(found):
            rows.partials[k, np.uintp(keys.row[j])] = some.partials[k, j]


@step
def _last_solution(memory: int, spare: Block) -> Block:
    """That of the block before, where there is memory to keep it in."""
    solution = solution_at(memory + _AFTER_TABLES if memory else address_of(spare))
    if not (memory and tables_at(memory).rest_in_use):
        solution.pulse = math.nan  # so that it is taken for no row's
    if memory:
        tables_at(memory).rest_in_use = 1
    return solution


def _conflict(b: Block, count: int, side: int) -> None:
    rows = new_rows()
    keys = _new_keys()
    whole = padded(count)
    solution = _last_solution(b.memory[0], _new_solution())
    for i in range(whole):
        timed = (b.pulse_time[i] > 0.0) & (b.pulse_time[i] < math.inf)
        b.valid[i] = 1.0 if timed & _pulse_fits(b.pulse[i], b.pulse_time[i]) else 0.0
    load_rows(b, rows, whole, side)
    _set_keys(b, rows, keys, whole)
    windows = load_floors(b, rows, whole, side)
    for i in range(whole):
        rows.log_f[i] = -math.inf  # where no solution serves, as one of its keys is not a number
    for i in range(count):
        if keys.waiting[i]:
            if not _is_for(solution, keys, i):
                begin(solution, keys.pulse[i], keys.pulse_time[i], keys.collapse[i], keys.z[i])
            for boundary in range(2):
                _run_side(solution, keys, rows, count, side, boundary, windows)
    store_rows(b, rows, whole)
    for i in range(whole):
        b.d_pulse[i] = -b.response[i] * rows.d_pulse[i]
        b.d_pulse_time[i] = rows.d_pulse_time[i]


KERNEL = Symbol(_conflict, trial_block(INPUTS), int, int)
