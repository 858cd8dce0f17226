"""The kernel of the diffusion in stages: from a block of trials to log-probabilities and partials.

Trials differ in their stages, so it takes them one at a time.
"""

import math

import numpy as np

from ...compiled.elementary import exp, log, smaller
from ...compiled.jit import LANES, Block, Symbol, inline, padded, step
from ...compiled.lanes import Memory, doubles_at, load, store
from ...likelihood.block import CDF, DENSITY, LOG_ZERO, SURVIVAL, trial_block
from ...likelihood.lists import LIST_INPUTS, list_length, list_partials, list_values
from ...likelihood.ranges import ST as ST_WIDTH
from ...support.arrays import Floats
from ...support.parameters import some_of
from ..diffusion.nigdm_kernel import boundaries_valid
from ..diffusion.parameters import PARAMETERS
from . import rules
from .modes import DECAY
from .panels import HIGH
from .passage import drift_range
from .records import PANEL_BYTES, ROWS, STAGE_BYTES, new_passage
from .scaling import COLLAPSE, OWN, PER_STAGE, ST, SV, TIME, A, Z, load_passage, log_probability

INPUTS = LIST_INPUTS | some_of(PARAMETERS, "a", "z", "sv", "st", "collapse")

# The survival is 1 less the CDF, until about the exponential of minus this is left.
_MOSTLY_OVER = 3.0
_UNREACHED = 7.0  # SDs from the paths, at which a boundary takes none of that 1
# Nodes in all of a trial's stages. More take so much memory that each call must map it afresh.
_USUAL_ROOM = 2**18
_LINE = 8 * LANES  # bytes

_st_fits = inline(ST_WIDTH.constraint.holds)


@inline
def _is_valid(b: Block, i: int) -> bool:
    valid = boundaries_valid(b, i) & (b.st[i] >= 0.0) & _st_fits(b.st[i], b.t[i])
    valid &= (0.0 <= b.sv[i] < math.inf) & (0.0 <= b.collapse[i] < math.inf)
    values = list_values(b, i)
    count = list_length(b, i) // PER_STAGE
    for k in range(count):
        if not (abs(values[PER_STAGE * k]) < math.inf and values[PER_STAGE * k + 1] >= 0.0):
            return False
    return valid & (count > 0)


@step
def _log_tail(b: Block, i: int, p: Block, side: int, partials: Memory, other: Memory) -> float:
    """Half of both responses' tails, since each one's own would need the stages to come."""
    size = OWN + list_length(b, i)
    load_passage(b, i, p, 1.0, side)
    time = p.edges[HIGH]
    _, fastest = drift_range(p)
    is_rest = side == SURVIVAL and (DECAY + 0.5 * fastest**2) * time < _MOSTLY_OVER
    room = smaller(b.z[i], 1.0 - b.z[i]) - fastest * time
    if is_rest and (time <= 0.0 or room > _UNREACHED * math.sqrt(time)):
        for k in range(size):
            partials[k] = 0.0
        return math.log(0.5)
    load_passage(b, i, p, 1.0, CDF if is_rest else side)
    upper = log_probability(b, i, p, 1.0, partials)
    load_passage(b, i, p, -1.0, CDF if is_rest else side)
    lower = log_probability(b, i, p, -1.0, other)
    scale = 0.0 if is_rest else max(upper, lower)
    sign = -1.0 if is_rest else 1.0
    of_upper = sign * exp(upper - scale)
    of_lower = sign * exp(lower - scale)
    whole = is_rest + of_upper + of_lower
    if not (whole > 0.0 and scale > LOG_ZERO):
        return LOG_ZERO
    for k in range(size):
        partials[k] = (of_upper * partials[k] + of_lower * other[k]) / whole
    return scale + log(0.5 * whole)


@inline
def _store_row(b: Block, i: int, log_f: float, partials: Memory) -> None:
    b.log_f[i] = log_f
    b.decides[i] = 1.0 if log_f > LOG_ZERO else 0.0
    b.d_rt[i] = partials[TIME]
    b.d_a[i] = partials[A]
    b.d_z[i] = partials[Z]
    b.d_sv[i] = partials[SV]
    b.d_st[i] = partials[ST]
    b.d_collapse[i] = partials[COLLAPSE]
    b.d_list_start[i] = 0.0
    b.d_list_length[i] = 1.0


@inline
def _most_panels(stages: int) -> int:
    """Each stage has a piece, and the window's ends can divide two of them."""
    return stages + 2 + rules.MOST_HALVINGS


@inline
def _partials_bytes(length: int) -> int:
    return _LINE * ((OWN + length) // LANES + 2)


@inline
def _aligned(memory: Floats) -> int:
    address = int(np.int64(memory.ctypes.data))
    return address + -address % _LINE


@step
def _fill_rows(b: Block, count: int, side: int, longest: int, room: int, memory: Floats) -> bool:
    """Whether it was enough: `memory` holds the records of the `longest` list, and `room` nodes."""
    stages = longest // PER_STAGE
    p = new_passage()
    p.room = room
    p.stages = _aligned(memory)
    p.panels = p.stages + stages * STAGE_BYTES
    partials_at = p.panels + _most_panels(stages) * PANEL_BYTES
    partials = doubles_at(partials_at)
    other = doubles_at(partials_at + _partials_bytes(longest))
    p.grid = partials_at + 2 * _partials_bytes(longest)
    earlier = 0
    for i in range(count):
        length = list_length(b, i)
        valid = _is_valid(b, i)
        log_f = LOG_ZERO
        if valid and not math.isnan(b.rt[i]):
            if side == DENSITY:
                load_passage(b, i, p, b.response[i], side)
                log_f = log_probability(b, i, p, b.response[i], partials)
            else:
                log_f = _log_tail(b, i, p, side, partials, other)
        b.valid[i] = 1.0 if valid else 0.0
        _store_row(b, i, log_f, partials)
        for k in range(0, length if log_f > LOG_ZERO else 0, LANES):
            store(list_partials(b, earlier), k, load(partials, OWN + k))
        earlier += length
    for i in range(count, padded(count)):
        b.valid[i] = 1.0
        _store_row(b, i, 0.0, partials)
    return p.room > 0


def _staged(b: Block, count: int, side: int) -> None:
    longest = 0
    for i in range(count):
        longest = max(list_length(b, i), longest)
    stages = longest // PER_STAGE
    size = stages * STAGE_BYTES + 2 * _partials_bytes(longest)
    size += _most_panels(stages) * PANEL_BYTES + _LINE
    most = stages * rules.MOST_NODES
    for room in (min(most, _USUAL_ROOM), most):
        if _fill_rows(b, count, side, longest, room, np.empty(size // 8 + ROWS * room)):
            return


KERNEL = Symbol(_staged, trial_block(INPUTS), int, int)
