"""The NIGDM's kernel: from a block of trials to log-probabilities, with every partial."""

import math

from ...compiled.elementary import larger, smaller
from ...compiled.jit import Block, Symbol, inline, padded, step
from ...likelihood.block import CDF, DENSITY, SURVIVAL, shared_valid, trial_block
from ...likelihood.lapses import guess_of
from ...likelihood.ranges import ST, Width
from ...support.parameters import some_of
from . import rules
from .parameters import PARAMETERS
from .passage import new_rows
from .start_average import start_average
from .window import window_density

NIGDM_INPUTS = some_of(PARAMETERS, "a", "z", "v", "sv", "sn", "sz", "st", "collapse")
SZ = Width("sz", PARAMETERS["z"], "2·min(z, 1 − z)")

_st_fits = inline(ST.constraint.holds)
_sz_fits = inline(SZ.constraint.holds)


@inline
def boundaries_valid(b: Block, i: int) -> bool:
    """Whether the inputs that all diffusion processes have are in range."""
    process = (b.a[i] > 0.0) & (b.a[i] < math.inf) & (b.z[i] > 0.0) & (b.z[i] < 1.0)
    return process & shared_valid(b, i) & (abs(b.response[i]) == 1.0)


@inline
def load_time(
    b: Block, rows: Block, i: int, valid: bool, t: float, st: float, collapse: float, side: int
) -> None:
    """Set a row's decision time and start. A time of NaN marks no decision, and costs no nodes."""
    time = smaller(b.rt[i] - t, rules.LONGEST_TIME)
    started = (side == SURVIVAL) | (time + 0.5 * st > rules.SHORTEST_TIME)
    ended = (time >= rules.LONGEST_TIME) | (collapse * (time - 0.5 * st) > 1.0 - rules.MET)
    decides = valid & started & ((side == CDF) | (not ended)) & (not math.isnan(b.rt[i]))
    b.valid[i] = 1.0 if valid else 0.0
    b.decides[i] = 1.0 if decides else 0.0
    rows.time[i] = larger(time, -1.0 - st) if decides else math.nan
    rows.w[i] = 1.0 - b.z[i] if b.response[i] > 0.0 else b.z[i]
    rows.st[i] = st if decides else 0.0
    rows.collapse[i] = collapse if decides else 0.0


@step
def _load_rows(b: Block, rows: Block, count: int, side: int) -> None:
    """On entry, `valid` says where sn and sz are in range.

    The upper boundary is the lower one of the mirrored process.
    """
    rows.memory[0] = b.memory[0]
    for i in range(count):
        sv = b.sv[i]
        st = b.st[i]
        collapse = b.collapse[i]
        finite = (sv < math.inf) & (collapse < math.inf) & (abs(b.v[i]) < math.inf)
        fits = (sv >= 0.0) & (collapse >= 0.0) & (st >= 0.0) & _st_fits(st, b.t[i])
        b.valid[i] = b.valid[i] if finite & fits else 0.0
        rows.v[i] = -b.response[i] * b.v[i] - 0.5 * collapse * b.a[i]
        rows.sv[i] = sv
    for i in range(count):
        b.valid[i] = b.valid[i] if boundaries_valid(b, i) else 0.0
        rows.a[i] = b.a[i]
    for i in range(count):
        load_time(b, rows, i, b.valid[i] > 0.0, b.t[i], b.st[i], b.collapse[i], side)


@step
def _load_floors(b: Block, rows: Block, count: int, side: int) -> bool:
    """Whether `window_density` serves the block. If so, this sets what it needs besides."""
    windows = 0
    for i in range(count):
        windows += b.st[i] > 0.0
    if not (windows and side == DENSITY and b.memory[0]):
        return False
    for i in range(count):
        guess, _, _ = guess_of(b.rt[i], b.lapse_max[i], DENSITY, 2)
        rows.floor[i] = b.st[i] * b.lapse[i] * guess
    return True


@step
def _store_rows(b: Block, rows: Block, count: int) -> None:
    """The results that go with `_load_rows`."""
    for i in range(count):
        mirror = -b.response[i]
        d_v = rows.d_v[i]
        b.log_f[i] = rows.log_f[i]
        b.d_rt[i] = rows.d_time[i]
        b.d_st[i] = rows.d_st[i]
        b.d_v[i] = mirror * d_v
        b.d_z[i] = mirror * rows.d_w[i]
        b.d_sv[i] = rows.d_sv[i]
        b.d_a[i] = rows.d_a[i] - 0.5 * b.collapse[i] * d_v
        b.d_collapse[i] = rows.d_collapse[i] - 0.5 * b.a[i] * d_v


def _nigdm(b: Block, count: int, side: int) -> None:
    rows = new_rows()
    for i in range(padded(count)):
        sn = b.sn[i]
        sz = b.sz[i]
        fits = (sn >= 0.0) & (sn < 1.0) & (sz >= 0.0) & _sz_fits(sz, b.z[i])
        b.valid[i] = 1.0 if fits else 0.0
        rows.sn[i] = sn
    _load_rows(b, rows, padded(count), side)
    for i in range(padded(count)):
        rows.sw[i] = b.sz[i] if b.decides[i] > 0.0 else 0.0
    if _load_floors(b, rows, padded(count), side):
        window_density(rows, count)
    else:
        start_average(rows, count, side)
    _store_rows(b, rows, padded(count))
    for i in range(padded(count)):
        b.d_sn[i] = rows.d_sn[i]
        b.d_sz[i] = rows.d_sw[i]


KERNEL = Symbol(_nigdm, trial_block(NIGDM_INPUTS), int, int)
